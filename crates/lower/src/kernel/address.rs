//! Physical pointers: their arithmetic, their form as values, and the generic address space.
//!
//! A pointer is still an allocation and an offset. Any byte of the allocation may be reached from any other, so arrays
//! inside it have no bounds of their own. Offsets wrap at 32 bits; a checked program reports one that does.
//!
//! As a value, a 64-bit pointer is two words, of which the high one is the allocation. So when a variable or an `OpPhi`
//! only ever points into one allocation, the passes find it to be a constant. A 32-bit pointer has no room for that:
//! each allocation whose address is taken gets a run of pages, and two tables lead from one to the other.

use std::rc::Rc;
use std::sync::Arc;

use spirula_binary::{Id, Result, TypeId};
use spirula_ir::kernel::{Argument, ArgumentKind};
use spirula_ir::scalar::{Operation, Width};
use spirula_ir::{Shape, Type};
use spirula_spec::{MemorySemantics, Op, StorageClass};

use super::super::arithmetic::repack;
use super::super::pointer::{END, Place, Pointer, Term, greatest_common_divisor};
use super::super::{Lowered, Lowering, limits};
use spirula_lanes::{Access, Backing, Event, Sink, Space, StmtKind, Value, lane};
use spirula_lanes::{FIRST_BYTE, MARGIN};

const PAGE_BITS: u32 = 18;
const PAGES: usize = 1 << (32 - PAGE_BITS);
/// The pages that the arguments' buffers share evenly.
const BUFFER_PAGES: u64 = PAGES as u64 / 4 * 3;
/// A pointer with more terms than this has them summed.
const MAX_TERMS: usize = 3;

/// The spaces that a generic pointer may be in, by their numbers in [`Addresses::spaces`], and their semantics.
const SPACES: [(Space, MemorySemantics); 3] = [
    (Space::Private, MemorySemantics(0)),
    (Space::Buffer, MemorySemantics::CrossWorkgroupMemory),
    (Space::Workgroup, MemorySemantics::WorkgroupMemory),
];

/// The regions of a kernel's tables, each of which holds words.
#[derive(Default)]
pub(crate) struct Addresses {
    /// Each allocation's row in [`SPACES`].
    spaces: u32,
    /// With 32-bit addresses: each page's allocation, and each allocation's address.
    pages: Option<(u32, u32)>,
}

fn space_of(class: StorageClass) -> Option<Space> {
    match class {
        StorageClass::Function | StorageClass::Private | StorageClass::Input => {
            Some(Space::Private)
        }
        StorageClass::Workgroup => Some(Space::Workgroup),
        StorageClass::CrossWorkgroup => Some(Space::Buffer),
        StorageClass::UniformConstant => Some(Space::Constant),
        _ => None,
    }
}

impl<'m> Lowering<'m> {
    /// The width of `size_t`.
    pub(super) fn address_width(&self) -> Width {
        if self.addresses.pages.is_some() {
            Width::W32
        } else {
            Width::W64
        }
    }

    pub(super) fn plan_addresses(&mut self, arguments: &[Argument]) -> Result<()> {
        self.addresses.spaces = self.builder.new_region(Backing::Table(Vec::new()));
        self.kernel().buffer_limit = limits::BUFFER_BYTES;
        if self.module.pointer_width() == Some(Width::W32) {
            // The first page is null's.
            let tables = [vec![0; 4], Vec::new()]
                .map(|bytes| self.builder.new_region(Backing::Table(bytes)));
            let buffers = arguments
                .iter()
                .filter(|it| matches!(it.kind, ArgumentKind::Global | ArgumentKind::Constant));
            let room = (BUFFER_PAGES / buffers.count().max(1) as u64) << PAGE_BITS;
            self.kernel().buffer_limit = room
                .saturating_sub(2 * u64::from(MARGIN))
                .min(limits::BUFFER_BYTES);
            (self.addresses.pages, self.kernel().bases) = (Some(tables.into()), Some(Vec::new()));
        }
        Ok(())
    }

    fn table(&mut self, region: u32) -> &mut Vec<u8> {
        let Backing::Table(bytes) = &mut self.builder.region_mut(region).backing else {
            unreachable!("the lowering made it a table")
        };
        bytes
    }

