//! One instruction of a module that is still being built, in time that does not grow with the module.
//!
//! What needs the rest of the module is passed over: capabilities, the client API, entry points, forward references.

use super::prelude::*;
use super::*;
use crate::Options;

/// Checks the instruction `inst`, which stands where it belongs.
pub fn check_instruction(module: &spirula_ir::Module, inst: InstId) -> Result<()> {
    if module
        .used_ids(inst)
        .any(|(_, id)| module.def(id).is_none())
    {
        return Ok(());
    }
    let options = Options::default();
    let function = module.function_of(inst);
    let context = Context::local(module, &options, function);
    context.in_function(inst, function.map(|_| 0)).run(|cx| {
        ids::Ids::default().check(cx, &IdMap::default())?;
        types::Types::default().check(cx)?;
        signature::check(cx)?;
        instruction_rules(cx, &mut 0);
        Ok(())
    });
    context.into_errors().into_iter().next().map_or(Ok(()), Err)
}

/// Checks what the signature of `inst` asks of its operands whatever its result type is, which may be any id.
pub fn check_operands(module: &spirula_ir::Module, inst: InstId) -> Result<()> {
    let Some((signature, operands)) = module.signature(inst) else {
        return Ok(());
    };
    let is_result =
        |link: &Link| (link.own, link.other, link.slot) == (Aspect::Whole, Aspect::Whole, RESULT);
    let terms = operands
        .enumerate()
        .map_while(|(index, operand)| Some((signature.operand(index)?, operand)));
    for (term, (word, id)) in terms.filter(|(_, (_, id))| module.def(*id).is_some()) {
        let as_result = signature
            .result
            .pattern
            .filter(|_| term.links.iter().flatten().any(is_result));
        let fits = |pattern: &Pattern<'_>| {
            module
                .type_of(id)
                .is_some_and(|ty| pattern.matches(module, ty))
        };
        if let Some(pattern) = as_result
            .into_iter()
            .chain(term.pattern)
            .find(|pattern| !fits(pattern))
        {
            let options = Options::default();
            return Err(Context::local(module, &options, None)
                .in_function(inst, None)
                .type_at(word, id)
                .mismatch(pattern));
        }
    }
    Ok(())
}
