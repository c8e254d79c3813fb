//! Decides how a path is written: in place, or to a new file that then replaces it.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// The longest chain of symbolic links that is followed; the system reports a longer one.
const MAX_LINKS: usize = 64;

/// The first file descriptor after standard input, output and error.
const FIRST_ORDINARY_DESCRIPTOR: u32 = 3;

/// Where the bytes of an output go.
pub enum Sink {
    /// Straight to their reader: a standard stream, a pipe, a device or a file that is already
    /// open.
    Direct(Box<dyn Write>),
    /// To a temporary file, which is renamed to `place` once it is whole.
    Staged { file: NamedTempFile, place: PathBuf },
}

impl Sink {
    /// Prepares to write `path`, which is standard output if it is `-`.
    pub fn open(path: &Path) -> io::Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::Direct(Box::new(io::stdout())));
        }
        let mut links = follow_links(path);
        let descriptor = links.iter().find_map(|link| file_descriptor(link));
        let place = links.pop().expect("the chain starts with the path");

        // Opening what is there, without emptying it, asks the system whether it may be written.
        let existing = match File::options().append(true).open(path) {
            Ok(file) => file,
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let file = stage_beside(&place)?;
                return Ok(Self::Staged { file, place });
            }
            Err(error) => return Err(error),
        };
        let Some(metadata) = existing.metadata().ok().filter(Metadata::is_file) else {
            return Ok(Self::Direct(Box::new(existing)));
        };

        // `/dev/stdout` and its kin stand for a file that is already open, which a new one would
        // not replace. The standard streams go on from what they hold, as they do for `-`.
        if let Some(descriptor) = descriptor {
            if descriptor >= FIRST_ORDINARY_DESCRIPTOR {
                existing.set_len(0)?;
            }
            return Ok(Self::Direct(Box::new(existing)));
        }

        let file = stage_beside(&place).map_err(|error| {
            let why = format!("its folder takes no new file to replace it with: {error}");
            io::Error::new(error.kind(), why)
        })?;
        copy_ownership(&metadata, file.as_file())?;
        Ok(Self::Staged { file, place })
    }
}

/// `path`, and then each target in its chain of symbolic links. The last need not exist.
fn follow_links(path: &Path) -> Vec<PathBuf> {
    let target = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), target)
        .take(MAX_LINKS)
        .collect()
}

/// A temporary file in the folder of `place`, with the permissions that any new file gets.
fn stage_beside(place: &Path) -> io::Result<NamedTempFile> {
    let folder = place.parent().unwrap_or(place);
    tempfile::Builder::new()
        .prefix(".spirula")
        .make_in(folder, |staged| File::create_new(staged))
}

/// The number of the open file that a path such as `/dev/fd/3` or `/proc/self/fd/3` stands for.
fn file_descriptor(path: &Path) -> Option<u32> {
    let folder = path.parent()?;
    let lists_descriptors =
        folder == Path::new("/dev/fd") || (folder.starts_with("/proc") && folder.ends_with("fd"));
    if !lists_descriptors {
        return None;
    }
    path.file_name()?.to_str()?.parse().ok()
}

/// Gives a new file the permissions of the one that it replaces, and its group and owner as far as
/// the user may.
fn copy_ownership(old: &Metadata, new: &File) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        _ = fchown(new, Some(old.uid()), Some(old.gid()))
            .or_else(|_| fchown(new, None, Some(old.gid())));
    }
    new.set_permissions(old.permissions())
}
