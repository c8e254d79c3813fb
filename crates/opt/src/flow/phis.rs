//! Reading, adding and repairing phis.

use smallvec::SmallVec;
use spirula_binary::{Encode, Id, Result, TypeId, view};
use spirula_ir::{Cfg, InstId, Place, Use};
use spirula_spec::Op;

use crate::context::Context;

/// What a phi takes from one predecessor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct PhiInput {
    pub value: Id,
    /// The predecessor's label.
    pub from: Id,
}

pub(crate) type PhiInputs = SmallVec<[PhiInput; 4]>;

impl Encode for PhiInput {
    fn encode(&self, out: &mut Vec<u32>) {
        out.extend([self.value.get(), self.from.get()]);
    }
}

impl Context<'_> {
    pub fn phis(&self, block: InstId) -> SmallVec<[InstId; 4]> {
        self.phis_and_variables(block)
            .filter(|&inst| self.op(inst) == Op::Phi)
            .collect()
    }

    pub fn phi_inputs(&self, phi: InstId) -> impl Iterator<Item = PhiInput> {
        view::List::new(self.inst(phi).arguments()).map(|(value, from)| PhiInput { value, from })
    }

    /// What a phi takes from the block with this label.
    pub fn value_from(&self, phi: InstId, label: Id) -> Option<Id> {
        let input = self.phi_inputs(phi).find(|input| input.from == label)?;
        Some(input.value)
    }

    /// The two inputs of a phi that has no others.
    pub fn phi_input_pair(&self, phi: InstId) -> Option<[PhiInput; 2]> {
        let mut inputs = self.phi_inputs(phi);
        let pair = [inputs.next()?, inputs.next()?];
        inputs.next().is_none().then_some(pair)
    }

    pub fn set_phi_inputs(&mut self, phi: InstId, inputs: &[PhiInput]) -> Result<()> {
        let (ty, result) = self.typed_result(phi).expect("a phi has a result");
        self.rewrite(phi, Op::Phi, (ty, result, inputs))
    }

    /// Adds a phi to a block, which may still be empty.
    pub fn add_phi(&mut self, block: InstId, ty: TypeId, inputs: &[PhiInput]) -> Result<Id> {
        self.insert_value(Place::Start(block), block, Op::Phi, ty, inputs)
    }

    /// Replaces each phi of a block that has one predecessor by its value.
    pub fn fold_single_input_phis(&mut self, block: InstId) -> Result<()> {
        for phi in self.phis(block) {
            let input = self.phi_inputs(phi).next();
            if let Some(input) = input {
                self.substitute(phi, input.value)?;
            }
        }
        Ok(())
    }

    /// Makes the phis that name the block `old` name `new`.
    pub fn rename_predecessor(&mut self, old: Id, new: Id) {
        let uses_in_phis: Vec<Use> = self
            .uses(old)
            .filter(|used| self.op(used.inst) == Op::Phi)
            .collect();
        for used in uses_in_phis {
            self.set_use(used, new);
        }
    }

    /// The value that can replace a trivial phi: one whose inputs are all that value, the phi
    /// itself, or undefined. The value's definition must dominate the phi.
    pub fn trivial_phi_value(&self, cfg: &Cfg, phi: InstId) -> Option<Id> {
        let result = self.id(phi);
        let mut defined = None;
        let mut undefined = None;
        for PhiInput { value, .. } in self.phi_inputs(phi) {
            if self.is_undef(value) {
                // An `OpUndef` at module scope is preferred, since it dominates everything.
                if undefined.is_none_or(|known| self.is_local(known)) {
                    undefined = Some(value);
                }
            } else if value != result {
                if defined.is_some_and(|known| known != value) {
                    return None;
                }
                defined = Some(value);
            }
        }
        let value = defined.or(undefined)?;
        let Some(def_label) = self.label_of(self.def(value)?) else {
            return Some(value);
        };
        let def_block = cfg.index(def_label)?;
        let phi_block = self.block_index_of(cfg, phi)?;
        let dominates = def_block != phi_block && cfg.dominators().dominates(def_block, phi_block);
        dominates.then_some(value)
    }

    /// What a phi takes from an edge on which its value does not matter. A type that `OpUndef` may
    /// not have gets the phi itself.
    fn placeholder_input(&mut self, phi: InstId) -> Result<Id> {
        let (ty, result) = self.typed_result(phi).expect("a phi has a result");
        if self.is_plain_data(ty) {
            self.undef(ty)
        } else {
            Ok(result)
        }
    }
}

/// Gives every phi one input for each predecessor, after edges have been added or removed.
pub(crate) fn repair_phis(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    let cfg = cx.cfg(function);
    // Whether each block is a predecessor for which the current phi has no input yet.
    let mut is_missing = vec![false; cfg.blocks().len()];
    for (&block, index) in cfg.blocks().iter().zip(0..) {
        let predecessors = cfg.backward().successors(index);
        for phi in cx.phis(block) {
            for &predecessor in predecessors {
                is_missing[predecessor as usize] = true;
            }
            let mut inputs = PhiInputs::new();
            for input in cx.phi_inputs(phi) {
                if let Some(predecessor) = cfg.index(input.from)
                    && is_missing[predecessor as usize]
                    && cx.def(input.value).is_some()
                {
                    is_missing[predecessor as usize] = false;
                    inputs.push(input);
                }
            }
            for &predecessor in predecessors {
                if is_missing[predecessor as usize] {
                    is_missing[predecessor as usize] = false;
                    inputs.push(PhiInput {
                        value: cx.placeholder_input(phi)?,
                        from: cx.id(cfg.blocks()[predecessor as usize]),
                    });
                }
            }
            if !cx.phi_inputs(phi).eq(inputs.iter().copied()) {
                cx.set_phi_inputs(phi, &inputs)?;
            }
        }
    }
    Ok(())
}
