//! Types and constants.

use spirula_binary::{Encode, Id, TypeId};
use spirula_ir::scalar::Width;
use spirula_ir::{Scalar, ScalarKind, Type};
use spirula_spec::{Op, StorageClass};

use super::{Generator, WELL_FORMED};

pub(super) const BOOL: Scalar = Scalar {
    kind: ScalarKind::Bool,
    width: Width::Bool,
};
pub(super) const U32: Scalar = Scalar {
    kind: ScalarKind::Unsigned,
    width: Width::W32,
};

/// A scalar or vector type.
#[derive(Clone, Copy)]
pub(super) struct Numeric {
    pub scalar: Scalar,
    /// How many components it has, which is 1 for a scalar.
    pub count: u32,
}

pub(super) fn is_integer(kind: ScalarKind) -> bool {
    matches!(kind, ScalarKind::Signed | ScalarKind::Unsigned)
}

impl Generator<'_> {
    /// Chooses the types that the program computes with: some scalars, then vectors and matrices of
    /// those, then aggregates of any of them.
    pub(super) fn choose_types(&mut self) {
        let mut scalars = vec![U32, BOOL];
        for _ in 0..self.rng.u8(1..4) {
            scalars.push(self.new_scalar());
        }
        for &scalar in &scalars {
            let ty = self.numeric_type(scalar, 1);
            self.types.push(ty);
        }
        for _ in 0..self.rng.u8(..3) {
            let scalar = self.pick(&scalars);
            let count = self.rng.u32(2..=4);
            let vector = self.numeric_type(scalar, count);
            self.types.push(vector);
            if scalar.kind == ScalarKind::Float && self.one_in(2) {
                let columns = self.rng.u32(2..=4);
                let matrix = self.ty(Op::TypeMatrix, (vector, columns));
                self.types.push(matrix);
            }
        }
        for _ in 0..self.rng.u8(..3) {
            let count = self.rng.u32(1..=4);
            let element = self.any_type();
            let aggregate = if self.one_in(2) {
                self.array_type(element, count)
            } else {
                let members: Vec<TypeId> = (0..count).map(|_| self.any_type()).collect();
                self.ty(Op::TypeStruct, members)
            };
            self.types.push(aggregate);
        }
    }

    fn new_scalar(&mut self) -> Scalar {
        let kind = self.pick(&[ScalarKind::Unsigned, ScalarKind::Signed, ScalarKind::Float]);
        let width = match kind {
            _ if !self.options.all_widths => Width::W32,
            ScalarKind::Float => self.pick(&[Width::W32, Width::W64, Width::W16]),
            _ => self.pick(&[Width::W32, Width::W64, Width::W16, Width::W8]),
        };
        Scalar { kind, width }
    }

    /// One of the program's types.
    pub(super) fn any_type(&mut self) -> TypeId {
        self.types[self.rng.usize(..self.types.len())]
    }

    /// One of the program's scalars whose kind `is_wanted` accepts, or else `u32`.
    pub(super) fn any_scalar(&mut self, is_wanted: impl Fn(ScalarKind) -> bool) -> Scalar {
        let candidates: Vec<Scalar> = self
            .types
            .iter()
            .filter_map(|&ty| self.module.scalar(ty))
            .filter(|scalar| is_wanted(scalar.kind))
            .collect();
        self.rng.choice(candidates).unwrap_or(U32)
    }

    /// The type with these operands, which is declared if it is new.
    pub(super) fn ty(&mut self, op: Op, operands: impl Encode) -> TypeId {
        self.module
            .intern(op, None, operands)
            .expect(WELL_FORMED)
            .as_type()
    }

    /// A scalar, or a vector of `count` of them.
    pub(super) fn numeric_type(&mut self, scalar: Scalar, count: u32) -> TypeId {
        let bits = scalar.width.bits();
        let component = match scalar.kind {
            ScalarKind::Bool => self.ty(Op::TypeBool, ()),
            ScalarKind::Float => self.ty(Op::TypeFloat, bits),
            ScalarKind::Signed => self.ty(Op::TypeInt, [bits, 1]),
            ScalarKind::Unsigned => self.ty(Op::TypeInt, [bits, 0]),
        };
        if count == 1 {
            component
        } else {
            self.ty(Op::TypeVector, (component, count))
        }
    }

    pub(super) fn uint_type(&mut self) -> TypeId {
        self.numeric_type(U32, 1)
    }

    pub(super) fn bool_type(&mut self) -> TypeId {
        self.numeric_type(BOOL, 1)
    }

    pub(super) fn array_type(&mut self, element: TypeId, length: u32) -> TypeId {
        let length = self.uint(length);
        self.ty(Op::TypeArray, (element, length))
    }

    pub(super) fn pointer_type(&mut self, class: StorageClass, pointee: TypeId) -> TypeId {
        self.ty(Op::TypePointer, (class, pointee))
    }

    pub(super) fn as_numeric(&self, ty: TypeId) -> Option<Numeric> {
        let (component, count) = self.module.components(ty);
        let scalar = self.module.scalar(component)?;
        Some(Numeric { scalar, count })
    }

    /// The types of a composite's parts. A scalar has none.
    pub(super) fn part_types(&self, ty: TypeId) -> Vec<TypeId> {
        match self.module.ty(ty) {
            Type::Vector { component, count } => vec![component; count as usize],
            Type::Matrix { column, count } => vec![column; count as usize],
            Type::Array { element, length } => {
                let length = length.and_then(|length| self.module.constant_bits(length));
                vec![element; length.unwrap_or(0) as usize]
            }
            Type::Struct(members) => members.collect(),
            _ => Vec::new(),
        }
    }

    /// The index and the type of one part of a composite.
    pub(super) fn any_part(&mut self, ty: TypeId) -> Option<(u32, TypeId)> {
        let (index, part) = self
            .rng
            .choice(self.part_types(ty).into_iter().enumerate())?;
        Some((index as u32, part))
    }

    /// The constant with these operands, which is declared if it is new.
    pub(super) fn constant(&mut self, op: Op, ty: TypeId, operands: impl Encode) -> Id {
        let id = self
            .module
            .intern(op, Some(ty), operands)
            .expect(WELL_FORMED);
        self.uniform.insert(id);
        id
    }

    /// A constant with `bits` in each of its `count` components.
    pub(super) fn splat(&mut self, scalar: Scalar, count: u32, bits: u64) -> Id {
        let ty = self.numeric_type(scalar, count);
        if count > 1 {
            let component = self.splat(scalar, 1, bits);
            return self.constant(Op::ConstantComposite, ty, vec![component; count as usize]);
        }
        match scalar.kind {
            ScalarKind::Bool if bits & 1 == 0 => self.constant(Op::ConstantFalse, ty, ()),
            ScalarKind::Bool => self.constant(Op::ConstantTrue, ty, ()),
            _ => self.constant(Op::Constant, ty, literal(scalar, bits)),
        }
    }

    pub(super) fn uint(&mut self, value: u32) -> Id {
        self.splat(U32, 1, value.into())
    }

    pub(super) fn any_constant(&mut self, ty: TypeId) -> Id {
        if self.one_in(12) {
            return self.constant(Op::ConstantNull, ty, ());
        }
        if let Some(Numeric { scalar, count }) = self.as_numeric(ty)
            && (count == 1 || self.one_in(2))
        {
            let bits = self.any_bits(scalar);
            return self.splat(scalar, count, bits);
        }
        let part_types = self.part_types(ty).into_iter();
        let parts: Vec<Id> = part_types.map(|part| self.any_constant(part)).collect();
        self.constant(Op::ConstantComposite, ty, parts)
    }

    /// Mostly the values that rewrite rules look for, and those at which they go wrong.
    pub(super) fn any_bits(&mut self, Scalar { kind, width }: Scalar) -> u64 {
        const SIMPLE_FLOATS: [f64; 8] = [0.0, -0.0, 1.0, 1.0, -1.0, 2.0, 0.5, 3.0];
        let random = self.rng.u64(..);
        let power_of_two = 1 << self.rng.u32(..width.bits());
        let bits = match (kind, self.rng.u8(..8)) {
            (_, 0) => random,
            (ScalarKind::Float, 1) => {
                let least_denormal = 1;
                self.pick(&[
                    least_denormal,
                    width.round(f64::INFINITY),
                    width.round(f64::NAN),
                ])
            }
            (ScalarKind::Float, 2..=4) => width.round(self.rng.f64() * 20.0 - 10.0),
            (ScalarKind::Float, _) => width.round(self.pick(&SIMPLE_FLOATS)),
            (_, 1) => self.pick(&[width.sign_bit(), width.sign_bit() - 1, u64::MAX]),
            (_, 2) => power_of_two - random % 2,
            (_, 3..=5) => random % 16,
            _ => self.pick(&[0, 1, 2, u64::MAX]),
        };
        width.truncate(bits)
    }
}

/// The one or two words of a literal.
pub(super) fn literal(Scalar { kind, width }: Scalar, bits: u64) -> Vec<u32> {
    let extended = if kind == ScalarKind::Signed {
        width.signed(bits) as u64
    } else {
        width.truncate(bits)
    };
    let mut words = vec![extended as u32];
    if width == Width::W64 {
        words.push((extended >> 32) as u32);
    }
    words
}
