//! What is wrong, where, and what to try, as data. Rendering it as text or JSON is the program's
//! job.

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

/// What is to blame for a failure, which decides the program's exit status.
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

/// A place that a diagnostic is about. Whoever finds the fault fills in what it knows, often just
/// `word`; whoever holds the module and its source adds the rest.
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
    /// The instruction that starts at word `at`. No instruction starts at 0, which stands for an
    /// unknown place.
    pub fn word(at: u32) -> Self {
        Self {
            word: (at != 0).then_some(at),
            ..Self::default()
        }
    }

    /// The bytes `span` of `text`, marked as far as the end of their first line.
    pub fn span(text: &[u8], span: std::ops::Range<usize>) -> Self {
        let is_newline = |byte: &u8| *byte == b'\n';
        let characters = |bytes: &[u8]| String::from_utf8_lossy(bytes).chars().count() as u32;

        let start = span.start.min(text.len());
        let (before, after) = text.split_at(start);
        let line_start = before.iter().rposition(is_newline).map_or(0, |at| at + 1);
        let line_end = start + after.iter().position(is_newline).unwrap_or(after.len());
        let end = span.end.clamp(start, line_end);
        let earlier_lines = before.iter().filter(|byte| is_newline(byte)).count() as u32;
        let line = String::from_utf8_lossy(&text[line_start..line_end]);
        Self {
            line: Some(1 + earlier_lines),
            column: Some(1 + characters(&text[line_start..start])),
            length: Some(characters(&text[start..end])),
            source_line: Some(line.trim_end_matches('\r').to_owned()),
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
    /// What is to blame.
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
        self.with_note(NoteKind::Note, text.into())
    }

    /// Adds advice.
    pub fn help(self, text: impl Into<String>) -> Self {
        self.with_note(NoteKind::Help, text.into())
    }

    fn with_note(mut self, kind: NoteKind, text: String) -> Self {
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
        let Some(main) = self.locations.first() else {
            return Ok(());
        };
        match (&main.file, main.line, main.word) {
            (Some(file), Some(line), _) => write!(f, " (at {file}:{line})"),
            (None, Some(line), _) => write!(f, " (at line {line})"),
            (_, None, Some(word)) => write!(f, " (at word {word})"),
            (_, None, None) => Ok(()),
        }
    }
}

impl std::error::Error for Diagnostic {}
