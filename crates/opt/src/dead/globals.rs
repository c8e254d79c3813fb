//! Removes the functions, variables, constants and types that no entry point and no export needs,
//! by mark and sweep.
//!
//! Names, decorations and debug information keep nothing of the program alive. Nor does an entry
//! point's interface, except for its outputs, which the next stage may read.

use rustc_hash::FxHashMap;
use spirula_binary::{Id, Result, view};
use spirula_ir::{Graph, InstId, Section, Use};
use spirula_spec::{
    BuiltIn, Class, Decoration, LinkageType, Op, ShaderDebugInfoOp as DebugOp, StorageClass,
};

use super::Worklist;
use crate::context::{Context, is_continuation};
use crate::debug::DebugDropper;
use crate::inst_set::InstSet;
use crate::word;

/// The sections whose instructions are all live.
const ROOT_SECTIONS: [Section; 4] = [
    Section::Capabilities,
    Section::Extensions,
    Section::EntryPoints,
    Section::ExecutionModes,
];

/// Which globals may be removed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Removable {
    Variables,
    Constants,
    All,
}

pub(crate) fn remove_dead_globals(cx: &mut Context<'_>, removable: Removable) -> Result<()> {
    let globals: Vec<InstId> = cx
        .section(Section::Globals)
        .chain(cx.section(Section::Functions))
        .collect();
    let live = mark_live_globals(cx, &globals, removable);
    let is_live = |cx: &Context<'_>, id: Id| cx.def(id).is_some_and(|def| live.contains(def));
    cx.retain_interface(|cx, _, variable| is_live(cx, variable))?;

    let is_dead = |&inst: &InstId| match cx.view::<view::TypeForwardPointer>(inst) {
        Some(forward) => !is_live(cx, forward.pointer_type.id()),
        None => !live.contains(inst),
    };
    let dead: Vec<InstId> = globals.into_iter().filter(is_dead).collect();
    let mut dropper = DebugDropper::default();
    for &inst in &dead {
        if !matches!(cx.op(inst), Op::Function | Op::Variable) {
            continue;
        }
        let id = cx.id(inst);
        let is_in_live_debug_inst = |used: &Use| {
            let owner = cx.function_of(used.inst).unwrap_or(used.inst);
            live.contains(owner) && cx.is_debug(used.inst)
        };
        let debug_uses: Vec<Use> = cx.uses(id).filter(is_in_live_debug_inst).collect();
        for used in debug_uses {
            dropper.drop_use(cx, used, id)?;
        }
    }
    cx.remove_all(dead);
    cx.return_inst_set(live);
    Ok(())
}

fn mark_live_globals(cx: &mut Context<'_>, globals: &[InstId], removable: Removable) -> InstSet {
    let mut worklist = Worklist::new(cx);
    let global_roots = globals
        .iter()
        .copied()
        .filter(|&inst| is_root(cx, inst, removable));
    let other_roots = ROOT_SECTIONS
        .into_iter()
        .flat_map(|section| cx.section(section));
    for root in global_roots.chain(other_roots) {
        worklist.mark(root);
        if is_continuation(cx.op(root))
            && let Some(continued) = cx.previous(root)
        {
            worklist.mark(continued);
        }
    }
    while let Some(global) = worklist.pending.pop() {
        for inst in cx.subtree(global) {
            mark_needs(cx, &mut worklist, inst, removable);
        }
    }
    worklist.live
}

/// Whether a global is live even if nothing refers to it.
fn is_root(cx: &Context<'_>, inst: InstId, removable: Removable) -> bool {
    let op = cx.op(inst);
    // The narrowest choice under which it may go.
    let category = match op {
        Op::TypeForwardPointer => return false,
        Op::Function => Removable::All,
        Op::Variable | Op::UntypedVariableKHR => Removable::Variables,
        Op::Undef => Removable::Constants,
        Op::ExtInst => match cx.debug_op(inst) {
            // These say nothing unless something refers to them.
            Some(DebugOp::DebugInlinedAt | DebugOp::DebugExpression) => Removable::All,
            _ => return true,
        },
        _ if cx.result(inst).is_none() => return true,
        _ if op.class() == Some(Class::ConstantCreation) => Removable::Constants,
        _ if op.class() == Some(Class::TypeDeclaration) => Removable::All,
        _ => return true,
    };
    if removable != category && removable != Removable::All {
        return true;
    }
    cx.decorations(cx.id(inst))
        .any(|stated| match stated.decoration {
            Decoration::LinkageAttributes => {
                stated.parameters.last() != Some(&LinkageType::Import.0)
            }
            // A `WorkgroupSize` constant takes effect without being used.
            Decoration::BuiltIn => category == Removable::Constants,
            Decoration::SpecId => cx.options.preserve_spec_constants,
            Decoration::Binding | Decoration::DescriptorSet => cx.options.preserve_bindings,
            _ => false,
        })
}

