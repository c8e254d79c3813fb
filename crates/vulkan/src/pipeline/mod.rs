//! Compute and graphics pipelines, and which of them `--only` has checked.

mod cache;
mod shader;
mod state;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use ash::vk;
use spirula_device::{Engine, GraphicsPipeline, Options};
use spirula_spec::ExecutionModel;

pub use self::cache::PipelineCache;
pub use self::shader::{ShaderModule, Stage};
pub use self::state::{DynamicState, GraphicsState, VertexAttribute};
use crate::device::Device;
use crate::error::{Result, contain, misuse};
use crate::ffi::Given;
use crate::handle::{Handle, Object};
use crate::settings::SETTINGS;

pub struct Pipeline {
    /// Counts the process's pipelines from 1.
    pub number: u64,
    /// In the order in which they run.
    pub stages: Vec<Stage>,
    pub kind: PipelineKind,
}

pub enum PipelineKind {
    Compute(Box<Code<Arc<spirula_device::Pipeline>>>),
    Graphics(Box<Graphics>),
}

pub struct Graphics {
    code: Code<GraphicsPipeline>,
    pub state: GraphicsState,
}

impl Pipeline {
    pub fn new_compute(
        device: &Device,
        cache: vk::PipelineCache,
        info: &Given<vk::ComputePipelineCreateInfo>,
    ) -> Result<Self> {
        let stage = Stage::new(info.stage())?;
        let cache = cache.optional()?;
        let code = Code::new(&device.options, |options| match cache {
            Some(cache) => cache.compile(&stage, options),
            None => stage.compile(options).map(Arc::new),
        })?;
        Ok(Self::new(
            vec![stage],
            PipelineKind::Compute(Box::new(code)),
        ))
    }

    pub fn new_graphics(
        device: &Device,
        info: &Given<vk::GraphicsPipelineCreateInfo>,
    ) -> Result<Self> {
        let state = GraphicsState::new(info)?;
        let mut stages = info
            .stages()
            .iter()
            .map(Stage::new)
            .collect::<Result<Vec<_>>>()?;
        stages.sort_by_key(|stage| stage.model != ExecutionModel::Vertex);
        let code = Code::new(&device.options, |options| {
            compile_graphics(&stages, options)
        })?;
        let graphics = Box::new(Graphics { code, state });
        Ok(Self::new(stages, PipelineKind::Graphics(graphics)))
    }

    fn new(stages: Vec<Stage>, kind: PipelineKind) -> Self {
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(1);
        Self {
            number: NEXT_NUMBER.fetch_add(1, Ordering::Relaxed),
            stages,
            kind,
        }
    }

    /// The code of each stage, as it was first compiled.
    pub fn initial_shaders(&self) -> impl Iterator<Item = &spirula_device::Pipeline> {
        let stages = match &self.kind {
            PipelineKind::Compute(code) => [Some(&*code.initial), None],
            PipelineKind::Graphics(graphics) => {
                let code = &graphics.code.initial;
                [Some(code.vertex()), code.fragment()]
            }
        };
        stages.into_iter().flatten()
    }

    pub fn graphics(&self) -> Result<&Graphics> {
        match &self.kind {
            PipelineKind::Graphics(graphics) => Ok(graphics),
            PipelineKind::Compute(_) => Err(misuse("a compute pipeline is bound for a draw")),
        }
    }
}

fn compile_graphics(stages: &[Stage], options: &Options) -> Result<GraphicsPipeline> {
    let vertex = stages
        .first()
        .filter(|stage| stage.model == ExecutionModel::Vertex);
    let vertex = vertex.ok_or_else(|| misuse("the pipeline has no vertex shader"))?;
    let vertex = vertex.compile(options)?;
    let fragment = stages.get(1).map(|stage| stage.compile(options));
    Ok(GraphicsPipeline::new(vertex, fragment.transpose()?)?)
}

impl Object<Pipeline> {
    /// The code that its dispatches run.
    pub fn compute_code(&self) -> Result<&spirula_device::Pipeline> {
        let PipelineKind::Compute(code) = &self.kind else {
            return Err(misuse("a graphics pipeline is bound for a dispatch"));
        };
        let compile = |options: &Options| self.stages[0].compile(options).map(Arc::new);
        code.get(self, compile).map(Arc::as_ref)
    }

    /// The code that its draws run.
    pub fn graphics_code(&self) -> Result<&GraphicsPipeline> {
        let compile = |options: &Options| compile_graphics(&self.stages, options);
        self.graphics()?.code.get(self, compile)
    }

    /// Whether `--only` gives its number, or text in one of its names.
    fn is_selected(&self) -> bool {
        if SETTINGS.only.is_empty() {
            return false;
        }
        let stage_names = self.stages.iter().flat_map(Stage::names);
        let names: Vec<String> = self.name().into_iter().chain(stage_names).collect();
        SETTINGS
            .only
            .iter()
            .any(|pattern| match pattern.parse::<u64>() {
                Ok(number) => number == self.number,
                Err(_) => names.iter().any(|name| name.contains(pattern)),
            })
    }
}

/// A pipeline's code. A program names a pipeline after making it, so under `--only` the code starts
/// unchecked, and is compiled again at its first use if the pipeline turns out to be selected.
pub struct Code<T> {
    options: Options,
    initial: T,
    /// From the first use on, the checked code if the pipeline was selected.
    selected: OnceLock<Result<Option<T>>>,
}

impl<T> Code<T> {
    fn new(options: &Options, compile: impl FnOnce(&Options) -> Result<T>) -> Result<Self> {
        let mut initial_options = options.clone();
        if !SETTINGS.only.is_empty() && options.engine == Engine::Check {
            initial_options.engine = Engine::Fast;
        }
        Ok(Self {
            options: options.clone(),
            initial: compile(&initial_options)?,
            selected: OnceLock::new(),
        })
    }

    fn get(
        &self,
        pipeline: &Object<Pipeline>,
        compile: impl FnOnce(&Options) -> Result<T>,
    ) -> Result<&T> {
        let select = || {
            pipeline
                .is_selected()
                .then(|| compile(&self.options))
                .transpose()
        };
        match self.selected.get_or_init(select) {
            Ok(Some(checked)) => Ok(checked),
            Ok(None) => Ok(&self.initial),
            Err(error) => Err(error.clone()),
        }
    }
}

/// What came of making several pipelines in one call.
pub struct Created {
    /// A pipeline that failed is null.
    pub handles: Vec<vk::Pipeline>,
    /// The last failure, if there was any. The user has been told of each.
    pub result: Result,
}

/// Makes a pipeline for each of `infos`, on behalf of the Vulkan command named `call`.
pub fn create_all<I>(infos: &[I], call: &str, create: impl Fn(&I) -> Result<Pipeline>) -> Created {
    let mut created = Created {
        handles: Vec::new(),
        result: Ok(()),
    };
    for info in infos {
        match contain(|| create(info)) {
            Ok(pipeline) => created.handles.push(Handle::new(pipeline)),
            Err(error) => {
                created.handles.push(vk::Pipeline::null());
                created.result = Err(error.report(call).into());
            }
        }
    }
    created
}
