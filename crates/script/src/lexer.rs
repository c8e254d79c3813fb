//! The words of a script. All three formats part them by white space, and start a comment with `#`.
//!
//! A backslash at a line's end joins the next line to it, and double quotes hold a word with spaces together.

use spirula_binary::{Diagnostic, Location, Result};
use spirula_data::{Scalar, ScalarKind, Value};
use spirula_image::MAX_EXTENT;

use crate::command::{Span, Tolerance};
use crate::element::{self, Element};

#[derive(Clone, Debug)]
pub(crate) struct Lexer<'t> {
    text: &'t str,
    at: usize,
    /// The word last taken, which errors point to.
    last: Span,
    /// Whether the end of a line is a space like any other.
    free_form: bool,
    /// The first number in any data that had more bits than its type.
    wrapped: Option<Span>,
}

impl<'t> Lexer<'t> {
    /// For a format with a command on each line.
    pub fn new(text: &'t str) -> Self {
        Self {
            text,
            at: 0,
            last: 0..0,
            free_form: false,
            wrapped: None,
        }
    }

    pub fn free_form(text: &'t str) -> Self {
        Self {
            free_form: true,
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

    /// What is left of this line, with its line feed.
    fn line(&self) -> &'t str {
        self.text[self.at..]
            .split_inclusive('\n')
            .next()
            .unwrap_or_default()
    }

    fn take(&mut self, cross_lines: bool) -> Option<&'t str> {
        let is_joint = |rest: &str| {
            let after = rest
                .strip_prefix('\\')
                .map(|after| after.trim_start_matches([' ', '\t', '\r']));
            after.is_some_and(|after| after.is_empty() || after.starts_with('\n'))
        };
        let rest = loop {
            let rest = &self.text[self.at..];
            self.at += match rest.chars().next()? {
                '\n' if !cross_lines => return None,
                '#' => self.line().trim_end_matches('\n').len(),
                '\\' if is_joint(rest) => self.line().len(),
                space if space.is_whitespace() => space.len_utf8(),
                _ => break rest,
            };
        };
        let quoted = rest
            .strip_prefix('"')
            .and_then(|_| self.line()[1..].split_once('"'))
            .map(|(inner, _)| inner);
        let length = quoted.map(|inner| inner.len() + 2).unwrap_or_else(|| {
            let mut ends = rest
                .char_indices()
                .filter(|&(at, c)| c.is_whitespace() || c == '#' || is_joint(&rest[at..]));
            ends.next().map_or(rest.len(), |(at, _)| at)
        });
        self.last = self.at..self.at + length;
        self.at += length;
        Some(quoted.unwrap_or(&rest[..length]))
    }

