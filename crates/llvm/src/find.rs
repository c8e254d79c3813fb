//! Chooses the file to load: the one in `SPIRULA_LLVM`, or else the newest among the system's and
//! the Rust toolchains'.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use spirula_binary::{Diagnostic, Result};

/// The oldest major version of LLVM that can be used.
pub(crate) const OLDEST: u32 = 15;

/// The environment variable with the folders that the system looks for libraries in.
const SEARCH_PATH: &str = if cfg!(windows) {
    "PATH"
} else {
    "LD_LIBRARY_PATH"
};

const SYSTEM_FOLDERS: &[&str] = &[
    "/usr/lib",
    "/usr/lib64",
    "/usr/local/lib",
    "/opt/homebrew/opt/llvm/lib",
    "/usr/local/opt/llvm/lib",
];

/// Some files with a library's name are a line of text that names the real one.
const SMALLEST_LIBRARY: u64 = 1 << 20;

/// An error that says how to get a libLLVM.
fn missing(message: String) -> Diagnostic {
    Diagnostic::usage("no-llvm", message).help(format!(
        "install LLVM {OLDEST} or later (such as Debian's `libllvm19` or Homebrew's `llvm`), or \
         set SPIRULA_LLVM to the library's path"
    ))
}

/// The error for a file that was chosen, and then could not be loaded.
pub(crate) fn unusable(path: &Path, why: &str) -> Diagnostic {
    missing(format!("`{}` cannot be used: {why}", path.display()))
}

/// The libLLVM to use. This only looks at files' names and sizes, and loads nothing.
pub fn find() -> Result<&'static Path> {
    static FOUND: OnceLock<Result<PathBuf>> = OnceLock::new();
    FOUND
        .get_or_init(search)
        .as_deref()
        .map_err(Diagnostic::clone)
}

fn search() -> Result<PathBuf> {
    let Some(chosen) = variable("SPIRULA_LLVM") else {
        let none_found = || missing(format!("no libLLVM of version {OLDEST} or later was found"));
        return newest(&folders()).ok_or_else(none_found);
    };
    if chosen.is_file() {
        return Ok(chosen);
    }
    newest(std::slice::from_ref(&chosen)).ok_or_else(|| {
        let folder = chosen.display();
        missing(format!(
            "SPIRULA_LLVM is `{folder}`, where there is no libLLVM"
        ))
    })
}

/// The path in an environment variable, unless that is unset or empty.
fn variable(name: &str) -> Option<PathBuf> {
    let value = env::var_os(name)?;
    (!value.is_empty()).then(|| value.into())
}

/// What is in a folder, or nothing if it cannot be read.
fn entries(folder: &Path) -> impl Iterator<Item = std::fs::DirEntry> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten()
}

/// The folders in which a libLLVM is looked for.
fn folders() -> Vec<PathBuf> {
    let search_path = env::var_os(SEARCH_PATH).unwrap_or_default();
    let mut folders: Vec<PathBuf> = env::split_paths(&search_path)
        .filter(|folder| folder.is_absolute())
        .collect();
    folders.extend(SYSTEM_FOLDERS.iter().map(PathBuf::from));
    folders.push(format!("/usr/lib/{}-linux-gnu", env::consts::ARCH).into());
    folders.extend(variable("CONDA_PREFIX").map(|prefix| prefix.join("lib")));
    folders.extend(variable("ProgramFiles").map(|programs| programs.join("LLVM/bin")));
    let rustup = variable("RUSTUP_HOME").or_else(|| Some(env::home_dir()?.join(".rustup")));
    if let Some(rustup) = rustup {
        let toolchains = entries(&rustup.join("toolchains"));
        folders.extend(toolchains.map(|toolchain| toolchain.path().join("lib")));
    }
    folders
}

/// The major version in a library's name. One that states none is taken for the oldest, until it
/// is loaded.
fn version(name: &str) -> Option<u32> {
    let rest = name
        .strip_prefix("libLLVM")
        .or_else(|| name.strip_prefix("LLVM-C"))?;
    let has_suffix = [".so", ".dylib", ".dll"]
        .iter()
        .any(|suffix| rest.contains(suffix));
    if !has_suffix || !rest.starts_with(['.', '-']) {
        return None;
    }
    let number = rest
        .split(|letter: char| !letter.is_ascii_digit())
        .find_map(|digits| digits.parse().ok());
    Some(number.unwrap_or(OLDEST))
}

/// The libLLVM of the highest version in any of the folders.
fn newest(folders: &[PathBuf]) -> Option<PathBuf> {
    let is_large = |path: &Path| {
        path.metadata()
            .is_ok_and(|file| file.len() >= SMALLEST_LIBRARY)
    };
    let (_, path) = folders
        .iter()
        .flat_map(|folder| entries(folder))
        .filter_map(|file| Some((version(file.file_name().to_str()?)?, file.path())))
        .filter(|(version, path)| *version >= OLDEST && is_large(path))
        .max()?;
    Some(path)
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_give_versions() {
        for (name, version) in [
            ("libLLVM-15.so.1", Some(15)),
            ("libLLVM.so.19.1", Some(19)),
            ("libLLVM.so.22.1-rust-1.95.0-stable", Some(22)),
            ("libLLVM-14.0.6.so.1", Some(14)),
            ("libLLVM.dylib", Some(15)),
            ("LLVM-C.dll", Some(15)),
            ("libLLVMSPIRVLib.so.19.1", None),
            ("libLLVMCore.a", None),
        ] {
            assert_eq!(super::version(name), version, "{name}");
        }
    }
}
