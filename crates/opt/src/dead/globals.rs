//! Removes the functions, variables, constants and types that no entry point and no export needs.
//!
//! Names, decorations and debug information keep nothing of the program alive. Nor does an entry point's interface,
//! except for its outputs, which the next stage may read.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Id, Result, view};
use spirula_ir::{Decorated, Graph, InstId, Section, Use};
use spirula_spec::{
    BuiltIn, Class, Decoration, LinkageType, Op, ShaderDebugInfoOp as Debug, StorageClass,
};

use crate::context::Context;
use crate::debug::Forgetter;
use crate::marks::Marks;

/// The word of `OpEntryPoint` that has its function.
const FUNCTION_WORD: usize = 2;

/// What may be removed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sweep {
    Variables,
    Constants,
    All,
}

struct Tracer {
    sweep: Sweep,
    live: Marks,
    pending: Vec<InstId>,
}

pub(crate) fn remove_dead_globals(cx: &mut Context<'_>, sweep: Sweep) -> Result<()> {
    let mut tracer = Tracer {
        sweep,
        live: cx.take_marks(),
        pending: Vec::new(),
    };
    let declarations = cx
        .section(Section::Globals)
        .chain(cx.section(Section::Functions))
        .collect::<Vec<_>>();
    let roots = declarations
        .iter()
        .copied()
        .filter(|&inst| is_root(cx, inst, sweep));
    let heading = [
        Section::Capabilities,
        Section::Extensions,
        Section::EntryPoints,
        Section::ExecutionModes,
    ];
    for root in roots.chain(heading.into_iter().flat_map(|section| cx.section(section))) {
        tracer.need(root);
        // An instruction with no result continues the one before it.
        cx.previous(root)
            .filter(|_| cx.op(root).name().ends_with("ContinuedINTEL"))
            .inspect(|&it| tracer.need(it));
    }
    while let Some(inst) = tracer.pending.pop() {
        tracer.trace(cx, inst);
    }
    let live = tracer.live;
    let is_live = |cx: &Context<'_>, id: Id| cx.def(id).is_some_and(|def| live.has(def));
    cx.retain_interface(|cx, _, variable| is_live(cx, variable))?;
    let is_dead = |&inst: &InstId| match cx.view::<view::TypeForwardPointer>(inst) {
        Some(forward) => !is_live(cx, forward.pointer_type.id()),
        None => !live.has(inst),
    };
    let dead = declarations.into_iter().filter(is_dead).collect::<Vec<_>>();
    let mut forgetter = Forgetter::default();
    for &inst in &dead {
        let Some(id) = cx.inst(inst).result() else {
            continue;
        };
        let is_left = |used: &Use| {
            let owner = cx.function_of(used.inst).unwrap_or(used.inst);
            live.has(owner) && cx.debug_op(used.inst).is_some()
        };
        let described =
            matches!(cx.op(inst), Op::Function | Op::Variable).then(|| cx.uses(id).filter(is_left));
        described
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .into_iter()
            .try_for_each(|it| forgetter.forget(cx, it, id))?;
    }
    dead.into_iter().for_each(|inst| cx.remove(inst));
    cx.return_marks(live);
    Ok(())
}

/// Removes the functions that nothing leads to. It looks only at their uses, and at no other instruction.
pub(crate) fn remove_dead_functions(cx: &mut Context<'_>) -> Result<()> {
    let functions = cx.functions().collect::<Vec<_>>();
    let numbers: FxHashMap<InstId, u32> = functions.iter().copied().zip(1..).collect();
    let mut edges = Vec::new();
    for (&function, number) in functions.iter().zip(1..) {
        let callers = cx
            .real_users(cx.id(function))
            .map(|used| cx.function_of(used.inst).map_or(0, |it| numbers[&it]));
        edges.extend(
            callers
                .chain(is_root(cx, function, Sweep::All).then_some(0))
                .map(|caller| (caller, number)),
        );
    }
    let mut live = vec![false; functions.len() + 1];
    Graph::new(live.len(), edges.into_iter()).search(
        0,
        |function, _| live[function as usize] = true,
        |_| {},
    );
    let dead = functions
        .into_iter()
        .zip(&live[1..])
        .filter(|it| !it.1)
        .map(|it| it.0)
        .collect::<Vec<_>>();
    dead.iter().for_each(|&function| cx.remove(function));
    let mut forgetter = Forgetter::default();
    for id in Vec::from_iter(dead.into_iter().map(|function| cx.id(function))) {
        cx.uses(id)
            .collect::<Vec<_>>()
            .into_iter()
            .try_for_each(|used| forgetter.forget(cx, used, id))?;
    }
    Ok(())
}

fn is_root(cx: &Context<'_>, inst: InstId, sweep: Sweep) -> bool {
    let op = cx.op(inst);
    let kind = match op {
        Op::TypeForwardPointer => return false,
        Op::Function => Sweep::All,
        Op::Variable | Op::UntypedVariableKHR => Sweep::Variables,
        Op::Undef => Sweep::Constants,
        // These say nothing unless something refers to them.
        Op::ExtInst
            if matches!(
                cx.debug_op(inst),
                Some(Debug::DebugInlinedAt | Debug::DebugExpression)
            ) =>
        {
            Sweep::All
        }
        _ if cx.inst(inst).result().is_none() => return true,
        _ if op.class() == Some(Class::ConstantCreation) => Sweep::Constants,
        _ if op.class() == Some(Class::TypeDeclaration) => Sweep::All,
        _ => return true,
    };
    let keeps = |one: Decorated<'_>| match one.decoration {
        Decoration::LinkageAttributes => one.parameters.last() != Some(&LinkageType::Import.0),
        Decoration::BuiltIn => kind == Sweep::Constants,
        Decoration::SpecId => cx.options.preserve_spec_constants,
        Decoration::Binding | Decoration::DescriptorSet => cx.options.preserve_bindings,
        _ => false,
    };
    (sweep != kind && sweep != Sweep::All) || cx.decorations(cx.id(inst)).any(keeps)
}

