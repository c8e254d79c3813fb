//! Mends uses that a change of control flow has parted from their definitions.

use rustc_hash::FxHashMap;
use spirula_binary::{Id, Result, view};
use spirula_ir::{InstId, Place, Section, Use};
use spirula_spec::{Decoration, Op};

use crate::context::Context;
use crate::debug::Forgetter;
use crate::effect::Effect;
use crate::memory::promote_variables;

impl Context<'_> {
    /// The instruction before which a use needs its value: the user, or for a phi the end of the block that it names.
    pub fn use_point(&self, used: Use) -> Option<InstId> {
        if self.op(used.inst) == Op::Phi || self.op(used.inst).is_terminator() {
            let from = || self.def(Id::new(*self.inst(used.inst).words().get(used.word + 1)?)?);
            let block = if self.op(used.inst) == Op::Phi {
                from()
            } else {
                self.block_of(used.inst)
            };
            return block
                .filter(|&block| self.op(block) == Op::Label)
                .map(|block| self.body_end(block));
        }
        self.block_of(used.inst).map(|_| used.inst)
    }

    /// Gives a use its own copy of the instruction that it refers to, and returns that.
    fn recompute(&mut self, used: Use, def: InstId, before: InstId) -> Result<InstId> {
        let names = FxHashMap::from_iter([(self.id(def), self.new_id()?)]);
        let copy = self.copy_inst(Place::Before(before), def, &names)?;
        let result = self.id(copy);
        self.set_use(used, result);
        Ok(copy)
    }
}

/// Carries values to their uses through variables, which promotion then turns into the phis that they need.
pub(crate) struct Spiller {
    function: InstId,
    slots: FxHashMap<Id, Id>,
    variables: Vec<InstId>,
}

impl Spiller {
    pub fn new(function: InstId) -> Self {
        Self {
            function,
            slots: FxHashMap::default(),
            variables: Vec::new(),
        }
    }

    /// Makes a use of the result of `def` load it. A debug instruction forgets it instead.
    pub fn spill(&mut self, cx: &mut Context<'_>, def: InstId, used: Use) -> Result<()> {
        let Some(((ty, id), before)) = cx.typed_result(def).zip(cx.use_point(used)) else {
            return Ok(());
        };
        if cx.debug_op(used.inst).is_some() {
            return Forgetter::default().forget(cx, used, id);
        }
        if !self.slots.contains_key(&id) {
            let variable = cx.add_local(self.function, ty, None)?;
            let slot = *self.slots.entry(id).or_insert(cx.id(variable));
            cx.inherit(id, slot, &[Decoration::RelaxedPrecision])?;
            let after_phis = cx
                .block_of(def)
                .filter(|_| cx.op(def) == Op::Phi)
                .map(|block| cx.body_start(block));
            cx.add(
                after_phis.map_or(Place::After(def), Place::Before),
                def,
                Op::Store,
                &(slot, id),
            )?;
            self.variables.push(variable);
        }
        let value = cx.emit(before, Op::Load, ty, self.slots[&id])?;
        cx.inherit(id, value, &[Decoration::NonUniform])?;
        cx.set_use(used, value);
        Ok(())
    }

    pub fn promote(self, cx: &mut Context<'_>) -> Result<()> {
        promote_variables(cx, self.function, self.variables)
    }
}

/// Makes every definition dominate its uses again, where new edges lead around it but are never taken on the way to a
/// use. Data goes through phis. Pointers and handles, which cannot, are computed again.
pub(crate) fn restore_dominance(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    let cfg = cx.cfg(function);
    let mut spiller = Spiller::new(function);
    let index = |cx: &Context<'_>, inst: InstId| cfg.index(cx.id(cx.block_of(inst)?));
    let mut pending = cx.body(function).collect::<Vec<_>>();
    let mut copies_left = cx.inst_limit() * 4;
    while let Some(inst) = pending.pop() {
        let parted = |&(word, id): &(usize, Id)| {
            let blocks = || {
                Some((
                    index(cx, cx.def(id)?)?,
                    index(cx, cx.use_point(Use { inst, word })?)?,
                ))
            };
            blocks().is_some_and(|(def, at)| {
                cfg.dominators().is_reachable(at) && !cfg.dominators().dominates(def, at)
            })
        };
        for (word, id) in cx.used_ids(inst).filter(parted).collect::<Vec<_>>() {
            let used = Use { inst, word };
            let Some(def) = cx.def(id) else {
                continue;
            };
            let Some(ty) = cx.type_of(id) else {
                continue;
            };
            let Some(before) = cx.use_point(used) else {
                continue;
            };
            let repeats = matches!(
                cx.effect(def),
                Effect::None | Effect::Guarded | Effect::Reads
            ) || cx.op(def) == Op::SampledImage;
            if cx.is_plain_data(ty) || !repeats || cx.debug_op(inst).is_some() || copies_left == 0 {
                spiller.spill(cx, def, used)?;
            } else {
                copies_left -= 1;
                pending.push(cx.recompute(used, def, before)?);
            }
        }
    }
    spiller.promote(cx)
}

/// Repeats each `OpSampledImage` where it is used, if that is now in another block, which SPIR-V forbids.
pub(crate) fn localise_sampled_images(cx: &mut Context<'_>) -> Result<()> {
    let of_type = cx
        .views::<view::TypeSampledImage>(Section::Globals)
        .flat_map(|ty| cx.uses(ty.result.id()));
    for def in of_type
        .map(|used| used.inst)
        .filter(|&inst| cx.op(inst) == Op::SampledImage)
        .collect::<Vec<_>>()
    {
        let elsewhere = |used: &Use| {
            cx.block_of(used.inst)
                .is_some_and(|block| Some(block) != cx.block_of(def))
        };
        for used in cx.users(cx.id(def)).filter(elsewhere).collect::<Vec<_>>() {
            if cx.debug_op(used.inst).is_some() {
                cx.remove(used.inst);
            } else if cx.op(used.inst) != Op::Phi && !cx.op(used.inst).is_terminator() {
                cx.recompute(used, def, used.inst)?;
            }
        }
    }
    Ok(())
}
