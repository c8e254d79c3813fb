//! The functions of OpenCL.std on integers that take more than one lane operation.

use spirula_ir::scalar::Width;
use spirula_lanes::build::Builder;
use spirula_lanes::{Value, lane};
use spirula_spec::OpenClOp as Cl;

use crate::integer::Signedness::{self, Signed, Unsigned};
use crate::integer::{from_boolean, saturated_sum, saturation_limit, sign_mask};

/// One component of the result, whose width is `to`, if `op` is one of these functions.
pub(super) fn apply(
    builder: &mut Builder,
    op: Cl,
    to: Width,
    [x, y, z]: [Value; 3],
) -> Option<Value> {
    Some(match op {
        Cl::u_abs => x,
        Cl::s_abs_diff => lane!(builder, Sub(SMax(x, y), SMin(x, y))),
        Cl::u_abs_diff => lane!(builder, Sub(UMax(x, y), UMin(x, y))),
        Cl::u_add_sat => saturated_sum(builder, x, y, Unsigned),
        Cl::s_add_sat => saturated_sum(builder, x, y, Signed),
        Cl::u_sub_sat => lane!(builder, Sub(UMax(x, y), y)),
        Cl::s_sub_sat => {
            let difference = lane!(builder, Sub(x, y));
            let overflows = lane!(builder, SLt(And(Xor(x, y), Xor(difference, x)), 0));
            let limit = saturation_limit(builder, x);
            builder.select(overflows, limit, difference)
        }
        // A mean without overflow, from `x + y == 2 * (x & y) + (x ^ y) == 2 * (x | y) - (x ^ y)`.
        Cl::s_hadd => lane!(builder, Add(And(x, y), Sar(Xor(x, y), 1))),
        Cl::u_hadd => lane!(builder, Add(And(x, y), Shr(Xor(x, y), 1))),
        Cl::s_rhadd => lane!(builder, Sub(Or(x, y), Sar(Xor(x, y), 1))),
        Cl::u_rhadd => lane!(builder, Sub(Or(x, y), Shr(Xor(x, y), 1))),
        Cl::ctz => lane!(builder, CountOnes(And(Not(x), Sub(x, 1)))),
        Cl::s_mad_hi => lane!(builder, Add(SMulHigh(x, y), z)),
        Cl::u_mad_hi => lane!(builder, Add(UMulHigh(x, y), z)),
        Cl::s_mad24 | Cl::u_mad24 => lane!(builder, Add(Mul(x, y), z)),
        Cl::s_mad_sat => saturated_multiply_add(builder, [x, y, z], Signed),
        Cl::u_mad_sat => saturated_multiply_add(builder, [x, y, z], Unsigned),
        Cl::s_upsample | Cl::u_upsample => {
            let [high, low] = [x, y].map(|half| builder.resize(half, to));
            lane!(builder, Or(Shl(high, { to.bits() / 2 }), low))
        }
        Cl::bitselect => lane!(builder, Xor(x, And(Xor(x, y), z))),
        _ => return None,
    })
}

/// `x * y + z`, saturated. The exact result has two halves, and fits if its high half is just the
/// extension of its low one.
fn saturated_multiply_add(
    builder: &mut Builder,
    [x, y, z]: [Value; 3],
    signedness: Signedness,
) -> Value {
    let width = builder.width(x);
    let low = lane!(builder, Add(Mul(x, y), z));
    let carries = lane!(builder, ULt(low, z));
    let carry = from_boolean(builder, carries, width);
    if signedness == Unsigned {
        let high = lane!(builder, Add(UMulHigh(x, y), carry));
        return lane!(builder, Select(Eq(high, 0), low, { width.mask() }));
    }
    let high_of_z = sign_mask(builder, z);
    let high = lane!(builder, Add(Add(SMulHigh(x, y), carry), high_of_z));
    let extension = sign_mask(builder, low);
    let limit = saturation_limit(builder, high);
    lane!(builder, Select(Eq(high, extension), low, limit))
}
