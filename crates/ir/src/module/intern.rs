//! Finds a type or a constant by its operands, so that each is declared once.
//!
//! The index is built on the first question. Edits only add to it, so an entry is checked before it
//! is believed.

use rustc_hash::FxHashMap;
use spirula_binary::{Encode, Id, Inst, Result, TypeId};
use spirula_spec::{Class, Op};

use super::{InstId, Module, Place, Section};

pub(super) type Index = FxHashMap<Key, InstId>;

/// All of a declaration but its result.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Key {
    op: Op,
    ty: Option<TypeId>,
    arguments: Vec<u32>,
}

impl Key {
    fn of(inst: Inst<'_>) -> Self {
        Self {
            op: inst.op(),
            ty: inst.result_type(),
            arguments: inst.arguments().to_vec(),
        }
    }

    fn describes(&self, inst: Inst<'_>) -> bool {
        self.op == inst.op() && self.ty == inst.result_type() && self.arguments == inst.arguments()
    }
}

impl Module {
    /// The id of a type or a constant with these operands, which is added if there is no
    /// undecorated one. `ty` is a constant's type, and `rest` the operands after the result.
    pub fn intern(&mut self, op: Op, ty: Option<TypeId>, rest: impl Encode) -> Result<Id> {
        self.build_intern_index();
        let mut arguments = Vec::new();
        rest.encode(&mut arguments);
        let key = Key { op, ty, arguments };
        if let Some(id) = self.find_interned(&key) {
            return Ok(id);
        }
        let result = self.new_id()?;
        self.insert(
            Place::Section(Section::Globals),
            op,
            &(ty, result, key.arguments),
        )?;
        Ok(result)
    }

    fn build_intern_index(&mut self) {
        if self.interned.is_some() {
            return;
        }
        self.interned = Some(Index::default());
        let globals: Vec<InstId> = self.section(Section::Globals).collect();
        for inst in globals {
            self.offer_for_interning(inst);
        }
    }

    /// Enters an instruction in the index, if there is one and it has no equal there.
    pub(super) fn offer_for_interning(&mut self, inst: InstId) {
        if self.interned.is_none() || self.shareable(inst).is_none() {
            return;
        }
        let key = Key::of(self.inst(inst));
        if self.find_interned(&key).is_none() {
            self.interned.get_or_insert_default().insert(key, inst);
        }
    }

    fn find_interned(&self, key: &Key) -> Option<Id> {
        let &inst = self.interned.as_ref()?.get(key)?;
        let result = self.shareable(inst)?;
        key.describes(self.inst(inst)).then_some(result)
    }

    /// The result of a global that any other with the same operands could stand for.
    fn shareable(&self, inst: InstId) -> Option<Id> {
        if self.node(inst).parent != Some(Section::Globals.root()) {
            return None;
        }
        let op = self.op(inst);
        let is_fixed_constant =
            op.class() == Some(Class::ConstantCreation) && !op.is_spec_constant();
        if !(is_fixed_constant || op == Op::Undef || op.is_type()) {
            return None;
        }
        let result = self.result(inst)?;
        let is_decorated = self.decorations(result).next().is_some();
        (!is_decorated).then_some(result)
    }
}
