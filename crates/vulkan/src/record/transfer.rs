//! The calls that copy, fill, clear, blit and resolve. Each region and aspect becomes one transfer.

use ash::vk;
use spirula_device::command::{
    BlitRegion, BufferTexels, ClearValue, ImageTexels, ImageView, Transfer,
};
use spirula_image::{Aspect, View};

use super::{Command, Recorder};
use crate::error::Result;
use crate::handle::{Handle, Object};
use crate::image::{Image, aspects, choice};

/// Makes a transfer in one direction from the two sides of a copy and its extent.
type BufferImageTransfer = fn(BufferTexels, ImageTexels, [u32; 3]) -> Transfer;

fn corner(offset: vk::Offset3D) -> [u32; 3] {
    // A negative offset wraps to one that lies outside every image.
    [offset.x, offset.y, offset.z].map(i32::cast_unsigned)
}

/// The columns, rows and planes of a copy. The planes are slices, or else the samples of layers.
fn copy_extent(image: &Image, view: &View, extent: vk::Extent3D) -> [u32; 3] {
    let planes = if image.is_volume {
        extent.depth
    } else {
        view.layers * image.shape.samples
    };
    [extent.width, extent.height, planes]
}

impl Recorder {
    fn transfer(&mut self, transfer: Transfer) -> Result {
        transfer.check()?;
        self.push(Command::Transfer(transfer))
    }

    /// One aspect of some levels and layers of an image.
    pub(super) fn subresources(
        &mut self,
        image: &Object<Image>,
        range: &vk::ImageSubresourceRange,
        aspect: Aspect,
    ) -> Result<ImageView> {
        Ok(ImageView {
            view: image.subresources(range, aspect)?,
            memory: self.image_memory(image)?,
        })
    }

    /// One aspect of some layers of a level.
    fn level(
        &mut self,
        image: &Object<Image>,
        layers: vk::ImageSubresourceLayers,
        aspect: Aspect,
    ) -> Result<ImageView> {
        let range = vk::ImageSubresourceRange {
            aspect_mask: layers.aspect_mask,
            base_mip_level: layers.mip_level,
            level_count: 1,
            base_array_layer: layers.base_array_layer,
            layer_count: layers.layer_count,
        };
        self.subresources(image, &range, aspect)
    }

    pub fn copy_buffer(
        &mut self,
        from: vk::Buffer,
        to: vk::Buffer,
        regions: &[vk::BufferCopy],
    ) -> Result {
        let from = from.get()?;
        let to = to.get()?;
        for region in regions {
            let destination = self.buffer_range(&to, region.dst_offset, region.size)?;
            let source = self.buffer_range(&from, region.src_offset, destination.len())?;
            self.transfer(Transfer::CopyBuffer {
                source,
                destination,
            })?;
        }
        Ok(())
    }

    pub fn update_buffer(&mut self, buffer: vk::Buffer, offset: u64, data: &[u8]) -> Result {
        let destination = self.buffer_range(&*buffer.get()?, offset, data.len() as u64)?;
        self.transfer(Transfer::UpdateBuffer {
            destination,
            data: data.into(),
        })
    }

    pub fn fill_buffer(&mut self, buffer: vk::Buffer, offset: u64, size: u64, word: u32) -> Result {
        let destination = self.buffer_range(&*buffer.get()?, offset, size)?;
        self.transfer(Transfer::FillBuffer { destination, word })
    }

    pub fn copy_buffer_to_image(
        &mut self,
        buffer: vk::Buffer,
        image: vk::Image,
        regions: &[vk::BufferImageCopy],
    ) -> Result {
        self.copy_between(buffer, image, regions, |source, destination, extent| {
            Transfer::CopyBufferToImage {
                source,
                destination,
                extent,
            }
        })
    }

    pub fn copy_image_to_buffer(
        &mut self,
        image: vk::Image,
        buffer: vk::Buffer,
        regions: &[vk::BufferImageCopy],
    ) -> Result {
        self.copy_between(buffer, image, regions, |destination, source, extent| {
            Transfer::CopyImageToBuffer {
                source,
                destination,
                extent,
            }
        })
    }

