//! A script's shaders as modules.
//!
//! A shader that stands in the script is compiled with as many lines before it as it has there, so that compilers'
//! errors and the module's debug lines point into the script.

use spirula_binary::Result;
use spirula_data::file;
use spirula_source::{Language, Options, Shader};
use spirula_spec::TargetEnv;

use crate::Script;
use crate::command::{Code, Span, Stage};
use crate::lexer::Lexer;

const PASSTHROUGH: &str = r#"OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint Vertex %main "main" %input %position
OpDecorate %input Location 0
OpDecorate %position BuiltIn Position
%void = OpTypeVoid
%signature = OpTypeFunction %void
%float = OpTypeFloat 32
%vec4 = OpTypeVector %float 4
%in = OpTypePointer Input %vec4
%out = OpTypePointer Output %vec4
%input = OpVariable %in Input
%position = OpVariable %out Output
%main = OpFunction %void None %signature
%start = OpLabel
%value = OpLoad %vec4 %input
OpStore %position %value
OpReturn
OpFunctionEnd
"#;

impl Script {
    /// Whether a shader is compiled for one entry point at a time.
    pub(crate) fn needs_entry(&self, index: usize) -> bool {
        matches!(
            self.program.shaders[index].code,
            Code::Inline(Language::Hlsl, _) | Code::File(Language::Hlsl, _)
        )
    }

    /// Compiles one shader, for its own environment or else for `env`.
    pub(crate) fn load_shader(
        &self,
        index: usize,
        env: Option<TargetEnv>,
        entry: Option<&str>,
    ) -> Result<Shader> {
        let shader = &self.program.shaders[index];
        let mut options = Options::default();
        options.target_env = Some(shader.env.or(env).unwrap_or(self.program.default_env));
        options
            .virtual_files
            .clone_from(&self.program.virtual_files);
        (options.entry, options.stage) = (entry.map(String::from), shader.stage.map(Stage::model));
        let (bytes, path) = match &shader.code {
            Code::Binary(bytes) => (bytes.clone(), self.path.clone()),
            Code::Passthrough => (PASSTHROUGH.into(), "passthrough.spvasm".into()),
            Code::Inline(language, lines) => {
                options.language = Some(*language);
                (
                    in_place(&self.text, lines, *language).into_bytes(),
                    self.path.clone(),
                )
            }
            Code::File(language, name) => {
                let path = self.folder().join(name);
                options.language = Some(*language);
                (file::read(&path)?, path)
            }
            Code::HexFile(name) => {
                let path = self.folder().join(name);
                let text = file::text(&file::read(&path)?).into_owned();
                (
                    Lexer::new(&text)
                        .hex_module(0..text.len())
                        .map_err(|error| file::name(error, &path))?,
                    path,
                )
            }
        };
        Shader::load(&bytes, &path, &options)
    }
}

/// The `lines` of `script`, with every other line before them left blank.
fn in_place(script: &str, lines: &Span, language: Language) -> String {
    let code = &script[lines.clone()];
    let blanks = "\n".repeat(script[..lines.start].matches('\n').count());
    // GLSL ES wants its version on the very first line.
    let version = code
        .lines()
        .find(|line| language == Language::Glsl && line.trim_start().starts_with("#version"));
    version.map_or_else(
        || format!("{blanks}{code}"),
        |version| format!("{version}{blanks}{}", code.replacen(version, "", 1)),
    )
}
