//! The names of symbols, types and values.
//!
//! LLVM reads a value with a number faster than one with a name, but wants the numbers in the order of the text, which
//! is not that of writing. So such a value has a mark and a provisional number until its function is whole.

use rustc_hash::FxHashSet;

use crate::syntax::quote;

/// No other text has it, since strings are escaped.
const MARK: char = '\u{1}';

/// Gives each thing in one scope a name of its own.
#[derive(Default)]
pub struct Names {
    pub taken: FxHashSet<String>,
    count: usize,
}

impl Names {
    /// `wanted`, or something like it; as it stands after its `%` or `@`.
    pub fn fresh(&mut self, wanted: Option<&str>) -> String {
        let mut name = wanted.unwrap_or_default().to_owned();
        while name.is_empty() || !self.taken.insert(name.clone()) {
            self.count += 1;
            name = wanted.map_or_else(
                || format!("_{}", self.count),
                |wanted| format!("{wanted}.{}", self.count),
            );
        }
        identifier(name)
    }

    /// Writes a new name for a value or a label, with its `%`.
    pub fn local(&mut self, wanted: Option<&str>, out: &mut String) {
        out.push('%');
        if wanted.is_some_and(|name| !name.is_empty()) {
            return out.push_str(&self.fresh(wanted));
        }
        self.count += 1;
        out.push(MARK);
        push_number(out, self.count);
    }

    /// Writes a function's text with the final numbers.
    pub fn renumber(&self, header: &str, code: &str, out: &mut String) {
        let mut numbers = vec![0; self.count + 1];
        // In the code, a number is defined where it labels a block or is assigned to.
        let is_definition =
            |mark: &Mark| matches!(code.as_bytes()[mark.end..], [b':', ..] | [b' ', b'=', ..]);
        let definitions = marks(header).chain(marks(code).filter(is_definition));
        for (number, mark) in definitions.enumerate() {
            numbers[mark.number] = number;
        }
        for text in [header, code] {
            let mut start = 0;
            for mark in marks(text) {
                out.push_str(&text[start..mark.start]);
                push_number(out, numbers[mark.number]);
                start = mark.end;
            }
            out.push_str(&text[start..]);
        }
    }
}

/// A provisional number, and where it stands with its mark.
struct Mark {
    start: usize,
    end: usize,
    number: usize,
}

fn marks(text: &str) -> impl Iterator<Item = Mark> {
    text.match_indices(MARK).map(|(start, _)| {
        let rest = &text[start + 1..];
        let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
        Mark {
            start,
            end: start + 1 + digits,
            number: rest[..digits].parse().expect("a number follows each mark"),
        }
    })
}

/// As `write!`, but quicker for the small numbers that fill a function.
pub fn push_number(out: &mut String, number: usize) {
    if number >= 10 {
        push_number(out, number / 10);
    }
    out.push((b'0' + (number % 10) as u8).into());
}

/// A name as it stands after a `%` or an `@`: in quotes, unless it is plain.
pub fn identifier(name: String) -> String {
    let is_plain = name
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(&byte));
    if is_plain && name.starts_with(|first: char| !first.is_ascii_digit()) {
        name
    } else {
        quote(name)
    }
}
