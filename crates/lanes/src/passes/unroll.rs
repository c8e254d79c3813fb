//! Complete loop unrolling.
//!
//! A loop's trip count is found by running its body on the values that are constant. The body is
//! then copied that many times through the builder, whose folding removes the exit tests.

use rustc_hash::FxHashMap;

use super::copier::Copier;
use crate::analysis::{LoopInfo, Outline};
use crate::{Program, Space, Stmt, StmtKind, Value};

/// The statements that any loop may grow to.
const LOOP_BUDGET: usize = 640;
/// The same for a loop that indexes a private array, which unrolling may turn into values.
const ARRAY_LOOP_BUDGET: usize = 8192;
/// Past this many statements a program grows no more.
const PROGRAM_BUDGET: usize = 100_000;

/// Returns whether any loop was unrolled.
pub(super) fn run(program: &mut Program) -> bool {
    let counts = choose_loops(program);
    let mut copier = Copier::new(program);
    let mut position = 0;
    while position < copier.old.code.len() {
        if let Some(index) = copier.outline.loop_at(position)
            && let Some(count) = counts[index]
        {
            copy_iterations(&mut copier, index, count);
            position = copier.outline.loops[index].end;
        } else {
            copier.copy(position);
        }
        position += 1;
    }
    *program = copier.builder.finish();
    counts.iter().any(Option::is_some)
}

fn copy_iterations(copier: &mut Copier, loop_index: usize, count: usize) {
    let LoopInfo { start, end, .. } = copier.outline.loops[loop_index];
    let top = copier.old.code[start].clone();
    let bottom = copier.old.code[end].clone();
    for iteration in 0..count {
        let values = copier.args(if iteration == 0 { &top } else { &bottom });
        copier.bind(&top.results, &values);
        for position in start + 1..end {
            copier.copy(position);
        }
    }
    debug_assert!(!copier.builder.is_reachable());
}

/// For each loop that is to be unrolled, its trip count. Inner loops go first, and a loop around
/// one that is unrolled waits for the next round.
fn choose_loops(program: &Program) -> Vec<Option<usize>> {
    let outline = Outline::new(program);
    let mut counts = vec![None; outline.loops.len()];
    let mut holds_unrolled = vec![false; outline.loops.len()];
    let mut room = PROGRAM_BUDGET.saturating_sub(program.code.len());
    for (index, info) in outline.loops.iter().enumerate().rev() {
        let body = &program.code[info.start..info.end];
        let stays_rolled = program.rolled_loops.binary_search(&body[0].site).is_ok();
        if !holds_unrolled[index] && !stays_rolled && body.len() <= ARRAY_LOOP_BUDGET {
            let budget = if body.iter().any(|stmt| indexes_private_array(program, stmt)) {
                ARRAY_LOOP_BUDGET
            } else {
                LOOP_BUDGET
            };
            counts[index] = trip_count(program, &outline, info, budget.min(room) / body.len());
            room = room.saturating_sub(counts[index].unwrap_or(0) * body.len());
        }
        if let Some(parent) = info.parent {
            holds_unrolled[parent] |= holds_unrolled[index] || counts[index].is_some();
        }
    }
    counts
}

fn indexes_private_array(program: &Program, stmt: &Stmt) -> bool {
    stmt.kind.accesses(Space::Private) && program.constant(stmt.address().index).is_none()
}

/// How many iterations start before no lane reaches the loop's end, if it repeats at most
/// `max_repeats` times.
fn trip_count(
    program: &Program,
    outline: &Outline,
    info: &LoopInfo,
    max_repeats: usize,
) -> Option<usize> {
    let top = &program.code[info.start];
    let bottom = &program.code[info.end];
    let mut evaluator = ConstantEvaluator {
        program,
        known: FxHashMap::default(),
    };
    let mut parameters = evaluator.operands(top);
    for count in 1..=max_repeats + 1 {
        evaluator.known.clear();
        for (&parameter, &bits) in top.results.iter().zip(&parameters) {
            evaluator.known.extend(bits.map(|bits| (parameter, bits)));
        }
        if !evaluator.may_reach_end(outline, info) {
            return Some(count);
        }
        let next = evaluator.operands(bottom);
        if next == parameters {
            // Every later iteration would go the same way.
            break;
        }
        parameters = next;
    }
    None
}

/// Runs one iteration of a loop on the values that are known.
struct ConstantEvaluator<'p> {
    program: &'p Program,
    known: FxHashMap<Value, u64>,
}

impl ConstantEvaluator<'_> {
    fn bits(&self, value: Value) -> Option<u64> {
        let constant = self.program.constant(value);
        constant.or_else(|| self.known.get(&value).copied())
    }

    fn operands(&self, stmt: &Stmt) -> Vec<Option<u64>> {
        stmt.args.iter().map(|&arg| self.bits(arg)).collect()
    }

    fn may_reach_end(&mut self, outline: &Outline, info: &LoopInfo) -> bool {
        let mut is_reachable = true;
        let mut reachable_labels = Vec::new();
        for stmt in &self.program.code[info.start + 1..info.end] {
            match stmt.kind {
                StmtKind::Label(label) => is_reachable = reachable_labels.contains(&label),
                StmtKind::Repeat => is_reachable = false,
                StmtKind::Jump(label) if is_reachable => {
                    let condition = self.bits(stmt.condition());
                    if condition != Some(0) && outline.label(label).at < info.end {
                        reachable_labels.push(label);
                    }
                    is_reachable = condition != Some(1);
                }
                _ if is_reachable => {
                    if let Some(bits) = self.evaluate(stmt) {
                        self.known.insert(stmt.results[0], bits);
                    }
                }
                _ => {}
            }
        }
        is_reachable
    }

    /// The result of an operation whose operands are all known.
    fn evaluate(&self, stmt: &Stmt) -> Option<u64> {
        let StmtKind::Compute(operation) = stmt.kind else {
            return None;
        };
        let mut operands = [0; 3];
        for (operand, &arg) in operands.iter_mut().zip(&stmt.args) {
            *operand = self.bits(arg)?;
        }
        let from = self.program.width(stmt.args[0]);
        let to = self.program.width(stmt.results[0]);
        operation.evaluate(from, to, operands)
    }
}
