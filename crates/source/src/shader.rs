//! A shader in any language, as a binary that can still say where its instructions came from.

use std::fmt;
use std::path::{Path, PathBuf};

use spirula_binary::{Binary, Diagnostic, Location, Result};
use spirula_ir::{Module, SpecValues};
use spirula_spec::{Api, ExecutionModel, TargetEnv, Version};
use spirula_text::{AssembleOptions, SourceMap, assemble_mapped};

use crate::{compiler, llvm, spec};
use spirula_data::file;

/// The extensions that name a stage of a GLSL shader.
pub(crate) const STAGES: &[&str] = &[
    "comp", "vert", "frag", "geom", "tesc", "tese", "mesh", "task", "rgen", "rint", "rahit",
    "rchit", "rmiss", "rcall",
];

/// The languages that are read as text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Language {
    /// SPIR-V assembly.
    Assembly,
    /// WGSL.
    Wgsl,
    /// GLSL.
    Glsl,
    /// HLSL.
    Hlsl,
    /// Slang.
    Slang,
    /// LLVM IR.
    Llvm,
    /// OpenCL C.
    OpenCl,
}

/// Each language in the order of the enum: its name, its extension, and words that give it away without one.
const LANGUAGES: [(Language, &str, &str, &str); 7] = [
    (
        Language::Assembly,
        "SPIR-V assembly",
        "spvasm",
        "OpCapability",
    ),
    (Language::Wgsl, "WGSL", "wgsl", "@compute @fragment @vertex"),
    (Language::Glsl, "GLSL", "glsl", "#version"),
    (Language::Hlsl, "HLSL", "hlsl", "numthreads SV_Target"),
    (Language::Slang, "Slang", "slang", "[shader("),
    (Language::Llvm, "LLVM IR", "ll", "spir_kernel spir_func"),
    (
        Language::OpenCl,
        "OpenCL C",
        "cl",
        "get_global_id get_local_id",
    ),
];

impl Language {
    pub(crate) fn extension(self) -> &'static str {
        LANGUAGES[self as usize].2
    }

    fn of(path: &Path, text: &str) -> Option<Self> {
        let extension = file::extension(path);
        let extension = if STAGES.contains(&&*extension) {
            "glsl"
        } else {
            &extension
        };
        let named = LANGUAGES.iter().find(|row| row.2 == extension);
        named
            .or_else(|| {
                LANGUAGES
                    .iter()
                    .find(|row| row.3.split(' ').any(|word| text.contains(word)))
            })
            .map(|row| row.0)
    }
}

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(LANGUAGES[*self as usize].1)
    }
}

/// The choices of [`Shader::load`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The language of a shader that is not a binary. Without it, the file's extension or its text decides.
    pub language: Option<Language>,
    /// What to compile for, by default Vulkan 1.3. If it names a client API, the module must keep that API's rules.
    pub target_env: Option<TargetEnv>,
    /// The entry point that will run, which HLSL needs to know.
    pub entry: Option<String>,
    /// The stage of a GLSL, HLSL or Slang shader. Without it, the file's name decides, or else it is a compute shader.
    pub stage: Option<ExecutionModel>,
    /// Macros, as `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    /// Folders that `#include` searches after the shader's own.
    pub includes: Vec<PathBuf>,
    /// Files that `#include` finds first: each one's relative path, and its text.
    pub virtual_files: Vec<(String, String)>,
    /// Specialisation constants or WGSL overrides: each one's id or name, and its value.
    pub overrides: Vec<(String, String)>,
}

impl Options {
    pub(crate) fn compiled_env(&self) -> TargetEnv {
        let is_default =
            |env: &&TargetEnv| (env.api, env.api_version) == (Api::Vulkan, Version::new(1, 3));
        self.target_env
            .or(TargetEnv::ALL.iter().find(is_default).copied())
            .unwrap_or_default()
    }
}

