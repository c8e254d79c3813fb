//! Reads the module, and finds what must be known before anything is written.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_binary::{Binary, Diagnostic, IdMap, Text};
use spirula_ir::Module;
use spirula_spec::{ExecutionModel, ExtSet, LinkageType, ShaderDebugInfoOp, StorageClass, TargetEnv};

use super::prelude::*;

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
        for inst in module.section(Section::EntryPoints).map(|inst| module.inst(inst)) {
            let entry = inst.view::<view::EntryPoint<'_>>();
            let Some(entry) = entry.filter(|entry| entry.execution_model == ExecutionModel::Kernel) else {
                return Err(refusal("an OpEntryPoint that is not a Kernel").at(inst.location()));
            };
            let wrapped = wrapped(module, entry.entry_point, &entry.name.to_str());
            survey.wrappers.extend(wrapped.map(|_| entry.entry_point));
            if survey.kernels.insert(wrapped.unwrap_or(entry.entry_point), entry).is_some() {
                return Err(refusal("a second OpEntryPoint for one function").at(inst.location()));
            }
        }
        for inst in module.section(Section::ExecutionModes) {
            module.used_ids(inst).next().inspect(|&(_, id)| survey.modes.get_or_insert_with(id, Vec::new).push(inst));
        }
        for text in module.views::<view::String<'_>>(Section::Sources).map(|it| it.string.to_str()) {
            let kernel = text.split_once('.').filter(|it| KERNEL_STRINGS.contains(&it.0));
            let listed = kernel.and_then(|(kind, rest)| Some((kind, rest.split_once('.')?)));
            survey.kernel_strings.extend(listed.map(|(kind, (name, list))| (format!("{kind}.{name}"), list.into())));
        }
        let mut stated = module.section(Section::Annotations).filter_map(|inst| module.stated(inst));
        survey.has_volatile = stated.any(|it| it.decoration == Decoration::Volatile);
        Ok(survey)
    }
}

/// The name and the kind of an id's linkage.
pub fn linkage(module: &Module, id: Id) -> Option<(String, LinkageType)> {
    let parameters = module.decoration(id, Decoration::LinkageAttributes)?;
    Some((Text::read(parameters)?.to_str().into(), LinkageType(*parameters.last()?)))
}

/// The function called `name` that an entry point only passes its parameters to, if nothing else calls that.
fn wrapped(module: &Module, entry: Id, name: &str) -> Option<Id> {
    let function = module.def(entry)?;
    let [call, _] = Vec::from_iter(module.children(module.blocks(function).next()?).take(3))[..] else { return None };
    let [callee, arguments @ ..] = Some(module.inst(call)).filter(|it| it.op() == Op::FunctionCall)?.arguments() else {
        return None;
    };
    let (callee, parameters) =
        (Id::new(*callee)?, module.parameters(function).filter_map(|it| module.inst(it).result()));
    let is_plain = module.blocks(function).count() == 1 && parameters.map(Id::get).eq(arguments.iter().copied());
    let calls = || module.uses(callee).filter(|it| module.parent(it.inst).is_some()).count();
    let is_defined = module.blocks(module.def(callee)?).next().is_some();
    (is_plain && is_defined && linkage(module, callee)?.0 == name && calls() == 1).then_some(callee)
}

/// The module, if it is valid but for its hints and its debug information, in which llvm-spirv takes liberties.
pub fn read(binary: &Binary<'_>) -> Result<Module> {
    let module =
        Module::read(binary).or_else(|error| Module::from_words(&with_pointer_classes(binary)?).map_err(|_| error))?;
    let is_incidental = |error: &Diagnostic| {
        let inst = error.locations.first().and_then(|it| module.inst_at(it.word?));
        inst.is_some_and(|inst| {
            let is_merge = |inst| matches!(module.op(inst), Op::LoopMerge | Op::SelectionMerge);
            let is_debug = module.ext_inst(module.inst(inst)).is_some_and(|ext| ext.set.is_debug_info());
            is_debug || is_merge(inst) || module.previous(inst).is_some_and(is_merge)
        })
    };
    let errors = spirula_val::validate(&module, &spirula_val::Options::new(TargetEnv::universal(module.version())));
    errors.into_iter().find(|error| !is_incidental(error)).map_or(Ok(module), Err)
}

/// The words with a storage class in each `DebugTypePointer`, where llvm-spirv writes -1 for none.
fn with_pointer_classes(binary: &Binary<'_>) -> Result<Vec<u32>> {
    let (mut words, mut sets) = (binary.words().to_vec(), FxHashSet::default());
    for inst in binary.instructions() {
        let inst = inst?;
        let import = inst.view::<view::ExtInstImport<'_>>();
        let is_literal = |it: &view::ExtInstImport<'_>| {
            matches!(ExtSet::from_import(&it.name.to_str()), Some(ExtSet::OpenClDebugInfo | ExtSet::DebugInfo))
        };
        sets.extend(import.filter(is_literal).map(|it| it.result.get()));
        if let (Op::ExtInst, &[set, op, _, u32::MAX, _]) = (inst.op(), inst.arguments())
            && sets.contains(&set)
            && op == ShaderDebugInfoOp::DebugTypePointer.0
        {
            words[inst.at() as usize + 6] = StorageClass::Function.0;
        }
    }
    Ok(words)
}
