//! Building composites and taking them apart.

use super::prelude::*;

/// The most parts that one `OpCopyLogical` may rebuild.
const MAX_COPIED_PARTS: u64 = 1 << 16;

impl Translator<'_> {
    pub fn extract(&self, whole: &Val, index: u32) -> Val {
        let ty = self.types.part(whole.ty, index.into()).unwrap_or(I8);
        match self.types.count(whole.ty) {
            1 => self.emit(ty, format_args!("extractvalue {whole}, {index}")),
            _ => self.emit(ty, format_args!("extractelement {whole}, i32 {index}")),
        }
    }

    pub fn insert(&self, whole: &Val, part: &Val, index: u32) -> Val {
        match self.types.count(whole.ty) {
            1 => self.emit(
                whole.ty,
                format_args!("insertvalue {whole}, {part}, {index}"),
            ),
            _ => self.emit(
                whole.ty,
                format_args!("insertelement {whole}, {part}, i32 {index}"),
            ),
        }
    }

    /// A composite from its parts, or a scalar from its one.
    pub fn construct(&self, ty: Ty, parts: &[Val]) -> Val {
        match parts {
            [only] if self.types.bits(ty) != 0 && self.types.count(ty) == 1 => only.clone(),
            _ => parts
                .iter()
                .zip(0..)
                .fold(self.val(ty, "undef"), |whole, (part, at)| {
                    self.insert(&whole, part, at)
                }),
        }
    }

    /// The components of a vector, or a scalar alone.
    pub fn components(&self, value: &Val) -> Vec<Val> {
        let count = self.types.count(value.ty);
        if count == 1 {
            vec![value.clone()]
        } else {
            (0..count).map(|at| self.extract(value, at)).collect()
        }
    }

    pub fn shuffle(
        &self,
        left: &Val,
        right: &Val,
        choices: impl ExactSizeIterator<Item = Option<u32>>,
    ) -> Val {
        let count = choices.len() as u32;
        let mask = joined(
            choices.map(|choice| choice.map_or("i32 undef".into(), |at| format!("i32 {at}"))),
        );
        let ty = self.types.vector(self.types.scalar(left.ty), count);
        self.emit(
            ty,
            format_args!("shufflevector {left}, {right}, <{count} x i32> <{mask}>"),
        )
    }

    /// The value of a composite instruction, or `None` if LLVM has nothing like it.
    pub fn composite(&self, op: Op, ty: Ty, words: &[u32]) -> Result<Option<Val>> {
        Ok(Some(match (op, words) {
            (Op::CopyObject, &[value]) => self.value(value)?,
            (Op::CopyLogical, &[value]) => {
                let mut budget = MAX_COPIED_PARTS;
                self.copy_logical(&self.value(value)?, ty, &mut budget)?
            }
            (Op::CompositeConstruct, _) => {
                let mut parts = self.values_of(words)?;
                // A vector may be made of smaller ones.
                if self.types.count(ty) > 1 {
                    parts = parts
                        .iter()
                        .flat_map(|part| self.components(part))
                        .collect();
                }
                self.construct(ty, &parts)
            }
            (Op::CompositeExtract, &[whole, ref path @ ..]) => {
                let whole = self.value(whole)?;
                path.iter()
                    .fold(whole, |part, &index| self.extract(&part, index))
            }
            (Op::CompositeInsert, &[part, whole, ref path @ ..]) => {
                self.insert_at_path(whole, part, path)?
            }
            (Op::VectorExtractDynamic, _) => {
                let operands = joined(self.values_of(words)?);
                self.emit(ty, format_args!("extractelement {operands}"))
            }
            (Op::VectorInsertDynamic, _) => {
                let operands = joined(self.values_of(words)?);
                self.emit(ty, format_args!("insertelement {operands}"))
            }
            (Op::VectorShuffle, &[left, right, ref choices @ ..]) => {
                self.shuffle_unequal(self.value(left)?, self.value(right)?, choices)
            }
            _ => return Ok(None),
        }))
    }

    /// Takes out each level along `path`, and puts them back with `part` in the innermost.
    fn insert_at_path(&self, whole: u32, part: u32, path: &[u32]) -> Result<Val> {
        let mut levels = vec![self.value(whole)?];
        for (depth, &index) in path.iter().enumerate().take(path.len().saturating_sub(1)) {
            levels.push(self.extract(&levels[depth], index));
        }
        let mut changed = self.value(part)?;
        for (level, &index) in levels.iter().zip(path).rev() {
            changed = self.insert(level, &changed, index);
        }
        Ok(changed)
    }

    /// LLVM shuffles only vectors of one length, so the shorter is padded first.
    fn shuffle_unequal(&self, left: Val, right: Val, choices: &[u32]) -> Val {
        let left_count = self.types.count(left.ty);
        let padded_count = left_count.max(self.types.count(right.ty));
        let pad = |vector: Val| match self.types.count(vector.ty) {
            count if count == padded_count => vector,
            count => {
                let kept = (0..padded_count).map(|index| (index < count).then_some(index));
                self.shuffle(&vector, &vector, kept)
            }
        };
        let left = pad(left);
        let right = pad(right);
        let choices = choices.iter().map(|&index| match index {
            u32::MAX => None,
            _ if index < left_count => Some(index),
            _ => Some(index - left_count + padded_count),
        });
        self.shuffle(&left, &right, choices)
    }

    /// Rebuilds a value in a type of the same shape, from at most `budget` parts.
    fn copy_logical(&self, value: &Val, ty: Ty, budget: &mut u64) -> Result<Val> {
        let count = match self.types.shape(ty) {
            _ if value.type_text == self.types.text(ty) => return Ok(value.clone()),
            Type::Array(_, count) => count,
            Type::Struct(members, _) => members.len() as u64,
            _ => 0,
        };
        *budget = budget
            .checked_sub(count.max(64))
            .ok_or_else(|| refusal("OpCopyLogical of so large a value"))?;
        let part = |at| {
            self.copy_logical(
                &self.extract(value, at as u32),
                self.types.part(ty, at).unwrap_or(I8),
                budget,
            )
        };
        Ok(self.construct(ty, &(0..count).map(part).collect::<Result<Vec<_>>>()?))
    }
}
