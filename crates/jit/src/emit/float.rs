//! The operations on floats. No instruction has a fast-math flag, so LLVM keeps every bit but NaN payloads.

use spirula_ir::scalar::Operation::{self, *};
use spirula_ir::scalar::Width;
use spirula_runtime::VectorLevel;

use super::element;
use super::operation::Use;
use crate::text::{Element, Text, Val, WORD};

const HALF: Element = Element::Float(16);
const SINGLE: Element = Element::Float(32);
const DOUBLE: Element = Element::Float(64);

const INSTRUCTIONS: &[(Operation, &str)] = &[
    (FAdd, "fadd"),
    (FSub, "fsub"),
    (FMul, "fmul"),
    (FDiv, "fdiv"),
];
const INTRINSICS: &[(Operation, &str)] = &[
    (Sqrt, "sqrt"),
    (Floor, "floor"),
    (Ceil, "ceil"),
    (Trunc, "trunc"),
    (Round, "roundeven"),
];
const COMPARISONS: &[(Operation, &str)] = &[
    (FEq, "oeq"),
    (FNe, "one"),
    (FLt, "olt"),
    (FLe, "ole"),
    (FEqOrUnordered, "ueq"),
    (FNeOrUnordered, "une"),
    (FLtOrUnordered, "ult"),
    (FLeOrUnordered, "ule"),
    (Unordered, "uno"),
];

/// Whether the processor has no instructions for halves, rounding or fused multiplication.
fn is_bare(level: VectorLevel) -> bool {
    cfg!(target_arch = "x86_64") && level == VectorLevel::Baseline
}

/// Defines the C functions that LLVM calls in place of missing instructions, so that the module needs nothing else.
pub(super) fn define_library(t: &mut Text, level: VectorLevel) {
    macro_rules! define {
        ($element:ident $ty:ty: $($name:literal = $method:ident($($parameter:ident),*)),*) => {$({
            extern "C" fn function(x: $ty, $($parameter: $ty),*) -> $ty {
                x.$method($($parameter),*)
            }
            let ty = $element.scalar();
            let parameters = ["%x", $(concat!("%", stringify!($parameter))),*].map(|name| Val::new(ty, name));
            let result = t.call_host(Some(ty), function as *const (), &parameters.each_ref()).expect("it has a result");
            t.line(format_args!("ret {result}"));
            t.define(&format!("hidden {ty} @{}({})", $name, parameters.map(|it| it.to_string()).join(", ")));
        })*};
    }
    if is_bare(level) {
        define!(SINGLE f32: "floorf" = floor(), "ceilf" = ceil(), "truncf" = trunc(), "roundevenf" = round_ties_even(), "fmaf" = mul_add(y, z));
        define!(DOUBLE f64: "floor" = floor(), "ceil" = ceil(), "trunc" = trunc(), "roundeven" = round_ties_even(), "fma" = mul_add(y, z));
    }
}

/// A selection between the bits of two floats, spelt so that LLVM sees a minimum or a maximum in it.
pub(super) fn select(t: &mut Text, condition: &Val, yes: &Val, no: &Val) -> Val {
    let bits = yes.ty.element.bits();
    if bits < 32 {
        return t.select(condition, yes, no);
    }
    let [yes, no] = [yes, no].map(|it| t.cast("bitcast", it, Element::Float(bits)));
    let chosen = t.select(condition, &yes, &no);
    t.cast("bitcast", &chosen, Element::Int(bits))
}

