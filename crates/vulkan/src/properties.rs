//! The device's identity, limits and other properties.

use std::ffi::c_char;
use std::ops::RangeInclusive;

use ash::vk::{self, ShaderStageFlags as Stages};
use spirula_device::{HostMemory, limits};
use spirula_image::{MAX_EXTENT, Sampler};

use crate::ffi::Given;
use crate::ffi::newer::BFLOAT16;
use crate::settings::SETTINGS;

pub const API_VERSION: u32 = vk::make_api_version(0, 1, 2, vk::HEADER_VERSION);
/// Khronos has given spirula no id, as a vendor or as a driver.
pub const VENDOR: u32 = 0;
pub const DEVICE: u32 = 0;
pub const UUID: [u8; vk::UUID_SIZE] = *b"spirula-vulkan-1";

pub const QUEUES: u32 = 4;
pub const SETS: u32 = 8;
pub const PUSH_CONSTANT_BYTES: u32 = 256;
pub const DESCRIPTORS: u32 = limits::DESCRIPTORS;
pub const LAYERS: u32 = 2048;
/// The most texels along an axis of a 3D image.
pub const MAX_DEPTH: u32 = 2048;
pub const SAMPLE_COUNTS: vk::SampleCountFlags = vk::SampleCountFlags::from_raw(1 | 2 | 4 | 8);
const INVOCATIONS: u32 = 1024;
pub const SUBGROUP_SIZES: RangeInclusive<u32> = 4..=128;

/// A C string in an array, cut short if it does not fit.
fn text<const N: usize>(text: &str) -> [c_char; N] {
    let mut array = [0; N];
    for (place, byte) in array[..N - 1].iter_mut().zip(text.bytes()) {
        *place = byte as c_char;
    }
    array
}

fn limits() -> vk::PhysicalDeviceLimits {
    let side = MAX_EXTENT as f32;
    vk::PhysicalDeviceLimits {
        max_image_dimension1_d: MAX_EXTENT,
        max_image_dimension2_d: MAX_EXTENT,
        max_image_dimension3_d: MAX_DEPTH,
        max_image_dimension_cube: MAX_EXTENT,
        max_image_array_layers: LAYERS,
        max_texel_buffer_elements: 1 << 27,
        max_uniform_buffer_range: 1 << 30,
        max_storage_buffer_range: limits::BUFFER_BYTES as u32,
        max_push_constants_size: PUSH_CONSTANT_BYTES,
        max_memory_allocation_count: 1 << 16,
        max_sampler_allocation_count: 1 << 15,
        buffer_image_granularity: 1,
        max_bound_descriptor_sets: SETS,
        max_per_stage_descriptor_samplers: DESCRIPTORS,
        max_per_stage_descriptor_uniform_buffers: DESCRIPTORS,
        max_per_stage_descriptor_storage_buffers: DESCRIPTORS,
        max_per_stage_descriptor_sampled_images: DESCRIPTORS,
        max_per_stage_descriptor_storage_images: DESCRIPTORS,
        max_per_stage_descriptor_input_attachments: 8,
        max_per_stage_resources: DESCRIPTORS,
        max_descriptor_set_samplers: DESCRIPTORS,
        max_descriptor_set_uniform_buffers: DESCRIPTORS,
        max_descriptor_set_uniform_buffers_dynamic: 64,
        max_descriptor_set_storage_buffers: DESCRIPTORS,
        max_descriptor_set_storage_buffers_dynamic: 64,
        max_descriptor_set_sampled_images: DESCRIPTORS,
        max_descriptor_set_storage_images: DESCRIPTORS,
        max_descriptor_set_input_attachments: 8,
        max_vertex_input_attributes: 32,
        max_vertex_input_bindings: 32,
        max_vertex_input_attribute_offset: 2047,
        max_vertex_input_binding_stride: 2048,
        max_vertex_output_components: 128,
        max_fragment_input_components: 128,
        max_fragment_output_attachments: 8,
        max_fragment_dual_src_attachments: 1,
        max_fragment_combined_output_resources: DESCRIPTORS,
        max_compute_shared_memory_size: 64 << 10,
        max_compute_work_group_count: [65_535; 3],
        max_compute_work_group_invocations: INVOCATIONS,
        max_compute_work_group_size: [INVOCATIONS; 3],
        sub_pixel_precision_bits: 8,
        sub_texel_precision_bits: 8,
        mipmap_precision_bits: 8,
        max_draw_indexed_index_value: u32::MAX,
        max_draw_indirect_count: u32::MAX,
        max_sampler_lod_bias: Sampler::MAX_LOD_BIAS,
        max_sampler_anisotropy: 1.0,
        max_viewports: 1,
        max_viewport_dimensions: [MAX_EXTENT; 2],
        viewport_bounds_range: [-2.0 * side, 2.0 * side - 1.0],
        min_memory_map_alignment: HostMemory::ALIGNMENT,
        min_texel_buffer_offset_alignment: 16,
        min_uniform_buffer_offset_alignment: 16,
        min_storage_buffer_offset_alignment: 16,
        min_texel_offset: -32,
        max_texel_offset: 31,
        min_texel_gather_offset: -32,
        max_texel_gather_offset: 31,
        min_interpolation_offset: -0.5,
        max_interpolation_offset: 0.5,
        sub_pixel_interpolation_offset_bits: 8,
        max_framebuffer_width: MAX_EXTENT,
        max_framebuffer_height: MAX_EXTENT,
        max_framebuffer_layers: LAYERS,
        framebuffer_color_sample_counts: SAMPLE_COUNTS,
        framebuffer_depth_sample_counts: SAMPLE_COUNTS,
        framebuffer_stencil_sample_counts: SAMPLE_COUNTS,
        framebuffer_no_attachments_sample_counts: SAMPLE_COUNTS,
        max_color_attachments: 8,
        sampled_image_color_sample_counts: SAMPLE_COUNTS,
        sampled_image_integer_sample_counts: SAMPLE_COUNTS,
        sampled_image_depth_sample_counts: SAMPLE_COUNTS,
        sampled_image_stencil_sample_counts: SAMPLE_COUNTS,
        storage_image_sample_counts: vk::SampleCountFlags::TYPE_1,
        max_sample_mask_words: 1,
        timestamp_compute_and_graphics: vk::TRUE,
        timestamp_period: 1.0,
        max_clip_distances: 8,
        max_cull_distances: 8,
        max_combined_clip_and_cull_distances: 8,
        discrete_queue_priorities: 2,
        point_size_range: [1.0, 1024.0],
        line_width_range: [1.0, 1024.0],
        point_size_granularity: 1.0 / 128.0,
        line_width_granularity: 1.0 / 128.0,
        strict_lines: vk::TRUE,
        standard_sample_locations: vk::TRUE,
        optimal_buffer_copy_offset_alignment: 1,
        optimal_buffer_copy_row_pitch_alignment: 1,
        non_coherent_atom_size: 1,
        ..Default::default()
    }
}

