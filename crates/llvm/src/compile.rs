//! Compiles IR text to an object file for this processor.
//!
//! The file is always position-independent ELF, as for Linux, so that one small loader serves every
//! system. The IR must therefore name its calling convention where the host's is another.
#![allow(unsafe_code)]

use std::env::consts::ARCH;
use std::ffi::{CString, c_int};
use std::ptr::null_mut;
use std::sync::Arc;

use spirula_binary::Diagnostic;

use crate::job::{Caller, Error, Job, Reply};
use crate::library::{Library, Owned};

// Values of the C interface's enumerations.
const DEFAULT_OPTIMISATION: c_int = 2;
const POSITION_INDEPENDENT: c_int = 2;
const SMALL_CODE_MODEL: c_int = 3;
const ASSEMBLY_FILE: c_int = 0;
const OBJECT_FILE: c_int = 1;

/// What to compile for, and how.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    /// LLVM's name for a processor that this one can stand in for, or `None` for this one with all
    /// its features.
    pub processor: Option<String>,
    /// The passes to run, as `opt -passes` takes them.
    pub passes: String,
}

/// What a compilation gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    /// An ELF object file.
    Object,
    /// The same code as text, for tuning.
    Assembly,
}

/// Compiles a module that is given as text.
pub fn compile(
    ir: String,
    target: Target,
    output: Output,
    caller: Caller<'_>,
) -> Result<Vec<u8>, Error> {
    let ir = ir.into_bytes();
    let job = Arc::new(Job::Compile { ir, target, output });
    let message = match job.run(caller)?.reply {
        Reply::Done(bytes) => return Ok(bytes),
        Reply::Rejected(said) => format!("LLVM could not compile the shader: {said}"),
        Reply::Crashed(printed) => match printed.lines().next() {
            Some(line) => format!("LLVM stopped while it compiled the shader: {line}"),
            None => "LLVM stopped while it compiled the shader".into(),
        },
    };
    Err(Error::Failed(Diagnostic::unsupported(message)))
}

fn c_string(text: &str) -> Result<CString, String> {
    CString::new(text).map_err(|error| error.to_string())
}

impl Library {
    pub(crate) fn compile(
        &self,
        ir: &[u8],
        target: &Target,
        output: Output,
    ) -> Result<Vec<u8>, String> {
        let api = &self.api;
        let triple = c_string(&format!("{ARCH}-unknown-linux-gnu"))?;
        let passes = c_string(&target.passes)?;
        let file_type = match output {
            Output::Object => OBJECT_FILE,
            Output::Assembly => ASSEMBLY_FILE,
        };
        let machine = self.target_machine(&triple, target)?;
        let module = self.parse(ir)?;
        let mut buffer = null_mut();
        // SAFETY: each reference comes from an earlier call that succeeded, and is used before its
        // owner is dropped.
        unsafe {
            self.verify(module.raw)?;
            let layout = (api.LLVMCreateTargetDataLayout)(machine.raw);
            let layout = Owned::new(layout, api.LLVMDisposeTargetData);
            (api.LLVMSetTarget)(module.raw, triple.as_ptr());
            (api.LLVMSetModuleDataLayout)(module.raw, layout.raw);

            let options = (api.LLVMCreatePassBuilderOptions)();
            let options = Owned::new(options, api.LLVMDisposePassBuilderOptions);
            let error = (api.LLVMRunPasses)(module.raw, passes.as_ptr(), machine.raw, options.raw);
            self.take_error(error)?;

            let emit = api.LLVMTargetMachineEmitToMemoryBuffer;
            self.attempt(|message| {
                emit(machine.raw, module.raw, file_type, message, &raw mut buffer)
            })?;
            Ok(self.take_buffer(buffer))
        }
    }

    fn target_machine(&self, triple: &CString, target: &Target) -> Result<Owned, String> {
        let api = &self.api;
        let mut features = Vec::new();
        if cfg!(target_arch = "aarch64") {
            // macOS and Windows keep this register for themselves.
            features.push("+reserve-x18".to_owned());
        }
        // SAFETY: the strings that LLVM returns are the caller's to free, and the back end comes
        // from a call that succeeded.
        unsafe {
            let processor = target.processor.clone().unwrap_or_else(|| {
                // An old LLVM calls a new processor "generic", so the features go with the name.
                features.push(self.take_message((api.LLVMGetHostCPUFeatures)()));
                self.take_message((api.LLVMGetHostCPUName)())
            });
            let processor = c_string(&processor)?;
            let features = c_string(&features.join(","))?;
            let mut back_end = null_mut();
            self.attempt(|message| {
                (api.LLVMGetTargetFromTriple)(triple.as_ptr(), &raw mut back_end, message)
            })?;
            let machine = (api.LLVMCreateTargetMachine)(
                back_end,
                triple.as_ptr(),
                processor.as_ptr(),
                features.as_ptr(),
                DEFAULT_OPTIMISATION,
                POSITION_INDEPENDENT,
                SMALL_CODE_MODEL,
            );
            Ok(Owned::new(machine, api.LLVMDisposeTargetMachine))
        }
    }
}
