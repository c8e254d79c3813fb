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
use spirula_lanes::{Access, Descriptor, Space, Texture, Value};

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
pub(super) fn mix(b: &mut Builder, from: &[Value], to: &[Value], weight: Value) -> Vec<Value> {
    let weight = texel::fit(b, weight, ScalarKind::Float, b.width(from[0]));
    from.iter()
        .zip(to)
        .map(|(&from, &to)| {
            if from == to {
                from
            } else {
                lane!(b, Fma(FSub(to, from), weight, from))
            }
        })
        .collect()
}

/// The texels that `first`, a whole float, and the one after it stand for, and then whether each is the border.
fn wrap(b: &mut Builder, address: AddressMode, first: Value, size: Value) -> [Value; 4] {
    let at = whole(b, first);
    let last = lane!(b, Sub(size, 1));
    let never = b.truth(false);
    let both = [at, lane!(b, Add(at, 1))];
    let modulo = |b: &mut Builder, period: Value| {
        let turns = lane!(b, Floor(FDiv(first, FMax({ real(b, period) }, 1.0))));
        let rest = lane!(b, Sub(at, Mul({ whole(b, turns) }, period)));
        [
            rest,
            lane!(b, Select(Eq(Add(rest, 1), period), 0, Add(rest, 1))),
        ]
    };
    let [first, second] = match address {
        AddressMode::Repeat => modulo(b, size),
        AddressMode::MirroredRepeat => {
            let period = lane!(b, Shl(size, 1));
            modulo(b, period).map(|at| lane!(b, UMin(at, Sub(Add(size, last), at))))
        }
        AddressMode::ClampToEdge | AddressMode::ClampToBorder => {
            both.map(|at| lane!(b, SMin(SMax(at, 0), last)))
        }
        AddressMode::MirrorClampToEdge => both.map(|at| lane!(b, SMin(SMax(at, Not(at)), last))),
    };
    let borders = both.map(|at| {
        if address == AddressMode::ClampToBorder {
            lane!(b, ULe(size, at))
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
            .b
            .constant(texel::component_type(texture.texel()).width, 0); 4];
        let cases = [(linear, true), (self.b.truth(true), false)];
        self.one_of(cases, &zeros, |this, linear| {
            let (mut texels, weights) = this.footprint(lookup, texture, level, linear);
            for weight in weights {
                texels = texels
                    .chunks(2)
                    .map(|pair| mix(&mut this.b, &pair[0], &pair[1], weight))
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
        let b = &mut self.b;
        let mut firsts = Vec::new();
        let mut weights = Vec::new();
        for ((&position, &offset), size) in
            lookup.position.iter().zip(&lookup.offsets).zip(level.size)
        {
            let texels = lane!(
                b,
                FMul(position, Select(counts_texels, 1.0, { real(b, size) }))
            );
            let texels = if linear {
                lane!(b, FSub(texels, 0.5))
            } else {
                texels
            };
            let texels = clamp(b, texels, -FURTHEST, FURTHEST);
            let first = lane!(b, Floor(texels));
            weights.extend(linear.then(|| lane!(b, FSub(texels, first))));
            firsts.push(if b.bits(offset) == Some(0) {
                first
            } else {
                lane!(b, FAdd(first, { real(b, offset) }))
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
                    .map(|(tap, it)| lane!(self.b, Select({ tap.is_corner }, 0, { it[n] })));
                let sum = Vec::from_iter(others)
                    .into_iter()
                    .reduce(|sum, it| lane!(self.b, FAdd(sum, it)));
                let mean = sum.map(|sum| lane!(self.b, FDiv(sum, 3.0)));
                for ((tap, texel), mean) in
                    taps.iter().zip(&mut texels).zip(mean.into_iter().cycle())
                {
                    texel[n] = self.b.select(tap.is_corner, mean, texel[n]);
                }
            }
        }
        (texels, weights)
    }

    fn taps(&mut self, lookup: &Lookup, level: Level, firsts: &[Value], linear: bool) -> Vec<Tap> {
        let [width, height, _] = level.size;
        let never = self.b.truth(false);
        let steps = [self.b.word(1), width, lane!(self.b, Mul(width, height))];
        let index = lane!(
            self.b,
            Add({ level.start }, Mul({ lookup.layer }, { steps[2] }))
        );
        let mut taps = vec![Tap {
            index,
            is_border: never,
            is_corner: never,
        }];
        for (axis, &first) in firsts.iter().enumerate().rev() {
            let wrapped = self.by_mode(&lookup.sampler, mode::ADDRESS + axis, |this, address| {
                wrap(&mut this.b, address, first, level.size[axis])
            });
            let sides = taps
                .into_iter()
                .flat_map(|tap| (0..=usize::from(linear)).map(move |side| (tap, side)));
            let step = |(tap, side): (Tap, usize)| Tap {
                index: lane!(
                    self.b,
                    Add({ tap.index }, Mul({ wrapped[side] }, { steps[axis] }))
                ),
                is_border: lane!(self.b, Or({ tap.is_border }, { wrapped[2 + side] })),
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
        let never = self.b.truth(false);
        let own = face.layer(&mut self.b);
        let b = &mut self.b;
        let index = |b: &mut Builder, [x, y, face]: [Value; 3]| {
            lane!(
                b,
                Add(
                    Add(Mul(Add(Mul(Add(face, { lookup.layer }), size), y), size), x),
                    { level.start }
                )
            )
        };
        let least = if linear { -1 } else { 0 };
        let [x, y] =
            firsts.map(|first| lane!(b, SMin(SMax({ whole(b, first) }, least), Sub(size, 1))));
        if !linear {
            return vec![Tap {
                index: index(b, [x, y, own]),
                is_border: never,
                is_corner: never,
            }];
        }
        let texels = [[0, 0], [1, 0], [0, 1], [1, 1]]
            .map(|[i, j]| [lane!(b, Add(x, i)), lane!(b, Add(y, j))]);
        let within = texels.map(|[x, y]| index(b, [x, y, own]));
        let at_edge = lane!(b, ULe(Sub(size, 1), UMax(x, y)));
        let indices = self.only_if(at_edge, &within, |Self { b, .. }| {
            texels
                .map(|texel| face.wrap(b, texel, size))
                .map(|texel| index(b, texel))
                .into()
        });
        let tap = |(index, [x, y]): (Value, [Value; 2])| Tap {
            index,
            is_border: never,
            is_corner: lane!(self.b, ULe(size, UMin(x, y))),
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
        let site = (access, [lookup.image.allocation, index, self.b.truth(true)]);
        let pieces = texel::load(&mut self.b, texel, site);
        let mut components = texel::unscaled(&mut self.b, texel, &pieces);
        for n in (0..4).filter(|&n| texel.channels[n].is_some()) {
            let border = field!(
                self,
                Descriptors,
                Descriptor[lookup.sampler.allocation].border,
                n
            );
            let b = &mut self.b;
            let border = lane!(b, FMul(border, { texel::scale(texel.channels[n]) }));
            let conversion = if ty.kind == ScalarKind::Float {
                Operation::FResize
            } else {
                Operation::FToS
            };
            components[n] = lane!(
                b,
                Select(is_border, { b.compute(conversion, ty.width, &[border]) }, {
                    components[n]
                })
            );
        }
        if let Some(reference) = lookup.reference_for(&mut self.b, texture) {
            let depth = texel::scaled(&mut self.b, texel, components)[0];
            let [passes] = self.by_mode(&lookup.sampler, mode::COMPARE, |this, op| {
                [texel::compare(&mut this.b, op, true, [reference, depth])]
            });
            components[0] = lane!(self.b, Select(passes, { self.b.float(ty.width, 1.0) }, 0));
        }
        components.into()
    }
}
