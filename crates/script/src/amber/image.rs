//! `IMAGE`, a `BUFFER` with a `FORMAT`, and `SAMPLER`.

use spirula_binary::Result;
use spirula_data::Value;
use spirula_image::{Format, Image, Sampler};

use super::Parser;
use crate::element::Element;
use crate::program::{Action, Data, Span};
use crate::state;

const BORDERS: &[(&str, [f32; 4])] = &[
    ("float_transparent_black", [0.0; 4]),
    ("int_transparent_black", [0.0; 4]),
    ("float_opaque_black", [0.0, 0.0, 0.0, 1.0]),
    ("int_opaque_black", [0.0, 0.0, 0.0, 1.0]),
    ("float_opaque_white", [1.0; 4]),
    ("int_opaque_white", [1.0; 4]),
];

const AXES: &[&str] = &["WIDTH", "HEIGHT", "DEPTH"];

impl<'t> Parser<'t> {
    /// The rest of a `BUFFER` after `FORMAT`. It has no size until it is attached or filled.
    pub(super) fn formatted_buffer(&mut self, start: &Span, name: &'t str) -> Result<()> {
        let mut image = self.unsized_image()?;
        while self.image_count(&mut image)? {}
        let data = if self.words.eat("FILE") {
            self.words.eat("PNG");
            Data::Png(image.format, self.words.name("a file's name")?.into())
        } else {
            Data::Keep
        };
        let id = self.declare_buffer(name, Element::texel(image.format).tight(), Some(image));
        self.push(start, Action::initialise(id, 0, data));
        Ok(())
    }

    pub(super) fn image(&mut self, start: &Span) -> Result<()> {
        let name = self.buffers.read_new_name(&mut self.words)?;
        self.choose(&["DATA_TYPE", "FORMAT"])?;
        let mut image = self.unsized_image()?;
        self.image_shape(start, &mut image)?;
        self.check_image(&image, start)?;

        let element = Element::texel(image.format).tight();
        let texels = image.bytes() / u64::from(image.format.bytes());
        let data = if self.words.has_more() {
            self.contents(&element, texels)?
        } else {
            Data::Keep
        };
        let id = self.declare_buffer(name, element, Some(image));
        let action = match data {
            // Zeros are there already, and an attachment may yet get another size.
            Data::Keep
            | Data::Series {
                first: Value::Int(0),
                step: Value::Int(0),
                ..
            } => Action::initialise(id, 0, Data::Keep),
            _ => Action::initialise(id, image.bytes(), data),
        };
        self.push(start, action);
        Ok(())
    }

    /// Reads a type, and returns an image of it with no width.
    fn unsized_image(&mut self) -> Result<Image> {
        match self.data_type()?.format {
            Some(format) => Ok(Image::new(format, [0, 1, 1])),
            None => Err(self
                .words
                .error("an image needs a format, a scalar or a vector")),
        }
    }

    /// Reads a number of levels, samples or layers, and returns whether one came next.
    fn image_count(&mut self, image: &mut Image) -> Result<bool> {
        let count = match self.words.peek() {
            Some("MIP_LEVELS") => &mut image.levels,
            Some("SAMPLES") => &mut image.samples,
            Some("ARRAY_LAYERS") => &mut image.layers,
            _ => return Ok(false),
        };
        self.words.word();
        *count = self.words.count("a number above 0")?;
        Ok(true)
    }

    /// Reads an `IMAGE`'s dimensionality, sizes and counts, which come in any order.
    fn image_shape(&mut self, start: &Span, image: &mut Image) -> Result<()> {
        let mut dimensions = None;
        let mut is_given = [false; 3];
        while let Some(word) = self.words.peek() {
            if word.starts_with("DIM_") {
                dimensions =
                    Some(
                        self.words
                            .one_of(&[("DIM_1D", 1), ("DIM_2D", 2), ("DIM_3D", 3)])?,
                    );
            } else if let Some(axis) = AXES.iter().position(|&name| name == word) {
                self.words.word();
                image.extent[axis] = self.words.count("a number above 0")?;
                is_given[axis] = true;
            } else if !self.image_count(image)? {
                break;
            }
        }
        let dimensions =
            dimensions.unwrap_or(1 + usize::from(is_given[1]) + usize::from(is_given[2]));
        let lacks_a_size = is_given[..dimensions].contains(&false);
        let has_a_further_size = image.extent[dimensions..].iter().any(|&length| length > 1);
        if lacks_a_size || has_a_further_size {
            let sizes = match dimensions {
                1 => "a `WIDTH`",
                2 => "a `WIDTH` and a `HEIGHT`",
                _ => "a `WIDTH`, a `HEIGHT` and a `DEPTH`",
            };
            let message = format!("a {dimensions}D image has {sizes}");
            return Err(self.words.error_at(self.words.since(start), message));
        }
        Ok(())
    }

    pub(super) fn check_image(&self, image: &Image, start: &Span) -> Result<()> {
        image.check().map_err(|error| {
            let message = format!("an image of {}", error.message);
            self.words.error_at(self.words.since(start), message)
        })
    }

    pub(super) fn format(&mut self) -> Result<Format> {
        self.words
            .read("a format such as `R8G8B8A8_UNORM`", Format::from_name)
    }

    pub(super) fn sampler(&mut self) -> Result<()> {
        let name = self.samplers.read_new_name(&mut self.words)?;
        let words = &mut self.words;
        let mut sampler = Sampler {
            max_lod: 1.0,
            ..Sampler::default()
        };
        while let Some(keyword) = words.word() {
            let modes = &mut sampler.modes;
            match keyword {
                "MAG_FILTER" => modes.mag_filter = state::choice(words, "")?,
                "MIN_FILTER" => modes.min_filter = state::choice(words, "")?,
                "MIPMAP_MODE" => modes.mip_filter = state::choice(words, "")?,
                "ADDRESS_MODE_U" => modes.address[0] = state::choice(words, "")?,
                "ADDRESS_MODE_V" => modes.address[1] = state::choice(words, "")?,
                "ADDRESS_MODE_W" => modes.address[2] = state::choice(words, "")?,
                "BORDER_COLOR" => sampler.border = words.one_of(BORDERS)?,
                "MIN_LOD" => sampler.min_lod = words.float("a level")?,
                "MAX_LOD" => sampler.max_lod = words.float("a level")?,
                "LOD_BIAS" => sampler.lod_bias = words.float("a bias")?,
                "NORMALIZED_COORDS" => modes.unnormalized = false,
                "UNNORMALIZED_COORDS" => modes.unnormalized = true,
                // The instruction decides whether there is a comparison.
                "COMPARE" => drop(state::switch(words)?),
                "COMPARE_OP" => modes.compare = state::choice(words, "")?,
                _ => {
                    let expected = "a sampler's setting, such as `MAG_FILTER` or `ADDRESS_MODE_U`";
                    return Err(words.unexpected(expected));
                }
            }
        }
        if sampler.modes.unnormalized {
            sampler.min_lod = 0.0;
            sampler.max_lod = 0.0;
        }
        if sampler.min_lod > sampler.max_lod {
            return Err(words.error("a sampler's `MIN_LOD` must not be over its `MAX_LOD`"));
        }
        self.samplers.define(name, sampler);
        Ok(())
    }
}
