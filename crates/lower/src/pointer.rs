//! Pointers, as an allocation and a sum of offsets that is only worked out where it is used.
//!
//! As a value, a pointer is its allocation times 2^32 plus its signed offset. A buffer's device address has the same
//! form, with the buffer's number for the allocation.

use std::rc::Rc;
use std::sync::Arc;

use smallvec::SmallVec;
use spirula_binary::{Id, Result, TypeId};
use spirula_ir::scalar::{Operation, Width};
use spirula_ir::{Layout, ScalarKind, Shape, Type};
use spirula_spec::{Decoration, StorageClass};

use super::{Lowered, Lowering};
use spirula_lanes::{Event, Sink, Space, StmtKind, Value, lane};

/// No allocation has a byte at this offset.
pub(super) const END: u32 = 1 << 31;

/// An index times a stride.
#[derive(Clone, Copy)]
pub(super) struct Term {
    /// Of 32 or 64 bits.
    pub index: Value,
    pub stride: u32,
    /// The array's length, if the type gives it.
    count: Option<u32>,
    /// Whether the array is the whole allocation.
    is_whole: bool,
    signed: bool,
    /// The array's type, and its offset if the indices before are zero. A term with none is a signed number of bytes.
    array: Option<(TypeId, u32)>,
}

#[derive(Clone)]
pub(super) struct Pointer {
    pub space: Space,
    pub allocation: Value,
    /// The region, or its descriptor array, if that is known.
    pub region: Option<u32>,
    pub terms: SmallVec<[Term; 2]>,
    pub offset: u32,
    /// What it points to; or, to an array of descriptors, each of them.
    pub layout: Arc<Layout>,
    pub is_descriptor_array: bool,
    /// Whether what it points to ends where the allocation does, and starts there too.
    pub is_whole: bool,
    /// Whether the variable or a member on the way is `Coherent` or `Volatile`.
    pub coherent: bool,
    /// If it points to a texel, whether that exists.
    pub texel: Option<Value>,
    /// Whether it is a kernel's, and may be in any space.
    pub is_generic: bool,
}

/// What an access needs of a pointer, beside its allocation and offset.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub index: Value,
    pub scale: u32,
    pub offset: u32,
    pub guard: Value,
    /// Whether a true guard is enough to show that the bytes exist.
    pub is_guarded: bool,
}

impl Term {
    /// A signed number of strides, which no array bounds.
    pub fn free(index: Value, stride: u32) -> Self {
        Self {
            index,
            stride,
            count: None,
            is_whole: false,
            signed: true,
            array: None,
        }
    }
}

impl Pointer {
    /// The part that starts `offset` bytes in.
    pub fn part(&self, offset: u32, layout: &Arc<Layout>) -> Self {
        Self {
            offset: self.offset.saturating_add(offset),
            layout: layout.clone(),
            is_whole: false,
            ..self.clone()
        }
    }

    /// The element of a sequence at an index of 32 or 64 bits.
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
        let mut part = self.part(0, element);
        let array = Some((self.layout.ty, self.offset));
        part.terms.push(Term {
            index,
            stride,
            count,
            is_whole: self.is_whole,
            signed,
            array,
        });
        Some(part)
    }

    /// A texel of the image that this points to.
    pub fn texel(&self, layout: Arc<Layout>, index: Value, exists: Value) -> Self {
        let term = Term {
            index,
            stride: layout.size,
            count: None,
            is_whole: true,
            signed: false,
            array: Some((layout.ty, 0)),
        };
        Self {
            space: Space::Buffer,
            terms: [term][..].into(),
            layout,
            texel: Some(exists),
            ..self.clone()
        }
    }

    /// Replaces the offset with a signed number of bytes.
    fn set_offset(&mut self, bytes: Value) {
        self.terms = [Term::free(bytes, 1)][..].into();
        (self.offset, self.is_whole) = (0, false);
    }
}

pub(super) fn greatest_common_divisor(x: u32, y: u32) -> u32 {
    if y == 0 {
        x
    } else {
        greatest_common_divisor(y, x % y)
    }
}

