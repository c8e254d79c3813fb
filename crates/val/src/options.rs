//! What a module is validated against.

use spirula_spec::TargetEnv;

/// The target environment, and the rules that are relaxed. Each flag is `spirv-val`'s of the same
/// name.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The client API and the newest version of SPIR-V.
    pub env: TargetEnv,
    /// The sizes that a module may reach.
    pub limits: Limits,
    /// Variables may hold logical pointers, and functions may return them.
    pub relax_logical_pointer: bool,
    /// Blocks follow `VK_KHR_relaxed_block_layout`, as they always do from Vulkan 1.1.
    pub relax_block_layout: bool,
    /// Uniform buffers follow `VK_KHR_uniform_buffer_standard_layout`.
    pub uniform_buffer_standard_layout: bool,
    /// Blocks follow `VK_EXT_scalar_block_layout`.
    pub scalar_block_layout: bool,
    /// Workgroup blocks follow the scalar layout.
    pub workgroup_scalar_block_layout: bool,
    /// Offsets and strides in blocks are not checked.
    pub skip_block_layout: bool,
    /// A struct may be stored through a pointer to another with the same members and layout.
    pub relax_struct_store: bool,
    /// `LocalSizeId` is allowed before Vulkan 1.3.
    pub allow_local_size_id: bool,
    /// The `Offset` image operand is allowed beyond gathers.
    pub allow_offset_texture_operand: bool,
    /// Bit-field instructions may have a `Base` that is not 32 bits wide in Vulkan.
    pub allow_vulkan_32_bit_bitwise: bool,
    /// What HLSL front ends leave for legalisation to repair is allowed. It implies
    /// `relax_logical_pointer`.
    pub before_hlsl_legalization: bool,
    /// The size and alignment of a buffer or acceleration structure in a descriptor heap.
    pub buffer_descriptor_layout: Option<DescriptorLayout>,
    /// The size and alignment of an image in a descriptor heap.
    pub image_descriptor_layout: Option<DescriptorLayout>,
    /// The size and alignment of a sampler in a descriptor heap.
    pub sampler_descriptor_layout: Option<DescriptorLayout>,
    /// The size and alignment of a tensor in a descriptor heap.
    pub tensor_descriptor_layout: Option<DescriptorLayout>,
}

impl Options {
    /// The rules of `env`, with none relaxed.
    pub fn new(env: TargetEnv) -> Self {
        Self {
            env,
            ..Self::default()
        }
    }
}

/// The bytes that one descriptor takes in a heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DescriptorLayout {
    pub(crate) size: u32,
    pub(crate) align: u32,
}

impl DescriptorLayout {
    /// The layout, if `size` is above 0 and `align` is a power of two.
    pub fn new(size: u32, align: u32) -> Option<Self> {
        (size > 0 && align.is_power_of_two()).then_some(Self { size, align })
    }
}

impl std::str::FromStr for DescriptorLayout {
    type Err = String;

    /// Reads `SIZE:ALIGN`.
    fn from_str(text: &str) -> Result<Self, String> {
        let layout = text
            .split_once(':')
            .and_then(|(size, align)| Self::new(size.parse().ok()?, align.parse().ok()?));
        layout.ok_or_else(|| {
            "expected SIZE:ALIGN, with a size above 0 and an alignment that is a power of two"
                .into()
        })
    }
}

/// The limits that can be set. The defaults are the specification's universal limits.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// Members of one struct.
    pub struct_members: u32,
    /// Structs nested in one another.
    pub struct_depth: u32,
    /// Variables in `Function` storage.
    pub local_variables: u32,
    /// Variables in any other storage.
    pub global_variables: u32,
    /// Cases of one switch.
    pub switch_branches: u32,
    /// Parameters of one function.
    pub function_args: u32,
    /// Control-flow constructs nested in one another.
    pub control_flow_nesting_depth: u32,
    /// Indexes of one access chain.
    pub access_chain_indexes: u32,
    /// The header's bound on ids.
    pub id_bound: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            struct_members: 16_383,
            struct_depth: 255,
            local_variables: 524_287,
            global_variables: 65_535,
            switch_branches: 16_383,
            function_args: 255,
            control_flow_nesting_depth: 1023,
            access_chain_indexes: 255,
            id_bound: 0x3f_ffff,
        }
    }
}
