//! LLVM's intrinsics. Each becomes an instruction of `OpenCL.std` where there is one, and otherwise
//! a few plain instructions. `floats` and `transfer` hold the longer expansions.

use spirula_spec::OpenClOp;

use super::prelude::*;

/// The intrinsics that are one instruction of `OpenCL.std` with the same operands.
const EXTENDED: Table<OpenClOp> = table! {
    "fmuladd" => Cl::mad, "fma" => Cl::fma, "fabs" => Cl::fabs, "sqrt" => Cl::sqrt, "ceil" => Cl::ceil,
    "floor" => Cl::floor, "trunc" => Cl::trunc, "rint" => Cl::rint, "nearbyint" => Cl::rint, "roundeven" => Cl::rint,
    "round" => Cl::round, "sin" => Cl::sin, "cos" => Cl::cos, "tan" => Cl::tan, "asin" => Cl::asin, "acos" => Cl::acos,
    "atan" => Cl::atan, "atan2" => Cl::atan2, "sinh" => Cl::sinh, "cosh" => Cl::cosh, "tanh" => Cl::tanh,
    "exp" => Cl::exp, "exp2" => Cl::exp2, "exp10" => Cl::exp10, "log" => Cl::log, "log2" => Cl::log2,
    "log10" => Cl::log10, "pow" => Cl::pow, "copysign" => Cl::copysign, "maxnum" => Cl::fmax, "minnum" => Cl::fmin,
    "smax" => Cl::s_max, "smin" => Cl::s_min, "umax" => Cl::u_max, "umin" => Cl::u_min, "sadd.sat" => Cl::s_add_sat,
    "uadd.sat" => Cl::u_add_sat, "ssub.sat" => Cl::s_sub_sat, "usub.sat" => Cl::u_sub_sat,
};

/// Hints to LLVM's own passes, which have no result.
const IGNORED: [&str; 5] = [
    "dbg.label",
    "donothing",
    "sideeffect",
    "experimental.noalias.scope.decl",
    "invariant.end",
];

/// Hints that return their argument.
const IDENTITIES: [&str; 4] = [
    "launder.invariant.group",
    "strip.invariant.group",
    "arithmetic.fence",
    "ssa.copy",
];

/// An intrinsic's name without the types that it is overloaded on.
fn base_name(name: &str) -> &str {
    let is_type = |part: &str| {
        part.starts_with(['i', 'f', 'p', 'v', 'b'])
            && part.contains(|letter: char| letter.is_ascii_digit())
    };
    let count = name
        .split('.')
        .take_while(|part| !is_type(part))
        .map(|part| part.len() + 1)
        .sum::<usize>();
    &name[..count.saturating_sub(1)]
}

impl<'m> Translator<'m> {
    /// Translates a call of `llvm.` and `full_name`, and gives its value if it has one.
    pub fn intrinsic(&self, inst: &'m Inst<'m>, full_name: &str) -> Result<Option<Val>> {
        let name = base_name(full_name);
        match (name, &inst.operands[..]) {
            ("dbg.declare" | "dbg.value" | "dbg.assign" | "dbg.addr", operands) => {
                self.describe_variable(inst, operands)
            }
            _ if IGNORED.contains(&name) => {}
            ("invariant.start", _) => return Ok(Some(self.null(inst.ty))),
            ("lifetime.start", [.., pointer]) => self.lifetime(Op::LifetimeStart, pointer),
            ("lifetime.end", [.., pointer]) => self.lifetime(Op::LifetimeStop, pointer),
            ("assume", [condition]) if condition.bits().is_none() => {
                self.effect(Op::AssumeTrueKHR, self.value(condition))
            }
            ("assume", _) => {}
            ("var.annotation" | "ptr.annotation" | "annotation", [target, text, ..]) => {
                let target = self.value(target);
                self.annotate(target.id, text);
                return Ok(Some(target));
            }
            (
                "memcpy" | "memcpy.inline" | "memmove" | "memset" | "memset.inline",
                [target, source, length, is_volatile],
            ) => {
                let arguments =
                    [target, source, length, is_volatile].map(|operand| self.value(operand));
                self.transfer(inst, name.trim_end_matches(".inline"), arguments);
            }
            (_, operands) => {
                let arguments: Vec<_> = operands
                    .iter()
                    .filter(|operand| !matches!(operand.value, Value::Meta(_)))
                    .map(|operand| self.value(operand))
                    .collect();
                let value = match name.strip_prefix("experimental.constrained.") {
                    Some(name) => self.constrained(inst, name, &arguments),
                    None => self.computed(name, inst.ty, &arguments),
                };
                return value
                    .map(Some)
                    .ok_or_else(|| refusal(format!("`llvm.{full_name}`")));
            }
        }
        Ok(None)
    }