    /// The next word of this command.
    pub fn word(&mut self) -> Option<&'t str> {
        self.take(self.free_form)
    }

    /// The next word, on this line or a later one.
    pub fn next_word(&mut self) -> Option<&'t str> {
        self.take(true)
    }

    /// Goes on to the line that has the next word.
    pub fn skip_blank_lines(&mut self) {
        let mut ahead = self.clone();
        self.at = ahead.next_word().map_or(self.at, |_| ahead.last.start);
    }

    pub fn peek(&self) -> Option<&'t str> {
        self.clone().word()
    }

    /// Takes the next word of this command if it is `keyword`.
    pub fn eat(&mut self, keyword: &str) -> bool {
        self.peek() == Some(keyword) && self.word().is_some()
    }

    /// The next word of this command, as `read` understands it. `what` names it for the error.
    pub fn read<T>(&mut self, what: &str, read: impl FnOnce(&'t str) -> Option<T>) -> Result<T> {
        match self.word() {
            Some(word) => read(word).ok_or_else(|| self.unexpected(what)),
            None => Err(self.error(format!(
                "expected {what} after `{}`",
                self.text(self.last())
            ))),
        }
    }

    pub fn name(&mut self, what: &str) -> Result<&'t str> {
        self.read(what, Some)
    }

    pub fn keyword(&mut self, keyword: &str) -> Result<()> {
        self.one_of(&[(keyword, ())])
    }

    /// What the next word stands for in `choices`.
    pub fn one_of<T: Copy>(&mut self, choices: &[(&str, T)]) -> Result<T> {
        let what = alternatives(&Vec::from_iter(choices.iter().map(|choice| choice.0)));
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

    /// A finite number.
    pub fn float(&mut self, what: &str) -> Result<f32> {
        self.read(what, float)
    }

    pub fn floats<const N: usize>(&mut self, what: &str) -> Result<[f32; N]> {
        let mut floats = [0.0; N];
        floats
            .iter_mut()
            .try_for_each(|place| self.float(what).map(|float| *place = float))?;
        Ok(floats)
    }

    pub fn picture_size(&mut self) -> Result<[u32; 2]> {
        let length = |word| number(word).filter(|length| (1..=MAX_EXTENT).contains(length));
        let mut read = |what| self.read(&format!("a {what} from 1 to {MAX_EXTENT}"), length);
        Ok([read("width")?, read("height")?])
    }

    /// The number after `keyword`, if that comes next.
    pub fn option(&mut self, keyword: &str) -> Result<Option<u32>> {
        self.eat(keyword)
            .then(|| self.number("a number"))
            .transpose()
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
            if !values.is_empty() && self.peek().is_none() {
                break;
            }
            values.push(self.value(field.scalar)?);
        }
        Ok(values)
    }

    /// The bits of the fields of `element` in turn, on any number of lines, up to `end` or the end of the text.
    pub fn data(&mut self, element: &Element, end: Option<&str>) -> Result<Vec<u64>> {
        let opening = self.last();
        let mut values = Vec::new();
        for scalar in element.fields.iter().cycle().map(|field| field.scalar) {
            let word = self.next_word();
            if word == end {
                break;
            }
            let word = word.ok_or_else(|| self.unclosed(&opening, "END"))?;
            let value = literal(scalar, word).or_else(|| {
                self.wrapped.get_or_insert(self.last.clone());
                Value::parse(word)?.to_int().map(Value::Int)
            });
            values.push(element::cast(
                scalar,
                value.ok_or_else(|| self.unexpected(&format!("a value of type {scalar}")))?,
            ));
        }
        Ok(values)
    }

    /// Warns of the first number in the data so far that has been cut to its type, as Amber cuts it.
    pub fn warning(&self) -> Option<Diagnostic> {
        let span = self.wrapped.clone()?;
        let message = format!(
            "`{}` does not fit its type, and only its low bits are kept",
            self.text(span.clone())
        );
        Some(
            Diagnostic::warning("invalid-script", message)
                .at(Location::span(self.text.as_bytes(), span)),
        )
    }

    /// One to four tolerances, each a number or a percentage. Commas may part them.
    pub fn tolerances(&mut self) -> Result<Vec<Tolerance>> {
        let tolerance = |text: &str| {
            let amount = text
                .strip_suffix('%')
                .unwrap_or(text)
                .parse()
                .ok()
                .filter(|&amount| amount >= 0.0)?;
            Some(if text.ends_with('%') {
                Tolerance::Percent(amount)
            } else {
                Tolerance::Absolute(amount)
            })
        };
        let list = |word: &str| {
            word.split(',')
                .filter(|part| !part.is_empty())
                .map(tolerance)
                .collect()
        };
        let mut tolerances: Vec<_> = self.read("a tolerance", list)?;
        while let Some(more) = self.peek().and_then(list) {
            self.word();
            tolerances.extend(more);
        }
        if !(1..=4).contains(&tolerances.len()) {
            return Err(self.error(format!(
                "expected one to four tolerances, found {}",
                tolerances.len()
            )));
        }
        Ok(tolerances)
    }

    pub fn end_of_command(&mut self) -> Result<()> {
        self.word()
            .map_or(Ok(()), |_| Err(self.unexpected("the end of the line")))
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
        self.at += self.line().len();
        let start = self.at;
        while self.at < self.text.len() && !is_end(self.line()) {
            self.at += self.line().len();
        }
        start..self.at
    }

    /// A module written as hexadecimal bytes or words.
    pub fn hex_module(&self, span: Span) -> Result<Vec<u8>> {
        let mut lexer = Self {
            at: span.start,
            ..Self::new(&self.text[..span.end])
        };
        let mut bytes = Vec::new();
        let mut size = None;
        while let Some(word) = lexer.next_word() {
            let value =
                u32::from_str_radix(word.trim_start_matches("0x").trim_end_matches(','), 16).ok();
            // The magic number comes first, and shows which of the two is meant.
            let size = *size.get_or_insert(if value > Some(0xff) { 4 } else { 1 });
            let value = value.filter(|&value| size == 4 || value <= 0xff);
            bytes.extend(
                &value
                    .ok_or_else(|| lexer.unexpected("a hexadecimal byte"))?
                    .to_le_bytes()[..size],
            );
        }
        Ok(bytes)
    }

    pub fn error_at(&self, span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error("invalid-script", message).at(Location::span(self.text.as_bytes(), span))
    }

    /// An error at the word last taken.
    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        self.error_at(self.last(), message)
    }

    pub fn unexpected(&self, what: &str) -> Diagnostic {
        self.error(format!(
            "expected {what}, found `{}`",
            self.text(self.last())
        ))
    }

    pub fn unclosed(&self, opening: &Span, end: &str) -> Diagnostic {
        self.error_at(
            opening.clone(),
            format!("this `{}` has no `{end}`", self.text(opening.clone())),
        )
    }

    /// Refuses the next word if it `belongs` to `feature`.
    pub fn refuse(&mut self, feature: &str, belongs: impl FnOnce(&str) -> bool) -> Result<()> {
        if self.peek().is_some_and(belongs) && self.word().is_some() {
            Err(self.unsupported(feature))
        } else {
            Ok(())
        }
    }

    /// Refuses the word last taken, which belongs to `feature`.
    pub fn unsupported(&self, feature: &str) -> Diagnostic {
        let message = format!(
            "`{}` needs {feature}, which spirula does not run",
            self.text(self.last())
        );
        Diagnostic::unsupported(message).at(Location::span(self.text.as_bytes(), self.last()))
    }
}

