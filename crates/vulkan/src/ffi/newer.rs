//! The structures of extensions that are newer than `ash`.

use std::ffi::c_void;

use ash::vk;

/// A structure of `N` features, whose type has the number `TYPE`.
#[repr(C)]
pub struct Features<const TYPE: i32, const N: usize> {
    structure_type: vk::StructureType,
    next: *mut c_void,
    features: [vk::Bool32; N],
}

// SAFETY: the aliases below are its only uses, and the registry gives each of them this layout.
unsafe impl<const TYPE: i32, const N: usize> vk::TaggedStructure for Features<TYPE, N> {
    const STRUCTURE_TYPE: vk::StructureType = vk::StructureType::from_raw(TYPE);
}

impl<const TYPE: i32, const N: usize> Features<TYPE, N> {
    /// Each feature is there.
    pub const ALL: Self = Self {
        structure_type: vk::StructureType::from_raw(TYPE),
        next: std::ptr::null_mut(),
        features: [vk::TRUE; N],
    };
}

/// The type, its dot product and its cooperative matrices.
pub type Bfloat16Features = Features<1_000_141_000, 3>;
pub type ReplicatedCompositesFeatures = Features<1_000_564_000, 1>;
/// At 16, 32 and 64 bits.
pub type FmaFeatures = Features<1_000_579_000, 3>;

pub const BFLOAT16: vk::ComponentTypeKHR = vk::ComponentTypeKHR::from_raw(1_000_141_000);
