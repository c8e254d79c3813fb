//! A diagnostic as text: for people, or as one line of JSON for programs.

use spirula_binary::{Diagnostic, Location, NoteKind, Severity};

#[cfg(any(test, feature = "frames"))]
pub use crate::frames::{human, plain};

/// The diagnostic as JSON, with no newline. Advice is a note that starts with `help: `.
#[cfg(any(test, feature = "json"))]
pub fn json(diagnostic: &Diagnostic) -> String {
    use serde_json::json;

    let locations = diagnostic.locations.iter().map(|at| {
        json!({
            "file": at.file, "line": at.line, "column": at.column, "instruction": at.instruction, "label": at.label,
            "word": at.word,
        })
    });
    let notes = diagnostic.notes.iter().map(|note| match note.kind {
        NoteKind::Help => format!("help: {}", note.text),
        _ => note.text.clone(),
    });
    let object = json!({
        "severity": if diagnostic.severity == Severity::Warning { "warning" } else { "error" },
        "code": diagnostic.code,
        "message": diagnostic.message,
        "locations": Vec::from_iter(locations),
        "notes": Vec::from_iter(notes),
    });
    // JSON allows this one control character as it is, and a stream that strips colours would drop it.
    object.to_string().replace('\x7f', "\\u007f")
}

/// The diagnostic with each place's line unmarked, for a build that does without the frames. It has no final newline.
pub fn brief(diagnostic: &Diagnostic) -> String {
    let severity = if diagnostic.severity == Severity::Warning {
        "warning"
    } else {
        "error"
    };
    let mut text = format!("{severity}[{}]: {}", diagnostic.code, diagnostic.message);
    for at in &diagnostic.locations {
        match (place(at), &at.label) {
            (Some(place), Some(label)) => text += &format!("\n --> {place}: {label}"),
            (place, label) => text.extend(
                place
                    .as_ref()
                    .or(label.as_ref())
                    .map(|it| format!("\n --> {it}")),
            ),
        }
        if let Some(line) = at.source_line.as_ref().or(at.instruction.as_ref()) {
            text += &format!("\n  | {}", line.trim());
        }
    }
    for note in &diagnostic.notes {
        let kind = if note.kind == NoteKind::Help {
            "help"
        } else {
            "note"
        };
        text += &format!("\n  = {kind}: {}", note.text.replace('\n', "\n          "));
    }
    tame(&text)
}

/// `text` without the control characters that a terminal would obey. The renderer does this only to titles and source.
pub fn tame(text: &str) -> String {
    text.replace(
        |c: char| c.is_control() && c != '\n' && c != '\t',
        "\u{fffd}",
    )
}

/// Where a location with no source text is: `scan.comp:13, word 57`, or as much of that as is known.
pub(crate) fn place(at: &Location) -> Option<String> {
    let line = match (&at.file, at.line, at.column) {
        (Some(file), Some(line), Some(column)) => Some(format!("{file}:{line}:{column}")),
        (Some(file), Some(line), None) => Some(format!("{file}:{line}")),
        (file, line, _) => file.clone().or(line.map(|line| format!("line {line}"))),
    };
    line.into_iter()
        .chain(at.word.map(|word| format!("word {word}")))
        .reduce(|line, word| format!("{line}, {word}"))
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
            "  = help: mend it",
        ];
        assert_eq!(
            brief(
                &Diagnostic::error("code", "message")
                    .at(main)
                    .at(other)
                    .help("mend it")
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
