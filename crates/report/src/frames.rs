//! A diagnostic in the manner of rustc, with its source lines framed and marked.
//!
//! The drawing is `annotate-snippets`'s. That crate removes control characters only from titles
//! and source text, so every other text goes through [`tame`] here.

use std::ops::Range;

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use spirula_binary::{Diagnostic, Location, NoteKind, Severity};

use crate::render::{place, tame};
use crate::source_text::{Line, is_word_character};

/// Lines of one file that lie further apart than this get a frame each.
const MAX_GAP: u32 = 10_000;

/// The diagnostic with its lines marked, in colour, with no final newline.
pub fn human(diagnostic: &Diagnostic) -> String {
    draw(diagnostic, &Renderer::styled())
}

/// As [`human`], with no colour.
pub fn plain(diagnostic: &Diagnostic) -> String {
    draw(diagnostic, &Renderer::plain())
}

/// One location of a diagnostic.
#[derive(Clone, Copy)]
struct Mark<'a> {
    /// Its index among the diagnostic's locations. The main one has 0.
    index: usize,
    location: &'a Location,
}

impl<'a> Mark<'a> {
    /// Its source line, if both the number and the text are known.
    fn line(self) -> Option<Line<'a>> {
        Some(Line {
            number: self.location.line?,
            text: self.location.source_line.as_deref()?,
        })
    }

    /// Underlines the bytes `span` of a snippet.
    fn annotation(self, span: Range<usize>) -> Annotation<'a> {
        let kind = if self.index == 0 {
            AnnotationKind::Primary
        } else {
            AnnotationKind::Context
        };
        kind.span(span)
            .label(self.location.label.as_deref().map(tame))
    }
}

fn draw(diagnostic: &Diagnostic, renderer: &Renderer) -> String {
    let level = match diagnostic.severity {
        Severity::Warning => Level::WARNING,
        _ => Level::ERROR,
    };
    let title = level
        .primary_title(&diagnostic.message)
        .id(&*diagnostic.code);
    let mut group = Group::with_title(title);
    let mut labels_without_place = Vec::new();
    let mut instruction_places = Vec::new();
    for frame in group_into_frames(&diagnostic.locations) {
        let first = frame[0];
        let label = first.location.label.as_deref();
        let place = place(first.location).as_deref().map(tame);
        if first.line().is_some() {
            group = group.element(source_frame(&frame));
        } else if let Some(instruction) = &first.location.instruction {
            instruction_places.extend(place.clone());
            let snippet = Snippet::source(instruction)
                .path(place)
                .line_numbering(false);
            group = group.element(snippet.annotation(first.annotation(0..instruction.len())));
        } else if let Some(place) = place {
            let heading = match label {
                Some(label) => format!("{place}: {}", tame(label)),
                None => place,
            };
            group = group.element(Origin::path(heading));
        } else {
            labels_without_place.extend(label);
        }
    }
    for label in labels_without_place {
        group = group.element(Level::NOTE.message(tame(label)));
    }
    for note in &diagnostic.notes {
        let level = match note.kind {
            NoteKind::Help => Level::HELP,
            _ => Level::NOTE,
        };
        group = group.element(level.message(tame(&note.text)));
    }

    let mut text = renderer.render(&[group]);
    // The renderer gives every frame a line and a column, which an instruction does not have.
    for place in instruction_places {
        text = text.replace(&format!("{place}:1:1\n"), &format!("{place}\n"));
    }
    text
}

/// Groups the locations that can share a frame. The main one's frame comes first.
fn group_into_frames(locations: &[Location]) -> Vec<Vec<Mark<'_>>> {
    let mut marks: Vec<Mark<'_>> = locations
        .iter()
        .enumerate()
        .map(|(index, location)| Mark { index, location })
        .collect();
    marks.sort_by_key(|mark| {
        let line = mark.line().map(|line| (line.number, line.text));
        (&mark.location.file, line)
    });
    let mut frames: Vec<_> = marks.chunk_by(can_share_frame).map(<[_]>::to_vec).collect();
    frames.sort_by_key(|frame| frame.iter().map(|mark| mark.index).min());
    frames
}

fn can_share_frame(upper: &Mark<'_>, lower: &Mark<'_>) -> bool {
    if upper.location.file != lower.location.file {
        return false;
    }
    let Some((upper, lower)) = upper.line().zip(lower.line()) else {
        return false;
    };
    match lower.number - upper.number {
        0 => upper.text == lower.text,
        // The renderer would show the one line between them, whose text is not known.
        2 => false,
        gap => gap < MAX_GAP,
    }
}

/// Lays the known lines out at their own distances. The renderer folds the blank ones between them
/// away.
fn source_frame<'a>(frame: &[Mark<'a>]) -> Snippet<'a, Annotation<'a>> {
    let mut text = String::new();
    let mut annotations = Vec::new();
    let mut last_number = None;
    for mark in frame {
        let Some(line) = mark.line() else {
            continue;
        };
        if last_number != Some(line.number) {
            let gap = line.number - last_number.unwrap_or(line.number);
            text.push_str(&"\n".repeat(gap as usize));
            text.push_str(line.text);
            last_number = Some(line.number);
        }
        let line_start = text.len() - line.text.len();
        let bytes = marked_bytes(mark.location, line.text);
        annotations.push(mark.annotation(line_start + bytes.start..line_start + bytes.end));
    }
    let first = frame[0].location;
    let path = tame(first.file.as_deref().unwrap_or("<input>"));
    Snippet::source(text)
        .path(path)
        .line_start(first.line.unwrap_or(1) as usize)
        .annotations(annotations)
}

/// The bytes of `line` to mark: as many as the location says, or else the word at its column, or
/// else all the code.
fn marked_bytes(location: &Location, line: &str) -> Range<usize> {
    let Some(column) = location.column else {
        let end = line.trim_end().len();
        return end - line.trim().len()..end;
    };
    let start = bytes_in_characters(line, column.saturating_sub(1) as usize);
    let rest = &line[start..];
    let characters = match location.length {
        Some(length) => length as usize,
        None => rest
            .chars()
            .take_while(|&character| is_word_character(character))
            .count()
            .max(1),
    };
    start..start + bytes_in_characters(rest, characters)
}

/// How many bytes the first `count` characters of `text` take.
fn bytes_in_characters(text: &str, count: usize) -> usize {
    text.chars().take(count).map(char::len_utf8).sum()
}
