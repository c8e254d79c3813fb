//! LLVM IR, which the translator turns into a module of kernels.

use spirula_binary::Result;

use crate::Options;

/// Whether `bytes` start as LLVM's bitcode does.
#[cfg(feature = "llvm")]
pub(crate) use spirula_llvm::translate::is_bitcode;

#[cfg(not(feature = "llvm"))]
pub(crate) fn is_bitcode(_: &[u8]) -> bool {
    false
}

#[cfg(feature = "llvm")]
pub(crate) fn translate(ir: &[u8], options: &Options) -> Result<Vec<u32>> {
    spirula_llvm::translate::from_llvm(ir, options.target_env.unwrap_or_default())
}

#[cfg(not(feature = "llvm"))]
pub(crate) fn translate(_: &[u8], _: &Options) -> Result<Vec<u32>> {
    Err(spirula_binary::Diagnostic::unsupported("LLVM IR and OpenCL C need the feature `llvm`, which this build lacks"))
}
