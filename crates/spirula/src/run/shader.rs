//! A shader in any language, made ready to run.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use spirula_binary::Diagnostic;
use spirula_device::{Engine, FindingKind, Pipeline};
use spirula_ir::reflect::{Reflection, Resource};
use spirula_report::locate::Locator;
use spirula_spec::TargetEnv;

use super::Dispatch;
use crate::{Error, Result};

/// A compute shader that has been compiled and validated, and can be dispatched any number of times.
///
/// It may be a SPIR-V binary, assembly or WGSL; or GLSL, HLSL or Slang, if the usual compiler is on `PATH`. It runs under
/// the checker unless its [`Options`] say otherwise. The [crate's page](crate) has an example.
pub struct Shader {
    source: spirula_source::Shader,
    pub(super) pipeline: Pipeline,
    /// What the module declares, with the entry point's own first.
    pub(super) resources: Vec<Resource>,
}

impl Shader {
    /// Reads a file. Under `cargo test` a relative path starts at the package's folder.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Options::new().load(path)
    }

    /// Takes a file's contents. `name` is what reports call it, and its extension gives the language.
    pub fn compile(name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Result<Self> {
        Options::new().compile(name, contents)
    }

    /// Takes a module.
    pub fn from_words(words: &[u32]) -> Result<Self> {
        Self::compile("<module>", crate::to_bytes(words))
    }

    /// The invocations along each axis of a workgroup.
    pub fn workgroup_size(&self) -> [u32; 3] {
        self.pipeline.workgroup_size()
    }

    /// A dispatch of this many workgroups along each axis, with nothing bound yet.
    pub fn dispatch(&self, groups: [u32; 3]) -> Dispatch<'_> {
        Dispatch::new(self, groups)
    }

    pub(super) fn located(&self, diagnostics: Vec<Diagnostic>) -> Error {
        located(&self.source, diagnostics)
    }
}

impl fmt::Debug for Shader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Shader").field(&self.source.name).finish()
    }
}

fn located(source: &spirula_source::Shader, diagnostics: Vec<Diagnostic>) -> Error {
    let assembly = source
        .assembly
        .as_ref()
        .map(|(text, map)| (text.as_bytes(), map));
    let mut locator = Locator::with_assembly(&source.name, &source.binary, assembly);
    Error(
        diagnostics
            .into_iter()
            .map(|diagnostic| locator.complete(diagnostic))
            .collect(),
    )
}

/// How to compile and run a [`Shader`]. Each method is the flag of `spirula run` with the same name.
///
/// ```
/// # #[cfg(feature = "wgsl")] {
/// use spirula::run::Options;
///
/// let shader = Options::new().spec("gravity", 1.6).subgroup_size(64).load("examples/shaders/fall.wgsl")?;
/// assert_eq!(shader.workgroup_size(), [64, 1, 1]);
/// # }
/// # Ok::<(), spirula::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    source: spirula_source::Options,
    device: spirula_device::Options,
    allowed: Vec<String>,
}

impl Options {
    /// The only entry point, under the checker, with subgroups of 32.
    pub fn new() -> Self {
        Self::default()
    }

    /// Chooses among several entry points.
    pub fn entry(mut self, name: &str) -> Self {
        (self.source.entry, self.device.entry) = (Some(name.to_owned()), Some(name.to_owned()));
        self
    }

    /// Sets a specialisation constant or a WGSL override, by its id or its name, to a number or a `bool`.
    pub fn spec(mut self, key: impl fmt::Display, value: impl fmt::Display) -> Self {
        self.source
            .overrides
            .push((key.to_string(), value.to_string()));
        self
    }

    /// Defines a macro, as `-D` does.
    pub fn define(mut self, name: &str, value: impl fmt::Display) -> Self {
        self.source.defines.push(format!("{name}={value}"));
        self
    }

    /// Looks for included files in `folder` too, as `-I` does.
    pub fn include(mut self, folder: impl Into<PathBuf>) -> Self {
        self.source.includes.push(folder.into());
        self
    }

    /// Compiles for `env` instead of Vulkan 1.3, and demands that the module keep its rules.
    pub fn target_env(mut self, env: TargetEnv) -> Self {
        self.source.target_env = Some(env);
        self
    }

    /// Chooses what runs the shader. Only [`Engine::Check`] finds faults.
    pub fn engine(mut self, engine: Engine) -> Self {
        self.device.engine = engine;
        self
    }

    /// Sets the invocations in a subgroup: a power of two from 4 to 128.
    pub fn subgroup_size(mut self, size: u32) -> Self {
        self.device.subgroup_size = size;
        self
    }

    /// Also runs each dispatch at every subgroup size and in several orders, and demands the same results.
    pub fn sweep(mut self) -> Self {
        (
            self.device.checks.sweep_sizes,
            self.device.checks.sweep_schedules,
        ) = (true, true);
        self
    }

    /// Lets findings with this code pass, such as `same-value-race`.
    pub fn allow(mut self, code: &str) -> Self {
        self.allowed.push(code.to_owned());
        self
    }

    /// Sets how many instructions an invocation may run under the checker, in place of 10 million.
    pub fn max_steps(mut self, steps: u64) -> Self {
        self.device.checks.max_steps = steps;
        self
    }

    /// As [`Shader::load`].
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Shader> {
        self.compile(&path, spirula_data::file::read(path.as_ref())?)
    }

    /// As [`Shader::compile`]. For a module, give it [its bytes](crate::to_bytes).
    pub fn compile(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Result<Shader> {
        let mut options = self.device.clone();
        if !options.subgroup_size.is_power_of_two() || !(4..=128).contains(&options.subgroup_size) {
            let message = format!(
                "a subgroup has 4, 8, 16, 32, 64 or 128 invocations, not {}",
                options.subgroup_size
            );
            return Err(Diagnostic::usage("usage", message).into());
        }
        options.checks.policy.allow = self
            .allowed
            .iter()
            .map(|code| allowable(code))
            .collect::<Result<_, _>>()?;
        let source = spirula_source::Shader::load(contents.as_ref(), name.as_ref(), &self.source)?;
        let module = Arc::new(
            source
                .validate()
                .map_err(|errors| located(&source, errors))?,
        );
        options.spec = source.spec_values(&module)?;
        let pipeline = Pipeline::new(module.clone(), &options)
            .map_err(|error| located(&source, vec![error]))?;
        let mut resources = Reflection::new(&module, &options.spec).resources;
        resources.sort_by_cached_key(|it| {
            pipeline
                .resources()
                .iter()
                .all(|used| used.variable != it.variable)
        });
        Ok(Shader {
            source,
            pipeline,
            resources,
        })
    }
}

fn allowable(code: &str) -> Result<FindingKind, Diagnostic> {
    FindingKind::from_code(code)
        .filter(|kind| !kind.stops())
        .ok_or_else(|| {
            let codes = Vec::from_iter(
                FindingKind::ALL
                    .iter()
                    .filter(|kind| !kind.stops())
                    .map(|kind| kind.code()),
            );
            Diagnostic::usage(
                "usage",
                format!("`{code}` is not a finding that can be allowed"),
            )
            .note(format!("those are {}", codes.join(", ")))
        })
}