impl Lowering<'_> {
    pub(super) fn new_pointer(space: Space, allocation: Value, layout: Arc<Layout>) -> Pointer {
        let (region, terms, offset, is_descriptor_array, is_whole, coherent, texel, is_generic) =
            Default::default();
        Pointer {
            space,
            allocation,
            region,
            terms,
            offset,
            layout,
            is_descriptor_array,
            is_whole,
            coherent,
            texel,
            is_generic,
        }
    }

    pub(super) fn pointer_to_region(
        &mut self,
        space: Space,
        region: u32,
        variable: Id,
        layout: Arc<Layout>,
    ) -> Pointer {
        let coherent = self.is_coherent(variable, None);
        Pointer {
            region: Some(region),
            is_whole: true,
            coherent,
            ..Self::new_pointer(space, self.builder.word(region), layout)
        }
    }

    fn is_coherent(&self, id: Id, member: Option<u32>) -> bool {
        let mut decorations = self
            .module
            .decorations(id)
            .filter(|one| one.member == member);
        decorations.any(|one| matches!(one.decoration, Decoration::Coherent | Decoration::Volatile))
    }

    /// An id as a pointer, even if it has been a value.
    pub(super) fn pointer(&mut self, id: Id) -> Result<Rc<Pointer>> {
        if let Lowered::Pointer(pointer) = self.value(id)? {
            return Ok(pointer);
        }
        if self.is_kernel() {
            let leaves = self.leaves(id)?;
            return self
                .physical_pointer(&leaves, self.type_of(id)?)
                .map(Rc::new);
        }
        let address = self.scalar(id)?;
        let ty = self.type_of(id)?;
        let Type::Pointer {
            class,
            pointee: Some(pointee),
        } = self.module.ty(ty)
        else {
            return Err(self.ill_formed());
        };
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
        let allocation = lane!(self.builder, Shr(Add(address, END), 32));
        let mut pointer = Self::new_pointer(
            space,
            self.builder.resize(allocation, Width::W32),
            self.layouts.of(pointee)?,
        );
        pointer.set_offset(self.builder.resize(address, Width::W32));
        // Which variable it came from is not known, and under GLSL450 any coherent one may be it.
        let program = &self.builder.program();
        let mut variables = program
            .resources()
            .iter()
            .map(|it| (it.variable, it.layout.as_ref().map(|it| it.ty.id())));
        pointer.coherent = space == Space::Buffer
            && variables.any(|(variable, block)| {
                let members = block
                    .into_iter()
                    .flat_map(|block| self.module.decorations(block));
                self.is_coherent(variable, None)
                    || members
                        .into_iter()
                        .any(|it| it.decoration == Decoration::Coherent)
            });
        Ok(Rc::new(pointer))
    }

    /// The bytes from the start of its allocation, as a 64-bit number.
    fn byte_offset(&mut self, pointer: &Pointer) -> Value {
        let start = self.builder.constant(Width::W64, pointer.offset.into());
        pointer.terms.iter().fold(start, |sum, term| {
            let index = self
                .builder
                .compute(Operation::SResize, Width::W64, &[term.index]);
            lane!(self.builder, Add(sum, Mul(index, { term.stride })))
        })
    }

    /// A pointer as a value.
    pub(super) fn address(&mut self, pointer: &Pointer) -> Value {
        if let Some(region) = pointer.region.map(|region| self.builder.region_mut(region)) {
            (region.escapes, region.written) =
                (true, region.written || pointer.space == Space::Buffer);
        }
        let allocation = self.builder.resize(pointer.allocation, Width::W64);
        let offset = self.byte_offset(pointer);
        let address = lane!(self.builder, Add(Shl(allocation, 32), offset));
        match pointer.space {
            Space::Device => address,
            // An offset so large that it would reach another variable gives null.
            _ => lane!(
                self.builder,
                Select(ULt(Add(offset, END), { 1u64 << 32 }), address, 0)
            ),
        }
    }

    /// An index, which is signed whatever its type says, at 32 bits or more.
    fn index(&mut self, id: Id) -> Result<(Value, bool)> {
        let index = self.scalar(id)?;
        let scalar = self.scalar_of(id)?;
        let index =
            self.builder
                .compute(Operation::SResize, scalar.width.max(Width::W32), &[index]);
        Ok((index, scalar.kind == ScalarKind::Signed))
    }

    /// The bytes between the objects that a pointer of this type steps over.
    pub(super) fn pointer_stride(&mut self, ty: TypeId) -> Result<u32> {
        if let Some(stride) = self
            .module
            .decoration_value(ty.id(), Decoration::ArrayStride)
        {
            return Ok(stride);
        }
        let layout = self
            .layouts
            .of(self.module.pointee(ty).ok_or_else(|| self.ill_formed())?)?;
        Ok(layout.size.next_multiple_of(layout.align))
    }

    /// `element` is the first index of `OpPtrAccessChain`.
    pub(super) fn access_chain(
        &mut self,
        base: Id,
        element: Option<Id>,
        indexes: &[u32],
    ) -> Result<Pointer> {
        let mut pointer = Pointer::clone(&*self.pointer(base)?);
        if let Some(element) = element.filter(|&id| self.constants.bits(id) != Some(0)) {
            let index = self.index(element)?.0;
            let stride = self.pointer_stride(self.type_of(base)?)?;
            let index = self
                .builder
                .compute(Operation::SResize, Width::W64, &[index]);
            let bytes = lane!(
                self.builder,
                Add({ self.byte_offset(&pointer) }, Mul(index, stride))
            );
            pointer.set_offset(bytes);
        }
        for &word in indexes {
            let (index, signed) = self.index(self.id(word)?)?;
            let known = self
                .builder
                .as_constant(index)
                .and_then(|bits| u32::try_from(bits).ok());
            let part = known
                .and_then(|n| pointer.layout.part(n))
                .filter(|part| part.0 < END);
            pointer = match (part, pointer.region) {
                (_, Some(region)) if pointer.is_descriptor_array => {
                    self.descriptor(pointer, region, index, signed)
                }
                (Some((offset, layout)), _) => {
                    let coherent =
                        pointer.coherent || self.is_coherent(pointer.layout.ty.id(), known);
                    Pointer {
                        coherent,
                        ..pointer.part(offset, layout)
                    }
                }
                _ => pointer
                    .element(index, signed)
                    .ok_or_else(|| self.invalid("has an index that selects nothing"))?,
            };
        }
        Ok(pointer)
    }

    fn descriptor(&mut self, array: Pointer, region: u32, index: Value, signed: bool) -> Pointer {
        if self.options.checked {
            let count = self
                .builder
                .value(StmtKind::Descriptors(region), Width::W32, &[]);
            let count = self.builder.resize(count, self.builder.width(index));
            let outside = lane!(self.builder, ULe(count, index));
            self.builder.effect(
                StmtKind::Event(Event::DescriptorOutOfBounds { region, signed }),
                &[outside, index, count],
            );
        }
        let index = lane!(self.builder, UMin(index, { u32::MAX }));
        let index = self.builder.resize(index, Width::W32);
        let allocation = self
            .builder
            .value(StmtKind::Descriptor(region), Width::W32, &[index]);
        Pointer {
            allocation,
            is_descriptor_array: false,
            ..array
        }
    }

    /// Works out where an access goes, and in a checked program reports indices that leave their arrays.
    pub(super) fn place(&mut self, pointer: &Pointer) -> Place {
        if self.is_kernel() {
            return self.physical_place(pointer);
        }
        let scale = pointer
            .terms
            .iter()
            .fold(0, |scale, term| greatest_common_divisor(term.stride, scale))
            .max(1);
        let is_guarded =
            pointer.region.is_some() && pointer.terms.iter().all(|term| term.count.is_some());
        let guard = pointer.texel.unwrap_or(self.builder.boolean(true));
        let mut place = Place {
            index: self.builder.word(0),
            scale,
            offset: pointer.offset,
            guard,
            is_guarded,
        };
        self.demand(pointer.allocation, Sink::Address);
        for &Term {
            index,
            stride,
            count,
            is_whole,
            signed,
            array,
        } in &pointer.terms
        {
            self.demand(index, Sink::Address);
            // The access itself checks its allocation's end, which is enough for an index that cannot overflow.
            // A number of bytes may be below zero, and the rest of the sum bring it back.
            let alone = (pointer.terms.len() == 1 || array.is_none())
                && self.builder.width(index) == Width::W32;
            if !alone || (count.is_some() && (self.options.checked || !is_whole)) {
                let inside = match array {
                    Some(_) => lane!(
                        self.builder,
                        ULt(index, { count.unwrap_or(END / stride.max(1)) })
                    ),
                    None => lane!(self.builder, ULt(Add(index, END), { 1u64 << 32 })),
                };
                if self.options.checked {
                    let allocation = pointer.region.unwrap_or(0);
                    let (array, offset) = array.unzip();
                    let event = Event::IndexOutOfBounds {
                        allocation,
                        signed,
                        array,
                        scale,
                        offset: offset.unwrap_or(0),
                    };
                    let outside = lane!(self.builder, And({ place.guard }, Not(inside)));
                    let args = [
                        outside,
                        index,
                        self.builder.word(count.unwrap_or(0)),
                        place.index,
                    ];
                    self.builder.effect(StmtKind::Event(event), &args);
                }
                place.guard = lane!(self.builder, And({ place.guard }, inside));
            }
            let index = self.builder.resize(index, Width::W32);
            place.index = lane!(
                self.builder,
                Add({ place.index }, Mul(index, { stride / scale }))
            );
        }
        if pointer
            .terms
            .first()
            .is_some_and(|term| term.array.is_none())
            && pointer.offset < END
        {
            (place.index, place.offset) = (
                lane!(self.builder, Add({ place.index }, { pointer.offset })),
                0,
            );
        }
        place
    }
}
