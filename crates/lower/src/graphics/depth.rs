//! The depth bounds, stencil and depth tests, and the count of the samples that pass them.

use std::mem::offset_of;

use spirula_image::{Aspect, Format, Texel};
use spirula_ir::ScalarKind;
use spirula_ir::scalar::{Operation, Width};
use spirula_lanes::build::Builder;
use spirula_lanes::{
    Access, AtomicOp, AttachmentRole, DrawParameters, HostData, Space, StencilParameters, StmtKind,
    Value, lane,
};
use spirula_raster::{Primitive, StencilOp, StencilTest};
use spirula_spec::MemorySemantics;

use super::fragment::Sample;
use super::inputs::Plane;
use crate::Lowering;
use crate::host_data::field;
use crate::image::texel::{self, Field, TexelAddress};

/// What the stencil test makes of a sample for one facing.
struct StencilOutcome {
    passes: Value,
    /// The new stencil value, of which only the low byte counts.
    value: Value,
}

fn apply_stencil_op(builder: &mut Builder, op: StencilOp, old: Value, reference: Value) -> Value {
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

fn channels_of(format: Format, aspect: Aspect) -> &'static Texel {
    format.aspect(aspect).unwrap_or(format.texel())
}

impl Lowering<'_> {
    /// Tests each sample, at the depth that the shader gave or else at the primitive's, and leaves
    /// covered only those that pass.
    pub(super) fn test_samples(&mut self, samples: &mut [Sample], shader_depth: Option<Value>) {
        let state = &self.options.state.fragment;
        for sample in &mut *samples {
            sample.covered = match state.depth {
                Some(format) => self.test_depth_and_stencil(format, *sample, shader_depth),
                None => {
                    let always = self.builder.boolean(true);
                    self.test_stencil(*sample, always)
                }
            };
        }
        if state.operations.count_samples {
            self.count_samples(samples);
        }
    }

    /// Adds the covered samples to the count for an occlusion query.
    fn count_samples(&mut self, samples: &[Sample]) {
        let counter = self.host_data(HostData::Counter);
        let builder = &mut self.builder;
        let zero = builder.word(0);
        let mut count = zero;
        for sample in samples {
            count = lane!(builder, Add(count, Select({ sample.covered }, 1, 0)));
        }
        let add = AtomicOp::Apply(Operation::Add);
        let atomic = StmtKind::Atomic(Access::plain(Space::Buffer), add, MemorySemantics(0));
        let operands = [
            counter,
            zero,
            builder.boolean(true),
            builder.resize(count, Width::W64),
        ];
        builder.value(atomic, Width::W64, &operands);
    }

    /// Whether a sample is covered and passes every test, with a depth attachment of `format`.
    fn test_depth_and_stencil(
        &mut self,
        format: Format,
        mut sample: Sample,
        shader_depth: Option<Value>,
    ) -> Value {
        let operations = self.options.state.fragment.operations;
        let parameters = self.draw_parameters();
        let texel = channels_of(format, Aspect::Depth);
        let channel = texel.first();
        let address = self.attachment_address(AttachmentRole::Depth, format, sample);
        let mut pieces = texel::load(&mut self.builder, texel, address);
        if operations.depth_bounds {
            let [stored, ..] = texel::decode(&mut self.builder, texel, &pieces);
            let [low, high] =
                [0, 1].map(|n| field!(self, parameters => DrawParameters.depth_bounds[n]));
            let is_within = lane!(self.builder, And(FLe(low, stored), FLe(stored, high)));
            sample.covered = lane!(self.builder, And({ sample.covered }, is_within));
        }

        let depth = shader_depth.unwrap_or_else(|| self.plane(Plane::Depth, sample.position));
        let [low, high] = [0, 1].map(|n| field!(self, parameters => DrawParameters.depth_range[n]));
        let builder = &mut self.builder;
        let depth = texel::clamp_between(builder, depth, low, high);
        // The two are compared as the attachment holds them.
        let bits = texel::encode(builder, channel, depth);
        let stored = texel::extract(builder, texel, &pieces, channel);
        let kind = match channel.numeric {
            spirula_image::Numeric::Sfloat => ScalarKind::Float,
            _ => ScalarKind::Unsigned,
        };
        let depth_passes = match operations.depth {
            Some(test) => texel::compare(builder, test.compare, kind, bits, stored),
            None => builder.boolean(true),
        };
        let stencil_passes = self.test_stencil(sample, depth_passes);
        let passes = lane!(self.builder, And(stencil_passes, depth_passes));

        if operations.depth.is_some_and(|test| test.write) {
            if operations.stencil.is_some() {
                // The stencil value may share the word, and has just changed.
                pieces = texel::load(&mut self.builder, texel, address);
            }
            let address = TexelAddress {
                guard: passes,
                ..address
            };
            texel::store(
                &mut self.builder,
                texel,
                address,
                &[Field { channel, bits }],
                &pieces,
            );
        }
        passes
    }

    /// Whether a sample is covered and passes the stencil test, if there is one. It also updates
    /// the stencil value.
    fn test_stencil(&mut self, sample: Sample, depth_passes: Value) -> Value {
        let state = &self.options.state.fragment;
        let Some(format) = state.stencil else {
            return sample.covered;
        };
        let Some(tests) = state.operations.stencil else {
            return sample.covered;
        };
        let primitive = self.shaded().primitive;
        let facing = field!(self, primitive => Primitive.back);
        let parameters = self.record(HostData::Parameters, facing);
        let [reference, compare_mask, write_mask] = [
            offset_of!(StencilParameters, reference),
            offset_of!(StencilParameters, compare_mask),
            offset_of!(StencilParameters, write_mask),
        ]
        .map(|offset| {
            let offset = offset_of!(DrawParameters, stencil) + offset;
            self.record_word(parameters, size_of::<StencilParameters>(), offset)
        });
        let texel = channels_of(format, Aspect::Stencil);
        let channel = texel.first();
        let address = self.attachment_address(AttachmentRole::Stencil, format, sample);

        let builder = &mut self.builder;
        let pieces = texel::load(builder, texel, address);
        let old = texel::extract(builder, texel, &pieces, channel);
        let masked_reference = lane!(builder, And(reference, compare_mask));
        let masked_old = lane!(builder, And(old, compare_mask));
        let [front, back] = tests.map(|test: StencilTest| {
            let kind = ScalarKind::Unsigned;
            let passes = texel::compare(builder, test.compare, kind, masked_reference, masked_old);
            let [on_fail, on_depth_fail, on_pass] = [test.fail, test.depth_fail, test.pass]
                .map(|op| apply_stencil_op(builder, op, old, reference));
            let if_passed = builder.select(depth_passes, on_pass, on_depth_fail);
            let value = builder.select(passes, if_passed, on_fail);
            StencilOutcome { passes, value }
        });
        let is_front = lane!(builder, Eq(facing, 0));
        let passes = builder.select(is_front, front.passes, back.passes);
        let new = builder.select(is_front, front.value, back.value);
        if new != old {
            let bits = lane!(builder, Xor(old, And(Xor(old, new), write_mask)));
            let address = TexelAddress {
                guard: sample.covered,
                ..address
            };
            texel::store(builder, texel, address, &[Field { channel, bits }], &pieces);
        }
        lane!(builder, And({ sample.covered }, passes))
    }
}
