//! The faces of a cube map, as in Vulkan's "Cube Map Face Selection" and "Cube Map Edge Handling".

use spirula_lanes::build::Builder;
use spirula_lanes::{Value, lane};

use super::texel::{to_float, to_integer};

pub(super) const FACES: u32 = 6;
const SIGN_BIT: u32 = 1 << 31;

/// The face that a direction points to, by its *major axis*: the one along which it is longest. On
/// a tie z wins, and then y.
#[derive(Clone, Copy)]
pub(super) struct Face {
    is_x: Value,
    is_y: Value,
    /// The sign bit of the direction along the major axis. An exclusive "or" with it negates a
    /// float on the negative faces.
    sign: Value,
}

/// A texel of a cube.
#[derive(Clone, Copy)]
pub(super) struct CubeTexel {
    pub column: Value,
    pub row: Value,
    /// Its face, from 0 to 5.
    pub layer: Value,
}

impl Face {
    pub fn of(builder: &mut Builder, direction: [Value; 3]) -> Self {
        let [x, y, z] = direction;
        let [x_length, y_length, z_length] = direction.map(|along| lane!(builder, FAbs(along)));
        let is_x = lane!(
            builder,
            And(FLt(y_length, x_length), FLt(z_length, x_length))
        );
        let is_y = lane!(builder, And(Not(is_x), FLt(z_length, y_length)));
        let major = lane!(builder, Select(is_x, x, Select(is_y, y, z)));
        let sign = lane!(builder, And(major, SIGN_BIT));
        Self { is_x, is_y, sign }
    }

    /// Its layer. The faces are in the order +x, -x, +y, -y, +z, -z.
    pub fn layer(self, builder: &mut Builder) -> Value {
        let Self { is_x, is_y, sign } = self;
        let positive = lane!(builder, Select(is_x, 0, Select(is_y, 2, 4)));
        lane!(builder, Add(positive, Shr(sign, 31)))
    }

    /// A vector's parts along the face's rows, down its columns, and outward.
    pub fn project(self, builder: &mut Builder, [x, y, z]: [Value; 3]) -> [Value; 3] {
        let Self { is_x, is_y, sign } = self;
        let signed_x = lane!(builder, Xor(x, sign));
        let signed_z = lane!(builder, Xor(z, sign));
        let s = lane!(
            builder,
            Select(is_x, FNeg(signed_z), Select(is_y, x, signed_x))
        );
        let t = lane!(builder, Select(is_y, signed_z, FNeg(y)));
        let outward = lane!(builder, Xor(Select(is_x, x, Select(is_y, y, z)), sign));
        [s, t, outward]
    }

    /// The inverse of [`project`](Self::project).
    fn unproject(self, builder: &mut Builder, [s, t, outward]: [Value; 3]) -> [Value; 3] {
        let Self { is_x, is_y, sign } = self;
        let x = lane!(
            builder,
            Select(is_y, s, Xor(Select(is_x, outward, s), sign))
        );
        let y = lane!(builder, Select(is_y, Xor(outward, sign), FNeg(t)));
        let z = lane!(
            builder,
            Xor(Select(is_x, FNeg(s), Select(is_y, t, outward)), sign)
        );
        [x, y, z]
    }

    /// The texel at a column and a row that may lie just beyond this face's edge, and so on a
    /// neighbouring face. One beyond a corner is taken to be in the nearest row.
    pub fn wrap(self, builder: &mut Builder, place: [Value; 2], size: Value) -> CubeTexel {
        // Measure in half texels from the cube's centre. Texels within a face then lie at most
        // `size - 1` from its middle, and the face lies `size` outward. A step over the edge swaps
        // those two distances, which folds the texel onto the next face.
        let [s, t] = place.map(|at| lane!(builder, Sub(Add(Shl(at, 1), 1), size)));
        let [is_past_s, is_past_t] = place.map(|at| lane!(builder, ULe(size, at)));
        let inner = lane!(builder, Sub(size, 1));
        let t_limit = lane!(builder, Select(is_past_s, inner, size));
        let folded = [
            lane!(builder, SMin(SMax(s, Neg(size)), size)),
            lane!(builder, SMin(SMax(t, Neg(t_limit)), t_limit)),
            lane!(builder, Select(Or(is_past_s, is_past_t), inner, size)),
        ];
        let folded = folded.map(|distance| to_float(builder, distance));
        let direction = self.unproject(builder, folded);
        let face = Self::of(builder, direction);
        let [s, t, _] = face.project(builder, direction);
        let [column, row] = [s, t].map(|distance| {
            let half_texels = to_integer(builder, distance);
            lane!(builder, Shr(Add(half_texels, inner), 1))
        });
        let layer = face.layer(builder);
        CubeTexel { column, row, layer }
    }
}
