//! The commands that copy, fill, clear, blit and resolve.

use std::ops::Range;

use ash::vk;
use spirula_device::Buffer as Bytes;
use spirula_image::{Aspect, Color, Texel, View};

use crate::command::record;
use crate::error::{Result, misuse};
use crate::ffi;
use crate::handle::{Handle, Object};
use crate::image::{Image, aspects, clear_color};

/// `from`, or a copy of it if it overlaps `to`.
pub fn apart(from: Bytes, to: &Bytes) -> Result<Bytes> {
    let [a, b] = [&from, to].map(|it| it.as_ptr().addr()..it.as_ptr().addr() + it.bytes().len());
    Ok(if a.start < b.end && b.start < a.end {
        Bytes::from_bytes(from.bytes())?
    } else {
        from
    })
}

pub fn copy_buffer(
    commands: vk::CommandBuffer,
    from: vk::Buffer,
    to: vk::Buffer,
    regions: &[vk::BufferCopy],
) -> Result {
    let from = from.get()?;
    let to = to.get()?;
    let regions = regions.to_vec();
    record(commands, move |_| {
        regions.iter().try_for_each(|region| {
            let mut to = to.part(region.dst_offset, region.size)?;
            let from = apart(from.part(region.src_offset, to.bytes().len() as u64)?, &to)?;
            to.bytes_mut().copy_from_slice(from.bytes());
            Ok(())
        })
    })
}

pub fn update(commands: vk::CommandBuffer, buffer: vk::Buffer, offset: u64, data: &[u8]) -> Result {
    let buffer = buffer.get()?;
    let data = data.to_vec();
    record(commands, move |_| buffer.write(offset, &data))
}

pub fn fill(
    commands: vk::CommandBuffer,
    buffer: vk::Buffer,
    offset: u64,
    size: u64,
    word: u32,
) -> Result {
    let buffer = buffer.get()?;
    record(commands, move |_| {
        buffer
            .part(offset, size)
            .map(|mut to| to.bytes_mut().as_chunks_mut().0.fill(word.to_ne_bytes()))
    })
}

/// Planes of rows of texels, in a buffer or in one level of an image.
struct Grid {
    bytes: Bytes,
    /// The bytes from a texel, a row and a plane to the next.
    steps: [usize; 3],
    /// The bytes of a texel that are copied.
    part: Range<usize>,
}

impl Grid {
    /// Copies a box of this size from the corner of `from` to its own.
    fn copy(&mut self, mut from: Self, [width, height, planes]: [usize; 3]) -> Result {
        from.bytes = apart(from.bytes, &self.bytes)?;
        let is_whole = [&from, &*self]
            .iter()
            .all(|grid| grid.part.len() == grid.steps[0]);
        let (count, len) = if is_whole {
            (1, width * from.steps[0])
        } else {
            (width, from.part.len().min(self.part.len()))
        };
        for (z, y, x) in (0..planes)
            .flat_map(|z| (0..height).flat_map(move |y| (0..count).map(move |x| (z, y, x))))
        {
            let [source, target] =
                [&from, &*self].map(|grid| grid.start([x, y, z]) + grid.part.start);
            let pair = from
                .bytes
                .bytes()
                .get(source..source + len)
                .zip(self.bytes.bytes_mut().get_mut(target..target + len));
            let (source, target) =
                pair.ok_or_else(|| misuse("a copy's region lies outside its buffer or image"))?;
            target.copy_from_slice(source);
        }
        Ok(())
    }

    fn start(&self, place: [usize; 3]) -> usize {
        place
            .iter()
            .zip(self.steps)
            .map(|(index, step)| index * step)
            .sum()
    }
}

impl Object<Image> {
    /// One aspect of some layers of a level.
    fn level(&self, layers: vk::ImageSubresourceLayers, aspect: Aspect) -> Result<View> {
        let vk::ImageSubresourceLayers {
            aspect_mask,
            mip_level,
            base_array_layer,
            layer_count,
        } = layers;
        let range = vk::ImageSubresourceRange {
            aspect_mask,
            base_mip_level: mip_level,
            level_count: 1,
            base_array_layer,
            layer_count,
        };
        Ok(View {
            aspect,
            ..self.view(&range, false)?
        })
    }

