//! The scalar operations, on scalars and vectors alike, with the bits that [`spirula_ir::scalar`] defines.

use spirula_ir::scalar::Operation::{self, *};
use spirula_ir::scalar::Width;
use spirula_lanes::{Stmt, StmtKind};
use spirula_runtime::VectorLevel;

use super::{Emitter, element};
use crate::facts::Held;
use crate::text::{BOOL, Element, Text, Val};

/// How an operation on integers is spelt.
enum Spelling {
    Instruction(&'static str),
    /// An instruction whose second operand is taken modulo the width.
    Shift(&'static str),
    Comparison(&'static str),
    Intrinsic(&'static str),
    /// An intrinsic with a flag that would allow poison.
    Flagged(&'static str),
}

const SPELLINGS: &[(Operation, Spelling)] = &[
    (And, Spelling::Instruction("and")),
    (Or, Spelling::Instruction("or")),
    (Xor, Spelling::Instruction("xor")),
    (Add, Spelling::Instruction("add")),
    (Sub, Spelling::Instruction("sub")),
    (Mul, Spelling::Instruction("mul")),
    (Shl, Spelling::Shift("shl")),
    (Shr, Spelling::Shift("lshr")),
    (Sar, Spelling::Shift("ashr")),
    (Eq, Spelling::Comparison("eq")),
    (Ne, Spelling::Comparison("ne")),
    (ULt, Spelling::Comparison("ult")),
    (ULe, Spelling::Comparison("ule")),
    (SLt, Spelling::Comparison("slt")),
    (SLe, Spelling::Comparison("sle")),
    (UMin, Spelling::Intrinsic("umin")),
    (UMax, Spelling::Intrinsic("umax")),
    (SMin, Spelling::Intrinsic("smin")),
    (SMax, Spelling::Intrinsic("smax")),
    (CountOnes, Spelling::Intrinsic("ctpop")),
    (Reverse, Spelling::Intrinsic("bitreverse")),
    (Abs, Spelling::Flagged("abs")),
    (LeadingZeros, Spelling::Flagged("ctlz")),
];

/// One use of an operation. Its operands have one type.
pub(super) struct Use<'a> {
    pub operation: Operation,
    pub to: Width,
    pub args: &'a [Val],
    /// The bits of its last operand, if that is a constant.
    pub constant: Option<u64>,
    pub level: VectorLevel,
}

impl Use<'_> {
    pub fn emit(&self, t: &mut Text) -> Val {
        let a = &self.args[0];
        let b = &self.args[self.args.len() - 1];
        let to = element(self.to);
        let bits = a.ty.element.bits();
        if let Some((_, spelling)) = SPELLINGS.iter().find(|row| row.0 == self.operation) {
            return match *spelling {
                Spelling::Instruction(opcode) => t.binary(opcode, a, b),
                Spelling::Shift(opcode) => {
                    let count = t.binary("and", b, u64::from(bits - 1));
                    t.binary(opcode, a, &count)
                }
                Spelling::Comparison(predicate) => t.compare(predicate, a, b),
                Spelling::Intrinsic(name) => t.function(name, &Vec::from_iter(self.args)),
                Spelling::Flagged(name) => t.function(name, &[a, &BOOL.scalar().int(0)]),
            };
        }
        match self.operation {
            Not => t.not(a),
            Neg => t.binary("sub", &a.ty.int(0), a),
            Rotate => t.function("fshl", &[a, a, b]),
            UResize => t.resize("zext", a, to),
            SResize => t.resize("sext", a, to),
            UMulHigh | SMulHigh => {
                let extension = if self.operation == UMulHigh {
                    "zext"
                } else {
                    "sext"
                };
                let [a, b] = [a, b].map(|it| t.cast(extension, it, Element::Int(2 * bits)));
                let product = t.binary("mul", &a, &b);
                let high = t.binary("lshr", &product, u64::from(bits));
                t.cast("trunc", &high, to)
            }
            UDiv | SDiv => self.quotient(t, a, b),
            URem | SRem | SMod => self.remainder(t, a, b),
            _ => self.float(t),
        }
    }

    fn quotient(&self, t: &mut Text, a: &Val, b: &Val) -> Val {
        let signed = !matches!(self.operation, UDiv | URem);
        let ones = self.to.mask();
        if self
            .constant
            .is_some_and(|divisor| divisor != 0 && !(signed && divisor == ones))
        {
            return t.binary(if signed { "sdiv" } else { "udiv" }, a, b);
        }
        let [dividend, divisor] = [a, b].map(|it| {
            if signed {
                t.function("abs", &[it, &BOOL.scalar().int(0)])
            } else {
                it.clone()
            }
        });
        let divisor = t.function("umax", &[&divisor, &b.ty.int(1)]);
        // No processor divides vectors of integers, but up to 32 bits a double does it exactly.
        let mut quotient = if a.ty.lanes.is_some() && self.to <= Width::W32 {
            let [x, y] = [&dividend, &divisor].map(|it| t.cast("uitofp", it, Element::Float(64)));
            let exact = t.binary("fdiv", &x, &y);
            t.cast("fptoui", &exact, a.ty.element)
        } else {
            t.binary("udiv", &dividend, &divisor)
        };
        if signed {
            let signs = t.binary("xor", a, b);
            let negated = t.binary("sub", &a.ty.int(0), &quotient);
            let negative = t.compare("slt", &signs, 0);
            quotient = t.select(&negative, &negated, &quotient);
        }
        let defined = t.compare("ne", b, 0);
        t.select(&defined, &quotient, ones)
    }

    fn remainder(&self, t: &mut Text, a: &Val, b: &Val) -> Val {
        let quotient = self.quotient(t, a, b);
        let whole = t.binary("mul", &quotient, b);
        let rest = t.binary("sub", a, &whole);
        if self.operation != SMod {
            return rest;
        }
        let signs = t.binary("xor", &rest, b);
        let moved = t.binary("add", &rest, b);
        let differ = t.compare("slt", &signs, 0);
        let some = t.compare("ne", &rest, 0);
        let wrong_sign = t.binary("and", &differ, &some);
        t.select(&wrong_sign, &moved, &rest)
    }
}

impl Emitter<'_> {
    /// An operation of two operands with a result of their width.
    pub(super) fn combine(&mut self, operation: Operation, to: Width, a: &Val, b: &Val) -> Val {
        Use {
            operation,
            to,
            args: &[a.clone(), b.clone()],
            constant: None,
            level: self.facts.level,
        }
        .emit(&mut self.t)
    }

    /// Whether a selection is between the floats that its condition compares.
    fn picks_a_compared_float(&self, stmt: &Stmt) -> bool {
        let test = self
            .facts
            .outline
            .definition(stmt.args[0])
            .map(|at| &self.facts.program.code()[at]);
        test.is_some_and(|test| {
            test.kind == StmtKind::Compute(FLt)
                && test.args.iter().all(|it| stmt.args[1..].contains(it))
        })
    }

    pub(super) fn compute(&mut self, stmt: &Stmt) {
        let program = self.facts.program;
        let result = stmt.results[0];
        let StmtKind::Compute(operation) = stmt.kind else {
            let condition = self.get(stmt.args[0]);
            let [yes, no] = [1, 2].map(|n| self.held_like(stmt.args[n], result));
            let choose = if self.picks_a_compared_float(stmt) {
                super::float::select
            } else {
                |t: &mut Text, it: &Val, yes: &Val, no: &Val| t.select(it, yes, no)
            };
            let chosen = yes
                .iter()
                .zip(&no)
                .map(|(yes, no)| choose(&mut self.t, &condition, yes, no))
                .collect();
            return self.set_parts(result, chosen);
        };
        let operands = Vec::from_iter(stmt.args.iter().map(|&arg| self.held_like(arg, result)));
        let to = program.width(result);
        let constant = program.constant(stmt.args[stmt.args.len() - 1]);
        let count = if let Held::Runs(_) = self.facts.held(result) {
            self.facts.run_count()
        } else {
            1
        };
        let part = |n: usize| {
            let args = Vec::from_iter(operands.iter().map(|parts| parts[n].clone()));
            Use {
                operation,
                to,
                args: &args,
                constant,
                level: self.facts.level,
            }
            .emit(&mut self.t)
        };
        let parts = (0..count).map(part).collect();
        self.set_parts(result, parts);
    }
}
