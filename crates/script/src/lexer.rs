//! The words of a script. All three formats part them by white space, and start a comment with `#`.
//!
//! A backslash at the end of a line joins the next line to it, and double quotes hold a word with
//! spaces together. Many methods take `what`, which says in an error what was expected.

use std::fmt::Display;

use spirula_binary::{Diagnostic, Location, Result};
use spirula_data::{Scalar, ScalarKind, Value};
use spirula_image::MAX_EXTENT;

use crate::element::{self, Element};
use crate::invalid_script;
use crate::program::{Span, Tolerance};

/// Where the search for a word gives up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Reach {
    EndOfLine,
    EndOfText,
}

/// A position in a script. To look ahead, clone it.
#[derive(Clone, Debug)]
pub(crate) struct Lexer<'t> {
    text: &'t str,
    position: usize,
    /// The word last taken, which errors point to.
    last: Span,
    /// How far one command goes.
    command_reach: Reach,
    /// The first number in any data that had more bits than its type.
    first_truncated: Option<Span>,
}

impl<'t> Lexer<'t> {
    /// For a format with a command on each line.
    pub fn new(text: &'t str) -> Self {
        Self {
            text,
            position: 0,
            last: 0..0,
            command_reach: Reach::EndOfLine,
            first_truncated: None,
        }
    }

    /// For a format in which the end of a line is a space like any other.
    pub fn free_form(text: &'t str) -> Self {
        Self {
            command_reach: Reach::EndOfText,
            ..Self::new(text)
        }
    }