    /// A view's texels, from a corner to the end of its last layer.
    fn grid(&self, view: &View, corner: vk::Offset3D) -> Result<Grid> {
        let shape = self.shape;
        let level = view.base_level;
        let [x, y, z] = [corner.x, corner.y, corner.z].map(|it| it as u32);
        let is_inside = [x, y, z]
            .iter()
            .zip(view.extent())
            .all(|(&at, size)| at < size);
        let start =
            is_inside.then(|| shape.texel_bytes(level, [x, y, view.base_layer + z]).start as u64);
        let end = shape.offset(level, view.base_layer + view.layers * view.extent()[2]);
        let whole = self.bytes()?;
        let bytes = start.and_then(|start| ffi::view(&whole, start, end - start));
        let bytes = bytes
            .ok_or_else(|| misuse(format!("a region lies outside {}", self.called("VkImage"))))?;
        let size = shape.format.bytes() as usize;
        let channel = view.texel().first();
        let part = match view.aspect {
            Aspect::Color => 0..size,
            _ => channel.offset as usize / 8..(channel.offset + channel.bits) as usize / 8,
        };
        Ok(Grid {
            bytes,
            steps: [
                size,
                shape.row_bytes(level) as usize,
                shape.plane_bytes(level) as usize,
            ],
            part,
        })
    }

    /// The size of a copy's box.
    fn size(&self, view: &View, extent: vk::Extent3D) -> [usize; 3] {
        let planes = if self.is_volume {
            extent.depth
        } else {
            view.layers * self.shape.samples
        };
        [extent.width, extent.height, planes].map(|it| it as usize)
    }
}

/// Copies from the buffer to the image if `is_upload`, and else the other way.
pub fn copy_between(
    commands: vk::CommandBuffer,
    buffer: vk::Buffer,
    image: vk::Image,
    regions: &[vk::BufferImageCopy],
    is_upload: bool,
) -> Result {
    let buffer = buffer.get()?;
    let image = image.get()?;
    let regions = regions.to_vec();
    record(commands, move |_| {
        for (region, aspect) in by_aspect(&regions, |it| it.image_subresource.aspect_mask) {
            let view = image.level(region.image_subresource, aspect)?;
            let mut texels = image.grid(&view, region.image_offset)?;
            let size = image.size(&view, region.image_extent);
            // In a buffer, 24 bits of depth take four bytes.
            let part = 0..texels.part.len();
            let step = if aspect == Aspect::Depth {
                texels.part.len().next_power_of_two()
            } else {
                texels.part.len()
            };
            let row = step * size[0].max(region.buffer_row_length as usize);
            let steps = [
                step,
                row,
                row * size[1].max(region.buffer_image_height as usize),
            ];
            let mut bytes = Grid {
                bytes: buffer.part(region.buffer_offset, vk::WHOLE_SIZE)?,
                steps,
                part,
            };
            if is_upload {
                texels.copy(bytes, size)
            } else {
                bytes.copy(texels, size)
            }?;
        }
        Ok(())
    })
}

fn by_aspect<R>(
    regions: &[R],
    mask: fn(&R) -> vk::ImageAspectFlags,
) -> impl Iterator<Item = (&R, Aspect)> {
    regions
        .iter()
        .flat_map(move |region| aspects(mask(region)).map(move |aspect| (region, aspect)))
}

pub fn copy_image(
    commands: vk::CommandBuffer,
    from: vk::Image,
    to: vk::Image,
    regions: &[vk::ImageCopy],
) -> Result {
    let from = from.get()?;
    let to = to.get()?;
    let regions = regions.to_vec();
    record(commands, move |_| {
        by_aspect(&regions, |it| it.src_subresource.aspect_mask).try_for_each(|(region, aspect)| {
            let source = from.level(region.src_subresource, aspect)?;
            let target = to.level(region.dst_subresource, aspect)?;
            let size = from.size(&source, region.extent);
            to.grid(&target, region.dst_offset)?
                .copy(from.grid(&source, region.src_offset)?, size)
        })
    })
}

pub fn clear(
    commands: vk::CommandBuffer,
    image: vk::Image,
    value: [u32; 4],
    ranges: &[vk::ImageSubresourceRange],
) -> Result {
    let image = image.get()?;
    let ranges = ranges.to_vec();
    record(commands, move |_| {
        for (range, aspect) in by_aspect(&ranges, |it| it.aspect_mask) {
            let view = image.view(range, false)?;
            let mut bytes = image.bytes()?;
            for base_level in view.base_level..view.base_level + view.levels {
                let view = View {
                    aspect,
                    base_level,
                    levels: 1,
                    ..view
                };
                view.clear(bytes.bytes_mut(), view.whole(), clear_color(&view, value));
            }
        }
        Ok(())
    })
}