    /// A word of a table, or 0 past its end.
    fn look_up(&mut self, table: u32, index: Value) -> Value {
        let operands = [self.builder.word(table), index, self.builder.boolean(true)];
        self.builder.value(
            StmtKind::Load(Access {
                scale: 4,
                ..Access::plain(Space::Constant)
            }),
            Width::W32,
            &operands,
        )
    }

    /// Notes the space of each region so far. All later ones that a pointer can reach are private.
    pub(super) fn list_spaces(&mut self) {
        let row = |region: &spirula_lanes::Region| match region.backing {
            Backing::Private(_) => 0u32,
            Backing::Workgroup(_) => 2,
            _ => 1,
        };
        *self.table(self.addresses.spaces) = self
            .builder
            .program()
            .regions()
            .iter()
            .flat_map(|it| row(it).to_le_bytes())
            .collect();
    }

    /// Notes that a pointer's allocation may be reached from a value, and with 32-bit addresses finds pages for it.
    pub(super) fn give_address(&mut self, pointer: &Pointer) {
        let Some(region) = pointer.region else { return };
        let buffer_limit = self.kernel().buffer_limit;
        let index = region as usize;
        let it = self.builder.region_mut(region);
        (it.escapes, it.written) = (true, it.written || pointer.space == Space::Buffer);
        let is_buffer = matches!(it.backing, Backing::Resource(_));
        let size = match (&it.backing, &it.layout) {
            (&Backing::Workgroup(size), _) => size.into(),
            (_, Some(layout)) if !is_buffer || layout.runtime_array().is_none() => {
                layout.size.into()
            }
            _ => buffer_limit,
        };
        let Some((owners, bases)) = self
            .addresses
            .pages
            .filter(|_| self.kernel().address(region) == 0)
        else {
            return;
        };
        let owners = self.table(owners);
        let pages = (size + 2 * u64::from(MARGIN)).div_ceil(1 << PAGE_BITS) as usize;
        let base = ((owners.len() / 4) << PAGE_BITS) as u32 | MARGIN;
        owners.extend(std::iter::repeat_n(region.to_le_bytes(), pages).flatten());
        owners.truncate(4 * (PAGES + 1));
        let bases = self.table(bases);
        bases.resize(bases.len().max(4 * index + 4), 0);
        bases[4 * index..][..4].copy_from_slice(&base.to_le_bytes());
        let known = self.kernel().bases.get_or_insert_default();
        known.resize(known.len().max(index + 1), 0);
        known[index] = base;
    }

    /// Tells `printf` where the strings are, once all have addresses.
    pub(super) fn finish_addresses(&mut self) -> Result<()> {
        if self
            .addresses
            .pages
            .is_some_and(|(owners, _)| self.table(owners).len() > 4 * PAGES)
        {
            return Err(self.over_limit(
                "the kernel's variables are over the limit of 32-bit addresses".into(),
            ));
        }
        let program = self.builder.program();
        let Some(kernel) = program.kernel().filter(|_| !program.formats().is_empty()) else {
            return Ok(());
        };
        let strings = program
            .regions()
            .iter()
            .zip(0..)
            .filter_map(|(region, allocation)| match &region.backing {
                Backing::Table(bytes) if region.escapes => Some(spirula_lanes::ConstantBytes {
                    address: kernel.address(allocation),
                    bytes: bytes.clone(),
                }),
                _ => None,
            });
        let strings = Arc::from_iter(strings);
        self.builder
            .formats_mut()
            .iter_mut()
            .for_each(|format| format.strings = Some(Arc::clone(&strings)));
        Ok(())
    }

    /// A pointer's terms, summed at `width` in steps of `scale` bytes.
    fn sum_of_terms(&mut self, pointer: &Pointer, width: Width, scale: u32) -> Value {
        let zero = self.builder.constant(width, 0);
        pointer.terms.iter().fold(zero, |sum, term| {
            let index = self
                .builder
                .compute(Operation::SResize, width, &[term.index]);
            lane!(self.builder, Add(sum, Mul(index, { term.stride / scale })))
        })
    }

