//! Filtering within one level: which texels lie around a place, and how they are weighed.

use spirula_image::AddressMode;
use spirula_ir::ScalarKind;
use spirula_ir::scalar::Operation;

use super::cube::Face;
use super::handle::Sampler;
use super::texel::{self, clamp, real, whole};
use super::{Handle, Level};
use crate::Lowering;
use spirula_lanes::build::Builder;
use spirula_lanes::mode;
use spirula_lanes::{Access, Descriptor, Space, Texture, Value, lane};

/// Coordinates are kept within this many texels of the origin, where floats still count them exactly.
const FURTHEST: f64 = (1 << 21) as f64;

/// A place to sample.
pub(super) struct Lookup {
    pub image: Handle,
    pub sampler: Sampler,
    /// A coordinate for each axis, and the texels that are added to it.
    pub position: Vec<Value>,
    pub offsets: Vec<Value>,
    /// The layer, or the first of a cube's.
    pub layer: Value,
    pub face: Option<Face>,
    /// What depths are compared with.
    pub reference: Option<Value>,
}

/// One texel to read.
#[derive(Clone, Copy)]
struct Tap {
    index: Value,
    /// Whether it is the border, or lies beyond a cube's corner.
    is_border: Value,
    is_corner: Value,
}

/// `weight` of the way from each of `from` to each of `to`.
pub(super) fn mix(
    builder: &mut Builder,
    from: &[Value],
    to: &[Value],
    weight: Value,
) -> Vec<Value> {
    let weight = texel::fit(builder, weight, ScalarKind::Float, builder.width(from[0]));
    from.iter()
        .zip(to)
        .map(|(&from, &to)| {
            if from == to {
                from
            } else {
                lane!(builder, Fma(FSub(to, from), weight, from))
            }
        })
        .collect()
}

/// The texels that `first`, a whole float, and the one after it stand for, and then whether each is the border.
fn wrap(builder: &mut Builder, address: AddressMode, first: Value, size: Value) -> [Value; 4] {
    let at = whole(builder, first);
    let last = lane!(builder, Sub(size, 1));
    let never = builder.boolean(false);
    let both = [at, lane!(builder, Add(at, 1))];
    let modulo = |builder: &mut Builder, period: Value| {
        let turns = lane!(
            builder,
            Floor(FDiv(first, FMax({ real(builder, period) }, 1.0)))
        );
        let rest = lane!(builder, Sub(at, Mul({ whole(builder, turns) }, period)));
        [
            rest,
            lane!(builder, Select(Eq(Add(rest, 1), period), 0, Add(rest, 1))),
        ]
    };
    let [first, second] = match address {
        AddressMode::Repeat => modulo(builder, size),
        AddressMode::MirroredRepeat => {
            let period = lane!(builder, Shl(size, 1));
            modulo(builder, period).map(|at| lane!(builder, UMin(at, Sub(Add(size, last), at))))
        }
        AddressMode::ClampToEdge | AddressMode::ClampToBorder => {
            both.map(|at| lane!(builder, SMin(SMax(at, 0), last)))
        }
        AddressMode::MirrorClampToEdge => {
            both.map(|at| lane!(builder, SMin(SMax(at, Not(at)), last)))
        }
    };
    let borders = both.map(|at| {
        if address == AddressMode::ClampToBorder {
            lane!(builder, ULe(size, at))
        } else {
            never
        }
    });
    [first, second, borders[0], borders[1]]
}

