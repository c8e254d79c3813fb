//! Copies of bytes: `OpCopyMemorySized`, arguments that are passed by value, and a work-group's asynchronous copies.
//!
//! A copy may carry padding, so what it writes to a buffer need not be defined.

use spirula_binary::{Result, view};
use spirula_ir::scalar::Width;
use spirula_ir::{Layout, Shape};
use spirula_spec::{MemorySemantics, Op};

use super::super::Lowering;
use super::super::memory::Qualifiers;
use super::super::pointer::Pointer;
use spirula_lanes::{Barrier, Scope, Space, StmtKind, Value, lane};

/// A copy of more pieces than this is a loop.
const STRAIGHT_LINE_PIECES: u32 = 128;

/// The widest piece that a number of bytes is a multiple of. Words suit the engines best.
fn unit(bytes: u32) -> Width {
    [Width::W8, Width::W16, Width::W32][bytes.trailing_zeros().min(2) as usize]
}

/// The part of a variable that has just these bytes.
fn part_at(mut layout: &Layout, mut offset: u32, size: u32) -> Option<&Layout> {
    while (offset, size) != (0, layout.size) {
        let index = match &layout.shape {
            Shape::Sequence { stride, .. } => offset.checked_div(*stride)?,
            Shape::Struct { members, .. } => {
                members.iter().rposition(|member| member.offset <= offset)? as u32
            }
            _ => return None,
        };
        let (start, part) = layout.part(index)?;
        (layout, offset) = (part, offset - start);
    }
    Some(layout)
}

impl<'m> Lowering<'m> {
    pub(crate) fn copy_memory_sized(&mut self) -> Result<()> {
        let view::CopyMemorySized {
            target,
            source,
            size,
            memory_access,
            memory_access_2,
        } = self.view()?;
        let writing = self.qualifiers(memory_access)?;
        let reading = self.qualifiers(memory_access_2.or(memory_access))?;
        let target = self.pointer(target)?;
        let source = self.pointer(source)?;
        let size = self.scalar(size)?;
        let align = writing
            .aligned
            .unwrap_or(1)
            .min(reading.aligned.unwrap_or(1));
        let qualifiers = [writing, reading].map(|it| Qualifiers {
            aligned: None,
            ..it
        });
        match self
            .builder
            .as_constant(size)
            .and_then(|size| u32::try_from(size).ok())
        {
            Some(size) => self.copy_bytes([&target, &source], size, align, qualifiers),
            None => self.copy_loop([&target, &source], size, Width::W8, qualifiers),
        }
    }

    /// The target comes first.
    pub(super) fn copy_bytes(
        &mut self,
        ends: [&Pointer; 2],
        size: u32,
        align: u32,
        qualifiers: [Qualifiers; 2],
    ) -> Result<()> {
        // A private variable that is only ever touched by its own scalars can become values.
        let variable = |end: &Pointer| {
            let region = end
                .region
                .filter(|_| end.space == Space::Private && end.terms.is_empty())?;
            part_at(
                self.builder.program().regions()[region as usize]
                    .layout
                    .as_deref()?,
                end.offset,
                size,
            )
        };
        let typed = ends
            .into_iter()
            .find_map(variable)
            .filter(|it| it.leaves <= STRAIGHT_LINE_PIECES);
        let mut scalars = Vec::new();
        typed.inspect(|layout| {
            layout.each_scalar(0, &mut |offset, width| scalars.push((offset, width)))
        });
        let width = unit(size | align);
        let mut at = 0;
        let untyped = size.saturating_sub(scalars.iter().map(|scalar| scalar.1.bytes()).sum());
        if untyped / width.bytes() > STRAIGHT_LINE_PIECES {
            let count = self.builder.word(size / width.bytes());
            return self.copy_loop(ends, count, width, qualifiers);
        }
        let mut end = 0;
        scalars.retain(|&(offset, width)| {
            let is_whole = offset >= end && (offset | align).is_multiple_of(width.bytes());
            end = end.max(offset + width.bytes());
            is_whole
        });
        let mut scalars = scalars.into_iter().peekable();
        while at < size {
            let gap = scalars.peek().map_or(size, |next| next.0) - at;
            let width = scalars
                .next_if(|_| gap == 0)
                .map_or_else(|| unit(at | gap | align), |scalar| scalar.1);
            self.copy_piece(
                ends.map(|end| end.part(at, &end.layout)).each_ref(),
                width,
                qualifiers,
            )?;
            at += width.bytes();
        }
        Ok(())
    }