pub fn core() -> vk::PhysicalDeviceProperties {
    let part = |digits: &str| digits.parse().unwrap_or(0);
    let [major, minor, patch] = [
        env!("CARGO_PKG_VERSION_MAJOR"),
        env!("CARGO_PKG_VERSION_MINOR"),
        env!("CARGO_PKG_VERSION_PATCH"),
    ]
    .map(part);
    vk::PhysicalDeviceProperties {
        api_version: API_VERSION,
        driver_version: vk::make_api_version(0, major, minor, patch),
        vendor_id: VENDOR,
        device_id: DEVICE,
        device_type: vk::PhysicalDeviceType::CPU,
        device_name: text("spirula"),
        pipeline_cache_uuid: UUID,
        limits: limits(),
        sparse_properties: Default::default(),
    }
}

/// Fills the structure of a version, and each of the older ones that it gathers. What is not stated
/// is zero.
macro_rules! version {
    ($out:ident, $version:ident {
        $($group:ident { $($field:ident: $value:expr,)* })*
    } $($own:ident: $own_value:expr,)*) => {
        $out.fill(vk::$version {
            $($($field: $value,)*)*
            $($own: $own_value,)*
            ..Default::default()
        });
        $($out.fill(vk::$group { $($field: $value,)* ..Default::default() });)*
    };
}

/// Fills each structure of a chain that it knows.
pub fn fill(out: &mut Given<vk::PhysicalDeviceProperties2>) {
    out.fill(vk::PhysicalDeviceProperties2::default().properties(core()));
    fill_vulkan_1_1(out);
    fill_vulkan_1_2(out);
    fill_extensions(out);
}

