//! A fragment shader's inputs.
//!
//! The rasteriser gives planes only for the weights of a primitive's vertices. Attributes are
//! weighed here, straight from the vertices as they were shaded, so that neither clipping nor
//! setting up a triangle has to touch them.

use std::mem::offset_of;

use spirula_binary::Result;
use spirula_ir::ScalarKind;
use spirula_ir::scalar::Width;
use spirula_lanes::{Backing, HostData, Value, Varying, lane};
use spirula_raster::Primitive;
use spirula_spec::{BuiltIn, GlslOp};

use super::InterfaceScalar;
use super::vertex::POSITION_WORDS;
use crate::Lowering;
use crate::host_data::field;
use crate::image::texel::{self, to_float};
use crate::integer::repack;

/// The word of a vertex that holds its clip coordinate w.
const W_WORD: u32 = POSITION_WORDS - 1;

/// One of a [`Primitive`]'s planes.
#[derive(Clone, Copy)]
pub(super) enum Plane {
    Depth,
    ReciprocalW,
    /// The weight of vertex 1 or vertex 2, divided by w.
    Weight(usize),
}

impl Plane {
    fn offset(self) -> usize {
        match self {
            Self::Depth => offset_of!(Primitive, depth),
            Self::ReciprocalW => offset_of!(Primitive, reciprocal),
            Self::Weight(vertex) => {
                offset_of!(Primitive, weights) + (vertex - 1) * size_of::<spirula_raster::Plane>()
            }
        }
    }
}

#[derive(Clone, Copy)]
enum Interpolation {
    Perspective,
    /// Linear over the picture.
    NoPerspective,
}

