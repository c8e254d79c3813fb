//! The accesses that are remembered for each granule of a memory.
//!
//! A granule's *cell* holds the last plain write, and two each of the plain reads, atomic writes and atomic reads since
//! then: the latest, and the one furthest from it. Cells have room only for what the program can do to their memory, and
//! come in pages that are made on first use.

use std::collections::VecDeque;
use std::ops::Range;

use spirula_lanes::Scope;

use super::clock::Time;

/// The cells in a page.
const PAGE: usize = 1024;

/// An access, in 64 bits: from the highest, its agent, its time and its site. 0 is no access.
pub(super) type Record = u64;

/// Where a dispatch's records have their fields.
#[derive(Clone, Copy)]
pub(super) struct Packing {
    site_bits: u32,
    agent_shift: u32,
    subgroup_shift: u32,
    workgroup_shift: u32,
    /// The bits of the local index.
    locals: u64,
}

impl Packing {
    /// An agent has at most 48 bits and a site at most 24; where a time is left with none, nothing can be recorded.
    pub fn new(agent_bits: u32, local_bits: u32, subgroup_size: u32, site_bits: u32) -> Self {
        let agent_shift = (63 - agent_bits).min(site_bits + Time::BITS - 1);
        let subgroup_shift = agent_shift + subgroup_size.ilog2().min(local_bits);
        let workgroup_shift = agent_shift + local_bits;
        let locals = (1 << workgroup_shift) - (1 << agent_shift);
        Self {
            site_bits: site_bits.min(agent_shift),
            agent_shift,
            subgroup_shift,
            workgroup_shift,
            locals,
        }
    }

    /// The last time that a record can hold.
    pub fn last_time(self) -> Time {
        ((1u64 << (self.agent_shift - self.site_bits)) - 1) as Time
    }

    #[inline]
    pub fn record(self, agent: u64, time: Time, site: usize) -> Record {
        agent << self.agent_shift | u64::from(time) << self.site_bits | site as u64
    }

    #[inline]
    pub fn agent(self, record: Record) -> u64 {
        record >> self.agent_shift
    }

    pub fn time(self, record: Record) -> Time {
        (record >> self.site_bits) as Time & self.last_time()
    }

    pub fn site(self, record: Record) -> usize {
        (record & ((1 << self.site_bits) - 1)) as usize
    }

    /// The narrowest scope that holds both records' agents.
    #[inline]
    pub fn common_scope(self, a: Record, b: Record) -> Scope {
        [
            Scope::Invocation,
            Scope::Subgroup,
            Scope::Workgroup,
            Scope::Device,
        ][self.distance(a, b)]
    }

    /// The same, as a number from 0 to 3.
    #[inline]
    pub fn distance(self, a: Record, b: Record) -> usize {
        let differ = |shift: u32| usize::from(a ^ b >= 1 << shift);
        differ(self.agent_shift) + differ(self.subgroup_shift) + differ(self.workgroup_shift)
    }

    /// A quick test for the records that are no access, or are those of the workgroup from `first` up to `time`.
    #[inline]
    pub fn settled(self, first: u64, time: Time) -> impl Fn(Record) -> bool + Copy {
        let base = self.record(first, 0, 0);
        let span = (u64::from(time) + 1) << self.site_bits;
        move |record| (record == 0) | ((record & !self.locals).wrapping_sub(base) < span)
    }
}

/// What an access does. Cells keep them in this order, which makes those that each conflicts with a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    AtomicRead,
    AtomicWrite,
    Write,
    Read,
}

impl Action {
    const ALL: [Self; 4] = [Self::AtomicRead, Self::AtomicWrite, Self::Write, Self::Read];

    pub fn writes(self) -> bool {
        matches!(self, Self::AtomicWrite | Self::Write)
    }

    pub fn is_atomic(self) -> bool {
        matches!(self, Self::AtomicRead | Self::AtomicWrite)
    }
}

