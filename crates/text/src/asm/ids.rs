//! Gives each `%name` a number, in the order of first mention.

use rustc_hash::FxHashSet;
use spirula_binary::{Id, IdMap};

use super::lexer::Lexer;
use super::words::{Words, padded};
use crate::number;

#[derive(Default)]
pub(super) struct Ids<'t> {
    /// Names that are plain decimal numbers, as most are; they need no hashing.
    numerals: IdMap<Id>,
    /// Every other name.
    words: Words<'t>,
    /// The numbers that names keep for themselves.
    kept: Option<FxHashSet<u32>>,
    last: u32,
    largest: u32,
}

impl<'t> Ids<'t> {
    /// Ids for a text in which a name that is a number stands for that number.
    pub fn preserving(mut lexer: Lexer<'t>) -> Self {
        let mut kept = FxHashSet::default();
        while !lexer.at_end() {
            kept.extend(lexer.take().text.strip_prefix(b"%").and_then(own_number));
        }
        Self {
            kept: Some(kept),
            ..Self::default()
        }
    }

    /// The number for the name in the first `len` bytes of `text`, which has no `%`, unless it is not fit to be a name.
    #[inline(always)]
    pub fn number(&mut self, text: &'t [u8], len: usize) -> Option<u32> {
        let numeral = numeral(text, len);
        let known = match numeral {
            Some(numeral) => self.numerals.get(numeral).map(|id| id.get()),
            None => self.words.get(text, len),
        };
        known.or_else(|| self.add(text, len, numeral))
    }

    #[inline(never)]
    fn add(&mut self, text: &'t [u8], len: usize, numeral: Option<Id>) -> Option<u32> {
        let name = &text[..len];
        let is_word = || {
            !name.is_empty()
                && name
                    .iter()
                    .all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
        };
        if numeral.is_none() && !is_word() {
            return None;
        }
        let id = self
            .kept
            .as_ref()
            .and_then(|_| own_number(name))
            .unwrap_or_else(|| self.fresh());
        self.largest = self.largest.max(id);
        match numeral {
            Some(numeral) => _ = self.numerals.insert(numeral, Id::new(id)?),
            None => self.words.insert(text, len, id),
        }
        Some(id)
    }

    fn fresh(&mut self) -> u32 {
        self.last += 1;
        while self
            .kept
            .as_ref()
            .is_some_and(|kept| kept.contains(&self.last))
        {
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
    number::parse(name, number::U32)
        .ok()
        .map(|bits| bits as u32)
}

/// The first `len` bytes of `text` as a decimal number, if they are at most eight digits and the first is not 0. All are
/// read at once, since a loop over them would be mispredicted at most ids.
#[inline(always)]
fn numeral(text: &[u8], len: usize) -> Option<Id> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    if !(1..=8).contains(&len) || !matches!(text, [b'1'..=b'9', ..]) {
        return None;
    }
    let bytes = text.first_chunk().copied().unwrap_or_else(|| padded(text));
    let digits = (u64::from_le_bytes(bytes) ^ (ONES * u64::from(b'0'))) << (8 * (8 - len));
    if (digits.wrapping_add(ONES * (0x80 - 10)) | digits) & (ONES << 7) != 0 {
        return None;
    }
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Id::new((fours as u32) * 10_000 + (fours >> 32) as u32)
}

#[cfg(test)]
mod tests {
    #[test]
    fn numerals_are_read_as_the_standard_library_reads_them() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let mut byte = || {
                if rng.u8(..10) == 0 {
                    rng.u8(..)
                } else {
                    rng.u8(b'0'..=b'9')
                }
            };
            let text = [(); 12].map(|()| byte());
            let end = rng.usize(..=text.len());
            let len = rng.usize(..=end);
            let plain = str::from_utf8(&text[..len])
                .ok()
                .filter(|it| len <= 8 && !it.starts_with(['0', '+']));
            assert_eq!(
                super::numeral(&text[..end], len).map(|id| id.get()),
                plain.and_then(|it| it.parse().ok())
            );
        }
    }
}
