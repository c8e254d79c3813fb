//! Gives each `%name` a number, in the order of first mention.

use rustc_hash::FxHashSet;
use spirula_binary::{Id, IdMap};

use super::lexer::Lexer;
use super::token_map::{TokenInText, TokenMap};
use crate::number;

#[derive(Default)]
pub(super) struct IdNumbering<'t> {
    /// The ids of names that are plain decimal numbers, as most are. They need no hashing.
    numerals: IdMap<Id>,
    /// The ids of all other names.
    names: TokenMap<'t>,
    /// If `%12` is to become id 12, all the numbers that such names claim.
    preserved: Option<FxHashSet<u32>>,
    /// The number that was given out last to a name that claims none.
    last_fresh: u32,
    largest: u32,
}

impl<'t> IdNumbering<'t> {
    /// The numbering for a text in which a name that is a number stands for that number.
    pub fn preserving(mut lexer: Lexer<'t>) -> Self {
        let mut preserved = FxHashSet::default();
        while !lexer.at_end() {
            let name = lexer.take().text.strip_prefix(b"%");
            preserved.extend(name.and_then(claimed_number));
        }
        Self {
            preserved: Some(preserved),
            ..Self::default()
        }
    }

    /// The number for `name`, which has no `%`; `None` if it is not a valid name.
    #[inline(always)]
    pub fn number(&mut self, name: TokenInText<'t>) -> Option<u32> {
        let numeral = short_numeral(name);
        let known = match numeral {
            Some(numeral) => self.numerals.get(numeral).map(|id| id.get()),
            None => self.names.get(name),
        };
        known.or_else(|| self.add(name, numeral))
    }

    #[inline(never)]
    fn add(&mut self, name: TokenInText<'t>, numeral: Option<Id>) -> Option<u32> {
        if numeral.is_none() && !is_valid_name(name.bytes()) {
            return None;
        }
        let number = if self.preserved.is_some()
            && let Some(claimed) = claimed_number(name.bytes())
        {
            claimed
        } else {
            self.fresh_number()
        };
        self.largest = self.largest.max(number);
        if let Some(numeral) = numeral {
            self.numerals.insert(numeral, Id::new(number)?);
        } else {
            self.names.insert(name, number);
        }
        Some(number)
    }

    fn fresh_number(&mut self) -> u32 {
        self.last_fresh += 1;
        if let Some(preserved) = &self.preserved {
            while preserved.contains(&self.last_fresh) {
                self.last_fresh += 1;
            }
        }
        self.last_fresh
    }

    /// A number above every id, if there is one.
    pub fn bound(&self) -> Option<u32> {
        self.largest.checked_add(1)
    }
}

fn is_valid_name(name: &[u8]) -> bool {
    !name.is_empty()
        && name
            .iter()
            .all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// The number that a name spells, in any base.
fn claimed_number(name: &[u8]) -> Option<u32> {
    let bits = number::parse(name, number::U32).ok()?;
    Some(bits as u32)
}

/// The number that `name` spells, if it is at most eight decimal digits and the first is not 0.
///
/// A loop over the digits would be mispredicted at most ids, so they are converted all at once, as
/// the bytes of one integer.
#[inline(always)]
fn short_numeral(name: TokenInText<'_>) -> Option<Id> {
    const EACH_BYTE: u64 = u64::from_le_bytes([1; 8]);
    if !(1..=8).contains(&name.len) || !matches!(name.text, [b'1'..=b'9', ..]) {
        return None;
    }
    // Each byte becomes its digit's value. The shift drops what follows the name, and brings in
    // leading zeros.
    let values = u64::from_le_bytes(name.load()) ^ (EACH_BYTE * u64::from(b'0'));
    let digits = values << (8 * (8 - name.len));
    // A byte over 9 has its top bit set already, or gets it by this addition.
    let too_large = (digits.wrapping_add(EACH_BYTE * (0x80 - 10)) | digits) & (EACH_BYTE << 7);
    if too_large != 0 {
        return None;
    }
    // Neighbours are joined into numbers of two digits, then of four, then of eight.
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Id::new((fours as u32) * 10_000 + (fours >> 32) as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numerals_are_read_as_the_standard_library_reads_them() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let mostly_digits: [u8; 12] = std::array::from_fn(|_| {
                if rng.u8(..10) == 0 {
                    rng.u8(..)
                } else {
                    rng.u8(b'0'..=b'9')
                }
            });
            let text = &mostly_digits[..rng.usize(..=12)];
            let len = rng.usize(..=text.len());
            let expected = str::from_utf8(&text[..len])
                .ok()
                .filter(|name| len <= 8 && !name.starts_with(['0', '+']))
                .and_then(|name| name.parse().ok());
            let numeral = short_numeral(TokenInText { text, len });
            assert_eq!(numeral.map(Id::get), expected);
        }
    }
}
