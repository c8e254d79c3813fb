//! A function's body: its blocks, phis, terminators and loop hints.
//!
//! Kernels need no structured control flow, so blocks are translated one for one. A phi's value
//! may need a cast, which must go at the end of the block that it comes from. So each phi is
//! written with room for its operands, and they are filled in when the function is complete.

use spirula_spec::{Enumerant, LoopControl};

use super::flow::{Flow, HintedLoop};
use super::prelude::*;

impl<'m> Translator<'m> {
    pub fn body(&self, function: &'m Function<'m>) -> Result<()> {
        let mut flow = Flow::new(self, function);
        self.enter_debug_function(function);
        for block in flow.order() {
            self.write_block(&mut flow, function, block)?;
        }
        for &label in &flow.unreachable_merges {
            self.label(label);
            self.effect(Op::Unreachable, ());
        }

        let mut code = self.section(Section::Code);
        for phi in flow.phis.values() {
            if let Some(offset) = phi.offset {
                code[offset..][..phi.operands.len()].copy_from_slice(&phi.operands);
            }
        }
        let mut definitions = self.section(Section::Definitions);
        definitions.append(&mut self.section(Section::Locals));
        definitions.append(&mut code);
        Ok(())
    }

    fn write_block(
        &self,
        flow: &mut Flow<'m>,
        function: &'m Function<'m>,
        index: u32,
    ) -> Result<()> {
        let block = &function.blocks[index as usize];
        let label = flow.labels[index as usize];
        if index == 0 {
            // The variables go between the entry block's label and its code.
            self.push(Section::Definitions, Op::Label, label);
            self.block.set(label);
        } else {
            self.label(label);
        }
        self.name(label, &function.locals[block.label]);

        // A loop's header must be one block that ends in a branch. One that has a `switch`, or an
        // intrinsic that may become a loop, is split after its phis.
        let must_split = block
            .insts
            .iter()
            .any(|inst| inst.opcode == "switch" || inst.callee.starts_with("llvm.mem"));
        for (at, inst) in block.insts.iter().enumerate() {
            let translate = || {
                if must_split && inst.opcode != "phi" && self.loop_merge(flow, index) {
                    let rest = self.id();
                    self.effect(Op::Branch, rest);
                    self.label(rest);
                }
                self.locate(inst);
                match block.insts.get(at + 1) {
                    None => self.terminator(flow, index, inst),
                    Some(next) if inst.callee == "llvm.trap" && next.opcode == "unreachable" => {
                        Ok(())
                    }
                    Some(_) => self.define(flow, function, inst),
                }
            };
            self.at_line(Some(self.function.get()), inst.text, translate)
                .map_err(|error| self.with_source_line(error, inst))?;
        }
        Ok(())
    }

    /// Translates an instruction that is not a terminator, and gives its local the result.
    fn define(
        &self,
        flow: &mut Flow<'m>,
        function: &Function<'_>,
        inst: &'m Inst<'m>,
    ) -> Result<()> {
        let first_id = self.bound();
        let value = if inst.opcode == "phi" {
            Some(self.phi(flow, inst))
        } else {
            self.instruction(inst)?
        };
        let Some((local, value)) = inst.result.zip(value) else {
            return Ok(());
        };
        self.locals.borrow_mut()[local] = Some(value);
        // An earlier value or a shared constant does not take this local's name.
        if value.id >= first_id && value.constness >= Constness::Specialised {
            self.name(value.id, &function.locals[local]);
        }
        self.stated_decorations(value.id, inst.attributes.meta("spirv.Decorations"));
        Ok(())
    }

    /// The type of an instruction's result, for which LLVM says `ty`.
    pub fn typed(&self, inst: &Inst<'_>, ty: Ty) -> Ty {
        let Some(local) = inst.result else {
            return ty;
        };
        let node = self.pointees.local(self.function.get(), local);
        self.pointees.typed(node, ty)
    }

    /// Writes a phi with room for its operands, which each block supplies at its own end.
    fn phi(&self, flow: &mut Flow<'m>, inst: &'m Inst<'m>) -> Val {
        let room = vec![0; 2 * flow.predecessor_count(inst)];
        let value = self.op(Op::Phi, self.typed(inst, inst.ty), &room);
        let end = self.section(Section::Code).len();
        let pending = flow
            .phis
            .entry(inst.result.unwrap_or_default())
            .or_default();
        pending.offset = end.checked_sub(room.len());
        value
    }

