//! Runs one script, and collects what it prints and what goes wrong in it.

use std::path::Path;
use std::sync::Mutex;
use std::time::Instant;

use spirula_binary::{Diagnostic, Result};
use spirula_ir::Module;
use spirula_opt::Optimizer;
use spirula_script::{Host, Mismatch, Options, Script};
use spirula_source::Shader;

use super::outcome::Outcome;
use super::pictures::PictureFolder;
use crate::input::Input;
use crate::progress::{self, Progress};

/// What all the scripts of a run share.
pub struct Runner<'r> {
    pub options: Options<'r>,
    /// Whether each shader is optimised first.
    pub optimize: bool,
    /// Where the pictures of failures go.
    pub pictures: Option<PictureFolder>,
    /// Where a script's output goes at once. Without it, the output is kept in the outcome.
    pub live_output: Option<&'r Progress>,
}

impl Runner<'_> {
    pub fn run(&self, path: &Path) -> Outcome {
        let start = Instant::now();
        let output = Mutex::new(String::new());
        let print = |text: &str| match self.live_output {
            Some(stdout) => stdout.print(text),
            None => {
                let mut output = output.lock().expect("no thread panics");
                output.push_str(progress::line(text));
                output.push('\n');
            }
        };
        let mut options = self.options.clone();
        options.dispatch.print = Some(&print);

        let mut host = ScriptHost {
            runner: self,
            path,
            diagnostics: Vec::new(),
        };
        match read(path) {
            Ok(script) => script.run(&options, &mut host),
            Err(error) => host.diagnostics.push(error),
        }
        Outcome {
            name: path.display().to_string(),
            output: output.into_inner().expect("no thread panics"),
            diagnostics: host.diagnostics,
            time: start.elapsed(),
        }
    }
}

fn read(path: &Path) -> Result<Script> {
    let input = Input::read(path)?;
    Script::parse(&input.text()?, input.name.as_ref())
}

/// What one running script calls back.
struct ScriptHost<'h> {
    runner: &'h Runner<'h>,
    path: &'h Path,
    diagnostics: Vec<Diagnostic>,
}

impl Host for ScriptHost<'_> {
    fn report(&mut self, diagnostic: Diagnostic, shader: Option<&Shader>) {
        self.diagnostics.push(match shader {
            Some(shader) => spirula_session::locate(shader, diagnostic),
            None => diagnostic,
        });
    }

    fn mismatch(&mut self, failure: Diagnostic, mismatch: Mismatch<'_>) -> Diagnostic {
        let Some(folder) = &self.runner.pictures else {
            return failure;
        };
        match folder.save(self.path, mismatch) {
            Ok(None) => failure,
            Ok(Some(path)) => failure.note(format!(
                "saved as `{}`, beside `-expected.png` and `-difference.png`",
                path.display()
            )),
            Err(error) => failure.note(&error.message),
        }
    }

    fn transform(&mut self, mut module: Module) -> Result<Module> {
        if self.runner.optimize {
            let mut optimizer = Optimizer::performance();
            // A Talvos file may only set the constants that its module has.
            optimizer.options.preserve_spec_constants = true;
            optimizer.run(&mut module)?;
        }
        Ok(module)
    }
}
