//! The operations on floats.
//!
//! No instruction has a fast-math flag, so LLVM keeps every bit but NaN payloads. Values are held
//! as their bits, so each operation converts from and to those. A half is computed as a single,
//! which has enough bits that rounding twice gives what rounding once would.

use spirula_ir::scalar::Operation::{self, *};
use spirula_ir::scalar::Width;
use spirula_runtime::VectorLevel;

use super::element;
use super::operation::Application;
use crate::ir::{Element, IrValue, IrWriter, WORD, comma_separated};

const HALF: Element = Element::Float(16);
const SINGLE: Element = Element::Float(32);
const DOUBLE: Element = Element::Float(64);

// The fields of a half.
const HALF_SIGN: u64 = 0x8000;
const HALF_EXPONENT: u64 = 0x7c00;
const HALF_NAN: u64 = 0x7e00;
/// The bits of a single's exponent, which are also those of infinity.
const SINGLE_EXPONENT: u64 = 0x7f80_0000;
/// How many more bits of fraction a single has than a half.
const EXTRA_FRACTION_BITS: u64 = 13;
/// How much greater the bias of a single's exponent is than a half's.
const EXTRA_BIAS: u64 = 112;

/// The predicate of `fcmp`, if the operation is a comparison.
fn predicate(operation: Operation) -> Option<&'static str> {
    Some(match operation {
        FEq => "oeq",
        FNe => "one",
        FLt => "olt",
        FLe => "ole",
        FEqOrUnordered => "ueq",
        FNeOrUnordered => "une",
        FLtOrUnordered => "ult",
        FLeOrUnordered => "ule",
        Unordered => "uno",
        _ => return None,
    })
}

/// Whether the processor has no instructions for halves, rounding or fused multiplication.
fn is_plain_sse2(level: VectorLevel) -> bool {
    cfg!(target_arch = "x86_64") && level == VectorLevel::Baseline
}

/// Defines the C functions that LLVM calls in place of missing instructions, so that the module
/// needs no library. Each calls the method of Rust's that does the same.
pub(super) fn define_library(ir: &mut IrWriter, level: VectorLevel) {
    macro_rules! define {
        ($name:literal, $ty:ident::$method:ident($($parameter:ident),*)) => {{
            extern "C" fn function($($parameter: $ty),*) -> $ty {
                $ty::$method($($parameter),*)
            }
            let element = Element::Float(8 * size_of::<$ty>() as u32);
            let parameters = [$(stringify!($parameter)),*];
            define_forwarder(ir, $name, element, &parameters, function as *const ());
        }};
    }
    if is_plain_sse2(level) {
        define!("floorf", f32::floor(x));
        define!("ceilf", f32::ceil(x));
        define!("truncf", f32::trunc(x));
        define!("roundevenf", f32::round_ties_even(x));
        define!("fmaf", f32::mul_add(x, y, z));
        define!("floor", f64::floor(x));
        define!("ceil", f64::ceil(x));
        define!("trunc", f64::trunc(x));
        define!("roundeven", f64::round_ties_even(x));
        define!("fma", f64::mul_add(x, y, z));
    }
}

/// Defines a function on floats that only calls one of the host's.
fn define_forwarder(
    ir: &mut IrWriter,
    name: &str,
    element: Element,
    parameters: &[&str],
    function: *const (),
) {
    let ty = element.scalar();
    let parameters: Vec<IrValue> = parameters
        .iter()
        .map(|name| IrValue::new(ty, format!("%{name}")))
        .collect();
    let args: Vec<&IrValue> = parameters.iter().collect();
    let result = ir
        .call_host(Some(ty), function, &args)
        .expect("it has a result");
    ir.line(format_args!("ret {result}"));
    ir.end_function(&format!("hidden {ty} @{name}({})", comma_separated(args)));
}

