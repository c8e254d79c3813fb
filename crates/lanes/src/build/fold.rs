//! The peephole rules that the builder applies to each operation and select.
//!
//! Each rule keeps every bit of every result, NaN payloads aside. So there is no `x * 0.0 => 0.0`
//! and no reassociation of floats.

use spirula_ir::scalar::Operation::{self, *};
use spirula_ir::scalar::Width;

use super::Builder;
use crate::operands::{Address, Select};
use crate::{Backing, StmtKind, Value, lane};

/// Two comparisons of which each is the negation of the other.
struct Opposites {
    comparisons: [Operation; 2],
    /// Whether the operands change places too, as in `!(a < b) == (b <= a)`.
    swaps: bool,
}

const fn opposites(first: Operation, second: Operation, swaps: bool) -> Opposites {
    Opposites {
        comparisons: [first, second],
        swaps,
    }
}

const OPPOSITES: &[Opposites] = &[
    opposites(Eq, Ne, false),
    opposites(ULt, ULe, true),
    opposites(SLt, SLe, true),
    opposites(FEq, FNeOrUnordered, false),
    opposites(FNe, FEqOrUnordered, false),
    opposites(FLt, FLeOrUnordered, true),
    opposites(FLe, FLtOrUnordered, true),
];

impl Builder {
    fn max(&self, value: Value) -> u64 {
        self.program.upper_bound(value)
    }

    /// The pure statement that computes a value.
    fn definition(&self, value: Value) -> Option<(StmtKind, &[Value])> {
        let stmt = &self.program.code[self.facts[value.index()].position? as usize];
        Some((stmt.kind, &stmt.args))
    }

    /// The first and last operands of `value`, if `operation` computes it.
    fn operands(&self, operation: Operation, value: Value) -> Option<(Value, Value)> {
        let (_, args) = self
            .definition(value)
            .filter(|(kind, _)| *kind == StmtKind::Compute(operation))?;
        Some((args[0], args[args.len() - 1]))
    }

    /// `x` and `c`, if `value` is `operation` of `x` and the constant `c`.
    fn with_constant(&self, operation: Operation, value: Value) -> Option<(Value, u64)> {
        self.operands(operation, value)
            .and_then(|(x, c)| Some((x, self.as_constant(c)?)))
    }

    /// Something simpler than the operation, if a rule applies. The rules call the first operand
    /// `a`, the last `b`, and `b`'s bits `c` if it is a constant. A commutative operation has its
    /// constant last.
    pub(super) fn fold(
        &mut self,
        operation: Operation,
        to: Width,
        args: &[Value],
    ) -> Option<Value> {
        let a = args[0];
        let b = args[args.len() - 1];
        let width = self.width(a);
        // A number below the sign bit is the same whether it is read as signed or as unsigned.
        let is_natural = |value: Value| self.max(value) < width.sign_bit();
        let naturals = is_natural(a) && is_natural(b);
        let simpler = match (operation, self.as_constant(b)) {
            (UResize | SResize | FResize, _) if width == to => a,
            (UResize | SResize, _) if to < width => return self.fold_narrowing(a, to),
            (SResize, _) if naturals => self.resize(a, to),
            (UToF, _) if naturals => self.compute(SToF, to, args),
            (Not, _) => return self.fold_not(a),

            (Add | Sub | Or | Xor | Shl | Shr | Sar | UMax, Some(0))
            | (Mul | UDiv | SDiv, Some(1)) => a,
            (Mul | And | UMin, Some(0)) => b,
            (FMul | FDiv, Some(c)) if c == width.round(1.0) => a,
            (And | Or | UMin | UMax | SMin | SMax, _) if a == b => a,
            (Sub | Xor | Ne | ULt | SLt, _) if a == b => self.constant(to, 0),
            (Eq | ULe | SLe, _) if a == b => self.boolean(true),
            (Or, Some(c)) if c == width.mask() => b,
            (And, Some(c)) if self.max(a) <= c && c.wrapping_add(1) & c == 0 => a,
            (Sub, Some(c)) => lane!(self, Add(a, { c.wrapping_neg() })),
            (Mul, Some(c)) if c.is_power_of_two() => lane!(self, Shl(a, { c.ilog2() })),
            (UDiv, Some(c)) if c.is_power_of_two() => lane!(self, Shr(a, { c.ilog2() })),
            (URem | SMod, Some(c)) if c.is_power_of_two() && is_natural(b) => {
                lane!(self, And(a, { c - 1 }))
            }
            (FDiv, Some(c)) => return self.fold_division(a, width.to_f64(c)),

            (SDiv, Some(1..)) if naturals => lane!(self, UDiv(a, b)),
            (SRem | SMod, Some(1..)) if naturals => lane!(self, URem(a, b)),
            (ULt | SLt, Some(c)) if self.max(a) < c && (naturals || operation == ULt) => {
                self.boolean(true)
            }
            (ULe | SLe, Some(c)) if self.max(a) <= c && (naturals || operation == ULe) => {
                self.boolean(true)
            }
            (ULt, Some(0)) => self.boolean(false),
            (ULe, _) if self.as_constant(a).is_some_and(|c| c > self.max(b)) => self.boolean(false),
            (UMin | SMin, Some(c)) if naturals && self.max(a) <= c => a,
            (SMax, Some(0)) if naturals => a,

            (Add, _) => return self.fold_sum(a, b),
            (Or | Xor, _) => {
                return self
                    .fold_rotation(a, b)
                    .or_else(|| self.fold_rotation(b, a));
            }
            (Eq | Ne, Some(c)) => return self.fold_test(operation, a, c),
            _ => return None,
        };
        Some(simpler)
    }

