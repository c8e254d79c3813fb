//! Types, read from their declarations on demand. Two types that look alike are still two, as in
//! SPIR-V.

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

/// A scalar type that spirula computes with: a boolean, an integer of 8 to 64 bits, or an IEEE
/// float of 16 to 64.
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
        Some(match inst.op() {
            Op::TypeVoid => Type::Void,
            Op::TypeBool => Type::Bool,
            Op::TypeInt => {
                let int: view::TypeInt = inst.view()?;
                Type::Int {
                    bits: int.width,
                    signed: int.signedness != 0,
                }
            }
            Op::TypeFloat => {
                let float: view::TypeFloat = inst.view()?;
                Type::Float {
                    bits: float.width,
                    encoding: float.floating_point_encoding,
                }
            }
            Op::TypeVector => {
                let vector: view::TypeVector = inst.view()?;
                Type::Vector {
                    component: vector.component_type,
                    count: vector.component_count,
                }
            }
            Op::TypeMatrix => {
                let matrix: view::TypeMatrix = inst.view()?;
                Type::Matrix {
                    column: matrix.column_type,
                    count: matrix.column_count,
                }
            }
            Op::TypeArray => {
                let array: view::TypeArray = inst.view()?;
                Type::Array {
                    element: array.element_type,
                    length: Some(array.length),
                }
            }
            Op::TypeRuntimeArray => {
                let array: view::TypeRuntimeArray = inst.view()?;
                Type::Array {
                    element: array.element_type,
                    length: None,
                }
            }
            Op::TypeStruct => Type::Struct(inst.view::<view::TypeStruct>()?.member_types),
            Op::TypePointer => {
                let pointer: view::TypePointer = inst.view()?;
                Type::Pointer {
                    class: pointer.storage_class,
                    pointee: Some(pointer.ty),
                }
            }
            Op::TypeUntypedPointerKHR => {
                let pointer: view::TypeUntypedPointerKHR = inst.view()?;
                Type::Pointer {
                    class: pointer.storage_class,
                    pointee: None,
                }
            }
            Op::TypeFunction => {
                let function: view::TypeFunction = inst.view()?;
                Type::Function {
                    result: function.return_type,
                    parameters: function.parameter_types,
                }
            }
            op if op.is_type() => Type::Opaque(op),
            _ => return None,
        })
    }

    /// `ty` as a scalar that spirula computes with.
    pub fn scalar(&self, ty: TypeId) -> Option<Scalar> {
        let (kind, width) = match self.ty(ty) {
            Type::Bool => (ScalarKind::Bool, Width::Bool),
            Type::Int { bits, signed } if signed => (ScalarKind::Signed, Width::from_bits(bits)?),
            Type::Int { bits, .. } => (ScalarKind::Unsigned, Width::from_bits(bits)?),
            Type::Float { bits, encoding } if bits >= 16 && encoding.is_none() => {
                (ScalarKind::Float, Width::from_bits(bits)?)
            }
            _ => return None,
        };
        Some(Scalar { kind, width })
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
        match self.def_view::<view::TypeVector>(ty.id()) {
            Some(vector) => (vector.component_type, vector.component_count),
            None => (ty, 1),
        }
    }

    /// What a typed pointer points to.
    pub fn pointee(&self, ty: TypeId) -> Option<TypeId> {
        Some(self.def_view::<view::TypePointer>(ty.id())?.ty)
    }

    /// The type of a composite's part. Only a struct's index is checked.
    pub fn part_type(&self, ty: TypeId, index: u32) -> Option<TypeId> {
        match self.ty(ty) {
            Type::Vector { component, .. } => Some(component),
            Type::Matrix { column, .. } => Some(column),
            Type::Array { element, .. } => Some(element),
            Type::Struct(members) => {
                Some(Id::new(*members.words().get(index as usize)?)?.as_type())
            }
            _ => None,
        }
    }

    /// The opcode that declares `ty`; `OpNop` if nothing does.
    pub fn type_op(&self, ty: TypeId) -> Op {
        self.op_of(ty.id())
    }

    /// The type of each part of a vector, a matrix, an array of any kind, a cooperative matrix or a
    /// tensor.
    pub fn element_type(&self, ty: TypeId) -> Option<TypeId> {
        let inst = self.def_inst(ty.id())?;
        match inst.op() {
            Op::TypeVector
            | Op::TypeVectorIdEXT
            | Op::TypeMatrix
            | Op::TypeArray
            | Op::TypeRuntimeArray
            | Op::TypeCooperativeMatrixKHR
            | Op::TypeCooperativeMatrixNV
            | Op::TypeNodePayloadArrayAMDX
            | Op::TypeTensorARM => Id::new(*inst.arguments().first()?).map(Id::as_type),
            _ => None,
        }
    }

    /// How many parts a composite has, where that is known before specialisation.
    pub fn part_count(&self, ty: TypeId) -> Option<u64> {
        match self.ty(ty) {
            Type::Vector { count, .. } | Type::Matrix { count, .. } => Some(count.into()),
            Type::Array { length, .. } => self.constant_bits(length?),
            Type::Struct(members) => Some(members.words().len() as u64),
            _ => {
                let vector = self.def_view::<view::TypeVectorIdEXT>(ty.id())?;
                self.constant_bits(vector.component_count)
            }
        }
    }

    /// A type in a few words, such as `vec4<f32>`. A struct, and whatever is nested deeply, goes by
    /// its id.
    pub fn describe_type(&self, ty: TypeId) -> String {
        self.describe_to_depth(ty, 4)
    }

    fn describe_to_depth(&self, ty: TypeId, depth: u32) -> String {
        let inner = |part: TypeId| match depth {
            0 => part.to_string(),
            _ => self.describe_to_depth(part, depth - 1),
        };
        match self.ty(ty) {
            Type::Void => "void".into(),
            Type::Bool => "bool".into(),
            Type::Int { bits, signed } => format!("{}{bits}", if signed { 'i' } else { 'u' }),
            Type::Float { bits, encoding } => match encoding {
                Some(encoding) => encoding.to_string(),
                None => format!("f{bits}"),
            },
            Type::Vector { component, count } => format!("vec{count}<{}>", inner(component)),
            Type::Matrix { column, count } => format!("mat{count}<{}>", inner(column)),
            Type::Array { element, length } => {
                let element = inner(element);
                match (length, self.part_count(ty)) {
                    (None, _) => format!("array<{element}>"),
                    (Some(_), Some(count)) => format!("array<{element}, {count}>"),
                    (Some(length_id), None) => format!("array<{element}, {length_id}>"),
                }
            }
            Type::Pointer { class, pointee } => match pointee {
                Some(pointee) => format!("ptr<{class}, {}>", inner(pointee)),
                None => format!("ptr<{class}>"),
            },
            Type::Struct(_) => format!("struct {ty}"),
            Type::None => format!("{ty}, which is not a type"),
            Type::Function { .. } | Type::Opaque(_) => format!("{} {ty}", self.type_op(ty)),
        }
    }
}
