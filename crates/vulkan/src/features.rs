//! The extensions and features that the device reports.

use std::ffi::CStr;

use ash::{amd, ext, khr, vk};

use crate::ffi::{Given, newer};

pub struct Extension {
    pub name: &'static CStr,
    version: u32,
}

/// Lists extensions by their modules in `ash`, or by name if they are newer than that.
macro_rules! extensions {
    ($($vendor:ident: $($name:ident)*;)* $($newer:literal)*) => {&[
        $($(Extension { name: $vendor::$name::NAME, version: $vendor::$name::SPEC_VERSION },)*)*
        $(Extension { name: $newer, version: 1 },)*
    ]};
}

pub const INSTANCE_EXTENSIONS: &[Extension] = extensions! {
    khr: get_physical_device_properties2 device_group_creation external_fence_capabilities
        external_memory_capabilities external_semaphore_capabilities;
    ext: debug_utils;
};

pub const DEVICE_EXTENSIONS: &[Extension] = extensions! {
    // Parts of Vulkan 1.1 and 1.2, for programs that ask for an earlier version.
    khr: _16bit_storage _8bit_storage bind_memory2 buffer_device_address create_renderpass2
        dedicated_allocation depth_stencil_resolve descriptor_update_template device_group
        draw_indirect_count driver_properties get_memory_requirements2 image_format_list
        imageless_framebuffer maintenance1 maintenance2 maintenance3 multiview relaxed_block_layout
        sampler_mirror_clamp_to_edge separate_depth_stencil_layouts shader_atomic_int64
        shader_draw_parameters shader_float16_int8 shader_float_controls
        shader_subgroup_extended_types spirv_1_4 storage_buffer_storage_class timeline_semaphore
        uniform_buffer_standard_layout variable_pointers vulkan_memory_model;
    ext: descriptor_indexing host_query_reset scalar_block_layout separate_stencil_usage;
    // Beyond Vulkan 1.2.
    khr: dynamic_rendering maintenance4 push_descriptor shader_integer_dot_product
        shader_maximal_reconvergence shader_non_semantic_info shader_subgroup_rotate
        shader_subgroup_uniform_control_flow shader_terminate_invocation synchronization2
        workgroup_memory_explicit_layout zero_initialize_workgroup_memory;
    ext: image_robustness robustness2 shader_atomic_float shader_demote_to_helper_invocation
        subgroup_size_control;
    khr: cooperative_matrix shader_float_controls2;
    ext: shader_subgroup_ballot shader_subgroup_vote;
    amd: shader_ballot shader_trinary_minmax;
    c"VK_KHR_shader_bfloat16" c"VK_KHR_shader_fma" c"VK_EXT_shader_replicated_composites"
};

pub fn extension_properties(extensions: &[Extension]) -> Vec<vk::ExtensionProperties> {
    let describe = |extension: &Extension| {
        let properties = vk::ExtensionProperties::default().spec_version(extension.version);
        properties.extension_name(extension.name).ok()
    };
    extensions.iter().filter_map(describe).collect()
}

/// Makes `CORE`, `fill` and `first_lacking` from one table of features.
///
/// In each list, the features after `!` are those that the device lacks. Vulkan has many features
/// in two structures: that of their extension, and that of the version which took them in. Such a
/// group is stated once, under the version. A group with no name is only in the version's.
macro_rules! features {
    (
        core { $($has:ident)* ! $($lacks:ident)* }
        $($version:ident { $($($group:ident)?: [$($yes:ident)* $(! $($no:ident)*)?])* })*
        ; $($own:ident [$($own_yes:ident)* $(! $($own_no:ident)*)?])*
    ) => {
        pub const CORE: vk::PhysicalDeviceFeatures = vk::PhysicalDeviceFeatures {
            $($has: vk::TRUE,)*
            $($lacks: vk::FALSE,)*
        };

        /// Fills each structure of a chain that it knows.
        pub fn fill(out: &mut Given<vk::PhysicalDeviceFeatures2>) {
            out.fill(vk::PhysicalDeviceFeatures2::default().features(CORE));
            $(
                out.fill(vk::$version::default()$($(.$yes(true))*)*);
                $(features!(@fill out $($group)? [$($yes)*]);)*
            )*
            $(features!(@fill out $own [$($own_yes)*]);)*
            out.fill(newer::Bfloat16Features::ALL);
            out.fill(newer::ReplicatedCompositesFeatures::ALL);
            out.fill(newer::FmaFeatures::ALL);
        }

        /// The name of a feature that a program enables, but the device lacks.
        pub fn first_lacking(
            info: &Given<vk::DeviceCreateInfo>,
            core: Option<&vk::PhysicalDeviceFeatures>,
        ) -> Option<&'static str> {
            $(if core.is_some_and(|enabled| enabled.$lacks != vk::FALSE) {
                return Some(stringify!($lacks));
            })*
            $($(
                features!(@lack info $version [$($($no)*)?]);
                features!(@lack info $($group)? [$($($no)*)?]);
            )*)*
            $(features!(@lack info $own [$($($own_no)*)?]);)*
            None
        }
    };
    // A group with no name has no structure of its own to fill or to check.
    (@$rule:ident $chain:ident $features:tt) => {};
    (@fill $out:ident $group:ident [$($yes:ident)*]) => {
        $out.fill(vk::$group::default()$(.$yes(true))*)
    };
    (@lack $info:ident $group:ident [$($no:ident)*]) => {
        $(if $info.next::<vk::$group>().is_some_and(|enabled| enabled.$no != vk::FALSE) {
            return Some(stringify!($no));
        })*
    };
}

