//! Pointers, as an allocation and a sum of offsets that is only worked out where it is used.
//!
//! Keeping the indices apart lets each be checked against its own array, and leaves constant
//! addresses for promotion to see. When a shader needs a pointer as a value, it becomes a 64-bit
//! *address*: its allocation times 2^32, plus its signed offset. A buffer's device address has the
//! same form, with the buffer's number for the allocation. A kernel's are in `kernel/address.rs`.

use std::rc::Rc;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};
use spirula_binary::{Id, Result, TypeId};
use spirula_ir::reflect::Resource;
use spirula_ir::scalar::{Operation, Width};
use spirula_ir::{Layout, Shape, Type};
use spirula_lanes::build::Builder;
use spirula_lanes::{Space, Value, lane};
use spirula_spec::{Decoration, StorageClass};

use crate::{Lowered, Lowering};

/// No allocation has a byte at this offset, or beyond it.
pub(crate) const OFFSET_LIMIT: u32 = 1 << 31;

#[derive(Clone)]
pub(crate) struct Pointer {
    pub space: Space,
    pub allocation: Value,
    /// The region, or that of its descriptor array, if that is known.
    pub region: Option<u32>,
    /// The offset is the sum of these and of `offset`.
    pub terms: SmallVec<[Term; 2]>,
    pub offset: u32,
    /// What it points to. If that is an array of descriptors, each of its elements.
    pub layout: Arc<Layout>,
    pub is_descriptor_array: bool,
    /// Whether what it points to is exactly its allocation.
    pub is_whole: bool,
    /// Whether the variable or a member on the way is `Coherent` or `Volatile`.
    pub coherent: bool,
    /// If it points to a texel, whether that is inside its image.
    pub texel_exists: Option<Value>,
    /// Whether it is a kernel's generic pointer, whose real space is not known until it runs.
    pub is_generic: bool,
}

/// A part of an offset that is not constant: an index times a stride in bytes.
#[derive(Clone, Copy)]
pub(crate) struct Term {
    /// Of 32 or 64 bits.
    pub index: Value,
    pub stride: u32,
    /// Whether a message shows the index with a sign.
    pub signed: bool,
    /// What it indexes. Without an array it is pointer arithmetic, and may be negative.
    pub array: Option<IndexedArray>,
}

#[derive(Clone, Copy)]
pub(crate) struct IndexedArray {
    pub ty: TypeId,
    /// Where it starts if the earlier indices are zero.
    pub offset: u32,
    /// Its length, if the type gives one.
    pub length: Option<u32>,
    /// Whether it is exactly its allocation.
    pub is_whole: bool,
}

impl Term {
    /// A signed number of strides, which no array bounds.
    pub fn unbounded(index: Value, stride: u32) -> Self {
        Self {
            index,
            stride,
            signed: true,
            array: None,
        }
    }

    /// The length of its array, if that is fixed.
    pub fn length(&self) -> Option<u32> {
        self.array?.length
    }
}

impl Pointer {
    /// A pointer to the start of an allocation about which nothing is known.
    pub fn new(space: Space, allocation: Value, layout: Arc<Layout>) -> Self {
        Self {
            space,
            allocation,
            region: None,
            terms: SmallVec::new(),
            offset: 0,
            layout,
            is_descriptor_array: false,
            is_whole: false,
            coherent: false,
            texel_exists: None,
            is_generic: false,
        }
    }

    /// The part that starts `offset` bytes in.
    pub fn part(&self, offset: u32, layout: &Arc<Layout>) -> Self {
        Self {
            offset: self.offset.saturating_add(offset),
            layout: layout.clone(),
            is_whole: false,
            ..self.clone()
        }
    }

    /// The element of an array, a matrix or a vector at an index of 32 or 64 bits.
    pub fn element(&self, index: Value, signed: bool) -> Option<Self> {
        let Shape::Sequence {
            ref element,
            count,
            stride,
            ..
        } = self.layout.shape
        else {
            return None;
        };
        let array = Some(IndexedArray {
            ty: self.layout.ty,
            offset: self.offset,
            length: count,
            is_whole: self.is_whole,
        });
        let mut part = self.part(0, element);
        part.terms.push(Term {
            index,
            stride,
            signed,
            array,
        });
        Some(part)
    }

    /// A texel of the image that this points to.
    pub fn texel(&self, layout: Arc<Layout>, index: Value, exists: Value) -> Self {
        let array = Some(IndexedArray {
            ty: layout.ty,
            offset: 0,
            length: None,
            is_whole: true,
        });
        Self {
            space: Space::Buffer,
            terms: smallvec![Term {
                index,
                stride: layout.size,
                signed: false,
                array
            }],
            layout,
            texel_exists: Some(exists),
            ..self.clone()
        }
    }

    /// Replaces the whole offset with a signed number of bytes.
    pub fn set_offset(&mut self, bytes: Value) {
        self.terms = smallvec![Term::unbounded(bytes, 1)];
        self.offset = 0;
        self.is_whole = false;
    }

    /// The greatest number of bytes that every term's stride is a multiple of.
    pub fn common_stride(&self) -> u32 {
        let strides = self.terms.iter().map(|term| term.stride);
        strides.fold(0, greatest_common_divisor).max(1)
    }
}

