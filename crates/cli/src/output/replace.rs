//! A quicker way to replace a file that can be made again, on Linux.
//!
//! When a file is renamed over another, ext4 first starts writing it to the disk, in case the power fails. That takes a
//! tenth of a short run. Swapping the two names is as atomic, and leaves the file as safe as one that replaces nothing.

use std::path::Path;

/// Whether both are there, and are different files.
#[cfg(target_os = "linux")]
pub fn are_apart(a: &Path, b: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let identity = |path: &Path| {
        path.metadata()
            .ok()
            .filter(|it| it.is_file())
            .map(|it| (it.dev(), it.ino()))
    };
    identity(a).is_some_and(|a| identity(b).is_some_and(|b| a != b))
}

/// Gives each file the other's name, if the file system can.
#[cfg(target_os = "linux")]
pub fn swap(a: &Path, b: &Path) -> bool {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    renameat_with(CWD, a, CWD, b, RenameFlags::EXCHANGE).is_ok()
}

#[cfg(not(target_os = "linux"))]
pub fn are_apart(_: &Path, _: &Path) -> bool {
    false
}

#[cfg(not(target_os = "linux"))]
pub fn swap(_: &Path, _: &Path) -> bool {
    false
}
