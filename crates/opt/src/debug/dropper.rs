//! Takes ids that are going away out of the debug instructions that refer to them.

use rustc_hash::FxHashMap;
use spirula_binary::{Id, Result};
use spirula_ir::{InstId, Place, Section, Use};
use spirula_spec::ShaderDebugInfoOp as DebugOp;

use super::{DebugImport, GLOBALS};
use crate::context::Context;
use crate::word;

/// Drops uses from debug instructions, and remembers the placeholders that it has found.
#[derive(Default)]
pub(crate) struct DebugDropper {
    /// Each import's `DebugInfoNone`, which stands before every other instruction of that set.
    nones: FxHashMap<Id, Id>,
}

impl DebugDropper {
    /// Drops one use of `id` by a debug instruction. A `DebugValue` gets an undefined value
    /// instead, a global instruction gets `DebugInfoNone`, and any other is removed.
    pub fn drop_use(&mut self, cx: &mut Context<'_>, used: Use, id: Id) -> Result<()> {
        if cx.is_removed(used.inst) {
            return Ok(());
        }
        let Some(import) = cx.debug_import(used.inst) else {
            return Ok(());
        };
        let is_described_value = cx.debug_op(used.inst) == Some(DebugOp::DebugValue)
            && used.word == word::DEBUG_DESCRIBED
            && cx.is_local(id)
            && cx.storage_class(id).is_none();
        let placeholder = match cx.type_of(id) {
            Some(ty) if is_described_value && cx.is_plain_data(ty) => cx.undef(ty)?,
            _ if cx.parent(used.inst).is_none() => self.none(cx, import)?,
            _ => {
                cx.remove(used.inst);
                return Ok(());
            }
        };
        cx.set_use(used, placeholder);
        Ok(())
    }

    /// The `DebugInfoNone` of an import, which is added unless it is the import's first
    /// instruction.
    fn none(&mut self, cx: &mut Context<'_>, import: DebugImport) -> Result<Id> {
        if let Some(&none) = self.nones.get(&import.id) {
            return Ok(none);
        }
        let is_of_import = |&inst: &InstId| {
            cx.op(inst).is_ext_inst()
                && cx.debug_import(inst).is_some_and(|own| own.id == import.id)
        };
        let first = cx.section(Section::Globals).find(is_of_import);
        let none = match first {
            Some(first) if cx.debug_op(first) == Some(DebugOp::DebugInfoNone) => first,
            _ => {
                let place = first.map_or(GLOBALS, Place::Before);
                cx.add_debug(place, import, DebugOp::DebugInfoNone, &[])?
            }
        };
        self.nones.insert(import.id, cx.id(none));
        Ok(cx.id(none))
    }
}
