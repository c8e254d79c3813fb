//! Gives each `%name` a number, in the order of first mention.

use spirula_binary::lean::{Map, Set};
use spirula_binary::{Id, IdMap};

use super::lexer::Lexer;
use crate::number;

#[derive(Default)]
pub(super) struct Ids<'t> {
    /// Names that are plain decimal numbers, as most are; they need no hashing.
    numerals: IdMap<Id>,
    /// Every other name.
    words: Map<&'t [u8], u32>,
    /// The numbers that names keep for themselves.
    kept: Option<Set<u32>>,
    last: u32,
    largest: u32,
}

impl<'t> Ids<'t> {
    /// Ids for a text in which a name that is a number stands for that number.
    pub fn preserving(mut lexer: Lexer<'t>) -> Self {
        let mut kept = Set::default();
        while !lexer.at_end() {
            kept.extend(lexer.take().text.strip_prefix(b"%").and_then(own_number));
        }
        Self { kept: Some(kept), ..Self::default() }
    }

    /// The number for `name`, which has no `%`, unless it is not fit to be a name.
    #[inline(never)]
    pub fn number(&mut self, name: &'t [u8]) -> Option<u32> {
        let numeral = numeral(name);
        let known = match numeral {
            Some(numeral) => self.numerals.get(numeral).map(|id| id.get()),
            None => self.words.get(name).copied(),
        };
        known.or_else(|| self.add(name, numeral))
    }

    #[inline(never)]
    fn add(&mut self, name: &'t [u8], numeral: Option<Id>) -> Option<u32> {
        let is_word = || !name.is_empty() && name.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if numeral.is_none() && !is_word() {
            return None;
        }
        let id = self.kept.as_ref().and_then(|_| own_number(name)).unwrap_or_else(|| self.fresh());
        self.largest = self.largest.max(id);
        match numeral {
            Some(numeral) => _ = self.numerals.insert(numeral, Id::new(id)?),
            None => _ = self.words.insert(name, id),
        }
        Some(id)
    }

    fn fresh(&mut self) -> u32 {
        self.last += 1;
        while self.kept.as_ref().is_some_and(|kept| kept.contains(&self.last)) {
            self.last += 1;
        }
        self.last
    }

    /// A number above every id, if there is one.
    pub fn bound(&self) -> Option<u32> {
        self.largest.checked_add(1)
    }
}

fn own_number(name: &[u8]) -> Option<u32> {
    number::parse(name, number::U32).ok().map(|bits| bits as u32)
}

#[inline]
fn numeral(name: &[u8]) -> Option<Id> {
    if !matches!(name, [b'1'..=b'9', ..]) || name.len() > 9 {
        return None;
    }
    let mut value = 0;
    for &byte in name {
        value = value * 10 + char::from(byte).to_digit(10)?;
    }
    Id::new(value)
}
