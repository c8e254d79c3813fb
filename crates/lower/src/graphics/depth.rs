//! The depth bounds, stencil and depth tests, and the count of the samples that pass them.

use spirula_image::{Aspect, Numeric};
use spirula_ir::scalar::{Operation, Width};
use spirula_raster::{Primitive, StencilOp, StencilTest};
use spirula_spec::MemorySemantics;

use super::fragment::Sample;
use super::inputs::Plane;
use crate::Lowering;
use crate::image::texel;
use spirula_lanes::build::Builder;
use spirula_lanes::{Access, AtomicOp, Fixture, Parameters, Space, StmtKind, Surface, Value, lane};

/// The new stencil value, of which only the low byte counts.
fn stencil_op(builder: &mut Builder, op: StencilOp, old: Value, reference: Value) -> Value {
    match op {
        StencilOp::Keep => old,
        StencilOp::Zero => builder.word(0),
        StencilOp::Replace => reference,
        StencilOp::IncrementAndClamp => lane!(builder, UMin(Add(old, 1), 255)),
        StencilOp::DecrementAndClamp => lane!(builder, SMax(Sub(old, 1), 0)),
        StencilOp::Invert => lane!(builder, Not(old)),
        StencilOp::IncrementAndWrap => lane!(builder, Add(old, 1)),
        StencilOp::DecrementAndWrap => lane!(builder, Sub(old, 1)),
    }
}

impl Lowering<'_> {
    /// Tests each sample, at the depth that the shader gave or else the primitive's, and leaves covered those that pass.
    pub(super) fn test_samples(
        &mut self,
        mut samples: Vec<Sample>,
        depth: Option<Value>,
    ) -> Vec<Sample> {
        let state = &self.options.state.fragment;
        let always = self.builder.boolean(true);
        for sample in &mut samples {
            let stencil = |this: &mut Self, sample: Sample, depth_passes: Value| match state
                .stencil
                .zip(state.operations.stencil)
            {
                Some((surface, tests)) => this.test_stencil(surface, tests, sample, depth_passes),
                None => always,
            };
            sample.covered = match state.depth {
                Some(surface) => self.test_depth(surface, *sample, depth, stencil),
                None => lane!(
                    self.builder,
                    And({ sample.covered }, { stencil(self, *sample, always) })
                ),
            };
        }
        if state.operations.count_samples {
            let count = samples.iter().fold(self.builder.word(0), |count, it| {
                lane!(self.builder, Add(count, Select({ it.covered }, 1, 0)))
            });
            let add = StmtKind::Atomic(
                Access::plain(Space::Buffer),
                AtomicOp::Apply(Operation::Add),
                MemorySemantics(0),
            );
            let args = [
                self.fixture(Fixture::Counter),
                self.builder.word(0),
                always,
                self.builder.resize(count, Width::W64),
            ];
            self.builder.value(add, Width::W64, &args);
        }
        samples
    }

    /// Whether a sample is covered and passes every test. `stencil` is told whether it passes the depth test.
    fn test_depth(
        &mut self,
        surface: Surface,
        mut sample: Sample,
        depth: Option<Value>,
        stencil: impl FnOnce(&mut Self, Sample, Value) -> Value,
    ) -> Value {
        let operations = self.options.state.fragment.operations;
        let first = self.builder.word(0);
        let always = self.builder.boolean(true);
        let texel = surface
            .format
            .aspect(Aspect::Depth)
            .unwrap_or(surface.format.texel());
        let channel = texel.first();
        let site = self.attachment_site(Fixture::Depth, surface, sample, always);
        let mut pieces = texel::load(&mut self.builder, texel, site);
        if operations.depth_bounds {
            let unscaled = texel::unscaled(&mut self.builder, texel, &pieces);
            let stored = texel::scaled(&mut self.builder, texel, unscaled)[0];
            let [low, high] =
                [0, 1].map(|n| field!(self, Parameters, Parameters[first].depth_bounds, n));
            sample.covered = lane!(
                self.builder,
                And({ sample.covered }, And(FLe(low, stored), FLe(stored, high)))
            );
        }
        let depth = depth.unwrap_or_else(|| self.plane(Plane::Depth, sample.position));
        let [low, high] =
            [0, 1].map(|n| field!(self, Parameters, Parameters[first].depth_range, n));
        let builder = &mut self.builder;
        let raised = lane!(builder, Select(FLt(low, depth), depth, low));
        let depth = lane!(builder, Select(FLt(raised, high), raised, high));
        let both = [
            texel::encode(builder, channel, depth),
            texel::bits(builder, texel, &pieces, channel),
        ];
        let passes = operations.depth.map_or(always, |it| {
            texel::compare(
                builder,
                it.compare,
                channel.numeric == Numeric::Sfloat,
                both,
            )
        });
        let covered = lane!(
            self.builder,
            And(And({ sample.covered }, passes), {
                stencil(self, sample, passes)
            })
        );
        if operations.depth.is_some_and(|test| test.write) {
            if operations.stencil.is_some() {
                // The stencil value may share the word, and has just changed.
                pieces = texel::load(&mut self.builder, texel, site);
            }
            let site = self.attachment_site(Fixture::Depth, surface, sample, covered);
            texel::store(
                &mut self.builder,
                texel,
                site,
                &[(channel, both[0])],
                &pieces,
            );
        }
        covered
    }

    fn test_stencil(
        &mut self,
        surface: Surface,
        tests: [StencilTest; 2],
        sample: Sample,
        depth_passes: Value,
    ) -> Value {
        let back = field!(self, Primitives, Primitive[self.shaded().primitive].back);
        let always = self.builder.boolean(true);
        let offset = |n: usize| std::mem::offset_of!(Parameters, stencil) + 4 * n;
        let [reference, compared, written] =
            [0, 1, 2].map(|n| self.read_fixture(Fixture::Parameters, back, 12, offset(n)));
        let texel = surface
            .format
            .aspect(Aspect::Stencil)
            .unwrap_or(surface.format.texel());
        let site = self.attachment_site(Fixture::Stencil, surface, sample, always);
        let builder = &mut self.builder;
        let pieces = texel::load(builder, texel, site);
        let old = texel::bits(builder, texel, &pieces, texel.first());
        let masked = [reference, old].map(|it| lane!(builder, And(it, compared)));
        let [front, rear] = tests.map(|test| {
            let passes = texel::compare(builder, test.compare, false, masked);
            let [fail, depth_fail, pass] = [test.fail, test.depth_fail, test.pass]
                .map(|op| stencil_op(builder, op, old, reference));
            [
                passes,
                lane!(
                    builder,
                    Select(passes, Select(depth_passes, pass, depth_fail), fail)
                ),
            ]
        });
        let [passes, new] =
            [0, 1].map(|n| lane!(builder, Select(Eq(back, 0), { front[n] }, { rear[n] })));
        if new != old {
            let bits = lane!(builder, Xor(old, And(Xor(old, new), written)));
            let site = self.attachment_site(Fixture::Stencil, surface, sample, sample.covered);
            texel::store(
                &mut self.builder,
                texel,
                site,
                &[(texel.first(), bits)],
                &pieces,
            );
        }
        passes
    }
}
