//! Chooses the loops to unroll completely, and finds their counts by running them on constants.

use rustc_hash::FxHashMap;

use crate::analysis::{LoopInfo, Outline};
use crate::{Access, Program, Space, Stmt, StmtKind, Value};

/// The statements that any loop may grow to.
const SMALL: usize = 640;
/// The same for a loop that indexes a private array, which unrolling may turn into values.
const WORTHWHILE: usize = 8192;
/// Past this many statements a program grows no more.
const PROGRAM: usize = 100_000;

/// For each loop, how many copies of its body to make; 0 to keep it. Inner loops go first.
pub(super) fn plan(program: &Program) -> Vec<usize> {
    let outline = Outline::new(program);
    let mut counts = vec![0; outline.loops.len()];
    let mut blocked = vec![false; outline.loops.len()];
    let mut room = PROGRAM.saturating_sub(program.code.len());
    let indexes_array = |stmt: &Stmt| {
        stmt.kind
            .access()
            .is_some_and(|access| access.space == Space::Private)
            && program.constant(stmt.args[Access::INDEX]).is_none()
    };
    for (index, info) in outline.loops.iter().enumerate().rev() {
        let body = &program.code[info.start..info.end];
        if !blocked[index]
            && body.len() <= WORTHWHILE
            && program.rolled_loops.binary_search(&body[0].site).is_err()
        {
            let budget = if body.iter().any(indexes_array) {
                WORTHWHILE
            } else {
                SMALL
            };
            counts[index] =
                count(program, &outline, info, budget.min(room) / body.len()).unwrap_or(0);
            room = room.saturating_sub(counts[index] * body.len());
        }
        if let Some(parent) = info.parent {
            blocked[parent] |= blocked[index] || counts[index] > 0;
        }
    }
    counts
}

/// The first iteration, from 1, whose end no lane reaches, if there are at most `limit` before it.
fn count(program: &Program, outline: &Outline, info: &LoopInfo, limit: usize) -> Option<usize> {
    let top = &program.code[info.start];
    let bottom = &program.code[info.end];
    let mut known = FxHashMap::<Value, u64>::default();
    let mut parameters = Vec::from_iter(top.args.iter().map(|&first| program.constant(first)));
    for iteration in 0..=limit {
        known.clear();
        known.extend(
            top.results
                .iter()
                .zip(&parameters)
                .filter_map(|(&parameter, &bits)| Some((parameter, bits?))),
        );
        // Lanes run here if `active`, and others wait at the labels in `awaited`.
        let mut active = true;
        let mut awaited = Vec::new();
        for stmt in &program.code[info.start + 1..info.end] {
            let bits = |n: usize| {
                stmt.args.get(n).map_or(Some(0), |arg| {
                    program.constant(*arg).or(known.get(arg).copied())
                })
            };
            match stmt.kind {
                StmtKind::Label(label) => active = awaited.contains(&label),
                StmtKind::Repeat => active = false,
                StmtKind::Jump(label) if active && bits(0) != Some(0) => {
                    awaited.extend((outline.label(label).at < info.end).then_some(label));
                    active = bits(0).is_none();
                }
                StmtKind::Compute(operation) if active => {
                    let from = program.width(stmt.args[0]);
                    let to = program.width(stmt.results[0]);
                    if let [Some(a), Some(b), Some(c)] = [0, 1, 2].map(bits) {
                        known.extend(
                            operation
                                .evaluate(from, to, [a, b, c])
                                .map(|bits| (stmt.results[0], bits)),
                        );
                    }
                }
                _ => {}
            }
        }
        if !active {
            return Some(iteration + 1);
        }
        let next = Vec::from_iter(
            bottom
                .args
                .iter()
                .map(|arg| program.constant(*arg).or(known.get(arg).copied())),
        );
        if std::mem::replace(&mut parameters, next) == parameters {
            break;
        }
    }
    None
}
