//! A shader's access chains, and the bounds checks on their indices.
//!
//! A chain only adds terms to a [`Pointer`]. An access then sums them into one 32-bit index, and
//! guards itself so that an index beyond its own array reads zero and writes nothing, even where
//! the bytes would belong to the next member of the same buffer.

use std::rc::Rc;

use spirula_binary::{Id, Result, TypeId};
use spirula_ir::ScalarKind;
use spirula_ir::scalar::{Operation, Width};
use spirula_lanes::operands::{DescriptorOutOfBounds, IndexOutOfBounds};
use spirula_lanes::{Event, Sink, StmtKind, Value, lane};
use spirula_spec::Decoration;

use crate::Lowering;
use crate::pointer::{OFFSET_LIMIT, Pointer, Term, fits_in_word};

/// A pointer's offset in the form that an access takes: `index * scale + offset`.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub index: Value,
    pub scale: u32,
    pub offset: u32,
    /// Whether every index is within its array.
    pub guard: Value,
    /// Whether a true guard is enough to show that the bytes exist.
    pub guard_suffices: bool,
}

/// An index of an access chain.
#[derive(Clone, Copy)]
struct Index {
    /// Sign-extended to 32 bits or more, whatever its type says.
    value: Value,
    /// Whether its type has a sign, which only matters to messages.
    signed: bool,
}

