//! Finds data races by happens-before in Vulkan's memory model, whatever the schedule happened to do.
//!
//! Each access is compared with those that [`history`] remembers for its bytes, and [`order`] says whether barriers and
//! atomics lie between them. Nearly every pair is dismissed by two comparisons: it is one invocation's, or a barrier of
//! the whole workgroup has settled the earlier access.
//!
//! Where it is not exact it misses a race, and never invents one. It can miss:
//! - a race with an access that a cell no longer holds, since each keeps at most seven;
//! - one that needs a broken link in a chain of availability or visibility operations, or a barrier that does not name
//!   the storage of the atomic that carries it, or two descriptors of one buffer to be told apart;
//! - any, once history or clocks outgrow their budgets, which it then reports.

mod clock;
mod cohorts;
mod history;
mod knowledge;
mod order;
mod report;
mod survey;

use std::ops::Range;

use spirula_lanes::{Access, AtomicOp, Barrier, Scope, StmtKind};
use spirula_runtime::{Chunk, Step};

use self::clock::Time;
use self::history::{Action, History, Packing, Record};
use self::knowledge::{DEVICE, Knowledge, Needs};
use self::order::{Atomic, Order, Published};
use self::report::{Cause, Race, Touch};
use self::survey::{CLASSES, Site, Survey, View, bits_for, class_of};
use crate::FindingKind;
use crate::findings::{Findings, Key};
use crate::names::{Invocation, Names};

/// History may take this many times the bytes of the buffers that it is for, and this many more.
const HISTORY_BUDGET: (usize, usize) = (7, 24 << 20);
/// The bytes that clocks may take.
const CLOCK_BUDGET: usize = 72 << 20;
/// About the bytes of one location's entry among them.
const LOCATION_BYTES: usize = 144;
/// Clocks may join this many pairs of nodes for each atomic, and this many more.
const JOIN_BUDGET: (u64, u64) = (256, 1 << 24);
/// The most workgroups that records tell apart.
const WORKGROUPS: u64 = 1 << 32;

/// A workgroup that is under way.
struct Live {
    index: u64,
    /// The time of its accesses, which moves on after each release.
    now: Time,
    /// The time at its last control barrier.
    last_barrier: Time,
    orders: [Order; CLASSES.len()],
    /// For its own variables.
    history: History,
}

/// An access that the quick tests could not clear.
struct Suspect {
    earlier: Record,
    earlier_action: Action,
    later: Record,
    later_action: Action,
    /// The bytes of the granule, in the memory.
    bytes: Range<u32>,
}

pub(crate) struct Detector<'a> {
    names: Names<'a>,
    survey: Survey,
    packing: Packing,
    /// For buffers.
    history: History,
    published: [Published; CLASSES.len()],
    /// The one that ran last is first.
    live: Vec<Live>,
    idle: Vec<Live>,
    suspects: Vec<Suspect>,
    /// The count of joins at which clocks have been too much work.
    join_limit: u64,
    /// Whether a race may have been missed for want of room.
    has_lost: bool,
}

impl<'a> Detector<'a> {
    pub fn new(names: Names<'a>) -> Self {
        let survey = Survey::new(
            names.program,
            names.launch,
            names.launch.workgroups().min(WORKGROUPS),
        );
        let rules = survey.rules[0];
        let site_bits = bits_for(survey.sites.len() as u64);
        Self {
            names,
            packing: Packing::new(
                rules.agent_bits,
                rules.local_bits,
                rules.subgroup_size,
                site_bits,
            ),
            history: History::new(
                survey.memories.len(),
                HISTORY_BUDGET.0 * survey.watched_bytes() + HISTORY_BUDGET.1,
            ),
            survey,
            published: Default::default(),
            live: Vec::new(),
            idle: Vec::new(),
            suspects: Vec::new(),
            join_limit: clock::cost().1 + JOIN_BUDGET.1,
            has_lost: false,
        }
    }

    pub fn start(&mut self, index: u64) {
        let mut live = self.idle.pop().unwrap_or_else(|| Live {
            index,
            now: 0,
            last_barrier: 0,
            orders: self.survey.rules.map(Order::new),
            history: History::new(self.survey.memories.len(), HISTORY_BUDGET.1),
        });
        (live.index, live.now, live.last_barrier) = (index, 1, 0);
        live.orders
            .iter_mut()
            .for_each(|order| order.restart(index % WORKGROUPS, 0));
        live.history.clear();
        self.live.push(live);
    }

    pub fn end(&mut self, index: u64) {
        self.enter(index);
        let live = self.live.swap_remove(0);
        self.has_lost |= live.history.has_lost;
        self.idle.push(live);
    }

