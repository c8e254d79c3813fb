//! Tests an instruction against its signature.

use super::prelude::*;

pub(super) fn check(cx: &Cx<'_>) -> Result<()> {
    let Some((signature, operands)) = cx.signature(cx.id) else { return Ok(()) };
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
