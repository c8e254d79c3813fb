//! What can be told of a dispatch before it runs: which memories may have races, and which accesses may reach each.

use std::ops::Range;

use rustc_hash::FxHashMap;
use spirula_lanes::{Access, AtomicOp, Backing, Program, Scope, Space, Stmt, StmtKind};
use spirula_runtime::{Allocation, Launch};
use spirula_spec::MemorySemantics;

use super::history::{Action, Form};
use super::knowledge::{Needs, SUBGROUP, WORKGROUP};
use super::order::Rules;

/// The classes of storage that barriers order apart, each with its bit and the scope that its memories are shared in.
pub(super) const CLASSES: [(MemorySemantics, Scope); 3] = [
    (MemorySemantics::WorkgroupMemory, Scope::Workgroup),
    (MemorySemantics::UniformMemory, Scope::Device),
    (MemorySemantics::ImageMemory, Scope::Device),
];

/// The row of [`CLASSES`] for an access.
pub(super) fn class_of(access: Access) -> usize {
    usize::from(access.space != Space::Workgroup) + usize::from(access.is_texel)
}

/// The bits that tell `count` things apart.
pub(super) fn bits_for(count: u64) -> u32 {
    count.next_power_of_two().ilog2()
}

/// A statement whose accesses matter to the detector.
#[derive(Clone, Copy)]
pub(super) struct Site {
    pub position: usize,
    pub access: Access,
    pub bytes: u32,
    /// What it does, unless it is a comparison that fails.
    pub action: Action,
}

/// A buffer or a workgroup variable, whatever it is reached through.
pub(super) struct Memory {
    pub size: u32,
    /// Absent if no two of its accesses can race.
    pub form: Option<Form>,
    /// Whether barriers order every access to it.
    pub is_non_private: bool,
}

/// Where an allocation lies.
#[derive(Clone, Copy)]
pub(super) struct View {
    pub memory: usize,
    pub start: u32,
}

pub(super) struct Survey {
    pub sites: Vec<Site>,
    /// For each position in the program, its index among the sites.
    pub site_at: Vec<Option<u32>>,
    /// The buffers, in the order of their addresses, and then the workgroup variables.
    pub memories: Vec<Memory>,
    buffers: usize,
    /// By allocation.
    views: Vec<Option<View>>,
    pub rules: [Rules; CLASSES.len()],
}

/// What the accesses that may reach a memory have in common.
#[derive(Clone, Copy, Default)]
struct Uses {
    actions: [bool; 4],
    /// Every offset, step and size, ORed.
    alignments: u32,
    /// The sizes of its atomics, ORed.
    atomic_sizes: u32,
    has_narrow_atomic: bool,
    has_private: bool,
}

impl Uses {
    fn add(
        &mut self,
        stmt: &Stmt,
        Site {
            access,
            bytes,
            action,
            ..
        }: Site,
        start: u32,
    ) {
        self.actions[action as usize] = true;
        self.actions[Action::AtomicRead as usize] |= matches!(
            stmt.kind,
            StmtKind::Atomic(_, AtomicOp::CompareExchange(_), _)
        );
        // A byte index comes from a pointer that has been a value, which is aligned as its type is.
        self.alignments |=
            bytes | start | access.offset | if access.scale == 1 { 0 } else { access.scale };
        self.has_private |= !access.non_private;
        if action.is_atomic() {
            self.atomic_sizes |= bytes;
            self.has_narrow_atomic |= access.coherence < CLASSES[class_of(access)].1;
        }
    }

    fn form(self) -> Option<Form> {
        let has = |action: Action| self.actions[action as usize];
        let agree = !self.has_narrow_atomic && self.atomic_sizes.count_ones() <= 1;
        let may_race =
            has(Action::Write) || (has(Action::AtomicWrite) && (has(Action::Read) || !agree));
        may_race.then(|| Form::new(has, agree, self.alignments.trailing_zeros().min(3)))
    }
}

