//! Finds the components of vectors, and the parts of other composites, that nothing reads, and cuts off what makes them.
//!
//! Each value has a mask of the parts that are wanted, which flows backwards through inserts, extracts, shuffles,
//! constructs, phis and arithmetic on components. Any other use wants all, a `DebugValue` too, so that a debugger
//! is never shown a wrong part. Dead code elimination then does the rest.

use rustc_hash::FxHashMap;
use spirula_binary::{Id, Result, view};
use spirula_ir::{InstId, Type, Use, scalar};
use spirula_spec::Op;

use crate::context::Context;
use crate::effect::Effect;

const ALL: u64 = u64::MAX;

/// The bit of a part. Those from the 63rd on share one, and are never cut off alone.
fn bit(index: u32) -> u64 {
    1 << index.min(63)
}

/// Whether what is wanted of an instruction's operands depends on what is wanted of its result.
fn is_transparent(cx: &Context<'_>, inst: InstId) -> bool {
    let op = cx.op(inst);
    let ty = || {
        cx.inst(inst)
            .result_type()
            .filter(|&ty| cx.constants.part_count(cx, ty).is_some())
    };
    match op {
        Op::CompositeInsert | Op::CompositeConstruct | Op::VectorShuffle | Op::Phi => {
            ty().is_some()
        }
        _ if scalar::of_opcode(op).is_some()
            || matches!(op, Op::VectorTimesScalar | Op::Select) =>
        {
            cx.effect(inst) == Effect::None
                && ty().is_some_and(|ty| matches!(cx.ty(ty), Type::Vector { .. }))
        }
        _ => false,
    }
}

/// Tells `want` the parts of each operand, by its word, that an instruction needs for the parts `mask` of its result.
fn demands(cx: &Context<'_>, inst: InstId, mask: u64, want: &mut dyn FnMut(usize, Id, u64)) {
    let width = |id: Id| cx.type_of(id).map_or(1, |ty| cx.components(ty).1);
    let whole = |wanted: bool| if wanted { ALL } else { 0 };
    let arguments = cx.inst(inst).arguments();
    let is_vector = cx
        .inst(inst)
        .result_type()
        .is_some_and(|ty| cx.components(ty).1 > 1);
    let mut offset = 0u32;
    for (index, (word, id)) in cx.used_ids(inst).skip(1).enumerate() {
        let wanted = match (cx.op(inst), arguments) {
            (Op::CompositeInsert, &[_, _, part, ..]) if index == 0 => whole(mask & bit(part) != 0),
            (Op::CompositeInsert, &[_, _, part]) if part < 63 => mask & !bit(part),
            (Op::VectorShuffle, [_, _, picks @ ..]) => {
                let own = offset..offset.saturating_add(width(id));
                let picks = picks
                    .iter()
                    .zip(0..)
                    .filter(|&(pick, place)| mask & bit(place) != 0 && own.contains(pick));
                picks.fold(0, |all, (pick, _)| all | bit(pick - offset))
            }
            (Op::CompositeConstruct, _) if is_vector && width(id) > 1 => {
                mask >> offset.min(63) & (bit(width(id)) - 1)
            }
            (Op::CompositeConstruct, _) if is_vector => whole(mask & bit(offset) != 0),
            (Op::CompositeConstruct, _) => whole(mask & bit(index as u32) != 0),
            (Op::CompositeInsert | Op::Phi, _) => mask,
            _ if width(id) > 1 => mask,
            _ => whole(mask != 0),
        };
        offset = offset.saturating_add(width(id));
        want(word, id, wanted);
    }
}

pub(crate) fn remove_dead_components(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    let mut masks = FxHashMap::<Id, u64>::default();
    let mut transparent = Vec::new();
    for inst in cx.body(function).filter(|&inst| is_transparent(cx, inst)) {
        transparent.push(inst);
        masks.insert(cx.id(inst), 0);
    }
    let mut pending = Vec::new();
    for &inst in &transparent {
        let users =
            cx.users(cx.id(inst))
                .map(|used| match cx.view::<view::CompositeExtract>(used.inst) {
                    Some(mut extract) => extract.indexes.next().map_or(ALL, bit),
                    None if cx
                        .inst(used.inst)
                        .result()
                        .is_some_and(|user| masks.contains_key(&user)) =>
                    {
                        0
                    }
                    None => ALL,
                });
        let mask = users.fold(0, |all, mask| all | mask);
        masks.insert(cx.id(inst), mask);
        pending.extend((mask != 0).then_some(inst));
    }
    while let Some(inst) = pending.pop() {
        demands(
            cx,
            inst,
            masks.get(&cx.id(inst)).copied().unwrap_or(ALL),
            &mut |_, id, wanted| {
                if let Some(mask) = masks.get_mut(&id).filter(|mask| **mask | wanted != **mask) {
                    *mask |= wanted;
                    pending.extend(cx.def(id));
                }
            },
        );
    }
    for inst in transparent {
        let result = cx.id(inst);
        let mut unwanted = Vec::new();
        let mask = masks.get(&result).copied().unwrap_or(ALL);
        demands(cx, inst, mask, &mut |word, id, wanted| {
            unwanted.extend((wanted == 0).then_some((word, id)))
        });
        unwanted.retain(|&(_, id)| {
            cx.is_local(id) && cx.type_of(id).is_some_and(|ty| cx.is_plain_data(ty))
        });
        if mask == 0 {
            continue;
        }
        if let Some(view::CompositeInsert {
            composite,
            mut indexes,
            ..
        }) = cx.view(inst)
            && indexes.next().is_some_and(|part| mask & bit(part) == 0)
        {
            cx.substitute(inst, composite)?;
        } else {
            for (word, id) in unwanted {
                let Some(ty) = cx.type_of(id) else { continue };
                let undef = cx.undef(ty)?;
                cx.set_use(Use { inst, word }, undef);
            }
        }
    }
    Ok(())
}
