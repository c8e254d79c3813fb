//! Test scripts for shaders: AmberScript, VkScript and Talvos command files.
//!
//! Each format is parsed to one list of statements, a `Program`. Running that records the device's
//! commands and executes them a statement at a time, with the expectations judged in between.
//!
//! ```
//! use spirula_script::{Options, Script};
//!
//! let text = "#!amber\nBUFFER odd DATA_TYPE int32 SIZE 3 SERIES_FROM 1 INC_BY 2\nEXPECT odd IDX 4 EQ 3 6";
//! let mut failures = Vec::new();
//! Script::parse(text.as_bytes(), "odd.amber".as_ref())?.run(&Options::default(), &mut failures);
//! assert_eq!(failures[0].notes[0].text, "at byte 8: found 5, expected 6");
//! # Ok::<(), spirula_binary::Diagnostic>(())
//! ```

mod amber;
mod element;
mod expect;
mod lexer;
mod program;
mod run;
mod state;
mod talvos;
mod vkscript;

use std::path::{Path, PathBuf};

use spirula_binary::{Diagnostic, Location, Result};
use spirula_data::file;

pub use self::expect::Mismatch;
use self::program::{Program, Span};
pub use self::run::{Host, Options};

/// A script that has been parsed.
#[derive(Debug)]
pub struct Script {
    path: PathBuf,
    text: String,
    program: Program,
}

impl Script {
    /// Whether `path` has the extension of one of the formats.
    pub fn has_extension(path: &Path) -> bool {
        ["amber", "vkscript", "tcf"].contains(&file::extension(path).as_str())
    }

    /// Parses the contents of the file at `path`. The files that it names are looked for in the
    /// same folder.
    ///
    /// It is an AmberScript if it starts with `#!amber`, a Talvos file if its name ends in `.tcf`,
    /// and otherwise a VkScript.
    pub fn parse(bytes: &[u8], path: &Path) -> Result<Self> {
        // A lone carriage return ends a line too, or the first comment would swallow the script.
        let text = file::text(bytes).replace("\r\n", "\n").replace('\r', "\n");
        let parsed = if text.trim_start().starts_with("#!amber") {
            amber::parse(&text)
        } else if file::extension(path) == "tcf" {
            talvos::parse(&text)
        } else {
            vkscript::parse(&text)
        };
        Ok(Self {
            program: parsed.map_err(|error| file::name(error, path))?,
            path: path.into(),
            text,
        })
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    fn locate(&self, span: &Span) -> Location {
        let location = Location::span(self.text.as_bytes(), span.clone());
        location.in_file(self.path.display().to_string())
    }
}

/// The error for a script that is at fault.
fn invalid_script(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error("invalid-script", message)
}
