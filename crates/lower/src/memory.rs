//! The instructions of SPIR-V's memory class: variables, access chains, loads, stores, copies, and
//! questions about pointers.

use spirula_binary::{Id, Result, view};
use spirula_ir::scalar::{Operation, Width};
use spirula_ir::{Constant, Shape};
use spirula_lanes::{Space, StmtKind, Value, lane};
use spirula_spec::Op;

use crate::pointer::Pointer;
use crate::{Lowered, Lowering};

/// An array with more scalars than this is copied or zeroed by a loop.
const STRAIGHT_LINE_LEAVES: u32 = 64;

impl Lowering<'_> {
    pub(crate) fn memory(&mut self) -> Result<Lowered> {
        let op = self.current().op();
        let arguments = self.current().arguments();
        let indexes_from = |first: usize| arguments.get(first..).unwrap_or_default();
        let nothing = |()| Lowered::from(Vec::new());
        Ok(match op {
            Op::Variable => self.private_variable(&self.view()?)?.into(),
            Op::AccessChain | Op::InBoundsAccessChain => self
                .access_chain(self.argument(0)?, None, indexes_from(1))?
                .into(),
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => {
                let base = self.argument(0)?;
                let element = self.argument(1)?;
                self.access_chain(base, Some(element), indexes_from(2))?
                    .into()
            }
            Op::Load => {
                let load: view::Load = self.view()?;
                let pointer = self.pointer(load.pointer)?;
                self.load(&pointer, self.qualifiers(load.memory_access)?)?
                    .into()
            }
            Op::Store => self.store_instruction().map(nothing)?,
            Op::CopyMemory => self.copy_memory().map(nothing)?,
            Op::CopyMemorySized if self.is_kernel() => self.copy_memory_sized().map(nothing)?,
            Op::ArrayLength => vec![self.array_length()?].into(),
            Op::PtrEqual | Op::PtrNotEqual | Op::PtrDiff => {
                let first = self.argument(0)?;
                let left = self.scalar(first)?;
                let right = self.scalar(self.argument(1)?)?;
                vec![self.compare_addresses(op, first, left, right)?].into()
            }
            _ => return Err(self.unsupported(op)),
        })
    }

    fn store_instruction(&mut self) -> Result<()> {
        let store: view::Store = self.view()?;
        let pointer = self.pointer(store.pointer)?;
        let qualifiers = self.qualifiers(store.memory_access)?;
        if self.constants.get(store.object) != Some(&Constant::Null) {
            let leaves = self.leaves(store.object)?;
            return self.store(&pointer, &leaves, qualifiers);
        }
        // A null constant may be far too large to hold in values.
        self.piecewise([&pointer], &mut |this, [part]| {
            let zeros = this.constant(part.layout.ty, &Constant::Null)?;
            this.store(part, &zeros, qualifiers)
        })
    }

    fn copy_memory(&mut self) -> Result<()> {
        let copy: view::CopyMemory = self.view()?;
        let writing = self.qualifiers(copy.memory_access)?;
        let reading = self.qualifiers(copy.memory_access_2.or(copy.memory_access))?;
        let target = self.pointer(copy.target)?;
        let source = self.pointer(copy.source)?;
        self.piecewise([&target, &source], &mut |this, [target, source]| {
            let leaves = this.load(source, reading)?;
            this.store(target, &leaves, writing)
        })
    }

    /// Calls `each` for corresponding parts of what the pointers point to. The parts are small
    /// enough to hold in values, and a large array is walked by a loop.
    fn piecewise<const N: usize>(
        &mut self,
        pointers: [&Pointer; N],
        each: &mut dyn FnMut(&mut Self, [&Pointer; N]) -> Result<()>,
    ) -> Result<()> {
        let layout = &pointers[0].layout;
        if layout.leaves <= STRAIGHT_LINE_LEAVES {
            return each(self, pointers);
        }
        let mut descend = |this: &mut Self, part_of: &dyn Fn(&Pointer) -> Option<Pointer>| {
            let parts: Vec<Pointer> = pointers.into_iter().filter_map(part_of).collect();
            let parts: [Pointer; N] = parts.try_into().map_err(|_| this.ill_formed())?;
            this.piecewise(parts.each_ref(), each)
        };
        match layout.shape {
            Shape::Struct { ref members, .. } => {
                for member in 0..members.len() as u32 {
                    descend(self, &|whole| {
                        let (offset, layout) = whole.layout.part(member)?;
                        Some(whole.part(offset, layout))
                    })?;
                }
            }
            Shape::Sequence {
                count: Some(count), ..
            } => {
                let zero = self.builder.word(0);
                let done = self.builder.new_label();
                let index = self.builder.start_loop(&[zero])[0];
                descend(self, &|whole| whole.element(index, false))?;
                let next = lane!(self.builder, Add(index, 1));
                let is_done = lane!(self.builder, Eq(next, count));
                self.builder.jump_if(is_done, done, &[]);
                self.builder.repeat(&[next]);
                self.builder.place(done, &[]);
            }
            _ => return Err(self.ill_formed()),
        }
        Ok(())
    }

    fn array_length(&mut self) -> Result<Value> {
        let pointer = self.pointer(self.argument(0)?)?;
        let width = self.result_width()?;
        let (Some((offset, stride)), Space::Buffer | Space::Constant) =
            (pointer.layout.runtime_array(), pointer.space)
        else {
            return Err(self.invalid("needs a bound buffer that ends in a runtime array"));
        };
        let builder = &mut self.builder;
        let size = builder.value(StmtKind::Size, Width::W32, &[pointer.allocation]);
        let start = pointer.offset.saturating_add(offset);
        let bytes = lane!(builder, Sub(UMax(size, start), start));
        let length = lane!(builder, UDiv(bytes, { stride.max(1) }));
        Ok(builder.resize(length, width))
    }

    /// `OpPtrEqual`, `OpPtrNotEqual` or `OpPtrDiff`. `first` is the pointer whose address is
    /// `left`.
    pub(crate) fn compare_addresses(
        &mut self,
        op: Op,
        first: Id,
        left: Value,
        right: Value,
    ) -> Result<Value> {
        Ok(match op {
            Op::PtrEqual => lane!(self.builder, Eq(left, right)),
            Op::PtrNotEqual => lane!(self.builder, Ne(left, right)),
            _ => {
                let stride = self.pointer_stride(self.type_of(first)?)?;
                let width = self.result_width()?;
                let elements = lane!(self.builder, SDiv(Sub(left, right), stride));
                self.builder.compute(Operation::SResize, width, &[elements])
            }
        })
    }
}