fn fill_vulkan_1_1(out: &mut Given<vk::PhysicalDeviceProperties2>) {
    use vk::SubgroupFeatureFlags as Operations;
    let operations = Operations::BASIC
        | Operations::VOTE
        | Operations::ARITHMETIC
        | Operations::BALLOT
        | Operations::SHUFFLE
        | Operations::SHUFFLE_RELATIVE
        | Operations::CLUSTERED
        | Operations::QUAD
        | Operations::ROTATE_KHR
        | Operations::ROTATE_CLUSTERED_KHR;
    let size = SETTINGS.options.subgroup_size;
    let stages = Stages::COMPUTE | Stages::FRAGMENT;
    let subgroups = vk::PhysicalDeviceSubgroupProperties::default()
        .subgroup_size(size)
        .supported_stages(stages)
        .supported_operations(operations);
    out.fill(subgroups);
    out.fill(vk::PhysicalDeviceProtectedMemoryProperties::default());
    version! { out, PhysicalDeviceVulkan11Properties {
            PhysicalDeviceIDProperties { device_uuid: UUID, driver_uuid: UUID, }
            PhysicalDevicePointClippingProperties {
                point_clipping_behavior: vk::PointClippingBehavior::ALL_CLIP_PLANES,
            }
            PhysicalDeviceMultiviewProperties {
                max_multiview_view_count: 32,
                max_multiview_instance_index: u32::MAX - 1,
            }
            PhysicalDeviceMaintenance3Properties {
                max_per_set_descriptors: DESCRIPTORS,
                max_memory_allocation_size: limits::BUFFER_BYTES,
            }
        }
        subgroup_size: size,
        subgroup_supported_stages: stages,
        subgroup_supported_operations: operations,
    }
}

fn fill_vulkan_1_2(out: &mut Given<vk::PhysicalDeviceProperties2>) {
    version! { out, PhysicalDeviceVulkan12Properties {
            // spirula is not certified, so its conformance version is zero.
            PhysicalDeviceDriverProperties {
                driver_name: text("spirula"),
                driver_info: text(env!("CARGO_PKG_VERSION")),
            }
            PhysicalDeviceFloatControlsProperties {
                denorm_behavior_independence: vk::ShaderFloatControlsIndependence::ALL,
                rounding_mode_independence: vk::ShaderFloatControlsIndependence::ALL,
                shader_signed_zero_inf_nan_preserve_float16: vk::TRUE,
                shader_signed_zero_inf_nan_preserve_float32: vk::TRUE,
                shader_signed_zero_inf_nan_preserve_float64: vk::TRUE,
                shader_denorm_preserve_float16: vk::TRUE,
                shader_denorm_preserve_float32: vk::TRUE,
                shader_denorm_preserve_float64: vk::TRUE,
                shader_rounding_mode_rte_float16: vk::TRUE,
                shader_rounding_mode_rte_float32: vk::TRUE,
                shader_rounding_mode_rte_float64: vk::TRUE,
            }
            PhysicalDeviceDescriptorIndexingProperties {
                max_update_after_bind_descriptors_in_all_pools: DESCRIPTORS,
                robust_buffer_access_update_after_bind: vk::TRUE,
                max_per_stage_descriptor_update_after_bind_samplers: DESCRIPTORS,
                max_per_stage_descriptor_update_after_bind_uniform_buffers: DESCRIPTORS,
                max_per_stage_descriptor_update_after_bind_storage_buffers: DESCRIPTORS,
                max_per_stage_descriptor_update_after_bind_sampled_images: DESCRIPTORS,
                max_per_stage_descriptor_update_after_bind_storage_images: DESCRIPTORS,
                max_per_stage_descriptor_update_after_bind_input_attachments: 8,
                max_per_stage_update_after_bind_resources: DESCRIPTORS,
                max_descriptor_set_update_after_bind_samplers: DESCRIPTORS,
                max_descriptor_set_update_after_bind_uniform_buffers: DESCRIPTORS,
                max_descriptor_set_update_after_bind_uniform_buffers_dynamic: 64,
                max_descriptor_set_update_after_bind_storage_buffers: DESCRIPTORS,
                max_descriptor_set_update_after_bind_storage_buffers_dynamic: 64,
                max_descriptor_set_update_after_bind_sampled_images: DESCRIPTORS,
                max_descriptor_set_update_after_bind_storage_images: DESCRIPTORS,
                max_descriptor_set_update_after_bind_input_attachments: 8,
            }
            PhysicalDeviceDepthStencilResolveProperties {
                supported_depth_resolve_modes: vk::ResolveModeFlags::SAMPLE_ZERO,
                supported_stencil_resolve_modes: vk::ResolveModeFlags::SAMPLE_ZERO,
                independent_resolve_none: vk::TRUE,
                independent_resolve: vk::TRUE,
            }
            PhysicalDeviceSamplerFilterMinmaxProperties {}
            PhysicalDeviceTimelineSemaphoreProperties {
                max_timeline_semaphore_value_difference: u64::MAX,
            }
        }
        framebuffer_integer_color_sample_counts: SAMPLE_COUNTS,
    }
}