    fn copy_between(
        &mut self,
        buffer: vk::Buffer,
        image: vk::Image,
        regions: &[vk::BufferImageCopy],
        make_transfer: BufferImageTransfer,
    ) -> Result {
        let buffer = buffer.get()?;
        let image = image.get()?;
        for region in regions {
            for aspect in aspects(region.image_subresource.aspect_mask) {
                let in_buffer = BufferTexels {
                    memory: self.buffer_range(&buffer, region.buffer_offset, vk::WHOLE_SIZE)?,
                    row_length: region.buffer_row_length,
                    image_height: region.buffer_image_height,
                };
                let in_image = ImageTexels {
                    image: self.level(&image, region.image_subresource, aspect)?,
                    corner: corner(region.image_offset),
                };
                let extent = copy_extent(&image, &in_image.image.view, region.image_extent);
                self.transfer(make_transfer(in_buffer, in_image, extent))?;
            }
        }
        Ok(())
    }

    pub fn copy_image(
        &mut self,
        from: vk::Image,
        to: vk::Image,
        regions: &[vk::ImageCopy],
    ) -> Result {
        let from = from.get()?;
        let to = to.get()?;
        for region in regions {
            for aspect in aspects(region.src_subresource.aspect_mask) {
                let source = ImageTexels {
                    image: self.level(&from, region.src_subresource, aspect)?,
                    corner: corner(region.src_offset),
                };
                let destination = ImageTexels {
                    image: self.level(&to, region.dst_subresource, aspect)?,
                    corner: corner(region.dst_offset),
                };
                let extent = copy_extent(&from, &source.image.view, region.extent);
                self.transfer(Transfer::CopyImage {
                    source,
                    destination,
                    extent,
                })?;
            }
        }
        Ok(())
    }

    pub fn blit(
        &mut self,
        from: vk::Image,
        to: vk::Image,
        regions: &[vk::ImageBlit],
        filter: vk::Filter,
    ) -> Result {
        let from = from.get()?;
        let to = to.get()?;
        let filter = choice(filter.as_raw())?;
        let corners =
            |offsets: [vk::Offset3D; 2]| offsets.map(|offset| [offset.x, offset.y, offset.z]);
        for region in regions {
            for aspect in aspects(region.src_subresource.aspect_mask) {
                let source = BlitRegion {
                    image: self.level(&from, region.src_subresource, aspect)?,
                    corners: corners(region.src_offsets),
                };
                let destination = BlitRegion {
                    image: self.level(&to, region.dst_subresource, aspect)?,
                    corners: corners(region.dst_offsets),
                };
                self.transfer(Transfer::Blit {
                    source,
                    destination,
                    filter,
                })?;
            }
        }
        Ok(())
    }

    pub fn resolve(
        &mut self,
        from: vk::Image,
        to: vk::Image,
        regions: &[vk::ImageResolve],
    ) -> Result {
        let from = from.get()?;
        let to = to.get()?;
        for region in regions {
            let source = self.level(&from, region.src_subresource, Aspect::Color)?;
            let destination = ImageTexels {
                image: self.level(&to, region.dst_subresource, Aspect::Color)?,
                corner: corner(region.dst_offset),
            };
            let [x, y, _] = corner(region.src_offset);
            let area = [
                x..x.saturating_add(region.extent.width),
                y..y.saturating_add(region.extent.height),
                0..source.view.layers,
            ];
            self.transfer(Transfer::Resolve {
                source,
                area,
                destination,
            })?;
        }
        Ok(())
    }

    pub fn clear_image(
        &mut self,
        image: vk::Image,
        value: ClearValue,
        ranges: &[vk::ImageSubresourceRange],
    ) -> Result {
        let image = image.get()?;
        for range in ranges {
            for aspect in aspects(range.aspect_mask) {
                let image = self.subresources(&image, range, aspect)?;
                self.transfer(Transfer::ClearImage { image, value })?;
            }
        }
        Ok(())
    }
}
