//! Versions, and the target environments that `--target-env` names.

use std::fmt;
use std::str::FromStr;

/// A version of SPIR-V or of a client API.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Version {
    /// The number before the dot.
    pub major: u8,
    /// The number after the dot.
    pub minor: u8,
}

impl Version {
    /// The newest version of SPIR-V that spirula knows.
    pub const LATEST: Self = Self::new(1, 6);

    /// The version `major.minor`.
    pub const fn new(major: u8, minor: u8) -> Self {
        Self { major, minor }
    }

    /// The version in a module's second word.
    pub const fn from_word(word: u32) -> Self {
        Self::new((word >> 16) as u8, (word >> 8) as u8)
    }

    /// The version as a module's second word.
    pub const fn word(self) -> u32 {
        (self.major as u32) << 16 | (self.minor as u32) << 8
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// The client whose rules apply on top of SPIR-V's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Api {
    /// None: only the SPIR-V specification.
    Universal,
    /// Vulkan.
    Vulkan,
    /// OpenCL's full profile.
    OpenCl,
    /// OpenCL's embedded profile.
    OpenClEmbedded,
    /// OpenGL.
    OpenGl,
}

/// A client API at one version, and the newest SPIR-V that it takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct TargetEnv {
    /// The name that `--target-env` knows it by.
    pub name: &'static str,
    /// The client.
    pub api: Api,
    /// The client's version.
    pub api_version: Version,
    /// The newest SPIR-V version.
    pub spirv: Version,
}

/// The environment of `api` at version `major.minor`, which takes SPIR-V up to 1.`spirv_minor`.
const fn env(name: &'static str, api: Api, major: u8, minor: u8, spirv_minor: u8) -> TargetEnv {
    TargetEnv {
        name,
        api,
        api_version: Version::new(major, minor),
        spirv: Version::new(1, spirv_minor),
    }
}

impl TargetEnv {
    /// Every environment, the universal ones first.
    pub const ALL: &[Self] = &[
        env("spv1.0", Api::Universal, 1, 0, 0),
        env("spv1.1", Api::Universal, 1, 1, 1),
        env("spv1.2", Api::Universal, 1, 2, 2),
        env("spv1.3", Api::Universal, 1, 3, 3),
        env("spv1.4", Api::Universal, 1, 4, 4),
        env("spv1.5", Api::Universal, 1, 5, 5),
        env("spv1.6", Api::Universal, 1, 6, 6),
        env("vulkan1.0", Api::Vulkan, 1, 0, 0),
        env("vulkan1.1", Api::Vulkan, 1, 1, 3),
        env("vulkan1.1spv1.4", Api::Vulkan, 1, 1, 4),
        env("vulkan1.2", Api::Vulkan, 1, 2, 5),
        env("vulkan1.3", Api::Vulkan, 1, 3, 6),
        env("vulkan1.4", Api::Vulkan, 1, 4, 6),
        env("opencl1.2", Api::OpenCl, 1, 2, 0),
        env("opencl2.0", Api::OpenCl, 2, 0, 0),
        env("opencl2.1", Api::OpenCl, 2, 1, 0),
        env("opencl2.2", Api::OpenCl, 2, 2, 2),
        env("opencl1.2embedded", Api::OpenClEmbedded, 1, 2, 0),
        env("opencl2.0embedded", Api::OpenClEmbedded, 2, 0, 0),
        env("opencl2.1embedded", Api::OpenClEmbedded, 2, 1, 0),
        env("opencl2.2embedded", Api::OpenClEmbedded, 2, 2, 2),
        env("opengl4.0", Api::OpenGl, 4, 0, 0),
        env("opengl4.1", Api::OpenGl, 4, 1, 0),
        env("opengl4.2", Api::OpenGl, 4, 2, 0),
        env("opengl4.3", Api::OpenGl, 4, 3, 0),
        env("opengl4.5", Api::OpenGl, 4, 5, 0),
    ];

    /// The environment with no client's rules for `version`, or for the nearest version that
    /// exists.
    pub fn universal(version: Version) -> Self {
        let nearest = version.clamp(Version::new(1, 0), Version::LATEST);
        Self::ALL[usize::from(nearest.minor)]
    }
}

impl Default for TargetEnv {
    fn default() -> Self {
        Self::universal(Version::LATEST)
    }
}

impl FromStr for TargetEnv {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        if let Some(&env) = Self::ALL.iter().find(|env| env.name == name) {
            return Ok(env);
        }
        let names: Vec<&str> = Self::ALL.iter().map(|env| env.name).collect();
        let choices = names.join(", ");
        Err(format!(
            "unknown target environment `{name}`; the choices are {choices}"
        ))
    }
}

impl fmt::Display for TargetEnv {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}
