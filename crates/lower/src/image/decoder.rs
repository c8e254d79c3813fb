//! From an image's texels to the components that an instruction gives.
//!
//! A [`Decoder`] holds the facts about a format and a swizzle as lane values. In specialised code
//! they are constants, and every choice among them folds away. In general code they are read from
//! the descriptor's record. Sampling and fetching are written once, against those values, so the
//! two kinds of code do the same arithmetic and give the same bits.

use spirula_image::{Numeric, Swizzle};
use spirula_ir::ScalarKind;
use spirula_ir::scalar::Width;
use spirula_lanes::build::Builder;
use spirula_lanes::{Access, ImageRecord, Texture, Value, lane};

use super::general::GeneralFormat;
use super::handle::Image;
use super::texel::{self, TexelAddress};
use crate::Lowering;
use crate::host_data::field;

/// Where the channels of a texel are.
#[derive(Clone, Copy)]
pub(super) enum TexelLayout {
    Known(Texture),
    General(GeneralFormat),
}

/// What code needs to know of one kind of image.
#[derive(Clone, Copy)]
pub(super) struct Decoder {
    pub layout: TexelLayout,
    /// The width of a component.
    pub width: Width,
    /// Whether the image may have more than one level.
    pub has_levels: bool,
    /// The [`Numeric`] of its channels.
    pub numeric: Value,
    pub has_channel: [Value; 4],
    /// The [scale](texel::scale) of each channel, as a 32-bit float.
    pub scales: [Value; 4],
    /// The [`Swizzle`] of each component, which is never `Identity`.
    pub swizzle: [Value; 4],
}

/// Whether `numeric` is the number of one of `choices`.
pub(super) fn is_one_of(builder: &mut Builder, numeric: Value, choices: &[Numeric]) -> Value {
    let mut any = builder.boolean(false);
    for &choice in choices {
        any = lane!(builder, Or(any, Eq(numeric, { choice as u32 })));
    }
    any
}

impl Decoder {
    fn specialised(builder: &mut Builder, texture: Texture) -> Self {
        let texel = texture.texel();
        let channels = texel.channels;
        Self {
            layout: TexelLayout::Known(texture),
            width: texel::component_type(texel).width,
            has_levels: texture.has_levels,
            numeric: builder.word(texel.numeric() as u32),
            has_channel: channels.map(|channel| builder.boolean(channel.is_some())),
            scales: channels.map(|channel| builder.float(Width::W32, texel::scale(channel))),
            swizzle: texture.swizzle.map(|swizzle| builder.word(swizzle as u32)),
        }
    }

    /// Whether its components are integers, which cannot be filtered.
    pub fn is_integer(&self, builder: &mut Builder) -> Value {
        is_one_of(builder, self.numeric, &[Numeric::Uint, Numeric::Sint])
    }

    /// Divides [unscaled](texel::unscaled) components by their scales.
    pub fn scaled(&self, builder: &mut Builder, unscaled: [Value; 4]) -> [Value; 4] {
        std::array::from_fn(|n| {
            let component = unscaled[n];
            // A division by 1 would change the bits of some integers, and of some NaNs.
            let is_scaled = lane!(builder, FNe({ self.scales[n] }, 1.0));
            let scale = texel::fit(builder, self.scales[n], ScalarKind::Float, self.width);
            lane!(
                builder,
                Select(is_scaled, FDiv(component, scale), component)
            )
        })
    }

    /// A texel's components in the view's order, and at the widths of the instruction's result.
    pub fn swizzled(
        &self,
        builder: &mut Builder,
        components: [Value; 4],
        widths: &[Width],
    ) -> Vec<Value> {
        let [red, green, blue, alpha] = components;
        let is_integer = self.is_integer(builder);
        let float_one = builder.float(self.width, 1.0);
        let one = lane!(builder, Select(is_integer, 1, float_one));
        let zero = builder.constant(self.width, 0);
        let sources = [
            (Swizzle::One, one),
            (Swizzle::R, red),
            (Swizzle::G, green),
            (Swizzle::B, blue),
            (Swizzle::A, alpha),
        ];
        let component = |(&swizzle, &width): (&Value, &Width)| {
            let mut chosen = zero;
            for (choice, source) in sources {
                chosen = lane!(
                    builder,
                    Select(Eq(swizzle, { choice as u32 }), source, chosen)
                );
            }
            self.fit(builder, chosen, width)
        };
        self.swizzle.iter().zip(widths).map(component).collect()
    }

