//! A diagnostic as text: in the manner of rustc for people, or as one line of JSON for programs.

use std::ops::Range;

use annotate_snippets::{Annotation, AnnotationKind, Element, Group, Level, Origin, Renderer, Snippet};
use spirula_binary::{Diagnostic, Location, NoteKind, Severity};

/// Lines of one file that lie further apart than this get a frame each.
const MAX_GAP: u32 = 10_000;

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

/// The diagnostic with its lines marked, in colour, with no final newline.
pub fn human(diagnostic: &Diagnostic) -> String {
    draw(diagnostic, &Renderer::styled())
}

/// As [`human`], with no colour.
pub fn plain(diagnostic: &Diagnostic) -> String {
    draw(diagnostic, &Renderer::plain())
}

fn draw(diagnostic: &Diagnostic, renderer: &Renderer) -> String {
    let level = if diagnostic.severity == Severity::Warning { Level::WARNING } else { Level::ERROR };
    let mut group = Group::with_title(level.primary_title(&diagnostic.message).id(&*diagnostic.code));
    let (mut unplaced, mut lineless) = (Vec::new(), Vec::new());
    for frame in frames(&diagnostic.locations) {
        let (rank, at) = frame[0];
        match (source(at), &at.instruction, place(at).as_deref().map(tame)) {
            (Some(_), ..) => group = group.element(source_frame(&frame)),
            (None, Some(text), place) => {
                lineless.extend(place.clone());
                let snippet = Snippet::source(text).path(place).line_numbering(false);
                group = group.element(snippet.annotation(annotation(rank, at, 0..text.len())));
            }
            (None, None, Some(place)) => {
                let label = at.label.as_ref().map(|label| format!(": {label}")).unwrap_or_default();
                group = group.element(Origin::path(place + &tame(&label)));
            }
            (None, None, None) => unplaced.extend(at.label.as_deref().map(|label| (Level::NOTE, label))),
        }
    }
    let notes = diagnostic
        .notes
        .iter()
        .map(|note| (if note.kind == NoteKind::Help { Level::HELP } else { Level::NOTE }, note.text.as_str()));
    let notes = unplaced.into_iter().chain(notes).map(|(level, text)| Element::from(level.message(tame(text))));
    let text = renderer.render(&[group.elements(notes)]);
    // The renderer gives every frame a line and a column, which an instruction does not have.
    lineless.iter().fold(text, |text, place| text.replace(&format!("{place}:1:1\n"), &format!("{place}\n")))
}

/// A location, and its index among those of its diagnostic.
type Ranked<'a> = (usize, &'a Location);

/// Groups the locations that can share a frame. The main one's frame comes first.
fn frames(locations: &[Location]) -> Vec<Vec<Ranked<'_>>> {
    let mut sorted = Vec::from_iter(locations.iter().enumerate());
    sorted.sort_by_key(|(_, at)| (&at.file, source(at)));
    // A gap of one line would be shown as that line, whose text is not known.
    let share = |(_, a): &Ranked<'_>, (_, b): &Ranked<'_>| match (source(a), source(b)) {
        (Some(above), Some(below)) if a.file == b.file => above == below || matches!(below.0 - above.0, 1 | 3..MAX_GAP),
        _ => false,
    };
    let mut frames = Vec::from_iter(sorted.chunk_by(share).map(<[_]>::to_vec));
    frames.sort_by_key(|frame| frame.iter().map(|&(rank, _)| rank).min());
    frames
}

/// Lays the known lines out at their own distances. The blank ones between them are folded away.
fn source_frame<'a>(frame: &[Ranked<'a>]) -> Snippet<'a, Annotation<'a>> {
    let (mut text, mut annotations, mut last) = (String::new(), Vec::new(), None);
    for &(rank, at) in frame {
        let Some((number, line)) = source(at) else { continue };
        if last != Some(number) {
            text.extend(std::iter::repeat_n('\n', (number - last.unwrap_or(number)) as usize));
            text.push_str(line);
            last = Some(number);
        }
        let (start, marked) = (text.len() - line.len(), marked(at, line));
        annotations.push(annotation(rank, at, start + marked.start..start + marked.end));
    }
    let first = frame[0].1;
    let path = tame(first.file.as_deref().unwrap_or("<input>"));
    Snippet::source(text).path(path).line_start(first.line.unwrap_or(1) as usize).annotations(annotations)
}

fn annotation(rank: usize, at: &Location, span: Range<usize>) -> Annotation<'_> {
    let kind = if rank == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
    kind.span(span).label(at.label.as_deref().map(tame))
}

/// `text` without the control characters that a terminal would obey. The renderer does this only to titles and source.
pub fn tame(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}

fn source(at: &Location) -> Option<(u32, &str)> {
    at.line.zip(at.source_line.as_deref())
}

/// The bytes of `line` to mark: as many as the location says, or else the word at its column, or else all the code.
fn marked(at: &Location, line: &str) -> Range<usize> {
    let skip =
        |from: usize, count: u32| line[from..].char_indices().nth(count as usize).map_or(line.len(), |it| from + it.0);
    let Some(column) = at.column else {
        return line.trim_end().len() - line.trim().len()..line.trim_end().len();
    };
    let start = skip(0, column.saturating_sub(1));
    let word = || line[start..].chars().take_while(|&c| c.is_alphanumeric() || c == '_').count().max(1) as u32;
    start..skip(start, at.length.unwrap_or_else(word))
}

/// Where a location with no source text is: `scan.comp:13, word 57`, or as much of that as is known.
fn place(at: &Location) -> Option<String> {
    let line = match (&at.file, at.line, at.column) {
        (Some(file), Some(line), Some(column)) => Some(format!("{file}:{line}:{column}")),
        (Some(file), Some(line), None) => Some(format!("{file}:{line}")),
        (file, line, _) => file.clone().or(line.map(|line| format!("line {line}"))),
    };
    line.into_iter().chain(at.word.map(|word| format!("word {word}"))).reduce(|line, word| format!("{line}, {word}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_locations_can_be_shown() {
        let mut rng = fastrand::Rng::with_seed(1);
        let long = "大é\t x".repeat(80);
        let texts = ["", " ", "a", "  größe\t= 大;  ", "\r", "a\rb\x1b[2J\u{202e}", "e\u{301}\u{200d}", &long];
        let numbers = [0, 1, 2, 3, 4, 9, 300, 20_000, u32::MAX - 1, u32::MAX];
        for _ in 0..1500 {
            let mut diagnostic = Diagnostic::error("code", "message");
            for _ in 0..rng.usize(..4) {
                let mut at = Location::default();
                for text in [&mut at.source_line, &mut at.instruction, &mut at.label] {
                    *text = texts.get(rng.usize(..=texts.len())).map(|&text| text.to_owned());
                }
                for number in [&mut at.word, &mut at.line, &mut at.column, &mut at.length] {
                    *number = numbers.get(rng.usize(..=numbers.len())).copied();
                }
                diagnostic = diagnostic.at(if rng.bool() { at.in_file(texts[rng.usize(4..7)]) } else { at });
            }
            assert!(!human(&diagnostic).contains("\x1b[2J"), "{diagnostic:?}");
            let parsed: serde_json::Value = serde_json::from_str(&json(&diagnostic)).unwrap();
            assert_eq!(
                parsed["locations"][0]["label"].as_str(),
                diagnostic.locations.first().and_then(|at| at.label.as_deref())
            );
        }
    }
}
