//! Finds a type or a constant by its operands, so that each is declared once.
//!
//! The index is built on the first question. Edits only add to it, so an entry is checked before it is believed.

use rustc_hash::FxHashMap;
use spirula_binary::{Encode, Id, Result, TypeId};
use spirula_spec::{Class, Op};

use super::{InstId, Module, Place, Section};

/// Declarations by their opcode, their type or 0, and the words after their result.
pub(super) type Index = FxHashMap<Vec<u32>, InstId>;

impl Module {
    /// The id of a type or a constant with these operands, which is added if there is no undecorated one. `ty` is a
    /// constant's type, and `rest` the operands after the result.
    pub fn intern(&mut self, op: Op, ty: Option<TypeId>, rest: impl Encode) -> Result<Id> {
        self.intern_encoded(op, ty, &rest)
    }

    fn intern_encoded(&mut self, op: Op, ty: Option<TypeId>, rest: &dyn Encode) -> Result<Id> {
        if self.interned.is_none() {
            self.interned = Some(Index::default());
            Vec::from_iter(self.section(Section::Globals))
                .into_iter()
                .for_each(|inst| self.offer_for_interning(inst));
        }
        let mut key = Vec::with_capacity(8);
        (op, ty.map_or(0, TypeId::get), rest).encode(&mut key);
        if let Some(id) = self.find_interned(&key) {
            return Ok(id);
        }
        let result = self.new_id()?;
        self.insert(
            Place::Section(Section::Globals),
            op,
            &(ty, result, &key[2..]),
        )?;
        Ok(result)
    }

    /// Enters an instruction in the index, if there is one and it has no equal there.
    pub(super) fn offer_for_interning(&mut self, inst: InstId) {
        if self.interned.is_some() && self.shareable(inst).is_some() {
            let declaration = self.inst(inst);
            let mut key = Vec::new();
            (
                declaration.op(),
                declaration.result_type().map_or(0, TypeId::get),
                declaration.arguments(),
            )
                .encode(&mut key);
            if self.find_interned(&key).is_none() {
                self.interned.get_or_insert_default().insert(key, inst);
            }
        }
    }

    fn find_interned(&self, key: &[u32]) -> Option<Id> {
        let &known = self.interned.as_ref()?.get(key)?;
        let inst = self.inst(known);
        let same = key[..2]
            == [
                inst.op().0.into(),
                inst.result_type().map_or(0, TypeId::get),
            ];
        self.shareable(known)
            .filter(|_| same && key[2..] == *inst.arguments())
    }

    /// The result of a global that any other with the same operands could stand for.
    fn shareable(&self, inst: InstId) -> Option<Id> {
        self.node(inst)
            .parent
            .filter(|&parent| parent == Section::Globals.root())?;
        let op = self.op(inst);
        let fixed = op.class() == Some(Class::ConstantCreation) && !op.is_spec_constant();
        let id = self
            .inst(inst)
            .result()
            .filter(|_| fixed || op == Op::Undef || op.is_type())?;
        self.decorations(id).next().is_none().then_some(id)
    }
}
