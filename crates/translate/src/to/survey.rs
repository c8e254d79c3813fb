//! Reads the module, and finds what must be known before anything is written.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Binary, IdMap, Text};
use spirula_ir::Module;
use spirula_spec::{ExecutionModel, LinkageType, TargetEnv};

use super::prelude::*;
use crate::{repair_words, validated};

#[derive(Default)]
pub struct Survey<'m> {
    /// The entry point that each function is.
    pub kernels: IdMap<view::EntryPoint<'m>>,
    /// The entry points that only call the kernel of their name, and so need no function of their own.
    pub wrappers: FxHashSet<Id>,
    /// The execution modes of each entry point.
    pub modes: IdMap<Vec<InstId>>,
    /// What each string of [`KERNEL_STRINGS`] lists, by its kind and its kernel.
    pub kernel_strings: FxHashMap<String, String>,
    pub has_volatile: bool,
}

impl<'m> Survey<'m> {
    pub fn new(module: &'m Module) -> Result<Self> {
        let mut survey = Self::default();
        for inst in module
            .section(Section::EntryPoints)
            .map(|inst| module.inst(inst))
        {
            let entry = inst.view::<view::EntryPoint<'_>>();
            let Some(entry) = entry.filter(|entry| entry.execution_model == ExecutionModel::Kernel)
            else {
                return Err(refusal("an OpEntryPoint that is not a Kernel").at(inst.location()));
            };
            let wrapped = wrapped(module, entry.entry_point, &entry.name.to_str());
            survey.wrappers.extend(wrapped.map(|_| entry.entry_point));
            if survey
                .kernels
                .insert(wrapped.unwrap_or(entry.entry_point), entry)
                .is_some()
            {
                return Err(refusal("a second OpEntryPoint for one function").at(inst.location()));
            }
        }
        for inst in module.section(Section::ExecutionModes) {
            if let Some((_, entry_point)) = module.used_ids(inst).next() {
                survey
                    .modes
                    .get_or_insert_with(entry_point, Vec::new)
                    .push(inst);
            }
        }
        // llvm-spirv keeps some of a kernel's metadata in strings of the form `KIND.KERNEL.LIST`.
        for string in module.views::<view::String<'_>>(Section::Sources) {
            let text = string.string.to_str();
            if let Some((kind, rest)) = text.split_once('.')
                && KERNEL_STRINGS.contains(&kind)
                && let Some((kernel, list)) = rest.split_once('.')
            {
                survey
                    .kernel_strings
                    .insert(format!("{kind}.{kernel}"), list.into());
            }
        }
        survey.has_volatile = module
            .section(Section::Annotations)
            .filter_map(|inst| module.stated(inst))
            .any(|stated| stated.decoration == Decoration::Volatile);
        Ok(survey)
    }
}

pub struct Linkage {
    pub name: String,
    pub kind: LinkageType,
}

pub fn linkage(module: &Module, id: Id) -> Option<Linkage> {
    let parameters = module.decoration(id, Decoration::LinkageAttributes)?;
    Some(Linkage {
        name: Text::read(parameters)?.to_str().into(),
        kind: LinkageType(*parameters.last()?),
    })
}

/// The function called `name` that an entry point only passes its parameters to, if nothing else
/// calls that.
fn wrapped(module: &Module, entry: Id, name: &str) -> Option<Id> {
    let function = module.def(entry)?;
    let first_block = module.blocks(function).next()?;
    let body: Vec<InstId> = module.children(first_block).take(3).collect();
    let [call, _return] = body[..] else {
        return None;
    };
    let call = module.inst(call).view::<view::FunctionCall<'_>>()?;
    let callee = call.function;
    let parameters = module
        .parameters(function)
        .filter_map(|parameter| module.inst(parameter).result());
    let only_forwards = module.blocks(function).count() == 1 && parameters.eq(call.arguments);
    let is_defined = module.blocks(module.def(callee)?).next().is_some();
    if !only_forwards || !is_defined || linkage(module, callee)?.name != name {
        return None;
    }
    let uses_in_code = module
        .uses(callee)
        .filter(|used| module.parent(used.inst).is_some());
    (uses_in_code.count() == 1).then_some(callee)
}

/// The module, if it is valid once llvm-spirv's faults are repaired.
pub fn read(binary: &Binary<'_>) -> Result<Module> {
    let module = repair_words(binary)
        .map_or_else(|| Module::read(binary), |words| Module::from_words(&words))?;
    let options = spirula_val::Options::new(TargetEnv::universal(module.version()));
    validated(module, &options).map_err(|mut errors| errors.swap_remove(0))
}
