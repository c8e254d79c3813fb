//! Replaces calls by the bodies of their functions.
//!
//! It goes from the entry points down, copying each callee as it was written, so the work follows the size of the
//! result. A block's calls are taken last first, so that no instruction moves twice. These stay calls: functions marked
//! `DontInline`, recursive ones, those with a `ByVal` parameter, and in a continue construct those that may not return.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Diagnostic, Id, Result, view};
use spirula_ir::{Graph, InstId, Place, Section, Type};
use spirula_spec::{
    Decoration, FunctionControl, FunctionParameterAttribute, Op, ShaderDebugInfoOp as Debug,
};

use super::kill::calls_in_continue_constructs;
use super::returns::{has_single_return, is_return};
use super::{Structure, merge_returns, remove_unreachable};
use crate::context::{Context, MAX_INSTRUCTIONS};
use crate::debug::InlinedScopes;

/// The most instructions in a function that [`Inlining::Size`] copies for several calls.
const SMALL: usize = 12;

/// Which calls to replace.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Inlining {
    All,
    /// All but those of large functions that are exported, and so would be there twice.
    Speed,
    /// Those of functions that are small or called once, and those that pass or return handles.
    Size,
    /// Those that pass or return handles, such as images.
    Opaque,
}

/// A function that is ready to be copied.
struct Callee {
    blocks: Vec<InstId>,
    /// Whether every path through it ends in its return.
    always_returns: bool,
}

struct Inliner {
    callees: FxHashMap<InstId, Callee>,
    /// The calls that are in a continue construct.
    continuing: FxHashSet<InstId>,
}

pub(crate) fn inline(cx: &mut Context<'_>, which: Inlining) -> Result<()> {
    let (kept, chosen) = choose(cx, which)?;
    let mut inliner = Inliner {
        callees: FxHashMap::default(),
        continuing: FxHashSet::default(),
    };
    for &function in &chosen {
        remove_unreachable(cx, function)?;
        merge_returns(cx, function)?;
    }
    let mut pending = kept;
    for &function in chosen.iter().chain(&pending) {
        prepare_loop_headers(cx, function, &chosen)?;
        inliner
            .continuing
            .extend(calls_in_continue_constructs(cx, function));
    }
    for function in chosen
        .into_iter()
        .filter(|&function| has_single_return(cx, function))
    {
        inliner.callees.insert(function, Callee::new(cx, function));
    }
    let mut done = FxHashSet::default();
    while let Some(function) = pending.pop() {
        if done.insert(function) {
            pending.extend(inliner.expand(cx, function)?);
        }
    }
    Ok(())
}

/// The functions in use that must stay, and those to inline, each in a fixed order.
fn choose(cx: &Context<'_>, which: Inlining) -> Result<(Vec<InstId>, Vec<InstId>)> {
    let functions = cx.defined_functions();
    let numbers: FxHashMap<InstId, u32> = functions.iter().copied().zip(1..).collect();
    let mut edges = Vec::new();
    let mut sizes = vec![0];
    let mut is_root = vec![false; functions.len() + 1];
    for (&function, number) in functions.iter().zip(1..) {
        let id = cx.id(function);
        is_root[number as usize] = cx
            .real_users(id)
            .any(|used| cx.op(used.inst) != Op::FunctionCall)
            || cx.has_decoration(id, Decoration::LinkageAttributes);
        edges.extend(is_root[number as usize].then_some((0, number)));
        edges.extend(
            cx.body(function)
                .filter_map(|inst| Some((number, *numbers.get(&cx.callee(inst)?)?))),
        );
        sizes.push(
            cx.body(function)
                .filter(|&inst| cx.debug_op(inst).is_none())
                .count(),
        );
    }
    let calls = Graph::new(functions.len() + 1, edges.into_iter());
    let order = calls.reverse_post_order(0);
    let mut counts = vec![0; sizes.len()];
    let mut recursive = vec![false; sizes.len()];
    let mut left = vec![false; sizes.len()];
    for &caller in &order {
        left[caller as usize] = true;
        for &callee in calls.successors(caller) {
            counts[callee as usize] += 1;
            recursive[callee as usize] |= left[callee as usize];
        }
    }
    let mut kept = Vec::new();
    let mut chosen = Vec::new();
    let mut inlined = vec![false; sizes.len()];
    let mut total = 0usize;
    for number in order[1..].iter().rev().map(|&number| number as usize) {
        let below = calls
            .successors(number as u32)
            .iter()
            .filter(|&&callee| inlined[callee as usize]);
        sizes[number] = below.fold(sizes[number], |size, &callee| {
            size.saturating_add(sizes[callee as usize])
        });
        let function = functions[number - 1];
        let wanted = match which {
            Inlining::All => true,
            Inlining::Speed => !is_root[number] || sizes[number] <= SMALL,
            Inlining::Size => {
                counts[number] == 1 || sizes[number] <= SMALL || passes_handles(cx, function)
            }
            Inlining::Opaque => passes_handles(cx, function),
        };
        let is_called = counts[number] > usize::from(is_root[number]);
        inlined[number] = wanted && is_called && !recursive[number] && may_inline(cx, function);
        chosen.extend(inlined[number].then_some(function));
        if is_root[number] || !inlined[number] {
            kept.push(function);
            total = total.saturating_add(sizes[number]);
        }
    }
    if total > MAX_INSTRUCTIONS {
        let message = format!(
            "inlining would make the module larger than the limit of {MAX_INSTRUCTIONS} instructions"
        );
        return Err(Diagnostic::error("limit", message)
            .help("-Os inlines only what is small or called once"));
    }
    chosen.sort();
    Ok((kept, chosen))
}

