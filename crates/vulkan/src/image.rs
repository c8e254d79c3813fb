//! Images, views and samplers. Both tilings have the one layout of `spirula-image`.

use ash::vk;
use spirula_device::Buffer as Bytes;
use spirula_image::{Aspect, Choice, Color, Numeric, Sampler, SamplerModes, View};

use crate::error::{Result, misuse, unsupported};
use crate::ffi::Given;
use crate::format;
use crate::handle::{Handle, Object, Ref};
use crate::memory::{Buffer, Storage};

const ASPECTS: [(vk::ImageAspectFlags, Aspect); 3] = [
    (vk::ImageAspectFlags::COLOR, Aspect::Color),
    (vk::ImageAspectFlags::DEPTH, Aspect::Depth),
    (vk::ImageAspectFlags::STENCIL, Aspect::Stencil),
];

pub fn aspects(mask: vk::ImageAspectFlags) -> impl Iterator<Item = Aspect> {
    ASPECTS
        .into_iter()
        .filter(move |row| mask.contains(row.0))
        .map(|row| row.1)
}

/// The variant that has this number in Vulkan.
pub fn choice<C: Choice>(number: i32) -> Result<C> {
    let name = std::any::type_name::<C>()
        .rsplit(':')
        .next()
        .unwrap_or_default();
    C::from_number(number as u32).ok_or_else(|| unsupported(format!("the {name} {number}")))
}

/// The first `count` of what is `left`, which `VK_REMAINING_*` makes all of it.
fn remaining(count: u32, left: u32) -> u32 {
    if count == vk::REMAINING_ARRAY_LAYERS {
        left
    } else {
        count
    }
}

/// A clear value's words, as a view takes them.
pub fn clear_color(view: &View, words: [u32; 4]) -> Color {
    match (view.aspect, view.texel().numeric()) {
        (Aspect::Stencil, _) => [(words[1] & 0xff).into(); 4],
        (_, Numeric::Uint) => words.map(f64::from),
        (_, Numeric::Sint) => words.map(|word| (word as i32).into()),
        _ => words.map(|word| f32::from_bits(word).into()),
    }
}

pub struct Image {
    pub shape: spirula_image::Image,
    pub storage: Storage,
    /// Whether its slices take the place of layers.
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

    pub fn subresource_layout(&self, part: &vk::ImageSubresource) -> vk::SubresourceLayout {
        let shape = self.shape;
        let level = part.mip_level;
        let plane = shape.plane_bytes(level);
        vk::SubresourceLayout {
            offset: shape.offset(level, part.array_layer),
            size: plane * u64::from(shape.level_extent(level)[2]),
            row_pitch: shape.row_bytes(level),
            array_pitch: plane,
            depth_pitch: plane,
        }
    }

    /// With `as_layers`, the range's layers are slices of a volume.
    pub fn view(&self, range: &vk::ImageSubresourceRange, as_layers: bool) -> Result<View> {
        let base_level = range.base_mip_level;
        let base_layer = range.base_array_layer;
        let layers = if as_layers {
            self.shape.level_layers(base_level)
        } else {
            self.shape.layers
        };
        let view = View {
            aspect: aspects(range.aspect_mask).next().unwrap_or_default(),
            base_level,
            levels: remaining(
                range.level_count,
                self.shape.levels.saturating_sub(base_level),
            ),
            base_layer,
            layers: remaining(range.layer_count, layers.saturating_sub(base_layer)),
            ..self.shape.view()
        };
        view.check()?;
        Ok(view)
    }
}

impl Object<Image> {
    pub fn bytes(&self) -> Result<Bytes> {
        let lack = || {
            misuse(format!(
                "{} is used with no memory, or after that was freed",
                self.called("VkImage")
            ))
        };
        self.storage.bytes().ok_or_else(lack)
    }
}

pub struct ImageView {
    pub image: Ref<Image>,
    pub view: View,
}

impl ImageView {
    pub fn new(info: &Given<vk::ImageViewCreateInfo>) -> Result<Self> {
        let image = info.image.get()?;
        let vk::ComponentMapping { r, g, b, a } = info.components;
        let mut view = image.view(
            &info.subresource_range,
            info.view_type != vk::ImageViewType::TYPE_3D,
        )?;
        view.image.format = format::get(info.format)?;
        if view.image.format.bytes() != image.shape.format.bytes() {
            return Err(misuse(format!(
                "an image of {} cannot be viewed as {}",
                image.shape.format, view.image.format
            )));
        }
        for (swizzle, given) in view.swizzle.iter_mut().zip([r, g, b, a]) {
            *swizzle = choice(given.as_raw())?;
        }
        Ok(Self { image, view })
    }

    /// One of its layers, or its last if it has too few.
    pub fn layer(&self, layer: u32) -> View {
        View {
            base_layer: self.view.base_layer + layer.min(self.view.layers - 1),
            layers: 1,
            ..self.view
        }
    }
}

pub struct BufferView {
    pub buffer: Ref<Buffer>,
    pub offset: u64,
    pub view: View,
}

impl BufferView {
    pub fn new(info: &vk::BufferViewCreateInfo) -> Result<Self> {
        let buffer = info.buffer.get()?;
        let format = format::get(info.format)?;
        let texels = buffer.part(info.offset, info.range)?.bytes().len() as u32 / format.bytes();
        Ok(Self {
            buffer,
            offset: info.offset,
            view: spirula_image::Image::new(format, [texels, 1, 1]).view(),
        })
    }
}

pub fn sampler(info: &vk::SamplerCreateInfo) -> Result<Sampler> {
    let modes = SamplerModes {
        mag_filter: choice(info.mag_filter.as_raw())?,
        min_filter: choice(info.min_filter.as_raw())?,
        mip_filter: choice(info.mipmap_mode.as_raw())?,
        address: [
            choice(info.address_mode_u.as_raw())?,
            choice(info.address_mode_v.as_raw())?,
            choice(info.address_mode_w.as_raw())?,
        ],
        compare: if info.compare_enable != 0 {
            choice(info.compare_op.as_raw())?
        } else {
            Default::default()
        },
        unnormalized: info.unnormalized_coordinates != 0,
    };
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
