//! LLVM's intrinsics: an instruction of `OpenCL.std` where there is one, and otherwise a few plain ones.

use spirula_spec::{FPRoundingMode, OpenClOp};

use super::prelude::*;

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

const ROUNDINGS: Table<FPRoundingMode> = table! {
    "round.tonearest" => FPRoundingMode::RTE, "round.towardzero" => FPRoundingMode::RTZ,
    "round.upward" => FPRoundingMode::RTP, "round.downward" => FPRoundingMode::RTN,
};

/// An intrinsic's name without the types that it is overloaded on.
fn base_name(name: &str) -> &str {
    let is_type = |part: &str| {
        part.starts_with(['i', 'f', 'p', 'v', 'b']) && part.contains(|it: char| it.is_ascii_digit())
    };
    let count = name
        .split('.')
        .take_while(|part| !is_type(part))
        .map(|part| part.len() + 1)
        .sum::<usize>();
    &name[..count.saturating_sub(1)]
}

impl<'m> Translator<'m> {
    pub fn intrinsic(&self, inst: &'m Inst<'m>, full_name: &str) -> Result<Option<Val>> {
        let name = base_name(full_name);
        let refused = || refusal(format!("`llvm.{full_name}`"));
        match (name, &inst.operands[..]) {
            ("dbg.declare" | "dbg.value" | "dbg.assign" | "dbg.addr", operands) => {
                self.describe_variable(inst, operands)
            }
            // Hints to LLVM's own passes.
            (
                "dbg.label"
                | "donothing"
                | "sideeffect"
                | "experimental.noalias.scope.decl"
                | "invariant.end",
                _,
            ) => {}
            ("invariant.start", _) => return Ok(Some(self.null(inst.ty))),
            ("lifetime.start" | "lifetime.end", [.., pointer]) => {
                let op = if name == "lifetime.start" {
                    Op::LifetimeStart
                } else {
                    Op::LifetimeStop
                };
                Some(self.value(pointer))
                    .filter(|&it| self.space(it) == PRIVATE)
                    .inspect(|&it| self.effect(op, (it, 0)));
            }
            ("assume", [condition]) if condition.bits().is_none() => {
                self.effect(Op::AssumeTrueKHR, self.value(condition))
            }
            ("assume", _) => {}
            ("var.annotation" | "ptr.annotation" | "annotation", [target, text, ..]) => {
                let target = self.value(target);
                self.annotate(target.id, text);
                return Ok(Some(target));
            }
            ("memcpy" | "memcpy.inline" | "memmove" | "memset" | "memset.inline", [a, b, c, d]) => {
                self.transfer(
                    inst,
                    name.trim_end_matches(".inline"),
                    [a, b, c, d].map(|it| self.value(it)),
                );
            }
            _ => {
                let is_value = |it: &&Operand<'_>| !matches!(it.value, Value::Meta(_));
                let arguments = Vec::from_iter(
                    inst.operands
                        .iter()
                        .filter(is_value)
                        .map(|it| self.value(it)),
                );
                let value = match name.strip_prefix("experimental.constrained.") {
                    Some(name) => self.constrained(inst, name, &arguments),
                    None => self.computed(name, inst.ty, &arguments),
                };
                return value.map(Some).ok_or_else(refused);
            }
        }
        Ok(None)
    }

