//! Passes that remove what nothing needs: code, globals, components of vectors, and members of
//! structs.

mod code;
mod components;
mod globals;
mod interface;
mod members;

use spirula_binary::Result;
use spirula_ir::InstId;

pub(crate) use code::remove_dead_statements;
pub(crate) use components::remove_dead_components;
pub(crate) use globals::{Removable, remove_dead_functions, remove_dead_globals};
pub(crate) use interface::{remove_unused_interface, shorten_input_arrays};
pub(crate) use members::remove_dead_members;

use crate::context::Context;
use crate::inst_set::InstSet;

/// Removes the code, and then the declarations, that do not bear on what the module does.
pub(crate) fn remove_dead_code(cx: &mut Context<'_>) -> Result<()> {
    remove_dead_statements(cx)?;
    remove_dead_globals(cx, Removable::All)
}

/// The state of the marking phase of a mark-and-sweep pass.
struct Worklist {
    live: InstSet,
    /// The live instructions whose own needs are yet to be marked.
    pending: Vec<InstId>,
}

impl Worklist {
    fn new(cx: &mut Context<'_>) -> Self {
        Self {
            live: cx.take_inst_set(),
            pending: Vec::new(),
        }
    }

    #[inline]
    fn mark(&mut self, inst: InstId) {
        if self.live.insert(inst) {
            self.pending.push(inst);
        }
    }
}
