//! The images that commands work on, and boxes of texels within them.

use std::ops::Range;

use spirula_binary::Result;
use spirula_image::{Aspect, Color, Numeric, View};
use spirula_runtime::{HostMemory, Memory};

use super::misuse;

/// Ranges of columns, of rows, and of a view's own layers or slices.
pub type TexelBox = [Range<u32>; 3];

/// Some levels and layers of an image, with the memory that holds it.
#[derive(Clone, Debug, PartialEq)]
pub struct ImageView {
    /// The bytes of the whole image.
    pub memory: HostMemory,
    /// The part that is meant. It must pass its [check](View::check).
    pub view: View,
}

impl ImageView {
    /// The same levels and layers in another aspect, if the format has that.
    pub fn aspect(&self, aspect: Aspect) -> Option<Self> {
        self.view.image.format.aspect(aspect)?;
        Some(self.with_view(View {
            aspect,
            ..self.view
        }))
    }

    /// One of its layers, or its last if it has too few.
    pub fn layer(&self, layer: u32) -> Self {
        self.with_view(View {
            base_layer: self.view.base_layer + layer.min(self.view.layers - 1),
            layers: 1,
            ..self.view
        })
    }

    /// All of its first level: every slice of a volume, or else each of its layers.
    pub fn whole(&self) -> TexelBox {
        let [width, height, depth] = self.view.extent();
        let has_one_layer = self.view.base_layer == 0 && self.view.layers == 1;
        let planes = if has_one_layer {
            depth
        } else {
            self.view.layers
        };
        [0..width, 0..height, 0..planes]
    }

    /// Each of its levels, as a view of its own.
    pub(super) fn levels(&self) -> impl Iterator<Item = Self> {
        let first = self.view.base_level;
        (first..first + self.view.levels).map(|base_level| {
            self.with_view(View {
                base_level,
                levels: 1,
                ..self.view
            })
        })
    }

    fn with_view(&self, view: View) -> Self {
        Self {
            memory: self.memory.clone(),
            view,
        }
    }

    /// Fails unless the view lies within its image, and the image within its memory.
    pub(super) fn check(&self) -> Result<()> {
        self.view.check()?;
        let needed = self.view.image.bytes();
        if needed > self.memory.len() {
            return Err(misuse(format!(
                "an image of {needed} bytes has only {} of memory",
                self.memory.len()
            )));
        }
        Ok(())
    }

    /// The bytes of each row of a box in its first level, for one sample. The box is cut to the
    /// image.
    pub(super) fn rows(&self, area: &TexelBox, sample: u32) -> impl Iterator<Item = Memory<'_>> {
        let View {
            image,
            base_level,
            base_layer,
            ..
        } = self.view;
        let [width, height, _] = self.view.extent();
        let layers = image.level_layers(base_level).saturating_sub(base_layer);
        let columns = clamp(&area[0], width);
        let rows = clamp(&area[1], height);
        let layers = clamp(&area[2], layers);

        let texel_bytes = u64::from(image.format.bytes());
        let left = u64::from(columns.start) * texel_bytes;
        let right = u64::from(columns.end) * texel_bytes;
        let row_pitch = image.row_bytes(base_level);
        let sample_offset = image.plane_bytes(base_level) * u64::from(sample);
        let memory = self.memory.view();
        layers.flat_map(move |layer| {
            let plane = image.offset(base_level, base_layer + layer) + sample_offset;
            rows.clone().filter_map(move |y| {
                let row = plane + u64::from(y) * row_pitch;
                memory.part(row + left..row + right)
            })
        })
    }
}

/// The part of `range` that is below `limit`.
fn clamp(range: &Range<u32>, limit: u32) -> Range<u32> {
    let end = range.end.min(limit);
    range.start.min(end)..end
}

/// What an aspect of an image is cleared to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ClearValue {
    /// The value of each channel. A depth or a stencil value is given in all four.
    Color(Color),
    /// The words of a `VkClearValue`, whose meaning depends on the format. A secondary command
    /// buffer clears attachments whose formats are only known when it runs.
    Words([u32; 4]),
}

impl ClearValue {
    /// The value of each channel, in a view's aspect and format.
    pub(super) fn channels(self, view: &View) -> Color {
        let words = match self {
            Self::Color(color) => return color,
            Self::Words(words) => words,
        };
        match (view.aspect, view.texel().numeric()) {
            (Aspect::Stencil, _) => [f64::from(words[1] as u8); 4],
            (_, Numeric::Uint) => words.map(f64::from),
            (_, Numeric::Sint) => words.map(|word| f64::from(word.cast_signed())),
            _ => words.map(|word| f64::from(f32::from_bits(word))),
        }
    }
}