    fn computed(&self, name: &str, ty: Ty, arguments: &[Val]) -> Option<Val> {
        let first = *arguments.first()?;
        let bits = u64::from(self.types.bits(first.ty));
        let is_signed = name.starts_with('s');
        let less = if is_signed {
            Op::SLessThan
        } else {
            Op::ULessThan
        };
        let is_narrow = self.is_odd(first.ty) || bits == 1;
        Some(match (name, arguments) {
            (
                "launder.invariant.group"
                | "strip.invariant.group"
                | "arithmetic.fence"
                | "ssa.copy",
                _,
            ) => first,
            ("expect" | "expect.with.probability", [_, likely, ..]) => {
                self.binary(Op::ExpectKHR, first, *likely)
            }
            ("is.constant", _) => self.int(BOOL, first.bits.is_some().into()),
            ("objectsize", [_, least, ..]) => {
                self.int(ty, if least.bits == Some(0) { u64::MAX } else { 0 })
            }
            ("scmp" | "ucmp", &[left, right]) => {
                let [above, below] =
                    [(right, left), (left, right)].map(|(a, b)| self.compare_ints(less, a, b));
                self.select(below, self.int(ty, u64::MAX), self.resize(above, ty, false))
            }
            ("smin" | "umin", &[a, b]) if is_narrow => {
                self.select(self.compare_ints(less, a, b), a, b)
            }
            ("smax" | "umax", &[a, b]) if is_narrow => {
                self.select(self.compare_ints(less, a, b), b, a)
            }
            ("ctpop", _) if bits > 1 => self.op(Op::BitCount, ty, first),
            (_, [.., vector]) if name.starts_with("vector.reduce.") => {
                let mut parts =
                    (0..self.types.count(vector.ty).min(16)).map(|at| self.extract(*vector, at));
                let start = if arguments.len() == 2 {
                    first
                } else {
                    parts.next()?
                };
                parts.try_fold(start, |all, part| {
                    self.reduce(&name["vector.reduce.".len()..], all, part)
                })?
            }
            _ if is_narrow => return None,
            ("abs", _) => self.ext(Cl::s_abs, ty, first),
            ("ctlz", _) => self.ext(Cl::clz, ty, first),
            ("cttz", _) => self.ext(Cl::ctz, ty, first),
            ("bswap", _) => self.swap_groups(first, 8),
            ("bitreverse", _) => self.swap_groups(first, 1),
            ("fshl", &[high, low, by]) if high.id == low.id => self.ext(Cl::rotate, ty, (high, by)),
            ("fshl" | "fshr", &[high, low, by]) => {
                // Two shifts make up the other half's, which could otherwise be by the whole width.
                let by = self.with(Op::BitwiseAnd, by, bits.checked_sub(1)?);
                let rest = self.with(Op::BitwiseXor, by, bits - 1);
                let left = Op::ShiftLeftLogical;
                let right = Op::ShiftRightLogical;
                let (high, low) = match name {
                    "fshl" => (
                        self.binary(left, high, by),
                        self.binary(right, self.with(right, low, 1), rest),
                    ),
                    _ => (
                        self.binary(left, self.with(left, high, 1), rest),
                        self.binary(right, low, by),
                    ),
                };
                self.binary(Op::BitwiseOr, high, low)
            }
            (_, &[left, right]) if name.ends_with(".with.overflow") => {
                self.overflowing(&name[..4], ty, left, right)?
            }
            ("powi" | "ldexp", &[value, power]) => {
                let power =
                    self.splat(self.resize(power, self.types.like(power.ty, I32), true), ty);
                self.ext(
                    if name == "powi" { Cl::pown } else { Cl::ldexp },
                    ty,
                    (value, power),
                )
            }
            ("frexp" | "modf" | "sincos", _) => {
                let (op, held) = match name {
                    "frexp" => (Cl::frexp, self.types.like(first.ty, I32)),
                    _ => (if name == "modf" { Cl::modf } else { Cl::sincos }, first.ty),
                };
                let second = self.variable(held);
                let result = self.ext(op, first.ty, (first, second));
                self.composite(
                    ty,
                    &[
                        result,
                        self.resize(self.load(second, held), self.types.part(ty, 1)?, true),
                    ],
                )
            }
            ("maximum" | "minimum" | "maximumnum" | "minimumnum", &[a, b]) => {
                self.extreme(name, a, b)
            }
            ("canonicalize", _) => self.ext(Cl::fmax, ty, (first, first)),
            ("is.fpclass", &[_, classes]) => self.classify(first, classes.bits?)?,
            ("fptosi.sat" | "fptoui.sat", _) => self.saturate(first, ty, name == "fptosi.sat"),
            _ => self.ext(EXTENDED.get(name)?, ty, arguments),
        })
    }

    fn reduce(&self, name: &str, left: Val, right: Val) -> Option<Val> {
        let logical = || {
            LOGICAL.get(if name == "add" {
                "xor"
            } else if name == "mul" {
                "and"
            } else {
                name
            })
        };
        Some(match (name, BINARY.get(name)) {
            (_, Some(_)) if left.ty == BOOL => self.binary(logical()?, left, right),
            (_, Some(op)) => self.trimmed(self.binary(op, left, right)),
            ("fmax" | "fmin", _) => {
                self.computed(&format!("{}num", &name[1..]), left.ty, &[left, right])?
            }
            _ => self.computed(name.trim_start_matches('f'), left.ty, &[left, right])?,
        })
    }

