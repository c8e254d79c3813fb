//! What each format can be used for.

use ash::vk::{self, FormatFeatureFlags as Can, ImageUsageFlags as Usage};
use spirula_device::limits;
use spirula_image::{Aspect, Format, MAX_EXTENT, Numeric};

use crate::error::{Result, unsupported};
use crate::properties::{LAYERS, MAX_DEPTH, SAMPLE_COUNTS};

/// The formats of extensions are numbered from here.
const EXTENSIONS: u32 = 1_000_000_000;

/// What each use of an image needs one of.
const NEEDS: [(Usage, &[Can]); 7] = [
    (Usage::TRANSFER_SRC, &[Can::TRANSFER_SRC]),
    (Usage::TRANSFER_DST, &[Can::TRANSFER_DST]),
    (Usage::SAMPLED, &[Can::SAMPLED_IMAGE]),
    (Usage::STORAGE, &[Can::STORAGE_IMAGE]),
    (Usage::COLOR_ATTACHMENT, &[Can::COLOR_ATTACHMENT]),
    (
        Usage::DEPTH_STENCIL_ATTACHMENT,
        &[Can::DEPTH_STENCIL_ATTACHMENT],
    ),
    (
        Usage::INPUT_ATTACHMENT,
        &[Can::COLOR_ATTACHMENT, Can::DEPTH_STENCIL_ATTACHMENT],
    ),
];

pub fn get(format: vk::Format) -> Result<Format> {
    let found = Format::from_number(format.as_raw() as u32).filter(|it| it.number() < EXTENSIONS);
    found
        .filter(|it| it.texel().first().bits <= 32)
        .ok_or_else(|| unsupported(format!("the format {format:?}")))
}

pub fn properties(format: vk::Format) -> vk::FormatProperties {
    let Ok(format) = get(format) else {
        return vk::FormatProperties::default();
    };
    let texel = format.texel();
    let numeric = format.texel().numeric();
    let is_color = format.first_aspect() == Aspect::Color;
    let is_image =
        !matches!(numeric, Numeric::Uscaled | Numeric::Sscaled) && texel.bytes.is_power_of_two();
    let is_drawn = is_image && is_color && !texel.shares_exponent;
    let is_stored = is_drawn && numeric != Numeric::Srgb && texel.first().bits >= 8;
    let is_atomic =
        is_stored && numeric.is_integer() && (texel.bytes, texel.first().bits) == (4, 32);
    let is_plain =
        is_color && numeric != Numeric::Srgb && !texel.shares_exponent && texel.first().bits >= 8;
    let union = |rows: &[(bool, Can)]| {
        rows.iter()
            .filter(|row| row.0)
            .fold(Can::empty(), |all, row| all | row.1)
    };
    let images = union(&[
        (
            is_image,
            Can::TRANSFER_SRC | Can::TRANSFER_DST | Can::BLIT_SRC | Can::SAMPLED_IMAGE,
        ),
        (
            is_image && !numeric.is_integer(),
            Can::SAMPLED_IMAGE_FILTER_LINEAR,
        ),
        (is_drawn, Can::COLOR_ATTACHMENT | Can::BLIT_DST),
        (
            is_drawn && !numeric.is_integer(),
            Can::COLOR_ATTACHMENT_BLEND,
        ),
        (!is_color, Can::DEPTH_STENCIL_ATTACHMENT | Can::BLIT_DST),
        (is_stored, Can::STORAGE_IMAGE),
        (is_atomic, Can::STORAGE_IMAGE_ATOMIC),
    ]);
    let buffer_features = union(&[
        (is_plain, Can::VERTEX_BUFFER),
        (is_plain && is_image, Can::UNIFORM_TEXEL_BUFFER),
        (is_stored, Can::STORAGE_TEXEL_BUFFER),
        (is_atomic, Can::STORAGE_TEXEL_BUFFER_ATOMIC),
    ]);
    // Depth and stencil lie side by side, which a linear image could not describe.
    let linear_tiling_features = if is_color { images } else { Can::empty() };
    vk::FormatProperties {
        linear_tiling_features,
        optimal_tiling_features: images,
        buffer_features,
    }
}

pub fn image_properties(
    info: &vk::PhysicalDeviceImageFormatInfo2,
) -> Result<vk::ImageFormatProperties> {
    let features = properties(info.format);
    let is_linear = info.tiling == vk::ImageTiling::LINEAR;
    let features = if is_linear {
        features.linear_tiling_features
    } else {
        features.optimal_tiling_features
    };
    let lacks = |&(usage, needs): &(Usage, &[Can])| {
        info.usage.contains(usage) && !needs.iter().any(|&need| features.contains(need))
    };
    let is_extended = info.flags.contains(vk::ImageCreateFlags::EXTENDED_USAGE);
    let is_sparse = info.flags.contains(vk::ImageCreateFlags::SPARSE_BINDING);
    if features.is_empty() || is_sparse || (!is_extended && NEEDS.iter().any(lacks)) {
        return Err(vk::Result::ERROR_FORMAT_NOT_SUPPORTED.into());
    }
    let ([width, height, depth], max_array_layers) = match info.ty {
        vk::ImageType::TYPE_1D => ([MAX_EXTENT, 1, 1], LAYERS),
        vk::ImageType::TYPE_2D => ([MAX_EXTENT, MAX_EXTENT, 1], LAYERS),
        _ => ([MAX_DEPTH; 3], 1),
    };
    let is_multisampled = info.ty == vk::ImageType::TYPE_2D
        && !is_linear
        && !info.flags.contains(vk::ImageCreateFlags::CUBE_COMPATIBLE)
        && !info.usage.contains(Usage::STORAGE)
        && features.intersects(Can::COLOR_ATTACHMENT | Can::DEPTH_STENCIL_ATTACHMENT);
    Ok(vk::ImageFormatProperties {
        max_extent: vk::Extent3D {
            width,
            height,
            depth,
        },
        max_mip_levels: width.ilog2() + 1,
        max_array_layers,
        sample_counts: if is_multisampled {
            SAMPLE_COUNTS
        } else {
            vk::SampleCountFlags::TYPE_1
        },
        max_resource_size: limits::BUFFER_BYTES,
    })
}
