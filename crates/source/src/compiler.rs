//! GLSL, HLSL, Slang and OpenCL C, through the first of the usual compilers that is on `PATH`.
//!
//! Each is asked for debug lines and for no optimisation, so that every access stays where the source has it. A file
//! of plain UTF-8 is compiled where it lies. Other text goes through a temporary copy, whose name is then replaced, in
//! the module and in messages, by the one that the user knows.

use std::ffi::OsString;
use std::fs;
use std::io::ErrorKind;
use std::path::{Component, Path};
use std::process::{Command, Stdio};

use spirula_binary::{Binary, Diagnostic, Location, Result, Writer, view};
use spirula_spec::{Api, ExecutionModel, Op, TargetEnv, Version};

use crate::{Language, Options, llvm};
use spirula_data::file;

/// How many lines of a compiler's complaints are kept.
const MAX_MESSAGES: usize = 12;

#[derive(Clone, Copy)]
enum Dialect {
    Glslang,
    Glslc,
    Dxc,
    Slang,
    Clang,
}

/// The programs for a language, the preferred one first.
fn compilers(language: Language) -> &'static [(&'static str, Dialect)] {
    const GLSLANG: (&str, Dialect) = ("glslang", Dialect::Glslang);
    const VALIDATOR: (&str, Dialect) = ("glslangValidator", Dialect::Glslang);
    match language {
        Language::Slang => &[("slangc", Dialect::Slang)],
        Language::OpenCl => &[("clang", Dialect::Clang)],
        Language::Hlsl => &[("dxc", Dialect::Dxc), GLSLANG, VALIDATOR],
        _ => &[GLSLANG, VALIDATOR, ("glslc", Dialect::Glslc)],
    }
}

impl Dialect {
    /// The names that a program may have. Debian and others put clang's version after its name.
    fn names(self, program: &str) -> impl Iterator<Item = String> {
        let versions = (15..30).rev().filter(move |_| matches!(self, Self::Clang));
        [program.to_owned()]
            .into_iter()
            .chain(versions.map(move |version| format!("{program}-{version}")))
    }

    /// Everything but the files, `-D` and `-I`, which all of them spell alike.
    fn flags(self, language: Language, stage: &str, options: &Options) -> Vec<String> {
        let env = options.compiled_env();
        let vulkan = format!("vulkan{}", vulkan_version(env));
        let spirv = env.spirv;
        let entry = options.entry.as_deref().unwrap_or("main");
        let (profile, long) = match stage {
            "vert" => ("vs", "vertex"),
            "frag" => ("ps", "fragment"),
            _ => ("cs", "compute"),
        };
        let (flags, last) = match self {
            Self::Glslang if language == Language::Hlsl => (
                format!(
                    "-V -D -g --target-env {vulkan} --target-env spirv{spirv} -S {stage} --hlsl-iomap -e"
                ),
                entry,
            ),
            Self::Glslang => (
                format!("-V -g --target-env {vulkan} --target-env spirv{spirv} -S {stage}"),
                "-P#extension GL_GOOGLE_include_directive : enable\n",
            ),
            Self::Glslc => (
                format!(
                    "-g -O0 --target-env={vulkan} --target-spv=spv{spirv} -fshader-stage={stage} -x"
                ),
                "glsl",
            ),
            Self::Dxc => {
                let env = if spirv == Version::new(1, 4) {
                    "vulkan1.1spirv1.4"
                } else {
                    &vulkan
                };
                (
                    format!(
                        "-spirv -T {profile}_6_6 -O0 -fspv-debug=line -fspv-target-env={env} -E"
                    ),
                    entry,
                )
            }
            Self::Clang => {
                // An `inline` function of C99 has no body unless it is inlined.
                let debug =
                    "-gdwarf-5 -gembed-source -fdebug-compilation-dir=. -fno-discard-value-names";
                (
                    format!(
                        "-target spir64 -cl-std=CL3.0 -O0 -fgnu89-inline {debug} -emit-llvm -c -x"
                    ),
                    "cl",
                )
            }
            Self::Slang => {
                let flags = format!(
                    "-target spirv -profile spirv_1_{} -g -O0 -fvk-use-entrypoint-name",
                    spirv.minor
                );
                options
                    .entry
                    .as_deref()
                    .map_or((flags.clone(), ""), |entry| {
                        (format!("{flags} -stage {long} -entry"), entry)
                    })
            }
        };
        flags
            .split(' ')
            .chain([last])
            .filter(|flag| !flag.is_empty())
            .map(String::from)
            .collect()
    }
}

