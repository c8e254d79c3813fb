//! Compiles a script's shaders.
//!
//! A shader that stands in the script is compiled with as many lines before it as it has there, so
//! that compilers' errors and the module's debug lines point into the script.

use spirula_binary::Result;
use spirula_data::file;
use spirula_source::{Language, Options, Shader};
use spirula_spec::TargetEnv;

use crate::Script;
use crate::lexer::Lexer;
use crate::program::{ShaderCode, ShaderId, Span, Stage};

const PASSTHROUGH: &str = include_str!("passthrough.spvasm");

impl Script {
    /// Whether a shader is compiled for one entry point at a time.
    pub(super) fn needs_entry(&self, id: ShaderId) -> bool {
        matches!(
            self.program.shaders[id].code,
            ShaderCode::Inline(Language::Hlsl, _) | ShaderCode::File(Language::Hlsl, _)
        )
    }

    /// Compiles one shader, for its own environment or else for `env`.
    pub(super) fn load_shader(
        &self,
        id: ShaderId,
        env: Option<TargetEnv>,
        entry: Option<&str>,
    ) -> Result<Shader> {
        let declaration = &self.program.shaders[id];
        let mut options = Options::default();
        options.target_env = Some(declaration.env.or(env).unwrap_or(self.program.default_env));
        options
            .virtual_files
            .clone_from(&self.program.virtual_files);
        options.entry = entry.map(String::from);
        options.stage = declaration.stage.map(Stage::model);
        match &declaration.code {
            ShaderCode::Binary(bytes) => Shader::load(bytes, &self.path, &options),
            ShaderCode::Passthrough => Shader::load(
                PASSTHROUGH.as_bytes(),
                "passthrough.spvasm".as_ref(),
                &options,
            ),
            ShaderCode::Inline(language, lines) => {
                options.language = Some(*language);
                let source = with_line_numbers_kept(&self.text, lines, *language);
                Shader::load(source.as_bytes(), &self.path, &options)
            }
            ShaderCode::File(language, name) => {
                options.language = Some(*language);
                let path = self.folder().join(name);
                Shader::load(&file::read(&path)?, &path, &options)
            }
            ShaderCode::HexFile(name) => {
                let path = self.folder().join(name);
                let bytes = file::read(&path)?;
                let text = file::text(&bytes);
                let binary = Lexer::new(&text).hex_module(0..text.len());
                let binary = binary.map_err(|error| file::name(error, &path))?;
                Shader::load(&binary, &path, &options)
            }
        }
    }
}

/// The `lines` of `script`, with every line before them left blank.
fn with_line_numbers_kept(script: &str, lines: &Span, language: Language) -> String {
    let code = &script[lines.clone()];
    let blanks = "\n".repeat(script[..lines.start].matches('\n').count());
    // GLSL ES wants its version on the very first line, so that line is moved up.
    let is_version =
        |line: &&str| language == Language::Glsl && line.trim_start().starts_with("#version");
    match code.lines().find(is_version) {
        Some(version) => format!("{version}{blanks}{}", code.replacen(version, "", 1)),
        None => format!("{blanks}{code}"),
    }
}
