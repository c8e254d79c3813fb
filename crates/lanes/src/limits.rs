//! The most that a shader may ask for. Each lies well above what real shaders need.

/// Invocations in a workgroup.
pub const INVOCATIONS: u32 = 16_384;
/// Workgroups in a dispatch.
pub const WORKGROUPS: u64 = 1 << 48;
/// Bytes of workgroup memory.
pub const WORKGROUP_BYTES: u32 = 16 << 20;
/// Bytes of private memory for one invocation.
pub const PRIVATE_BYTES: u32 = 1 << 20;
/// Bytes of private memory for all of a workgroup's invocations.
pub const PRIVATE_BYTES_IN_WORKGROUP: u64 = 256 << 20;
/// How many times those limits on memory a program may use in all. Beside the shader's variables it
/// has the lowering's scratch memory, and if it is checked, up to four bytes of shadow for each
/// byte.
pub const MEMORY_OVERHEAD_FACTOR: u64 = 8;
/// Bytes in a buffer.
pub const BUFFER_BYTES: u64 = 1 << 31;
/// Elements of a descriptor array.
pub const DESCRIPTORS: u32 = 1 << 20;
/// Locations of inputs, or of outputs.
pub const LOCATIONS: u32 = 256;
/// Scalars in one value.
pub const SCALARS_IN_VALUE: u32 = 1 << 18;
/// Calls inside one another.
pub const CALL_DEPTH: usize = 128;
/// Instructions, and scalars in their results, once every call is inlined.
pub const INLINED_SIZE: usize = 8 << 20;

/// Whether a subgroup may have this many invocations: a power of two from 4 to 128.
pub fn is_subgroup_size(size: u32) -> bool {
    size.is_power_of_two() && (4..=128).contains(&size)
}
