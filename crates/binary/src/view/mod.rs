//! A struct for each core instruction, whose fields are its operands by their names in the
//! specification.
//!
//! Get one with [`Inst::view`](crate::Inst::view). Reading a view allocates nothing.

use spirula_spec::Op;

/// The operands of one opcode.
pub trait View<'m>: Sized {
    /// The opcode.
    const OP: Op;

    /// Reads the words after the opcode. Fails if an operand is missing or an id is zero.
    fn read(operands: &'m [u32]) -> Option<Self>;
}

/// Declares a view, whose fields are read from the instruction's words in their order.
macro_rules! view {
    ($m:lifetime $name:ident $(<$lifetime:lifetime>)? { $($field:ident: $ty:ty),* }) => {
        #[doc = concat!("The operands of `Op", stringify!($name), "`.")]
        #[allow(missing_docs, reason = "the names are the grammar's")]
        pub struct $name $(<$lifetime>)? { $(pub $field: $ty),* }

        impl<$m> super::View<$m> for $name $(<$lifetime>)? {
            const OP: Op = Op::$name;

            #[inline]
            fn read(mut _words: &$m [u32]) -> Option<Self> {
                Some(Self { $($field: Field::take(&mut _words)?),* })
            }
        }
    };
}

mod fields;
#[rustfmt::skip]
mod generated;

pub use fields::{Field, List, WithParameters};
pub use generated::*;