impl Lowering<'_> {
    /// A plane's value at a position in the pixel.
    pub(super) fn plane(&mut self, plane: Plane, position: [Value; 2]) -> Value {
        let primitive = self.shaded().primitive;
        let pixel = self.pixel().expect("a fragment shader is being lowered");
        let [x, y] = [0, 1].map(|axis| {
            let anchor = field!(self, primitive => Primitive.anchor[axis]);
            let pixels = lane!(self.builder, Sub({ pixel[axis] }, anchor));
            let pixels = to_float(&mut self.builder, pixels);
            lane!(self.builder, FAdd(pixels, { position[axis] }))
        });
        let [per_column, per_row, at_anchor] = [0, 1, 2].map(|word| {
            self.record_word(primitive, size_of::<Primitive>(), plane.offset() + 4 * word)
        });
        lane!(self.builder, Fma(x, per_column, Fma(y, per_row, at_anchor)))
    }

    /// A word of one of the primitive's vertices.
    fn vertex_word(&mut self, vertex: usize, word: u32) -> Value {
        let primitive = self.shaded().primitive;
        let first_word = field!(self, primitive => Primitive.vertices[vertex]);
        let start = self.record(HostData::Vertices, first_word);
        self.record_word(start, 4, 4 * word as usize)
    }

    /// Which of a vertex's words a varying is. The first use of one gives it the next word.
    fn word_of(&mut self, varying: Option<Varying>) -> u32 {
        let varyings = &mut self.builder.interface_mut().varyings;
        let known = varyings.iter().position(|&other| other == varying);
        let place = known.unwrap_or(varyings.len());
        if known.is_none() {
            varyings.push(varying);
        }
        POSITION_WORDS + place as u32
    }

    /// The weight of vertex 1 or vertex 2 at a position in the pixel.
    fn weight(&mut self, vertex: usize, position: [Value; 2], how: Interpolation) -> Value {
        let w = match how {
            Interpolation::Perspective => {
                let reciprocal = self.plane(Plane::ReciprocalW, position);
                lane!(self.builder, FDiv(1.0, reciprocal))
            }
            Interpolation::NoPerspective => self.vertex_word(vertex, W_WORD),
        };
        let over_w = self.plane(Plane::Weight(vertex), position);
        lane!(self.builder, FMul(over_w, w))
    }

    /// The pixel's centre, or the one sample that is shaded.
    fn centre(&mut self) -> [Value; 2] {
        match self.shaded().rasterised[..] {
            [only] => only.position,
            _ => [self.builder.float(Width::W32, 0.5); 2],
        }
    }

    /// The centre if the primitive covers all of the samples or none, and otherwise the first
    /// sample that it covers.
    fn centroid(&mut self) -> [Value; 2] {
        let centre = self.centre();
        let mut covers_all = self.builder.boolean(true);
        let mut first_covered = centre;
        for sample in self.shaded().rasterised.clone().into_iter().rev() {
            covers_all = lane!(self.builder, And(covers_all, { sample.covered }));
            for (first, own) in first_covered.iter_mut().zip(sample.position) {
                *first = self.builder.select(sample.covered, own, *first);
            }
        }
        [0, 1].map(|axis| {
            self.builder
                .select(covers_all, centre[axis], first_covered[axis])
        })
    }

    /// A scalar of an input, at a position in the pixel or else where its decorations say.
    pub(super) fn fragment_input(
        &mut self,
        scalar: InterfaceScalar,
        position: Option<[Value; 2]>,
    ) -> Result<Value> {
        let InterfaceScalar {
            ty, decorations, ..
        } = scalar;
        if let Some(built_in) = decorations.built_in
            && scalar.varying(0).is_none()
        {
            return self.fragment_built_in(built_in, scalar.word as usize);
        }
        let word = self.word_of(scalar.varying(0));
        let provoking = self.vertex_word(0, word);
        let value = match ty.width {
            Width::W64 => {
                let high_word = self.word_of(scalar.varying(1));
                let halves = [provoking, self.vertex_word(0, high_word)];
                return Ok(repack(&mut self.builder, &halves, Width::W64)[0]);
            }
            Width::Bool => return Ok(lane!(self.builder, Ne(provoking, 0))),
            _ if decorations.flat || ty.kind != ScalarKind::Float => provoking,
            _ => {
                let position = match position {
                    Some(position) => position,
                    None if decorations.centroid => self.centroid(),
                    None => self.centre(),
                };
                let how = if decorations.no_perspective {
                    Interpolation::NoPerspective
                } else {
                    Interpolation::Perspective
                };
                self.interpolate(word, position, how)
            }
        };
        Ok(texel::fit(&mut self.builder, value, ty.kind, ty.width))
    }

    /// The weighted mean of a float in the three vertices. It is exact where they all agree.
    fn interpolate(&mut self, word: u32, position: [Value; 2], how: Interpolation) -> Value {
        let first = self.vertex_word(0, word);
        let mut sum = first;
        for vertex in [1, 2] {
            let weight = self.weight(vertex, position, how);
            let own = self.vertex_word(vertex, word);
            sum = lane!(self.builder, Fma(weight, FSub(own, first), sum));
        }
        sum
    }

    fn fragment_built_in(&mut self, built_in: BuiltIn, component: usize) -> Result<Value> {
        let centre = self.centre();
        let primitive = self.shaded().primitive;
        Ok(match (built_in, component) {
            (BuiltIn::FragCoord, 0 | 1) => {
                let pixel = self.pixel().expect("a fragment shader is being lowered");
                let corner = to_float(&mut self.builder, pixel[component]);
                lane!(self.builder, FAdd(corner, { centre[component] }))
            }
            (BuiltIn::FragCoord, 2) => self.plane(Plane::Depth, centre),
            (BuiltIn::FragCoord, 3) => self.plane(Plane::ReciprocalW, centre),
            (BuiltIn::PointCoord, 0 | 1) => {
                self.weight(1 + component, centre, Interpolation::Perspective)
            }
            (BuiltIn::SamplePosition, 0 | 1) => centre[component],
            (BuiltIn::SampleId, 0) => self.shaded().rasterised[0].number,
            (BuiltIn::SampleMask, 0) => self.coverage_mask(),
            (BuiltIn::FrontFacing, 0) => {
                let back = field!(self, primitive => Primitive.back);
                lane!(self.builder, Eq(back, 0))
            }
            (BuiltIn::PrimitiveId, 0) => field!(self, primitive => Primitive.id),
            (BuiltIn::HelperInvocation, 0) => self.is_helper(),
            (BuiltIn::Layer | BuiltIn::ViewportIndex | BuiltIn::SampleMask, _) => {
                self.builder.word(0)
            }
            (_, 0) => {
                let what = format!("the built-in {built_in} in a fragment shader");
                return Err(self.unsupported(what));
            }
            _ => {
                let message = format!("the built-in {built_in} has only {component} components");
                return Err(self.current().error("invalid-built-in", message));
            }
        })
    }

    /// A bit for each of the invocation's samples that the primitive covers.
    fn coverage_mask(&mut self) -> Value {
        let mut mask = self.builder.word(0);
        for sample in self.shaded().rasterised.clone() {
            let bit = lane!(self.builder, Shl(1, { sample.number }));
            mask = lane!(self.builder, Or(mask, Select({ sample.covered }, bit, 0)));
        }
        mask
    }

    /// The instructions that interpolate an input elsewhere. They fill a copy of its variable, and
    /// read from that, so that the pointer may be to any part.
    pub(crate) fn interpolate_at(&mut self, op: GlslOp, words: &[u32]) -> Result<Vec<Value>> {
        let interpolant = self.id(words.first().copied().unwrap_or(0))?;
        let mut part = self.pointer(interpolant)?.as_ref().clone();
        let mut inputs = self.fragment.iter().flat_map(|fragment| &fragment.inputs);
        let Some(input) = inputs
            .find(|input| input.pointer.region == part.region)
            .cloned()
        else {
            return Err(
                self.invalid("interpolates something that is not a fragment shader's input")
            );
        };
        let position = match (op, &self.operands(&words[1..])?[..]) {
            (GlslOp::InterpolateAtCentroid, []) => self.centroid(),
            (GlslOp::InterpolateAtSample, [sample]) => {
                let number = self.builder.resize(sample[0], Width::W32);
                self.sample_position(number)
            }
            (GlslOp::InterpolateAtOffset, [offset]) if offset.len() == 2 => [0, 1].map(|axis| {
                let from_centre = texel::fit(
                    &mut self.builder,
                    offset[axis],
                    ScalarKind::Float,
                    Width::W32,
                );
                lane!(self.builder, FAdd(from_centre, 0.5))
            }),
            _ => return Err(self.ill_formed()),
        };
        let scalars = input.scalars.into_iter();
        let leaves = scalars.map(|scalar| self.fragment_input(scalar, Some(position)));
        let leaves = leaves.collect::<Result<Vec<_>>>()?;

        let mut whole = input.pointer;
        let copy = self.builder.new_region(Backing::Private(whole.layout.size));
        for pointer in [&mut whole, &mut part] {
            pointer.allocation = self.builder.word(copy);
            pointer.region = Some(copy);
        }
        self.store(&whole, &leaves, Default::default())?;
        self.load(&part, Default::default())
    }
}