    fn terminator(&self, flow: &mut Flow<'m>, block: u32, inst: &'m Inst<'m>) -> Result<()> {
        let inputs = std::mem::take(&mut flow.outgoing[block as usize]);
        let values: Vec<_> = inputs
            .iter()
            .map(|input| self.value_as(input.value, self.typed(input.phi, input.phi.ty)))
            .collect();
        let (op, operands) = match (inst.opcode, &inst.operands[..]) {
            ("ret", []) => (Op::Return, Vec::new()),
            ("ret", [value]) => {
                let ty = self.result_type(self.function.get());
                (Op::ReturnValue, vec![self.value_as(value, ty).id])
            }
            ("unreachable", _) => (Op::Unreachable, Vec::new()),
            ("br", [target]) => (Op::Branch, vec![flow.label(target)]),
            ("br", [_, yes, no]) if flow.label(yes) == flow.label(no) => {
                (Op::Branch, vec![flow.label(yes)])
            }
            ("br", [condition, yes, no]) => {
                let mut operands = vec![self.value(condition).id, flow.label(yes), flow.label(no)];
                operands.extend(self.branch_weights(inst).into_iter().flatten());
                (Op::BranchConditional, operands)
            }
            ("switch", [selector, default, cases @ ..]) => {
                let mut selector = self.value(selector);
                if selector.ty == BOOL {
                    selector = self.resize(selector, I32);
                }
                let mut operands = vec![selector.id, flow.label(default)];
                for [value, target] in cases.as_chunks().0 {
                    let literal = self.literal(selector.ty, value.bits().unwrap_or(0));
                    literal.encode(&mut operands);
                    operands.push(flow.label(target));
                }
                (Op::Switch, operands)
            }
            (opcode, _) => return Err(refusal(format!("`{opcode}`"))),
        };
        self.loop_merge(flow, block);
        for (input, value) in inputs.iter().zip(values) {
            let pending = flow
                .phis
                .entry(input.phi.result.unwrap_or_default())
                .or_default();
            pending.operands.extend([value.id, self.block.get()]);
        }
        self.effect(op, operands);
        Ok(())
    }

    /// The weights in a branch's `!prof`, if SPIR-V allows them: their sum must fit and not be 0.
    fn branch_weights(&self, branch: &'m Inst<'m>) -> Option<[u32; 2]> {
        let weights: Vec<_> = self
            .source
            .items(branch.attributes.meta("prof"))
            .filter_map(|item| Some(item.number()? as u32))
            .collect();
        let [yes, no] = weights[..] else {
            return None;
        };
        (yes.checked_add(no)? > 0).then_some([yes, no])
    }

    /// Writes `OpLoopMerge` if `header` starts a loop that has hints, and says whether it did.
    fn loop_merge(&self, flow: &mut Flow<'m>, header: u32) -> bool {
        let Some(HintedLoop { latch, hints }) = flow.loops.remove(&header) else {
            return false;
        };
        let (control, parameters) = self.loop_control(hints);
        if control == LoopControl(0) {
            return false;
        }
        let merge = flow.claim_merge_block(self, header, latch);
        let continue_target = flow.labels[latch as usize];
        self.effect(Op::LoopMerge, (merge, continue_target, control, parameters));
        true
    }

    /// The loop control and its parameters for a `!llvm.loop`. A hint is dropped if it contradicts
    /// an earlier one or needs a later version of SPIR-V than the target's.
    fn loop_control(&self, hints: &'m Meta<'m>) -> (LoopControl, Vec<u32>) {
        let mut control = LoopControl(0);
        let mut parameters = Vec::new();
        for (name, (mut bit, minor)) in LOOP_HINTS.iter() {
            let Some(count) = self.loop_hint(hints, name) else {
                continue;
            };
            if bit == LoopControl::PartialCount && count == 1 {
                bit = LoopControl::DontUnroll;
            }
            let contrary = match bit {
                LoopControl::DontUnroll => LoopControl::Unroll | LoopControl::PeelCount,
                LoopControl::PartialCount | LoopControl::PeelCount => LoopControl::DontUnroll,
                _ => LoopControl(0),
            };
            if count == 0 || control.intersects(contrary) {
                continue;
            }
            if bit == LoopControl::DontUnroll || self.raise(minor) {
                control = control | bit;
                if bit.info().is_some_and(|info| !info.parameters.is_empty()) {
                    parameters.push(count);
                }
            }
        }
        (control, parameters)
    }

    /// The number that the hint called `name` has, or 1 if it is there without one.
    fn loop_hint(&self, hints: &'m Meta<'m>, name: &str) -> Option<u32> {
        self.source.items(Some(hints)).find_map(|hint| {
            let mut items = self.source.items(Some(hint));
            let is_named = items.next()?.text() == name;
            is_named.then(|| items.next().and_then(Meta::number).unwrap_or(1) as u32)
        })
    }
}
