//! OpenCL.std's functions of integers.

use spirula_ir::scalar::{Operation, Width};
use spirula_spec::OpenClOp as Cl;

use super::super::arithmetic::{extreme, saturated_sum};
use spirula_lanes::Value;
use spirula_lanes::build::Builder;

/// `x * y + z`, saturated, from the two halves of the exact sum.
fn saturated_multiply_add(b: &mut Builder, [x, y, z]: [Value; 3], signed: bool) -> Value {
    let width = b.width(x);
    let low = lane!(b, Add(Mul(x, y), z));
    let carry = lane!(b, Select(ULt(low, z), { b.constant(width, 1) }, 0));
    if !signed {
        return lane!(
            b,
            Select(Eq(Add(UMulHigh(x, y), carry), 0), low, { width.mask() })
        );
    }
    let high = lane!(
        b,
        Add(Add(SMulHigh(x, y), carry), Sar(z, { width.bits() - 1 }))
    );
    lane!(
        b,
        Select(Eq(high, Sar(low, { width.bits() - 1 })), low, {
            extreme(b, high)
        })
    )
}

/// One component of the result, if `op` is a function of integers. Operands that it lacks are anything.
pub(super) fn apply(b: &mut Builder, op: Cl, to: Width, [x, y, z]: [Value; 3]) -> Option<Value> {
    Some(match op {
        Cl::u_abs => x,
        Cl::s_abs_diff => lane!(b, Sub(SMax(x, y), SMin(x, y))),
        Cl::u_abs_diff => lane!(b, Sub(UMax(x, y), UMin(x, y))),
        Cl::u_add_sat | Cl::s_add_sat => saturated_sum(b, [x, y], op == Cl::s_add_sat),
        Cl::u_sub_sat => lane!(b, Sub(UMax(x, y), y)),
        Cl::s_sub_sat => {
            let difference = lane!(b, Sub(x, y));
            lane!(
                b,
                Select(
                    SLt(And(Xor(x, y), Xor(difference, x)), 0),
                    { extreme(b, x) },
                    difference
                )
            )
        }
        Cl::s_hadd => lane!(b, Add(And(x, y), Sar(Xor(x, y), 1))),
        Cl::u_hadd => lane!(b, Add(And(x, y), Shr(Xor(x, y), 1))),
        Cl::s_rhadd => lane!(b, Sub(Or(x, y), Sar(Xor(x, y), 1))),
        Cl::u_rhadd => lane!(b, Sub(Or(x, y), Shr(Xor(x, y), 1))),
        Cl::ctz => lane!(b, CountOnes(And(Not(x), Sub(x, 1)))),
        Cl::s_mad_hi => lane!(b, Add(SMulHigh(x, y), z)),
        Cl::u_mad_hi => lane!(b, Add(UMulHigh(x, y), z)),
        Cl::s_mad24 | Cl::u_mad24 => lane!(b, Add(Mul(x, y), z)),
        Cl::s_mad_sat | Cl::u_mad_sat => saturated_multiply_add(b, [x, y, z], op == Cl::s_mad_sat),
        Cl::s_upsample | Cl::u_upsample => {
            let [high, low] = [x, y].map(|half| b.compute(Operation::UResize, to, &[half]));
            lane!(b, Or(Shl(high, { to.bits() / 2 }), low))
        }
        Cl::bitselect => lane!(b, Xor(x, And(Xor(x, y), z))),
        _ => return None,
    })
}
