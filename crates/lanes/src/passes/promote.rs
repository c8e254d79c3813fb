//! Turns private memory into values, wherever every access to a region has a constant address.
//!
//! Parameters go at the iterated dominance frontier of each scalar's writes, and at the exits of each loop that writes
//! it, which keeps values inside their loops. Those that nothing reads are left for pruning.

use std::cell::RefCell;
use std::collections::BTreeMap;

use smallvec::smallvec;
use spirula_ir::scalar::Width;

use super::rebuild::COPY;
use super::segments::Segments;
use crate::analysis::Outline;
use crate::{Access, Backing, Def, Program, Space, Stmt, StmtKind, Value};

/// One scalar of a region that is promoted.
struct Slot {
    width: Width,
    /// What it holds before it is written.
    unwritten: Value,
    /// The positions that write or clear it.
    writes: Vec<usize>,
    /// Whether it is ever read with a jump or a label since its last write. If not, it needs no parameters.
    travels: bool,
}

/// The slots, and for each promoted region those at each offset.
struct Slots {
    all: Vec<Slot>,
    by_region: Vec<Option<BTreeMap<u64, usize>>>,
}

/// The byte that an unguarded access with a constant index starts at.
pub(super) fn constant_offset(program: &Program, stmt: &Stmt) -> Option<u64> {
    let access = stmt
        .kind
        .access()
        .filter(|_| program.constant(stmt.args[Access::GUARD]) == Some(1))?;
    Some(
        program.constant(stmt.args[Access::INDEX])? * u64::from(access.scale)
            + u64::from(access.offset),
    )
}

/// Whether some access to private memory has an allocation that is not known.
pub(super) fn has_wild_access(program: &Program) -> bool {
    let private = |stmt: &&Stmt| {
        stmt.kind
            .access()
            .is_some_and(|access| access.space == Space::Private)
    };
    program
        .code
        .iter()
        .filter(private)
        .any(|stmt| program.fixed_region(stmt).is_none())
}

impl Slots {
    fn find(program: &mut Program, keep_variables: bool) -> Self {
        let wild = has_wild_access(program);
        let candidate = |region: &crate::Region| {
            let pinned = (wild && region.escapes) || (keep_variables && region.variable.is_some());
            (matches!(region.backing, Backing::Private(_)) && !pinned)
                .then(BTreeMap::<u64, Width>::new)
        };
        let mut scalars = Vec::from_iter(program.regions.iter().map(candidate));
        for stmt in &program.code {
            let Some(region) = program.fixed_region(stmt) else {
                continue;
            };
            let Some(known) = &mut scalars[region] else {
                continue;
            };
            let Backing::Private(size) = &program.regions[region].backing else {
                continue;
            };
            let width = program.access_width(stmt);
            let fits = |&offset: &u64| {
                let end = offset + u64::from(width.bytes());
                let overlapped = known
                    .range(..end)
                    .next_back()
                    .filter(|(at, other)| *at + u64::from(other.bytes()) > offset);
                end <= u64::from(*size) && overlapped.is_none_or(|other| other == (&offset, &width))
            };
            match constant_offset(program, stmt)
                .filter(fits)
                .filter(|_| !matches!(stmt.kind, StmtKind::Atomic(..)))
            {
                Some(offset) => _ = known.insert(offset, width),
                None => scalars[region] = None,
            }
        }
        let mut slots = Self {
            all: Vec::new(),
            by_region: Vec::new(),
        };
        for (region, scalars) in scalars.into_iter().enumerate() {
            let tracked = program.checked && !program.regions[region].zeroed;
            let slot = |(offset, width)| {
                let unwritten = program.new_value(
                    width,
                    if tracked {
                        Def::Undefined(region as u32)
                    } else {
                        Def::Constant(0)
                    },
                );
                slots.all.push(Slot {
                    width,
                    unwritten,
                    writes: Vec::new(),
                    travels: false,
                });
                (offset, slots.all.len() - 1)
            };
            slots
                .by_region
                .push(scalars.map(|scalars| scalars.into_iter().map(slot).collect()));
        }
        let mut stretch = 0;
        for (at, stmt) in program.code.iter().enumerate() {
            stretch = if matches!(
                stmt.kind,
                StmtKind::Jump(_) | StmtKind::Label(_) | StmtKind::Loop | StmtKind::Repeat
            ) {
                at
            } else {
                stretch
            };
            for slot in slots.touched(program, stmt).unwrap_or_default() {
                let slot = &mut slots.all[slot];
                match stmt.kind {
                    StmtKind::Load(_) => {
                        slot.travels |= slot.writes.last().is_none_or(|&write| write < stretch)
                    }
                    _ => slot.writes.push(at),
                }
            }
        }
        slots
    }

