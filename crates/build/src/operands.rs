//! What can stand for an operand in a call of the builder.

use spirula_spec::{Enumerant, MemorySemantics, Scope};

use crate::prelude::*;

/// An id, or a plain value that becomes a constant. For `f64` and the other widths see
/// [`Builder::literal`].
pub trait Operand {
    /// The id that it stands for.
    fn into_id(self, builder: &Builder) -> Result<Id>;
}

macro_rules! operands {
    ($($ty:ty: |$value:ident, $builder:pat_param| $id:expr;)*) => {$(
        impl Operand for $ty {
            fn into_id(self, $builder: &Builder) -> Result<Id> {
                let $value = self;
                $id
            }
        }
    )*};
}

operands! {
    Id: |id, _| Ok(id);
    TypeId: |ty, _| Ok(ty.id());
    bool: |value, builder| builder.literal(value);
    u32: |value, builder| builder.literal(value);
    i32: |value, builder| builder.literal(value);
    f32: |value, builder| builder.literal(value);
    Scope: |scope, builder| builder.literal(scope.0);
    MemorySemantics: |semantics, builder| builder.literal(semantics.0);
}

/// A list of operands: an array, a slice or a vector of one kind, or a tuple of any kinds. `()` is
/// the empty list.
pub trait Operands {
    /// The ids that they stand for.
    fn into_ids(self, builder: &Builder) -> Result<Vec<Id>>;
}

impl<T: Operand + Copy> Operands for &[T] {
    fn into_ids(self, builder: &Builder) -> Result<Vec<Id>> {
        self.iter()
            .map(|&operand| operand.into_id(builder))
            .collect()
    }
}

impl<T: Operand + Copy> Operands for Vec<T> {
    fn into_ids(self, builder: &Builder) -> Result<Vec<Id>> {
        self.as_slice().into_ids(builder)
    }
}

impl<T: Operand + Copy, const N: usize> Operands for [T; N] {
    fn into_ids(self, builder: &Builder) -> Result<Vec<Id>> {
        self.as_slice().into_ids(builder)
    }
}

macro_rules! tuples {
    ($(($($index:tt $name:ident)*))*) => {$(
        impl<$($name: Operand),*> Operands for ($($name,)*) {
            fn into_ids(self, _builder: &Builder) -> Result<Vec<Id>> {
                Ok(vec![$(self.$index.into_id(_builder)?),*])
            }
        }
    )*};
}

tuples! {
    ()
    (0 A)
    (0 A 1 B)
    (0 A 1 B 2 C)
    (0 A 1 B 2 C 3 D)
    (0 A 1 B 2 C 3 D 4 E)
    (0 A 1 B 2 C 3 D 4 E 5 F)
}

/// An enumerant or a mask with the operands that it brings. It comes from the enumerant alone, as
/// `Decoration::Flat` does, or from a pair, as in `(Decoration::Binding, 3)` and
/// `(ImageOperands::Grad, [dx, dy])`.
#[derive(Clone, Debug)]
pub struct With<K>(Vec<Part<K>>);

/// One enumerant or bit, and the words of its parameters.
#[derive(Clone, Debug)]
struct Part<K> {
    value: K,
    parameters: Vec<u32>,
}

impl<K: Enumerant> With<K> {
    /// An enumerant, or a bit of a mask, and its operands.
    pub fn new(value: K, parameters: impl Encode) -> Self {
        let mut words = Vec::new();
        parameters.encode(&mut words);
        Self(vec![Part {
            value,
            parameters: words,
        }])
    }

    /// A mask with further bits, in any order.
    #[must_use]
    pub fn and(mut self, more: impl Into<Self>) -> Self {
        self.0.extend(more.into().0);
        self.0.sort_by_key(|part| part.value.word());
        self
    }
}

impl<K: Enumerant> From<K> for With<K> {
    fn from(value: K) -> Self {
        Self::new(value, ())
    }
}

impl<K: Enumerant, P: Encode> From<(K, P)> for With<K> {
    fn from((value, parameters): (K, P)) -> Self {
        Self::new(value, parameters)
    }
}

impl<K: Enumerant> Encode for With<K> {
    fn encode(&self, out: &mut Vec<u32>) {
        out.push(self.0.iter().fold(0, |mask, part| mask | part.value.word()));
        out.extend(self.0.iter().flat_map(|part| &part.parameters));
    }
}
