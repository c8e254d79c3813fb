//! The loaded library, and the part of its C interface that is the same in every version from 15.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::mem::ManuallyDrop;
use std::path::Path;
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

use crate::find::OLDEST;

/// Any of LLVM's opaque references.
pub(crate) type Ref = *mut c_void;
type Text = *const c_char;
/// Where a function puts a message, which the caller must free.
type MessageOut = *mut *mut c_char;

/// `LLVMReturnStatusAction`: the verifier neither prints nor aborts.
const RETURN_STATUS: c_int = 2;

/// LLVM's name for the back end of this processor.
const BACK_END: &str = if cfg!(target_arch = "aarch64") {
    "AArch64"
} else {
    "X86"
};

macro_rules! functions {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        pub(crate) struct Functions {
            $(pub $name: unsafe extern "C" fn($($parameter),*) $(-> $result)?),*
        }

        impl Functions {
            /// # Safety
            ///
            /// `library` is a libLLVM, and is never unloaded.
            unsafe fn new(library: &libloading::Library) -> Result<Self, libloading::Error> {
                // SAFETY: the signatures are those of LLVM's headers.
                Ok(Self { $($name: *unsafe { library.get(stringify!($name).as_bytes()) }?),* })
            }
        }
    };
}

functions! {
    LLVMContextCreate() -> Ref;
    LLVMContextDispose(Ref);
    LLVMDisposeMessage(*mut c_char);
    LLVMGetErrorMessage(Ref) -> *mut c_char;
    LLVMDisposeErrorMessage(*mut c_char);
    LLVMCreateMemoryBufferWithMemoryRangeCopy(Text, usize, Text) -> Ref;
    LLVMGetBufferStart(Ref) -> Text;
    LLVMGetBufferSize(Ref) -> usize;
    LLVMDisposeMemoryBuffer(Ref);
    LLVMParseIRInContext(Ref, Ref, *mut Ref, MessageOut) -> c_int;
    LLVMVerifyModule(Ref, c_int, MessageOut) -> c_int;
    LLVMCloneModule(Ref) -> Ref;
    LLVMStripModuleDebugInfo(Ref) -> c_int;
    LLVMPrintModuleToString(Ref) -> *mut c_char;
    LLVMWriteBitcodeToMemoryBuffer(Ref) -> Ref;
    LLVMParseCommandLineOptions(c_int, *const Text, Text);
    LLVMSetTarget(Ref, Text);
    LLVMSetModuleDataLayout(Ref, Ref);
    LLVMGetHostCPUName() -> *mut c_char;
    LLVMGetHostCPUFeatures() -> *mut c_char;
    LLVMGetTargetFromTriple(Text, *mut Ref, MessageOut) -> c_int;
    LLVMCreateTargetMachine(Ref, Text, Text, Text, c_int, c_int, c_int) -> Ref;
    LLVMDisposeTargetMachine(Ref);
    LLVMCreateTargetDataLayout(Ref) -> Ref;
    LLVMDisposeTargetData(Ref);
    LLVMCreatePassBuilderOptions() -> Ref;
    LLVMDisposePassBuilderOptions(Ref);
    LLVMRunPasses(Ref, Text, Ref, Ref) -> Ref;
    LLVMTargetMachineEmitToMemoryBuffer(Ref, Ref, c_int, MessageOut, *mut Ref) -> c_int;
}

/// An object of LLVM's that is freed when this is dropped.
pub(crate) struct Owned {
    pub raw: Ref,
    dispose: unsafe extern "C" fn(Ref),
}

impl Owned {
    /// # Safety
    ///
    /// `raw` is the caller's to give to `dispose`.
    pub unsafe fn new(raw: Ref, dispose: unsafe extern "C" fn(Ref)) -> Self {
        Self { raw, dispose }
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the caller of `new` promised.
        unsafe { (self.dispose)(self.raw) }
    }
}

/// A module that has been read, and the context that owns it.
pub(crate) struct Module {
    pub raw: Ref,
    _context: Owned,
}

/// A libLLVM, which stays loaded for the life of the process.
pub(crate) struct Library {
    /// Its major version.
    pub version: u32,
    pub api: Functions,
    /// Only version 15 and 16 have this, and need it to read old modules with opaque pointers.
    set_opaque_pointers: Option<unsafe extern "C" fn(Ref, c_int)>,
}

impl Library {
    /// Loads the library in a file, or says why that cannot be used.
    pub fn load(path: &Path) -> Result<Self, String> {
        type GetVersion = unsafe extern "C" fn(*mut c_uint, *mut c_uint, *mut c_uint);
        let describe = |error: libloading::Error| error.to_string();
        // SAFETY: the user or the system put this file here as a libLLVM, and the signatures are
        // those of its headers. It is never unloaded.
        unsafe {
            let library = ManuallyDrop::new(libloading::Library::new(path).map_err(describe)?);
            let set_opaque_pointers = library.get(b"LLVMContextSetOpaquePointers");
            let set_opaque_pointers = set_opaque_pointers.ok().map(|function| *function);
            // `LLVMGetVersion` came with version 16, and `LLVMContextSetOpaquePointers` with 15.
            let mut version = OLDEST;
            if let Ok(get_version) = library.get::<GetVersion>(b"LLVMGetVersion") {
                get_version(&raw mut version, &mut 0, &mut 0);
            } else if set_opaque_pointers.is_none() {
                return Err(format!("it is not a libLLVM of version {OLDEST} or later"));
            }
            let api = Functions::new(&library).map_err(describe)?;
            for part in ["TargetInfo", "Target", "TargetMC", "AsmPrinter"] {
                let name = format!("LLVMInitialize{BACK_END}{part}");
                let initialise = library.get::<unsafe extern "C" fn()>(name.as_bytes());
                initialise.map_err(describe)?();
            }
            Ok(Self {
                version,
                api,
                set_opaque_pointers,
            })
        }
    }