features! {
    core {
        robust_buffer_access full_draw_index_uint32 image_cube_array independent_blend
        sample_rate_shading dual_src_blend logic_op multi_draw_indirect draw_indirect_first_instance
        depth_clamp depth_bias_clamp fill_mode_non_solid depth_bounds wide_lines large_points
        alpha_to_one occlusion_query_precise vertex_pipeline_stores_and_atomics
        fragment_stores_and_atomics shader_image_gather_extended
        shader_storage_image_extended_formats shader_storage_image_read_without_format
        shader_storage_image_write_without_format shader_uniform_buffer_array_dynamic_indexing
        shader_sampled_image_array_dynamic_indexing shader_storage_buffer_array_dynamic_indexing
        shader_storage_image_array_dynamic_indexing shader_clip_distance shader_cull_distance
        shader_float64 shader_int64 shader_int16 inherited_queries
        ! geometry_shader tessellation_shader multi_viewport sampler_anisotropy
        texture_compression_etc2 texture_compression_astc_ldr texture_compression_bc
        pipeline_statistics_query shader_tessellation_and_geometry_point_size
        shader_storage_image_multisample shader_resource_residency shader_resource_min_lod
        sparse_binding sparse_residency_buffer sparse_residency_image2_d sparse_residency_image3_d
        sparse_residency2_samples sparse_residency4_samples sparse_residency8_samples
        sparse_residency16_samples sparse_residency_aliased variable_multisample_rate
    }
    PhysicalDeviceVulkan11Features {
        PhysicalDevice16BitStorageFeatures: [
            storage_buffer16_bit_access uniform_and_storage_buffer16_bit_access
            storage_push_constant16
            ! storage_input_output16
        ]
        PhysicalDeviceMultiviewFeatures: [
            multiview
            ! multiview_geometry_shader multiview_tessellation_shader
        ]
        PhysicalDeviceVariablePointersFeatures: [variable_pointers_storage_buffer variable_pointers]
        PhysicalDeviceProtectedMemoryFeatures: [! protected_memory]
        PhysicalDeviceSamplerYcbcrConversionFeatures: [! sampler_ycbcr_conversion]
        PhysicalDeviceShaderDrawParametersFeatures: [shader_draw_parameters]
    }
    PhysicalDeviceVulkan12Features {
        : [
            sampler_mirror_clamp_to_edge draw_indirect_count descriptor_indexing
            subgroup_broadcast_dynamic_id
            ! sampler_filter_minmax shader_output_viewport_index shader_output_layer
        ]
        PhysicalDevice8BitStorageFeatures: [
            storage_buffer8_bit_access uniform_and_storage_buffer8_bit_access storage_push_constant8
        ]
        PhysicalDeviceShaderAtomicInt64Features: [
            shader_buffer_int64_atomics shader_shared_int64_atomics
        ]
        PhysicalDeviceShaderFloat16Int8Features: [shader_float16 shader_int8]
        PhysicalDeviceDescriptorIndexingFeatures: [
            shader_uniform_texel_buffer_array_dynamic_indexing
            shader_storage_texel_buffer_array_dynamic_indexing
            shader_uniform_buffer_array_non_uniform_indexing
            shader_sampled_image_array_non_uniform_indexing
            shader_storage_buffer_array_non_uniform_indexing
            shader_storage_image_array_non_uniform_indexing
            shader_uniform_texel_buffer_array_non_uniform_indexing
            shader_storage_texel_buffer_array_non_uniform_indexing
            descriptor_binding_uniform_buffer_update_after_bind
            descriptor_binding_sampled_image_update_after_bind
            descriptor_binding_storage_image_update_after_bind
            descriptor_binding_storage_buffer_update_after_bind
            descriptor_binding_uniform_texel_buffer_update_after_bind
            descriptor_binding_storage_texel_buffer_update_after_bind
            descriptor_binding_update_unused_while_pending descriptor_binding_partially_bound
            descriptor_binding_variable_descriptor_count runtime_descriptor_array
            ! shader_input_attachment_array_dynamic_indexing
            shader_input_attachment_array_non_uniform_indexing
        ]
        PhysicalDeviceScalarBlockLayoutFeatures: [scalar_block_layout]
        PhysicalDeviceImagelessFramebufferFeatures: [imageless_framebuffer]
        PhysicalDeviceUniformBufferStandardLayoutFeatures: [uniform_buffer_standard_layout]
        PhysicalDeviceShaderSubgroupExtendedTypesFeatures: [shader_subgroup_extended_types]
        PhysicalDeviceSeparateDepthStencilLayoutsFeatures: [separate_depth_stencil_layouts]
        PhysicalDeviceHostQueryResetFeatures: [host_query_reset]
        PhysicalDeviceTimelineSemaphoreFeatures: [timeline_semaphore]
        PhysicalDeviceBufferDeviceAddressFeatures: [
            buffer_device_address
            ! buffer_device_address_capture_replay buffer_device_address_multi_device
        ]
        PhysicalDeviceVulkanMemoryModelFeatures: [
            vulkan_memory_model vulkan_memory_model_device_scope
            vulkan_memory_model_availability_visibility_chains
        ]
    }
    ; // Those of extensions beyond Vulkan 1.2.
    PhysicalDeviceDynamicRenderingFeatures [dynamic_rendering]
    PhysicalDeviceMaintenance4Features [maintenance4]
    PhysicalDeviceSynchronization2Features [synchronization2]
    PhysicalDeviceShaderIntegerDotProductFeatures [shader_integer_dot_product]
    PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR [shader_maximal_reconvergence]
    PhysicalDeviceShaderSubgroupRotateFeaturesKHR [
        shader_subgroup_rotate shader_subgroup_rotate_clustered
    ]
    PhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR [shader_subgroup_uniform_control_flow]
    PhysicalDeviceShaderTerminateInvocationFeatures [shader_terminate_invocation]
    PhysicalDeviceShaderDemoteToHelperInvocationFeatures [shader_demote_to_helper_invocation]
    PhysicalDeviceSubgroupSizeControlFeatures [subgroup_size_control compute_full_subgroups]
    PhysicalDeviceZeroInitializeWorkgroupMemoryFeatures [shader_zero_initialize_workgroup_memory]
    PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR [
        workgroup_memory_explicit_layout workgroup_memory_explicit_layout_scalar_block_layout
        workgroup_memory_explicit_layout8_bit_access workgroup_memory_explicit_layout16_bit_access
    ]
    PhysicalDeviceCooperativeMatrixFeaturesKHR [
        cooperative_matrix cooperative_matrix_robust_buffer_access
    ]
    PhysicalDeviceShaderFloatControls2FeaturesKHR [shader_float_controls2]
    PhysicalDeviceImageRobustnessFeatures [robust_image_access]
    PhysicalDeviceRobustness2FeaturesEXT [
        robust_buffer_access2 robust_image_access2 null_descriptor
    ]
    PhysicalDeviceShaderAtomicFloatFeaturesEXT [
        shader_buffer_float32_atomics shader_buffer_float32_atomic_add shader_buffer_float64_atomics
        shader_buffer_float64_atomic_add shader_shared_float32_atomics
        shader_shared_float32_atomic_add shader_shared_float64_atomics
        shader_shared_float64_atomic_add
        ! shader_image_float32_atomics shader_image_float32_atomic_add sparse_image_float32_atomics
        sparse_image_float32_atomic_add
    ]
}