/// A selection between the bits of two floats, spelt so that LLVM sees a minimum or a maximum in
/// it.
pub(super) fn select(
    ir: &mut IrWriter,
    condition: &IrValue,
    if_true: &IrValue,
    if_false: &IrValue,
) -> IrValue {
    let bits = if_true.ty.element.bits();
    if bits < 32 {
        return ir.select(condition, if_true, if_false);
    }
    let if_true = ir.reinterpret(if_true, Element::Float(bits));
    let if_false = ir.reinterpret(if_false, Element::Float(bits));
    let chosen = ir.select(condition, &if_true, &if_false);
    ir.reinterpret(&chosen, Element::Int(bits))
}

impl Application<'_> {
    pub(super) fn emit_float(&self, ir: &mut IrWriter) -> IrValue {
        let first = &self.args[0];
        let sign_bit = 1 << (first.ty.element.bits() - 1);
        match self.operation {
            FNeg => return ir.xor(first, sign_bit),
            FAbs => return ir.and(first, sign_bit - 1),
            UToF => return self.convert_integer(ir, "uitofp"),
            SToF => return self.convert_integer(ir, "sitofp"),
            _ => {}
        }
        let floats: Vec<IrValue> = self.args.iter().map(|arg| self.decode(ir, arg)).collect();
        let x = &floats[0];
        let y = &floats[floats.len() - 1];
        if let Some(predicate) = predicate(self.operation) {
            return ir.compare(predicate, x, y);
        }
        let result = match self.operation {
            FMin | FMax => return self.extremum(ir, x, y),
            FToU | FToS => return self.saturating_integer(ir, x),
            FAdd => ir.fadd(x, y),
            FSub => ir.fsub(x, y),
            FMul => ir.fmul(x, y),
            FDiv => ir.fdiv(x, y),
            Sqrt => ir.intrinsic("sqrt", &[x]),
            Floor => ir.intrinsic("floor", &[x]),
            Ceil => ir.intrinsic("ceil", &[x]),
            Trunc => ir.intrinsic("trunc", &[x]),
            Round => ir.intrinsic("roundeven", &[x]),
            FRem => remainder(ir, "trunc", x, y),
            FMod => remainder(ir, "floor", x, y),
            Fma => self.fused_multiply_add(ir, &floats),
            Quantize => self.quantize(ir, x),
            FResize => x.clone(),
            operation => unreachable!("{operation:?} is an operation on integers"),
        };
        self.encode(ir, &result, self.to)
    }

    /// The float that has these bits. A half becomes a single.
    fn decode(&self, ir: &mut IrWriter, bits: &IrValue) -> IrValue {
        let width = bits.ty.element.bits();
        if width > 16 {
            return ir.reinterpret(bits, Element::Float(width));
        }
        if is_plain_sse2(self.level) {
            return decode_half_in_software(ir, bits);
        }
        let half = ir.reinterpret(bits, HALF);
        ir.fpext(&half, SINGLE)
    }

    /// The bits of the float of a width that is nearest to a single or a double.
    fn encode(&self, ir: &mut IrWriter, float: &IrValue, to: Width) -> IrValue {
        let rounded = match to {
            Width::W64 => ir.fpext(float, DOUBLE),
            Width::W32 => ir.fptrunc(float, SINGLE),
            _ => {
                let single = match float.ty.element {
                    DOUBLE => round_to_odd(ir, float),
                    _ => float.clone(),
                };
                if is_plain_sse2(self.level) {
                    return encode_half_in_software(ir, &single);
                }
                ir.fptrunc(&single, HALF)
            }
        };
        ir.reinterpret(&rounded, element(to))
    }

    fn convert_integer(&self, ir: &mut IrWriter, opcode: &str) -> IrValue {
        let float = ir.cast(
            opcode,
            &self.args[0],
            Element::Float(self.to.bits().max(32)),
        );
        self.encode(ir, &float, self.to)
    }

    fn fused_multiply_add(&self, ir: &mut IrWriter, floats: &[IrValue]) -> IrValue {
        if self.to != Width::W16 {
            return ir.intrinsic("fma", &[&floats[0], &floats[1], &floats[2]]);
        }
        // A double holds the product of two halves exactly.
        let x = ir.fpext(&floats[0], DOUBLE);
        let y = ir.fpext(&floats[1], DOUBLE);
        let z = ir.fpext(&floats[2], DOUBLE);
        let product = ir.fmul(&x, &y);
        ir.fadd(&product, &z)
    }

    /// Rounds to a half, and flushes a denormal one to zero.
    fn quantize(&self, ir: &mut IrWriter, x: &IrValue) -> IrValue {
        let single = ir.fptrunc(x, SINGLE);
        let half = self.encode(ir, &single, Width::W16);
        let exponent = ir.and(&half, HALF_EXPONENT);
        let signed_zero = ir.and(&half, HALF_SIGN);
        let is_denormal = ir.compare("eq", &exponent, 0);
        let flushed = ir.select(&is_denormal, &signed_zero, &half);
        self.decode(ir, &flushed)
    }

    /// The bits of a minimum or a maximum. A number beats a NaN, and -0 is less than +0.
    fn extremum(&self, ir: &mut IrWriter, x: &IrValue, y: &IrValue) -> IrValue {
        let x_bits = &self.args[0];
        let y_bits = &self.args[1];
        let is_minimum = self.operation == FMin;
        let x_wins = ir.compare(if is_minimum { "olt" } else { "ogt" }, x, y);
        // Against a number that no zero beats on a tie, one comparison is enough.
        let winning_zero = if is_minimum { self.to.sign_bit() } else { 0 };
        let wins_ties = |bits: u64| bits == winning_zero || self.to.to_f64(bits).abs() > 0.0;
        if self.last_constant.is_some_and(wins_ties) {
            return select(ir, &x_wins, x_bits, y_bits);
        }
        let is_y_nan = ir.compare("uno", y, y);
        let is_tie = ir.compare("oeq", x, y);
        // Equal floats differ at most in the sign of a zero.
        let on_tie = ir.binary(if is_minimum { "or" } else { "and" }, x_bits, y_bits);
        let takes_x = ir.or(&x_wins, &is_y_nan);
        let chosen = ir.select(&takes_x, x_bits, y_bits);
        ir.select(&is_tie, &on_tie, &chosen)
    }

    /// Converts to an integer, or to the nearest end of its range. A NaN gives zero.
    fn saturating_integer(&self, ir: &mut IrWriter, x: &IrValue) -> IrValue {
        let ty = x.ty.with(element(self.to));
        let is_signed = self.operation == FToS;
        let count = f64::from(self.to.bits()).exp2();
        let low = if is_signed { -count / 2.0 } else { 0.0 };
        let high = low + count;
        let least_bits = if is_signed { self.to.sign_bit() } else { 0 };
        let greatest_bits = !least_bits & self.to.mask();

        let is_below = ir.compare("olt", x, low);
        let is_above = ir.compare("oge", x, high);
        // These are not the opposites of those, since all four are false of a NaN.
        let is_not_below = ir.compare("oge", x, low);
        let is_not_above = ir.compare("olt", x, high);
        let is_inside = ir.and(&is_not_below, &is_not_above);
        let convertible = ir.select(&is_inside, x, 0.0);
        let converted = ir.cast(
            if is_signed { "fptosi" } else { "fptoui" },
            &convertible,
            ty.element,
        );
        let raised = ir.select(&is_below, &ty.int(least_bits), &converted);
        ir.select(&is_above, &ty.int(greatest_bits), &raised)
    }
}

