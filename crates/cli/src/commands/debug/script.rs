//! Runs a script with each of its dispatches and draws under the debugger.

use spirula_binary::{Diagnostic, Result};
use spirula_device::{Dispatch, Draw, Drawn, GraphicsPipeline, Outcome, Pipeline};
use spirula_runtime::{Flow, Launch};
use spirula_script::Host;
use spirula_session::debug_target;
use spirula_source::Shader;
use spirula_spec::ExecutionModel;

use super::client::Debugger;
use crate::report::Reporter;
use crate::shader;

/// The debugger reports findings as they come, so the outcomes that this gives the script are
/// empty.
pub struct ScriptHost<'h> {
    pub debugger: &'h mut Debugger,
    pub reporter: &'h mut Reporter,
}

impl ScriptHost<'_> {
    fn debug(&mut self, shader: &Shader, pipeline: &Pipeline, launch: &Launch<'_>) -> Flow {
        debug_target(pipeline, launch, |target| {
            self.debugger.debug(target, shader, self.reporter)
        })
    }

    /// Quitting ends the script by an error, which is not reported.
    fn fail_if_quit(&self) -> Result<()> {
        if self.debugger.has_quit() {
            Err(Diagnostic::error("quit", "the user has quit"))
        } else {
            Ok(())
        }
    }
}

impl Host for ScriptHost<'_> {
    fn report(&mut self, diagnostic: Diagnostic, shader: Option<&Shader>) {
        if self.debugger.has_quit() {
            return;
        }
        let diagnostic = match shader {
            Some(shader) => shader::locate(shader, diagnostic),
            None => diagnostic,
        };
        self.reporter.emit(&diagnostic);
    }

    fn dispatch(
        &mut self,
        shader: &Shader,
        pipeline: &Pipeline,
        dispatch: &Dispatch<'_>,
    ) -> Result<Outcome> {
        let variant = pipeline.specialised(&dispatch.bindings)?;
        _ = variant.launch(dispatch, |launch| self.debug(shader, &variant, launch))?;
        self.fail_if_quit()?;
        Ok(Outcome::default())
    }

    fn draw(
        &mut self,
        shaders: &[&Shader],
        pipeline: &GraphicsPipeline,
        draw: &Draw<'_>,
    ) -> Result<Drawn> {
        pipeline.draw_with(draw, &mut |stage, launch| {
            let shader = match stage.model() {
                ExecutionModel::Vertex => shaders.first(),
                _ => shaders.get(1),
            };
            match shader {
                Some(shader) => self.debug(shader, stage, launch),
                // With no fragment shader there is still depth and stencil to write.
                None => {
                    stage.observe_launch(launch, &mut ());
                    Flow::Continue(())
                }
            }
        })?;
        self.fail_if_quit()?;
        Ok(Drawn::default())
    }
}
