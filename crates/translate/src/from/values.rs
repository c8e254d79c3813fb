//! Translates operands: locals, constants and the addresses of global variables.

use super::prelude::*;
use super::writer::INPUT;
use crate::syntax::{Symbol, unescape};

impl<'m> Translator<'m> {
    /// The SPIR-V value of an operand.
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
                let parts: Vec<_> = parts.iter().map(|part| self.constituent(part)).collect();
                self.composite(ty, &parts)
            }
            Value::Bytes(text) => {
                let mut constants = [None; 256];
                let constant = |byte: u8| {
                    *constants[usize::from(byte)].get_or_insert_with(|| self.int(I8, byte.into()))
                };
                let bytes: Vec<_> = unescape(text).into_iter().map(constant).collect();
                self.composite(ty, &bytes)
            }
            Value::Expression(inst) => self
                .expression(inst)
                .unwrap_or_else(|| self.refuse(format!("`{}`", inst.opcode))),
            Value::Meta(_) => self.refuse("metadata as a value"),
            Value::Other(word) => self.refuse(format!("`{} {word}`", self.types.text(ty))),
        }
    }

    /// One part of a composite. A variable cannot be part of a constant, but a cast of it can.
    fn constituent(&self, operand: &'m Operand<'m>) -> Val {
        let part = self.stored(operand, operand.ty);
        if part.constness == Constness::Address && self.in_initialiser.get() {
            self.op(Op::Bitcast, part.ty, part)
        } else {
            part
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

    /// As [`value_as`](Self::value_as), for a value that goes into memory or into a constant.
    ///
    /// The literal of an OpenCL block holds the address of its function. SPIR-V calls that function
    /// by name, so the address is stored as null.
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
        }
        if self.in_initialiser.get() {
            return self.refuse("the address of a built-in variable");
        }
        let copy = self.variable(self.pointee(variable));
        self.store(copy, self.load(variable, self.pointee(variable)));
        copy
    }

    /// The specialisation constant with this `SpecId`, which gets `default` if it is new.
    pub fn spec_constant(&self, spec_id: Val, default: Val) -> Result<Val> {
        let Some((spec_id, bits)) = spec_id.bits.zip(default.bits) else {
            return Err(refusal("a specialisation constant that varies"));
        };
        if let Some(&constant) = self.spec_constants.borrow().get(&spec_id) {
            return Ok(constant);
        }
        let type_id = self.ty(default.ty);
        let constant = Val {
            constness: Constness::Specialised,
            ..self.fresh(default.ty)
        };
        let (op, literal) = match default.ty {
            BOOL if bits == 0 => (Op::SpecConstantFalse, None),
            BOOL => (Op::SpecConstantTrue, None),
            ty => (Op::SpecConstant, Some(self.literal(ty, bits))),
        };
        self.push(Section::Globals, op, (type_id, constant, literal));
        self.decorate(constant.id, Decoration::SpecId, spec_id as u32);
        self.spec_constants.borrow_mut().insert(spec_id, constant);
        Ok(constant)
    }
}