    /// As [`parse`](Self::parse), but the parser neither drops debug information that it finds
    /// fault with, nor aborts on a broken module that has some. LLVM 15 lacks the option for that.
    ///
    /// The option is global, and the host may use the same library, so it is set back afterwards.
    pub fn parse_as_written(&self, input: &[u8]) -> Result<Module, String> {
        static OPTIONS: Mutex<()> = Mutex::new(());
        let _guard = OPTIONS.lock().unwrap_or_else(PoisonError::into_inner);
        self.set_option(c"-disable-auto-upgrade-debug-info=true");
        let module = self.parse(input);
        self.set_option(c"-disable-auto-upgrade-debug-info=false");
        module
    }

    fn set_option(&self, option: &'static CStr) {
        let words = [c"spirula", option].map(CStr::as_ptr);
        let count = words.len() as c_int;
        // SAFETY: there are that many strings, and they are static.
        unsafe { (self.api.LLVMParseCommandLineOptions)(count, words.as_ptr(), c"".as_ptr()) }
    }

    /// Reads a module from text or bitcode.
    pub fn parse(&self, input: &[u8]) -> Result<Module, String> {
        let api = &self.api;
        let mut raw = null_mut();
        // SAFETY: the buffer is a copy of the input, and the parser takes it.
        unsafe {
            let context = Owned::new((api.LLVMContextCreate)(), api.LLVMContextDispose);
            if let Some(set_opaque_pointers) = self.set_opaque_pointers {
                set_opaque_pointers(context.raw, 1);
            }
            let buffer = (api.LLVMCreateMemoryBufferWithMemoryRangeCopy)(
                input.as_ptr().cast(),
                input.len(),
                c"input".as_ptr(),
            );
            self.attempt(|message| {
                (api.LLVMParseIRInContext)(context.raw, buffer, &raw mut raw, message)
            })?;
            Ok(Module {
                raw,
                _context: context,
            })
        }
    }

    /// Runs LLVM's verifier.
    ///
    /// # Safety
    ///
    /// `module` is one of this library's.
    pub unsafe fn verify(&self, module: Ref) -> Result<(), String> {
        // SAFETY: the caller promised.
        unsafe {
            self.attempt(|message| (self.api.LLVMVerifyModule)(module, RETURN_STATUS, message))
        }
    }

    /// Calls a function that returns non-zero on failure, and explains through its parameter.
    ///
    /// # Safety
    ///
    /// What `call` stores there is the caller's to give to `LLVMDisposeMessage`.
    pub unsafe fn attempt(&self, call: impl FnOnce(MessageOut) -> c_int) -> Result<(), String> {
        let mut message = null_mut();
        let status = call(&raw mut message);
        // SAFETY: the caller promised.
        let message = unsafe { self.take_message(message) };
        if status == 0 { Ok(()) } else { Err(message) }
    }

    /// Copies and frees a string that LLVM made.
    ///
    /// # Safety
    ///
    /// `message` is null, or is the caller's to give to `LLVMDisposeMessage`.
    pub unsafe fn take_message(&self, message: *mut c_char) -> String {
        if message.is_null() {
            return String::new();
        }
        // SAFETY: the caller promised.
        unsafe {
            let text = CStr::from_ptr(message).to_string_lossy().into_owned();
            (self.api.LLVMDisposeMessage)(message);
            text
        }
    }

    /// Turns an `LLVMErrorRef` into a result, and frees it.
    ///
    /// # Safety
    ///
    /// `error` is null, or is the caller's.
    pub unsafe fn take_error(&self, error: Ref) -> Result<(), String> {
        if error.is_null() {
            return Ok(());
        }
        // SAFETY: the caller promised.
        unsafe {
            let message = (self.api.LLVMGetErrorMessage)(error);
            let text = CStr::from_ptr(message).to_string_lossy().into_owned();
            (self.api.LLVMDisposeErrorMessage)(message);
            Err(text)
        }
    }

    /// Copies and frees a memory buffer.
    ///
    /// # Safety
    ///
    /// `buffer` is the caller's.
    pub unsafe fn take_buffer(&self, buffer: Ref) -> Vec<u8> {
        // SAFETY: the caller promised, and the buffer has as many bytes as it says.
        unsafe {
            let buffer = Owned::new(buffer, self.api.LLVMDisposeMemoryBuffer);
            let start = (self.api.LLVMGetBufferStart)(buffer.raw);
            let size = (self.api.LLVMGetBufferSize)(buffer.raw);
            std::slice::from_raw_parts(start.cast(), size).to_vec()
        }
    }
}