    /// The slots that a statement reads or writes, if it is one that promotion removes.
    fn touched(&self, program: &Program, stmt: &Stmt) -> Option<smallvec::SmallVec<[usize; 2]>> {
        if let StmtKind::Clear(region) = stmt.kind {
            return Some(
                self.by_region[region as usize]
                    .as_ref()?
                    .values()
                    .copied()
                    .collect(),
            );
        }
        let offsets = self.by_region[program.fixed_region(stmt)?].as_ref()?;
        Some(smallvec![offsets[&constant_offset(program, stmt)?]])
    }
}

/// Returns whether anything changed. Loads become copies, so the program must be rebuilt afterwards.
pub(super) fn promote(program: &mut Program, keep_variables: bool) -> bool {
    let slots = Slots::find(program, keep_variables);
    if slots.by_region.iter().all(Option::is_none) {
        return false;
    }
    let outline = Outline::new(program);
    let segments = Segments::new(program, &outline);
    let merges = place_parameters(&slots, &outline, &segments);
    let touched = Vec::from_iter(program.code.iter().map(|stmt| slots.touched(program, stmt)));

    // A walk of the dominator tree, with each slot's value and a log for undoing a segment's writes.
    let current = RefCell::new(Vec::from_iter(slots.all.iter().map(|slot| slot.unwritten)));
    let log = RefCell::new(Vec::<Vec<(usize, Value)>>::new());
    let enter = |segment: u32, _| {
        let mut current = current.borrow_mut();
        let mut undo = Vec::new();
        for at in segments.positions(segment) {
            let target = match (program.code[at].kind, outline.loop_at(at)) {
                (StmtKind::Jump(label), _) => Some(outline.label(label).at),
                (StmtKind::Loop | StmtKind::Repeat, Some(index)) => {
                    Some(outline.loops[index].start)
                }
                _ => None,
            };
            let passed = target.map_or(&[][..], |target| &merges[segments.of[target] as usize]);
            program.code[at]
                .args
                .extend(passed.iter().map(|&slot| current[slot]));
            let mut write = |slot: usize, value| {
                undo.push((slot, std::mem::replace(&mut current[slot], value)))
            };
            match (program.code[at].kind, &touched[at]) {
                (StmtKind::Label(_) | StmtKind::Loop, _) => {
                    for &slot in &merges[segment as usize] {
                        let parameter = program.new_value(slots.all[slot].width, Def::Computed);
                        program.code[at].results.push(parameter);
                        write(slot, parameter);
                    }
                }
                (StmtKind::Clear(_), Some(cleared)) => cleared
                    .iter()
                    .for_each(|&slot| write(slot, slots.all[slot].unwritten)),
                (StmtKind::Store(_), Some(slot)) => {
                    write(slot[0], program.code[at].args[Access::DATA])
                }
                (_, Some(slot)) => {
                    (program.code[at].kind, program.code[at].args) =
                        (COPY, smallvec![current[slot[0]]])
                }
                _ => {}
            }
        }
        log.borrow_mut().push(undo);
    };
    let leave = |_| {
        let undo = log.borrow_mut().pop().unwrap_or_default();
        undo.into_iter()
            .rev()
            .for_each(|(slot, value)| current.borrow_mut()[slot] = value);
    };
    segments.dominators.tree().search(0, enter, leave);

    let mut touched = touched.iter();
    program
        .code
        .retain(|stmt| touched.next().is_some_and(Option::is_none) || stmt.kind == COPY);
    for (region, _) in program
        .regions
        .iter_mut()
        .zip(&slots.by_region)
        .filter(|(_, slots)| slots.is_some())
    {
        region.backing = Backing::None;
    }
    true
}

/// For each segment, the slots that need a parameter at its top.
fn place_parameters(slots: &Slots, outline: &Outline, segments: &Segments) -> Vec<Vec<usize>> {
    let frontiers = segments.dominators.frontiers(&segments.graph.reversed());
    let mut merges = vec![Vec::new(); segments.graph.node_count()];
    let mut seen = vec![usize::MAX; merges.len()];
    let mut seen_loop = vec![usize::MAX; outline.loops.len()];
    for (slot, Slot { writes, .. }) in slots
        .all
        .iter()
        .enumerate()
        .filter(|(_, slot)| slot.travels)
    {
        let mut work = writes.clone();
        while let Some(at) = work.pop() {
            let segment = segments.of[at];
            if std::mem::replace(&mut seen[segment as usize], slot) == slot {
                continue;
            }
            let left = outline
                .loop_at(at)
                .filter(|&index| std::mem::replace(&mut seen_loop[index], slot) != slot);
            let exits = left
                .into_iter()
                .flat_map(|index| &outline.loops[index].exits);
            let exits = exits.map(|&exit| segments.of[outline.label(exit).at]);
            for join in frontiers.successors(segment).iter().copied().chain(exits) {
                if merges[join as usize].last() != Some(&slot) {
                    merges[join as usize].push(slot);
                    work.push(segments.positions(join).start);
                }
            }
        }
    }
    merges
}
