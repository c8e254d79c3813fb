//! Completes each entry point's list of the variables that it uses.

use std::collections::BTreeSet;

use spirula_binary::IdMap;
use spirula_ir::reflect::{self, EntryPoint};
use spirula_spec::Version;

use crate::prelude::*;

/// Lists the variables that each entry point uses, in its code or through constants and
/// initialisers.
pub fn complete_interfaces(module: &mut Module) -> Result<()> {
    let references = global_references(module);
    for entry in reflect::entry_points(module) {
        let mut used = reached_globals(module, &entry, &references);
        used.retain(|&id| belongs_in_interface(module, id));
        let mut interface = [entry.interface, used].concat();
        let mut seen = BTreeSet::new();
        interface.retain(|&id| seen.insert(id));

        // The name is copied as words, since it may not be UTF-8.
        let declaration = module.inst(entry.inst).view::<view::EntryPoint<'_>>();
        let name = declaration.map(|declaration| declaration.name.words().to_vec());
        let operands = (entry.model, entry.function, name, interface);
        module.replace(entry.inst, Op::EntryPoint, &operands)?;
    }
    Ok(())
}

fn is_variable(op: Op) -> bool {
    matches!(op, Op::Variable | Op::UntypedVariableKHR)
}

/// Each global variable, and each constant that holds the address of one, with those of them that
/// it refers to.
fn global_references(module: &Module) -> IdMap<Vec<Id>> {
    let mut references = IdMap::default();
    for inst in module.section(Section::Globals) {
        let op = module.op(inst);
        if (is_variable(op) || op.is_spec_constant())
            && let Some(result) = module.result(inst)
        {
            let operands = module.used_ids(inst).map(|(_, id)| id);
            let referred: Vec<Id> = operands.filter(|&id| references.contains(id)).collect();
            if is_variable(op) || !referred.is_empty() {
                references.insert(result, referred);
            }
        }
    }
    references
}

/// The keys of `references` that an entry point's code uses, and then those that they refer to.
fn reached_globals(module: &Module, entry: &EntryPoint, references: &IdMap<Vec<Id>>) -> Vec<Id> {
    let mut seen = BTreeSet::new();
    let mut reached = Vec::new();
    for function in entry.functions(module) {
        for (_, id) in module
            .subtree(function)
            .flat_map(|inst| module.used_ids(inst))
        {
            if references.contains(id) && seen.insert(id) {
                reached.push(id);
            }
        }
    }
    let mut searched = 0;
    while let Some(referred) = reached.get(searched).and_then(|&id| references.get(id)) {
        reached.extend(referred.iter().filter(|&&id| seen.insert(id)));
        searched += 1;
    }
    reached
}

/// Before SPIR-V 1.4 an interface lists only inputs and outputs. From then on it lists every global
/// variable.
fn belongs_in_interface(module: &Module, global: Id) -> bool {
    let Some(inst) = module
        .def_inst(global)
        .filter(|inst| is_variable(inst.op()))
    else {
        return false;
    };
    let class = StorageClass(inst.arguments()[0]);
    module.version() >= Version::new(1, 4)
        || matches!(class, StorageClass::Input | StorageClass::Output)
}
