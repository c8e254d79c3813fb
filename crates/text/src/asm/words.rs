//! A table from the words of a text to numbers.
//!
//! Most words are short. Such a one is its own key, as an integer, so that neither hashing nor comparing it has a loop.

use rustc_hash::FxHashMap;

/// A word is given as the text from its start on, and its length.
#[derive(Default)]
pub(super) struct Words<'t> {
    short: FxHashMap<u128, u32>,
    long: FxHashMap<&'t [u8], u32>,
}

impl<'t> Words<'t> {
    #[inline(never)]
    pub fn get(&self, text: &[u8], len: usize) -> Option<u32> {
        match key(text, len) {
            Some(key) => self.short.get(&key).copied(),
            None => self.long.get(&text[..len]).copied(),
        }
    }

    pub fn insert(&mut self, text: &'t [u8], len: usize, number: u32) {
        match key(text, len) {
            Some(key) => self.short.insert(key, number),
            None => self.long.insert(&text[..len], number),
        };
    }
}

/// A word of under 16 bytes, with a set bit above it.
#[inline(always)]
fn key(text: &[u8], len: usize) -> Option<u128> {
    let above = 1u128.checked_shl(8 * len.min(16) as u32)?;
    let bytes = text.first_chunk().copied().unwrap_or_else(|| padded(text));
    Some(u128::from_le_bytes(bytes) & (above - 1) | above)
}

/// The first bytes of `text`, which has fewer, and then zeros.
#[cold]
pub(super) fn padded<const N: usize>(text: &[u8]) -> [u8; N] {
    std::array::from_fn(|index| text.get(index).copied().unwrap_or(0))
}

#[cfg(test)]
mod tests {
    #[test]
    fn words_differ_by_each_byte_and_by_length_but_not_by_what_follows() {
        let mut rng = fastrand::Rng::with_seed(1);
        let texts = Vec::from_iter(
            (0..5000).map(|_| Vec::from_iter((0..rng.usize(..24)).map(|_| rng.u8(..8) / 7))),
        );
        let mut ours = super::Words::default();
        let mut plain = std::collections::HashMap::new();
        for (text, number) in texts.iter().zip(0..) {
            let len = rng.usize(..=text.len());
            assert_eq!(ours.get(text, len), plain.insert(&text[..len], number));
            ours.insert(text, len, number);
        }
    }
}
