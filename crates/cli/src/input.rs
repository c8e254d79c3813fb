//! Reading a file that the command line names, as text or as a module.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::Encoding;
use spirula_binary::{Binary, Diagnostic, MAX_BYTES, Result};

use crate::hex;
use crate::locate::in_file;

/// The whole of a file, or of standard input.
pub struct Input {
    /// What messages call it.
    pub name: String,
    /// What it holds.
    pub bytes: Vec<u8>,
}

impl Input {
    /// Reads `path`, which is standard input if it is `-`.
    pub fn read(path: &Path) -> Result<Self> {
        let is_stdin = path == Path::new("-");
        let name = if is_stdin {
            "<stdin>".to_owned()
        } else {
            path.display().to_string()
        };
        let read = if is_stdin {
            read_limited(io::stdin().lock(), 0)
        } else {
            File::open(path).and_then(|file| read_limited(&file, file.metadata()?.len()))
        };
        match read {
            Ok(Some(bytes)) => Ok(Self { name, bytes }),
            Ok(None) => Err(Diagnostic::error(
                "limit",
                format!("`{name}` is over the limit of {MAX_BYTES} bytes"),
            )),
            Err(error) => Err(Diagnostic::usage(
                "io",
                format!("cannot read `{name}`: {error}"),
            )),
        }
    }

    /// The input as text. After a byte-order mark it is decoded to UTF-8; with none, its bytes
    /// stand as they are.
    pub fn text(&self) -> Result<Cow<'_, [u8]>> {
        if Binary::has_magic(&self.bytes) {
            return Err(Diagnostic::error(
                "not-text",
                format!("`{}` is a SPIR-V binary, not text", self.name),
            ));
        }
        let Some((encoding, _)) = Encoding::for_bom(&self.bytes) else {
            return Ok(Cow::Borrowed(&self.bytes));
        };
        let (text, ..) = encoding.decode(&self.bytes);
        Ok(Cow::Owned(text.into_owned().into_bytes()))
    }

    /// The input as a module's bytes: those of a hex dump that starts with the magic number, or
    /// else its own.
    pub fn binary(&self) -> Result<Cow<'_, [u8]>> {
        match self.text().ok().and_then(|text| hex::decode(&text)) {
            Some(dump) => dump
                .map(Cow::Owned)
                .map_err(|error| in_file(error, &self.name)),
            None => Ok(Cow::Borrowed(&self.bytes)),
        }
    }
}

/// All that `reader` holds, unless that is over the limit. `size` is what it is expected to hold.
fn read_limited(reader: impl Read, size: u64) -> io::Result<Option<Vec<u8>>> {
    if size > MAX_BYTES as u64 {
        return Ok(None);
    }
    let mut bytes = Vec::with_capacity(size as usize);
    reader.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok((bytes.len() <= MAX_BYTES).then_some(bytes))
}
