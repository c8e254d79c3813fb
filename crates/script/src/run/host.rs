//! Whoever runs a script, and how the device's executor reaches them.

use std::rc::Rc;

use spirula_binary::{Diagnostic, Result};
use spirula_device::command::{self, Place};
use spirula_device::{Dispatch, Draw, Drawn, GraphicsPipeline, Outcome, Pipeline, Seen};
use spirula_ir::Module;
use spirula_source::Shader;

use super::pipelines::{ComputePipeline, DrawPipeline};
use crate::Mismatch;
use crate::program::Stage;

/// Whoever runs a script. It hears what goes wrong, and may take over the steps that involve a
/// shader.
pub trait Host {
    /// Takes an error or a warning. With a `shader`, the words that it points to are in that.
    fn report(&mut self, diagnostic: Diagnostic, shader: Option<&Shader>);

    /// Turns a valid module into the one that runs.
    fn transform(&mut self, module: Module) -> Result<Module> {
        Ok(module)
    }

    /// Runs one dispatch of a pipeline that was made from `shader`. An error ends the script.
    fn dispatch(
        &mut self,
        _shader: &Shader,
        pipeline: &Pipeline,
        dispatch: &Dispatch<'_>,
    ) -> Result<Outcome> {
        pipeline.dispatch(dispatch)
    }

    /// The same for a draw. `shaders` are the vertex shader and the fragment shader, if there is
    /// one.
    fn draw(
        &mut self,
        _shaders: &[&Shader],
        pipeline: &GraphicsPipeline,
        draw: &Draw<'_>,
    ) -> Result<Drawn> {
        pipeline.draw(draw)
    }

    /// Sees the failure of an expectation about an image before it is reported, and may add to it.
    fn mismatch(&mut self, failure: Diagnostic, _mismatch: Mismatch<'_>) -> Diagnostic {
        failure
    }
}

/// Keeps what is reported.
impl Host for Vec<Diagnostic> {
    fn report(&mut self, diagnostic: Diagnostic, _: Option<&Shader>) {
        self.push(diagnostic);
    }
}

/// A diagnostic, with the shader that its locations are in.
pub(super) struct Report {
    pub diagnostic: Diagnostic,
    pub shader: Option<Rc<Shader>>,
}

/// What a statement has to tell the host.
#[derive(Default)]
pub(super) struct Reports(Vec<Report>);

impl Reports {
    pub fn about(shader: &Rc<Shader>, diagnostics: impl IntoIterator<Item = Diagnostic>) -> Self {
        let report = |diagnostic| Report {
            diagnostic,
            shader: Some(shader.clone()),
        };
        Self(diagnostics.into_iter().map(report).collect())
    }
}

impl From<Diagnostic> for Reports {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![Report {
            diagnostic,
            shader: None,
        }])
    }
}

impl IntoIterator for Reports {
    type Item = Report;
    type IntoIter = std::vec::IntoIter<Report>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

/// Runs the shaders of one statement's commands through the script's [`Host`].
pub(super) struct ShaderRunner<'s> {
    pub host: &'s mut dyn Host,
    /// The statement's index.
    pub statement: usize,
    pub findings: &'s mut Seen<(usize, Stage)>,
    /// The findings that the statement has not had before.
    pub reports: Reports,
}

impl ShaderRunner<'_> {
    fn keep(&mut self, stage: Stage, shader: &Rc<Shader>, mut outcome: Outcome) {
        self.findings
            .retain_new((self.statement, stage), &mut outcome);
        self.reports
            .0
            .extend(Reports::about(shader, outcome.diagnostics()));
    }
}

impl command::Host<Rc<ComputePipeline>, Rc<DrawPipeline>> for ShaderRunner<'_> {
    type Error = Reports;

    fn dispatch(
        &mut self,
        compute: &Rc<ComputePipeline>,
        dispatch: &Dispatch<'_>,
        _: &Place,
    ) -> Result<(), Reports> {
        let shader = &compute.shader;
        let outcome = self.host.dispatch(shader, &compute.pipeline, dispatch);
        let outcome = outcome.map_err(|error| Reports::about(shader, [error]))?;
        self.keep(Stage::Compute, shader, outcome);
        Ok(())
    }

    fn draw(
        &mut self,
        graphics: &Rc<DrawPipeline>,
        draw: &Draw<'_>,
        _: &Place,
    ) -> Result<u64, Reports> {
        let DrawPipeline {
            vertex,
            fragment,
            pipeline,
        } = &**graphics;
        let mut shaders = vec![&**vertex];
        shaders.extend(fragment.as_deref());
        let last = fragment.as_ref().unwrap_or(vertex);
        let drawn = self.host.draw(&shaders, pipeline, draw).map_err(|error| {
            // An error does not say which stage it is about, so the vertex stage is tried alone.
            let vertex_fails = pipeline
                .vertex()
                .specialised(&draw.dispatch.bindings)
                .is_err();
            Reports::about(if vertex_fails { vertex } else { last }, [error])
        })?;
        self.keep(Stage::Vertex, vertex, drawn.vertex);
        self.keep(Stage::Fragment, last, drawn.fragment);
        Ok(drawn.samples)
    }
}