    /// Marks the start or the end of a variable's life. SPIR-V allows that only in private memory.
    fn lifetime(&self, op: Op, pointer: &'m Operand<'m>) {
        let pointer = self.value(pointer);
        if self.space(pointer) == PRIVATE {
            self.effect(op, (pointer, 0));
        }
    }

    /// An intrinsic that only computes a `ty` from its arguments.
    pub fn computed(&self, name: &str, ty: Ty, arguments: &[Val]) -> Option<Val> {
        let first = *arguments.first()?;
        let bits = self.types.bits(first.ty);
        let less = if name.starts_with('s') {
            Op::SLessThan
        } else {
            Op::ULessThan
        };
        let is_narrow = self.is_odd(first.ty) || bits == 1;
        Some(match (name, arguments) {
            _ if IDENTITIES.contains(&name) => first,
            ("expect" | "expect.with.probability", &[_, likely, ..]) => {
                self.binary(Op::ExpectKHR, first, likely)
            }
            ("is.constant", _) => self.int(BOOL, first.bits.is_some().into()),
            // The size is unknown, which is 0 as a minimum and all ones as a maximum.
            ("objectsize", [_, wants_minimum, ..]) => self.int(
                ty,
                if wants_minimum.bits == Some(0) {
                    u64::MAX
                } else {
                    0
                },
            ),
            ("scmp" | "ucmp", &[left, right]) => {
                let is_above = self.compare_ints(less, right, left);
                let is_below = self.compare_ints(less, left, right);
                self.select(is_below, self.int(ty, u64::MAX), self.resize(is_above, ty))
            }
            ("smin" | "umin", &[left, right]) if is_narrow => {
                self.select(self.compare_ints(less, left, right), left, right)
            }
            ("smax" | "umax", &[left, right]) if is_narrow => {
                self.select(self.compare_ints(less, left, right), right, left)
            }
            ("ctpop", _) if bits > 1 => self.op(Op::BitCount, ty, first),
            _ if name.starts_with("vector.reduce.") => {
                self.reduce(name.strip_prefix("vector.reduce.")?, arguments)?
            }
            // The rest would be wrong for booleans and for integers of an odd width.
            _ if is_narrow => return None,
            ("abs", _) => self.ext(Cl::s_abs, ty, first),
            ("ctlz", _) => self.ext(Cl::clz, ty, first),
            ("cttz", _) => self.ext(Cl::ctz, ty, first),
            ("bswap", _) => self.swap_groups(first, 8),
            ("bitreverse", _) => self.swap_groups(first, 1),
            ("fshl", &[high, low, by]) if high.id == low.id => self.ext(Cl::rotate, ty, (high, by)),
            ("fshl" | "fshr", &[high, low, by]) => self.funnel_shift(name, high, low, by)?,
            (_, &[left, right]) if name.ends_with(".with.overflow") => {
                self.overflowing(&name[..4], ty, left, right)?
            }
            ("powi", &[value, power]) => self.with_exponent(Cl::pown, ty, value, power),
            ("ldexp", &[value, power]) => self.with_exponent(Cl::ldexp, ty, value, power),
            ("frexp", _) => {
                self.two_results(Cl::frexp, ty, first, self.types.like(first.ty, I32))?
            }
            ("modf", _) => self.two_results(Cl::modf, ty, first, first.ty)?,
            ("sincos", _) => self.two_results(Cl::sincos, ty, first, first.ty)?,
            ("maximum" | "minimum" | "maximumnum" | "minimumnum", &[left, right]) => {
                self.extreme(name, left, right)
            }
            ("canonicalize", _) => self.ext(Cl::fmax, ty, (first, first)),
            ("is.fpclass", &[_, classes]) => self.classify(first, classes.bits?)?,
            ("fptosi.sat", _) => self.saturate(first, ty, Sign::Signed),
            ("fptoui.sat", _) => self.saturate(first, ty, Sign::Unsigned),
            _ => self.ext(EXTENDED.get(name)?, ty, arguments),
        })
    }

