//! Arithmetic on a kernel's pointers, and their casts.
//!
//! A physical pointer is still an allocation and an offset. But any byte of the allocation may be
//! reached from any other, so the arrays inside it have no bounds of their own. Offsets wrap around
//! at 32 bits, and a checked program reports one that does.

use std::rc::Rc;

use smallvec::smallvec;
use spirula_binary::{Id, Result, TypeId};
use spirula_ir::scalar::{Operation, Width};
use spirula_ir::{Shape, Type};
use spirula_lanes::operands::IndexOutOfBounds;
use spirula_lanes::{Event, Sink, StmtKind, Value, lane};
use spirula_spec::{Op, StorageClass};

use super::generic::space_of;
use crate::chain::Place;
use crate::integer::repack;
use crate::pointer::{OFFSET_LIMIT, Pointer, Term};
use crate::{Lowered, Lowering};

/// A pointer with more terms than this has them summed into one.
const MAX_TERMS: usize = 3;

impl Lowering<'_> {
    /// An instruction on pointers, whose operands are `words`; `None` if `op` is something else.
    pub(crate) fn pointer_operation(&mut self, op: Op, words: &[u32]) -> Result<Option<Lowered>> {
        let Some(ty) = self.current().result_type() else {
            return Ok(None);
        };
        let Some(first) = words.first().and_then(|&word| Id::new(word)) else {
            return Ok(None);
        };
        let leaves = match (op, &words[1..]) {
            (Op::AccessChain | Op::InBoundsAccessChain, indexes) => {
                return self.physical_chain(first, None, indexes).map(Some);
            }
            (Op::PtrAccessChain | Op::InBoundsPtrAccessChain, [element, indexes @ ..]) => {
                return self
                    .physical_chain(first, Some(*element), indexes)
                    .map(Some);
            }
            (Op::Bitcast | Op::PtrCastToGeneric | Op::GenericCastToPtr, _)
                if matches!(self.module.ty(ty), Type::Pointer { .. }) =>
            {
                match self.value(first)? {
                    Lowered::Pointer(pointer) => {
                        return Ok(Some(self.cast_pointer(&pointer, ty)?.into()));
                    }
                    Lowered::Leaves(leaves) if leaves.is_empty() => return Err(self.ill_formed()),
                    Lowered::Leaves(leaves) => repack(&mut self.builder, &leaves, Width::W32),
                }
            }
            (Op::GenericCastToPtrExplicit, &[class]) => {
                self.checked_cast(first, StorageClass(class))?
            }
            (Op::GenericPtrMemSemantics, _) => vec![self.space_semantics(first)?],
            (Op::ConvertPtrToU, _) => {
                let bits = self.address_bits(first)?;
                let to = self.result_width()?;
                vec![self.builder.resize(bits, to)]
            }
            (Op::ConvertUToPtr, _) => {
                let bits = self.scalar(first)?;
                let bits = self.builder.resize(bits, self.address_width());
                repack(&mut self.builder, &[bits], Width::W32)
            }
            (Op::PtrEqual | Op::PtrNotEqual | Op::PtrDiff, &[second]) => {
                let left = self.address_bits(first)?;
                let right = self.address_bits(self.id(second)?)?;
                vec![self.compare_addresses(op, first, left, right)?]
            }
            (Op::SizeOf, _) => {
                let size = self.pointer(first)?.layout.size;
                vec![self.builder.word(size)]
            }
            _ => return Ok(None),
        };
        Ok(Some(leaves.into()))
    }

    /// `element` is the first index of `OpPtrAccessChain`, which steps over whole objects.
    fn physical_chain(
        &mut self,
        base: Id,
        element: Option<u32>,
        indexes: &[u32],
    ) -> Result<Lowered> {
        let mut pointer = Rc::unwrap_or_clone(self.pointer(base)?);
        // Arithmetic on null is how compilers make a pointer from an integer, and how they spell
        // `offsetof`. The resulting address is then just the offset.
        let is_null = self.constants.bits(base) == Some(0);
        if is_null {
            pointer.terms.clear();
            pointer.offset = 0;
        }
        if let Some(element) = element {
            let index = self.scalar(self.id(element)?)?;
            pointer = self.offset_pointer(&pointer, index, pointer.layout.size);
        }
        for &word in indexes {
            let index = self.scalar(self.id(word)?)?;
            pointer = self.physical_part(&pointer, index)?;
        }
        if !is_null {
            return Ok(pointer.into());
        }
        let address = self.physical_offset(&pointer, self.address_width());
        Ok(repack(&mut self.builder, &[address], Width::W32).into())
    }

    /// The element or the member with an index.
    fn physical_part(&mut self, whole: &Pointer, index: Value) -> Result<Pointer> {
        if let Shape::Sequence {
            element, stride, ..
        } = &whole.layout.shape
        {
            return Ok(Pointer {
                layout: element.clone(),
                ..self.offset_pointer(whole, index, *stride)
            });
        }
        let number = self
            .builder
            .as_constant(index)
            .and_then(|bits| bits.try_into().ok());
        let Some((offset, member)) = number.and_then(|number| whole.layout.part(number)) else {
            return Err(self.invalid("has an index that selects nothing"));
        };
        let offset = self.builder.word(offset);
        Ok(Pointer {
            layout: member.clone(),
            ..self.offset_pointer(whole, offset, 1)
        })
    }

    /// The same place, as a pointer of another type.
    pub(super) fn cast_pointer(&mut self, pointer: &Pointer, ty: TypeId) -> Result<Pointer> {
        let (class, pointee) = self.pointer_type(ty)?;
        let mut cast = Pointer {
            layout: self.layouts.of(pointee)?,
            is_whole: false,
            ..pointer.clone()
        };
        if let Some(space) = space_of(class)
            && (cast.is_generic || space != cast.space)
        {
            // The cast may be wrong, so nothing is taken to be known of the region any more.
            self.assign_address(&cast);
            cast.space = space;
            cast.is_generic = false;
            cast.region = None;
        }
        Ok(cast)
    }

    /// The pointer that is a signed number of strides further on.
    pub(super) fn offset_pointer(
        &mut self,
        pointer: &Pointer,
        index: Value,
        stride: u32,
    ) -> Pointer {
        let mut pointer = Pointer {
            is_whole: false,
            ..pointer.clone()
        };
        if let Some(bits) = self.builder.as_constant(index) {
            let steps = i128::from(self.builder.width(index).signed(bits));
            let offset = steps * i128::from(stride) + i128::from(pointer.offset);
            if let Ok(offset @ ..OFFSET_LIMIT) = u32::try_from(offset) {
                return Pointer { offset, ..pointer };
            }
        }
        pointer.terms.push(Term::unbounded(index, stride));
        if pointer.terms.len() > MAX_TERMS {
            let scale = self.physical_scale(&pointer);
            let sum = self.sum_of_terms(&pointer, self.address_width(), scale);
            pointer.terms = smallvec![Term::unbounded(sum, scale)];
        }
        pointer
    }

    /// The bytes that the sum of a pointer's terms counts in.
    fn physical_scale(&self, pointer: &Pointer) -> u32 {
        // A 32-bit pointer must wrap around at 2^32 bytes, and not at 2^32 steps.
        if self.address_width() == Width::W32 {
            1
        } else {
            pointer.common_stride()
        }
    }

    /// A pointer's terms, summed at `width` in steps of `scale` bytes.
    fn sum_of_terms(&mut self, pointer: &Pointer, width: Width, scale: u32) -> Value {
        let builder = &mut self.builder;
        let mut sum = builder.constant(width, 0);
        for term in &pointer.terms {
            let index = builder.compute(Operation::SResize, width, &[term.index]);
            sum = lane!(builder, Add(sum, Mul(index, { term.stride / scale })));
        }
        sum
    }

    /// The signed bytes from the start of a pointer's allocation, at `width`. With 32-bit addresses
    /// the sum wraps around at 32 bits, whatever `width` is.
    pub(super) fn physical_offset(&mut self, pointer: &Pointer, width: Width) -> Value {
        let terms = self.sum_of_terms(pointer, width.min(self.address_width()), 1);
        let bytes = lane!(self.builder, Add(terms, { pointer.offset }));
        self.builder.compute(Operation::SResize, width, &[bytes])
    }

    /// Works out where an access goes.
    pub(crate) fn physical_place(&mut self, pointer: &Pointer) -> Place {
        let guard = if self.options.checked {
            self.check_offset(pointer)
        } else {
            self.builder.boolean(true)
        };
        let scale = self.physical_scale(pointer);
        let mut index = self.sum_of_terms(pointer, Width::W32, scale);
        let mut offset = pointer.offset;
        if !pointer.terms.is_empty() {
            // The terms may be below zero, and the constant offset bring them back. So they are
            // added at 32 bits, where that wraps around.
            index = lane!(self.builder, Add(index, { offset / scale }));
            offset %= scale;
        }
        Place {
            index,
            scale,
            offset,
            guard,
            guard_suffices: false,
        }
    }

    /// Reports an offset that no allocation has, and returns whether it is any other.
    fn check_offset(&mut self, pointer: &Pointer) -> Value {
        let bytes = self.physical_offset(pointer, Width::W64);
        self.demand(pointer.allocation, Sink::Address);
        self.demand(bytes, Sink::Address);
        let builder = &mut self.builder;
        let is_possible = lane!(builder, ULt(bytes, OFFSET_LIMIT));
        let event = Event::IndexOutOfBounds {
            allocation: 0,
            signed: true,
            array: None,
            scale: 1,
            offset: 0,
        };
        let operands = IndexOutOfBounds {
            condition: lane!(builder, Not(is_possible)),
            index: bytes,
            length: builder.word(0),
            base: pointer.allocation,
        };
        builder.effect(StmtKind::Event(event), &operands.values());
        is_possible
    }
}
