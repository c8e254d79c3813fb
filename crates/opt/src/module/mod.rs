//! Passes over the declarations of a module: its constants, types, decorations, debug information and ids.

mod duplicates;
mod ids;
mod specialise;
mod strip;

pub(crate) use duplicates::{flatten_decorations, remove_duplicates, unify_constants};
pub(crate) use ids::{canonicalise_ids, compact_ids};
pub use specialise::specialise;
pub(crate) use specialise::{
    fold_spec_operations, freeze, parse_defaults, set_default_bits, set_default_text,
};
pub(crate) use strip::{strip_debug, strip_non_semantic};
