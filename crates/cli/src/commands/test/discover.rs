//! Finds the scripts that the command line names.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use spirula_binary::{Diagnostic, Result};
use spirula_data::file;
use spirula_script::Script;

/// Each file that `paths` names, and each script under the folders that it names. None comes twice.
pub fn scripts(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut search = Search::default();
    for root in paths {
        if root != Path::new("-") {
            root.metadata()
                .map_err(|error| file::unreadable(root, &error))?;
        }
        if !search.add(root)? {
            let root = root.display();
            let message = format!("`{root}` holds no .amber, .vkscript or .tcf file");
            return Err(Diagnostic::usage("no-scripts", message));
        }
    }
    Ok(search.scripts)
}

#[derive(Default)]
struct Search {
    scripts: Vec<PathBuf>,
    /// Canonical paths, since a link may lead in a circle, and two paths to one script.
    visited: HashSet<PathBuf>,
}

impl Search {
    /// Adds the scripts at or under `root`, depth first. Returns whether it leads to a script, or
    /// to a place that has been searched already.
    fn add(&mut self, root: &Path) -> Result<bool> {
        let mut has_found_any = false;
        let mut waiting = vec![root.to_owned()];
        while let Some(path) = waiting.pop() {
            let canonical = path.canonicalize().unwrap_or_else(|_| path.clone());
            if !self.visited.insert(canonical) {
                has_found_any = true;
            } else if path.is_dir() {
                let entries = entries(&path).map_err(|error| file::unreadable(&path, &error))?;
                waiting.extend(entries.into_iter().rev());
            } else {
                has_found_any = true;
                self.scripts.push(path);
            }
        }
        Ok(has_found_any)
    }
}

/// The scripts and the folders in a folder that are not hidden, by name.
fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        if !is_hidden && (path.is_dir() || Script::has_extension(&path)) {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}
