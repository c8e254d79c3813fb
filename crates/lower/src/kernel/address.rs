//! A kernel's pointers as values, which the kernel may store, compare and convert to integers.
//!
//! A 64-bit address is two leaves, of which the high word is the allocation. So when a variable or
//! an `OpPhi` only ever points into one allocation, the passes find that word to be a constant.
//!
//! A 32-bit address has no room for that. Each allocation whose address is taken gets a run of
//! pages, and two tables lead from a page to its allocation and back.

use std::sync::Arc;

use spirula_binary::{Id, Result, TypeId};
use spirula_ir::kernel::{Argument, ArgumentKind};
use spirula_ir::scalar::Width;
use spirula_lanes::operands::Address;
use spirula_lanes::{
    Access, Backing, ConstantBytes, FIRST_BYTE, MARGIN, Space, Value, lane, limits,
};
use spirula_spec::StorageClass;

use super::generic::space_of;
use crate::Lowering;
use crate::integer::repack;
use crate::pointer::{Pointer, fits_in_word};

const PAGE_BITS: u32 = 18;
const PAGES: usize = 1 << (32 - PAGE_BITS);
/// The pages that the arguments' buffers share evenly.
const BUFFER_PAGES: u64 = PAGES as u64 / 4 * 3;

/// The regions of the tables that a kernel's code looks addresses up in. Each holds 32-bit words.
#[derive(Default)]
pub(crate) struct AddressTables {
    /// For each allocation, the number of its space. See `generic.rs`.
    pub(super) spaces: u32,
    /// Only with 32-bit addresses.
    pages: Option<PageTables>,
}

#[derive(Clone, Copy)]
struct PageTables {
    /// For each page, its allocation.
    owners: u32,
    /// For each allocation, its address.
    bases: u32,
}

