//! The flags that name a shader in any language and say how to compile it.

use std::path::{Path, PathBuf};

use spirula_binary::Result;
pub use spirula_session::{locate, locator};
use spirula_source::{Options, Shader};
use spirula_spec::TargetEnv;

use crate::input::Input;

#[derive(clap::Args)]
pub struct ShaderArgs {
    /// A SPIR-V binary, or assembly, WGSL, GLSL, HLSL, Slang, OpenCL C or LLVM IR; `-` is standard
    /// input
    #[arg(value_name = "SHADER")]
    pub file: PathBuf,

    /// The entry point, if there are several
    #[arg(long, value_name = "NAME")]
    pub entry: Option<String>,

    /// Set a specialisation constant or a WGSL override
    #[arg(long, value_name = "ID|NAME=VALUE", value_parser = assignment)]
    spec: Vec<Assignment>,

    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]", help_heading = "Compiling")]
    defines: Vec<String>,

    /// Look for included files here too
    #[arg(short = 'I', value_name = "FOLDER", help_heading = "Compiling")]
    includes: Vec<PathBuf>,

    /// What to compile for [default: vulkan1.3]. If it is given, the module must keep that API's
    /// rules
    #[arg(long, value_name = "ENV", help_heading = "Compiling")]
    pub target_env: Option<TargetEnv>,
}

impl ShaderArgs {
    /// Whether any flag says what to make of the shader's own code.
    pub fn is_configured(&self) -> bool {
        self.entry.is_some()
            || !self.spec.is_empty()
            || !self.defines.is_empty()
            || !self.includes.is_empty()
    }

    /// Reads the shader, and compiles it if it is text.
    pub fn load(&self) -> Result<Shader> {
        let input = Input::read(&self.file)?;
        let mut options = Options::default();
        options.target_env = self.target_env;
        options.entry.clone_from(&self.entry);
        options.defines.clone_from(&self.defines);
        options.includes.clone_from(&self.includes);
        options.overrides = overrides(&self.spec);
        Shader::load(&input.binary()?, Path::new(&input.name), &options)
    }
}

/// The value of a flag that has the form `KEY=VALUE`.
#[derive(Clone)]
pub struct Assignment {
    pub key: String,
    pub value: String,
}

/// Splits `KEY=VALUE` at its first `=`.
pub fn assignment(text: &str) -> Result<Assignment, &'static str> {
    let (key, value) = text.split_once('=').ok_or("expected a `=` and a value")?;
    Ok(Assignment {
        key: key.trim().to_owned(),
        value: value.trim().to_owned(),
    })
}

/// The `--spec` flags, as a compiler takes them.
pub fn overrides(flags: &[Assignment]) -> Vec<(String, String)> {
    let flags = flags.iter().cloned();
    flags.map(|flag| (flag.key, flag.value)).collect()
}
