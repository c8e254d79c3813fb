//! Loop-invariant code motion: moves each pure statement out of the loops in which none of its
//! operands change.
//!
//! Pure statements are total, so one may move even from a branch that no lane would have taken.

use std::mem::take;

use crate::{Program, Stmt, StmtKind};

pub(super) fn run(program: &mut Program) {
    // For each value, how many loops are around its definition once that has moved.
    let mut depths = vec![0; program.values.len()];
    // The code so far: at index 0 outside all loops, and then that of each loop that is open.
    let mut nest: Vec<Vec<Stmt>> = vec![Vec::new()];
    for stmt in take(&mut program.code) {
        let kind = stmt.kind;
        if kind == StmtKind::Loop {
            nest.push(Vec::new());
        }
        let mut depth = nest.len() - 1;
        if kind.is_pure() {
            let operand_depths = stmt.args.iter().map(|arg| depths[arg.index()]);
            depth = depth.min(operand_depths.max().unwrap_or(0));
        }
        for result in &stmt.results {
            depths[result.index()] = depth;
        }
        nest[depth].push(stmt);
        if kind == StmtKind::Repeat
            && let [.., outer, inner] = &mut nest[..]
        {
            outer.append(inner);
            nest.pop();
        }
    }
    program.code = nest.swap_remove(0);
}
