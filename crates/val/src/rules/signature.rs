//! Tests an instruction against its signature.

use super::prelude::*;

/// The combinations of a signature, a result type and up to four operand types that have passed. Most recur often.
#[derive(Default)]
pub(super) struct Passed(Set<(*const Signature, usize, [Option<TypeId>; 5])>);

impl Passed {
    #[inline]
    pub fn check(&mut self, cx: &Cx<'_>) -> Result<()> {
        let Some((signature, operands)) = cx.signature(cx.id) else { return Ok(()) };
        let (mut types, mut count) = ([cx.inst.result_type(), None, None, None, None], 0);
        for (_, id) in operands.clone() {
            count += 1;
            types[count.min(4)] = cx.module.type_of(id);
        }
        if count <= 4 && self.0.contains(&(signature, count, types)) {
            return Ok(());
        }
        check(cx, signature, operands)?;
        if count <= 4 && !signature.operands.iter().any(|term| term.constant) {
            self.0.insert((signature, count, types));
        }
        Ok(())
    }
}

#[inline(never)]
fn check(cx: &Cx<'_>, signature: &Signature, operands: impl Iterator<Item = (usize, Id)> + Clone) -> Result<()> {
    let result = cx.result_type();
    if let Some(pattern) = signature.result.pattern {
        result.must_be(pattern)?;
    }
    // Every pattern comes before any link, so that a link compares types of the right kinds.
    let terms = operands.clone().enumerate().map_while(|(index, operand)| Some((signature.operand(index)?, operand)));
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
