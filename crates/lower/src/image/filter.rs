//! Filtering within one level: which texels lie around a place, and how they are weighed.
//!
//! A *tap* is one texel that the filter reads, and a *footprint* is all of them: one for the
//! nearest filter, and two along each axis for the linear one.

use spirula_image::{AddressMode, Filter, Numeric};
use spirula_ir::ScalarKind;
use spirula_ir::scalar::Operation;
use spirula_lanes::build::Builder;
use spirula_lanes::{Access, ImageRecord, SamplerMode, Space, Value, lane};

use super::Level;
use super::cube::{CubeTexel, Face};
use super::decoder::{Decoder, is_one_of};
use super::handle::{Image, Sampler};
use super::texel::{self, TexelAddress, clamp, to_float, to_integer};
use crate::Lowering;
use crate::host_data::field;

/// Coordinates are kept within this many texels of the origin, where floats still count them
/// exactly.
const FURTHEST: f64 = (1 << 21) as f64;

pub(super) type Color = [Value; 4];

/// A place to sample.
pub(super) struct Lookup {
    pub image: Image,
    pub sampler: Sampler,
    /// A coordinate for each axis.
    pub position: Vec<Value>,
    /// The texels that are added along each axis.
    pub offsets: Vec<Value>,
    /// The layer, or the first of a cube's.
    pub layer: Value,
    pub face: Option<Face>,
    /// What depths are compared with.
    pub reference: Option<Value>,
}

/// The texels that a filter reads.
pub(super) struct Footprint {
    /// Their colours. Neighbours in the list are neighbours along the first axis.
    pub colors: Vec<Color>,
    /// For the linear filter, the weight of the second texel along each axis.
    weights: Vec<Value>,
}

#[derive(Clone, Copy)]
struct Tap {
    /// The texel's index in the image.
    index: Value,
    is_border: Value,
    /// Whether it lies beyond a cube's corner, where there is no texel.
    is_corner: Value,
}

/// The colour that lies `weight` of the way from one to another.
pub(super) fn mix(builder: &mut Builder, from: Color, to: Color, weight: Value) -> Color {
    let weight = texel::fit(builder, weight, ScalarKind::Float, builder.width(from[0]));
    std::array::from_fn(|n| {
        if from[n] == to[n] {
            from[n]
        } else {
            lane!(
                builder,
                Fma(FSub({ to[n] }, { from[n] }), weight, { from[n] })
            )
        }
    })
}

/// The colour in the values that a branch gives.
pub(super) fn as_color(components: &[Value]) -> Color {
    std::array::from_fn(|n| components[n])
}

/// Applies an address mode to the coordinate `first`, which is a whole float, and to the one after
/// it. Returns the two coordinates, and then whether each is the border.
fn wrap(builder: &mut Builder, mode: AddressMode, first: Value, size: Value) -> [Value; 4] {
    let at = to_integer(builder, first);
    let both = [at, lane!(builder, Add(at, 1))];
    let last = lane!(builder, Sub(size, 1));
    let both_modulo = |builder: &mut Builder, period: Value| {
        let float_period = to_float(builder, period);
        let turns = lane!(builder, Floor(FDiv(first, FMax(float_period, 1.0))));
        let turns = to_integer(builder, turns);
        let rest = lane!(builder, Sub(at, Mul(turns, period)));
        let next = lane!(builder, Add(rest, 1));
        [rest, lane!(builder, Select(Eq(next, period), 0, next))]
    };
    let [near, far] = match mode {
        AddressMode::Repeat => both_modulo(builder, size),
        AddressMode::MirroredRepeat => {
            let period = lane!(builder, Shl(size, 1));
            both_modulo(builder, period)
                .map(|at| lane!(builder, UMin(at, Sub(Add(size, last), at))))
        }
        AddressMode::ClampToEdge | AddressMode::ClampToBorder => {
            both.map(|at| lane!(builder, SMin(SMax(at, 0), last)))
        }
        AddressMode::MirrorClampToEdge => {
            both.map(|at| lane!(builder, SMin(SMax(at, Not(at)), last)))
        }
    };
    let [is_near_border, is_far_border] = both.map(|at| match mode {
        AddressMode::ClampToBorder => lane!(builder, ULe(size, at)),
        _ => builder.boolean(false),
    });
    [near, far, is_near_border, is_far_border]
}

/// Gives a tap beyond a cube's corner the mean of the three texels that meet there. Integers have
/// no mean, and keep the texel that was read.
fn fill_corner(builder: &mut Builder, decoder: &Decoder, taps: &[Tap], colors: &mut [Color]) {
    let is_integer = decoder.is_integer(builder);
    for n in 0..4 {
        let mut sum = None;
        for (tap, color) in taps.iter().zip(&*colors) {
            let term = lane!(builder, Select({ tap.is_corner }, 0, { color[n] }));
            sum = Some(sum.map_or(term, |sum: Value| lane!(builder, FAdd(sum, term))));
        }
        let Some(sum) = sum else { return };
        let mean = lane!(builder, FDiv(sum, 3.0));
        for (tap, color) in taps.iter().zip(&mut *colors) {
            let takes_mean = lane!(builder, And({ tap.is_corner }, Not(is_integer)));
            color[n] = builder.select(takes_mean, mean, color[n]);
        }
    }
}

