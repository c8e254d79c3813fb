//! Every call that is not recorded, as a row: its arguments, and the safe function that they go to.
//!
//! Allocation callbacks are not used, as the specification allows.

use ash::vk;

use super::given::{Given, Packed, Text, chain, list, list_chains, many, one, put, put_all};
use super::table::calls;
use crate::descriptor::{SetLayout, Template};
use crate::device::{Device, Instance};
use crate::error::{Result, unsupported};
use crate::handle::{self, Handle};
use crate::image::{BufferView, Image, ImageView};
use crate::memory::{Buffer, DeviceMemory};
use crate::pass::Framebuffer;
use crate::pipeline::{Created, Pipeline, PipelineCache, ShaderModule};
use crate::sync::{Fence, Semaphore};
use crate::{
    descriptor, features, format, image, memory, pass, pipeline, properties, query, record, sync,
};

/// Gives a new object its handle.
unsafe fn create<H: Handle>(out: *mut H, object: H::Target) -> Result {
    // SAFETY: the pointer is the program's.
    unsafe { put(out, H::new(object)) }
}

unsafe fn put_pipelines(out: *mut vk::Pipeline, created: Created) -> Result {
    // SAFETY: the pointer is the program's, with room for a pipeline for each description.
    unsafe { put_all(out, created.handles) }?;
    created.result
}

/// A cache's data is written whole or not at all.
unsafe fn put_cache_data(size: *mut usize, out: *mut u8, data: Vec<u8>) -> Result {
    // SAFETY: the pointers are the program's.
    unsafe {
        if out.is_null() {
            return put(size, data.len());
        }
        if **one(size)? < data.len() {
            put(size, 0)?;
            return Err(vk::Result::INCOMPLETE.into());
        }
        put(size, data.len())?;
        put_all(out, data)
    }
}

/// Sets an output structure, and leaves the rest of its chain alone.
unsafe fn fill<T: vk::TaggedStructure>(out: *mut T, value: T) -> Result {
    // SAFETY: the pointer is the program's.
    unsafe { chain(out) }?.fill(value);
    Ok(())
}

