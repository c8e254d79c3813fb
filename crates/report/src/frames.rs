//! A diagnostic in the manner of rustc, with its source lines framed and marked.

use std::ops::Range;

use annotate_snippets::{
    Annotation, AnnotationKind, Element, Group, Level, Origin, Renderer, Snippet,
};
use spirula_binary::{Diagnostic, Location, NoteKind, Severity};

use crate::render::{place, tame};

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

fn draw(diagnostic: &Diagnostic, renderer: &Renderer) -> String {
    let level = if diagnostic.severity == Severity::Warning {
        Level::WARNING
    } else {
        Level::ERROR
    };
    let mut group = Group::with_title(
        level
            .primary_title(&diagnostic.message)
            .id(&*diagnostic.code),
    );
    let mut unplaced = Vec::new();
    let mut lineless = Vec::new();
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
                let label = at
                    .label
                    .as_ref()
                    .map(|label| format!(": {label}"))
                    .unwrap_or_default();
                group = group.element(Origin::path(place + &tame(&label)));
            }
            (None, None, None) => {
                unplaced.extend(at.label.as_deref().map(|label| (Level::NOTE, label)))
            }
        }
    }
    let notes = diagnostic.notes.iter().map(|note| {
        (
            if note.kind == NoteKind::Help {
                Level::HELP
            } else {
                Level::NOTE
            },
            note.text.as_str(),
        )
    });
    let notes = unplaced
        .into_iter()
        .chain(notes)
        .map(|(level, text)| Element::from(level.message(tame(text))));
    let text = renderer.render(&[group.elements(notes)]);
    // The renderer gives every frame a line and a column, which an instruction does not have.
    lineless.iter().fold(text, |text, place| {
        text.replace(&format!("{place}:1:1\n"), &format!("{place}\n"))
    })
}

/// A location, and its index among those of its diagnostic.
type Ranked<'a> = (usize, &'a Location);

/// Groups the locations that can share a frame. The main one's frame comes first.
fn frames(locations: &[Location]) -> Vec<Vec<Ranked<'_>>> {
    let mut sorted = Vec::from_iter(locations.iter().enumerate());
    sorted.sort_by_key(|&(_, at)| (&at.file, source(at)));
    // A gap of one line would be shown as that line, whose text is not known.
    let share = |(_, a): &Ranked<'_>, (_, b): &Ranked<'_>| match (source(a), source(b)) {
        (Some(above), Some(below)) if a.file == b.file => {
            above == below || matches!(below.0 - above.0, 1 | 3..MAX_GAP)
        }
        _ => false,
    };
    let mut frames = Vec::from_iter(sorted.chunk_by(share).map(<[_]>::to_vec));
    frames.sort_by_key(|frame| frame.iter().map(|&(rank, _)| rank).min());
    frames
}

/// Lays the known lines out at their own distances. The blank ones between them are folded away.
fn source_frame<'a>(frame: &[Ranked<'a>]) -> Snippet<'a, Annotation<'a>> {
    let mut text = String::new();
    let mut annotations = Vec::new();
    let mut last = None;
    for &(rank, at) in frame {
        let Some((number, line)) = source(at) else {
            continue;
        };
        if last != Some(number) {
            text.extend(std::iter::repeat_n(
                '\n',
                (number - last.unwrap_or(number)) as usize,
            ));
            text.push_str(line);
            last = Some(number);
        }
        let start = text.len() - line.len();
        let marked = marked(at, line);
        annotations.push(annotation(
            rank,
            at,
            start + marked.start..start + marked.end,
        ));
    }
    let first = frame[0].1;
    let path = tame(first.file.as_deref().unwrap_or("<input>"));
    Snippet::source(text)
        .path(path)
        .line_start(first.line.unwrap_or(1) as usize)
        .annotations(annotations)
}

fn annotation(rank: usize, at: &Location, span: Range<usize>) -> Annotation<'_> {
    let kind = if rank == 0 {
        AnnotationKind::Primary
    } else {
        AnnotationKind::Context
    };
    kind.span(span).label(at.label.as_deref().map(tame))
}

fn source(at: &Location) -> Option<(u32, &str)> {
    at.line.zip(at.source_line.as_deref())
}

/// The bytes of `line` to mark: as many as the location says, or else the word at its column, or else all the code.
fn marked(at: &Location, line: &str) -> Range<usize> {
    let skip = |from: usize, count: u32| {
        line[from..]
            .char_indices()
            .nth(count as usize)
            .map_or(line.len(), |it| from + it.0)
    };
    let Some(column) = at.column else {
        return line.trim_end().len() - line.trim().len()..line.trim_end().len();
    };
    let start = skip(0, column.saturating_sub(1));
    let word = || {
        line[start..]
            .chars()
            .take_while(|&c| c.is_alphanumeric() || c == '_')
            .count()
            .max(1) as u32
    };
    start..skip(start, at.length.unwrap_or_else(word))
}
