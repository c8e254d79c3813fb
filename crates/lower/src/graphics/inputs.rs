//! A fragment shader's inputs.
//!
//! The rasteriser gives planes only for the weights of a primitive's vertices. Attributes are weighed here, straight from
//! the vertices as they were shaded, so that neither clipping nor setting up a triangle has to touch them.

use spirula_binary::Result;
use spirula_ir::ScalarKind;
use spirula_ir::scalar::Width;
use spirula_raster::Primitive;
use spirula_spec::{BuiltIn, GlslOp};

use super::Slot;
use super::vertex::POSITION_WORDS;
use crate::Lowering;
use crate::arithmetic::repack;
use crate::image::texel;
use spirula_lanes::{Backing, Fixture, Value, Varying, lane};

/// A primitive's planes, in their order in the record.
#[derive(Clone, Copy)]
pub(super) enum Plane {
    Depth,
    Reciprocal,
    SecondWeight,
    ThirdWeight,
}

impl Lowering<'_> {
    /// A plane's value at a place in the pixel.
    pub(super) fn plane(&mut self, plane: Plane, position: [Value; 2]) -> Value {
        let primitive = self.shaded().primitive;
        let pixel = self.pixel().expect("a fragment shader is being lowered");
        let [x, y] = [0, 1].map(|axis| {
            let from_anchor = lane!(
                self.builder,
                Sub({ pixel[axis] }, {
                    field!(self, Primitives, Primitive[primitive].anchor, axis)
                })
            );
            lane!(
                self.builder,
                FAdd({ texel::real(&mut self.builder, from_anchor) }, {
                    position[axis]
                })
            )
        });
        let [across, down, first] = [0, 1, 2].map(|n| {
            field!(
                self,
                Primitives,
                Primitive[primitive].depth,
                3 * plane as usize + n
            )
        });
        lane!(self.builder, Fma(x, across, Fma(y, down, first)))
    }

    /// A word of one of the primitive's vertices.
    fn vertex_word(&mut self, vertex: usize, word: u32) -> Value {
        let start = field!(
            self,
            Primitives,
            Primitive[self.shaded().primitive].vertices,
            vertex
        );
        self.read_fixture(Fixture::Vertices, start, 4, 4 * word as usize)
    }

    /// Which of a vertex's words a varying is.
    fn word_of(&mut self, varying: Option<Varying>) -> u32 {
        let all = &mut self.builder.interface_mut().varyings;
        let place = all.iter().position(|&it| it == varying).unwrap_or_else(|| {
            all.push(varying);
            all.len() - 1
        });
        POSITION_WORDS + place as u32
    }

    /// The weights of the second and the third vertex.
    fn weights(&mut self, position: [Value; 2], linear: bool) -> [Value; 2] {
        let w = lane!(
            self.builder,
            FDiv(1.0, { self.plane(Plane::Reciprocal, position) })
        );
        [(1, Plane::SecondWeight), (2, Plane::ThirdWeight)].map(|(vertex, plane)| {
            let factor = if linear {
                self.vertex_word(vertex, POSITION_WORDS - 1)
            } else {
                w
            };
            lane!(self.builder, FMul({ self.plane(plane, position) }, factor))
        })
    }

    /// The pixel's centre, or the one sample that is shaded.
    fn centre(&mut self) -> [Value; 2] {
        if let [only] = self.shaded().samples[..] {
            only.position
        } else {
            [self.builder.float(Width::W32, 0.5); 2]
        }
    }

    /// The centre if the primitive covers all of the samples or none, and otherwise the first that it does.
    fn centroid(&mut self) -> [Value; 2] {
        let centre = self.centre();
        let samples = self.shaded().rasterised.clone();
        let all = samples
            .iter()
            .fold(self.builder.boolean(true), |all, sample| {
                lane!(self.builder, And(all, { sample.covered }))
            });
        [0, 1].map(|axis| {
            let first = samples.iter().rev().fold(centre[axis], |later, it| {
                self.builder.select(it.covered, it.position[axis], later)
            });
            self.builder.select(all, centre[axis], first)
        })
    }

    /// A scalar of an input, at a place in the pixel or else where its decorations say.
    pub(super) fn fragment_input(
        &mut self,
        slot: Slot,
        position: Option<[Value; 2]>,
    ) -> Result<Value> {
        if let Some(built_in) = slot
            .decorations
            .built_in
            .filter(|_| slot.varying(0).is_none())
        {
            return self.fragment_built_in(built_in, slot.word as usize);
        }
        let words = Vec::from_iter((0..slot.words()).map(|n| self.word_of(slot.varying(n))));
        let first = Vec::from_iter(words.iter().map(|&word| self.vertex_word(0, word)));
        let ty = slot.ty;
        Ok(match ty.width {
            Width::W64 => repack(&mut self.builder, &first, Width::W64)[0],
            Width::Bool => lane!(self.builder, Ne({ first[0] }, 0)),
            _ if slot.decorations.flat || ty.kind != ScalarKind::Float => {
                texel::fit(&mut self.builder, first[0], ty.kind, ty.width)
            }
            _ => {
                let position = position.unwrap_or_else(|| {
                    if slot.decorations.centroid {
                        self.centroid()
                    } else {
                        self.centre()
                    }
                });
                let weights = self
                    .weights(position, slot.decorations.linear)
                    .into_iter()
                    .zip(1..);
                let value = weights.fold(first[0], |sum, (weight, vertex)| {
                    lane!(
                        self.builder,
                        Fma(
                            weight,
                            FSub({ self.vertex_word(vertex, words[0]) }, { first[0] }),
                            sum
                        )
                    )
                });
                texel::fit(&mut self.builder, value, ty.kind, ty.width)
            }
        })
    }

    fn fragment_built_in(&mut self, built_in: BuiltIn, n: usize) -> Result<Value> {
        let centre = self.centre();
        let primitive = self.shaded().primitive;
        let samples = self.shaded().rasterised.clone();
        Ok(match (built_in, n) {
            (BuiltIn::FragCoord, 0 | 1) => {
                let pixel = self.pixel().expect("a fragment shader is being lowered")[n];
                lane!(
                    self.builder,
                    FAdd({ texel::real(&mut self.builder, pixel) }, { centre[n] })
                )
            }
            (BuiltIn::FragCoord, 2) => self.plane(Plane::Depth, centre),
            (BuiltIn::FragCoord, 3) => self.plane(Plane::Reciprocal, centre),
            (BuiltIn::PointCoord, 0 | 1) => self.weights(centre, false)[n],
            (BuiltIn::SamplePosition, 0 | 1) => centre[n],
            (BuiltIn::SampleId, 0) => samples[0].number,
            (BuiltIn::SampleMask, 0) => {
                samples.iter().fold(self.builder.word(0), |mask, sample| {
                    lane!(
                        self.builder,
                        Or(
                            mask,
                            Select({ sample.covered }, Shl(1, { sample.number }), 0)
                        )
                    )
                })
            }
            (BuiltIn::FrontFacing, 0) => lane!(
                self.builder,
                Eq({ field!(self, Primitives, Primitive[primitive].back) }, 0)
            ),
            (BuiltIn::PrimitiveId, 0) => field!(self, Primitives, Primitive[primitive].id),
            (BuiltIn::HelperInvocation, 0) => self.is_helper(),
            (BuiltIn::Layer | BuiltIn::ViewportIndex | BuiltIn::SampleMask, _) => {
                self.builder.word(0)
            }
            (_, 0) => {
                return Err(
                    self.unsupported(format!("the built-in {built_in} in a fragment shader"))
                );
            }
            _ => {
                return Err(self.current().error(
                    "invalid-built-in",
                    format!("the built-in {built_in} has only {n} components"),
                ));
            }
        })
    }

    /// The instructions that interpolate an input elsewhere. They fill a copy of its variable, and read from that, so
    /// that the pointer may be to any part.
    pub(crate) fn interpolate_at(&mut self, op: GlslOp, words: &[u32]) -> Result<Vec<Value>> {
        let part = self.pointer(self.id(words.first().copied().unwrap_or(0))?)?;
        let mut inputs = self.fragment.iter().flat_map(|fragment| &fragment.inputs);
        let port = inputs.find(|port| port.pointer.region == part.region);
        let port = port.ok_or_else(|| {
            self.invalid("interpolates something that is not a fragment shader's input")
        })?;
        let mut whole = port.pointer.clone();
        let slots = port.slots.clone();
        let position = match (op, &self.operands(&words[1..])?[..]) {
            (GlslOp::InterpolateAtCentroid, []) => self.centroid(),
            (GlslOp::InterpolateAtSample, [sample]) => {
                let number = self.builder.resize(sample[0], Width::W32);
                self.sample_position(number)
            }
            (GlslOp::InterpolateAtOffset, [offset]) if offset.len() == 2 => [0, 1].map(|n| {
                lane!(
                    self.builder,
                    FAdd(
                        { texel::fit(&mut self.builder, offset[n], ScalarKind::Float, Width::W32) },
                        0.5
                    )
                )
            }),
            _ => return Err(self.ill_formed()),
        };
        let leaves = slots
            .into_iter()
            .map(|slot| self.fragment_input(slot, Some(position)))
            .collect::<Result<Vec<_>>>()?;
        let mut part = part.as_ref().clone();
        let region = self.builder.new_region(Backing::Private(whole.layout.size));
        for pointer in [&mut whole, &mut part] {
            (pointer.allocation, pointer.region) = (self.builder.word(region), Some(region));
        }
        self.store(&whole, &leaves, Default::default())?;
        self.load(&part, Default::default())
    }
}
