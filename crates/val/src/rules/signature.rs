//! Tests an instruction against its signature.

use super::prelude::*;

/// Remembers combinations of an opcode and types that have passed, since most recur often.
pub(super) struct Passed {
    kinds: PerOp<Kind>,
    /// An instruction's words without its result, and with each value's type in its place. Each key has one place, and
    /// takes it from the one before.
    keys: Vec<[u32; KEY]>,
}

const KEY: usize = 8;
const PLACES: usize = 512;

/// What is known of an opcode's signature.
#[derive(Clone, Copy, Default, PartialEq)]
enum Kind {
    #[default]
    Unknown,
    Absent,
    Present,
}

impl Passed {
    pub fn new() -> Self {
        Self {
            kinds: PerOp::new(),
            keys: vec![[0; KEY]; PLACES],
        }
    }

    #[inline]
    pub fn check(&mut self, cx: &Cx<'_>) -> Result<()> {
        let kind = self.kinds.of(cx.op);
        if *kind == Kind::Unknown {
            let may_have = Signature::of(cx.op).is_some()
                || cx.op.is_ext_inst()
                || cx.op == Op::SpecConstantOp;
            *kind = if may_have {
                Kind::Present
            } else {
                Kind::Absent
            };
        }
        let words = cx.inst.words();
        if *kind == Kind::Absent {
            return Ok(());
        } else if words.len() > KEY {
            return check(cx);
        }
        let mut key = [0; KEY];
        let mut hash = 0u32;
        for ((part, &word), &kind) in key.iter_mut().zip(words).zip(cx.kinds(cx.id)) {
            *part = match kind {
                OperandKind::IdResult => 0,
                OperandKind::IdRef => Id::new(word)
                    .and_then(|id| cx.module.type_of(id))
                    .map_or(0, TypeId::get),
                _ => word,
            };
            hash = (hash ^ *part).wrapping_mul(0x9e37_79b1);
        }
        let place = &mut self.keys[(hash >> 23) as usize % PLACES];
        if *place != key && rests_on_types(cx)? {
            *place = key;
        }
        Ok(())
    }
}

/// Checks an instruction, and says whether any other with the same types would pass too.
#[inline(never)]
fn rests_on_types(cx: &Cx<'_>) -> Result<bool> {
    check(cx)?;
    Ok(cx
        .signature(cx.id)
        .is_none_or(|(signature, _)| !signature.operands.iter().any(|term| term.constant)))
}

#[inline(never)]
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
            if link.slot == RESULT {
                own.must_link(link, result)?;
            } else if let Some((word, id)) = operands.clone().nth(link.slot) {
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
