//! Reads, writes and queries of images as OpenCL C's functions, and literal samplers.

use spirula_spec::{Dim, ImageOperands};

use super::builtin::Argument;
use super::prelude::*;
use crate::builtin::{Class, EXTENTS, LAYERS, SAMPLER, TEXELS};

impl Translator<'_> {
    pub fn sampler(&self, inst: Inst<'_>) -> Result<Val> {
        let &[addressing, is_normalised, filter] = inst.arguments() else {
            return Err(refusal(inst.op()));
        };
        // OpenCL C's `CLK_` flags: normalised coordinates in bit 0, the addressing mode in bits 1 to 3,
        // and the filter as bit 4 or 5.
        let bits = self.number(
            I32,
            (addressing << 1 | is_normalised & 1 | 16 << (filter & 1)).into(),
        );
        self.call(
            SAMPLER,
            self.ty(inst.result_type())?,
            &[self.argument(bits, Class::Signed)],
            "",
        )
    }

    /// The value of an instruction on an image, if one of OpenCL C's functions says the same.
    pub fn image_call(&self, inst: Inst<'_>) -> Result<Option<Val>> {
        let ty = self.ty(inst.result_type())?;
        let parts = |word| {
            Some(
                self.module
                    .def_inst(Id::new(word)?)
                    .filter(|inst| inst.op() == Op::SampledImage)?
                    .arguments(),
            )
        };
        match (inst.op(), inst.arguments()) {
            (Op::ImageSampleExplicitLod, &[sampled, at, ref rest @ ..]) => match parts(sampled) {
                Some(&[image, sampler]) => self.texel(&[image, sampler, at], None, rest, ty),
                _ => Ok(None),
            },
            (Op::Image, &[sampled]) => parts(sampled)
                .and_then(<[u32]>::first)
                .map(|&image| self.value(image))
                .transpose(),
            (Op::ImageRead, &[image, at, ref rest @ ..]) => {
                self.texel(&[image, at], None, rest, ty)
            }
            (Op::ImageWrite, &[image, at, texel, ref rest @ ..]) => {
                self.texel(&[image, at], Some(self.value(texel)?), rest, ty)
            }
            (Op::ImageQuerySize, &[image]) => self.extents(self.value(image)?, ty),
            (Op::ImageQuerySizeLod, &[image, level]) if self.bits(level) == Some(0) => {
                self.extents(self.value(image)?, ty)
            }
            _ => Ok(None),
        }
    }

    /// Reads a texel, or writes `written`. `first` are the image, any sampler and the coordinates.
    fn texel(
        &self,
        first: &[u32],
        written: Option<Val>,
        operands: &[u32],
        ty: Ty,
    ) -> Result<Option<Val>> {
        let (mask, rest) = operands
            .split_first()
            .map_or((0, operands), |(&mask, rest)| (mask, rest));
        let plain = ImageOperands::Lod | ImageOperands::Grad | ImageOperands::Sample;
        let known = plain
            | ImageOperands::SignExtend
            | ImageOperands::ZeroExtend
            | ImageOperands::Nontemporal;
        let mask = ImageOperands(mask);
        let texel = written.as_ref().map_or(ty, |texel| texel.ty);
        let class = if self.types.is_float(texel) {
            Class::Float
        } else {
            Class::signed_if(!mask.contains(ImageOperands::ZeroExtend))
        };
        let Some(suffix) = TEXELS
            .name((class, self.types.bits(texel)))
            .filter(|_| known.contains(mask))
        else {
            return Ok(None);
        };
        // The functions with no level mean the first.
        let rest = if mask.contains(ImageOperands::Lod)
            && matches!(rest, &[level] if self.bits(level) == Some(0))
        {
            &[]
        } else {
            rest
        };
        let values = first
            .iter()
            .chain(rest)
            .map(|&word| Ok(self.argument(self.value(word)?, Class::Signed)));
        let mut arguments = values.collect::<Result<Vec<Argument>>>()?;
        let image = self.types.get(arguments[0].value.ty);
        // An image's literals start with `Dim` and `Depth`.
        let is_depth = matches!(image, Type::Handle(_, _, literals) if literals.get(1) == Some(&1));
        let count = self.types.count(texel);
        let given = self
            .types
            .vector(self.types.scalar(texel), if is_depth { 1 } else { 4 });
        if texel != given && (written.is_some() || count != 4) {
            return Ok(None);
        }
        let verb = if written.is_some() { "write" } else { "read" };
        arguments.extend(written.map(|texel| self.argument(texel, class)));
        let value = self.call(
            &format!("{verb}_image{suffix}"),
            if ty == VOID { VOID } else { given },
            &arguments,
            "",
        )?;
        if mask.contains(ImageOperands::Nontemporal) {
            self.attach("spirv.nontemporal", &self.tuple(["i32 1"]));
        }
        Ok(Some(if texel == given {
            value
        } else {
            self.construct(ty, &[value])
        }))
    }

    fn extents(&self, image: Val, ty: Ty) -> Result<Option<Val>> {
        let Type::Handle(_, _, literals) = self.types.get(image.ty) else {
            return Ok(None);
        };
        let Some(&[dim @ (0..=2 | 5), _, layers]) = literals.first_chunk() else {
            return Ok(None);
        };
        let axis_count = if Dim(dim) == Dim::Buffer {
            1
        } else {
            dim as usize + 1
        };
        let axes = EXTENTS[..axis_count].iter().map(|&name| (name, I32));
        let queries = axes.chain((layers != 0).then_some((LAYERS, self.size)));
        let image = [self.argument(image, Class::Signed)];
        let query = |(name, given)| {
            Ok(self.resize(&self.call(name, given, &image, "")?, self.types.scalar(ty)))
        };
        Ok(Some(self.construct(
            ty,
            &queries.map(query).collect::<Result<Vec<_>>>()?,
        )))
    }
}
