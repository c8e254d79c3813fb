//! Reading the files that shaders, scripts and data name.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use spirula_binary::{Diagnostic, MAX_BYTES, Result};

/// A file's bytes, up to the limit that holds for modules.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| unreadable(path, &error))?;
    if bytes.len() > MAX_BYTES {
        let name = path.display();
        let message = format!("`{name}` is over the limit of {MAX_BYTES} bytes");
        return Err(Diagnostic::error("limit", message));
    }
    Ok(bytes)
}

/// Text as editors save it: UTF-8, or what its byte-order mark says.
pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    text
}

/// The error for a file that cannot be opened or read.
pub fn unreadable(path: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::usage("io", format!("cannot read `{}`: {error}", path.display()))
}

/// Puts each place that `error` points to in the file `path`, unless it has a file already.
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
