//! The bytes that a string literal must escape.

/// The index of the first quote or backslash.
pub(crate) fn find_quote_or_backslash(bytes: &[u8]) -> Option<usize> {
    // A string may be a whole source file, so most of it is skipped in blocks. The test of a
    // block has no early exit, which lets it become vector code.
    const BLOCK_BYTES: usize = 32;
    let is_special = |byte: &u8| matches!(byte, b'"' | b'\\');
    let is_plain = |block: &&[u8; BLOCK_BYTES]| {
        block
            .iter()
            .fold(0, |any, byte| any | u8::from(is_special(byte)))
            == 0
    };
    let (blocks, _) = bytes.as_chunks();
    let skipped = BLOCK_BYTES * blocks.iter().take_while(is_plain).count();
    Some(skipped + bytes[skipped..].iter().position(is_special)?)
}

#[cfg(test)]
mod tests {
    use super::find_quote_or_backslash;

    #[test]
    fn the_first_is_found_wherever_it_is() {
        for at in 0..100 {
            for special in ["\"", "\\", "\\ and \""] {
                let text = " ".repeat(at) + special + &" ".repeat(40);
                assert_eq!(find_quote_or_backslash(text.as_bytes()), Some(at));
            }
            assert_eq!(find_quote_or_backslash(&vec![b'a'; at]), None);
        }
    }
}
