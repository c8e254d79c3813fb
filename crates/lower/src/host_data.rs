//! Reads of the records that the host supplies to the lowering's own code.

use spirula_ir::scalar::Width;
use spirula_lanes::{Access, Backing, HostData, Space, StmtKind, Value, lane};

use crate::Lowering;

/// One record in the host's data. Its type gives its size and the offsets of its fields.
#[derive(Clone, Copy)]
pub(crate) struct Record {
    /// The allocation that holds the records.
    pub table: Value,
    pub index: Value,
}

/// Reads a word of a [`Record`]. With `span` a record of the type `Span`,
/// `field!(self, span => Span.blocks)` is its field `blocks`, and
/// `field!(self, span => Span.corner[1])` is the second word of its field `corner`.
macro_rules! field {
    ($lowering:expr, $record:expr => $ty:ident $(.$field:ident)+ $([$word:expr])?) => {{
        let offset = std::mem::offset_of!($ty, $($field).+) $(+ 4 * $word)?;
        $lowering.record_word($record, size_of::<$ty>(), offset)
    }};
}

/// The same for a field that is a byte, or an array of them. The result is still a word.
macro_rules! byte_field {
    ($lowering:expr, $record:expr => $ty:ident $(.$field:ident)+ $([$byte:expr])?) => {{
        let offset = std::mem::offset_of!($ty, $($field).+) $(+ $byte)?;
        $lowering.record_byte($record, size_of::<$ty>(), offset)
    }};
}

pub(crate) use {byte_field, field};

impl Lowering<'_> {
    /// The allocation of some of the host's data.
    pub(crate) fn host_data(&mut self, data: HostData) -> Value {
        let builder = &mut self.builder;
        let new_region = || builder.new_region(Backing::HostData(data));
        let region = *self.host_regions.entry(data).or_insert_with(new_region);
        self.builder.word(region)
    }

    /// The record with an index in some of the host's data.
    pub(crate) fn record(&mut self, data: HostData, index: Value) -> Record {
        let table = self.host_data(data);
        Record { table, index }
    }

    /// The same for an index that is known now.
    pub(crate) fn fixed_record(&mut self, data: HostData, index: usize) -> Record {
        let index = self.builder.word(index as u32);
        self.record(data, index)
    }

    /// The word at `offset` in a record of `size` bytes. The host does not change it during a
    /// dispatch, and it is zero if there is no such record.
    pub(crate) fn record_word(&mut self, record: Record, size: usize, offset: usize) -> Value {
        let access = Access {
            scale: size as u32,
            offset: offset as u32,
            ..Access::plain(Space::Constant)
        };
        let operands = [record.table, record.index, self.builder.boolean(true)];
        self.builder
            .value(StmtKind::Load(access), Width::W32, &operands)
    }

    /// The byte at `offset`. Bytes in one word share a load.
    pub(crate) fn record_byte(&mut self, record: Record, size: usize, offset: usize) -> Value {
        let word = self.record_word(record, size, offset - offset % 4);
        let shift = 8 * (offset % 4) as u32;
        lane!(self.builder, And(Shr(word, shift), 0xff))
    }
}
