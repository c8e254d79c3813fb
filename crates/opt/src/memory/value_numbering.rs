//! Dominator-based value numbering: an instruction that repeats one above it in the dominator tree
//! is replaced by it.
//!
//! A load repeats another only if no write that may reach its memory lies between them. For that,
//! memory is divided into *locations*, and each has a version, as in memory SSA. Every write to a
//! location, and every join of such writes, gives it a new version, and the version is part of a
//! load's expression.
//!
//! A store also gives its value to the loads that follow, and is removed if the same block
//! overwrites it unread.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use spirula_binary::{Id, Result, view};
use spirula_ir::{Cfg, InstId};
use spirula_spec::{Op, StorageClass};

use super::reaching::{ScopedValues, Write, dominator_order, join_points};
use super::{AliasClass, Qualifier};
use crate::context::Context;
use crate::effect::Effect;
use crate::flow::is_merge;
use crate::fold::is_commutative;

/// The number of a location: one of the three below, or a variable that the function stores to.
type Location = u32;

/// Written by whatever may write anywhere: calls, barriers, atomics, and stores through unknown
/// pointers.
const UNKNOWN_WRITES: Location = 0;
/// Written by every write. A load through an unknown pointer reads this.
const ALL_MEMORY: Location = 1;
const BUFFERS: Location = 2;
const FIRST_VARIABLE: Location = 3;

/// How far an instruction's value is reused.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    Block,
    Function,
}

/// The memory that a pointer leads to.
#[derive(Clone, Copy)]
struct Memory {
    location: Location,
    /// Whether [`UNKNOWN_WRITES`] may change it too. Only a local variable that does not escape is
    /// safe from them.
    is_exposed: bool,
}

/// What decides an instruction's result.
#[derive(PartialEq, Hash)]
struct Expression<'m> {
    /// The word with its opcode, its type, its first two operands, and the version of the memory
    /// that it depends on. These are what may differ from the instruction's own words.
    head: [u32; 5],
    other_operands: &'m [u32],
}

impl<'m> Expression<'m> {
    /// The expression that an instruction computes. For a store, that is a load of what it has
    /// written.
    fn of(cx: &'m Context<'_>, inst: InstId, version: u32) -> Self {
        let load = |ty: u32, pointer: u32| Self {
            head: [Op::Load.0.into(), ty, pointer, 0, version],
            other_operands: &[],
        };
        match (cx.op(inst), cx.inst(inst).words()) {
            (Op::Store, &[_, pointer, object, ..]) => {
                let ty = Id::new(object).and_then(|object| cx.type_of(object));
                load(ty.map_or(0, |ty| ty.get()), pointer)
            }
            (Op::Load, &[_, ty, _, pointer, ..]) => load(ty, pointer),
            (op, &[opcode, ty, _, left, right]) if left > right && is_commutative(op) => Self {
                head: [opcode, ty, right, left, version],
                other_operands: &[],
            },
            (_, words) => {
                // Word 2 is the result.
                let word = |index: usize| words.get(index).copied().unwrap_or(0);
                Self {
                    head: [word(0), word(1), word(3), word(4), version],
                    other_operands: words.get(5..).unwrap_or_default(),
                }
            }
        }
    }

    /// Expressions whose digests are the same by chance only lose a reuse.
    fn digest(&self) -> u32 {
        let hash = FxBuildHasher.hash_one(self);
        (hash ^ (hash >> 32)) as u32
    }
}

/// Where an expression was last computed.
struct Available {
    /// The instruction that computes it, or the store that wrote it.
    inst: InstId,
    block: u32,
    version: u32,
}

struct RecentStore {
    inst: InstId,
    time: u32,
}

/// The locations that a function writes. They are found before any pointer is replaced.
#[derive(Default)]
struct Locations {
    variables: FxHashMap<InstId, Memory>,
    written_by: FxHashMap<InstId, Location>,
}

