//! The folder that `test --pictures` fills.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use spirula_binary::Result;
use spirula_script::Mismatch;

use crate::output;

const KINDS: [&str; 3] = ["found", "expected", "difference"];

pub struct Album {
    folder: PathBuf,
    /// What each script's files start with: its own name, and a number if an earlier script has that too.
    names: HashMap<PathBuf, String>,
}

impl Album {
    pub fn new(folder: &Path, scripts: &[PathBuf]) -> Result<Self> {
        fs::create_dir_all(folder).map_err(|error| output::failure(folder, error))?;
        let mut taken = HashSet::new();
        let names = scripts.iter().map(|script| {
            let stem = script
                .file_stem()
                .filter(|&stem| stem != "-")
                .map_or("stdin".into(), |it| it.to_string_lossy());
            let mut names = [stem.to_string()]
                .into_iter()
                .chain((2..).map(|n| format!("{stem}~{n}")));
            // Some file systems do not tell the cases apart.
            (
                script.clone(),
                names
                    .find(|name| taken.insert(name.to_lowercase()))
                    .expect("the names have no end"),
            )
        });
        Ok(Self {
            folder: folder.into(),
            names: names.collect(),
        })
    }

    /// Saves the pictures of a failure, if it has any, and says where.
    pub fn save(&self, script: &Path, mismatch: Mismatch<'_>) -> Result<Option<String>> {
        let Some(pictures) = mismatch.pictures() else {
            return Ok(None);
        };
        let paths = KINDS.map(|kind| {
            self.folder.join(format!(
                "{}-{}-{kind}.png",
                self.names[script], mismatch.line
            ))
        });
        paths
            .iter()
            .zip(pictures)
            .try_for_each(|(path, picture)| output::write(path, &picture.to_png()))?;
        Ok(Some(format!(
            "saved as `{}`, beside `-expected.png` and `-difference.png`",
            paths[0].display()
        )))
    }
}
