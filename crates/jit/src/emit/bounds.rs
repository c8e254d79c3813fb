//! Finds the bytes of an allocation, and tests whether an access is inside them.
//!
//! An access reaches the bytes from `index * scale + offset`. No allocation has more than 2^31
//! bytes, so once an index has passed its test, that product fits in 32 bits.

use spirula_lanes::{Access, Backing, Space, Stmt, StmtKind, Value};
use spirula_runtime::{SEGMENT_LEN, array_segments};

use super::Emitter;
use crate::environment;
use crate::ir::{Element, IrValue, LONG, WORD};

/// The most bytes in an allocation.
const MAX_SIZE: u64 = 1 << 31;

/// The bytes of a [`spirula_runtime::Extent`], and of a reference to a table of them.
const ENTRY_BYTES: u64 = size_of::<spirula_runtime::Extent>() as u64;
// Where the fields of an extent are.
const START_FIELD: u64 = 0;
const SIZE_FIELD: u64 = 8;
const WRITABLE_SIZE_FIELD: u64 = 12;
// Where the fields of a table reference are.
const TABLE_FIELD: u64 = 0;
const LAST_INDEX_FIELD: u64 = 8;

/// What an access does. A read-only allocation has no bytes for a write.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Direction {
    Read,
    Write,
}

/// The bytes of an allocation. Both values are vectors if that differs from lane to lane.
pub(super) struct Extent {
    /// The address of its first byte, or for private memory that byte's number.
    pub start: IrValue,
    pub size: IrValue,
    /// Its size, if the program fixes that.
    pub fixed_size: Option<u32>,
}

/// Where an access goes, for one lane or for each.
pub(super) struct Addresses {
    pub pointers: IrValue,
    /// Whether the access is in bounds, and its lane takes part.
    pub valid: IrValue,
}

