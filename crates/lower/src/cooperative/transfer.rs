//! Loads and stores of cooperative matrices. Each invocation accesses its own components.

use spirula_binary::Result;
use spirula_binary::view::{List, WithParameters};
use spirula_ir::scalar::Width;
use spirula_lanes::{Sink, Value, lane, limits};
use spirula_spec::{CooperativeMatrixLayout, MemoryAccess};

use super::{Cell, Distribution, MatrixView};
use crate::Lowering;
use crate::integer::repack;
use crate::pointer::{Pointer, greatest_common_divisor};

/// The memory that a load or a store goes to.
struct Transfer {
    /// Each of the invocation's components.
    components: Vec<MatrixView>,
    /// Whether those of a column lie side by side.
    has_packed_columns: bool,
    /// What the subgroup must agree on.
    uniform_operands: [Value; 3],
}

impl Lowering<'_> {
    pub(super) fn load_matrix(&mut self) -> Result<Vec<Value>> {
        let pointer = self.pointer(self.argument(0)?)?;
        let matrix = self.distribution(self.result_type()?)?;
        let transfer = self.transfer(&pointer, matrix, 1)?;
        // Narrow components are quicker to read by the word, but the checker tells them apart.
        let fills_words = (matrix.rows_each * matrix.width.bytes()).is_multiple_of(4);
        let width = if transfer.has_packed_columns && fills_words && !self.options.checked {
            matrix.width.max(Width::W32)
        } else {
            matrix.width
        };
        let per_load = (width.bytes() / matrix.width.bytes()) as usize;
        let firsts = transfer.components.iter().step_by(per_load);
        let loaded: Vec<Value> = firsts
            .map(|first| first.load(&mut self.builder, width))
            .collect();
        let leaves = repack(&mut self.builder, &loaded, matrix.width);
        Ok(self.undefined_unless_uniform(&leaves, &transfer.uniform_operands))
    }

    pub(super) fn store_matrix(&mut self) -> Result<()> {
        let pointer = self.pointer(self.argument(0)?)?;
        let object = self.argument(1)?;
        let matrix = self.distribution(self.type_of(object)?)?;
        let transfer = self.transfer(&pointer, matrix, 2)?;
        let leaves = self.leaves(object)?;
        let leaves = self.undefined_unless_uniform(&leaves, &transfer.uniform_operands);
        for (component, leaf) in transfer.components.into_iter().zip(leaves) {
            self.note_write(&pointer, leaf)?;
            component.store(&mut self.builder, leaf);
        }
        Ok(())
    }

    /// From the position `first` on, the current instruction's operands are the matrix's layout,
    /// its stride and the memory operands.
    fn transfer(
        &mut self,
        pointer: &Pointer,
        matrix: Distribution,
        first: usize,
    ) -> Result<Transfer> {
        let layout = CooperativeMatrixLayout(self.number(self.argument(first)?)?);
        let stride = self.scalar(self.argument(first + 1)?)?;
        let rest = self
            .current()
            .arguments()
            .get(first + 2..)
            .unwrap_or_default();
        let memory_operands = List::<WithParameters<'_, MemoryAccess>>::new(rest).next();
        let qualifiers = self.qualifiers(memory_operands)?;
        let pointee = &pointer.layout;
        if pointer.is_generic || pointee.leaves == 0 || pointee.size > limits::SCALARS_IN_VALUE {
            return Err(self.ill_formed());
        }
        let (mut access, mut address) = self.access(pointer, qualifiers)?;
        self.demand(stride, Sink::Address);
        let uniform_operands = [address.allocation, address.index, stride];

        // The pointer's index, the stride and the components each count in their own size, so the
        // access counts in a unit that divides all three.
        let builder = &mut self.builder;
        let index_bytes = if builder.as_constant(address.index) == Some(0) {
            0
        } else {
            access.scale
        };
        let stride_bytes = pointee.size.next_multiple_of(pointee.align);
        let component_bytes = matrix.width.bytes();
        let unit = [index_bytes, stride_bytes]
            .into_iter()
            .fold(component_bytes, greatest_common_divisor);
        let stride = builder.resize(stride, Width::W32);
        let major = lane!(builder, Mul(stride, { stride_bytes / unit }));
        let minor = builder.word(component_bytes / unit);
        let strides = match layout {
            CooperativeMatrixLayout::RowMajorKHR => Cell {
                row: major,
                column: minor,
            },
            CooperativeMatrixLayout::ColumnMajorKHR => Cell {
                row: minor,
                column: major,
            },
            _ => return Err(self.unsupported(format!("the matrix layout {layout}"))),
        };
        access.scale = unit;
        access.observed = self.options.checked;
        address.index = lane!(builder, Mul({ address.index }, { index_bytes / unit }));

        let own = MatrixView {
            access,
            address,
            strides,
        }
        .moved_by(builder, matrix.origin);
        Ok(Transfer {
            components: matrix.cells().map(|cell| own.at(builder, cell)).collect(),
            has_packed_columns: strides.row == minor,
            uniform_operands,
        })
    }
}
