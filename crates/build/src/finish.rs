//! What a finished module must declare. The validator says what is lacking, so no rule is stated a second time here.

use std::collections::BTreeSet;

use spirula_binary::{IdMap, Location};
use spirula_ir::reflect;
use spirula_spec::{AddressingModel, Capability, Enumerant, MemoryModel, TargetEnv, Version};
use spirula_val::{Lacks, Options, validate_with_lacks};

use crate::prelude::*;

impl Builder {
    /// The module's words, at the least version of SPIR-V that it is valid in, with the capabilities and extensions
    /// that it needs, and with every variable that an entry point uses in its interface. An extension is taken only for
    /// what no version in the environment has.
    ///
    /// Fails with the validator's first error, and the others as its notes. More can be added afterwards.
    pub fn finish(&self) -> Result<Vec<u32>> {
        let state = self.state();
        if state.cursor.function.is_some() {
            return Err(misuse("a function is still open"));
        }
        complete(
            Module::from_words(&state.module.to_words())?,
            state.env,
            state.floor,
            gathered,
        )
    }
}

/// Does for any module what [`Builder::finish`] does, from version `floor` up. If the module stays invalid, `fail`
/// makes one error of the validator's.
pub fn complete(
    mut module: Module,
    env: TargetEnv,
    floor: Version,
    fail: impl FnOnce(&Module, Vec<Diagnostic>) -> Diagnostic,
) -> Result<Vec<u32>> {
    let mut version = floor;
    let is_kernel = module
        .memory_model()
        .is_some_and(|model| model.memory_model == MemoryModel::OpenCL);
    loop {
        module.set_version(version);
        complete_interfaces(&mut module)?;
        let words = module.to_words();
        let written = Module::from_words(&words)?;
        let (errors, lacks) = validate_with_lacks(&written, &Options::new(env));
        if errors.is_empty() {
            return Ok(words);
        }
        if !supply(&mut module, lacks, env, is_kernel)? {
            version = Version::new(1, version.minor + 1);
        }
        if version > env.spirv.max(floor) {
            return Err(fail(&written, errors));
        }
    }
}

/// Lists the variables that each entry point uses, in its code or through constants and initialisers.
pub fn complete_interfaces(module: &mut Module) -> Result<()> {
    let is_listed = |module: &Module, id: Id| {
        let class = module
            .def(id)
            .filter(|&def| module.parent(def).is_none())
            .map(|def| module.inst(def));
        let class = class.filter(|it| matches!(it.op(), Op::Variable | Op::UntypedVariableKHR));
        let passes = |class| {
            matches!(
                StorageClass(class),
                StorageClass::Input | StorageClass::Output
            )
        };
        class.is_some_and(|it| module.version() >= Version::new(1, 4) || passes(it.arguments()[0]))
    };
    // Each variable, and each constant that holds an address, with those of them that it refers to.
    let mut addresses = IdMap::<Vec<Id>>::default();
    for inst in module.section(Section::Globals) {
        let is_variable = matches!(module.op(inst), Op::Variable | Op::UntypedVariableKHR);
        if let Some(id) = module
            .result(inst)
            .filter(|_| is_variable || module.op(inst).is_spec_constant())
        {
            let held = Vec::from_iter(
                module
                    .used_ids(inst)
                    .map(|(_, id)| id)
                    .filter(|&id| addresses.contains(id)),
            );
            if is_variable || !held.is_empty() {
                addresses.insert(id, held);
            }
        }
    }
    for entry in reflect::entry_points(module) {
        let code = entry
            .functions(module)
            .into_iter()
            .flat_map(|function| module.subtree(function));
        let mut reached = BTreeSet::new();
        let mut next = 0;
        let direct = code
            .flat_map(|inst| module.used_ids(inst))
            .map(|(_, id)| id);
        let mut used =
            Vec::from_iter(direct.filter(|&id| addresses.contains(id) && reached.insert(id)));
        while let Some(held) = used.get(next).and_then(|&id| addresses.get(id)) {
            used.extend(held.iter().filter(|&&id| reached.insert(id)));
            next += 1;
        }
        used.retain(|&id| is_listed(module, id));
        let mut seen = BTreeSet::new();
        let interface = Vec::from_iter(
            entry
                .interface
                .iter()
                .copied()
                .chain(used)
                .filter(|&id| seen.insert(id)),
        );
        let name = module
            .inst(entry.inst)
            .view::<view::EntryPoint<'_>>()
            .map(|it| it.name.words().to_vec());
        module.replace(
            entry.inst,
            Op::EntryPoint,
            &(entry.model, entry.function, name, interface),
        )?;
    }
    Ok(())
}

