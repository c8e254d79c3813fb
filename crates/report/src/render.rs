//! A diagnostic as text: for people, or as one line of JSON for programs.

use spirula_binary::{Diagnostic, Location, NoteKind, Severity};

#[cfg(any(test, feature = "frames"))]
pub use crate::frames::{human, plain};

/// The diagnostic as JSON, with no newline. Advice is a note that starts with `help: `.
#[cfg(any(test, feature = "json"))]
pub fn json(diagnostic: &Diagnostic) -> String {
    use serde_json::{Value, json};

    let location_json = |location: &Location| {
        json!({
            "file": location.file,
            "line": location.line,
            "column": location.column,
            "instruction": location.instruction,
            "label": location.label,
            "word": location.word,
        })
    };
    let locations: Vec<Value> = diagnostic.locations.iter().map(location_json).collect();
    let notes: Vec<String> = diagnostic
        .notes
        .iter()
        .map(|note| match note.kind {
            NoteKind::Help => format!("help: {}", note.text),
            _ => note.text.clone(),
        })
        .collect();
    let object = json!({
        "severity": severity_name(diagnostic.severity),
        "code": diagnostic.code,
        "message": diagnostic.message,
        "locations": locations,
        "notes": notes,
    });
    // JSON allows this one control character as it is, and a stream that strips colours would drop
    // it.
    object.to_string().replace('\x7f', "\\u007f")
}

fn severity_name(severity: Severity) -> &'static str {
    match severity {
        Severity::Warning => "warning",
        _ => "error",
    }
}

/// The diagnostic with each place's line unmarked, for a build that does without the frames. It has
/// no final newline.
pub fn brief(diagnostic: &Diagnostic) -> String {
    let severity = severity_name(diagnostic.severity);
    let mut text = format!("{severity}[{}]: {}", diagnostic.code, diagnostic.message);
    for location in &diagnostic.locations {
        let heading: Vec<String> = place(location)
            .into_iter()
            .chain(location.label.clone())
            .collect();
        if !heading.is_empty() {
            text += &format!("\n --> {}", heading.join(": "));
        }
        if let Some(line) = location
            .source_line
            .as_ref()
            .or(location.instruction.as_ref())
        {
            text += &format!("\n  | {}", line.trim());
        }
    }
    for note in &diagnostic.notes {
        let kind = match note.kind {
            NoteKind::Help => "help",
            _ => "note",
        };
        let indented = note.text.replace('\n', "\n          ");
        text += &format!("\n  = {kind}: {indented}");
    }
    tame(&text)
}

/// `text` with U+FFFD for each control character that a terminal would obey.
pub fn tame(text: &str) -> String {
    let is_unsafe = |character: char| character.is_control() && !matches!(character, '\n' | '\t');
    text.replace(is_unsafe, "\u{fffd}")
}

/// Where a location with no source text is: `scan.comp:13, word 57`, or as much of that as is
/// known.
pub(crate) fn place(location: &Location) -> Option<String> {
    let line = match (&location.file, location.line, location.column) {
        (Some(file), Some(line), Some(column)) => Some(format!("{file}:{line}:{column}")),
        (Some(file), Some(line), None) => Some(format!("{file}:{line}")),
        (Some(file), None, _) => Some(file.clone()),
        (None, Some(line), _) => Some(format!("line {line}")),
        (None, None, _) => None,
    };
    match (line, location.word) {
        (Some(line), Some(word)) => Some(format!("{line}, word {word}")),
        (None, Some(word)) => Some(format!("word {word}")),
        (line, None) => line,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_brief_report_has_the_places_and_the_notes() {
        let mut other = Location::word(7).label("its definition");
        other.instruction = Some("%1 = OpTypeVoid".to_owned());
        let main = Location::span(b"a\n  b = 1;", 4..5).in_file("x.comp");
        let wanted = [
            "error[code]: message",
            " --> x.comp:2:3",
            "  | b = 1;",
            " --> word 7: its definition",
            "  | %1 = OpTypeVoid",
            "  = help: fix it",
        ];
        assert_eq!(
            brief(
                &Diagnostic::error("code", "message")
                    .at(main)
                    .at(other)
                    .help("fix it")
            ),
            wanted.join("\n")
        );
    }

    #[test]
    fn any_locations_can_be_shown() {
        let mut rng = fastrand::Rng::with_seed(1);
        let long = "大é\t x".repeat(80);
        let texts = [
            "",
            " ",
            "a",
            "  größe\t= 大;  ",
            "\r",
            "a\rb\x1b[2J\u{202e}",
            "e\u{301}\u{200d}",
            &long,
        ];
        let numbers = [0, 1, 2, 3, 4, 9, 300, 20_000, u32::MAX - 1, u32::MAX];
        for _ in 0..1500 {
            let mut diagnostic = Diagnostic::error("code", "message");
            for _ in 0..rng.usize(..4) {
                let mut at = Location::default();
                for text in [&mut at.source_line, &mut at.instruction, &mut at.label] {
                    *text = texts
                        .get(rng.usize(..=texts.len()))
                        .map(|&text| text.to_owned());
                }
                for number in [&mut at.word, &mut at.line, &mut at.column, &mut at.length] {
                    *number = numbers.get(rng.usize(..=numbers.len())).copied();
                }
                diagnostic = diagnostic.at(if rng.bool() {
                    at.in_file(texts[rng.usize(4..7)])
                } else {
                    at
                });
            }
            assert!(
                !(human(&diagnostic) + &brief(&diagnostic)).contains("\x1b[2J"),
                "{diagnostic:?}"
            );
            let parsed: serde_json::Value = serde_json::from_str(&json(&diagnostic)).unwrap();
            assert_eq!(
                parsed["locations"][0]["label"].as_str(),
                diagnostic
                    .locations
                    .first()
                    .and_then(|at| at.label.as_deref())
            );
        }
    }
}
