//! Starts a helper, and talks to it.
#![allow(unsafe_code)]

use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use super::ARGUMENT;
use super::protocol::{Message, read_message, write_job};
use crate::find::unusable;
use crate::job::{Answer, Error, Job, Reply};

/// The parent's end of a helper's standard streams.
pub(super) struct Connection {
    to_helper: Box<dyn Write + Send>,
    from_helper: BufReader<Box<dyn Read + Send>>,
    library: PathBuf,
    /// LLVM's version, once the helper has loaded it.
    version: Option<u32>,
}

impl Connection {
    /// Starts `program` as a helper for the libLLVM in `library`.
    pub fn open(program: &Path, library: &Path) -> io::Result<(Child, Self)> {
        let mut command = Command::new(program);
        // What is preloaded into the host, such as a tracer or a sanitizer, is not meant for this.
        command.arg(ARGUMENT).arg(library).env_remove("LD_PRELOAD");
        let (to_helper, from_helper) = attach(&mut command)?;
        let connection = Self {
            to_helper,
            from_helper: BufReader::new(from_helper),
            library: library.to_owned(),
            version: None,
        };
        Ok((command.spawn()?, connection))
    }

    /// Sends a job, and waits until the helper replies or dies.
    pub fn exchange(&mut self, job: &Job) -> Result<Answer, Error> {
        // If this fails the helper has died, and what it said before that tells why.
        _ = write_job(&mut self.to_helper, job);
        let version = match self.version {
            Some(version) => version,
            None => self.read_greeting()?,
        };
        self.version = Some(version);
        let mut printed = Vec::new();
        let reply = match read_message(&mut self.from_helper, &mut printed) {
            Ok(Message::Reply(reply)) => reply,
            _ => Reply::Crashed(String::from_utf8_lossy(&printed).into_owned()),
        };
        Ok(Answer { version, reply })
    }

    /// Reads what a new helper says, and returns the version of its LLVM.
    fn read_greeting(&mut self) -> Result<u32, Error> {
        let mut read = || read_message(&mut self.from_helper, &mut Vec::new());
        let Ok(Message::Hello) = read() else {
            return Err(Error::NoHelper);
        };
        let why = match read() {
            Ok(Message::Loaded { version }) => return Ok(version),
            Ok(Message::Unusable { why }) => why,
            _ => "the process that loaded it stopped".into(),
        };
        Err(Error::NoLibrary(unusable(&self.library, &why)))
    }
}

type Streams = (Box<dyn Write + Send>, Box<dyn Read + Send>);

/// Joins a command's standard streams to a socket. Writing to a pipe whose reader has crashed
/// would raise `SIGPIPE`, which ends a C host; a socket can be told not to.
#[cfg(unix)]
fn attach(command: &mut Command) -> io::Result<Streams> {
    use std::os::fd::{AsRawFd, OwnedFd};
    use std::os::unix::net::UnixStream;
    use std::os::unix::process::CommandExt;

    struct WithoutSignal(UnixStream);

    impl Write for WithoutSignal {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            let socket = self.0.as_raw_fd();
            let start = bytes.as_ptr().cast();
            // SAFETY: the socket is open, and the slice has that many bytes.
            let sent = unsafe { libc::send(socket, start, bytes.len(), libc::MSG_NOSIGNAL) };
            usize::try_from(sent).map_err(|_| io::Error::last_os_error())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let (ours, theirs) = UnixStream::pair()?;
    let theirs = OwnedFd::from(theirs);
    command
        .stdin(theirs.try_clone()?)
        .stdout(theirs.try_clone()?)
        .stderr(theirs)
        // A Ctrl-C that the host catches must not look like a crash of LLVM's.
        .process_group(0);
    Ok((Box::new(WithoutSignal(ours.try_clone()?)), Box::new(ours)))
}

/// Joins a command's standard streams to pipes.
#[cfg(not(unix))]
fn attach(command: &mut Command) -> io::Result<Streams> {
    let (their_input, to_helper) = io::pipe()?;
    let (from_helper, their_output) = io::pipe()?;
    command
        .stdin(their_input)
        .stdout(their_output.try_clone()?)
        .stderr(their_output);
    #[cfg(windows)]
    {
        const CREATE_NO_WINDOW: u32 = 0x0800_0000;
        std::os::windows::process::CommandExt::creation_flags(command, CREATE_NO_WINDOW);
    }
    Ok((Box::new(to_helper), Box::new(from_helper)))
}