impl Use<'_> {
    pub(super) fn float(&self, t: &mut Text) -> Val {
        let a = &self.args[0];
        let b = &self.args[self.args.len() - 1];
        let sign = 1 << (a.ty.element.bits() - 1);
        match self.operation {
            FNeg => return t.binary("xor", a, sign),
            FAbs => return t.binary("and", a, sign - 1),
            UToF | SToF => {
                let real = t.cast(
                    if self.operation == UToF {
                        "uitofp"
                    } else {
                        "sitofp"
                    },
                    a,
                    Element::Float(self.to.bits().max(32)),
                );
                return self.bits(t, &real, self.to);
            }
            _ => {}
        }
        let reals = Vec::from_iter(self.args.iter().map(|arg| self.real(t, arg)));
        let x = &reals[0];
        let y = &reals[reals.len() - 1];
        let name = |table: &[(Operation, &'static str)]| {
            table
                .iter()
                .find(|row| row.0 == self.operation)
                .map(|row| row.1)
        };
        let result = match (
            self.operation,
            name(INSTRUCTIONS),
            name(INTRINSICS),
            name(COMPARISONS),
        ) {
            (_, Some(opcode), ..) => t.binary(opcode, x, y),
            (_, _, Some(intrinsic), _) => t.function(intrinsic, &[x]),
            (.., Some(predicate)) => return t.compare(predicate, x, y),
            (FMin | FMax, ..) => return self.extreme(t, [a, b], [x, y]),
            (FToU | FToS, ..) => return self.to_integer(t, x),
            (FRem | FMod, ..) => {
                let quotient = t.binary("fdiv", x, y);
                let whole = t.function(
                    if self.operation == FRem {
                        "trunc"
                    } else {
                        "floor"
                    },
                    &[&quotient],
                );
                let product = t.binary("fmul", y, &whole);
                t.binary("fsub", x, &product)
            }
            (Fma, ..) if self.to == Width::W16 => {
                let [x, y, z] = [0, 1, 2].map(|n| t.cast("fpext", &reals[n], DOUBLE));
                let product = t.binary("fmul", &x, &y);
                t.binary("fadd", &product, &z)
            }
            (Fma, ..) => t.function("fma", &[x, &reals[1], y]),
            (Quantize, ..) => {
                let single = t.cast("fptrunc", x, SINGLE);
                let half = self.bits(t, &single, Width::W16);
                let exponent = t.binary("and", &half, 0x7c00);
                let zero = t.binary("and", &half, 0x8000);
                let denormal = t.compare("eq", &exponent, 0);
                let flushed = t.select(&denormal, &zero, &half);
                self.real(t, &flushed)
            }
            (FResize, ..) => x.clone(),
            (operation, ..) => unreachable!("{operation:?} is one on integers"),
        };
        self.bits(t, &result, self.to)
    }

    /// The float with these bits. A half becomes a single.
    fn real(&self, t: &mut Text, bits: &Val) -> Val {
        if bits.ty.element.bits() > 16 {
            return t.cast("bitcast", bits, Element::Float(bits.ty.element.bits()));
        }
        if !is_bare(self.level) {
            let half = t.cast("bitcast", bits, HALF);
            return t.cast("fpext", &half, SINGLE);
        }
        // The exponent's bias is corrected by a multiplication, which also makes a denormal normal.
        let wide = t.cast("zext", bits, WORD);
        let sign = t.binary("and", &wide, 0x8000);
        let rest = t.binary("and", &wide, 0x7fff);
        let sign = t.binary("shl", &sign, 16);
        let moved = t.binary("shl", &rest, 13);
        let tiny = t.cast("bitcast", &moved, SINGLE);
        let scaled = t.binary("fmul", &tiny, 112f64.exp2());
        let scaled = t.cast("bitcast", &scaled, WORD);
        let special = t.binary("or", &moved, 0x7f80_0000);
        let finite = t.compare("ult", &rest, 0x7c00);
        let magnitude = t.select(&finite, &scaled, &special);
        let single = t.binary("or", &magnitude, &sign);
        t.cast("bitcast", &single, SINGLE)
    }

    /// The bits of the float of a width that is nearest to a single or a double.
    fn bits(&self, t: &mut Text, real: &Val, to: Width) -> Val {
        if to > Width::W16 {
            let resized = t.cast(
                if to == Width::W64 { "fpext" } else { "fptrunc" },
                real,
                Element::Float(to.bits()),
            );
            return t.cast("bitcast", &resized, element(to));
        }
        let single = if real.ty.element == DOUBLE {
            round_to_odd(t, real)
        } else {
            real.clone()
        };
        if is_bare(self.level) {
            return half_bits(t, &single);
        }
        let half = t.cast("fptrunc", &single, HALF);
        t.cast("bitcast", &half, element(to))
    }

    fn extreme(&self, t: &mut Text, [a, b]: [&Val; 2], [x, y]: [&Val; 2]) -> Val {
        let (wins, tie, winning_zero) = if self.operation == FMin {
            ("olt", "or", self.to.sign_bit())
        } else {
            ("ogt", "and", 0)
        };
        let first_wins = t.compare(wins, x, y);
        // Against a number that no zero beats on a tie, one comparison is enough.
        if self
            .constant
            .is_some_and(|bits| bits == winning_zero || self.to.to_f64(bits).abs() > 0.0)
        {
            return select(t, &first_wins, a, b);
        }
        let second_is_nan = t.compare("uno", y, y);
        let equal = t.compare("oeq", x, y);
        let merged = t.binary(tie, a, b);
        let first = t.binary("or", &first_wins, &second_is_nan);
        let chosen = t.select(&first, a, b);
        t.select(&equal, &merged, &chosen)
    }

    fn to_integer(&self, t: &mut Text, x: &Val) -> Val {
        let ty = x.ty.of(element(self.to));
        let range = f64::from(self.to.bits()).exp2();
        let (opcode, low, high, least, greatest) = match self.operation {
            FToU => ("fptoui", 0.0, range, 0, self.to.mask()),
            _ => (
                "fptosi",
                -range / 2.0,
                range / 2.0,
                self.to.sign_bit(),
                self.to.sign_bit() - 1,
            ),
        };
        let below = t.compare("olt", x, low);
        let above = t.compare("oge", x, high);
        let not_below = t.compare("oge", x, low);
        let not_above = t.compare("olt", x, high);
        let inside = t.binary("and", &not_below, &not_above);
        let safe = t.select(&inside, x, 0.0);
        let converted = t.cast(opcode, &safe, ty.element);
        let raised = t.select(&below, &ty.int(least), &converted);
        t.select(&above, &ty.int(greatest), &raised)
    }
}