struct Numbering<'c> {
    cfg: &'c Cfg,
    reach: Reach,
    locations: Locations,
    /// The version of each location, which is the time of its last write or join.
    versions: ScopedValues<u32>,
    /// The time, which advances with each new version.
    clock: u32,
    /// The available expressions, by their digests.
    available: FxHashMap<u32, Available>,
    /// The last store through each pointer in the current block.
    recent_stores: FxHashMap<Id, RecentStore>,
    /// The time at which each location was last read.
    last_read: Vec<u32>,
}

pub(crate) fn eliminate_redundancy(
    cx: &mut Context<'_>,
    function: InstId,
    reach: Reach,
) -> Result<()> {
    let cfg = cx.cfg(function);
    let mut locations = Locations::default();
    let mut writes = Vec::new();
    let mut value_count = 0;
    for (&label, block) in cfg.blocks().iter().zip(0..) {
        for inst in cx.children(label) {
            value_count += usize::from(cx.result(inst).is_some());
            if let Some(location) = locations.record_write(cx, inst) {
                writes.extend([location, ALL_MEMORY].map(|variable| Write { variable, block }));
            }
        }
    }
    let join_points = join_points(&cfg, writes);

    let location_count = FIRST_VARIABLE as usize + locations.variables.len();
    let mut numbering = Numbering {
        cfg: &cfg,
        reach,
        locations,
        versions: ScopedValues::new(vec![0; location_count]),
        clock: 0,
        available: FxHashMap::with_capacity_and_hasher(value_count, FxBuildHasher),
        recent_stores: FxHashMap::default(),
        last_read: vec![0; location_count],
    };
    for block in dominator_order(&cfg) {
        numbering.versions.enter(&cfg, block, |_, _| {});
        for &location in join_points.successors(block) {
            numbering.new_version(location);
        }
        // Clearing the map would cost each later block as much as the largest one has made it.
        numbering.recent_stores = FxHashMap::default();
        let mut next = cx.children(cfg.blocks()[block as usize]).next();
        while let Some(inst) = next {
            next = cx.next(inst);
            numbering.visit(cx, inst, block)?;
        }
    }
    Ok(())
}

fn is_control_flow(op: Op) -> bool {
    op.is_branch() || is_merge(op)
}

impl Locations {
    /// Notes the location that an instruction may write to, and returns it.
    fn record_write(&mut self, cx: &Context<'_>, inst: InstId) -> Option<Location> {
        let op = cx.op(inst);
        let location = if op == Op::Store && cx.qualifier(inst) != Qualifier::Volatile {
            match cx.alias_class(cx.first_operand(inst)?) {
                AliasClass::Variable(variable) => self.add_variable(cx, variable),
                AliasClass::Buffers => BUFFERS,
                AliasClass::ReadOnly | AliasClass::Unknown => UNKNOWN_WRITES,
            }
        } else if !is_control_flow(op) && cx.effect(inst) == Effect::SideEffects {
            UNKNOWN_WRITES
        } else {
            return None;
        };
        self.written_by.insert(inst, location);
        Some(location)
    }

    fn add_variable(&mut self, cx: &Context<'_>, variable: InstId) -> Location {
        let next_location = FIRST_VARIABLE + self.variables.len() as u32;
        let memory = self.variables.entry(variable).or_insert_with(|| Memory {
            location: next_location,
            is_exposed: cx.parent(variable).is_none() || cx.accesses(variable).is_none(),
        });
        memory.location
    }

    /// The memory that a load through `pointer` reads, unless that never changes.
    fn read_through(&self, cx: &Context<'_>, pointer: Id) -> Option<Memory> {
        let location = match cx.alias_class(pointer) {
            AliasClass::ReadOnly => return None,
            AliasClass::Variable(variable) => match self.variables.get(&variable) {
                Some(&memory) => return Some(memory),
                None => UNKNOWN_WRITES,
            },
            AliasClass::Buffers => BUFFERS,
            AliasClass::Unknown => ALL_MEMORY,
        };
        Some(Memory {
            location,
            is_exposed: true,
        })
    }
}

