//! Gives each value a register, by a linear scan.
//!
//! Lanes that wait still need their values while others run, so a value lives over every position from its definition to
//! its last use, and to the end of any loop that uses it without defining it. A label's parameters live from the first
//! position at which lanes may wait there.

use spirula_ir::scalar::Width;
use spirula_lanes::{StmtKind, Value};

use super::Facts;
use super::plan::{Plan, When};
use crate::registers::{Reg, Slots};

pub(super) struct Allocation {
    pub slots: Slots,
    /// By value. A constant that nothing reads has none.
    pub registers: Vec<Option<Reg>>,
    /// By width and by whether it is varying, a register for breaking a cycle of copies.
    pub spare: [[Reg; 2]; 5],
}

const WIDTHS: [Width; 5] = [Width::Bool, Width::W8, Width::W16, Width::W32, Width::W64];

/// The first and last moments of a value. The statement at a position reads at twice that, and has written at one more.
#[derive(Clone, Copy)]
struct Life {
    start: usize,
    end: usize,
}

fn lives(facts: &Facts<'_>, plan: &Plan) -> Vec<Option<Life>> {
    let code = facts.program.code();
    let outline = &facts.outline;
    let mut lives: Vec<Option<Life>> = vec![None; facts.program.values().len()];
    for (at, (stmt, step)) in code
        .iter()
        .zip(&plan.0)
        .enumerate()
        .filter(|(_, (_, step))| step.when != When::Never)
    {
        for arg in step.reads() {
            let Some(definition) = outline
                .definition(arg)
                .filter(|&it| plan.0[it].when == When::InPlace)
            else {
                lives[arg.index()] = Some(Life {
                    start: 0,
                    end: usize::MAX,
                });
                continue;
            };
            let last = outline
                .rereading_loop_end(definition, at)
                .map_or(2 * at, |end| 2 * end + 1);
            lives[arg.index()]
                .iter_mut()
                .for_each(|life| life.end = life.end.max(last));
        }
        let life = match stmt.kind {
            _ if step.when == When::Once => Life {
                start: 0,
                end: usize::MAX,
            },
            StmtKind::Label(label) => Life {
                start: 2 * outline.label(label).opens,
                end: 2 * at + 1,
            },
            // These read a chunk before they write it, so the result may take an operand's place.
            StmtKind::Compute(_) | StmtKind::Select => Life {
                start: 2 * at + 1,
                end: 2 * at + 1,
            },
            _ => Life {
                start: 2 * at,
                end: 2 * at + 1,
            },
        };
        stmt.results
            .iter()
            .for_each(|result| lives[result.index()] = Some(life));
    }
    lives
}

pub(super) fn allocate(facts: &Facts<'_>, plan: &Plan) -> Option<Allocation> {
    let program = facts.program;
    let mut lives = lives(facts, plan);
    let class = |value: Value| {
        (
            program.width(value) as usize,
            usize::from(facts.is_varying(value)),
        )
    };

    // A loop's parameter is written at its end. Once it is dead, its register goes to its next value, and to the values
    // that pass their registers on to that one.
    let mut sharing = Vec::new();
    for info in facts.outline.loops.iter().rev() {
        for (&parameter, &next) in program.code()[info.start]
            .results
            .iter()
            .zip(&plan.0[info.end].args)
        {
            let own = lives[parameter.index()].expect("a parameter has a definition");
            let mut take = |value: Value, before: usize| {
                let at = facts
                    .outline
                    .definition(value)
                    .filter(|&at| program.code()[at].kind != StmtKind::Loop)?;
                let fits = |life: &mut Life| {
                    own.end < life.start && life.end < before && class(value) == class(parameter)
                };
                let life = lives[value.index()].take_if(fits)?;
                sharing.push((value, parameter));
                Some((at, life.start))
            };
            let mut last = take(next, usize::MAX);
            while let Some((at, start)) = last {
                last = plan.0[at].args.iter().find_map(|&arg| take(arg, start));
            }
            lives[parameter.index()] = Some(Life {
                end: 2 * info.end + 1,
                ..own
            });
        }
    }

    let mut events = Vec::from_iter(program.values().zip(lives).flat_map(|(value, life)| {
        life.into_iter()
            .flat_map(move |life| [(life.start, false, value), (life.end, true, value)])
    }));
    events.sort_unstable();
    let mut slots = Slots::new(facts.shape.chunks());
    let mut registers = vec![None; program.values().len()];
    let mut free: [[Vec<Reg>; 2]; 5] = Default::default();
    for (_, ends, value) in events {
        let (width, varying) = class(value);
        match ends {
            true => free[width][varying].extend(registers[value.index()]),
            false => {
                registers[value.index()] = Some(
                    free[width][varying]
                        .pop()
                        .or_else(|| slots.add(WIDTHS[width], varying == 1))?,
                )
            }
        }
    }
    sharing
        .into_iter()
        .for_each(|(next, parameter)| registers[next.index()] = registers[parameter.index()]);
    let mut spare = [[Reg::default(); 2]; 5];
    for (width, varying) in (0..WIDTHS.len()).flat_map(|width| [(width, 0), (width, 1)]) {
        if !free[width][varying].is_empty() {
            spare[width][varying] = slots.add(WIDTHS[width], varying == 1)?;
        }
    }
    Some(Allocation {
        slots,
        registers,
        spare,
    })
}
