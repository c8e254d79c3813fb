//! OpenCL C's functions on images, and its literal samplers.

use spirula_spec::{Dim, ImageOperands};

use super::builtin::Call;
use super::prelude::*;
use crate::builtin::{Class, EXTENTS, LAYERS, SAMPLER, TEXELS};

pub fn is_function(name: &str) -> bool {
    let texel = name
        .strip_prefix("read_image")
        .or(name.strip_prefix("write_image"));
    texel.is_some_and(|it| TEXELS.get(it).is_some())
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

    pub fn sampler(&self, bits: u32) -> Val {
        self.constant(
            Op::ConstantSampler,
            self.types.handle(Op::TypeSampler),
            (bits >> 1 & 7, bits & 1, bits >> 5 & 1),
        )
    }

    pub fn image_call(&self, call: &Call<'_>) -> Option<Val> {
        let (&first, rest) = call.arguments.split_first()?;
        if call.name == SAMPLER {
            return Some(self.sampler(first.bits? as u32));
        }
        let Type::Handle(Op::TypeImage, _, literals) = self.types.get(first.ty) else {
            return None;
        };
        let &[dim, _, layers, samples] = literals.first_chunk()?;
        let Some((verb, texel)) = call
            .name
            .split_once("_image")
            .filter(|parts| parts.0 != "get")
        else {
            return Some(self.extent(call, first, Dim(dim), layers, samples != 0));
        };
        // Only an operand tells `read_imagei` from `read_imageui`.
        let extension = match TEXELS.get(texel)?.0 {
            Class::Signed if self.raise(4) => ImageOperands::SignExtend,
            Class::Unsigned if self.raise(4) => ImageOperands::ZeroExtend,
            _ => ImageOperands(0),
        };
        let operands = |kind: ImageOperands, values: &[Val]| {
            let kind = if values.is_empty() {
                extension
            } else {
                kind | extension
            };
            (kind.0 != 0).then(|| (kind, values.to_vec()))
        };
        let selector = if samples != 0 {
            ImageOperands::Sample
        } else {
            ImageOperands::Lod
        };
        if samples == 0 && matches!((verb, rest), ("write", [_, _, _])) {
            self.need(Capability::ImageMipmap);
        }
        Some(match (verb, rest) {
            ("write", [at, more @ .., texel]) => {
                self.effect(
                    Op::ImageWrite,
                    (first, *at, *texel, operands(selector, more)),
                );
                *texel
            }
            ("read", [sampler, at, more @ ..]) if self.types.bits(sampler.ty) == 0 => {
                let level = [self.null(F32)];
                let kind = if more.len() == 2 {
                    ImageOperands::Grad
                } else {
                    ImageOperands::Lod
                };
                let ty = self.types.vector(self.types.scalar(call.ty), 4);
                let more = if more.is_empty() { &level } else { more };
                let texel = self.op(
                    Op::ImageSampleExplicitLod,
                    ty,
                    (
                        self.sampled_image(first, *sampler),
                        *at,
                        operands(kind, more),
                    ),
                );
                if ty == call.ty {
                    texel
                } else {
                    self.extract(texel, 0)
                }
            }
            ("read", [at, more @ ..]) => self.op(
                Op::ImageRead,
                call.ty,
                (first, *at, operands(selector, more)),
            ),
            _ => return None,
        })
    }

    fn extent(&self, call: &Call<'_>, image: Val, dim: Dim, layers: u32, has_samples: bool) -> Val {
        let axes = if dim == Dim::Buffer {
            1
        } else {
            dim.0.min(2) + 1
        };
        let ty = self.types.vector(I32, axes + layers.min(1));
        let sizes = match dim == Dim::Buffer || has_samples {
            true => self.op(Op::ImageQuerySize, ty, image),
            false => self.op(Op::ImageQuerySizeLod, ty, (image, self.null(I32))),
        };
        let along = |axis| {
            if ty == I32 {
                sizes
            } else {
                self.extract(sizes, axis)
            }
        };
        match EXTENTS.iter().position(|&name| name == call.name) {
            Some(axis) => along(axis as u32),
            None if call.name == LAYERS => self.resize(along(axes), call.ty, false),
            None => {
                let part = |axis| {
                    if axis < axes {
                        along(axis)
                    } else {
                        self.null(I32)
                    }
                };
                self.composite(
                    call.ty,
                    &Vec::from_iter((0..self.types.count(call.ty).min(4)).map(part)),
                )
            }
        }
    }
}
