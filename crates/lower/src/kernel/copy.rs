//! Copies of bytes: `OpCopyMemorySized`, arguments that are passed by value, and a work-group's
//! asynchronous copies.
//!
//! A copy may carry a struct's padding, so what it writes to a buffer need not be defined.

use spirula_binary::{Result, view};
use spirula_ir::scalar::Width;
use spirula_ir::{Layout, Shape};
use spirula_lanes::{Barrier, Scope, Space, Value, lane};
use spirula_spec::{MemorySemantics, Op};

use crate::Lowering;
use crate::access::Qualifiers;
use crate::pointer::Pointer;

/// A copy of more pieces than this is a loop.
const STRAIGHT_LINE_PIECES: u32 = 128;

/// Where a copy goes to and comes from.
pub(super) struct CopyEnds {
    target: Pointer,
    source: Pointer,
    writing: Qualifiers,
    reading: Qualifiers,
}

impl CopyEnds {
    /// Without memory operands.
    pub fn plain(target: Pointer, source: Pointer) -> Self {
        Self {
            target,
            source,
            writing: Qualifiers::default(),
            reading: Qualifiers::default(),
        }
    }

    /// The same, with both pointers moved.
    fn map(&self, mut moved: impl FnMut(&Pointer) -> Pointer) -> Self {
        Self {
            target: moved(&self.target),
            source: moved(&self.source),
            ..*self
        }
    }
}

/// A scalar of a variable, at a byte offset from the start of a copy.
struct Field {
    offset: u32,
    width: Width,
}

/// The widest piece that a number of bytes is a multiple of, up to the word that suits the engines
/// best. Of several numbers that are ORed together, it is the widest that suits them all.
fn widest_piece(bytes: u32) -> Width {
    match bytes.trailing_zeros() {
        0 => Width::W8,
        1 => Width::W16,
        _ => Width::W32,
    }
}

/// The part of a variable that has exactly these bytes.
fn part_at(mut layout: &Layout, mut offset: u32, size: u32) -> Option<&Layout> {
    while offset != 0 || size != layout.size {
        let index = match &layout.shape {
            Shape::Sequence { stride, .. } => offset.checked_div(*stride)?,
            Shape::Struct { members, .. } => {
                members.iter().rposition(|member| member.offset <= offset)? as u32
            }
            _ => return None,
        };
        let (start, part) = layout.part(index)?;
        layout = part;
        offset -= start;
    }
    Some(layout)
}

