//! The flags that say which buffers to show or keep after a dispatch.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use spirula_binary::{Diagnostic, Result};
use spirula_data::{Format, View};

use super::Bound;
use super::data::Selected;
use crate::output::{self, Output, Reserved};
use crate::shader::assignment;

#[derive(clap::Args)]
#[command(next_help_heading = "Results")]
pub struct ResultArgs {
    /// Show a buffer afterwards, by the shader's own types; or an image, row by row
    #[arg(long, value_name = "SLOT")]
    print: Vec<String>,

    /// Write a buffer or an image to a .npy or .json file, or as raw bytes; or an image to a .png file; `-` is standard output
    #[arg(long, value_name = "SLOT=FILE", value_parser = assignment)]
    save: Vec<(String, String)>,
}

/// Results that are known to have a buffer and a place to go.
pub struct Results {
    prints: Vec<(String, Selected)>,
    saves: Vec<(PathBuf, Selected, Reserved)>,
}

impl ResultArgs {
    /// Whether any of these flags has been used.
    pub fn is_given(&self) -> bool {
        !self.print.is_empty() || !self.save.is_empty()
    }

    /// Finds a wrong slot or file before the work is done, not after.
    pub fn plan(&self, bound: &Bound) -> Result<Results> {
        let prints = self
            .print
            .iter()
            .map(|slot| Ok((slot.clone(), bound.select(slot)?)));
        let saves = self.save.iter().map(|(slot, file)| {
            let selected = bound.select(slot)?;
            if Format::of(file.as_ref()) == Format::Png
                && !matches!(bound.contents(&selected).1, View::Image(_))
            {
                return Err(Diagnostic::usage(
                    "usage",
                    format!("`{slot}` is a buffer, and only an image can be a PNG"),
                ));
            }
            Ok((file.into(), selected, Reserved::new(file.as_ref())?))
        });
        Ok(Results {
            prints: prints.collect::<Result<_>>()?,
            saves: saves.collect::<Result<_>>()?,
        })
    }
}

impl Results {
    /// Prints and saves. No file is put in its place until all have been written.
    pub fn write(self, bound: &Bound) -> Result<()> {
        let mut stdout = BufWriter::new(Output::create(Path::new("-"))?);
        let printed = self.prints.iter().try_for_each(|(slot, selected)| {
            let (bytes, view) = bound.contents(selected);
            write!(stdout, "{slot} = ").and_then(|()| spirula_data::print(&mut stdout, bytes, view))
        });
        printed
            .and_then(|()| stdout.flush())
            .map_err(|error| output::failure(Path::new("-"), error))?;
        let written = self.saves.into_iter().map(|(path, selected, reserved)| {
            let (bytes, view) = bound.contents(&selected);
            let mut out = BufWriter::new(reserved.open()?);
            let written = Format::of(&path)
                .write(&mut out, bytes, view)
                .and_then(|()| out.into_inner().map_err(|error| error.into_error()));
            written.map_err(|error| output::failure(&path, error))
        });
        written
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .try_for_each(Output::finish)
    }
}
