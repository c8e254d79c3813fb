//! A valid module, together with the source that its diagnostics point into.

use std::sync::Arc;

use spirula_binary::{Diagnostic, Result};
use spirula_device::Options;
use spirula_ir::Module;
use spirula_report::locate::Locator;

use crate::{Errors, Session, Spelling};

/// A shader that has been compiled and validated.
#[derive(Debug)]
pub struct Shader {
    source: spirula_source::Shader,
    module: Arc<Module>,
}

impl Shader {
    /// Validates a compiled shader. The errors have their source lines.
    pub fn new(source: spirula_source::Shader) -> Result<Self, Errors> {
        match source.validate() {
            Ok(module) => Ok(Self {
                source,
                module: Arc::new(module),
            }),
            Err(errors) => Err(Errors::new(locate_all(&source, errors))),
        }
    }

    /// What it was made from.
    pub fn source(&self) -> &spirula_source::Shader {
        &self.source
    }

    /// Prepares the entry point that `options` names. The specialisation constants are those that
    /// the shader was compiled with, whatever `options` has.
    pub fn session(
        &self,
        mut options: Options,
        spelling: &'static dyn Spelling,
    ) -> Result<Session> {
        Session::check_entry_point(&self.module, &options, spelling)?;
        options.spec = self.source.spec_values(&self.module)?;
        Session::new(self.module.clone(), &options, spelling).map_err(|error| self.locate(error))
    }

    /// Gives a diagnostic about this shader its source lines.
    pub fn locate(&self, diagnostic: Diagnostic) -> Diagnostic {
        locate(&self.source, diagnostic)
    }

    /// The same for several, which is quicker than one at a time.
    pub fn locate_all(&self, diagnostics: Vec<Diagnostic>) -> Vec<Diagnostic> {
        locate_all(&self.source, diagnostics)
    }
}

/// What finds the source lines of the instructions in `source`, valid or not.
pub fn locator(source: &spirula_source::Shader) -> Locator<'_> {
    let assembly = source
        .assembly
        .as_ref()
        .map(|(text, map)| (text.as_bytes(), map));
    Locator::with_assembly(&source.name, &source.binary, assembly)
}

/// Gives a diagnostic about `source` its source lines.
pub fn locate(source: &spirula_source::Shader, diagnostic: Diagnostic) -> Diagnostic {
    locator(source).complete(diagnostic)
}

fn locate_all(source: &spirula_source::Shader, diagnostics: Vec<Diagnostic>) -> Vec<Diagnostic> {
    let mut locator = locator(source);
    diagnostics
        .into_iter()
        .map(|diagnostic| locator.complete(diagnostic))
        .collect()
}
