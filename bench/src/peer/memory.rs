//! A driver's buffers and images, and copies between them and spirula's layout.

use anyhow::{Context, Result};
use ash::vk;
use spirula_image::{Aspect, Format, Image, View};

use super::{Objects, vk_format};

const GENERAL: vk::ImageLayout = vk::ImageLayout::GENERAL;

fn aspects(format: Format) -> impl Iterator<Item = Aspect> {
    [Aspect::Color, Aspect::Depth, Aspect::Stencil]
        .into_iter()
        .filter(move |&aspect| format.aspect(aspect).is_some())
}

fn mask(aspects: impl IntoIterator<Item = Aspect>) -> vk::ImageAspectFlags {
    vk::ImageAspectFlags::from_raw(aspects.into_iter().map(|aspect| 1 << aspect as u32).sum())
}

fn extent([width, height, depth]: [u32; 3]) -> vk::Extent3D {
    vk::Extent3D {
        width,
        height,
        depth,
    }
}

/// The bytes of a texel in a copy of one aspect, and a region for each level.
fn regions(image: &Image, aspect: Aspect) -> (usize, Vec<vk::BufferImageCopy>) {
    let own = image
        .format
        .aspect(aspect)
        .filter(|_| aspect != Aspect::Color);
    let bytes = own.map_or(image.format.bytes(), |texel| {
        texel.first().bits.next_power_of_two() / 8
    });
    let region = |level| {
        let layers = vk::ImageSubresourceLayers::default()
            .aspect_mask(mask([aspect]))
            .layer_count(image.layers);
        vk::BufferImageCopy::default()
            .buffer_offset(
                image.offset(level, 0) / u64::from(image.format.bytes()) * u64::from(bytes),
            )
            .image_subresource(layers.mip_level(level))
            .image_extent(extent(image.level_extent(level)))
    };
    (bytes as usize, (0..image.levels).map(region).collect())
}

impl<'p> Objects<'p> {
    fn allocate(
        &mut self,
        needs: vk::MemoryRequirements,
        wanted: vk::MemoryPropertyFlags,
    ) -> Result<vk::DeviceMemory> {
        // SAFETY: the handles are this peer's.
        unsafe {
            let types = self
                .peer
                .instance
                .get_physical_device_memory_properties(self.peer.physical)
                .memory_types;
            let suits = |&n: &u32| {
                needs.memory_type_bits >> n & 1 == 1
                    && types[n as usize].property_flags.contains(wanted)
            };
            let ty = (0..types.len() as u32)
                .find(suits)
                .context("the device has no memory that suits")?;
            let info = vk::MemoryAllocateInfo::default()
                .allocation_size(needs.size)
                .memory_type_index(ty);
            Ok(self.own(
                self.peer.device.allocate_memory(&info, None)?,
                ash::Device::free_memory,
            ))
        }
    }