/// `x - y * rounding(x / y)`, where `rounding` names an intrinsic.
fn remainder(ir: &mut IrWriter, rounding: &str, x: &IrValue, y: &IrValue) -> IrValue {
    let quotient = ir.fdiv(x, y);
    let whole = ir.intrinsic(rounding, &[&quotient]);
    let product = ir.fmul(y, &whole);
    ir.fsub(x, &product)
}

/// Narrows a double toward zero, and sets the last bit if that was inexact. Rounding the result to
/// a half then gives what rounding the double would have.
fn round_to_odd(ir: &mut IrWriter, double: &IrValue) -> IrValue {
    let nearest = ir.fptrunc(double, SINGLE);
    let widened = ir.fpext(&nearest, DOUBLE);
    let rounded_magnitude = ir.intrinsic("fabs", &[&widened]);
    let exact_magnitude = ir.intrinsic("fabs", &[double]);
    let was_rounded_up = ir.compare("ogt", &rounded_magnitude, &exact_magnitude);
    let is_inexact = ir.compare("une", &widened, double);
    let excess = ir.zext(&was_rounded_up, WORD);
    let sticky_bit = ir.zext(&is_inexact, WORD);
    let bits = ir.reinterpret(&nearest, WORD);
    let toward_zero = ir.sub(&bits, &excess);
    let odd = ir.or(&toward_zero, &sticky_bit);
    ir.reinterpret(&odd, SINGLE)
}