fn may_inline(cx: &Context<'_>, function: InstId) -> bool {
    let is_copied = |parameter| {
        cx.decorations(cx.id(parameter)).any(|one| {
            one.decoration == Decoration::FuncParamAttr
                && one.parameters == [FunctionParameterAttribute::ByVal.0]
        })
    };
    let control = cx
        .view::<view::Function>(function)
        .map(|declared| declared.function_control);
    control.is_some_and(|control| !control.contains(FunctionControl::DontInline))
        && !cx.parameters(function).any(is_copied)
}

fn passes_handles(cx: &Context<'_>, function: InstId) -> bool {
    let mut types = cx
        .parameters(function)
        .chain([function])
        .filter_map(|inst| cx.inst(inst).result_type());
    let is_handle = |ty| {
        !matches!(cx.ty(ty), Type::Void)
            && cx.scalar(cx.components(ty).0).is_none()
            && !cx.is_plain_data(ty)
    };
    types.any(|ty| is_handle(cx.pointee(ty).unwrap_or(ty)))
}

/// Moves calls out of loop headers, whose merge instruction must stay in the block that the back edge leads to.
fn prepare_loop_headers(cx: &mut Context<'_>, function: InstId, chosen: &[InstId]) -> Result<()> {
    let is_chosen = |inst| {
        cx.callee(inst)
            .is_some_and(|callee| chosen.binary_search(&callee).is_ok())
    };
    let headers = cx
        .blocks(function)
        .filter(|&it| cx.is_loop_header(it) && cx.children(it).any(is_chosen))
        .collect::<Vec<_>>();
    if !headers.is_empty() {
        let flow = Structure::new(cx, function);
        for header in headers {
            let latch = flow
                .index(cx.id(header))
                .and_then(|header| flow.latch(header));
            cx.isolate_header(header, latch.map(|latch| flow.block(latch)))?;
        }
    }
    Ok(())
}

impl Callee {
    fn new(cx: &Context<'_>, function: InstId) -> Self {
        let blocks = cx.blocks(function).collect::<Vec<_>>();
        let always_returns = blocks
            .iter()
            .map(|&block| cx.op(cx.end(block)))
            .all(|op| op.is_branch() || is_return(op));
        Self {
            blocks,
            always_returns,
        }
    }
}

impl Inliner {
    /// Inlines into one function, and returns the functions that it still calls.
    fn expand(&mut self, cx: &mut Context<'_>, function: InstId) -> Result<Vec<InstId>> {
        let Some(entry) = cx.blocks(function).next() else {
            return Ok(Vec::new());
        };
        let mut calls = cx
            .body(function)
            .filter(|&it| cx.op(it) == Op::FunctionCall)
            .collect::<Vec<_>>();
        let mut left = Vec::new();
        let before = cx.revision();
        let definition = cx
            .children(entry)
            .find(|&inst| cx.debug_op(inst) == Some(Debug::DebugFunctionDefinition));
        while let Some(call) = calls.pop() {
            let Some(target) = cx.callee(call) else {
                continue;
            };
            let continuing = self.continuing.contains(&call);
            let Some(callee) = self
                .callees
                .get(&target)
                .filter(|callee| callee.always_returns || !continuing)
            else {
                left.push(target);
                continue;
            };
            for (original, copy) in splice(cx, entry, call, target, &callee.blocks)? {
                calls.push(copy);
                if continuing || self.continuing.contains(&original) {
                    self.continuing.insert(copy);
                }
            }
        }
        if cx.revision() != before {
            let end = cx.body_end(entry);
            let moved = definition.filter(|&inst| cx.parent(inst) != Some(entry));
            moved
                .into_iter()
                .for_each(|inst| cx.move_to(inst, Place::Before(end)));
            remove_unreachable(cx, function)?;
            self.callees
                .get_mut(&function)
                .into_iter()
                .for_each(|callee| *callee = Callee::new(cx, function));
        }
        Ok(left)
    }
}

