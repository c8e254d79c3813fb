//! What is wrong, where, and what to try, as data. Rendering it as text or JSON is the program's job.

use std::borrow::Cow;
use std::fmt;
use std::ops::{Deref, DerefMut};

/// The result of anything in spirula that can fail.
pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;

/// How much a diagnostic matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Severity {
    /// The work still succeeds.
    Warning,
    /// The work fails.
    Error,
}

/// Whose doing a failure is, which decides the program's exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// The module, text or script is wrong: exit status 1.
    Input,
    /// The request is wrong, or a file or compiler cannot be found: exit status 2.
    Usage,
    /// The input is valid, but needs something that spirula does not do: exit status 3.
    Unsupported,
}

/// A place that a diagnostic is about. Whoever finds the fault fills in what it knows, often just `word`; whoever holds
/// the module and its source adds the rest.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// The index of a word in the binary; for an instruction, its first.
    pub word: Option<u32>,
    /// The instruction there, disassembled.
    pub instruction: Option<String>,
    /// The source file's name.
    pub file: Option<String>,
    /// The line, from 1.
    pub line: Option<u32>,
    /// The column, in characters from 1.
    pub column: Option<u32>,
    /// How many characters to mark from the column.
    pub length: Option<u32>,
    /// The text of that line.
    pub source_line: Option<String>,
    /// What happened here.
    pub label: Option<String>,
}

impl Location {
    /// The instruction that starts at word `at`. No instruction starts at 0, which stands for an unknown place.
    pub fn word(at: u32) -> Self {
        Self {
            word: (at != 0).then_some(at),
            ..Self::default()
        }
    }

    /// The bytes `span` of `text`, marked as far as the end of their first line.
    pub fn span(text: &[u8], span: std::ops::Range<usize>) -> Self {
        let start = span.start.min(text.len());
        let line_start = text[..start]
            .iter()
            .rposition(|&byte| byte == b'\n')
            .map_or(0, |at| at + 1);
        let line_end = text[start..]
            .iter()
            .position(|&byte| byte == b'\n')
            .map_or(text.len(), |at| start + at);
        let characters = |bytes: &[u8]| String::from_utf8_lossy(bytes).chars().count() as u32;
        Self {
            line: Some(1 + text[..start].iter().filter(|&&byte| byte == b'\n').count() as u32),
            column: Some(1 + characters(&text[line_start..start])),
            length: Some(characters(&text[start..span.end.clamp(start, line_end)])),
            source_line: Some(
                String::from_utf8_lossy(&text[line_start..line_end])
                    .trim_end_matches('\r')
                    .to_owned(),
            ),
            ..Self::default()
        }
    }

    /// The same place, with what happened there.
    pub fn label(mut self, label: impl Into<String>) -> Self {
        self.label = Some(label.into());
        self
    }

    /// The same place, in a named file.
    pub fn in_file(mut self, file: impl Into<String>) -> Self {
        self.file = Some(file.into());
        self
    }
}

/// Whether a note explains or advises.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NoteKind {
    /// More about what happened.
    Note,
    /// What to try.
    Help,
}

/// A line under a diagnostic.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Note {
    /// Whether it explains or advises.
    pub kind: NoteKind,
    /// What it says.
    pub text: String,
}

/// The fields of a [`Diagnostic`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// Whether the work fails.
    pub severity: Severity,
    /// Whose doing it is.
    pub fault: Fault,
    /// A stable name for this kind of problem, such as `data-race`.
    pub code: Cow<'static, str>,
    /// What is wrong, in one line.
    pub message: String,
    /// The places involved, the main one first.
    pub locations: Vec<Location>,
    /// Details and advice.
    pub notes: Vec<Note>,
}

/// An error or a warning. It is one pointer wide, and dereferences to its [`Report`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic(Box<Report>);

impl Diagnostic {
    /// An error in the input.
    #[cold]
    pub fn error(code: impl Into<Cow<'static, str>>, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, Fault::Input, code.into(), message.into())
    }

    /// Something in the input that deserves a look, though the work succeeds.
    pub fn warning(code: impl Into<Cow<'static, str>>, message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, Fault::Input, code.into(), message.into())
    }

    /// An error in the request, or a file or compiler that cannot be found.
    pub fn usage(code: impl Into<Cow<'static, str>>, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, Fault::Usage, code.into(), message.into())
    }

    /// A refusal of valid input. The message names what is missing.
    pub fn unsupported(message: impl Into<String>) -> Self {
        Self::new(
            Severity::Error,
            Fault::Unsupported,
            "unsupported".into(),
            message.into(),
        )
    }

    fn new(severity: Severity, fault: Fault, code: Cow<'static, str>, message: String) -> Self {
        Self(Box::new(Report {
            severity,
            fault,
            code,
            message,
            locations: Vec::new(),
            notes: Vec::new(),
        }))
    }

    /// Adds a place.
    pub fn at(mut self, location: Location) -> Self {
        self.locations.push(location);
        self
    }

    /// Adds a detail.
    pub fn note(self, text: impl Into<String>) -> Self {
        self.with(NoteKind::Note, text.into())
    }

    /// Adds advice.
    pub fn help(self, text: impl Into<String>) -> Self {
        self.with(NoteKind::Help, text.into())
    }

    fn with(mut self, kind: NoteKind, text: String) -> Self {
        self.notes.push(Note { kind, text });
        self
    }
}

impl Deref for Diagnostic {
    type Target = Report;

    fn deref(&self) -> &Report {
        &self.0
    }
}

impl DerefMut for Diagnostic {
    fn deref_mut(&mut self) -> &mut Report {
        &mut self.0
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        match self.locations.first() {
            Some(Location {
                file: Some(file),
                line: Some(line),
                ..
            }) => write!(f, " (at {file}:{line})"),
            Some(Location {
                line: Some(line), ..
            }) => write!(f, " (at line {line})"),
            Some(Location {
                word: Some(word), ..
            }) => write!(f, " (at word {word})"),
            _ => Ok(()),
        }
    }
}

impl std::error::Error for Diagnostic {}
