//! What an engine has to say about itself, as opposed to about the shader.

use spirula_binary::{Diagnostic, Severity};

/// Why a shader that would have become native code stays on the VM. Its results are the same.
#[derive(Clone, Debug, PartialEq)]
pub enum EngineNote {
    /// There is no usable libLLVM. That holds for every shader, so a process says it once.
    NoLlvm(Diagnostic),
    /// This shader is beyond the JIT's limits, or LLVM failed on it. Each pipeline says it once.
    NotCompiled(Diagnostic),
}

impl EngineNote {
    /// The note as a warning.
    pub fn diagnostic(&self) -> Diagnostic {
        let (Self::NoLlvm(cause) | Self::NotCompiled(cause)) = self;
        let mut warning = cause.clone();
        warning.severity = Severity::Warning;
        warning.message += ", so the shader stays on the VM";
        warning
    }
}
