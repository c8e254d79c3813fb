//! Tests an instruction against its signature.

use super::prelude::*;

/// The most words of an instruction that is cached.
const KEY_WORDS: usize = 8;
/// The cache has two to the power of this many entries.
const INDEX_BITS: u32 = 9;
/// 2^32 over the golden ratio, which spreads a multiplicative hash over its high bits.
const HASH_FACTOR: u32 = 0x9e37_79b1;

/// An instruction's words without its result, and with each value's type in its place.
type Key = [u32; KEY_WORDS];

/// A direct-mapped cache of the combinations of an opcode and operand types that have passed. A
/// module uses few of them, over and over, so most instructions need no other test.
pub(super) struct SignatureCache {
    /// Whether each opcode may have a signature, once that has been looked up.
    has_signature: PerOp<Option<bool>>,
    passed: Vec<Key>,
}

impl SignatureCache {
    pub fn new() -> Self {
        Self {
            has_signature: PerOp::new(),
            passed: vec![[0; KEY_WORDS]; 1 << INDEX_BITS],
        }
    }

    #[inline]
    pub fn check(&mut self, cx: &Cx<'_>) -> Result<()> {
        let op = cx.op;
        let has_signature = *self.has_signature.of(op).get_or_insert_with(|| {
            Signature::of(op).is_some() || op.is_ext_inst() || op == Op::SpecConstantOp
        });
        if !has_signature {
            return Ok(());
        }
        if cx.inst.words().len() > KEY_WORDS {
            return check(cx);
        }
        let (key, index) = key_and_index(cx);
        if self.passed[index] != key {
            check(cx)?;
            if depends_only_on_types(cx) {
                self.passed[index] = key;
            }
        }
        Ok(())
    }
}

/// An instruction's key, and the entry of the cache that it belongs in.
#[inline]
fn key_and_index(cx: &Cx<'_>) -> (Key, usize) {
    let mut key = [0; KEY_WORDS];
    let mut hash = 0u32;
    for ((part, &word), &kind) in key.iter_mut().zip(cx.inst.words()).zip(cx.kinds(cx.id)) {
        *part = match kind {
            OperandKind::IdResult => 0,
            OperandKind::IdRef => Id::new(word)
                .and_then(|id| cx.module.type_of(id))
                .map_or(0, TypeId::get),
            _ => word,
        };
        hash = (hash ^ *part).wrapping_mul(HASH_FACTOR);
    }
    (key, (hash >> (u32::BITS - INDEX_BITS)) as usize)
}

/// Whether any other instruction with the same key would pass as this one has. That is not so where
/// an operand must be a constant.
fn depends_only_on_types(cx: &Cx<'_>) -> bool {
    cx.signature(cx.id)
        .is_none_or(|(signature, _)| !signature.operands.iter().any(|term| term.constant))
}

pub(super) fn check(cx: &Cx<'_>) -> Result<()> {
    let Some((signature, operands)) = cx.signature(cx.id) else {
        return Ok(());
    };
    let result = cx.result_type();
    if let Some(pattern) = signature.result.pattern {
        result.must_be(pattern)?;
    }
    // Every pattern comes before any link, so that a link compares types of the right kinds.
    let terms = operands
        .clone()
        .enumerate()
        .map_while(|(index, operand)| Some((signature.operand(index)?, operand)));
    for (term, (word, id)) in terms.clone() {
        if let Some(pattern) = term.pattern {
            cx.type_at(word, id).must_be(pattern)?;
        }
        if term.constant {
            cx.must_be_constant(id)?;
        }
    }
    let links = |term: &Term, own: Typed<'_>| -> Result<()> {
        for link in term.links.iter().map_while(|&link| link) {
            if link.other_term == RESULT {
                own.must_link(link, result)?;
            } else if let Some((word, id)) = operands.clone().nth(link.other_term) {
                own.must_link(link, cx.type_at(word, id))?;
            }
        }
        Ok(())
    };
    links(&signature.result, result)?;
    terms
        .filter(|(term, _)| term.links[0].is_some())
        .try_for_each(|(term, (word, id))| links(term, cx.type_at(word, id)))
}
