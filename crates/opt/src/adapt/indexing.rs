//! Replaces a run-time index into an array of descriptors by a switch, for devices that have no such indexing.
//!
//! Each instruction that at last uses the descriptor, to sample or to load say, is repeated in a case for each
//! element, with the access chains and handles that lead to it. An index out of range gives zero.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Id, Result};
use spirula_ir::{InstId, Place, Type, Use};
use spirula_spec::{Op, SelectionControl};

use crate::context::Context;
use crate::flow::{Incoming, Structure};
use crate::memory::BASE_WORD;

/// The most elements that get a case each.
const MAX_CASES: u32 = 4096;

pub(crate) fn switch_on_descriptor_index(cx: &mut Context<'_>) -> Result<()> {
    for variable in cx.global_variables() {
        let Some(ty) = cx
            .descriptor_type(variable)
            .filter(|&ty| matches!(cx.ty(ty), Type::Array { .. }))
        else {
            continue;
        };
        let Some(count) = cx.constants.part_count(cx, ty) else {
            continue;
        };
        let chains = cx
            .users(cx.id(variable))
            .map(|used| used.inst)
            .filter(|&user| cx.op(user) == Op::AccessChain);
        for chain in chains.collect::<Vec<_>>() {
            let Some(index) = cx
                .operands(chain)
                .nth(1)
                .filter(|&index| cx.constants.get(index).is_none())
            else {
                continue;
            };
            let Some((steps, ends)) = follow(cx, chain).filter(|_| count <= MAX_CASES) else {
                let why = format!(
                    "it has over {MAX_CASES} elements, or the descriptor goes through a phi or is returned"
                );
                return Err(cx.inst(chain).error(
                    "descriptor",
                    format!("cannot switch on this index, since {why}"),
                ));
            };
            ends.into_iter()
                .try_for_each(|end| add_switch(cx, index, count, &steps, end))?;
            for step in steps.into_iter().rev() {
                cx.users(cx.id(step))
                    .collect::<Vec<_>>()
                    .into_iter()
                    .for_each(|debug| cx.remove(debug.inst));
                cx.remove(step);
            }
            cx.check_size()?;
        }
    }
    Ok(())
}

/// The pointers and handles that come from `chain`, each after its operands, and the instructions that end their ways.
fn follow(cx: &Context<'_>, chain: InstId) -> Option<(Vec<InstId>, Vec<InstId>)> {
    let mut steps = vec![chain];
    let mut ends = Vec::new();
    let mut seen = FxHashSet::default();
    let mut visited = 0;
    while let Some(&step) = steps.get(visited) {
        for user in cx
            .real_users(cx.id(step))
            .map(|used| used.inst)
            .filter(|&user| seen.insert(user))
        {
            let ty = cx.inst(user).result_type().map(|ty| cx.ty(ty));
            match ty {
                _ if cx.op(user) == Op::Phi || cx.op(user).is_terminator() => return None,
                Some(
                    Type::Pointer { .. }
                    | Type::Opaque(Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage),
                )
                | Some(Type::Opaque(Op::TypeAccelerationStructureKHR)) => steps.push(user),
                _ => ends.push(user),
            }
        }
        visited += 1;
    }
    Some((steps, ends))
}

fn add_switch(
    cx: &mut Context<'_>,
    index: Id,
    count: u32,
    steps: &[InstId],
    end: InstId,
) -> Result<()> {
    let Some(mut block) = cx.block_of(end) else {
        return Ok(());
    };
    let Some(function) = cx.function_of(end) else {
        return Ok(());
    };
    let Some(index_type) = cx.type_of(index) else {
        return Ok(());
    };
    if cx.is_loop_header(block) {
        let flow = Structure::new(cx, function);
        let latch = flow
            .index(cx.id(block))
            .and_then(|header| flow.latch(header));
        cx.isolate_header(block, latch.map(|latch| flow.block(latch)))?;
        block = cx.block_of(end).unwrap_or(block);
    }
    let mut needed = vec![end];
    for &step in steps.iter().rev() {
        if needed
            .iter()
            .any(|&user| cx.operands(user).any(|id| id == cx.id(step)))
        {
            needed.push(step);
        }
    }
    let merge = cx.split_block(block, end)?;
    let label = cx.id(merge);
    let result = cx
        .typed_result(end)
        .filter(|it| !matches!(cx.ty(it.0), Type::Void));
    let mut cases = Vec::new();
    let mut incoming = Incoming::new();
    for element in 0..count {
        let case = cx.add_block(Place::Before(merge))?;
        let mut names = FxHashMap::default();
        for &inst in needed.iter().rev() {
            names.extend(cx.inst(inst).result().zip(Some(cx.new_id()?)));
            let copy = cx.copy_inst(Place::End(case), inst, &names)?;
            if inst == steps[0] {
                let constant = cx.uint(element)?;
                cx.set_use(
                    Use {
                        inst: copy,
                        word: BASE_WORD + 1,
                    },
                    constant,
                );
            }
        }
        cx.add_branch(case, end, label)?;
        let is_wide = matches!(cx.ty(index_type), Type::Int { bits: 33.., .. });
        cases.push((element, is_wide.then_some(0), cx.id(case)));
        incoming.extend(result.map(|(_, result)| (names[&result], cx.id(case))));
    }
    let branch = cx.end(block);
    cx.add(
        Place::Before(branch),
        end,
        Op::SelectionMerge,
        &(label, SelectionControl(0)),
    )?;
    cx.replace(branch, Op::Switch, &(index, label, cases))?;
    match result {
        Some((ty, _)) => {
            incoming.push((cx.make_constant(Op::ConstantNull, ty, ())?, cx.id(block)));
            let phi = cx.add_phi(merge, ty, &incoming)?;
            cx.substitute(end, phi)
        }
        None => {
            cx.remove(end);
            Ok(())
        }
    }
}
