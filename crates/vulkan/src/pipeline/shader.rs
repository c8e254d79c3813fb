//! Shader modules, and the stages that pipelines make of them.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock};

use ash::vk;
use spirula_binary::{Binary, Diagnostic, view};
use spirula_device::Options;
use spirula_ir::{Module, Section, SpecValues};
use spirula_report::locate::Locator;
use spirula_spec::{ExecutionModel, TargetEnv};

use crate::error::{Result, misuse, unsupported};
use crate::ffi::Given;
use crate::handle::{Handle, Object, Ref};
use crate::queue::COMPILE_QUEUE;
use crate::settings::SETTINGS;

pub struct ShaderModule {
    pub binary: Binary<'static>,
    /// A hash of the words, by which two modules with the same code are known.
    digest: u64,
    /// It is read and validated for the first pipeline that needs it.
    module: OnceLock<spirula_binary::Result<Arc<Module>>>,
}

impl ShaderModule {
    pub fn new(info: &Given<vk::ShaderModuleCreateInfo>) -> Result<Self> {
        let words = Binary::from_bytes(info.code())?.into_words();
        let binary = Binary::from_words(words)?;
        let mut hasher = DefaultHasher::new();
        binary.words().hash(&mut hasher);
        Ok(Self {
            binary,
            digest: hasher.finish(),
            module: OnceLock::new(),
        })
    }

    /// The module is held to the rules of its own SPIR-V version, which the engines rely on.
    /// Vulkan's further rules are left to the validation layer.
    fn module(&self) -> spirula_binary::Result<Arc<Module>> {
        let read = || {
            let module = Module::read(&self.binary)?;
            let options = spirula_val::Options::new(TargetEnv::universal(module.version()));
            match spirula_val::validate(&module, &options).into_iter().next() {
                Some(error) => Err(error),
                None => Ok(Arc::new(module)),
            }
        };
        self.module.get_or_init(read).clone()
    }
}

impl Object<ShaderModule> {
    /// Adds instructions, source lines and names to a diagnostic about the module.
    fn locate(&self, diagnostic: Diagnostic, entry: &str) -> Diagnostic {
        let name = self.name();
        let name = name.unwrap_or_else(|| format!("shader-{:08x}", self.digest as u32));
        let located = Locator::new(&name, &self.binary).complete(diagnostic);
        located.note(format!(
            "in the entry point `{entry}` of the shader module `{name}`"
        ))
    }
}

/// Everything that a stage's code depends on, which makes it the key of a pipeline cache.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct StageKey {
    pub digest: u64,
    pub entry: String,
    pub spec: SpecValues,
    pub subgroup_size: u32,
}

/// One shader of a pipeline.
pub struct Stage {
    pub shader: Ref<ShaderModule>,
    pub key: StageKey,
    pub model: ExecutionModel,
    module: Arc<Module>,
}

impl Stage {
    pub fn new(info: &Given<vk::PipelineShaderStageCreateInfo>) -> Result<Self> {
        let shader = info.module.get()?;
        let spec = match info.specialisation() {
            [constants] => spec_values(constants)?,
            _ => SpecValues::new(),
        };
        let subgroup_size =
            match info.next::<vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo>() {
                Some(required) => required.required_subgroup_size,
                None => SETTINGS.options.subgroup_size,
            };
        let key = StageKey {
            digest: shader.digest,
            entry: info.name().unwrap_or_default(),
            spec,
            subgroup_size,
        };
        let module = shader
            .module()
            .map_err(|error| shader.locate(error, &key.entry))?;
        let model = match info.stage {
            vk::ShaderStageFlags::COMPUTE => ExecutionModel::GLCompute,
            vk::ShaderStageFlags::VERTEX => ExecutionModel::Vertex,
            vk::ShaderStageFlags::FRAGMENT => ExecutionModel::Fragment,
            other => return Err(unsupported(format!("the {other:?} stage"))),
        };
        Ok(Self {
            shader,
            key,
            model,
            module,
        })
    }

    pub fn compile(&self, device_options: &Options) -> Result<spirula_device::Pipeline> {
        let mut options = device_options.clone();
        options.entry = Some(self.key.entry.clone());
        options.stage = Some(self.model);
        options.spec.clone_from(&self.key.spec);
        options.subgroup_size = self.key.subgroup_size;
        options.compile_queue = Some(&COMPILE_QUEUE);
        let compiled = spirula_device::Pipeline::new(self.module.clone(), &options);
        Ok(compiled.map_err(|error| self.locate(error))?)
    }

    /// Adds instructions, source lines and names to a diagnostic about its module.
    pub fn locate(&self, diagnostic: Diagnostic) -> Diagnostic {
        self.shader.locate(diagnostic, &self.key.entry)
    }

    /// What `--only` can know it by: its module's name, its entry point and its source files.
    pub(super) fn names(&self) -> impl Iterator<Item = String> {
        let module = &*self.module;
        let sources = module.views::<view::Source<'_>>(Section::Sources);
        let first_line = module.insts().find_map(|inst| module.source_line(inst));
        let files = sources
            .filter_map(|source| source.file)
            .chain(first_line.map(|line| line.file))
            .filter_map(|file| module.string(file).map(String::from));
        let module_name = self.shader.name().into_iter();
        module_name.chain([self.key.entry.clone()]).chain(files)
    }
}

fn spec_values(info: &Given<vk::SpecializationInfo>) -> Result<SpecValues> {
    let mut values = SpecValues::new();
    for entry in info.entries() {
        let id = entry.constant_id;
        let start = entry.offset as usize;
        let size = entry.size.min(size_of::<u64>());
        let given = info.data().get(start..start + size);
        let given =
            given.ok_or_else(|| misuse(format!("the constant {id} lies outside its data")))?;
        let mut bytes = [0; size_of::<u64>()];
        bytes[..size].copy_from_slice(given);
        values.insert(id, u64::from_le_bytes(bytes));
    }
    Ok(values)
}
