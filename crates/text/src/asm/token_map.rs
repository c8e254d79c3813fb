//! A table from tokens to numbers, which the assembler asks about nearly every token.
//!
//! Most tokens are shorter than 16 bytes. Such a token is packed into one integer, so that neither
//! hashing nor comparing it needs a loop.

use rustc_hash::FxHashMap;

/// A token together with the text after it, so that a fixed number of bytes can be loaded at once.
#[derive(Clone, Copy)]
pub(super) struct TokenInText<'t> {
    /// The text from the token's first byte on.
    pub text: &'t [u8],
    /// How many of those bytes are the token's.
    pub len: usize,
}

impl<'t> TokenInText<'t> {
    pub fn bytes(self) -> &'t [u8] {
        &self.text[..self.len]
    }

    /// The first `N` bytes, which may go beyond the token. Those beyond the text are zeros.
    #[inline(always)]
    pub fn load<const N: usize>(self) -> [u8; N] {
        match self.text.first_chunk() {
            Some(&bytes) => bytes,
            None => padded(self.text),
        }
    }

    /// A token of under 16 bytes as an integer. A set bit above its bytes records its length.
    #[inline(always)]
    fn packed(self) -> Option<u128> {
        let length_bit = 1u128.checked_shl(8 * self.len.min(16) as u32)?;
        let own_bytes = u128::from_le_bytes(self.load()) & (length_bit - 1);
        Some(own_bytes | length_bit)
    }
}

#[cold]
fn padded<const N: usize>(text: &[u8]) -> [u8; N] {
    std::array::from_fn(|index| text.get(index).copied().unwrap_or(0))
}

#[derive(Default)]
pub(super) struct TokenMap<'t> {
    short: FxHashMap<u128, u32>,
    long: FxHashMap<&'t [u8], u32>,
}

impl<'t> TokenMap<'t> {
    pub fn get(&self, token: TokenInText<'_>) -> Option<u32> {
        match token.packed() {
            Some(packed) => self.short.get(&packed).copied(),
            None => self.long.get(token.bytes()).copied(),
        }
    }

    pub fn insert(&mut self, token: TokenInText<'t>, number: u32) {
        match token.packed() {
            Some(packed) => self.short.insert(packed, number),
            None => self.long.insert(token.bytes(), number),
        };
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn tokens_differ_by_each_byte_and_by_length_but_not_by_what_follows() {
        let mut rng = fastrand::Rng::with_seed(1);
        // The texts are mostly zeros, so that many tokens are equal or differ only in length.
        let mut random_text = || -> Vec<u8> {
            (0..rng.usize(..24))
                .map(|_| u8::from(rng.u8(..8) == 0))
                .collect()
        };
        let texts: Vec<_> = (0..5000).map(|_| random_text()).collect();
        let mut map = TokenMap::default();
        let mut model = HashMap::new();
        for (text, number) in texts.iter().zip(0..) {
            let len = rng.usize(..=text.len());
            let token = TokenInText { text, len };
            assert_eq!(map.get(token), model.insert(token.bytes(), number));
            map.insert(token, number);
        }
    }
}