impl Survey {
    /// At most `workgroups` of the dispatch's are told apart.
    pub fn new(program: &Program, launch: &Launch<'_>, workgroups: u64) -> Self {
        let (views, sizes) = views(program, launch);
        let rules = CLASSES.map(|(storage, _)| first_rules(program, storage, workgroups));
        let sites = Vec::new();
        let site_at = vec![None; program.code().len()];
        let memories = Vec::new();
        let mut survey = Self {
            sites,
            site_at,
            memories,
            buffers: launch.addressed().len(),
            views,
            rules,
        };

        let descriptors =
            FxHashMap::from_iter(program.code().iter().filter_map(|stmt| match stmt.kind {
                StmtKind::Descriptor(region) => Some((stmt.results[0], region)),
                _ => None,
            }));
        let candidates = program
            .code()
            .iter()
            .enumerate()
            .filter_map(|(position, stmt)| {
                let access = stmt
                    .kind
                    .access()
                    .filter(|access| access.observed && access.space != Space::Private)?;
                let action = match stmt.kind {
                    StmtKind::Load(_) => Action::Read,
                    StmtKind::Store(_) => Action::Write,
                    StmtKind::Atomic(_, AtomicOp::Load, _) => Action::AtomicRead,
                    _ => Action::AtomicWrite,
                };
                let allocations = match (
                    program.fixed_region(stmt),
                    descriptors.get(&stmt.args[Access::ALLOCATION]),
                ) {
                    _ if access.space == Space::Device => 1..launch.addressed().len() as u32 + 1,
                    (Some(region), _) => region as u32..region as u32 + 1,
                    (_, Some(&region)) => launch.descriptors(region).0,
                    _ => 0..launch.allocations().len() as u32,
                };
                Some((
                    Site {
                        position,
                        access,
                        bytes: program.access_width(stmt).bytes(),
                        action,
                    },
                    allocations,
                ))
            });
        let candidates: Vec<(Site, Range<u32>)> = candidates.collect();

        let mut uses = vec![Uses::default(); sizes.len()];
        for (site, allocations) in &candidates {
            for view in allocations
                .clone()
                .filter_map(|allocation| survey.view(site.access.space, allocation))
            {
                uses[view.memory].add(&program.code()[site.position], *site, view.start);
            }
        }
        let memory = |(uses, size): (Uses, u32)| Memory {
            size,
            form: uses.form(),
            is_non_private: !uses.has_private,
        };
        survey.memories = uses.into_iter().zip(sizes).map(memory).collect();

        let crosses = candidates
            .iter()
            .any(|(site, _)| site.action.is_atomic() && site.scope() == Scope::Device);
        for (site, allocations) in candidates {
            let mut views =
                allocations.filter_map(|allocation| survey.view(site.access.space, allocation));
            let may_race = views.any(|view| survey.memories[view.memory].form.is_some());
            if may_race {
                let class = class_of(site.access);
                let rules = &mut survey.rules[class];
                rules.widest = if crosses {
                    CLASSES[class].1
                } else {
                    Scope::Workgroup
                };
                if site.access.non_private && site.access.coherence < Scope::Workgroup {
                    rules.needs.available |= site.action.writes();
                    rules.needs.visible |= site.action != Action::Write;
                }
            }
            if may_race || site.action.is_atomic() {
                survey.site_at[site.position] = Some(survey.sites.len() as u32);
                survey.sites.push(site);
            }
        }
        survey
    }

    /// Where an access to `space` goes with this allocation operand.
    #[inline]
    pub fn view(&self, space: Space, allocation: u32) -> Option<View> {
        let view = match space {
            Space::Device => View {
                memory: allocation.checked_sub(1)? as usize,
                start: 0,
            },
            _ => (*self.views.get(allocation as usize)?)?,
        };
        ((view.memory >= self.buffers) == (space == Space::Workgroup)).then_some(view)
    }

    /// The bytes of the buffers that may have races.
    pub fn watched_bytes(&self) -> usize {
        self.memories[..self.buffers]
            .iter()
            .filter(|it| it.form.is_some())
            .map(|it| it.size as usize)
            .sum()
    }
}

impl Site {
    /// An atomic's scope, as far as its memory is shared.
    pub fn scope(&self) -> Scope {
        self.access.coherence.min(CLASSES[class_of(self.access)].1)
    }
}

/// Each allocation's place, and each memory's size. Descriptors of one buffer are views of one memory.
fn views(program: &Program, launch: &Launch<'_>) -> (Vec<Option<View>>, Vec<u32>) {
    let mut sizes = Vec::from_iter(launch.addressed().iter().map(|buffer| buffer.len() as u32));
    let buffers = launch
        .addressed()
        .iter()
        .enumerate()
        .filter(|(_, buffer)| !buffer.is_empty());
    let mut starts = Vec::from_iter(
        buffers.map(|(memory, buffer)| (buffer.as_ptr().addr(), !buffer.len(), memory)),
    );
    starts.sort_unstable();
    // Where buffers are aliases, one that lies inside another is part of it.
    starts.dedup_by(|later, earlier| later.0 + !later.1 <= earlier.0 + !earlier.1);
    let view = |(allocation, found): (usize, &Allocation<'_>)| match *found {
        Allocation::Workgroup { len, .. } => {
            let region = &program.regions()[allocation];
            (region.variable.is_some() && matches!(region.backing, Backing::Workgroup(_))).then(
                || {
                    sizes.push(len);
                    View {
                        memory: sizes.len() - 1,
                        start: 0,
                    }
                },
            )
        }
        Allocation::Host(bytes) => {
            let address = bytes.as_ptr().addr();
            let &(first, _, memory) =
                starts[..starts.partition_point(|start| start.0 <= address)].last()?;
            let start = address - first;
            (start + bytes.len() <= sizes[memory] as usize).then_some(View {
                memory,
                start: start as u32,
            })
        }
        Allocation::Private { .. } => None,
    };
    (
        launch.allocations().iter().enumerate().map(view).collect(),
        sizes,
    )
}

/// The rules for a class that nothing writes.
fn first_rules(program: &Program, storage: MemorySemantics, workgroups: u64) -> Rules {
    let names_subgroup = |stmt: &Stmt| match stmt.kind {
        StmtKind::Barrier(barrier) => {
            barrier.execution == Scope::Subgroup || barrier.memory == Scope::Subgroup
        }
        StmtKind::Atomic(access, ..) => access.coherence == Scope::Subgroup,
        _ => false,
    };
    let invocations = program.invocations();
    let local_bits = bits_for(program.invocations().into());
    Rules {
        storage,
        narrowest: if program.code().iter().any(names_subgroup) {
            SUBGROUP
        } else {
            WORKGROUP
        },
        widest: Scope::Invocation,
        needs: Needs::default(),
        legacy: !program.has_vulkan_memory_model() && program.kernel().is_none(),
        invocations,
        subgroup_size: program.subgroup_size(),
        local_bits,
        agent_bits: local_bits + bits_for(workgroups),
    }
}
