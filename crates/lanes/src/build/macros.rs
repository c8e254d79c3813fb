//! The `lane!` macro, which writes arithmetic as nested operations.

use spirula_ir::scalar::{Operation, Width};

use super::Builder;
use crate::{Value, Values};

/// Appends an expression to a [`Builder`], and gives its [`Value`]:
/// `lane!(builder, FAdd(FMul(x, y), 1.0))`.
///
/// An operation is `Select` or the name of an [`Operation`] that is not a conversion. An operand is
/// a variable, a literal, another operation, or any Rust expression in braces. A number takes the
/// width of the values beside it, or 32 bits if there are none.
#[macro_export]
macro_rules! lane {
    ($builder:expr, Select($($head:tt $(($($inner:tt)*))?),*)) => {{
        let operands = [$(
            $crate::build::Operand::from($crate::lane!($builder, $head $(($($inner)*))?))
        ),*];
        $builder.select_operands(operands)
    }};
    ($builder:expr, $operation:ident($($head:tt $(($($inner:tt)*))?),*)) => {{
        let operands = [$(
            $crate::build::Operand::from($crate::lane!($builder, $head $(($($inner)*))?))
        ),*];
        $builder.apply_operands($crate::build::Operation::$operation, operands)
    }};
    ($builder:expr, { $value:expr }) => { $value };
    ($builder:expr, $value:expr) => { $value };
}

/// An operand of [`lane!`](crate::lane).
#[derive(Clone, Copy, Debug)]
pub enum Operand {
    /// A value of the program.
    Value(Value),
    /// An integer whose width is not yet known. A negative one is sign-extended.
    Int(u64),
    /// A float whose width is not yet known.
    Float(f64),
}

impl From<Value> for Operand {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}

impl From<i32> for Operand {
    fn from(number: i32) -> Self {
        Self::Int(i64::from(number) as u64)
    }
}

impl From<u32> for Operand {
    fn from(number: u32) -> Self {
        Self::Int(number.into())
    }
}

impl From<u64> for Operand {
    fn from(number: u64) -> Self {
        Self::Int(number)
    }
}

impl From<f64> for Operand {
    fn from(number: f64) -> Self {
        Self::Float(number)
    }
}

impl Builder {
    /// [`Self::apply`], for operands that may be numbers.
    pub fn apply_operands<const N: usize>(
        &mut self,
        operation: Operation,
        operands: [Operand; N],
    ) -> Value {
        let args = self.resolve(&operands);
        self.apply(operation, &args)
    }

    /// [`Self::select`], for operands that may be numbers.
    pub fn select_operands(&mut self, [condition, if_true, if_false]: [Operand; 3]) -> Value {
        let condition = self.resolve(&[condition])[0];
        let choices = self.resolve(&[if_true, if_false]);
        self.select(condition, choices[0], choices[1])
    }

    /// Makes constants of the numbers among `operands`, at the width of the first value there.
    fn resolve(&mut self, operands: &[Operand]) -> Values {
        let first_width = operands.iter().find_map(|operand| match operand {
            Operand::Value(value) => Some(self.width(*value)),
            Operand::Int(_) | Operand::Float(_) => None,
        });
        let width = first_width.unwrap_or(Width::W32);
        let resolve = |&operand: &Operand| match operand {
            Operand::Value(value) => value,
            Operand::Int(bits) => self.constant(width, bits),
            Operand::Float(number) => self.float(width, number),
        };
        operands.iter().map(resolve).collect()
    }
}
