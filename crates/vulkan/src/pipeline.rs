//! Shader modules, pipeline caches, and what compute and graphics pipelines have in common.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use ash::vk;
use rustc_hash::FxHashMap;
use spirula_binary::{Binary, Diagnostic, view};
use spirula_device::{Engine, Options};
use spirula_ir::{Module, Section, SpecValues};
use spirula_report::locate::Locator;
use spirula_spec::{ExecutionModel, TargetEnv};

use crate::compute::{Compiled, Compute};
use crate::error::{Error, Result, lock, misuse, unsupported};
use crate::ffi::Given;
use crate::graphics::Graphics;
use crate::handle::{Handle, Object, Ref};
use crate::settings::SETTINGS;
use crate::{findings, properties};

pub struct Shader {
    pub binary: Binary<'static>,
    digest: u64,
    /// It is read and validated for the first pipeline that needs it.
    module: OnceLock<spirula_binary::Result<Arc<Module>>>,
}

impl Shader {
    pub fn new(info: &Given<vk::ShaderModuleCreateInfo>) -> Result<Self> {
        let binary = Binary::from_words(Binary::from_bytes(info.code())?.into_words())?;
        let mut hasher = DefaultHasher::new();
        binary.words().hash(&mut hasher);
        Ok(Self {
            binary,
            digest: hasher.finish(),
            module: OnceLock::new(),
        })
    }

    /// The module is held to the rules of its own SPIR-V version, which the engines rely on. Vulkan's are the validation
    /// layer's business.
    fn module(&self) -> spirula_binary::Result<Arc<Module>> {
        let read = || {
            let module = Module::read(&self.binary)?;
            let options = spirula_val::Options::new(TargetEnv::universal(module.version()));
            spirula_val::validate(&module, &options)
                .into_iter()
                .next()
                .map_or(Ok(Arc::new(module)), Err)
        };
        self.module.get_or_init(read).clone()
    }
}

/// What a stage is made from, beside its shader's words.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Variant {
    pub digest: u64,
    pub entry: String,
    pub spec: SpecValues,
    pub subgroup_size: u32,
}

/// One shader of a pipeline.
pub struct Stage {
    pub shader: Ref<Shader>,
    pub module: Arc<Module>,
    pub variant: Variant,
    pub model: ExecutionModel,
}

impl Stage {
    pub fn new(info: &Given<vk::PipelineShaderStageCreateInfo>) -> Result<Self> {
        let shader = info.module.get()?;
        let mut spec = SpecValues::new();
        for constants in info.specialisation() {
            for &vk::SpecializationMapEntry {
                constant_id,
                offset,
                size,
            } in constants.entries()
            {
                let bytes = constants
                    .data()
                    .get(offset as usize..)
                    .and_then(|rest| rest.get(..size.min(8)));
                let bytes = bytes.ok_or_else(|| {
                    misuse(format!("the constant {constant_id} lies outside its data"))
                })?;
                spec.insert(
                    constant_id,
                    bytes
                        .iter()
                        .rev()
                        .fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
                );
            }
        }
        let required = info.next::<vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo>();
        let subgroup_size = required.map_or(SETTINGS.options.subgroup_size, |it| {
            it.required_subgroup_size
        });
        let variant = Variant {
            digest: shader.digest,
            entry: info.name().unwrap_or_default(),
            spec,
            subgroup_size,
        };
        let module = shader
            .module()
            .map_err(|error| shader.complete(error, &variant.entry))?;
        let model = match info.stage {
            vk::ShaderStageFlags::COMPUTE => ExecutionModel::GLCompute,
            vk::ShaderStageFlags::VERTEX => ExecutionModel::Vertex,
            vk::ShaderStageFlags::FRAGMENT => ExecutionModel::Fragment,
            other => return Err(unsupported(format!("the {other:?} stage"))),
        };
        Ok(Self {
            shader,
            module,
            variant,
            model,
        })
    }

    pub fn compile(&self, base: &Options) -> Result<spirula_device::Pipeline> {
        let mut options = base.clone();
        let Variant {
            entry,
            spec,
            subgroup_size,
            ..
        } = self.variant.clone();
        (options.entry, options.spec, options.subgroup_size) = (Some(entry), spec, subgroup_size);
        options.stage = Some(self.model);
        options.compile_queue = Some(&crate::queue::COMPILE_QUEUE);
        Ok(spirula_device::Pipeline::new(self.module.clone(), &options)
            .map_err(|error| self.complete(error))?)
    }

    /// A diagnostic about its module, with instructions and lines.
    pub fn complete(&self, diagnostic: Diagnostic) -> Diagnostic {
        self.shader.complete(diagnostic, &self.variant.entry)
    }

    /// What `--only` can know it by: its module's name, its entry point and its source files.
    fn names(&self) -> impl Iterator<Item = String> {
        let sources = self
            .module
            .views::<view::Source<'_>>(Section::Sources)
            .filter_map(|source| source.file);
        let lines = self
            .module
            .insts()
            .find_map(|inst| self.module.source_line(inst))
            .map(|line| line.file);
        let files = sources
            .chain(lines)
            .filter_map(|file| self.module.string(file).map(String::from));
        self.shader
            .name()
            .into_iter()
            .chain([self.variant.entry.clone()])
            .chain(files)
    }
}

