//! Functions: their signatures, attributes, linkage and aliases.

use rustc_hash::FxHashSet;

use spirula_spec::{FunctionControl, FunctionParameterAttribute as Parameter, LinkageType};

use super::prelude::*;
use crate::syntax::{Attributes, Global};

impl<'m> Translator<'m> {
    /// Writes every function that is not a built-in, and then the aliases.
    pub fn functions(&self) -> Result<()> {
        let functions = &self.source.functions;
        let mut stated_modes = self.stated_modes();
        let called: FxHashSet<_> = functions
            .iter()
            .flat_map(Function::insts)
            .filter_map(|inst| self.source.function_named(inst.callee))
            .collect();
        for (index, function) in functions.iter().enumerate() {
            if self.callees[index].is_built_in() {
                continue;
            }
            self.write_function(index)?;
            if function.is_kernel() {
                let id = if called.contains(&index) {
                    self.wrapper(index)?
                } else {
                    self.function_ids[index]
                };
                let modes = stated_modes.remove(&index).unwrap_or_default();
                self.entry_point(function, id, modes);
            }
        }
        for alias in &self.source.aliases {
            self.at_line(None, alias.text, || self.alias(alias))?;
        }
        Ok(())
    }

    fn write_function(&self, index: usize) -> Result<()> {
        let function = &self.source.functions[index];
        let id = self.function_ids[index];
        let section = if function.is_defined() {
            Section::Definitions
        } else {
            Section::Declarations
        };
        self.function.set(index);
        let parameters = self.at_line(Some(index), function.text, || {
            let parameters = self.header(section, id, index)?;
            if !function.is_defined() {
                self.link(id, function.name, LinkageType::Import);
            } else if !function.is_kernel() {
                self.export(id, function.name, &function.leading);
            }
            Ok(parameters)
        })?;
        if function.is_defined() {
            let mut locals: Vec<_> = parameters.into_iter().map(Some).collect();
            locals.resize(function.locals.len(), None);
            self.locals.replace(locals);
            self.body(function)?;
        }
        self.push(section, Op::FunctionEnd, ());
        Ok(())
    }

    /// Exports an alias of a function. One that is internal needs nothing, since its uses already
    /// name its target.
    fn alias(&self, alias: &Global<'_>) -> Result<()> {
        let is_internal = alias.attributes.has("internal") || alias.attributes.has("private");
        if is_internal && self.source.symbols.contains_key(alias.name) {
            return Ok(());
        }
        let target = self
            .source
            .function_named(alias.name)
            .filter(|&index| !self.source.functions[index].is_kernel())
            .ok_or_else(|| refusal("this `alias`"))?;
        self.export(self.wrapper(target)?, alias.name, &alias.attributes);
        Ok(())
    }

    /// Writes a function that only calls another. SPIR-V has no aliases, and cannot call an entry
    /// point.
    fn wrapper(&self, index: usize) -> Result<u32> {
        let section = Section::Definitions;
        let id = self.id();
        let result = self.fresh(self.result_type(index));
        let parameters = self.header(section, id, index)?;
        self.push(section, Op::Label, self.id());
        let callee = self.function_ids[index];
        self.push(
            section,
            Op::FunctionCall,
            (self.ty(result.ty), result, callee, parameters),
        );
        if result.ty == VOID {
            self.push(section, Op::Return, ());
        } else {
            self.push(section, Op::ReturnValue, result);
        }
        self.push(section, Op::FunctionEnd, ());
        Ok(id)
    }

    pub fn result_type(&self, function: usize) -> Ty {
        let node = self.pointees.result(function);
        self.pointees
            .typed(node, self.source.functions[function].result)
    }

    pub fn parameter_types(&self, function: usize) -> impl Iterator<Item = Ty> {
        let parameters = &self.source.functions[function].parameters;
        parameters.iter().enumerate().map(move |(at, parameter)| {
            let node = self.pointees.local(function, at);
            self.pointees.typed(node, parameter.ty)
        })
    }

    /// Writes `OpFunction` and the parameters.
    fn header(&self, section: Section, id: u32, index: usize) -> Result<Vec<Val>> {
        let function = &self.source.functions[index];
        if function.is_variadic {
            return Err(refusal("a function with a variable number of arguments"));
        }
        let parameters: Vec<_> = self
            .parameter_types(index)
            .map(|ty| self.fresh(ty))
            .collect();
        let result = self.ty(self.result_type(index));
        let types: Vec<_> = parameters
            .iter()
            .map(|parameter| self.ty(parameter.ty))
            .collect();
        let signature = self.intern(Section::Globals, Op::TypeFunction, (), (result, &types));
        let control = function_control(&function.attributes);
        self.push(section, Op::Function, (result, id, control, signature));
        self.name(id, function.name);
        self.stated_decorations(id, function.attributes.meta("spirv.Decorations"));
        self.attributes(id, self.result_type(index), &function.leading);

        let list = |name| self.source.items(function.attributes.meta(name));
        let mut names = list("kernel_arg_name");
        let mut qualifiers = list("kernel_arg_type_qual");
        let mut decorations = list("spirv.ParameterDecorations");
        for (at, &parameter) in parameters.iter().enumerate() {
            self.push(section, Op::FunctionParameter, (types[at], parameter));
            self.variables.borrow_mut().insert(parameter.id);
            let name = names.next().map_or(&*function.locals[at], Meta::word);
            self.name(parameter.id, name);
            self.stated_decorations(parameter.id, decorations.next());
            self.attributes(
                parameter.id,
                parameter.ty,
                &function.parameters[at].attributes,
            );
            if qualifiers
                .next()
                .map_or("", Meta::word)
                .contains("volatile")
            {
                self.imply(parameter.id, Decoration::Volatile, ());
            }
        }
        Ok(parameters)
    }

    /// Decorates a parameter, or a function for its result.
    fn attributes(&self, id: u32, ty: Ty, attributes: &Attributes<'_>) {
        if matches!(self.types.get(ty), Type::Handle(..)) {
            return;
        }
        let is_parameter = self.variables.borrow().contains(&id);
        for &(name, argument) in &attributes.words {
            let attribute = if (name, argument) == ("captures", "none") {
                Some(Parameter::NoCapture)
            } else {
                PARAMETER_ATTRIBUTES.get(name)
            };
            match (attribute, name, argument.parse::<u32>()) {
                (Some(attribute), ..) => self.decorate(id, Decoration::FuncParamAttr, attribute),
                (_, "align", Ok(bytes)) => self.imply(id, Decoration::Alignment, bytes),
                (_, "dereferenceable", Ok(bytes)) if is_parameter && self.raise(1) => {
                    self.imply(id, Decoration::MaxByteOffset, bytes);
                }
                (_, "inalloca" | "preallocated" | "swifterror", _) => {
                    self.refuse(format!("`{name}`"));
                }
                _ => {}
            }
        }
    }
}

fn function_control(attributes: &Attributes<'_>) -> FunctionControl {
    let named = attributes
        .names()
        .filter_map(|name| FUNCTION_CONTROLS.get(name));
    let mut control = named.fold(FunctionControl(0), |all, one| all | one);
    if control.contains(FunctionControl::DontInline) {
        control.0 &= !FunctionControl::Inline.0;
    }
    match attributes.get("memory") {
        Some("none") => control | FunctionControl::Const,
        Some(effects) if !effects.contains("write") => control | FunctionControl::Pure,
        _ => control,
    }
}
