//! Copies of texels, between two images or between a buffer and an image.
//!
//! Both sides of a copy become a [`Grid`], so that one loop serves every direction.

use std::ops::Range;

use spirula_binary::{Diagnostic, Result};
use spirula_image::Aspect;
use spirula_runtime::{HostMemory, Memory};

use crate::command::{ImageView, misuse};

/// Where a box of texels starts in an image.
#[derive(Clone, Debug, PartialEq)]
pub struct ImageTexels {
    /// One aspect of some layers of one level.
    pub image: ImageView,
    /// The first column, row and slice.
    pub corner: [u32; 3],
}

/// Where a box of texels starts in a buffer, and how its rows and planes are spaced.
#[derive(Clone, Debug, PartialEq)]
pub struct BufferTexels {
    /// The buffer, from the first texel on.
    pub memory: HostMemory,
    /// The texels from one row to the next, or 0 if there are no gaps.
    pub row_length: u32,
    /// The rows from one plane to the next, or 0 if there are no gaps.
    pub image_height: u32,
}

/// Planes of rows of texels, from the corner of a box.
struct Grid<'m> {
    memory: Memory<'m>,
    /// The bytes from one texel, one row and one plane to the next.
    strides: [u64; 3],
    /// The bytes of each texel that belong to the aspect that is copied.
    aspect_bytes: Range<u64>,
}

impl<'m> Grid<'m> {
    fn in_image(texels: &'m ImageTexels) -> Result<Self> {
        texels.image.check()?;
        let view = &texels.image.view;
        let image = view.image;
        let level = view.base_level;
        let [x, y, z] = texels.corner;
        let [width, height, depth] = view.extent();
        if x >= width || y >= height || z >= depth {
            return Err(outside());
        }
        let start = image.texel_bytes(level, [x, y, view.base_layer + z]).start as u64;
        let end = image.offset(level, view.base_layer + view.layers * depth);
        let memory = texels.image.memory.view().part(start..end);

        let texel_bytes = u64::from(image.format.bytes());
        let aspect_bytes = if view.aspect == Aspect::Color {
            0..texel_bytes
        } else {
            let channel = view.texel().first();
            u64::from(channel.offset / 8)..u64::from((channel.offset + channel.bits) / 8)
        };
        Ok(Self {
            memory: memory.ok_or_else(outside)?,
            strides: [
                texel_bytes,
                image.row_bytes(level),
                image.plane_bytes(level),
            ],
            aspect_bytes,
        })
    }

    /// A buffer holds only the aspect that is copied, of which each texel has `aspect_size` bytes.
    fn in_buffer(
        texels: &'m BufferTexels,
        aspect: Aspect,
        aspect_size: u64,
        extent: [u32; 3],
    ) -> Self {
        // In a buffer, 24 bits of depth take four bytes.
        let texel_stride = if aspect == Aspect::Depth {
            aspect_size.next_power_of_two()
        } else {
            aspect_size
        };
        let row_stride = texel_stride * u64::from(texels.row_length.max(extent[0]));
        let plane_stride = row_stride.saturating_mul(texels.image_height.max(extent[1]).into());
        Self {
            memory: texels.memory.view(),
            strides: [texel_stride, row_stride, plane_stride],
            aspect_bytes: 0..aspect_size,
        }
    }

    fn aspect_size(&self) -> u64 {
        self.aspect_bytes.end - self.aspect_bytes.start
    }

    /// Whether the aspect fills each texel, so that a row can be copied in one piece.
    fn is_packed(&self) -> bool {
        self.aspect_size() == self.strides[0]
    }

    /// `size` bytes, from the aspect's first byte in the texel at `position`.
    fn bytes(&self, position: [u32; 3], size: u64) -> Option<Memory<'m>> {
        let mut start = self.aspect_bytes.start;
        for (index, stride) in position.into_iter().zip(self.strides) {
            start = start.checked_add(stride.checked_mul(index.into())?)?;
        }
        self.memory.part(start..start.checked_add(size)?)
    }
}

fn outside() -> Diagnostic {
    misuse("a copy's region lies outside its buffer or image")
}

/// A copy whose box is known to lie within the memory of both sides.
pub(super) struct TexelCopy<'m> {
    source: Grid<'m>,
    destination: Grid<'m>,
    /// How many pieces are copied along each axis. A piece is a whole row, or else one texel.
    pieces: [u32; 3],
    piece_bytes: u64,
}

impl<'m> TexelCopy<'m> {
    /// A copy from a buffer to an image.
    pub fn upload(
        buffer: &'m BufferTexels,
        image: &'m ImageTexels,
        extent: [u32; 3],
    ) -> Result<Self> {
        let destination = Grid::in_image(image)?;
        let aspect = image.image.view.aspect;
        let source = Grid::in_buffer(buffer, aspect, destination.aspect_size(), extent);
        Self::new(source, destination, extent)
    }

    pub fn between_images(
        source: &'m ImageTexels,
        destination: &'m ImageTexels,
        extent: [u32; 3],
    ) -> Result<Self> {
        Self::new(
            Grid::in_image(source)?,
            Grid::in_image(destination)?,
            extent,
        )
    }

    fn new(source: Grid<'m>, destination: Grid<'m>, extent: [u32; 3]) -> Result<Self> {
        let mut pieces = extent;
        let mut piece_bytes = source.aspect_size().min(destination.aspect_size());
        if source.is_packed() && destination.is_packed() {
            pieces[0] = 1;
            piece_bytes *= u64::from(extent[0]);
        }
        if !extent.contains(&0) {
            let last = pieces.map(|count| count - 1);
            source.bytes(last, piece_bytes).ok_or_else(outside)?;
            destination.bytes(last, piece_bytes).ok_or_else(outside)?;
        }
        Ok(Self {
            source,
            destination,
            pieces,
            piece_bytes,
        })
    }

    /// The same copy in the other direction.
    pub fn reversed(self) -> Self {
        Self {
            source: self.destination,
            destination: self.source,
            ..self
        }
    }

    pub fn run(&self) {
        let [columns, rows, planes] = self.pieces;
        if columns == 0 || rows == 0 || self.piece_bytes == 0 {
            return;
        }
        for z in 0..planes {
            for y in 0..rows {
                for x in 0..columns {
                    let source = self.source.bytes([x, y, z], self.piece_bytes);
                    let destination = self.destination.bytes([x, y, z], self.piece_bytes);
                    if let Some((source, destination)) = source.zip(destination) {
                        destination.copy_from(source);
                    }
                }
            }
        }
    }
}
