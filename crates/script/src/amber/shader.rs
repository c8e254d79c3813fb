//! `SHADER` and `VIRTUAL_FILE`.

use spirula_binary::Result;
use spirula_source::Language;
use spirula_spec::TargetEnv;

use super::Parser;
use crate::program::{ShaderCode, Span, Stage};

const FORMATS: &[&str] = &[
    "GLSL",
    "HLSL",
    "WGSL",
    "SPIRV-ASM",
    "SPIRV-HEX",
    "SPIRV-BIN",
];

impl Parser<'_> {
    pub(super) fn virtual_file(&mut self, start: &Span) -> Result<()> {
        let path = self.virtual_files.read_new_name(&mut self.words)?;
        let lines = self.lines_to_end(start)?;
        let text = self.words.text(lines.clone());
        self.program
            .virtual_files
            .push((path.to_owned(), text.to_owned()));
        self.virtual_files.define(path, lines);
        Ok(())
    }

    pub(super) fn shader(&mut self, start: &Span) -> Result<()> {
        let stage = Stage::from_name(self.choose(&["compute", "vertex", "fragment", "multi"])?);
        let name = self.shaders.read_new_name(&mut self.words)?;
        let shader = if stage == Some(Stage::Vertex) && self.words.eat("PASSTHROUGH") {
            self.program
                .add_shader(ShaderCode::Passthrough, stage, None)
        } else {
            let format = self.choose(FORMATS)?;
            let env = self.target_env()?;
            let code = self.shader_code(format, start)?;
            self.program.add_shader(code, stage, env)
        };
        self.shaders.define(name, shader);
        Ok(())
    }

    fn target_env(&mut self) -> Result<Option<TargetEnv>> {
        if !self.words.eat("TARGET_ENV") {
            return Ok(None);
        }
        let name = self.words.name("a target environment")?;
        let env = name
            .parse()
            .map_err(|reason: String| self.words.error(reason))?;
        Ok(Some(env))
    }

    /// A file's name, a virtual file's name, or the lines up to `END`.
    fn shader_code(&mut self, format: &str, start: &Span) -> Result<ShaderCode> {
        let is_hex = format == "SPIRV-HEX";
        let language = match format {
            "GLSL" => Language::Glsl,
            "HLSL" => Language::Hlsl,
            "WGSL" => Language::Wgsl,
            _ => Language::Assembly,
        };
        if self.words.eat("FILE") {
            let path = self.words.name("a file's name")?.into();
            return Ok(if is_hex {
                ShaderCode::HexFile(path)
            } else {
                ShaderCode::File(language, path)
            });
        }
        if format == "SPIRV-BIN" {
            return Err(self
                .words
                .error("a `SPIRV-BIN` shader must come from a `FILE`"));
        }
        let lines = if self.words.eat("VIRTUAL_FILE") {
            self.virtual_files.read(&mut self.words)?
        } else {
            self.lines_to_end(start)?
        };
        if is_hex {
            self.words.hex_module(lines).map(ShaderCode::Binary)
        } else {
            Ok(ShaderCode::Inline(language, lines))
        }
    }
}
