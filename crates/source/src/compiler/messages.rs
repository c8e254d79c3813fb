//! Turns what a compiler has printed into a diagnostic that points into the source.

use spirula_binary::{Diagnostic, Location};
use spirula_data::file;

/// How many of a compiler's lines are kept as notes.
const MAX_NOTES: usize = 12;

/// Errors that only follow from an earlier one.
const CONSEQUENCES: [&str; 3] = [
    "compilation terminated",
    "compilation errors",
    "Missing entry point: Each",
];

/// A line of a compiler's that names a place.
#[derive(Debug, PartialEq)]
struct Message<'t> {
    file: &'t str,
    line: u32,
    column: Option<u32>,
    text: &'t str,
}

impl<'t> Message<'t> {
    /// Reads one of these forms:
    ///
    /// | Form | From |
    /// | --- | --- |
    /// | `ERROR: FILE:LINE: TEXT` | glslang |
    /// | `FILE:LINE:COLUMN: error: TEXT` | clang and DXC; glslc has no column |
    /// | `FILE(LINE): error CODE: TEXT` | Slang |
    fn parse(line: &'t str) -> Option<Self> {
        let (place, text) = line.trim_start_matches("ERROR: ").split_once(": ")?;
        let text = match text.split_once(": ") {
            Some((severity, rest)) if severity.contains("error") => rest,
            _ => text,
        };
        // glslang quotes the offending token, even when there is none.
        let text = text.trim().trim_start_matches("'' : ").trim();

        let (before, last_number) = split_number(place.trim_end_matches(')'))?;
        Some(match split_number(before) {
            Some((file, line)) => Self {
                file,
                line,
                column: Some(last_number),
                text,
            },
            None => Self {
                file: before,
                line: last_number,
                column: None,
                text,
            },
        })
    }
}

/// Parts a line or a column from the end of a place.
fn split_number(place: &str) -> Option<(&str, u32)> {
    let (before, number) = place.rsplit_once([':', '('])?;
    let number = number.parse().ok().filter(|&number| number > 0)?;
    Some((before, number))
}

/// The first error in what `program` has `said`, with its other errors as notes. `name` is the
/// shader's, and `source` its text.
pub(super) fn to_diagnostic(program: &str, said: &str, name: &str, source: &str) -> Diagnostic {
    let mut errors = said
        .lines()
        .filter(|line| line.to_lowercase().contains("error"))
        .filter_map(Message::parse)
        .filter(|error| !CONSEQUENCES.iter().any(|words| error.text.contains(words)));
    let Some(first) = errors.next() else {
        let error = Diagnostic::error("compile", format!("`{program}` could not compile `{name}`"));
        return said
            .lines()
            .filter(|&line| !line.trim().is_empty() && line != name)
            .take(MAX_NOTES)
            .fold(error, Diagnostic::note);
    };

    let line_of = |text: &str| text.lines().nth(first.line as usize - 1).map(String::from);
    let mut location = Location::default().in_file(first.file);
    location.line = Some(first.line);
    location.column = first.column;
    location.source_line = if first.file == name {
        line_of(source)
    } else {
        let included = file::read(first.file.as_ref()).unwrap_or_default();
        line_of(&file::text(&included))
    };

    let diagnostic = Diagnostic::error("compile", first.text).at(location);
    errors
        .take(MAX_NOTES)
        .map(|other| format!("also at {}:{}: {}", other.file, other.line, other.text))
        .fold(diagnostic, Diagnostic::note)
}

#[cfg(test)]
mod tests {
    use super::Message;

    #[test]
    fn each_compilers_places_are_read() {
        let on_line_3 = |file, column, text| {
            Some(Message {
                file,
                line: 3,
                column,
                text,
            })
        };
        assert_eq!(
            Message::parse("ERROR: C:\\a.comp:3: 'x' : unknown"),
            on_line_3("C:\\a.comp", None, "'x' : unknown")
        );
        assert_eq!(
            Message::parse("a.hlsl:3:7: error: no `x`"),
            on_line_3("a.hlsl", Some(7), "no `x`")
        );
        assert_eq!(
            Message::parse("a.slang(3): error 30015: no `x`"),
            on_line_3("a.slang", None, "no `x`")
        );
        assert_eq!(
            Message::parse("ERROR: 2 compilation errors.  No code generated."),
            None
        );
    }
}
