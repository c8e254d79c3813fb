//! Compiles LLVM IR, given as text, to code in this process.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr::null_mut;

use spirula_binary::{Diagnostic, Result};

use crate::Library;
use crate::api::Ref;
use crate::exit::step;

const OPTIMISE_BY_DEFAULT: c_int = 2;
const POSITION_INDEPENDENT: c_int = 2;
const SMALL_CODE_MODEL: c_int = 3;
const ASSEMBLY_FILE: c_int = 0;
const OBJECT_FILE: c_int = 1;
pub(crate) const RETURN_STATUS: c_int = 2;

/// What to compile for, and how.
#[derive(Clone, Copy, Debug)]
pub struct Target<'a> {
    /// LLVM's name for a processor that this one can stand in for; `None` for this one, with all its features.
    pub processor: Option<&'a str>,
    /// The passes to run, as `opt -passes` takes them.
    pub passes: &'a str,
}

/// Something of LLVM's, and the function that frees it.
struct Owned(Ref, unsafe extern "C" fn(Ref));

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: it was made with its own destructor, and nothing else owns it.
        step(|| unsafe { self.1(self.0) });
    }
}

/// Compiled code, which lives as long as this does.
pub struct Executable {
    library: &'static Library,
    jit: Ref,
    address: u64,
}

// SAFETY: LLVM's JIT may be used and freed on any thread, and nothing but `drop` uses it after compiling.
unsafe impl Send for Executable {}
// SAFETY: as above.
unsafe impl Sync for Executable {}

impl Executable {
    /// The address of its entry function.
    pub fn address(&self) -> usize {
        self.address as usize
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        // SAFETY: the JIT is this value's alone.
        step(|| {
            _ = unsafe {
                self.library
                    .check((self.library.api.LLVMOrcDisposeLLJIT)(self.jit))
            }
        });
    }
}

fn failure(message: String) -> Diagnostic {
    Diagnostic::unsupported(format!("LLVM could not compile the shader: {message}"))
}

fn c_string(text: String) -> Result<CString> {
    CString::new(text).map_err(|error| failure(error.to_string()))
}

impl Library {
    /// # Safety
    ///
    /// `error` is null or an `LLVMErrorRef` that the caller owns.
    unsafe fn check(&self, error: Ref) -> Result<()> {
        if error.is_null() {
            return Ok(());
        }
        // SAFETY: the caller promised.
        unsafe {
            let message = (self.api.LLVMGetErrorMessage)(error);
            let text = CStr::from_ptr(message).to_string_lossy().into_owned();
            (self.api.LLVMDisposeErrorMessage)(message);
            Err(failure(text))
        }
    }

    /// Calls a function that returns non-zero on failure, and gives a message through its last parameter.
    fn attempt(&self, call: impl FnOnce(*mut *mut c_char) -> c_int) -> Result<()> {
        let mut message = null_mut();
        let failed = step(|| call(&raw mut message)) != 0;
        // SAFETY: such a message is the caller's to free.
        let message = unsafe { self.take_message(message) };
        if failed {
            Err(failure(message))
        } else {
            Ok(())
        }
    }

    fn new_executable(&'static self) -> Result<Executable> {
        let mut jit = null_mut();
        // SAFETY: a null builder asks for the defaults.
        step(|| unsafe { self.check((self.api.LLVMOrcCreateLLJIT)(&raw mut jit, null_mut())) })?;
        Ok(Executable {
            library: self,
            jit,
            address: 0,
        })
    }

