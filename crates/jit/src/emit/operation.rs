//! The scalar operations, on scalars and vectors alike, with the bits that [`spirula_ir::scalar`]
//! defines. Those on floats are in [`float`](super::float).
//!
//! Where LLVM's own instruction is undefined for some operands, those are kept from reaching it.

use spirula_ir::scalar::Operation::{self, *};
use spirula_ir::scalar::Width;
use spirula_lanes::operands::Select;
use spirula_lanes::{Stmt, StmtKind};
use spirula_runtime::VectorLevel;

use super::{Emitter, element, float};
use crate::ir::{Element, IrValue, IrWriter};

/// How an operation on integers is spelt.
enum Spelling {
    Instruction(&'static str),
    /// An instruction whose second operand is taken modulo the width.
    Shift(&'static str),
    Comparison(&'static str),
    Intrinsic(&'static str),
    /// An intrinsic with a flag that would allow poison.
    FlaggedIntrinsic(&'static str),
}

/// The spelling of an operation that is a single instruction, or nearly.
fn spelling(operation: Operation) -> Option<Spelling> {
    Some(match operation {
        And => Spelling::Instruction("and"),
        Or => Spelling::Instruction("or"),
        Xor => Spelling::Instruction("xor"),
        Add => Spelling::Instruction("add"),
        Sub => Spelling::Instruction("sub"),
        Mul => Spelling::Instruction("mul"),
        Shl => Spelling::Shift("shl"),
        Shr => Spelling::Shift("lshr"),
        Sar => Spelling::Shift("ashr"),
        Eq => Spelling::Comparison("eq"),
        Ne => Spelling::Comparison("ne"),
        ULt => Spelling::Comparison("ult"),
        ULe => Spelling::Comparison("ule"),
        SLt => Spelling::Comparison("slt"),
        SLe => Spelling::Comparison("sle"),
        UMin => Spelling::Intrinsic("umin"),
        UMax => Spelling::Intrinsic("umax"),
        SMin => Spelling::Intrinsic("smin"),
        SMax => Spelling::Intrinsic("smax"),
        CountOnes => Spelling::Intrinsic("ctpop"),
        Reverse => Spelling::Intrinsic("bitreverse"),
        Abs => Spelling::FlaggedIntrinsic("abs"),
        LeadingZeros => Spelling::FlaggedIntrinsic("ctlz"),
        _ => return None,
    })
}

/// An operation with its operands, which all have one type.
pub(super) struct Application<'a> {
    pub operation: Operation,
    /// The width of the result.
    pub to: Width,
    pub args: &'a [IrValue],
    /// The bits of the last operand, if that is a constant.
    pub last_constant: Option<u64>,
    pub level: VectorLevel,
}

impl Application<'_> {
    pub fn emit(&self, ir: &mut IrWriter) -> IrValue {
        let a = &self.args[0];
        let b = &self.args[self.args.len() - 1];
        let to = element(self.to);
        if let Some(spelling) = spelling(self.operation) {
            return match spelling {
                Spelling::Instruction(opcode) => ir.binary(opcode, a, b),
                Spelling::Shift(opcode) => {
                    let count = ir.and(b, u64::from(a.ty.element.bits() - 1));
                    ir.binary(opcode, a, &count)
                }
                Spelling::Comparison(predicate) => ir.compare(predicate, a, b),
                Spelling::Intrinsic(name) => ir.intrinsic(name, &[a, b][..self.args.len()]),
                Spelling::FlaggedIntrinsic(name) => ir.total_intrinsic(name, a),
            };
        }
        match self.operation {
            Not => ir.not(a),
            Neg => ir.sub(&a.ty.int(0), a),
            Rotate => ir.intrinsic("fshl", &[a, a, b]),
            UResize => ir.resize("zext", a, to),
            SResize => ir.resize("sext", a, to),
            UMulHigh => high_product(ir, "zext", a, b),
            SMulHigh => high_product(ir, "sext", a, b),
            UDiv | SDiv => self.quotient(ir, a, b),
            URem | SRem | SMod => self.remainder(ir, a, b),
            _ => self.emit_float(ir),
        }
    }

    /// Division by zero gives all ones, and the least integer divided by -1 gives itself.
    fn quotient(&self, ir: &mut IrWriter, a: &IrValue, b: &IrValue) -> IrValue {
        let is_signed = !matches!(self.operation, UDiv | URem);
        let all_ones = self.to.mask();
        let is_harmless = |divisor: u64| divisor != 0 && !(is_signed && divisor == all_ones);
        if self.last_constant.is_some_and(is_harmless) {
            return ir.binary(if is_signed { "sdiv" } else { "udiv" }, a, b);
        }
        let quotient = if is_signed {
            let dividend = ir.total_intrinsic("abs", a);
            let divisor = ir.total_intrinsic("abs", b);
            let magnitude = unsigned_quotient(ir, &dividend, &divisor);
            let signs = ir.xor(a, b);
            let negated = ir.sub(&a.ty.int(0), &magnitude);
            let is_negative = ir.compare("slt", &signs, 0);
            ir.select(&is_negative, &negated, &magnitude)
        } else {
            unsigned_quotient(ir, a, b)
        };
        let has_divisor = ir.compare("ne", b, 0);
        ir.select(&has_divisor, &quotient, all_ones)
    }

    fn remainder(&self, ir: &mut IrWriter, a: &IrValue, b: &IrValue) -> IrValue {
        let quotient = self.quotient(ir, a, b);
        let multiple = ir.mul(&quotient, b);
        let remainder = ir.sub(a, &multiple);
        if self.operation != SMod {
            return remainder;
        }
        // A modulus has the sign of the divisor.
        let signs = ir.xor(&remainder, b);
        let adjusted = ir.add(&remainder, b);
        let signs_differ = ir.compare("slt", &signs, 0);
        let is_not_zero = ir.compare("ne", &remainder, 0);
        let has_wrong_sign = ir.and(&signs_differ, &is_not_zero);
        ir.select(&has_wrong_sign, &adjusted, &remainder)
    }
}

/// The high half of a product. `extension` is `zext` or `sext`.
fn high_product(ir: &mut IrWriter, extension: &str, a: &IrValue, b: &IrValue) -> IrValue {
    let narrow = a.ty.element;
    let wide = Element::Int(2 * narrow.bits());
    let a = ir.cast(extension, a, wide);
    let b = ir.cast(extension, b, wide);
    let product = ir.mul(&a, &b);
    let high = ir.lshr(&product, u64::from(narrow.bits()));
    ir.trunc(&high, narrow)
}

/// An unsigned division, with a divisor of zero taken for one.
fn unsigned_quotient(ir: &mut IrWriter, dividend: &IrValue, divisor: &IrValue) -> IrValue {
    let divisor = ir.intrinsic("umax", &[divisor, &divisor.ty.int(1)]);
    let element = dividend.ty.element;
    if dividend.is_scalar() || element.bits() > 32 {
        return ir.udiv(dividend, &divisor);
    }
    // No processor divides vectors of integers, but up to 32 bits a double does it exactly.
    let dividend = ir.cast("uitofp", dividend, Element::Float(64));
    let divisor = ir.cast("uitofp", &divisor, Element::Float(64));
    let quotient = ir.fdiv(&dividend, &divisor);
    ir.cast("fptoui", &quotient, element)
}

impl Emitter<'_> {
    /// An operation of two operands, with a result of their width.
    pub(super) fn combine(
        &mut self,
        operation: Operation,
        width: Width,
        a: &IrValue,
        b: &IrValue,
    ) -> IrValue {
        let application = Application {
            operation,
            to: width,
            args: &[a.clone(), b.clone()],
            last_constant: None,
            level: self.facts.level,
        };
        application.emit(&mut self.ir)
    }

    /// Applies an operation to each part of the operands.
    pub(super) fn compute(&mut self, stmt: &Stmt, operation: Operation) {
        let program = self.facts.program;
        let result = stmt.results[0];
        let operands: Vec<Vec<IrValue>> = stmt
            .args
            .iter()
            .map(|&arg| self.parts_like(arg, result))
            .collect();
        let mut parts = Vec::new();
        for part in 0..self.facts.part_count(result) {
            let args: Vec<IrValue> = operands.iter().map(|parts| parts[part].clone()).collect();
            let application = Application {
                operation,
                to: program.width(result),
                args: &args,
                last_constant: program.constant(stmt.args[stmt.args.len() - 1]),
                level: self.facts.level,
            };
            parts.push(application.emit(&mut self.ir));
        }
        self.set_parts(result, parts);
    }

    pub(super) fn select(&mut self, stmt: &Stmt) {
        let operands = Select::of(stmt);
        let result = stmt.results[0];
        let condition = self.get(operands.condition);
        let true_parts = self.parts_like(operands.if_true, result);
        let false_parts = self.parts_like(operands.if_false, result);
        let is_extremum = self.picks_a_compared_float(&operands);
        let mut parts = Vec::new();
        for (if_true, if_false) in true_parts.iter().zip(&false_parts) {
            parts.push(if is_extremum {
                float::select(&mut self.ir, &condition, if_true, if_false)
            } else {
                self.ir.select(&condition, if_true, if_false)
            });
        }
        self.set_parts(result, parts);
    }

    /// Whether a selection is between the two floats that its condition compares.
    fn picks_a_compared_float(&self, select: &Select) -> bool {
        let Some(position) = self.facts.outline.definition(select.condition) else {
            return false;
        };
        let comparison = &self.facts.program.code()[position];
        let choices = [select.if_true, select.if_false];
        comparison.kind == StmtKind::Compute(FLt)
            && comparison.args.iter().all(|arg| choices.contains(arg))
    }
}