/// Marks the globals that a live instruction needs for its position, its operands and its
/// decorations.
fn mark_needs(cx: &Context<'_>, worklist: &mut Worklist, inst: InstId, removable: Removable) {
    let position = cx.position(inst);
    for marker in position.line.into_iter().chain(position.scope) {
        worklist.mark(marker);
    }
    for (word, id) in cx.used_ids(inst) {
        if let Some(def) = cx.def(id)
            && !worklist.live.contains(def)
            && cx.parent(def).is_none()
            && keeps_alive(cx, Use { inst, word }, def, removable)
        {
            worklist.mark(def);
        }
    }
    let Some(result) = cx.result(inst) else {
        return;
    };
    for &inst in cx.annotations(result) {
        // These two refer to no id but their target.
        if matches!(cx.op(inst), Op::Name | Op::Decorate) {
            continue;
        }
        for (word, id) in cx.used_ids(inst) {
            if !cx.is_annotation_target(Use { inst, word })
                && let Some(def) = cx.def(id)
            {
                worklist.mark(def);
            }
        }
    }
}

/// Whether a use by a live instruction makes the global `def` live.
fn keeps_alive(cx: &Context<'_>, used: Use, def: InstId, removable: Removable) -> bool {
    let is_in_interface =
        cx.op(used.inst) == Op::EntryPoint && used.word != word::ENTRY_POINT_FUNCTION;
    if is_in_interface {
        let variable = cx.id(def);
        return removable != Removable::All
            || cx.options.preserve_interface
            || cx.storage_class(variable) == Some(StorageClass::Output)
            || enables_sample_shading(cx, variable);
    }
    let is_only_described =
        matches!(cx.op(def), Op::Function | Op::Variable) && cx.is_debug(used.inst);
    !is_only_described
}

/// Whether declaring an input makes a fragment shader run for each sample, even if it is not read.
fn enables_sample_shading(cx: &Context<'_>, variable: Id) -> bool {
    cx.has_decoration(variable, Decoration::Sample)
        || matches!(
            cx.built_in(variable),
            Some(BuiltIn::SampleId | BuiltIn::SamplePosition)
        )
}

/// Removes the functions that nothing leads to. It is cheaper than [`remove_dead_globals`], since
/// it looks only at the uses of functions.
pub(crate) fn remove_dead_functions(cx: &mut Context<'_>) -> Result<()> {
    /// The node of the call graph for all that is outside the functions. Function `n` is node
    /// `n + 1`.
    const OUTSIDE: u32 = 0;
    let functions: Vec<InstId> = cx.functions().collect();
    let nodes: FxHashMap<InstId, u32> = functions.iter().copied().zip(1..).collect();
    let mut edges = Vec::new();
    for (&function, node) in functions.iter().zip(1..) {
        for used in cx.semantic_users(cx.id(function)) {
            let user = cx
                .function_of(used.inst)
                .map_or(OUTSIDE, |caller| nodes[&caller]);
            edges.push((user, node));
        }
        if is_root(cx, function, Removable::All) {
            edges.push((OUTSIDE, node));
        }
    }
    let mut is_live = vec![false; functions.len() + 1];
    let call_graph = Graph::new(is_live.len(), edges.into_iter());
    call_graph.search(OUTSIDE, |node, _| is_live[node as usize] = true, |_| {});

    let mut dead = functions;
    dead.retain(|function| !is_live[nodes[function] as usize]);
    cx.remove_all(dead.iter().copied());
    // Only debug instructions still refer to them.
    let mut dropper = DebugDropper::default();
    for function in dead {
        let id = cx.id(function);
        let debug_uses: Vec<Use> = cx.uses(id).collect();
        for used in debug_uses {
            dropper.drop_use(cx, used, id)?;
        }
    }
    Ok(())
}
