//! The code that instructions run.
//!
//! The loops over a chunk's lanes are plain `for` loops over arrays, in functions that are always inlined, since that is
//! what the compiler reliably turns into vector instructions of each level.
#![allow(clippy::needless_range_loop)]

pub(crate) mod access;
pub(crate) mod atomic;
pub(crate) mod compute;
pub(crate) mod control;
pub(crate) mod input;
pub(crate) mod private;
pub(crate) mod quad;
pub(crate) mod subgroup;

/// Declares a [`Kernel`](crate::level::Kernel) that always goes on to the next instruction.
macro_rules! kernel {
    ($(#[$doc:meta])* $name:ident<$($ty:ident: $bound:path),* $(; $(const $number:ident: $kind:ty),*)?>
        |$batch:ident, $inst:ident| $body:block) => {
        $(#[$doc])*
        pub(crate) struct $name<$($ty,)* $($(const $number: $kind),*)?>(std::marker::PhantomData<($($ty,)*)>);

        impl<$($ty: $bound,)* $($(const $number: $kind),*)?> crate::level::Kernel for $name<$($ty,)* $($($number),*)?> {
            #[inline(always)]
            fn run($batch: &mut crate::batch::Batch<'_>, $inst: &crate::batch::Inst, next: usize) -> usize {
                $body
                next
            }
        }
    };
}
pub(crate) use kernel;
