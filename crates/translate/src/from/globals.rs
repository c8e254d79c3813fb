//! Global variables and built-in variables.
//!
//! A variable is written when it is first needed, so that one whose initialiser refers to another
//! comes after it, as SPIR-V demands.

use spirula_ir::MAX_TYPE_DEPTH;
use spirula_spec::{BuiltIn, LinkageType, OperandKind, StorageClass};

use super::prelude::*;
use super::writer::INPUT;

#[derive(Clone, Copy)]
pub enum GlobalState {
    Unwritten,
    /// Its initialiser is being written.
    Open,
    Written(Val),
}

/// The built-in in a name such as `__spirv_BuiltInWorkgroupId`.
pub fn built_in_named(name: &str) -> Option<BuiltIn> {
    OperandKind::BuiltIn
        .enumerant_named(name.strip_prefix("__spirv_BuiltIn")?)
        .map(|info| BuiltIn(info.value))
}

impl<'m> Translator<'m> {
    /// Writes every global variable, except those that are only there for LLVM itself.
    pub fn global_variables(&self) -> Result<()> {
        let globals = &self.source.globals;
        for (index, global) in globals.iter().enumerate() {
            self.at_line(None, global.text, || match global.name {
                "llvm.global.annotations" | "llvm.used" | "llvm.compiler.used" => Ok(()),
                name if name.starts_with("llvm.") => Err(refusal(format!("`@{name}`"))),
                _ if global.attributes.has("\"llvm.metadata\"") => Ok(()),
                _ => {
                    self.global(index);
                    Ok(())
                }
            })?;
        }
        let annotations = globals
            .iter()
            .filter(|global| global.name == "llvm.global.annotations")
            .flat_map(|global| &global.initialiser)
            .flat_map(Operand::parts);
        for annotation in annotations {
            if let [target, text, ..] = annotation.parts()
                && let Some(id) = self.annotated_id(target)
            {
                self.annotate(id, text);
            }
        }
        Ok(())
    }

    /// The id of the variable or the function that an annotation is for.
    fn annotated_id(&self, target: &'m Operand<'m>) -> Option<u32> {
        if let Some(index) = self.source.global_of(target) {
            return Some(self.global(index).id);
        }
        let index = self.source.function_of(target)?;
        (!self.callees[index].is_built_in()).then(|| self.function_ids[index])
    }

    /// The variable of a global, which is written now if it has not been yet.
    pub fn global(&self, index: usize) -> Val {
        let state = self.globals.borrow()[index];
        let depth = self.open_globals.get();
        match state {
            GlobalState::Written(variable) => variable,
            GlobalState::Open => self.refuse("an initialiser that refers back to its own variable"),
            GlobalState::Unwritten if depth == MAX_TYPE_DEPTH / 8 => {
                self.refuse("so long a chain of initialisers that refer to later variables")
            }
            GlobalState::Unwritten => {
                self.globals.borrow_mut()[index] = GlobalState::Open;
                let was_in_initialiser = self.in_initialiser.replace(true);
                self.open_globals.set(depth + 1);
                let variable = self.define_global(index);
                self.in_initialiser.set(was_in_initialiser);
                self.open_globals.set(depth);
                self.globals.borrow_mut()[index] = GlobalState::Written(variable);
                variable
            }
        }
    }

    fn define_global(&self, index: usize) -> Val {
        let global = &self.source.globals[index];
        let attributes = &global.attributes;
        let ty = self.pointees.held(index, global.ty);
        let space = attributes.number("addrspace").unwrap_or(PRIVATE);
        let is_defined = global.initialiser.is_some();
        if !is_defined && let Some(built_in) = built_in_named(global.name) {
            return self.built_in(built_in, ty);
        }
        if space == PRIVATE || space == GENERIC {
            return self.refuse(format!("a global variable in address space {space}"));
        }
        for keyword in ["thread_local", "appending", "extern_weak"] {
            if attributes.has(keyword) {
                return self.refuse(format!("`{keyword}`"));
            }
        }

        let initialiser = global
            .initialiser
            .as_ref()
            .filter(|operand| !matches!(operand.value, Value::Undefined))
            .map(|operand| self.held(self.stored(operand, ty)));
        let pointer = self.types.pointer(space, ty);
        let type_id = self.ty(pointer);
        let variable = Val {
            constness: Constness::Address,
            ..self.fresh(pointer)
        };
        let description = self.global_description(attributes);
        self.declared_at(Section::Globals, description, || {
            let operands = (type_id, variable, self.class(space), initialiser);
            self.push(Section::Globals, Op::Variable, operands);
        });

        self.name(variable.id, global.name);
        self.stated_decorations(variable.id, attributes.meta("spirv.Decorations"));
        if is_defined {
            self.export(variable.id, global.name, attributes);
        } else {
            self.link(variable.id, global.name, LinkageType::Import);
        }
        if attributes.has("constant") {
            self.imply(variable.id, Decoration::Constant, ());
        }
        if let Some(align) = attributes.number("align") {
            self.imply(variable.id, Decoration::Alignment, align);
        }
        variable
    }

    /// The variable of a built-in, which is declared to hold a `ty` if it is new.
    pub fn built_in(&self, built_in: BuiltIn, ty: Ty) -> Val {
        if let Some(&variable) = self.built_ins.borrow().get(&built_in) {
            return variable;
        }
        let pointer = self.types.pointer(INPUT, ty);
        let name = format!("__spirv_BuiltIn{built_in}");
        let type_id = self.ty(pointer);
        let variable = self.fresh(pointer);
        self.push(
            Section::Globals,
            Op::Variable,
            (type_id, variable, StorageClass::Input),
        );
        self.name(variable.id, &name);
        self.decorate(variable.id, Decoration::BuiltIn, built_in);
        self.decorate(variable.id, Decoration::Constant, ());
        self.link(variable.id, &name, LinkageType::Import);
        self.built_ins.borrow_mut().insert(built_in, variable);
        variable
    }

    /// The built-in variable that an operand is, or is a cast of.
    pub fn built_in_of(&self, operand: &'m Operand<'m>) -> Option<Val> {
        let variable = self.global(self.source.global_of(operand)?);
        (self.space(variable) == INPUT).then_some(variable)
    }
}
