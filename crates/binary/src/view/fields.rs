//! The types that a view's fields have, and how each is read.

use std::marker::PhantomData;

pub(super) use spirula_spec::{self as spec, Op};
use spirula_spec::{Category, Enumerant};

pub(super) use crate::{Id, Text, TypeId};

/// Something that can be read from the front of an instruction's remaining words.
#[doc(hidden)]
pub trait Field<'m>: Sized {
    /// Reads it and advances `words`.
    fn take(words: &mut &'m [u32]) -> Option<Self>;
}

/// The rest of an instruction, as operands of one type.
#[derive(Debug)]
pub struct List<'m, T> {
    words: &'m [u32],
    item: PhantomData<T>,
}

impl<'m, T> List<'m, T> {
    /// Reads `words` as a list.
    pub fn new(words: &'m [u32]) -> Self {
        Self {
            words,
            item: PhantomData,
        }
    }

    /// The words that are left.
    pub fn words(&self) -> &'m [u32] {
        self.words
    }
}

impl<T> Clone for List<'_, T> {
    fn clone(&self) -> Self {
        Self::new(self.words)
    }
}

impl<'m, T: Field<'m>> Iterator for List<'m, T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        T::take(&mut self.words)
    }
}

/// An enumerant or a mask, and the operands that it brings.
#[derive(Clone, Copy, Debug)]
pub struct WithParameters<'m, K> {
    /// The enumerant or mask.
    pub value: K,
    /// The words of its parameters; for a mask, those of its lowest bit first.
    pub parameters: &'m [u32],
}

impl<'m, K: Enumerant> WithParameters<'m, K> {
    /// The parameters of one bit of a mask, if that bit is set.
    pub fn of(self, bit: K) -> Option<&'m [u32]> {
        let mask = self.value.word();
        if mask & bit.word() == 0 {
            return None;
        }
        let lower_bits = mask & (bit.word() - 1);
        let start = mask_parameters::<K>(lower_bits);
        let len = mask_parameters::<K>(bit.word());
        self.parameters.get(start..start + len)
    }
}

/// How many words follow a mask. Every parameter of a bit is one word.
fn mask_parameters<K: Enumerant>(mask: u32) -> usize {
    K::KIND
        .enumerants_in(mask)
        .flatten()
        .map(|bit| bit.parameters.len())
        .sum()
}

/// Implements [`Field`] for each `[generics] Type: |words| body;`.
macro_rules! fields {
    ($([$($generics:tt)*] $ty:ty: |$words:ident| $body:expr;)*) => {$(
        impl<'m, $($generics)*> Field<'m> for $ty {
            #[inline]
            fn take($words: &mut &'m [u32]) -> Option<Self> {
                $body
            }
        }
    )*};
}

fields! {
    [] u32: |words| words.split_off_first().copied();
    [] Id: |words| Id::new(u32::take(words)?);
    [] TypeId: |words| Id::take(words).map(Id::as_type);
    [] Op: |words| u32::take(words)?.try_into().ok().map(Op);
    [] &'m [u32]: |words| Some(std::mem::take(words));
    [] Text<'m>: |words| Text::read(words).inspect(|text| *words = &words[text.words().len()..]);
    [A: Field<'m>, B: Field<'m>] (A, B): |words| Some((A::take(words)?, B::take(words)?));
    [T: Field<'m>] Option<T>: |words| if words.is_empty() { Some(None) } else { T::take(words).map(Some) };
    [T] List<'m, T>: |words| Some(List::new(std::mem::take(words)));
    [K: Enumerant] WithParameters<'m, K>: |words| {
        let word = u32::take(words)?;
        // An enumerant's parameters may be strings, but they always end the instruction.
        let is_mask = K::KIND.category() == Category::BitEnum;
        let len = if is_mask { mask_parameters::<K>(word) } else { words.len() };
        Some(WithParameters { value: K::from_word(word), parameters: words.split_off(..len)? })
    };
}

macro_rules! enumerant_fields {
    ($($name:ident)*) => { fields! { $([] spec::$name: |words| u32::take(words).map(spec::$name);)* } };
}
spirula_spec::with_enumerant_types!(enumerant_fields);
