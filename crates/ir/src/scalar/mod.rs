//! Scalar arithmetic, defined once for the constant folder and the VM.
//!
//! Values are bits; an operation decides how they are read. Each is a type that implements
//! [`Function`] at each width, so that the VM compiles it into a vector loop, and
//! [`Operation::visit`] finds that type at run time.
//!
//! Every operation is total. Where SPIR-V leaves a result undefined, [`Operation::undefined`] says
//! so, and the result is the one in the operation's description.

mod opcodes;
pub mod operations;
mod word;

pub use opcodes::of_opcode;
pub use operations::Operation;
pub(crate) use word::round_to_odd;
pub use word::{Float, Width, Word, f16_from_f32, f16_to_f32};

/// One operation at one width.
pub trait Function {
    /// The type of each operand.
    type In: Word;
    /// The type of the result.
    type Out: Word;
    /// How many operands it reads.
    const ARITY: usize;

    /// Computes the result. Operands beyond the arity are ignored.
    fn apply(operands: [Self::In; 3]) -> Self::Out;
}

/// Code that is generic over a [`Function`], which [`Operation::visit`] calls with the one that it
/// finds.
pub trait Visitor {
    /// What `visit` returns.
    type Output;

    /// Runs the code for `F`.
    fn visit<F: Function>(self) -> Self::Output;
}

/// Why SPIR-V gives an operation no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Undefined {
    /// An integer division by zero, or one that overflows. The behaviour is undefined, not just the
    /// value.
    Division,
    /// A shift by the width or more.
    Shift,
    /// A float that the integer type cannot hold.
    Conversion,
    /// A float's remainder by zero.
    Remainder,
}

impl Operation {
    /// The result for zero-extended operands of width `from`, if the operation exists at these
    /// widths.
    pub fn evaluate(self, from: Width, to: Width, operands: [u64; 3]) -> Option<u64> {
        struct Evaluate([u64; 3]);
        impl Visitor for Evaluate {
            type Output = u64;
            fn visit<F: Function>(self) -> u64 {
                F::apply(self.0.map(F::In::from_bits)).bits()
            }
        }
        self.visit(from, to, Evaluate(operands))
    }

    /// Why SPIR-V leaves this result undefined, if it does.
    pub fn undefined(self, from: Width, to: Width, [a, b, _]: [u64; 3]) -> Option<Undefined> {
        let overflows = a == from.sign_bit() && b == from.mask();
        let outside = |low: f64, high: f64| !(low..high).contains(&from.to_f64(a).trunc());
        let range = f64::from(to.bits()).exp2();
        let (why, applies) = match self {
            Self::UDiv | Self::URem => (Undefined::Division, b == 0),
            Self::SDiv | Self::SRem | Self::SMod => (Undefined::Division, b == 0 || overflows),
            Self::Shl | Self::Shr | Self::Sar => (Undefined::Shift, b >= from.bits().into()),
            Self::FToU => (Undefined::Conversion, outside(0.0, range)),
            Self::FToS => (Undefined::Conversion, outside(-range / 2.0, range / 2.0)),
            Self::FRem | Self::FMod => (Undefined::Remainder, from.to_f64(b) == 0.0),
            _ => return None,
        };
        applies.then_some(why)
    }

    /// Whether its first two operands can change places, NaN payloads aside.
    pub fn is_commutative(self) -> bool {
        use Operation::*;
        matches!(
            self,
            Add | Mul | UMulHigh | SMulHigh | And | Or | Xor | UMin | UMax | SMin | SMax | Eq | Ne
        ) || matches!(
            self,
            FAdd | FMul
                | Fma
                | FMin
                | FMax
                | FEq
                | FNe
                | FEqOrUnordered
                | FNeOrUnordered
                | Unordered
        )
    }
}
