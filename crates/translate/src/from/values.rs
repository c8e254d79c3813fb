//! Operands, constants and global variables.

use spirula_binary::Diagnostic;
use spirula_ir::MAX_TYPE_DEPTH;
use spirula_spec::{BuiltIn, Category, LinkageType, OperandKind, StorageClass};

use super::prelude::*;
use super::writer::INPUT;
use crate::syntax::{Attributes, Symbol, unescape};

#[derive(Clone, Copy)]
pub enum Global {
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
    pub fn value(&self, operand: &'m Operand<'m>) -> Val {
        let ty = operand.ty;
        match &operand.value {
            Value::Local(local) => {
                let known = self.locals.borrow().get(*local).copied().flatten();
                known.unwrap_or_else(|| self.refuse("a use before its definition"))
            }
            Value::Global(name) => match self.source.symbols.get(name) {
                Some(&Symbol::Global(index)) => self.addressable(self.global(index)),
                _ => self.refuse(format!("the address of the function `@{name}`")),
            },
            Value::Bits(bits) => self.int(ty, *bits),
            Value::Null => self.null(ty),
            Value::Undefined => self.undefined(ty),
            Value::Parts(parts) => {
                let parts =
                    Vec::from_iter(parts.iter().map(|part| match self.stored(part, part.ty) {
                        // A variable cannot be part of a constant, but a cast of it can.
                        part if part.constness == Constness::Address
                            && self.in_initialiser.get() =>
                        {
                            self.op(Op::Bitcast, part.ty, part)
                        }
                        part => part,
                    }));
                self.composite(ty, &parts)
            }
            Value::Bytes(text) => {
                let mut made = [None; 256];
                let byte = |byte: u8| {
                    *made[usize::from(byte)].get_or_insert_with(|| self.int(I8, byte.into()))
                };
                self.composite(ty, &Vec::from_iter(unescape(text).into_iter().map(byte)))
            }
            Value::Expression(inst) => self
                .expression(inst)
                .unwrap_or_else(|| self.refuse(format!("`{}`", inst.opcode))),
            Value::Meta(_) => self.refuse("metadata as a value"),
            Value::Other(word) => self.refuse(format!("`{} {word}`", self.types.text(ty))),
        }
    }

    /// An operand with a type that differs from its own at most in what it points to.
    pub fn value_as(&self, operand: &'m Operand<'m>, ty: Ty) -> Val {
        match operand.value {
            Value::Null => self.null(ty),
            Value::Undefined => self.undefined(ty),
            _ => self.cast(self.value(operand), ty),
        }
    }

    /// The same, for a constant's part or a variable's first value. A block's literal holds its function, which SPIR-V
    /// calls by name and so need not find there.
    pub fn stored(&self, operand: &'m Operand<'m>, ty: Ty) -> Val {
        let function = self
            .source
            .function_of(operand)
            .map(|index| self.source.functions[index].name);
        if function.is_some_and(|name| name.contains("_block_invoke")) {
            self.null(ty)
        } else {
            self.value_as(operand, ty)
        }
    }

    /// A built-in variable can only be loaded, so any other use gets a copy.
    fn addressable(&self, variable: Val) -> Val {
        if self.space(variable) != INPUT {
            return variable;
        } else if self.in_initialiser.get() {
            return self.refuse("the address of a built-in variable");
        }
        let copy = self.variable(self.pointee(variable));
        self.store(copy, self.load(variable, self.pointee(variable)));
        copy
    }

    pub fn built_in(&self, built_in: BuiltIn, ty: Ty) -> Val {
        *self
            .built_ins
            .borrow_mut()
            .entry(built_in)
            .or_insert_with(|| {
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
                variable
            })
    }

    /// The built-in variable that an operand is, or is a cast of.
    pub fn built_in_of(&self, operand: &'m Operand<'m>) -> Option<Val> {
        Some(self.global(self.source.global_of(operand)?))
            .filter(|&variable| self.space(variable) == INPUT)
    }

