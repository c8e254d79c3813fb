//! The families of rules, and the order in which they run.

mod annotations;
mod atomics;
mod availability;
mod blocks;
mod built_in_table;
mod built_ins;
mod composites;
mod constants;
mod conversions;
mod cooperative;
mod debug_info;
mod debug_positions;
mod decorations;
mod entry_points;
mod execution_modes;
mod extended;
mod extensions;
mod flow;
mod functions;
mod graphs;
mod groups;
mod heaps;
mod ids;
mod image_operands;
mod image_processing;
mod image_types;
mod images;
pub(crate) mod incremental;
mod interfaces;
mod layout;
mod locations;
mod memory;
mod memory_operands;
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
    pub(crate) use spirula_binary::{Id, IdMap, Inst, TypeId, view};
    pub(crate) use spirula_ir::reflect::EntryPoint;
    pub(crate) use spirula_ir::signature::*;
    pub(crate) use spirula_ir::{InstId, Section, Type};
    pub(crate) use spirula_spec::*;

    pub(crate) use crate::access_chain::AccessChain;
    pub(crate) use crate::context::Context;
    pub(crate) use crate::instruction::{Cx, NamedId};
    pub(crate) use crate::per_op::PerOp;
    pub(crate) use crate::report::{Amend, Result, Violation, Vuid};
    pub(crate) use crate::typed::Typed;

    pub(crate) const V1_3: Version = Version::new(1, 3);
    pub(crate) const V1_4: Version = Version::new(1, 4);
    pub(crate) const V1_5: Version = Version::new(1, 5);
    pub(crate) const V1_6: Version = Version::new(1, 6);
}

