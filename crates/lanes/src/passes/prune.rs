//! Dead code elimination: removes the statements and parameters whose results nothing needs, and
//! the private regions that nothing reads, with their writes.
//!
//! Liveness spreads backward from the statements that have an effect, so a value that only feeds
//! itself round a loop is dead too. Control flow is never removed.

use std::mem::{replace, take};

use crate::analysis::Outline;
use crate::{Backing, Program, Region, Stmt, StmtKind};

pub(super) fn run(program: &mut Program) {
    let outline = Outline::new(program);
    let is_read = read_regions(program);
    let has_effect = |stmt: &Stmt| match stmt.kind {
        StmtKind::Load(access) => access.observed,
        StmtKind::Store(_) => program
            .fixed_region(stmt)
            .is_none_or(|region| is_read[region]),
        StmtKind::Clear(region) => is_read[region as usize],
        StmtKind::Subgroup(_) => false,
        kind => !kind.is_pure(),
    };
    let effects: Vec<bool> = program.code.iter().map(has_effect).collect();
    let is_live = live_values(program, &outline, &effects);

    remove_dead_parameters(program, &outline, &is_live);
    let mut effects = effects.into_iter();
    program.code.retain(|stmt| {
        effects.next() == Some(true) || stmt.results.iter().any(|result| is_live[result.index()])
    });
    for (region, is_read) in program.regions.iter_mut().zip(is_read) {
        if !is_read {
            region.backing = Backing::None;
        }
    }
}

/// For each region, whether the program or anything outside it may read it.
fn read_regions(program: &Program) -> Vec<bool> {
    let is_exposed =
        |region: &Region| region.escapes || !matches!(region.backing, Backing::Private(_));
    let mut is_read: Vec<bool> = program.regions.iter().map(is_exposed).collect();
    for stmt in program.code.iter().filter(|stmt| !stmt.results.is_empty()) {
        if let Some(region) = program.fixed_region(stmt) {
            is_read[region] = true;
        }
    }
    is_read
}

/// For each value, whether some statement with an effect depends on it.
fn live_values(program: &Program, outline: &Outline, effects: &[bool]) -> Vec<bool> {
    let mut worklist = Vec::new();
    let mut index_among_results = vec![0; program.values.len()];
    for (stmt, &has_effect) in program.code.iter().zip(effects) {
        if has_effect {
            // A value that is passed on is needed only if its parameter is.
            worklist.extend_from_slice(&stmt.args[..stmt.first_passed()]);
        }
        for (index, result) in stmt.results.iter().enumerate() {
            index_among_results[result.index()] = index;
        }
    }
    let mut is_live = vec![false; program.values.len()];
    while let Some(value) = worklist.pop() {
        if replace(&mut is_live[value.index()], true) {
            continue;
        }
        let Some(position) = outline.definition(value) else {
            continue;
        };
        let stmt = &program.code[position];
        if stmt.kind.has_parameters() {
            let parameter = index_among_results[value.index()];
            worklist.extend(outline.incoming(program, position, parameter));
        } else {
            worklist.extend_from_slice(&stmt.args);
        }
    }
    is_live
}

fn remove_dead_parameters(program: &mut Program, outline: &Outline, is_live: &[bool]) {
    for position in 0..program.code.len() {
        let kind = program.code[position].kind;
        if !kind.has_parameters() {
            continue;
        }
        let mut parameters = take(&mut program.code[position].results);
        for sender in outline.senders(kind, position) {
            program.code[sender].retain_passed(|index| is_live[parameters[index].index()]);
        }
        parameters.retain(|parameter| is_live[parameter.index()]);
        program.code[position].results = parameters;
    }
}
