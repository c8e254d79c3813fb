//! Shadow memory: the epochs of the recent accesses to each *granule* of 1 to 8 bytes.
//!
//! A granule's *cell* has up to seven slots:
//!
//! ```text
//! | atomic reads (2) | atomic writes (2) | plain write (1) | plain reads (2) |
//! ```
//!
//! A plain write empties the other slots. Of each other kind the cell keeps the latest access, and
//! the one furthest from it (see [`conflicts`](super::conflicts)). The order puts the slots that an
//! access conflicts with side by side. A cell has slots only for the kinds of access that the
//! program can make to its memory, and cells come in pages that are made on first use.

use std::collections::VecDeque;
use std::ops::Range;

use super::epoch::{Epoch, NO_ACCESS};
use crate::finding::AccessKind;

const CELLS_PER_PAGE: usize = 1024;

/// The slots of one memory's cells.
#[derive(Clone, Copy)]
pub(super) struct CellLayout {
    /// Where the slots of each [`AccessKind`] start, and then where the cell ends.
    starts: [usize; AccessKind::ALL.len() + 1],
    /// Whether all atomics on the memory are mutually ordered, and so cannot race with each other.
    atomics_are_ordered: bool,
    /// A granule has 2 to the power of this many bytes.
    pub granule_bits: u32,
}

impl CellLayout {
    /// `occurs` tells which kinds of access the program can make to the memory.
    pub fn new(
        occurs: impl Fn(AccessKind) -> bool,
        atomics_are_ordered: bool,
        granule_bits: u32,
    ) -> Self {
        let mut starts = [0; AccessKind::ALL.len() + 1];
        for (index, kind) in AccessKind::ALL.into_iter().enumerate() {
            let slots = match kind {
                _ if !occurs(kind) => 0,
                AccessKind::Write => 1,
                _ => 2,
            };
            starts[index + 1] = starts[index] + slots;
        }
        Self {
            starts,
            atomics_are_ordered,
            granule_bits,
        }
    }

    /// How many slots a cell has.
    #[inline]
    pub fn slots(&self) -> usize {
        self.starts[AccessKind::ALL.len()]
    }

    #[inline]
    pub fn first_slot(&self, kind: AccessKind) -> usize {
        self.starts[kind as usize]
    }

    /// The kind of access that a slot holds.
    pub fn kind_in(&self, slot: usize) -> AccessKind {
        AccessKind::ALL[self.starts.partition_point(|&start| start <= slot) - 1]
    }

    /// The slots of the accesses that one of this kind may race with.
    #[inline]
    pub fn conflicting_slots(&self, kind: AccessKind) -> Range<usize> {
        let first_kind = match kind {
            _ if kind.is_atomic() && self.atomics_are_ordered => AccessKind::Write,
            AccessKind::AtomicRead | AccessKind::Read => AccessKind::AtomicWrite,
            AccessKind::AtomicWrite | AccessKind::Write => AccessKind::AtomicRead,
        };
        let end = if kind.writes() {
            self.slots()
        } else {
            self.first_slot(AccessKind::Read)
        };
        self.first_slot(first_kind)..end
    }
}

/// The cells of one memory, as [`ShadowMemory::cell`] needs to know them.
#[derive(Clone, Copy)]
pub(super) struct CellArray {
    /// The memory's index.
    pub memory: usize,
    pub granules: usize,
    pub slots_per_cell: usize,
}

#[derive(Clone)]
enum Page {
    /// No access has touched its granules.
    Untouched,
    Resident(Box<[Epoch]>),
    /// It has made way for newer pages.
    Evicted,
}

#[derive(Clone, Copy)]
struct PageId {
    memory: u32,
    page: u32,
}

/// The cells of some memories, within a budget. When that is spent, the oldest page is evicted.
pub(super) struct ShadowMemory {
    /// The pages of each memory, up to the last that has been touched.
    pages: Vec<Vec<Page>>,
    /// The pages that have cells, from the oldest.
    resident: VecDeque<PageId>,
    resident_bytes: usize,
    pub budget_bytes: usize,
    /// Whether a page has been needed after it was evicted.
    pub has_missed: bool,
}

impl ShadowMemory {
    pub fn new(budget_bytes: usize) -> Self {
        Self {
            pages: Vec::new(),
            resident: VecDeque::new(),
            resident_bytes: 0,
            budget_bytes,
            has_missed: false,
        }
    }

    /// Forgets every access, and keeps the pages for further use.
    pub fn clear(&mut self) {
        for id in &self.resident {
            if let Page::Resident(slots) = &mut self.pages[id.memory as usize][id.page as usize] {
                slots.fill(NO_ACCESS);
            }
        }
    }

    /// The slots of a granule's cell.
    #[inline]
    pub fn cell(&mut self, cells: CellArray, granule: usize) -> &mut [Epoch] {
        let page = granule / CELLS_PER_PAGE;
        let pages = self.pages.get(cells.memory);
        if !matches!(
            pages.and_then(|pages| pages.get(page)),
            Some(Page::Resident(_))
        ) {
            self.add_page(cells, page);
        }
        let Page::Resident(slots) = &mut self.pages[cells.memory][page] else {
            unreachable!("the page has just been made resident");
        };
        let start = granule % CELLS_PER_PAGE * cells.slots_per_cell;
        &mut slots[start..][..cells.slots_per_cell]
    }

    #[cold]
    fn add_page(&mut self, cells: CellArray, page: usize) {
        let granules = CELLS_PER_PAGE.min(cells.granules - page * CELLS_PER_PAGE);
        let slots = granules * cells.slots_per_cell;
        self.resident_bytes += slots * size_of::<Epoch>();
        while self.resident_bytes > self.budget_bytes
            && let Some(oldest) = self.resident.pop_front()
        {
            let oldest = &mut self.pages[oldest.memory as usize][oldest.page as usize];
            if let Page::Resident(freed) = std::mem::replace(oldest, Page::Evicted) {
                self.resident_bytes -= size_of_val(&*freed);
            }
        }

        if self.pages.len() <= cells.memory {
            self.pages.resize(cells.memory + 1, Vec::new());
        }
        let pages = &mut self.pages[cells.memory];
        if pages.len() <= page {
            pages.resize(page + 1, Page::Untouched);
        }
        self.has_missed |= matches!(pages[page], Page::Evicted);
        pages[page] = Page::Resident(vec![NO_ACCESS; slots].into());
        self.resident.push_back(PageId {
            memory: cells.memory as u32,
            page: page as u32,
        });
    }
}
