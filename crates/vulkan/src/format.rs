//! What each format can be used for.

use ash::vk::{self, FormatFeatureFlags as Features, ImageUsageFlags as Usage};
use spirula_device::limits;
use spirula_image::{Aspect, Format, MAX_EXTENT, Numeric};

use crate::error::{Result, unsupported};
use crate::ffi::Given;
use crate::properties::{LAYERS, MAX_DEPTH, SAMPLE_COUNTS};

/// The formats of extensions are numbered from here.
const FIRST_EXTENSION_FORMAT: u32 = 1_000_000_000;

const ANY_ATTACHMENT: Features = Features::from_raw(
    Features::COLOR_ATTACHMENT.as_raw() | Features::DEPTH_STENCIL_ATTACHMENT.as_raw(),
);

/// Each use of an image, and the features of which its format needs at least one.
const USAGE_NEEDS: [(Usage, Features); 7] = [
    (Usage::TRANSFER_SRC, Features::TRANSFER_SRC),
    (Usage::TRANSFER_DST, Features::TRANSFER_DST),
    (Usage::SAMPLED, Features::SAMPLED_IMAGE),
    (Usage::STORAGE, Features::STORAGE_IMAGE),
    (Usage::COLOR_ATTACHMENT, Features::COLOR_ATTACHMENT),
    (
        Usage::DEPTH_STENCIL_ATTACHMENT,
        Features::DEPTH_STENCIL_ATTACHMENT,
    ),
    (Usage::INPUT_ATTACHMENT, ANY_ATTACHMENT),
];

/// The driver offers the formats of Vulkan 1.0 whose channels have up to 32 bits.
pub fn get(format: vk::Format) -> Result<Format> {
    let number = format.as_raw().cast_unsigned();
    match Format::from_number(number) {
        Some(known) if number < FIRST_EXTENSION_FORMAT && known.texel().first().bits <= 32 => {
            Ok(known)
        }
        _ => Err(unsupported(format!("the format {format:?}"))),
    }
}

pub fn properties(format: vk::Format) -> vk::FormatProperties {
    let Ok(format) = get(format) else {
        return vk::FormatProperties::default();
    };
    let texel = format.texel();
    let numeric = texel.numeric();
    let channel_bits = texel.first().bits;
    let is_color = format.first_aspect() == Aspect::Color;
    let is_scaled = matches!(numeric, Numeric::Uscaled | Numeric::Sscaled);
    let is_sampled = !is_scaled && texel.bytes.is_power_of_two();
    let is_rendered = is_sampled && is_color && !texel.shares_exponent;
    let is_vertex =
        is_color && numeric != Numeric::Srgb && !texel.shares_exponent && channel_bits >= 8;
    let is_storage = is_sampled && is_vertex;
    let is_atomic = is_storage && numeric.is_integer() && texel.bytes == 4 && channel_bits == 32;

    let when = |holds: bool, features: Features| if holds { features } else { Features::empty() };
    let transfers = Features::TRANSFER_SRC | Features::TRANSFER_DST | Features::BLIT_SRC;
    let image_features = when(is_sampled, transfers | Features::SAMPLED_IMAGE)
        | when(
            is_sampled && !numeric.is_integer(),
            Features::SAMPLED_IMAGE_FILTER_LINEAR,
        )
        | when(is_rendered, Features::COLOR_ATTACHMENT | Features::BLIT_DST)
        | when(
            is_rendered && !numeric.is_integer(),
            Features::COLOR_ATTACHMENT_BLEND,
        )
        | when(
            !is_color,
            Features::DEPTH_STENCIL_ATTACHMENT | Features::BLIT_DST,
        )
        | when(is_storage, Features::STORAGE_IMAGE)
        | when(is_atomic, Features::STORAGE_IMAGE_ATOMIC);
    let buffer_features = when(is_vertex, Features::VERTEX_BUFFER)
        | when(
            is_storage,
            Features::UNIFORM_TEXEL_BUFFER | Features::STORAGE_TEXEL_BUFFER,
        )
        | when(is_atomic, Features::STORAGE_TEXEL_BUFFER_ATOMIC);
    vk::FormatProperties {
        // Depth and stencil lie side by side, which a linear image could not describe.
        linear_tiling_features: when(is_color, image_features),
        optimal_tiling_features: image_features,
        buffer_features,
    }
}

pub fn image_properties(
    info: &vk::PhysicalDeviceImageFormatInfo2,
) -> Result<vk::ImageFormatProperties> {
    let is_linear = info.tiling == vk::ImageTiling::LINEAR;
    let features = if is_linear {
        properties(info.format).linear_tiling_features
    } else {
        properties(info.format).optimal_tiling_features
    };
    // With extended usage, a use may be for views in other formats.
    let is_extended = info.flags.contains(vk::ImageCreateFlags::EXTENDED_USAGE);
    let is_served = |&(usage, needs): &(Usage, Features)| {
        !info.usage.contains(usage) || features.intersects(needs)
    };
    let serves_usage = is_extended || USAGE_NEEDS.iter().all(is_served);
    let is_sparse = info.flags.contains(vk::ImageCreateFlags::SPARSE_BINDING);
    if features.is_empty() || is_sparse || !serves_usage {
        return Err(vk::Result::ERROR_FORMAT_NOT_SUPPORTED.into());
    }

    let [width, height, depth] = match info.ty {
        vk::ImageType::TYPE_1D => [MAX_EXTENT, 1, 1],
        vk::ImageType::TYPE_2D => [MAX_EXTENT, MAX_EXTENT, 1],
        _ => [MAX_DEPTH; 3],
    };
    let may_be_multisampled = info.ty == vk::ImageType::TYPE_2D
        && !is_linear
        && !info.flags.contains(vk::ImageCreateFlags::CUBE_COMPATIBLE)
        && !info.usage.contains(Usage::STORAGE)
        && features.intersects(ANY_ATTACHMENT);
    Ok(vk::ImageFormatProperties {
        max_extent: vk::Extent3D {
            width,
            height,
            depth,
        },
        max_mip_levels: width.ilog2() + 1,
        max_array_layers: if depth > 1 { 1 } else { LAYERS },
        sample_counts: if may_be_multisampled {
            SAMPLE_COUNTS
        } else {
            vk::SampleCountFlags::TYPE_1
        },
        max_resource_size: limits::BUFFER_BYTES,
    })
}

/// Answers `vkGetPhysicalDeviceImageFormatProperties2`. If the answer is no, the output is zeros.
pub fn fill_image_properties(
    out: &mut Given<vk::ImageFormatProperties2>,
    info: &Given<vk::PhysicalDeviceImageFormatInfo2>,
) -> Result {
    out.fill(vk::ImageFormatProperties2::default());
    let external = info.next::<vk::PhysicalDeviceExternalImageFormatInfo>();
    if external.is_some_and(|external| !external.handle_type.is_empty()) {
        return Err(vk::Result::ERROR_FORMAT_NOT_SUPPORTED.into());
    }
    let properties = image_properties(info)?;
    out.fill(vk::ImageFormatProperties2::default().image_format_properties(properties));
    Ok(())
}