    /// A component at another width.
    fn fit(&self, builder: &mut Builder, component: Value, width: Width) -> Value {
        let mut fitted = texel::fit(builder, component, ScalarKind::Float, width);
        for (numeric, kind) in [
            (Numeric::Uint, ScalarKind::Unsigned),
            (Numeric::Sint, ScalarKind::Signed),
        ] {
            let applies = is_one_of(builder, self.numeric, &[numeric]);
            let as_integer = texel::fit(builder, component, kind, width);
            fitted = builder.select(applies, as_integer, fitted);
        }
        fitted
    }
}

/// A branch of the code for an image.
enum Case {
    Null,
    Specialised(Texture),
    General,
}

impl Lowering<'_> {
    /// What `body` gives with the decoder for the kind of image that `image` turns out to be. For
    /// a null descriptor, and with nothing bound, the result is zeros of these widths.
    pub(super) fn with_decoder(
        &mut self,
        image: Image,
        widths: &[Width],
        mut body: impl FnMut(&mut Self, &Decoder) -> Vec<Value>,
    ) -> Vec<Value> {
        let kinds = self.kinds_of(image.handle);
        let mut cases = Vec::new();
        if kinds.has_null {
            let width = field!(self, image.record => ImageRecord.extent[0]);
            cases.push((lane!(self.builder, Eq(width, 0)), Case::Null));
        }
        let code = field!(self, image.record => ImageRecord.texture);
        for texture in kinds.textures {
            let matches = lane!(self.builder, Eq(code, { texture.code() }));
            cases.push((matches, Case::Specialised(texture)));
        }
        let always = self.builder.boolean(true);
        if kinds.any_texture {
            cases.push((always, Case::General));
        } else if let Some((condition, _)) = cases.last_mut() {
            // The last kind needs no test, so an image of the only kind has no branch.
            *condition = always;
        }
        let zeros = widths.iter().map(|&width| self.builder.constant(width, 0));
        let zeros: Vec<Value> = zeros.collect();
        self.one_of(cases, &zeros, |lowering, case| {
            let decoder = match case {
                Case::Null => return zeros.clone(),
                Case::Specialised(texture) => Decoder::specialised(&mut lowering.builder, texture),
                Case::General => lowering.general_decoder(image.record),
            };
            body(lowering, &decoder)
        })
    }

    /// The same where `body` needs the format itself. That is only so for storage images and for
    /// a kernel's, which are never general.
    pub(super) fn with_texture(
        &mut self,
        image: Image,
        widths: &[Width],
        mut body: impl FnMut(&mut Self, Texture) -> Vec<Value>,
    ) -> Vec<Value> {
        self.with_decoder(image, widths, |lowering, decoder| match decoder.layout {
            TexelLayout::Known(texture) => body(lowering, texture),
            TexelLayout::General(_) => {
                let zeros = widths
                    .iter()
                    .map(|&width| lowering.builder.constant(width, 0));
                zeros.collect()
            }
        })
    }

    /// The [unscaled](texel::unscaled) components of the texel at an address. The scale of the
    /// address's access is ignored, and its index counts texels.
    pub(super) fn read_unscaled(&mut self, decoder: &Decoder, address: TexelAddress) -> [Value; 4] {
        match decoder.layout {
            TexelLayout::Known(texture) => {
                let texel = texture.texel();
                let access = Access {
                    scale: texel.bytes,
                    ..address.access
                };
                let address = TexelAddress { access, ..address };
                let pieces = texel::load(&mut self.builder, texel, address);
                texel::unscaled(&mut self.builder, texel, &pieces)
            }
            TexelLayout::General(format) => self.read_general(decoder, &format, address),
        }
    }
}
