//! Replaces one call by a copy of its callee, which has at most one return.
//!
//! The caller's block is split at the call. The copy of the callee's entry block continues the
//! first half, and the copy of its return branches to the second. A callee of a single block needs
//! no split.

use spirula_binary::{Id, Result};
use spirula_ir::{InstId, Place};
use spirula_spec::{Decoration, Op, ShaderDebugInfoOp as DebugOp};

use super::Callee;
use crate::context::Context;
use crate::debug::InlinedScopes;
use crate::flow::Renaming;
use crate::flow::blocks::is_return;

/// A call in the callee, and its copy in the caller.
pub(super) struct NestedCall {
    pub original: InstId,
    pub copy: InstId,
}

struct Splicer {
    /// The caller's entry block, where all variables must be.
    caller_entry: InstId,
    /// The block with the call and what follows it, unless the caller's block was not split.
    continuation: Option<InstId>,
    renaming: Renaming,
    scopes: InlinedScopes,
    returned_value: Option<Id>,
    nested_calls: Vec<NestedCall>,
}

/// Replaces `call`, in the function whose entry block is `caller_entry`.
pub(super) fn splice(
    cx: &mut Context<'_>,
    caller_entry: InstId,
    call: InstId,
    callee: &Callee,
) -> Result<Vec<NestedCall>> {
    let Some(call_block) = cx.block_of(call) else {
        return Ok(Vec::new());
    };
    let Some((return_type, result)) = cx.typed_result(call) else {
        return Ok(Vec::new());
    };
    let callee_entry = callee.blocks[0];
    let mut renaming = bind_parameters(cx, call, callee.function)?;
    let body: Vec<InstId> = callee
        .blocks
        .iter()
        .flat_map(|&block| cx.subtree(block))
        .collect();
    renaming.add_fresh_ids(cx, &body)?;
    renaming.insert(cx.id(callee_entry), cx.id(call_block));

    let mut splicer = Splicer {
        caller_entry,
        continuation: None,
        renaming,
        scopes: InlinedScopes::new(call),
        returned_value: None,
        nested_calls: Vec::new(),
    };
    if callee.blocks.len() == 1 && is_return(cx.terminator_op(callee_entry)) {
        splicer.copy_block(cx, callee_entry, Place::Before(call))?;
    } else {
        let continuation = cx.split_block(call_block, call)?;
        splicer.continuation = Some(continuation);
        let branch = cx.terminator_of(call_block);
        cx.remove(branch);
        splicer.copy_block(cx, callee_entry, Place::End(call_block))?;
        for &block in &callee.blocks[1..] {
            let copy = cx.copy_inst(Place::Before(continuation), block, &splicer.renaming)?;
            splicer.copy_block(cx, block, Place::End(copy))?;
        }
    }

    if let Some(value) = splicer.returned_value {
        cx.substitute(call, value)?;
    } else if cx.users(result).next().is_none() {
        cx.remove(call);
    } else {
        // The callee never returns, so the users cannot run.
        let undef = cx.undef(return_type)?;
        cx.substitute(call, undef)?;
    }
    Ok(splicer.nested_calls)
}

/// The renaming of each parameter to its argument.
fn bind_parameters(cx: &mut Context<'_>, call: InstId, callee: InstId) -> Result<Renaming> {
    let parameters = cx.parameters(callee).map(|parameter| cx.id(parameter));
    let arguments = cx.operands(call).skip(1);
    let bindings: Vec<(Id, Id)> = parameters.zip(arguments).collect();
    let mut renaming = Renaming::default();
    for (parameter, argument) in bindings {
        keep_qualifiers(cx, parameter, argument)?;
        renaming.insert(parameter, argument);
    }
    Ok(renaming)
}

/// Gives an argument the decorations of its parameter that say how it must be accessed.
fn keep_qualifiers(cx: &mut Context<'_>, parameter: Id, argument: Id) -> Result<()> {
    if cx.is_local(argument) {
        cx.inherit(parameter, argument, Decoration::NonUniform)?;
    }
    // These two belong on the declaration of the memory.
    let declaration = match cx.base_variable(argument) {
        Some(variable) => cx.id(variable),
        None if cx.op_of(argument) == Op::FunctionParameter => argument,
        None => return Ok(()),
    };
    cx.inherit(parameter, declaration, Decoration::Volatile)?;
    cx.inherit(parameter, declaration, Decoration::Coherent)
}

impl Splicer {
    /// Copies the instructions of one of the callee's blocks to `place`.
    fn copy_block(&mut self, cx: &mut Context<'_>, block: InstId, place: Place) -> Result<()> {
        let originals: Vec<InstId> = cx.children(block).collect();
        for original in originals {
            let Some(copy) = self.copy_inst(cx, original, place)? else {
                continue;
            };
            self.scopes.rescope(cx, copy)?;
            if cx.op(copy) == Op::FunctionCall {
                self.nested_calls.push(NestedCall { original, copy });
            }
            cx.repair_declaration(copy)?;
        }
        Ok(())
    }

    /// Returns what has been put at `place` for the instruction, if anything.
    fn copy_inst(
        &mut self,
        cx: &mut Context<'_>,
        inst: InstId,
        place: Place,
    ) -> Result<Option<InstId>> {
        match cx.op(inst) {
            Op::ExtInst if cx.debug_op(inst) == Some(DebugOp::DebugFunctionDefinition) => Ok(None),
            Op::Return | Op::ReturnValue => {
                self.returned_value = cx
                    .first_operand(inst)
                    .map(|value| self.renaming.apply(value));
                let Some(continuation) = self.continuation else {
                    return Ok(None);
                };
                cx.add(place, inst, Op::Branch, cx.id(continuation))
                    .map(Some)
            }
            Op::Variable | Op::UntypedVariableKHR => {
                let variable =
                    cx.copy_inst(Place::Start(self.caller_entry), inst, &self.renaming)?;
                if let Some(name) = cx.name(cx.id(inst)).map(String::from) {
                    cx.add_name(cx.id(variable), &name)?;
                }
                let store = move_initialiser(cx, variable, place)?;
                if store.is_none() {
                    cx.copy_origin(self.caller_entry, variable);
                }
                Ok(store)
            }
            _ => cx.copy_inst(place, inst, &self.renaming).map(Some),
        }
    }
}

/// Turns a variable's initialiser into a store at `place`, since the call may run more than once.
fn move_initialiser(
    cx: &mut Context<'_>,
    variable: InstId,
    place: Place,
) -> Result<Option<InstId>> {
    let op = cx.op(variable);
    // An untyped variable has its data type in front of its initialiser.
    let initialiser_word = if op == Op::Variable { 4 } else { 5 };
    let words = cx.inst(variable).words().to_vec();
    let Some(&initialiser) = words.get(initialiser_word) else {
        return Ok(None);
    };
    cx.rewrite(variable, op, &words[1..initialiser_word])?;
    let store = cx.add(place, variable, Op::Store, (cx.id(variable), initialiser))?;
    Ok(Some(store))
}
