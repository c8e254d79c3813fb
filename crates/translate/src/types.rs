//! LLVM's types, interned. A pointer keeps what it points to, as in SPIR-V, though its text does not show that.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use spirula_spec::Op;

/// A type of a [`Types`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Ty(u32);

pub(super) const VOID: Ty = Ty(0);
pub(super) const BOOL: Ty = Ty(1);
pub(super) const I8: Ty = Ty(2);
pub(super) const I32: Ty = Ty(3);
pub(super) const I64: Ty = Ty(4);
pub(super) const F32: Ty = Ty(5);

pub(super) const PRIVATE: u32 = 0;
pub(super) const GLOBAL: u32 = 1;
pub(super) const CONSTANT: u32 = 2;
pub(super) const LOCAL: u32 = 3;
pub(super) const GENERIC: u32 = 4;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Type {
    Void,
    Int(u32),
    Float(u32),
    /// The address space and the pointee, which is `i8` where nothing better is known.
    Pointer(u32, Ty),
    Vector(Ty, u32),
    Array(Ty, u64),
    /// An array whose length is the specialisation constant with this id.
    SpecialisedArray(Ty, u32),
    /// The members, and whether they are packed.
    Struct(Rc<[Ty]>, bool),
    /// A struct with a name, as it stands after the `%`.
    Named(Rc<str>),
    /// An image, a sampler, an event or their kin: the instruction that declares it, the type of an image's texels,
    /// and the literals.
    Handle(Op, Ty, Rc<[u32]>),
    /// Any other type, as text.
    Other(Rc<str>),
}

/// Whether an instruction declares what LLVM has as a target extension type.
pub(super) fn is_handle(op: Op) -> bool {
    matches!(
        op,
        Op::TypeImage
            | Op::TypeSampledImage
            | Op::TypeSampler
            | Op::TypeEvent
            | Op::TypeDeviceEvent
    ) || matches!(
        op,
        Op::TypeReserveId
            | Op::TypeQueue
            | Op::TypePipe
            | Op::TypePipeStorage
            | Op::TypeNamedBarrier
    )
}

/// The types of one module, each with its text.
pub(super) struct Types {
    list: RefCell<Vec<(Type, Rc<str>)>>,
    index: RefCell<FxHashMap<Type, Ty>>,
    bodies: RefCell<FxHashMap<Ty, Ty>>,
}

impl Types {
    pub fn new() -> Self {
        let types = Self {
            list: RefCell::default(),
            index: RefCell::default(),
            bodies: RefCell::default(),
        };
        for ty in [
            Type::Void,
            Type::Int(1),
            Type::Int(8),
            Type::Int(32),
            Type::Int(64),
            Type::Float(32),
        ] {
            types.intern(ty);
        }
        types
    }

    pub fn intern(&self, ty: Type) -> Ty {
        if let Some(&known) = self.index.borrow().get(&ty) {
            return known;
        }
        let new = Ty(self.list.borrow().len() as u32);
        let text = self.spell(&ty);
        self.list.borrow_mut().push((ty.clone(), text.into()));
        self.index.borrow_mut().insert(ty, new);
        new
    }

    fn spell(&self, ty: &Type) -> String {
        match ty {
            Type::Void => "void".into(),
            Type::Int(bits) => format!("i{bits}"),
            Type::Float(16) => "half".into(),
            Type::Float(32) => "float".into(),
            Type::Float(_) => "double".into(),
            Type::Pointer(PRIVATE, _) => "ptr".into(),
            Type::Pointer(space, _) => format!("ptr addrspace({space})"),
            Type::Vector(part, count) => format!("<{count} x {}>", self.text(*part)),
            Type::Array(part, count) => format!("[{count} x {}]", self.text(*part)),
            Type::SpecialisedArray(part, _) => format!("[? x {}]", self.text(*part)),
            Type::Struct(members, packed) => {
                let members =
                    Vec::from_iter(members.iter().map(|&member| self.text(member))).join(", ");
                if *packed {
                    format!("<{{ {members} }}>")
                } else {
                    format!("{{ {members} }}")
                }
            }
            Type::Named(name) => format!("%{name}"),
            Type::Handle(op, texel, literals) => {
                let is_image = matches!(*op, Op::TypeImage | Op::TypeSampledImage);
                let texel = if is_image {
                    format!(", {}", self.text(*texel))
                } else {
                    String::new()
                };
                let literals =
                    String::from_iter(literals.iter().map(|literal| format!(", {literal}")));
                format!(
                    "target(\"spirv.{}\"{texel}{literals})",
                    op.name().trim_start_matches("OpType")
                )
            }
            Type::Other(text) => text.to_string(),
        }
    }

