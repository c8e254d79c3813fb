//! Finds spin loops: those that may be waiting for another subgroup or workgroup, so that an engine
//! must let others run between their iterations.
//!
//! A loop may wait if something that it reads atomically, or from volatile or coherent memory, can
//! decide one of its jumps. A value that is stored to private or workgroup memory is not followed
//! there, but assumed to decide one.

use super::Outline;
use crate::{Program, Space, Stmt, StmtKind, Value};

/// For each loop of the outline, whether it may wait.
pub fn waiting_loops(program: &Program, outline: &Outline) -> Vec<bool> {
    let mut waits = vec![false; outline.loops.len()];
    // Nothing promises that one vertex or fragment runs while another waits, and fragments must
    // end in order.
    if program.is_graphics() {
        return waits;
    }
    let latest_reads = latest_watched_reads(program, outline);
    for (position, stmt) in program.code.iter().enumerate() {
        let deciding = deciding_operands(stmt).iter();
        let Some(read) = deciding.filter_map(|arg| latest_reads[arg.index()]).max() else {
            continue;
        };
        // A read before a loop's top is not made again by that loop.
        for index in outline.loop_indices_around(position) {
            waits[index] |= outline.loops[index].start < read;
        }
    }
    waits
}

/// The operands of a statement that may decide whether lanes leave a loop.
fn deciding_operands(stmt: &Stmt) -> &[Value] {
    match stmt.kind {
        StmtKind::Jump(_) => &stmt.args[..stmt.first_passed()],
        StmtKind::Store(access) if matches!(access.space, Space::Private | Space::Workgroup) => {
            &stmt.args
        }
        _ => &[],
    }
}

/// For each value, the position of the last [watched](crate::Access::watched) read that it depends
/// on.
fn latest_watched_reads(program: &Program, outline: &Outline) -> Vec<Option<usize>> {
    let is_watched = |stmt: &Stmt| stmt.kind.access().is_some_and(|access| access.watched);
    let last_of_all = program.code.iter().rposition(is_watched);
    let mut reads: Vec<Option<usize>> = vec![None; program.values.len()];
    outline.fixed_point(|position, widen| {
        let stmt = &program.code[position];
        let own = if widen && stmt.kind == StmtKind::Loop {
            last_of_all
        } else {
            is_watched(stmt).then_some(position)
        };
        let operands = &stmt.args[..stmt.first_passed()];
        let mut changed = false;
        for (index, result) in stmt.results.iter().enumerate() {
            let latest = outline
                .incoming(program, position, index)
                .chain(operands.iter().copied())
                .map(|source| reads[source.index()])
                .fold(own, Option::max);
            changed |= reads[result.index()] != latest;
            reads[result.index()] = latest;
        }
        changed
    });
    reads
}