/// Replaces one call, and returns each call in the callee with its copy.
fn splice(
    cx: &mut Context<'_>,
    entry: InstId,
    call: InstId,
    callee: InstId,
    blocks: &[InstId],
) -> Result<Vec<(InstId, InstId)>> {
    let Some(block) = cx.block_of(call) else {
        return Ok(Vec::new());
    };
    let Some((ty, _)) = cx.typed_result(call) else {
        return Ok(Vec::new());
    };
    let parameters = cx.parameters(callee).map(|parameter| cx.id(parameter));
    let mut names: FxHashMap<Id, Id> = parameters.zip(cx.operands(call).skip(1)).collect();
    for parameter in cx
        .parameters(callee)
        .map(|parameter| cx.id(parameter))
        .collect::<Vec<_>>()
    {
        let argument = names.get(&parameter).copied();
        argument
            .into_iter()
            .try_for_each(|argument| keep_qualifiers(cx, parameter, argument))?;
    }
    let body = blocks
        .iter()
        .flat_map(|&block| cx.subtree(block))
        .collect::<Vec<_>>();
    cx.name_copies(&body, &mut names)?;
    names.insert(cx.id(blocks[0]), cx.id(block));

    // The callee's entry block goes on in the caller's block. A callee that has no other goes before the call.
    let straight = blocks.len() == 1 && is_return(cx.op(cx.end(blocks[0])));
    let tail = if straight {
        block
    } else {
        cx.split_block(block, call)?
    };
    let first_place = if straight {
        Place::Before(call)
    } else {
        Place::End(block)
    };
    cx.terminator(block)
        .filter(|_| !straight)
        .into_iter()
        .for_each(|branch| cx.remove(branch));
    let mut scopes = InlinedScopes::new(call);
    let mut calls = Vec::new();
    let mut returned = None;
    for &original in blocks {
        let place = match original == blocks[0] {
            true => first_place,
            false => Place::End(cx.copy_inst(Place::Before(tail), original, &names)?),
        };
        for inst in cx.children(original).collect::<Vec<_>>() {
            let copy = match cx.op(inst) {
                Op::ExtInst if cx.debug_op(inst) == Some(Debug::DebugFunctionDefinition) => {
                    continue;
                }
                Op::Return | Op::ReturnValue => {
                    returned = cx
                        .operands(inst)
                        .next()
                        .map(|value| names.get(&value).copied().unwrap_or(value));
                    if straight {
                        continue;
                    }
                    let label = cx.id(tail);
                    cx.add(place, inst, Op::Branch, &label)?
                }
                Op::Variable | Op::UntypedVariableKHR => {
                    let variable = cx.copy_inst(Place::Start(entry), inst, &names)?;
                    copy_name(cx, inst, variable)?;
                    let Some(store) = initialise_at(cx, variable, place)? else {
                        cx.copy_origin(entry, variable);
                        continue;
                    };
                    store
                }
                _ => cx.copy_inst(place, inst, &names)?,
            };
            scopes.adopt(cx, copy)?;
            calls.extend((cx.op(copy) == Op::FunctionCall).then_some((inst, copy)));
            cx.repair_declaration(copy)?;
        }
    }
    match returned {
        Some(value) => cx.substitute(call, value)?,
        None if cx.users(cx.id(call)).next().is_none() => cx.remove(call),
        None => cx.undef(ty).and_then(|undef| cx.substitute(call, undef))?,
    }
    Ok(calls)
}

/// Gives an argument the decorations of its parameter that say how it must be accessed.
fn keep_qualifiers(cx: &mut Context<'_>, parameter: Id, argument: Id) -> Result<()> {
    if cx.is_local(argument) {
        cx.inherit(parameter, argument, &[Decoration::NonUniform])?;
    }
    let declaration = cx.root(argument).or_else(|| {
        cx.def(argument)
            .filter(|&it| cx.op(it) == Op::FunctionParameter)
    });
    let Some(memory) = declaration.map(|declaration| cx.id(declaration)) else {
        return Ok(());
    };
    cx.inherit(
        parameter,
        memory,
        &[Decoration::Volatile, Decoration::Coherent],
    )
}

fn copy_name(cx: &mut Context<'_>, from: InstId, to: InstId) -> Result<()> {
    if let Some(name) = cx.name(cx.id(from)).map(String::from) {
        let target = cx.id(to);
        cx.insert(
            Place::Section(Section::Names),
            Op::Name,
            &(target, name.as_str()),
        )?;
    }
    Ok(())
}

/// Turns a variable's initialiser into a store at `place`, since the call may run more than once.
fn initialise_at(cx: &mut Context<'_>, variable: InstId, place: Place) -> Result<Option<InstId>> {
    const TYPED_WORDS: usize = 4;
    let words = cx.inst(variable).words().to_vec();
    let op = cx.op(variable);
    let id = cx.id(variable);
    let declared = if op == Op::Variable {
        TYPED_WORDS
    } else {
        TYPED_WORDS + 1
    };
    let Some(&initialiser) = words.get(declared) else {
        return Ok(None);
    };
    cx.replace(variable, op, &&words[1..declared])?;
    cx.add(place, variable, Op::Store, &(id, initialiser))
        .map(Some)
}
