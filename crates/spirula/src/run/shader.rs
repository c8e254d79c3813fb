//! A shader in any language, made ready to run.

use std::fmt;
use std::path::{Path, PathBuf};

use spirula_binary::Diagnostic;
use spirula_session::{Engine, FindingKind, Session};
use spirula_spec::TargetEnv;

use super::spelling::Methods;
use super::{Dispatch, Draw, Launch};
use crate::{Error, Result};

/// A shader or a kernel that has been compiled and validated, and can be run any number of times.
///
/// It may be a SPIR-V binary, assembly, WGSL or LLVM IR; or GLSL, HLSL, Slang or OpenCL C, if the
/// usual compiler is on `PATH`. It runs under the checker unless its [`Options`] say otherwise. The
/// [crate's page](crate) has an example.
pub struct Shader {
    shader: spirula_session::Shader,
    pub(super) session: Session,
}

impl Shader {
    /// Reads a file. Under `cargo test` a relative path starts at the package's folder.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Options::new().load(path)
    }

    /// Takes a file's contents. `name` is what reports call it, and its extension gives the
    /// language.
    pub fn compile(name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Result<Self> {
        Options::new().compile(name, contents)
    }

    /// Takes a module.
    pub fn from_words(words: &[u32]) -> Result<Self> {
        Self::compile("<module>", crate::to_bytes(words))
    }

    /// The invocations along each axis of a compute shader's workgroup.
    pub fn workgroup_size(&self) -> [u32; 3] {
        self.session.workgroup_size()
    }

    /// A compute shader's dispatch of this many workgroups along each axis, with nothing bound yet.
    pub fn dispatch(&self, groups: [u32; 3]) -> Dispatch<'_> {
        Dispatch::new(self, groups)
    }

    /// A fragment shader's draw of a picture with this width and height, with nothing bound yet.
    pub fn draw(&self, size: [u32; 2]) -> Draw<'_> {
        Draw::new(self, size)
    }

    /// An OpenCL kernel's launch of this many work-items along each of one to three axes, with no
    /// arguments yet.
    pub fn launch(&self, global_size: &[u32]) -> Launch<'_> {
        Launch::new(self, global_size)
    }

    /// An error that shows the source lines of `diagnostics`.
    pub(super) fn located(&self, diagnostics: Vec<Diagnostic>) -> Error {
        Error(self.shader.locate_all(diagnostics))
    }
}

impl fmt::Debug for Shader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.shader.source().name;
        f.debug_tuple("Shader").field(name).finish()
    }
}

/// How to compile and run a [`Shader`]. Each method is the flag of `spirula run` with the same
/// name.
///
/// ```
/// # #[cfg(feature = "wgsl")] {
/// use spirula::run::Options;
///
/// let options = Options::new().spec("gravity", 1.6).subgroup_size(64);
/// let shader = options.load("examples/shaders/fall.wgsl")?;
/// assert_eq!(shader.workgroup_size(), [64, 1, 1]);
/// # }
/// # Ok::<(), spirula::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    source: spirula_source::Options,
    device: spirula_session::Options,
    allowed: Vec<String>,
}

impl Options {
    /// The only entry point, under the checker, with subgroups of 32.
    pub fn new() -> Self {
        Self::default()
    }

    /// Chooses among several entry points.
    pub fn entry(mut self, name: &str) -> Self {
        self.source.entry = Some(name.to_owned());
        self.device.entry = Some(name.to_owned());
        self
    }

    /// Sets a specialisation constant or a WGSL override, by its id or its name, to a number or a
    /// `bool`.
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

    /// Also runs each dispatch at every subgroup size and in several orders, and demands the same
    /// results.
    pub fn sweep(mut self) -> Self {
        self.device.checks.sweep_sizes = true;
        self.device.checks.sweep_schedules = true;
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
        let size = options.subgroup_size;
        if !matches!(size, 4 | 8 | 16 | 32 | 64 | 128) {
            let message = format!("a subgroup has 4, 8, 16, 32, 64 or 128 invocations, not {size}");
            return Err(Diagnostic::usage("usage", message).into());
        }
        for code in &self.allowed {
            options.checks.policy.allow.push(allowable(code)?);
        }
        let source = spirula_source::Shader::load(contents.as_ref(), name.as_ref(), &self.source)?;
        let shader =
            spirula_session::Shader::new(source).map_err(|errors| Error(errors.into_vec()))?;
        let session = shader.session(options, &Methods)?;
        Ok(Shader { shader, session })
    }
}

/// The finding with a code, unless a run cannot go on after it.
fn allowable(code: &str) -> Result<FindingKind, Diagnostic> {
    let kinds = FindingKind::ALL.iter().filter(|kind| !kind.stops());
    if let Some(&kind) = kinds.clone().find(|kind| kind.code() == code) {
        return Ok(kind);
    }
    let codes: Vec<&str> = kinds.map(|kind| kind.code()).collect();
    let message = format!("`{code}` is not a finding that can be allowed");
    Err(Diagnostic::usage("usage", message).note(format!("those are {}", codes.join(", "))))
}
