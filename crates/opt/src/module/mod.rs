//! Passes over the declarations of a module: its constants, types, decorations, debug information
//! and ids.

mod duplicates;
mod groups;
mod ids;
mod spec_defaults;
mod specialise;
mod strip;

pub(crate) use duplicates::{remove_duplicates, simplify_logical_copies, unify_constants};
pub(crate) use groups::flatten_decorations;
pub(crate) use ids::{canonicalise_ids, compact_ids};
pub(crate) use spec_defaults::{parse_defaults, set_default_bits, set_default_text};
pub use specialise::specialise;
pub(crate) use specialise::{fold_spec_operations, freeze};
pub(crate) use strip::{strip_debug, strip_non_semantic};
