//! Images, views and samplers. Both tilings have the one layout of `spirula-image`.

use ash::vk;
use spirula_device::HostMemory;
use spirula_image::{Aspect, Choice, Sampler, SamplerModes, View};

use crate::error::{Result, misuse, unsupported};
use crate::format;
use crate::handle::{Handle, Object, Ref};
use crate::memory::{Buffer, Storage};

/// The aspects that a mask has.
pub fn aspects(mask: vk::ImageAspectFlags) -> impl Iterator<Item = Aspect> {
    let all = [
        (vk::ImageAspectFlags::COLOR, Aspect::Color),
        (vk::ImageAspectFlags::DEPTH, Aspect::Depth),
        (vk::ImageAspectFlags::STENCIL, Aspect::Stencil),
    ];
    all.into_iter()
        .filter_map(move |(bit, aspect)| mask.contains(bit).then_some(aspect))
}

/// The variant that has this number in Vulkan.
pub fn choice<C: Choice>(number: i32) -> Result<C> {
    C::from_number(number.cast_unsigned()).ok_or_else(|| {
        let path = std::any::type_name::<C>();
        let name = path.rsplit("::").next().unwrap_or(path);
        unsupported(format!("the {name} {number}"))
    })
}

/// A count of levels or layers from the `first`, where `VK_REMAINING_*` is all up to the `total`.
fn resolve_count(first: u32, count: u32, total: u32) -> u32 {
    if count == vk::REMAINING_ARRAY_LAYERS {
        total.saturating_sub(first)
    } else {
        count
    }
}

pub struct Image {
    pub shape: spirula_image::Image,
    pub storage: Storage,
    /// Whether it is a 3D image, whose slices take the place of layers.
    pub is_volume: bool,
}

impl Image {
    pub fn new(info: &vk::ImageCreateInfo) -> Result<Self> {
        let shape = spirula_image::Image {
            format: format::get(info.format)?,
            extent: [info.extent.width, info.extent.height, info.extent.depth],
            layers: info.array_layers,
            levels: info.mip_levels,
            samples: info.samples.as_raw(),
        };
        shape
            .check()
            .map_err(|_| vk::Result::ERROR_OUT_OF_DEVICE_MEMORY)?;
        Ok(Self {
            shape,
            storage: Storage::new(shape.bytes())?,
            is_volume: info.image_type == vk::ImageType::TYPE_3D,
        })
    }

    pub fn subresource_layout(&self, subresource: &vk::ImageSubresource) -> vk::SubresourceLayout {
        let level = subresource.mip_level;
        let [_, _, depth] = self.shape.level_extent(level);
        let plane_bytes = self.shape.plane_bytes(level);
        vk::SubresourceLayout {
            offset: self.shape.offset(level, subresource.array_layer),
            size: plane_bytes * u64::from(depth),
            row_pitch: self.shape.row_bytes(level),
            array_pitch: plane_bytes,
            depth_pitch: plane_bytes,
        }
    }

    /// One aspect of some levels and layers, as a command names them.
    pub fn subresources(&self, range: &vk::ImageSubresourceRange, aspect: Aspect) -> Result<View> {
        self.view(range, aspect, self.shape.layers)
    }

    /// `total_layers` is what `VK_REMAINING_ARRAY_LAYERS` counts up to.
    fn view(
        &self,
        range: &vk::ImageSubresourceRange,
        aspect: Aspect,
        total_layers: u32,
    ) -> Result<View> {
        let base_level = range.base_mip_level;
        let base_layer = range.base_array_layer;
        let view = View {
            aspect,
            base_level,
            levels: resolve_count(base_level, range.level_count, self.shape.levels),
            base_layer,
            layers: resolve_count(base_layer, range.layer_count, total_layers),
            ..self.shape.view()
        };
        view.check()?;
        Ok(view)
    }
}

impl Object<Image> {
    pub fn bytes(&self) -> Result<HostMemory> {
        self.storage.bytes_of(|| self.called("VkImage"))
    }
}

pub struct ImageView {
    pub image: Ref<Image>,
    pub view: View,
}

impl ImageView {
    pub fn new(info: &vk::ImageViewCreateInfo) -> Result<Self> {
        let image = info.image.get()?;
        let range = &info.subresource_range;
        let aspect = aspects(range.aspect_mask).next().unwrap_or_default();
        // A 2D view of a volume takes the slices as its layers.
        let total_layers = if info.view_type == vk::ImageViewType::TYPE_3D {
            image.shape.layers
        } else {
            image.shape.level_layers(range.base_mip_level)
        };
        let mut view = image.view(range, aspect, total_layers)?;

        let own_format = image.shape.format;
        let format = format::get(info.format)?;
        if format.bytes() != own_format.bytes() {
            return Err(misuse(format!(
                "an image of {own_format} cannot be viewed as {format}"
            )));
        }
        view.image.format = format;
        let vk::ComponentMapping { r, g, b, a } = info.components;
        for (swizzle, given) in view.swizzle.iter_mut().zip([r, g, b, a]) {
            *swizzle = choice(given.as_raw())?;
        }
        Ok(Self { image, view })
    }
}

pub struct BufferView {
    pub buffer: Ref<Buffer>,
    pub offset: u64,
    /// The texels, as an image of one row.
    pub view: View,
}

impl BufferView {
    pub fn new(info: &vk::BufferViewCreateInfo) -> Result<Self> {
        let buffer = info.buffer.get()?;
        let format = format::get(info.format)?;
        let size = buffer.part(info.offset, info.range)?.len();
        let texels = size as u32 / format.bytes();
        Ok(Self {
            buffer,
            offset: info.offset,
            view: spirula_image::Image::new(format, [texels, 1, 1]).view(),
        })
    }
}

pub fn sampler(info: &vk::SamplerCreateInfo) -> Result<Sampler> {
    let mut modes = SamplerModes {
        mag_filter: choice(info.mag_filter.as_raw())?,
        min_filter: choice(info.min_filter.as_raw())?,
        mip_filter: choice(info.mipmap_mode.as_raw())?,
        address: [
            choice(info.address_mode_u.as_raw())?,
            choice(info.address_mode_v.as_raw())?,
            choice(info.address_mode_w.as_raw())?,
        ],
        compare: Default::default(),
        unnormalized: info.unnormalized_coordinates != vk::FALSE,
    };
    if info.compare_enable != vk::FALSE {
        modes.compare = choice(info.compare_op.as_raw())?;
    }
    let border = match info.border_color {
        vk::BorderColor::FLOAT_OPAQUE_BLACK | vk::BorderColor::INT_OPAQUE_BLACK => {
            [0.0, 0.0, 0.0, 1.0]
        }
        vk::BorderColor::FLOAT_OPAQUE_WHITE | vk::BorderColor::INT_OPAQUE_WHITE => [1.0; 4],
        _ => [0.0; 4],
    };
    Ok(Sampler {
        modes,
        lod_bias: info.mip_lod_bias,
        min_lod: info.min_lod,
        max_lod: info.max_lod,
        border,
    })
}
