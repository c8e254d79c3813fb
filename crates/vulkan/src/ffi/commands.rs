//! Every command, as a row: its arguments, and the safe function that they go to.
//!
//! A row's types come from `ash`'s type for the command. Allocation callbacks are not used, as the specification allows.

use ash::vk;
use spirula_raster::DepthBias;

use super::given::{
    Given, Packed, Text, bytes, chain, list, list_chains, many, one, put, put_all, words,
};
use crate::command::{record_secondaries, record_state};
use crate::descriptor::{SetLayout, Template, Write};
use crate::draw::{Call, Indirect};
use crate::error::{Result, contain, unsupported};
use crate::graphics::set_faces;
use crate::handle::{self, Handle};
use crate::image::{BufferView, Image, ImageView};
use crate::query::{QueryPool, Request};
use crate::sync::{Semaphore, Signal};
use crate::{
    bind, compute, descriptor, device, draw, features, format, graphics, image, memory, pass,
    pipeline, properties, query, queue, sync, transfer,
};

/// What a command returns to C.
trait Reply {
    type Success;
    fn new(result: Result<Self::Success, vk::Result>) -> Self;
}

impl Reply for vk::Result {
    type Success = ();
    fn new(result: Result<(), Self>) -> Self {
        result.err().unwrap_or(Self::SUCCESS)
    }
}

impl Reply for () {
    type Success = ();
    fn new(_: Result<(), vk::Result>) {}
}

impl Reply for u64 {
    type Success = Self;
    fn new(result: Result<Self, vk::Result>) -> Self {
        result.unwrap_or(0)
    }
}

/// Makes a function of the C interface from each row. The names of a row's arguments stand for their types too.
macro_rules! commands {
    ($($($command:ident)|+ ($($argument:ident),*) => $body:expr;)*) => {
        #[allow(non_camel_case_types, unused_variables, unused_unsafe, clippy::too_many_arguments, clippy::type_complexity)]
        pub fn find(name: &str) -> Option<*const ()> {
            $(commands!(@row name [$($command)+] ($($argument),*) $body);)*
            None
        }
    };
    (@row $name:ident [$($command:ident)+] $arguments:tt $body:expr) => {$(
        if $name == &stringify!($command)["PFN_".len()..] {
            return Some(commands!(@function $command $arguments $body));
        }
    )+};
    (@function $command:ident ($($argument:ident),*) $body:expr) => {{
        extern "system" fn entry<$($argument,)* R: Reply, F: Fn($($argument),*) -> Result<R::Success>>(
            $($argument: $argument),*
        ) -> R {
            const { assert!(size_of::<F>() == 0) };
            // SAFETY: `address` was given an `F`, and it has no bytes.
            let body: F = unsafe { std::mem::zeroed() };
            let result = contain(|| body($($argument),*));
            R::new(result.map_err(|error| error.report(&stringify!($command)["PFN_".len()..])))
        }
        fn address<$($argument,)* R: Reply, F: Fn($($argument),*) -> Result<R::Success>>(
            _: Option<unsafe extern "system" fn($($argument),*) -> R>,
            _: F,
        ) -> *const () {
            entry::<$($argument,)* R, F> as *const ()
        }
        // SAFETY: the arguments are the program's, and each row pairs pointers with counts as the registry does.
        address(None::<vk::$command>, |$($argument),*| unsafe { $body })
    }};
}

/// Gives a new object its handle.
unsafe fn create<H: Handle>(out: *mut H, object: H::Target) -> Result {
    // SAFETY: the pointer is the program's.
    unsafe { put(out, H::new(object)) }
}

unsafe fn put_pipelines(
    out: *mut vk::Pipeline,
    (pipelines, result): (Vec<vk::Pipeline>, Result),
) -> Result {
    // SAFETY: the pointer is the program's, with room for a pipeline for each description.
    unsafe { put_all(out, pipelines) }.and(result)
}

/// A cache's data is written whole or not at all.
unsafe fn put_data(size: *mut usize, out: *mut u8, data: Vec<u8>) -> Result {
    // SAFETY: the pointers are the program's.
    unsafe {
        let fits = out.is_null() || **one(size)? >= data.len();
        put(size, if fits { data.len() } else { 0 })?;
        match () {
            _ if out.is_null() => Ok(()),
            _ if fits => put_all(out, data),
            _ => Err(vk::Result::INCOMPLETE.into()),
        }
    }
}

