//! Linear algebra on small matrices and vectors.
//!
//! Every sum runs from its first term to its last, and each product is rounded by itself, so the
//! results are the same on every engine.

use spirula_binary::{Id, Result};
use spirula_ir::Type;
use spirula_lanes::build::Builder;
use spirula_lanes::{Value, lane};
use spirula_spec::Op;

use crate::Lowering;

/// A matrix, or a vector taken as one.
pub(crate) struct Matrix {
    /// Column after column.
    pub leaves: Vec<Value>,
    rows: usize,
}

impl Matrix {
    fn row_vector(leaves: &[Value]) -> Self {
        Self {
            leaves: leaves.to_vec(),
            rows: 1,
        }
    }

    fn column_vector(leaves: &[Value]) -> Self {
        Self {
            leaves: leaves.to_vec(),
            rows: leaves.len(),
        }
    }

    fn columns(&self) -> std::slice::Chunks<'_, Value> {
        self.leaves.chunks(self.rows)
    }

    pub fn is_square(&self) -> bool {
        self.rows == self.columns().len()
    }

    pub fn transposed(&self) -> Self {
        let row = |index: usize| self.leaves[index..].iter().step_by(self.rows).copied();
        Self {
            leaves: (0..self.rows).flat_map(row).collect(),
            rows: self.columns().len(),
        }
    }

    fn times(&self, builder: &mut Builder, right: &Self) -> Vec<Value> {
        let rows = self.transposed();
        let mut product = Vec::new();
        for column in right.columns() {
            product.extend(rows.columns().map(|row| dot(builder, row, column)));
        }
        product
    }

    /// The determinant of what is left without one column and one row, with the sign of that place.
    fn cofactor(&self, builder: &mut Builder, column: usize, row: usize) -> Value {
        let is_kept = |n: &usize| n / self.rows != column && n % self.rows != row;
        let rest = Self {
            leaves: (0..self.leaves.len())
                .filter(is_kept)
                .map(|n| self.leaves[n])
                .collect(),
            rows: self.rows - 1,
        };
        let minor = rest.determinant(builder);
        if (column + row).is_multiple_of(2) {
            minor
        } else {
            lane!(builder, FNeg(minor))
        }
    }

    /// By Laplace's expansion along the first column.
    pub fn determinant(&self, builder: &mut Builder) -> Value {
        match self.leaves[..] {
            [only] => only,
            [a, b, c, d] => lane!(builder, FSub(FMul(a, d), FMul(b, c))),
            _ => {
                let cofactors: Vec<Value> = (0..self.rows)
                    .map(|row| self.cofactor(builder, 0, row))
                    .collect();
                dot(builder, &self.leaves[..self.rows], &cofactors)
            }
        }
    }

    /// The leaves of the inverse times the determinant.
    pub fn adjugate(&self, builder: &mut Builder) -> Vec<Value> {
        (0..self.leaves.len())
            .map(|n| self.cofactor(builder, n % self.rows, n / self.rows))
            .collect()
    }
}

/// The dot product of two vectors, neither of which is empty.
pub(crate) fn dot(builder: &mut Builder, x: &[Value], y: &[Value]) -> Value {
    let mut sum = lane!(builder, FMul({ x[0] }, { y[0] }));
    for (&x, &y) in x.iter().zip(y).skip(1) {
        sum = lane!(builder, FAdd(sum, FMul(x, y)));
    }
    sum
}

/// The cross product of the first three components of two vectors.
pub(crate) fn cross(builder: &mut Builder, x: &[Value], y: &[Value]) -> Vec<Value> {
    let component = |n: usize| {
        let i = (n + 1) % 3;
        let j = (n + 2) % 3;
        lane!(
            builder,
            FSub(FMul({ x[i] }, { y[j] }), FMul({ y[i] }, { x[j] }))
        )
    };
    (0..3).map(component).collect()
}

impl Lowering<'_> {
    /// The leaves of `id` as a matrix, which has at least two rows.
    pub(crate) fn matrix(&mut self, id: Id, leaves: &[Value]) -> Result<Matrix> {
        let Type::Matrix { count: columns, .. } = self.module.ty(self.type_of(id)?) else {
            return Err(self.ill_formed());
        };
        match leaves.len().checked_div(columns as usize) {
            Some(rows @ 2..) => Ok(Matrix {
                leaves: leaves.to_vec(),
                rows,
            }),
            _ => Err(self.ill_formed()),
        }
    }

    /// Any product of vectors and matrices. `x` and `y` are the current instruction's operands.
    pub(crate) fn product(&mut self, op: Op, x: &[Value], y: &[Value]) -> Result<Vec<Value>> {
        let left = match op {
            Op::Dot | Op::VectorTimesMatrix => Matrix::row_vector(x),
            Op::OuterProduct => Matrix::column_vector(x),
            _ => self.matrix(self.argument(0)?, x)?,
        };
        let right = match op {
            Op::Dot | Op::MatrixTimesVector => Matrix::column_vector(y),
            Op::OuterProduct => Matrix::row_vector(y),
            _ => self.matrix(self.argument(1)?, y)?,
        };
        Ok(left.times(&mut self.builder, &right))
    }
}
