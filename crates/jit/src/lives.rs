//! Over which positions each value is needed.

use std::ops::RangeInclusive;

use spirula_lanes::analysis::Outline;
use spirula_lanes::{Program, Stmt, StmtKind, Value};

/// For the position of each label, the last position that every way to it passes before any jump to it. Its parameters
/// and its waiting lanes start afresh there, so that LLVM does not carry their old values around the loops outside.
pub(crate) fn label_starts(program: &Program, outline: &Outline) -> Vec<usize> {
    let mut starts = vec![0; program.code().len()];
    let mut spans = Vec::<(usize, usize)>::new();
    for (at, stmt) in program.code().iter().enumerate() {
        let StmtKind::Label(label) = stmt.kind else {
            continue;
        };
        let mut start = outline.label(label).opens;
        while let Some((earlier, _)) = spans.pop_if(|&mut (_, end)| end > start) {
            start = start.min(earlier);
        }
        spans.push((start, at));
        starts[at] = start;
    }
    starts
}

/// By value: from its first write to its last read. A constant has no life. `also_read` gives the
/// values that the code for a statement reads beside its operands.
pub(crate) fn lives(
    program: &Program,
    outline: &Outline,
    also_read: impl Fn(&Stmt) -> Vec<Value>,
) -> Vec<Option<RangeInclusive<usize>>> {
    let starts = label_starts(program, outline);
    let mut lives = vec![None; program.values().len()];
    for (at, stmt) in program.code().iter().enumerate() {
        for arg in stmt.args.iter().copied().chain(also_read(stmt)) {
            if let Some(definition) = outline.definition(arg)
                && let Some(life) = &mut lives[arg.index()]
            {
                let life: &mut RangeInclusive<usize> = life;
                let end = outline.rereading_loop_end(definition, at).unwrap_or(at);
                *life = *life.start()..=end.max(*life.end());
            }
        }
        let life = match (stmt.kind, outline.loops_around(at).next()) {
            (StmtKind::Label(_), _) => starts[at]..=at,
            (StmtKind::Loop, Some(info)) => at..=info.end,
            _ => at..=at,
        };
        stmt.results
            .iter()
            .for_each(|result| lives[result.index()] = Some(life.clone()));
    }
    lives
}

/// The greatest total `weight` of the values that are alive at one position.
pub(crate) fn most_at_once(
    program: &Program,
    outline: &Outline,
    weight: impl Fn(Value) -> usize,
) -> usize {
    let mut changes = vec![0; program.code().len()];
    for (value, life) in program
        .values()
        .zip(lives(program, outline, |_| Vec::new()))
        .filter_map(|(value, life)| Some((value, life?)))
    {
        changes[*life.start()] += weight(value) as isize;
        changes[*life.end()] -= weight(value) as isize;
    }
    let totals = changes.into_iter().scan(0, |total, change| {
        *total += change;
        Some(*total as usize)
    });
    totals.max().unwrap_or(0)
}