impl Numbering<'_> {
    fn new_version(&mut self, location: Location) {
        self.clock += 1;
        self.versions.set(location, self.clock);
    }

    /// The time of the last write that may have changed some memory. `None` is memory that never
    /// changes.
    fn version_of(&self, memory: Option<Memory>) -> u32 {
        let Some(memory) = memory else { return 0 };
        let own = self.versions.get(memory.location);
        if memory.is_exposed {
            own.max(self.versions.get(UNKNOWN_WRITES))
        } else {
            own
        }
    }

    fn visit(&mut self, cx: &mut Context<'_>, inst: InstId, block: u32) -> Result<()> {
        let op = cx.op(inst);
        if is_control_flow(op) || matches!(op, Op::Variable | Op::UntypedVariableKHR | Op::Nop) {
            return Ok(());
        }
        match cx.effect(inst) {
            Effect::Speculatable | Effect::Pure => self.number(cx, inst, block, 0, self.reach),
            Effect::Reads => self.visit_load(cx, inst, block),
            Effect::Pinned if matches!(op, Op::ImageRead | Op::ImageSparseRead) => Ok(()),
            Effect::Pinned => {
                // A demotion, for one, changes which invocations run it together.
                let version = self.versions.get(UNKNOWN_WRITES);
                self.number(cx, inst, block, version, Reach::Block)
            }
            Effect::Debug => Ok(()),
            Effect::SideEffects => {
                self.visit_write(cx, inst, block);
                Ok(())
            }
        }
    }

    fn visit_load(&mut self, cx: &mut Context<'_>, load: InstId, block: u32) -> Result<()> {
        let memory = cx
            .first_operand(load)
            .and_then(|pointer| self.locations.read_through(cx, pointer));
        if let Some(memory) = memory {
            self.last_read[memory.location as usize] = self.clock;
        }
        if cx.qualifier(load) != Qualifier::Ordinary {
            return Ok(());
        }
        self.number(cx, load, block, self.version_of(memory), self.reach)
    }

    /// Replaces an instruction by an earlier one with the same expression, or else makes it
    /// available.
    fn number(
        &mut self,
        cx: &mut Context<'_>,
        inst: InstId,
        block: u32,
        version: u32,
        reach: Reach,
    ) -> Result<()> {
        let expression = Expression::of(cx, inst, version);
        let digest = expression.digest();
        if let Some(earlier) = self.available.get(&digest)
            && (earlier.block == block
                || (reach == Reach::Function
                    && self.cfg.dominators().dominates(earlier.block, block)))
            && Expression::of(cx, earlier.inst, earlier.version) == expression
        {
            if let Some(view::Store { object, .. }) = cx.view(earlier.inst) {
                return cx.substitute(inst, object);
            }
            let value = cx.id(earlier.inst);
            if cx.same_decorations(value, cx.id(inst)) {
                return cx.substitute(inst, value);
            }
        }
        self.available.insert(
            digest,
            Available {
                inst,
                block,
                version,
            },
        );
        Ok(())
    }

    fn visit_write(&mut self, cx: &mut Context<'_>, inst: InstId, block: u32) {
        let Some(&location) = self.locations.written_by.get(&inst) else {
            return;
        };
        self.new_version(location);
        self.new_version(ALL_MEMORY);
        if location == UNKNOWN_WRITES {
            // What may write anywhere, such as a call, may also read anywhere.
            self.last_read[ALL_MEMORY as usize] = self.clock;
        }
        if location < FIRST_VARIABLE || cx.qualifier(inst) != Qualifier::Ordinary {
            return;
        }
        let Some(view::Store { pointer, .. }) = cx.view(inst) else {
            return;
        };

        let last_read = self.last_read[location as usize].max(self.last_read[ALL_MEMORY as usize]);
        let store = RecentStore {
            inst,
            time: self.clock,
        };
        if let Some(overwritten) = self.recent_stores.insert(pointer, store)
            && last_read < overwritten.time
            && cx.storage_class(pointer) != Some(StorageClass::Workgroup)
        {
            cx.remove(overwritten.inst);
        }

        let version = self.version_of(self.locations.read_through(cx, pointer));
        let digest = Expression::of(cx, inst, version).digest();
        self.available.insert(
            digest,
            Available {
                inst,
                block,
                version,
            },
        );
    }
}
