//! Every decoration of the module, with groups applied, indexed so that a question takes constant
//! time however many members its target has.

use std::ops::Range;

use rustc_hash::FxHashMap;
use spirula_binary::{Id, IdMap, Result, TypeId};
use spirula_ir::{Decorated, Module, Section};
use spirula_spec::{Decoration, Op};

/// Stands in the index for whichever member first has a decoration.
const ANY_MEMBER: Option<u32> = Some(u32::MAX);

/// The most decorations that groups may stand for.
const MAX_FROM_GROUPS: usize = 1 << 20;

/// Up to this many decorations of one target are quicker to search than to hash.
const MAX_SEARCHED: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    target: Id,
    member: Option<u32>,
    decoration: Decoration,
}

#[derive(Default)]
pub(crate) struct DecorationIndex<'m> {
    /// Each decoration with its target, which is never a group. Those of one target are together.
    pub all: Vec<(Id, Decorated<'m>)>,
    /// The part of `all` that each target has.
    spans: IdMap<Range<usize>>,
    /// Where in `all` each key first occurs, for the targets that have too many to search.
    first: FxHashMap<Key, usize>,
    /// The module to search, if there is no index.
    unindexed: Option<&'m Module>,
}

impl<'m> DecorationIndex<'m> {
    /// Fails if decoration groups, which multiply their decorations by their targets, stand for too
    /// many.
    pub fn check_size(module: &Module) -> Result<()> {
        let mut count = 0;
        for inst in module.section(Section::Annotations) {
            if !is!(module.op(inst), Op: GroupDecorate | GroupMemberDecorate) {
                continue;
            }
            let mut ids = module.used_ids(inst);
            let Some((_, group)) = ids.next() else {
                continue;
            };
            let targets = ids.count();
            count += module.annotations(group).len().saturating_mul(targets);
            if count > MAX_FROM_GROUPS {
                let message = format!("decoration groups apply over {MAX_FROM_GROUPS} decorations");
                return Err(module.inst(inst).error("limit", message));
            }
        }
        Ok(())
    }

    pub fn new(module: &'m Module) -> Self {
        let mut index = Self::default();
        let annotations = module.section(Section::Annotations);
        for (_, target) in annotations.flat_map(|inst| module.used_ids(inst)) {
            let is_group = module.type_op(target.as_type()) == Op::DecorationGroup;
            if !is_group && !index.spans.contains(target) {
                index.add(module, target);
            }
        }
        index
    }

    fn add(&mut self, module: &'m Module, target: Id) {
        let start = self.all.len();
        let decorations = module.decorations(target);
        self.all
            .extend(decorations.map(|applied| (target, applied)));
        let span = start..self.all.len();
        self.spans.insert(target, span.clone());
        if span.len() <= MAX_SEARCHED {
            return;
        }
        for position in span {
            let (_, applied) = self.all[position];
            for member in member_keys(applied) {
                let key = Key {
                    target,
                    member,
                    decoration: applied.decoration,
                };
                self.first.entry(key).or_insert(position);
            }
        }
    }

    /// For a few questions, each of which then reads its target's annotations.
    pub fn unindexed(module: &'m Module) -> Self {
        Self {
            unindexed: Some(module),
            ..Self::default()
        }
    }

    /// The first such decoration of `target`, or of one of its members.
    pub fn get(
        &self,
        target: Id,
        member: Option<u32>,
        decoration: Decoration,
    ) -> Option<Decorated<'m>> {
        let is_wanted = |&applied: &Decorated<'m>| {
            applied.decoration == decoration && member_keys(applied).contains(&member)
        };
        if let Some(module) = self.unindexed {
            return module.decorations(target).find(is_wanted);
        }
        let own = &self.all[self.spans.get(target)?.clone()];
        if own.len() <= MAX_SEARCHED {
            return own.iter().map(|&(_, applied)| applied).find(is_wanted);
        }
        let position = *self.first.get(&Key {
            target,
            member,
            decoration,
        })?;
        let (_, applied) = self.all[position];
        Some(applied)
    }

    /// Whether `target` itself has a decoration.
    pub fn has(&self, target: Id, decoration: Decoration) -> bool {
        self.get(target, None, decoration).is_some()
    }

    /// The first parameter of a decoration of `target`, or of one of its members.
    pub fn value(&self, target: Id, member: Option<u32>, decoration: Decoration) -> Option<u32> {
        let applied = self.get(target, member, decoration)?;
        applied.parameters.first().copied()
    }

    /// Whether any member of `ty` has a decoration.
    pub fn on_member(&self, ty: TypeId, decoration: Decoration) -> bool {
        self.get(ty.id(), ANY_MEMBER, decoration).is_some()
    }

    /// Whether `ty` is a `Block` or a `BufferBlock`.
    pub fn is_block(&self, ty: TypeId) -> bool {
        self.has(ty.id(), Decoration::Block) || self.has(ty.id(), Decoration::BufferBlock)
    }
}

/// A member's decoration is found under its own number and under [`ANY_MEMBER`].
fn member_keys(applied: Decorated<'_>) -> [Option<u32>; 2] {
    [applied.member, applied.member.and(ANY_MEMBER)]
}
