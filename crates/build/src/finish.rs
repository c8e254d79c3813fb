//! What a finished module must declare. The validator says what is lacking, so no rule is stated a
//! second time here.

use std::collections::BTreeSet;

use spirula_binary::Location;
use spirula_spec::{AddressingModel, Capability, Enumerant, MemoryModel, TargetEnv, Version};
use spirula_val::{Lacks, Options, validate_with_lacks};

use crate::interface::complete_interfaces;
use crate::prelude::*;

impl Builder {
    /// The module's words, at the least version of SPIR-V that it is valid in, with the
    /// capabilities and extensions that it needs, and with every variable that an entry point uses
    /// in its interface. An extension is taken only for what no version in the environment has.
    ///
    /// Fails with the validator's first error, and the others as its notes. More can be added
    /// afterwards.
    pub fn finish(&self) -> Result<Vec<u32>> {
        let state = self.state();
        if state.cursor.function.is_some() {
            return Err(misuse("a function is still open"));
        }
        let copy = Module::from_words(&state.module.to_words())?;
        complete(copy, state.env, state.min_version, combine_errors)
    }
}

/// Does for any module what [`Builder::finish`] does, from version `min_version` up. If the module
/// stays invalid, `fail` makes one error of the validator's.
pub fn complete(
    mut module: Module,
    env: TargetEnv,
    min_version: Version,
    fail: impl FnOnce(&Module, Vec<Diagnostic>) -> Diagnostic,
) -> Result<Vec<u32>> {
    let mut version = min_version;
    loop {
        module.set_version(version);
        complete_interfaces(&mut module)?;
        let words = module.to_words();
        let written = Module::from_words(&words)?;
        let (errors, lacks) = validate_with_lacks(&written, &Options::new(env));
        if errors.is_empty() {
            return Ok(words);
        }
        // An error that no declaration cures may go away in a later version.
        if !declare_lacking(&mut module, &lacks, env)? {
            version = Version::new(1, version.minor + 1);
        }
        if version > env.spirv.max(min_version) {
            return Err(fail(&written, errors));
        }
    }
}

/// Where a capability or an extension comes from. Among alternatives, the earlier is preferred.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Provenance {
    Core,
    Khronos,
    MultiVendor,
    Vendor,
}

impl Provenance {
    /// Reads the tag of an extension, as in `SPV_KHR_shader_clock`, or of a capability, as in
    /// `ShaderClockKHR`.
    fn of(name: &str) -> Self {
        let tag = match name.strip_prefix("SPV_") {
            Some(rest) => rest.split('_').next().unwrap_or(rest),
            None => {
                let stem = name.trim_end_matches(|letter: char| letter.is_ascii_uppercase());
                &name[stem.len()..]
            }
        };
        match tag {
            // One capital, as at the end of `Image1D`, is no tag.
            _ if tag.len() < 2 => Self::Core,
            "KHR" => Self::Khronos,
            "EXT" => Self::MultiVendor,
            _ => Self::Vendor,
        }
    }
}

/// Declares some of what is lacking, and says whether there was anything to declare.
fn declare_lacking(module: &mut Module, lacks: &Lacks, env: TargetEnv) -> Result<bool> {
    let capabilities = choose_capabilities(module, lacks);
    for capability in &capabilities {
        module.insert(
            Place::Section(Section::Capabilities),
            Op::Capability,
            capability,
        )?;
    }
    update_memory_model(module, &capabilities)?;
    let extensions = choose_extensions(lacks, env);
    for extension in &extensions {
        module.insert(
            Place::Section(Section::Extensions),
            Op::Extension,
            extension,
        )?;
    }
    Ok(!capabilities.is_empty() || !extensions.is_empty())
}

/// One capability for each of the needs that have the fewest alternatives. The others wait for the
/// next round, since these may meet them too.
fn choose_capabilities(module: &Module, lacks: &Lacks) -> BTreeSet<Capability> {
    let unsuitable = if is_kernel(module) {
        Capability::Shader
    } else {
        Capability::Kernel
    };
    let fewest = lacks.capabilities.iter().map(Vec::len).min();
    let mut chosen = BTreeSet::new();
    for alternatives in &lacks.capabilities {
        let is_met = alternatives
            .iter()
            .any(|capability| chosen.contains(capability));
        if is_met || Some(alternatives.len()) != fewest {
            continue;
        }
        let suitable = alternatives
            .iter()
            .copied()
            .filter(|&capability| capability != unsuitable);
        chosen.extend(suitable.min_by_key(|capability| Provenance::of(&capability.to_string())));
    }
    let implied: Vec<Capability> = chosen
        .iter()
        .filter_map(|capability| capability.info())
        .flat_map(|info| info.availability.capabilities)
        .copied()
        .collect();
    chosen.retain(|capability| !implied.contains(capability));
    chosen
}

/// One extension for each lacking feature that no version of SPIR-V in `env` has.
fn choose_extensions(lacks: &Lacks, env: TargetEnv) -> BTreeSet<&'static str> {
    let mut chosen = BTreeSet::new();
    for feature in &lacks.features {
        if feature.version.is_none_or(|version| version > env.spirv) {
            let alternatives = feature.extensions.iter().copied();
            chosen.extend(alternatives.min_by_key(|name| Provenance::of(name)));
        }
    }
    chosen
}

/// Switches to the memory model and the addressing model that newly declared capabilities go with.
fn update_memory_model(module: &mut Module, capabilities: &BTreeSet<Capability>) -> Result<()> {
    let declared = module
        .section(Section::MemoryModel)
        .find(|&inst| module.op(inst) == Op::MemoryModel);
    let Some((inst, mut models)) = declared.zip(module.memory_model()) else {
        return Ok(());
    };
    if capabilities.contains(&Capability::VulkanMemoryModel) {
        models.memory_model = MemoryModel::Vulkan;
    }
    if capabilities.contains(&Capability::PhysicalStorageBufferAddresses) {
        models.addressing_model = AddressingModel::PhysicalStorageBuffer64;
    }
    module.replace(
        inst,
        Op::MemoryModel,
        &(models.addressing_model, models.memory_model),
    )
}

pub(crate) fn is_kernel(module: &Module) -> bool {
    module
        .memory_model()
        .is_some_and(|models| models.memory_model == MemoryModel::OpenCL)
}

/// The first error, with the others as its notes.
fn combine_errors(module: &Module, errors: Vec<Diagnostic>) -> Diagnostic {
    let mut errors = errors.into_iter();
    let mut first = errors
        .next()
        .unwrap_or_else(|| misuse("the module is not valid"));
    // The caller never gets the words that the locations count in.
    for location in &mut first.locations {
        if let Some(inst) = location.word.and_then(|word| module.inst_at(word)) {
            *location = source_location(module, inst);
        }
    }
    errors.fold(first, |first, error| {
        first.note(format!("also: {}", error.message))
    })
}

/// An instruction by its result, its opcode and its source line.
fn source_location(module: &Module, inst: InstId) -> Location {
    let op = module.op(inst);
    let mut location = Location::default();
    location.instruction = Some(match module.result(inst) {
        Some(result) => format!("{result} = {op}"),
        None => op.to_string(),
    });
    if let Some(source) = module.source_line(inst) {
        location.file = module.string(source.file).map(String::from);
        location.line = Some(source.line);
        location.column = Some(source.column);
    }
    location
}
