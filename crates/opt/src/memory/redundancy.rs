//! Value numbering: an instruction that repeats one above it in the dominator tree is replaced by it.
//!
//! A load repeats another only if no write that may reach its memory lies between them. For that each region has a
//! version, which every write and every meeting of writes renews. A store gives its value to the loads that follow,
//! and goes if the same block overwrites it unread.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use rustc_hash::FxHashMap;
use spirula_binary::{Id, Result, view};
use spirula_ir::{Cfg, InstId, scalar};
use spirula_spec::{Op, StorageClass};

use super::reaching::{Scoped, dominator_order, meeting_points};
use super::{Region, Sharing};
use crate::context::Context;
use crate::effect::Effect;

/// The key of what may write anywhere: calls, barriers, atomics and stores through unknown pointers.
const ANYWHERE: u32 = 0;
/// The key that every write renews.
const ANY_WRITE: u32 = 1;
const BUFFERS: u32 = 2;
const FIRST_VARIABLE: u32 = 3;

/// How far an instruction's value is reused.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    Block,
    Function,
}

/// What decides an instruction's result.
#[derive(PartialEq, Hash)]
struct Key<'m> {
    /// The word with its opcode, its type, its first two operands, and the state that it depends on.
    head: [u32; 5],
    rest: &'m [u32],
}

impl Key<'_> {
    /// Keys whose digests are the same by chance only lose a reuse.
    fn digest(&self) -> u32 {
        let hash = FxBuildHasher.hash_one(self);
        (hash ^ hash >> 32) as u32
    }
}

struct Available {
    /// The instruction that computes it, or the store that wrote it.
    inst: InstId,
    block: u32,
    state: u32,
}

struct Numbering<'c> {
    cfg: &'c Cfg,
    reach: Reach,
    /// For each variable that the function stores to its key, and whether anything but its own stores can write to it.
    variables: FxHashMap<InstId, (u32, bool)>,
    /// The key that each instruction wrote to before any pointer was replaced.
    writes: FxHashMap<InstId, u32>,
    versions: Scoped<u32>,
    clock: u32,
    /// By the digests of their keys.
    available: FxHashMap<u32, Available>,
    /// The stores of this block that nothing has read yet, by their pointers, each with the time that it was met.
    unread: FxHashMap<Id, (InstId, u32)>,
    /// When each key was last read.
    read_at: Vec<u32>,
}

pub(crate) fn eliminate_redundancy(
    cx: &mut Context<'_>,
    function: InstId,
    reach: Reach,
) -> Result<()> {
    let cfg = cx.cfg(function);
    let mut numbering = Numbering {
        cfg: &cfg,
        reach,
        variables: FxHashMap::default(),
        writes: FxHashMap::default(),
        versions: Scoped::new(Vec::new()),
        clock: 0,
        available: FxHashMap::default(),
        unread: FxHashMap::default(),
        read_at: Vec::new(),
    };
    let mut writes = Vec::new();
    let mut size = 0;
    for (&inst, block) in cfg.blocks().iter().zip(0..) {
        for inst in cx.children(inst) {
            size += usize::from(cx.result(inst).is_some());
            if let Some(key) = numbering.written(cx, inst) {
                writes.extend([(key, block), (ANY_WRITE, block)]);
                numbering.writes.insert(inst, key);
            }
        }
    }
    let keys = FIRST_VARIABLE as usize + numbering.variables.len();
    (numbering.versions, numbering.read_at) = (Scoped::new(vec![0; keys]), vec![0; keys]);
    numbering.available.reserve(size);
    let meeting_points = meeting_points(&cfg, writes);
    for block in dominator_order(&cfg) {
        numbering.versions.enter(&cfg, block, |_, _| {});
        meeting_points
            .successors(block)
            .iter()
            .for_each(|&key| numbering.renew(key));
        numbering.unread = FxHashMap::default();
        let mut next = cx.children(cfg.blocks()[block as usize]).next();
        while let Some(inst) = next {
            next = cx.next(inst);
            numbering.visit(cx, inst, block)?;
        }
    }
    Ok(())
}

fn key<'m>(cx: &'m Context<'_>, inst: InstId, state: u32) -> Key<'m> {
    let load = |ty: u32, pointer: u32| Key {
        head: [Op::Load.0.into(), ty, pointer, 0, state],
        rest: &[],
    };
    match (cx.op(inst), cx.inst(inst).words()) {
        (Op::Store, &[_, pointer, object, ..]) => load(
            Id::new(object)
                .and_then(|object| cx.type_of(object))
                .map_or(0, |ty| ty.get()),
            pointer,
        ),
        (Op::Load, &[_, ty, _, pointer, ..]) => load(ty, pointer),
        (op, &[opcode, ty, _, a, b])
            if a > b && scalar::of_opcode(op).is_some_and(|it| it.0.is_commutative()) =>
        {
            Key {
                head: [opcode, ty, b, a, state],
                rest: &[],
            }
        }
        (_, words) => {
            let word = |index: usize| words.get(index).copied().unwrap_or(0);
            Key {
                head: [word(0), word(1), word(3), word(4), state],
                rest: words.get(5..).unwrap_or_default(),
            }
        }
    }
}

