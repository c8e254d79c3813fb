//! Passes that fit a module to a driver, an API or a pipeline layout. None is there to make it
//! smaller or faster.

mod amd;
mod bindings;
mod capabilities;
mod combine_samplers;
mod control;
mod descriptors;
mod indexing;
mod legalise;
mod memory_model;
mod packing;
mod precision;
mod robust;
mod split_samplers;
mod stages;
mod volatile;

pub(crate) use amd::replace_amd_extensions;
pub(crate) use bindings::{BindingPoint, resolve_binding_conflicts, switch_descriptor_set};
pub(crate) use capabilities::trim_capabilities;
pub(crate) use combine_samplers::combine_samplers;
pub(crate) use control::{
    add_maximal_reconvergence, allow_inlining, break_for_unreachable, remove_maximal_reconvergence,
};
pub(crate) use descriptors::{Splitting, flatten_descriptor_arrays, split_descriptors};
pub(crate) use indexing::switch_on_descriptor_index;
pub(crate) use legalise::{fix_call_arguments, fix_interpolants, fix_storage_classes};
pub(crate) use memory_model::upgrade_memory_model;
pub(crate) use packing::pack_struct;
pub(crate) use precision::{relax_floats, relaxed_to_half};
pub(crate) use robust::clamp_indexes;
pub(crate) use split_samplers::split_samplers;
pub(crate) use stages::replace_invalid_opcodes;
pub(crate) use volatile::spread_volatile;
