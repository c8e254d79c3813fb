//! Adding, copying and comparing decorations and names.

use spirula_binary::{Id, Result, TypeId};
use spirula_ir::{InstId, Section};
use spirula_spec::{Decoration, Op};

use super::Context;

/// What a decoration says, apart from the instruction that states it and from its target.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct DecorationKey<'m> {
    pub member: Option<u32>,
    pub decoration: Decoration,
    pub parameters: &'m [u32],
}

impl Context<'_> {
    pub fn add_name(&mut self, id: Id, name: &str) -> Result<()> {
        self.append(Section::Names, Op::Name, (id, name))?;
        Ok(())
    }

    /// Gives `id` a decoration with no parameters, unless it has it.
    pub fn decorate(&mut self, id: Id, decoration: Decoration) -> Result<()> {
        if !self.has_decoration(id, decoration) {
            self.append(Section::Annotations, Op::Decorate, (id, decoration))?;
        }
        Ok(())
    }

    /// Gives `to` a decoration with no parameters, if `from` has it.
    pub fn inherit(&mut self, from: Id, to: Id, decoration: Decoration) -> Result<()> {
        if !self.annotations(from).is_empty() && self.has_decoration(from, decoration) {
            self.decorate(to, decoration)?;
        }
        Ok(())
    }

    /// Gives `to` a decoration with no parameters, if a member of a struct has it.
    pub fn inherit_from_member(
        &mut self,
        ty: TypeId,
        member: u32,
        to: Id,
        decoration: Decoration,
    ) -> Result<()> {
        if self.member_decoration(ty, member, decoration).is_some() {
            self.decorate(to, decoration)?;
        }
        Ok(())
    }

    /// Removes those decorations of `id` itself for which `is_unwanted` holds, unless a group gives
    /// them.
    pub fn undecorate(&mut self, id: Id, is_unwanted: impl Fn(Decoration) -> bool) {
        let unwanted: Vec<InstId> = self
            .decorations(id)
            .filter(|stated| stated.member.is_none() && is_unwanted(stated.decoration))
            .map(|stated| stated.inst)
            .filter(|&inst| self.inst(inst).arguments()[0] == id.get())
            .collect();
        self.remove_all(unwanted);
    }

    /// Gives `to` each decoration of `from` itself.
    pub fn copy_decorations(&mut self, from: Id, to: Id) -> Result<()> {
        self.copy_decorations_if(from, to, |_| true)
    }

    /// Gives `to` each decoration of `from` itself for which `is_wanted` holds.
    pub fn copy_decorations_if(
        &mut self,
        from: Id,
        to: Id,
        is_wanted: impl Fn(Decoration) -> bool,
    ) -> Result<()> {
        if self.annotations(from).is_empty() {
            return Ok(());
        }
        let mut copies = Vec::new();
        for stated in self.decorations(from) {
            if stated.member.is_none() && is_wanted(stated.decoration) {
                let operands = [&[to.get(), stated.decoration.0], stated.parameters].concat();
                copies.push((self.op(stated.inst), operands));
            }
        }
        for (op, operands) in copies {
            self.append(Section::Annotations, op, operands)?;
        }
        Ok(())
    }

    /// The decorations of `id` and of its members, sorted and without repeats.
    pub fn decoration_keys(&self, id: Id) -> Vec<DecorationKey<'_>> {
        let mut keys: Vec<_> = self
            .decorations(id)
            .map(|stated| DecorationKey {
                member: stated.member,
                decoration: stated.decoration,
                parameters: stated.parameters,
            })
            .collect();
        keys.sort();
        keys.dedup();
        keys
    }

    /// Whether two ids have the same decorations, their members' included.
    pub fn same_decorations(&self, a: Id, b: Id) -> bool {
        let neither_has_any = self.annotations(a).is_empty() && self.annotations(b).is_empty();
        neither_has_any || self.decoration_keys(a) == self.decoration_keys(b)
    }

    /// The decoration that an instruction gives its target or a member of it.
    pub fn stated_decoration(&self, inst: InstId) -> Option<Decoration> {
        let position = match self.op(inst) {
            Op::Decorate | Op::DecorateId | Op::DecorateString => 1,
            Op::MemberDecorate | Op::MemberDecorateString => 2,
            _ => return None,
        };
        Some(Decoration(*self.inst(inst).arguments().get(position)?))
    }
}