impl Tracer {
    fn need(&mut self, inst: InstId) {
        if !self.live.has(inst) {
            self.live.mark(inst);
            self.pending.push(inst);
        }
    }

    fn trace(&mut self, cx: &Context<'_>, root: InstId) {
        for inst in cx.subtree(root) {
            let position = cx.position(inst);
            position
                .line
                .into_iter()
                .chain(position.scope)
                .for_each(|marker| self.need(marker));
            for (word, id) in cx.used_ids(inst) {
                if let Some(def) = cx
                    .def(id)
                    .filter(|&def| !self.live.has(def) && cx.parent(def).is_none())
                    && self.keeps_alive(cx, Use { inst, word }, def)
                {
                    self.need(def);
                }
            }
            let annotations = cx
                .result(inst)
                .map_or(&[][..], |result| cx.annotations(result));
            for &annotation in annotations
                .iter()
                .filter(|&&it| !matches!(cx.op(it), Op::Name | Op::Decorate))
            {
                let parameters = cx.used_ids(annotation).filter(|&(word, _)| {
                    !cx.is_annotation_target(Use {
                        inst: annotation,
                        word,
                    })
                });
                parameters
                    .filter_map(|(_, id)| cx.def(id))
                    .for_each(|def| self.need(def));
            }
        }
    }

    fn keeps_alive(&self, cx: &Context<'_>, used: Use, def: InstId) -> bool {
        match cx.op(used.inst) {
            Op::EntryPoint if used.word != FUNCTION_WORD => {
                let is_output = cx.class_of(cx.id(def)) == Some(StorageClass::Output);
                is_output
                    || self.sweep != Sweep::All
                    || cx.options.preserve_interface
                    || affects_pipeline(cx, cx.id(def))
            }
            _ => {
                !matches!(cx.op(def), Op::Function | Op::Variable)
                    || cx.debug_op(used.inst).is_none()
            }
        }
    }
}

/// Whether declaring an input has an effect even if it is not read: these make a fragment shader run for each sample.
fn affects_pipeline(cx: &Context<'_>, variable: Id) -> bool {
    let built_in = cx
        .decoration_value(variable, Decoration::BuiltIn)
        .map(BuiltIn);
    cx.has_decoration(variable, Decoration::Sample)
        || matches!(built_in, Some(BuiltIn::SampleId | BuiltIn::SamplePosition))
}

/// Takes out of each entry point's interface the variables that its functions do not use.
pub(crate) fn remove_unused_interface(cx: &mut Context<'_>) -> Result<()> {
    if cx.options.preserve_interface {
        return Ok(());
    }
    let functions = cx
        .views::<view::EntryPoint>(Section::EntryPoints)
        .map(|entry| entry.entry_point);
    let used =
        FxHashMap::from_iter(functions.map(|function| (function, cx.globals_used_by(function))));
    cx.retain_interface(|_, function, variable| used[&function].contains(&variable))
}

impl Context<'_> {
    /// The functions and the global variables that a function uses, itself or through others. It is among them.
    pub fn globals_used_by(&self, function: Id) -> FxHashSet<Id> {
        let mut used = FxHashSet::from_iter([function]);
        let mut pending = Vec::from_iter(self.def(function));
        while let Some(root) = pending.pop() {
            for inst in self
                .subtree(root)
                .filter(|&inst| self.debug_op(inst).is_none())
            {
                let defs = self
                    .operands(inst)
                    .filter_map(|id| self.def(id))
                    .filter(|&def| self.parent(def).is_none());
                let named = defs.filter(|&def| {
                    matches!(
                        self.op(def),
                        Op::Function | Op::Variable | Op::UntypedVariableKHR
                    )
                });
                pending.extend(named.filter(|&def| used.insert(self.id(def))));
            }
        }
        used
    }

    /// Keeps in each interface the variables that `keep` accepts, which is given the entry point's function too.
    pub fn retain_interface(&mut self, keep: impl Fn(&Self, Id, Id) -> bool) -> Result<()> {
        self.edit_interfaces(&|cx, function, variables| {
            variables.retain(|&variable| keep(cx, function, variable))
        })
    }

    /// Lets `edit` change each interface, and gives it the entry point's function too.
    pub fn edit_interfaces(&mut self, edit: &dyn Fn(&Self, Id, &mut Vec<Id>)) -> Result<()> {
        for inst in self.section(Section::EntryPoints).collect::<Vec<_>>() {
            let Some(entry) = self.view::<view::EntryPoint>(inst) else {
                continue;
            };
            let mut variables = Vec::from_iter(entry.interface.clone());
            edit(self, entry.entry_point, &mut variables);
            if !variables.iter().copied().eq(entry.interface) {
                let operands = (
                    entry.execution_model,
                    entry.entry_point,
                    entry.name.words().to_vec(),
                    variables,
                );
                self.replace(inst, Op::EntryPoint, &operands)?;
            }
        }
        Ok(())
    }
}
