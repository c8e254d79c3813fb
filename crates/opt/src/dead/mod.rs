//! Passes that remove what nothing needs.

mod code;
mod components;
mod globals;
mod members;

use spirula_binary::Result;

pub(crate) use components::remove_dead_components;
pub(crate) use globals::{
    Sweep, remove_dead_functions, remove_dead_globals, remove_unused_interface,
};
pub(crate) use members::{remove_dead_members, shorten_input_arrays};

use crate::context::Context;

/// Removes the code, and then the declarations, that do not bear on what the module does.
pub(crate) fn remove_dead_code(cx: &mut Context<'_>) -> Result<()> {
    remove_dead_statements(cx)?;
    remove_dead_globals(cx, Sweep::All)
}

/// Removes dead code from the functions, and leaves the declarations.
pub(crate) fn remove_dead_statements(cx: &mut Context<'_>) -> Result<()> {
    let unread = code::unread_globals(cx);
    cx.defined_functions()
        .into_iter()
        .try_for_each(|function| code::remove_dead_code(cx, function, &unread))
}
