//! Accesses to one texel by integer coordinates: fetches, reads, writes, and pointers for atomics.

use spirula_binary::{Id, Result, view};
use spirula_lanes::operands::{TexelAxes, TexelOutOfBounds};
use spirula_lanes::{Access, Event, ImageRecord, Sink, Space, StmtKind, Value, lane};
use spirula_spec::{Decoration, Dim, ImageOperands, Op};

use super::Level;
use super::handle::{Handle, Image};
use super::operands::{Coordinates, ImageOperand, ImageShape, NO_OPTIONAL_OPERANDS, Optional};
use super::texel::{self, TexelAddress};
use crate::access::Qualifiers;
use crate::host_data::field;
use crate::{Lowered, Lowering};

/// A texel by its integer coordinates.
#[derive(Clone, Copy)]
struct TexelCoordinates {
    column: Value,
    row: Value,
    /// The slice of an image with depth, or else the layer.
    slice: Value,
    /// `None` stands for the first level, which takes less code.
    level: Option<Value>,
    sample: Value,
}

/// A texel by its place in the image's allocation.
struct LocatedTexel {
    index: Value,
    /// Whether the image has such a texel.
    exists: Value,
}

impl Lowering<'_> {
    fn texel_coordinates(
        &mut self,
        shape: ImageShape,
        coordinate: Id,
        optional: Optional<'_>,
    ) -> Result<TexelCoordinates> {
        let count = shape.axes + usize::from(shape.is_layered());
        let given = self.coordinates(coordinate, count, Coordinates::Integers)?;
        let offsets = match (shape.dim, self.pixel()) {
            (Dim::SubpassData, Some(pixel)) => pixel.into(),
            (Dim::SubpassData, None) => {
                return Err(self.invalid("reads an attachment outside a fragment shader"));
            }
            _ => self.offsets(optional, shape.axes)?,
        };
        let zero = self.builder.word(0);
        let mut place = [zero; 3];
        for axis in 0..shape.axes {
            place[axis] = lane!(self.builder, Add({ given[axis] }, { offsets[axis] }));
        }
        let [column, row, slice] = place;
        let layer = given.get(shape.axes).copied();
        let level = self.scalar_parameter(optional, ImageOperands::Lod, Coordinates::Integers)?;
        let sample =
            self.scalar_parameter(optional, ImageOperands::Sample, Coordinates::Integers)?;
        Ok(TexelCoordinates {
            column,
            row,
            slice: layer.unwrap_or(slice),
            level: level.filter(|&level| level != zero),
            sample: sample.unwrap_or(zero),
        })
    }

    /// Finds a texel. In a checked program, one that does not exist is reported.
    fn locate_texel(
        &mut self,
        image: Image,
        shape: ImageShape,
        at: TexelCoordinates,
    ) -> LocatedTexel {
        let Level {
            size: [width, height, depth],
            start,
        } = self.level(image, at.level);
        let layers = field!(self, image.record => ImageRecord.layers);
        let zero = self.builder.word(0);
        let texel = TexelAxes {
            column: at.column,
            row: at.row,
            slice: at.slice,
            level: at.level.unwrap_or(zero),
            sample: at.sample,
        };
        let extent = TexelAxes {
            column: width,
            row: height,
            slice: if shape.axes == 3 { depth } else { layers },
            level: field!(self, image.record => ImageRecord.levels),
            sample: field!(self, image.record => ImageRecord.samples),
        };

        let builder = &mut self.builder;
        let mut exists = lane!(builder, ULt({ texel.column }, width));
        for (coordinate, count) in [
            (texel.row, extent.row),
            (texel.slice, extent.slice),
            (texel.level, extent.level),
            (texel.sample, extent.sample),
        ] {
            // An image that has a column also has a first row, slice, level and sample.
            if coordinate != zero {
                exists = lane!(builder, And(exists, ULt(coordinate, count)));
            }
        }
        if self.options.checked {
            let event = Event::TexelOutOfBounds {
                axes: shape.axes as u8,
                layered: shape.is_layered(),
            };
            let operands = TexelOutOfBounds {
                condition: lane!(builder, Not(exists)),
                allocation: image.handle.allocation,
                texel,
                extent,
            };
            builder.effect(StmtKind::Event(event), &operands.values());
        }
        let plane = lane!(
            builder,
            Add(Mul({ at.slice }, { extent.sample }), { at.sample })
        );
        let row = lane!(builder, Add(Mul(plane, height), { at.row }));
        let row_start = lane!(builder, Add(Mul(row, width), start));
        LocatedTexel {
            index: lane!(builder, Add(row_start, { at.column })),
            exists,
        }
    }

    /// Whether a handle may be from a variable that is declared coherent or volatile.
    fn may_be_coherent(&self, handle: Handle) -> bool {
        let regions = self.builder.program().regions();
        let variables = self.regions_of(handle);
        let mut variables = variables.filter_map(|region| regions[region as usize].variable);
        variables.any(|variable| {
            self.module.has_decoration(variable, Decoration::Coherent)
                || self.module.has_decoration(variable, Decoration::Volatile)
        })
    }

    /// How a storage image's texels take part in the memory model.
    fn storage_access(&self, image: Image, optional: Optional<'_>) -> Result<Access> {
        let available = optional.of(ImageOperands::MakeTexelAvailable);
        let scope = match available.or(optional.of(ImageOperands::MakeTexelVisible)) {
            Some(&[word, ..]) => Some(self.scope(self.id(word)?)?),
            _ => None,
        };
        let qualifiers = Qualifiers {
            volatile: optional.value.contains(ImageOperands::VolatileTexel),
            non_private: optional.value.contains(ImageOperands::NonPrivateTexel),
            scope,
            aligned: None,
        };
        let coherent = self.may_be_coherent(image.handle);
        Ok(Access {
            is_texel: true,
            observed: self.options.checked,
            ..self.qualified(Space::Buffer, coherent, qualifiers)
        })
    }

    /// `OpImageFetch` or `OpImageRead`.
    pub(super) fn read_texel(&mut self, op: Op) -> Result<Vec<Value>> {
        let ImageOperand { shape, image, .. } = self.image_operand()?;
        let optional = self.optional(2);
        let coordinates = self.texel_coordinates(shape, self.argument(1)?, optional)?;
        let widths = self.widths(self.result_type()?)?;
        let LocatedTexel { index, exists } = self.locate_texel(image, shape, coordinates);
        let access = if op == Op::ImageFetch || shape.dim == Dim::SubpassData {
            Access::plain(Space::Constant)
        } else {
            self.storage_access(image, optional)?
        };
        let address = TexelAddress {
            access,
            allocation: image.handle.allocation,
            index,
            guard: exists,
        };
        Ok(self.with_decoder(image, &widths, |lowering, decoder| {
            let unscaled = lowering.read_unscaled(decoder, address);
            let components = decoder.scaled(&mut lowering.builder, unscaled);
            decoder.swizzled(&mut lowering.builder, components, &widths)
        }))
    }

    /// `OpImageWrite`.
    pub(super) fn write_texel(&mut self) -> Result<Vec<Value>> {
        let ImageOperand { shape, image, .. } = self.image_operand()?;
        let optional = self.optional(3);
        let data = self.argument(2)?;
        let coordinates = self.texel_coordinates(shape, self.argument(1)?, optional)?;
        let leaves = self.leaves(data)?;
        let LocatedTexel { index, exists } = self.locate_texel(image, shape, coordinates);
        let access = self.storage_access(image, optional)?;
        let guard = self.unless_helper(exists);
        self.mark_written(image.handle);
        Ok(self.with_texture(image, &[], |lowering, texture| {
            let texel = texture.texel();
            let ty = texel::component_type(texel);
            let color = std::array::from_fn(|n| {
                texel.channels[n]?;
                let given = leaves.get(n).copied();
                let leaf = given.unwrap_or_else(|| lowering.undefined(ty.width));
                lowering.demand(leaf, Sink::Image);
                Some(texel::fit(&mut lowering.builder, leaf, ty.kind, ty.width))
            });
            let fields = texel::encode_all(&mut lowering.builder, texel, color);
            let address = TexelAddress {
                access: Access {
                    scale: texel.bytes,
                    ..access
                },
                allocation: image.handle.allocation,
                index,
                guard,
            };
            texel::store(&mut lowering.builder, texel, address, &fields, &[]);
            Vec::new()
        }))
    }

    /// Notes that each image that a handle may be is written.
    fn mark_written(&mut self, handle: Handle) {
        for region in self.regions_of(handle) {
            let layout = &self.builder.program().regions()[region as usize].layout;
            if layout
                .as_ref()
                .is_some_and(|layout| self.is_opaque(layout.ty))
            {
                self.builder.region_mut(region).written = true;
            }
        }
    }

    /// `OpImageTexelPointer`.
    pub(super) fn texel_pointer(&mut self) -> Result<Lowered> {
        let inst: view::ImageTexelPointer = self.view()?;
        let variable = self.pointer(inst.image)?;
        let image = self.image_of(Handle {
            allocation: variable.allocation,
            region: variable.region,
        });
        let shape = self.image_shape(variable.layout.ty)?;
        let mut coordinates =
            self.texel_coordinates(shape, inst.coordinate, NO_OPTIONAL_OPERANDS)?;
        coordinates.sample = self.coordinates(inst.sample, 1, Coordinates::Integers)?[0];
        let LocatedTexel { index, exists } = self.locate_texel(image, shape, coordinates);
        let pointee = self.module.pointee(inst.result_type);
        let layout = self.layouts.of(pointee.ok_or_else(|| self.ill_formed())?)?;
        Ok(variable.texel(layout, index, exists).into())
    }
}
