//! Expands the floating-point intrinsics that no single instruction of SPIR-V matches.

use std::ops::Range;

use spirula_spec::FPRoundingMode;

use super::prelude::*;

const ROUNDINGS: Table<FPRoundingMode> = table! {
    "round.tonearest" => FPRoundingMode::RTE, "round.towardzero" => FPRoundingMode::RTZ,
    "round.upward" => FPRoundingMode::RTP, "round.downward" => FPRoundingMode::RTN,
};

impl Translator<'_> {
    /// `pown` or `ldexp`, whose exponent must be 32 bits wide and have as many components as `ty`.
    pub fn with_exponent(&self, op: Cl, ty: Ty, value: Val, power: Val) -> Val {
        let power = self.resize_with(power, self.types.like(power.ty, I32), Sign::Signed);
        self.ext(op, ty, (value, self.splat(power, ty)))
    }

    /// The struct of both results of `op`, which returns its second through a pointer.
    pub fn two_results(&self, op: Cl, ty: Ty, value: Val, second_type: Ty) -> Option<Val> {
        let variable = self.variable(second_type);
        let first = self.ext(op, value.ty, (value, variable));
        let second = self.load(variable, second_type);
        let second = self.resize_with(second, self.types.part(ty, 1)?, Sign::Signed);
        Some(self.composite(ty, &[first, second]))
    }

    /// The larger or smaller of two floats, where -0 is less than +0. A NaN wins, unless `name`
    /// ends in `num`.
    pub fn extreme(&self, name: &str, left: Val, right: Val) -> Val {
        let (op, combine_signs) = if name.starts_with("max") {
            (Cl::fmax, Op::BitwiseAnd)
        } else {
            (Cl::fmin, Op::BitwiseOr)
        };
        // Floats that compare equal differ at most in the sign of a zero.
        let combined = self.binary(combine_signs, self.bits_of(left), self.bits_of(right));
        let if_equal = self.cast(combined, left.ty);
        let if_unequal = self.ext(op, left.ty, (left, right));
        let is_equal = self.compare(Op::FOrdEqual, left, right);
        let ordered = self.select(is_equal, if_equal, if_unequal);
        if name.ends_with("num") {
            return ordered;
        }
        let has_nan = self.compare(Op::Unordered, left, right);
        let nan = self.binary(Op::FAdd, left, right);
        self.select(has_nan, nan, ordered)
    }

    /// `is.fpclass`: whether a float is in one of `classes`. Each class is a range of its bits.
    pub fn classify(&self, value: Val, classes: u64) -> Option<Val> {
        let width = self.types.bits(value.ty);
        let fraction_bits = match width {
            16 => 10,
            32 => 23,
            64 => 52,
            _ => return None,
        };
        let sign = 1u64 << (width - 1);
        let normal = 1u64 << fraction_bits;
        let infinity = sign - normal;
        let quiet_nan = infinity + normal / 2;
        let bits = self.bits_of(value);
        let magnitude = self.with(Op::BitwiseAnd, bits, sign - 1);
        let negative = |range: Range<u64>| sign + range.start..sign + range.end;
        // The classes in the order of their bits in the mask.
        let ranges = [
            (magnitude, infinity + 1..quiet_nan),
            (magnitude, quiet_nan..sign),
            (bits, negative(infinity..infinity + 1)),
            (bits, negative(normal..infinity)),
            (bits, negative(1..normal)),
            (bits, negative(0..1)),
            (bits, 0..1),
            (bits, 1..normal),
            (bits, normal..infinity),
            (bits, infinity..infinity + 1),
        ];
        let is_in_any = ranges
            .into_iter()
            .enumerate()
            .filter(|(class, _)| classes >> class & 1 == 1)
            .map(|(_, (tested, range))| {
                let offset = self.with(Op::ISub, tested, range.start);
                self.is(offset, Op::ULessThan, range.end - range.start)
            })
            .reduce(|earlier, test| self.binary(Op::LogicalOr, earlier, test));
        Some(is_in_any.unwrap_or_else(|| self.null(self.types.like(value.ty, BOOL))))
    }

    /// A saturating conversion to an integer. One of a width that SPIR-V lacks is converted to 64
    /// bits and then clamped.
    pub fn saturate(&self, value: Val, ty: Ty, sign: Sign) -> Val {
        let is_narrow = self.is_odd(ty) || self.types.is_bool(ty);
        let wide = if is_narrow {
            self.types.like(ty, I64)
        } else {
            ty
        };
        let conversion = match sign {
            Sign::Signed => Op::ConvertFToS,
            Sign::Unsigned => Op::ConvertFToU,
        };
        let converted = self.op(conversion, wide, value);
        self.decorate(converted.id, Decoration::SaturatedConversion, ());
        if !is_narrow {
            return converted;
        }
        let all_ones = u64::MAX >> (64 - self.types.bits(ty).clamp(1, 64));
        let (clamp, least, most) = match sign {
            Sign::Signed => (Cl::s_clamp, !(all_ones >> 1), all_ones >> 1),
            Sign::Unsigned => (Cl::u_clamp, 0, all_ones),
        };
        let operands = (converted, self.int(wide, least), self.int(wide, most));
        self.resize(self.ext(clamp, wide, operands), ty)
    }

    /// An intrinsic of `experimental.constrained`. Kernels have no floating-point exceptions, so
    /// only the rounding mode matters, and only a conversion can have one other than the default.
    pub fn constrained(&self, inst: &Inst<'_>, name: &str, arguments: &[Val]) -> Option<Val> {
        // The first string is the rounding mode, or the predicate of a comparison.
        let keyword = inst
            .operands
            .iter()
            .find_map(|operand| match &operand.value {
                Value::Meta(meta) => Some(meta.text()),
                _ => None,
            })?;
        let rounding = ROUNDINGS.get(&keyword);
        if let &[value] = arguments
            && let "fptrunc" | "fpext" | "fptosi" | "fptoui" | "sitofp" | "uitofp" = name
        {
            let converted = self.convert_number(name, value, inst.ty)?;
            if let Some(mode) = rounding {
                self.decorate(converted.id, Decoration::FPRoundingMode, mode);
            }
            return Some(converted);
        }
        if rounding.is_some_and(|mode| mode != FPRoundingMode::RTE) {
            return None;
        }
        match (name, arguments, BINARY.get(name)) {
            ("fcmp" | "fcmps", &[left, right], _) => {
                Some(self.compare(FLOAT_PREDICATES.get(&keyword)?, left, right))
            }
            (_, &[left, right], Some(op)) => Some(self.binary(op, left, right)),
            _ => self.computed(name, inst.ty, arguments),
        }
    }
}