/// The single with the value of a half's bits.
fn decode_half_in_software(ir: &mut IrWriter, bits: &IrValue) -> IrValue {
    let bits = ir.zext(bits, WORD);
    let sign = ir.and(&bits, HALF_SIGN);
    let sign = ir.shl(&sign, 16);
    let magnitude = ir.and(&bits, HALF_SIGN - 1);
    let shifted = ir.shl(&magnitude, EXTRA_FRACTION_BITS);
    // The exponent's bias is corrected by a multiplication, which also makes a denormal normal.
    let tiny = ir.reinterpret(&shifted, SINGLE);
    let finite = ir.fmul(&tiny, (EXTRA_BIAS as f64).exp2());
    let finite = ir.reinterpret(&finite, WORD);
    let infinite_or_nan = ir.or(&shifted, SINGLE_EXPONENT);
    let is_finite = ir.compare("ult", &magnitude, HALF_EXPONENT);
    let unsigned = ir.select(&is_finite, &finite, &infinite_or_nan);
    let single = ir.or(&unsigned, &sign);
    ir.reinterpret(&single, SINGLE)
}

/// The bits of the half that is nearest to a single, as [`spirula_ir::scalar`] rounds.
fn encode_half_in_software(ir: &mut IrWriter, single: &IrValue) -> IrValue {
    let bits = ir.reinterpret(single, WORD);
    let high_bits = ir.lshr(&bits, 16);
    let sign = ir.and(&high_bits, HALF_SIGN);
    let magnitude = ir.and(&bits, 0x7fff_ffff);

    // The last place of 0.5 is that of a denormal half, so adding it rounds to one.
    let positive = ir.reinterpret(&magnitude, SINGLE);
    let denormal = ir.fadd(&positive, 0.5);
    let denormal = ir.reinterpret(&denormal, WORD);
    let denormal = ir.sub(&denormal, u64::from(0.5f32.to_bits()));

    // Adding just under half of the last place, and the last bit itself, rounds ties to even.
    let truncated = ir.lshr(&magnitude, EXTRA_FRACTION_BITS);
    let last_bit = ir.and(&truncated, 1);
    let under_half = (1 << (EXTRA_FRACTION_BITS - 1)) - 1;
    let rebiased = ir.sub(&magnitude, (EXTRA_BIAS << 23) - under_half);
    let rounded = ir.add(&rebiased, &last_bit);
    let rounded = ir.lshr(&rounded, EXTRA_FRACTION_BITS);
    let normal = ir.intrinsic("umin", &[&rounded, &bits.ty.int(HALF_EXPONENT)]);

    let is_denormal = ir.compare("ult", &magnitude, (EXTRA_BIAS + 1) << 23);
    let is_nan = ir.compare("ugt", &magnitude, SINGLE_EXPONENT);
    let number = ir.select(&is_denormal, &denormal, &normal);
    let unsigned = ir.select(&is_nan, &bits.ty.int(HALF_NAN), &number);
    let half = ir.or(&unsigned, &sign);
    ir.trunc(&half, Element::Int(16))
}