fn fill_extensions(out: &mut Given<vk::PhysicalDeviceProperties2>) {
    out.fill(vk::PhysicalDeviceSubgroupSizeControlProperties {
        min_subgroup_size: *SUBGROUP_SIZES.start(),
        max_subgroup_size: *SUBGROUP_SIZES.end(),
        max_compute_workgroup_subgroups: INVOCATIONS / SUBGROUP_SIZES.start(),
        required_subgroup_size_stages: Stages::COMPUTE,
        ..Default::default()
    });
    out.fill(vk::PhysicalDeviceRobustness2PropertiesEXT {
        robust_storage_buffer_access_size_alignment: 1,
        robust_uniform_buffer_access_size_alignment: 1,
        ..Default::default()
    });
    out.fill(vk::PhysicalDevicePushDescriptorPropertiesKHR::default().max_push_descriptors(32));
    out.fill(
        vk::PhysicalDeviceMaintenance4Properties::default().max_buffer_size(limits::BUFFER_BYTES),
    );
    out.fill(vk::PhysicalDeviceShaderIntegerDotProductProperties::default());
    let matrices = vk::PhysicalDeviceCooperativeMatrixPropertiesKHR::default();
    out.fill(matrices.cooperative_matrix_supported_stages(Stages::COMPUTE));
}

pub fn cooperative_matrices<'a>() -> [vk::CooperativeMatrixPropertiesKHR<'a>; 9] {
    use vk::ComponentTypeKHR as Type;
    // The factors' type, the sum's, the inner size, and whether it saturates.
    let rows = [
        (Type::FLOAT16, Type::FLOAT32, 16, false),
        (Type::FLOAT16, Type::FLOAT16, 16, false),
        (Type::FLOAT32, Type::FLOAT32, 16, false),
        (BFLOAT16, Type::FLOAT32, 16, false),
        (BFLOAT16, BFLOAT16, 16, false),
        (Type::SINT8, Type::SINT32, 32, false),
        (Type::SINT8, Type::SINT32, 32, true),
        (Type::UINT8, Type::UINT32, 32, false),
        (Type::UINT8, Type::UINT32, 32, true),
    ];
    rows.map(|(factor, sum, inner, saturates)| {
        vk::CooperativeMatrixPropertiesKHR::default()
            .m_size(16)
            .n_size(16)
            .k_size(inner)
            .a_type(factor)
            .b_type(factor)
            .c_type(sum)
            .result_type(sum)
            .saturating_accumulation(saturates)
            .scope(vk::ScopeKHR::SUBGROUP)
    })
}

pub fn queue_family() -> vk::QueueFamilyProperties {
    vk::QueueFamilyProperties {
        queue_flags: vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE | vk::QueueFlags::TRANSFER,
        queue_count: QUEUES,
        timestamp_valid_bits: 64,
        min_image_transfer_granularity: vk::Extent3D {
            width: 1,
            height: 1,
            depth: 1,
        },
    }
}

/// The bytes of the system's memory, where Linux's `/proc` tells.
fn system_memory() -> Option<u64> {
    let text = std::fs::read_to_string("/proc/meminfo").ok()?;
    let kibibytes = text.strip_prefix("MemTotal:")?.split_whitespace().next()?;
    Some(kibibytes.parse::<u64>().ok()? << 10)
}

/// One heap, as large as the system's memory or else 4 GiB, and one type.
pub fn memory() -> vk::PhysicalDeviceMemoryProperties {
    let heap = vk::MemoryHeap {
        size: system_memory().unwrap_or(4 << 30),
        flags: vk::MemoryHeapFlags::DEVICE_LOCAL,
    };
    let property_flags = vk::MemoryPropertyFlags::DEVICE_LOCAL
        | vk::MemoryPropertyFlags::HOST_VISIBLE
        | vk::MemoryPropertyFlags::HOST_COHERENT
        | vk::MemoryPropertyFlags::HOST_CACHED;
    vk::PhysicalDeviceMemoryProperties::default()
        .memory_heaps(&[heap])
        .memory_types(&[vk::MemoryType {
            property_flags,
            heap_index: 0,
        }])
}