impl Emitter<'_> {
    pub(super) fn extent(
        &mut self,
        space: Space,
        allocation: Value,
        direction: Direction,
    ) -> Extent {
        let program = self.facts.program;
        // Outside the device's address space, a constant allocation is a region.
        let region = program
            .constant(allocation)
            .filter(|_| space != Space::Device);
        let region = region.map(|region| region as usize);
        let backing =
            region.and_then(|region| Some((region, &program.regions().get(region)?.backing)));
        let mut fixed_size = None;
        let entry = match (backing, space) {
            (Some((region, &Backing::Private(size))), Space::Private)
            | (Some((region, &Backing::Workgroup(size))), Space::Workgroup) => {
                let start = LONG.scalar().int(self.facts.placement.start(region).into());
                return Extent {
                    start: self.resolve_start(space, start),
                    size: WORD.scalar().int(size.into()),
                    fixed_size: Some(size),
                };
            }
            (Some((region, backing)), Space::Buffer | Space::Constant) => {
                if let Backing::Table(bytes) = backing
                    && matches!(direction, Direction::Read)
                {
                    fixed_size = Some(bytes.len() as u32);
                }
                let word = environment::region_extent(program, region);
                self.ir.offset(&self.environment, word * LONG.bytes())
            }
            _ => self.look_up_extent(space, allocation),
        };
        let start_type = match space {
            Space::Private | Space::Workgroup => LONG,
            _ => Element::Pointer,
        };
        let size_field = match direction {
            Direction::Read => SIZE_FIELD,
            Direction::Write => WRITABLE_SIZE_FIELD,
        };
        let start = self.load_field(&entry, START_FIELD, start_type);
        let size = self.load_field(&entry, size_field, WORD);
        Extent {
            start: self.resolve_start(space, start),
            size,
            fixed_size,
        }
    }

    /// Makes an address of a start in workgroup memory, and leaves any other as it is.
    fn resolve_start(&mut self, space: Space, start: IrValue) -> IrValue {
        if space == Space::Workgroup {
            self.ir.offset(&self.shared, &start)
        } else {
            start
        }
    }

    /// The address of the table entry for an allocation that is not a constant.
    fn look_up_extent(&mut self, space: Space, allocation: Value) -> IrValue {
        let (reference_offset, index) = self.table_and_index(space, allocation);
        let reference = self.ir.offset(&self.environment, &reference_offset);
        let table = self.load_field(&reference, TABLE_FIELD, Element::Pointer);
        let last = self.load_field(&reference, LAST_INDEX_FIELD, WORD);
        let last = self.ir.splat(&last, index.ty.lanes);
        // The last entry is empty, and stands for every allocation that the table lacks.
        let index = self.ir.intrinsic("umin", &[&index, &last]);
        let bytes = self.ir.mul(&index, ENTRY_BYTES);
        self.ir.offset(&table, &bytes)
    }

    /// The byte of the environment that refers to an allocation's table, and its index in that.
    fn table_and_index(&mut self, space: Space, allocation: Value) -> (IrValue, IrValue) {
        let program = self.facts.program;
        let number = self.get(allocation);
        let byte_of = |word: u64| LONG.scalar().int(word * LONG.bytes());
        let own_table = byte_of(environment::table_reference(space));
        let last_segment = match space {
            Space::Device => return (own_table, self.ir.sub(&number, 1)),
            Space::Buffer | Space::Constant => array_segments(program).flatten().last(),
            Space::Workgroup | Space::Private => None,
        };
        let Some(last_segment) = last_segment else {
            return (own_table, number);
        };
        let definition = self.facts.outline.definition(allocation);
        if let Some(StmtKind::Descriptor(region)) =
            definition.map(|position| program.code()[position].kind)
        {
            let segment = self.segment_of(region);
            let index = self.ir.sub(&number, u64::from(segment * SEGMENT_LEN));
            return (
                byte_of(environment::segment_reference(program, segment)),
                index,
            );
        }
        let segment = self.ir.udiv(&number, u64::from(SEGMENT_LEN));
        let empty_segment = segment.ty.int(u64::from(last_segment) + 1);
        let segment = self.ir.intrinsic("umin", &[&segment, &empty_segment]);
        let bytes = self.ir.mul(&segment, ENTRY_BYTES);
        let first_reference = environment::segment_reference(program, 0) * LONG.bytes();
        let index = self.ir.urem(&number, u64::from(SEGMENT_LEN));
        (self.ir.add(&bytes, first_reference), index)
    }

    /// The segment of allocation numbers that the descriptor array in a region has.
    pub(super) fn segment_of(&self, region: u32) -> u32 {
        let segment = array_segments(self.facts.program).nth(region as usize);
        segment
            .flatten()
            .expect("the region holds a descriptor array")
    }

    /// Reads a field of an extent or of a table reference, or of one for each lane.
    fn load_field(&mut self, entry: &IrValue, field: u64, element: Element) -> IrValue {
        let pointer = self.ir.offset(entry, field);
        if pointer.is_scalar() {
            self.ir.load_invariant(element.scalar(), &pointer)
        } else {
            self.ir.gather_all(&pointer, element)
        }
    }

    /// How many indices there are for which `index * scale + end` is no more than the size.
    pub(super) fn index_count(&mut self, extent: &Extent, scale: u32, end: u64) -> IrValue {
        if end > MAX_SIZE {
            return extent.size.ty.int(0);
        }
        let has_room = self.ir.compare("uge", &extent.size, end);
        let room = self.ir.sub(&extent.size, end);
        let last = self.ir.udiv(&room, u64::from(scale));
        let count = self.ir.add(&last, 1);
        self.ir.select(&has_room, &count, 0)
    }

    /// Whether `index * scale + end` is no more than the size.
    pub(super) fn is_inside(
        &mut self,
        extent: &Extent,
        index: &IrValue,
        scale: u32,
        end: u64,
    ) -> IrValue {
        if !index.is_scalar() || !extent.size.is_scalar() {
            let count = self.index_count(extent, scale, end);
            return self.ir.compare("ult", index, &count);
        }
        // A scalar has room for the whole product, which saves dividing for each offset.
        let index = self.ir.zext(index, LONG);
        let size = self.ir.zext(&extent.size, LONG);
        let bytes = self.ir.mul(&index, u64::from(scale).min(MAX_SIZE));
        let room = self.ir.sub(&size, end);
        self.ir.compare("sle", &bytes, &room)
    }

    /// An access's guard, or `None` if that is always true.
    pub(super) fn guard(&mut self, stmt: &Stmt) -> Option<IrValue> {
        let guard = stmt.address().guard;
        (self.facts.program.constant(guard) != Some(1)).then(|| self.get(guard))
    }

    /// The active lanes in which a `guard` holds, or `None` if all are.
    pub(super) fn guarded_lanes(&mut self, guard: Option<&IrValue>) -> Option<IrValue> {
        let active = self.active();
        self.ir.intersect(active.as_ref(), guard)
    }

    /// Where an access to an `element` goes at each index. Only the lanes in `mask` are valid.
    pub(super) fn addresses(
        &mut self,
        extent: &Extent,
        access: Access,
        element: Element,
        index: &IrValue,
        mask: Option<&IrValue>,
    ) -> Addresses {
        let end = u64::from(access.offset) + element.bytes();
        let is_inside = self.is_inside(extent, index, access.scale, end);
        let start = self.ir.offset(&extent.start, u64::from(access.offset));
        let bytes = self.ir.mul(index, u64::from(access.scale));
        Addresses {
            pointers: self.ir.offset(&start, &bytes),
            valid: self.ir.within(&is_inside, mask),
        }
    }
}