    /// Reverses the order of an integer's groups of `least` bits.
    fn swap_groups(&self, value: Val, least: u32) -> Val {
        let widths = (0..6)
            .map(|step| least << step)
            .take_while(|&width| width < self.types.bits(value.ty).min(64));
        widths.fold(value, |value, width| {
            let mask = u64::MAX / ((1 << width) + 1);
            let width = u64::from(width);
            let up = self.with(
                Op::ShiftLeftLogical,
                self.with(Op::BitwiseAnd, value, mask),
                width,
            );
            self.binary(
                Op::BitwiseOr,
                up,
                self.with(
                    Op::BitwiseAnd,
                    self.with(Op::ShiftRightLogical, value, width),
                    mask,
                ),
            )
        })
    }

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
                let sign = self.with(
                    Op::ShiftRightArithmetic,
                    result,
                    self.types.bits(left.ty).checked_sub(1)?.into(),
                );
                self.compare(
                    Op::INotEqual,
                    self.ext(Cl::s_mul_hi, left.ty, (left, right)),
                    sign,
                )
            }
        };
        Some(self.composite(ty, &[result, overflows]))
    }

    /// The larger or smaller of two floats, of which -0 is less than +0. Without `num`, a NaN wins.
    fn extreme(&self, name: &str, left: Val, right: Val) -> Val {
        let ty = left.ty;
        let bits = |value: Val| self.cast(value, self.types.as_int(value.ty));
        let (op, of_signs) = if name.starts_with("max") {
            (Cl::fmax, Op::BitwiseAnd)
        } else {
            (Cl::fmin, Op::BitwiseOr)
        };
        let tied = self.cast(self.binary(of_signs, bits(left), bits(right)), ty);
        let plain = self.ext(op, ty, (left, right));
        let ordered = self.select(self.compare(Op::FOrdEqual, left, right), tied, plain);
        match name.ends_with("num") {
            true => ordered,
            false => self.select(
                self.compare(Op::Unordered, left, right),
                self.binary(Op::FAdd, left, right),
                ordered,
            ),
        }
    }

    /// Whether a float is in one of `classes`. Each class is a range of its bits.
    fn classify(&self, value: Val, classes: u64) -> Option<Val> {
        let width = self.types.bits(value.ty);
        let fraction = [(16, 10), (32, 23), (64, 52)]
            .into_iter()
            .find(|it| it.0 == width)?
            .1;
        let sign = 1u64 << (width - 1);
        let normal = 1u64 << fraction;
        let infinity = sign - normal;
        let bits = self.cast(value, self.types.as_int(value.ty));
        let quiet = infinity + normal / 2;
        let magnitude = self.with(Op::BitwiseAnd, bits, sign - 1);
        let nans =
            [(infinity + 1, quiet), (quiet, sign)].map(|(start, end)| (magnitude, start, end));
        let positive = [
            (0, 1),
            (1, normal),
            (normal, infinity),
            (infinity, infinity + 1),
        ];
        let negative = positive
            .into_iter()
            .rev()
            .map(|(start, end)| (bits, sign + start, sign + end));
        let ranges = nans
            .into_iter()
            .chain(negative)
            .chain(positive.map(|(start, end)| (bits, start, end)));
        let tests = ranges
            .enumerate()
            .filter(|(bit, _)| classes >> bit & 1 == 1)
            .map(|(_, (bits, start, end))| {
                self.is(self.with(Op::ISub, bits, start), Op::ULessThan, end - start)
            });
        let any = tests.reduce(|all, one| self.binary(Op::LogicalOr, all, one));
        Some(any.unwrap_or_else(|| self.null(self.types.like(value.ty, BOOL))))
    }

    fn saturate(&self, value: Val, ty: Ty, is_signed: bool) -> Val {
        let bits = self.types.bits(ty).clamp(1, 64);
        let is_narrow = self.is_odd(ty) || self.types.is_bool(ty);
        let wide = if is_narrow {
            self.types.like(ty, I64)
        } else {
            ty
        };
        let converted = self.op(
            if is_signed {
                Op::ConvertFToS
            } else {
                Op::ConvertFToU
            },
            wide,
            value,
        );
        self.decorate(converted.id, Decoration::SaturatedConversion, ());
        if !is_narrow {
            return converted;
        }
        let most = (u64::MAX >> (64 - bits)) >> u32::from(is_signed);
        let (op, least) = if is_signed {
            (Cl::s_clamp, !most)
        } else {
            (Cl::u_clamp, 0)
        };
        self.resize(
            self.ext(
                op,
                wide,
                (converted, self.int(wide, least), self.int(wide, most)),
            ),
            ty,
            false,
        )
    }

    /// Kernels have no floating-point exceptions, so only the rounding mode is left, and only conversions have one.
    fn constrained(&self, inst: &Inst<'m>, name: &str, arguments: &[Val]) -> Option<Val> {
        let word = |it: &Operand<'m>| {
            if let Value::Meta(meta) = &it.value {
                Some(meta.text())
            } else {
                None
            }
        };
        let words = Vec::from_iter(inst.operands.iter().filter_map(word));
        let rounding = ROUNDINGS.get(words.first()?);
        if let &[value] = arguments
            && let "fptrunc" | "fpext" | "fptosi" | "fptoui" | "sitofp" | "uitofp" = name
        {
            let converted = self.convert_number(name, value, inst.ty)?;
            rounding.inspect(|&mode| self.decorate(converted.id, Decoration::FPRoundingMode, mode));
            return Some(converted);
        }
        Some(match (name, arguments, BINARY.get(name)) {
            _ if rounding.is_some_and(|mode| mode != FPRoundingMode::RTE) => return None,
            ("fcmp" | "fcmps", &[left, right], _) => {
                self.compare(FLOAT_PREDICATES.get(&words[0])?, left, right)
            }
            (_, &[left, right], Some(op)) => self.binary(op, left, right),
            _ => self.computed(name, inst.ty, arguments)?,
        })
    }
}