/// The Vulkan of `env`, or else the first that takes its SPIR-V.
fn vulkan_version(env: TargetEnv) -> Version {
    let mut vulkans = [&env]
        .into_iter()
        .chain(TargetEnv::ALL)
        .filter(|one| one.api == Api::Vulkan);
    vulkans
        .find(|vulkan| vulkan.spirv >= env.spirv)
        .map_or(Version::new(1, 3), |vulkan| vulkan.api_version)
}

pub(crate) fn compile(
    text: &str,
    path: &Path,
    language: Language,
    options: &Options,
) -> Result<Vec<u32>> {
    let io = |error| {
        Diagnostic::usage(
            "io",
            format!("cannot write a temporary file for the compiler: {error}"),
        )
    };
    let scratch = tempfile::tempdir().map_err(io)?;
    let folder = scratch.path().join("source");
    let output = scratch.path().join("module.spv");
    let in_place = path.is_file() && fs::read(path).is_ok_and(|bytes| bytes == text.as_bytes());
    // The dot keeps a name that starts with a dash from passing for a flag.
    let input = if in_place {
        Path::new(".").join(path)
    } else {
        folder.join(format!("shader.{}", language.extension()))
    };
    let files = options
        .virtual_files
        .iter()
        .map(|(name, text)| (Path::new(name), text.as_str()));
    let files = files.filter(|(name, _)| {
        name.components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
    });
    for (file, text) in files
        .map(|(name, text)| (folder.join(name), text))
        .chain((!in_place).then(|| (input.clone(), text)))
    {
        fs::create_dir_all(file.parent().unwrap_or(&folder))
            .and_then(|()| fs::write(&file, text))
            .map_err(io)?;
    }
    let mut common = Vec::from_iter(
        options
            .defines
            .iter()
            .map(|define| OsString::from(format!("-D{define}"))),
    );
    let own = path
        .parent()
        .filter(|own| !own.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    for folder in [&*folder, own]
        .into_iter()
        .chain(options.includes.iter().map(|folder| &**folder))
    {
        common.push(OsString::from_iter(["-I".as_ref(), folder.as_os_str()]));
    }

    // clang declares Intel's sub-group functions only in its full header, which is slow to read.
    if language == Language::OpenCl && text.contains("intel_sub") {
        common.extend(["-include", "opencl-c.h"].map(OsString::from));
    }

    let given = input.display().to_string();
    let known = path.display().to_string();
    let hidden = format!("{}{}", folder.display(), std::path::MAIN_SEPARATOR);
    let rename = |text: &str| text.replace(&given, &known).replace(&hidden, "");
    let named = |&(program, dialect): &(&'static str, Dialect)| {
        dialect.names(program).map(move |name| (name, dialect))
    };
    for (program, dialect) in compilers(language).iter().flat_map(named) {
        let mut command = Command::new(&program);
        command
            .args(dialect.flags(language, stage(path, options), options))
            .args(&common)
            .arg(&input);
        command
            .arg(if matches!(dialect, Dialect::Dxc) {
                "-Fo"
            } else {
                "-o"
            })
            .arg(&output);
        let result = match command.stdin(Stdio::null()).output() {
            Err(error) if error.kind() == ErrorKind::NotFound => continue,
            result => result.map_err(|error| {
                Diagnostic::usage("no-compiler", format!("cannot run `{program}`: {error}"))
            })?,
        };
        let said = rename(&file::text(&[result.stdout, result.stderr].concat()));
        if !result.status.success() || !output.exists() {
            return Err(complaint(&program, &said, &known, text));
        }
        // glslang only warns of this, and makes up a function that does nothing.
        if said.contains("Entry point not found") {
            let entry = options.entry.as_deref().unwrap_or("main");
            let error = Diagnostic::usage(
                "no-entry-point",
                format!("`{known}` has no function `{entry}`"),
            );
            return Err(error.help("name the entry point with `--entry NAME`"));
        }
        let bytes = file::read(&output)?;
        let binary = match dialect {
            Dialect::Clang => Binary::from_words(
                llvm::translate(&bytes, options).map_err(|it| in_source(it, &rename))?,
            ),
            _ => Binary::from_bytes(&bytes),
        };
        return rename_strings(&binary?, &rename);
    }
    let names = Vec::from_iter(
        compilers(language)
            .iter()
            .map(|(program, _)| format!("`{program}`")),
    )
    .join(" or ");
    let error = Diagnostic::usage(
        "no-compiler",
        format!("{language} needs {names}, and none is on PATH"),
    );
    Err(error.help("install one, or compile the shader to SPIR-V yourself"))
}

/// An error in clang's output, with its line of the source first.
fn in_source(mut error: Diagnostic, rename: &dyn Fn(&str) -> String) -> Diagnostic {
    error.locations.reverse();
    for location in &mut error.locations {
        location.file = location.file.as_deref().map(rename);
    }
    error
}

/// The stage that the options give, or else a name such as `a.frag` or `a.frag.glsl`.
fn stage(path: &Path, options: &Options) -> &'static str {
    match options.stage {
        Some(ExecutionModel::Vertex) => return "vert",
        Some(ExecutionModel::Fragment) => return "frag",
        _ => {}
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    crate::shader::STAGES
        .iter()
        .find(|&stage| name.split('.').skip(1).any(|part| part == *stage))
        .unwrap_or(&"comp")
}

fn rename_strings(binary: &Binary<'_>, rename: &dyn Fn(&str) -> String) -> Result<Vec<u32>> {
    let mut writer = Writer::new(binary.header());
    for inst in binary.instructions() {
        let inst = inst?;
        match inst.view::<view::String>() {
            Some(string) => writer.push(
                Op::String,
                &(string.result, rename(&string.string.to_str()).as_str()),
            )?,
            None => writer.push(inst.op(), &&inst.words()[1..])?,
        }
    }
    Ok(writer.finish())
}

/// The compiler's first error with its place, and its other errors as notes.
fn complaint(program: &str, said: &str, name: &str, text: &str) -> Diagnostic {
    let is_noise = |line: &str| {
        [
            "compilation terminated",
            "compilation errors",
            "Missing entry point: Each",
        ]
        .iter()
        .any(|noise| line.contains(noise))
    };
    let errors = said
        .lines()
        .filter(|line| line.to_lowercase().contains("error"));
    let mut placed = errors
        .filter_map(place)
        .filter(|(_, message)| !is_noise(message));
    let Some((mut location, message)) = placed.next() else {
        let lines = said
            .lines()
            .filter(|&line| !line.trim().is_empty() && line != name)
            .take(MAX_MESSAGES);
        return lines.fold(
            Diagnostic::error("compile", format!("`{program}` could not compile `{name}`")),
            Diagnostic::note,
        );
    };
    let file = location.file.clone().unwrap_or_default();
    let source = if file == name {
        text.to_owned()
    } else {
        file::text(&file::read(file.as_ref()).unwrap_or_default()).into()
    };
    location.source_line = source
        .lines()
        .nth(location.line.unwrap_or(1) as usize - 1)
        .map(String::from);
    placed.take(MAX_MESSAGES).fold(
        Diagnostic::error("compile", message).at(location),
        |error, (other, message)| {
            error.note(format!(
                "also at {}:{}: {message}",
                other.file.unwrap_or_default(),
                other.line.unwrap_or(1)
            ))
        },
    )
}

/// Reads `ERROR: FILE:LINE: TEXT`, `FILE:LINE:COLUMN: error: TEXT` or `FILE(LINE): error CODE: TEXT`.
fn place(line: &str) -> Option<(Location, &str)> {
    let (place, message) = line.trim_start_matches("ERROR: ").split_once(": ")?;
    let number = |text| {
        str::rsplit_once(text, [':', '('])
            .and_then(|(rest, n)| Some((rest, n.parse().ok().filter(|&n| n > 0)?)))
    };
    let (rest, last) = number(place.trim_end_matches(')'))?;
    let (file, line, column) =
        number(rest).map_or((rest, last, None), |(file, line)| (file, line, Some(last)));
    let mut location = Location::default().in_file(file);
    (location.line, location.column) = (Some(line), column);
    let message = message
        .split_once(": ")
        .filter(|(kind, _)| kind.contains("error"))
        .map_or(message, |(_, rest)| rest);
    Some((location, message.trim().trim_start_matches("'' : ").trim()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_compilers_places_are_read() {
        let read = |line| {
            super::place(line)
                .map(|(at, text)| (at.file.unwrap(), at.line.unwrap(), at.column, text))
        };
        assert_eq!(
            read("ERROR: C:\\a.comp:3: 'x' : unknown"),
            Some(("C:\\a.comp".into(), 3, None, "'x' : unknown"))
        );
        assert_eq!(
            read("a.hlsl:3:7: error: no `x`"),
            Some(("a.hlsl".into(), 3, Some(7), "no `x`"))
        );
        assert_eq!(
            read("a.slang(3): error 30015: no `x`"),
            Some(("a.slang".into(), 3, None, "no `x`"))
        );
        assert_eq!(
            read("ERROR: 2 compilation errors.  No code generated."),
            None
        );
    }
}