    /// Returns a memory buffer, which the caller owns.
    fn emit(
        &self,
        executable: &Executable,
        ir: &str,
        target: Target<'_>,
        file_type: c_int,
    ) -> Result<Ref> {
        let api = &self.api;
        let mut module = null_mut();
        let mut backend = null_mut();
        let mut output = null_mut();
        // SAFETY: each reference comes from an earlier call that succeeded, and is used before its owner is dropped. The
        // parser takes the buffer, and the context owns the module.
        unsafe {
            let triple = (api.LLVMOrcLLJITGetTripleString)(executable.jit);
            // An old LLVM calls a new processor "generic", so the features go with the name.
            let host = || {
                (
                    self.take_message((api.LLVMGetHostCPUName)()),
                    self.take_message((api.LLVMGetHostCPUFeatures)()),
                )
            };
            let (name, features) = target
                .processor
                .map_or_else(|| step(host), |name| (name.into(), String::new()));
            let name = c_string(name)?;
            let features = c_string(features)?;
            let passes = c_string(target.passes.into())?;
            self.attempt(|message| {
                (api.LLVMGetTargetFromTriple)(triple, &raw mut backend, message)
            })?;
            let level = OPTIMISE_BY_DEFAULT;
            let relocation = POSITION_INDEPENDENT;
            let model = SMALL_CODE_MODEL;
            let machine = step(|| {
                (api.LLVMCreateTargetMachine)(
                    backend,
                    triple,
                    name.as_ptr(),
                    features.as_ptr(),
                    level,
                    relocation,
                    model,
                )
            });
            let machine = Owned(machine, api.LLVMDisposeTargetMachine);
            let context = Owned(step(|| (api.LLVMContextCreate)()), api.LLVMContextDispose);
            self.attempt(|message| {
                let text = (api.LLVMCreateMemoryBufferWithMemoryRangeCopy)(
                    ir.as_ptr().cast(),
                    ir.len(),
                    c"shader".as_ptr(),
                );
                (api.LLVMParseIRInContext)(context.0, text, &raw mut module, message)
            })?;
            self.attempt(|message| (api.LLVMVerifyModule)(module, RETURN_STATUS, message))?;
            let layout = Owned(
                step(|| (api.LLVMCreateTargetDataLayout)(machine.0)),
                api.LLVMDisposeTargetData,
            );
            let options = Owned(
                step(|| (api.LLVMCreatePassBuilderOptions)()),
                api.LLVMDisposePassBuilderOptions,
            );
            step(|| {
                (api.LLVMSetTarget)(module, triple);
                (api.LLVMSetModuleDataLayout)(module, layout.0);
                self.check((api.LLVMRunPasses)(
                    module,
                    passes.as_ptr(),
                    machine.0,
                    options.0,
                ))
            })?;
            self.attempt(|message| {
                (api.LLVMTargetMachineEmitToMemoryBuffer)(
                    machine.0,
                    module,
                    file_type,
                    message,
                    &raw mut output,
                )
            })?;
        }
        Ok(output)
    }

    /// Compiles a module that refers to nothing outside itself, and finds the function `entry` in it.
    pub fn compile(
        &'static self,
        ir: &str,
        target: Target<'_>,
        entry: &CStr,
    ) -> Result<Executable> {
        let api = &self.api;
        let mut executable = self.new_executable()?;
        let object = self.emit(&executable, ir, target, OBJECT_FILE)?;
        let jit = executable.jit;
        // SAFETY: the JIT is alive, and takes the object's buffer.
        step(|| unsafe {
            self.check((api.LLVMOrcLLJITAddObjectFile)(
                jit,
                (api.LLVMOrcLLJITGetMainJITDylib)(jit),
                object,
            ))?;
            self.check((api.LLVMOrcLLJITLookup)(
                jit,
                &raw mut executable.address,
                entry.as_ptr(),
            ))
        })?;
        Ok(executable)
    }

    /// The same code as assembly, for tuning.
    pub fn assembly(&'static self, ir: &str, target: Target<'_>) -> Result<String> {
        let api = &self.api;
        let buffer = Owned(
            self.emit(&self.new_executable()?, ir, target, ASSEMBLY_FILE)?,
            api.LLVMDisposeMemoryBuffer,
        );
        // SAFETY: the buffer has that many bytes, and outlives the slice.
        let bytes = unsafe {
            std::slice::from_raw_parts(
                (api.LLVMGetBufferStart)(buffer.0).cast(),
                (api.LLVMGetBufferSize)(buffer.0),
            )
        };
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }
}
