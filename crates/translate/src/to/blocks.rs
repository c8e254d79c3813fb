//! A function's blocks, phis and branches.
//!
//! A phi may name a value that comes later. So the blocks' other instructions are written first, and
//! the phis are then put at their starts.

use std::fmt::Write;

use rustc_hash::FxHashMap;
use spirula_spec::{Enumerant, LoopControl};

use super::prelude::*;

/// A block whose instructions have been written.
struct Written {
    /// Its label, and later its phis.
    opening: String,
    /// Where its instructions end in the function's code.
    end: usize,
}

/// A phi that has its name and is still to be written.
struct PendingPhi {
    inst: InstId,
    result: Id,
    /// Its block's index and label.
    block: usize,
    label: Id,
    /// Its debug location.
    suffix: String,
}

/// How many edges lead from one label to another. A switch may have several.
type EdgeCounts = FxHashMap<(Id, Id), usize>;

impl Translator<'_> {
    /// The text of a function's blocks.
    pub fn blocks(&self, function: InstId) -> Result<String> {
        let module = self.module;
        let label_type = self.types.intern(Type::Other("label".into()));
        let blocks: Vec<(InstId, Id)> = module
            .blocks(function)
            .filter_map(|block| Some((block, module.inst(block).result()?)))
            .collect();
        let mut edges = EdgeCounts::default();
        for &(block, label) in &blocks {
            self.define(
                Some(label),
                Ok(self.val(label_type, self.local_name(label))),
            );
            for target in module.targets(block) {
                *edges.entry((label, target)).or_default() += 1;
            }
        }
        let loops = self.loop_hints(function)?;

        let mut phis = Vec::new();
        let mut written = Vec::new();
        // The older debug sets may declare a parameter before the first block.
        let mut before_blocks = module
            .children(function)
            .filter(|&inst| module.op(inst) == Op::ExtInst)
            .fuse();
        for (index, &(block, label)) in blocks.iter().enumerate() {
            for id in before_blocks.by_ref().chain(module.children(block)) {
                let inst = module.inst(id);
                let name = inst.result().and_then(|result| module.name(result));
                self.body.borrow_mut().name = name.map(String::from);
                self.locate(id);
                match inst.result() {
                    Some(result) if inst.op() == Op::Phi => {
                        let ty = self.at(id, self.ty(inst.result_type()))?;
                        self.define(Some(result), Ok(self.val(ty, self.local_name(result))));
                        let suffix = self.body.borrow().suffix.clone();
                        phis.push(PendingPhi {
                            inst: id,
                            result,
                            block: index,
                            label,
                            suffix,
                        });
                    }
                    _ if inst.op().is_terminator() => {
                        self.at(id, self.terminator(id, loops.get(&block)))?
                    }
                    _ => self.at(id, self.instruction(id))?,
                }
            }
            let name = self.value(label.get())?.text;
            let without_sigil = &name[1..];
            written.push(Written {
                opening: format!("{without_sigil}:\n"),
                end: self.code_length(),
            });
        }
        for phi in &phis {
            self.write_phi(phi, &edges, &mut written[phi.block].opening)?;
        }
        Ok(self.join_blocks(&written))
    }

    fn write_phi(&self, phi: &PendingPhi, edges: &EdgeCounts, out: &mut String) -> Result<()> {
        let mut pairs = Vec::new();
        for (value, from) in self
            .module
            .inst(phi.inst)
            .view::<view::Phi<'_>>()
            .into_iter()
            .flat_map(|phi| phi.incoming)
        {
            let value = self.at(phi.inst, self.value(value.get()))?;
            let pair = format!("[ {}, {} ]", value.text, self.value(from.get())?.text);
            // LLVM wants a pair for each edge, and SPIR-V one for each block.
            let count = edges.get(&(from, phi.label)).copied().unwrap_or(0);
            pairs.extend(std::iter::repeat_n(pair, count));
        }
        let Val {
            ty,
            type_text,
            text,
        } = self.value(phi.result.get())?;
        let suffix = &phi.suffix;
        // A block that nothing reaches has no pairs, which LLVM does not allow.
        if pairs.is_empty() {
            _ = writeln!(out, "  {text} = freeze {type_text} undef{suffix}");
            return Ok(());
        }
        let flags = if self.types.is_float(ty) {
            self.fast_math(Some(phi.result))
        } else {
            String::new()
        };
        _ = writeln!(
            out,
            "  {text} = phi{flags} {type_text} {}{suffix}",
            joined(pairs)
        );
        Ok(())
    }

    /// Puts each block's opening before its instructions, and the prologue into the first.
    fn join_blocks(&self, blocks: &[Written]) -> String {
        let body = self.body.borrow();
        let mut text = String::with_capacity(2 * body.code.len());
        let mut start = 0;
        for (index, block) in blocks.iter().enumerate() {
            if index == 0 {
                text.extend([&*block.opening, &body.prologue]);
            } else {
                text.extend(["\n", &block.opening]);
            }
            text += &body.code[start..block.end];
            start = block.end;
        }
        text
    }

    /// The `!llvm.loop` of each block that branches back to a header with hints.
    fn loop_hints(&self, function: InstId) -> Result<FxHashMap<InstId, String>> {
        let module = self.module;
        let mut loops = FxHashMap::default();
        for (block, header) in module.blocks(function).zip(0..) {
            let Some(merge) = module
                .children(block)
                .find(|&inst| module.op(inst) == Op::LoopMerge)
            else {
                continue;
            };
            let &[_, _, control @ (1..), ref literals @ ..] = module.inst(merge).arguments() else {
                continue;
            };
            let hints = self.at(merge, self.hint_nodes(control, literals))?;
            let node = self.metadata.reserve();
            self.metadata
                .fill(node, format!("distinct !{{!{node}, {}}}", joined(hints)));
            let cfg = module.cfg(function);
            for &latch in cfg.backward().successors(header) {
                if cfg.dominators().dominates(header, latch) {
                    loops.insert(cfg.blocks()[latch as usize], format!("!{node}"));
                }
            }
        }
        Ok(loops)
    }

    /// A node for each bit of a loop control. The bits that take a number take the next literal.
    fn hint_nodes(&self, control: u32, literals: &[u32]) -> Result<Vec<String>> {
        let mut literals = literals.iter();
        let mut hints = Vec::new();
        let set_bits = (0..u32::BITS)
            .map(|index| 1 << index)
            .filter(|bit| control & bit != 0);
        for bit in set_bits.map(LoopControl) {
            let (name, _) = LOOP_HINTS
                .find(|(control, ..)| control == bit)
                .ok_or_else(|| refusal(format!("the loop control {bit}")))?;
            let mut hint = format!("!\"{name}\"");
            if bit.info().is_some_and(|info| !info.parameters.is_empty())
                && let Some(&count) = literals.next()
            {
                hint += &format!(", {}", self.number(I32, count.into()));
            }
            hints.push(self.tuple([hint]));
        }
        Ok(hints)
    }

    fn terminator(&self, id: InstId, loop_hints: Option<&String>) -> Result<()> {
        let inst = self.module.inst(id);
        let mut weights: &[u32] = &[];
        let text = match (inst.op(), inst.arguments()) {
            (Op::Return, _) => "ret void".into(),
            (Op::Unreachable, _) => "unreachable".into(),
            (Op::ReturnValue, &[value]) => format!("ret {}", self.value(value)?),
            (Op::Branch, &[target]) => format!("br {}", self.value(target)?),
            (Op::BranchConditional, &[condition, yes, no, ref rest @ ..]) => {
                weights = rest;
                format!("br {}", joined(self.values_of(&[condition, yes, no])?))
            }
            (Op::Switch, &[selector, default, ..]) => {
                let selector = self.value(selector)?;
                let mut cases = String::new();
                for (bits, target) in self.module.switch_cases(id) {
                    let value = self.number(selector.ty, bits);
                    cases += &format!("    {value}, {}\n", self.value(target.get())?);
                }
                format!("switch {selector}, {} [\n{cases}  ]", self.value(default)?)
            }
            (op, _) => return Err(refusal(op)),
        };
        self.emit(VOID, text);
        if !weights.is_empty() {
            let mut items = vec!["!\"branch_weights\"".to_owned()];
            items.extend(
                weights
                    .iter()
                    .map(|&weight| self.number(I32, weight.into()).to_string()),
            );
            self.attach("prof", &self.tuple(items));
        }
        if let Some(node) = loop_hints {
            self.attach("llvm.loop", node);
        }
        Ok(())
    }
}
