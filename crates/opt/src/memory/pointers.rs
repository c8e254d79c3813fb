//! Pointers and access chains: where they lead, and making and retyping them.

use spirula_binary::{Id, Result, TypeId};
use spirula_ir::{InstId, Type};
use spirula_spec::{Decoration, Op, StorageClass};

use crate::context::Context;
use crate::word;

/// The most access chains that are followed from a pointer to its variable, and the most arrays
/// that are looked through for their element.
const MAX_DEPTH: usize = 64;

/// One index of an access chain.
pub(crate) struct ChainStep {
    /// The word of the instruction that has the index.
    pub word: usize,
    /// The composite that it picks a part of.
    pub indexed_type: TypeId,
    /// The value of the index, or 0 if it is not a constant. An index into a struct always is one.
    pub member: u32,
}

/// Whether `op` is an access chain whose operands are a typed base and indexes, with no `Element`.
pub(crate) fn is_simple_chain(op: Op) -> bool {
    matches!(op, Op::AccessChain | Op::InBoundsAccessChain)
}

impl Context<'_> {
    /// The variable that a pointer points into, if access chains and copies alone lead there.
    pub fn base_variable(&self, mut pointer: Id) -> Option<InstId> {
        for _ in 0..MAX_DEPTH {
            let def = self.def(pointer)?;
            match self.op(def) {
                Op::Variable => return Some(def),
                Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject => {
                    pointer = self.first_operand(def)?
                }
                _ => return None,
            }
        }
        None
    }

    /// The storage class of a pointer or a variable.
    pub fn storage_class(&self, pointer: Id) -> Option<StorageClass> {
        match self.ty(self.type_of(pointer)?) {
            Type::Pointer { class, .. } => Some(class),
            _ => None,
        }
    }

    /// Whether a pointer is to a variable of the function or of the invocation.
    pub fn is_function_or_private(&self, pointer: Id) -> bool {
        matches!(
            self.storage_class(pointer),
            Some(StorageClass::Function | StorageClass::Private)
        )
    }

    /// The type of what a typed pointer points to.
    pub fn pointee_of(&self, pointer: Id) -> Option<TypeId> {
        self.pointee(self.type_of(pointer)?)
    }

    /// The type inside all the arrays that `ty` is, which is `ty` itself if that is no array.
    pub fn innermost_element(&self, mut ty: TypeId) -> TypeId {
        for _ in 1..MAX_DEPTH {
            let Type::Array { element, .. } = self.ty(ty) else {
                break;
            };
            ty = element;
        }
        ty
    }

    /// The value of an index, if it is a constant within the parts of `ty`.
    pub fn constant_index(&self, ty: TypeId, index: Id) -> Option<u32> {
        let count = self.part_count(ty)?;
        let bits = self.constants.bits(index)?;
        u32::try_from(bits).ok().filter(|&index| index < count)
    }

    /// The indexes of a typed access chain, for as long as the types that they lead through are
    /// known.
    pub fn chain_steps(&self, chain: InstId) -> impl Iterator<Item = ChainStep> {
        let has_element = !is_simple_chain(self.op(chain));
        let first_word = word::CHAIN_FIRST_INDEX + usize::from(has_element);
        let mut next_type = self
            .first_operand(chain)
            .and_then(|base| self.pointee_of(base));
        let indexes = self
            .used_ids(chain)
            .filter(move |&(word, _)| word >= first_word);
        indexes.map_while(move |(word, index)| {
            let indexed_type = next_type?;
            let member = self.constants.bits(index).unwrap_or(0) as u32;
            next_type = self.part_type(indexed_type, member);
            Some(ChainStep {
                word,
                indexed_type,
                member,
            })
        })
    }

    /// Gives an access chain the type that follows from its base as that is now.
    pub fn retype_chain(&mut self, chain: InstId) -> Result<()> {
        let Some(base) = self.first_operand(chain) else {
            return Ok(());
        };
        let Some(class) = self.storage_class(base) else {
            return Ok(());
        };
        let part_type = match self.chain_steps(chain).last() {
            Some(last) => self.part_type(last.indexed_type, last.member),
            None => self.pointee_of(base),
        };
        let Some(part_type) = part_type else {
            return Ok(());
        };
        let result = self.id(chain);
        if self.storage_class(result) != Some(class) || self.pointee_of(result) != Some(part_type) {
            let ty = self.pointer_type(class, part_type)?;
            self.set_result_type(chain, ty);
        }
        Ok(())
    }

    /// A pointer to the part at `path` of what `base` points to, for use at the instruction
    /// `before`. `class` is the storage class of `base`.
    pub(super) fn pointer_to_part(
        &mut self,
        before: InstId,
        base: Id,
        class: StorageClass,
        part_type: TypeId,
        path: &[u32],
    ) -> Result<Id> {
        if path.is_empty() {
            return Ok(base);
        }
        let indexes = path
            .iter()
            .map(|&index| self.uint(index))
            .collect::<Result<Vec<_>>>()?;
        let ty = self.pointer_type(class, part_type)?;
        let chain = self.emit(before, Op::AccessChain, ty, (base, indexes))?;
        self.inherit(base, chain, Decoration::NonUniform)?;
        Ok(chain)
    }
}