impl Numbering<'_> {
    /// The key of the memory that an instruction may write to.
    fn written(&mut self, cx: &Context<'_>, inst: InstId) -> Option<u32> {
        match cx.op(inst) {
            Op::Store if cx.sharing(inst) != Sharing::Volatile => {
                Some(match cx.region(cx.operands(inst).next()?) {
                    Region::Variable(variable) => self.variable(cx, variable).0,
                    Region::Buffers => BUFFERS,
                    _ => ANYWHERE,
                })
            }
            Op::SelectionMerge | Op::LoopMerge => None,
            op if op.is_branch() => None,
            _ => (cx.effect(inst) == Effect::Any).then_some(ANYWHERE),
        }
    }

    fn variable(&mut self, cx: &Context<'_>, variable: InstId) -> (u32, bool) {
        let key = FIRST_VARIABLE + self.variables.len() as u32;
        let is_exposed = || cx.parent(variable).is_none() || cx.accesses(variable).is_none();
        *self
            .variables
            .entry(variable)
            .or_insert_with(|| (key, is_exposed()))
    }

    fn renew(&mut self, key: u32) {
        self.clock += 1;
        self.versions.set(key, self.clock);
    }

    /// The key that a load through `pointer` reads, and whether a write to anywhere may change it too.
    fn source(&self, cx: &Context<'_>, pointer: Id) -> Option<(u32, bool)> {
        match cx.region(pointer) {
            Region::ReadOnly => None,
            Region::Variable(variable) => Some(
                self.variables
                    .get(&variable)
                    .copied()
                    .unwrap_or((ANYWHERE, true)),
            ),
            Region::Buffers => Some((BUFFERS, true)),
            Region::Unknown => Some((ANY_WRITE, true)),
        }
    }

    fn state(&self, (key, exposed): (u32, bool)) -> u32 {
        self.versions.get(key).max(if exposed {
            self.versions.get(ANYWHERE)
        } else {
            0
        })
    }

    fn visit(&mut self, cx: &mut Context<'_>, inst: InstId, block: u32) -> Result<()> {
        if cx.op(inst).is_branch() || matches!(cx.op(inst), Op::SelectionMerge | Op::LoopMerge) {
            return Ok(());
        }
        let (state, reach) = match (cx.op(inst), cx.effect(inst)) {
            (Op::Variable | Op::UntypedVariableKHR | Op::Nop, _) | (_, Effect::Debug) => {
                return Ok(());
            }
            (_, Effect::None | Effect::Guarded) => (0, self.reach),
            (Op::Load, Effect::Reads) => {
                let source = cx
                    .operands(inst)
                    .next()
                    .and_then(|pointer| self.source(cx, pointer));
                source.inspect(|&(key, _)| self.read_at[key as usize] = self.clock);
                if cx.sharing(inst) != Sharing::Ordinary {
                    return Ok(());
                }
                (source.map_or(0, |source| self.state(source)), self.reach)
            }
            (Op::ImageRead | Op::ImageSparseRead, Effect::Pinned) => return Ok(()),
            (_, Effect::Pinned) => (self.versions.get(ANYWHERE), Reach::Block),
            _ => {
                self.write(cx, inst, block);
                return Ok(());
            }
        };
        let wanted = key(cx, inst, state);
        let hash = wanted.digest();
        let result = cx.id(inst);
        let known = self.available.get(&hash).filter(|known| {
            let in_reach = known.block == block
                || (reach == Reach::Function && self.dominates(known.block, block));
            in_reach && key(cx, known.inst, known.state) == wanted
        });
        let value = known.and_then(|known| match cx.view::<view::Store>(known.inst) {
            Some(store) => Some(store.object),
            None => Some(cx.id(known.inst)).filter(|&known| cx.same_decorations(known, result)),
        });
        match value {
            Some(value) => cx.substitute(inst, value)?,
            None => drop(
                self.available
                    .insert(hash, Available { inst, block, state }),
            ),
        }
        Ok(())
    }

    fn dominates(&self, above: u32, block: u32) -> bool {
        self.cfg.dominators().dominates(above, block)
    }

    fn write(&mut self, cx: &mut Context<'_>, inst: InstId, block: u32) {
        let Some(&written) = self.writes.get(&inst) else {
            return;
        };
        self.renew(written);
        self.renew(ANY_WRITE);
        let Some(view::Store { pointer, .. }) = cx.view(inst).filter(|_| written >= FIRST_VARIABLE)
        else {
            if written == ANYWHERE {
                self.read_at[ANY_WRITE as usize] = self.clock;
            }
            return;
        };
        if cx.sharing(inst) != Sharing::Ordinary {
            return;
        }
        let last_read = self.read_at[written as usize].max(self.read_at[ANY_WRITE as usize]);
        if let Some((earlier, _)) = self
            .unread
            .insert(pointer, (inst, self.clock))
            .filter(|it| last_read < it.1)
            && cx.class_of(pointer) != Some(StorageClass::Workgroup)
        {
            cx.remove(earlier);
        }
        let state = self
            .source(cx, pointer)
            .map_or(0, |source| self.state(source));
        self.available.insert(
            key(cx, inst, state).digest(),
            Available { inst, block, state },
        );
    }
}