    fn copy_loop(
        &mut self,
        ends: [&Pointer; 2],
        count: Value,
        width: Width,
        qualifiers: [Qualifiers; 2],
    ) -> Result<()> {
        let first = self.builder.constant(self.builder.width(count), 0);
        self.counted_loop(first, count, 1, &mut |this, index| {
            let ends = ends.map(|end| this.stepped(end, index, width.bytes()));
            this.copy_piece(ends.each_ref(), width, qualifiers)
        })
    }

    /// Runs `body` for each index from `first` that is below `end`. Past 2^31 every access would be out of bounds.
    fn counted_loop(
        &mut self,
        first: Value,
        end: Value,
        step: u32,
        body: &mut dyn FnMut(&mut Self, Value) -> Result<()>,
    ) -> Result<()> {
        let end = self.builder.resize(end, Width::W64);
        let end = lane!(self.builder, UMin(end, { i32::MAX }));
        let [first, end] = [first, end].map(|it| self.builder.resize(it, Width::W32));
        let done = self.builder.new_label();
        let index = self.builder.start_loop(&[first])[0];
        let finished = lane!(self.builder, ULe(end, index));
        self.builder.jump_if(finished, done, &[]);
        body(self, index)?;
        let next = lane!(self.builder, Add(index, step));
        self.builder.repeat(&[next]);
        self.builder.place(done, &[]);
        Ok(())
    }

    fn copy_piece(
        &mut self,
        [target, source]: [&Pointer; 2],
        width: Width,
        how: [Qualifiers; 2],
    ) -> Result<()> {
        let mut read = |this: &mut Self, source: &Pointer| {
            let (access, operands) = this.access(source, how[1])?;
            Ok(vec![this.builder.value(
                StmtKind::Load(access),
                width,
                &operands,
            )])
        };
        let data = if source.is_generic {
            self.in_each_space(source, &mut read)
        } else {
            read(self, source)
        }?[0];
        let mut write = |this: &mut Self, target: &Pointer| {
            let (access, [allocation, index, guard]) = this.access(target, how[0])?;
            let defined = this.builder.word(0);
            this.note_write(target, defined)?;
            this.builder
                .effect(StmtKind::Store(access), &[allocation, index, guard, data]);
            Ok(Vec::new())
        };
        if target.is_generic {
            self.in_each_space(target, &mut write)
        } else {
            write(self, target)
        }
        .map(drop)
    }

    /// The work-items share a copy out at once, and waiting for it is a barrier. So the checker sees a race with
    /// anything that another work-item does to either end between the two.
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
        let view::GroupAsyncCopy {
            destination,
            source,
            num_elements,
            stride,
            ..
        } = self.view()?;
        let ends = [self.pointer(destination)?, self.pointer(source)?];
        let count = self.scalar(num_elements)?;
        let stride = self.scalar(stride)?;
        let first = self.local_index();
        let Layout { size, align, .. } = *ends[0].layout;
        self.counted_loop(
            first,
            count,
            self.builder.program().invocations(),
            &mut |this, index| {
                let spread = lane!(
                    this.builder,
                    Mul(
                        { this.builder.resize(index, this.builder.width(stride)) },
                        stride
                    )
                );
                let step = |end: &Pointer| {
                    if end.space == Space::Workgroup {
                        index
                    } else {
                        spread
                    }
                };
                let ends = ends
                    .each_ref()
                    .map(|end| this.stepped(end, step(end), size));
                this.copy_bytes(ends.each_ref(), size, align, Default::default())
            },
        )?;
        Ok(vec![self.builder.constant(self.address_width(), 1)])
    }
}