type Rules = fn(&Cx<'_>) -> Result<()>;

/// One file's rules about single instructions.
struct Family {
    rules: Rules,
    /// Whether they look at the rest of the module, and so cannot judge an unfinished one.
    needs_whole_module: bool,
}

impl Family {
    const fn local(rules: Rules) -> Self {
        Self {
            rules,
            needs_whole_module: false,
        }
    }

    const fn global(rules: Rules) -> Self {
        Self {
            rules,
            needs_whole_module: true,
        }
    }
}

const FAMILIES: &[Family] = &[
    Family::global(layout::instruction),
    Family::global(availability::instruction),
    Family::local(types::instruction),
    Family::local(constants::instruction),
    Family::local(composites::instruction),
    Family::local(conversions::instruction),
    Family::global(variables::instruction),
    Family::local(memory::instruction),
    Family::global(pointers::instruction),
    Family::local(atomics::instruction),
    Family::local(scopes::instruction),
    Family::local(functions::instruction),
    Family::local(flow::instruction),
    Family::local(annotations::instruction),
    Family::global(entry_points::instruction),
    Family::local(images::instruction),
    Family::local(groups::instruction),
    Family::global(stages::instruction),
    Family::local(extended::instruction),
    Family::local(cooperative::instruction),
    Family::local(tensors::instruction),
    Family::local(heaps::instruction),
    Family::local(extensions::instruction),
];

/// A bit for each of [`FAMILIES`] that has said that it has [no rule](Cx::no_rule) for an opcode.
/// Most have none for most opcodes, so not asking them again saves most of the calls.
type IdleFamilies = u32;

const ALL_FAMILIES: u32 = (1 << FAMILIES.len()) - 1;

/// Runs the rules about one instruction, whose ids are defined, whose types are sound, and which
/// fits its signature. Says whether its result has the right type.
fn run_families(cx: &Cx<'_>, idle: &mut IdleFamilies) -> bool {
    let mut result_type_fits = true;
    // A debug build asks the idle families too, to check that they stay so.
    let skipped = if cfg!(debug_assertions) { 0 } else { *idle };
    let mut remaining = ALL_FAMILIES & !skipped;
    while remaining != 0 {
        let index = remaining.trailing_zeros();
        let bit = 1 << index;
        remaining &= !bit;
        let family = &FAMILIES[index as usize];
        if family.needs_whole_module && cx.is_incremental {
            continue;
        }
        if let Err(error) = (family.rules)(cx) {
            result_type_fits &= !error.spoils_result();
            cx.fail(error);
        }
        if cx.had_no_rule.take() {
            *idle |= bit;
        } else {
            debug_assert!(
                *idle & bit == 0,
                "family {index} has a rule for {} after all",
                cx.op
            );
        }
    }
    result_type_fits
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

/// Runs the four layers that the crate's documentation lists.
pub(crate) fn check(context: &Context<'_>) {
    if !layout::header(context) {
        return;
    }
    let Some((mut broken, ids)) = check_foundations(context) else {
        return;
    };
    _ = context.global_uses.set(ids.global_uses);
    let foundations_hold = broken.insts.is_empty();

    check_instructions(context, &mut broken);

    for function in 0..context.calls.functions.len() as u32 {
        if !broken.functions.contains(&function) && !context.is_full() {
            flow::function(context, function, &ids.crossing);
        }
    }

    for rules in MODULE_RULES {
        if foundations_hold && !context.is_full() {
            rules(context);
        }
    }
}

/// Checks each instruction's signature and rules.
fn check_instructions(context: &Context<'_>, broken: &mut Broken) {
    let mut signatures = signature::SignatureCache::new();
    let mut idle = PerOp::new();
    each_instruction(context, |cx| {
        if broken.touches(cx) {
            return;
        }
        let is_well_typed = cx.run(|cx| signatures.check(cx)) && check_rules(cx, &mut idle);
        // Whoever uses a value of the wrong type would only repeat its error.
        if !is_well_typed && cx.op != Op::Function && cx.inst.result_type().is_some() {
            broken.ids.extend(cx.inst.result());
        }
    });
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
        if self.insts.is_empty() && self.ids.is_empty() {
            return false;
        }
        self.insts.contains(&cx.id) || cx.used_ids(cx.id).any(|(_, id)| self.ids.contains(&id))
    }
}

/// Checks the layout, the ids and the types of the whole module. That comes before any other rule,
/// since a rule may follow a reference forward.
///
/// Gives nothing if the type of a forward pointer is broken: the types before it have passed, yet
/// lead to it, so no later rule could trust them.
fn check_foundations(context: &Context<'_>) -> Option<(Broken, ids::Ids)> {
    let mut broken = Broken::default();
    let mut ids = ids::Ids::default();
    let mut forward_pointers_hold = true;
    let mut layout = layout::Layout::new();
    let mut availabilities = availability::Availabilities::new();
    let mut types = types::Types::default();
    each_instruction(context, |cx| {
        cx.run(|cx| availabilities.check(cx));
        let is_sound = cx.run(|cx| layout.check(cx))
            && !broken.touches(cx)
            && cx.run(|cx| ids.check(cx, &types.forward_pointers))
            && cx.run(|cx| types.check(cx));
        if !is_sound {
            broken.insts.insert(cx.id);
            broken.ids.extend(cx.inst.result());
            broken.functions.extend(cx.function);
            forward_pointers_hold &= cx
                .inst
                .result()
                .is_none_or(|id| !types.forward_pointers.contains(id));
        }
    });
    forward_pointers_hold.then_some((broken, ids))
}

/// As [`run_families`], and for the operation inside an `OpSpecConstantOp` too.
#[inline]
fn check_rules(cx: &Cx<'_>, idle: &mut PerOp<IdleFamilies>) -> bool {
    let fits = run_families(cx, idle.of(cx.op));
    match cx.inst.words() {
        // The operation is checked as the instruction that it names, so that it needs no rules of
        // its own.
        [_, ty, result, opcode, operands @ ..] if fits && cx.op == Op::SpecConstantOp => {
            let words = [&[*opcode, *ty, *result], operands].concat();
            let inner = Cx {
                inst: Inst::new(&words, cx.inst.at()),
                op: Op(*opcode as u16),
                ..*cx
            };
            AccessChain::is(inner.op) || run_families(&inner, &mut 0)
        }
        _ => fits,
    }
}

/// Visits the instructions in the file's order, `OpLine` and its kin too, until there are
/// enough errors.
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
