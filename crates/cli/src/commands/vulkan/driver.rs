//! Finds the driver's shared library: beside the program, or else in the user's cache, where cargo
//! builds it once.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

use spirula_binary::{Diagnostic, Result};

const PACKAGE: &str = "spirula-vulkan";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The manifest of a package that only depends on the driver, with the release profile of spirula's
/// own workspace.
const WRAPPER: &str = r#"package = { name = "driver", edition = "2024" }
lib.path = "lib.rs"
workspace = {}
profile.release = { lto = "thin", package.ash.opt-level = 0 }
[dependencies]
"#;

/// What tells the loader of a driver.
pub fn manifest(library: &Path) -> Result<String> {
    let unnamed = || {
        Diagnostic::usage(
            "io",
            format!(
                "the loader cannot be told of `{}`, which is not UTF-8",
                library.display()
            ),
        )
    };
    let driver = serde_json::json!({"library_path": library.to_str().ok_or_else(unnamed)?, "api_version": "1.2.0"});
    Ok(serde_json::json!({"file_format_version": "1.0.0", "ICD": driver}).to_string())
}

/// The path of the driver, which is built first if there is none yet.
pub fn find(shows_progress: bool) -> Result<PathBuf> {
    let name = format!("{DLL_PREFIX}spirula_vulkan{DLL_SUFFIX}");
    let found = env::current_exe().and_then(|program| {
        let folder = program.parent().unwrap_or(&program);
        let beside = [folder.join(&name), folder.with_file_name("lib").join(&name)];
        beside
            .into_iter()
            .find(|path| path.is_file())
            .map_or_else(|| cached(&program, &name, shows_progress), Ok)
    });
    found.map_err(|why| {
        let error =
            Diagnostic::usage("no-driver", format!("`{name}` is not beside the program, and cannot be built: {why}"));
        error.help(format!("run `cargo build --release -p {PACKAGE}` in spirula's source, and copy the library here"))
    })
}

fn cache_folder() -> Option<PathBuf> {
    let variable = |name: &str| {
        env::var_os(name)
            .map(PathBuf::from)
            .filter(|path| path.is_absolute())
    };
    let usual = || match env::consts::OS {
        "windows" => variable("LOCALAPPDATA"),
        "macos" => Some(env::home_dir()?.join("Library/Caches")),
        _ => Some(env::home_dir()?.join(".cache")),
    };
    Some(variable("XDG_CACHE_HOME").or_else(usual)?.join("spirula"))
}

/// Each build of the program has a driver of its own, so that installing it again never leaves a
/// stale one.
fn cached(program: &Path, name: &str, shows_progress: bool) -> io::Result<PathBuf> {
    let file = program.metadata()?;
    let mut hasher = DefaultHasher::new();
    (file.len(), file.modified()?).hash(&mut hasher);
    let cache =
        cache_folder().ok_or_else(|| io::Error::other("there is no home folder for a cache"))?;
    let folder = cache.join(format!("driver-{VERSION}-{:016x}", hasher.finish()));
    let library = folder.join(name);
    if library.is_file() {
        return Ok(library);
    }
    let at_folder = |error: io::Error| io::Error::other(format!("`{}`: {error}", folder.display()));
    let lock = fs::create_dir_all(&folder)
        .and_then(|()| fs::File::create(folder.join("lock")))
        .map_err(at_folder)?;
    // Whoever comes second waits here, and then finds it built.
    lock.lock()?;
    if !library.is_file() {
        if shows_progress {
            _ = writeln!(
                io::stderr(),
                "Building the Vulkan driver into `{}`. This happens once.",
                folder.display()
            );
        }
        let scratch = folder.join("build");
        build(&scratch, shows_progress)?;
        fs::rename(scratch.join("release").join(name), &library)?;
        _ = fs::remove_dir_all(scratch);
    }
    Ok(library)
}

/// Builds from the checkout that the program came from, or if it came from a registry, from the
/// same release.
fn build(scratch: &Path, shows_progress: bool) -> io::Result<()> {
    fs::create_dir_all(scratch)?;
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    // The project in the current folder, with its toolchain and its settings, has no say.
    cargo
        .current_dir(scratch)
        .env_remove("CARGO_BUILD_TARGET")
        .stdin(Stdio::null())
        .stdout(Stdio::null());
    cargo.args([
        "build",
        "--release",
        "--package",
        PACKAGE,
        "--target-dir",
        ".",
    ]);
    let own_source = Path::new(env!("CARGO_MANIFEST_DIR"));
    // A registry's folders are named after their packages.
    if own_source.ends_with("crates/cli") {
        let sibling = own_source.with_file_name("vulkan").join("Cargo.toml");
        if !sibling.is_file() {
            return Err(io::Error::other(format!(
                "its source is no longer at `{}`",
                sibling.display()
            )));
        }
        cargo.arg("--locked").arg("--manifest-path").arg(sibling);
    } else {
        fs::write(
            scratch.join("Cargo.toml"),
            format!("{WRAPPER}{PACKAGE} = \"={VERSION}\"\n"),
        )?;
        fs::write(scratch.join("lib.rs"), "")?;
    }
    let output = cargo
        .stderr(if shows_progress {
            Stdio::inherit()
        } else {
            Stdio::piped()
        })
        .output();
    let output = output.map_err(|error| io::Error::other(format!("cannot run cargo: {error}")))?;
    let messages = String::from_utf8_lossy(&output.stderr);
    let cause = messages
        .lines()
        .find_map(|line| line.strip_prefix("error"))
        .unwrap_or_default();
    if output.status.success() {
        Ok(())
    } else {
        Err(io::Error::other(format!("cargo failed{cause}")))
    }
}
