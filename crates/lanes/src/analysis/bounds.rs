//! An upper bound for each value, as an unsigned number: a simple range analysis.
//!
//! The builder folds comparisons and masks by these bounds, and the JIT drops the bounds test of an
//! access whose index cannot reach the end of its allocation. A bound follows from the operations
//! alone. Branches are not looked at, and parameters and loaded values may be anything.

use spirula_ir::scalar::{Operation, Width};

use crate::operands::Select;
use crate::{Input, Program, StmtKind, Value};

/// Works out the bounds of a valid program that the builder did not make.
pub(crate) fn compute_all(program: &mut Program) {
    let of_leaf = |value| {
        program
            .constant(value)
            .unwrap_or(program.width(value).mask())
    };
    program.bounds = program.values().map(of_leaf).collect();
    for position in 0..program.code.len() {
        let stmt = &program.code[position];
        if let [result] = stmt.results[..] {
            let bound = of_result(program, stmt.kind, program.width(result), &stmt.args);
            program.bounds[result.index()] = bound;
        }
    }
}

/// A number that a statement's result cannot exceed, given the program's bounds for its operands.
pub(crate) fn of_result(program: &Program, kind: StmtKind, width: Width, args: &[Value]) -> u64 {
    let bound = match kind {
        StmtKind::Input(Input::Local(axis)) => {
            Some(u64::from(program.workgroup_size[usize::from(axis)] - 1))
        }
        StmtKind::Input(Input::Subgroup) => Some(u64::from(
            (program.invocations() - 1) / program.subgroup_size,
        )),
        StmtKind::Select => {
            let bounds = Select::read(|position| program.upper_bound(args[position]));
            Some(bounds.if_true.max(bounds.if_false))
        }
        StmtKind::Compute(operation) => of_operation(program, operation, args),
        _ => None,
    };
    // An operation whose bound does not fit may wrap around, and so give any value.
    bound.map_or(width.mask(), |bound| bound.min(width.mask()))
}

fn of_operation(program: &Program, operation: Operation, args: &[Value]) -> Option<u64> {
    let left = program.upper_bound(args[0]);
    let right = program.upper_bound(args[args.len() - 1]);
    let constant = program.constant(args[args.len() - 1]);
    let bits = u64::from(program.width(args[0]).bits());
    let shift = constant.filter(|&count| count < bits);
    match operation {
        Operation::UResize => Some(left),
        // The remainder of a division by zero is the dividend.
        Operation::URem => constant.map_or(Some(left), |divisor| divisor.checked_sub(1)),
        Operation::UDiv => left.checked_div(constant?),
        Operation::And | Operation::UMin => Some(left.min(right)),
        Operation::Or | Operation::Xor | Operation::UMax => {
            u64::MAX.checked_shr((left | right).leading_zeros())
        }
        Operation::Add => left.checked_add(right),
        Operation::Mul => left.checked_mul(right),
        Operation::Shl => left.checked_mul(1 << shift?),
        Operation::Shr => Some(left >> shift.unwrap_or(0)),
        _ => None,
    }
}