fn label(label: &Given<vk::DebugUtilsLabelEXT>) -> Option<String> {
    Some(Text(label.p_label_name).get().unwrap_or_default())
}

fn image_format(
    out: &mut Given<vk::ImageFormatProperties2>,
    info: &Given<vk::PhysicalDeviceImageFormatInfo2>,
) -> Result {
    let is_external = info
        .next::<vk::PhysicalDeviceExternalImageFormatInfo>()
        .is_some_and(|it| !it.handle_type.is_empty());
    let found = if is_external {
        Err(vk::Result::ERROR_FORMAT_NOT_SUPPORTED.into())
    } else {
        format::image_properties(info)
    };
    out.fill(
        vk::ImageFormatProperties2::default()
            .image_format_properties(found.clone().unwrap_or_default()),
    );
    found.map(drop)
}

commands! {
    // Instances and the physical device.
    PFN_vkEnumerateInstanceVersion(out) => put(out, properties::API_VERSION);
    PFN_vkEnumerateInstanceLayerProperties(count, out) => list(count, out, &[]);
    PFN_vkEnumerateInstanceExtensionProperties(layer, count, out) =>
        list(count, out, &features::extension_properties(features::INSTANCE_EXTENSIONS));
    PFN_vkCreateInstance(info, allocator, out) => create(out, device::Instance::new(one(info)?)?);
    PFN_vkEnumeratePhysicalDevices(instance, count, out) => list(count, out, &[instance.get()?.physical_device]);
    PFN_vkEnumeratePhysicalDeviceGroups(instance, count, out) => {
        let mut group = vk::PhysicalDeviceGroupProperties { physical_device_count: 1, ..Default::default() };
        group.physical_devices[0] = instance.get()?.physical_device;
        list_chains(count, out, &[group])
    };
    PFN_vkEnumerateDeviceLayerProperties(gpu, count, out) => list(count, out, &[]);
    PFN_vkEnumerateDeviceExtensionProperties(gpu, layer, count, out) =>
        list(count, out, &features::extension_properties(features::DEVICE_EXTENSIONS));
    PFN_vkGetPhysicalDeviceFeatures(gpu, out) => put(out, features::CORE);
    PFN_vkGetPhysicalDeviceFeatures2(gpu, out) => chain(out).map(features::fill);
    PFN_vkGetPhysicalDeviceProperties(gpu, out) => put(out, properties::core());
    PFN_vkGetPhysicalDeviceProperties2(gpu, out) => chain(out).map(properties::fill);
    PFN_vkGetPhysicalDeviceQueueFamilyProperties(gpu, count, out) => list(count, out, &[properties::queue_family()]);
    PFN_vkGetPhysicalDeviceQueueFamilyProperties2(gpu, count, out) =>
        list_chains(count, out, &[vk::QueueFamilyProperties2::default().queue_family_properties(properties::queue_family())]);
    PFN_vkGetPhysicalDeviceMemoryProperties(gpu, out) => put(out, properties::memory());
    PFN_vkGetPhysicalDeviceMemoryProperties2(gpu, out) =>
        chain(out).map(|out| out.fill(vk::PhysicalDeviceMemoryProperties2::default().memory_properties(properties::memory())));
    PFN_vkGetPhysicalDeviceFormatProperties(gpu, which, out) => put(out, format::properties(which));
    PFN_vkGetPhysicalDeviceFormatProperties2(gpu, which, out) =>
        chain(out).map(|out| out.fill(vk::FormatProperties2::default().format_properties(format::properties(which))));
    PFN_vkGetPhysicalDeviceImageFormatProperties(gpu, which, ty, tiling, usage, flags, out) => {
        let info = vk::PhysicalDeviceImageFormatInfo2 { format: which, ty, tiling, usage, flags, ..Default::default() };
        put(out, Default::default()).and_then(|()| put(out, format::image_properties(&info)?))
    };
    PFN_vkGetPhysicalDeviceImageFormatProperties2(gpu, info, out) => image_format(chain(out)?, one(info)?);
    PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR(gpu, count, out) =>
        list_chains(count, out, &properties::cooperative_matrices());

    // What the device has none of.
    PFN_vkGetPhysicalDeviceSparseImageFormatProperties(gpu, which, ty, samples, usage, tiling, count, out) => put(count, 0);
    PFN_vkGetPhysicalDeviceSparseImageFormatProperties2 | PFN_vkGetImageSparseMemoryRequirements
        | PFN_vkGetImageSparseMemoryRequirements2 | PFN_vkGetDeviceImageSparseMemoryRequirements(owner, info, count, out) =>
        put(count, 0);
    PFN_vkGetPhysicalDeviceExternalBufferProperties(gpu, info, out) =>
        chain(out).map(|out| out.fill(vk::ExternalBufferProperties::default()));
    PFN_vkGetPhysicalDeviceExternalFenceProperties(gpu, info, out) =>
        chain(out).map(|out| out.fill(vk::ExternalFenceProperties::default()));
    PFN_vkGetPhysicalDeviceExternalSemaphoreProperties(gpu, info, out) =>
        chain(out).map(|out| out.fill(vk::ExternalSemaphoreProperties::default()));
    PFN_vkQueueBindSparse(queue, count, infos, fence) => Err(unsupported("sparse memory"));
    PFN_vkCreateSamplerYcbcrConversion(device, info, allocator, out) => Err(unsupported("a Y'CbCr conversion"));
    PFN_vkGetBufferOpaqueCaptureAddress | PFN_vkGetDeviceMemoryOpaqueCaptureAddress(device, info) => Ok(0);
    PFN_vkGetDeviceGroupPeerMemoryFeatures(device, heap, local, remote, out) => put(out, Default::default());

    // What has nothing to do, since memory is coherent and commands run one after another.
    PFN_vkUnmapMemory | PFN_vkCmdSetDeviceMask | PFN_vkCmdPipelineBarrier2 | PFN_vkCmdInsertDebugUtilsLabelEXT
        | PFN_vkQueueInsertDebugUtilsLabelEXT | PFN_vkSetDebugUtilsObjectTagEXT(owner, what) => Ok(());
    PFN_vkFlushMappedMemoryRanges | PFN_vkInvalidateMappedMemoryRanges | PFN_vkTrimCommandPool
        | PFN_vkDestroySamplerYcbcrConversion(device, what, more) => Ok(());
    PFN_vkCmdPipelineBarrier(commands, from, to, flags, count, all, buffer_count, buffers, image_count, images) => Ok(());

    // Devices and queues.
    PFN_vkCreateDevice(gpu, info, allocator, out) => create(out, device::Device::new(one(info)?)?);
    PFN_vkDestroyInstance | PFN_vkDestroyDevice(object, allocator) => object.destroy();
    PFN_vkGetDeviceQueue(device, family, index, out) => put(out, device.get()?.queue(family, index)?);
    PFN_vkGetDeviceQueue2(device, info, out) =>
        put(out, device.get()?.queue(one(info)?.queue_family_index, one(info)?.queue_index)?);
    PFN_vkQueueSubmit(queue, count, batches, fence) => queue.get()?.submit(many(batches, count), fence);
    PFN_vkQueueSubmit2(queue, count, batches, fence) => queue.get()?.submit2(many(batches, count), fence);
    PFN_vkQueueWaitIdle | PFN_vkDeviceWaitIdle(owner) => owner.get()?.wait_idle();
    PFN_vkFreeMemory(device, which, allocator) => memory::free(which);
    PFN_vkDestroyBufferView | PFN_vkDestroyImage | PFN_vkDestroyImageView | PFN_vkDestroySampler
        | PFN_vkDestroyDescriptorSetLayout | PFN_vkDestroyDescriptorPool | PFN_vkDestroyDescriptorUpdateTemplate
        | PFN_vkDestroyPipelineLayout | PFN_vkDestroyShaderModule | PFN_vkDestroyPipelineCache | PFN_vkDestroyPipeline
        | PFN_vkDestroyRenderPass | PFN_vkDestroyFramebuffer | PFN_vkDestroyCommandPool | PFN_vkDestroyFence
        | PFN_vkDestroyEvent | PFN_vkDestroySemaphore | PFN_vkDestroyQueryPool(device, object, allocator) => object.destroy();

    // Debug names and labels.
    PFN_vkSetDebugUtilsObjectNameEXT(device, info) =>
        one(info).map(|info| handle::rename(info.object_handle, Text(info.p_object_name).get()));
    PFN_vkQueueBeginDebugUtilsLabelEXT(queue, info) => one(info).and_then(|it| queue.get().map(|queue| queue.label(label(it))));
    PFN_vkQueueEndDebugUtilsLabelEXT(queue) => queue.get().map(|queue| queue.label(None));
    PFN_vkCmdBeginDebugUtilsLabelEXT(commands, info) => queue::record_label(commands, label(one(info)?));
    PFN_vkCmdEndDebugUtilsLabelEXT(commands) => queue::record_label(commands, None);

    // Memory, buffers and images.
    PFN_vkAllocateMemory(device, info, allocator, out) => create(out, memory::allocate(one(info)?)?);
    PFN_vkMapMemory(device, block, offset, size, flags, out) => put(out, memory::map(block, offset)?);
    PFN_vkGetDeviceMemoryCommitment(device, block, out) => put(out, block.get()?.bytes().len() as u64);
    PFN_vkCreateBuffer(device, info, allocator, out) => create(out, memory::Buffer::new(one(info)?)?);
    PFN_vkDestroyBuffer(device, buffer, allocator) => memory::destroy_buffer(&device.get()?.shared, buffer);
    PFN_vkGetBufferDeviceAddress(device, info) => memory::address(&device.get()?.shared, one(info)?.buffer);
    PFN_vkCreateBufferView(device, info, allocator, out) => create(out, BufferView::new(one(info)?)?);
    PFN_vkCreateImage(device, info, allocator, out) => create(out, Image::new(one(info)?)?);
    PFN_vkCreateImageView(device, info, allocator, out) => create(out, ImageView::new(one(info)?)?);
    PFN_vkCreateSampler(device, info, allocator, out) => create(out, image::sampler(one(info)?)?);
    PFN_vkGetImageSubresourceLayout(device, image, part, out) => put(out, image.get()?.subresource_layout(one(part)?));
    PFN_vkGetBufferMemoryRequirements | PFN_vkGetImageMemoryRequirements(device, resource, out) =>
        put(out, memory::requirements(resource.get()?.storage.size));
    PFN_vkGetBufferMemoryRequirements2(device, info, out) =>
        memory::fill_requirements(chain(out)?, Some(one(info)?.buffer.get()?.storage.size));
    PFN_vkGetImageMemoryRequirements2(device, info, out) =>
        memory::fill_requirements(chain(out)?, Some(one(info)?.image.get()?.storage.size));
    PFN_vkGetDeviceBufferMemoryRequirements(device, info, out) =>
        memory::fill_requirements(chain(out)?, one(info)?.info().first().map(|it| it.size));
    PFN_vkGetDeviceImageMemoryRequirements(device, info, out) =>
        memory::fill_requirements(chain(out)?, one(info)?.info().first().map(Image::new).transpose()?.map(|it| it.storage.size));
    PFN_vkBindBufferMemory | PFN_vkBindImageMemory(device, resource, block, offset) => resource.get()?.storage.bind(block, offset);
    PFN_vkBindBufferMemory2(device, count, infos) => many::<_, Given<_>>(infos, count).iter()
        .try_for_each(|it| it.buffer.get()?.storage.bind(it.memory, it.memory_offset));
    PFN_vkBindImageMemory2(device, count, infos) => many::<_, Given<_>>(infos, count).iter()
        .try_for_each(|it| it.image.get()?.storage.bind(it.memory, it.memory_offset));

    // Descriptors.
    PFN_vkCreateDescriptorSetLayout(device, info, allocator, out) => create(out, SetLayout::new(one(info)?)?);
    PFN_vkGetDescriptorSetLayoutSupport(device, info, out) =>
        chain(out).and_then(|out| SetLayout::new(one(info)?).map(|layout| layout.fill_support(out)));
    PFN_vkCreatePipelineLayout(device, info, allocator, out) =>
        create(out, one(info)?.layouts().iter().map(|it| it.optional()).collect::<Result<_>>()?);
    PFN_vkCreateDescriptorPool | PFN_vkCreateCommandPool | PFN_vkCreatePipelineCache | PFN_vkCreateEvent(device, info, allocator, out) =>
        create(out, Default::default());
    PFN_vkResetDescriptorPool(device, pool, flags) => pool.get().and_then(|pool| pool.free(&pool.members()));
    PFN_vkAllocateDescriptorSets(device, info, out) => put_all(out, descriptor::allocate(one(info)?)?);
    PFN_vkFreeDescriptorSets | PFN_vkFreeCommandBuffers(device, pool, count, members) => pool.get()?.free(many(members, count));
    PFN_vkUpdateDescriptorSets(device, count, writes, copy_count, copies) =>
        descriptor::update(many(writes, count), many(copies, copy_count));
    PFN_vkCreateDescriptorUpdateTemplate(device, info, allocator, out) => create(out, Template::new(one(info)?));
    PFN_vkUpdateDescriptorSetWithTemplate(device, set, template, data) =>
        set.get()?.apply(&template.get()?.read(&Packed(data))?);
    PFN_vkCmdBindDescriptorSets(commands, point, layout, first, count, sets, offset_count, offsets) =>
        bind::sets(commands, point, first, many(sets, count), many(offsets, offset_count));
    PFN_vkCmdPushDescriptorSetKHR(commands, point, layout, set, count, writes) =>
        bind::push_descriptors(commands, point, layout, set, many(writes, count).iter().map(Write::new).collect::<Result<_>>()?);
    PFN_vkCmdPushDescriptorSetWithTemplateKHR(commands, template, layout, set, data) =>
        template.get().and_then(|it| bind::push_descriptors(commands, it.point, layout, set, it.read(&Packed(data))?));
    PFN_vkCmdPushConstants(commands, layout, stages, offset, size, data) =>
        bind::push_constants(commands, stages, offset, bytes(data, size as usize));

    // Pipelines.
    PFN_vkCreateShaderModule(device, info, allocator, out) => create(out, pipeline::Shader::new(one(info)?)?);
    PFN_vkGetPipelineCacheData(device, cache, size, out) => put_data(size, out.cast(), pipeline::Cache::data());
    PFN_vkMergePipelineCaches(device, cache, count, others) => cache.get()?.merge(many(others, count));
    PFN_vkCreateComputePipelines(device, cache, count, infos, allocator, out) => {
        let create = |info: &_| compute::create(&*device.get()?, cache, info);
        put_pipelines(out, pipeline::create_all(many(infos, count), "vkCreateComputePipelines", create))
    };
    PFN_vkCreateGraphicsPipelines(device, cache, count, infos, allocator, out) => {
        let create = |info: &_| graphics::create(&*device.get()?, info);
        put_pipelines(out, pipeline::create_all(many(infos, count), "vkCreateGraphicsPipelines", create))
    };
    PFN_vkCmdBindPipeline(commands, point, which) => bind::pipeline(commands, point, which);

    // Command buffers.
    PFN_vkAllocateCommandBuffers(device, info, out) => {
        let pool = one(info)?.command_pool.get()?;
        let count = one(info)?.command_buffer_count;
        put_all(out, (0..count).map(|_| pool.allocate(Default::default())))
    };
    PFN_vkResetCommandPool(device, pool, flags) => handle::all(&pool.get()?.members()).map(|all| all.iter().for_each(|it| it.reset()));
    PFN_vkResetCommandBuffer(commands, flags) => commands.get().map(|it| it.reset());
    PFN_vkBeginCommandBuffer(commands, info) => commands.get().map(|it| it.begin());
    PFN_vkEndCommandBuffer(commands) => commands.get()?.end();
    PFN_vkCmdExecuteCommands(commands, count, others) => record_secondaries(commands, many(others, count));

    // Dispatches and draws.
    PFN_vkCmdDispatch(commands, x, y, z) => compute::record_dispatch(commands, [0; 3], [x, y, z]);
    PFN_vkCmdDispatchBase(commands, a, b, c, x, y, z) => compute::record_dispatch(commands, [a, b, c], [x, y, z]);
    PFN_vkCmdDispatchIndirect(commands, buffer, offset) => compute::record_indirect(commands, buffer, offset);
    PFN_vkCmdBindVertexBuffers(commands, first, count, buffers, offsets) =>
        draw::bind_vertices(commands, first, many(buffers, count), many(offsets, count));
    PFN_vkCmdBindIndexBuffer(commands, buffer, offset, kind) => draw::bind_indices(commands, buffer, offset, kind);
    PFN_vkCmdDraw(commands, count, instances, first, first_instance) =>
        draw::record_direct(commands, Call::plain([count, instances, first, first_instance]));
    PFN_vkCmdDrawIndexed(commands, count, instances, first, offset, first_instance) =>
        draw::record_direct(commands, Call::indexed([count, instances, first, offset as u32, first_instance]));
    PFN_vkCmdDrawIndirect(commands, buffer, offset, count, stride) =>
        draw::record_indirect(commands, Indirect { buffer, offset, count, stride, is_indexed: false }, None);
    PFN_vkCmdDrawIndexedIndirect(commands, buffer, offset, count, stride) =>
        draw::record_indirect(commands, Indirect { buffer, offset, count, stride, is_indexed: true }, None);
    PFN_vkCmdDrawIndirectCount(commands, buffer, offset, counter, at, count, stride) =>
        draw::record_indirect(commands, Indirect { buffer, offset, count, stride, is_indexed: false }, Some((counter, at)));
    PFN_vkCmdDrawIndexedIndirectCount(commands, buffer, offset, counter, at, count, stride) =>
        draw::record_indirect(commands, Indirect { buffer, offset, count, stride, is_indexed: true }, Some((counter, at)));

    // Dynamic state.
    PFN_vkCmdSetViewport(commands, first, count, given) =>
        one(given).map(|it| **it).and_then(|viewport| record_state(commands, move |it| it.dynamic.viewport = viewport));
    PFN_vkCmdSetScissor(commands, first, count, given) =>
        one(given).map(|it| **it).and_then(|scissor| record_state(commands, move |it| it.dynamic.scissor = scissor));
    PFN_vkCmdSetBlendConstants(commands, given) =>
        one(given).map(|it| **it).and_then(|color| record_state(commands, move |it| it.dynamic.blend_constants = color));
    PFN_vkCmdSetLineWidth(commands, width) => record_state(commands, move |it| it.dynamic.line_width = width);
    PFN_vkCmdSetDepthBias(commands, constant, clamp, slope) =>
        record_state(commands, move |it| it.dynamic.depth_bias = DepthBias { constant, slope, clamp });
    PFN_vkCmdSetDepthBounds(commands, least, most) => record_state(commands, move |it| it.dynamic.depth_bounds = [least, most]);
    PFN_vkCmdSetStencilCompareMask(commands, faces, mask) =>
        record_state(commands, move |it| set_faces(&mut it.dynamic.compare_masks, faces, mask));
    PFN_vkCmdSetStencilWriteMask(commands, faces, mask) =>
        record_state(commands, move |it| set_faces(&mut it.dynamic.write_masks, faces, mask));
    PFN_vkCmdSetStencilReference(commands, faces, value) =>
        record_state(commands, move |it| set_faces(&mut it.dynamic.references, faces, value));

    // Render passes.
    PFN_vkCreateRenderPass(device, info, allocator, out) => create(out, pass::RenderPass::new(one(info)?));
    PFN_vkCreateRenderPass2(device, info, allocator, out) => create(out, pass::RenderPass::new2(one(info)?));
    PFN_vkCreateFramebuffer(device, info, allocator, out) => create(out, pass::Framebuffer::new(one(info)?)?);
    PFN_vkGetRenderAreaGranularity(device, which, out) => put(out, vk::Extent2D { width: 1, height: 1 });
    PFN_vkCmdBeginRenderPass | PFN_vkCmdBeginRenderPass2(commands, info, contents) => pass::begin(commands, one(info)?);
    PFN_vkCmdNextSubpass(commands, contents) => pass::next_subpass(commands);
    PFN_vkCmdNextSubpass2(commands, begin, end) => pass::next_subpass(commands);
    PFN_vkCmdBeginRendering(commands, info) => pass::begin_rendering(commands, one(info)?);
    PFN_vkCmdEndRenderPass | PFN_vkCmdEndRendering(commands) => pass::end(commands);
    PFN_vkCmdEndRenderPass2(commands, end) => pass::end(commands);
    PFN_vkCmdClearAttachments(commands, count, clears, rect_count, rects) =>
        pass::clear_attachments(commands, many(clears, count), many(rects, rect_count));

    // Transfers.
    PFN_vkCmdCopyBuffer(commands, from, to, count, regions) => transfer::copy_buffer(commands, from, to, many(regions, count));
    PFN_vkCmdUpdateBuffer(commands, buffer, offset, size, data) => transfer::update(commands, buffer, offset, bytes(data, size as usize));
    PFN_vkCmdFillBuffer(commands, buffer, offset, size, word) => transfer::fill(commands, buffer, offset, size, word);
    PFN_vkCmdCopyBufferToImage(commands, buffer, image, layout, count, regions) =>
        transfer::copy_between(commands, buffer, image, many(regions, count), true);
    PFN_vkCmdCopyImageToBuffer(commands, image, layout, buffer, count, regions) =>
        transfer::copy_between(commands, buffer, image, many(regions, count), false);
    PFN_vkCmdCopyImage(commands, from, from_layout, to, to_layout, count, regions) =>
        transfer::copy_image(commands, from, to, many(regions, count));
    PFN_vkCmdBlitImage(commands, from, from_layout, to, to_layout, count, regions, filter) =>
        transfer::blit(commands, from, to, many(regions, count), filter);
    PFN_vkCmdResolveImage(commands, from, from_layout, to, to_layout, count, regions) =>
        transfer::resolve(commands, from, to, many(regions, count));
    PFN_vkCmdClearColorImage(commands, image, layout, color, count, ranges) =>
        transfer::clear(commands, image, words(&vk::ClearValue { color: **one(color)? }), many(ranges, count));
    PFN_vkCmdClearDepthStencilImage(commands, image, layout, value, count, ranges) =>
        transfer::clear(commands, image, [one(value)?.depth.to_bits(), one(value)?.stencil, 0, 0], many(ranges, count));

    // Fences, events and semaphores.
    PFN_vkCreateFence(device, info, allocator, out) =>
        create(out, Signal::new(one(info)?.flags.contains(vk::FenceCreateFlags::SIGNALED).into()));
    PFN_vkResetFences(device, count, fences) => handle::all::<vk::Fence>(many(fences, count)).map(|all| all.iter().for_each(|it| it.set(0)));
    PFN_vkGetFenceStatus(device, fence) => sync::fence_status(&device.get()?.shared, fence);
    PFN_vkWaitForFences(device, count, fences, all, timeout) =>
        sync::wait_for_fences(&device.get()?.shared, many(fences, count), all != 0, timeout);
    PFN_vkGetEventStatus(device, event) => sync::event_status(event);
    PFN_vkSetEvent(device, event) => event.get().map(|event| event.set(1));
    PFN_vkResetEvent(device, event) => event.get().map(|event| event.set(0));
    PFN_vkCmdSetEvent | PFN_vkCmdSetEvent2(commands, event, when) => sync::record_event(commands, event, 1);
    PFN_vkCmdResetEvent | PFN_vkCmdResetEvent2(commands, event, when) => sync::record_event(commands, event, 0);
    PFN_vkCmdWaitEvents(commands, count, events, from, to, all_count, all, buffer_count, buffers, image_count, images) =>
        sync::record_wait(commands, many(events, count));
    PFN_vkCmdWaitEvents2(commands, count, events, dependencies) => sync::record_wait(commands, many(events, count));
    PFN_vkCreateSemaphore(device, info, allocator, out) => create(out, Semaphore::new(one(info)?));
    PFN_vkGetSemaphoreCounterValue(device, semaphore, out) => put(out, semaphore.get()?.value.get()).and(device.get()?.shared.check());
    PFN_vkSignalSemaphore(device, info) => one(info).and_then(|info| info.semaphore.get().map(|it| it.signal(info.value)));
    PFN_vkWaitSemaphores(device, info, timeout) => sync::wait_for_semaphores(&device.get()?.shared, one(info)?, timeout);

    // Queries.
    PFN_vkCreateQueryPool(device, info, allocator, out) => create(out, QueryPool::new(one(info)?)?);
    PFN_vkResetQueryPool(device, pool, first, count) => pool.get()?.reset(first, count);
    PFN_vkGetQueryPoolResults(device, pool, first, count, size, out, stride, flags) => {
        let write = |offset, bytes: &[u8]| put_all(out.cast::<u8>().add(offset), bytes.iter().copied());
        pool.get()?.read(&device.get()?.shared, Request { first, count, stride, flags }, if out.is_null() { 0 } else { size }, write)
    };
    PFN_vkCmdResetQueryPool(commands, pool, first, count) => query::record_reset(commands, pool, first, count);
    PFN_vkCmdBeginQuery(commands, pool, index, flags) => query::record_begin(commands);
    PFN_vkCmdEndQuery(commands, pool, index) => query::record_end(commands, pool, index);
    PFN_vkCmdWriteTimestamp | PFN_vkCmdWriteTimestamp2(commands, stage, pool, index) => query::record_timestamp(commands, pool, index);
    PFN_vkCmdCopyQueryPoolResults(commands, pool, first, count, buffer, offset, stride, flags) =>
        query::record_copy(commands, pool, Request { first, count, stride, flags }, buffer, offset);
}
