//! Simplifies instructions one at a time, each into a value that exists or into one other instruction.
//!
//! So no step makes a function larger. Blocks are taken in reverse post-order, which shows each instruction operands
//! that are simple already, and only the users of what has changed are looked at again, in this run and in the next.

mod composite;
mod evaluate;
mod matcher;
mod propagate;
mod rules;
#[cfg(test)]
mod tests;
mod vector;

use smallvec::SmallVec;
use spirula_binary::{Id, Result, view};
use spirula_ir::{Cfg, Change, InstId, ScalarKind, Use};
use spirula_spec::{Decoration, Op, StorageClass};

pub(crate) use propagate::propagate_constants;

use crate::context::Context;
use crate::memory::Sharing;

/// How often an instruction may be looked at, on average. Only an invalid module, with a cycle of values, comes near.
const MAX_VISITS: usize = 64;

type Words = SmallVec<[u32; 8]>;

/// What an instruction can be replaced by.
enum Rewrite {
    Value(Id),
    /// The same result from another opcode, with these words after the result.
    Inst(Op, Words),
}

type Rewriter<'r> = dyn Fn(&mut Context<'_>, &Cfg, InstId) -> Result<Option<Rewrite>> + 'r;

fn inst(op: Op, words: impl IntoIterator<Item = u32>) -> Option<Rewrite> {
    Some(Rewrite::Inst(op, words.into_iter().collect()))
}

pub(crate) fn simplify(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    let is_first = cx.simplified.insert(function);
    let mut wanted = cx.take_marks();
    let mut pending = in_order(cx, function);
    // An instruction needs another look if it or an operand has changed, and a phi also if the graph has. The parts of
    // composites are traced through any number of instructions.
    pending.retain(|&inst| {
        let change = cx.take_change(inst);
        let op = cx.op(inst);
        if is_first || change == Change::New {
            return true;
        }
        let is_traced = matches!(
            op,
            Op::CompositeExtract | Op::CompositeInsert | Op::CompositeConstruct | Op::VectorShuffle
        );
        if let Some(result) = cx
            .result(inst)
            .filter(|_| change == Change::Edited || (is_traced && wanted.has(inst)))
        {
            cx.uses(result).for_each(|used| wanted.mark(used.inst));
        }
        change == Change::Edited || op == Op::Phi || wanted.has(inst)
    });
    cx.return_marks(wanted);
    rewrite_each(cx, function, pending, &simpler)
}

pub(crate) fn combine_access_chains(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    rewrite_each(cx, function, in_order(cx, function), &|cx, _, inst| {
        composite::access_chain(cx, inst)
    })
}

pub(crate) fn reduce_strength(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    rewrite_each(cx, function, in_order(cx, function), &|cx, _, inst| {
        matcher::apply_first(cx, inst, rules::CHEAPER)
    })
}

/// The reachable instructions that may become simpler, each after its operands but for those of a phi.
fn in_order(cx: &Context<'_>, function: InstId) -> Vec<InstId> {
    let cfg = cx.cfg(function);
    let mut order = Vec::new();
    let may_change =
        |&inst: &InstId| !matches!(cx.op(inst), Op::Branch | Op::SelectionMerge | Op::LoopMerge);
    for &block in cfg.reverse_post_order() {
        order.extend(cx.children(cfg.blocks()[block as usize]).filter(may_change));
    }
    order
}

/// Rewrites `pending`, and then the users of what has changed.
fn rewrite_each(
    cx: &mut Context<'_>,
    function: InstId,
    mut pending: Vec<InstId>,
    rewrite: &Rewriter<'_>,
) -> Result<()> {
    let cfg = cx.cfg(function);
    pending.reverse();
    let mut unvisited = cx.take_marks();
    pending.iter().for_each(|&inst| unvisited.mark(inst));
    let mut again = Vec::new();
    for _ in 0..cx.inst_limit().saturating_mul(MAX_VISITS) {
        let Some(inst) = pending.pop().or_else(|| again.pop()) else {
            break;
        };
        unvisited.unmark(inst);
        let Some(new) = (if cx.is_removed(inst) {
            None
        } else {
            rewrite(cx, &cfg, inst)?
        }) else {
            continue;
        };
        let Some((ty, result)) = cx.typed_result(inst) else {
            continue;
        };
        for user in cx
            .uses(result)
            .map(|used| used.inst)
            .filter(|&user| cx.parent(user).is_some())
        {
            if !unvisited.has(user) {
                unvisited.mark(user);
                again.push(user);
            }
        }
        match new {
            Rewrite::Value(value) if value == result => {}
            Rewrite::Value(value) => cx.substitute(inst, value)?,
            Rewrite::Inst(op, words) => {
                cx.replace(inst, op, &(ty, result, words.as_slice()))?;
                // The promise was about the old operands.
                cx.undecorate(result, |it| {
                    matches!(it, Decoration::NoSignedWrap | Decoration::NoUnsignedWrap)
                });
                pending.push(inst);
            }
        }
    }
    cx.return_marks(unvisited);
    Ok(())
}