    /// Puts a workgroup first among those that are under way.
    #[inline]
    fn enter(&mut self, index: u64) -> &mut Live {
        let place = self
            .live
            .iter()
            .position(|live| live.index == index)
            .expect("the workgroup has started");
        if place > 0 {
            self.live.swap(0, place);
        }
        &mut self.live[0]
    }

    pub fn finish(&self, findings: &mut Findings) {
        if self.has_lost || self.history.has_lost {
            let entry = self.names.inst(Default::default());
            findings.add(
                Key::new(FindingKind::HistoryDropped, entry, entry),
                0,
                1,
                report::history_dropped,
            );
        }
    }

    pub fn workgroup_barrier(&mut self, index: u64, barrier: Barrier) {
        let all = 0..self.names.program.invocations();
        let live = self.enter(index);
        live.orders
            .iter_mut()
            .for_each(|order| order.barrier(barrier, std::slice::from_ref(&all), live.now));
        (live.last_barrier, live.now) = (live.now, live.now.saturating_add(1));
    }

    /// A memory barrier, or a control barrier of subgroups.
    pub fn partial_barrier(&mut self, step: &Step<'_>, barrier: Barrier) {
        let size = if barrier.execution == Scope::Subgroup {
            self.names.program.subgroup_size()
        } else {
            u32::MAX
        };
        let mut parts = Vec::<Range<u32>>::new();
        for local in step.invocations() {
            match parts.last_mut() {
                Some(part) if part.end == local && local % size != 0 => part.end += 1,
                _ => parts.push(local..local + 1),
            }
        }
        let live = self.enter(step.workgroup().index);
        for together in parts.chunk_by(|a, b| a.start / size == b.start / size) {
            live.orders
                .iter_mut()
                .for_each(|order| order.barrier(barrier, together, live.now));
        }
        live.now = live.now.saturating_add(1);
    }

    /// Whether [`access`](Self::access) has anything to do for a step.
    #[inline]
    pub fn tracks(&self, step: &Step<'_>) -> bool {
        self.survey.site_at[step.position()].is_some()
    }

    /// The lanes of `chunk` make a step's access, all inside `allocation`.
    pub fn access(
        &mut self,
        step: &Step<'_>,
        allocation: u32,
        chunk: Chunk,
        findings: &mut Findings,
    ) {
        let Some(number) = self.survey.site_at[step.position()].map(|number| number as usize)
        else {
            return;
        };
        let site = self.survey.sites[number];
        let Some(view) = self
            .survey
            .view(site.access.space, allocation)
            .filter(|_| chunk.mask != 0)
        else {
            return;
        };
        let index = step.workgroup().index;
        let mut failed = 0;
        let mut releases = false;
        if self.enter(index).now > self.packing.last_time() || index >= WORKGROUPS {
            self.has_lost = true;
            return;
        }
        if let StmtKind::Atomic(_, op, _) = step.stmt().kind {
            if let AtomicOp::CompareExchange(_) = op {
                let [comparator, found] =
                    [1, 2].map(|n| move |lane| step.operand(Access::DATA + n, chunk.first + lane));
                failed = chunk.lanes().fold(0, |all, n| {
                    all | u32::from(comparator(n as u32) != found(n as u32)) << n
                });
            }
            releases = self.synchronise(step, site, view, chunk, failed);
        }
        self.remember(step, number, site.action, view, chunk.only(!failed));
        if failed != 0 {
            self.remember(step, number, Action::AtomicRead, view, chunk.only(failed));
        }
        if !self.suspects.is_empty() {
            let mut suspects = std::mem::take(&mut self.suspects);
            suspects
                .drain(..)
                .for_each(|suspect| self.judge(step, allocation, view, &suspect, findings));
            self.suspects = suspects;
        }
        self.live[0].now += Time::from(releases);
    }

    /// Does what atomics do to the order, for one lane after another, and returns whether they may have released.
    fn synchronise(
        &mut self,
        step: &Step<'_>,
        site: Site,
        view: View,
        chunk: Chunk,
        failed: u32,
    ) -> bool {
        let StmtKind::Atomic(access, op, semantics) = step.stmt().kind else {
            return false;
        };
        let unequal = if let AtomicOp::CompareExchange(unequal) = op {
            unequal
        } else {
            semantics
        };
        let live = &mut self.live[0];
        let indices = step.words(Access::INDEX, chunk);
        let mut mattered = false;
        for (order, published) in live.orders.iter_mut().zip(&mut self.published) {
            if order.ignores(
                site.scope(),
                semantics | unequal,
                op != AtomicOp::Store,
                published,
            ) {
                continue;
            }
            mattered = true;
            for lane in chunk.lanes() {
                let location = (
                    view.memory as u32,
                    view.start + indices[lane] * access.scale + access.offset,
                );
                let fails = failed >> lane & 1 != 0;
                let reads = op != AtomicOp::Store;
                let writes = op != AtomicOp::Load && !fails;
                let semantics = if fails { unequal } else { semantics };
                let atomic = Atomic {
                    location,
                    scope: site.scope(),
                    domain: access.coherence,
                    semantics,
                    reads,
                    writes,
                };
                order.atomic(chunk.first + lane as u32, atomic, published, live.now);
            }
        }
        if mattered {
            self.join_limit += JOIN_BUDGET.0 * u64::from(chunk.mask.count_ones());
            self.keep_to_budget();
        }
        mattered && semantics.intersects(order::RELEASING)
    }