impl Lowering<'_> {
    /// The filtered colour at a level. It is [unscaled](texel::unscaled), unless it is the result
    /// of comparisons.
    pub(super) fn filter(
        &mut self,
        lookup: &Lookup,
        decoder: &Decoder,
        level: Option<Value>,
        is_linear: Value,
    ) -> Color {
        let zeros = [self.builder.constant(decoder.width, 0); 4];
        let always = self.builder.boolean(true);
        let cases = [(is_linear, Filter::Linear), (always, Filter::Nearest)];
        as_color(&self.one_of(cases, &zeros, |lowering, filter| {
            let Footprint {
                mut colors,
                weights,
            } = lowering.footprint(lookup, decoder, level, filter);
            // Each axis in turn halves the list.
            for weight in weights {
                let mix_pair =
                    |pair: &[Color]| mix(&mut lowering.builder, pair[0], pair[1], weight);
                colors = colors.chunks(2).map(mix_pair).collect();
            }
            colors[0].into()
        }))
    }

    pub(super) fn footprint(
        &mut self,
        lookup: &Lookup,
        decoder: &Decoder,
        level: Option<Value>,
        filter: Filter,
    ) -> Footprint {
        let level = self.level(lookup.image, level);
        let is_unnormalized = self.mode_is(&lookup.sampler, SamplerMode::Unnormalized, 1);
        let builder = &mut self.builder;
        // The coordinate of the first tap along each axis, as a whole float.
        let mut firsts = Vec::new();
        let mut weights = Vec::new();
        for (axis, (&position, &offset)) in lookup.position.iter().zip(&lookup.offsets).enumerate()
        {
            let size = to_float(builder, level.size[axis]);
            let mut texels = lane!(builder, FMul(position, Select(is_unnormalized, 1.0, size)));
            if filter == Filter::Linear {
                texels = lane!(builder, FSub(texels, 0.5));
            }
            let texels = clamp(builder, texels, -FURTHEST, FURTHEST);
            let mut first = lane!(builder, Floor(texels));
            if filter == Filter::Linear {
                weights.push(lane!(builder, FSub(texels, first)));
            }
            if builder.as_constant(offset) != Some(0) {
                let offset = to_float(builder, offset);
                first = lane!(builder, FAdd(first, offset));
            }
            firsts.push(first);
        }
        let taps = match lookup.face {
            Some(face) => self.cube_taps(lookup, face, level, [firsts[0], firsts[1]], filter),
            None => self.taps(lookup, level, &firsts, filter),
        };
        let colors = taps.iter().map(|&tap| self.read_tap(lookup, decoder, tap));
        let mut colors: Vec<Color> = colors.collect();
        if filter == Filter::Linear && lookup.face.is_some() {
            fill_corner(&mut self.builder, decoder, &taps, &mut colors);
        }
        Footprint { colors, weights }
    }

    /// The taps in an image that is not a cube.
    fn taps(
        &mut self,
        lookup: &Lookup,
        level: Level,
        firsts: &[Value],
        filter: Filter,
    ) -> Vec<Tap> {
        let [width, height, _] = level.size;
        let builder = &mut self.builder;
        let plane = lane!(builder, Mul(width, height));
        let steps = [builder.word(1), width, plane];
        let never = builder.boolean(false);
        let mut taps = vec![Tap {
            index: lane!(builder, Add({ level.start }, Mul({ lookup.layer }, plane))),
            is_border: never,
            is_corner: never,
        }];
        let taps_per_axis = if filter == Filter::Linear { 2 } else { 1 };
        for (axis, &first) in firsts.iter().enumerate().rev() {
            let size = level.size[axis];
            let [near, far, is_near_border, is_far_border] = self.by_mode(
                &lookup.sampler,
                SamplerMode::Address(axis),
                |lowering, mode| wrap(&mut lowering.builder, mode, first, size),
            );
            let sides = [(near, is_near_border), (far, is_far_border)];
            for tap in std::mem::take(&mut taps) {
                for &(at, is_border) in &sides[..taps_per_axis] {
                    taps.push(Tap {
                        index: lane!(self.builder, Add({ tap.index }, Mul(at, { steps[axis] }))),
                        is_border: lane!(self.builder, Or({ tap.is_border }, is_border)),
                        ..tap
                    });
                }
            }
        }
        taps
    }

    /// The taps in a cube. Address modes do not apply: a tap beyond an edge is on the next face.
    fn cube_taps(
        &mut self,
        lookup: &Lookup,
        face: Face,
        level: Level,
        firsts: [Value; 2],
        filter: Filter,
    ) -> Vec<Tap> {
        let size = level.size[0];
        let index_of = |builder: &mut Builder, CubeTexel { column, row, layer }| {
            let rows_before = lane!(builder, Add(Mul(Add(layer, { lookup.layer }), size), row));
            lane!(
                builder,
                Add(Add(Mul(rows_before, size), column), { level.start })
            )
        };
        let builder = &mut self.builder;
        let never = builder.boolean(false);
        let layer = face.layer(builder);
        let last = lane!(builder, Sub(size, 1));
        let least = if filter == Filter::Linear { -1 } else { 0 };
        let [column, row] = firsts.map(|first| {
            let at = to_integer(builder, first);
            lane!(builder, SMin(SMax(at, least), last))
        });
        if filter == Filter::Nearest {
            return vec![Tap {
                index: index_of(builder, CubeTexel { column, row, layer }),
                is_border: never,
                is_corner: never,
            }];
        }

        let places = [[0, 0], [1, 0], [0, 1], [1, 1]].map(|[right, down]| {
            [
                lane!(builder, Add(column, right)),
                lane!(builder, Add(row, down)),
            ]
        });
        let on_face =
            places.map(|[column, row]| index_of(builder, CubeTexel { column, row, layer }));
        // As an unsigned number -1 is the greatest, so one comparison finds both edges.
        let is_at_edge = lane!(builder, ULe(last, UMax(column, row)));
        let indices = self.only_if(is_at_edge, &on_face, |lowering| {
            let builder = &mut lowering.builder;
            let texels = places.map(|place| face.wrap(builder, place, size));
            texels.map(|texel| index_of(builder, texel)).into()
        });
        let tap = |(index, [column, row]): (Value, [Value; 2])| Tap {
            index,
            is_border: never,
            is_corner: lane!(self.builder, ULe(size, UMin(column, row))),
        };
        indices.into_iter().zip(places).map(tap).collect()
    }

    /// A tap's unscaled colour. With a reference, its first component is 1 if the comparison
    /// passes, and otherwise 0.
    fn read_tap(&mut self, lookup: &Lookup, decoder: &Decoder, tap: Tap) -> Color {
        let address = TexelAddress {
            access: Access::plain(Space::Constant),
            allocation: lookup.image.handle.allocation,
            index: tap.index,
            guard: self.builder.boolean(true),
        };
        let mut color = self.read_unscaled(decoder, address);
        if self.builder.as_constant(tap.is_border) != Some(0) {
            for (n, component) in color.iter_mut().enumerate() {
                let border = self.border(&lookup.sampler, decoder, n);
                let applies = lane!(
                    self.builder,
                    And({ tap.is_border }, { decoder.has_channel[n] })
                );
                *component = self.builder.select(applies, border, *component);
            }
        }
        if let Some(reference) = lookup.reference {
            let passes = self.compare_depth(&lookup.sampler, decoder, reference, color);
            let one = self.builder.float(decoder.width, 1.0);
            color[0] = lane!(self.builder, Select(passes, one, 0));
        }
        color
    }

    /// A component of the border's colour, unscaled as a texel's would be.
    fn border(&mut self, sampler: &Sampler, decoder: &Decoder, component: usize) -> Value {
        let given = field!(self, sampler.record => ImageRecord.border[component]);
        let builder = &mut self.builder;
        let unscaled = lane!(builder, FMul(given, { decoder.scales[component] }));
        let as_integer = builder.compute(Operation::FToS, decoder.width, &[unscaled]);
        let as_float = builder.compute(Operation::FResize, decoder.width, &[unscaled]);
        let is_integer = decoder.is_integer(builder);
        builder.select(is_integer, as_integer, as_float)
    }

    /// Whether a reference passes the sampler's comparison with the depth in an unscaled colour.
    fn compare_depth(
        &mut self,
        sampler: &Sampler,
        decoder: &Decoder,
        reference: Value,
        color: Color,
    ) -> Value {
        let builder = &mut self.builder;
        let is_unorm = is_one_of(builder, decoder.numeric, &[Numeric::Unorm]);
        let clamped = clamp(builder, reference, 0.0, 1.0);
        let reference = builder.select(is_unorm, clamped, reference);
        let reference = texel::fit(builder, reference, ScalarKind::Float, decoder.width);
        let [depth, ..] = decoder.scaled(builder, color);
        let [passes] = self.by_mode(sampler, SamplerMode::Compare, |lowering, op| {
            [texel::compare(
                &mut lowering.builder,
                op,
                ScalarKind::Float,
                reference,
                depth,
            )]
        });
        passes
    }
}
