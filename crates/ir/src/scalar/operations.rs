//! The operations. Each is a variant of [`Operation`], and a type of the same name that computes
//! it.
//!
//! They are the rows of the `operations!` table below, in groups under a signature such as
//! `int -> bool`. The operands' family is `int` (8 to 64 bits), `logical` (those and `bool`) or
//! `float` (16 to 64 bits). The result is `same`, `bool`, or for a conversion a family of its own.
//! The macros repeat each row for every pair of types that this allows.
//!
//! In a row, `I` is the unsigned type that holds an operand's bits, `S` is its signed twin, and `O`
//! is the result's type.

use std::marker::PhantomData;

use super::{Float, Function, Visitor, Width, Word, f16_to_f32};

/// Implements one row for one pair of types. `I` and `O` are the operands' and the result's bits.
macro_rules! implement {
    ($name:ident<$from:ty, $to:ty> { $($alias:item)* } |$($operand:pat_param),*| $body:expr) => {
        #[allow(dead_code, trivial_numeric_casts, clippy::useless_conversion, clippy::unnecessary_cast)]
        #[allow(clippy::neg_cmp_op_on_partial_ord, clippy::double_comparisons)]
        const _: () = {
            type I = $from;
            type O = $to;
            $($alias)*
            impl Function for $name<I, O> {
                type In = I;
                type Out = O;
                const ARITY: usize = [$(stringify!($operand)),*].len();
                #[inline(always)]
                fn apply([$($operand,)* ..]: [I; 3]) -> O { $body }
            }
        };
    };
}

/// Calls `$then` with each type of a family, and for an integer with its signed twin.
macro_rules! family {
    (logical $then:ident $rest:tt) => {
        $then! { bool bool $rest }
        family! { int $then $rest }
    };
    (int $then:ident $rest:tt) => {
        $then! { u8 i8 $rest }
        family! { float $then $rest }
    };
    (float $then:ident $rest:tt) => {
        $then! { u16 i16 $rest }
        $then! { u32 i32 $rest }
        $then! { u64 i64 $rest }
    };
}

/// Does `$action` for the pairs of types that a row's signature stands for, once the first type is
/// chosen.
macro_rules! pairs {
    ($from:ident $signed:ident [$action:ident same $($row:tt)*]) => { $action! { $from $signed $from $($row)* } };
    ($from:ident $signed:ident [$action:ident bool $($row:tt)*]) => { $action! { $from $signed bool $($row)* } };
    ($from:ident $signed:ident [$action:ident $to:ident $($row:tt)*]) => {
        family! { $to with_result_type [$action $from $signed $($row)*] }
    };
}

/// Continues `pairs` once the result type of a conversion is chosen too.
macro_rules! with_result_type {
    ($to:ident $_signed:ident [$action:ident $from:ident $signed:ident $($row:tt)*]) => {
        $action! { $from $signed $to $($row)* }
    };
}

/// The action that implements [`Function`] for one pair of types.
macro_rules! define {
    ($from:ident $signed:ident $to:ident $name:ident $($closure:tt)*) => {
        implement! { $name<$from, $to> { type S = $signed; } $($closure)* }
    };
}

/// The action that calls a visitor if one pair of types has the widths that were asked for.
macro_rules! dispatch {
    ($from:ident $signed:ident $to:ident $name:ident $widths:ident $visitor:ident) => {
        if $widths == (<$from>::WIDTH, <$to>::WIDTH) {
            return Some($visitor.visit::<$name<$from, $to>>());
        }
    };
}

