//! Finds the program that helpers are started from.
#![allow(unsafe_code)]

use std::env;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::PROGRAM_VARIABLE;

static PROGRAM: OnceLock<Option<PathBuf>> = OnceLock::new();

/// Chooses the running program.
pub(super) fn use_current() {
    _ = PROGRAM.set(env::current_exe().ok());
}

/// The running program if that was chosen, or else the one that the environment names, or else the
/// one that is installed with the shared library that this code is in. An empty name means none.
pub(super) fn find() -> Option<&'static Path> {
    let search = || match env::var_os(PROGRAM_VARIABLE) {
        Some(name) if name.is_empty() => None,
        Some(name) => Some(name.into()),
        None => installed_with(&shared_library()?),
    };
    PROGRAM.get_or_init(search).as_deref()
}

/// The program in a library's own folder, or in the `bin` beside its `lib`.
fn installed_with(library: &Path) -> Option<PathBuf> {
    let folder = library.parent()?;
    let mut folders = vec![folder.to_owned()];
    if folder.ends_with("lib") {
        folders.push(folder.with_file_name("bin"));
    }
    let mut programs = folders.iter().map(|folder| folder.join("spirula"));
    programs.find(|program| program.is_file())
}

/// The file that this code was loaded from, if that is a shared library.
#[cfg(unix)]
fn shared_library() -> Option<PathBuf> {
    use std::ffi::{CStr, OsStr};
    use std::os::unix::ffi::OsStrExt;

    // SAFETY: all zeros are a valid `Dl_info`, and the name that `dladdr` gives is a C string that
    // lives as long as this code is loaded.
    let name = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let is_found = libc::dladdr((shared_library as *const ()).cast(), &raw mut info) != 0;
        (is_found && !info.dli_fname.is_null()).then(|| CStr::from_ptr(info.dli_fname))?
    };
    let path = Path::new(OsStr::from_bytes(name.to_bytes()));
    if path.extension()? != env::consts::DLL_EXTENSION {
        return None;
    }
    path.canonicalize().ok()
}

#[cfg(not(unix))]
fn shared_library() -> Option<PathBuf> {
    None
}
