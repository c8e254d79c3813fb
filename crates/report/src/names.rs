//! Calls the ids in a diagnostic by the names that its disassembled instructions show.
//!
//! A diagnostic's texts are plain strings, in which an id is spelled as [`Id`] displays it: `%12`.
//! Whoever writes them cannot know the names, since those may come from an assembly text.

use spirula_binary::{Diagnostic, Id};
use spirula_text::Printer;

use crate::source_text::is_word_character;

/// Names the ids in the message, the labels and the notes.
pub(crate) fn name_ids(diagnostic: &mut Diagnostic, printer: &Printer) {
    let rename = |text: &mut String| *text = with_names(text, printer);
    rename(&mut diagnostic.message);
    for location in &mut diagnostic.locations {
        if let Some(label) = &mut location.label {
            rename(label);
        }
    }
    for note in &mut diagnostic.notes {
        rename(&mut note.text);
    }
}

/// `text` with each id that stands alone called by its name. `50%3` and `%3rd` hold no id.
fn with_names(text: &str, printer: &Printer) -> String {
    let mut pieces = text.split('%');
    let mut named = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let word_len = piece.find(|character| !is_word_character(character));
        let (word, rest) = piece.split_at(word_len.unwrap_or(piece.len()));
        let stands_alone = !named.ends_with(is_word_character) && !word.starts_with('0');
        match word.parse().ok().and_then(Id::new) {
            Some(id) if stands_alone => named.extend([&printer.id(id), rest]),
            _ => named.extend(["%", piece]),
        }
    }
    named
}