    pub fn text(&self, span: Span) -> &'t str {
        &self.text[span]
    }

    /// The word last taken.
    pub fn last(&self) -> Span {
        self.last.clone()
    }

    /// From `start` to the end of the word last taken.
    pub fn since(&self, start: &Span) -> Span {
        start.start..self.last.end
    }

    fn rest(&self) -> &'t str {
        &self.text[self.position..]
    }

    /// What is left of this line, with its line feed.
    fn rest_of_line(&self) -> &'t str {
        self.rest().split_inclusive('\n').next().unwrap_or_default()
    }

    /// Passes over spaces and comments, and returns whether a word follows.
    fn skip_to_word(&mut self, reach: Reach) -> bool {
        while let Some(next) = self.rest().chars().next() {
            self.position += match next {
                '\n' if reach == Reach::EndOfLine => return false,
                '#' => self.rest_of_line().trim_end_matches('\n').len(),
                '\\' if continues_line(self.rest()) => self.rest_of_line().len(),
                space if space.is_whitespace() => space.len_utf8(),
                _ => return true,
            };
        }
        false
    }

    fn take(&mut self, reach: Reach) -> Option<&'t str> {
        if !self.skip_to_word(reach) {
            return None;
        }
        let rest = self.rest();
        let start = self.position;
        let word = if rest.starts_with('"')
            && let Some((quoted, _)) = self.rest_of_line()[1..].split_once('"')
        {
            self.position += quoted.len() + 2;
            quoted
        } else {
            let ends_word = |&(index, next): &(usize, char)| {
                next.is_whitespace() || next == '#' || continues_line(&rest[index..])
            };
            let length = rest
                .char_indices()
                .find(ends_word)
                .map_or(rest.len(), |(index, _)| index);
            self.position += length;
            &rest[..length]
        };
        self.last = start..self.position;
        Some(word)
    }

    /// The next word of this command.
    pub fn word(&mut self) -> Option<&'t str> {
        self.take(self.command_reach)
    }

    /// The next word, on this line or a later one.
    pub fn next_word(&mut self) -> Option<&'t str> {
        self.take(Reach::EndOfText)
    }

    /// Goes on to the line that has the next word.
    pub fn skip_blank_lines(&mut self) {
        self.skip_to_word(Reach::EndOfText);
    }

    /// The next word of this command, which is not taken.
    pub fn peek(&self) -> Option<&'t str> {
        self.clone().word()
    }

    /// Whether this command has another word.
    pub fn has_more(&self) -> bool {
        self.peek().is_some()
    }

    /// Takes the next word of this command if it is `keyword`.
    pub fn eat(&mut self, keyword: &str) -> bool {
        self.peek() == Some(keyword) && self.word().is_some()
    }

    /// The next word of this command, as `parse` understands it.
    pub fn read<T>(&mut self, what: &str, parse: impl FnOnce(&'t str) -> Option<T>) -> Result<T> {
        let Some(word) = self.word() else {
            let previous = self.text(self.last());
            return Err(self.error(format!("expected {what} after `{previous}`")));
        };
        parse(word).ok_or_else(|| self.unexpected(what))
    }

    pub fn name(&mut self, what: &str) -> Result<&'t str> {
        self.read(what, Some)
    }

    pub fn keyword(&mut self, keyword: &str) -> Result<()> {
        self.keyword_among(&[keyword]).map(drop)
    }

    /// Takes one of `keywords`.
    pub fn keyword_among(&mut self, keywords: &[&str]) -> Result<&'t str> {
        self.read(&alternatives(keywords), |word| {
            keywords.contains(&word).then_some(word)
        })
    }

    /// What the next word stands for in `choices`.
    pub fn one_of<T: Copy>(&mut self, choices: &[(&str, T)]) -> Result<T> {
        let what = alternatives(choices.iter().map(|(name, _)| name));
        self.read(&what, |word| lookup(choices, word))
    }

    /// A count, an index or an offset.
    pub fn number(&mut self, what: &str) -> Result<u32> {
        self.read(what, number)
    }

    /// A number above 0.
    pub fn count(&mut self, what: &str) -> Result<u32> {
        self.read(what, |word| number(word).filter(|&count| count > 0))
    }

    /// A number that may be negative.
    pub fn signed(&mut self, what: &str) -> Result<i32> {
        self.read(what, |word| Value::parse(word)?.to_int()?.try_into().ok())
    }

    /// A finite number.
    pub fn float(&mut self, what: &str) -> Result<f32> {
        self.read(what, float)
    }

    pub fn floats<const N: usize>(&mut self, what: &str) -> Result<[f32; N]> {
        let mut floats = [0.0; N];
        for float in &mut floats {
            *float = self.float(what)?;
        }
        Ok(floats)
    }

    pub fn picture_size(&mut self) -> Result<[u32; 2]> {
        let length = |word| number(word).filter(|length| (1..=MAX_EXTENT).contains(length));
        let mut read = |axis| self.read(&format!("a {axis} from 1 to {MAX_EXTENT}"), length);
        Ok([read("width")?, read("height")?])
    }

    /// The number after `keyword`, if that comes next.
    pub fn option(&mut self, keyword: &str) -> Result<Option<u32>> {
        if !self.eat(keyword) {
            return Ok(None);
        }
        self.number("a number").map(Some)
    }

    pub fn groups(&mut self) -> Result<[u32; 3]> {
        let mut count = || self.number("a number of workgroups");
        Ok([count()?, count()?, count()?])
    }

    pub fn value(&mut self, scalar: Scalar) -> Result<Value> {
        self.read(&format!("a value of type {scalar}"), |word| {
            literal(scalar, word)
        })
    }

    /// One or more values of the fields of `element` in turn, to the end of the command.
    pub fn values(&mut self, element: &Element) -> Result<Vec<Value>> {
        let mut values = Vec::new();
        for field in element.fields.iter().cycle() {
            values.push(self.value(field.scalar)?);
            if !self.has_more() {
                break;
            }
        }
        Ok(values)
    }

    /// The bits of the fields of `element` in turn, on any number of lines. They go up to the word
    /// `end`, or with none to the end of the text.
    pub fn data(&mut self, element: &Element, end: Option<&str>) -> Result<Vec<u64>> {
        let opening = self.last();
        let mut values = Vec::new();
        for scalar in element.fields.iter().cycle().map(|field| field.scalar) {
            let word = self.next_word();
            if word == end {
                break;
            }
            let word = word.ok_or_else(|| self.unclosed(&opening, "END"))?;
            let value = literal(scalar, word).or_else(|| self.truncated_integer(word));
            let value =
                value.ok_or_else(|| self.unexpected(&format!("a value of type {scalar}")))?;
            values.push(element::cast(scalar, value));
        }
        Ok(values)
    }

    /// The word last taken, as an integer that is too large for its type. Amber keeps its low bits.
    fn truncated_integer(&mut self, word: &str) -> Option<Value> {
        let value = Value::parse(word)?.to_int()?;
        self.first_truncated.get_or_insert(self.last.clone());
        Some(Value::Int(value))
    }

    /// Where the first number is, in the data so far, that was too large for its type.
    pub fn first_truncated(&self) -> Option<Location> {
        self.first_truncated.clone().map(|span| self.locate(span))
    }

    /// Warns of the [first such number](Self::first_truncated).
    pub fn truncation_warning(&self) -> Option<Diagnostic> {
        let number = self.text(self.first_truncated.clone()?);
        let message = format!("`{number}` does not fit its type, and only its low bits are kept");
        Some(Diagnostic::warning("invalid-script", message).at(self.first_truncated()?))
    }

    /// One to four tolerances, each a number or a percentage. Commas may part them.
    pub fn tolerances(&mut self) -> Result<Vec<Tolerance>> {
        let list = |word: &str| {
            let parts = word.split(',').filter(|part| !part.is_empty());
            parts.map(tolerance).collect::<Option<Vec<_>>>()
        };
        let mut tolerances = self.read("a tolerance", list)?;
        while let Some(more) = self.peek().and_then(list) {
            self.word();
            tolerances.extend(more);
        }
        let count = tolerances.len();
        if !(1..=4).contains(&count) {
            return Err(self.error(format!("expected one to four tolerances, found {count}")));
        }
        Ok(tolerances)
    }

    pub fn end_of_command(&mut self) -> Result<()> {
        match self.word() {
            Some(_) => Err(self.unexpected("the end of the line")),
            None => Ok(()),
        }
    }

    /// Takes the rest of this line, and returns it from the word last taken, without a comment.
    pub fn whole_line(&mut self) -> &'t str {
        let start = self.last();
        while self.word().is_some() {}
        self.last = self.since(&start);
        self.text(self.last())
    }

    /// Takes the lines after this one as they are, up to one that `is_end` or the end of the text.
    pub fn raw_lines(&mut self, is_end: impl Fn(&str) -> bool) -> Span {
        self.position += self.rest_of_line().len();
        let start = self.position;
        while self.position < self.text.len() && !is_end(self.rest_of_line()) {
            self.position += self.rest_of_line().len();
        }
        start..self.position
    }

    /// A module written as hexadecimal bytes or words.
    pub fn hex_module(&self, span: Span) -> Result<Vec<u8>> {
        let mut lexer = Self {
            position: span.start,
            ..Self::new(&self.text[..span.end])
        };
        let mut bytes = Vec::new();
        let mut number_size = None;
        while let Some(word) = lexer.next_word() {
            let digits = word.trim_start_matches("0x").trim_end_matches(',');
            let number = u32::from_str_radix(digits, 16).ok();
            // The magic number comes first, and shows whether each number is a byte or a word.
            let size = *number_size.get_or_insert(if number > Some(0xff) { 4 } else { 1 });
            let number = number.filter(|&number| size == 4 || number <= 0xff);
            let number = number.ok_or_else(|| lexer.unexpected("a hexadecimal byte"))?;
            bytes.extend(&number.to_le_bytes()[..size]);
        }
        Ok(bytes)
    }

    fn locate(&self, span: Span) -> Location {
        Location::span(self.text.as_bytes(), span)
    }

    pub fn error_at(&self, span: Span, message: impl Into<String>) -> Diagnostic {
        invalid_script(message).at(self.locate(span))
    }

    /// An error at the word last taken.
    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        self.error_at(self.last(), message)
    }

    pub fn unexpected(&self, what: &str) -> Diagnostic {
        let found = self.text(self.last());
        self.error(format!("expected {what}, found `{found}`"))
    }

    pub fn unclosed(&self, opening: &Span, end: &str) -> Diagnostic {
        let keyword = self.text(opening.clone());
        self.error_at(opening.clone(), format!("this `{keyword}` has no `{end}`"))
    }

    /// Refuses the next word if it `belongs` to `feature`.
    pub fn refuse(&mut self, feature: &str, belongs: impl FnOnce(&str) -> bool) -> Result<()> {
        if self.peek().is_some_and(belongs) {
            self.word();
            return Err(self.unsupported(feature));
        }
        Ok(())
    }

    /// Refuses the word last taken, which belongs to `feature`.
    pub fn unsupported(&self, feature: &str) -> Diagnostic {
        let word = self.text(self.last());
        let message = format!("`{word}` needs {feature}, which spirula does not run");
        Diagnostic::unsupported(message).at(self.locate(self.last()))
    }
}

