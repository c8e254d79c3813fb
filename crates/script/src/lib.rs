//! Test scripts for shaders: AmberScript, VkScript and Talvos command files, each parsed to one command list and run.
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
mod command;
mod draw;
mod dump;
mod element;
mod execute;
mod expect;
mod lexer;
mod memory;
mod pictures;
mod shader;
mod state;
mod talvos;
mod vkscript;

use std::path::{Path, PathBuf};

use spirula_binary::{Location, Result};
use spirula_data::file;

pub use execute::{Host, Options};
pub use pictures::Mismatch;

use command::{Program, Span};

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
        ["amber", "vkscript", "tcf"].contains(&&*file::extension(path))
    }

    /// Parses the contents of the file at `path`, whose folder is where the files that it names are looked for.
    ///
    /// It is an AmberScript if it starts with `#!amber`, a Talvos file if its name ends in `.tcf`, and otherwise a
    /// VkScript.
    pub fn parse(bytes: &[u8], path: &Path) -> Result<Self> {
        // A lone carriage return ends a line too, or the first comment would swallow the script.
        let text = file::text(bytes).replace("\r\n", "\n").replace('\r', "\n");
        let parse = match file::extension(path).as_str() {
            _ if text.trim_start().starts_with("#!amber") => amber::parse,
            "tcf" => talvos::parse,
            _ => vkscript::parse,
        };
        let program = parse(&text).map_err(|error| file::name(error, path))?;
        Ok(Self {
            path: path.into(),
            text,
            program,
        })
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    fn locate(&self, span: &Span) -> Location {
        Location::span(self.text.as_bytes(), span.clone()).in_file(self.path.display().to_string())
    }
}
