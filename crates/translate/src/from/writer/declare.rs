//! Declares types and constants, each the first time that it is asked for.

use spirula_ir::MAX_TYPE_DEPTH;
use spirula_spec::{AccessQualifier, StorageClass};

use super::{INPUT, Writer, container};
use crate::from::prelude::*;

impl Writer<'_> {
    /// The storage class of an address space.
    pub fn class(&self, space: u32) -> StorageClass {
        match SPACES.get(space as usize) {
            Some(&class) => class,
            None if space == INPUT => StorageClass::Input,
            None => {
                self.refuse(format!("address space {space}"));
                StorageClass::Generic
            }
        }
    }

    /// The id of a type, which is declared if it is new.
    pub fn ty(&self, ty: Ty) -> u32 {
        if let Some(&id) = self.type_ids.borrow().get(&ty) {
            return id;
        }
        if self.depth.get() == MAX_TYPE_DEPTH {
            let what = format!("a type nested over the limit of {MAX_TYPE_DEPTH} levels");
            return self.refuse(what).id;
        }
        self.depth.set(self.depth.get() + 1);
        let id = self.declare_type(ty);
        self.depth.set(self.depth.get() - 1);
        self.type_ids.borrow_mut().insert(ty, id);
        id
    }

    fn declare_type(&self, ty: Ty) -> u32 {
        let declare = |op, operands: &[u32]| self.intern(Section::Globals, op, (), operands);
        let held = |ty| self.ty(self.held_type(ty));
        match self.types.shape(ty) {
            Type::Void => declare(Op::TypeVoid, &[]),
            Type::Int(1) => declare(Op::TypeBool, &[]),
            Type::Int(bits @ ..=64) => {
                match container(bits) {
                    8 => self.need(Capability::Int8),
                    16 => self.need(Capability::Int16),
                    64 => self.need(Capability::Int64),
                    _ => {}
                }
                declare(Op::TypeInt, &[container(bits), 0])
            }
            Type::Float(bits) => {
                match bits {
                    16 => self.need(Capability::Float16),
                    64 => self.need(Capability::Float64),
                    _ => {}
                }
                declare(Op::TypeFloat, &[bits])
            }
            Type::Pointer(space, pointee) => {
                declare(Op::TypePointer, &[self.class(space).0, held(pointee)])
            }
            Type::Vector(part, count @ (2..=4 | 8 | 16)) if self.types.bits(part) != 0 => {
                if count > 4 {
                    self.need(Capability::Vector16);
                }
                declare(Op::TypeVector, &[self.ty(part), count])
            }
            Type::Array(part, count @ 1..) => {
                declare(Op::TypeArray, &[held(part), self.int(self.size, count).id])
            }
            Type::SpecialisedArray(part, length) => declare(Op::TypeArray, &[held(part), length]),
            Type::Struct(members, is_packed) => {
                let members: Vec<_> = members.iter().map(|&member| held(member)).collect();
                let id = self.id();
                self.push(Section::Globals, Op::TypeStruct, (id, members));
                if let Type::Named(name) = self.types.get(ty) {
                    self.name(id, &name);
                }
                if is_packed {
                    self.decorate(id, Decoration::CPacked, ());
                }
                id
            }
            Type::Named(name) => {
                self.intern(Section::Globals, Op::TypeOpaque, (), &*unquote(&name))
            }
            Type::Handle(Op::TypeImage, texel, literals) => {
                self.need(Capability::ImageBasic);
                let access = literals.get(6).copied().map(AccessQualifier);
                if access == Some(AccessQualifier::ReadWrite) {
                    self.need(Capability::ImageReadWrite);
                }
                let operands = (self.ty(texel), &*literals);
                self.intern(Section::Globals, Op::TypeImage, (), operands)
            }
            Type::Handle(Op::TypeSampledImage, texel, literals) => {
                let image = self
                    .types
                    .intern(Type::Handle(Op::TypeImage, texel, literals));
                declare(Op::TypeSampledImage, &[self.ty(image)])
            }
            Type::Handle(op, _, literals) => declare(op, &literals),
            _ => {
                self.refuse(format!("the type `{}`", self.types.text(ty)))
                    .id
            }
        }
    }

    pub fn constant(&self, op: Op, ty: Ty, operands: impl Encode) -> Val {
        let constness = if op.is_spec_constant() {
            Constness::Specialised
        } else {
            Constness::Fixed
        };
        Val {
            id: self.intern(Section::Globals, op, self.ty(ty), operands),
            ty,
            bits: None,
            constness,
        }
    }

    /// The words of a literal number of type `ty`.
    pub fn literal(&self, ty: Ty, bits: u64) -> (u32, Option<u32>) {
        (
            bits as u32,
            (self.types.bits(ty) > 32).then_some((bits >> 32) as u32),
        )
    }

    /// The number or boolean with these bits, or a vector of it.
    pub fn int(&self, ty: Ty, bits: u64) -> Val {
        let width = self.types.bits(ty).clamp(1, 64);
        let bits = bits & (u64::MAX >> (64 - width));
        let value = match self.types.components(ty) {
            (BOOL, 1) if bits == 0 => self.constant(Op::ConstantFalse, ty, ()),
            (BOOL, 1) => self.constant(Op::ConstantTrue, ty, ()),
            (_, 1) => self.constant(Op::Constant, ty, self.literal(ty, bits)),
            (part, _) => self.splat(self.int(part, bits), ty),
        };
        Val {
            bits: Some(bits),
            ..value
        }
    }

    pub fn null(&self, ty: Ty) -> Val {
        if self.types.bits(ty) != 0 {
            self.int(ty, 0)
        } else {
            self.constant(Op::ConstantNull, ty, ())
        }
    }

    pub fn undefined(&self, ty: Ty) -> Val {
        self.constant(Op::Undef, ty, ())
    }

    /// A vector, an array or a struct, which is a constant if its parts are.
    pub fn composite(&self, ty: Ty, parts: &[Val]) -> Val {
        let has_booleans =
            self.types.count(ty) == 1 && parts.iter().any(|part| self.types.is_bool(part.ty));
        let held: Option<Vec<_>> =
            has_booleans.then(|| parts.iter().map(|&part| self.held(part)).collect());
        let parts = held.as_deref().unwrap_or(parts);
        match parts.iter().map(|part| part.constness).max() {
            None | Some(Constness::Fixed) => self.constant(Op::ConstantComposite, ty, parts),
            Some(Constness::Specialised) => self.constant(Op::SpecConstantComposite, ty, parts),
            Some(_) => self.op(Op::CompositeConstruct, ty, parts),
        }
    }

    /// A scalar in each component of a vector like `ty`; anything else as it is.
    pub fn splat(&self, value: Val, ty: Ty) -> Val {
        match (self.types.count(value.ty), self.types.count(ty)) {
            (1, count @ 2..=16) => {
                self.composite(self.types.like(ty, value.ty), &vec![value; count as usize])
            }
            (1, 17..) => self.refuse(format!("the type `{}`", self.types.text(ty))),
            _ => value,
        }
    }
}
