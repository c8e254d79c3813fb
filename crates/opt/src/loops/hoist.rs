//! Loop-invariant code motion: what gives the same value in every round is computed once, before the loop.
//!
//! The loop may then not run it at all, so only what is harmless anywhere moves: arithmetic, access chains, and loads
//! from memory that nothing writes, at places that are known to exist.

use spirula_binary::{Id, Result};
use spirula_ir::{InstId, Place, Type};
use spirula_spec::{Op, StorageClass};

use super::{inner_loops_first, preheader};
use crate::context::Context;
use crate::effect::Effect;
use crate::flow::Structure;
use crate::memory::{Region, Sharing};

pub(crate) fn hoist_invariants(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    let flow = Structure::new(cx, function);
    // Outer loops go first, so that an instruction moves once, and a new preheader holds nothing that could go further.
    for header in inner_loops_first(cx, &flow).into_iter().rev() {
        let Some(latch) = flow.latch(header) else {
            continue;
        };
        let mut before = None;
        for &block in flow
            .inside(header)
            .iter()
            .filter(|&&block| flow.dominators().is_reachable(block))
        {
            for inst in cx.children(flow.block(block)).collect::<Vec<_>>() {
                let varies = |id: Id| {
                    let block = cx.def(id).and_then(|def| cx.block_of(def));
                    // A block that the graph lacks is the preheader of a loop that has been done.
                    block
                        .and_then(|block| flow.index(cx.id(block)))
                        .is_some_and(|block| flow.holds(header, block))
                };
                if !is_harmless(cx, inst) || cx.operands(inst).any(varies) {
                    continue;
                }
                let block = match before {
                    Some(block) => block,
                    None => *before.insert(preheader(cx, flow.block(header), flow.block(latch))?),
                };
                let end = cx.end(block);
                cx.move_to(inst, Place::Before(end));
            }
        }
    }
    Ok(())
}

fn is_harmless(cx: &Context<'_>, inst: InstId) -> bool {
    match cx.op(inst) {
        Op::Nop => false,
        Op::AccessChain => true,
        _ => cx.effect(inst) == Effect::None || cx.is_harmless_load(inst),
    }
}

impl Context<'_> {
    /// Whether a load can run where it did not, with the same result.
    pub fn is_harmless_load(&self, inst: InstId) -> bool {
        let Some(pointer) = self
            .operands(inst)
            .next()
            .filter(|_| self.op(inst) == Op::Load)
        else {
            return false;
        };
        // A descriptor need not be valid unless it is used, but the inputs and the push constants always are.
        matches!(
            self.class_of(pointer),
            Some(StorageClass::Input | StorageClass::PushConstant)
        ) && self.region(pointer) == Region::ReadOnly
            && self.sharing(inst) == Sharing::Ordinary
            && self.is_fixed_place(pointer)
    }

    /// Whether a pointer is a variable, or one access chain from it with constant indexes that are in bounds.
    pub fn is_fixed_place(&self, pointer: Id) -> bool {
        let Some(def) = self.def(pointer) else {
            return false;
        };
        let mut operands = self.operands(def);
        let mut indexed = || {
            let base = operands.next().filter(|&base| {
                self.def(base)
                    .is_some_and(|def| self.op(def) == Op::Variable)
            })?;
            let whole = self
                .pointee_of(base)
                .filter(|&ty| !matches!(self.ty(ty), Type::None))?;
            operands.try_fold(whole, |ty, index| {
                self.part_type(ty, self.constant_index(ty, index)?)
            })
        };
        self.op(def) == Op::Variable || (self.op(def) == Op::AccessChain && indexed().is_some())
    }
}