pub(crate) fn greatest_common_divisor(x: u32, y: u32) -> u32 {
    if y == 0 {
        x
    } else {
        greatest_common_divisor(y, x % y)
    }
}

/// Whether a signed number of bytes fits in the low word of an address.
pub(crate) fn fits_in_word(builder: &mut Builder, bytes: Value) -> Value {
    lane!(builder, ULt(Add(bytes, OFFSET_LIMIT), { 1u64 << 32 }))
}

impl Lowering<'_> {
    /// A pointer to all of a variable's region.
    pub(crate) fn pointer_to_region(
        &mut self,
        space: Space,
        region: u32,
        variable: Id,
        layout: Arc<Layout>,
    ) -> Pointer {
        Pointer {
            region: Some(region),
            is_whole: true,
            coherent: self.is_coherent(variable, None),
            ..Pointer::new(space, self.builder.word(region), layout)
        }
    }

    /// Whether a variable, or a member of a struct, is declared coherent or volatile.
    pub(crate) fn is_coherent(&self, id: Id, member: Option<u32>) -> bool {
        self.module.decorations(id).any(|applied| {
            applied.member == member
                && matches!(
                    applied.decoration,
                    Decoration::Coherent | Decoration::Volatile
                )
        })
    }

    /// The storage class and the pointee of a pointer type.
    pub(crate) fn pointer_type(&self, ty: TypeId) -> Result<(StorageClass, TypeId)> {
        match self.module.ty(ty) {
            Type::Pointer {
                class,
                pointee: Some(pointee),
            } => Ok((class, pointee)),
            _ => Err(self.ill_formed()),
        }
    }

    /// An id as a pointer, even if it has been an address.
    pub(crate) fn pointer(&mut self, id: Id) -> Result<Rc<Pointer>> {
        let pointer = match self.value(id)? {
            Lowered::Pointer(pointer) => return Ok(pointer),
            Lowered::Leaves(leaves) if self.is_kernel() => {
                self.physical_pointer(&leaves, self.type_of(id)?)?
            }
            Lowered::Leaves(_) => {
                let address = self.scalar(id)?;
                self.pointer_from_address(address, self.type_of(id)?)?
            }
        };
        Ok(Rc::new(pointer))
    }

    fn pointer_from_address(&mut self, address: Value, ty: TypeId) -> Result<Pointer> {
        let (class, pointee) = self.pointer_type(ty)?;
        let space = match class {
            StorageClass::Function
            | StorageClass::Private
            | StorageClass::Input
            | StorageClass::Output => Space::Private,
            StorageClass::Workgroup => Space::Workgroup,
            StorageClass::StorageBuffer | StorageClass::Uniform | StorageClass::PushConstant => {
                Space::Buffer
            }
            StorageClass::PhysicalStorageBuffer => Space::Device,
            _ => return Err(self.unsupported(format!("a variable pointer to {class} storage"))),
        };
        // A negative offset has borrowed one from the high word.
        let allocation = lane!(self.builder, Shr(Add(address, OFFSET_LIMIT), 32));
        let allocation = self.builder.resize(allocation, Width::W32);
        let mut pointer = Pointer::new(space, allocation, self.layouts.of(pointee)?);
        pointer.set_offset(self.builder.resize(address, Width::W32));
        // Which buffer it came from is not known, so it counts as coherent if any is.
        let mut resources = self.builder.program().resources().iter();
        pointer.coherent =
            space == Space::Buffer && resources.any(|resource| self.has_coherent_part(resource));
        Ok(pointer)
    }

    fn has_coherent_part(&self, resource: &Resource) -> bool {
        let block = resource.layout.iter();
        let mut decorations = block.flat_map(|block| self.module.decorations(block.ty.id()));
        self.is_coherent(resource.variable, None)
            || decorations.any(|applied| applied.decoration == Decoration::Coherent)
    }

    /// The bytes from the start of its allocation, as a signed 64-bit number.
    pub(crate) fn byte_offset(&mut self, pointer: &Pointer) -> Value {
        let builder = &mut self.builder;
        let mut sum = builder.constant(Width::W64, pointer.offset.into());
        for term in &pointer.terms {
            let index = builder.compute(Operation::SResize, Width::W64, &[term.index]);
            sum = lane!(builder, Add(sum, Mul(index, { term.stride })));
        }
        sum
    }

    /// Notes that any access through an address may now reach a pointer's region.
    pub(crate) fn mark_escaped(&mut self, pointer: &Pointer) {
        if let Some(allocation) = pointer.region {
            let region = self.builder.region_mut(allocation);
            region.escapes = true;
            region.written |= pointer.space == Space::Buffer;
        }
    }

    /// A shader's pointer as a value.
    pub(crate) fn address(&mut self, pointer: &Pointer) -> Value {
        self.mark_escaped(pointer);
        let allocation = self.builder.resize(pointer.allocation, Width::W64);
        let offset = self.byte_offset(pointer);
        let address = lane!(self.builder, Add(Shl(allocation, 32), offset));
        if pointer.space == Space::Device {
            return address;
        }
        // An offset so large that it would reach another variable gives null.
        let fits = fits_in_word(&mut self.builder, offset);
        lane!(self.builder, Select(fits, address, 0))
    }
}
