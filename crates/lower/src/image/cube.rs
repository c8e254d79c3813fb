//! The faces of a cube.

use super::texel::{real, whole};
use spirula_lanes::build::Builder;
use spirula_lanes::{Value, lane};

pub(super) const FACES: u32 = 6;

/// The face that a direction points to. On a tie z wins, and then y.
#[derive(Clone, Copy)]
pub(super) struct Face {
    is_x: Value,
    is_y: Value,
    /// The sign bit of the major axis.
    sign: Value,
}

impl Face {
    pub fn of(builder: &mut Builder, [x, y, z]: [Value; 3]) -> Self {
        let is_x = lane!(builder, And(FLt(FAbs(y), FAbs(x)), FLt(FAbs(z), FAbs(x))));
        let is_y = lane!(builder, And(Not(is_x), FLt(FAbs(z), FAbs(y))));
        Self {
            is_x,
            is_y,
            sign: lane!(
                builder,
                And(Select(is_x, x, Select(is_y, y, z)), { 1u32 << 31 })
            ),
        }
    }

    pub fn layer(self, builder: &mut Builder) -> Value {
        lane!(
            builder,
            Add(
                Select({ self.is_x }, 0, Select({ self.is_y }, 2, 4)),
                Shr({ self.sign }, 31)
            )
        )
    }

    /// A vector along the face's columns, along its rows, and outward.
    pub fn project(self, builder: &mut Builder, [x, y, z]: [Value; 3]) -> [Value; 3] {
        let Self { is_x, is_y, sign } = self;
        [
            lane!(
                builder,
                Select(is_x, FNeg(Xor(z, sign)), Select(is_y, x, Xor(x, sign)))
            ),
            lane!(builder, Select(is_y, Xor(z, sign), FNeg(y))),
            lane!(builder, Xor(Select(is_x, x, Select(is_y, y, z)), sign)),
        ]
    }

    fn unproject(self, builder: &mut Builder, [s, t, out]: [Value; 3]) -> [Value; 3] {
        let Self { is_x, is_y, sign } = self;
        [
            lane!(builder, Select(is_y, s, Xor(Select(is_x, out, s), sign))),
            lane!(builder, Select(is_y, Xor(out, sign), FNeg(t))),
            lane!(
                builder,
                Xor(Select(is_x, FNeg(s), Select(is_y, t, out)), sign)
            ),
        ]
    }

    /// The column, the row and the layer of a texel that may lie just beyond this face's edge. One beyond a corner is
    /// taken to be in the nearest row.
    pub fn wrap(self, builder: &mut Builder, texel: [Value; 2], size: Value) -> [Value; 3] {
        // In half texels from the cube's centre, a step over the edge swaps the largest coordinate with another.
        let [s, t] = texel.map(|at| lane!(builder, Sub(Add(Shl(at, 1), 1), size)));
        let [past_s, past_t] = texel.map(|at| lane!(builder, ULe(size, at)));
        let inner = lane!(builder, Sub(size, 1));
        let confine = |builder: &mut Builder, x: Value, most: Value| {
            lane!(builder, SMin(SMax(x, Neg(most)), most))
        };
        let rows = lane!(builder, Select(past_s, inner, size));
        let out = lane!(builder, Select(Or(past_s, past_t), inner, size));
        let folded =
            [confine(builder, s, size), confine(builder, t, rows), out].map(|it| real(builder, it));
        let direction = self.unproject(builder, folded);
        let face = Self::of(builder, direction);
        let [s, t, _] = face.project(builder, direction);
        let [column, row] =
            [s, t].map(|at| lane!(builder, Shr(Add({ whole(builder, at) }, inner), 1)));
        [column, row, face.layer(builder)]
    }
}
