//! Small changes to what a module asks of control flow: reconvergence, inlining, and unreachable
//! blocks.

use spirula_binary::{Diagnostic, Id, Result, view};
use spirula_ir::{InstId, Section};
use spirula_spec::{ExecutionMode, FunctionControl, Op};

use crate::context::Context;
use crate::flow::{Structure, repair_phis, restore_dominance};

const RECONVERGENCE_EXTENSION: &str = "SPV_KHR_maximal_reconvergence";

fn declares_reconvergence(cx: &Context<'_>, inst: InstId) -> bool {
    cx.view::<view::ExecutionMode>(inst)
        .is_some_and(|declared| declared.mode.value == ExecutionMode::MaximallyReconvergesKHR)
}

/// Gives every entry point the mode `MaximallyReconvergesKHR`.
pub(crate) fn add_maximal_reconvergence(cx: &mut Context<'_>) -> Result<()> {
    if !cx.structured {
        let message = "maximal reconvergence needs the Shader capability";
        return Err(Diagnostic::unsupported(message));
    }
    let functions: Vec<Id> = cx.entry_points().map(|entry| entry.entry_point).collect();
    for function in functions {
        let has_mode = cx
            .uses(function)
            .any(|used| declares_reconvergence(cx, used.inst));
        if !has_mode {
            let operands = (function, ExecutionMode::MaximallyReconvergesKHR);
            cx.append(Section::ExecutionModes, Op::ExecutionMode, operands)?;
        }
        cx.add_extension(RECONVERGENCE_EXTENSION)?;
    }
    Ok(())
}

pub(crate) fn remove_maximal_reconvergence(cx: &mut Context<'_>) -> Result<()> {
    cx.remove_from(Section::ExecutionModes, declares_reconvergence);
    cx.remove_extension(RECONVERGENCE_EXTENSION);
    Ok(())
}

/// Takes `DontInline` from a function.
pub(crate) fn allow_inlining(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    let Some(declared) = cx.view::<view::Function>(function) else {
        return Ok(());
    };
    if !declared
        .function_control
        .contains(FunctionControl::DontInline)
    {
        return Ok(());
    }
    let control = FunctionControl(declared.function_control.0 & !FunctionControl::DontInline.0);
    let operands = (
        declared.result_type,
        declared.result,
        control,
        declared.function_type,
    );
    cx.rewrite(function, Op::Function, operands)
}

/// Some drivers mishandle `OpUnreachable` inside a loop, so there it becomes a `break`.
pub(crate) fn break_for_unreachable(cx: &mut Context<'_>, function: InstId) -> Result<()> {
    let structure = Structure::new(cx, function);
    let original_revision = cx.revision();
    for &block in &structure.order {
        let terminator = cx.terminator_of(structure.block(block));
        let nesting = structure.nesting(block);
        // Only the latch may leave a continue construct.
        let may_break = nesting.continuing_loop != nesting.innermost_loop;
        if cx.op(terminator) == Op::Unreachable
            && may_break
            && let Some(construct) = nesting
                .innermost_loop
                .and_then(|header| structure.construct(header))
        {
            let merge_label = cx.id(structure.block(construct.merge));
            cx.rewrite(terminator, Op::Branch, merge_label)?;
        }
    }
    if cx.revision() != original_revision {
        repair_phis(cx, function)?;
        cx.sort_blocks(function);
        restore_dominance(cx, function)?;
    }
    Ok(())
}
