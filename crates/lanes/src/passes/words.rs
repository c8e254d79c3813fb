//! Makes an index into private memory count words, where it counted bytes and is always a multiple
//! of four.
//!
//! The engines interleave the private words of their lanes, and have vector code only for accesses
//! that they can see to be aligned. A kernel's pointer that has gone round a loop counts bytes.

use spirula_ir::scalar::Operation;

use super::copier::Copier;
use crate::analysis::Outline;
use crate::operands::Select;
use crate::{Access, Program, Space, StmtKind, lane};

pub(super) fn run(program: &mut Program) {
    let mut copier = Copier::new(program);
    let zeros = trailing_zeros(&copier.old, &copier.outline);
    for position in 0..copier.old.code.len() {
        let stmt = &copier.old.code[position];
        let mut kind = stmt.kind;
        if let StmtKind::Load(access) | StmtKind::Store(access) = &mut kind
            && access.space == Space::Private
            && access.scale == 1
            && zeros[stmt.address().index.index()] >= 2
        {
            access.scale = 4;
            let stmt = stmt.clone();
            let mut args = copier.args(&stmt);
            copier.builder.site = stmt.site;
            args[Access::INDEX] = lane!(copier.builder, Shr({ args[Access::INDEX] }, 2));
            copier.replace(&stmt, kind, &args);
        } else {
            copier.copy(position);
        }
    }
    *program = copier.builder.finish();
}

/// For each value, how many of its low bits are always zero.
fn trailing_zeros(program: &Program, outline: &Outline) -> Vec<u32> {
    use Operation::*;
    let initial = |value| program.constant(value).map_or(64, u64::trailing_zeros);
    let mut zeros: Vec<u32> = program.values().map(initial).collect();
    outline.fixed_point(|position, widen| {
        let stmt = &program.code[position];
        let mut changed = false;
        for (index, &result) in stmt.results.iter().enumerate() {
            let of_operand = |n: usize| zeros[stmt.args[n].index()];
            let found = match stmt.kind {
                StmtKind::Loop if widen => 0,
                StmtKind::Label(_) | StmtKind::Loop => {
                    let incoming = outline.incoming(program, position, index);
                    incoming
                        .map(|value| zeros[value.index()])
                        .min()
                        .unwrap_or(0)
                }
                StmtKind::Compute(Add | Sub | Or) => of_operand(0).min(of_operand(1)),
                StmtKind::Compute(UResize | SResize | Neg) => of_operand(0),
                StmtKind::Compute(Mul) => of_operand(0) + of_operand(1),
                StmtKind::Compute(Shl) => {
                    let count = program.constant(stmt.args[1]).unwrap_or(0);
                    of_operand(0) + count as u32 % program.width(result).bits()
                }
                StmtKind::Select => {
                    let choices = Select::read(of_operand);
                    choices.if_true.min(choices.if_false)
                }
                _ => 0,
            };
            if found < zeros[result.index()] {
                zeros[result.index()] = found;
                changed = true;
            }
        }
        changed
    });
    zeros
}
