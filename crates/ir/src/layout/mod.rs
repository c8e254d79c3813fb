//! Where the parts of a type lie in memory.
//!
//! `Offset`, `ArrayStride`, `MatrixStride` and `RowMajor` are followed where they stand, and std430
//! fills in where they do not. A matrix's layout comes from the member that holds it, so one type
//! can have several layouts.
//!
//! A kernel's types are laid out as OpenCL C's are, and their sizes include the padding at their
//! ends.

mod compute;

use std::fmt;
use std::sync::Arc;

use spirula_binary::TypeId;
use spirula_spec::{AddressingModel, MemoryModel, StorageClass};

pub use compute::Layouts;

use crate::scalar::Width;
use crate::{Module, Scalar};

/// A type in memory.
#[derive(Debug)]
#[non_exhaustive]
pub struct Layout {
    /// The type.
    pub ty: TypeId,
    /// The bytes up to the end of its last part, with no padding after that. A runtime array counts
    /// as empty.
    pub size: u32,
    /// Its alignment under std430.
    pub align: u32,
    /// How many scalars and pointers it holds, up to `u32::MAX`. A kernel's pointer counts once for
    /// each word.
    pub leaves: u32,
    /// Its parts.
    pub shape: Shape,
    /// How deeply its parts nest.
    depth: usize,
}

/// What a [`Layout`] is made of.
#[derive(Debug)]
pub enum Shape {
    /// A scalar. A boolean takes four bytes, an image or a sampler is a handle of eight, and a
    /// bfloat16 is its bits.
    Scalar(Scalar),
    /// A pointer, which takes eight bytes unless a kernel's addresses have 32 bits.
    Pointer(StorageClass),
    /// Parts of one type, evenly spaced.
    Sequence {
        /// Which kind of type it is.
        kind: Sequence,
        /// The parts: components, columns or elements. The components of a row-major matrix's
        /// column are a row apart.
        element: Arc<Layout>,
        /// How many; `None` in a runtime array.
        count: Option<u32>,
        /// The bytes from one to the next.
        stride: u32,
    },
    /// A struct.
    Struct {
        /// Its name.
        name: Option<String>,
        /// Its members, in the order of their declaration.
        members: Vec<Member>,
    },
}

/// The types whose parts are evenly spaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "they say what they are")]
pub enum Sequence {
    Vector,
    Matrix,
    Array,
}

/// A member of a struct in memory.
#[derive(Debug)]
#[non_exhaustive]
pub struct Member {
    /// Its name.
    pub name: Option<String>,
    /// Where it starts in the struct.
    pub offset: u32,
    /// Its own layout.
    pub layout: Arc<Layout>,
}

struct VectorParts<'a> {
    component: &'a Arc<Layout>,
    count: u32,
    stride: u32,
}

impl Layout {
    /// Its size, rounded up to its alignment.
    fn padded_size(&self) -> u32 {
        self.size.next_multiple_of(self.align)
    }

