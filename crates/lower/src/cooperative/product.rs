//! `OpCooperativeMatrixMulAddKHR`, which computes `A * B + C`.
//!
//! The subgroup puts A and B in scratch memory, already at the precision of the sum. Each step is
//! then a fused multiply-add of one scalar of A with a row of B, which is what a processor does
//! best.

use spirula_binary::Result;
use spirula_ir::ScalarKind;
use spirula_ir::scalar::{Operation, Width};
use spirula_lanes::operands::Address;
use spirula_lanes::{Access, Scope, Space, Value, lane, limits};
use spirula_spec::CooperativeMatrixOperands as Flags;

use super::{Cell, Distribution, MatrixView};
use crate::integer::{Signedness, saturated_sum};
use crate::pointer::greatest_common_divisor;
use crate::{Lowering, bfloat};

/// The most terms of a sum that one iteration of its loop adds.
const TERMS_PER_ITERATION: u32 = 4;

/// What the sums are computed in.
#[derive(Clone, Copy)]
struct SumType {
    is_float: bool,
    width: Width,
}

/// A, B or C.
struct Operand {
    matrix: Distribution,
    /// The invocation's components, converted to the type of the sums.
    leaves: Vec<Value>,
}

impl Lowering<'_> {
    pub(super) fn multiply_add(&mut self) -> Result<Vec<Value>> {
        let flags = Flags(self.current().arguments().get(3).copied().unwrap_or(0));
        let signedness = |flag| Signedness::signed_if(flags.contains(flag));
        let result = self.distribution(self.result_type()?)?;
        let sum_type = SumType {
            is_float: self.has_floats(result),
            width: result.width.max(Width::W32),
        };
        let a = self.product_operand(0, signedness(Flags::MatrixASignedComponentsKHR), sum_type)?;
        let b = self.product_operand(1, signedness(Flags::MatrixBSignedComponentsKHR), sum_type)?;
        let c = self.product_operand(2, signedness(Flags::MatrixCSignedComponentsKHR), sum_type)?;
        let depth = a.matrix.columns;
        let rows_agree = a.matrix.rows == result.rows && c.matrix.rows == result.rows;
        let columns_agree =
            b.matrix.columns == result.columns && c.matrix.columns == result.columns;
        if !rows_agree || !columns_agree || b.matrix.rows != depth {
            return Err(self.ill_formed());
        }

        let scratch = self.product_scratch(a.leaves.len() + b.leaves.len(), sum_type.width)?;
        let zero = self.builder.word(0);
        let Cell { row, column } = c.matrix.origin;
        let own_rows = self
            .write_to_scratch(&a, scratch, 0)
            .moved_by(&mut self.builder, Cell { row, column: zero });
        let own_columns = self
            .write_to_scratch(&b, scratch, a.matrix.rows * depth)
            .moved_by(&mut self.builder, Cell { row: zero, column });
        // A subgroup runs in lockstep, so the next product's stores need no barrier of their own.
        self.scratch_barrier(Scope::Subgroup);

        // A saturating sum adds C last, so that only that one addition can saturate.
        let saturates = !sum_type.is_float && flags.contains(Flags::SaturatingAccumulationKHR);
        let mut initial = Operand {
            matrix: c.matrix,
            leaves: c.leaves.clone(),
        };
        if saturates {
            initial
                .leaves
                .fill(self.builder.constant(sum_type.width, 0));
        }
        let sums = self.accumulate(&initial, own_rows, own_columns, depth, sum_type);

        let is_bfloat = self.module.is_bfloat16(result.component);
        let leaves = self.build_each([&sums, &c.leaves], |builder, [sum, c]| {
            if is_bfloat {
                bfloat::narrow(builder, sum, None)
            } else if sum_type.is_float {
                builder.narrowed(sum, result.width, None)
            } else if saturates {
                let [sum, c] = [sum, c].map(|term| builder.resize(term, result.width));
                saturated_sum(
                    builder,
                    sum,
                    c,
                    signedness(Flags::MatrixResultSignedComponentsKHR),
                )
            } else {
                builder.resize(sum, result.width)
            }
        });
        Ok(self.undefined_unless_uniform(&leaves, &[]))
    }

    fn has_floats(&self, matrix: Distribution) -> bool {
        // bfloat16 is the one component type that is no ordinary scalar.
        let scalar = self.module.scalar(matrix.component);
        scalar.is_none_or(|scalar| scalar.kind == ScalarKind::Float)
    }

    fn product_operand(
        &mut self,
        argument: usize,
        signedness: Signedness,
        sum_type: SumType,
    ) -> Result<Operand> {
        let id = self.argument(argument)?;
        let matrix = self.distribution(self.type_of(id)?)?;
        let leaves = self.leaves(id)?;
        if self.has_floats(matrix) != sum_type.is_float {
            return Err(self.unsupported("a product of matrices of integers and of floats"));
        }
        let is_bfloat = self.module.is_bfloat16(matrix.component);
        let resize = if sum_type.is_float {
            Operation::FResize
        } else {
            signedness.resize()
        };
        let leaves = self.build_each([&leaves], |builder, [mut x]| {
            if is_bfloat {
                x = bfloat::widen(builder, x);
            }
            builder.compute(resize, sum_type.width, &[x])
        });
        Ok(Operand { matrix, leaves })
    }

    /// The start of this subgroup's share of the scratch region, in which each invocation has room
    /// for `scalars_each` scalars. Its index counts scalars.
    fn product_scratch(&mut self, scalars_each: usize, width: Width) -> Result<Address> {
        self.charge(scalars_each)?;
        let size = self.options.subgroup_size;
        let per_subgroup = scalars_each as u64 * u64::from(size);
        let bytes = per_subgroup * u64::from(self.subgroup_count()) * u64::from(width.bytes());
        if bytes > limits::WORKGROUP_BYTES.into() {
            let message =
                format!("the matrices take {bytes} bytes, over the limit of workgroup memory");
            return Err(self.over_limit(message));
        }
        let invocation = self.local_index();
        Ok(Address {
            index: lane!(self.builder, Mul(UDiv(invocation, size), per_subgroup)),
            allocation: self.scratch(Scope::Subgroup, bytes as u32),
            guard: self.builder.boolean(true),
        })
    }

    /// Stores a matrix row after row, from `start` scalars after `address`, and returns a view from
    /// its first component.
    fn write_to_scratch(&mut self, operand: &Operand, address: Address, start: u32) -> MatrixView {
        let builder = &mut self.builder;
        let scale = builder.width(operand.leaves[0]).bytes();
        let whole = MatrixView {
            access: Access {
                scale,
                offset: start * scale,
                ..Access::plain(Space::Workgroup)
            },
            address,
            strides: Cell {
                row: builder.word(operand.matrix.columns),
                column: builder.word(1),
            },
        };
        let own = whole.moved_by(builder, operand.matrix.origin);
        for (cell, &leaf) in operand.matrix.cells().zip(&operand.leaves) {
            own.at(builder, cell).store(builder, leaf);
        }
        whole
    }

    /// Adds to each of the invocation's components the `depth` products of its row of A with its
    /// column of B.
    fn accumulate(
        &mut self,
        initial: &Operand,
        own_rows: MatrixView,
        own_columns: MatrixView,
        depth: u32,
        sum_type: SumType,
    ) -> Vec<Value> {
        let builder = &mut self.builder;
        let terms = greatest_common_divisor(depth, TERMS_PER_ITERATION);
        let zero = builder.word(0);
        let done = builder.new_label();
        // Unrolled, a shader's few products would take far longer to compile, and run no faster.
        builder.keep_loops_rolled();
        let mut sums = builder.start_loop(&[&initial.leaves[..], &[zero]].concat());
        let counter = sums.pop().expect("the counter is the last parameter");
        // This changes nothing, but shows the engines that every read is in bounds.
        let k = lane!(builder, UMin(counter, { depth - terms }));
        let a = own_rows.moved_by(
            builder,
            Cell {
                row: zero,
                column: k,
            },
        );
        let b = own_columns.moved_by(
            builder,
            Cell {
                row: k,
                column: zero,
            },
        );
        for term in 0..terms {
            let mut y = zero;
            for (sum, Cell { row, column }) in sums.iter_mut().zip(initial.matrix.cells()) {
                // All of the invocation's components in one column share a scalar of B.
                if row == 0 {
                    y = b
                        .at(builder, Cell { row: term, column })
                        .load(builder, sum_type.width);
                }
                let x = a
                    .at(builder, Cell { row, column: term })
                    .load(builder, sum_type.width);
                *sum = if sum_type.is_float {
                    lane!(builder, Fma(x, y, { *sum }))
                } else {
                    lane!(builder, Add(Mul(x, y), { *sum }))
                };
            }
        }
        let next = lane!(builder, Add(counter, terms));
        let is_done = lane!(builder, Eq(next, depth));
        builder.jump_if(is_done, done, &sums);
        builder.repeat(&[&sums[..], &[next]].concat());
        builder
            .place(done, &vec![sum_type.width; sums.len()])
            .into_vec()
    }
}
