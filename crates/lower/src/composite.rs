//! Building composites and taking them apart, which only rearranges leaves.

use std::ops::Range;

use spirula_binary::{Id, Result, view};
use spirula_ir::Shape;
use spirula_spec::Op;

use super::Lowering;
use spirula_lanes::{Value, lane};

const OUTSIDE_VECTOR: &str = "the index is outside the vector";

impl Lowering<'_> {
    pub(super) fn composite(&mut self) -> Result<Vec<Value>> {
        Ok(match self.current().op() {
            Op::CompositeConstruct if !self.is_cooperative(self.result_type()?) => {
                let parts = self.view::<view::CompositeConstruct>()?.constituents;
                let count = self.leaf_count()?;
                let parts = parts
                    .map(|part| self.leaves(part))
                    .collect::<Result<Vec<_>>>()?;
                parts
                    .iter()
                    .flat_map(|part| part.iter().copied())
                    .take(count + 1)
                    .collect()
            }
            Op::CompositeConstruct | Op::CompositeConstructReplicateEXT => {
                let part = self.leaves(self.argument(0)?)?;
                let count = self.leaf_count()?;
                part.iter().copied().cycle().take(count).collect()
            }
            Op::CompositeExtract => {
                let view::CompositeExtract {
                    composite, indexes, ..
                } = self.view()?;
                let whole = self.leaves(composite)?;
                let range = self.part_range(composite, indexes.words())?;
                whole.get(range).ok_or_else(|| self.ill_formed())?.to_vec()
            }
            Op::CompositeInsert => {
                let view::CompositeInsert {
                    object,
                    composite,
                    indexes,
                    ..
                } = self.view()?;
                let part = self.leaves(object)?;
                let mut whole = self.leaves(composite)?.to_vec();
                let slots = whole
                    .get_mut(self.part_range(composite, indexes.words())?)
                    .filter(|it| it.len() == part.len());
                slots
                    .ok_or_else(|| self.ill_formed())?
                    .copy_from_slice(&part);
                whole
            }
            Op::VectorShuffle => {
                let view::VectorShuffle {
                    vector_1,
                    vector_2,
                    components,
                    ..
                } = self.view()?;
                let both = [self.leaves(vector_1)?, self.leaves(vector_2)?].concat();
                let (width, _) = self.result_shape()?;
                // A kernel's compiler stores a vector of three as one of four.
                let mut none = || {
                    if self.is_kernel() {
                        self.builder.constant(width, 0)
                    } else {
                        self.undefined(width)
                    }
                };
                components
                    .map(|n| both.get(n as usize).copied().unwrap_or_else(&mut none))
                    .collect()
            }
            op => return self.dynamic_composite(op),
        })
    }

    fn dynamic_composite(&mut self, op: Op) -> Result<Vec<Value>> {
        if !matches!(
            op,
            Op::VectorExtractDynamic | Op::VectorInsertDynamic | Op::Transpose
        ) {
            return Err(self.unsupported(op));
        }
        let outside = |this: &mut Self, value, index: Value, len: usize| {
            this.undefined_if(value, OUTSIDE_VECTOR, |builder| {
                lane!(builder, ULe({ len as u64 }, index))
            })
        };
        Ok(
            match (op, &self.operands(self.current().arguments())?[..]) {
                (Op::VectorExtractDynamic, [vector, index]) => {
                    let index = index[0];
                    let zero = self.builder.constant(self.builder.width(vector[0]), 0);
                    let pick = |chosen, (&leaf, n): (&Value, u32)| {
                        lane!(self.builder, Select(Eq(index, n), leaf, chosen))
                    };
                    let chosen = vector.iter().zip(0..).fold(zero, pick);
                    vec![outside(self, chosen, index, vector.len())]
                }
                (Op::VectorInsertDynamic, [vector, component, index]) => {
                    let component = component[0];
                    let index = index[0];
                    let replace = |(&leaf, n): (&Value, u32)| {
                        let leaf = lane!(self.builder, Select(Eq(index, n), component, leaf));
                        outside(self, leaf, index, vector.len())
                    };
                    vector.iter().zip(0..).map(replace).collect()
                }
                (Op::Transpose, [matrix]) => {
                    self.matrix(self.argument(0)?, matrix)?.transposed().leaves
                }
                _ => return Err(self.ill_formed()),
            },
        )
    }

    fn leaf_count(&mut self) -> Result<usize> {
        Ok(self.value_layout(self.result_type()?)?.leaves as usize)
    }

    /// Which of a composite's leaves are those of the part that the indices select.
    fn part_range(&mut self, composite: Id, indexes: &[u32]) -> Result<Range<usize>> {
        let mut layout = self.value_layout(self.type_of(composite)?)?;
        let mut start = 0;
        for &index in indexes {
            let (_, part) = layout
                .part(index)
                .ok_or_else(|| self.invalid("has an index that selects nothing"))?;
            start += match &layout.shape {
                Shape::Struct { members, .. } => members[..index as usize]
                    .iter()
                    .map(|it| it.layout.leaves as usize)
                    .sum(),
                _ => index as usize * part.leaves as usize,
            };
            layout = part.clone();
        }
        Ok(start..start + layout.leaves as usize)
    }
}
