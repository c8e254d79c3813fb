//! What `run` and `debug` do with an entry point: dispatch it, or draw with it.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use spirula_binary::{Diagnostic, Result};
use spirula_check::{Counts, Profiler};
use spirula_device::{Dispatch, Engine, GraphicsPipeline, Options, Outcome, Pipeline};
use spirula_ir::InstId;
use spirula_ir::reflect::Reflection;
use spirula_runtime::Flow;
use spirula_source::{Port, ports, screen_vertex_shader};
use spirula_spec::{ExecutionModel, StorageClass};

use super::Bound;

/// How often each instruction ran.
pub type Profile = BTreeMap<InstId, Counts>;

/// It derefs to the user's own shader.
pub enum Work {
    Dispatch(Box<Pipeline>),
    /// A vertex shader alone, or a fragment shader after the built-in one.
    Draw(Box<GraphicsPipeline>),
}

impl Deref for Work {
    type Target = Pipeline;

    fn deref(&self) -> &Pipeline {
        match self {
            Self::Dispatch(pipeline) => pipeline,
            Self::Draw(pipeline) => pipeline.fragment().unwrap_or(pipeline.vertex()),
        }
    }
}

/// The inputs or the outputs of a pipeline's entry point.
pub fn own_ports(pipeline: &Pipeline, reflection: &Reflection, class: StorageClass) -> Vec<Port> {
    let model = pipeline.model();
    let name = pipeline.options().entry.as_ref();
    let mut entries = reflection.stages.iter().map(|stage| &stage.entry);
    let entry =
        entries.find(|entry| entry.model == model && name.is_none_or(|name| *name == entry.name));
    entry.map_or(Vec::new(), |entry| ports(reflection, entry, class))
}

impl Work {
    pub fn new(pipeline: Pipeline) -> Result<Self> {
        let graphics = match pipeline.model() {
            ExecutionModel::Vertex => GraphicsPipeline::new(pipeline, None)?,
            ExecutionModel::Fragment => {
                let reflection = Reflection::new(pipeline.module(), &pipeline.options().spec);
                let module =
                    screen_vertex_shader(&own_ports(&pipeline, &reflection, StorageClass::Input))?;
                let mut options = Options::default();
                options.engine = Engine::Vm;
                GraphicsPipeline::new(Pipeline::new(Arc::new(module), &options)?, Some(pipeline))?
            }
            _ => return Ok(Self::Dispatch(Box::new(pipeline))),
        };
        Ok(Self::Draw(Box::new(graphics)))
    }

    /// Compiles the shader for the formats and the samplers that it has been given, ahead of its first run.
    pub fn specialise(&self, bound: &mut Bound, dispatch: &Dispatch<'_>) -> Result<()> {
        let Self::Draw(pipeline) = self else {
            return self.specialised(&dispatch.bindings).map(drop);
        };
        let checks = &self.options().checks;
        if checks.sweep_sizes || checks.sweep_schedules || dispatch.groups != [1; 3] {
            let message = format!(
                "`--groups` and `--sweep` are for compute shaders, and this is a {} one",
                self.model()
            );
            return Err(Diagnostic::usage("usage", message));
        }
        let mut draw = bound.draw(dispatch);
        draw.vertices = 0..0;
        pipeline.draw(&mut bound.buffers, &draw).map(drop)
    }

    /// Runs it once, and returns the findings. With a `profile`, it also counts there.
    pub fn run(
        &self,
        bound: &mut Bound,
        dispatch: &Dispatch<'_>,
        profile: Option<&mut Profile>,
    ) -> Result<Vec<Diagnostic>> {
        match (self, profile) {
            (Self::Dispatch(pipeline), None) => Ok(pipeline
                .dispatch(&mut bound.buffers, dispatch)?
                .diagnostics()),
            (Self::Dispatch(pipeline), Some(profile)) => {
                let pipeline = pipeline.specialised(&dispatch.bindings)?;
                let mut profiler = Profiler::new(pipeline.program());
                let findings = pipeline.observe(&mut bound.buffers, dispatch, &mut profiler);
                *profile = profiler.finish();
                Ok(findings?.diagnostics())
            }
            (Self::Draw(pipeline), None) => {
                let draw = bound.draw(dispatch);
                let drawn = pipeline.draw(&mut bound.buffers, &draw)?;
                Ok([drawn.vertex.diagnostics(), drawn.fragment.diagnostics()].concat())
            }
            (Self::Draw(pipeline), Some(profile)) => {
                let draw = bound.draw(dispatch);
                let mut findings = [Outcome::default(), Outcome::default()];
                pipeline.draw_with(&mut bound.buffers, &draw, &mut |stage, launch| {
                    let mut profiler = Profiler::new(stage.program());
                    let found = stage.observe_launch(launch, &mut profiler);
                    let stops = found.stopped_by().is_some();
                    findings[usize::from(stage.model() != pipeline.vertex().model())].merge(found);
                    for (inst, counts) in profiler
                        .finish()
                        .into_iter()
                        .filter(|_| stage.model() == self.model())
                    {
                        *profile.entry(inst).or_default() += counts;
                    }
                    if stops {
                        Flow::Break(())
                    } else {
                        Flow::Continue(())
                    }
                })?;
                Ok(findings.iter().flat_map(Outcome::diagnostics).collect())
            }
        }
    }
}
