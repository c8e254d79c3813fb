//! Cooperative matrices, which the invocations of a subgroup hold between them.
//!
//! Neighbouring invocations have neighbouring columns, and each has a run of rows in its column. A
//! subgroup that is narrower than the matrix goes round again for more columns. In a subgroup of
//! 32, invocation 17 has rows 8 to 15 of column 1 of a 16 x 16 matrix. That is the same for every
//! use of a matrix, so all other instructions can take one as an array of the invocation's own
//! components.

mod product;
mod transfer;

use spirula_binary::{Result, TypeId, view};
use spirula_ir::scalar::Width;
use spirula_lanes::build::Builder;
use spirula_lanes::operands::Address;
use spirula_lanes::{Access, Scope, Value, lane};
use spirula_spec::Op;

use crate::Lowering;
use crate::integer::count_ones;
use crate::subgroup::differs_from_first;

/// The instructions that do not take a matrix as an array.
pub(crate) const INSTRUCTIONS: [Op; 4] = [
    Op::CooperativeMatrixLoadKHR,
    Op::CooperativeMatrixStoreKHR,
    Op::CooperativeMatrixMulAddKHR,
    Op::CooperativeMatrixLengthKHR,
];

/// A place in a matrix, or a distance between two.
#[derive(Clone, Copy)]
struct Cell<T> {
    row: T,
    column: T,
}

/// How the components of one type of matrix are distributed among the invocations.
#[derive(Clone, Copy)]
struct Distribution {
    rows: u32,
    columns: u32,
    /// The rows that an invocation has in each of its columns.
    rows_each: u32,
    /// The columns from one of an invocation's to its next.
    column_step: u32,
    /// The invocation's first component.
    origin: Cell<Value>,
    component: TypeId,
    width: Width,
}

impl Distribution {
    /// How far each of an invocation's components is from its first.
    fn cells(self) -> impl Iterator<Item = Cell<u32>> {
        let columns = (0..self.columns).step_by(self.column_step as usize);
        columns.flat_map(move |column| (0..self.rows_each).map(move |row| Cell { row, column }))
    }
}

/// A matrix in memory, seen from one of its components.
#[derive(Clone, Copy)]
struct MatrixView {
    /// With `address`, the access to that component.
    access: Access,
    address: Address,
    /// What the index gains from one row to the next, and from one column to the next.
    strides: Cell<Value>,
}

impl MatrixView {
    /// The same memory, seen from a component further on.
    fn moved_by(mut self, builder: &mut Builder, distance: Cell<Value>) -> Self {
        let down = lane!(builder, Mul({ distance.row }, { self.strides.row }));
        let across = lane!(builder, Mul({ distance.column }, { self.strides.column }));
        self.address.index = lane!(builder, Add({ self.address.index }, Add(down, across)));
        self
    }

    /// The same for a constant distance. Where the strides are constant too, it goes into the
    /// access's offset, so that an invocation's accesses share one index.
    fn at(mut self, builder: &mut Builder, distance: Cell<u32>) -> Self {
        const MAX_FOLDED_STEPS: u64 = 1 << 24;
        for (stride, count) in [
            (self.strides.row, distance.row),
            (self.strides.column, distance.column),
        ] {
            match builder
                .as_constant(stride)
                .map(|stride| stride * u64::from(count))
            {
                Some(steps @ ..MAX_FOLDED_STEPS) => {
                    let bytes = steps as u32 * self.access.scale;
                    self.access.offset = self.access.offset.saturating_add(bytes);
                }
                _ => {
                    self.address.index =
                        lane!(builder, Add({ self.address.index }, Mul(stride, count)))
                }
            }
        }
        self
    }

    fn load(self, builder: &mut Builder, width: Width) -> Value {
        builder.load(self.access, self.address, width)
    }

    fn store(self, builder: &mut Builder, value: Value) {
        builder.store(self.access, self.address, value);
    }
}

impl Lowering<'_> {
    /// One of [`INSTRUCTIONS`].
    pub(crate) fn cooperative(&mut self, op: Op) -> Result<Vec<Value>> {
        match op {
            Op::CooperativeMatrixLengthKHR => {
                let distribution = self.distribution(self.argument(0)?.as_type())?;
                Ok(vec![self.builder.word(distribution.cells().count() as u32)])
            }
            Op::CooperativeMatrixMulAddKHR => self.multiply_add(),
            Op::CooperativeMatrixLoadKHR => self.load_matrix(),
            _ => self.store_matrix().map(|()| Vec::new()),
        }
    }

    pub(crate) fn is_cooperative(&self, ty: TypeId) -> bool {
        self.module.op_of(ty.id()) == Op::TypeCooperativeMatrixKHR
    }

    fn distribution(&mut self, ty: TypeId) -> Result<Distribution> {
        let declared = self
            .module
            .def_view::<view::TypeCooperativeMatrixKHR>(ty.id());
        let declared = declared.ok_or_else(|| self.ill_formed())?;
        if self.scope(declared.scope)? != Scope::Subgroup || self.builder.program().is_graphics() {
            let what = "a cooperative matrix of anything but a compute shader's subgroup";
            return Err(self.unsupported(what));
        }
        let rows = self.number(declared.rows)?;
        let columns = self.number(declared.columns)?;
        let size = self.options.subgroup_size;
        let widths = self.widths(ty)?;
        let column_step = columns.clamp(1, size);
        let invocations_per_column = size / column_step;
        let divides_evenly = columns.is_multiple_of(column_step)
            && size.is_multiple_of(column_step)
            && rows.is_multiple_of(invocations_per_column);
        if !divides_evenly {
            let what =
                format!("a cooperative matrix of {rows} x {columns} in a subgroup of {size}");
            return Err(self.unsupported(what));
        }
        let components = u64::from(rows) * u64::from(columns);
        if widths.is_empty() || widths.len() as u64 * u64::from(size) != components {
            return Err(self.ill_formed());
        }
        let rows_each = rows / invocations_per_column;
        let lane = self.subgroup_lane();
        let origin = Cell {
            row: lane!(self.builder, Mul(UDiv(lane, column_step), rows_each)),
            column: lane!(self.builder, URem(lane, column_step)),
        };
        Ok(Distribution {
            rows,
            columns,
            rows_each,
            column_step,
            origin,
            component: declared.component_type,
            width: widths[0],
        })
    }

    /// Components that are undefined unless the whole subgroup is active, and agrees on `operands`.
    fn undefined_unless_uniform(&mut self, leaves: &[Value], operands: &[Value]) -> Vec<Value> {
        if !self.options.checked {
            return leaves.into();
        }
        let always = self.builder.boolean(true);
        let active = self.ballot(always);
        let builder = &mut self.builder;
        let active_count = count_ones(builder, &active);
        let some_are_absent = lane!(builder, Ne(active_count, { self.options.subgroup_size }));
        let mut disagrees = builder.boolean(false);
        for &operand in operands {
            let differs = differs_from_first(builder, operand);
            disagrees = lane!(builder, Or(disagrees, differs));
        }
        self.map([leaves], |this, [leaf]| {
            let leaf = this.undefined_if(leaf, "not all of a full subgroup takes part", |_| {
                some_are_absent
            });
            let why = "the subgroup does not agree on the pointer and the stride";
            this.undefined_if(leaf, why, |_| disagrees)
        })
    }
}
