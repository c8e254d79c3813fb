//! The languages that are read as text, and how a file's language and stage are found.

use std::fmt;
use std::path::Path;

use spirula_data::file;

/// The extensions that name a stage. A file that has one as its last is GLSL.
const STAGE_EXTENSIONS: &[&str] = &[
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

impl Language {
    /// In the order in which they are tried on a text.
    pub(crate) const ALL: [Self; 7] = [
        Self::Assembly,
        Self::Wgsl,
        Self::Glsl,
        Self::Hlsl,
        Self::Slang,
        Self::Llvm,
        Self::OpenCl,
    ];

    pub(crate) fn extension(self) -> &'static str {
        match self {
            Self::Assembly => "spvasm",
            Self::Wgsl => "wgsl",
            Self::Glsl => "glsl",
            Self::Hlsl => "hlsl",
            Self::Slang => "slang",
            Self::Llvm => "ll",
            Self::OpenCl => "cl",
        }
    }

    /// Words that give the language away in a file with no known extension.
    fn telltales(self) -> &'static [&'static str] {
        match self {
            Self::Assembly => &["OpCapability"],
            Self::Wgsl => &["@compute", "@fragment", "@vertex"],
            Self::Glsl => &["#version"],
            Self::Hlsl => &["numthreads", "SV_Target"],
            Self::Slang => &["[shader("],
            Self::Llvm => &["spir_kernel", "spir_func"],
            Self::OpenCl => &["get_global_id", "get_local_id"],
        }
    }

    pub(crate) fn from_extension(path: &Path) -> Option<Self> {
        let extension = file::extension(path);
        if STAGE_EXTENSIONS.contains(&extension.as_str()) {
            return Some(Self::Glsl);
        }
        let mut all = Self::ALL.into_iter();
        all.find(|language| language.extension() == extension)
    }

    pub(crate) fn from_text(text: &str) -> Option<Self> {
        let mut all = Self::ALL.into_iter();
        all.find(|language| language.telltales().iter().any(|word| text.contains(word)))
    }
}

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Assembly => "SPIR-V assembly",
            Self::Wgsl => "WGSL",
            Self::Glsl => "GLSL",
            Self::Hlsl => "HLSL",
            Self::Slang => "Slang",
            Self::Llvm => "LLVM IR",
            Self::OpenCl => "OpenCL C",
        })
    }
}

/// The stage that a name such as `sky.frag` or `sky.frag.hlsl` has among its extensions.
pub(crate) fn stage_in_name(path: &Path) -> Option<&'static str> {
    let name = path.file_name()?.to_string_lossy();
    let extensions = || name.split('.').skip(1);
    let mut stages = STAGE_EXTENSIONS.iter().copied();
    stages.find(|&stage| extensions().any(|extension| extension == stage))
}
