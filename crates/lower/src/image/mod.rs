//! Image instructions: their operands, the queries, and accesses by integer coordinates.

mod channels;
mod cube;
mod filter;
mod handle;
mod sample;
pub(super) mod texel;

use spirula_binary::view::{self, WithParameters};
use spirula_binary::{Id, Result, TypeId};
use spirula_image::Swizzle;
use spirula_ir::scalar::Width;
use spirula_ir::{Scalar, ScalarKind};
use spirula_spec::{Decoration, Dim, ImageOperands, Op};

pub(super) use self::handle::Handle;
use super::memory::Qualifiers;
use super::{Leaves, Lowered, Lowering};
use spirula_lanes::{
    Access, Descriptor, Event, Fixture, Sink, Space, StmtKind, Texture, Value, lane,
};

/// How an image's type takes coordinates.
#[derive(Clone, Copy)]
struct Shape {
    dim: Dim,
    /// The axes of a level, which for a cube are those of a face.
    axes: usize,
    arrayed: bool,
}

/// An instruction's optional operands.
type Optional<'m> = WithParameters<'m, ImageOperands>;

/// One level of a view.
#[derive(Clone, Copy)]
struct Level {
    /// The width, height and depth.
    size: [Value; 3],
    /// Its first texel in the image.
    start: Value,
}

/// A texel by its integer coordinates.
struct Address {
    /// The column, the row, and the slice or the layer.
    at: [Value; 3],
    level: Option<Value>,
    sample: Option<Value>,
}

impl<'m> Lowering<'m> {
    pub(super) fn image(&mut self) -> Result<Lowered> {
        let op = self.current().op();
        Ok(match op {
            Op::SampledImage => {
                let image = self.handles(self.argument(0)?)?[0];
                let sampler = self.handles(self.argument(1)?)?[1];
                vec![self.opaque([image, sampler])]
            }
            Op::Image => return self.value(self.argument(0)?),
            Op::ImageTexelPointer => return self.texel_pointer(),
            Op::ImageFetch | Op::ImageRead => self.read_texel(op)?,
            Op::ImageWrite => self.write_texel()?,
            Op::ImageQuerySize
            | Op::ImageQuerySizeLod
            | Op::ImageQueryLevels
            | Op::ImageQuerySamples => self.query(op)?,
            Op::ImageQueryFormat | Op::ImageQueryOrder => self.query_channels(op)?,
            _ => self.sample(op)?,
        }
        .into())
    }

    fn image_shape(&self, ty: TypeId) -> Result<Shape> {
        let ty = self
            .module
            .def_view::<view::TypeSampledImage>(ty.id())
            .map_or(ty, |sampled| sampled.image_type);
        let image = self
            .module
            .def_view::<view::TypeImage>(ty.id())
            .ok_or_else(|| self.ill_formed())?;
        let axes = match image.dim {
            Dim::_1D | Dim::Buffer => 1,
            Dim::_2D | Dim::Rect | Dim::Cube | Dim::SubpassData => 2,
            Dim::_3D if image.arrayed == 0 => 3,
            dim => return Err(self.unsupported(format!("this image of the dimension {dim}"))),
        };
        Ok(Shape {
            dim: image.dim,
            axes,
            arrayed: image.arrayed != 0,
        })
    }

    /// The image that is the instruction's first operand, and its sampler.
    fn image_operand(&mut self) -> Result<(Shape, [Handle; 2])> {
        let id = self.argument(0)?;
        Ok((self.image_shape(self.type_of(id)?)?, self.handles(id)?))
    }

    /// In a checked program, reports a descriptor with no image. Allocation 0 stands for a bad index, which has been.
    fn require_image(&mut self, image: Handle) {
        if self.options.checked {
            let levels = field!(self, Descriptors, Descriptor[image.allocation].levels);
            let is_unbound = lane!(
                self.builder,
                And(Eq(levels, 0), Ne({ image.allocation }, 0))
            );
            self.builder.effect(
                StmtKind::Event(Event::UnboundImage),
                &[is_unbound, image.allocation],
            );
        }
    }

