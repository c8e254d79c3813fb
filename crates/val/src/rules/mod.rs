//! The families of rules, and the order in which they run.

pub(crate) mod alone;
mod atomics;
mod availability;
mod blocks;
mod built_ins;
mod composites;
mod constants;
mod conversions;
mod cooperative;
mod debug_info;
mod decorations;
mod entry_points;
mod extended;
mod extensions;
mod flow;
mod functions;
mod graphs;
mod groups;
mod heaps;
mod ids;
mod image_operands;
mod images;
mod interfaces;
mod layout;
mod locations;
mod memory;
mod narrow;
mod pointers;
mod scopes;
mod signature;
mod stages;
mod structure;
mod tensors;
mod types;
mod variables;

use prelude::*;

/// What every family uses.
mod prelude {
    pub(crate) use rustc_hash::{FxHashMap, FxHashSet};
    pub(crate) use spirula_binary::{Diagnostic, Id, IdMap, Inst, Result, TypeId, view};
    pub(crate) use spirula_ir::reflect::EntryPoint;
    pub(crate) use spirula_ir::signature::*;
    pub(crate) use spirula_ir::{InstId, Section, Type};
    pub(crate) use spirula_spec::*;

    pub(crate) use crate::chain::Chain;
    pub(crate) use crate::context::{Context, Cx};
    pub(crate) use crate::per_op::PerOp;
    pub(crate) use crate::report::Amend;
    pub(crate) use crate::typed::Typed;
}

