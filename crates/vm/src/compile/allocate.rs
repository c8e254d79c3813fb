//! Gives each value a register, by a linear scan of the live ranges.
//!
//! Registers are memory, so there is no spilling. Reusing them keeps a batch in the cache.

use std::collections::HashMap;

use spirula_lanes::analysis::{LiveRange, Liveness, LoopInfo, ProgramPoint};
use spirula_lanes::{StmtKind, Value};

use super::Facts;
use super::plan::{Planned, When};
use crate::registers::{Reg, RegisterClass, RegisterLayout};

/// The register of each value.
pub(super) struct Assignment {
    pub layout: RegisterLayout,
    /// By value. One that no instruction reads or writes has none.
    pub registers: Vec<Option<Reg>>,
    /// For each class in use, a register for breaking a cycle of copies.
    pub spares: HashMap<RegisterClass, Reg>,
}

/// A value that is kept in the register of a loop's parameter.
struct Coalesced {
    value: Value,
    parameter: Value,
}

/// At one point, ranges start before others end, so that those never share a register.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Boundary {
    Start,
    End,
}

/// Returns `None` if the registers would take more bytes than can be addressed.
pub(super) fn allocate(facts: &Facts<'_>, plan: &[Planned]) -> Option<Assignment> {
    let mut ranges = live_ranges(facts, plan);
    let mut coalesced = Vec::new();
    for info in facts.outline.loops.iter().rev() {
        coalesce(facts, plan, info, &mut ranges, &mut coalesced);
    }

    let mut boundaries = Vec::new();
    for (value, range) in facts.program.values().zip(ranges) {
        if let Some(range) = range {
            boundaries.push((range.start, Boundary::Start, value));
            boundaries.push((range.end, Boundary::End, value));
        }
    }
    boundaries.sort_unstable();

    let mut layout = RegisterLayout::new(facts.shape.chunks());
    let mut registers = vec![None; facts.program.values().len()];
    // There are only ten classes, so they are kept in a list.
    let mut free_lists: Vec<(RegisterClass, Vec<Reg>)> = Vec::new();
    for (_, boundary, value) in boundaries {
        let class = facts.class_of(value);
        let known = free_lists.iter().position(|(other, _)| *other == class);
        let list = known.unwrap_or_else(|| {
            free_lists.push((class, Vec::new()));
            free_lists.len() - 1
        });
        let (_, free) = &mut free_lists[list];
        let register = &mut registers[value.index()];
        match boundary {
            Boundary::Start => *register = Some(free.pop().or_else(|| layout.add(class))?),
            Boundary::End => free.extend(*register),
        }
    }
    for Coalesced { value, parameter } in coalesced {
        registers[value.index()] = registers[parameter.index()];
    }

    let mut spares = HashMap::new();
    for (class, _) in free_lists {
        spares.insert(class, layout.add(class)?);
    }
    Some(Assignment {
        layout,
        registers,
        spares,
    })
}

/// By value, the range over which it needs a register.
fn live_ranges(facts: &Facts<'_>, plan: &[Planned]) -> Vec<Option<LiveRange>> {
    let program = facts.program;
    let liveness = Liveness::with_reads(program, &facts.outline, |position| plan[position].reads());
    let mut ranges = vec![None; program.values().len()];
    for (position, (stmt, planned)) in program.code().iter().zip(plan).enumerate() {
        for constant in planned
            .reads()
            .filter(|&arg| program.constant(arg).is_some())
        {
            ranges[constant.index()] = Some(LiveRange::ALWAYS);
        }
        for &result in &stmt.results {
            ranges[result.index()] = match (planned.when, stmt.kind) {
                (When::Never, _) => None,
                (When::Once, _) => Some(LiveRange::ALWAYS),
                // These read a chunk before they write it, so they may overwrite an operand.
                (When::InPlace, StmtKind::Compute(_) | StmtKind::Select) => {
                    let start = ProgramPoint::after(position);
                    liveness
                        .of(result)
                        .map(|range| LiveRange { start, ..range })
                }
                (When::InPlace, _) => liveness.of(result),
            };
        }
    }
    ranges
}

/// Saves the copies at the end of a loop, where it can.
///
/// A parameter keeps its register until the loop's end, where it is given its next value. Once the
/// parameter itself is dead, that value can be computed straight into the register, and so can a
/// chain of operands that each die where the next is computed. In `x = (x * 5) + 1`, both results
/// go in the register of `x`.
fn coalesce(
    facts: &Facts<'_>,
    plan: &[Planned],
    info: &LoopInfo,
    ranges: &mut [Option<LiveRange>],
    coalesced: &mut Vec<Coalesced>,
) {
    let code = facts.program.code();
    for (&parameter, &next) in code[info.start].results.iter().zip(&plan[info.end].args) {
        let parameter_range = ranges[parameter.index()].expect("a parameter has a definition");
        let mut candidates = std::slice::from_ref(&next);
        // The point from which the register is already taken by a later value of the chain.
        let mut taken_from = LiveRange::ALWAYS.end;
        loop {
            let found = candidates.iter().find_map(|&value| {
                let definition = facts.outline.definition(value)?;
                let range = ranges[value.index()]?;
                let fits = parameter_range.end < range.start
                    && range.end < taken_from
                    && code[definition].kind != StmtKind::Loop
                    && facts.class_of(value) == facts.class_of(parameter);
                fits.then_some((value, definition, range))
            });
            let Some((value, definition, range)) = found else {
                break;
            };
            ranges[value.index()] = None;
            coalesced.push(Coalesced { value, parameter });
            candidates = &plan[definition].args;
            taken_from = range.start;
        }
        ranges[parameter.index()] = Some(LiveRange {
            end: ProgramPoint::after(info.end),
            ..parameter_range
        });
    }
}
