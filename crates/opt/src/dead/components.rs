//! Finds the components of vectors, and the parts of other composites, that nothing reads, and cuts
//! off what makes them.
//!
//! This is a backward dataflow analysis of demanded parts. Each value has a mask of them, which
//! flows through the *transparent* instructions: inserts, shuffles, constructs, phis and arithmetic
//! on components. An extract demands one part. Any other use demands all, a `DebugValue` too, so
//! that a debugger is never shown a wrong part. An operand of which nothing is demanded becomes
//! undefined, and dead code elimination then does the rest.

use rustc_hash::FxHashMap;
use spirula_binary::{Id, Result, view};
use spirula_ir::{InstId, scalar};
use spirula_spec::Op;

use crate::context::Context;
use crate::effect::Effect;

/// A bit for each part of a composite.
type PartMask = u64;

const ALL_PARTS: PartMask = PartMask::MAX;
/// The parts from this one on share a bit, and are never cut off alone.
const LAST_BIT: u32 = PartMask::BITS - 1;

fn bit(part: u32) -> PartMask {
    1 << part.min(LAST_BIT)
}

fn all_if(is_demanded: bool) -> PartMask {
    if is_demanded { ALL_PARTS } else { 0 }
}

/// What an instruction needs of one operand.
struct Demand {
    word: usize,
    operand: Id,
    parts: PartMask,
}

pub(crate) fn remove_dead_components(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    let transparent: Vec<InstId> = cx
        .body(function)
        .filter(|&inst| is_transparent(cx, inst))
        .collect();
    let demanded = demanded_parts(cx, &transparent);
    for inst in transparent {
        // What is not demanded at all is left for dead code elimination.
        let parts = demanded[&cx.id(inst)];
        if parts != 0 {
            cut_operands(cx, inst, parts)?;
        }
    }
    Ok(())
}

/// Whether what is demanded of an instruction's operands depends on what is demanded of its result.
fn is_transparent(cx: &Context<'_>, inst: InstId) -> bool {
    let op = cx.op(inst);
    let composite_type = || {
        cx.inst(inst)
            .result_type()
            .filter(|&ty| cx.part_count(ty).is_some())
    };
    if matches!(
        op,
        Op::CompositeInsert | Op::CompositeConstruct | Op::VectorShuffle | Op::Phi
    ) {
        return composite_type().is_some();
    }
    let is_componentwise =
        scalar::of_opcode(op).is_some() || matches!(op, Op::VectorTimesScalar | Op::Select);
    is_componentwise
        && cx.effect(inst) == Effect::Speculatable
        && composite_type().is_some_and(|ty| cx.is_vector(ty))
}

/// The demanded parts of the result of each transparent instruction.
fn demanded_parts(cx: &Context<'_>, transparent: &[InstId]) -> FxHashMap<Id, PartMask> {
    let mut demanded: FxHashMap<Id, PartMask> =
        transparent.iter().map(|&inst| (cx.id(inst), 0)).collect();
    let mut pending = Vec::new();
    for &inst in transparent {
        let mut parts = 0;
        for used in cx.users(cx.id(inst)) {
            if let Some(mut extract) = cx.view::<view::CompositeExtract>(used.inst) {
                parts |= extract.indexes.next().map_or(ALL_PARTS, bit);
            } else {
                let is_user_transparent = cx
                    .result(used.inst)
                    .is_some_and(|user| demanded.contains_key(&user));
                parts |= all_if(!is_user_transparent);
            }
        }
        if parts != 0 {
            demanded.insert(cx.id(inst), parts);
            pending.push(inst);
        }
    }
    while let Some(inst) = pending.pop() {
        for demand in operand_demands(cx, inst, demanded[&cx.id(inst)]) {
            if let Some(parts) = demanded.get_mut(&demand.operand)
                && demand.parts & !*parts != 0
            {
                *parts |= demand.parts;
                pending.extend(cx.def(demand.operand));
            }
        }
    }
    demanded
}

/// What a transparent instruction needs of each operand, to give these parts of its result.
fn operand_demands(
    cx: &Context<'_>,
    inst: InstId,
    demanded: PartMask,
) -> impl Iterator<Item = Demand> {
    let is_demanded = move |part: u32| demanded & bit(part) != 0;
    let op = cx.op(inst);
    let arguments = cx.inst(inst).arguments();
    let makes_vector = cx
        .inst(inst)
        .result_type()
        .is_some_and(|ty| cx.component_count(ty) > 1);
    // How many components the earlier operands have together.
    let mut offset = 0u32;
    cx.used_ids(inst)
        .skip(1)
        .zip(0..)
        .map(move |((word, operand), position)| {
            let count = cx.component_count_of(operand).unwrap_or(1);
            let components = offset..offset.saturating_add(count);
            let parts = match (op, arguments) {
                (Op::CompositeInsert, &[_, _, part, ..]) if position == 0 => {
                    all_if(is_demanded(part))
                }
                // The part that is overwritten whole is not needed from the composite.
                (Op::CompositeInsert, &[_, _, part]) if part < LAST_BIT => demanded & !bit(part),
                (Op::CompositeInsert | Op::Phi, _) => demanded,
                (Op::VectorShuffle, [_, _, sources @ ..]) => sources
                    .iter()
                    .zip(0..)
                    .filter(|&(source, part)| is_demanded(part) && components.contains(source))
                    .fold(0, |parts, (source, _)| parts | bit(source - offset)),
                (Op::CompositeConstruct, _) if !makes_vector => all_if(is_demanded(position)),
                (Op::CompositeConstruct, _) if count > 1 => {
                    (demanded >> offset.min(LAST_BIT)) & (bit(count) - 1)
                }
                (Op::CompositeConstruct, _) => all_if(is_demanded(offset)),
                _ if count > 1 => demanded,
                _ => all_if(demanded != 0),
            };
            offset = components.end;
            Demand {
                word,
                operand,
                parts,
            }
        })
}

/// Cuts a transparent instruction off from the operands that its `demanded` parts do not need.
fn cut_operands(cx: &mut Context<'_>, inst: InstId, demanded: PartMask) -> Result<()> {
    if let Some(mut insert) = cx.view::<view::CompositeInsert>(inst)
        && insert
            .indexes
            .next()
            .is_some_and(|part| demanded & bit(part) == 0)
    {
        return cx.substitute(inst, insert.composite);
    }
    let unneeded: Vec<Demand> = operand_demands(cx, inst, demanded)
        .filter(|demand| demand.parts == 0 && cx.is_local(demand.operand))
        .collect();
    for Demand { word, operand, .. } in unneeded {
        if let Some(ty) = cx.type_of(operand)
            && cx.is_plain_data(ty)
        {
            let undef = cx.undef(ty)?;
            cx.set_operand(inst, word, undef);
        }
    }
    Ok(())
}