    /// The bytes from the start of its allocation, at `width` but for a 32-bit pointer's wrapping.
    fn distance(&mut self, pointer: &Pointer, width: Width) -> Value {
        let terms = self.sum_of_terms(pointer, width.min(self.address_width()), 1);
        let bytes = lane!(self.builder, Add(terms, { pointer.offset }));
        self.builder.compute(Operation::SResize, width, &[bytes])
    }

    /// The step that all of a pointer's terms are multiples of. A 32-bit pointer wraps in bytes, not in steps.
    fn scale(&self, pointer: &Pointer) -> u32 {
        let common = pointer
            .terms
            .iter()
            .fold(0, |scale, term| greatest_common_divisor(term.stride, scale));
        if self.address_width() == Width::W32 {
            1
        } else {
            common.max(1)
        }
    }

    /// The pointer that is a signed number of strides further on.
    pub(super) fn stepped(&mut self, pointer: &Pointer, index: Value, stride: u32) -> Pointer {
        let mut pointer = Pointer {
            is_whole: false,
            ..pointer.clone()
        };
        let width = self.builder.width(index);
        let steps = self
            .builder
            .as_constant(index)
            .map(|bits| i128::from(width.signed(bits)));
        let offset = steps.and_then(|steps| {
            u32::try_from(steps * i128::from(stride) + i128::from(pointer.offset)).ok()
        });
        if let Some(offset) = offset.filter(|&offset| offset < END) {
            return Pointer { offset, ..pointer };
        }
        pointer.terms.push(Term::free(index, stride));
        if pointer.terms.len() > MAX_TERMS {
            let scale = self.scale(&pointer);
            pointer.terms = [Term::free(
                self.sum_of_terms(&pointer, self.address_width(), scale),
                scale,
            )][..]
                .into();
        }
        pointer
    }

    pub(crate) fn physical_place(&mut self, pointer: &Pointer) -> Place {
        let scale = self.scale(pointer);
        let mut guard = self.builder.boolean(true);
        if self.options.checked {
            let bytes = self.distance(pointer, Width::W64);
            self.demand(pointer.allocation, Sink::Address);
            self.demand(bytes, Sink::Address);
            guard = lane!(self.builder, ULt(bytes, END));
            let event = Event::IndexOutOfBounds {
                allocation: 0,
                signed: true,
                array: None,
                scale: 1,
                offset: 0,
            };
            let args = spirula_lanes::operands::IndexOutOfBounds {
                condition: lane!(self.builder, Not(guard)),
                index: bytes,
                length: self.builder.word(0),
                base: pointer.allocation,
            }
            .values();
            self.builder.effect(StmtKind::Event(event), &args);
        }
        let mut index = self.sum_of_terms(pointer, Width::W32, scale);
        let mut offset = pointer.offset;
        if !pointer.terms.is_empty() {
            // The terms may be below zero, and the offset bring them back.
            (index, offset) = (
                lane!(self.builder, Add(index, { offset / scale })),
                offset % scale,
            );
        }
        Place {
            index,
            scale,
            offset,
            guard,
            is_guarded: false,
        }
    }

    /// A pointer as the leaves of a value.
    pub(crate) fn physical_address(&mut self, pointer: &Pointer) -> Vec<Value> {
        self.give_address(pointer);
        let offset = self.distance(pointer, Width::W32);
        if let Some((_, bases)) = self.addresses.pages {
            return vec![lane!(
                self.builder,
                Add({ self.look_up(bases, pointer.allocation) }, offset)
            )];
        }
        let mut low = lane!(self.builder, Add(offset, FIRST_BYTE));
        if self.options.checked {
            // One that has wrapped is put where any access through it is reported.
            let bytes = self.distance(pointer, Width::W64);
            low = lane!(
                self.builder,
                Select(ULt(Add(bytes, FIRST_BYTE), { 1u64 << 32 }), low, 0)
            );
        }
        vec![low, pointer.allocation]
    }

