//! Writing results to a file that the command line names, or to standard output.
//!
//! A file is staged beside its place and renamed into it, so it appears whole or not at all and may
//! be the input. A symbolic link is followed, not replaced. Devices and pipes are written directly,
//! and a reader that has gone away is no error.

mod sink;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use spirula_binary::{Diagnostic, Result};

use self::sink::Sink;

/// Writes all of `bytes` to `path`, which is standard output if it is `-`.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    Output::create(path)?.complete(bytes)
}

/// The diagnostic for an error in writing to `path`.
pub fn failure(path: &Path, error: io::Error) -> Diagnostic {
    let name = if path == Path::new("-") {
        "to standard output".into()
    } else {
        format!("`{}`", path.display())
    };
    Diagnostic::usage("io", format!("cannot write {name}: {error}"))
}

/// An output that is written piece by piece, with no buffer. A file that is dropped before
/// [`Output::finish`] is discarded.
pub struct Output {
    path: PathBuf,
    sink: Sink,
}

impl Output {
    /// Starts to write `path`, which is standard output if it is `-`.
    pub fn create(path: &Path) -> Result<Self> {
        Ok(Self {
            sink: Sink::open(path).map_err(|error| failure(path, error))?,
            path: path.to_owned(),
        })
    }

    /// Whether what is written stays unseen until [`Output::finish`].
    pub fn is_staged(&self) -> bool {
        matches!(self.sink, Sink::Staged { .. })
    }

    /// Writes all of `bytes`, and finishes.
    pub fn complete(mut self, bytes: &[u8]) -> Result<()> {
        self.write_all(bytes)
            .map_err(|error| failure(&self.path, error))?;
        self.finish()
    }

    /// Puts the file in its place.
    pub fn finish(mut self) -> Result<()> {
        let flushed = self.flush();
        let placed = flushed.and_then(|()| match self.sink {
            Sink::Direct(_) => Ok(()),
            Sink::Staged { file, place } => {
                file.persist(place).map(drop).map_err(|failed| failed.error)
            }
        });
        placed.map_err(|error| failure(&self.path, error))
    }

    /// Does `action` on the sink. If nobody reads it any more, the result is `on_closed_pipe`, and
    /// all that follows is discarded.
    fn attempt<T>(
        &mut self,
        on_closed_pipe: T,
        action: impl FnOnce(&mut dyn Write) -> io::Result<T>,
    ) -> io::Result<T> {
        let result = match &mut self.sink {
            Sink::Direct(writer) => action(writer),
            Sink::Staged { file, .. } => action(file.as_file_mut()),
        };
        match result {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                self.sink = Sink::Direct(Box::new(io::sink()));
                Ok(on_closed_pipe)
            }
            other => other,
        }
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.attempt(bytes.len(), |writer| writer.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.attempt((), |writer| writer.flush())
    }
}

/// An output that is known to be writable, for work that should not be done in vain. Until it is
/// opened nothing is staged, so an interruption leaves no file behind.
pub struct Reserved {
    path: PathBuf,
    /// A pipe or a device stays open, since a pipe's reader would take its closing for the end.
    direct: Option<Output>,
}

impl Reserved {
    pub fn new(path: &Path) -> Result<Self> {
        Ok(Self {
            direct: Some(Output::create(path)?).filter(|output| !output.is_staged()),
            path: path.to_owned(),
        })
    }

    pub fn open(self) -> Result<Output> {
        self.direct.map_or_else(|| Output::create(&self.path), Ok)
    }

    pub fn write(self, bytes: &[u8]) -> Result<()> {
        self.open()?.complete(bytes)
    }
}
