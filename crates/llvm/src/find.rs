//! Chooses the file to load: `SPIRULA_LLVM`, or else the newest among the system's and the Rust toolchains'.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use spirula_binary::{Diagnostic, Result};

pub(crate) const OLDEST: u32 = 15;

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
pub(crate) fn missing(message: String) -> Diagnostic {
    Diagnostic::usage("no-llvm", message).help(format!(
        "install LLVM {OLDEST} or later (such as Debian's `libllvm19` or Homebrew's `llvm`), or set SPIRULA_LLVM to the library's path"
    ))
}

/// The libLLVM that [`Library::get`](crate::Library::get) loads. This only looks at files' names.
pub fn find() -> Result<&'static Path> {
    static FOUND: OnceLock<Result<PathBuf>> = OnceLock::new();
    let search = || match env::var_os("SPIRULA_LLVM")
        .filter(|path| !path.is_empty())
        .map(PathBuf::from)
    {
        Some(file) if file.is_file() => Ok(file),
        Some(path) => newest([path.clone()]).ok_or_else(|| {
            missing(format!(
                "SPIRULA_LLVM is `{}`, where there is no libLLVM",
                path.display()
            ))
        }),
        None => newest(folders())
            .ok_or_else(|| missing(format!("no libLLVM of version {OLDEST} or later was found"))),
    };
    FOUND
        .get_or_init(search)
        .as_deref()
        .map_err(Diagnostic::clone)
}

fn entries(folder: &Path) -> impl Iterator<Item = std::fs::DirEntry> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten()
}

fn folders() -> Vec<PathBuf> {
    let variable = |name: &str| env::var_os(name).map(PathBuf::from);
    let search_path = env::var_os(if cfg!(windows) {
        "PATH"
    } else {
        "LD_LIBRARY_PATH"
    })
    .unwrap_or_default();
    let mut folders =
        Vec::from_iter(env::split_paths(&search_path).filter(|folder| folder.is_absolute()));
    folders.extend(SYSTEM_FOLDERS.iter().map(PathBuf::from));
    folders.push(format!("/usr/lib/{}-linux-gnu", env::consts::ARCH).into());
    folders.extend(variable("CONDA_PREFIX").map(|prefix| prefix.join("lib")));
    folders.extend(variable("ProgramFiles").map(|programs| programs.join("LLVM/bin")));
    let rustup = variable("RUSTUP_HOME").or_else(|| Some(env::home_dir()?.join(".rustup")));
    folders.extend(
        rustup
            .iter()
            .flat_map(|home| entries(&home.join("toolchains")))
            .map(|it| it.path().join("lib")),
    );
    folders
}

/// The major version in a library's name. One that states none is taken for the oldest, until it is loaded.
fn version(name: &str) -> Option<u32> {
    let rest = name
        .strip_prefix("libLLVM")
        .or_else(|| name.strip_prefix("LLVM-C"))?;
    let is_library = rest.starts_with(['.', '-'])
        && [".so", ".dylib", ".dll"]
            .iter()
            .any(|suffix| rest.contains(suffix));
    let number = rest
        .split(|it: char| !it.is_ascii_digit())
        .find_map(|digits| digits.parse().ok());
    is_library.then_some(number.unwrap_or(OLDEST))
}

fn newest(folders: impl IntoIterator<Item = PathBuf>) -> Option<PathBuf> {
    let files = folders.into_iter().flat_map(|folder| entries(&folder));
    let named = files.filter_map(|file| Some((version(file.file_name().to_str()?)?, file.path())));
    let usable = named.filter(|(version, path)| {
        *version >= OLDEST && path.metadata().is_ok_and(|it| it.len() >= SMALLEST_LIBRARY)
    });
    usable.max().map(|(_, path)| path)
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
