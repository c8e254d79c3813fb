//! Simplifies access chains: one with no index is its base, and one from another chain starts where
//! that does.

use spirula_binary::{Id, Result};
use spirula_ir::InstId;
use spirula_spec::{Decoration, Op};

use super::{Rewrite, Words, has_plain_meaning};
use crate::context::Context;

/// How many indexes every consumer of SPIR-V must accept in a chain.
const MAX_INDEXES: usize = 255;

/// What tells the four typed access chains apart.
#[derive(Clone, Copy)]
struct ChainForm {
    /// Whether it has an `Element` operand, which steps the base as in C's `base + element`.
    has_element: bool,
    is_in_bounds: bool,
}

impl ChainForm {
    fn of(op: Op) -> Option<Self> {
        let has_element = match op {
            Op::AccessChain | Op::InBoundsAccessChain => false,
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => true,
            _ => return None,
        };
        let is_in_bounds = matches!(op, Op::InBoundsAccessChain | Op::InBoundsPtrAccessChain);
        Some(Self {
            has_element,
            is_in_bounds,
        })
    }

    fn op(self) -> Op {
        match (self.has_element, self.is_in_bounds) {
            (false, false) => Op::AccessChain,
            (false, true) => Op::InBoundsAccessChain,
            (true, false) => Op::PtrAccessChain,
            (true, true) => Op::InBoundsPtrAccessChain,
        }
    }
}

pub(super) fn simplify_access_chain(
    cx: &mut Context<'_>,
    chain: InstId,
) -> Result<Option<Rewrite>> {
    let Some(form) = ChainForm::of(cx.op(chain)) else {
        return Ok(None);
    };
    let Some((ty, result)) = cx.typed_result(chain) else {
        return Ok(None);
    };
    let Some(base) = cx.first_operand(chain) else {
        return Ok(None);
    };
    let is_zero = |word: u32| Id::new(word).and_then(|id| cx.constants.bits(id)) == Some(0);
    let indexes = match cx.inst(chain).arguments() {
        [_base, indexes @ ..] if !form.has_element => indexes,
        [_base, element, indexes @ ..] if is_zero(*element) => indexes,
        _ => return Ok(None),
    };
    if indexes.is_empty() && cx.type_of(base) == Some(ty) && cx.same_decorations(result, base) {
        return Ok(Some(Rewrite::Value(base)));
    }

    let Some(inner) = cx.def(base) else {
        return Ok(None);
    };
    let Some(inner_form) = ChainForm::of(cx.op(inner)) else {
        return Ok(None);
    };
    let mut words = Words::from_slice(cx.inst(inner).arguments());
    words.extend_from_slice(indexes);
    if words.len() > MAX_INDEXES || inner == chain || !has_plain_meaning(cx, inner) {
        return Ok(None);
    }
    let combined = ChainForm {
        has_element: inner_form.has_element,
        is_in_bounds: inner_form.is_in_bounds && form.is_in_bounds,
    };
    cx.inherit(base, result, Decoration::NonUniform)?;
    Ok(Some(Rewrite::Inst(combined.op(), words)))
}
