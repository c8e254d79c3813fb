//! The folder that `test --pictures` fills, with files such as `SCRIPT-LINE-found.png`.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use spirula_binary::Result;
use spirula_script::Mismatch;

use crate::output;

pub struct PictureFolder {
    folder: PathBuf,
    /// What each script's files start with: its own name, and a number if an earlier script has
    /// that name too.
    prefixes: HashMap<PathBuf, String>,
}

impl PictureFolder {
    pub fn new(folder: &Path, scripts: &[PathBuf]) -> Result<Self> {
        fs::create_dir_all(folder).map_err(|error| output::failure(folder, error))?;
        let mut prefixes = HashMap::new();
        // These are in lower case, since some file systems do not tell the cases apart.
        let mut taken = HashSet::new();
        for script in scripts {
            let stem = match script.file_stem() {
                Some(stem) if stem != "-" => stem.to_string_lossy(),
                _ => "stdin".into(),
            };
            let mut prefix = stem.to_string();
            let mut number = 1;
            while !taken.insert(prefix.to_lowercase()) {
                number += 1;
                prefix = format!("{stem}~{number}");
            }
            prefixes.insert(script.clone(), prefix);
        }
        Ok(Self {
            folder: folder.into(),
            prefixes,
        })
    }

    /// Saves the three pictures of a failure, if it has any. Returns the path of the first.
    pub fn save(&self, script: &Path, mismatch: Mismatch<'_>) -> Result<Option<PathBuf>> {
        let Some([found, expected, difference]) = mismatch.pictures() else {
            return Ok(None);
        };
        let path = |suffix: &str| {
            let name = format!("{}-{}-{suffix}.png", self.prefixes[script], mismatch.line);
            self.folder.join(name)
        };
        output::write(&path("found"), &found.to_png())?;
        output::write(&path("expected"), &expected.to_png())?;
        output::write(&path("difference"), &difference.to_png())?;
        Ok(Some(path("found")))
    }
}
