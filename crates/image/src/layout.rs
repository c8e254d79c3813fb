//! Where an image's texels lie in its bytes.
//!
//! Nothing is padded. The levels follow one another, and each is a stack of *planes*, of rows, of
//! texels. A plane is a slice of a 3D image, or one sample of every texel of a layer; a layer's
//! samples are neighbours.

use std::ops::Range;

use spirula_binary::{Diagnostic, Result};

use crate::{Aspect, Choice, Format, Texel};

/// The most texels along an axis of an image that has several rows, levels or layers; and the most
/// layers.
pub const MAX_EXTENT: u32 = 1 << 14;
/// The most levels.
pub const MAX_LEVELS: u32 = MAX_EXTENT.ilog2() + 1;
const MAX_SAMPLES: u32 = 64;
const MAX_BYTES: u64 = 1 << 31;

/// An image's format and size. A texel buffer is an image of one row, and a cube is six layers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Image {
    /// Its format.
    pub format: Format,
    /// The width, height and depth of its first level.
    pub extent: [u32; 3],
    /// How many layers it has.
    pub layers: u32,
    /// How many levels it has.
    pub levels: u32,
    /// How many samples each texel has.
    pub samples: u32,
}

impl Image {
    /// An image with one layer, level and sample.
    pub fn new(format: Format, extent: [u32; 3]) -> Self {
        Self {
            format,
            extent,
            layers: 1,
            levels: 1,
            samples: 1,
        }
    }

    /// Says what is wrong with it, if anything. Its other methods are only for an image that
    /// passes.
    pub fn check(&self) -> Result<()> {
        let Some(fault) = self.fault() else {
            return Ok(());
        };
        let [width, height, depth] = self.extent;
        let layers = match self.layers {
            1 => String::new(),
            layers => format!(" in {layers} layers"),
        };
        let message = format!(
            "{width} x {height} x {depth} of {}{layers} {fault}",
            self.format
        );
        Err(Diagnostic::error("invalid-image", message))
    }

    /// What is wrong with it, to follow its description.
    fn fault(&self) -> Option<String> {
        let Self {
            layers,
            levels,
            samples,
            ..
        } = *self;
        let [width, height, depth] = self.extent;
        // A texel buffer may be longer than any other image, and a null descriptor has no texels.
        let is_one_row = [height, depth, layers, levels, samples] == [1; 5];
        let longest = width.max(height).max(depth).max(layers);
        Some(
            if [height, depth, layers, levels].contains(&0) || (width == 0 && !is_one_row) {
                "is empty".into()
            } else if longest > MAX_EXTENT && !is_one_row {
                format!("is over the limit of {MAX_EXTENT} on a side")
            } else if levels > self.most_levels() {
                format!("cannot have {levels} levels")
            } else if !samples.is_power_of_two() || samples > MAX_SAMPLES {
                format!("cannot have {samples} samples, only a power of two up to {MAX_SAMPLES}")
            } else if depth > 1 && (layers > 1 || samples > 1) {
                "has depth, and so cannot have layers or samples".into()
            } else if self.bytes() > MAX_BYTES {
                format!("takes {} bytes, over the limit of 2 GiB", self.bytes())
            } else {
                return None;
            },
        )
    }

    /// The width, height and depth of a level. Each is at least 1, unless the image has no texels.
    pub fn level_extent(&self, level: u32) -> [u32; 3] {
        self.extent.map(|first| {
            let halved = first.checked_shr(level).unwrap_or(0);
            if first == 0 { 0 } else { halved.max(1) }
        })
    }

    /// The bytes in a row of a level.
    pub fn row_bytes(&self, level: u32) -> u64 {
        u64::from(self.level_extent(level)[0]) * u64::from(self.format.bytes())
    }

    /// The bytes in a plane of a level.
    pub fn plane_bytes(&self, level: u32) -> u64 {
        self.row_bytes(level) * u64::from(self.level_extent(level)[1])
    }

    /// How many layers a level has, or slices if the image has depth.
    pub fn level_layers(&self, level: u32) -> u32 {
        self.level_extent(level)[2] * self.layers
    }

    /// The first byte of a layer of a level, or of a slice if the image has depth.
    pub fn offset(&self, level: u32, layer: u32) -> u64 {
        let layer_bytes = |level: u32| self.plane_bytes(level) * u64::from(self.samples);
        let level_bytes = |level: u32| layer_bytes(level) * u64::from(self.level_layers(level));
        let level_start: u64 = (0..level).map(level_bytes).sum();
        level_start + layer_bytes(level) * u64::from(layer)
    }

    /// The bytes of a texel's first sample. `z` is its layer or its slice.
    pub fn texel_bytes(&self, level: u32, [x, y, z]: [u32; 3]) -> Range<usize> {
        let bytes = u64::from(self.format.bytes());
        let start =
            self.offset(level, z) + u64::from(y) * self.row_bytes(level) + u64::from(x) * bytes;
        start as usize..(start + bytes) as usize
    }

    /// The bytes of all its levels.
    pub fn bytes(&self) -> u64 {
        self.offset(self.levels, 0)
    }

    /// All of it, by its first aspect.
    pub fn view(self) -> View {
        View {
            image: self,
            aspect: self.format.first_aspect(),
            swizzle: [Swizzle::Identity; 4],
            base_level: 0,
            levels: self.levels,
            base_layer: 0,
            layers: self.layers,
        }
    }
}

crate::choices! {
    /// Where a component of a sampled texel comes from.
    Swizzle { Identity, Zero, One, R, G, B, A }
}

/// The part of an image that a descriptor or an attachment sees. The shader's type says how its
/// layers are taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct View {
    /// The whole image, in the format that the view reads it as.
    pub image: Image,
    /// The aspect.
    pub aspect: Aspect,
    /// The source of each component.
    pub swizzle: [Swizzle; 4],
    /// The first level.
    pub base_level: u32,
    /// How many levels.
    pub levels: u32,
    /// The first layer, or the first slice of an image with depth that is taken as layers.
    pub base_layer: u32,
    /// How many layers.
    pub layers: u32,
}

impl View {
    /// Says what is wrong with it, if anything. Its other methods are only for a view that passes.
    pub fn check(&self) -> Result<()> {
        let image = &self.image;
        image.check()?;
        check_range("level", self.base_level, self.levels, image.levels)?;
        check_range(
            "layer",
            self.base_layer,
            self.layers,
            image.level_layers(self.base_level),
        )?;
        if image.format.aspect(self.aspect).is_none() {
            let message = format!("{} has no {} aspect", image.format, self.aspect.name());
            return Err(Diagnostic::error("invalid-image", message));
        }
        Ok(())
    }

    /// The channels of its aspect.
    pub fn texel(&self) -> &'static Texel {
        let format = self.image.format;
        format.aspect(self.aspect).unwrap_or(format.texel())
    }

    /// The width, height and depth of its first level.
    pub fn extent(&self) -> [u32; 3] {
        self.image.level_extent(self.base_level)
    }

    /// Where in the image one of its levels starts.
    pub fn offset(&self, level: u32) -> u64 {
        self.image.offset(self.base_level + level, self.base_layer)
    }
}

/// Fails unless a view's `count` levels or layers from `first` are some of the `all` in its image.
fn check_range(part: &str, first: u32, count: u32, all: u32) -> Result<()> {
    let end = u64::from(first) + u64::from(count);
    if count > 0 && end <= all.into() {
        return Ok(());
    }
    let message = format!("a view has the {part}s {first}..{end}, but its image has {all}");
    Err(Diagnostic::error("invalid-image", message))
}
