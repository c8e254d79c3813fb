//! Lets functions that end the invocation be inlined into continue constructs, where no block may end it.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Id, Result, view};
use spirula_ir::{InstId, Place, Section, Type};
use spirula_spec::{FunctionControl, Op};

use super::Structure;
use crate::context::Context;

/// In each function that a continue construct calls, turns `OpKill` and `OpTerminateInvocation` into a call of a
/// function that has only that, and then returns. `OpUnreachable` becomes a return too.
pub(crate) fn wrap_kills(cx: &mut Context<'_>) -> Result<()> {
    let mut pending = Vec::new();
    for function in cx.defined_functions() {
        pending.extend(
            calls_in_continue_constructs(cx, function)
                .into_iter()
                .filter_map(|call| cx.callee(call)),
        );
    }
    let mut seen = FxHashSet::default();
    let mut wrappers = FxHashMap::<Op, Id>::default();
    while let Some(function) = pending.pop() {
        let Some(ty) = cx
            .inst(function)
            .result_type()
            .filter(|_| seen.insert(function))
        else {
            continue;
        };
        pending.extend(cx.body(function).filter_map(|inst| cx.callee(inst)));
        let is_void = matches!(cx.ty(ty), Type::Void);
        if cx.body(function).nth(1).is_none() || !(is_void || cx.is_plain_data(ty)) {
            continue;
        }
        for end in cx
            .blocks(function)
            .map(|block| cx.end(block))
            .collect::<Vec<_>>()
        {
            let op = cx.op(end);
            if matches!(op, Op::Kill | Op::TerminateInvocation) {
                if !wrappers.contains_key(&op) {
                    wrappers.insert(op, add_wrapper(cx, op)?);
                }
                let void = cx.make_type(Op::TypeVoid, ())?;
                cx.emit(end, Op::FunctionCall, void, wrappers[&op])?;
            } else if op != Op::Unreachable {
                continue;
            }
            let value = if is_void { None } else { Some(cx.undef(ty)?) };
            cx.replace(
                end,
                if is_void { Op::Return } else { Op::ReturnValue },
                &value,
            )?;
        }
    }
    Ok(())
}

impl Context<'_> {
    /// The function that an instruction calls.
    #[inline]
    pub fn callee(&self, inst: InstId) -> Option<InstId> {
        self.def(self.view::<view::FunctionCall>(inst)?.function)
            .filter(|&def| self.op(def) == Op::Function)
    }
}

pub(super) fn calls_in_continue_constructs(cx: &Context<'_>, function: InstId) -> Vec<InstId> {
    if !cx.blocks(function).any(|block| cx.is_loop_header(block)) {
        return Vec::new();
    }
    let flow = Structure::new(cx, function);
    let continuing = flow
        .order
        .iter()
        .filter(|&&block| flow.nest(block).continuing.is_some());
    continuing
        .flat_map(|&block| cx.children(flow.block(block)))
        .filter(|&it| cx.op(it) == Op::FunctionCall)
        .collect()
}

fn add_wrapper(cx: &mut Context<'_>, op: Op) -> Result<Id> {
    let void = cx.make_type(Op::TypeVoid, ())?;
    let ty = cx.make_type(Op::TypeFunction, void)?;
    let id = cx.new_id()?;
    let function = cx.insert(
        Place::Section(Section::Functions),
        Op::Function,
        &(void, id, FunctionControl(0), ty),
    )?;
    let block = cx.add_block(Place::End(function))?;
    cx.insert(Place::End(block), op, &())?;
    cx.insert(Place::End(function), Op::FunctionEnd, &())?;
    Ok(id)
}
