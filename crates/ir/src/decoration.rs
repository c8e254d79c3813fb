//! Names and decorations of ids and members. Decoration groups are seen through.

use std::borrow::Cow;

use spirula_binary::view::{self, List, WithParameters};
use spirula_binary::{Id, TypeId};
use spirula_spec::{Decoration, Op};

use crate::{InstId, Module};

/// One decoration of an id or of one of its members.
#[derive(Clone, Copy, Debug)]
pub struct Decorated<'m> {
    /// Which decoration it is.
    pub decoration: Decoration,
    /// The words of its parameters.
    pub parameters: &'m [u32],
    /// The member that has it, or `None` for the id itself.
    pub member: Option<u32>,
    /// The instruction that states it, whose target may be a group.
    pub inst: InstId,
}

/// The iterator of [`Module::decorations`].
struct Decorations<'m> {
    module: &'m Module,
    target: Id,
    /// The annotations of `target` that have not been looked at yet.
    annotations: &'m [InstId],
    /// The group that an `OpGroupDecorate` or `OpGroupMemberDecorate` is applying.
    group: &'m [InstId],
    /// The targets and members that an `OpGroupMemberDecorate` lists, from the next one on.
    group_targets: List<'m, (Id, u32)>,
    /// The member that the group is being applied to.
    member: Option<u32>,
    /// The annotations of the group that are still to be applied to it.
    rest_of_group: &'m [InstId],
}

impl<'m> Iterator for Decorations<'m> {
    type Item = Decorated<'m>;

    fn next(&mut self) -> Option<Decorated<'m>> {
        let module = self.module;
        loop {
            while let Some(&inst) = self.rest_of_group.split_off_first() {
                if let Some(mut decorated) = module.stated(inst) {
                    decorated.member = self.member.or(decorated.member);
                    return Some(decorated);
                }
            }
            if let Some((_, member)) = self.group_targets.find(|&(id, _)| id == self.target) {
                self.member = Some(member);
                self.rest_of_group = self.group;
                continue;
            }
            let inst = *self.annotations.split_off_first()?;
            if let Some(decorated) = module.stated(inst) {
                return Some(decorated);
            }
            if let Some(applied) = module.inst(inst).view::<view::GroupDecorate>() {
                self.member = None;
                self.rest_of_group = module.annotations(applied.decoration_group);
            } else if let Some(applied) = module.inst(inst).view::<view::GroupMemberDecorate>() {
                self.group = module.annotations(applied.decoration_group);
                self.group_targets = applied.targets;
            }
        }
    }
}

impl Module {
    /// What an instruction states, if it decorates its target directly.
    pub fn stated(&self, inst: InstId) -> Option<Decorated<'_>> {
        let (member, rest) = match (self.op(inst), self.inst(inst).arguments()) {
            (Op::Decorate | Op::DecorateId | Op::DecorateString, [_, rest @ ..]) => (None, rest),
            (
                Op::MemberDecorate | Op::MemberDecorateString | Op::MemberDecorateIdEXT,
                [_, member, rest @ ..],
            ) => (Some(*member), rest),
            _ => return None,
        };
        let WithParameters { value, parameters } = List::new(rest).next()?;
        Some(Decorated {
            decoration: value,
            parameters,
            member,
            inst,
        })
    }

    /// Every decoration of `id` and of its members.
    pub fn decorations(&self, id: Id) -> impl Iterator<Item = Decorated<'_>> {
        Decorations {
            module: self,
            target: id,
            annotations: self.annotations(id),
            group: &[],
            group_targets: List::new(&[]),
            member: None,
            rest_of_group: &[],
        }
    }

    fn find_decoration(
        &self,
        id: Id,
        member: Option<u32>,
        decoration: Decoration,
    ) -> Option<&[u32]> {
        let mut all = self.decorations(id);
        let found = all.find(|found| found.decoration == decoration && found.member == member)?;
        Some(found.parameters)
    }

    /// The parameters of a decoration that `id` itself has.
    pub fn decoration(&self, id: Id, decoration: Decoration) -> Option<&[u32]> {
        self.find_decoration(id, None, decoration)
    }

    /// Whether `id` itself has a decoration.
    pub fn has_decoration(&self, id: Id, decoration: Decoration) -> bool {
        self.decoration(id, decoration).is_some()
    }

    /// The first parameter of a decoration that `id` itself has, such as its `Binding`.
    pub fn decoration_value(&self, id: Id, decoration: Decoration) -> Option<u32> {
        self.decoration(id, decoration)?.first().copied()
    }

    /// The parameters of a decoration that a member has.
    pub fn member_decoration(
        &self,
        ty: TypeId,
        member: u32,
        decoration: Decoration,
    ) -> Option<&[u32]> {
        self.find_decoration(ty.id(), Some(member), decoration)
    }

    /// The name that `OpName` gives to `id`, unless it is empty.
    pub fn name(&self, id: Id) -> Option<Cow<'_, str>> {
        let names = self
            .annotations(id)
            .iter()
            .filter_map(|&inst| self.inst(inst).view::<view::Name>());
        names
            .map(|named| named.name.to_str())
            .find(|name| !name.is_empty())
    }

    /// The index and name of each member that `OpMemberName` names.
    pub fn member_names(&self, ty: TypeId) -> impl Iterator<Item = (u32, Cow<'_, str>)> {
        let names = self
            .annotations(ty.id())
            .iter()
            .filter_map(|&inst| self.inst(inst).view::<view::MemberName>());
        names
            .map(|named| (named.member, named.name.to_str()))
            .filter(|(_, name)| !name.is_empty())
    }

    /// The text of an `OpString`.
    pub fn string(&self, id: Id) -> Option<Cow<'_, str>> {
        Some(self.def_view::<view::String>(id)?.string.to_str())
    }
}
