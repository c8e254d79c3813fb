//! Every decoration of the module, with groups applied, indexed so that a question takes constant
//! time however many members its target has.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Id, Result, TypeId};
use spirula_ir::{Decorated, Module, Section};
use spirula_spec::{Decoration, Op};

/// Stands in the index for whichever member first has a decoration.
const ANY_MEMBER: Option<u32> = Some(u32::MAX);

/// The most decorations that groups may stand for.
const MAX_FROM_GROUPS: usize = 1 << 20;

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
    /// Where in `all` each key first occurs.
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
        let mut seen = FxHashSet::default();
        let annotations = module.section(Section::Annotations);
        for (_, target) in annotations.flat_map(|inst| module.used_ids(inst)) {
            if !seen.insert(target) || module.type_op(target.as_type()) == Op::DecorationGroup {
                continue;
            }
            for applied in module.decorations(target) {
                for member in member_keys(applied) {
                    let key = Key {
                        target,
                        member,
                        decoration: applied.decoration,
                    };
                    index.first.entry(key).or_insert(index.all.len());
                }
                index.all.push((target, applied));
            }
        }
        index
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
        if let Some(module) = self.unindexed {
            return module.decorations(target).find(|&applied| {
                applied.decoration == decoration && member_keys(applied).contains(&member)
            });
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