impl Lowering<'_> {
    pub(crate) fn copy_memory_sized(&mut self) -> Result<()> {
        let copy: view::CopyMemorySized = self.view()?;
        let mut writing = self.qualifiers(copy.memory_access)?;
        let mut reading = self.qualifiers(copy.memory_access_2.or(copy.memory_access))?;
        // The alignments are those of the first byte, and not of each piece.
        let alignment = writing
            .aligned
            .take()
            .min(reading.aligned.take())
            .unwrap_or(1);
        let ends = CopyEnds {
            target: Pointer::clone(&*self.pointer(copy.target)?),
            source: Pointer::clone(&*self.pointer(copy.source)?),
            writing,
            reading,
        };
        let size = self.scalar(copy.size)?;
        match self.builder.as_constant(size).map(u32::try_from) {
            Some(Ok(size)) => self.copy_bytes(&ends, size, alignment),
            _ => self.copy_loop(&ends, size, Width::W8),
        }
    }

    /// A copy of a known size, between pointers that are multiples of `alignment`.
    pub(super) fn copy_bytes(&mut self, ends: &CopyEnds, size: u32, alignment: u32) -> Result<()> {
        let mut fields = self.fields_of_private_end(ends, size);
        let field_bytes = fields.iter().map(|field| field.width.bytes()).sum();
        let width = widest_piece(size | alignment);
        if size.saturating_sub(field_bytes) / width.bytes() > STRAIGHT_LINE_PIECES {
            let count = self.builder.word(size / width.bytes());
            return self.copy_loop(ends, count, width);
        }

        // A field is one piece if it is aligned and overlaps no other. The rest go by bytes.
        let mut end = 0;
        fields.retain(|&Field { offset, width }| {
            let is_one_piece = offset >= end && (offset | alignment).is_multiple_of(width.bytes());
            end = end.max(offset + width.bytes());
            is_one_piece
        });
        let mut fields = fields.into_iter().peekable();
        let mut offset = 0;
        while offset < size {
            let gap = fields.peek().map_or(size, |next| next.offset) - offset;
            let width = match fields.next_if(|_| gap == 0) {
                Some(field) => field.width,
                None => widest_piece(offset | gap | alignment),
            };
            self.copy_piece(&ends.map(|end| end.part(offset, &end.layout)), width)?;
            offset += width.bytes();
        }
        Ok(())
    }

    /// The scalars that a copy covers, if one of its ends is a small part of a private variable.
    /// Copying by those keeps the variable fit for promotion, which needs each access to be of one
    /// whole scalar.
    fn fields_of_private_end(&self, ends: &CopyEnds, size: u32) -> Vec<Field> {
        let part_of_variable = |end: &Pointer| {
            if end.space != Space::Private || !end.terms.is_empty() {
                return None;
            }
            let region = &self.builder.program().regions()[end.region? as usize];
            part_at(region.layout.as_deref()?, end.offset, size)
        };
        let mut fields = Vec::new();
        if let Some(part) =
            part_of_variable(&ends.target).or_else(|| part_of_variable(&ends.source))
            && part.leaves <= STRAIGHT_LINE_PIECES
        {
            part.each_scalar(0, &mut |offset, width| fields.push(Field { offset, width }));
        }
        fields
    }

    /// Copies `count` pieces of one width.
    fn copy_loop(&mut self, ends: &CopyEnds, count: Value, width: Width) -> Result<()> {
        let first = self.builder.word(0);
        self.counted_loop(first, count, 1, &mut |this, index| {
            let ends = ends.map(|end| this.offset_pointer(end, index, width.bytes()));
            this.copy_piece(&ends, width)
        })
    }

    /// Runs `body` for each 32-bit index from `first` that is below `end`, which has any width.
    fn counted_loop(
        &mut self,
        first: Value,
        end: Value,
        step: u32,
        body: &mut dyn FnMut(&mut Self, Value) -> Result<()>,
    ) -> Result<()> {
        // Past 2^31 every access would be out of bounds.
        let end = self.builder.resize(end, Width::W64);
        let end = lane!(self.builder, UMin(end, { i32::MAX }));
        let end = self.builder.resize(end, Width::W32);
        let done = self.builder.new_label();
        let index = self.builder.start_loop(&[first])[0];
        let is_done = lane!(self.builder, ULe(end, index));
        self.builder.jump_if(is_done, done, &[]);
        body(self, index)?;
        let next = lane!(self.builder, Add(index, step));
        self.builder.repeat(&[next]);
        self.builder.place(done, &[]);
        Ok(())
    }

    fn copy_piece(&mut self, ends: &CopyEnds, width: Width) -> Result<()> {
        let loaded = self.in_each_space(&ends.source, &mut |this, source| {
            let (access, address) = this.access(source, ends.reading)?;
            Ok(vec![this.builder.load(access, address, width)])
        })?;
        self.in_each_space(&ends.target, &mut |this, target| {
            let (access, address) = this.access(target, ends.writing)?;
            let always_defined = this.builder.word(0);
            this.note_write(target, always_defined)?;
            this.builder.store(access, address, loaded[0]);
            Ok(Vec::new())
        })?;
        Ok(())
    }

    /// `OpGroupAsyncCopy` and `OpGroupWaitEvents`. The work-items share the copy among them at
    /// once, and waiting for it is a barrier. So the checker sees a race with anything that another
    /// work-item does to either end between the two.
    pub(crate) fn asynchronous_copy(&mut self, op: Op) -> Result<Vec<Value>> {
        if !self.is_kernel() || self.scope(self.argument(0)?)? != Scope::Workgroup {
            return Err(self.unsupported(format!("{op} by anything but a kernel's work-group")));
        }
        if op == Op::GroupWaitEvents {
            let semantics = MemorySemantics::AcquireRelease
                | MemorySemantics::WorkgroupMemory
                | MemorySemantics::UniformMemory;
            self.barrier(Barrier {
                execution: Scope::Workgroup,
                memory: Scope::Workgroup,
                semantics,
            });
            return Ok(Vec::new());
        }
        let copy: view::GroupAsyncCopy = self.view()?;
        let target = Pointer::clone(&*self.pointer(copy.destination)?);
        let source = Pointer::clone(&*self.pointer(copy.source)?);
        let Layout { size, align, .. } = *target.layout;
        let ends = CopyEnds::plain(target, source);
        let count = self.scalar(copy.num_elements)?;
        let stride = self.scalar(copy.stride)?;
        let first = self.local_index();
        let invocations = self.builder.program().invocations();
        self.counted_loop(first, count, invocations, &mut |this, local_index| {
            // The stride applies to the end in global memory.
            let wide_index = this.builder.resize(local_index, this.builder.width(stride));
            let global_index = lane!(this.builder, Mul(wide_index, stride));
            let ends = ends.map(|end| match end.space {
                Space::Workgroup => this.offset_pointer(end, local_index, size),
                _ => this.offset_pointer(end, global_index, size),
            });
            this.copy_bytes(&ends, size, align)
        })?;
        // Any event will do, as long as it is not null.
        Ok(vec![self.builder.constant(self.address_width(), 1)])
    }
}
