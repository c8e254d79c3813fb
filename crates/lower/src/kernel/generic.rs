//! The generic address space.
//!
//! A pointer that is cast to generic still knows its space, as long as it stays a [`Pointer`]. Once
//! it has been a value, its space is looked up by its allocation as the kernel runs, and an access
//! through it branches to code for each space. Where the allocation turns out to be a constant, the
//! look-up and the branches fold away.

use spirula_binary::{Id, Result};
use spirula_lanes::{Backing, Region, Space, Value, lane};
use spirula_spec::{MemorySemantics, StorageClass};

use crate::Lowering;
use crate::composite::select_by_index;
use crate::pointer::Pointer;

/// The spaces that a generic pointer may be in. A space's *number* is its index here.
const SPACES: [Space; 3] = [Space::Private, Space::Buffer, Space::Workgroup];

fn number_of(space: Space) -> Option<u32> {
    let index = SPACES.iter().position(|&listed| listed == space)?;
    Some(index as u32)
}

/// The space of a kernel's storage class, unless that is `Generic` or is not supported.
pub(super) fn space_of(class: StorageClass) -> Option<Space> {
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
    /// Lists the space of each region so far. All later regions that a pointer can reach are
    /// private, which is space 0.
    pub(super) fn fill_space_table(&mut self) {
        let entry = |region: &Region| {
            let space = match region.backing {
                Backing::Private(_) => Space::Private,
                Backing::Workgroup(_) => Space::Workgroup,
                _ => Space::Buffer,
            };
            number_of(space).unwrap_or(0).to_le_bytes()
        };
        let regions = self.builder.program().regions().iter();
        *self.table_mut(self.address_tables.spaces) = regions.flat_map(entry).collect();
    }

    fn space_number(&mut self, pointer: &Pointer) -> Value {
        if let Some(number) = number_of(pointer.space).filter(|_| !pointer.is_generic) {
            return self.builder.word(number);
        }
        let table = self.address_tables.spaces;
        let last_listed = (self.table_mut(table).len() / 4).saturating_sub(1) as u32;
        let listed = self.look_up(table, pointer.allocation);
        // A read past the table's end gives 0 too, but unlike this select it would not fold.
        let is_listed = lane!(self.builder, ULe({ pointer.allocation }, last_listed));
        lane!(self.builder, Select(is_listed, listed, 0))
    }

    /// Calls `each` with the pointer in its real space. For a generic pointer that is once for each
    /// space, under a branch that takes the lanes whose pointer is there.
    pub(crate) fn in_each_space(
        &mut self,
        pointer: &Pointer,
        each: &mut dyn FnMut(&mut Lowering<'m>, &Pointer) -> Result<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        if !pointer.is_generic {
            return each(self, pointer);
        }
        let actual = self.space_number(pointer);
        let done = self.builder.new_label();
        let mut widths = Vec::new();
        for (number, space) in (0u32..).zip(SPACES) {
            let next = self.builder.new_label();
            if SPACES.last() != Some(&space) {
                let is_elsewhere = lane!(self.builder, Ne(actual, number));
                self.builder.jump_if(is_elsewhere, next, &[]);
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

    /// `OpGenericCastToPtrExplicit`: the same address if it is in the storage class, or else null.
    pub(super) fn checked_cast(&mut self, id: Id, class: StorageClass) -> Result<Vec<Value>> {
        let pointer = self.pointer(id)?;
        let leaves = self.leaves(id)?;
        let wanted = space_of(class).and_then(number_of);
        let wanted = wanted.ok_or_else(|| self.ill_formed())?;
        let actual = self.space_number(&pointer);
        let fits = lane!(self.builder, Eq(actual, wanted));
        Ok(self.build_each([&leaves], |builder, [leaf]| {
            lane!(builder, Select(fits, leaf, 0))
        }))
    }

    /// `OpGenericPtrMemSemantics`: the bit of the memory semantics for a pointer's space.
    pub(super) fn space_semantics(&mut self, id: Id) -> Result<Value> {
        let pointer = self.pointer(id)?;
        let number = self.space_number(&pointer);
        let choices = SPACES.map(|space| match space {
            Space::Buffer => MemorySemantics::CrossWorkgroupMemory,
            Space::Workgroup => MemorySemantics::WorkgroupMemory,
            _ => MemorySemantics(0),
        });
        let choices = choices.map(|semantics| self.builder.word(semantics.0));
        Ok(select_by_index(
            &mut self.builder,
            number,
            &choices,
            choices[0],
        ))
    }
}
