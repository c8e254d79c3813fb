//! Types and constants: what they are, and declaring them on demand.

use smallvec::{SmallVec, smallvec};
use spirula_binary::{Encode, Id, Result, TypeId};
use spirula_ir::{Constant, Scalar, ScalarKind, Type};
use spirula_spec::{AddressingModel, Capability, Op, StorageClass};

use super::Context;

/// The most components that a vector of SPIR-V's core has.
const MAX_COMPONENTS: u32 = 16;

/// A scalar or vector type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Numeric {
    pub scalar: Scalar,
    /// How many components it has, which is 1 for a scalar.
    pub count: u32,
}

impl Context<'_> {
    /// The id of a type with these operands.
    pub fn make_type(&mut self, op: Op, operands: impl Encode) -> Result<TypeId> {
        self.intern(op, None, operands).map(Id::as_type)
    }

    pub fn bool_type(&mut self) -> Result<TypeId> {
        self.make_type(Op::TypeBool, ())
    }

    pub fn unsigned_type(&mut self, bits: u32) -> Result<TypeId> {
        self.make_type(Op::TypeInt, [bits, 0])
    }

    pub fn vector_type(&mut self, component: TypeId, count: u32) -> Result<TypeId> {
        self.make_type(Op::TypeVector, (component, count))
    }

    pub fn pointer_type(&mut self, class: StorageClass, pointee: TypeId) -> Result<TypeId> {
        self.make_type(Op::TypePointer, (class, pointee))
    }

    /// The id of a constant with these operands.
    pub fn make_constant(&mut self, op: Op, ty: TypeId, operands: impl Encode) -> Result<Id> {
        let id = self.intern(op, Some(ty), operands)?;
        self.record_constant(id);
        Ok(id)
    }

    /// Adds a constant that has just been declared to the table of known values.
    pub fn record_constant(&mut self, id: Id) {
        self.constants.add(self.module, id);
    }

    pub fn undef(&mut self, ty: TypeId) -> Result<Id> {
        self.make_constant(Op::Undef, ty, ())
    }

    /// The id of a 32-bit unsigned constant.
    pub fn uint(&mut self, value: u32) -> Result<Id> {
        let ty = self.unsigned_type(32)?;
        self.make_constant(Op::Constant, ty, value)
    }

    pub fn boolean(&mut self, value: bool) -> Result<Id> {
        let ty = self.bool_type()?;
        let op = if value {
            Op::ConstantTrue
        } else {
            Op::ConstantFalse
        };
        self.make_constant(op, ty, ())
    }

    /// The id of a constant with this value. Unless the value is null or undefined, the type is one
    /// that [`Self::numeric`] accepts. A scalar value fills each component of a vector.
    pub fn constant(&mut self, ty: TypeId, value: &Constant) -> Result<Id> {
        match (value, self.scalar(ty)) {
            (Constant::Undefined, _) => self.undef(ty),
            (&Constant::Bits(bits), Some(scalar)) => {
                let (op, words) = scalar_literal(scalar, bits);
                self.make_constant(op, ty, words.as_slice())
            }
            (Constant::Null, Some(_)) => self.constant(ty, &Constant::Bits(0)),
            (Constant::Bits(_) | Constant::Composite(_), None) => {
                let component_type = self.component_type(ty);
                let mut components = Vec::new();
                for index in 0..self.component_count(ty) {
                    let component = value.part(index).unwrap_or(value);
                    components.push(self.constant(component_type, component)?);
                }
                self.make_constant(Op::ConstantComposite, ty, components)
            }
            _ => self.make_constant(Op::ConstantNull, ty, ()),
        }
    }

    pub fn is_undef(&self, id: Id) -> bool {
        self.op_of(id) == Op::Undef
    }

    /// Whether `id` is a constant that specialisation cannot change, or is undefined.
    #[inline]
    pub fn is_constant(&self, id: Id) -> bool {
        self.constants.get(id).is_some()
    }

    /// The type of a vector's components, or any other type itself.
    #[inline]
    pub fn component_type(&self, ty: TypeId) -> TypeId {
        let (component, _) = self.components(ty);
        component
    }

    /// How many components a vector type has, or 1 for any other type.
    #[inline]
    pub fn component_count(&self, ty: TypeId) -> u32 {
        let (_, count) = self.components(ty);
        count
    }

    /// [`Self::component_count`] for the type of a value.
    #[inline]
    pub fn component_count_of(&self, value: Id) -> Option<u32> {
        Some(self.component_count(self.type_of(value)?))
    }

    /// How many parts a composite type has, if specialisation cannot change that.
    pub fn part_count(&self, ty: TypeId) -> Option<u32> {
        self.constants.part_count(self, ty)
    }

    /// The type of the part that these literal indexes lead to.
    pub fn type_at(&self, ty: TypeId, path: &[u32]) -> Option<TypeId> {
        path.iter()
            .try_fold(ty, |ty, &index| self.part_type(ty, index))
    }

    pub fn is_void(&self, ty: TypeId) -> bool {
        matches!(self.ty(ty), Type::Void)
    }

    /// Whether a type is a struct or an array.
    pub fn is_aggregate(&self, ty: TypeId) -> bool {
        matches!(self.ty(ty), Type::Struct(_) | Type::Array { .. })
    }

    pub fn is_array(&self, ty: TypeId) -> bool {
        matches!(self.ty(ty), Type::Array { .. })
    }

    pub fn is_vector(&self, ty: TypeId) -> bool {
        matches!(self.ty(ty), Type::Vector { .. })
    }

    pub fn is_pointer(&self, ty: TypeId) -> bool {
        matches!(self.ty(ty), Type::Pointer { .. })
    }

    /// `ty` as a scalar or a vector, if the module may compute with it and have constants of it. A
    /// module may declare 8-bit and 16-bit types only to load and store them.
    pub fn numeric(&self, ty: TypeId) -> Option<Numeric> {
        let (component, count) = self.components(ty);
        let scalar = self.scalar(component)?;
        let is_vector_of_one = count <= 1 && component != ty;
        if count > MAX_COMPONENTS || is_vector_of_one {
            return None;
        }
        let can_compute = match (scalar.kind, scalar.width.bits()) {
            (ScalarKind::Float, 16) => self.has_capability(Capability::Float16),
            (_, 16) => self.has_capability(Capability::Int16),
            (_, 8) => self.has_capability(Capability::Int8),
            _ => true,
        };
        can_compute.then_some(Numeric { scalar, count })
    }

    /// [`Self::numeric`] for the type of a value.
    pub fn numeric_of(&self, value: Id) -> Option<Numeric> {
        self.numeric(self.type_of(value)?)
    }

    /// Whether `OpPhi` and `OpUndef` may have this type: it holds no handle, no logical pointer,
    /// and no number that the module may only load and store.
    pub fn is_plain_data(&self, ty: TypeId) -> bool {
        /// A type with more nested types than this does not count as plain data.
        const MAX_VISITED_TYPES: usize = 4096;
        let mut pending: SmallVec<[TypeId; 8]> = smallvec![ty];
        for _ in 0..MAX_VISITED_TYPES {
            let Some(ty) = pending.pop() else { return true };
            match self.ty(ty) {
                Type::Bool => {}
                Type::Int { .. } | Type::Float { .. } => {
                    let is_storage_only = self.scalar(ty).is_some() && self.numeric(ty).is_none();
                    if is_storage_only {
                        return false;
                    }
                }
                Type::Vector { component, .. } => pending.push(component),
                Type::Matrix { column, .. } => pending.push(column),
                Type::Array {
                    element,
                    length: Some(_),
                } => pending.push(element),
                Type::Struct(members) => pending.extend(members),
                Type::Pointer { class, .. } if self.has_physical_pointers(class) => {}
                Type::Opaque(
                    Op::TypeCooperativeMatrixKHR
                    | Op::TypeCooperativeMatrixNV
                    | Op::TypeVectorIdEXT
                    | Op::TypeTensorLayoutNV
                    | Op::TypeTensorViewNV,
                ) => {}
                _ => return false,
            }
        }
        false
    }

    /// Whether pointers into a storage class are addresses, as all of a kernel's are.
    fn has_physical_pointers(&self, class: StorageClass) -> bool {
        class == StorageClass::PhysicalStorageBuffer
            || (!self.structured
                && self
                    .memory_model()
                    .is_some_and(|model| model.addressing_model != AddressingModel::Logical))
    }
}

/// The opcode and the literal that declare a scalar constant.
pub(crate) fn scalar_literal(scalar: Scalar, bits: u64) -> (Op, SmallVec<[u32; 4]>) {
    let extended = match scalar.kind {
        ScalarKind::Bool if bits == 0 => return (Op::ConstantFalse, SmallVec::new()),
        ScalarKind::Bool => return (Op::ConstantTrue, SmallVec::new()),
        ScalarKind::Signed => scalar.width.signed(bits) as u64,
        _ => bits,
    };
    let words = [extended as u32, (extended >> 32) as u32];
    let word_count = scalar.width.bits().div_ceil(32) as usize;
    (Op::Constant, SmallVec::from_slice(&words[..word_count]))
}
