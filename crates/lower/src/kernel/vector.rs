//! The functions of OpenCL.std that work on whole vectors: selections, geometry, loads and stores.

use spirula_binary::Result;
use spirula_ir::scalar::{Operation, Width};
use spirula_lanes::{Value, lane};
use spirula_spec::{FPRoundingMode, OpenClOp as Cl};

use super::precise::Math;
use crate::access::Qualifiers;
use crate::common::resize_float;
use crate::composite::select_by_index;
use crate::matrix::cross;
use crate::pointer::Pointer;
use crate::{Leaves, Lowering};

impl Lowering<'_> {
    /// The result, if `op` is a function whose components depend on more than the same components
    /// of its operands.
    pub(super) fn vector_function(&mut self, op: Cl, operands: &[Leaves]) -> Option<Vec<Value>> {
        let width = self.builder.width(operands.first()?[0]);
        Some(match (op, operands) {
            (Cl::select, [if_false, if_true, condition]) => {
                let is_scalar = condition.len() == 1;
                self.build_each(
                    [if_false, if_true, condition],
                    |builder, [if_false, if_true, bits]| {
                        // In a vector, only the highest bit of each component counts.
                        let is_true = if is_scalar {
                            lane!(builder, Ne(bits, 0))
                        } else {
                            lane!(builder, SLt(bits, 0))
                        };
                        builder.select(is_true, if_true, if_false)
                    },
                )
            }
            (Cl::shuffle | Cl::shuffle2, [sources @ .., mask]) if !sources.is_empty() => {
                let choices = sources.concat();
                self.build_each([mask], |builder, [index]| {
                    let index = lane!(builder, And(index, { choices.len() as u32 - 1 }));
                    select_by_index(builder, index, &choices, choices[0])
                })
            }
            (Cl::cross, [x, y]) if x.len() >= 3 && y.len() >= 3 => {
                let mut product = cross(&mut self.builder, x, y);
                product.resize(x.len(), self.builder.constant(width, 0));
                product
            }
            (Cl::length | Cl::fast_length, [x]) => {
                let x = self.resize_floats(x, Width::W64);
                let length = Math::new(&mut self.builder, width).length(&x);
                self.resize_floats(&[length], width)
            }
            (Cl::distance | Cl::fast_distance, [x, y]) => {
                let [x, y] = [x, y].map(|vector| self.resize_floats(vector, Width::W64));
                let difference = self.apply_each(Operation::FSub, &x, &y);
                let length = Math::new(&mut self.builder, width).length(&difference);
                self.resize_floats(&[length], width)
            }
            (Cl::normalize | Cl::fast_normalize, [x]) => {
                let x = self.resize_floats(x, Width::W64);
                let direction = Math::new(&mut self.builder, width).normalize(&x);
                self.resize_floats(&direction, width)
            }
            _ => return None,
        })
    }

    fn resize_floats(&mut self, floats: &[Value], to: Width) -> Vec<Value> {
        self.build_each([floats], |builder, [x]| resize_float(builder, x, to))
    }

    /// `vloadn`, and its kin that read halves.
    pub(super) fn vector_load(&mut self, op: Cl, words: &[u32]) -> Result<Vec<Value>> {
        let &[offset, base, ..] = words else {
            return Err(self.ill_formed());
        };
        let (to, count) = self.result_shape()?;
        let mut leaves = Vec::new();
        for pointer in self.component_pointers(op, offset, base, count)? {
            let leaf = self.load(&pointer, Qualifiers::default())?[0];
            leaves.push(match op {
                Cl::vloadn => leaf,
                _ => resize_float(&mut self.builder, leaf, to),
            });
        }
        Ok(leaves)
    }

    /// `vstoren`, and its kin that write halves.
    pub(super) fn vector_store(&mut self, op: Cl, words: &[u32]) -> Result<()> {
        let &[data, offset, base, ref mode @ ..] = words else {
            return Err(self.ill_formed());
        };
        let leaves = self.leaves(self.id(data)?)?;
        let mode = mode.first().copied().map(FPRoundingMode);
        let pointers = self.component_pointers(op, offset, base, leaves.len())?;
        for (pointer, &leaf) in pointers.iter().zip(leaves.iter()) {
            let stored = match op {
                Cl::vstoren => leaf,
                _ => self.builder.narrowed(leaf, Width::W16, mode),
            };
            self.store(pointer, &[stored], Qualifiers::default())?;
        }
        Ok(())
    }

    /// A pointer to each of the `count` components of the vector that is `offset` vectors after
    /// `base`, which points to a scalar.
    fn component_pointers(
        &mut self,
        op: Cl,
        offset: u32,
        base: u32,
        count: usize,
    ) -> Result<Vec<Pointer>> {
        let offset = self.scalar(self.id(offset)?)?;
        let base = self.pointer(self.id(base)?)?;
        let is_aligned = matches!(
            op,
            Cl::vloada_halfn | Cl::vstorea_halfn | Cl::vstorea_halfn_r
        );
        let padded_count = if is_aligned && count == 3 {
            4
        } else {
            count as u32
        };
        let size = base.layout.size;
        let is_scalar = base.layout.leaves == 1;
        let Some(stride) = size.checked_mul(padded_count).filter(|_| is_scalar) else {
            return Err(self.ill_formed());
        };
        let first = self.offset_pointer(&base, offset, stride);
        Ok((0..count as u32)
            .map(|n| first.part(n * size, &base.layout))
            .collect())
    }
}
