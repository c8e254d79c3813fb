//! Writing results to a file that the command line names, or to standard output.
//!
//! A file is staged beside its place and renamed into it, so it appears whole or not at all and may be the input. A
//! symbolic link is followed, not replaced. Devices and pipes are written directly, and a reader that has gone away
//! is no error.

mod replace;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use spirula_binary::{Diagnostic, Result};
use tempfile::NamedTempFile;

/// The longest chain of symbolic links that is followed; the system reports a longer one.
const MAX_LINKS: usize = 64;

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

/// An output that is written piece by piece, with no buffer. A file that is dropped before [`Output::finish`] is
/// discarded.
pub struct Output {
    path: PathBuf,
    sink: Sink,
    /// Whether it can be made again from an input that it leaves alone.
    is_derived: bool,
}

enum Sink {
    Direct(Box<dyn Write>),
    Staged { file: NamedTempFile, place: PathBuf },
}

impl Output {
    /// Starts to write `path`, which is standard output if it is `-`.
    pub fn create(path: &Path) -> Result<Self> {
        Ok(Self {
            sink: open(path).map_err(|error| failure(path, error))?,
            path: path.to_owned(),
            is_derived: false,
        })
    }

    /// As [`Output::create`], for what is made from the file `input` alone.
    pub fn derived(path: &Path, input: &Path) -> Result<Self> {
        Ok(Self {
            is_derived: replace::are_apart(path, input),
            ..Self::create(path)?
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
            // Dropping `file` then removes the old one.
            Sink::Staged { file, place }
                if self.is_derived && replace::swap(file.path(), &place) =>
            {
                Ok(())
            }
            Sink::Staged { file, place } => {
                file.persist(place).map(drop).map_err(|failed| failed.error)
            }
        });
        placed.map_err(|error| failure(&self.path, error))
    }

    /// Does `action` on the sink, and gives `done` if nobody reads it any more.
    fn attempt<T>(
        &mut self,
        done: T,
        action: impl FnOnce(&mut dyn Write) -> io::Result<T>,
    ) -> io::Result<T> {
        let result = match &mut self.sink {
            Sink::Direct(writer) => action(writer),
            Sink::Staged { file, .. } => action(file.as_file_mut()),
        };
        if result
            .as_ref()
            .is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
        {
            self.sink = Sink::Direct(Box::new(io::sink()));
            return Ok(done);
        }
        result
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

/// An output that is known to be writable, for work that should not be done in vain. Until it is opened nothing is
/// staged, so an interruption leaves no file behind.
pub struct Reserved {
    path: PathBuf,
    /// A pipe's reader would take its closing for the end.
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

fn open(path: &Path) -> io::Result<Sink> {
    if path == Path::new("-") {
        return Ok(Sink::Direct(Box::new(io::stdout())));
    }
    // Opening what is there, without emptying it, asks the system whether it may be written and what it is.
    let existing = match File::options().append(true).open(path) {
        Ok(file) => Some((file.metadata().ok().filter(fs::Metadata::is_file), file)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let mut chain =
        Vec::from_iter(std::iter::successors(Some(path.to_owned()), follow).take(MAX_LINKS));
    // `/dev/stdout` and its kin stand for a file that is already open, which a new one would not replace.
    let old = match (existing, chain.iter().find_map(|link| descriptor(link))) {
        (Some((Some(metadata), _)), None) => Some(metadata),
        // The standard streams go on from what they hold, as they do for `-`.
        (Some((Some(_), file)), Some(3..)) => {
            return file.set_len(0).map(|()| Sink::Direct(Box::new(file)));
        }
        (Some((_, file)), _) => return Ok(Sink::Direct(Box::new(file))),
        (None, _) => None,
    };
    let place = chain.pop().expect("the chain starts with the path");
    let create = |staged: &Path| File::create_new(staged);
    let file = tempfile::Builder::new()
        .prefix(".spirula")
        .make_in(place.parent().unwrap_or(&place), create);
    let file = file.map_err(|error| match old {
        Some(_) => io::Error::new(
            error.kind(),
            format!("its folder takes no new file to replace it with: {error}"),
        ),
        None => error,
    })?;
    old.map_or(Ok(()), |old| pass_on(&old, file.as_file()))?;
    Ok(Sink::Staged { file, place })
}

/// The number of the open file that a path such as `/dev/fd/3` or `/proc/self/fd/3` stands for.
fn descriptor(path: &Path) -> Option<u32> {
    let folder = path.parent()?;
    let is_table =
        folder == Path::new("/dev/fd") || (folder.starts_with("/proc") && folder.ends_with("fd"));
    path.file_name()
        .filter(|_| is_table)?
        .to_str()?
        .parse()
        .ok()
}

/// Gives a new file the permissions of the one that it replaces, and its group and owner as far as the user may.
fn pass_on(old: &fs::Metadata, new: &File) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        _ = fchown(new, Some(old.uid()), Some(old.gid()))
            .or_else(|_| fchown(new, None, Some(old.gid())));
    }
    new.set_permissions(old.permissions())
}
