//! Images and samplers.

use spirula_binary::Result;
use spirula_data::Value;
use spirula_image::{Format, Image, Sampler};

use super::Parser;
use super::buffer::Declared;
use crate::command::{Action, Data, Seen, Span};
use crate::element::Element;
use crate::state;

const BORDERS: &[(&str, [f32; 4])] = &[
    ("float_transparent_black", [0.0; 4]),
    ("int_transparent_black", [0.0; 4]),
    ("float_opaque_black", [0.0, 0.0, 0.0, 1.0]),
    ("int_opaque_black", [0.0, 0.0, 0.0, 1.0]),
    ("float_opaque_white", [1.0; 4]),
    ("int_opaque_white", [1.0; 4]),
];

impl<'t> Parser<'t> {
    /// The rest of an `IMAGE`, or of a `BUFFER` with a `FORMAT`, which has no size until it is attached or filled.
    pub(super) fn image(
        &mut self,
        start: &Span,
        name: &'t str,
        element: &Element,
        is_buffer: bool,
    ) -> Result<()> {
        let format = element.format.ok_or_else(|| {
            self.words
                .error("an image needs a format, a scalar or a vector")
        })?;
        let element = Element::texel(format).tight();
        let mut image = Image::new(format, [0, 1, 1]);
        let mut axes = None;
        let mut sized = [false; 3];
        loop {
            let axis = ["WIDTH", "HEIGHT", "DEPTH"]
                .iter()
                .position(|&word| self.words.peek() == Some(word));
            let number = match (self.words.peek(), axis) {
                (Some("MIP_LEVELS"), _) => &mut image.levels,
                (Some("SAMPLES"), _) => &mut image.samples,
                (Some("ARRAY_LAYERS"), _) => &mut image.layers,
                (Some(word), _) if word.starts_with("DIM_") && !is_buffer => {
                    axes =
                        Some(
                            self.words
                                .one_of(&[("DIM_1D", 1), ("DIM_2D", 2), ("DIM_3D", 3)])?,
                        );
                    continue;
                }
                (_, Some(axis)) if !is_buffer => {
                    sized[axis] = true;
                    &mut image.extent[axis]
                }
                _ => break,
            };
            self.words.word();
            *number = self.words.count("a number above 0")?;
        }
        let (size, data) = if is_buffer && self.words.eat("FILE") {
            self.words.eat("PNG");
            (
                0,
                Data::Png(format, self.words.name("a file's name")?.into()),
            )
        } else if is_buffer {
            (0, Data::Keep)
        } else {
            let axes = axes.unwrap_or(1 + usize::from(sized[1]) + usize::from(sized[2]));
            if sized[..axes].contains(&false)
                || image.extent[axes..].iter().any(|&length| length > 1)
            {
                let needed = [
                    "a `WIDTH`",
                    "a `WIDTH` and a `HEIGHT`",
                    "a `WIDTH`, a `HEIGHT` and a `DEPTH`",
                ][axes - 1];
                return Err(self.words.error_at(
                    self.words.since(start),
                    format!("a {axes}D image has {needed}"),
                ));
            }
            self.check_image(&image, start)?;
            let texels = image.bytes() / u64::from(format.bytes());
            let data = if self.words.peek().is_some() {
                self.contents(&element, texels)?
            } else {
                Data::Keep
            };
            // Zeros are there already, and an attachment may yet get another size.
            let is_zero = matches!(
                data,
                Data::Keep | Data::Series(_, Value::Int(0), Value::Int(0))
            );
            if is_zero {
                (0, Data::Keep)
            } else {
                (image.bytes(), data)
            }
        };
        let buffer = self.program.add_buffer(name, Some(image));
        self.program.push(
            self.words.since(start),
            Action::Write {
                buffer,
                offset: 0,
                size,
                data,
            },
        );
        self.buffers.items.insert(
            name,
            Declared {
                id: buffer,
                element,
            },
        );
        Ok(())
    }

    pub(super) fn check_image(&self, image: &Image, start: &Span) -> Result<()> {
        image.check().map_err(|error| {
            self.words.error_at(
                self.words.since(start),
                format!("an image of {}", error.message),
            )
        })
    }

    pub(super) fn format(&mut self) -> Result<Format> {
        self.words
            .read("a format such as `R8G8B8A8_UNORM`", Format::from_name)
    }

    /// What follows the slot and the first level, where an image is bound.
    pub(super) fn seen(&mut self) -> Result<Seen> {
        let mut seen = Seen::default();
        while self.words.peek().is_some() {
            match self.choose(&[
                "MIP_LEVELS",
                "BASE_LAYER",
                "ARRAY_LAYERS",
                "FORMAT",
                "ASPECT",
                "SWIZZLE",
                "NULL",
            ])? {
                "MIP_LEVELS" => seen.levels = Some(self.words.count("a number above 0")?),
                "BASE_LAYER" => seen.base_layer = self.words.number("a layer")?,
                "ARRAY_LAYERS" => seen.layers = Some(self.words.count("a number above 0")?),
                "FORMAT" => seen.format = Some(self.format()?),
                "ASPECT" => seen.aspect = Some(state::choice(&mut self.words, "")?),
                "NULL" => seen.null = Some(self.format()?),
                _ => {
                    for source in &mut seen.swizzle {
                        *source = state::choice(&mut self.words, "")?;
                    }
                }
            }
        }
        Ok(seen)
    }

    pub(super) fn sampler(&mut self) -> Result<()> {
        let name = self.samplers.fresh(&mut self.words)?;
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
                "NORMALIZED_COORDS" | "UNNORMALIZED_COORDS" => {
                    modes.unnormalized = keyword.starts_with('U')
                }
                // The instruction decides whether there is a comparison.
                "COMPARE" => drop(state::switch(words)?),
                "COMPARE_OP" => modes.compare = state::choice(words, "")?,
                _ => {
                    return Err(words.unexpected(
                        "a sampler's setting, such as `MAG_FILTER` or `ADDRESS_MODE_U`",
                    ));
                }
            }
        }
        if sampler.modes.unnormalized {
            (sampler.min_lod, sampler.max_lod) = (0.0, 0.0);
        }
        if sampler.min_lod > sampler.max_lod {
            return Err(words.error("a sampler's `MIN_LOD` must not be over its `MAX_LOD`"));
        }
        self.samplers.items.insert(name, sampler);
        Ok(())
    }
}