    /// The pointer of a type that some leaves stand for.
    pub(crate) fn physical_pointer(&mut self, leaves: &[Value], ty: TypeId) -> Result<Pointer> {
        let Type::Pointer {
            class,
            pointee: Some(pointee),
        } = self.module.ty(ty)
        else {
            return Err(self.ill_formed());
        };
        let (allocation, offset) = match (leaves, self.addresses.pages) {
            (&[low, high], None) => (high, lane!(self.builder, Sub(low, FIRST_BYTE))),
            (&[address], Some((owners, bases))) => {
                let page = lane!(self.builder, Shr(address, PAGE_BITS));
                let allocation = self.look_up(owners, page);
                (
                    allocation,
                    lane!(
                        self.builder,
                        Sub(address, { self.look_up(bases, allocation) })
                    ),
                )
            }
            _ => return Err(self.ill_formed()),
        };
        let space = space_of(class);
        if space.is_none() && class != StorageClass::Generic {
            return Err(self.unsupported(format!("a pointer to {class} storage")));
        }
        let mut pointer = Self::new_pointer(
            space.unwrap_or(Space::Buffer),
            allocation,
            self.layouts.of(pointee)?,
        );
        pointer.is_generic = space.is_none();
        Ok(self.stepped(&pointer, offset, 1))
    }

    /// The same place, as a pointer of another type.
    pub(super) fn retyped(&mut self, pointer: &Pointer, ty: TypeId) -> Result<Pointer> {
        let Type::Pointer {
            class,
            pointee: Some(pointee),
        } = self.module.ty(ty)
        else {
            return Err(self.ill_formed());
        };
        let mut pointer = Pointer {
            layout: self.layouts.of(pointee)?,
            is_whole: false,
            ..pointer.clone()
        };
        if let Some(space) =
            space_of(class).filter(|&space| pointer.is_generic || space != pointer.space)
        {
            self.give_address(&pointer);
            (pointer.space, pointer.is_generic, pointer.region) = (space, false, None);
        }
        Ok(pointer)
    }

    /// A pointer's row in [`SPACES`].
    fn space_number(&mut self, pointer: &Pointer) -> Value {
        match SPACES
            .iter()
            .position(|row| row.0 == pointer.space)
            .filter(|_| !pointer.is_generic)
        {
            Some(row) => self.builder.word(row as u32),
            None => {
                // This folds for any constant, as a read past the table's end would not.
                let last = (self.table(self.addresses.spaces).len() / 4).saturating_sub(1) as u32;
                let listed = self.look_up(self.addresses.spaces, pointer.allocation);
                lane!(
                    self.builder,
                    Select(ULe({ pointer.allocation }, last), listed, 0)
                )
            }
        }
    }

