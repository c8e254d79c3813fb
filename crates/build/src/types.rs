//! Types and constants from Rust's own.

use crate::prelude::*;

/// A Rust type that stands for a SPIR-V one: `()`, `bool`, the numbers, [`Vector`], [`Matrix`],
/// arrays, slices for runtime arrays, and tuples for structs.
pub trait Typed {
    /// The type, which is declared if it is new.
    fn declare(builder: &Builder) -> Result<TypeId>;
}

/// A Rust value that stands for a constant.
pub trait Literal: Typed {
    /// The constant, which is declared if it is new.
    fn define(&self, builder: &Builder) -> Result<Id>;
}

/// A vector of `N` components.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Vector<T, const N: usize>(pub [T; N]);

/// A matrix, as its columns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Matrix<T, const COLUMNS: usize, const ROWS: usize>(pub [Vector<T, ROWS>; COLUMNS]);

impl Builder {
    /// The type for `T`. It is shared, so an array or a struct that is to be decorated should come
    /// from [`Builder::type_array`] or [`Builder::type_struct`] instead. A kernel's integers have
    /// no signedness.
    pub fn ty<T: Typed + ?Sized>(&self) -> Result<TypeId> {
        T::declare(&self.plain())
    }

    /// The constant for a value.
    pub fn literal(&self, value: impl Literal) -> Result<Id> {
        value.define(&self.plain())
    }

    /// An aggregate that equal ones share.
    fn aggregate(&self, op: Op, operands: impl Encode) -> Result<TypeId> {
        self.state().module.intern_type(op, operands)
    }

    fn is_kernel(&self) -> bool {
        crate::finish::is_kernel(&self.module())
    }
}

/// Implements [`Typed`] for each `[generics] Type: |builder| declaration;`.
macro_rules! types {
    ($([$($generics:tt)*] $ty:ty: |$builder:ident| $declared:expr;)*) => {$(
        impl<$($generics)*> Typed for $ty {
            fn declare($builder: &Builder) -> Result<TypeId> {
                $declared
            }
        }
    )*};
}

/// Implements [`Literal`] for each `[generics] Type: |value, builder| definition;`.
macro_rules! literals {
    ($([$($generics:tt)*] $ty:ty: |$value:ident, $builder:ident| $defined:expr;)*) => {$(
        impl<$($generics)*> Literal for $ty {
            fn define(&self, $builder: &Builder) -> Result<Id> {
                let $value = self;
                $defined
            }
        }
    )*};
}

fn count(parts: usize) -> Result<u32> {
    parts
        .try_into()
        .map_err(|_| misuse(format!("{parts} parts are too many for a type")))
}

types! {
    [] (): |builder| builder.type_void();
    [] bool: |builder| builder.type_bool();
    [] f32: |builder| builder.type_float(32);
    [] f64: |builder| builder.type_float(64);
    [T: Typed, const N: usize] Vector<T, N>: |builder| {
        builder.type_vector(builder.ty::<T>()?, count(N)?)
    };
    [T: Typed, const C: usize, const R: usize] Matrix<T, C, R>: |builder| {
        builder.type_matrix(builder.ty::<Vector<T, R>>()?, count(C)?)
    };
    [T: Typed, const N: usize] [T; N]: |builder| {
        let element = builder.ty::<T>()?;
        let length = builder.literal(count(N)?)?;
        builder.aggregate(Op::TypeArray, (element, length))
    };
    [T: Typed] [T]: |builder| builder.aggregate(Op::TypeRuntimeArray, builder.ty::<T>()?);
}

/// The constant of the type `Whole` with these parts.
fn composite<Whole: Typed, Part: Literal>(builder: &Builder, parts: &[Part]) -> Result<Id> {
    let ty = builder.ty::<Whole>()?;
    let parts: Result<Vec<Id>> = parts.iter().map(|part| part.define(builder)).collect();
    builder.constant_composite(ty, parts?)
}

/// A number of `width` bits. `bits` are sign-extended, which a kernel's signless types must not be.
fn number<T: Typed>(builder: &Builder, mut bits: u64, width: u32) -> Result<Id> {
    if builder.is_kernel() {
        bits &= u64::MAX >> (64 - width);
    }
    let words = [bits as u32, (bits >> 32) as u32];
    builder.constant(builder.ty::<T>()?, &words[..width.div_ceil(32) as usize])
}

literals! {
    [] bool: |value, builder| {
        if *value { builder.constant_true() } else { builder.constant_false() }
    };
    [] f32: |value, builder| number::<Self>(builder, value.to_bits().into(), 32);
    [] f64: |value, builder| number::<Self>(builder, value.to_bits(), 64);
    [T: Literal, const N: usize] Vector<T, N>: |vector, builder| {
        composite::<Self, T>(builder, &vector.0)
    };
    [T: Literal, const C: usize, const R: usize] Matrix<T, C, R>: |matrix, builder| {
        composite::<Self, _>(builder, &matrix.0)
    };
    [T: Literal, const N: usize] [T; N]: |value, builder| composite::<Self, T>(builder, value);
}

macro_rules! integers {
    ($($ty:ty)*) => {
        types! {$(
            [] $ty: |builder| {
                let is_signed = <$ty>::MIN != 0 && !builder.is_kernel();
                builder.type_int(<$ty>::BITS, is_signed.into())
            };
        )*}
        literals! {$(
            [] $ty: |value, builder| {
                number::<Self>(builder, i128::from(*value) as u64, <$ty>::BITS)
            };
        )*}
    };
}

integers! { u8 u16 u32 u64 i8 i16 i32 i64 }

macro_rules! tuples {
    ($(($($index:tt $name:ident)*))*) => {
        types! {$(
            [$($name: Typed),*] ($($name,)*): |builder| {
                builder.aggregate(Op::TypeStruct, [$(builder.ty::<$name>()?),*])
            };
        )*}
        literals! {$(
            [$($name: Literal),*] ($($name,)*): |tuple, builder| {
                let ty = builder.ty::<Self>()?;
                builder.constant_composite(ty, [$(tuple.$index.define(builder)?),*])
            };
        )*}
    };
}

tuples! {
    (0 A)
    (0 A 1 B)
    (0 A 1 B 2 C)
    (0 A 1 B 2 C 3 D)
    (0 A 1 B 2 C 3 D 4 E)
    (0 A 1 B 2 C 3 D 4 E 5 F)
}
