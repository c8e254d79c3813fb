//! Turns operands into words.

use spirula_spec::{Enumerant, Op};

use crate::{Diagnostic, Header, Id, Result, Text, TypeId};

/// The most words that one instruction can have.
pub const MAX_INSTRUCTION_WORDS: usize = u16::MAX as usize;

/// An operand, or several in order: tuples, slices and options of operands are operands too.
pub trait Encode {
    /// Appends the words.
    fn encode(&self, out: &mut Vec<u32>);
}

/// Implements [`Encode`] for each `Type: |value, out| body;`.
macro_rules! encode_as {
    ($($ty:ty: |$this:ident, $out:ident| $body:expr;)*) => {$(
        impl Encode for $ty {
            fn encode(&self, $out: &mut Vec<u32>) {
                let $this = self;
                $body
            }
        }
    )*};
}

encode_as! {
    (): |_unit, _out| ();
    u32: |word, out| out.push(*word);
    Id: |id, out| out.push(id.get());
    TypeId: |id, out| out.push(id.get());
    Op: |op, out| out.push(op.0.into());
    Text<'_>: |text, out| out.extend(text.words());
    &str: |text, out| encode_string(out, text.as_bytes());
}

/// Appends a literal string: its bytes, and then zeros up to the end of a word, at least one.
pub fn encode_string(out: &mut Vec<u32>, bytes: &[u8]) {
    let (whole_words, rest) = bytes.as_chunks::<4>();
    out.extend(whole_words.iter().copied().map(u32::from_le_bytes));
    let mut last_word = [0; 4];
    last_word[..rest.len()].copy_from_slice(rest);
    out.push(u32::from_le_bytes(last_word));
}

/// The word that starts an instruction of `count` words in all.
#[inline]
pub fn first_word(op: Op, count: usize) -> u32 {
    (count as u32) << 16 | u32::from(op.0)
}

#[doc(hidden)]
impl Encode for &dyn Encode {
    fn encode(&self, out: &mut Vec<u32>) {
        (**self).encode(out);
    }
}

macro_rules! encode_enumerants {
    ($($name:ident)*) => {$(
        impl Encode for spirula_spec::$name {
            #[inline]
            fn encode(&self, out: &mut Vec<u32>) {
                self.word().encode(out);
            }
        }
    )*};
}
spirula_spec::with_enumerant_types!(encode_enumerants);

macro_rules! encode_sequences {
    ($([$($generics:tt)*] $ty:ty),*) => {$(
        impl<$($generics)*> Encode for $ty {
            fn encode(&self, out: &mut Vec<u32>) {
                for item in self.iter() {
                    item.encode(out);
                }
            }
        }
    )*};
}

encode_sequences!([T: Encode] &[T], [T: Encode] &Vec<T>, [T: Encode] Vec<T>, [T: Encode] Option<T>);
encode_sequences!([T: Encode, const N: usize] [T; N]);

macro_rules! encode_tuples {
    ($(($($index:tt $name:ident),*))*) => {$(
        impl<$($name: Encode),*> Encode for ($($name,)*) {
            #[inline]
            fn encode(&self, out: &mut Vec<u32>) {
                $(self.$index.encode(out);)*
            }
        }
    )*};
}

encode_tuples! {
    (0 A, 1 B)
    (0 A, 1 B, 2 C)
    (0 A, 1 B, 2 C, 3 D)
    (0 A, 1 B, 2 C, 3 D, 4 E)
    (0 A, 1 B, 2 C, 3 D, 4 E, 5 F)
    (0 A, 1 B, 2 C, 3 D, 4 E, 5 F, 6 G)
    (0 A, 1 B, 2 C, 3 D, 4 E, 5 F, 6 G, 7 H)
}

/// Appends one instruction to `out`, or nothing if it would have too many words.
pub fn encode(out: &mut Vec<u32>, op: Op, operands: &dyn Encode) -> Result<()> {
    let start = out.len();
    out.push(0);
    operands.encode(out);
    let count = out.len() - start;
    if count > MAX_INSTRUCTION_WORDS {
        out.truncate(start);
        let message =
            format!("{op} would have {count} words, over the limit of {MAX_INSTRUCTION_WORDS}");
        return Err(Diagnostic::error("limit", message));
    }
    out[start] = first_word(op, count);
    Ok(())
}

/// Writes a module, one instruction after another.
#[derive(Clone, Debug)]
pub struct Writer {
    words: Vec<u32>,
}

impl Writer {
    /// Starts a module.
    pub fn new(header: Header) -> Self {
        Self {
            words: header.words().to_vec(),
        }
    }

    /// Appends an instruction.
    pub fn push(&mut self, op: Op, operands: &dyn Encode) -> Result<()> {
        encode(&mut self.words, op, operands)
    }

    /// The module's words.
    pub fn finish(self) -> Vec<u32> {
        self.words
    }
}
