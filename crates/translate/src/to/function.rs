//! Functions, their attributes and their control flow.

use std::fmt::{Display, Write};

use rustc_hash::FxHashMap;
use spirula_spec::{
    Enumerant, FunctionControl, FunctionParameterAttribute as Parameter, LoopControl,
};

use super::Names;
use super::prelude::*;

/// The function that is being written.
#[derive(Default)]
pub struct Body {
    names: Names,
    /// What goes first in the entry block: variables, and values that are made once for all their uses.
    prologue: String,
    code: String,
    is_open: bool,
    is_in_prologue: bool,
    /// The name for the instructions that come next, and what follows each on its line.
    name: Option<String>,
    pub suffix: String,
    /// The ids whose values end with the function.
    owned: Vec<Id>,
    scratch: String,
}

impl Body {
    pub fn own(&mut self, id: Id) {
        self.owned.extend(self.is_open.then_some(id));
    }
}

impl Translator<'_> {
    fn local_name(&self, id: Id) -> String {
        let mut name = String::new();
        self.body
            .borrow_mut()
            .names
            .local(self.module.name(id).as_deref(), &mut name);
        name
    }

    /// Writes an instruction, whose result has type `ty`.
    pub fn emit(&self, ty: Ty, instruction: impl Display) -> Val {
        let body = &mut *self.body.borrow_mut();
        let name = &mut body.scratch;
        name.clear();
        if ty != VOID {
            body.names.local(body.name.as_deref(), name);
        }
        let (out, suffix) = if body.is_in_prologue {
            (&mut body.prologue, "")
        } else {
            (&mut body.code, &*body.suffix)
        };
        out.extend(["  ", name, if ty == VOID { "" } else { " = " }]);
        _ = write!(out, "{instruction}");
        out.extend([suffix, "\n"]);
        self.val(ty, name.as_str())
    }

    /// Attaches metadata to the last instruction.
    pub fn attach(&self, kind: &str, node: &str) {
        let code = &mut self.body.borrow_mut().code;
        code.pop();
        _ = writeln!(code, ", !{kind} {node}");
    }

    pub fn code_length(&self) -> usize {
        self.body.borrow().code.len()
    }

    pub fn in_prologue<T>(&self, write: impl FnOnce() -> T) -> T {
        let outer = std::mem::replace(&mut self.body.borrow_mut().is_in_prologue, true);
        (write(), self.body.borrow_mut().is_in_prologue = outer).0
    }

    /// A new private variable.
    pub fn temporary(&self, ty: Ty) -> Val {
        self.in_prologue(|| {
            self.emit(
                self.types.pointer(PRIVATE, ty),
                format_args!("alloca {}", self.types.text(ty)),
            )
        })
    }

    /// The value of an id that is no constant in LLVM, or that has not been needed so far.
    pub fn on_demand(&self, id: Id) -> Result<Val> {
        let inst = self
            .module
            .def_inst(id)
            .ok_or_else(|| refusal(format!("the undefined id {id}")))?;
        let is_open = self.body.borrow().is_open;
        let value = match (inst.op(), self.built_in(id.get())) {
            (Op::SampledImage, _) => {
                return self.spelled_out(self.module.def(id).ok_or_else(|| refusal(inst.op()))?);
            }
            (Op::ConstantSampler, _) if is_open => self.in_prologue(|| self.sampler(inst))?,
            (Op::Variable, Some(built_in)) if is_open => self.in_prologue(|| -> Result<Val> {
                let ty = self
                    .types
                    .target(self.ty(inst.result_type())?)
                    .map_or(I32, |target| target.1);
                let copy = self.temporary(ty);
                self.emit(
                    VOID,
                    format_args!("store {}, {copy}", self.read_built_in(built_in, ty, None)?),
                );
                Ok(copy)
            })?,
            (op, _) => return Err(refusal(format!("this use of {id}, an {op},"))),
        };
        self.define(Some(id), Ok(value.clone()));
        Ok(value)
    }

    /// The attributes of a parameter, or for a function those of its result; each after a space.
    pub fn attributes(&self, id: Id, ty: Ty) -> String {
        let is_result = self.module.op_of(id) == Op::Function;
        let target = self.types.target(ty);
        let stated = self
            .module
            .decorations(id)
            .filter(|it| it.decoration == Decoration::FuncParamAttr);
        let mut stated = Vec::from_iter(
            stated
                .filter_map(|it| it.parameters.first())
                .map(|&it| Parameter(it)),
        );
        stated.extend(
            self.module
                .has_decoration(id, Decoration::Restrict)
                .then_some(Parameter::NoAlias),
        );
        let mut text = String::new();
        for (name, attribute) in PARAMETER_ATTRIBUTES
            .iter()
            .filter(|row| stated.contains(&row.1))
        {
            match (attribute, target) {
                (Parameter::Zext, _) if stated.contains(&Parameter::Sext) => {}
                (Parameter::NoWrite, _) if stated.contains(&Parameter::NoReadWrite) => {}
                (Parameter::Zext | Parameter::Sext, _)
                    if matches!(self.types.get(ty), Type::Int(_)) =>
                {
                    text += &format!(" {name}")
                }
                (Parameter::Zext | Parameter::Sext, _) | (_, None) => {}
                _ if is_result && attribute != Parameter::NoAlias => {}
                (Parameter::ByVal | Parameter::Sret, Some((_, pointee))) => {
                    text += &format!(" {name}({})", self.types.text(pointee))
                }
                _ => text += &format!(" {name}"),
            }
        }
        if target.is_some() {
            let bytes =
                self.decoration_number(id, Decoration::MaxByteOffset, Decoration::MaxByteOffsetId);
            text.extend(self.alignment(id).map(|bytes| format!(" align {bytes}")));
            text.extend(
                bytes
                    .filter(|&bytes| bytes != 0)
                    .map(|bytes| format!(" dereferenceable({bytes})")),
            );
        }
        text
    }

    /// A function's calling convention, and the attributes and the type of its result.
    pub fn convention(&self, function: Id, result: Ty) -> String {
        let convention = if self.survey.kernels.contains(function) {
            "spir_kernel"
        } else {
            "spir_func"
        };
        format!(
            "{convention}{} {}",
            self.attributes(function, result),
            self.types.text(result)
        )
    }

    pub fn function(&self, function: InstId) -> Result<()> {
        let Some(header) = self.module.inst(function).view::<view::Function>() else {
            return Ok(());
        };
        if self.survey.wrappers.contains(&header.result) {
            return Ok(());
        }
        let id = header.result;
        let is_defined = self.module.blocks(function).next().is_some();
        let mut parameters = Vec::new();
        self.body.borrow_mut().is_open = true;
        for inst in self.module.parameters(function) {
            let Some(id) = self.module.inst(inst).result() else {
                continue;
            };
            let value = self.val(
                self.at(inst, self.ty(self.module.type_of(id)))?,
                self.local_name(id),
            );
            parameters.push(format!(
                "{}{} {}",
                value.type_text,
                self.attributes(id, value.ty),
                value.text
            ));
            self.define(Some(id), Ok(value));
        }
        let control = header.function_control;
        let control = if control.contains(FunctionControl::OptNoneEXT) {
            control | FunctionControl::DontInline
        } else {
            control
        };
        let first_of = |bits: [FunctionControl; 2]| {
            FUNCTION_CONTROLS.name(bits.into_iter().find(|&it| control.contains(it))?)
        };
        let keywords = [
            first_of([FunctionControl::DontInline, FunctionControl::Inline]),
            first_of([FunctionControl::Const, FunctionControl::Pure]),
            control
                .contains(FunctionControl::OptNoneEXT)
                .then_some("optnone"),
        ];
        let keywords = String::from_iter(
            keywords
                .into_iter()
                .flatten()
                .map(|keyword| format!(" {keyword}")),
        );
        let start = self.convention(id, self.at(function, self.ty(header.result_type))?);
        let signature = format!(
            "{start} {}({}) convergent nounwind{keywords}",
            self.value(id.get())?.text,
            joined(parameters)
        );
        let attached = self.at(function, self.function_metadata(function, id))?;
        let (header, code) = if !is_defined {
            (format!("\ndeclare{attached} {signature}\n"), String::new())
        } else {
            let subprogram = self.enter_subprogram(function, id);
            let linkage = self.linkage_keyword(id);
            (
                format!("\ndefine {linkage}{signature}{attached}{subprogram} {{\n"),
                self.blocks(function)? + "}\n",
            )
        };
        let body = self.body.take();
        body.names
            .renumber(&header, &code, &mut self.out.borrow_mut());
        body.owned
            .into_iter()
            .for_each(|id| _ = self.values.borrow_mut().remove(id));
        Ok(())
    }

    fn blocks(&self, function: InstId) -> Result<String> {
        let module = self.module;
        let label_type = self.types.intern(Type::Other("label".into()));
        let labels = Vec::from_iter(
            module
                .blocks(function)
                .filter_map(|block| Some((block, module.inst(block).result()?))),
        );
        let mut edges = FxHashMap::<(Id, Id), usize>::default();
        for &(block, label) in &labels {
            self.define(
                Some(label),
                Ok(self.val(label_type, self.local_name(label))),
            );
            module
                .targets(block)
                .for_each(|to| *edges.entry((label, to)).or_default() += 1);
        }
        let loops = self.loop_hints(function)?;
        let mut phis = Vec::new();
        let mut texts = Vec::new();
        // The older debug sets may declare a parameter before the first block.
        let mut early = Some(
            module
                .children(function)
                .filter(|&inst| module.op(inst) == Op::ExtInst),
        );
        for &(block, label) in &labels {
            for id in early
                .take()
                .into_iter()
                .flatten()
                .chain(module.children(block))
            {
                let inst = module.inst(id);
                self.body.borrow_mut().name = inst
                    .result()
                    .and_then(|it| module.name(it))
                    .map(String::from);
                self.locate(id);
                match (inst.op(), inst.result()) {
                    (Op::Phi, Some(result)) => {
                        self.define(
                            Some(result),
                            Ok(self.val(
                                self.at(id, self.ty(inst.result_type()))?,
                                self.local_name(result),
                            )),
                        );
                        phis.push((
                            texts.len(),
                            label,
                            id,
                            result,
                            self.body.borrow().suffix.clone(),
                        ));
                    }
                    (op, _) if op.is_terminator() => {
                        self.at(id, self.terminator(id, loops.get(&block)))?
                    }
                    _ => self.at(id, self.instruction(id))?,
                }
            }
            texts.push((
                format!("{}:\n", &self.value(label.get())?.text[1..]),
                self.code_length(),
            ));
        }
        for (block, label, id, result, suffix) in phis {
            let mut pairs = Vec::new();
            for &[value, from] in module.inst(id).arguments().as_chunks().0 {
                let pair = format!(
                    "[ {}, {} ]",
                    self.at(id, self.value(value))?.text,
                    self.value(from)?.text
                );
                // LLVM wants a pair for each edge, and SPIR-V one for each block.
                pairs.extend(vec![
                    pair;
                    Id::new(from)
                        .and_then(|from| edges.get(&(from, label)))
                        .copied()
                        .unwrap_or(0)
                ]);
            }
            let phi = self.value(result.get())?;
            let (keyword, pairs) = if pairs.is_empty() {
                ("freeze", "undef".into())
            } else {
                ("phi", joined(pairs))
            };
            let flags = if self.types.is_float(phi.ty) && keyword == "phi" {
                self.fast_math(Some(result))
            } else {
                String::new()
            };
            _ = writeln!(
                texts[block].0,
                "  {} = {keyword}{flags} {} {pairs}{suffix}",
                phi.text, phi.type_text
            );
        }
        let body = self.body.borrow();
        texts
            .iter_mut()
            .take(1)
            .for_each(|entry| entry.0 += &body.prologue);
        let mut text = String::with_capacity(2 * body.code.len());
        let mut start = 0;
        for (opening, end) in texts {
            text.extend([
                if start == 0 { "" } else { "\n" },
                &opening,
                &body.code[start..end],
            ]);
            start = end;
        }
        Ok(text)
    }

    /// The `!llvm.loop` of each block that branches back to a header with hints.
    fn loop_hints(&self, function: InstId) -> Result<FxHashMap<InstId, String>> {
        let module = self.module;
        let mut loops = FxHashMap::default();
        for (block, header) in module.blocks(function).zip(0..) {
            let merge = module
                .children(block)
                .find(|&inst| module.op(inst) == Op::LoopMerge);
            let Some((merge, [_, _, control @ (1..), literals @ ..])) =
                merge.map(|it| (it, module.inst(it).arguments()))
            else {
                continue;
            };
            let mut literals = literals.iter();
            let mut hints = Vec::new();
            for bit in (0..32)
                .map(|at| LoopControl(control & 1 << at))
                .filter(|bit| bit.0 != 0)
            {
                let name = LOOP_HINTS
                    .find(|row| row.0 == bit)
                    .ok_or_else(|| refusal(format!("the loop control {bit}")));
                let count = bit
                    .info()
                    .filter(|info| !info.parameters.is_empty())
                    .and_then(|_| literals.next());
                let count = count.map_or(String::new(), |&count| {
                    format!(", {}", self.number(I32, count.into()))
                });
                hints.push(self.tuple([format!("!\"{}\"{count}", self.at(merge, name)?.0)]));
            }
            let cfg = module.cfg(function);
            let node = self.metadata.reserve();
            self.metadata
                .fill(node, format!("distinct !{{!{node}, {}}}", joined(hints)));
            let latches = cfg
                .backward()
                .successors(header)
                .iter()
                .filter(|&&from| cfg.dominators().dominates(header, from));
            loops.extend(latches.map(|&latch| (cfg.blocks()[latch as usize], format!("!{node}"))));
        }
        Ok(loops)
    }

    fn terminator(&self, id: InstId, hints: Option<&String>) -> Result<()> {
        let inst = self.module.inst(id);
        let (text, weights) = match (inst.op(), inst.arguments()) {
            (Op::Return, _) => ("ret void".into(), &[][..]),
            (Op::Unreachable, _) => ("unreachable".into(), &[][..]),
            (Op::ReturnValue, &[value]) => (format!("ret {}", self.value(value)?), &[][..]),
            (Op::Branch, &[to]) => (format!("br {}", self.value(to)?), &[][..]),
            (Op::BranchConditional, &[condition, yes, no, ref weights @ ..]) => (
                format!(
                    "br {}, {}, {}",
                    self.value(condition)?,
                    self.value(yes)?,
                    self.value(no)?
                ),
                weights,
            ),
            (Op::Switch, &[selector, default, ..]) => {
                let selector = self.value(selector)?;
                let case = |(bits, to): (u64, Id)| {
                    Ok(format!(
                        "    {}, {}\n",
                        self.number(selector.ty, bits),
                        self.value(to.get())?
                    ))
                };
                let cases = self
                    .module
                    .switch_cases(id)
                    .map(case)
                    .collect::<Result<String>>()?;
                (
                    format!("switch {selector}, {} [\n{cases}  ]", self.value(default)?),
                    &[][..],
                )
            }
            (op, _) => return Err(refusal(op)),
        };
        self.emit(VOID, text);
        if !weights.is_empty() {
            let weights = weights
                .iter()
                .map(|&weight| self.number(I32, weight.into()).to_string());
            self.attach(
                "prof",
                &self.tuple(["!\"branch_weights\"".into()].into_iter().chain(weights)),
            );
        }
        hints.inspect(|node| self.attach("llvm.loop", node));
        Ok(())
    }
}