/// A shader as SPIR-V.
#[derive(Debug)]
#[non_exhaustive]
pub struct Shader {
    /// What messages call it.
    pub name: String,
    /// Its words.
    pub binary: Binary<'static>,
    /// The assembly that it was made from, and where each instruction stands in that.
    pub assembly: Option<(String, SourceMap)>,
    client: Option<TargetEnv>,
    /// The overrides that compiling has not applied.
    overrides: Vec<(String, String)>,
}

impl Shader {
    /// Reads or compiles the contents of the file at `path`.
    ///
    /// The file need not exist: the path names the shader in messages, and its folder is where includes start.
    pub fn load(bytes: &[u8], path: &Path, options: &Options) -> Result<Self> {
        Self::compile(bytes, path, options).map_err(|error| file::name(error, path))
    }

    fn compile(bytes: &[u8], path: &Path, options: &Options) -> Result<Self> {
        let text =
            (!Binary::has_magic(bytes) && !llvm::is_bitcode(bytes)).then(|| file::text(bytes));
        let is_named_as_text = Language::of(path, "").is_some();
        if let Some((text, at)) = text
            .as_ref()
            .filter(|_| is_named_as_text)
            .and_then(|it| Some((it, it.find('\0')?)))
        {
            let error = Diagnostic::error("not-text", "the shader holds a zero byte");
            return Err(error
                .at(Location::span(text.as_bytes(), at..at + 1))
                .help("save it as UTF-8"));
        }
        let text = text.filter(|text| !text.contains('\0') && !text.is_empty());
        let language = text
            .as_ref()
            .and_then(|text| options.language.or_else(|| Language::of(path, text)));
        let is_text = text.is_some() && file::extension(path) != "spv";
        let name = path.display().to_string();
        let mut assembly = None;
        let mut overrides = options.overrides.clone();
        let words = match text.zip(language) {
            None if is_text => {
                let error = Diagnostic::error(
                    "unknown-language",
                    format!("cannot tell the language of `{name}`"),
                );
                let extensions = LANGUAGES.map(|row| format!(".{}", row.2)).join(", ");
                return Err(error.help(format!(
                    "give the file one of the extensions {extensions} or .comp"
                )));
            }
            None if llvm::is_bitcode(bytes) => llvm::translate(bytes, options)?,
            Some((text, Language::Llvm)) => llvm::translate(text.as_bytes(), options)?,
            None => Binary::from_bytes(bytes)?.into_words(),
            Some((text, Language::Assembly)) => {
                let mut settings = AssembleOptions::default();
                settings.target_env = options.target_env;
                let (words, map) = assemble_mapped(&*text, &settings)?;
                assembly = Some((text.into_owned(), map));
                words
            }
            Some((text, Language::Wgsl)) => {
                overrides.clear();
                crate::wgsl::compile(&text, &name, options)?
            }
            Some((text, language)) => compiler::compile(&text, path, language, options)?,
        };
        let client = options.target_env.filter(|env| env.api != Api::Universal);
        let binary = Binary::from_words(words)?;
        let binary = llvm::mend_words(&binary).map_or(Ok(binary), Binary::from_words)?;
        Ok(Self {
            name,
            binary,
            assembly,
            client,
            overrides,
        })
    }

    /// The module, if it keeps the rules of its own SPIR-V version, and of any client API that the options named.
    ///
    /// With the feature `llvm`, the known faults of llvm-spirv in a module of kernels are mended.
    pub fn validate(&self) -> Result<Module, Vec<Diagnostic>> {
        let module = Module::read(&self.binary).map_err(|error| vec![error])?;
        let mut options = spirula_val::Options::new(
            self.client
                .unwrap_or(TargetEnv::universal(module.version())),
        );
        // Optional features of a Vulkan device, which spirula has.
        (
            options.scalar_block_layout,
            options.workgroup_scalar_block_layout,
        ) = (true, true);
        (
            options.uniform_buffer_standard_layout,
            options.allow_local_size_id,
        ) = (true, true);
        llvm::validated(module, &options)
    }

    /// The values that [`Options::overrides`] gives to the specialisation constants of `module`, which is this shader's.
    pub fn spec_values(&self, module: &Module) -> Result<SpecValues> {
        spec::spec_values(module, &self.overrides)
    }
}
