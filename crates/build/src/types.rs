//! Types and constants from Rust's own.

use crate::prelude::*;

/// A Rust type that stands for a SPIR-V one: `()`, `bool`, the numbers, [`Vector`], [`Matrix`], arrays, slices for
/// runtime arrays, and tuples for structs.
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
    /// The type for `T`. It is shared, so an array or a struct that is to be decorated should come from
    /// [`Builder::type_array`] or [`Builder::type_struct`] instead. A kernel's integers have no signedness.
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

    pub(crate) fn is_kernel(&self) -> bool {
        self.module()
            .memory_model()
            .is_some_and(|model| model.memory_model == spec::MemoryModel::OpenCL)
    }
}

macro_rules! types {
    ($([$($generics:tt)*] $ty:ty: |$b:ident| $declared:expr;)*) => {$(
        impl<$($generics)*> Typed for $ty {
            fn declare($b: &Builder) -> Result<TypeId> {
                $declared
            }
        }
    )*};
}

macro_rules! literals {
    ($([$($generics:tt)*] $ty:ty: |$it:ident, $b:ident| $defined:expr;)*) => {$(
        impl<$($generics)*> Literal for $ty {
            fn define(&self, $b: &Builder) -> Result<Id> {
                let $it = self;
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
    [] (): |b| b.type_void();
    [] bool: |b| b.type_bool();
    [] f32: |b| b.type_float(32);
    [] f64: |b| b.type_float(64);
    [T: Typed, const N: usize] Vector<T, N>: |b| b.type_vector(b.ty::<T>()?, count(N)?);
    [T: Typed, const C: usize, const R: usize] Matrix<T, C, R>: |b| b.type_matrix(b.ty::<Vector<T, R>>()?, count(C)?);
    [T: Typed, const N: usize] [T; N]: |b| b.aggregate(Op::TypeArray, (b.ty::<T>()?, b.literal(count(N)?)?));
    [T: Typed] [T]: |b| b.aggregate(Op::TypeRuntimeArray, b.ty::<T>()?);
}

fn composite<W: Typed, T: Literal>(b: &Builder, parts: &[T]) -> Result<Id> {
    b.constant_composite(
        b.ty::<W>()?,
        parts
            .iter()
            .map(|part| part.define(b))
            .collect::<Result<Vec<_>>>()?,
    )
}

/// A number of `width` bits, which are extended as its type's signedness asks.
fn number<T: Typed>(b: &Builder, bits: u64, width: u32) -> Result<Id> {
    let bits = if b.is_kernel() {
        bits & (u64::MAX >> (64 - width))
    } else {
        bits
    };
    b.constant(
        b.ty::<T>()?,
        &[bits as u32, (bits >> 32) as u32][..width.div_ceil(32) as usize],
    )
}

literals! {
    [] bool: |value, b| if *value { b.constant_true() } else { b.constant_false() };
    [] f32: |value, b| number::<Self>(b, value.to_bits().into(), 32);
    [] f64: |value, b| number::<Self>(b, value.to_bits(), 64);
    [T: Literal, const N: usize] Vector<T, N>: |value, b| composite::<Self, T>(b, &value.0);
    [T: Literal, const C: usize, const R: usize] Matrix<T, C, R>: |value, b| composite::<Self, _>(b, &value.0);
    [T: Literal, const N: usize] [T; N]: |value, b| composite::<Self, T>(b, value);
}

macro_rules! integers {
    ($($ty:ty)*) => {
        types! { $([] $ty: |b| b.type_int(<$ty>::BITS, (<$ty>::MIN != 0 && !b.is_kernel()).into());)* }
        literals! { $([] $ty: |value, b| number::<Self>(b, i128::from(*value) as u64, <$ty>::BITS);)* }
    };
}

integers! { u8 u16 u32 u64 i8 i16 i32 i64 }

macro_rules! tuples {
    ($(($($index:tt $name:ident)*))*) => {
        types! { $([$($name: Typed),*] ($($name,)*): |b| b.aggregate(Op::TypeStruct, [$(b.ty::<$name>()?),*]);)* }
        literals! {
            $([$($name: Literal),*] ($($name,)*): |it, b| b.constant_composite(b.ty::<Self>()?, [$(it.$index.define(b)?),*]);)*
        }
    };
}

tuples! { (0 A) (0 A 1 B) (0 A 1 B 2 C) (0 A 1 B 2 C 3 D) (0 A 1 B 2 C 3 D 4 E) (0 A 1 B 2 C 3 D 4 E 5 F) }