    /// Gives up on following atomics if their clocks have become too large or too slow.
    fn keep_to_budget(&mut self) {
        let (bytes, joins) = clock::cost();
        let local = self.live[0].orders.iter().map(Order::locations);
        let locations: usize = self
            .published
            .iter()
            .map(|published| published.carried.len())
            .chain(local)
            .sum();
        if bytes + locations * LOCATION_BYTES > CLOCK_BUDGET || joins > self.join_limit {
            let everything = Knowledge::everything(self.survey.rules[0].agent_bits);
            self.published.fill_with(|| Published {
                everything: Some(everything.clone()),
                ..Published::default()
            });
            self.live
                .iter_mut()
                .flat_map(|live| &mut live.orders)
                .for_each(Order::forget);
            self.join_limit = u64::MAX / 2;
        }
    }

    /// Puts accesses into their cells, and lists as suspects the records there that they may race with.
    fn remember(
        &mut self,
        step: &Step<'_>,
        number: usize,
        action: Action,
        view: View,
        chunk: Chunk,
    ) {
        let Site { access, bytes, .. } = self.survey.sites[number];
        let memory = &self.survey.memories[view.memory];
        let Some(form) = memory.form else { return };
        let packing = self.packing;
        let class = class_of(access);
        let Live {
            index,
            now,
            orders,
            history,
            ..
        } = &mut self.live[0];
        let history = if CLASSES[class].1 == Scope::Workgroup {
            history
        } else {
            &mut self.history
        };
        let order = &orders[class];
        let first = *index << self.survey.rules[class].local_bits;
        let is_settled = packing.settled(
            first,
            if memory.is_non_private {
                order.settled
            } else {
                0
            },
        );
        let conflicts = form.conflicts(action);
        let place = form.place(action);
        let len = form.len();
        let indices = step.words(Access::INDEX, chunk);
        let shift = form.granule_bits;
        let granules = memory.size.div_ceil(1 << shift) as usize;
        for lane in chunk.lanes() {
            let local = chunk.first + lane as u32;
            let later = packing.record(first + u64::from(local), *now, number);
            let start = view.start + indices[lane] * access.scale + access.offset;
            // How far off an access is that could still race with a write that this one does not race with.
            let distance = |record: Record| match if is_settled(record) {
                0
            } else {
                packing.distance(record, later)
            } {
                1.. if order.is_informed
                    && happens_before(order, packing, record, later, local) =>
                {
                    0
                }
                distance => distance,
            };
            for granule in (start >> shift)..((start + bytes - 1) >> shift) + 1 {
                let cell = history.cell(view.memory, granule as usize, len, granules);
                for place in conflicts.clone() {
                    let earlier = cell[place];
                    if !is_settled(earlier) && packing.agent(earlier ^ later) != 0 {
                        let bytes = start.max(granule << shift)
                            ..(start + bytes).min((granule + 1) << shift);
                        let earlier_action = form.action(place);
                        self.suspects.push(Suspect {
                            earlier,
                            earlier_action,
                            later,
                            later_action: action,
                            bytes,
                        });
                    }
                }
                if action == Action::Write {
                    cell.fill(0);
                    cell[place] = later;
                } else if let [latest, furthest, ..] = &mut cell[place..] {
                    let previous = std::mem::replace(latest, later);
                    if distance(previous) >= distance(*furthest) {
                        *furthest = previous;
                    }
                }
            }
        }
    }

    /// Reports a suspect, unless the memory model orders its two accesses.
    fn judge(
        &mut self,
        step: &Step<'_>,
        allocation: u32,
        view: View,
        suspect: &Suspect,
        findings: &mut Findings,
    ) {
        let Some(cause) = self.cause(view, suspect) else {
            return;
        };
        let [earlier, later] = [
            (suspect.earlier, suspect.earlier_action),
            (suspect.later, suspect.later_action),
        ]
        .map(|(record, action)| self.touch(record, action));
        let bytes = suspect.bytes.start - view.start..suspect.bytes.end - view.start;
        let same = (earlier.action, later.action) == (Action::Write, Action::Write)
            && stores_same(step, &earlier, &later, allocation, bytes.clone());
        let kind = if same {
            FindingKind::SameValueRace
        } else {
            FindingKind::DataRace
        };
        let names = self.names;
        let common = self.packing.common_scope(suspect.earlier, suspect.later);
        let [first, second] =
            [&earlier, &later].map(|it| names.inst(names.program.code()[it.site.position].site));
        let crosses_barrier = self.packing.time(suspect.earlier) <= self.live[0].last_barrier;
        let race = Race {
            earlier,
            later,
            common,
            cause,
            crosses_barrier,
            allocation,
            bytes,
        };
        findings.add(
            Key::new(kind, first, second),
            race.later.who.local,
            1,
            |kind| race.diagnostic(kind, names),
        );
    }