    /// Its parts, if it is a vector.
    fn as_vector(&self) -> Option<VectorParts<'_>> {
        match self.shape {
            Shape::Sequence {
                kind: Sequence::Vector,
                ref element,
                count: Some(count),
                stride,
            } => Some(VectorParts {
                component: element,
                count,
                stride,
            }),
            _ => None,
        }
    }

    /// The offset and layout of one part.
    pub fn part(&self, index: u32) -> Option<(u32, &Arc<Layout>)> {
        match &self.shape {
            Shape::Sequence {
                element,
                count,
                stride,
                ..
            } if count.is_none_or(|count| index < count) => {
                Some((index.checked_mul(*stride)?, element))
            }
            Shape::Struct { members, .. } => members
                .get(index as usize)
                .map(|member| (member.offset, &member.layout)),
            _ => None,
        }
    }

    /// The type inside any structs of one nameless member, which compilers wrap a buffer's type in.
    pub fn unwrapped(&self) -> &Self {
        match &self.shape {
            Shape::Struct { members, .. } if members.len() == 1 && members[0].name.is_none() => {
                members[0].layout.unwrapped()
            }
            _ => self,
        }
    }

    /// A matrix's `MatrixStride`, and whether it is row-major, so that the stride lies between its
    /// rows.
    pub fn matrix_stride(&self) -> Option<(u32, bool)> {
        let Shape::Sequence {
            kind: Sequence::Matrix,
            element,
            stride,
            ..
        } = &self.shape
        else {
            return None;
        };
        let column = element.as_vector()?;
        let is_row_major = column.stride != column.component.size;
        let matrix_stride = if is_row_major { column.stride } else { *stride };
        Some((matrix_stride, is_row_major))
    }

    /// The offset and stride of the runtime array that the type is or ends in.
    pub fn runtime_array(&self) -> Option<(u32, u32)> {
        match &self.shape {
            Shape::Sequence {
                count: None,
                stride,
                ..
            } => Some((0, *stride)),
            Shape::Struct { members, .. } => {
                let last = members.last()?;
                let (offset, stride) = last.layout.runtime_array()?;
                Some((last.offset + offset, stride))
            }
            _ => None,
        }
    }

    /// Calls `visit` with the offset and layout of each scalar and pointer, in the order of their
    /// indices.
    pub fn each_leaf(&self, offset: u32, visit: &mut dyn FnMut(u32, &Layout)) {
        match &self.shape {
            _ if self.leaves == 0 => {}
            Shape::Scalar(_) | Shape::Pointer(_) => visit(offset, self),
            Shape::Sequence {
                element,
                count,
                stride,
                ..
            } => {
                for index in 0..count.unwrap_or(0) {
                    element.each_leaf(offset + index * stride, visit);
                }
            }
            Shape::Struct { members, .. } => {
                for member in members {
                    member.layout.each_leaf(offset + member.offset, visit);
                }
            }
        }
    }

    /// Calls `visit` with the offset and width of each of its [`leaves`](Self::leaves).
    #[doc(hidden)]
    pub fn each_scalar(&self, offset: u32, visit: &mut dyn FnMut(u32, Width)) {
        self.each_leaf(offset, &mut |offset, leaf| match leaf.shape {
            Shape::Scalar(scalar) => visit(offset, scalar.width),
            _ if leaf.size / leaf.leaves == 8 => visit(offset, Width::W64),
            // A kernel's pointer is a leaf for each of its words.
            _ => {
                for word in 0..leaf.leaves {
                    visit(offset + 4 * word, Width::W32);
                }
            }
        });
    }
}

impl Module {
    /// The width of an address, if this is a module of kernels.
    #[doc(hidden)]
    pub fn pointer_width(&self) -> Option<Width> {
        let models = self.memory_model()?;
        match (models.memory_model, models.addressing_model) {
            (MemoryModel::OpenCL, AddressingModel::Physical32) => Some(Width::W32),
            (MemoryModel::OpenCL, AddressingModel::Physical64) => Some(Width::W64),
            _ => None,
        }
    }
}

/// The type as a reader would write it: `vec3<f32>`, `array<u32, 64>`, `Particle`. With `{:#}` a
/// struct shows its members too.
impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.shape {
            Shape::Scalar(scalar) => scalar.fmt(f),
            Shape::Pointer(_) => f.write_str("pointer"),
            Shape::Sequence {
                kind,
                element,
                count,
                ..
            } => match (kind, count, element.as_vector()) {
                (Sequence::Vector, Some(count), _) => write!(f, "vec{count}<{element}>"),
                (Sequence::Matrix, Some(columns), Some(column)) => {
                    write!(f, "mat{columns}x{}<{}>", column.count, column.component)
                }
                (_, Some(count), _) => write!(f, "array<{element}, {count}>"),
                (_, None, _) => write!(f, "array<{element}>"),
            },
            Shape::Struct { name, members } => {
                f.write_str(name.as_deref().unwrap_or("struct"))?;
                if !f.alternate() {
                    return Ok(());
                }
                let describe = |(index, member): (usize, &Member)| match &member.name {
                    Some(name) => format!("{name}: {}", member.layout),
                    None => format!("{index}: {}", member.layout),
                };
                let members: Vec<String> = members.iter().enumerate().map(describe).collect();
                write!(f, " {{ {} }}", members.join(", "))
            }
        }
    }
}