macro_rules! operations {
    ($($from:ident -> $to:ident { $($(#[$doc:meta])* $name:ident: |$($operand:pat_param),*| $body:expr;)* })*) => {
        /// A scalar operation.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Operation { $($($(#[$doc])* $name,)*)* }

        $($(
            $(#[$doc])*
            pub struct $name<I, O = I>(PhantomData<(I, O)>);
            family! { $from pairs [define $to $name |$($operand),*| $body] }
        )*)*

        impl Operation {
            /// Every operation.
            pub const ALL: &[Self] = &[$($(Self::$name,)*)*];

            /// How many operands it takes.
            pub fn arity(self) -> usize {
                match self { $($(Self::$name => [$(stringify!($operand)),*].len(),)*)* }
            }

            /// The width of its result for operands of width `from`; `None` for a conversion, whose
            /// result can have any.
            pub fn result_width(self, from: Width) -> Option<Width> {
                match self { $($(Self::$name)|* => result_width!($to, from),)* }
            }

            /// Calls `visitor` with the type that computes it from operands of one width to a
            /// result of another, if there is one.
            pub fn visit<V: Visitor>(self, from: Width, to: Width, visitor: V) -> Option<V::Output> {
                let widths = (from, to);
                match self { $($(Self::$name => { family! { $from pairs [dispatch $to $name widths visitor] } })*)* }
                None
            }
        }
    };
}

macro_rules! result_width {
    (same, $from:ident) => {
        Some($from)
    };
    (bool, $from:ident) => {
        Some(Width::Bool)
    };
    ($family:ident, $from:ident) => {
        None
    };
}

/// The high half of a product. Only 64-bit operands use the `$wide` type, which has no vector form.
macro_rules! high_half {
    ($a:expr, $b:expr, $narrow:ty, $wide:ty) => {
        if I::BITS == 64 {
            ((<$wide>::from($a) * <$wide>::from($b)) >> I::BITS) as I
        } else {
            ($a as $narrow)
                .wrapping_mul($b as $narrow)
                .wrapping_shr(I::BITS) as I
        }
    };
}

operations! {
    logical -> same {
        /// Each bit inverted.
        Not: |a| !a;
        /// The bits set in both.
        And: |a, b| a & b;
        /// The bits set in either.
        Or: |a, b| a | b;
        /// The bits set in just one.
        Xor: |a, b| a ^ b;
    }
    logical -> bool {
        /// Whether the bits are the same.
        Eq: |a, b| a == b;
        /// Whether the bits differ.
        Ne: |a, b| a != b;
    }
    int -> same {
        /// The negation, wrapping.
        Neg: |a| a.wrapping_neg();
        /// The magnitude of a signed integer, wrapping.
        Abs: |a| (a as S).wrapping_abs() as I;
        /// How many bits are set.
        CountOnes: |a| a.count_ones() as I;
        /// How many zeros lie above the highest set bit.
        LeadingZeros: |a| a.leading_zeros() as I;
        /// The bits in reverse order.
        Reverse: |a| a.reverse_bits();
        /// The sum, wrapping.
        Add: |a, b| a.wrapping_add(b);
        /// The difference, wrapping.
        Sub: |a, b| a.wrapping_sub(b);
        /// The low half of the product.
        Mul: |a, b| a.wrapping_mul(b);
        /// The high half of the unsigned product.
        UMulHigh: |a, b| high_half!(a, b, u64, u128);
        /// The high half of the signed product.
        SMulHigh: |a, b| high_half!(a as S, b as S, i64, i128);
        /// The unsigned quotient; all ones for a division by zero.
        UDiv: |a, b| if b == 0 { I::MAX } else { unsigned_quotient(a, b) };
        /// The unsigned remainder; the dividend for a division by zero.
        URem: |a, b| a.wrapping_sub(UDiv::<I>::apply([a, b, 0]).wrapping_mul(b));
        /// The signed quotient, rounded toward zero and wrapping; -1 for a division by zero.
        SDiv: |a, b| {
            let magnitude = UDiv::<I>::apply([(a as S).unsigned_abs(), (b as S).unsigned_abs(), 0]);
            if b != 0 && ((a ^ b) as S) < 0 { magnitude.wrapping_neg() } else { magnitude }
        };
        /// The signed remainder, with the dividend's sign; the dividend for a division by zero.
        SRem: |a, b| a.wrapping_sub(SDiv::<I>::apply([a, b, 0]).wrapping_mul(b));
        /// The signed remainder, with the divisor's sign; the dividend for a division by zero.
        SMod: |a, b| {
            let rest = SRem::<I>::apply([a, b, 0]);
            if rest != 0 && ((rest ^ b) as S) < 0 { rest.wrapping_add(b) } else { rest }
        };
        /// A shift to the left, by the count modulo the width.
        Shl: |a, b| a.wrapping_shl(b as u32);
        /// A shift to the right that brings in zeros, by the count modulo the width.
        Shr: |a, b| a.wrapping_shr(b as u32);
        /// A shift to the right that copies the sign, by the count modulo the width.
        Sar: |a, b| (a as S).wrapping_shr(b as u32) as I;
        /// A rotation to the left.
        Rotate: |a, b| a.rotate_left(b as u32);
        /// The lesser, unsigned.
        UMin: |a, b| a.min(b);
        /// The greater, unsigned.
        UMax: |a, b| a.max(b);
        /// The lesser, signed.
        SMin: |a, b| (a as S).min(b as S) as I;
        /// The greater, signed.
        SMax: |a, b| (a as S).max(b as S) as I;
    }
    int -> bool {
        /// Less than, unsigned.
        ULt: |a, b| a < b;
        /// At most, unsigned.
        ULe: |a, b| a <= b;
        /// Less than, signed.
        SLt: |a, b| (a as S) < b as S;
        /// At most, signed.
        SLe: |a, b| a as S <= b as S;
    }
    float -> same {
        /// The sign inverted.
        FNeg: |a| a ^ S::MIN as I;
        /// The sign cleared.
        FAbs: |a| a & S::MAX as I;
        /// The square root.
        Sqrt: |a| I::from_real(a.real().sqrt());
        /// The next integer down.
        Floor: |a| I::from_real(a.real().floor());
        /// The next integer up.
        Ceil: |a| I::from_real(a.real().ceil());
        /// The next integer toward zero.
        Trunc: |a| I::from_real(a.real().trunc());
        /// The nearest integer, ties to even.
        Round: |a| I::from_real(a.real().round_ties_even());
        /// The nearest half-precision value, or zero with the same sign where that is a denormal.
        Quantize: |a| {
            let half = FResize::<I, u16>::apply([a; 3]);
            I::from_real(f16_to_f32(if half & 0x7c00 == 0 { half & 0x8000 } else { half }).into())
        };
        /// The sum.
        FAdd: |a, b| I::from_real(a.real() + b.real());
        /// The difference.
        FSub: |a, b| I::from_real(a.real() - b.real());
        /// The product.
        FMul: |a, b| I::from_real(a.real() * b.real());
        /// The quotient.
        FDiv: |a, b| I::from_real(a.real() / b.real());
        /// `a - b * trunc(a / b)`, as Vulkan defines it.
        FRem: |a, b| I::from_real(a.real() - b.real() * (a.real() / b.real()).trunc());
        /// `a - b * floor(a / b)`, as Vulkan defines it.
        FMod: |a, b| I::from_real(a.real() - b.real() * (a.real() / b.real()).floor());
        /// The lesser. A number wins over a NaN, and -0 over +0.
        FMin: |a, b| {
            let lesser = if b.real() < a.real() || a.real().is_nan() { b } else { a };
            if a.real() == b.real() { a | b } else { lesser }
        };
        /// The greater. A number wins over a NaN, and +0 over -0.
        FMax: |a, b| {
            let greater = if b.real() > a.real() || a.real().is_nan() { b } else { a };
            if a.real() == b.real() { a & b } else { greater }
        };
        /// `a * b + c`, rounded once.
        Fma: |a, b, c| match I::WIDTH {
            Width::W16 => I::from_f64(a.to_f64() * b.to_f64() + c.to_f64()),
            _ => I::from_real(a.real().mul_add(b.real(), c.real())),
        };
    }
    float -> bool {
        /// Equal, and neither is a NaN.
        FEq: |a, b| a.real() == b.real();
        /// Different, and neither is a NaN.
        FNe: |a, b| (a.real() < b.real()) | (a.real() > b.real());
        /// Less, and neither is a NaN.
        FLt: |a, b| a.real() < b.real();
        /// At most, and neither is a NaN.
        FLe: |a, b| a.real() <= b.real();
        /// Equal, or either is a NaN.
        FEqOrUnordered: |a, b| !FNe::<I, bool>::apply([a, b, 0]);
        /// Different, or either is a NaN.
        FNeOrUnordered: |a, b| a.real() != b.real();
        /// Less, or either is a NaN.
        FLtOrUnordered: |a, b| !(a.real() >= b.real());
        /// At most, or either is a NaN.
        FLeOrUnordered: |a, b| !(a.real() > b.real());
        /// Whether either is a NaN.
        Unordered: |a, b| a.real().is_nan() | b.real().is_nan();
    }
    int -> int {
        /// To another width, by cutting or with zeros.
        UResize: |a| a as O;
        /// To another width, by cutting or with the sign.
        SResize: |a| a as S as O;
    }
    int -> float {
        /// The nearest float to an unsigned integer.
        UToF: |a| O::from_real(a as <O as Float>::Real);
        /// The nearest float to a signed integer.
        SToF: |a| O::from_real(a as S as <O as Float>::Real);
    }
    float -> int {
        /// To an unsigned integer, toward zero and saturating; 0 for a NaN.
        FToU: |a| match O::WIDTH {
            Width::W64 => a.to_f64() as O,
            _ => small_integer(a.to_f64(), 0.0, O::MAX as f64) as O,
        };
        /// To a signed integer, toward zero and saturating; 0 for a NaN.
        FToS: |a| match O::WIDTH {
            Width::W64 => a.to_f64() as i64 as O,
            _ => small_integer(a.to_f64(), -(O::WIDTH.sign_bit() as f64), (O::MAX / 2) as f64) as O,
        };
    }
    float -> float {
        /// The nearest float of another width.
        FResize: |a| match I::WIDTH {
            Width::W64 => O::from_f64(a.to_f64()),
            _ => O::from_real(a.real() as <O as Float>::Real),
        };
    }
}

/// Adding this to a whole number of up to 51 bits leaves it, in two's complement, in the sum's low
/// bits.
const TO_LOW_BITS: f64 = (3u64 << 51) as f64;

/// What `as` does for an integer of up to 32 bits, in a form that becomes vector code.
#[inline(always)]
fn small_integer(value: f64, least: f64, greatest: f64) -> u64 {
    if value.is_nan() {
        0
    } else {
        (value.clamp(least, greatest).trunc() + TO_LOW_BITS).to_bits()
    }
}

/// `a / b` for a `b` that is not zero. No processor divides vectors of integers, but up to 32 bits
/// `f64` does it exactly.
#[inline(always)]
fn unsigned_quotient<W: Word>(a: W, b: W) -> W {
    W::from_bits(match W::WIDTH {
        Width::W64 => a.bits() / b.bits(),
        _ => ((a.bits() as f64 / b.bits() as f64).trunc() + TO_LOW_BITS).to_bits(),
    })
}
