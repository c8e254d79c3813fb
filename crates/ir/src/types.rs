//! Types, read from their declarations on demand. Two types that look alike are still two, as in SPIR-V.

use std::fmt;

use spirula_binary::view::{self, List};
use spirula_binary::{Id, TypeId};
use spirula_spec::{FPEncoding, Op, StorageClass};

use crate::Module;
use crate::scalar::Width;

/// How deeply types may nest where spirula lays them out or runs them.
pub const MAX_TYPE_DEPTH: usize = 255;

/// What a type id declares.
#[derive(Clone, Debug)]
#[allow(missing_docs, reason = "the fields are the declarations' operands")]
pub enum Type<'m> {
    Void,
    Bool,
    Int {
        bits: u32,
        signed: bool,
    },
    Float {
        bits: u32,
        encoding: Option<FPEncoding>,
    },
    Vector {
        component: TypeId,
        count: u32,
    },
    Matrix {
        column: TypeId,
        count: u32,
    },
    /// `length` is a constant, and `None` in a runtime array.
    Array {
        element: TypeId,
        length: Option<Id>,
    },
    Struct(List<'m, TypeId>),
    /// `pointee` is `None` in an untyped pointer.
    Pointer {
        class: StorageClass,
        pointee: Option<TypeId>,
    },
    Function {
        result: TypeId,
        parameters: List<'m, TypeId>,
    },
    /// Any other type, by its opcode; its operands are in [`Module::def_view`].
    Opaque(Op),
    /// The id is not a type's.
    None,
}

/// How the bits of a scalar are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "they say what they are")]
pub enum ScalarKind {
    Bool,
    Unsigned,
    Signed,
    Float,
}

/// A scalar type that spirula computes with: a boolean, an integer of 8 to 64 bits, or an IEEE float of 16 to 64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scalar {
    /// How it is read.
    pub kind: ScalarKind,
    /// How wide it is.
    pub width: Width,
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            ScalarKind::Bool => f.write_str("bool"),
            ScalarKind::Unsigned => write!(f, "u{}", self.width.bits()),
            ScalarKind::Signed => write!(f, "i{}", self.width.bits()),
            ScalarKind::Float => write!(f, "f{}", self.width.bits()),
        }
    }
}

impl Module {
    /// What `ty` declares.
    pub fn ty(&self, ty: TypeId) -> Type<'_> {
        self.read_type(ty).unwrap_or(Type::None)
    }

    fn read_type(&self, ty: TypeId) -> Option<Type<'_>> {
        let inst = self.def_inst(ty.id())?;
        macro_rules! read {
            ($view:ident, |$it:ident| $ty:expr) => {{
                let $it: view::$view = inst.view()?;
                $ty
            }};
        }
        Some(match inst.op() {
            Op::TypeVoid => Type::Void,
            Op::TypeBool => Type::Bool,
            Op::TypeInt => read!(TypeInt, |t| Type::Int {
                bits: t.width,
                signed: t.signedness != 0
            }),
            Op::TypeFloat => read!(TypeFloat, |t| Type::Float {
                bits: t.width,
                encoding: t.floating_point_encoding
            }),
            Op::TypeVector => {
                read!(TypeVector, |t| Type::Vector {
                    component: t.component_type,
                    count: t.component_count
                })
            }
            Op::TypeMatrix => read!(TypeMatrix, |t| Type::Matrix {
                column: t.column_type,
                count: t.column_count
            }),
            Op::TypeArray => read!(TypeArray, |t| Type::Array {
                element: t.element_type,
                length: Some(t.length)
            }),
            Op::TypeRuntimeArray => read!(TypeRuntimeArray, |t| Type::Array {
                element: t.element_type,
                length: None
            }),
            Op::TypeStruct => read!(TypeStruct, |t| Type::Struct(t.member_types)),
            Op::TypePointer => read!(TypePointer, |t| Type::Pointer {
                class: t.storage_class,
                pointee: Some(t.ty)
            }),
            Op::TypeUntypedPointerKHR => {
                read!(TypeUntypedPointerKHR, |t| Type::Pointer {
                    class: t.storage_class,
                    pointee: None
                })
            }
            Op::TypeFunction => {
                read!(TypeFunction, |t| Type::Function {
                    result: t.return_type,
                    parameters: t.parameter_types
                })
            }
            op if op.is_type() => Type::Opaque(op),
            _ => return None,
        })
    }

    /// `ty` as a scalar that spirula computes with.
    pub fn scalar(&self, ty: TypeId) -> Option<Scalar> {
        let (kind, bits) = match self.ty(ty) {
            Type::Bool => {
                return Some(Scalar {
                    kind: ScalarKind::Bool,
                    width: Width::Bool,
                });
            }
            Type::Int { bits, signed: true } => (ScalarKind::Signed, bits),
            Type::Int {
                bits,
                signed: false,
            } => (ScalarKind::Unsigned, bits),
            Type::Float {
                bits: bits @ 16..,
                encoding: None,
            } => (ScalarKind::Float, bits),
            _ => return None,
        };
        Some(Scalar {
            kind,
            width: Width::from_bits(bits)?,
        })
    }

    /// Whether `ty` is the 16-bit float that has a 32-bit one's exponent.
    #[doc(hidden)]
    pub fn is_bfloat16(&self, ty: TypeId) -> bool {
        matches!(
            self.ty(ty),
            Type::Float {
                bits: 16,
                encoding: Some(FPEncoding::BFloat16KHR)
            }
        )
    }

    /// A vector's component type and count, or any other type and 1.
    pub fn components(&self, ty: TypeId) -> (TypeId, u32) {
        self.def_view::<view::TypeVector>(ty.id())
            .map_or((ty, 1), |it| (it.component_type, it.component_count))
    }

    /// What a typed pointer points to.
    pub fn pointee(&self, ty: TypeId) -> Option<TypeId> {
        Some(self.def_view::<view::TypePointer>(ty.id())?.ty)
    }

    /// The type of a composite's part. Only a struct's index is checked.
    pub fn part_type(&self, ty: TypeId, index: u32) -> Option<TypeId> {
        match self.ty(ty) {
            Type::Vector {
                component: part, ..
            }
            | Type::Matrix { column: part, .. } => Some(part),
            Type::Array { element, .. } => Some(element),
            Type::Struct(members) => {
                Some(Id::new(*members.words().get(index as usize)?)?.as_type())
            }
            _ => None,
        }
    }
}
