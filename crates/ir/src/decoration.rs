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

struct Decorations<'m> {
    module: &'m Module,
    id: Id,
    annotations: &'m [InstId],
    /// The annotations of the group that is being applied, and the targets that it is still to be applied to.
    group: &'m [InstId],
    members: List<'m, (Id, u32)>,
    /// The member that it is being applied to, and its annotations that are left for that.
    member: Option<u32>,
    applied: &'m [InstId],
}

impl<'m> Iterator for Decorations<'m> {
    type Item = Decorated<'m>;

    fn next(&mut self) -> Option<Decorated<'m>> {
        let module = self.module;
        loop {
            if let Some(&inst) = self.applied.split_off_first() {
                if let Some(one) = module.stated(inst) {
                    return Some(Decorated {
                        member: self.member.or(one.member),
                        ..one
                    });
                }
            } else if let Some((_, member)) = self.members.find(|entry| entry.0 == self.id) {
                (self.member, self.applied) = (Some(member), self.group);
            } else {
                let inst = *self.annotations.split_off_first()?;
                if let Some(one) = module.stated(inst) {
                    return Some(one);
                } else if let Some(whole) = module.inst(inst).view::<view::GroupDecorate>() {
                    (self.member, self.applied) =
                        (None, module.annotations(whole.decoration_group));
                } else if let Some(parts) = module.inst(inst).view::<view::GroupMemberDecorate>() {
                    (self.group, self.members) =
                        (module.annotations(parts.decoration_group), parts.targets);
                }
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
        let annotations = self.annotations(id);
        let members = List::new(&[]);
        Decorations {
            module: self,
            id,
            annotations,
            group: &[],
            members,
            member: None,
            applied: &[],
        }
    }

    /// The parameters of a decoration that `id` itself has.
    pub fn decoration(&self, id: Id, decoration: Decoration) -> Option<&[u32]> {
        self.decorations(id)
            .find(|one| one.decoration == decoration && one.member.is_none())
            .map(|one| one.parameters)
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
        let found = self
            .decorations(ty.id())
            .find(|one| one.decoration == decoration && one.member == Some(member));
        found.map(|one| one.parameters)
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
