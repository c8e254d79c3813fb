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

impl Module {
    /// What an instruction states, if it decorates its target directly.
    pub fn stated(&self, inst: InstId) -> Option<Decorated<'_>> {
        let (member, rest) = match (self.op(inst), self.inst(inst).arguments()) {
            (Op::Decorate | Op::DecorateId | Op::DecorateString, [_, rest @ ..]) => (None, rest),
            (Op::MemberDecorate | Op::MemberDecorateString | Op::MemberDecorateIdEXT, [_, member, rest @ ..]) => {
                (Some(*member), rest)
            }
            _ => return None,
        };
        let WithParameters { value, parameters } = List::new(rest).next()?;
        Some(Decorated { decoration: value, parameters, member, inst })
    }

    /// What an instruction that applies a group gives to `target` and its members.
    fn stated_by_group(&self, inst: InstId, target: Id) -> Vec<Decorated<'_>> {
        let inst = self.inst(inst);
        let (group, members) = match (inst.view::<view::GroupDecorate>(), inst.view::<view::GroupMemberDecorate>()) {
            (Some(whole), _) => (whole.decoration_group, vec![None]),
            (_, Some(parts)) => {
                let members = parts.targets.filter(|entry| entry.0 == target).map(|entry| Some(entry.1));
                (parts.decoration_group, members.collect())
            }
            _ => return Vec::new(),
        };
        let stated = self.annotations(group).iter().filter_map(|&inst| self.stated(inst));
        stated
            .flat_map(|one| members.iter().map(move |&member| Decorated { member: member.or(one.member), ..one }))
            .collect()
    }

    /// Every decoration of `id` and of its members.
    pub fn decorations(&self, id: Id) -> impl Iterator<Item = Decorated<'_>> {
        let annotations = self.annotations(id).iter();
        annotations.flat_map(move |&inst| self.stated(inst).into_iter().chain(self.stated_by_group(inst, id)))
    }

    /// The parameters of a decoration that `id` itself has.
    pub fn decoration(&self, id: Id, decoration: Decoration) -> Option<&[u32]> {
        self.decorations(id).find(|one| one.decoration == decoration && one.member.is_none()).map(|one| one.parameters)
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
    pub fn member_decoration(&self, ty: TypeId, member: u32, decoration: Decoration) -> Option<&[u32]> {
        let found = self.decorations(ty.id()).find(|one| one.decoration == decoration && one.member == Some(member));
        found.map(|one| one.parameters)
    }

    /// The name that `OpName` gives to `id`, unless it is empty.
    pub fn name(&self, id: Id) -> Option<Cow<'_, str>> {
        let names = self.annotations(id).iter().filter_map(|&inst| self.inst(inst).view::<view::Name>());
        names.map(|named| named.name.to_str()).find(|name| !name.is_empty())
    }

    /// The index and name of each member that `OpMemberName` names.
    pub fn member_names(&self, ty: TypeId) -> impl Iterator<Item = (u32, Cow<'_, str>)> {
        let names = self.annotations(ty.id()).iter().filter_map(|&inst| self.inst(inst).view::<view::MemberName>());
        names.map(|named| (named.member, named.name.to_str())).filter(|(_, name)| !name.is_empty())
    }

    /// The text of an `OpString`.
    pub fn string(&self, id: Id) -> Option<Cow<'_, str>> {
        Some(self.def_view::<view::String>(id)?.string.to_str())
    }
}
