//! Images, which stay in the general layout, and transfers to and from them.

use ash::vk::{
    self, Format, FormatFeatureFlags as Features, ImageAspectFlags as Aspects,
    ImageUsageFlags as Usage,
};
use bytemuck::Pod;

use super::{Gpu, make};

pub const GENERAL: vk::ImageLayout = vk::ImageLayout::GENERAL;

pub fn offset(x: i32, y: i32, z: i32) -> vk::Offset3D {
    vk::Offset3D { x, y, z }
}

pub fn extent(width: u32, height: u32, depth: u32) -> vk::Extent3D {
    vk::Extent3D {
        width,
        height,
        depth,
    }
}

/// Describes a 2D image. Unless it is given some uses, it gets all that its format has.
pub fn image_2d(format: Format, [width, height]: [u32; 2]) -> vk::ImageCreateInfo<'static> {
    vk::ImageCreateInfo::default()
        .image_type(vk::ImageType::TYPE_2D)
        .format(format)
        .extent(extent(width, height, 1))
        .mip_levels(1)
        .array_layers(1)
        .samples(vk::SampleCountFlags::TYPE_1)
}

pub fn image_3d(format: Format, [width, height, depth]: [u32; 3]) -> vk::ImageCreateInfo<'static> {
    let mut info = image_2d(format, [width, height]);
    info.extent.depth = depth;
    info.image_type(vk::ImageType::TYPE_3D)
}

pub fn aspects(format: Format) -> Aspects {
    match format {
        Format::D16_UNORM | Format::X8_D24_UNORM_PACK32 | Format::D32_SFLOAT => Aspects::DEPTH,
        Format::D16_UNORM_S8_UINT | Format::D24_UNORM_S8_UINT | Format::D32_SFLOAT_S8_UINT => {
            Aspects::DEPTH | Aspects::STENCIL
        }
        Format::S8_UINT => Aspects::STENCIL,
        _ => Aspects::COLOR,
    }
}

#[derive(Clone, Copy)]
pub struct Image {
    pub handle: vk::Image,
    pub info: vk::ImageCreateInfo<'static>,
}

/// One side of a blit.
#[derive(Clone, Copy)]
pub struct BlitBox {
    pub image: Image,
    pub level: u32,
    pub corners: [vk::Offset3D; 2],
}

impl Image {
    /// All of it.
    pub fn range(self) -> vk::ImageSubresourceRange {
        vk::ImageSubresourceRange::default()
            .aspect_mask(aspects(self.info.format))
            .level_count(vk::REMAINING_MIP_LEVELS)
            .layer_count(vk::REMAINING_ARRAY_LAYERS)
    }

    /// Every layer of a level.
    pub fn level(self, level: u32) -> vk::ImageSubresourceLayers {
        vk::ImageSubresourceLayers::default()
            .aspect_mask(aspects(self.info.format))
            .mip_level(level)
            .layer_count(self.info.array_layers)
    }

    fn level_size(self, level: u32) -> [u32; 3] {
        let vk::Extent3D {
            width,
            height,
            depth,
        } = self.info.extent;
        [width, height, depth].map(|size| (size >> level).max(1))
    }

    /// All of a level, for a copy.
    pub fn region(self, level: u32) -> vk::BufferImageCopy {
        let [width, height, depth] = self.level_size(level);
        vk::BufferImageCopy::default()
            .image_subresource(self.level(level))
            .image_extent(extent(width, height, depth))
    }

    /// One aspect of the first level, for a copy.
    pub fn aspect_region(self, aspect: Aspects) -> vk::BufferImageCopy {
        self.region(0)
            .image_subresource(self.level(0).aspect_mask(aspect))
    }

    /// All of a level, for a blit.
    pub fn blit_box(self, level: u32) -> BlitBox {
        let [x, y, z] = self.level_size(level).map(u32::cast_signed);
        BlitBox {
            image: self,
            level,
            corners: [offset(0, 0, 0), offset(x, y, z)],
        }
    }

    pub fn view_info(self, view_type: vk::ImageViewType) -> vk::ImageViewCreateInfo<'static> {
        vk::ImageViewCreateInfo::default()
            .image(self.handle)
            .view_type(view_type)
            .format(self.info.format)
            .subresource_range(self.range())
    }
}

impl Gpu {
    pub unsafe fn image(&self, mut info: vk::ImageCreateInfo<'static>) -> Image {
        if info.usage.is_empty() {
            info.usage = self.every_usage(&info);
        }
        let handle = make!(self, create_image, destroy_image, info);
        let memory = self.memory(self.get_image_memory_requirements(handle).size);
        self.bind_image_memory(handle, memory, 0).unwrap();
        let image = Image { handle, info };
        self.make_general(image);
        image
    }