calls! {
    // Instances and the physical device.
    PFN_vkEnumerateInstanceVersion(out) => put(out, properties::API_VERSION);
    PFN_vkEnumerateInstanceLayerProperties(count, out) => list(count, out, &[]);
    PFN_vkEnumerateInstanceExtensionProperties(layer, count, out) =>
        list(count, out, &features::extension_properties(features::INSTANCE_EXTENSIONS));
    PFN_vkCreateInstance(info, allocator, out) => create(out, Instance::new(one(info)?)?);
    PFN_vkEnumeratePhysicalDevices(instance, count, out) =>
        list(count, out, &[instance.get()?.physical_device]);
    PFN_vkEnumeratePhysicalDeviceGroups(instance, count, out) => {
        let mut group = vk::PhysicalDeviceGroupProperties::default();
        group.physical_devices[0] = instance.get()?.physical_device;
        group.physical_device_count = 1;
        list_chains(count, out, &[group])
    };
    PFN_vkEnumerateDeviceLayerProperties(gpu, count, out) => list(count, out, &[]);
    PFN_vkEnumerateDeviceExtensionProperties(gpu, layer, count, out) =>
        list(count, out, &features::extension_properties(features::DEVICE_EXTENSIONS));
    PFN_vkGetPhysicalDeviceFeatures(gpu, out) => put(out, features::CORE);
    PFN_vkGetPhysicalDeviceFeatures2(gpu, out) => chain(out).map(features::fill);
    PFN_vkGetPhysicalDeviceProperties(gpu, out) => put(out, properties::core());
    PFN_vkGetPhysicalDeviceProperties2(gpu, out) => chain(out).map(properties::fill);
    PFN_vkGetPhysicalDeviceQueueFamilyProperties(gpu, count, out) =>
        list(count, out, &[properties::queue_family()]);
    PFN_vkGetPhysicalDeviceQueueFamilyProperties2(gpu, count, out) => {
        let family = vk::QueueFamilyProperties2::default()
            .queue_family_properties(properties::queue_family());
        list_chains(count, out, &[family])
    };
    PFN_vkGetPhysicalDeviceMemoryProperties(gpu, out) => put(out, properties::memory());
    PFN_vkGetPhysicalDeviceMemoryProperties2(gpu, out) => {
        let memory = properties::memory();
        fill(out, vk::PhysicalDeviceMemoryProperties2::default().memory_properties(memory))
    };
    PFN_vkGetPhysicalDeviceFormatProperties(gpu, which, out) => put(out, format::properties(which));
    PFN_vkGetPhysicalDeviceFormatProperties2(gpu, which, out) =>
        fill(out, vk::FormatProperties2::default().format_properties(format::properties(which)));
    PFN_vkGetPhysicalDeviceImageFormatProperties(gpu, which, ty, tiling, usage, flags, out) => {
        let info = vk::PhysicalDeviceImageFormatInfo2::default()
            .format(which)
            .ty(ty)
            .tiling(tiling)
            .usage(usage)
            .flags(flags);
        // If the answer is no, the output is zeros.
        put(out, Default::default())?;
        put(out, format::image_properties(&info)?)
    };
    PFN_vkGetPhysicalDeviceImageFormatProperties2(gpu, info, out) =>
        format::fill_image_properties(chain(out)?, one(info)?);
    PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR(gpu, count, out) =>
        list_chains(count, out, &properties::cooperative_matrices());

    // What the device has none of.
    PFN_vkGetPhysicalDeviceSparseImageFormatProperties(
        gpu, which, ty, samples, usage, tiling, count, out
    ) => put(count, 0);
    PFN_vkGetPhysicalDeviceSparseImageFormatProperties2
    | PFN_vkGetImageSparseMemoryRequirements
    | PFN_vkGetImageSparseMemoryRequirements2
    | PFN_vkGetDeviceImageSparseMemoryRequirements(owner, info, count, out) => put(count, 0);
    PFN_vkGetPhysicalDeviceExternalBufferProperties
    | PFN_vkGetPhysicalDeviceExternalFenceProperties
    | PFN_vkGetPhysicalDeviceExternalSemaphoreProperties(gpu, info, out) =>
        fill(out, Default::default());
    PFN_vkQueueBindSparse(queue, count, infos, fence) => Err(unsupported("sparse memory"));
    PFN_vkCreateSamplerYcbcrConversion(device, info, allocator, out) =>
        Err(unsupported("a Y'CbCr conversion"));
    PFN_vkDestroySamplerYcbcrConversion(device, conversion, allocator) => Ok(());
    PFN_vkGetBufferOpaqueCaptureAddress
    | PFN_vkGetDeviceMemoryOpaqueCaptureAddress(device, info) => Ok(0);
    PFN_vkGetDeviceGroupPeerMemoryFeatures(device, heap, local, remote, out) =>
        put(out, Default::default());

    // Devices and queues.
    PFN_vkCreateDevice(gpu, info, allocator, out) => create(out, Device::new(one(info)?)?);
    PFN_vkDestroyInstance | PFN_vkDestroyDevice(object, allocator) => object.destroy();
    PFN_vkGetDeviceQueue(device, family, index, out) =>
        put(out, device.get()?.queue(family, index)?);
    PFN_vkGetDeviceQueue2(device, info, out) => {
        let info = one(info)?;
        put(out, device.get()?.queue(info.queue_family_index, info.queue_index)?)
    };
    PFN_vkQueueSubmit(queue, count, batches, fence) =>
        queue.get()?.submit(many(batches, count), fence);
    PFN_vkQueueSubmit2(queue, count, batches, fence) =>
        queue.get()?.submit2(many(batches, count), fence);
    PFN_vkQueueWaitIdle | PFN_vkDeviceWaitIdle(owner) => owner.get()?.wait_idle();
    PFN_vkDestroyBufferView
    | PFN_vkDestroyImage
    | PFN_vkDestroyImageView
    | PFN_vkDestroySampler
    | PFN_vkDestroyDescriptorSetLayout
    | PFN_vkDestroyDescriptorPool
    | PFN_vkDestroyDescriptorUpdateTemplate
    | PFN_vkDestroyPipelineLayout
    | PFN_vkDestroyShaderModule
    | PFN_vkDestroyPipelineCache
    | PFN_vkDestroyPipeline
    | PFN_vkDestroyRenderPass
    | PFN_vkDestroyFramebuffer
    | PFN_vkDestroyCommandPool
    | PFN_vkDestroyFence
    | PFN_vkDestroyEvent
    | PFN_vkDestroySemaphore
    | PFN_vkDestroyQueryPool(device, object, allocator) => object.destroy();

    // Debug names and labels. Tags, and labels that enclose nothing, are in no report.
    PFN_vkSetDebugUtilsObjectNameEXT(device, info) => {
        let info = one(info)?;
        handle::rename(info.object_handle, Text(info.p_object_name).get());
        Ok(())
    };
    PFN_vkQueueBeginDebugUtilsLabelEXT(queue, info) => {
        queue.get()?.begin_label(one(info)?.text());
        Ok(())
    };
    PFN_vkQueueEndDebugUtilsLabelEXT(queue) => queue.get().map(|queue| queue.end_label());
    PFN_vkQueueInsertDebugUtilsLabelEXT | PFN_vkSetDebugUtilsObjectTagEXT(owner, info) => Ok(());

    // Memory. It is always mapped, and coherent.
    PFN_vkAllocateMemory(device, info, allocator, out) =>
        create(out, DeviceMemory::new(one(info)?)?);
    PFN_vkFreeMemory(device, allocation, allocator) => memory::free(allocation);
    PFN_vkMapMemory(device, allocation, offset, size, flags, out) =>
        put(out, allocation.get()?.map(offset));
    PFN_vkUnmapMemory(device, allocation) => Ok(());
    PFN_vkFlushMappedMemoryRanges
    | PFN_vkInvalidateMappedMemoryRanges(device, count, ranges) => Ok(());
    PFN_vkGetDeviceMemoryCommitment(device, allocation, out) => put(out, allocation.get()?.size());

    // Buffers and images.
    PFN_vkCreateBuffer(device, info, allocator, out) => create(out, Buffer::new(one(info)?)?);
    PFN_vkDestroyBuffer(device, buffer, allocator) =>
        device.get()?.state.addresses.destroy_buffer(buffer);
    PFN_vkGetBufferDeviceAddress(device, info) =>
        device.get()?.state.addresses.address_of(one(info)?.buffer);
    PFN_vkCreateBufferView(device, info, allocator, out) =>
        create(out, BufferView::new(one(info)?)?);
    PFN_vkCreateImage(device, info, allocator, out) => create(out, Image::new(one(info)?)?);
    PFN_vkCreateImageView(device, info, allocator, out) => create(out, ImageView::new(one(info)?)?);
    PFN_vkCreateSampler(device, info, allocator, out) => create(out, image::sampler(one(info)?)?);
    PFN_vkGetImageSubresourceLayout(device, image, subresource, out) =>
        put(out, image.get()?.subresource_layout(one(subresource)?));
    PFN_vkGetBufferMemoryRequirements | PFN_vkGetImageMemoryRequirements(device, resource, out) =>
        put(out, memory::requirements(resource.get()?.storage.size));
    PFN_vkGetBufferMemoryRequirements2(device, info, out) =>
        memory::fill_requirements(chain(out)?, one(info)?.buffer.get()?.storage.size);
    PFN_vkGetImageMemoryRequirements2(device, info, out) =>
        memory::fill_requirements(chain(out)?, one(info)?.image.get()?.storage.size);
    PFN_vkGetDeviceBufferMemoryRequirements(device, info, out) =>
        memory::fill_requirements(chain(out)?, one(one(info)?.p_create_info)?.size);
    PFN_vkGetDeviceImageMemoryRequirements(device, info, out) => {
        let image = Image::new(one(one(info)?.p_create_info)?)?;
        memory::fill_requirements(chain(out)?, image.storage.size)
    };
    PFN_vkBindBufferMemory | PFN_vkBindImageMemory(device, resource, allocation, offset) =>
        resource.get()?.storage.bind(allocation, offset);
    PFN_vkBindBufferMemory2(device, count, infos) => {
        for info in many::<_, Given<_>>(infos, count) {
            info.buffer.get()?.storage.bind(info.memory, info.memory_offset)?;
        }
        Ok(())
    };
    PFN_vkBindImageMemory2(device, count, infos) => {
        for info in many::<_, Given<_>>(infos, count) {
            info.image.get()?.storage.bind(info.memory, info.memory_offset)?;
        }
        Ok(())
    };

    // Objects that need nothing from their descriptions.
    PFN_vkCreateDescriptorPool
    | PFN_vkCreateCommandPool
    | PFN_vkCreatePipelineCache
    | PFN_vkCreateEvent(device, info, allocator, out) => create(out, Default::default());

    // Descriptors.
    PFN_vkCreateDescriptorSetLayout(device, info, allocator, out) =>
        create(out, SetLayout::new(one(info)?)?);
    PFN_vkGetDescriptorSetLayoutSupport(device, info, out) => {
        SetLayout::new(one(info)?)?.fill_support(chain(out)?);
        Ok(())
    };
    PFN_vkCreatePipelineLayout(device, info, allocator, out) => {
        let sets = one(info)?.layouts().iter().map(|set| set.optional());
        create(out, sets.collect::<Result<_>>()?)
    };
    PFN_vkResetDescriptorPool(device, pool, flags) => pool.get()?.free_all();
    PFN_vkAllocateDescriptorSets(device, info, out) =>
        put_all(out, descriptor::allocate(one(info)?)?);
    PFN_vkFreeDescriptorSets | PFN_vkFreeCommandBuffers(device, pool, count, members) =>
        pool.get()?.free(many(members, count));
    PFN_vkUpdateDescriptorSets(device, write_count, writes, copy_count, copies) =>
        descriptor::update(many(writes, write_count), many(copies, copy_count));
    PFN_vkCreateDescriptorUpdateTemplate(device, info, allocator, out) =>
        create(out, Template::new(one(info)?));
    PFN_vkUpdateDescriptorSetWithTemplate(device, set, template, data) =>
        set.get()?.apply(&template.get()?.read(&Packed(data))?);

    // Pipelines.
    PFN_vkCreateShaderModule(device, info, allocator, out) =>
        create(out, ShaderModule::new(one(info)?)?);
    PFN_vkGetPipelineCacheData(device, cache, size, out) =>
        put_cache_data(size, out.cast(), PipelineCache::data());
    PFN_vkMergePipelineCaches(device, cache, count, others) =>
        cache.get()?.merge(many(others, count));
    PFN_vkCreateComputePipelines(device, cache, count, infos, allocator, out) => {
        let create = |info: &_| Pipeline::new_compute(&*device.get()?, cache, info);
        let created = pipeline::create_all(many(infos, count), "vkCreateComputePipelines", create);
        put_pipelines(out, created)
    };
    PFN_vkCreateGraphicsPipelines(device, cache, count, infos, allocator, out) => {
        let create = |info: &_| Pipeline::new_graphics(&*device.get()?, info);
        let created = pipeline::create_all(many(infos, count), "vkCreateGraphicsPipelines", create);
        put_pipelines(out, created)
    };

    // Command buffers.
    PFN_vkAllocateCommandBuffers(device, info, out) =>
        put_all(out, record::allocate(&*device.get()?, one(info)?)?);
    PFN_vkResetCommandPool(device, pool, flags) => record::reset_pool(pool);
    PFN_vkTrimCommandPool(device, pool, flags) => Ok(());
    PFN_vkResetCommandBuffer(buffer, flags) => buffer.get().map(|buffer| buffer.reset());
    PFN_vkBeginCommandBuffer(buffer, info) => record::begin(buffer);
    PFN_vkEndCommandBuffer(buffer) => buffer.get()?.end();

    // Render passes.
    PFN_vkCreateRenderPass(device, info, allocator, out) => create(out, pass::create(one(info)?)?);
    PFN_vkCreateRenderPass2(device, info, allocator, out) =>
        create(out, pass::create2(one(info)?)?);
    PFN_vkCreateFramebuffer(device, info, allocator, out) =>
        create(out, Framebuffer::new(one(info)?)?);
    PFN_vkGetRenderAreaGranularity(device, render_pass, out) =>
        put(out, vk::Extent2D { width: 1, height: 1 });

    // Fences, events and semaphores.
    PFN_vkCreateFence(device, info, allocator, out) => create(out, Fence::new(one(info)?));
    PFN_vkResetFences(device, count, fences) => sync::reset_fences(many(fences, count));
    PFN_vkGetFenceStatus(device, fence) => sync::fence_status(&device.get()?.state, fence);
    PFN_vkWaitForFences(device, count, fences, wait_all, timeout) =>
        sync::wait_for_fences(&device.get()?.state, many(fences, count), wait_all, timeout);
    PFN_vkGetEventStatus(device, event) => sync::event_status(event);
    PFN_vkSetEvent(device, event) => sync::set_event(event);
    PFN_vkResetEvent(device, event) => event.get().map(|event| event.reset());
    PFN_vkCreateSemaphore(device, info, allocator, out) => create(out, Semaphore::new(one(info)?));
    PFN_vkGetSemaphoreCounterValue(device, semaphore, out) => {
        put(out, semaphore.get()?.value())?;
        device.get()?.state.check()
    };
    PFN_vkSignalSemaphore(device, info) => {
        let info = one(info)?;
        info.semaphore.get()?.signal(info.value);
        Ok(())
    };
    PFN_vkWaitSemaphores(device, info, timeout) =>
        sync::wait_for_semaphores(&device.get()?.state, one(info)?, timeout);

    // Queries.
    PFN_vkCreateQueryPool(device, info, allocator, out) =>
        create(out, query::create_pool(one(info)?)?);
    PFN_vkResetQueryPool(device, pool, first, count) => {
        pool.get()?.range(first, count)?.reset();
        Ok(())
    };
    PFN_vkGetQueryPoolResults(device, pool, first, count, size, out, stride, flags) => {
        let queries = pool.get()?.range(first, count)?;
        let capacity = if out.is_null() { 0 } else { size };
        let write = |offset: u64, bytes: &[u8]| {
            out.cast::<u8>().add(offset as usize).copy_from(bytes.as_ptr(), bytes.len());
        };
        query::read_results(&device.get()?.state, &queries, stride, flags, capacity, write)
    };
}
