//! Reads the module, and finds what must be known before anything is written.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Binary, IdMap, Text};
use spirula_ir::Module;
use spirula_spec::{ExecutionModel, LinkageType, TargetEnv};

use super::prelude::*;
use crate::{mend_words, validated};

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
            module
                .used_ids(inst)
                .next()
                .inspect(|&(_, id)| survey.modes.get_or_insert_with(id, Vec::new).push(inst));
        }
        for text in module
            .views::<view::String<'_>>(Section::Sources)
            .map(|it| it.string.to_str())
        {
            let kernel = text
                .split_once('.')
                .filter(|it| KERNEL_STRINGS.contains(&it.0));
            let listed = kernel.and_then(|(kind, rest)| Some((kind, rest.split_once('.')?)));
            survey
                .kernel_strings
                .extend(listed.map(|(kind, (name, list))| (format!("{kind}.{name}"), list.into())));
        }
        let mut stated = module
            .section(Section::Annotations)
            .filter_map(|inst| module.stated(inst));
        survey.has_volatile = stated.any(|it| it.decoration == Decoration::Volatile);
        Ok(survey)
    }
}

/// The name and the kind of an id's linkage.
pub fn linkage(module: &Module, id: Id) -> Option<(String, LinkageType)> {
    let parameters = module.decoration(id, Decoration::LinkageAttributes)?;
    Some((
        Text::read(parameters)?.to_str().into(),
        LinkageType(*parameters.last()?),
    ))
}

/// The function called `name` that an entry point only passes its parameters to, if nothing else calls that.
fn wrapped(module: &Module, entry: Id, name: &str) -> Option<Id> {
    let function = module.def(entry)?;
    let [call, _] = Vec::from_iter(module.children(module.blocks(function).next()?).take(3))[..]
    else {
        return None;
    };
    let [callee, arguments @ ..] = Some(module.inst(call))
        .filter(|it| it.op() == Op::FunctionCall)?
        .arguments()
    else {
        return None;
    };
    let callee = Id::new(*callee)?;
    let parameters = module
        .parameters(function)
        .filter_map(|it| module.inst(it).result());
    let is_plain = module.blocks(function).count() == 1
        && parameters.map(Id::get).eq(arguments.iter().copied());
    let calls = || {
        module
            .uses(callee)
            .filter(|it| module.parent(it.inst).is_some())
            .count()
    };
    let is_defined = module.blocks(module.def(callee)?).next().is_some();
    (is_plain && is_defined && linkage(module, callee)?.0 == name && calls() == 1).then_some(callee)
}

/// The module, if it is valid once llvm-spirv's faults are mended.
pub fn read(binary: &Binary<'_>) -> Result<Module> {
    let module = mend_words(binary)
        .map_or_else(|| Module::read(binary), |words| Module::from_words(&words))?;
    let options = spirula_val::Options::new(TargetEnv::universal(module.version()));
    validated(module, &options).map_err(|mut errors| errors.swap_remove(0))
}