    unsafe fn every_usage(&self, info: &vk::ImageCreateInfo<'_>) -> Usage {
        let features = self.format_properties(info.format).optimal_tiling_features;
        let mut usage = Usage::TRANSFER_SRC | Usage::TRANSFER_DST | Usage::SAMPLED;
        if features.contains(Features::COLOR_ATTACHMENT) {
            usage |= Usage::COLOR_ATTACHMENT | Usage::INPUT_ATTACHMENT;
        }
        if features.contains(Features::DEPTH_STENCIL_ATTACHMENT) {
            usage |= Usage::DEPTH_STENCIL_ATTACHMENT;
        }
        if features.contains(Features::STORAGE_IMAGE)
            && info.samples == vk::SampleCountFlags::TYPE_1
        {
            usage |= Usage::STORAGE;
        }
        usage
    }

    /// An image whose first level has `data`.
    pub unsafe fn filled<T: Pod>(&self, info: vk::ImageCreateInfo<'static>, data: &[T]) -> Image {
        let image = self.image(info);
        self.upload(image, image.region(0), data);
        image
    }

    pub unsafe fn make_general(&self, image: Image) {
        let barrier = vk::ImageMemoryBarrier::default()
            .image(image.handle)
            .subresource_range(image.range())
            .new_layout(GENERAL);
        let all = vk::PipelineStageFlags::ALL_COMMANDS;
        let flags = vk::DependencyFlags::empty();
        self.run(|commands| {
            self.cmd_pipeline_barrier(commands, all, all, flags, &[], &[], &[barrier])
        });
    }

    pub unsafe fn view_as(&self, info: vk::ImageViewCreateInfo<'_>) -> vk::ImageView {
        make!(self, create_image_view, destroy_image_view, info)
    }

    /// All of a 2D image.
    pub unsafe fn view(&self, image: Image) -> vk::ImageView {
        let view_type = match image.info.array_layers {
            1 => vk::ImageViewType::TYPE_2D,
            _ => vk::ImageViewType::TYPE_2D_ARRAY,
        };
        self.view_as(image.view_info(view_type))
    }

    pub unsafe fn aspect_view(&self, image: Image, aspect: Aspects) -> vk::ImageView {
        let info = image.view_info(vk::ImageViewType::TYPE_2D);
        self.view_as(info.subresource_range(image.range().aspect_mask(aspect)))
    }

    pub unsafe fn sampler(&self, info: vk::SamplerCreateInfo<'_>) -> vk::Sampler {
        make!(self, create_sampler, destroy_sampler, info)
    }

    pub unsafe fn upload<T: Pod>(&self, image: Image, region: vk::BufferImageCopy, data: &[T]) {
        let buffer = self.buffer(data).handle;
        self.run(|commands| {
            self.cmd_copy_buffer_to_image(commands, buffer, image.handle, GENERAL, &[region])
        });
    }

    /// `T` is a texel.
    pub unsafe fn download<T: Pod>(&self, image: Image, region: vk::BufferImageCopy) -> Vec<T> {
        let vk::Extent3D {
            width,
            height,
            depth,
        } = region.image_extent;
        let texels = width * height * depth * region.image_subresource.layer_count;
        let buffer = self.zeros(u64::from(texels) * size_of::<T>() as u64);
        self.run(|commands| {
            self.cmd_copy_image_to_buffer(commands, image.handle, GENERAL, buffer.handle, &[region])
        });
        buffer.get().to_vec()
    }

    /// The texels of the first level.
    pub unsafe fn read<T: Pod>(&self, image: Image) -> Vec<T> {
        self.download(image, image.region(0))
    }

    pub unsafe fn read_aspect<T: Pod>(&self, image: Image, aspect: Aspects) -> Vec<T> {
        self.download(image, image.aspect_region(aspect))
    }

    pub unsafe fn copy_image(&self, from: Image, to: Image, region: vk::ImageCopy) {
        self.run(|commands| {
            self.cmd_copy_image(
                commands,
                from.handle,
                GENERAL,
                to.handle,
                GENERAL,
                &[region],
            )
        });
    }

    pub unsafe fn blit(&self, from: BlitBox, to: BlitBox, filter: vk::Filter) {
        let regions = [vk::ImageBlit {
            src_subresource: from.image.level(from.level),
            src_offsets: from.corners,
            dst_subresource: to.image.level(to.level),
            dst_offsets: to.corners,
        }];
        let [from, to] = [from.image.handle, to.image.handle];
        self.run(|commands| {
            self.cmd_blit_image(commands, from, GENERAL, to, GENERAL, &regions, filter)
        });
    }

    pub unsafe fn clear_color(
        &self,
        image: Image,
        range: vk::ImageSubresourceRange,
        color: vk::ClearColorValue,
    ) {
        self.run(|commands| {
            self.cmd_clear_color_image(commands, image.handle, GENERAL, &color, &[range])
        });
    }

    pub unsafe fn clear_depth_stencil(
        &self,
        image: Image,
        aspects: Aspects,
        depth: f32,
        stencil: u32,
    ) {
        let value = vk::ClearDepthStencilValue { depth, stencil };
        let ranges = [image.range().aspect_mask(aspects)];
        self.run(|commands| {
            self.cmd_clear_depth_stencil_image(commands, image.handle, GENERAL, &value, &ranges)
        });
    }
}
