//! The loaded library, and the part of its C interface that is the same in every version from 15.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::path::Path;
use std::sync::OnceLock;

use spirula_binary::{Diagnostic, Result};

use crate::exit;
use crate::find::{OLDEST, missing};

/// Any of LLVM's opaque references.
pub(crate) type Ref = *mut c_void;
type Text = *const c_char;

macro_rules! functions {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        pub(crate) struct Functions { $(pub $name: unsafe extern "C" fn($($parameter),*) $(-> $result)?),* }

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
    LLVMCreateMemoryBufferWithMemoryRange(Text, usize, Text, c_int) -> Ref;
    LLVMGetBufferStart(Ref) -> Text;
    LLVMGetBufferSize(Ref) -> usize;
    LLVMDisposeMemoryBuffer(Ref);
    LLVMParseIRInContext(Ref, Ref, *mut Ref, *mut *mut c_char) -> c_int;
    LLVMVerifyModule(Ref, c_int, *mut *mut c_char) -> c_int;
    LLVMCloneModule(Ref) -> Ref;
    LLVMStripModuleDebugInfo(Ref) -> c_int;
    LLVMPrintModuleToString(Ref) -> *mut c_char;
    LLVMWriteBitcodeToMemoryBuffer(Ref) -> Ref;
    LLVMParseCommandLineOptions(c_int, *const Text, Text);
    LLVMSetTarget(Ref, Text);
    LLVMSetModuleDataLayout(Ref, Ref);
    LLVMGetHostCPUName() -> *mut c_char;
    LLVMGetHostCPUFeatures() -> *mut c_char;
    LLVMGetTargetFromTriple(Text, *mut Ref, *mut *mut c_char) -> c_int;
    LLVMCreateTargetMachine(Ref, Text, Text, Text, c_int, c_int, c_int) -> Ref;
    LLVMDisposeTargetMachine(Ref);
    LLVMCreateTargetDataLayout(Ref) -> Ref;
    LLVMDisposeTargetData(Ref);
    LLVMCreatePassBuilderOptions() -> Ref;
    LLVMDisposePassBuilderOptions(Ref);
    LLVMRunPasses(Ref, Text, Ref, Ref) -> Ref;
    LLVMTargetMachineEmitToMemoryBuffer(Ref, Ref, c_int, *mut *mut c_char, *mut Ref) -> c_int;
    LLVMOrcCreateLLJIT(*mut Ref, Ref) -> Ref;
    LLVMOrcDisposeLLJIT(Ref) -> Ref;
    LLVMOrcLLJITGetTripleString(Ref) -> Text;
    LLVMOrcLLJITGetMainJITDylib(Ref) -> Ref;
    LLVMOrcLLJITAddObjectFile(Ref, Ref, Ref) -> Ref;
    LLVMOrcLLJITLookup(Ref, *mut u64, Text) -> Ref;
}

/// A libLLVM, which stays loaded for the life of the process.
pub struct Library {
    path: &'static Path,
    version: u32,
    pub(crate) api: Functions,
    _library: libloading::Library,
}

impl Library {
    /// Loads the one that [`find`](crate::find()) chooses, the first time.
    pub fn get() -> Result<&'static Self> {
        static LOADED: OnceLock<Result<Library>> = OnceLock::new();
        LOADED
            .get_or_init(|| Self::load(crate::find()?))
            .as_ref()
            .map_err(Diagnostic::clone)
    }

    fn load(path: &'static Path) -> Result<Self> {
        let unusable = |why: &dyn std::fmt::Display| {
            missing(format!("`{}` cannot be used: {why}", path.display()))
        };
        let architecture = if cfg!(target_arch = "aarch64") {
            "AArch64"
        } else {
            "X86"
        };
        // SAFETY: the user or the system put this library here as a libLLVM, and the signatures are those of its headers.
        unsafe {
            let library = exit::loading(|| libloading::Library::new(path))
                .map_err(|error| unusable(&error))?;
            let library = std::mem::ManuallyDrop::new(library);
            let mut version = [OLDEST, 0, 0];
            match library.get::<unsafe extern "C" fn(*mut c_uint, *mut c_uint, *mut c_uint)>(
                b"LLVMGetVersion",
            ) {
                Ok(get) => get(
                    &raw mut version[0],
                    &raw mut version[1],
                    &raw mut version[2],
                ),
                // That function came with 16, and this one with 15.
                Err(_) if library.get::<Ref>(b"LLVMContextSetOpaquePointers").is_ok() => {}
                Err(_) => {
                    return Err(unusable(&format!(
                        "it is not a libLLVM of version {OLDEST} or later"
                    )));
                }
            }
            let api = Functions::new(&library).map_err(|error| unusable(&error))?;
            #[cfg(all(target_os = "linux", target_pointer_width = "64"))]
            crate::destructors::forgo(api.LLVMContextCreate as *const c_void);
            for part in ["TargetInfo", "Target", "TargetMC", "AsmPrinter"] {
                let name = format!("LLVMInitialize{architecture}{part}");
                let start = library
                    .get::<unsafe extern "C" fn()>(name.as_bytes())
                    .map_err(|error| unusable(&error))?;
                exit::step(|| start());
            }
            Ok(Self {
                path,
                version: version[0],
                api,
                _library: std::mem::ManuallyDrop::into_inner(library),
            })
        }
    }

    /// The file.
    pub fn path(&self) -> &Path {
        self.path
    }

    /// Its major version.
    pub fn version(&self) -> u32 {
        self.version
    }

    /// A function that only some versions have.
    ///
    /// # Safety
    ///
    /// `F` is its signature.
    pub(crate) unsafe fn symbol<F: Copy>(&self, name: &str) -> Option<F> {
        // SAFETY: the caller promised, and the library is never unloaded.
        unsafe { self._library.get(name.as_bytes()) }
            .ok()
            .map(|symbol| *symbol)
    }

    /// Copies and frees a string that LLVM made.
    ///
    /// # Safety
    ///
    /// `message` is null, or is the caller's to give to `LLVMDisposeMessage`.
    pub(crate) unsafe fn take_message(&self, message: *mut c_char) -> String {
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
}
