//! Names for the operands of statements.
//!
//! A statement keeps its operands in one list, so that passes and engines can treat them all alike.
//! Each struct here states the order of that list for one kind of statement, and serves both to
//! build the list and to read it. The structs are generic over what stands for an operand: a
//! [`Value`] in a program, its bits at run time, or its position in the list.
//!
//! ```
//! use spirula_lanes::Value;
//! use spirula_lanes::operands::BadDivision;
//!
//! let built = BadDivision { condition: Value(7), divisor: Value(3) }.values();
//! assert_eq!(BadDivision::read(|position| built[position]).divisor, Value(3));
//! ```

use smallvec::smallvec;

use super::{Stmt, Value, Values};

macro_rules! operand_structs {
    ($(
        $(#[$doc:meta])*
        $name:ident { $($(#[$field_doc:meta])* $field:ident,)* }
    )*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct $name<T = Value> {
            $($(#[$field_doc])* pub $field: T,)*
        }

        impl<T> $name<T> {
            /// Asks `operand` for each one in turn, by its position.
            #[inline]
            pub fn read(operand: impl FnMut(usize) -> T) -> Self {
                let [$($field),*] = std::array::from_fn(operand);
                Self { $($field),* }
            }

            /// The operands in their order.
            #[inline]
            pub fn to_array(self) -> [T; <$name>::COUNT] {
                [$(self.$field),*]
            }
        }

        impl $name {
            /// How many operands there are.
            pub const COUNT: usize = [$(stringify!($field)),*].len();

            /// Those of a statement, which must be of this kind.
            #[inline]
            pub fn of(stmt: &Stmt) -> Self {
                Self::read(|position| stmt.args[position])
            }

            /// The list that a statement holds.
            #[inline]
            pub fn values(self) -> Values {
                smallvec![$(self.$field),*]
            }
        }
    )*};
}

operand_structs! {
    /// The operands of a load, and the first operands of every other [`Access`](crate::Access).
    Address {
        /// The region, descriptor or buffer that is accessed, as 32 bits.
        allocation,
        /// An unsigned 32-bit number, which the access's scale multiplies.
        index,
        /// Whether the lane makes the access at all.
        guard,
    }

    /// The operands of a store, and of an atomic that writes without comparing.
    Store {
        /// See [`Address`].
        allocation,
        /// See [`Address`].
        index,
        /// See [`Address`].
        guard,
        /// The value to write, or to combine with what is there.
        data,
    }

    /// The operands of an [`AtomicOp::CompareExchange`](crate::AtomicOp::CompareExchange).
    CompareExchange {
        /// See [`Address`].
        allocation,
        /// See [`Address`].
        index,
        /// See [`Address`].
        guard,
        /// The value to write.
        data,
        /// The value that must be there for the write to happen.
        comparator,
    }

    /// The operands of [`StmtKind::Select`](crate::StmtKind::Select).
    Select {
        /// Which of the two to take.
        condition,
        /// The result where the condition is true.
        if_true,
        /// The result where it is false.
        if_false,
    }

    /// The operands of [`SubgroupOp::Shuffle`](crate::SubgroupOp::Shuffle).
    Shuffle {
        /// What each lane offers.
        value,
        /// The lane of the subgroup whose value to take, as 32 bits.
        source_lane,
    }

    /// The operands of [`StmtKind::Taint`](crate::StmtKind::Taint).
    Taint {
        /// The value, whose bits the result has.
        value,
        /// Where the result is undefined.
        condition,
    }

    /// The operands of [`Event::DescriptorOutOfBounds`](crate::Event::DescriptorOutOfBounds).
    DescriptorOutOfBounds {
        /// The lanes that raise the event.
        condition,
        /// The index, at the width that the shader gave it.
        index,
        /// The number of descriptors in the array.
        length,
    }

    /// The operands of [`Event::IndexOutOfBounds`](crate::Event::IndexOutOfBounds).
    IndexOutOfBounds {
        /// The lanes that raise the event.
        condition,
        /// The index, at the width that the shader gave it.
        index,
        /// The array's length. It is 0 if the array has no fixed length, and the index is beyond
        /// what any allocation could hold.
        length,
        /// Where the array starts, in units of the event's `scale`. For a kernel's pointer, which
        /// is in no array, it is the allocation that the pointer was made from.
        base,
    }

    /// Five numbers that each run along one axis of an image. See [`TexelOutOfBounds`].
    TexelAxes {
        /// Along a row.
        column,
        /// Down a column.
        row,
        /// Through the slices of a 3D image, or the layers of an array.
        slice,
        /// Through the mip levels.
        level,
        /// Through the samples of a pixel.
        sample,
    }

    /// The operands of [`Event::UnboundImage`](crate::Event::UnboundImage).
    UnboundImage {
        /// The lanes that raise the event.
        condition,
        /// The descriptor's allocation.
        allocation,
    }

    /// The operands of [`Event::AttributeOutOfBounds`](crate::Event::AttributeOutOfBounds).
    AttributeOutOfBounds {
        /// The lanes that raise the event.
        condition,
        /// The element that is read.
        index,
        /// The number of elements that the input has.
        length,
    }

    /// The operands of [`Event::DivergentDerivative`](crate::Event::DivergentDerivative).
    DivergentDerivative {
        /// The lanes that raise the event.
        condition,
        /// The axis along which the neighbour is missing: 0 for x, 1 for y.
        axis,
    }

    /// The operands of [`Event::BadDivision`](crate::Event::BadDivision).
    BadDivision {
        /// The lanes that raise the event.
        condition,
        /// The divisor, which is 0 or -1.
        divisor,
    }

    /// The operands of [`Event::Undefined`](crate::Event::Undefined).
    Undefined {
        /// The lanes that raise the event.
        condition,
        /// The number of the value's [origin](crate::Program::origin).
        origin,
    }
}

impl Address {
    /// The operands of a store of `data` here.
    #[inline]
    pub fn storing(self, data: Value) -> Store {
        Store {
            allocation: self.allocation,
            index: self.index,
            guard: self.guard,
            data,
        }
    }
}

/// The operands of [`Event::TexelOutOfBounds`](crate::Event::TexelOutOfBounds).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TexelOutOfBounds<T = Value> {
    /// The lanes that raise the event.
    pub condition: T,
    /// The image's allocation.
    pub allocation: T,
    /// The texel's place along each axis.
    pub texel: TexelAxes<T>,
    /// The image's size along each axis, at the texel's level.
    pub extent: TexelAxes<T>,
}

impl<T> TexelOutOfBounds<T> {
    /// Asks `operand` for each one in turn, by its position.
    pub fn read(mut operand: impl FnMut(usize) -> T) -> Self {
        let mut position = 0;
        let mut next = || {
            position += 1;
            operand(position - 1)
        };
        Self {
            condition: next(),
            allocation: next(),
            texel: TexelAxes::read(|_| next()),
            extent: TexelAxes::read(|_| next()),
        }
    }
}

impl TexelOutOfBounds {
    /// How many operands there are.
    pub const COUNT: usize = 2 + 2 * TexelAxes::COUNT;

    /// Those of a statement, which must be of this kind.
    pub fn of(stmt: &Stmt) -> Self {
        Self::read(|position| stmt.args[position])
    }

    /// The list that a statement holds.
    pub fn values(self) -> Values {
        let mut values: Values = smallvec![self.condition, self.allocation];
        values.extend(self.texel.values());
        values.extend(self.extent.values());
        values
    }
}
