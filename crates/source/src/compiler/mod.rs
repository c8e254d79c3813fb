//! GLSL, HLSL, Slang and OpenCL C, through the first of the usual compilers that is on `PATH`.
//!
//! Each is asked for debug lines and for no optimisation, so that every access stays where the
//! source has it.

mod files;
mod flags;
mod messages;

use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use spirula_binary::{Binary, Diagnostic, Result, Writer, view};
use spirula_data::file;
use spirula_spec::Op;

use self::files::Files;
use self::flags::Compiler;
pub use self::flags::clang_flags;
use crate::{Language, Options, llvm};

/// One shader to compile.
struct Job<'j> {
    text: &'j str,
    /// What the user calls it. There need not be such a file.
    path: &'j Path,
    language: Language,
    options: &'j Options,
}

pub(crate) fn compile(
    text: &str,
    path: &Path,
    language: Language,
    options: &Options,
) -> Result<Vec<u32>> {
    let job = Job {
        text,
        path,
        language,
        options,
    };
    let files = Files::new(&job)?;
    let compilers = Compiler::for_language(language);
    for &compiler in compilers {
        for program in compiler.program_names() {
            match job.command(compiler, &program, &files).output() {
                Ok(output) => {
                    job.check_output(&program, &output, &files)?;
                    return job.read_module(compiler, &files);
                }
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => {
                    let message = format!("cannot run `{program}`: {error}");
                    return Err(Diagnostic::usage("no-compiler", message));
                }
            }
        }
    }

    let names: Vec<String> = compilers
        .iter()
        .map(|compiler| format!("`{}`", compiler.name()))
        .collect();
    let names = names.join(" or ");
    let message = format!("{language} needs {names}, and none is on PATH");
    let help = "install one, or compile the shader to SPIR-V yourself";
    Err(Diagnostic::usage("no-compiler", message).help(help))
}

impl Job<'_> {
    fn entry(&self) -> &str {
        self.options.entry.as_deref().unwrap_or("main")
    }

    fn command(&self, compiler: Compiler, program: &str, files: &Files) -> Command {
        let mut command = Command::new(program);
        command.args(compiler.flags(self));
        // All the compilers spell these two alike.
        for define in &self.options.defines {
            command.arg(format!("-D{define}"));
        }
        for folder in files.include_folders().chain(&self.options.includes) {
            let mut flag = std::ffi::OsString::from("-I");
            flag.push(folder);
            command.arg(flag);
        }
        command.arg(&files.input);
        command.arg(compiler.output_flag()).arg(&files.output);
        command.stdin(Stdio::null());
        command
    }

    /// Fails with the compiler's complaints, unless it has made a module of the entry point.
    fn check_output(&self, program: &str, output: &Output, files: &Files) -> Result<()> {
        let name = self.path.display().to_string();
        let said = [&output.stdout[..], &output.stderr].concat();
        let said = files.restore_names(&file::text(&said));
        if !output.status.success() || !files.output.exists() {
            return Err(messages::to_diagnostic(program, &said, &name, self.text));
        }
        // glslang only warns of this, and makes up a function that does nothing.
        if said.contains("Entry point not found") {
            let message = format!("`{name}` has no function `{}`", self.entry());
            let error = Diagnostic::usage("no-entry-point", message);
            return Err(error.help("name the entry point with `--entry NAME`"));
        }
        Ok(())
    }

    fn read_module(&self, compiler: Compiler, files: &Files) -> Result<Vec<u32>> {
        let bytes = file::read(&files.output)?;
        let binary = if compiler == Compiler::Clang {
            let words = llvm::translate(&bytes, self.options);
            Binary::from_words(words.map_err(|error| at_source_line(error, files))?)?
        } else {
            Binary::from_bytes(&bytes)?
        };
        with_restored_names(&binary, files)
    }
}

/// The translator's error has its place in clang's output first, and that in the source last. The
/// user has only seen the source.
fn at_source_line(mut error: Diagnostic, files: &Files) -> Diagnostic {
    error.locations.reverse();
    for location in &mut error.locations {
        if let Some(file) = &mut location.file {
            *file = files.restore_names(file);
        }
    }
    error
}

/// A module's words, with the user's names for files in its debug information.
fn with_restored_names(binary: &Binary<'_>, files: &Files) -> Result<Vec<u32>> {
    let mut writer = Writer::new(binary.header());
    for inst in binary.instructions() {
        let inst = inst?;
        match inst.view::<view::String>() {
            Some(string) => {
                let text = files.restore_names(&string.string.to_str());
                writer.push(Op::String, &(string.result, text.as_str()))?;
            }
            None => writer.push(inst.op(), &&inst.words()[1..])?,
        }
    }
    Ok(writer.finish())
}