pub fn resolve(
    commands: vk::CommandBuffer,
    from: vk::Image,
    to: vk::Image,
    regions: &[vk::ImageResolve],
) -> Result {
    let from = from.get()?;
    let to = to.get()?;
    let regions = regions.to_vec();
    record(commands, move |_| {
        for &vk::ImageResolve {
            src_subresource,
            src_offset,
            dst_subresource,
            dst_offset,
            extent,
        } in &regions
        {
            let source = from.level(src_subresource, Aspect::Color)?;
            let target = to.level(dst_subresource, Aspect::Color)?;
            let span = |start: i32, size: u32| start as u32..(start as u32).saturating_add(size);
            let area = [
                span(src_offset.x, extent.width),
                span(src_offset.y, extent.height),
                0..source.layers,
            ];
            let mut out = to.bytes()?;
            let corner = [dst_offset.x, dst_offset.y, dst_offset.z].map(|it| it as u32);
            source.resolve(
                apart(from.bytes()?, &out)?.bytes(),
                area,
                &target,
                out.bytes_mut(),
                corner,
            );
        }
        Ok(())
    })
}

/// A coordinate of the target, and the two of the source that it is made from, each with its weight.
type Tap = (usize, [(usize, f64); 2]);

/// The taps along one axis. `from` and `to` are the regions' edges, and the sizes are the images'.
fn taps(from: [i32; 2], from_size: u32, to: [i32; 2], to_size: u32, is_linear: bool) -> Vec<Tap> {
    let scale = (f64::from(from[1]) - f64::from(from[0])) / (f64::from(to[1]) - f64::from(to[0]));
    let tap = |at: i32| {
        let centre = (f64::from(at) + 0.5 - f64::from(to[0])) * scale + f64::from(from[0]);
        let first = if is_linear {
            centre - 0.5
        } else {
            centre.floor()
        };
        let weight = first - first.floor();
        let index = |at: f64| (at as usize).min(from_size as usize - 1);
        (
            at as usize,
            [
                (index(first.floor()), 1.0 - weight),
                (index(first.floor() + 1.0), weight),
            ],
        )
    };
    (to[0].min(to[1]).max(0)..to[0].max(to[1]).min(to_size as i32))
        .map(tap)
        .collect()
}

fn filter(grid: &Grid, texel: &Texel, [xs, ys, zs]: [&Tap; 3]) -> Color {
    let mut sum = [-0.0; 4];
    for (z, y, x) in zs.1.iter().flat_map(|z| {
        ys.1.iter()
            .flat_map(move |y| xs.1.iter().map(move |x| (z, y, x)))
    }) {
        let weight = x.1 * y.1 * z.1;
        if weight > 0.0 {
            let color = texel.decode(&grid.bytes.bytes()[grid.start([x.0, y.0, z.0])..]);
            sum = std::array::from_fn(|n| sum[n] + weight * color[n]);
        }
    }
    sum
}

pub fn blit(
    commands: vk::CommandBuffer,
    from: vk::Image,
    to: vk::Image,
    regions: &[vk::ImageBlit],
    how: vk::Filter,
) -> Result {
    let from = from.get()?;
    let to = to.get()?;
    let regions = regions.to_vec();
    let is_linear = how == vk::Filter::LINEAR;
    record(commands, move |_| {
        for (region, aspect) in by_aspect(&regions, |it| it.src_subresource.aspect_mask) {
            let source = from.level(region.src_subresource, aspect)?;
            let target = to.level(region.dst_subresource, aspect)?;
            let mut input = from.grid(&source, Default::default())?;
            let mut out = to.grid(&target, Default::default())?;
            input.bytes = apart(input.bytes, &out.bytes)?;
            // Layers are blitted one to one, as slices of the same depth would be.
            let edges = |view: &View, [a, b]: [vk::Offset3D; 2]| {
                let [width, height, depth] = view.extent();
                [
                    ([a.x, b.x], width),
                    ([a.y, b.y], height),
                    (
                        [a.z, b.z].map(|z| z * view.layers as i32),
                        depth * view.layers,
                    ),
                ]
            };
            let sources = edges(&source, region.src_offsets);
            let targets = edges(&target, region.dst_offsets);
            let [xs, ys, zs] = [0, 1, 2].map(|n| {
                taps(
                    sources[n].0,
                    sources[n].1,
                    targets[n].0,
                    targets[n].1,
                    is_linear,
                )
            });
            let source = source.texel();
            let target = target.texel();
            for (z, y) in zs.iter().flat_map(|z| ys.iter().map(move |y| (z, y))) {
                for x in &xs {
                    let at = out.start([x.0, y.0, z.0]);
                    target.encode(
                        filter(&input, source, [x, y, z]),
                        &mut out.bytes.bytes_mut()[at..at + out.steps[0]],
                    );
                }
            }
        }
        Ok(())
    })
}