    /// `fshl` or `fshr`, which shift the concatenation of `high` and `low`.
    fn funnel_shift(&self, name: &str, high: Val, low: Val, by: Val) -> Option<Val> {
        let mask = u64::from(self.types.bits(high.ty)).checked_sub(1)?;
        let by = self.with(Op::BitwiseAnd, by, mask);
        // The other half moves by 1 and then by the rest, since one shift by the whole width would
        // be undefined.
        let rest = self.with(Op::BitwiseXor, by, mask);
        let left = Op::ShiftLeftLogical;
        let right = Op::ShiftRightLogical;
        Some(if name == "fshl" {
            let high = self.binary(left, high, by);
            let low = self.binary(right, self.with(right, low, 1), rest);
            self.binary(Op::BitwiseOr, high, low)
        } else {
            let high = self.binary(left, self.with(left, high, 1), rest);
            let low = self.binary(right, low, by);
            self.binary(Op::BitwiseOr, high, low)
        })
    }

    /// Folds the components of the last argument, starting from the first if there are two.
    fn reduce(&self, operation: &str, arguments: &[Val]) -> Option<Val> {
        let vector = *arguments.last()?;
        let count = self.types.count(vector.ty).min(16);
        let mut components = (0..count).map(|at| self.extract(vector, at));
        let start = match arguments {
            &[start, _] => start,
            _ => components.next()?,
        };
        components.try_fold(start, |total, component| {
            self.reduce_pair(operation, total, component)
        })
    }

    fn reduce_pair(&self, operation: &str, left: Val, right: Val) -> Option<Val> {
        let Some(op) = BINARY.get(operation) else {
            let intrinsic = match operation {
                "fmax" => "maxnum",
                "fmin" => "minnum",
                _ => operation.trim_start_matches('f'),
            };
            return self.computed(intrinsic, left.ty, &[left, right]);
        };
        if left.ty != BOOL {
            return Some(self.trimmed(self.binary(op, left, right)));
        }
        let logical = match operation {
            "add" => "xor",
            "mul" => "and",
            _ => operation,
        };
        Some(self.binary(LOGICAL.get(logical)?, left, right))
    }

    /// Reverses the order of an integer's groups of `least` bits, by swapping neighbouring groups,
    /// then neighbouring pairs of them, and so on.
    fn swap_groups(&self, mut value: Val, least: u32) -> Val {
        let bits = self.types.bits(value.ty).min(64);
        let mut width = u64::from(least);
        while width < bits.into() {
            // Every other group of `width` bits: 0x5555… for 1, and 0x3333… for 2.
            let mask = u64::MAX / ((1 << width) + 1);
            let lower = self.with(Op::BitwiseAnd, value, mask);
            let raised = self.with(Op::ShiftLeftLogical, lower, width);
            let shifted = self.with(Op::ShiftRightLogical, value, width);
            let lowered = self.with(Op::BitwiseAnd, shifted, mask);
            value = self.binary(Op::BitwiseOr, raised, lowered);
            width *= 2;
        }
        value
    }

    /// The result of `name`, such as `sadd`, and whether it overflowed.
    fn overflowing(&self, name: &str, ty: Ty, left: Val, right: Val) -> Option<Val> {
        let result = self.binary(BINARY.get(&name[1..])?, left, right);
        let xor = |a, b| self.binary(Op::BitwiseXor, a, b);
        let both_negative = |a, b| self.is(self.binary(Op::BitwiseAnd, a, b), Op::SLessThan, 0);
        let overflows = match name {
            "uadd" => self.compare(Op::ULessThan, result, left),
            "usub" => self.compare(Op::ULessThan, left, right),
            "sadd" => both_negative(xor(result, left), xor(result, right)),
            "ssub" => both_negative(xor(left, right), xor(result, left)),
            "umul" => self.truth(self.ext(Cl::u_mul_hi, left.ty, (left, right))),
            _ => {
                // A signed product fits if its high half only repeats the sign of its low half.
                let top_bit = self.types.bits(left.ty).checked_sub(1)?;
                let sign = self.with(Op::ShiftRightArithmetic, result, top_bit.into());
                let high = self.ext(Cl::s_mul_hi, left.ty, (left, right));
                self.compare(Op::INotEqual, high, sign)
            }
        };
        Some(self.composite(ty, &[result, overflows]))
    }
}