    /// The optional operands, whose mask has this index among the arguments.
    fn optional(&self, index: usize) -> Optional<'m> {
        let (&mask, parameters) = self
            .current()
            .arguments()
            .get(index..)
            .and_then(<[u32]>::split_first)
            .unwrap_or((&0, &[]));
        WithParameters {
            value: ImageOperands(mask),
            parameters,
        }
    }

    /// The first `count` scalars of a value that picks texels, as words: floats if `real`, and else integers.
    fn coordinates(&mut self, id: Id, count: usize, real: bool) -> Result<Vec<Value>> {
        let leaves: Leaves = self.leaves(id)?;
        let Scalar { kind, .. } = self.scalar_of(id)?;
        let leaves = leaves
            .get(..count)
            .ok_or_else(|| self.invalid("has too few coordinates for its image"))?;
        let word = |&leaf: &Value| {
            self.demand(leaf, Sink::Address);
            let word = texel::fit(&mut self.builder, leaf, kind, Width::W32);
            if real && kind != ScalarKind::Float {
                texel::real(&mut self.builder, word)
            } else {
                word
            }
        };
        Ok(leaves.iter().map(word).collect())
    }

    /// The same for the first parameter of an optional operand, if that is there.
    fn parameter(
        &mut self,
        optional: Optional<'_>,
        bit: ImageOperands,
        count: usize,
        real: bool,
    ) -> Result<Option<Vec<Value>>> {
        optional
            .of(bit)
            .and_then(<[u32]>::first)
            .map(|&word| self.coordinates(self.id(word)?, count, real))
            .transpose()
    }

    /// What is added to the texel coordinates along each axis.
    fn offsets(&mut self, optional: Optional<'_>, axes: usize) -> Result<Vec<Value>> {
        let constant = self.parameter(optional, ImageOperands::ConstOffset, axes, false)?;
        let any = constant.or(self.parameter(optional, ImageOperands::Offset, axes, false)?);
        Ok(any.unwrap_or_else(|| vec![self.builder.word(0); axes]))
    }

    /// A level, or the first. Past the last, its numbers mean nothing.
    fn level(&mut self, image: Handle, level: Option<Value>) -> Level {
        let size = [0, 1, 2].map(|axis| {
            let first = field!(self, Descriptors, Descriptor[image.allocation].extent, axis);
            level.map_or(first, |level| {
                lane!(self.builder, UMax(Shr(first, level), 1))
            })
        });
        let first = lane!(
            self.builder,
            Mul({ image.allocation }, { size_of::<Descriptor>() as u32 / 4 })
        );
        let word = level.map_or(first, |level| lane!(self.builder, Add(first, level)));
        Level {
            size,
            start: self.read_fixture(
                Fixture::Descriptors,
                word,
                4,
                std::mem::offset_of!(Descriptor, starts),
            ),
        }
    }

    fn address_of(
        &mut self,
        shape: Shape,
        coordinate: Id,
        optional: Optional<'_>,
    ) -> Result<Address> {
        let is_layered = shape.arrayed || shape.dim == Dim::Cube;
        let given = self.coordinates(coordinate, shape.axes + usize::from(is_layered), false)?;
        let offsets = match shape.dim {
            Dim::SubpassData => self
                .pixel()
                .ok_or_else(|| self.invalid("reads an attachment outside a fragment shader"))?
                .into(),
            _ => self.offsets(optional, shape.axes)?,
        };
        let mut at = [self.builder.word(0); 3];
        (0..shape.axes).for_each(|axis| {
            at[axis] = lane!(self.builder, Add({ given[axis] }, { offsets[axis] }))
        });
        at[2] = given.get(shape.axes).copied().unwrap_or(at[2]);
        let [level, sample] = [ImageOperands::Lod, ImageOperands::Sample]
            .map(|bit| self.parameter(optional, bit, 1, false));
        let level = level?
            .map(|it| it[0])
            .filter(|&level| self.builder.as_constant(level) != Some(0));
        Ok(Address {
            at,
            level,
            sample: sample?.map(|it| it[0]),
        })
    }

    /// A texel's index in its image, and whether it exists. In a checked program, one that does not is reported.
    fn locate_texel(
        &mut self,
        image: Handle,
        shape: Shape,
        Address { at, level, sample }: Address,
    ) -> (Value, Value) {
        let Level {
            size: [width, height, depth],
            start,
        } = self.level(image, level);
        let zero = self.builder.word(0);
        let layers = field!(self, Descriptors, Descriptor[image.allocation].layers);
        let levels = field!(self, Descriptors, Descriptor[image.allocation].levels);
        let samples = field!(self, Descriptors, Descriptor[image.allocation].samples);
        let all = [
            at[0],
            at[1],
            at[2],
            level.unwrap_or(zero),
            sample.unwrap_or(zero),
        ];
        let counts = [
            width,
            height,
            if shape.axes == 3 { depth } else { layers },
            levels,
            samples,
        ];
        // Only a null descriptor has no first row, layer, level or sample, and it has no columns either.
        let tested = Vec::from_iter((0..all.len()).filter(|&n| n == 0 || all[n] != zero));
        let inside = tested
            .into_iter()
            .fold(self.builder.boolean(true), |inside, n| {
                lane!(self.builder, And(inside, ULt({ all[n] }, { counts[n] })))
            });
        if self.options.checked {
            let event = Event::TexelOutOfBounds {
                axes: shape.axes as u8,
                layered: shape.arrayed || shape.dim == Dim::Cube,
            };
            let args = [
                &[lane!(self.builder, Not(inside)), image.allocation],
                &all[..],
                &counts,
            ]
            .concat();
            self.builder.effect(StmtKind::Event(event), &args);
        }
        let plane = lane!(self.builder, Add(Mul({ at[2] }, samples), { all[4] }));
        (
            lane!(
                self.builder,
                Add(
                    Add(Mul(Add(Mul(plane, height), { at[1] }), width), start),
                    { at[0] }
                )
            ),
            inside,
        )
    }

    fn any_region_is(&self, image: Handle, decorations: [Decoration; 2]) -> bool {
        let mut variables = self.builder.program().regions()[self.regions_of(image)]
            .iter()
            .filter_map(|region| region.variable);
        variables.any(|variable| {
            decorations
                .iter()
                .any(|&it| self.module.has_decoration(variable, it))
        })
    }

    /// How a storage image's texels take part in the memory model.
    fn storage_access(&self, image: Handle, optional: Optional<'_>) -> Result<Access> {
        let scope = optional
            .of(ImageOperands::MakeTexelAvailable)
            .or(optional.of(ImageOperands::MakeTexelVisible));
        let qualifiers = Qualifiers {
            volatile: optional.value.contains(ImageOperands::VolatileTexel),
            non_private: optional.value.contains(ImageOperands::NonPrivateTexel),
            scope: scope
                .and_then(<[u32]>::first)
                .map(|&word| self.scope(self.id(word)?))
                .transpose()?,
            aligned: None,
        };
        let coherent = self.any_region_is(image, [Decoration::Coherent, Decoration::Volatile]);
        Ok(Access {
            is_texel: true,
            observed: self.options.checked,
            ..self.qualified(Space::Buffer, coherent, qualifiers)
        })
    }

    /// The components of a texel, in the view's order and at the widths of the instruction's result.
    fn presented(
        &mut self,
        texture: Texture,
        components: [Value; 4],
        widths: &[Width],
    ) -> Vec<Value> {
        let ty = texel::component_type(texture.texel());
        let component = |(n, (swizzle, &width)): (usize, (Swizzle, &Width))| {
            let value = match swizzle {
                Swizzle::Identity => components[n],
                Swizzle::Zero | Swizzle::One => {
                    texel::number(&mut self.builder, ty, (swizzle == Swizzle::One).into())
                }
                _ => components[swizzle as usize - Swizzle::R as usize],
            };
            texel::fit(&mut self.builder, value, ty.kind, width)
        };
        texture
            .swizzle
            .into_iter()
            .zip(widths)
            .enumerate()
            .map(component)
            .collect()
    }

    fn read_texel(&mut self, op: Op) -> Result<Vec<Value>> {
        let (shape, [image, _]) = self.image_operand()?;
        let optional = self.optional(2);
        let address = self.address_of(shape, self.argument(1)?, optional)?;
        let widths = self.widths(self.result_type()?)?;
        let (index, inside) = self.locate_texel(image, shape, address);
        let access = match op == Op::ImageFetch || shape.dim == Dim::SubpassData {
            true => Access::plain(Space::Constant),
            false => self.storage_access(image, optional)?,
        };
        Ok(self.by_texture(image, &widths, |this, texture| {
            let site = (
                Access {
                    scale: texture.texel().bytes,
                    ..access
                },
                [image.allocation, index, inside],
            );
            let components = texel::read(&mut this.builder, texture.texel(), site);
            this.presented(texture, components, &widths)
        }))
    }

    fn write_texel(&mut self) -> Result<Vec<Value>> {
        let (shape, [image, _]) = self.image_operand()?;
        let optional = self.optional(3);
        let data = self.argument(2)?;
        let address = self.address_of(shape, self.argument(1)?, optional)?;
        let leaves = self.leaves(data)?;
        let (index, inside) = self.locate_texel(image, shape, address);
        let access = self.storage_access(image, optional)?;
        let guard = self.unless_helper(inside);
        let regions = self.regions_of(image);
        for n in regions {
            let is_image = self.builder.program().regions()[n]
                .layout
                .as_ref()
                .is_some_and(|layout| self.is_opaque(layout.ty));
            self.builder.region_mut(n as u32).written |= is_image;
        }
        Ok(self.by_texture(image, &[], |this, texture| {
            let (texel, ty) = (texture.texel(), texel::component_type(texture.texel()));
            let color = [0, 1, 2, 3].map(|n| {
                let leaf = texel.channels[n].map(|_| {
                    leaves
                        .get(n)
                        .copied()
                        .unwrap_or_else(|| this.undefined(ty.width))
                })?;
                this.demand(leaf, Sink::Image);
                Some(texel::fit(&mut this.builder, leaf, ty.kind, ty.width))
            });
            let fields = texel::encode_all(&mut this.builder, texel, color);
            let access = Access {
                scale: texel.bytes,
                ..access
            };
            texel::store(
                &mut this.builder,
                texel,
                (access, [image.allocation, index, guard]),
                &fields,
                &[],
            );
            Vec::new()
        }))
    }

    fn texel_pointer(&mut self) -> Result<Lowered> {
        let view::ImageTexelPointer {
            result_type,
            image,
            coordinate,
            sample,
            ..
        } = self.view()?;
        let variable = self.pointer(image)?;
        let image = Handle {
            allocation: variable.allocation,
            region: variable.region,
        };
        let shape = self.image_shape(variable.layout.ty)?;
        let address = self.address_of(
            shape,
            coordinate,
            WithParameters {
                value: ImageOperands(0),
                parameters: &[],
            },
        )?;
        let sample = Some(self.coordinates(sample, 1, false)?[0]);
        let (index, inside) = self.locate_texel(image, shape, Address { sample, ..address });
        let layout = self.layouts.of(self
            .module
            .pointee(result_type)
            .ok_or_else(|| self.ill_formed())?)?;
        Ok(variable.texel(layout, index, inside).into())
    }

    fn query(&mut self, op: Op) -> Result<Vec<Value>> {
        let (shape, [image, _]) = self.image_operand()?;
        let (width, _) = self.result_shape()?;
        self.require_image(image);
        let levels = field!(self, Descriptors, Descriptor[image.allocation].levels);
        let level = (op == Op::ImageQuerySizeLod)
            .then(|| self.coordinates(self.argument(1)?, 1, false))
            .transpose()?;
        let mut words = match op {
            Op::ImageQueryLevels => vec![levels],
            Op::ImageQuerySamples => vec![field!(
                self,
                Descriptors,
                Descriptor[image.allocation].samples
            )],
            _ => {
                let size = self.level(image, level.as_ref().map(|it| it[0])).size;
                let layers = self.layers(image, shape);
                size.into_iter()
                    .take(shape.axes)
                    .chain(shape.arrayed.then_some(layers))
                    .collect()
            }
        };
        for word in &mut words {
            let why = "the image has no such level";
            let defined = level.iter().fold(*word, |word, it| {
                self.undefined_if(word, why, |builder| lane!(builder, ULe(levels, { it[0] })))
            });
            let answer = self.unless_null(image, defined);
            *word = self.builder.resize(answer, width);
        }
        Ok(words)
    }

    /// The 32-bit answer to a query, or zero for a null descriptor, which is an image with no columns.
    fn unless_null(&mut self, image: Handle, answer: Value) -> Value {
        let columns = self.level(image, None).size[0];
        let zero = self.builder.word(0);
        lane!(self.builder, Select(Eq(columns, 0), zero, answer))
    }

    /// How many layers a view has, or cubes.
    fn layers(&mut self, image: Handle, shape: Shape) -> Value {
        let layers = field!(self, Descriptors, Descriptor[image.allocation].layers);
        lane!(
            self.builder,
            UDiv(layers, {
                if shape.dim == Dim::Cube {
                    cube::FACES
                } else {
                    1
                }
            })
        )
    }
}
