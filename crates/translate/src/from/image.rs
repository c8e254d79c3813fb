//! OpenCL C's functions on images, and its literal samplers.

use spirula_spec::{Dim, ImageOperands};

use super::builtin::Call;
use super::prelude::*;
use crate::builtin::{Class, EXTENTS, LAYERS, SAMPLER, TEXELS};

/// An image argument, with what its type says of its shape.
struct Image {
    value: Val,
    dim: Dim,
    is_arrayed: bool,
    is_multisampled: bool,
}

/// Whether this module translates the built-in function `name`.
pub fn is_function(name: &str) -> bool {
    let texel = name
        .strip_prefix("read_image")
        .or(name.strip_prefix("write_image"));
    texel.is_some_and(|suffix| TEXELS.get(suffix).is_some())
        || EXTENTS.contains(&name)
        || [LAYERS, SAMPLER, "get_image_dim"].contains(&name)
}

/// The type of an image with its sampler.
pub fn sampled(types: &Types, image: Ty) -> Ty {
    match types.get(image) {
        Type::Handle(_, texel, literals) => {
            types.intern(Type::Handle(Op::TypeSampledImage, texel, literals))
        }
        _ => image,
    }
}

impl Translator<'_> {
    pub fn sampled_image(&self, image: Val, sampler: Val) -> Val {
        self.op(
            Op::SampledImage,
            sampled(self.types, image.ty),
            (image, sampler),
        )
    }

    /// The constant sampler for OpenCL C's bits, which [`SAMPLER`] describes.
    pub fn sampler(&self, bits: u32) -> Val {
        let addressing = bits >> 1 & 7;
        let is_normalised = bits & 1;
        let filter = bits >> 5 & 1;
        let ty = self.types.handle(Op::TypeSampler);
        self.constant(Op::ConstantSampler, ty, (addressing, is_normalised, filter))
    }

    pub fn image_call(&self, call: &Call<'_>) -> Option<Val> {
        let (&first, rest) = call.arguments.split_first()?;
        if call.name == SAMPLER {
            return Some(self.sampler(first.bits? as u32));
        }
        let Type::Handle(Op::TypeImage, _, literals) = self.types.get(first.ty) else {
            return None;
        };
        let &[dim, _depth, arrayed, multisampled] = literals.first_chunk()?;
        let image = Image {
            value: first,
            dim: Dim(dim),
            is_arrayed: arrayed != 0,
            is_multisampled: multisampled != 0,
        };
        match call.name.split_once("_image") {
            None | Some(("get", _)) => Some(self.extent(call, &image)),
            Some((verb, suffix)) => {
                let (class, _) = TEXELS.get(suffix)?;
                self.texel_access(verb, &image, rest, class, call.ty)
            }
        }
    }

    /// Reads or writes a texel whose components are of `class`. `arguments` follow the image.
    fn texel_access(
        &self,
        verb: &str,
        image: &Image,
        arguments: &[Val],
        class: Class,
        ty: Ty,
    ) -> Option<Val> {
        // Only an operand tells `read_imagei` from `read_imageui`.
        let extension = match class {
            Class::Signed if self.raise(4) => ImageOperands::SignExtend,
            Class::Unsigned if self.raise(4) => ImageOperands::ZeroExtend,
            _ => ImageOperands(0),
        };
        let image_operands = |kind: ImageOperands, values: &[Val]| {
            let mask = if values.is_empty() {
                extension
            } else {
                kind | extension
            };
            (mask.0 != 0).then(|| (mask, values.to_vec()))
        };
        // Without a sampler, an argument after the coordinate chooses a sample or a level.
        let selector = if image.is_multisampled {
            ImageOperands::Sample
        } else {
            ImageOperands::Lod
        };
        match (verb, arguments) {
            ("write", [coordinate, extra @ .., texel]) => {
                if !image.is_multisampled && extra.len() == 1 {
                    self.need(Capability::ImageMipmap);
                }
                let extra = image_operands(selector, extra);
                self.effect(Op::ImageWrite, (image.value, *coordinate, *texel, extra));
                Some(*texel)
            }
            ("read", [sampler, coordinate, extra @ ..]) if self.types.bits(sampler.ty) == 0 => {
                let base_level = self.null(F32);
                let extra = match extra {
                    [] => image_operands(ImageOperands::Lod, &[base_level]),
                    [_, _] => image_operands(ImageOperands::Grad, extra),
                    _ => image_operands(ImageOperands::Lod, extra),
                };
                let texel_type = self.types.vector(self.types.scalar(ty), 4);
                let operands = (
                    self.sampled_image(image.value, *sampler),
                    *coordinate,
                    extra,
                );
                let texel = self.op(Op::ImageSampleExplicitLod, texel_type, operands);
                // A depth image gives a scalar.
                Some(if texel_type == ty {
                    texel
                } else {
                    self.extract(texel, 0)
                })
            }
            ("read", [coordinate, extra @ ..]) => {
                let extra = image_operands(selector, extra);
                Some(self.op(Op::ImageRead, ty, (image.value, *coordinate, extra)))
            }
            _ => None,
        }
    }

    /// A query of an image's size: along one axis, of its layers, or with `get_image_dim` whole.
    fn extent(&self, call: &Call<'_>, image: &Image) -> Val {
        let is_buffer = image.dim == Dim::Buffer;
        let axes = if is_buffer { 1 } else { image.dim.0.min(2) + 1 };
        let ty = self.types.vector(I32, axes + u32::from(image.is_arrayed));
        let sizes = if is_buffer || image.is_multisampled {
            self.op(Op::ImageQuerySize, ty, image.value)
        } else {
            self.op(Op::ImageQuerySizeLod, ty, (image.value, self.null(I32)))
        };
        let along = |axis| {
            if ty == I32 {
                sizes
            } else {
                self.extract(sizes, axis)
            }
        };
        if let Some(axis) = EXTENTS.iter().position(|&name| name == call.name) {
            return along(axis as u32);
        }
        if call.name == LAYERS {
            return self.resize(along(axes), call.ty);
        }
        let components: Vec<_> = (0..self.types.count(call.ty).min(4))
            .map(|axis| {
                if axis < axes {
                    along(axis)
                } else {
                    self.null(I32)
                }
            })
            .collect();
        self.composite(call.ty, &components)
    }
}