    pub fn global_variables(&self) -> Result<()> {
        let is_special = |name: &str| name.starts_with("llvm.");
        let globals = &self.source.globals;
        for (index, global) in globals.iter().enumerate() {
            self.at(None, global.text, || match global.name {
                "llvm.global.annotations" | "llvm.used" | "llvm.compiler.used" => Ok(()),
                name if is_special(name) => Err(refusal(format!("`@{name}`"))),
                _ if global.attributes.has("\"llvm.metadata\"") => Ok(()),
                _ => Ok(_ = self.global(index)),
            })?;
        }
        let lists = globals
            .iter()
            .filter(|it| it.name == "llvm.global.annotations")
            .flat_map(|it| &it.initialiser);
        let parts = |whole: &'m Operand<'m>| {
            if let Value::Parts(parts) = &whole.value {
                &parts[..]
            } else {
                &[]
            }
        };
        for entry in lists.flat_map(parts) {
            let [target, text, ..] = parts(entry) else {
                continue;
            };
            let variable = self
                .source
                .global_of(target)
                .map(|index| self.global(index).id);
            let function = self
                .source
                .function_of(target)
                .filter(|&index| !self.callees[index].is_built_in());
            variable
                .or(function.map(|index| self.function_ids[index]))
                .inspect(|&id| self.annotate(id, text));
        }
        Ok(())
    }

    /// Gives an id the annotation in a global string.
    pub fn annotate(&self, id: u32, text: &'m Operand<'m>) {
        let string = self
            .source
            .global_of(text)
            .and_then(|index| self.source.globals[index].initialiser.as_ref());
        if let Some(Value::Bytes(text)) = string.map(|it| &it.value).filter(|_| self.raise(4)) {
            self.decorate(id, Decoration::UserSemantic, &*unquote(text));
        }
    }

    pub fn global(&self, index: usize) -> Val {
        let state = self.globals.borrow()[index];
        match state {
            Global::Written(variable) => variable,
            Global::Open => self.refuse("an initialiser that refers back to its own variable"),
            Global::Unwritten if self.open_globals.get() == MAX_TYPE_DEPTH / 8 => {
                self.refuse("so long a chain of initialisers that refer to later variables")
            }
            Global::Unwritten => {
                self.globals.borrow_mut()[index] = Global::Open;
                let outer = (
                    self.in_initialiser.replace(true),
                    self.open_globals.replace(self.open_globals.get() + 1),
                );
                let variable = self.define_global(index);
                self.in_initialiser.set(outer.0);
                self.open_globals.set(outer.1);
                self.globals.borrow_mut()[index] = Global::Written(variable);
                variable
            }
        }
    }

    fn define_global(&self, index: usize) -> Val {
        let global = &self.source.globals[index];
        let attributes = &global.attributes;
        let ty = self.pointees.held(index, global.ty);
        let space = attributes.number("addrspace").unwrap_or(PRIVATE);
        if let Some(built_in) = built_in_named(global.name).filter(|_| global.initialiser.is_none())
        {
            return self.built_in(built_in, ty);
        } else if space == PRIVATE || space == GENERIC {
            return self.refuse(format!("a global variable in address space {space}"));
        } else if let Some(kind) = ["thread_local", "appending", "extern_weak"]
            .iter()
            .find(|it| attributes.has(it))
        {
            return self.refuse(format!("`{kind}`"));
        }
        let is_undefined = |value: &&Operand<'_>| matches!(value.value, Value::Undefined);
        let first = global
            .initialiser
            .as_ref()
            .filter(|it| !is_undefined(it))
            .map(|value| self.held(self.stored(value, ty)));
        let pointer = self.types.pointer(space, ty);
        let type_id = self.ty(pointer);
        let variable = Val {
            constness: Constness::Address,
            ..self.fresh(pointer)
        };
        self.declared_at(
            Section::Globals,
            self.global_description(attributes),
            || {
                self.push(
                    Section::Globals,
                    Op::Variable,
                    (type_id, variable, self.class(space), first),
                );
            },
        );
        self.name(variable.id, global.name);
        self.stated_decorations(variable.id, attributes.meta("spirv.Decorations"));
        self.linkage(
            variable.id,
            global.name,
            attributes,
            global.initialiser.is_some(),
        );
        if attributes.has("constant") {
            self.imply(variable.id, Decoration::Constant, ());
        }
        attributes
            .number("align")
            .inspect(|&align| self.imply(variable.id, Decoration::Alignment, align));
        variable
    }

