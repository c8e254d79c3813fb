//! Gives a function a single return, at its end and outside every construct.
//!
//! A structured body goes into a switch with one case, and a return becomes a break. From a nested
//! loop or switch it breaks one level at a time: each such construct gets a new merge block, whose
//! phis say whether to go on breaking, and with what value.

use rustc_hash::FxHashMap;
use spirula_binary::{Id, Result, TypeId};
use spirula_ir::{InstId, Place, Use};
use spirula_spec::{Decoration, Op};

use super::blocks::is_return;
use super::{PhiInput, PhiInputs, Structure, remove_unreachable, repair_phis, restore_dominance};
use crate::context::Context;
use crate::word;

/// A branch that is on its way out of the function.
#[derive(Clone, Copy)]
struct ReturnEdge {
    /// The operand with its target, which is still to be set.
    target: Use,
    /// The value to return.
    value: Option<Id>,
}

struct ReturnMerger {
    structure: Structure,
    /// The function's return type, unless that is void.
    value_type: Option<TypeId>,
    /// The new block that returns.
    exit: InstId,
}

pub(crate) fn merge_returns(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    if has_single_return(cx, function) {
        return Ok(());
    }
    remove_unreachable(cx, function)?;
    let value_type = cx
        .inst(function)
        .result_type()
        .filter(|&ty| !cx.is_void(ty));
    let needs_forbidden_phi = value_type.is_some_and(|ty| !cx.is_plain_data(ty));
    if has_single_return(cx, function) || needs_forbidden_phi {
        return Ok(());
    }
    let structure = Structure::new(cx, function);
    let last_return = structure
        .blocks()
        .iter()
        .map(|&block| cx.terminator_of(block))
        .rfind(|&terminator| is_return(cx.op(terminator)));
    let Some(last_return) = last_return else {
        return Ok(());
    };
    let Some(&last_block) = structure.blocks().last() else {
        return Ok(());
    };
    let entry = structure.block(0);
    let exit = cx.add_block(Place::After(last_block))?;

    let merger = ReturnMerger {
        structure,
        value_type,
        exit,
    };
    let edges = merger.break_out_of_constructs(cx)?;
    if let Some(value) = merger.redirect(cx, &edges, exit)? {
        cx.inherit(cx.id(function), value, Decoration::RelaxedPrecision)?;
        cx.add(Place::End(exit), last_return, Op::ReturnValue, value)?;
    } else {
        cx.add(Place::End(exit), last_return, Op::Return, ())?;
    }
    if cx.structured {
        wrap_in_switch(cx, entry, cx.id(exit))?;
    }
    repair_phis(cx, function)?;
    cx.sort_blocks(function);
    restore_dominance(cx, function)
}

/// Whether a function returns from at most one block, which is outside every construct.
pub(super) fn has_single_return(cx: &Context<'_>, function: InstId) -> bool {
    let cfg = cx.cfg(function);
    let mut returning_blocks = (0..cfg.blocks().len() as u32)
        .filter(|&block| is_return(cx.terminator_op(cfg.blocks()[block as usize])));
    let Some(first) = returning_blocks.next() else {
        return true;
    };
    let is_nested = cx.structured && cfg.enclosing_header(first).is_some();
    !is_nested && returning_blocks.next().is_none()
}

impl ReturnMerger {
    /// Turns each return into breaks, from the inside out. Returns the edges that are then outside
    /// every loop and switch.
    fn break_out_of_constructs(&self, cx: &mut Context<'_>) -> Result<Vec<ReturnEdge>> {
        // The edges by the header of the loop or switch that they have to leave next.
        let mut edges_in: FxHashMap<Option<u32>, Vec<ReturnEdge>> = FxHashMap::default();
        for &block in self.structure.order.iter().rev() {
            let terminator = cx.terminator_of(self.structure.block(block));
            let edge = if let Some(inner_edges) = edges_in.remove(&Some(block)) {
                self.break_out_of(cx, block, &inner_edges)?
            } else if is_return(cx.op(terminator)) {
                let value = cx.first_operand(terminator);
                cx.rewrite(terminator, Op::Branch, cx.id(self.exit))?;
                let target = Use {
                    inst: terminator,
                    word: word::BRANCH_TARGET,
                };
                ReturnEdge { target, value }
            } else {
                continue;
            };
            let breakable = self.structure.nesting(block).breakable;
            edges_in.entry(breakable).or_default().push(edge);
        }
        Ok(edges_in.remove(&None).unwrap_or_default())
    }

    /// Makes `edges` break out of the construct of `header`, and returns the edge that carries them
    /// further.
    fn break_out_of(
        &self,
        cx: &mut Context<'_>,
        header: u32,
        edges: &[ReturnEdge],
    ) -> Result<ReturnEdge> {
        let structure = &self.structure;
        let merge = structure
            .construct(header)
            .map_or(header, |construct| construct.merge);
        let old_merge = structure.block(merge);
        // If the merge block heads a loop, its back edge stays. No block that this pass has added
        // has such an edge.
        let is_forward_edge = |from: Id| {
            structure
                .index(from)
                .is_none_or(|from| structure.rank(from) < structure.rank(merge))
        };
        let new_merge = cx.split_predecessors(old_merge, is_forward_edge)?;

        let returning = cx.boolean(true)?;
        let staying = cx.boolean(false)?;
        let ordinary_exits = cx.branches_to(new_merge).map(|target| (target, staying));
        let returns = edges.iter().map(|edge| (edge.target, returning));
        let flags: PhiInputs = ordinary_exits
            .chain(returns)
            .filter_map(|(target, value)| {
                let from = cx.label_of(target.inst)?;
                Some(PhiInput { value, from })
            })
            .collect();
        let value = self.redirect(cx, edges, new_merge)?;
        let boolean = cx.bool_type()?;
        let is_returning = cx.add_phi(new_merge, boolean, &flags)?;

        let branch = cx.terminator_of(new_merge);
        cx.add_selection_merge(branch, branch, cx.id(old_merge))?;
        let operands = (is_returning, cx.id(self.exit), cx.id(old_merge));
        cx.rewrite(branch, Op::BranchConditional, operands)?;
        let target = Use {
            inst: branch,
            word: word::BRANCH_TRUE_LABEL,
        };
        Ok(ReturnEdge { target, value })
    }

    /// Points `edges` at `block`, and returns the phi there that has the value to return.
    fn redirect(
        &self,
        cx: &mut Context<'_>,
        edges: &[ReturnEdge],
        block: InstId,
    ) -> Result<Option<Id>> {
        let label = cx.id(block);
        let mut inputs = PhiInputs::new();
        for edge in edges {
            cx.set_use(edge.target, label);
            if let Some(value) = edge.value
                && let Some(from) = cx.label_of(edge.target.inst)
            {
                inputs.push(PhiInput { value, from });
            }
        }
        self.value_type
            .map(|ty| cx.add_phi(block, ty, &inputs))
            .transpose()
    }
}

/// Puts the function's body in a switch whose merge block is `exit`.
fn wrap_in_switch(cx: &mut Context<'_>, entry: InstId, exit: Id) -> Result<()> {
    let body = cx.split_block(entry, cx.body_start(entry))?;
    let branch = cx.terminator_of(entry);
    if let Some(definition) = cx.function_definition(body) {
        cx.move_to(definition, Place::Before(branch));
    }
    cx.make_single_case_switch(branch, cx.id(body), exit)
}
