//! Types and constants.

use spirula_binary::{Encode, Id, TypeId};
use spirula_ir::scalar::Width;
use spirula_ir::{Scalar, ScalarKind, Type};
use spirula_spec::{Op, StorageClass};

use super::{Maker, WELL_FORMED};

pub(super) const BOOL: Scalar = Scalar {
    kind: ScalarKind::Bool,
    width: Width::Bool,
};
pub(super) const U32: Scalar = Scalar {
    kind: ScalarKind::Unsigned,
    width: Width::W32,
};

impl Maker<'_> {
    pub(super) fn choose_palette(&mut self) {
        let mut scalars = vec![U32, BOOL];
        for _ in 0..self.rng.u8(1..4) {
            let kind = self.pick(&[ScalarKind::Unsigned, ScalarKind::Signed, ScalarKind::Float]);
            let widths = &[Width::W32, Width::W64, Width::W16, Width::W8]
                [..3 + usize::from(kind != ScalarKind::Float)];
            scalars.push(Scalar {
                kind,
                width: if self.options.all_widths {
                    self.pick(widths)
                } else {
                    Width::W32
                },
            });
        }
        self.palette = scalars
            .iter()
            .map(|&scalar| self.numeric(scalar, 1))
            .collect();
        for _ in 0..self.rng.u8(..3) {
            let scalar = self.pick(&scalars);
            let count = self.rng.u32(2..=4);
            let vector = self.numeric(scalar, count);
            self.palette.push(vector);
            if scalar.kind == ScalarKind::Float && self.one_in(2) {
                let columns = self.rng.u32(2..=4);
                let matrix = self.ty(Op::TypeMatrix, (vector, columns));
                self.palette.push(matrix);
            }
        }
        for _ in 0..self.rng.u8(..3) {
            let count = self.rng.u32(1..=4);
            let element = self.any_type();
            let aggregate = if self.one_in(2) {
                let length = self.uint(count);
                self.ty(Op::TypeArray, (element, length))
            } else {
                let members = Vec::from_iter((0..count).map(|_| self.any_type()));
                self.ty(Op::TypeStruct, members)
            };
            self.palette.push(aggregate);
        }
    }

    pub(super) fn any_type(&mut self) -> TypeId {
        self.palette[self.rng.usize(..self.palette.len())]
    }

    /// One of the palette's scalars that `fits`, or else `u32`.
    pub(super) fn any_scalar(&mut self, fits: impl Fn(ScalarKind) -> bool) -> Scalar {
        let scalars = self
            .palette
            .iter()
            .filter_map(|&ty| self.module.scalar(ty))
            .filter(|scalar| fits(scalar.kind));
        self.rng.choice(Vec::from_iter(scalars)).unwrap_or(U32)
    }

    pub(super) fn ty(&mut self, op: Op, operands: impl Encode) -> TypeId {
        self.module
            .intern(op, None, operands)
            .expect(WELL_FORMED)
            .as_type()
    }

    /// A scalar, or a vector of `count` of them.
    pub(super) fn numeric(&mut self, Scalar { kind, width }: Scalar, count: u32) -> TypeId {
        let scalar = match kind {
            ScalarKind::Bool => self.ty(Op::TypeBool, ()),
            ScalarKind::Float => self.ty(Op::TypeFloat, width.bits()),
            _ => self.ty(
                Op::TypeInt,
                (width.bits(), u32::from(kind == ScalarKind::Signed)),
            ),
        };
        if count == 1 {
            scalar
        } else {
            self.ty(Op::TypeVector, (scalar, count))
        }
    }

    /// The arguments of [`Maker::numeric`] that give `ty`.
    pub(super) fn as_numeric(&self, ty: TypeId) -> Option<(Scalar, u32)> {
        let (component, count) = self.module.components(ty);
        Some((self.module.scalar(component)?, count))
    }

    pub(super) fn pointer(&mut self, class: StorageClass, ty: TypeId) -> TypeId {
        self.ty(Op::TypePointer, (class, ty))
    }

    /// The types of a composite's parts; none for a scalar.
    pub(super) fn parts(&self, ty: TypeId) -> Vec<TypeId> {
        match self.module.ty(ty) {
            Type::Vector {
                component: part,
                count,
            }
            | Type::Matrix {
                column: part,
                count,
            } => {
                vec![part; count as usize]
            }
            Type::Array { element, length } => {
                vec![
                    element;
                    length
                        .and_then(|length| self.module.constant_bits(length))
                        .unwrap_or(0) as usize
                ]
            }
            Type::Struct(members) => members.collect(),
            _ => Vec::new(),
        }
    }

    pub(super) fn intern(&mut self, op: Op, ty: TypeId, operands: impl Encode) -> Id {
        let id = self
            .module
            .intern(op, Some(ty), operands)
            .expect(WELL_FORMED);
        self.uniform.insert(id);
        id
    }

    /// A constant with `bits` in each component.
    pub(super) fn splat(&mut self, scalar: Scalar, count: u32, bits: u64) -> Id {
        let ty = self.numeric(scalar, count);
        match scalar.kind {
            _ if count > 1 => {
                let component = self.splat(scalar, 1, bits);
                self.intern(Op::ConstantComposite, ty, vec![component; count as usize])
            }
            ScalarKind::Bool => self.intern(
                if bits & 1 == 0 {
                    Op::ConstantFalse
                } else {
                    Op::ConstantTrue
                },
                ty,
                (),
            ),
            _ => self.intern(Op::Constant, ty, literal(scalar, bits)),
        }
    }

    pub(super) fn uint(&mut self, value: u32) -> Id {
        self.splat(U32, 1, value.into())
    }

    pub(super) fn any_constant(&mut self, ty: TypeId) -> Id {
        match self.as_numeric(ty) {
            _ if self.one_in(12) => self.intern(Op::ConstantNull, ty, ()),
            Some((scalar, count)) if count == 1 || self.one_in(2) => {
                let bits = self.any_bits(scalar);
                self.splat(scalar, count, bits)
            }
            _ => {
                let parts = Vec::from_iter(
                    self.parts(ty)
                        .into_iter()
                        .map(|part| self.any_constant(part)),
                );
                self.intern(Op::ConstantComposite, ty, parts)
            }
        }
    }

    /// Mostly the values that rewrite rules look for, and those at which they go wrong.
    pub(super) fn any_bits(&mut self, Scalar { kind, width }: Scalar) -> u64 {
        const ORDINARY: [f64; 8] = [0.0, -0.0, 1.0, 1.0, -1.0, 2.0, 0.5, 3.0];
        let random = self.rng.u64(..);
        let power = 1 << self.rng.u32(..width.bits());
        width.truncate(match (kind, self.rng.u8(..8)) {
            (_, 0) => random,
            (ScalarKind::Float, 1) => {
                self.pick(&[1, width.round(f64::INFINITY), width.round(f64::NAN)])
            }
            (ScalarKind::Float, 2..=4) => width.round(self.rng.f64() * 20.0 - 10.0),
            (ScalarKind::Float, _) => width.round(self.pick(&ORDINARY)),
            (_, 1) => self.pick(&[width.sign_bit(), width.sign_bit() - 1, u64::MAX]),
            (_, 2) => power - random % 2,
            (_, 3..=5) => random % 16,
            _ => self.pick(&[0, 1, 2, u64::MAX]),
        })
    }
}

/// The words of a literal.
pub(super) fn literal(Scalar { kind, width }: Scalar, bits: u64) -> (u32, Option<u32>) {
    let bits = if kind == ScalarKind::Signed {
        width.signed(bits) as u64
    } else {
        width.truncate(bits)
    };
    (
        bits as u32,
        (width == Width::W64).then_some((bits >> 32) as u32),
    )
}
