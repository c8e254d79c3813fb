//! The detector's inner loop, which runs for every lane of every access that may race. It records
//! the access in shadow memory, and lists the earlier ones there that it may race with.
//!
//! # Which reads a cell keeps
//!
//! A cell has two slots for plain reads, and two for each kind of atomic: the *latest* access, and
//! the *furthest* from that of those which are not known to happen before it. The latest alone
//! would not do. Suppose that workgroup 0 reads a word, and then workgroup 1 reads it, passes a
//! barrier and writes it. The write is ordered after its own workgroup's reads, however many there
//! are, and races only with that of workgroup 0. The further off a reader is, the less
//! synchronisation reaches it, so that is the one to keep.

use std::ops::Range;

use spirula_lanes::Access;

use super::epoch::{Epoch, EpochFormat, NO_ACCESS};
use super::happens_before::HappensBefore;
use super::rules::Needs;
use super::shadow::CellArray;
use super::{LaneAccess, RaceDetector};
use crate::finding::{AccessKind, Storage};

/// An access, as shadow memory has it.
#[derive(Clone, Copy)]
pub(super) struct Recorded {
    pub epoch: Epoch,
    pub kind: AccessKind,
}

/// Two invocations' accesses to the same bytes, of which one writes. They race unless the memory
/// model orders them.
pub(super) struct Conflict {
    pub earlier: Recorded,
    pub later: Recorded,
    /// The bytes that both touch in one granule, counted from the start of the memory.
    pub bytes: Range<u32>,
}

impl RaceDetector<'_> {
    /// Records an access of the current workgroup, and adds to [`Self::conflicts`].
    pub(super) fn record(&mut self, access: LaneAccess<'_>, kind: AccessKind) {
        let site = self.analysis.sites[access.site];
        let memory = &self.analysis.memories.list[access.view.memory];
        let Some(layout) = memory.cell_layout else {
            return;
        };
        let format = self.format;
        let workgroup = &mut self.running[0];
        let shadow = match site.storage {
            Storage::Workgroup => &mut workgroup.shadow,
            Storage::Buffer | Storage::Image => &mut self.shadow,
        };
        let relation = &workgroup.happens_before[site.storage];
        let first_agent = self.agents.first_of(workgroup.index);
        // Barriers do not order private accesses, so memory that may have one is never settled.
        let settled_time = if memory.has_private_access {
            0
        } else {
            relation.settled
        };
        let settled = format.settled(first_agent, settled_time);

        let now = workgroup.now;
        let granule_bits = layout.granule_bits;
        let cells = CellArray {
            memory: access.view.memory,
            granules: memory.size.div_ceil(1 << granule_bits) as usize,
            slots_per_cell: layout.slots(),
        };
        let conflicting_slots = layout.conflicting_slots(kind);
        let own_slot = layout.first_slot(kind);
        let indices = access.step.words(Access::INDEX, access.lanes);

        for lane in access.lanes.lanes() {
            let local = access.lanes.first + lane as u32;
            let epoch = format.pack(first_agent + u64::from(local), now, access.site);
            let start = access.view.start + site.offset(indices[lane]);
            let end = start + site.bytes;
            // An access that happens before this one is worth no slot: a write that races with it
            // races with this one too.
            let worth_keeping = |other: Epoch| {
                if settled.contains(other) {
                    return 0;
                }
                let distance = format.distance(other, epoch);
                let is_ordered = distance > 0
                    && relation.has_atomic_edges
                    && happens_before(relation, format, other, epoch, local);
                if is_ordered { 0 } else { distance }
            };

            for granule in (start >> granule_bits)..((end - 1) >> granule_bits) + 1 {
                let cell = shadow.cell(cells, granule as usize);
                for slot in conflicting_slots.clone() {
                    let earlier = cell[slot];
                    if !settled.contains(earlier) && !format.is_same_agent(earlier, epoch) {
                        let granule_start = granule << granule_bits;
                        let granule_end = (granule + 1) << granule_bits;
                        self.conflicts.push(Conflict {
                            earlier: Recorded {
                                epoch: earlier,
                                kind: layout.kind_in(slot),
                            },
                            later: Recorded { epoch, kind },
                            bytes: start.max(granule_start)..end.min(granule_end),
                        });
                    }
                }
                if kind == AccessKind::Write {
                    cell.fill(NO_ACCESS);
                    cell[own_slot] = epoch;
                } else if let [latest, furthest, ..] = &mut cell[own_slot..] {
                    let previous = std::mem::replace(latest, epoch);
                    if worth_keeping(previous) >= worth_keeping(*furthest) {
                        *furthest = previous;
                    }
                }
            }
        }
    }
}

/// Whether `earlier` happens before `later`, which is an access of the invocation `local`. Few
/// shaders come here, so it is kept out of the inner loop.
#[inline(never)]
fn happens_before(
    relation: &HappensBefore,
    format: EpochFormat,
    earlier: Epoch,
    later: Epoch,
    local: u32,
) -> bool {
    let common_scope = format.common_scope(earlier, later);
    let clock = relation.clock(local, format.agent(earlier), Needs::NOTHING, common_scope);
    clock >= format.time(earlier)
}