impl Object<Shader> {
    fn complete(&self, diagnostic: Diagnostic, entry: &str) -> Diagnostic {
        let name = self
            .name()
            .unwrap_or_else(|| format!("shader-{:08x}", self.digest as u32));
        let completed = Locator::new(&name, &self.binary).complete(diagnostic);
        completed.note(format!(
            "in the entry point `{entry}` of the shader module `{name}`"
        ))
    }
}

/// Compute pipelines with the same shader and constants share their code. That is made quickly, so none of it is saved.
#[derive(Default)]
pub struct Cache(pub Mutex<FxHashMap<Variant, Compiled>>);

impl Cache {
    /// Only a header.
    pub fn data() -> Vec<u8> {
        let version = vk::PipelineCacheHeaderVersion::ONE.as_raw() as u32;
        let words = [
            size_of::<vk::PipelineCacheHeaderVersionOne>() as u32,
            version,
            properties::VENDOR,
            properties::DEVICE,
        ];
        [
            words.map(u32::to_le_bytes).as_flattened(),
            &properties::UUID,
        ]
        .concat()
    }

    pub fn merge(&self, others: &[vk::PipelineCache]) -> Result {
        for other in others {
            let entries = lock(&other.get()?.0).clone();
            lock(&self.0).extend(entries);
        }
        Ok(())
    }
}

/// A pipeline's code. Under `--only` it is unchecked at first, since a program names a pipeline after making it.
pub struct Code<T> {
    options: Options,
    first: T,
    /// The checked code, if `--only` picked the pipeline at its first use.
    picked: OnceLock<Result<Option<T>>>,
}

impl<T> Code<T> {
    pub fn new(options: &Options, make: impl FnOnce(&Options) -> Result<T>) -> Result<Self> {
        let mut first = options.clone();
        if !SETTINGS.only.is_empty() && first.engine == Engine::Check {
            first.engine = Engine::Fast;
        }
        Ok(Self {
            options: options.clone(),
            first: make(&first)?,
            picked: OnceLock::new(),
        })
    }

    pub fn get(
        &self,
        pipeline: &Object<Pipeline>,
        make: impl FnOnce(&Options) -> Result<T>,
    ) -> Result<&T> {
        let picked = self.picked.get_or_init(|| {
            pipeline
                .is_picked()
                .then(|| make(&self.options))
                .transpose()
        });
        Ok(picked
            .as_ref()
            .map_err(Error::clone)?
            .as_ref()
            .unwrap_or(&self.first))
    }
}

pub enum Kind {
    Compute(Box<Compute>),
    Graphics(Box<Graphics>),
}

pub struct Pipeline {
    /// Counts the process's pipelines from 1.
    pub number: u64,
    pub stages: Vec<Stage>,
    pub kind: Kind,
}

impl Pipeline {
    pub fn new(stages: Vec<Stage>, kind: Kind) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self {
            number: NEXT.fetch_add(1, Ordering::Relaxed),
            stages,
            kind,
        }
    }
}

impl Object<Pipeline> {
    fn is_picked(&self) -> bool {
        if SETTINGS.only.is_empty() {
            return false;
        }
        let names = Vec::from_iter(
            self.name()
                .into_iter()
                .chain(self.stages.iter().flat_map(Stage::names)),
        );
        SETTINGS
            .only
            .iter()
            .any(|pattern| match pattern.parse::<u64>() {
                Ok(number) => number == self.number,
                Err(_) => names.iter().any(|name| name.contains(pattern)),
            })
    }

    /// Those of a stage's findings that have not been reported yet.
    pub fn fresh(
        &self,
        stage: &Stage,
        mut found: spirula_device::Outcome,
    ) -> spirula_device::Outcome {
        if !found.findings.is_empty() {
            findings::retain_new(&mut found, stage.variant.digest, self.name());
        }
        found
    }

    /// Reports a stage's findings, with the pipeline and with `notes`.
    pub fn report(&self, stage: &Stage, found: spirula_device::Outcome, notes: &[String]) {
        let name = self
            .name()
            .map_or_else(String::new, |name| format!(", `{name}`"));
        for note in &found.engine_notes {
            findings::emit(&note.diagnostic());
        }
        for finding in &found.findings {
            let finding = stage
                .complete(finding.diagnostic())
                .note(format!("in pipeline {}{name}", self.number));
            let mut finding = notes.iter().fold(finding, Diagnostic::note);
            finding
                .notes
                .sort_by_key(|note| note.kind == spirula_binary::NoteKind::Help);
            findings::emit(&finding);
        }
    }
}

/// Makes a pipeline for each of `infos`. One that fails is null, and the last failure is the result.
pub fn create_all<I>(
    infos: &[I],
    context: &str,
    create: impl Fn(&I) -> Result<Pipeline>,
) -> (Vec<vk::Pipeline>, Result) {
    let mut result = Ok(());
    let handles = Vec::from_iter(infos.iter().map(|info| {
        crate::error::contain(|| create(info))
            .map(Handle::new)
            .unwrap_or_else(|error| {
                result = Err(error.report(context).into());
                vk::Pipeline::null()
            })
    }));
    (handles, result)
}