impl Lowering<'_> {
    /// The filtered components at a level, [unscaled](texel::unscaled) unless they are the results of comparisons.
    pub(super) fn filter(
        &mut self,
        lookup: &Lookup,
        texture: Texture,
        level: Option<Value>,
        linear: Value,
    ) -> Vec<Value> {
        let zeros = [self
            .builder
            .constant(texel::component_type(texture.texel()).width, 0); 4];
        let cases = [(linear, true), (self.builder.boolean(true), false)];
        self.one_of(cases, &zeros, |this, linear| {
            let (mut texels, weights) = this.footprint(lookup, texture, level, linear);
            for weight in weights {
                texels = texels
                    .chunks(2)
                    .map(|pair| mix(&mut this.builder, &pair[0], &pair[1], weight))
                    .collect();
            }
            texels.swap_remove(0)
        })
    }

    /// The nearest texel; or the texels around a place, along the first axis first, and their weights along each axis.
    pub(super) fn footprint(
        &mut self,
        lookup: &Lookup,
        texture: Texture,
        level: Option<Value>,
        linear: bool,
    ) -> (Vec<Vec<Value>>, Vec<Value>) {
        let level = self.level(lookup.image, level);
        let counts_texels = self.mode_is(&lookup.sampler, mode::UNNORMALIZED, 1);
        let builder = &mut self.builder;
        let mut firsts = Vec::new();
        let mut weights = Vec::new();
        for ((&position, &offset), size) in
            lookup.position.iter().zip(&lookup.offsets).zip(level.size)
        {
            let texels = lane!(
                builder,
                FMul(
                    position,
                    Select(counts_texels, 1.0, { real(builder, size) })
                )
            );
            let texels = if linear {
                lane!(builder, FSub(texels, 0.5))
            } else {
                texels
            };
            let texels = clamp(builder, texels, -FURTHEST, FURTHEST);
            let first = lane!(builder, Floor(texels));
            weights.extend(linear.then(|| lane!(builder, FSub(texels, first))));
            firsts.push(if builder.as_constant(offset) == Some(0) {
                first
            } else {
                lane!(builder, FAdd(first, { real(builder, offset) }))
            });
        }
        let taps = match lookup.face {
            Some(face) => self.cube_taps(lookup, face, level, [firsts[0], firsts[1]], linear),
            None => self.taps(lookup, level, &firsts, linear),
        };
        let mut texels = Vec::from_iter(taps.iter().map(|&tap| self.tap(lookup, texture, tap)));
        if linear && lookup.face.is_some() && !texture.texel().numeric().is_integer() {
            // A corner is the mean of the three texels that meet there.
            for n in 0..4 {
                let others = taps
                    .iter()
                    .zip(&texels)
                    .map(|(tap, it)| lane!(self.builder, Select({ tap.is_corner }, 0, { it[n] })));
                let sum = Vec::from_iter(others)
                    .into_iter()
                    .reduce(|sum, it| lane!(self.builder, FAdd(sum, it)));
                let mean = sum.map(|sum| lane!(self.builder, FDiv(sum, 3.0)));
                for ((tap, texel), mean) in
                    taps.iter().zip(&mut texels).zip(mean.into_iter().cycle())
                {
                    texel[n] = self.builder.select(tap.is_corner, mean, texel[n]);
                }
            }
        }
        (texels, weights)
    }

    fn taps(&mut self, lookup: &Lookup, level: Level, firsts: &[Value], linear: bool) -> Vec<Tap> {
        let [width, height, _] = level.size;
        let never = self.builder.boolean(false);
        let steps = [
            self.builder.word(1),
            width,
            lane!(self.builder, Mul(width, height)),
        ];
        let index = lane!(
            self.builder,
            Add({ level.start }, Mul({ lookup.layer }, { steps[2] }))
        );
        let mut taps = vec![Tap {
            index,
            is_border: never,
            is_corner: never,
        }];
        for (axis, &first) in firsts.iter().enumerate().rev() {
            let wrapped = self.by_mode(&lookup.sampler, mode::ADDRESS + axis, |this, address| {
                wrap(&mut this.builder, address, first, level.size[axis])
            });
            let sides = taps
                .into_iter()
                .flat_map(|tap| (0..=usize::from(linear)).map(move |side| (tap, side)));
            let step = |(tap, side): (Tap, usize)| Tap {
                index: lane!(
                    self.builder,
                    Add({ tap.index }, Mul({ wrapped[side] }, { steps[axis] }))
                ),
                is_border: lane!(self.builder, Or({ tap.is_border }, { wrapped[2 + side] })),
                ..tap
            };
            taps = sides.map(step).collect();
        }
        taps
    }

    fn cube_taps(
        &mut self,
        lookup: &Lookup,
        face: Face,
        level: Level,
        firsts: [Value; 2],
        linear: bool,
    ) -> Vec<Tap> {
        let size = level.size[0];
        let never = self.builder.boolean(false);
        let own = face.layer(&mut self.builder);
        let builder = &mut self.builder;
        let index = |builder: &mut Builder, [x, y, face]: [Value; 3]| {
            lane!(
                builder,
                Add(
                    Add(Mul(Add(Mul(Add(face, { lookup.layer }), size), y), size), x),
                    { level.start }
                )
            )
        };
        let least = if linear { -1 } else { 0 };
        let [x, y] = firsts.map(|first| {
            lane!(
                builder,
                SMin(SMax({ whole(builder, first) }, least), Sub(size, 1))
            )
        });
        if !linear {
            return vec![Tap {
                index: index(builder, [x, y, own]),
                is_border: never,
                is_corner: never,
            }];
        }
        let texels = [[0, 0], [1, 0], [0, 1], [1, 1]]
            .map(|[i, j]| [lane!(builder, Add(x, i)), lane!(builder, Add(y, j))]);
        let within = texels.map(|[x, y]| index(builder, [x, y, own]));
        let at_edge = lane!(builder, ULe(Sub(size, 1), UMax(x, y)));
        let indices = self.only_if(at_edge, &within, |Self { builder, .. }| {
            texels
                .map(|texel| face.wrap(builder, texel, size))
                .map(|texel| index(builder, texel))
                .into()
        });
        let tap = |(index, [x, y]): (Value, [Value; 2])| Tap {
            index,
            is_border: never,
            is_corner: lane!(self.builder, ULe(size, UMin(x, y))),
        };
        indices.into_iter().zip(texels).map(tap).collect()
    }

    fn tap(
        &mut self,
        lookup: &Lookup,
        texture: Texture,
        Tap {
            index, is_border, ..
        }: Tap,
    ) -> Vec<Value> {
        let (texel, ty) = (texture.texel(), texel::component_type(texture.texel()));
        let access = Access {
            scale: texel.bytes,
            ..Access::plain(Space::Constant)
        };
        let site = (
            access,
            [lookup.image.allocation, index, self.builder.boolean(true)],
        );
        let pieces = texel::load(&mut self.builder, texel, site);
        let mut components = texel::unscaled(&mut self.builder, texel, &pieces);
        for n in (0..4).filter(|&n| texel.channels[n].is_some()) {
            let border = field!(
                self,
                Descriptors,
                Descriptor[lookup.sampler.allocation].border,
                n
            );
            let builder = &mut self.builder;
            let border = lane!(builder, FMul(border, { texel::scale(texel.channels[n]) }));
            let conversion = if ty.kind == ScalarKind::Float {
                Operation::FResize
            } else {
                Operation::FToS
            };
            components[n] = lane!(
                builder,
                Select(
                    is_border,
                    { builder.compute(conversion, ty.width, &[border]) },
                    { components[n] }
                )
            );
        }
        if let Some(reference) = lookup.reference_for(&mut self.builder, texture) {
            let depth = texel::scaled(&mut self.builder, texel, components)[0];
            let [passes] = self.by_mode(&lookup.sampler, mode::COMPARE, |this, op| {
                [texel::compare(
                    &mut this.builder,
                    op,
                    true,
                    [reference, depth],
                )]
            });
            components[0] = lane!(
                self.builder,
                Select(passes, { self.builder.float(ty.width, 1.0) }, 0)
            );
        }
        components.into()
    }
}