    fn link(&self, id: u32, name: &str, kind: LinkageType) {
        self.need(Capability::Linkage);
        self.imply(id, Decoration::LinkageAttributes, (&*unquote(name), kind));
    }

    pub fn linkage(&self, id: u32, name: &str, keywords: &Attributes<'_>, is_defined: bool) {
        match keywords.names().find(|word| {
            matches!(*word, "private" | "internal")
                || word.contains("_odr")
                || word.starts_with("avail")
        }) {
            _ if !is_defined => self.link(id, name, LinkageType::Import),
            Some("linkonce_odr" | "weak_odr") => self.link(id, name, LinkageType::LinkOnceODR),
            Some(_) => {}
            None => self.link(id, name, LinkageType::Export),
        }
    }

    /// Decorates an id, unless its metadata has done so.
    pub fn imply(&self, id: u32, decoration: Decoration, parameters: impl Encode) {
        if !self.stated.borrow().contains(&(id, decoration.0)) {
            self.decorate(id, decoration, parameters);
        }
    }

    /// The words of a list of numbers and strings.
    pub fn words(&self, items: impl Iterator<Item = &'m Meta<'m>>) -> Vec<u32> {
        let mut words = Vec::new();
        items.for_each(|item| match item.number() {
            Some(number) => words.push(number as u32),
            None => (&*item.text()).encode(&mut words),
        });
        words
    }

    /// Applies a list of decorations, each of them a number and its operands.
    pub fn stated_decorations(&self, id: u32, list: Option<&'m Meta<'m>>) {
        for decoration in self.source.items(list) {
            let words = self.words(self.source.items(Some(decoration)));
            let info = words
                .first()
                .and_then(|&first| OperandKind::Decoration.enumerant(first));
            match info.filter(|info| {
                info.parameters
                    .iter()
                    .all(|it| it.kind.category() != Category::Id)
            }) {
                Some(info) => {
                    self.stated.borrow_mut().insert((id, info.value));
                    (info.availability.capabilities == [Capability::Shader])
                        .then(|| self.need(Capability::Shader));
                }
                None => _ = self.refuse(format!("the decoration {words:?}")),
            }
            self.push(Section::Annotations, Op::Decorate, (id, words));
        }
    }

    /// A specialisation constant with this id and default.
    pub fn spec_constant(&self, id: Val, default: Val) -> Result<Val, Diagnostic> {
        let (number, bits) = id
            .bits
            .zip(default.bits)
            .ok_or_else(|| refusal("a specialisation constant that varies"))?;
        Ok(*self
            .spec_constants
            .borrow_mut()
            .entry(number)
            .or_insert_with(|| {
                let type_id = self.ty(default.ty);
                let value = self.fresh(default.ty);
                match (default.ty, bits) {
                    (BOOL, 0) => {
                        self.push(Section::Globals, Op::SpecConstantFalse, (type_id, value))
                    }
                    (BOOL, _) => {
                        self.push(Section::Globals, Op::SpecConstantTrue, (type_id, value))
                    }
                    (ty, _) => self.push(
                        Section::Globals,
                        Op::SpecConstant,
                        (type_id, value, self.literal(ty, bits)),
                    ),
                }
                self.decorate(value.id, Decoration::SpecId, number as u32);
                Val {
                    constness: Constness::Specialised,
                    ..value
                }
            }))
    }
}
