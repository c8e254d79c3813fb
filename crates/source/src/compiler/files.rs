//! The files that a compiler reads and writes.
//!
//! A file of plain UTF-8 is compiled where it lies. Other text goes through a temporary copy, whose
//! name is then replaced, in the module and in messages, by the one that the user knows.

use std::path::{Component, MAIN_SEPARATOR, Path, PathBuf};
use std::{fs, io};

use spirula_binary::{Diagnostic, Result};
use tempfile::TempDir;

use super::Job;

/// The temporary files are removed when this is dropped.
pub(super) struct Files {
    /// What the compiler reads.
    pub input: PathBuf,
    /// Where it writes the module.
    pub output: PathBuf,
    /// What the user calls the shader.
    user_path: PathBuf,
    /// The folder that the user's shader is in, or would be in.
    user_folder: PathBuf,
    /// Holds the shader's copy and the virtual files.
    copies: PathBuf,
    _scratch: TempDir,
}

impl Files {
    pub fn new(job: &Job<'_>) -> Result<Self> {
        Self::create(job).map_err(|error| {
            let message = format!("cannot write a temporary file for the compiler: {error}");
            Diagnostic::usage("io", message)
        })
    }

    fn create(job: &Job<'_>) -> io::Result<Self> {
        let scratch = tempfile::tempdir()?;
        let copies = scratch.path().join("source");
        for (name, text) in &job.options.virtual_files {
            if stays_inside(Path::new(name)) {
                write_with_folders(&copies.join(name), text)?;
            }
        }

        let path = job.path;
        let is_on_disk =
            path.is_file() && fs::read(path).is_ok_and(|bytes| bytes == job.text.as_bytes());
        let input = if is_on_disk {
            // The dot keeps a name that starts with a dash from passing for a flag.
            Path::new(".").join(path)
        } else {
            let copy = copies.join(format!("shader.{}", job.language.extension()));
            write_with_folders(&copy, job.text)?;
            copy
        };
        let parent = path.parent().filter(|&parent| parent != Path::new(""));
        Ok(Self {
            input,
            output: scratch.path().join("module.spv"),
            user_path: path.into(),
            user_folder: parent.unwrap_or(Path::new(".")).into(),
            copies,
            _scratch: scratch,
        })
    }

    /// Where `#include` looks before the folders that the user has named.
    pub fn include_folders(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.copies, &self.user_folder].into_iter()
    }

    /// `text`, with each name that the compiler was given for a file replaced by the user's.
    pub fn restore_names(&self, text: &str) -> String {
        let input = self.input.display().to_string();
        let copies = format!("{}{MAIN_SEPARATOR}", self.copies.display());
        text.replace(&input, &self.user_path.display().to_string())
            .replace(&copies, "")
    }
}

/// Whether a path is relative and has no `..`, so that it cannot lead out of a folder.
fn stays_inside(path: &Path) -> bool {
    path.components()
        .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

fn write_with_folders(path: &Path, text: &str) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    fs::write(path, text)
}
