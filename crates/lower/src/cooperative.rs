//! Cooperative matrices, which a subgroup holds between its invocations.
//!
//! Neighbouring invocations have neighbouring columns, and each has a run of rows in its own; a subgroup that is
//! narrower than the matrix goes round again for more columns. That is the same for every use, so all other
//! instructions take a matrix as an array.
//!
//! For a product the operands are put in scratch memory, already at the precision of the sum. Each step is then a fused
//! multiply-add of one scalar of A with a row of B, which is what a processor does best.

use spirula_binary::view::{self, List, WithParameters};
use spirula_binary::{Result, TypeId};
use spirula_ir::ScalarKind;
use spirula_ir::scalar::{Operation, Width};
use spirula_spec::{
    CooperativeMatrixLayout, CooperativeMatrixOperands as Operands, MemoryAccess, Op,
};

use super::arithmetic::{repack, saturated_sum};
use super::pointer::greatest_common_divisor;
use super::{Lowering, bfloat, limits};
use spirula_lanes::{Access, Scope, Sink, Space, StmtKind, SubgroupOp, Value, lane};

pub(super) const INSTRUCTIONS: [Op; 4] = [
    Op::CooperativeMatrixLoadKHR,
    Op::CooperativeMatrixStoreKHR,
    Op::CooperativeMatrixMulAddKHR,
    Op::CooperativeMatrixLengthKHR,
];

/// The steps of a sum in each turn of its loop.
const BLOCK: u32 = 4;

/// How one type of matrix is shared out.
#[derive(Clone, Copy)]
struct Matrix {
    rows: u32,
    columns: u32,
    /// The rows that an invocation has in each of its columns.
    run: u32,
    /// The invocation's first row and column.
    corner: [Value; 2],
    /// The columns between one of an invocation's and its next.
    pitch: u32,
    component: TypeId,
    width: Width,
}

impl Matrix {
    /// How far each of an invocation's components is from its corner, in rows and columns.
    fn places(self) -> impl Iterator<Item = [u32; 2]> {
        (0..self.columns)
            .step_by(self.pitch as usize)
            .flat_map(move |column| (0..self.run).map(move |row| [row, column]))
    }
}

/// A matrix in memory: the access to its corner, and the steps of the index from row to row and column to column.
struct Stored {
    access: Access,
    operands: [Value; 3],
    steps: [Value; 2],
}

