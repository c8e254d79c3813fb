//! The syntax of what can be printed or watched.
//!
//! ```text
//! expression = "*"* (NAME | %ID) ("." MEMBER | "[" index "]")*
//! index      = NUMBER | an expression without brackets
//! ```

use std::fmt;
use std::str::FromStr;

use crate::{Error, Result};

/// A variable or an id, and the way to a part of it, as in `tile[i].x`. It displays as it was
/// written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Expression {
    text: String,
    pub(crate) root: Root,
    pub(crate) selectors: Vec<Selector>,
    /// How many pointers to follow, after the selectors.
    pub(crate) dereferences: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Root {
    Name(String),
    /// With its `%`.
    Id(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Selector {
    /// A member of a struct or a component of a vector.
    Member(String),
    Index(u64),
    /// An index that is the value of another expression.
    IndexBy(Expression),
}

/// Splits a name from the selectors after it.
fn split_name(text: &str) -> (&str, &str) {
    text.split_at(text.find(['.', '[']).unwrap_or(text.len()))
}

/// The selector that `text` starts with, and the rest of the text.
fn parse_selector(text: &str) -> Result<(Selector, &str)> {
    if let Some(after_dot) = text.strip_prefix('.') {
        let (name, rest) = split_name(after_dot);
        return Ok((Selector::Member(name.to_owned()), rest));
    }
    let (index, rest) = text
        .strip_prefix('[')
        .and_then(|inside| inside.split_once(']'))
        .filter(|(index, _)| !index.contains('['))
        .ok_or_else(|| Error::Syntax(text.to_owned()))?;
    let selector = match index.trim().parse() {
        Ok(number) => Selector::Index(number),
        Err(_) => Selector::IndexBy(index.parse()?),
    };
    Ok((selector, rest))
}

impl FromStr for Expression {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let after_stars = text.trim_start_matches('*');
        let (name, mut rest) = split_name(after_stars);
        let mut selectors = Vec::new();
        while !rest.is_empty() {
            let (selector, after) = parse_selector(rest)?;
            selectors.push(selector);
            rest = after;
        }
        let root = if name.starts_with('%') {
            Root::Id(name.to_owned())
        } else {
            Root::Name(name.to_owned())
        };
        Ok(Self {
            text: text.to_owned(),
            root,
            selectors,
            dereferences: text.len() - after_stars.len(),
        })
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn selectors_are_read_in_order() {
        let expression: Expression = "**cells[i.x].next[2]".parse().unwrap();
        assert_eq!(expression.dereferences, 2);
        assert_eq!(expression.root, Root::Name("cells".into()));
        let expected = [
            Selector::IndexBy("i.x".parse().unwrap()),
            Selector::Member("next".into()),
            Selector::Index(2),
        ];
        assert_eq!(expression.selectors, expected);
    }

    #[test]
    fn any_text_parses_or_names_the_place_of_its_error() {
        let mut rng = fastrand::Rng::with_seed(1);
        let alphabet = ['*', '%', '.', '[', ']', '1', 'a', 'ö'];
        for _ in 0..5000 {
            let letters = (0..rng.usize(..10)).map(|_| alphabet[rng.usize(..alphabet.len())]);
            let text: String = letters.collect();
            match text.parse::<Expression>() {
                Ok(expression) => assert_eq!(expression.to_string(), text),
                Err(Error::Syntax(rest)) => assert!(!rest.is_empty() && text.ends_with(&rest)),
                Err(other) => panic!("{other:?} for {text}"),
            }
        }
    }
}
