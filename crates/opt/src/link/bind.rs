//! Puts each resolved symbol in the place of the others of its name, and removes the linkage that
//! has been used up.

use spirula_binary::{Id, Result, view};
use spirula_ir::{InstId, Module, Place, Section};
use spirula_spec::{Capability, Decoration, Op};

use super::symbols::{Replacement, Resolution, Signature};
use super::{remove_all, substitute};

pub(super) fn bind_symbols(module: &mut Module, resolution: &Resolution) -> Result<()> {
    for &Replacement { old, new } in &resolution.replacements {
        if let Some(signature) = Signature::of(module, new)
            && Signature::of(module, old).as_ref() != Some(&signature)
        {
            let users = module.uses(old).map(|used| used.inst);
            let calls: Vec<InstId> = users
                .filter(|&user| module.op(user) == Op::FunctionCall)
                .collect();
            for call in calls {
                cast_pointers(module, call, old, &signature)?;
            }
        }
        substitute(module, old, new);
    }
    remove_spent_linkage(module, resolution);
    Ok(())
}

fn remove_spent_linkage(module: &mut Module, resolution: &Resolution) {
    let states_linkage = |&inst: &InstId| {
        module
            .inst(inst)
            .view::<view::Decorate>()
            .is_some_and(|decorate| decorate.decoration.value == Decoration::LinkageAttributes)
    };
    let (kept, mut spent): (Vec<_>, Vec<_>) = module
        .section(Section::Annotations)
        .filter(states_linkage)
        .partition(|inst| resolution.kept_linkages.contains(inst));
    // A module with no entry point is valid only as a library.
    let has_entry_point = module.section(Section::EntryPoints).next().is_some();
    if kept.is_empty() && has_entry_point {
        let is_linkage = |&inst: &InstId| module.inst(inst).arguments() == [Capability::Linkage.0];
        spent.extend(module.section(Section::Capabilities).filter(is_linkage));
    }
    remove_all(module, spent);
}

/// Makes a call to `callee` pass and receive the types of `signature`, with casts from and to those
/// that it had.
fn cast_pointers(
    module: &mut Module,
    inst: InstId,
    callee: Id,
    signature: &Signature,
) -> Result<()> {
    let Some(call) = module.inst(inst).view::<view::FunctionCall>() else {
        return Ok(());
    };
    if call.function != callee || module.parent(inst).is_none() {
        return Ok(());
    }
    let old_type = call.result_type;
    let old_result = call.result;
    let mut arguments: Vec<Id> = call.arguments.collect();
    for (argument, &ty) in arguments.iter_mut().zip(&signature.parameters) {
        if module.type_of(*argument) != Some(ty) {
            *argument =
                module.insert_value(Place::Before(inst), inst, Op::Bitcast, ty, *argument)?;
        }
    }
    let casts_result = old_type != signature.result;
    let result = if casts_result {
        module.new_id()?
    } else {
        old_result
    };
    let operands = (signature.result, result, callee, arguments);
    module.replace(inst, Op::FunctionCall, &operands)?;
    if casts_result {
        let operands = (old_type, old_result, result);
        let cast = module.insert(Place::After(inst), Op::Bitcast, &operands)?;
        module.copy_origin(inst, cast);
    }
    Ok(())
}
