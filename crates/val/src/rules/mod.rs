//! The families of rules, and the order in which they run.

mod ids;
mod signature;

use prelude::*;

/// What every family uses.
#[allow(unused_imports, reason = "each family takes what it needs")]
mod prelude {
    pub(crate) use spirula_binary::{Id, IdMap, Inst, Result, TypeId, view};
    pub(crate) use spirula_ir::reflect::EntryPoint;
    pub(crate) use spirula_ir::signature::*;
    pub(crate) use spirula_ir::{InstId, Section, Type};
    pub(crate) use spirula_spec::*;

    pub(crate) use crate::context::{Context, Cx};
    pub(crate) use crate::report::Amend;
    pub(crate) use crate::typed::Typed;
}

/// Rules about one instruction, whose ids are defined, whose types are sound, and which fits its signature.
const INSTRUCTION_RULES: &[fn(&Cx<'_>) -> Result<()>] = &[
    // The core.

    // Interfaces, images and extensions.
];

/// Rules about the whole module, in which every id is defined and every type is sound.
const MODULE_RULES: &[fn(&Context<'_>)] = &[
    // The core.
    memory_model,
    // Interfaces, images and extensions.
];

fn memory_model(context: &Context<'_>) {
    if context.memory_model().is_none() {
        context.report(error!("memory-model", "the module has no OpMemoryModel"));
    }
}

pub(crate) fn check(context: &Context<'_>) {
    // First the ids of the whole module, since a rule may follow a reference forward.
    let broken = ids::check(context);
    each_instruction(context, |cx| {
        if !broken.touches(cx) && cx.run(signature::check) {
            for rule in INSTRUCTION_RULES {
                cx.run(rule);
            }
        }
    });
    if broken.is_empty() {
        MODULE_RULES.iter().filter(|_| !context.is_full()).for_each(|rule| rule(context));
    }
}

/// Visits the instructions in the file's order, markers too, until there are errors enough.
#[inline]
fn each_instruction(context: &Context<'_>, mut visit: impl FnMut(&Cx<'_>)) {
    let mut function = None;
    for id in context.all_insts().take_while(|_| !context.is_full()) {
        let mut cx = context.in_function(id, function);
        match cx.op {
            Op::Function => {
                function = cx.inst.result().and_then(|id| context.calls.index(id));
                cx.function = function;
            }
            Op::FunctionEnd => function = None,
            _ => {}
        }
        visit(&cx);
    }
}
