//! Passes that fit a module to a driver, an API or a pipeline layout. None is there to make it smaller or faster.

mod amd;
mod bindings;
mod capabilities;
mod descriptors;
mod indexing;
mod legalise;
mod memory_model;
mod packing;
mod precision;
mod robust;
mod samplers;
mod stages;

use spirula_binary::{Diagnostic, Result, view};
use spirula_ir::{InstId, Place, Section};
use spirula_spec::{ExecutionMode, FunctionControl, Op};

pub(crate) use amd::replace_amd_extensions;
pub(crate) use bindings::{resolve_binding_conflicts, switch_descriptor_set};
pub(crate) use capabilities::trim_capabilities;
pub(crate) use descriptors::{Splitting, flatten_descriptor_arrays, retype, split_descriptors};
pub(crate) use indexing::switch_on_descriptor_index;
pub(crate) use legalise::{fix_call_arguments, fix_interpolants, fix_storage_classes};
pub(crate) use memory_model::{spread_volatile, upgrade_memory_model};
pub(crate) use packing::pack_struct;
pub(crate) use precision::{relax_floats, relaxed_to_half};
pub(crate) use robust::clamp_indexes;
pub(crate) use samplers::{combine_samplers, split_samplers};
pub(crate) use stages::replace_invalid_opcodes;

use crate::context::Context;
use crate::flow::{Structure, repair_phis, restore_dominance};

/// Gives every entry point the mode `MaximallyReconvergesKHR`, or takes it from them.
pub(crate) fn set_maximal_reconvergence(cx: &mut Context<'_>, wanted: bool) -> Result<()> {
    const EXTENSION: &str = "SPV_KHR_maximal_reconvergence";
    const MODE: ExecutionMode = ExecutionMode::MaximallyReconvergesKHR;
    let declared = |cx: &Context<'_>, inst| {
        cx.view::<view::ExecutionMode>(inst)
            .filter(|it| it.mode.value == MODE)
            .map(|it| it.entry_point)
    };
    if !wanted {
        let modes = cx
            .section(Section::ExecutionModes)
            .filter(|&inst| declared(cx, inst).is_some())
            .collect::<Vec<_>>();
        modes.into_iter().for_each(|inst| cx.remove(inst));
        cx.remove_extension(EXTENSION);
        return Ok(());
    }
    if !cx.structured {
        return Err(Diagnostic::unsupported(
            "maximal reconvergence needs the Shader capability",
        ));
    }
    for function in Vec::from_iter(
        cx.views::<view::EntryPoint>(Section::EntryPoints)
            .map(|it| it.entry_point),
    ) {
        if !cx
            .uses(function)
            .any(|used| declared(cx, used.inst).is_some())
        {
            cx.insert(
                Place::Section(Section::ExecutionModes),
                Op::ExecutionMode,
                &(function, MODE),
            )?;
        }
        cx.add_extension(EXTENSION)?;
    }
    Ok(())
}

pub(crate) fn allow_inlining(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    let Some(view::Function {
        result_type,
        result,
        function_control,
        function_type,
    }) = cx.view(function)
    else {
        return Ok(());
    };
    match FunctionControl(function_control.0 & !FunctionControl::DontInline.0) {
        control if control == function_control => Ok(()),
        control => cx.replace(
            function,
            Op::Function,
            &(result_type, result, control, function_type),
        ),
    }
}

/// Some drivers mishandle `OpUnreachable` inside a loop, so there it becomes a `break`.
pub(crate) fn break_for_unreachable(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    let flow = Structure::new(cx, function);
    let before = cx.revision();
    for &block in &flow.order {
        let end = cx.end(flow.block(block));
        let nest = flow.nest(block);
        let around = nest
            .in_loop
            .filter(|_| nest.continuing != nest.in_loop)
            .and_then(|it| flow.construct(it));
        if let Some(around) = around.filter(|_| cx.op(end) == Op::Unreachable) {
            let merge = cx.id(flow.block(around.merge));
            cx.replace(end, Op::Branch, &merge)?;
        }
    }
    if cx.revision() != before {
        repair_phis(cx, function)?;
        cx.sort_blocks(function);
        restore_dominance(cx, function)?;
    }
    Ok(())
}
