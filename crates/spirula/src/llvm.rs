//! Translation between SPIR-V's OpenCL kernels and LLVM IR.
//!
//! All but [`to_text`] load a libLLVM of version 15 or later: the one that `SPIRULA_LLVM` names, or
//! else the newest that is installed. LLVM aborts on some damaged files. If `SPIRULA_PROGRAM` names
//! the `spirula` program, LLVM runs in a process of that, and such a file is an ordinary error.
//!
//! ```
//! let kernel = r#"
//!     OpCapability Addresses
//!     OpCapability Kernel
//!     OpMemoryModel Physical64 OpenCL
//!     OpEntryPoint Kernel %main "idle"
//!     %void = OpTypeVoid
//!     %signature = OpTypeFunction %void
//!     %main = OpFunction %void None %signature
//!     %entry = OpLabel
//!     OpReturn
//!     OpFunctionEnd"#;
//! # #[cfg(feature = "toolchain")] {
//! let text = spirula::llvm::to_text(&spirula::assemble(kernel, &Default::default())?)?;
//! assert!(text.contains("define spir_kernel void @idle()"));
//! # }
//! # Ok::<(), spirula::Error>(())
//! ```

use spirula_binary::Binary;
use spirula_report::locate::Locator;
use spirula_spec::TargetEnv;
use spirula_translate as translate;

use crate::Result;

/// The choices of [`from_ir`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The environment that the module must be valid in. Hints that need a later version of SPIR-V
    /// are left out.
    pub target_env: TargetEnv,
}

/// Translates a module, and gives an error its instruction and its source line.
fn located<T>(words: &[u32], translate: fn(&Binary<'_>) -> spirula_binary::Result<T>) -> Result<T> {
    let binary = Binary::from_words(words)?;
    Ok(translate(&binary).map_err(|error| Locator::new("<module>", &binary).complete(error))?)
}

/// A module of kernels as LLVM's text.
pub fn to_text(words: &[u32]) -> Result<String> {
    located(words, translate::to_text)
}

/// A module of kernels as the bitcode of the libLLVM that is found.
pub fn to_bitcode(words: &[u32]) -> Result<Vec<u8>> {
    located(words, translate::to_bitcode)
}

/// LLVM's text or bitcode, for the target `spir` or `spir64`, as a valid module.
pub fn from_ir(ir: &[u8], options: &Options) -> Result<Vec<u32>> {
    let byte_order_mark = "\u{feff}".as_bytes();
    let ir = ir.strip_prefix(byte_order_mark).unwrap_or(ir);
    Ok(translate::from_llvm(ir, options.target_env)?)
}