impl Lowering<'_> {
    pub(super) fn cooperative(&mut self, op: Op) -> Result<Vec<Value>> {
        match op {
            Op::CooperativeMatrixLengthKHR => {
                let length = self
                    .cooperative_matrix(self.argument(0)?.as_type())?
                    .places()
                    .count();
                Ok(vec![self.builder.word(length as u32)])
            }
            Op::CooperativeMatrixMulAddKHR => self.multiply_add(),
            _ => self.move_matrix(op == Op::CooperativeMatrixStoreKHR),
        }
    }

    pub(super) fn is_cooperative(&self, ty: TypeId) -> bool {
        self.module.op_of(ty.id()) == Op::TypeCooperativeMatrixKHR
    }

    fn cooperative_matrix(&mut self, ty: TypeId) -> Result<Matrix> {
        let declared = self
            .module
            .def_view::<view::TypeCooperativeMatrixKHR>(ty.id())
            .ok_or_else(|| self.ill_formed())?;
        if self.scope(declared.scope)? != Scope::Subgroup || self.builder.program().is_graphics() {
            return Err(self
                .unsupported("a cooperative matrix of anything but a compute shader's subgroup"));
        }
        let rows = self.number(declared.rows)?;
        let columns = self.number(declared.columns)?;
        let size = self.options.subgroup_size;
        let widths = self.widths(ty)?;
        let pitch = columns.clamp(1, size);
        if !columns.is_multiple_of(pitch)
            || !size.is_multiple_of(pitch)
            || !rows.is_multiple_of(size / pitch)
        {
            return Err(self.unsupported(format!(
                "a cooperative matrix of {rows} x {columns} in a subgroup of {size}"
            )));
        }
        let run = rows / (size / pitch);
        let lane = self.subgroup_lane();
        if widths.len() as u64 * u64::from(size) != u64::from(rows) * u64::from(columns) {
            return Err(self.ill_formed());
        }
        let corner = [
            lane!(self.builder, Mul(UDiv(lane, pitch), run)),
            lane!(self.builder, URem(lane, pitch)),
        ];
        Ok(Matrix {
            rows,
            columns,
            run,
            corner,
            pitch,
            component: declared.component_type,
            width: widths[0],
        })
    }

    /// Components that are undefined unless the whole subgroup is here, and agrees on `operands`.
    fn if_together(&mut self, leaves: &[Value], operands: &[Value]) -> Vec<Value> {
        if !self.options.checked {
            return leaves.into();
        }
        let always = self.builder.boolean(true);
        let none = self.builder.boolean(false);
        let present = self
            .ballot(always)
            .into_iter()
            .fold(self.builder.word(0), |sum, word| {
                lane!(self.builder, Add(sum, CountOnes(word)))
            });
        let some_absent = lane!(self.builder, Ne(present, { self.options.subgroup_size }));
        let differs = operands.iter().fold(none, |differs, &operand| {
            lane!(
                self.builder,
                Or(
                    differs,
                    Ne(operand, { self.across(SubgroupOp::First, &[operand]) })
                )
            )
        });
        self.map([leaves], |this, [leaf]| {
            let leaf = this.undefined_if(leaf, "not all of a full subgroup takes part", |_| {
                some_absent
            });
            this.undefined_if(
                leaf,
                "the subgroup does not agree on the pointer and the stride",
                |_| differs,
            )
        })
    }

    /// The access to one component.
    fn component_at(&mut self, stored: &Stored, place: [u32; 2]) -> (Access, [Value; 3]) {
        let mut access = stored.access;
        let [allocation, mut index, guard] = stored.operands;
        for (step, count) in stored.steps.into_iter().zip(place) {
            let bytes = self
                .builder
                .as_constant(step)
                .map(|step| step * u64::from(count))
                .filter(|&steps| steps < 1 << 24);
            match bytes.map(|steps| steps as u32 * access.scale) {
                Some(bytes) => access.offset = access.offset.saturating_add(bytes),
                None => index = lane!(self.builder, Add(index, Mul(step, count))),
            }
        }
        (access, [allocation, index, guard])
    }

    /// The same memory, from the invocation's own corner.
    fn at_corner(&mut self, stored: Stored, [row, column]: [Value; 2]) -> Stored {
        let [allocation, index, guard] = stored.operands;
        let [down, across] = stored.steps;
        let index = lane!(
            self.builder,
            Add(index, Add(Mul(row, down), Mul(column, across)))
        );
        Stored {
            operands: [allocation, index, guard],
            ..stored
        }
    }

    fn move_matrix(&mut self, stores: bool) -> Result<Vec<Value>> {
        let pointer = self.pointer(self.argument(0)?)?;
        let first = 1 + usize::from(stores);
        let ty = if stores {
            self.type_of(self.argument(1)?)?
        } else {
            self.result_type()?
        };
        let matrix = self.cooperative_matrix(ty)?;
        let stride = self.scalar(self.argument(first + 1)?)?;
        let rest = self
            .current()
            .arguments()
            .get(first + 2..)
            .unwrap_or_default();
        let qualifiers =
            self.qualifiers(List::<WithParameters<'_, MemoryAccess>>::new(rest).next())?;
        if pointer.is_generic
            || pointer.layout.leaves == 0
            || pointer.layout.size > limits::SCALARS_IN_VALUE
        {
            return Err(self.ill_formed());
        }
        let (access, [allocation, index, guard]) = self.access(&pointer, qualifiers)?;
        self.demand(stride, Sink::Address);
        // The stride counts what the pointer points to, which need not be components.
        let element = pointer.layout.size.next_multiple_of(pointer.layout.align);
        let bytes = matrix.width.bytes();
        let scale = if self.builder.as_constant(index) == Some(0) {
            0
        } else {
            access.scale
        };
        let unit = [scale, element]
            .into_iter()
            .fold(bytes, greatest_common_divisor);
        let major = lane!(
            self.builder,
            Mul({ self.builder.resize(stride, Width::W32) }, {
                element / unit
            })
        );
        let steps = match (
            CooperativeMatrixLayout(self.number(self.argument(first)?)?),
            self.builder.word(bytes / unit),
        ) {
            (CooperativeMatrixLayout::RowMajorKHR, minor) => [major, minor],
            (CooperativeMatrixLayout::ColumnMajorKHR, minor) => [minor, major],
            (layout, _) => return Err(self.unsupported(format!("the matrix layout {layout}"))),
        };
        let access = Access {
            scale: unit,
            observed: self.options.checked,
            ..access
        };
        let shared = [allocation, index, stride];
        let operands = [
            allocation,
            lane!(self.builder, Mul(index, { scale / unit })),
            guard,
        ];
        let stored = self.at_corner(
            Stored {
                access,
                operands,
                steps,
            },
            matrix.corner,
        );
        let places = Vec::from_iter(
            matrix
                .places()
                .map(|place| self.component_at(&stored, place)),
        );
        if !stores {
            // Down a column in memory, narrow components are quicker to read by the word. The checker tells them apart.
            let is_packed = self.builder.as_constant(steps[0]) == Some((bytes / unit).into())
                && (matrix.run * bytes).is_multiple_of(4);
            let width = if is_packed && !self.options.checked {
                matrix.width.max(Width::W32)
            } else {
                matrix.width
            };
            let places = places.iter().step_by((width.bytes() / bytes) as usize);
            let words = Vec::from_iter(
                places.map(|(access, at)| self.builder.value(StmtKind::Load(*access), width, at)),
            );
            let leaves = repack(&mut self.builder, &words, matrix.width);
            return Ok(self.if_together(&leaves, &shared));
        }
        let leaves = self.leaves(self.argument(1)?)?;
        for ((access, [allocation, index, guard]), leaf) in
            places.into_iter().zip(self.if_together(&leaves, &shared))
        {
            self.note_write(&pointer, leaf)?;
            self.builder
                .effect(StmtKind::Store(access), &[allocation, index, guard, leaf]);
        }
        Ok(Vec::new())
    }

    /// One operand of a product, with its components at the width of the sum.
    fn factor(
        &mut self,
        argument: usize,
        signed: bool,
        sum: (bool, Width),
    ) -> Result<(Matrix, Vec<Value>)> {
        let id = self.argument(argument)?;
        let matrix = self.cooperative_matrix(self.type_of(id)?)?;
        let leaves = self.leaves(id)?;
        let (is_float, to) = sum;
        if self.is_float(matrix) != is_float {
            return Err(self.unsupported("a product of matrices of integers and of floats"));
        }
        let is_bfloat = self.module.is_bfloat16(matrix.component);
        let widening = [
            [Operation::UResize, Operation::SResize][usize::from(signed)],
            Operation::FResize,
        ][usize::from(is_float)];
        let widen = |Self { builder, .. }: &mut Self, [x]: [Value; 1]| {
            let x = if is_bfloat {
                bfloat::widen(builder, x)
            } else {
                x
            };
            builder.compute(widening, to, &[x])
        };
        Ok((matrix, self.map([&leaves], widen)))
    }

    fn is_float(&self, matrix: Matrix) -> bool {
        self.module
            .scalar(matrix.component)
            .is_none_or(|scalar| scalar.kind == ScalarKind::Float)
    }

    /// Puts a matrix in scratch memory by rows, `start` scalars after `operands`.
    fn stage(
        &mut self,
        matrix: Matrix,
        leaves: &[Value],
        operands: [Value; 3],
        start: u32,
    ) -> Stored {
        let scale = self.builder.width(leaves[0]).bytes();
        let access = Access {
            scale,
            offset: start * scale,
            ..Access::plain(Space::Workgroup)
        };
        let steps = [self.builder.word(matrix.columns), self.builder.word(1)];
        let own = self.at_corner(
            Stored {
                access,
                operands,
                steps,
            },
            matrix.corner,
        );
        for (place, &leaf) in matrix.places().zip(leaves) {
            let (access, [allocation, index, guard]) = self.component_at(&own, place);
            self.builder
                .effect(StmtKind::Store(access), &[allocation, index, guard, leaf]);
        }
        Stored {
            access,
            operands,
            steps,
        }
    }

    /// Adds to each of an invocation's components the `depth` products of its row of A with its column of B.
    fn accumulate(
        &mut self,
        c: Matrix,
        depth: u32,
        [left, right]: [Stored; 2],
        first: &[Value],
        is_float: bool,
    ) -> Vec<Value> {
        let block = greatest_common_divisor(depth, BLOCK);
        let width = self.builder.width(first[0]);
        let zero = self.builder.word(0);
        let done = self.builder.new_label();
        // Unrolled, a shader's few products would take far longer to compile, and run no faster.
        self.builder.keep_loops_rolled();
        let mut state = self.builder.start_loop(&[first, &[zero]].concat());
        let counter = state.pop().unwrap_or(zero);
        // This changes nothing, but shows the engines that every read is in bounds.
        let step = lane!(self.builder, UMin(counter, { depth - block }));
        let left = self.at_corner(left, [zero, step]);
        let right = self.at_corner(right, [step, zero]);
        let read = |this: &mut Self, stored: &Stored, place| {
            let (access, operands) = this.component_at(stored, place);
            this.builder.value(StmtKind::Load(access), width, &operands)
        };
        for n in 0..block {
            let mut y = zero;
            for (sum, [row, column]) in state.iter_mut().zip(c.places()) {
                y = if row == 0 {
                    read(self, &right, [n, column])
                } else {
                    y
                };
                let x = read(self, &left, [row, n]);
                let old = *sum;
                *sum = if is_float {
                    lane!(self.builder, Fma(x, y, old))
                } else {
                    lane!(self.builder, Add(Mul(x, y), old))
                };
            }
        }
        let next = lane!(self.builder, Add(counter, block));
        let finished = lane!(self.builder, Eq(next, depth));
        self.builder.jump_if(finished, done, &state);
        self.builder.repeat(&[&state[..], &[next]].concat());
        self.builder
            .place(done, &vec![width; first.len()])
            .into_vec()
    }

    fn multiply_add(&mut self) -> Result<Vec<Value>> {
        let flags = Operands(self.current().arguments().get(3).copied().unwrap_or(0));
        let result = self.cooperative_matrix(self.result_type()?)?;
        let is_float = self.is_float(result);
        let width = result.width.max(Width::W32);
        let (a, a_leaves) = self.factor(
            0,
            flags.contains(Operands::MatrixASignedComponentsKHR),
            (is_float, width),
        )?;
        let (builder, b_leaves) = self.factor(
            1,
            flags.contains(Operands::MatrixBSignedComponentsKHR),
            (is_float, width),
        )?;
        let (c, c_leaves) = self.factor(
            2,
            flags.contains(Operands::MatrixCSignedComponentsKHR),
            (is_float, width),
        )?;
        if (a.rows, a.columns, builder.columns, c.rows, c.columns)
            != (c.rows, builder.rows, c.columns, result.rows, result.columns)
        {
            return Err(self.ill_formed());
        }
        self.spend(a_leaves.len() + b_leaves.len())?;

        let size = self.options.subgroup_size;
        let scalars = size * (a_leaves.len() + b_leaves.len()) as u32;
        let bytes = u64::from(scalars)
            * u64::from(self.builder.program().invocations().div_ceil(size) * width.bytes());
        if bytes > limits::WORKGROUP_BYTES.into() {
            return Err(self.over_limit(format!(
                "the matrices take {bytes} bytes, over the limit of workgroup memory"
            )));
        }
        let first = lane!(
            self.builder,
            Mul(UDiv({ self.local_index() }, size), scalars)
        );
        let operands = [
            self.scratch(Scope::Subgroup, bytes as u32),
            first,
            self.builder.boolean(true),
        ];
        let zero = self.builder.word(0);
        let rows = self.stage(a, &a_leaves, operands, 0);
        let rows = self.at_corner(rows, [c.corner[0], zero]);
        let columns = self.stage(builder, &b_leaves, operands, a.rows * a.columns);
        let columns = self.at_corner(columns, [zero, c.corner[1]]);
        // A subgroup runs in lockstep, so the next product's stores need no barrier of their own.
        self.meet(Scope::Subgroup);

        let saturates = !is_float && flags.contains(Operands::SaturatingAccumulationKHR);
        let first = if saturates {
            vec![self.builder.constant(width, 0); c_leaves.len()]
        } else {
            c_leaves.clone()
        };
        let sums = self.accumulate(c, a.columns, [rows, columns], &first, is_float);
        let is_bfloat = self.module.is_bfloat16(result.component);
        let leaves = self.map(
            [&sums, &c_leaves],
            |Self { builder, .. }, [sum, c]| match () {
                _ if is_bfloat => bfloat::narrow(builder, sum, None),
                _ if is_float => builder.narrowed(sum, result.width, None),
                _ if saturates => {
                    let terms = [sum, c].map(|it| builder.resize(it, result.width));
                    saturated_sum(
                        builder,
                        terms,
                        flags.contains(Operands::MatrixResultSignedComponentsKHR),
                    )
                }
                _ => builder.resize(sum, result.width),
            },
        );
        Ok(self.if_together(&leaves, &[]))
    }
}