/// Narrows a double with a sticky last bit, so that a second rounding gives what a single one would.
fn round_to_odd(t: &mut Text, double: &Val) -> Val {
    let near = t.cast("fptrunc", double, SINGLE);
    let back = t.cast("fpext", &near, DOUBLE);
    let [got, exact] = [&back, double].map(|it| t.function("fabs", &[it]));
    let [too_large, inexact] = [
        t.compare("ogt", &got, &exact),
        t.compare("une", &back, double),
    ]
    .map(|it| t.cast("zext", &it, WORD));
    let bits = t.cast("bitcast", &near, WORD);
    let toward_zero = t.binary("sub", &bits, &too_large);
    let sticky = t.binary("or", &toward_zero, &inexact);
    t.cast("bitcast", &sticky, SINGLE)
}

/// What [`spirula_ir::scalar::f16_from_f32`] does.
fn half_bits(t: &mut Text, single: &Val) -> Val {
    let bits = t.cast("bitcast", single, WORD);
    let high = t.binary("lshr", &bits, 16);
    let rest = t.binary("and", &bits, 0x7fff_ffff);
    let sign = t.binary("and", &high, 0x8000);
    let magnitude = t.cast("bitcast", &rest, SINGLE);
    let small = t.binary("fadd", &magnitude, 0.5);
    let small = t.cast("bitcast", &small, WORD);
    let small = t.binary("sub", &small, u64::from(0.5f32.to_bits()));
    let kept = t.binary("lshr", &rest, 13);
    let odd = t.binary("and", &kept, 1);
    let rebiased = t.binary("sub", &rest, (112 << 23) - 0xfff);
    let rounded = t.binary("add", &rebiased, &odd);
    let rounded = t.binary("lshr", &rounded, 13);
    let normal = t.function("umin", &[&rounded, &bits.ty.int(0x7c00)]);
    let is_small = t.compare("ult", &rest, 113 << 23);
    let is_nan = t.compare("ugt", &rest, 0x7f80_0000);
    let number = t.select(&is_small, &small, &normal);
    let number = t.select(&is_nan, &bits.ty.int(0x7e00), &number);
    let half = t.binary("or", &number, &sign);
    t.cast("trunc", &half, Element::Int(16))
}