/// Whether `text` starts with a backslash that is the last thing on its line.
fn continues_line(text: &str) -> bool {
    let Some(after) = text.strip_prefix('\\') else {
        return false;
    };
    let after = after.trim_start_matches([' ', '\t', '\r']);
    after.is_empty() || after.starts_with('\n')
}

pub(crate) fn lookup<T: Copy>(table: &[(&str, T)], word: &str) -> Option<T> {
    let (_, value) = table.iter().find(|(name, _)| *name == word)?;
    Some(*value)
}

/// Lists names for a message: `` `a`, `b` or `c` ``.
pub(crate) fn alternatives(names: impl IntoIterator<Item = impl Display>) -> String {
    let names: Vec<String> = names.into_iter().map(|name| format!("`{name}`")).collect();
    match names.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        _ => names.concat(),
    }
}

/// A finite number.
pub(crate) fn float(word: &str) -> Option<f32> {
    let float = Value::parse(word)?.to_f64() as f32;
    float.is_finite().then_some(float)
}

/// A number from 0 to 255, which need not be whole.
pub(crate) fn byte(word: &str) -> Option<f64> {
    let value = Value::parse(word)?.to_f64();
    (0.0..=255.0).contains(&value).then_some(value)
}

pub(crate) fn number(word: &str) -> Option<u32> {
    Value::parse(word)?.to_int()?.try_into().ok()
}

/// A number that is not negative, as a tolerance or a limit is.
pub(crate) fn magnitude(word: &str) -> Option<f64> {
    word.parse().ok().filter(|&amount| amount >= 0.0)
}

fn tolerance(text: &str) -> Option<Tolerance> {
    match text.strip_suffix('%') {
        Some(percent) => magnitude(percent).map(Tolerance::Percent),
        None => magnitude(text).map(Tolerance::Absolute),
    }
}

/// Scripts write an integer's bits as a signed or an unsigned number, whichever its type is.
fn literal(scalar: Scalar, word: &str) -> Option<Value> {
    let value = Value::parse(word)?;
    if scalar.kind() == ScalarKind::Float {
        return Some(Value::Float(value.to_f64()));
    }
    let integer = value.to_int()?;
    let limit = 1 << scalar.bits();
    (-limit / 2..limit)
        .contains(&integer)
        .then_some(Value::Int(integer))
}
