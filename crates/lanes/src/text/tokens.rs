//! Splits a line of text into tokens, and reads the attributes among them.

use super::attribute::Attribute;
use super::parse::{ParseError, Result};
use super::syntax::Visitor;

/// A word, or one of the marks `[`, `]`, `,` and `=`.
#[derive(Clone, Copy)]
pub(super) struct Token<'t> {
    pub text: &'t str,
    pub line: usize,
    pub column: usize,
}

impl Token<'_> {
    pub fn error(self, message: impl Into<String>) -> ParseError {
        ParseError {
            line: self.line,
            column: self.column,
            message: message.into(),
        }
    }

    pub fn expected(self, what: &str) -> ParseError {
        match self.text {
            "" => self.error(format!("expected {what} before the end of the line")),
            text => self.error(format!("expected {what}, not `{text}`")),
        }
    }
}

/// What is left of a line.
#[derive(Clone)]
pub(super) struct Tokens<'t> {
    rest: &'t str,
    line: usize,
    column: usize,
}

impl<'t> Tokens<'t> {
    pub fn new(text: &'t str, line: usize) -> Self {
        let rest = text.split_once(';').map_or(text, |(code, _comment)| code);
        Self {
            rest: rest.trim_end(),
            line,
            column: 1,
        }
    }

    fn advance(&mut self, bytes: usize) -> &'t str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.rest = rest;
        self.column += taken.chars().count();
        taken
    }

    /// The next token. At the end of the line it is empty.
    pub fn next(&mut self) -> Token<'t> {
        self.advance(self.rest.len() - self.rest.trim_start().len());
        let ends_word = |character: char| character.is_whitespace() || "[],=".contains(character);
        let len = self
            .rest
            .find(ends_word)
            .map_or(self.rest.len(), |end| end.max(1));
        Token {
            line: self.line,
            column: self.column,
            text: self.advance(len),
        }
    }

    pub fn peek(&self) -> Option<&'t str> {
        Some(self.clone().next().text).filter(|text| !text.is_empty())
    }

    /// Takes the next token if it is `text`.
    pub fn accept(&mut self, text: &str) -> bool {
        let matches = self.peek() == Some(text);
        if matches {
            self.next();
        }
        matches
    }

    pub fn expect(&mut self, text: &str, what: &str) -> Result<()> {
        let token = self.next();
        if token.text == text {
            Ok(())
        } else {
            Err(token.expected(what))
        }
    }

    /// Reads the attributes, if there are brackets, into the fields that `describe` visits.
    pub fn attributes(&mut self, describe: impl FnOnce(&mut AttributeReader<'t>)) -> Result<()> {
        let mut reader = AttributeReader {
            items: Vec::new(),
            end: self.clone().next(),
            error: None,
        };
        if self.accept("[") {
            while self.peek().is_some_and(|text| text != "]") {
                let name = self.next();
                let value = self.accept("=").then(|| self.next());
                reader.items.push(Item { name, value });
            }
            reader.end = self.clone().next();
            self.expect("]", "`]`")?;
        }
        describe(&mut reader);
        let unused = reader.items.first().map(|item| item.name);
        let unused =
            unused.map(|name| name.error(format!("`{}` is not an attribute here", name.text)));
        reader.error.or(unused).map_or(Ok(()), Err)
    }
}

/// One attribute as it is written: `name` or `name=value`.
struct Item<'t> {
    name: Token<'t>,
    value: Option<Token<'t>>,
}

/// Fills in fields from the attributes of one line, and keeps the first error.
pub(super) struct AttributeReader<'t> {
    /// Those that no field has taken yet.
    items: Vec<Item<'t>>,
    /// Where a missing attribute is reported.
    end: Token<'t>,
    error: Option<ParseError>,
}

impl AttributeReader<'_> {
    fn read<T: Attribute>(&mut self, token: Token<'_>, field: &mut T) {
        match T::read(token.text) {
            Some(value) => *field = value,
            None => {
                let what = format!("an attribute such as `{}`", field.show());
                self.error.get_or_insert(token.expected(&what));
            }
        }
    }
}

impl Visitor for AttributeReader<'_> {
    fn required<T: Attribute>(&mut self, field: &mut T) {
        if self.items.first().is_some_and(|item| item.value.is_none()) {
            let item = self.items.remove(0);
            self.read(item.name, field);
        } else {
            let place = self.items.first().map_or(self.end, |item| item.name);
            let message = format!("an attribute such as `{}` is missing", field.show());
            self.error.get_or_insert(place.error(message));
        }
    }

    fn optional<T: Attribute>(&mut self, name: &str, field: &mut T, default: T) {
        *field = default;
        if let Some(index) = self.items.iter().position(|item| item.name.text == name) {
            let item = self.items.remove(index);
            let bare_flag = Token {
                text: "true",
                ..item.name
            };
            self.read(item.value.unwrap_or(bare_flag), field);
        }
    }
}