    fn touch(&self, record: Record, action: Action) -> Touch {
        let agent = self.packing.agent(record);
        let bits = self.survey.rules[0].local_bits;
        let who = Invocation {
            workgroup: agent >> bits,
            local: (agent & ((1 << bits) - 1)) as u32,
        };
        Touch {
            who,
            site: self.survey.sites[self.packing.site(record)],
            action,
        }
    }

    /// Why two accesses are not location-ordered, if they are not and must be.
    fn cause(&mut self, view: View, suspect: &Suspect) -> Option<Cause> {
        let earlier = self.touch(suspect.earlier, suspect.earlier_action);
        let later = self.touch(suspect.later, suspect.later_action);
        let x = earlier.site.access;
        let y = later.site.access;
        let common = self.packing.common_scope(suspect.earlier, suspect.later);
        let atomics = earlier.action.is_atomic() && later.action.is_atomic();
        let in_scope = common <= x.coherence.min(y.coherence);
        let same_size = earlier.site.bytes == later.site.bytes;
        if atomics && in_scope && same_size {
            return None;
        }
        let class = class_of(y);
        let agent = self.packing.agent(suspect.earlier);
        let time = self.packing.time(suspect.earlier);
        let order = &self.live[0].orders[class];
        let known = |needs| order.known(later.who.local, agent, needs, common);
        let ordered = known(Needs::default());
        let writes = earlier.action.writes();
        if ordered < time {
            // In the older models, whoever has acquired what an atomic carried comes after that atomic too. So the last
            // workgroup may reset the counter that it found itself by.
            let location = (view.memory as u32, suspect.bytes.start);
            let carried = self.published[class]
                .carried
                .get(&location)
                .map_or(0, |it| it.get(Needs::default(), DEVICE, agent, 0));
            let follows = self.survey.rules[class].legacy
                && earlier.action.is_atomic()
                && (1..=ordered).contains(&carried);
            return match atomics {
                _ if follows && common == Scope::Device => None,
                true if !in_scope => Some(Cause::NarrowAtomic),
                true => Some(Cause::MixedSizes),
                false => Some(Cause::Unordered),
            };
        }
        if !x.non_private || !y.non_private {
            return Some(Cause::Private);
        }
        let reads = later.action != Action::Write && later.action != Action::AtomicWrite
            || matches!(self.names.program.code()[later.site.position].kind, StmtKind::Atomic(_, op, _) if op != AtomicOp::Store);
        let available = writes && x.coherence < common;
        let needs = Needs {
            available,
            visible: writes && reads && y.coherence < common,
        };
        let enough = known(needs);
        self.has_lost |= enough == Time::MAX;
        match enough >= time {
            true => None,
            false
                if available
                    && known(Needs {
                        visible: false,
                        ..needs
                    }) < time =>
            {
                Some(Cause::NotAvailable)
            }
            false => Some(Cause::NotVisible),
        }
    }
}

#[inline(never)]
fn happens_before(
    order: &Order,
    packing: Packing,
    earlier: Record,
    later: Record,
    local: u32,
) -> bool {
    let common = packing.common_scope(earlier, later);
    order.known(local, packing.agent(earlier), Needs::default(), common) >= packing.time(earlier)
}

/// Whether the store that is about to happen gives some bytes of an allocation what an earlier store gave them.
fn stores_same(
    step: &Step<'_>,
    earlier: &Touch,
    later: &Touch,
    allocation: u32,
    bytes: Range<u32>,
) -> bool {
    let access = later.site.access;
    let theirs = earlier.who.local;
    let ours = later.who.local;
    let target = step.target(access, ours);
    // A lower lane of this very step has yet to write.
    let is_pending = earlier.who.workgroup == later.who.workgroup
        && earlier.site.position == later.site.position;
    if is_pending && theirs < ours && step.includes(theirs) && step.target(access, theirs) == target
    {
        return step.operand(Access::DATA, theirs) == step.operand(Access::DATA, ours);
    }
    let data = step.operand(Access::DATA, ours).to_le_bytes();
    bytes.map(u64::from).all(|at| {
        let old = step.read(
            access.space,
            allocation,
            at,
            spirula_ir::scalar::Width::W8,
            ours,
        );
        old == Some(data[(at - target.offset) as usize].into())
    })
}