    /// A buffer for any use, and its bytes, which last as long as these objects.
    pub fn buffer(&mut self, size: usize) -> Result<(vk::Buffer, *mut [u8])> {
        let device = &self.peer.device;
        let every_use = vk::BufferUsageFlags::from_raw(0xff);
        let mappable =
            vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
        // SAFETY: as above.
        unsafe {
            let buffer = device.create_buffer(
                &vk::BufferCreateInfo::default()
                    .size(size as u64)
                    .usage(every_use),
                None,
            )?;
            let memory = self.allocate(device.get_buffer_memory_requirements(buffer), mappable)?;
            device.bind_buffer_memory(self.own(buffer, ash::Device::destroy_buffer), memory, 0)?;
            let start = device.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default())?;
            Ok((
                buffer,
                std::ptr::slice_from_raw_parts_mut(start.cast(), size),
            ))
        }
    }

    /// An image that views of the type `ty` can see.
    pub fn image(
        &mut self,
        image: &Image,
        ty: vk::ImageViewType,
        usage: vk::ImageUsageFlags,
    ) -> Result<vk::Image> {
        use vk::ImageViewType as Type;
        let info = vk::ImageCreateInfo::default()
            .format(vk_format(image.format))
            .extent(extent(image.extent))
            .mip_levels(image.levels)
            .array_layers(image.layers)
            .samples(vk::SampleCountFlags::from_raw(image.samples))
            .usage(usage | vk::ImageUsageFlags::TRANSFER_SRC | vk::ImageUsageFlags::TRANSFER_DST);
        let info = match ty {
            Type::TYPE_1D | Type::TYPE_1D_ARRAY => info.image_type(vk::ImageType::TYPE_1D),
            Type::TYPE_3D => info.image_type(vk::ImageType::TYPE_3D),
            Type::CUBE | Type::CUBE_ARRAY => info
                .image_type(vk::ImageType::TYPE_2D)
                .flags(vk::ImageCreateFlags::CUBE_COMPATIBLE),
            _ => info.image_type(vk::ImageType::TYPE_2D),
        };
        let device = &self.peer.device;
        let all = vk::PipelineStageFlags::ALL_COMMANDS;
        // SAFETY: as above.
        unsafe {
            let handle = device.create_image(&info, None)?;
            let memory = self.allocate(
                device.get_image_memory_requirements(handle),
                Default::default(),
            )?;
            device.bind_image_memory(self.own(handle, ash::Device::destroy_image), memory, 0)?;
            let whole = range(&image.view()).aspect_mask(mask(aspects(image.format)));
            let barrier = vk::ImageMemoryBarrier::default()
                .image(handle)
                .new_layout(GENERAL)
                .subresource_range(whole);
            self.submit(|device, to| {
                device.cmd_pipeline_barrier(to, all, all, Default::default(), &[], &[], &[barrier])
            })?;
            Ok(handle)
        }
    }

    /// An attachment's view has every aspect.
    pub fn view(
        &mut self,
        image: vk::Image,
        view: &View,
        ty: vk::ImageViewType,
        is_attached: bool,
    ) -> Result<vk::ImageView> {
        let [r, g, b, a] = view
            .swizzle
            .map(|source| vk::ComponentSwizzle::from_raw(source as i32));
        let range = if is_attached {
            range(view).aspect_mask(mask(aspects(view.image.format)))
        } else {
            range(view)
        };
        let info = vk::ImageViewCreateInfo::default()
            .image(image)
            .view_type(ty)
            .format(vk_format(view.image.format));
        let info = info
            .components(vk::ComponentMapping { r, g, b, a })
            .subresource_range(range);
        // SAFETY: as above.
        Ok(self.own(
            unsafe { self.peer.device.create_image_view(&info, None)? },
            ash::Device::destroy_image_view,
        ))
    }

    pub fn upload(&self, handle: vk::Image, image: &Image, bytes: &[u8]) -> Result<()> {
        for aspect in aspects(image.format) {
            let mut scratch = Objects::new(self.peer);
            let (size, regions) = regions(image, aspect);
            let (buffer, staged) = scratch.buffer(bytes.len())?;
            let texel = View {
                aspect,
                ..image.view()
            }
            .texel();
            // SAFETY: the bytes are mapped, and nothing else uses them.
            let staged = unsafe { &mut *staged };
            for (from, to) in bytes
                .chunks(texel.bytes as usize)
                .zip(staged.chunks_mut(size))
            {
                let bits = texel.first().get(from).to_le_bytes();
                to.copy_from_slice(if aspect == Aspect::Color {
                    from
                } else {
                    &bits[..size]
                });
            }
            // SAFETY: the regions lie inside both.
            self.submit(|device, to| unsafe {
                device.cmd_copy_buffer_to_image(to, buffer, handle, GENERAL, &regions)
            })?;
        }
        Ok(())
    }

    /// An image with several samples is resolved.
    pub fn download(&self, handle: vk::Image, image: &Image) -> Result<Vec<u8>> {
        let mut scratch = Objects::new(self.peer);
        let mut bytes = vec![0; image.bytes() as usize];
        if image.samples > 1 {
            let single = Image {
                samples: 1,
                ..*image
            };
            let target = scratch.image(
                &single,
                vk::ImageViewType::TYPE_2D,
                vk::ImageUsageFlags::COLOR_ATTACHMENT,
            )?;
            let whole = regions(image, Aspect::Color).1[0];
            let region = vk::ImageResolve::default().extent(whole.image_extent);
            let region = [region
                .src_subresource(whole.image_subresource)
                .dst_subresource(whole.image_subresource)];
            // SAFETY: the two have one size and format.
            self.submit(|device, to| unsafe {
                device.cmd_resolve_image(to, handle, GENERAL, target, GENERAL, &region)
            })?;
            return self.download(target, &single);
        }
        for aspect in aspects(image.format) {
            let (size, regions) = regions(image, aspect);
            let texel = View {
                aspect,
                ..image.view()
            }
            .texel();
            let (buffer, staged) = scratch.buffer(bytes.len())?;
            // SAFETY: the regions lie inside both.
            self.submit(|device, to| unsafe {
                device.cmd_copy_image_to_buffer(to, handle, GENERAL, buffer, &regions)
            })?;
            // SAFETY: the bytes are mapped, and the copy has ended.
            let staged = unsafe { &*staged };
            for (to, from) in bytes
                .chunks_mut(texel.bytes as usize)
                .zip(staged.chunks(size))
            {
                match aspect {
                    Aspect::Color => to.copy_from_slice(from),
                    _ => texel.first().set(
                        to,
                        from.iter()
                            .rev()
                            .fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
                    ),
                }
            }
        }
        Ok(bytes)
    }
}

fn range(view: &View) -> vk::ImageSubresourceRange {
    vk::ImageSubresourceRange {
        aspect_mask: mask([view.aspect]),
        base_mip_level: view.base_level,
        level_count: view.levels,
        base_array_layer: view.base_layer,
        layer_count: view.layers,
    }
}
