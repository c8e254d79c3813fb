//! Builds composites and takes them apart. With constant indices that only rearranges leaves, and
//! makes no code.

use std::ops::Range;

use spirula_binary::{Id, Result, view};
use spirula_ir::Shape;
use spirula_lanes::build::Builder;
use spirula_lanes::{Value, lane};
use spirula_spec::Op;

use crate::Lowering;

/// The one of `choices` at a run-time index, or `otherwise` if the index is beyond them.
pub(crate) fn select_by_index(
    builder: &mut Builder,
    index: Value,
    choices: &[Value],
    otherwise: Value,
) -> Value {
    let mut chosen = otherwise;
    for (position, &choice) in (0u32..).zip(choices) {
        chosen = lane!(builder, Select(Eq(index, position), choice, chosen));
    }
    chosen
}

impl Lowering<'_> {
    pub(crate) fn composite(&mut self) -> Result<Vec<Value>> {
        match self.current().op() {
            Op::CompositeConstruct if !self.is_cooperative(self.result_type()?) => self.construct(),
            Op::CompositeConstruct | Op::CompositeConstructReplicateEXT => {
                let part = self.leaves(self.argument(0)?)?;
                let count = self.result_leaf_count()?;
                Ok(part.iter().copied().cycle().take(count).collect())
            }
            Op::CompositeExtract => {
                let extract: view::CompositeExtract = self.view()?;
                let whole = self.leaves(extract.composite)?;
                let range = self.part_range(extract.composite, extract.indexes.words())?;
                Ok(whole.get(range).ok_or_else(|| self.ill_formed())?.to_vec())
            }
            Op::CompositeInsert => {
                let insert: view::CompositeInsert = self.view()?;
                let part = self.leaves(insert.object)?;
                let mut whole = self.leaves(insert.composite)?.to_vec();
                let range = self.part_range(insert.composite, insert.indexes.words())?;
                match whole.get_mut(range) {
                    Some(replaced) if replaced.len() == part.len() => {
                        replaced.copy_from_slice(&part)
                    }
                    _ => return Err(self.ill_formed()),
                }
                Ok(whole)
            }
            Op::VectorShuffle => self.shuffle_components(),
            op @ (Op::VectorExtractDynamic | Op::VectorInsertDynamic) => self.dynamic_component(op),
            Op::Transpose => {
                let matrix = self.argument(0)?;
                let leaves = self.leaves(matrix)?;
                Ok(self.matrix(matrix, &leaves)?.transposed().leaves)
            }
            op => Err(self.unsupported(op)),
        }
    }

    /// The leaves of all the current instruction's operands, one after another.
    pub(crate) fn construct(&mut self) -> Result<Vec<Value>> {
        let count = self.result_leaf_count()?;
        let mut leaves = Vec::with_capacity(count);
        for &word in self.current().arguments() {
            leaves.extend_from_slice(&self.leaves(self.id(word)?)?);
            if leaves.len() > count {
                return Err(self.ill_formed());
            }
        }
        Ok(leaves)
    }

    fn shuffle_components(&mut self) -> Result<Vec<Value>> {
        let shuffle: view::VectorShuffle = self.view()?;
        let both = [
            self.leaves(shuffle.vector_1)?,
            self.leaves(shuffle.vector_2)?,
        ]
        .concat();
        let width = self.result_width()?;
        let component = |index: u32| match both.get(index as usize) {
            Some(&leaf) => leaf,
            // A kernel's compiler stores a vector of three as one of four, which is no fault.
            None if self.is_kernel() => self.builder.constant(width, 0),
            None => self.undefined(width),
        };
        Ok(shuffle.components.map(component).collect())
    }

    fn dynamic_component(&mut self, op: Op) -> Result<Vec<Value>> {
        let operands = self.operands(self.current().arguments())?;
        match (op, &operands[..]) {
            (Op::VectorExtractDynamic, [vector, index]) => {
                let zero = self.builder.constant(self.builder.width(vector[0]), 0);
                let chosen = select_by_index(&mut self.builder, index[0], vector, zero);
                Ok(vec![self.undefined_if_outside(chosen, index[0], vector)])
            }
            (Op::VectorInsertDynamic, [vector, component, index]) => {
                let component = component[0];
                let index = index[0];
                let replace = |(position, &old): (u32, &Value)| {
                    let new = lane!(self.builder, Select(Eq(index, position), component, old));
                    self.undefined_if_outside(new, index, vector)
                };
                Ok((0..).zip(vector.iter()).map(replace).collect())
            }
            _ => Err(self.ill_formed()),
        }
    }

    fn undefined_if_outside(&mut self, value: Value, index: Value, vector: &[Value]) -> Value {
        self.undefined_if(value, "the index is outside the vector", |builder| {
            lane!(builder, ULe({ vector.len() as u64 }, index))
        })
    }

    fn result_leaf_count(&mut self) -> Result<usize> {
        Ok(self.value_layout(self.result_type()?)?.leaves as usize)
    }

    /// Which of a composite's leaves are those of the part that the indices select.
    fn part_range(&mut self, composite: Id, indexes: &[u32]) -> Result<Range<usize>> {
        let mut layout = self.value_layout(self.type_of(composite)?)?;
        let mut start = 0;
        for &index in indexes {
            let Some((_, part)) = layout.part(index) else {
                return Err(self.invalid("has an index that selects nothing"));
            };
            start += match &layout.shape {
                Shape::Struct { members, .. } => {
                    let earlier = members[..index as usize].iter();
                    earlier.map(|member| member.layout.leaves as usize).sum()
                }
                _ => index as usize * part.leaves as usize,
            };
            layout = part.clone();
        }
        Ok(start..start + layout.leaves as usize)
    }
}
