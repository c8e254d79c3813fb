//! The flags that say which buffers and images to show or keep after a run.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use spirula_binary::{Diagnostic, Result};
use spirula_data::{FileFormat, View};
use spirula_session::{Bound, Reading, Selected};

use crate::output::{self, Output, Reserved};
use crate::shader::{Assignment, assignment};

#[derive(clap::Args)]
#[command(next_help_heading = "Results")]
pub struct ResultArgs {
    /// Show a buffer afterwards, by the shader's own types; or an image, row by row
    #[arg(long, value_name = "SLOT")]
    print: Vec<String>,

    /// Write a buffer or an image to a .npy or .json file, or as raw bytes; or an image to a .png
    /// file; `-` is standard output
    #[arg(long, value_name = "SLOT=FILE", value_parser = assignment)]
    save: Vec<Assignment>,
}

/// Results that are known to exist, and to have a place to go.
pub struct Results {
    prints: Vec<Print>,
    saves: Vec<Save>,
}

struct Print {
    slot: String,
    selected: Selected,
}

struct Save {
    selected: Selected,
    path: PathBuf,
    file: Reserved,
}

impl ResultArgs {
    /// Whether any of these flags has been used.
    pub fn is_given(&self) -> bool {
        !self.print.is_empty() || !self.save.is_empty()
    }

    /// Finds a wrong slot or file before the work is done, not after.
    pub fn plan(&self, bound: &Bound<'_>) -> Result<Results> {
        let mut prints = Vec::new();
        for slot in &self.print {
            prints.push(Print {
                slot: slot.clone(),
                selected: bound.select(slot)?,
            });
        }
        let mut saves = Vec::new();
        for Assignment { key, value } in &self.save {
            saves.push(Save::plan(bound, key, Path::new(value))?);
        }
        Ok(Results { prints, saves })
    }
}

impl Results {
    /// Prints and saves. No file is put in its place until all have been written.
    pub fn write(self, bound: &Bound<'_>) -> Result<()> {
        let stdout = Path::new("-");
        self.print(bound, Output::create(stdout)?)
            .map_err(|error| output::failure(stdout, error))?;

        let written = self.saves.into_iter().map(|save| save.write(bound));
        let written: Vec<Output> = written.collect::<Result<_>>()?;
        written.into_iter().try_for_each(Output::finish)
    }

    fn print(&self, bound: &Bound<'_>, output: Output) -> io::Result<()> {
        let mut out = BufWriter::new(output);
        for Print { slot, selected } in &self.prints {
            let Reading { bytes, view } = bound.read(selected);
            write!(out, "{slot} = ")?;
            spirula_data::print(&mut out, bytes, view)?;
        }
        out.flush()
    }
}

impl Save {
    fn plan(bound: &Bound<'_>, slot: &str, path: &Path) -> Result<Self> {
        let selected = bound.select(slot)?;
        let is_image = matches!(bound.read(&selected).view, View::Image(_));
        if FileFormat::of(path) == FileFormat::Png && !is_image {
            let message = format!("`{slot}` is a buffer, and only an image can be a PNG");
            return Err(Diagnostic::usage("usage", message));
        }
        Ok(Self {
            selected,
            path: path.into(),
            file: Reserved::new(path)?,
        })
    }

    /// Writes the file, but does not put it in its place.
    fn write(self, bound: &Bound<'_>) -> Result<Output> {
        let Reading { bytes, view } = bound.read(&self.selected);
        let mut out = BufWriter::new(self.file.open()?);
        FileFormat::of(&self.path)
            .write(&mut out, bytes, view)
            .and_then(|()| out.into_inner().map_err(io::IntoInnerError::into_error))
            .map_err(|error| output::failure(&self.path, error))
    }
}
