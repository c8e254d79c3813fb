//! Algebraic rewrites. Each keeps every bit of every result, NaN payloads aside.

use spirula_ir::scalar::Operation::{self, *};
use spirula_ir::scalar::Width;

use super::Builder;
use crate::lane;
use crate::{Access, Backing, Input, StmtKind, Value};

/// Each comparison beside the one that gives its negation, and whether that takes the operands the other way round.
const NEGATIONS: &[(Operation, Operation, bool)] = &[
    (Eq, Ne, false),
    (ULt, ULe, true),
    (SLt, SLe, true),
    (FEq, FNeOrUnordered, false),
    (FNe, FEqOrUnordered, false),
    (FLt, FLeOrUnordered, true),
    (FLe, FLtOrUnordered, true),
];

impl Builder {
    fn max(&self, value: Value) -> u64 {
        self.facts[value.index()].upper_bound
    }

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

    /// Something simpler than the operation. A commutative one has its constant last.
    pub(super) fn fold(
        &mut self,
        operation: Operation,
        to: Width,
        args: &[Value],
    ) -> Option<Value> {
        let a = args[0];
        let b = args[args.len() - 1];
        let width = self.width(a);
        let natural = |value: Value| self.max(value) < width.sign_bit();
        let naturals = natural(a) && natural(b);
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
            (URem | SMod, Some(c)) if c.is_power_of_two() && natural(b) => {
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

    /// Moves constants to the outside of a sum, where they meet, and where an access can take them.
    fn fold_sum(&mut self, a: Value, b: Value) -> Option<Value> {
        let outer = |(a, b)| self.with_constant(Add, a).map(|(x, c)| (x, b, c));
        let (x, y, c) = outer((a, b)).or_else(|| outer((b, a)))?;
        Some(match self.as_constant(y) {
            Some(d) => lane!(self, Add(x, { c.wrapping_add(d) })),
            None => lane!(self, Add(Add(x, y), c)),
        })
    }

    fn fold_rotation(&mut self, a: Value, b: Value) -> Option<Value> {
        let (x, left) = self.with_constant(Shl, a)?;
        let (y, right) = self.with_constant(Shr, b)?;
        (x == y && u64::from(self.width(x).bits()).checked_sub(left) == Some(right))
            .then(|| lane!(self, Rotate(x, left)))
    }

    /// Dividing by a power of two is multiplying by another, if that is a normal number in every width.
    fn fold_division(&mut self, a: Value, divisor: f64) -> Option<Value> {
        let exact =
            divisor.to_bits() << 12 == 0 && (1.0 / 16384.0..=16384.0).contains(&divisor.abs());
        exact.then(|| lane!(self, FMul(a, { 1.0 / divisor })))
    }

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
        let &(first, second, swap) = NEGATIONS
            .iter()
            .find(|row| row.0 == inner || row.1 == inner)?;
        let args = if swap {
            [args[1], args[0]]
        } else {
            [args[0], args[1]]
        };
        Some(self.apply(if first == inner { second } else { first }, &args))
    }

    /// A comparison of a choice between constants, as when a boolean has been through an integer.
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

    pub(super) fn fold_select(&mut self, operands: crate::operands::Select) -> Option<Value> {
        let crate::operands::Select {
            condition,
            if_true: yes,
            if_false: no,
        } = operands;
        if let Some(truth) = self.as_constant(condition).or((yes == no).then_some(1)) {
            return Some(if truth != 0 { yes } else { no });
        }
        if self.width(yes) == Width::Bool {
            return Some(match (self.as_constant(yes), self.as_constant(no)) {
                (Some(1), _) => lane!(self, Or(condition, no)),
                (_, Some(1)) => lane!(self, Or(Not(condition), yes)),
                _ => lane!(self, Or(And(condition, yes), And(Not(condition), no))),
            });
        }
        self.operands(Not, condition)
            .map(|(opposite, _)| self.select(opposite, no, yes))
    }

    /// What a load with constant operands reads from a table.
    pub(super) fn table_entry(&self, kind: StmtKind, width: Width, args: &[Value]) -> Option<u64> {
        let StmtKind::Load(access) = kind else {
            return None;
        };
        let region = self
            .program
            .regions
            .get(self.as_constant(args[Access::ALLOCATION])? as usize)?;
        let Backing::Table(table) = &region.backing else {
            return None;
        };
        let Some(1) = self.as_constant(args[Access::GUARD]) else {
            return None;
        };
        let start = self.as_constant(args[Access::INDEX])? * u64::from(access.scale)
            + u64::from(access.offset);
        let bytes = table
            .get(usize::try_from(start).ok()?..)?
            .get(..width.bytes() as usize)?;
        Some(
            bytes
                .iter()
                .rev()
                .fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
        )
    }

    /// A number that the statement's result cannot exceed.
    pub(super) fn upper_bound(&self, kind: StmtKind, args: &[Value]) -> Option<u64> {
        let max = |n: usize| self.max(args[n]);
        let fits = |bound: Option<u64>| bound.filter(|&bound| bound <= self.width(args[0]).mask());
        let count = || {
            self.as_constant(args[1])
                .filter(|&count| count < self.width(args[0]).bits().into())
        };
        match kind {
            StmtKind::Input(Input::Local(axis)) => {
                Some(u64::from(self.program.workgroup_size[usize::from(axis)]) - 1)
            }
            StmtKind::Input(Input::Subgroup) => {
                Some(((self.program.invocations() - 1) / self.program.subgroup_size).into())
            }
            StmtKind::Select => Some(max(1).max(max(2))),
            StmtKind::Compute(UResize | URem)
                if self.as_constant(args[args.len() - 1]).is_none() =>
            {
                Some(max(0))
            }
            StmtKind::Compute(URem) => max(1).checked_sub(1),
            StmtKind::Compute(And | UMin) => Some(max(0).min(max(1))),
            StmtKind::Compute(Or | Xor | UMax) => {
                u64::MAX.checked_shr((max(0) | max(1)).leading_zeros())
            }
            StmtKind::Compute(Add) => fits(max(0).checked_add(max(1))),
            StmtKind::Compute(Mul) => fits(max(0).checked_mul(max(1))),
            StmtKind::Compute(Shl) => fits(max(0).checked_mul(1 << count()?)),
            StmtKind::Compute(Shr) => Some(max(0) >> count().unwrap_or(0)),
            StmtKind::Compute(UDiv) => max(0).checked_div(self.as_constant(args[1])?),
            _ => None,
        }
    }
}
