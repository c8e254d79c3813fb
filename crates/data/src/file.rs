//! Reading the files that shaders, scripts and data name.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use spirula_binary::{Diagnostic, MAX_BYTES, Result};

/// A file's bytes, up to the limit that holds for modules.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(|error| unreadable(path, &error))? > MAX_BYTES {
        return Err(Diagnostic::error(
            "limit",
            format!(
                "`{}` is over the limit of {MAX_BYTES} bytes",
                path.display()
            ),
        ));
    }
    Ok(bytes)
}

/// Text as editors save it: UTF-8, or what its byte-order mark says.
pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// The error for a file that cannot be opened or read.
pub fn unreadable(path: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::usage("io", format!("cannot read `{}`: {error}", path.display()))
}

/// Says that the places which `error` points to are in `path`, unless it names another file for them.
pub fn name(mut error: Diagnostic, path: &Path) -> Diagnostic {
    for location in &mut error.locations {
        location
            .file
            .get_or_insert_with(|| path.display().to_string());
    }
    error
}

/// The extension in lower case, or nothing.
pub fn extension(path: &Path) -> String {
    path.extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
}