impl Lowering<'_> {
    fn index(&mut self, id: Id) -> Result<Index> {
        let value = self.scalar(id)?;
        let scalar = self.scalar_of(id)?;
        let width = scalar.width.max(Width::W32);
        Ok(Index {
            value: self.builder.compute(Operation::SResize, width, &[value]),
            signed: scalar.kind == ScalarKind::Signed,
        })
    }

    /// The bytes between the objects that a pointer of this type steps over.
    pub(crate) fn pointer_stride(&mut self, ty: TypeId) -> Result<u32> {
        if let Some(stride) = self
            .module
            .decoration_value(ty.id(), Decoration::ArrayStride)
        {
            return Ok(stride);
        }
        let layout = self.layouts.of(self.pointee(ty)?)?;
        Ok(layout.size.next_multiple_of(layout.align))
    }

    /// `element` is the first index of `OpPtrAccessChain`, which steps over whole objects.
    pub(crate) fn access_chain(
        &mut self,
        base: Id,
        element: Option<Id>,
        indexes: &[u32],
    ) -> Result<Pointer> {
        let mut pointer = Rc::unwrap_or_clone(self.pointer(base)?);
        if let Some(element) = element.filter(|&id| self.constants.bits(id) != Some(0)) {
            let steps = self.index(element)?.value;
            let stride = self.pointer_stride(self.type_of(base)?)?;
            let steps = self
                .builder
                .compute(Operation::SResize, Width::W64, &[steps]);
            let start = self.byte_offset(&pointer);
            pointer.set_offset(lane!(self.builder, Add(start, Mul(steps, stride))));
        }
        for &word in indexes {
            let index = self.index(self.id(word)?)?;
            pointer = self.indexed(pointer, index)?;
        }
        Ok(pointer)
    }

    /// One step of a chain.
    fn indexed(&mut self, pointer: Pointer, index: Index) -> Result<Pointer> {
        if let Some(region) = pointer.region
            && pointer.is_descriptor_array
        {
            return Ok(Pointer {
                allocation: self.descriptor(region, index),
                is_descriptor_array: false,
                ..pointer
            });
        }
        if let Some(bits) = self.builder.as_constant(index.value)
            && let Ok(number) = u32::try_from(bits)
            && let Some((offset @ ..OFFSET_LIMIT, layout)) = pointer.layout.part(number)
        {
            let coherent =
                pointer.coherent || self.is_coherent(pointer.layout.ty.id(), Some(number));
            return Ok(Pointer {
                coherent,
                ..pointer.part(offset, layout)
            });
        }
        let element = pointer.element(index.value, index.signed);
        element.ok_or_else(|| self.invalid("has an index that selects nothing"))
    }

    /// The allocation of an element of the descriptor array in a region.
    fn descriptor(
        &mut self,
        region: u32,
        Index {
            value: index,
            signed,
        }: Index,
    ) -> Value {
        let builder = &mut self.builder;
        if self.options.checked {
            let length = builder.value(StmtKind::Descriptors(region), Width::W32, &[]);
            let length = builder.resize(length, builder.width(index));
            let condition = lane!(builder, ULe(length, index));
            let event = Event::DescriptorOutOfBounds { region, signed };
            let operands = DescriptorOutOfBounds {
                condition,
                index,
                length,
            };
            builder.effect(StmtKind::Event(event), &operands.values());
        }
        // A 64-bit index saturates, so that it cannot wrap around into the array.
        let index = lane!(builder, UMin(index, { u32::MAX }));
        let index = builder.resize(index, Width::W32);
        builder.value(StmtKind::Descriptor(region), Width::W32, &[index])
    }

    /// Works out where an access goes. A checked program reports the indices that leave their
    /// arrays.
    pub(crate) fn place(&mut self, pointer: &Pointer) -> Place {
        if self.is_kernel() {
            return self.physical_place(pointer);
        }
        let has_all_lengths = pointer.terms.iter().all(|term| term.length().is_some());
        let mut place = Place {
            guard: pointer.texel_exists.unwrap_or(self.builder.boolean(true)),
            index: self.builder.word(0),
            scale: pointer.common_stride(),
            offset: pointer.offset,
            guard_suffices: pointer.region.is_some() && has_all_lengths,
        };
        self.demand(pointer.allocation, Sink::Address);
        for term in &pointer.terms {
            self.demand(term.index, Sink::Address);
            if self.needs_own_check(pointer, term) {
                place.guard = self.checked_guard(pointer, term, &place);
            }
            let index = self.builder.resize(term.index, Width::W32);
            let steps = lane!(self.builder, Mul(index, { term.stride / place.scale }));
            place.index = lane!(self.builder, Add({ place.index }, steps));
        }
        // Pointer arithmetic may go below zero, and the constant offset bring it back. So they are
        // added at 32 bits, where that wraps around. Such a term counts bytes, so the scale is 1.
        let has_arithmetic = pointer
            .terms
            .first()
            .is_some_and(|term| term.array.is_none());
        if has_arithmetic && pointer.offset < OFFSET_LIMIT {
            place.index = lane!(self.builder, Add({ place.index }, { pointer.offset }));
            place.offset = 0;
        }
        place
    }

    /// Whether an index needs more than the check that every access makes against the end of its
    /// allocation.
    fn needs_own_check(&self, pointer: &Pointer, term: &Term) -> bool {
        let is_summed = pointer.terms.len() > 1 && term.array.is_some();
        let may_wrap_around = is_summed || self.builder.width(term.index) != Width::W32;
        // A checked program always tests a fixed length, so that its report can name the array.
        let has_own_end = term.array.is_some_and(|array| {
            array.length.is_some() && (self.options.checked || !array.is_whole)
        });
        may_wrap_around || has_own_end
    }

    /// The guard of `place`, which has the terms before `term`, and also that this is in bounds.
    fn checked_guard(&mut self, pointer: &Pointer, term: &Term, place: &Place) -> Value {
        let builder = &mut self.builder;
        let is_inside = match term.array {
            Some(array) => {
                let length = array.length.unwrap_or(OFFSET_LIMIT / term.stride.max(1));
                lane!(builder, ULt({ term.index }, length))
            }
            None => fits_in_word(builder, term.index),
        };
        if self.options.checked {
            let event = Event::IndexOutOfBounds {
                allocation: pointer.region.unwrap_or(0),
                signed: term.signed,
                array: term.array.map(|array| array.ty),
                scale: place.scale,
                offset: term.array.map_or(0, |array| array.offset),
            };
            let operands = IndexOutOfBounds {
                condition: lane!(builder, And({ place.guard }, Not(is_inside))),
                index: term.index,
                length: builder.word(term.length().unwrap_or(0)),
                base: place.index,
            };
            builder.effect(StmtKind::Event(event), &operands.values());
        }
        lane!(builder, And({ place.guard }, is_inside))
    }
}