fn simpler(cx: &mut Context<'_>, cfg: &Cfg, inst: InstId) -> Result<Option<Rewrite>> {
    let op = cx.op(inst);
    match op {
        Op::Load => return Ok(None),
        Op::Phi => return Ok(cx.sole_value(cfg, inst).map(Rewrite::Value)),
        Op::BranchConditional => return branch_without_not(cx, inst).map(|()| None),
        Op::Store => {
            drop_undefined_store(cx, inst);
            return Ok(None);
        }
        Op::ExtInst if cx.debug_op(inst).is_some() => return Ok(None),
        _ => {}
    }
    let Some((ty, result)) = cx.typed_result(inst).filter(|_| cx.has_plain_meaning(inst)) else {
        return Ok(None);
    };
    let first = cx.operands(inst).next();
    if (op == Op::ExtInst || first.is_some_and(|first| cx.constants.get(first).is_some()))
        && let Some(value) = cx.evaluate(inst, &|id| cx.constants.get(id).cloned())
    {
        return cx.constant(ty, &value).map(|id| Some(Rewrite::Value(id)));
    }
    skip_sign_casts(cx, inst);
    let same_type = first.filter(|&first| cx.type_of(first) == Some(ty));
    Ok(match op {
        Op::Undef if cx.is_plain_data(ty) => Some(Rewrite::Value(cx.undef(ty)?)),
        // A copy may be there to carry a decoration that its operand must not get.
        Op::CopyObject if cx.has_decoration(result, Decoration::NonUniform) => same_type
            .filter(|&first| cx.has_decoration(first, Decoration::NonUniform))
            .map(Rewrite::Value),
        Op::CopyObject | Op::Bitcast | Op::CopyLogical if same_type.is_some() => {
            same_type.map(Rewrite::Value)
        }
        Op::Bitcast | Op::CopyLogical => composite::cast_of_cast(cx, inst),
        Op::Image => first
            .and_then(|it| cx.def_view::<view::SampledImage>(it))
            .and_then(|combined| {
                (cx.type_of(combined.image) == Some(ty)).then_some(Rewrite::Value(combined.image))
            }),
        Op::AccessChain
        | Op::InBoundsAccessChain
        | Op::PtrAccessChain
        | Op::InBoundsPtrAccessChain => composite::access_chain(cx, inst)?,
        Op::CompositeExtract => composite::extract(cx, inst)?,
        Op::VectorExtractDynamic | Op::VectorInsertDynamic => vector::fix_index(cx, inst),
        Op::CompositeConstruct | Op::CompositeInsert | Op::VectorShuffle
            if cx.components(ty).1 > 1 =>
        {
            vector::gather(cx, inst)?
        }
        Op::CompositeConstruct => composite::construct(cx, inst)?,
        Op::CompositeInsert => composite::insert(cx, inst),
        _ => match matcher::apply_first(cx, inst, rules::simpler(op))? {
            None if matches!(op, Op::FMul | Op::Select) => vector::use_scalar(cx, inst),
            found => found,
        },
    })
}

fn branch_without_not(cx: &mut Context<'_>, inst: InstId) -> Result<()> {
    let Some(branch) = cx.view::<view::BranchConditional>(inst) else {
        return Ok(());
    };
    let Some(view::LogicalNot { operand, .. }) = cx.def_view(branch.condition) else {
        return Ok(());
    };
    let weights = Vec::from_iter(branch.branch_weights.words().iter().rev().copied());
    let operands = (operand, branch.false_label, branch.true_label, weights);
    cx.replace(inst, Op::BranchConditional, &operands)
}

/// What a variable held before is as good an undefined value as any.
fn drop_undefined_store(cx: &mut Context<'_>, inst: InstId) {
    if let Some(view::Store {
        pointer, object, ..
    }) = cx.view(inst)
        && cx.is_undef(object)
        && matches!(
            cx.class_of(pointer),
            Some(StorageClass::Function | StorageClass::Private | StorageClass::Output)
        )
        && cx.sharing(inst) == Sharing::Ordinary
    {
        cx.remove(inst);
    }
}

/// Most integer instructions take operands of either signedness, and so need no `OpBitcast` between the two.
fn skip_sign_casts(cx: &mut Context<'_>, inst: InstId) {
    let op = cx.op(inst);
    let takes_either = matches!(
        op,
        Op::IAdd | Op::ISub | Op::IMul | Op::SNegate | Op::SDiv | Op::SRem | Op::SMod
    ) || matches!(
        op,
        Op::ConvertSToF | Op::ConvertUToF | Op::SConvert | Op::UConvert | Op::AccessChain
    ) || (Op::IEqual..=Op::SLessThanEqual).contains(&op)
        || (Op::ShiftRightLogical..=Op::Not).contains(&op);
    let uncast = |(word, id): (usize, Id)| {
        let cast = cx
            .def_view::<view::Bitcast>(id)
            .filter(|_| cx.decorations(id).next().is_none())?;
        cx.differ_in_sign(cast.result_type, cx.type_of(cast.operand)?)
            .then_some((word, cast.operand))
    };
    if takes_either && cx.operands(inst).any(|id| cx.op_of(id) == Op::Bitcast) {
        let casts: Vec<(usize, Id)> = cx.used_ids(inst).skip(1).filter_map(uncast).collect();
        casts
            .into_iter()
            .for_each(|(word, id)| cx.set_use(Use { inst, word }, id));
    }
}

impl Context<'_> {
    /// Whether two types are integers, or vectors of them, that are the same but perhaps for their signedness.
    fn differ_in_sign(&self, a: spirula_binary::TypeId, b: spirula_binary::TypeId) -> bool {
        let shape = |ty| {
            let (scalar, count) = self.numeric(ty)?;
            matches!(scalar.kind, ScalarKind::Signed | ScalarKind::Unsigned)
                .then_some((scalar.width, count))
        };
        shape(a).is_some_and(|a| Some(a) == shape(b))
    }

    /// Whether no decoration, such as a rounding mode, changes what an instruction computes.
    fn has_plain_meaning(&self, inst: InstId) -> bool {
        use Decoration as D;
        let result = self.id(inst);
        self.annotations(result).is_empty()
            || self.decorations(result).all(|one| {
                matches!(
                    one.decoration,
                    D::RelaxedPrecision | D::NonUniform | D::NoContraction | D::FPFastMathMode
                ) || matches!(one.decoration, D::NoSignedWrap | D::NoUnsignedWrap)
            })
    }
}
