//! Removes the statements and parameters whose results nothing needs, and writes to private memory that is never read.

use crate::analysis::Outline;
use crate::{Backing, Program, Stmt, StmtKind, Values};

pub(super) fn prune(program: &mut Program) {
    let outline = Outline::new(program);
    let mut read = Vec::from_iter(
        program
            .regions
            .iter()
            .map(|it| it.escapes || !matches!(it.backing, Backing::Private(_))),
    );
    for stmt in program.code.iter().filter(|stmt| !stmt.results.is_empty()) {
        program
            .fixed_region(stmt)
            .into_iter()
            .for_each(|region| read[region] = true);
    }
    let has_effect = |stmt: &Stmt| match stmt.kind {
        StmtKind::Load(access) => access.observed,
        StmtKind::Store(_) => program.fixed_region(stmt).is_none_or(|region| read[region]),
        StmtKind::Clear(region) => read[region as usize],
        StmtKind::Subgroup(_) => false,
        kind => !kind.is_pure(),
    };
    let effects = Vec::from_iter(program.code.iter().map(has_effect));

    let mut live = vec![false; program.values.len()];
    let mut work = Vec::new();
    for (stmt, _) in program
        .code
        .iter()
        .zip(&effects)
        .filter(|(_, effect)| **effect)
    {
        match stmt.kind {
            StmtKind::Jump(_) => work.push(stmt.args[0]),
            StmtKind::Loop | StmtKind::Repeat => {}
            _ => work.extend(&stmt.args),
        }
    }
    let mut index = vec![0; program.values.len()];
    for stmt in &program.code {
        stmt.results
            .iter()
            .enumerate()
            .for_each(|(n, result)| index[result.index()] = n);
    }
    while let Some(value) = work.pop() {
        let Some(at) = outline
            .definition(value)
            .filter(|_| !std::mem::replace(&mut live[value.index()], true))
        else {
            continue;
        };
        match program.code[at].kind {
            StmtKind::Label(_) | StmtKind::Loop => {
                work.extend(outline.incoming(program, at, index[value.index()]))
            }
            _ => work.extend(&program.code[at].args),
        }
    }

    for at in 0..program.code.len() {
        let (senders, skipped) = match (program.code[at].kind, outline.loop_at(at)) {
            (StmtKind::Label(label), _) => (&outline.label(label).jumps[..], 1),
            (StmtKind::Loop, Some(index)) => (&[at, outline.loops[index].end][..], 0),
            _ => continue,
        };
        let parameters: Values = std::mem::take(&mut program.code[at].results);
        for &sender in senders {
            let mut keeps = std::iter::repeat_n(true, skipped)
                .chain(parameters.iter().map(|it| live[it.index()]));
            program.code[sender]
                .args
                .retain(|_| keeps.next() == Some(true));
        }
        program.code[at].results = parameters
            .into_iter()
            .filter(|parameter| live[parameter.index()])
            .collect();
    }
    let mut effects = effects.into_iter();
    program.code.retain(|stmt| {
        effects.next() == Some(true) || stmt.results.iter().any(|result| live[result.index()])
    });
    for (region, _) in program
        .regions
        .iter_mut()
        .zip(read)
        .filter(|(_, read)| !read)
    {
        region.backing = Backing::None;
    }
}
