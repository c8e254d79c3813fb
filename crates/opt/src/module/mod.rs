//! Passes over the declarations of a module: its constants, types, decorations, debug information and ids.

mod duplicates;
mod specialise;
mod strip;

use spirula_binary::{Id, IdMap, Result};

pub(crate) use duplicates::{flatten_decorations, remove_duplicates, unify_constants};
pub use specialise::specialise;
pub(crate) use specialise::{fold_spec_operations, freeze, parse_defaults, set_default_bits, set_default_text};
pub(crate) use strip::{strip_debug, strip_non_semantic};

use crate::context::Context;

/// Numbers the ids from 1 without gaps, in the order in which they first appear.
pub(crate) fn compact_ids(cx: &mut Context<'_>) -> Result<()> {
    let (mut names, mut count) = (IdMap::default(), 0);
    cx.renumber(|id| {
        *names.get_or_insert_with(id, || {
            count += 1;
            Id::new(count).unwrap_or(id)
        })
    })?;
    cx.reread_globals();
    Ok(())
}
