//! An access out of bounds, as data.

use std::ops::Range;

use super::{MemoryObject, MemoryPart, Occurrence};
use crate::Robustness;

/// An access that leaves its allocation, its array or its image.
#[derive(Clone, Debug, PartialEq)]
pub struct OutOfBounds {
    /// Who made it, and where.
    pub at: Occurrence,
    /// Whether it read or wrote.
    pub direction: AccessDirection,
    /// Which bound it broke.
    pub violation: BoundsViolation,
    /// The feature that is enabled and defines it, which makes it a warning.
    pub defined_by: Option<Robustness>,
}

/// Which way the data of an access goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessDirection {
    /// From memory.
    Read,
    /// To memory.
    Write,
    /// Both ways, or the instruction does not say.
    Other,
}

/// The bound that an access breaks.
#[derive(Clone, Debug, PartialEq)]
pub enum BoundsViolation {
    /// An index is beyond its array, whatever is bound.
    Index {
        /// The array.
        array: Array,
        /// The index, which is negative only if its type has a sign.
        index: i128,
        /// The array's length. With none, the index is beyond what any buffer could hold.
        length: Option<u64>,
    },
    /// An element of a runtime array is beyond the end of its buffer.
    RuntimeArray {
        /// The array.
        array: MemoryPart,
        /// The index.
        index: u64,
        /// How many elements the buffer has room for.
        length: u64,
        /// The bytes from one element to the next.
        stride: u64,
        /// The bytes of the access.
        access: ByteAccess,
    },
    /// A buffer is too small for the fixed part of its type.
    BufferTooSmall {
        /// The scalar that is beyond its end.
        part: MemoryPart,
        /// The bytes of the type.
        type_size: u32,
        /// The bytes of the access.
        access: ByteAccess,
    },
    /// An access is outside a variable, or what a kernel's argument points to.
    OutsideVariable(ByteAccess),
    /// Pointer arithmetic has gone further than an allocation can reach.
    PointerOffset {
        /// The bytes from the start of the allocation.
        offset: i128,
        /// The allocation, if it is known.
        memory: Option<MemoryObject>,
    },
    /// A kernel's pointer is null, or is made from a null one.
    NullPointer,
    /// A kernel's pointer is to nothing in its address space.
    WrongAddressSpace,
    /// A shader's pointer is null, or its descriptor is not bound.
    UnboundBuffer,
    /// A device address is beyond the end of the buffer that it was made from.
    AddressOutsideBuffer {
        /// The address.
        address: u64,
        /// The buffer.
        buffer: MemoryObject,
        /// Its bytes.
        size: u32,
    },
    /// This device address is null, or is made from a null one.
    NullAddress(u64),
    /// This device address is in no buffer.
    UnmappedAddress(u64),
    /// A texel is outside its image.
    Texel(TexelAccess),
    /// This descriptor has no image of the kind that the shader declares.
    UnboundImage(MemoryObject),
    /// A vertex or an instance is beyond the end of its vertex buffer.
    Attribute {
        /// The input's `Location`.
        location: u32,
        /// The element that is read.
        index: u64,
        /// How many elements the buffer has.
        length: u64,
    },
}

/// An array that is indexed.
#[derive(Clone, Debug, PartialEq)]
pub enum Array {
    /// An array of descriptors, by its name.
    Descriptors(String),
    /// An array in a variable.
    Part(MemoryPart),
    /// An array in a variable that is not known until the access.
    BehindPointer,
}

/// The bytes of an access, and the memory that does not have them all.
#[derive(Clone, Debug, PartialEq)]
pub struct ByteAccess {
    /// The bytes.
    pub bytes: Range<u64>,
    /// The memory.
    pub memory: MemoryObject,
    /// How many bytes that has.
    pub size: u32,
}

/// An access to a texel that its image does not have.
#[derive(Clone, Debug, PartialEq)]
pub struct TexelAccess {
    /// The image, unless its descriptor is not bound.
    pub image: Option<MemoryObject>,
    /// The texel. A negative coordinate is kept as its bits.
    pub position: TexelAxes,
    /// How many columns, rows and so on the image has, at that level.
    pub extent: TexelAxes,
    /// How many of the coordinates are in space: from 1 to 3.
    pub dimensions: usize,
    /// Whether the third coordinate is a layer.
    pub is_layered: bool,
}

/// A number for each of the axes along which an image's texels lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TexelAxes {
    /// Column, row, and slice or layer.
    pub coordinates: [u32; 3],
    /// Mipmap level.
    pub level: u32,
    /// Sample.
    pub sample: u32,
}