/// A family's rules about one instruction, and whether they need the rest of the module.
type Family = (fn(&Cx<'_>) -> Result<()>, bool);

const FAMILIES: [Family; 23] = {
    macro_rules! families {
        ($($family:ident $(if $whole:ident)?),*) => { [$(($family::instruction, false $(|| $whole)?)),*] };
    }
    const WHOLE: bool = true;
    families! {
        layout if WHOLE, availability if WHOLE, types, constants, composites, conversions, variables if WHOLE, memory,
        pointers if WHOLE, atomics, scopes, functions, flow, decorations, entry_points if WHOLE, images, groups,
        stages if WHOLE, extended, cooperative, tensors, heaps, extensions
    }
};

/// Runs the rules about one instruction, whose ids are defined, whose types are sound, and which fits its signature.
/// Says whether its result has the right type.
///
/// `idle` has a bit for each family that has said that it has [no rule](Cx::no_rule) for this opcode, as most have. Those
/// are not asked again, except that a debug build checks that they would say the same.
fn instruction_rules(cx: &Cx<'_>, idle: &mut u32) -> bool {
    let mut fits = true;
    let mut left = (if cfg!(debug_assertions) {
        u32::MAX
    } else {
        !*idle
    }) & ((1 << FAMILIES.len()) - 1);
    while left != 0 {
        let index = left.trailing_zeros();
        left &= left - 1;
        let (rules, needs_whole) = FAMILIES[index as usize];
        if !(needs_whole && cx.is_local)
            && let Err(error) = rules(cx)
        {
            fits &= error.code != "result-type";
            cx.fail(error);
        }
        let is_idle = cx.had_no_rule.take();
        debug_assert!(
            is_idle || *idle >> index & 1 == 0,
            "family {index} has a rule for {} after all",
            cx.op
        );
        *idle |= u32::from(is_idle) << index;
    }
    fits
}

/// Rules about the whole module, in which every id is defined and every type is sound.
const MODULE_RULES: &[fn(&Context<'_>)] = &[
    layout::module,
    variables::module,
    functions::module,
    pointers::module,
    narrow::module,
    decorations::module,
    entry_points::module,
    interfaces::module,
    locations::module,
    built_ins::module,
    blocks::module,
    debug_info::module,
    graphs::module,
];

pub(crate) fn check(context: &Context<'_>) {
    if !layout::header(context) {
        return;
    }
    let Some((mut broken, ids)) = foundations(context) else {
        return;
    };
    _ = context.global_uses.set(ids.global_uses);
    let mut signatures = signature::Passed::new();
    let mut idle = PerOp::new();
    let is_whole = broken.insts.is_empty();
    each_instruction(context, |cx| {
        // Whoever uses a value of the wrong type would only repeat its error.
        let is_mistyped = !(broken.touches(cx)
            || cx.run(|cx| signatures.check(cx)) && instruction(cx, &mut idle));
        if is_mistyped && cx.op != Op::Function {
            broken
                .ids
                .extend(cx.inst.result().filter(|_| cx.inst.result_type().is_some()));
        }
    });
    let functions = (0..context.calls.functions.len() as u32)
        .filter(|function| !broken.functions.contains(function));
    for function in functions.take_while(|_| !context.is_full()) {
        flow::function(context, function, &ids.crossing);
    }
    if is_whole {
        MODULE_RULES
            .iter()
            .filter(|_| !context.is_full())
            .for_each(|rule| rule(context));
    }
}

/// What no later rule may rely on.
#[derive(Default)]
struct Broken {
    ids: FxHashSet<Id>,
    insts: FxHashSet<InstId>,
    functions: FxHashSet<u32>,
}

impl Broken {
    /// Whether an instruction is broken or refers to what is.
    #[inline]
    fn touches(&self, cx: &Cx<'_>) -> bool {
        !(self.insts.is_empty() && self.ids.is_empty()) && self.holds_part_of(cx)
    }

    #[cold]
    fn holds_part_of(&self, cx: &Cx<'_>) -> bool {
        self.insts.contains(&cx.id) || cx.used_ids(cx.id).any(|(_, id)| self.ids.contains(&id))
    }
}

/// Checks the layout, the ids and the types of the whole module, since a rule may follow a reference forward. Gives
/// nothing if a type that passed leads to one that did not, as it can through a forward pointer.
fn foundations(context: &Context<'_>) -> Option<(Broken, ids::Ids)> {
    let mut broken = Broken::default();
    let mut ids = ids::Ids::default();
    let mut is_sealed = true;
    let mut layout = layout::Layout::new();
    let mut missing = availability::Missing::new();
    let mut types = types::Types::default();
    each_instruction(context, |cx| {
        cx.run(|cx| missing.check(cx));
        let is_sound = cx.run(|cx| layout.check(cx))
            && !broken.touches(cx)
            && cx.run(|cx| {
                ids.check(cx, &types.forward_pointers)
                    .and_then(|()| types.check(cx))
            });
        if !is_sound {
            broken.insts.insert(cx.id);
            broken.ids.extend(cx.inst.result());
            broken.functions.extend(cx.function);
            is_sealed &= cx
                .inst
                .result()
                .is_none_or(|id| !types.forward_pointers.contains(id));
        }
    });
    is_sealed.then_some((broken, ids))
}

/// As [`instruction_rules`], and for the operation inside an `OpSpecConstantOp` too.
#[inline]
fn instruction(cx: &Cx<'_>, idle: &mut PerOp<u32>) -> bool {
    let fits = instruction_rules(cx, idle.of(cx.op));
    match cx.inst.words() {
        // The operation is checked as the instruction that it names, so that it needs no rules of its own.
        [_, ty, result, opcode, operands @ ..] if fits && cx.op == Op::SpecConstantOp => {
            let words = [&[*opcode, *ty, *result], operands].concat();
            let inner = Cx {
                inst: Inst::new(&words, cx.inst.at()),
                op: Op(*opcode as u16),
                ..*cx
            };
            Chain::is(inner.op) || instruction_rules(&inner, &mut 0)
        }
        _ => fits,
    }
}

/// Visits the instructions in the file's order, markers too, until there are errors enough.
#[inline]
fn each_instruction<'c>(context: &'c Context<'c>, mut visit: impl FnMut(&Cx<'c>)) {
    let mut function = None;
    for (id, inst) in context.all_with_words().take_while(|_| !context.is_full()) {
        let mut cx = Cx {
            context,
            id,
            inst,
            op: inst.op(),
            function,
        };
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
