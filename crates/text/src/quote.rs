//! The bytes that a string literal must escape.

/// The index of the first quote or backslash. A string may be a whole source file, so this tests many bytes at a time.
pub(crate) fn find_special(bytes: &[u8]) -> Option<usize> {
    let is_special = |byte: &u8| matches!(byte, b'"' | b'\\');
    let is_clear = |block: &&[u8; 32]| {
        block
            .iter()
            .fold(0, |any, byte| any | u8::from(is_special(byte)))
            == 0
    };
    let clear = 32 * bytes.as_chunks().0.iter().take_while(is_clear).count();
    Some(clear + bytes[clear..].iter().position(is_special)?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_first_is_found_wherever_it_is() {
        for at in 0..100 {
            for special in ["\"", "\\", "\\ and \""] {
                assert_eq!(
                    super::find_special(format!("{:at$}{special}{:40}", "", "").as_bytes()),
                    Some(at)
                );
            }
            assert_eq!(super::find_special(&vec![b'a'; at]), None);
        }
    }
}
