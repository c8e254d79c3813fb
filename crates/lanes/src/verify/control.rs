//! Checks the structure of the control flow: jumps go forward and never into a loop, nothing falls
//! into a label, loops nest, and each parameter is passed a value of its width.

use std::mem::take;

use super::{Stage, VerifyError, Violation, require};
use crate::{Program, Stmt, StmtKind};

/// What has been seen of a label.
#[derive(Clone, Default)]
struct LabelState {
    is_placed: bool,
    /// The positions of the jumps to it, until it is placed.
    jumps: Vec<usize>,
}

pub(super) fn check(program: &Program, stage: Stage) -> Result<(), VerifyError> {
    let code = &program.code;
    let error_at = |position| move |violation| VerifyError::at(program, position, violation);
    let mut labels = vec![LabelState::default(); program.label_count as usize];
    // The positions of the tops of the loops around this point.
    let mut open_loops: Vec<usize> = Vec::new();
    for (position, stmt) in code.iter().enumerate() {
        let here = error_at(position);
        if stage == Stage::Finished {
            check_is_simplified(program, position).map_err(here)?;
        }
        match stmt.kind {
            StmtKind::Jump(label) => {
                let state = &mut labels[label.index()];
                require(!state.is_placed, Violation::BackwardJump).map_err(here)?;
                state.jumps.push(position);
            }
            StmtKind::Label(label) => {
                let state = &mut labels[label.index()];
                require(!state.is_placed, Violation::LabelPlacedTwice)
                    .and(require(
                        !state.jumps.is_empty(),
                        Violation::LabelWithoutJump,
                    ))
                    .and(require(
                        !falls_into(program, position),
                        Violation::FallsIntoLabel,
                    ))
                    .map_err(here)?;
                state.is_placed = true;
                for jump in take(&mut state.jumps) {
                    let is_in_loop = open_loops.last().is_none_or(|&top| top < jump);
                    require(is_in_loop, Violation::JumpIntoLoop)
                        .and(check_passed(program, &code[jump], stmt))
                        .map_err(error_at(jump))?;
                }
            }
            StmtKind::Loop => {
                check_passed(program, stmt, stmt).map_err(here)?;
                open_loops.push(position);
            }
            StmtKind::Repeat => {
                let top = open_loops.pop();
                let top = top.ok_or_else(|| here(Violation::RepeatWithoutLoop))?;
                check_passed(program, stmt, &code[top]).map_err(here)?;
            }
            _ => {}
        }
    }
    if let Some(&top) = open_loops.last() {
        return Err(error_at(top)(Violation::LoopWithoutRepeat));
    }
    match labels.iter().find_map(|state| state.jumps.first()) {
        Some(&jump) => Err(error_at(jump)(Violation::LabelNeverPlaced)),
        None => Ok(()),
    }
}

/// Whether lanes may come to a position from the statement before it.
pub(super) fn falls_into(program: &Program, position: usize) -> bool {
    let Some(previous) = program.code[..position].last() else {
        return true;
    };
    match previous.kind {
        StmtKind::Jump(_) => program.constant(previous.condition()) != Some(1),
        StmtKind::Repeat => false,
        _ => true,
    }
}

/// The engines take any constant condition to be true, and run a statement only for some lanes.
fn check_is_simplified(program: &Program, position: usize) -> Result<(), Violation> {
    let stmt = &program.code[position];
    if let StmtKind::Jump(_) = stmt.kind {
        let is_never_taken = program.constant(stmt.condition()) == Some(0);
        require(
            !is_never_taken,
            Violation::NotForEngines("a jump that is never taken"),
        )?;
    }
    // A loop that every lane leaves in its first iteration still has its end.
    let needs_lanes = !matches!(stmt.kind, StmtKind::Label(_) | StmtKind::Repeat);
    let is_unreachable = needs_lanes && !falls_into(program, position);
    require(
        !is_unreachable,
        Violation::NotForEngines("unreachable code"),
    )
}

fn check_passed(program: &Program, sender: &Stmt, receiver: &Stmt) -> Result<(), Violation> {
    let expected = receiver.results.len();
    let found = sender.passed().len();
    require(
        found == expected,
        Violation::ParameterCount { expected, found },
    )?;
    for (parameter, &value) in sender.passed().iter().enumerate() {
        let expected = program.width(receiver.results[parameter]);
        let fits = program.width(value) == expected;
        require(
            fits,
            Violation::ParameterWidth {
                parameter,
                expected,
            },
        )?;
    }
    Ok(())
}