    /// Rewrites `(x + c) + y` as `(x + y) + c`. On the outside of a sum, constants meet and fold,
    /// and an engine can make the last one part of an access.
    fn fold_sum(&mut self, a: Value, b: Value) -> Option<Value> {
        let outer = |(a, b)| self.with_constant(Add, a).map(|(x, c)| (x, b, c));
        let (x, y, c) = outer((a, b)).or_else(|| outer((b, a)))?;
        Some(match self.as_constant(y) {
            Some(d) => lane!(self, Add(x, { c.wrapping_add(d) })),
            None => lane!(self, Add(Add(x, y), c)),
        })
    }

    /// Recognises `(x << n) | (x >> (width - n))`.
    fn fold_rotation(&mut self, a: Value, b: Value) -> Option<Value> {
        let (x, left) = self.with_constant(Shl, a)?;
        let (y, right) = self.with_constant(Shr, b)?;
        (x == y && u64::from(self.width(x).bits()).checked_sub(left) == Some(right))
            .then(|| lane!(self, Rotate(x, left)))
    }

    /// Dividing by a power of two is multiplying by its reciprocal, which is exact if that is a
    /// normal number at every width.
    fn fold_division(&mut self, a: Value, divisor: f64) -> Option<Value> {
        const LARGEST: f64 = 16384.0;
        let has_no_fraction_bits = divisor.to_bits() << 12 == 0;
        let is_exact = has_no_fraction_bits && (1.0 / LARGEST..=LARGEST).contains(&divisor.abs());
        is_exact.then(|| lane!(self, FMul(a, { 1.0 / divisor })))
    }

    /// Skips a resize whose added bits are cut off again.
    fn fold_narrowing(&mut self, a: Value, to: Width) -> Option<Value> {
        let (x, _) = self
            .operands(UResize, a)
            .or_else(|| self.operands(SResize, a))?;
        (self.width(x) >= to).then(|| self.resize(x, to))
    }

    fn fold_not(&mut self, a: Value) -> Option<Value> {
        let (StmtKind::Compute(inner), args) = self.definition(a)? else {
            return None;
        };
        if inner == Not {
            return Some(args[0]);
        }
        let row = OPPOSITES
            .iter()
            .find(|row| row.comparisons.contains(&inner))?;
        let opposite = row.comparisons.into_iter().find(|&other| other != inner)?;
        let mut args = [args[0], args[1]];
        if row.swaps {
            args.reverse();
        }
        Some(self.apply(opposite, &args))
    }

    /// Folds `a == c` or `a != c` where `a` cannot reach `c`, or is a choice between constants, as
    /// when a boolean has been through an integer.
    fn fold_test(&mut self, operation: Operation, a: Value, c: u64) -> Option<Value> {
        if c > self.max(a) {
            return Some(self.boolean(operation == Ne));
        }
        let (StmtKind::Select, &[condition, yes, no]) = self.definition(a)? else {
            return None;
        };
        let [yes, no] = [self.as_constant(yes)?, self.as_constant(no)?]
            .map(|bits| self.boolean((bits == c) == (operation == Eq)));
        Some(self.select(condition, yes, no))
    }

    /// Something simpler than a select. One between booleans always becomes logic, because the
    /// engines hold booleans as masks and have no select for those.
    pub(super) fn fold_select(&mut self, operands: Select) -> Option<Value> {
        let Select {
            condition,
            if_true,
            if_false,
        } = operands;
        match self.as_constant(condition) {
            Some(0) => return Some(if_false),
            Some(_) => return Some(if_true),
            None if if_true == if_false => return Some(if_true),
            None => {}
        }
        if self.width(if_true) == Width::Bool {
            return Some(
                match (self.as_constant(if_true), self.as_constant(if_false)) {
                    (Some(1), _) => lane!(self, Or(condition, if_false)),
                    (_, Some(1)) => lane!(self, Or(Not(condition), if_true)),
                    _ => lane!(
                        self,
                        Or(And(condition, if_true), And(Not(condition), if_false))
                    ),
                },
            );
        }
        let (opposite, _) = self.operands(Not, condition)?;
        Some(self.select(opposite, if_false, if_true))
    }

    /// What a load with constant operands reads from a table.
    pub(super) fn table_entry(&self, kind: StmtKind, width: Width, args: &[Value]) -> Option<u64> {
        let StmtKind::Load(access) = kind else {
            return None;
        };
        let address = Address::read(|position| self.as_constant(args[position]));
        let region = self.program.regions.get(address.allocation? as usize)?;
        let Backing::Table(table) = &region.backing else {
            return None;
        };
        if address.guard != Some(1) {
            return None;
        }
        let start = usize::try_from(access.first_byte(address.index? as u32)).ok()?;
        let entry = table.get(start..)?.get(..width.bytes() as usize)?;
        let mut bytes = [0; 8];
        bytes[..entry.len()].copy_from_slice(entry);
        Some(u64::from_le_bytes(bytes))
    }
}
