//! Functions: their signatures and attributes, and the text of the one that is being written.

use std::fmt::{Display, Write};

use spirula_spec::{FunctionControl, FunctionParameterAttribute as Parameter};

use super::Names;
use super::prelude::*;

/// The function that is being written.
#[derive(Default)]
pub struct Body {
    names: Names,
    /// What goes first in the entry block: variables, and values that are made once for all their uses.
    pub prologue: String,
    pub code: String,
    is_open: bool,
    is_in_prologue: bool,
    /// The name for the instructions that come next, and what follows each on its line.
    pub name: Option<String>,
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
    pub fn local_name(&self, id: Id) -> String {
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

    /// Sends what `write` emits to the start of the entry block.
    pub fn in_prologue<T>(&self, write: impl FnOnce() -> T) -> T {
        let outer = std::mem::replace(&mut self.body.borrow_mut().is_in_prologue, true);
        let written = write();
        self.body.borrow_mut().is_in_prologue = outer;
        written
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
                    .map_or(I32, |(_, pointee)| pointee);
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
        let mut stated: Vec<Parameter> = self
            .module
            .decorations(id)
            .filter(|stated| stated.decoration == Decoration::FuncParamAttr)
            .filter_map(|stated| stated.parameters.first().copied().map(Parameter))
            .collect();
        if self.module.has_decoration(id, Decoration::Restrict) {
            stated.push(Parameter::NoAlias);
        }
        let mut text = String::new();
        for (name, attribute) in PARAMETER_ATTRIBUTES.iter() {
            // LLVM rejects an attribute that does not suit the type, or that contradicts another.
            let is_integer = || matches!(self.types.get(ty), Type::Int(_));
            let applies = stated.contains(&attribute)
                && match attribute {
                    Parameter::Sext => is_integer(),
                    Parameter::Zext => is_integer() && !stated.contains(&Parameter::Sext),
                    Parameter::NoAlias => target.is_some(),
                    Parameter::NoWrite if stated.contains(&Parameter::NoReadWrite) => false,
                    _ => target.is_some() && !is_result,
                };
            if !applies {
                continue;
            }
            text += &format!(" {name}");
            if matches!(attribute, Parameter::ByVal | Parameter::Sret) {
                text += &format!("({})", self.types.text(self.pointee(ty)));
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
        self.body.borrow_mut().is_open = true;
        let parameters = self.define_parameters(function)?;
        let keywords = control_keywords(header.function_control);
        let start = self.convention(id, self.at(function, self.ty(header.result_type))?);
        let name = self.value(id.get())?.text;
        let signature = format!("{start} {name}({parameters}) convergent nounwind{keywords}");
        let attached = self.at(function, self.function_metadata(function, id))?;
        let mut code = String::new();
        let first_line = if is_defined {
            let subprogram = self.enter_subprogram(function, id);
            let linkage = self.linkage_keyword(id);
            code = self.blocks(function)? + "}\n";
            format!("\ndefine {linkage}{signature}{attached}{subprogram} {{\n")
        } else {
            format!("\ndeclare{attached} {signature}\n")
        };
        let body = self.body.take();
        body.names
            .renumber(&first_line, &code, &mut self.out.borrow_mut());
        for id in body.owned {
            self.values.borrow_mut().remove(id);
        }
        Ok(())
    }

    /// Gives each parameter its value, and returns their list.
    fn define_parameters(&self, function: InstId) -> Result<String> {
        let mut parameters = Vec::new();
        for inst in self.module.parameters(function) {
            let Some(id) = self.module.inst(inst).result() else {
                continue;
            };
            let ty = self.at(inst, self.ty(self.module.type_of(id)))?;
            let value = self.val(ty, self.local_name(id));
            parameters.push(self.with_attributes(id, &value));
            self.define(Some(id), Ok(value));
        }
        Ok(joined(parameters))
    }

    /// `value` as `parameter`, or as an argument for it: its type, the attributes and its text.
    pub fn with_attributes(&self, parameter: Id, value: &Val) -> String {
        let attributes = self.attributes(parameter, value.ty);
        format!("{}{attributes} {}", value.type_text, value.text)
    }
}

/// The attributes that a function control stands for, each after a space.
fn control_keywords(mut control: FunctionControl) -> String {
    let is_unoptimised = control.contains(FunctionControl::OptNoneEXT);
    if is_unoptimised {
        // LLVM has `optnone` only beside `noinline`.
        control = control | FunctionControl::DontInline;
    }
    let first_of = |rivals: [FunctionControl; 2]| {
        FUNCTION_CONTROLS.name(rivals.into_iter().find(|&bit| control.contains(bit))?)
    };
    let keywords = [
        first_of([FunctionControl::DontInline, FunctionControl::Inline]),
        first_of([FunctionControl::Const, FunctionControl::Pure]),
        is_unoptimised.then_some("optnone"),
    ];
    keywords
        .into_iter()
        .flatten()
        .map(|keyword| format!(" {keyword}"))
        .collect()
}
