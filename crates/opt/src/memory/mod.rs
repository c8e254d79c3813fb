//! Passes over variables, loads and stores, and the analyses of pointers that they share.

mod alias;
mod copy_propagation;
mod load_narrowing;
mod pointers;
mod private;
mod promote;
mod qualifiers;
mod reaching;
mod scalar_replacement;
mod value_numbering;
mod variables;

pub(crate) use alias::{AliasClass, changes_when_rescheduled};
pub(crate) use copy_propagation::propagate_copies;
pub(crate) use load_narrowing::{narrow_load, reduce_loads};
pub(crate) use pointers::is_simple_chain;
pub(crate) use private::localise_private_variables;
pub(crate) use promote::{promote, promote_variables};
pub(crate) use qualifiers::{Qualifier, Qualifiers};
pub(crate) use scalar_replacement::split_aggregates;
pub(crate) use value_numbering::{Reach, eliminate_redundancy};