    pub fn get(&self, ty: Ty) -> Type {
        self.list.borrow()[ty.0 as usize].0.clone()
    }

    pub fn text(&self, ty: Ty) -> Rc<str> {
        self.list.borrow()[ty.0 as usize].1.clone()
    }

    /// Gives a named struct its members.
    pub fn define(&self, named: Ty, body: Ty) {
        self.bodies.borrow_mut().insert(named, body);
    }

    /// As [`get`](Self::get), but a named struct gives its members, unless it is opaque.
    pub fn shape(&self, ty: Ty) -> Type {
        match self.get(ty) {
            Type::Named(_) => self.get(self.bodies.borrow().get(&ty).copied().unwrap_or(ty)),
            other => other,
        }
    }

    pub fn int(&self, bits: u32) -> Ty {
        self.intern(Type::Int(bits))
    }

    pub fn pointer(&self, space: u32, pointee: Ty) -> Ty {
        self.intern(Type::Pointer(space, pointee))
    }

    /// A vector, or for a count of 1 the scalar.
    pub fn vector(&self, part: Ty, count: u32) -> Ty {
        if count == 1 {
            part
        } else {
            self.intern(Type::Vector(part, count))
        }
    }

    /// A handle with no operands, such as a sampler.
    pub fn handle(&self, op: Op) -> Ty {
        self.intern(Type::Handle(op, VOID, Rc::new([])))
    }

    /// A vector's component type and count, or any other type and 1.
    pub fn components(&self, ty: Ty) -> (Ty, u32) {
        if let Type::Vector(part, count) = self.get(ty) {
            (part, count)
        } else {
            (ty, 1)
        }
    }

    pub fn scalar(&self, ty: Ty) -> Ty {
        self.components(ty).0
    }

    pub fn count(&self, ty: Ty) -> u32 {
        self.components(ty).1
    }

    /// As many of `scalar` as `ty` has components.
    pub fn like(&self, ty: Ty, scalar: Ty) -> Ty {
        self.vector(scalar, self.count(ty))
    }

    /// The width of a number or of a vector's components, and 0 for anything else.
    pub fn bits(&self, ty: Ty) -> u32 {
        if let Type::Int(bits) | Type::Float(bits) = self.get(self.scalar(ty)) {
            bits
        } else {
            0
        }
    }

    pub fn is_float(&self, ty: Ty) -> bool {
        matches!(self.get(self.scalar(ty)), Type::Float(_))
    }

    pub fn is_bool(&self, ty: Ty) -> bool {
        self.scalar(ty) == BOOL
    }

    /// The integers with the shape and the width of `ty`.
    pub fn as_int(&self, ty: Ty) -> Ty {
        self.like(ty, self.int(self.bits(ty)))
    }

    /// A pointer's address space and pointee.
    pub fn target(&self, ty: Ty) -> Option<(u32, Ty)> {
        if let Type::Pointer(space, pointee) = self.get(ty) {
            Some((space, pointee))
        } else {
            None
        }
    }

    /// The type of a composite's part. Only a struct's index is checked.
    pub fn part(&self, ty: Ty, index: u64) -> Option<Ty> {
        match self.shape(ty) {
            Type::Vector(part, _) | Type::Array(part, _) | Type::SpecialisedArray(part, _) => {
                Some(part)
            }
            Type::Struct(members, _) => members.get(usize::try_from(index).ok()?).copied(),
            _ => None,
        }
    }
}
