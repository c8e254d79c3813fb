//! One instruction of a module that is still being built, in time that does not grow with the
//! module.
//!
//! What needs the rest of the module is passed over: capabilities, the client API, entry points,
//! forward references.

use super::prelude::*;
use super::*;
use crate::Options;

/// Checks the instruction `inst`, which stands where it belongs.
pub fn check_instruction(module: &spirula_ir::Module, inst: InstId) -> spirula_binary::Result<()> {
    if module
        .used_ids(inst)
        .any(|(_, id)| module.def(id).is_none())
    {
        return Ok(());
    }
    let options = Options::default();
    let function = module.function_of(inst);
    let context = Context::incremental(module, &options, function);
    // The context knows only this function, so its index is 0.
    context.in_function(inst, function.map(|_| 0)).run(|cx| {
        ids::Ids::default().check(cx, &IdMap::default())?;
        types::Types::default().check(cx)?;
        signature::check(cx)?;
        run_families(cx, &mut 0);
        Ok(())
    });
    context.into_errors().into_iter().next().map_or(Ok(()), Err)
}

/// Checks what the signature of `inst` asks of its operands whatever its result type is, which may
/// be any id.
pub fn check_operands(module: &spirula_ir::Module, inst: InstId) -> spirula_binary::Result<()> {
    let Some((signature, operands)) = module.signature(inst) else {
        return Ok(());
    };
    let is_same_as_result = |link: &Link| {
        link.other_term == RESULT && link.own == Aspect::Whole && link.other == Aspect::Whole
    };
    for (index, (word, id)) in operands.enumerate() {
        let Some(term) = signature.operand(index) else {
            break;
        };
        if module.def(id).is_none() {
            continue;
        }
        // An operand that has the result's type must fit the result's pattern too.
        let has_result_type = term.links.iter().flatten().any(is_same_as_result);
        let result_pattern = signature.result.pattern.filter(|_| has_result_type);
        for pattern in result_pattern.into_iter().chain(term.pattern) {
            if !module
                .type_of(id)
                .is_some_and(|ty| pattern.matches(module, ty))
            {
                let options = Options::default();
                let context = Context::incremental(module, &options, None);
                let cx = context.in_function(inst, None);
                return Err(cx.type_at(word, id).mismatch(pattern).into_diagnostic());
            }
        }
    }
    Ok(())
}
