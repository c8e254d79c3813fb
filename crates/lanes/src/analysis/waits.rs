//! The loops that may be waiting for another subgroup or workgroup, and so must let others run.
//!
//! A loop may wait if something that it reads atomically, or from volatile or coherent memory, can decide one of its
//! jumps. A value that goes to private or workgroup memory is not followed there, but assumed to.

use super::Outline;
use crate::{Program, Space, Stmt, StmtKind};

/// For each loop of the outline, whether it may wait.
pub fn waiting_loops(program: &Program, outline: &Outline) -> Vec<bool> {
    // Nothing promises that one vertex or fragment runs while another waits, and fragments must end in order.
    if program.is_graphics() {
        return vec![false; outline.loops.len()];
    }
    // For each value, the position of the latest watched read that it depends on.
    let mut reads: Vec<Option<usize>> = vec![None; program.values.len()];
    let is_watched = |stmt: &Stmt| stmt.kind.access().is_some_and(|access| access.watched);
    let last = program.code.iter().rposition(is_watched);
    outline.settle(|at, assume_worst| {
        let stmt = &program.code[at];
        let own = if assume_worst && stmt.kind == StmtKind::Loop {
            last
        } else {
            is_watched(stmt).then_some(at)
        };
        let mut changed = false;
        for (n, result) in stmt.results.iter().enumerate() {
            let operands = if stmt.kind == StmtKind::Loop {
                &[][..]
            } else {
                &stmt.args
            };
            let sources = outline
                .incoming(program, at, n)
                .chain(operands.iter().copied());
            let latest = sources
                .map(|source| reads[source.index()])
                .fold(own, Option::max);
            changed |= std::mem::replace(&mut reads[result.index()], latest) != latest;
        }
        changed
    });
    let mut waits = vec![false; outline.loops.len()];
    for (at, stmt) in program.code.iter().enumerate() {
        let decisive = match stmt.kind {
            StmtKind::Jump(_) => &stmt.args[..1],
            StmtKind::Store(access)
                if matches!(access.space, Space::Private | Space::Workgroup) =>
            {
                &stmt.args
            }
            _ => continue,
        };
        let Some(read) = decisive.iter().filter_map(|arg| reads[arg.index()]).max() else {
            continue;
        };
        let around =
            std::iter::successors(outline.loop_at(at), |&index| outline.loops[index].parent);
        around
            .filter(|&index| outline.loops[index].start < read)
            .for_each(|index| waits[index] = true);
    }
    waits
}