impl Lowering<'_> {
    /// The width of `size_t`.
    pub(super) fn address_width(&self) -> Width {
        if self.address_tables.pages.is_some() {
            Width::W32
        } else {
            Width::W64
        }
    }

    /// Makes the tables, and decides how large each argument's buffer may be.
    pub(super) fn plan_addresses(&mut self, arguments: &[Argument]) {
        let builder = &mut self.builder;
        self.address_tables.spaces = builder.new_region(Backing::Table(Vec::new()));
        builder.kernel_mut().buffer_limit = limits::BUFFER_BYTES;
        if self.module.pointer_width() != Some(Width::W32) {
            return;
        }
        self.address_tables.pages = Some(PageTables {
            // The first page belongs to the null allocation.
            owners: builder.new_region(Backing::Table(vec![0; 4])),
            bases: builder.new_region(Backing::Table(Vec::new())),
        });
        let is_buffer = |argument: &&Argument| {
            matches!(argument.kind, ArgumentKind::Global | ArgumentKind::Constant)
        };
        let buffer_count = arguments.iter().filter(is_buffer).count().max(1);
        let bytes_each = (BUFFER_PAGES / buffer_count as u64) << PAGE_BITS;
        let kernel = builder.kernel_mut();
        kernel.buffer_limit = bytes_each
            .saturating_sub(2 * u64::from(MARGIN))
            .min(limits::BUFFER_BYTES);
        kernel.bases = Some(Vec::new());
    }

    /// The bytes of one of the [`AddressTables`].
    pub(super) fn table_mut(&mut self, region: u32) -> &mut Vec<u8> {
        let Backing::Table(bytes) = &mut self.builder.region_mut(region).backing else {
            unreachable!("the lowering made it a table")
        };
        bytes
    }

    /// A word of a table, or 0 past its end.
    pub(super) fn look_up(&mut self, table: u32, index: Value) -> Value {
        let builder = &mut self.builder;
        let address = Address {
            allocation: builder.word(table),
            index,
            guard: builder.boolean(true),
        };
        let access = Access {
            scale: 4,
            ..Access::plain(Space::Constant)
        };
        builder.load(access, address, Width::W32)
    }

    /// Notes that a pointer's allocation may be reached from a value. With 32-bit addresses, also
    /// gives it pages if it has none.
    pub(super) fn assign_address(&mut self, pointer: &Pointer) {
        self.mark_escaped(pointer);
        let Some(allocation) = pointer.region else {
            return;
        };
        let Some(tables) = self.address_tables.pages else {
            return;
        };
        if self.builder.kernel_mut().address(allocation) != 0 {
            return;
        }
        let bytes = self.greatest_size(allocation) + 2 * u64::from(MARGIN);
        let page_count = bytes.div_ceil(1 << PAGE_BITS) as usize;
        let owners = self.table_mut(tables.owners);
        let base = ((owners.len() / 4) << PAGE_BITS) as u32 | MARGIN;
        owners.extend(std::iter::repeat_n(allocation.to_le_bytes(), page_count).flatten());
        // One page too many is enough for `finish_addresses` to refuse the kernel.
        owners.truncate(4 * (PAGES + 1));

        let index = allocation as usize;
        let bases = self.table_mut(tables.bases);
        bases.resize(bases.len().max(4 * index + 4), 0);
        bases[4 * index..][..4].copy_from_slice(&base.to_le_bytes());
        let bases_for_host = self.builder.kernel_mut().bases.get_or_insert_default();
        bases_for_host.resize(bases_for_host.len().max(index + 1), 0);
        bases_for_host[index] = base;
    }

    /// The most bytes that an allocation may have when the kernel runs.
    fn greatest_size(&mut self, allocation: u32) -> u64 {
        let buffer_limit = self.builder.kernel_mut().buffer_limit;
        let region = &self.builder.program().regions()[allocation as usize];
        match (&region.backing, &region.layout) {
            (&Backing::Workgroup(size), _) => size.into(),
            (Backing::Resource(_), Some(layout)) if layout.runtime_array().is_some() => {
                buffer_limit
            }
            (_, Some(layout)) => layout.size.into(),
            (_, None) => buffer_limit,
        }
    }

    /// Once all addresses are assigned, checks that they fit, and tells `printf` where its strings
    /// may be.
    pub(super) fn finish_addresses(&mut self) -> Result<()> {
        if let Some(tables) = self.address_tables.pages
            && self.table_mut(tables.owners).len() > 4 * PAGES
        {
            let message = "the kernel's variables are over the limit of 32-bit addresses";
            return Err(self.over_limit(message.into()));
        }
        let program = self.builder.program();
        let Some(kernel) = program.kernel().filter(|_| !program.formats().is_empty()) else {
            return Ok(());
        };
        let mut strings = Vec::new();
        for (allocation, region) in (0..).zip(program.regions()) {
            if let Backing::Table(bytes) = &region.backing
                && region.escapes
            {
                strings.push(ConstantBytes {
                    address: kernel.address(allocation),
                    bytes: bytes.clone(),
                });
            }
        }
        let strings: Arc<[ConstantBytes]> = strings.into();
        for format in self.builder.formats_mut() {
            format.strings = Some(strings.clone());
        }
        Ok(())
    }

    /// A pointer as the leaves of a value.
    pub(crate) fn physical_address(&mut self, pointer: &Pointer) -> Vec<Value> {
        self.assign_address(pointer);
        let offset = self.physical_offset(pointer, Width::W32);
        if let Some(tables) = self.address_tables.pages {
            let base = self.look_up(tables.bases, pointer.allocation);
            return vec![lane!(self.builder, Add(base, offset))];
        }
        let mut low_word = lane!(self.builder, Add(offset, FIRST_BYTE));
        if self.options.checked {
            // An offset that has wrapped around is put where any access through it is reported.
            let full_offset = self.physical_offset(pointer, Width::W64);
            let fits = fits_in_word(&mut self.builder, full_offset);
            low_word = lane!(self.builder, Select(fits, low_word, 0));
        }
        vec![low_word, pointer.allocation]
    }

    /// The pointer of some type that these leaves stand for.
    pub(crate) fn physical_pointer(&mut self, leaves: &[Value], ty: TypeId) -> Result<Pointer> {
        let (class, pointee) = self.pointer_type(ty)?;
        let (allocation, offset) = match (leaves, self.address_tables.pages) {
            (&[low_word, high_word], None) => {
                (high_word, lane!(self.builder, Sub(low_word, FIRST_BYTE)))
            }
            (&[address], Some(tables)) => {
                let page = lane!(self.builder, Shr(address, PAGE_BITS));
                let allocation = self.look_up(tables.owners, page);
                let base = self.look_up(tables.bases, allocation);
                (allocation, lane!(self.builder, Sub(address, base)))
            }
            _ => return Err(self.ill_formed()),
        };
        let space = space_of(class);
        if space.is_none() && class != StorageClass::Generic {
            return Err(self.unsupported(format!("a pointer to {class} storage")));
        }
        let start = Pointer {
            is_generic: space.is_none(),
            ..Pointer::new(
                space.unwrap_or(Space::Buffer),
                allocation,
                self.layouts.of(pointee)?,
            )
        };
        Ok(self.offset_pointer(&start, offset, 1))
    }

    /// A pointer as one integer of the address's width.
    pub(super) fn address_bits(&mut self, id: Id) -> Result<Value> {
        let operands = self.operands(&[id.get()])?;
        let width = self.address_width();
        Ok(repack(&mut self.builder, &operands[0], width)[0])
    }
}