pub(crate) fn lookup<T: Copy>(table: &[(&str, T)], word: &str) -> Option<T> {
    table
        .iter()
        .find(|(name, _)| *name == word)
        .map(|&(_, value)| value)
}

/// `` `a`, `b` or `c` ``.
pub(crate) fn alternatives(names: &[impl AsRef<str>]) -> String {
    let names = Vec::from_iter(names.iter().map(|name| format!("`{}`", name.as_ref())));
    match names.split_last() {
        Some((last, others @ [_, ..])) => format!("{} or {last}", others.join(", ")),
        _ => names.concat(),
    }
}

pub(crate) fn float(word: &str) -> Option<f32> {
    Some(Value::parse(word)?.to_f64() as f32).filter(|float| float.is_finite())
}

/// A number from 0 to 255.
pub(crate) fn byte(word: &str) -> Option<f64> {
    Some(Value::parse(word)?.to_f64()).filter(|value| (0.0..=255.0).contains(value))
}

pub(crate) fn number(word: &str) -> Option<u32> {
    Value::parse(word)?.to_int()?.try_into().ok()
}

/// Scripts write an integer's bits as a signed or an unsigned number, whichever its type is.
fn literal(scalar: Scalar, word: &str) -> Option<Value> {
    let value = Value::parse(word)?;
    if scalar.kind() == ScalarKind::Float {
        return Some(Value::Float(value.to_f64()));
    }
    let limit = 1 << scalar.bits();
    value
        .to_int()
        .filter(|value| (-limit / 2..limit).contains(value))
        .map(Value::Int)
}
