//! Passes that change control flow, and the edits of blocks and phis that they are made of.
//!
//! A block is named by the `InstId` of its `OpLabel`, or by its index where a graph is at hand.

mod blocks;
mod edit;
mod if_conversion;
mod inline;
mod kill;
mod merge_blocks;
mod phis;
mod prune;
mod returns;
mod ssa_repair;
mod structure;

pub(crate) use blocks::is_merge;
pub(crate) use edit::Renaming;
pub(crate) use if_conversion::convert_ifs;
pub(crate) use inline::{Inlining, inline};
pub(crate) use kill::wrap_kills;
pub(crate) use merge_blocks::merge_blocks;
pub(crate) use phis::{PhiInput, PhiInputs, repair_phis};
pub(crate) use prune::{fold_branches, remove_unreachable};
pub(crate) use returns::merge_returns;
pub(crate) use ssa_repair::{Demoter, localise_sampled_images, restore_dominance};
pub(crate) use structure::Structure;