    /// Does something with a generic pointer once for each space, for the lanes whose pointer is in that.
    pub(crate) fn in_each_space(
        &mut self,
        pointer: &Pointer,
        each: &mut dyn FnMut(&mut Lowering<'m>, &Pointer) -> Result<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        let number = self.space_number(pointer);
        let done = self.builder.new_label();
        let mut widths = Vec::new();
        for (row, (space, _)) in (0..).zip(SPACES) {
            let next = self.builder.new_label();
            if row + 1 < SPACES.len() as u32 {
                let elsewhere = lane!(self.builder, Ne(number, row));
                self.builder.jump_if(elsewhere, next, &[]);
            }
            let results = each(
                self,
                &Pointer {
                    space,
                    is_generic: false,
                    ..pointer.clone()
                },
            )?;
            widths = results
                .iter()
                .map(|&result| self.builder.width(result))
                .collect();
            self.builder.jump(done, &results);
            self.builder.place(next, &[]);
        }
        Ok(self.builder.place(done, &widths).into_vec())
    }

    /// A pointer, as an integer of the address's width.
    pub(super) fn address_bits(&mut self, id: Id) -> Result<Value> {
        let leaves = self.operands(&[id.get()])?;
        let width = self.address_width();
        Ok(repack(&mut self.builder, &leaves[0], width)[0])
    }

    fn is_pointer(&self, ty: TypeId) -> bool {
        matches!(self.module.ty(ty), Type::Pointer { .. })
    }

    /// An instruction on a kernel's pointers, whose operands are `words`; `None` if it is something else.
    pub(crate) fn pointer_operation(&mut self, op: Op, words: &[u32]) -> Result<Option<Lowered>> {
        let Some(ty) = self.current().result_type() else {
            return Ok(None);
        };
        let Some(first) = words.first().and_then(|&word| Id::new(word)) else {
            return Ok(None);
        };
        Ok(Some(match (op, &words[1..]) {
            (Op::AccessChain | Op::InBoundsAccessChain, indexes) => {
                self.physical_chain(first, None, indexes)?
            }
            (Op::PtrAccessChain | Op::InBoundsPtrAccessChain, [element, indexes @ ..]) => {
                self.physical_chain(first, Some(*element), indexes)?
            }
            (Op::Bitcast | Op::PtrCastToGeneric | Op::GenericCastToPtr, _)
                if self.is_pointer(ty) =>
            {
                match self.value(first)? {
                    Lowered::Pointer(pointer) => self.retyped(&pointer, ty)?.into(),
                    Lowered::Leaves(leaves) if !leaves.is_empty() => {
                        repack(&mut self.builder, &leaves, Width::W32).into()
                    }
                    Lowered::Leaves(_) => return Err(self.ill_formed()),
                }
            }
            (Op::GenericCastToPtrExplicit, &[class]) => {
                let pointer = self.pointer(first)?;
                let leaves = self.leaves(first)?;
                let row = SPACES
                    .iter()
                    .position(|row| Some(row.0) == space_of(StorageClass(class)));
                let row = row.ok_or_else(|| self.ill_formed())? as u32;
                let fits = lane!(self.builder, Eq({ self.space_number(&pointer) }, row));
                self.map([&leaves], |this, [leaf]| {
                    lane!(this.builder, Select(fits, leaf, 0))
                })
                .into()
            }
            (Op::GenericPtrMemSemantics, _) => {
                let pointer = self.pointer(first)?;
                let number = self.space_number(&pointer);
                let none = self.builder.word(0);
                let pick = |bits, (row, (_, it)): (u32, (_, MemorySemantics))| {
                    lane!(self.builder, Select(Eq(number, row), { it.0 }, bits))
                };
                vec![(0..).zip(SPACES).fold(none, pick)].into()
            }
            (Op::ConvertPtrToU, _) => {
                let bits = self.address_bits(first)?;
                let (to, _) = self.result_shape()?;
                vec![self.builder.resize(bits, to)].into()
            }
            (Op::ConvertUToPtr, _) => {
                let bits = self.scalar(first)?;
                let width = self.address_width();
                let bits = self.builder.resize(bits, width);
                repack(&mut self.builder, &[bits], Width::W32).into()
            }
            (Op::PtrEqual | Op::PtrNotEqual | Op::PtrDiff, &[second]) => {
                let left = self.address_bits(first)?;
                let right = self.address_bits(self.id(second)?)?;
                vec![self.compare_addresses(op, first, left, right)?].into()
            }
            (Op::SizeOf, _) => {
                let size = self.pointer(first)?.layout.size;
                vec![self.builder.word(size)].into()
            }
            _ => return Ok(None),
        }))
    }

    fn physical_chain(
        &mut self,
        base: Id,
        element: Option<u32>,
        indexes: &[u32],
    ) -> Result<Lowered> {
        let mut pointer = Rc::unwrap_or_clone(self.pointer(base)?);
        // Arithmetic on null is how compilers make a pointer from an integer, and how `offsetof` is spelled.
        let is_null = self.constants.bits(base) == Some(0);
        if is_null {
            (pointer.terms, pointer.offset) = Default::default();
        }
        if let Some(element) = element {
            let index = self.scalar(self.id(element)?)?;
            pointer = self.stepped(&pointer, index, pointer.layout.size);
        }
        for &word in indexes {
            let index = self.scalar(self.id(word)?)?;
            let layout = pointer.layout.clone();
            let member = self
                .builder
                .as_constant(index)
                .and_then(|bits| layout.part(bits.try_into().ok()?));
            let (index, stride, part) = match (&layout.shape, member) {
                (
                    Shape::Sequence {
                        element, stride, ..
                    },
                    _,
                ) => (index, *stride, element),
                (_, Some((offset, member))) => (self.builder.word(offset), 1, member),
                _ => return Err(self.invalid("has an index that selects nothing")),
            };
            pointer = Pointer {
                layout: part.clone(),
                ..self.stepped(&pointer, index, stride)
            };
        }
        if !is_null {
            return Ok(pointer.into());
        }
        let bytes = self.distance(&pointer, self.address_width());
        Ok(repack(&mut self.builder, &[bytes], Width::W32).into())
    }
}