/// How unwelcome a name is among alternatives: the core's come first, and one vendor's last.
fn rank(name: &str) -> usize {
    let suffix = name.trim_end_matches(|letter: char| letter.is_ascii_uppercase());
    match name
        .strip_prefix("SPV_")
        .map_or(&name[suffix.len()..], |rest| {
            rest.split('_').next().unwrap_or(rest)
        }) {
        vendor if vendor.len() < 2 => 0,
        "KHR" => 1,
        "EXT" => 2,
        _ => 3,
    }
}

/// Adds some of what is lacking, and says whether there was any to add.
fn supply(module: &mut Module, lacks: Lacks, env: TargetEnv, is_kernel: bool) -> Result<bool> {
    let foreign = if is_kernel {
        Capability::Shader
    } else {
        Capability::Kernel
    };
    // A choice waits until what has no alternative is there, since that may settle it.
    let narrowest = lacks.capabilities.iter().map(Vec::len).min();
    let mut capabilities = BTreeSet::new();
    for choices in lacks
        .capabilities
        .iter()
        .filter(|choices| Some(choices.len()) == narrowest)
    {
        let choice = choices
            .iter()
            .filter(|&&it| it != foreign)
            .min_by_key(|it| rank(&it.to_string()));
        capabilities.extend(
            choice
                .filter(|_| !choices.iter().any(|it| capabilities.contains(it)))
                .copied(),
        );
    }
    let implied = Vec::from_iter(
        capabilities
            .iter()
            .filter_map(|it| it.info())
            .flat_map(|it| it.availability.capabilities),
    );
    capabilities.retain(|it| !implied.contains(&it));
    for &capability in &capabilities {
        module.insert(
            Place::Section(Section::Capabilities),
            Op::Capability,
            &capability,
        )?;
    }
    let stated = module
        .section(Section::MemoryModel)
        .find_map(|inst| Some((inst, module.inst(inst).view()?)));
    if let Some((
        inst,
        view::MemoryModel {
            mut addressing_model,
            mut memory_model,
        },
    )) = stated
    {
        if capabilities.contains(&Capability::VulkanMemoryModel) {
            memory_model = MemoryModel::Vulkan;
        }
        if capabilities.contains(&Capability::PhysicalStorageBufferAddresses) {
            addressing_model = AddressingModel::PhysicalStorageBuffer64;
        }
        module.replace(inst, Op::MemoryModel, &(addressing_model, memory_model))?;
    }
    let beyond = lacks
        .features
        .iter()
        .filter(|it| it.version.is_none_or(|version| version > env.spirv));
    let extensions = BTreeSet::from_iter(
        beyond.filter_map(|it| it.extensions.iter().copied().min_by_key(|it| rank(it))),
    );
    for extension in &extensions {
        module.insert(
            Place::Section(Section::Extensions),
            Op::Extension,
            extension,
        )?;
    }
    Ok(!(capabilities.is_empty() && extensions.is_empty()))
}

/// One error for all, whose places are the instructions and their source lines, since nobody has the words.
fn gathered(module: &Module, errors: Vec<Diagnostic>) -> Diagnostic {
    let mut errors = errors.into_iter();
    let mut first = errors
        .next()
        .unwrap_or_else(|| misuse("the module is not valid"));
    for location in &mut first.locations {
        let Some(inst) = location.word.and_then(|word| module.inst_at(word)) else {
            continue;
        };
        let op = module.op(inst);
        let source = module.source_line(inst);
        *location = Location::default();
        location.instruction = Some(
            module
                .inst(inst)
                .result()
                .map_or(op.to_string(), |id| format!("{id} = {op}")),
        );
        location.file = source
            .and_then(|source| module.string(source.file))
            .map(String::from);
        (location.line, location.column) =
            source.map(|source| (source.line, source.column)).unzip();
    }
    errors.fold(first, |first, error| {
        first.note(format!("also: {}", error.message))
    })
}
