//! Repairs uses that their definitions no longer dominate, after a change of control flow.
//!
//! A value is demoted to a variable, which promotion then turns into the phis that it needs. A
//! pointer or a handle may not go through a phi, so it is rematerialised: its instruction is
//! repeated at the use.

use rustc_hash::FxHashMap;
use spirula_binary::{Id, Result, TypeId, view};
use spirula_ir::{Cfg, InstId, Place, Section, Use};
use spirula_spec::{Decoration, Op};

use super::Renaming;
use crate::context::Context;
use crate::debug::DebugDropper;
use crate::effect::Effect;
use crate::memory::promote_variables;

/// Carries values to their uses through variables, until [`Demoter::promote`] turns those into
/// phis.
pub(crate) struct Demoter {
    function: InstId,
    /// The variable that each demoted value is stored to.
    variable_of: FxHashMap<Id, Id>,
    variables: Vec<InstId>,
}

impl Demoter {
    pub fn new(function: InstId) -> Self {
        Self {
            function,
            variable_of: FxHashMap::default(),
            variables: Vec::new(),
        }
    }

    /// Makes a use of the result of `def` load it from a variable. A debug instruction loses the
    /// use instead.
    pub fn demote_use(&mut self, cx: &mut Context<'_>, def: InstId, used: Use) -> Result<()> {
        let Some((ty, value)) = cx.typed_result(def) else {
            return Ok(());
        };
        let Some(use_point) = cx.use_point(used) else {
            return Ok(());
        };
        if cx.is_debug(used.inst) {
            return DebugDropper::default().drop_use(cx, used, value);
        }
        let variable = match self.variable_of.get(&value) {
            Some(&variable) => variable,
            None => self.add_variable(cx, def, ty)?,
        };
        let loaded = cx.emit(use_point, Op::Load, ty, variable)?;
        cx.inherit(value, loaded, Decoration::NonUniform)?;
        cx.set_use(used, loaded);
        Ok(())
    }

    /// Adds a variable, and stores the result of `def` to it.
    fn add_variable(&mut self, cx: &mut Context<'_>, def: InstId, ty: TypeId) -> Result<Id> {
        let value = cx.id(def);
        let declaration = cx.add_local(self.function, ty, None)?;
        let variable = cx.id(declaration);
        cx.inherit(value, variable, Decoration::RelaxedPrecision)?;
        cx.add(cx.place_after(def), def, Op::Store, (variable, value))?;
        self.variable_of.insert(value, variable);
        self.variables.push(declaration);
        Ok(variable)
    }

    pub fn promote(self, cx: &mut Context<'_>) -> Result<()> {
        promote_variables(cx, self.function, self.variables)
    }
}

/// Makes every definition dominate its uses again, where new edges lead around it but are never
/// taken on the way to a use.
pub(crate) fn restore_dominance(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    let cfg = cx.cfg(function);
    let mut demoter = Demoter::new(function);
    let mut pending: Vec<InstId> = cx.body(function).collect();
    // A copy's own operands may need copies in turn, and this keeps that from growing without
    // bound.
    let mut copies_left = cx.inst_limit() * 4;
    while let Some(inst) = pending.pop() {
        let broken: Vec<(usize, Id)> = cx
            .used_ids(inst)
            .filter(|&(word, id)| lacks_dominance(cx, &cfg, id, Use { inst, word }))
            .collect();
        for (word, id) in broken {
            let used = Use { inst, word };
            let Some(def) = cx.def(id) else { continue };
            let Some(ty) = cx.type_of(id) else { continue };
            let Some(use_point) = cx.use_point(used) else {
                continue;
            };
            let can_repeat = cx.effect(def) <= Effect::Reads || cx.op(def) == Op::SampledImage;
            if can_repeat && !cx.is_plain_data(ty) && !cx.is_debug(inst) && copies_left > 0 {
                copies_left -= 1;
                pending.push(rematerialise(cx, def, used, use_point)?);
            } else {
                demoter.demote_use(cx, def, used)?;
            }
        }
    }
    demoter.promote(cx)
}

/// Whether a use is reachable, and the block that defines `id` does not dominate it.
fn lacks_dominance(cx: &Context<'_>, cfg: &Cfg, id: Id, used: Use) -> bool {
    let block_index = |inst: Option<InstId>| cx.block_index_of(cfg, inst?);
    let Some(def_block) = block_index(cx.def(id)) else {
        return false;
    };
    let Some(use_block) = block_index(cx.use_point(used)) else {
        return false;
    };
    cfg.dominators().is_reachable(use_block) && !cfg.dominators().dominates(def_block, use_block)
}

/// Gives a use its own copy of `def`, in front of the instruction `before`, and returns the copy.
fn rematerialise(cx: &mut Context<'_>, def: InstId, used: Use, before: InstId) -> Result<InstId> {
    let result = cx.new_id()?;
    let mut renaming = Renaming::default();
    renaming.insert(cx.id(def), result);
    let copy = cx.copy_inst(Place::Before(before), def, &renaming)?;
    cx.set_use(used, result);
    Ok(copy)
}

/// Repeats each `OpSampledImage` where it is used, if that is now in another block, which SPIR-V
/// forbids.
pub(crate) fn localise_sampled_images(cx: &mut Context<'_>) -> Result<()> {
    let sampled_images: Vec<InstId> = cx
        .views::<view::TypeSampledImage>(Section::Globals)
        .flat_map(|ty| cx.uses(ty.result.id()))
        .map(|used| used.inst)
        .filter(|&inst| cx.op(inst) == Op::SampledImage)
        .collect();
    for def in sampled_images {
        let def_block = cx.block_of(def);
        let is_in_other_block = |used: &Use| {
            cx.block_of(used.inst)
                .is_some_and(|block| Some(block) != def_block)
        };
        let distant_uses: Vec<Use> = cx.users(cx.id(def)).filter(is_in_other_block).collect();
        for used in distant_uses {
            let op = cx.op(used.inst);
            if cx.is_debug(used.inst) {
                cx.remove(used.inst);
            } else if op != Op::Phi && !op.is_terminator() {
                rematerialise(cx, def, used, used.inst)?;
            }
        }
    }
    Ok(())
}
