//! The pipeline that runs an entry point.

use std::sync::Arc;

use spirula_binary::Result;
use spirula_device::{Engine, GraphicsPipeline, Options, Pipeline};
use spirula_ir::Module;
use spirula_ir::kernel::Argument;
use spirula_ir::reflect::Reflection;
use spirula_source::screen_vertex_shader;
use spirula_spec::{ExecutionModel, StorageClass};

use crate::{Session, slot};

pub(crate) enum Stages {
    /// A compute shader or a kernel.
    Compute(Arc<Pipeline>),
    /// A vertex shader alone, or a fragment shader after a built-in vertex shader.
    Graphics(Arc<GraphicsPipeline>),
}

impl Stages {
    pub fn new(module: Arc<Module>, options: &Options) -> Result<Self> {
        let pipeline = Pipeline::new(module, options)?;
        let graphics = match pipeline.model() {
            ExecutionModel::Vertex => GraphicsPipeline::new(pipeline, None)?,
            ExecutionModel::Fragment => {
                GraphicsPipeline::new(vertex_stage_for(&pipeline)?, Some(pipeline))?
            }
            _ => return Ok(Self::Compute(Arc::new(pipeline))),
        };
        Ok(Self::Graphics(Arc::new(graphics)))
    }

    /// The stage that runs the user's own shader.
    pub fn users(&self) -> &Pipeline {
        match self {
            Self::Compute(pipeline) => pipeline,
            Self::Graphics(pipeline) => pipeline.fragment().unwrap_or(pipeline.vertex()),
        }
    }
}

/// The stage that covers the picture and feeds a fragment shader's inputs. It runs for three
/// vertices and is not the user's, so it is neither checked nor compiled.
fn vertex_stage_for(fragment: &Pipeline) -> Result<Pipeline> {
    let reflection = Reflection::new(fragment.module(), &fragment.options().spec);
    let inputs = slot::ports(fragment, &reflection, StorageClass::Input);
    let mut options = Options::default();
    options.engine = Engine::Vm;
    Pipeline::new(Arc::new(screen_vertex_shader(&inputs)?), &options)
}

impl Session {
    /// The address at which a kernel sees the memory of one of its arguments.
    pub(crate) fn argument_address(&self, argument: &Argument) -> u64 {
        let program = self.pipeline().program();
        let mut regions = program.regions().iter();
        let region = regions.position(|region| region.variable == Some(argument.id));
        let kernel = program.kernel().expect("only a kernel has arguments");
        kernel.address(region.unwrap_or(0) as u32)
    }
}
