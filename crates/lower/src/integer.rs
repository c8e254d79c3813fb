//! Integer arithmetic that takes several lane operations, for the families of instructions to
//! share.

use spirula_ir::scalar::{Operation, Width};
use spirula_lanes::build::Builder;
use spirula_lanes::{Value, lane};

/// How an integer's bits are read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Signedness {
    Unsigned,
    Signed,
}

impl Signedness {
    pub fn signed_if(is_signed: bool) -> Self {
        if is_signed {
            Self::Signed
        } else {
            Self::Unsigned
        }
    }

    /// The operation that takes such an integer to another width.
    pub fn resize(self) -> Operation {
        match self {
            Self::Unsigned => Operation::UResize,
            Self::Signed => Operation::SResize,
        }
    }

    /// The operation that converts such an integer to a float.
    pub fn int_to_float(self) -> Operation {
        match self {
            Self::Unsigned => Operation::UToF,
            Self::Signed => Operation::SToF,
        }
    }

    /// The operation that converts a float to such an integer.
    pub fn float_to_int(self) -> Operation {
        match self {
            Self::Unsigned => Operation::FToU,
            Self::Signed => Operation::FToS,
        }
    }

    /// The greatest such integer of a width.
    pub fn greatest(self, width: Width) -> u64 {
        match self {
            Self::Unsigned => width.mask(),
            Self::Signed => width.mask() >> 1,
        }
    }
}

/// 1 where a boolean is true, and else 0.
pub(crate) fn from_boolean(builder: &mut Builder, condition: Value, width: Width) -> Value {
    let one = builder.constant(width, 1);
    lane!(builder, Select(condition, one, 0))
}

/// All ones where a signed integer is negative, and else 0.
pub(crate) fn sign_mask(builder: &mut Builder, x: Value) -> Value {
    let last_bit = builder.width(x).bits() - 1;
    lane!(builder, Sar(x, last_bit))
}

/// The least signed integer where `x` is negative, and else the greatest.
pub(crate) fn saturation_limit(builder: &mut Builder, x: Value) -> Value {
    let greatest = Signedness::Signed.greatest(builder.width(x));
    let sign = sign_mask(builder, x);
    lane!(builder, Xor(sign, greatest))
}

/// `x + y`, or the nearest integer that fits.
pub(crate) fn saturated_sum(
    builder: &mut Builder,
    x: Value,
    y: Value,
    signedness: Signedness,
) -> Value {
    if signedness == Signedness::Unsigned {
        return lane!(builder, Add(x, UMin(y, Not(x))));
    }
    let sum = lane!(builder, Add(x, y));
    // A sum has overflowed if its sign differs from that of both terms.
    let overflows = lane!(builder, SLt(And(Xor(sum, x), Xor(sum, y)), 0));
    let limit = saturation_limit(builder, x);
    lane!(builder, Select(overflows, limit, sum))
}

/// The index of the highest set bit, or -1.
pub(crate) fn highest_bit(builder: &mut Builder, x: Value) -> Value {
    let last_bit = builder.width(x).bits() - 1;
    lane!(builder, Sub(last_bit, LeadingZeros(x)))
}

/// The index of the lowest set bit, or -1.
pub(crate) fn lowest_bit(builder: &mut Builder, x: Value) -> Value {
    let only_lowest = lane!(builder, And(x, Neg(x)));
    highest_bit(builder, only_lowest)
}

/// How many bits are set in some 32-bit words.
pub(crate) fn count_ones(builder: &mut Builder, words: &[Value]) -> Value {
    let mut count = builder.word(0);
    for &word in words {
        count = lane!(builder, Add(count, CountOnes(word)));
    }
    count
}

/// The same bits, lowest first, as scalars of another width. There is at least one leaf.
pub(crate) fn repack(builder: &mut Builder, leaves: &[Value], to: Width) -> Vec<Value> {
    let from = builder.width(leaves[0]);
    let mut repacked = Vec::new();
    if to <= from {
        for &leaf in leaves {
            for shift in (0..from.bits()).step_by(to.bits() as usize) {
                let shifted = lane!(builder, Shr(leaf, shift));
                repacked.push(builder.resize(shifted, to));
            }
        }
        return repacked;
    }
    for pieces in leaves.chunks((to.bits() / from.bits()) as usize) {
        let mut whole = builder.constant(to, 0);
        for (&piece, shift) in pieces
            .iter()
            .zip((0..to.bits()).step_by(from.bits() as usize))
        {
            let widened = builder.resize(piece, to);
            whole = lane!(builder, Or(whole, Shl(widened, shift)));
        }
        repacked.push(whole);
    }
    repacked
}
