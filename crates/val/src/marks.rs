//! Every decoration of the module, with groups applied, indexed so that a question takes constant time however many
//! members its target has.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Id, TypeId};
use spirula_ir::{Decorated, Module, Section};
use spirula_spec::{Decoration, Op};

/// Stands in the index for whichever member first has a decoration.
const SOME_MEMBER: Option<u32> = Some(u32::MAX);

const MAX_FROM_GROUPS: usize = 1 << 20;

#[derive(Default)]
pub(crate) struct Marks<'m> {
    /// Each decoration with its target, which is never a group. Those of one target are together.
    pub all: Vec<(Id, Decorated<'m>)>,
    first: FxHashMap<(Id, Option<u32>, Decoration), usize>,
    /// The module to search, if there is no index.
    unindexed: Option<&'m Module>,
}

impl<'m> Marks<'m> {
    /// Fails if decoration groups, which multiply their decorations by their targets, stand for too many.
    pub fn check_size(module: &Module) -> spirula_binary::Result<()> {
        let mut count = 0;
        for inst in module
            .section(Section::Annotations)
            .filter(|&it| is!(module.op(it), Op: GroupDecorate | GroupMemberDecorate))
        {
            let mut ids = module.used_ids(inst);
            count += ids
                .next()
                .map_or(0, |(_, group)| module.annotations(group).len())
                .saturating_mul(ids.count());
            if count > MAX_FROM_GROUPS {
                let message = format!("decoration groups apply over {MAX_FROM_GROUPS} decorations");
                return Err(module.inst(inst).error("limit", message));
            }
        }
        Ok(())
    }

    pub fn new(module: &'m Module) -> Self {
        let mut marks = Self::default();
        let mut seen = FxHashSet::default();
        let named = module
            .section(Section::Annotations)
            .flat_map(|inst| module.used_ids(inst))
            .map(|(_, id)| id);
        for target in named
            .filter(|&id| seen.insert(id) && module.type_op(id.as_type()) != Op::DecorationGroup)
        {
            for mark in module.decorations(target) {
                for member in [mark.member, mark.member.and(SOME_MEMBER)] {
                    marks
                        .first
                        .entry((target, member, mark.decoration))
                        .or_insert(marks.all.len());
                }
                marks.all.push((target, mark));
            }
        }
        marks
    }

    /// For a few questions, each of which then reads its target's annotations.
    pub fn unindexed(module: &'m Module) -> Self {
        Self {
            unindexed: Some(module),
            ..Self::default()
        }
    }

    /// The first such decoration of `id`, or of one of its members.
    #[inline(never)]
    pub fn get(
        &self,
        id: Id,
        member: Option<u32>,
        decoration: Decoration,
    ) -> Option<Decorated<'m>> {
        let Some(module) = self.unindexed else {
            return self
                .first
                .get(&(id, member, decoration))
                .map(|&index| self.all[index].1);
        };
        module.decorations(id).find(|it| {
            it.decoration == decoration && [it.member, it.member.and(SOME_MEMBER)].contains(&member)
        })
    }

    /// Whether `id` itself has a decoration.
    #[inline(never)]
    pub fn has(&self, id: Id, decoration: Decoration) -> bool {
        self.get(id, None, decoration).is_some()
    }

    /// The first parameter of a decoration of `id`, or of one of its members.
    #[inline(never)]
    pub fn value(&self, id: Id, member: Option<u32>, decoration: Decoration) -> Option<u32> {
        self.get(id, member, decoration)?
            .parameters
            .first()
            .copied()
    }

    /// Whether any member of `ty` has a decoration.
    #[inline(never)]
    pub fn on_member(&self, ty: TypeId, decoration: Decoration) -> bool {
        self.get(ty.id(), SOME_MEMBER, decoration).is_some()
    }

    /// Whether `ty` is a `Block` or a `BufferBlock`.
    #[inline(never)]
    pub fn is_block(&self, ty: TypeId) -> bool {
        self.has(ty.id(), Decoration::Block) || self.has(ty.id(), Decoration::BufferBlock)
    }
}
