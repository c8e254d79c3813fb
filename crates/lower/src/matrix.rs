//! Linear algebra. Every sum runs from its first term to its last, and each product is rounded by itself.

use spirula_binary::{Id, Result};
use spirula_ir::Type;
use spirula_spec::Op;

use super::{Leaves, Lowering};
use spirula_lanes::build::Builder;
use spirula_lanes::{Value, lane};

/// Leaves in columns.
pub(super) struct Matrix {
    pub leaves: Vec<Value>,
    rows: usize,
}

impl Matrix {
    fn new(leaves: &[Value], rows: usize) -> Self {
        Self {
            leaves: leaves.to_vec(),
            rows,
        }
    }

    fn columns(&self) -> std::slice::Chunks<'_, Value> {
        self.leaves.chunks(self.rows)
    }

    pub fn transposed(&self) -> Self {
        let leaves = (0..self.rows)
            .flat_map(|row| self.leaves[row..].iter().step_by(self.rows).copied())
            .collect();
        Self {
            leaves,
            rows: self.columns().len(),
        }
    }

    fn times(&self, builder: &mut Builder, right: &Self) -> Vec<Value> {
        let left = self.transposed();
        let pairs = right
            .columns()
            .flat_map(|column| left.columns().map(move |row| (row, column)));
        pairs
            .map(|(row, column)| dot(builder, row, column))
            .collect()
    }

    pub fn is_square(&self) -> bool {
        self.rows == self.columns().len()
    }

    /// The determinant without one column and one row, with its sign.
    fn cofactor(&self, builder: &mut Builder, column: usize, row: usize) -> Value {
        let kept = self
            .leaves
            .iter()
            .enumerate()
            .filter(|(n, _)| n / self.rows != column && n % self.rows != row);
        let minor = Self {
            leaves: kept.map(|(_, &leaf)| leaf).collect(),
            rows: self.rows - 1,
        }
        .determinant(builder);
        if (column + row).is_multiple_of(2) {
            minor
        } else {
            lane!(builder, FNeg(minor))
        }
    }

    pub fn determinant(&self, builder: &mut Builder) -> Value {
        match self.leaves[..] {
            [one] => one,
            [p, q, r, s] => lane!(builder, FSub(FMul(p, s), FMul(q, r))),
            _ => {
                let cofactors =
                    Vec::from_iter((0..self.rows).map(|row| self.cofactor(builder, 0, row)));
                dot(builder, &self.leaves[..self.rows], &cofactors)
            }
        }
    }

    /// The inverse, times the determinant.
    pub fn adjugate(&self, builder: &mut Builder) -> Vec<Value> {
        (0..self.leaves.len())
            .map(|n| self.cofactor(builder, n % self.rows, n / self.rows))
            .collect()
    }
}

/// Neither vector is empty.
pub(super) fn dot(builder: &mut Builder, x: &[Value], y: &[Value]) -> Value {
    let first = lane!(builder, FMul({ x[0] }, { y[0] }));
    x.iter()
        .zip(y)
        .skip(1)
        .fold(first, |sum, (&x, &y)| lane!(builder, FAdd(sum, FMul(x, y))))
}

impl Lowering<'_> {
    /// The leaves of `id`, which has at least two rows.
    pub(super) fn matrix(&mut self, id: Id, leaves: &[Value]) -> Result<Matrix> {
        match self.module.ty(self.type_of(id)?) {
            Type::Matrix {
                count: columns @ 1..,
                ..
            } if leaves.len() >= 2 * columns as usize => {
                Ok(Matrix::new(leaves, leaves.len() / columns as usize))
            }
            _ => Err(self.ill_formed()),
        }
    }

    pub(super) fn product(&mut self, op: Op, x: &Leaves, y: &Leaves) -> Result<Vec<Value>> {
        let first = self.argument(0)?;
        let second = self.argument(1)?;
        let (left, right) = match op {
            Op::Dot => (Matrix::new(x, 1), Matrix::new(y, y.len())),
            Op::OuterProduct => (Matrix::new(x, x.len()), Matrix::new(y, 1)),
            Op::VectorTimesMatrix => (Matrix::new(x, 1), self.matrix(second, y)?),
            Op::MatrixTimesVector => (self.matrix(first, x)?, Matrix::new(y, y.len())),
            _ => (self.matrix(first, x)?, self.matrix(second, y)?),
        };
        Ok(left.times(&mut self.builder, &right))
    }
}
