//! The commands that copy, fill, clear, blit and resolve.
//!
//! Each transfer has one region and one aspect, so a Vulkan command with several regions is
//! recorded as several transfers. They go row by row, and cost only what they touch.

mod blit;
mod clear;
mod copy;
mod resolve;

use spirula_binary::Result;
use spirula_image::Filter;
use spirula_runtime::HostMemory;

pub use self::blit::BlitRegion;
pub(super) use self::clear::clear;
use self::copy::TexelCopy;
pub use self::copy::{BufferTexels, ImageTexels};
pub(super) use self::resolve::resolve;
use super::{ClearValue, ImageView, TexelBox, misuse};

/// A command that moves or sets bytes without a shader.
///
/// An `extent` counts columns, rows and planes. A plane is a slice of a volume, or else one sample
/// of a layer.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "each variant says what its fields are")]
pub enum Transfer {
    /// Copies bytes between two ranges of the same size, which may overlap.
    CopyBuffer {
        source: HostMemory,
        destination: HostMemory,
    },
    /// Writes `data`, which has the size of the destination.
    UpdateBuffer {
        destination: HostMemory,
        data: Box<[u8]>,
    },
    /// Repeats a word. Bytes after the last whole word are left alone.
    FillBuffer { destination: HostMemory, word: u32 },
    /// Copies a box of texels from a buffer to an image.
    CopyBufferToImage {
        source: BufferTexels,
        destination: ImageTexels,
        extent: [u32; 3],
    },
    /// Copies a box of texels from an image to a buffer.
    CopyImageToBuffer {
        source: ImageTexels,
        destination: BufferTexels,
        extent: [u32; 3],
    },
    /// Copies a box of texels between images whose texels have the same size.
    CopyImage {
        source: ImageTexels,
        destination: ImageTexels,
        extent: [u32; 3],
    },
    /// Scales a box of one image to a box of another, and converts the format.
    Blit {
        source: BlitRegion,
        destination: BlitRegion,
        filter: Filter,
    },
    /// Resolves the `area` of a multisampled image into an image of the same format and one sample.
    /// Colours are averaged. Integers, depth and stencil come from the first sample.
    Resolve {
        source: ImageView,
        area: TexelBox,
        destination: ImageTexels,
    },
    /// Gives one value to every sample of a view, in its aspect only.
    ClearImage { image: ImageView, value: ClearValue },
}

impl Transfer {
    /// Resolves all of the first level of `source`.
    pub fn resolve(source: ImageView, destination: ImageView) -> Self {
        Self::Resolve {
            area: source.whole(),
            source,
            destination: ImageTexels {
                image: destination,
                corner: [0; 3],
            },
        }
    }

    /// Fails if it cannot run, as when a region lies outside its buffer or image.
    pub fn check(&self) -> Result<()> {
        match self {
            Self::CopyBuffer {
                source,
                destination,
            } => check_sizes(source.len(), destination),
            Self::UpdateBuffer { destination, data } => check_sizes(data.len() as u64, destination),
            Self::FillBuffer { .. } => Ok(()),
            Self::CopyBufferToImage {
                source: buffer,
                destination: image,
                extent,
            }
            | Self::CopyImageToBuffer {
                source: image,
                destination: buffer,
                extent,
            } => TexelCopy::upload(buffer, image, *extent).map(drop),
            Self::CopyImage {
                source,
                destination,
                extent,
            } => TexelCopy::between_images(source, destination, *extent).map(drop),
            Self::Blit {
                source,
                destination,
                ..
            } => source.image.check().and(destination.image.check()),
            Self::Resolve {
                source,
                destination,
                ..
            } => source.check().and(destination.image.check()),
            Self::ClearImage { image, .. } => image.check(),
        }
    }

    pub(super) fn run(&self) -> Result<()> {
        self.check()?;
        match self {
            Self::CopyBuffer {
                source,
                destination,
            } => destination.copy_from(source),
            Self::UpdateBuffer { destination, data } => destination.view().overwrite(data),
            Self::FillBuffer { destination, word } => {
                let whole_words = destination.len() / 4 * 4;
                let words = destination.view().part(0..whole_words).unwrap_or_default();
                words.fill(&word.to_ne_bytes());
            }
            Self::CopyBufferToImage {
                source,
                destination,
                extent,
            } => TexelCopy::upload(source, destination, *extent)?.run(),
            Self::CopyImageToBuffer {
                source,
                destination,
                extent,
            } => TexelCopy::upload(destination, source, *extent)?
                .reversed()
                .run(),
            Self::CopyImage {
                source,
                destination,
                extent,
            } => TexelCopy::between_images(source, destination, *extent)?.run(),
            Self::Blit {
                source,
                destination,
                filter,
            } => blit::blit(source, destination, *filter),
            Self::Resolve {
                source,
                area,
                destination,
            } => resolve(source, area, &destination.image, destination.corner),
            Self::ClearImage { image, value } => {
                for level in image.levels() {
                    clear(&level, &level.whole(), *value);
                }
            }
        }
        Ok(())
    }
}

fn check_sizes(source_bytes: u64, destination: &HostMemory) -> Result<()> {
    if source_bytes != destination.len() {
        return Err(misuse(format!(
            "{source_bytes} bytes cannot be copied to a range of {}",
            destination.len()
        )));
    }
    Ok(())
}
