//! OpenCL.std's functions of integers.

use spirula_ir::scalar::{Operation, Width};
use spirula_spec::OpenClOp as Cl;

use super::super::arithmetic::{extreme, saturated_sum};
use spirula_lanes::build::Builder;
use spirula_lanes::{Value, lane};

/// `x * y + z`, saturated, from the two halves of the exact sum.
fn saturated_multiply_add(builder: &mut Builder, [x, y, z]: [Value; 3], signed: bool) -> Value {
    let width = builder.width(x);
    let low = lane!(builder, Add(Mul(x, y), z));
    let carry = lane!(
        builder,
        Select(ULt(low, z), { builder.constant(width, 1) }, 0)
    );
    if !signed {
        return lane!(
            builder,
            Select(Eq(Add(UMulHigh(x, y), carry), 0), low, { width.mask() })
        );
    }
    let high = lane!(
        builder,
        Add(Add(SMulHigh(x, y), carry), Sar(z, { width.bits() - 1 }))
    );
    lane!(
        builder,
        Select(Eq(high, Sar(low, { width.bits() - 1 })), low, {
            extreme(builder, high)
        })
    )
}

/// One component of the result, if `op` is a function of integers. Operands that it lacks are anything.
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
        Cl::u_add_sat | Cl::s_add_sat => saturated_sum(builder, [x, y], op == Cl::s_add_sat),
        Cl::u_sub_sat => lane!(builder, Sub(UMax(x, y), y)),
        Cl::s_sub_sat => {
            let difference = lane!(builder, Sub(x, y));
            lane!(
                builder,
                Select(
                    SLt(And(Xor(x, y), Xor(difference, x)), 0),
                    { extreme(builder, x) },
                    difference
                )
            )
        }
        Cl::s_hadd => lane!(builder, Add(And(x, y), Sar(Xor(x, y), 1))),
        Cl::u_hadd => lane!(builder, Add(And(x, y), Shr(Xor(x, y), 1))),
        Cl::s_rhadd => lane!(builder, Sub(Or(x, y), Sar(Xor(x, y), 1))),
        Cl::u_rhadd => lane!(builder, Sub(Or(x, y), Shr(Xor(x, y), 1))),
        Cl::ctz => lane!(builder, CountOnes(And(Not(x), Sub(x, 1)))),
        Cl::s_mad_hi => lane!(builder, Add(SMulHigh(x, y), z)),
        Cl::u_mad_hi => lane!(builder, Add(UMulHigh(x, y), z)),
        Cl::s_mad24 | Cl::u_mad24 => lane!(builder, Add(Mul(x, y), z)),
        Cl::s_mad_sat | Cl::u_mad_sat => {
            saturated_multiply_add(builder, [x, y, z], op == Cl::s_mad_sat)
        }
        Cl::s_upsample | Cl::u_upsample => {
            let [high, low] = [x, y].map(|half| builder.compute(Operation::UResize, to, &[half]));
            lane!(builder, Or(Shl(high, { to.bits() / 2 }), low))
        }
        Cl::bitselect => lane!(builder, Xor(x, And(Xor(x, y), z))),
        _ => return None,
    })
}