/// The form of one memory's cells.
#[derive(Clone, Copy)]
pub(super) struct Form {
    /// Where each action's records start, and where the cell ends.
    starts: [usize; 5],
    /// Whether any two atomics on the memory are mutually ordered.
    atomics_agree: bool,
    /// A granule has 2 to the power of this many bytes.
    pub granule_bits: u32,
}

impl Form {
    pub fn new(has: impl Fn(Action) -> bool, atomics_agree: bool, granule_bits: u32) -> Self {
        let mut starts = [0; 5];
        for (n, action) in Action::ALL.into_iter().enumerate() {
            starts[n + 1] =
                starts[n] + usize::from(has(action)) * if action == Action::Write { 1 } else { 2 };
        }
        Self {
            starts,
            atomics_agree,
            granule_bits,
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.starts[4]
    }

    /// The first of an action's places in a cell.
    #[inline]
    pub fn place(&self, action: Action) -> usize {
        self.starts[action as usize]
    }

    /// The action whose record is at a place.
    pub fn action(&self, place: usize) -> Action {
        Action::ALL[self.starts.partition_point(|&start| start <= place) - 1]
    }

    /// The places of the records that an action may race with.
    #[inline]
    pub fn conflicts(&self, action: Action) -> Range<usize> {
        let first = match action {
            Action::AtomicRead | Action::AtomicWrite if self.atomics_agree => Action::Write,
            Action::AtomicRead | Action::Read => Action::AtomicWrite,
            Action::AtomicWrite | Action::Write => Action::AtomicRead,
        };
        self.place(first)..if action.writes() {
            self.len()
        } else {
            self.place(Action::Read)
        }
    }
}

/// The cells of some memories, within a budget. When that is spent, the oldest page makes way.
pub(super) struct History {
    /// By memory and page. A page that has made way is left empty, and one that was never used is absent.
    pages: Vec<Vec<Option<Box<[Record]>>>>,
    /// The pages that have cells, from the oldest.
    ages: VecDeque<(u32, u32)>,
    /// The bytes that are left for pages.
    budget: isize,
    /// Whether a page has been needed after it made way.
    pub has_lost: bool,
}

impl History {
    pub fn new(memories: usize, budget: usize) -> Self {
        Self {
            pages: vec![Vec::new(); memories],
            ages: VecDeque::new(),
            budget: budget as isize,
            has_lost: false,
        }
    }

    pub fn clear(&mut self) {
        for &(memory, page) in &self.ages {
            self.pages[memory as usize][page as usize]
                .iter_mut()
                .for_each(|page| page.fill(0));
        }
    }

    /// The cell of `len` records for a granule of a memory that has `granules`.
    #[inline]
    pub fn cell(
        &mut self,
        memory: usize,
        granule: usize,
        len: usize,
        granules: usize,
    ) -> &mut [Record] {
        let page = granule / PAGE;
        if !matches!(self.pages[memory].get(page), Some(Some(cells)) if !cells.is_empty()) {
            self.add_page(memory, page, len * PAGE.min(granules - page * PAGE));
        }
        &mut self.pages[memory][page].as_deref_mut().unwrap_or_default()[granule % PAGE * len..]
            [..len]
    }

    #[cold]
    fn add_page(&mut self, memory: usize, page: usize, records: usize) {
        self.budget -= (records * size_of::<Record>()) as isize;
        while self.budget < 0
            && let Some((memory, page)) = self.ages.pop_front()
        {
            let old = self.pages[memory as usize][page as usize].replace(Box::default());
            self.budget += old.map_or(0, |old| size_of_val(&*old)) as isize;
        }
        let pages = &mut self.pages[memory];
        pages.resize(pages.len().max(page + 1), None);
        self.has_lost |= pages[page].replace(vec![0; records].into()).is_some();
        self.ages.push_back((memory as u32, page as u32));
    }
}
