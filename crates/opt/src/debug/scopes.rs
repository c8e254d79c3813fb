//! Gives inlined code scopes that say where it was inlined.
//!
//! A scope may name a `DebugInlinedAt`, which names the next one out, and so on: a chain with a
//! link for each inlined call. Inlining one more call copies each chain in the callee, with a link
//! for that call at its outer end.

use rustc_hash::FxHashMap;
use spirula_binary::{Id, Result, view};
use spirula_ir::{InstId, Place};
use spirula_spec::{ExtSet, ShaderDebugInfoOp as DebugOp};

use super::{DebugImport, GLOBALS};
use crate::context::Context;

/// The operands of a `DebugScope`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Scope {
    lexical_scope: u32,
    inlined_at: Option<Id>,
}

/// The scopes of the code that one call is replaced by.
pub(crate) struct InlinedScopes {
    call: InstId,
    /// For each chain in the callee, its copy with the call at the end. `None` is the empty chain.
    chains: FxHashMap<Option<Id>, Id>,
    /// For each scope in the callee, the `DebugScope` of its inlined form.
    markers: FxHashMap<Scope, InstId>,
}

impl InlinedScopes {
    pub fn new(call: InstId) -> Self {
        Self {
            call,
            chains: FxHashMap::default(),
            markers: FxHashMap::default(),
        }
    }

    /// Puts a copy of one of the callee's instructions in the inlined form of its scope.
    pub fn rescope(&mut self, cx: &mut Context<'_>, copy: InstId) -> Result<()> {
        let mut position = cx.position(copy);
        let Some(marker) = position.scope else {
            return Ok(());
        };
        if cx.position(self.call).scope.is_none() {
            return Ok(());
        }
        let Some(import) = cx.debug_import(marker) else {
            return Ok(());
        };
        let Some(&lexical_scope) = cx.debug_operands(marker).first() else {
            return Ok(());
        };
        let scope = Scope {
            lexical_scope,
            inlined_at: cx.inlined_at(copy),
        };
        if !self.markers.contains_key(&scope) {
            let chain = self.extended_chain(cx, import, scope.inlined_at)?;
            let operands = [lexical_scope, chain.get()];
            let marker = cx.add_debug(Place::Marker, import, DebugOp::DebugScope, &operands)?;
            self.markers.insert(scope, marker);
        }
        position.scope = Some(self.markers[&scope]);
        cx.set_position(copy, position);
        Ok(())
    }

    /// A copy of `chain` with the call at its outer end.
    fn extended_chain(
        &mut self,
        cx: &mut Context<'_>,
        import: DebugImport,
        chain: Option<Id>,
    ) -> Result<Id> {
        if self.chains.is_empty() {
            let call_site = self.add_call_site(cx, import)?;
            self.chains.insert(None, call_site);
        }

        // Walk outwards until a link has a copy already.
        let mut uncopied = Vec::new();
        let mut next = chain;
        while !self.chains.contains_key(&next)
            && let Some(link) = next.and_then(|id| cx.def(id))
        {
            uncopied.push(link);
            next = outer_link(cx, link);
        }

        let mut outer = *self.chains.get(&next).unwrap_or(&self.chains[&None]);
        for link in uncopied.into_iter().rev() {
            let line_and_scope = cx.debug_operands(link).iter().copied().take(2);
            let operands: Vec<u32> = line_and_scope.chain([outer.get()]).collect();
            let copy = cx.add_debug(GLOBALS, import, DebugOp::DebugInlinedAt, &operands)?;
            outer = cx.id(copy);
            self.chains.insert(Some(cx.id(link)), outer);
        }
        Ok(outer)
    }

    /// Adds the `DebugInlinedAt` for the call itself.
    fn add_call_site(&self, cx: &mut Context<'_>, import: DebugImport) -> Result<Id> {
        let line = match cx.source_line(self.call) {
            Some(source) => Some(source.line),
            None => cx
                .source_scope(self.call)
                .and_then(|scope| scope.number("Line")),
        };
        let line = line.unwrap_or(0);
        // The non-semantic set has the ids of constants where the others have literals.
        let line = if import.set == ExtSet::ShaderDebugInfo {
            cx.uint(line)?.get()
        } else {
            line
        };
        let mut operands = vec![line];
        if let Some(marker) = cx.position(self.call).scope {
            operands.extend(cx.debug_operands(marker));
        }
        let call_site = cx.add_debug(GLOBALS, import, DebugOp::DebugInlinedAt, &operands)?;
        Ok(cx.id(call_site))
    }
}

/// The `DebugInlinedAt` that another names as the next one out. It must be defined earlier, which
/// rules out a cycle.
fn outer_link(cx: &Context<'_>, link: InstId) -> Option<Id> {
    let outer = cx.view::<view::ExtInst>(link)?.operands.nth(2)?;
    (cx.def(outer)? < link).then_some(outer)
}
