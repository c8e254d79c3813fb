//! The compilers, and the flags that each is given.

use std::ops::RangeInclusive;

use spirula_spec::{Api, ExecutionModel, TargetEnv, Version};

use super::Job;
use crate::Language;
use crate::language::stage_in_name;

/// The versions that are tried after clang's name, as in `clang-19`.
const CLANG_VERSIONS: RangeInclusive<u32> = 15..=29;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Compiler {
    Glslang,
    /// glslang under its older name.
    GlslangValidator,
    Glslc,
    Dxc,
    Slang,
    Clang,
}

impl Compiler {
    /// The compilers for a language, the preferred one first.
    pub fn for_language(language: Language) -> &'static [Self] {
        match language {
            Language::Slang => &[Self::Slang],
            Language::OpenCl => &[Self::Clang],
            Language::Hlsl => &[Self::Dxc, Self::Glslang, Self::GlslangValidator],
            _ => &[Self::Glslang, Self::GlslangValidator, Self::Glslc],
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Glslang => "glslang",
            Self::GlslangValidator => "glslangValidator",
            Self::Glslc => "glslc",
            Self::Dxc => "dxc",
            Self::Slang => "slangc",
            Self::Clang => "clang",
        }
    }

    /// The names that its program may have. Debian and others put clang's version after its name.
    pub fn program_names(self) -> Vec<String> {
        let mut names = vec![self.name().to_owned()];
        if self == Self::Clang {
            names.extend(
                CLANG_VERSIONS
                    .rev()
                    .map(|version| format!("clang-{version}")),
            );
        }
        names
    }

    pub fn output_flag(self) -> &'static str {
        if self == Self::Dxc { "-Fo" } else { "-o" }
    }

    /// Everything but the files, `-D` and `-I`.
    pub fn flags(self, job: &Job<'_>) -> Vec<String> {
        let env = job.options.compiled_env();
        let target = Target {
            vulkan: vulkan_version(env),
            spirv: env.spirv,
            stage: stage(job),
        };
        match self {
            Self::Glslang | Self::GlslangValidator => glslang(job, target),
            Self::Glslc => glslc(target),
            Self::Dxc => dxc(job, target),
            Self::Slang => slang(job, target),
            Self::Clang => clang(job),
        }
    }
}

/// What a shader is compiled for.
#[derive(Clone, Copy)]
struct Target {
    vulkan: Version,
    spirv: Version,
    /// As GLSL's extensions name it, such as `frag`.
    stage: &'static str,
}

/// The flags in a line. Text of the user's may hold spaces, so it is never put in one.
fn split(line: &str) -> Vec<String> {
    line.split(' ').map(String::from).collect()
}

fn glslang(job: &Job<'_>, target: Target) -> Vec<String> {
    let Target {
        vulkan,
        spirv,
        stage,
    } = target;
    let mut flags = split(&format!(
        "-V -g --target-env vulkan{vulkan} --target-env spirv{spirv} -S {stage}"
    ));
    if job.language == Language::Hlsl {
        flags.extend(["-D", "--hlsl-iomap", "-e", job.entry()].map(String::from));
    } else {
        flags.push("-P#extension GL_GOOGLE_include_directive : enable\n".into());
    }
    flags
}

fn glslc(target: Target) -> Vec<String> {
    let Target {
        vulkan,
        spirv,
        stage,
    } = target;
    split(&format!(
        "-g -O0 --target-env=vulkan{vulkan} --target-spv=spv{spirv} -fshader-stage={stage} -x glsl"
    ))
}

fn dxc(job: &Job<'_>, target: Target) -> Vec<String> {
    let profile = match target.stage {
        "vert" => "vs_6_6",
        "frag" => "ps_6_6",
        _ => "cs_6_6",
    };
    let env = if target.spirv == Version::new(1, 4) {
        "vulkan1.1spirv1.4".to_owned()
    } else {
        format!("vulkan{}", target.vulkan)
    };
    let mut flags = split(&format!(
        "-spirv -T {profile} -O0 -fspv-debug=line -fspv-target-env={env}"
    ));
    flags.extend(["-E", job.entry()].map(String::from));
    flags
}

fn slang(job: &Job<'_>, target: Target) -> Vec<String> {
    let minor = target.spirv.minor;
    let mut flags = split(&format!(
        "-target spirv -profile spirv_1_{minor} -g -O0 -fvk-use-entrypoint-name"
    ));
    if let Some(entry) = &job.options.entry {
        let stage = match target.stage {
            "vert" => "vertex",
            "frag" => "fragment",
            _ => "compute",
        };
        flags.extend(["-stage", stage, "-entry", entry].map(String::from));
    }
    flags
}

fn clang(job: &Job<'_>) -> Vec<String> {
    let debug_information = [
        "-gdwarf-5",
        "-gembed-source",
        "-fdebug-compilation-dir=.",
        "-fno-discard-value-names",
    ];
    // By C99's rules an `inline` function has no code unless it is inlined, and `-O0` inlines none.
    let no_optimisation = ["-O0", "-fgnu89-inline"];
    let flags = clang_flags(job.text).into_iter();
    flags
        .chain(debug_information)
        .chain(no_optimisation)
        .map(String::from)
        .collect()
}

/// The flags with which clang compiles `source`, as OpenCL C 3.0, to bitcode that spirula can
/// translate. They go before the file's name, and say nothing of optimisation or debug information.
pub fn clang_flags(source: &str) -> Vec<&'static str> {
    let mut flags = vec!["-target", "spir64", "-cl-std=CL3.0"];
    flags.extend(["-emit-llvm", "-c", "-x", "cl"]);
    // clang declares Intel's sub-group functions only in its full header, which is slow to read.
    if source.contains("intel_sub") {
        flags.extend(["-include", "opencl-c.h"]);
    }
    flags
}

/// The Vulkan of `env`, or else the first that takes its SPIR-V.
fn vulkan_version(env: TargetEnv) -> Version {
    let mut candidates = [&env].into_iter().chain(TargetEnv::ALL);
    candidates
        .find(|candidate| candidate.api == Api::Vulkan && candidate.spirv >= env.spirv)
        .map_or(Version::new(1, 3), |vulkan| vulkan.api_version)
}

/// The stage that the options give, or else the file's name. Other shaders are compute shaders.
fn stage(job: &Job<'_>) -> &'static str {
    match job.options.stage {
        Some(ExecutionModel::Vertex) => "vert",
        Some(ExecutionModel::Fragment) => "frag",
        _ => stage_in_name(job.path).unwrap_or("comp"),
    }
}
