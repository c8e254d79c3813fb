//! The pointers in the program's structures, as slices.
//!
//! A pointer with no count is a slice of one, or of none if it is null. Where the specification
//! says that a pointer is ignored, the driver does not ask for its slice.

use ash::vk::*;

use super::given::{Given, Text, bytes, many};

/// Gives a structure a method for each row, `method: pointer[count] -> Element`.
macro_rules! fields {
    ($($owner:ident { $($name:ident: $pointer:ident $([$count:ident])? -> $ty:ty,)* })*) => {$(
        impl<'a> Given<$owner<'a>> {$(
            pub fn $name(&self) -> &[$ty] {
                let count = fields!(@count $(self.$count)?);
                // SAFETY: the structure is the program's, and the registry gives this pointer this
                // count.
                unsafe { many(self.$pointer, count) }
            }
        )*}
    )*};
    (@count) => { 1 };
    (@count $count:expr) => { $count };
}

fields! {
    InstanceCreateInfo { extensions: pp_enabled_extension_names[enabled_extension_count] -> Text, }
    DeviceCreateInfo {
        extensions: pp_enabled_extension_names[enabled_extension_count] -> Text,
        queues: p_queue_create_infos[queue_create_info_count] -> DeviceQueueCreateInfo<'a>,
        features: p_enabled_features -> PhysicalDeviceFeatures,
    }
    SubmitInfo {
        waits: p_wait_semaphores[wait_semaphore_count] -> Semaphore,
        commands: p_command_buffers[command_buffer_count] -> CommandBuffer,
        signals: p_signal_semaphores[signal_semaphore_count] -> Semaphore,
    }
    SubmitInfo2 {
        waits: p_wait_semaphore_infos[wait_semaphore_info_count] -> SemaphoreSubmitInfo<'a>,
        commands: p_command_buffer_infos[command_buffer_info_count] -> CommandBufferSubmitInfo<'a>,
        signals: p_signal_semaphore_infos[signal_semaphore_info_count] -> SemaphoreSubmitInfo<'a>,
    }
    TimelineSemaphoreSubmitInfo {
        wait_values: p_wait_semaphore_values[wait_semaphore_value_count] -> u64,
        signal_values: p_signal_semaphore_values[signal_semaphore_value_count] -> u64,
    }
    SemaphoreWaitInfo {
        semaphores: p_semaphores[semaphore_count] -> Semaphore,
        values: p_values[semaphore_count] -> u64,
    }
    DependencyInfo {
        global_barriers: p_memory_barriers[memory_barrier_count] -> MemoryBarrier2<'a>,
        buffer_barriers: p_buffer_memory_barriers[buffer_memory_barrier_count]
            -> BufferMemoryBarrier2<'a>,
        image_barriers: p_image_memory_barriers[image_memory_barrier_count]
            -> ImageMemoryBarrier2<'a>,
    }

    DescriptorSetLayoutCreateInfo {
        bindings: p_bindings[binding_count] -> Given<DescriptorSetLayoutBinding<'a>>,
    }
    DescriptorSetLayoutBinding { samplers: p_immutable_samplers[descriptor_count] -> Sampler, }
    DescriptorSetLayoutBindingFlagsCreateInfo {
        flags: p_binding_flags[binding_count] -> DescriptorBindingFlags,
    }
    DescriptorSetAllocateInfo {
        layouts: p_set_layouts[descriptor_set_count] -> DescriptorSetLayout,
    }
    DescriptorSetVariableDescriptorCountAllocateInfo {
        counts: p_descriptor_counts[descriptor_set_count] -> u32,
    }
    WriteDescriptorSet {
        buffers: p_buffer_info[descriptor_count] -> DescriptorBufferInfo,
        images: p_image_info[descriptor_count] -> DescriptorImageInfo,
        texel_buffers: p_texel_buffer_view[descriptor_count] -> BufferView,
    }
    DescriptorUpdateTemplateCreateInfo {
        entries: p_descriptor_update_entries[descriptor_update_entry_count]
            -> DescriptorUpdateTemplateEntry,
    }
    PipelineLayoutCreateInfo { layouts: p_set_layouts[set_layout_count] -> DescriptorSetLayout, }

    PipelineShaderStageCreateInfo {
        specialisation: p_specialization_info -> Given<SpecializationInfo<'a>>,
    }
    SpecializationInfo { entries: p_map_entries[map_entry_count] -> SpecializationMapEntry, }
    GraphicsPipelineCreateInfo {
        stages: p_stages[stage_count] -> Given<PipelineShaderStageCreateInfo<'a>>,
        vertex_input: p_vertex_input_state -> Given<PipelineVertexInputStateCreateInfo<'a>>,
        assembly: p_input_assembly_state -> PipelineInputAssemblyStateCreateInfo<'a>,
        viewport: p_viewport_state -> Given<PipelineViewportStateCreateInfo<'a>>,
        rasterization: p_rasterization_state -> PipelineRasterizationStateCreateInfo<'a>,
        multisample: p_multisample_state -> Given<PipelineMultisampleStateCreateInfo<'a>>,
        depth_stencil: p_depth_stencil_state -> PipelineDepthStencilStateCreateInfo<'a>,
        blend: p_color_blend_state -> Given<PipelineColorBlendStateCreateInfo<'a>>,
        dynamic: p_dynamic_state -> Given<PipelineDynamicStateCreateInfo<'a>>,
    }
    PipelineVertexInputStateCreateInfo {
        bindings: p_vertex_binding_descriptions[vertex_binding_description_count]
            -> VertexInputBindingDescription,
        attributes: p_vertex_attribute_descriptions[vertex_attribute_description_count]
            -> VertexInputAttributeDescription,
    }
    PipelineViewportStateCreateInfo {
        viewports: p_viewports[viewport_count] -> Viewport,
        scissors: p_scissors[scissor_count] -> Rect2D,
    }
    PipelineMultisampleStateCreateInfo { mask: p_sample_mask -> SampleMask, }
    PipelineColorBlendStateCreateInfo {
        attachments: p_attachments[attachment_count] -> PipelineColorBlendAttachmentState,
    }
    PipelineDynamicStateCreateInfo {
        states: p_dynamic_states[dynamic_state_count] -> DynamicState,
    }

    RenderPassCreateInfo {
        attachments: p_attachments[attachment_count] -> AttachmentDescription,
        dependencies: p_dependencies[dependency_count] -> SubpassDependency,
        subpasses: p_subpasses[subpass_count] -> Given<SubpassDescription<'a>>,
    }
    RenderPassCreateInfo2 {
        attachments: p_attachments[attachment_count] -> Given<AttachmentDescription2<'a>>,
        dependencies: p_dependencies[dependency_count] -> Given<SubpassDependency2<'a>>,
        subpasses: p_subpasses[subpass_count] -> Given<SubpassDescription2<'a>>,
    }
    RenderPassMultiviewCreateInfo {
        view_masks: p_view_masks[subpass_count] -> u32,
        view_offsets: p_view_offsets[dependency_count] -> i32,
    }
    SubpassDescription {
        inputs: p_input_attachments[input_attachment_count] -> AttachmentReference,
        colors: p_color_attachments[color_attachment_count] -> AttachmentReference,
        resolves: p_resolve_attachments[color_attachment_count] -> AttachmentReference,
        depth_stencil: p_depth_stencil_attachment -> AttachmentReference,
    }
    SubpassDescription2 {
        inputs: p_input_attachments[input_attachment_count] -> AttachmentReference2<'a>,
        colors: p_color_attachments[color_attachment_count] -> AttachmentReference2<'a>,
        resolves: p_resolve_attachments[color_attachment_count] -> AttachmentReference2<'a>,
        depth_stencil: p_depth_stencil_attachment -> Given<AttachmentReference2<'a>>,
    }
    SubpassDescriptionDepthStencilResolve {
        attachment: p_depth_stencil_resolve_attachment -> Given<AttachmentReference2<'a>>,
    }
    FramebufferCreateInfo { views: p_attachments[attachment_count] -> ImageView, }
    RenderPassBeginInfo { clear_values: p_clear_values[clear_value_count] -> ClearValue, }
    RenderPassAttachmentBeginInfo { views: p_attachments[attachment_count] -> ImageView, }
    RenderingInfo {
        colors: p_color_attachments[color_attachment_count] -> RenderingAttachmentInfo<'a>,
        depth: p_depth_attachment -> RenderingAttachmentInfo<'a>,
        stencil: p_stencil_attachment -> RenderingAttachmentInfo<'a>,
    }
}

impl Given<ShaderModuleCreateInfo<'_>> {
    pub fn code(&self) -> &[u8] {
        // SAFETY: the structure is the program's.
        unsafe { bytes(self.p_code, self.code_size) }
    }
}

impl Given<SpecializationInfo<'_>> {
    pub fn data(&self) -> &[u8] {
        // SAFETY: the structure is the program's.
        unsafe { bytes(self.p_data, self.data_size) }
    }
}

impl Given<PipelineShaderStageCreateInfo<'_>> {
    pub fn name(&self) -> Option<String> {
        Text(self.p_name).get()
    }
}

impl<'a> Given<ComputePipelineCreateInfo<'a>> {
    pub fn stage(&self) -> &Given<PipelineShaderStageCreateInfo<'a>> {
        // SAFETY: a part of the program's structure is the program's too.
        unsafe { &many(&raw const self.stage, 1)[0] }
    }
}

impl Given<DebugUtilsLabelEXT<'_>> {
    pub fn text(&self) -> String {
        Text(self.p_label_name).get().unwrap_or_default()
    }
}
