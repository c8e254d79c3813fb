//! A shader in any language, as a binary that can still say where its instructions came from.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use spirula_binary::{Binary, Diagnostic, Location, Result};
use spirula_data::file;
use spirula_ir::{Module, SpecValues};
use spirula_spec::{Api, ExecutionModel, TargetEnv, Version};
use spirula_text::{AssembleOptions, SourceMap, assemble_mapped};

use crate::{Language, compiler, llvm, spec, wgsl};

/// The choices of [`Shader::load`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The language of a shader that is not a binary. Without it, the file's extension or its text
    /// decides.
    pub language: Option<Language>,
    /// What to compile for, by default Vulkan 1.3. If it names a client API, the module must keep
    /// that API's rules.
    pub target_env: Option<TargetEnv>,
    /// The entry point that will run, which HLSL needs to know.
    pub entry: Option<String>,
    /// The stage of a GLSL, HLSL or Slang shader. Without it, the file's name decides, or else it
    /// is a compute shader.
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
    /// What a language's compiler is asked for.
    pub(crate) fn compiled_env(&self) -> TargetEnv {
        let is_vulkan_1_3 =
            |env: &TargetEnv| env.api == Api::Vulkan && env.api_version == Version::new(1, 3);
        let default = || TargetEnv::ALL.iter().copied().find(is_vulkan_1_3);
        self.target_env.or_else(default).unwrap_or_default()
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
    /// The client API whose rules it must keep.
    client: Option<TargetEnv>,
    /// The overrides that compiling has not applied.
    overrides: Vec<(String, String)>,
}

impl Shader {
    /// Reads or compiles the contents of the file at `path`.
    ///
    /// The file need not exist: the path names the shader in messages, and its folder is where
    /// includes start.
    pub fn load(bytes: &[u8], path: &Path, options: &Options) -> Result<Self> {
        Self::compile(bytes, path, options).map_err(|error| file::name(error, path))
    }

    fn compile(bytes: &[u8], path: &Path, options: &Options) -> Result<Self> {
        let name = path.display().to_string();
        let mut assembly = None;
        let mut overrides = options.overrides.clone();
        let words = match Contents::recognise(bytes, path, options)? {
            Contents::Binary => Binary::from_bytes(bytes)?.into_words(),
            Contents::Bitcode => llvm::translate(bytes, options)?,
            Contents::Text(text, Language::Llvm) => llvm::translate(text.as_bytes(), options)?,
            Contents::Text(text, Language::Assembly) => {
                let mut settings = AssembleOptions::default();
                settings.target_env = options.target_env;
                let (words, map) = assemble_mapped(&*text, &settings)?;
                assembly = Some((text.into_owned(), map));
                words
            }
            Contents::Text(text, Language::Wgsl) => {
                // naga applies them, and makes no specialisation constants.
                overrides.clear();
                wgsl::compile(&text, &name, options)?
            }
            Contents::Text(text, language) => compiler::compile(&text, path, language, options)?,
        };
        let client = options.target_env.filter(|env| env.api != Api::Universal);
        let binary = Binary::from_words(words)?;
        let binary = llvm::repair_words(&binary).map_or(Ok(binary), Binary::from_words)?;
        Ok(Self {
            name,
            binary,
            assembly,
            client,
            overrides,
        })
    }

    /// The module, if it keeps the rules of its own SPIR-V version, and of any client API that the
    /// options named.
    ///
    /// With the feature `llvm`, the known faults of llvm-spirv in a module of kernels are repaired.
    pub fn validate(&self) -> Result<Module, Vec<Diagnostic>> {
        let module = Module::read(&self.binary).map_err(|error| vec![error])?;
        let env = self
            .client
            .unwrap_or(TargetEnv::universal(module.version()));
        let mut options = spirula_val::Options::new(env);
        // These are optional features of a Vulkan device, which spirula has.
        options.scalar_block_layout = true;
        options.workgroup_scalar_block_layout = true;
        options.uniform_buffer_standard_layout = true;
        options.allow_local_size_id = true;
        llvm::validated(module, &options)
    }

    /// The values that [`Options::overrides`] gives to the specialisation constants of `module`,
    /// which is this shader's.
    pub fn spec_values(&self, module: &Module) -> Result<SpecValues> {
        spec::spec_values(module, &self.overrides)
    }
}

/// What a shader's file holds.
enum Contents<'b> {
    /// A SPIR-V binary, or something broken that the decoder can best describe.
    Binary,
    /// LLVM's bitcode.
    Bitcode,
    Text(Cow<'b, str>, Language),
}

impl<'b> Contents<'b> {
    /// A magic number decides first, then the options, then the extension, and last the text.
    fn recognise(bytes: &'b [u8], path: &Path, options: &Options) -> Result<Self> {
        if Binary::has_magic(bytes) {
            return Ok(Self::Binary);
        }
        if llvm::is_bitcode(bytes) {
            return Ok(Self::Bitcode);
        }
        let text = file::text(bytes);
        let by_extension = Language::from_extension(path);
        match text.find('\0') {
            // This is usually UTF-16 with no byte-order mark.
            Some(at) if by_extension.is_some() => {
                let location = Location::span(text.as_bytes(), at..at + 1);
                let error = Diagnostic::error("not-text", "the shader holds a zero byte");
                return Err(error.at(location).help("save it as UTF-8"));
            }
            None if !text.is_empty() => {}
            _ => return Ok(Self::Binary),
        }

        let language = options.language.or(by_extension);
        match language.or_else(|| Language::from_text(&text)) {
            Some(language) => Ok(Self::Text(text, language)),
            None if file::extension(path) == "spv" => Ok(Self::Binary),
            None => Err(unknown_language(path)),
        }
    }
}

fn unknown_language(path: &Path) -> Diagnostic {
    let message = format!("cannot tell the language of `{}`", path.display());
    let extensions = Language::ALL.map(|language| format!(".{}", language.extension()));
    let help = format!(
        "give the file one of the extensions {} or .comp",
        extensions.join(", ")
    );
    Diagnostic::error("unknown-language", message).help(help)
}
