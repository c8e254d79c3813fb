//! The fragment stage: a workgroup takes a span's blocks in turn, with a lane for each pixel.
//!
//! For each block the code finds the covered samples, runs the shader, tests the samples before or
//! after that, and writes the colours. A lane that covers no sample runs only if the shader needs
//! its quad whole, and is then a [helper](super::helpers).

use spirula_binary::Result;
use spirula_image::Format;
use spirula_ir::reflect::EntryPoint;
use spirula_ir::scalar::{Operation, Width};
use spirula_lanes::build::{Builder, Temporary};
use spirula_lanes::{
    Access, AttachmentLayout, AttachmentRole, HostData, Input, Label, Space, StmtKind, SubgroupOp,
    Value, lane,
};
use spirula_raster::{BLOCK_SIDE, Span, sample_positions};
use spirula_spec::{BuiltIn, ExecutionMode, StorageClass};

use super::usage::ShaderUsage;
use super::{InterfaceScalar, InterfaceVariable, Output};
use crate::Lowering;
use crate::host_data::{Record, field};
use crate::image::texel::{TexelAddress, to_float};

const BUILT_IN_OUTPUTS: &[BuiltIn] = &[BuiltIn::FragDepth, BuiltIn::SampleMask];

/// One of the samples that an invocation stands for.
#[derive(Clone, Copy)]
pub(super) struct Sample {
    pub number: Value,
    /// Its place in the pixel.
    pub position: [Value; 2],
    pub covered: Value,
}

/// Whether any of some samples is covered.
pub(super) fn any_covered(builder: &mut Builder, samples: &[Sample]) -> Value {
    let none = builder.boolean(false);
    let covered = samples.iter().map(|sample| sample.covered);
    covered.fold(none, |any, covered| lane!(builder, Or(any, covered)))
}

/// The block that is being shaded.
pub(crate) struct Fragment {
    /// Its [`Primitive`](spirula_raster::Primitive).
    pub(super) primitive: Record,
    /// The column and the row of its first pixel.
    corner: [Value; 2],
    /// What each lane adds to those.
    offset: [Value; 2],
    /// The samples that the primitive covers, before any test.
    pub(super) rasterised: Vec<Sample>,
    /// Whether the invocation is not a helper.
    pub(super) is_real: Temporary,
    /// Where an invocation goes when it ends early.
    pub(super) done: Label,
    /// The input variables, which the shader may ask to have interpolated again.
    pub(super) inputs: Vec<InterfaceVariable>,
}

/// How the shader is fitted in among the fixed operations.
#[derive(Clone, Copy)]
struct Arrangement {
    /// Whether each sample gets an invocation of its own.
    per_sample: bool,
    /// Whether samples are tested before the shader runs.
    tests_early: bool,
    /// Whether a quad's uncovered pixels run as helpers.
    needs_quads: bool,
}

impl Lowering<'_> {
    pub(super) fn shaded(&self) -> &Fragment {
        let fragment = self.fragment.as_ref();
        fragment.expect("a fragment shader is being lowered")
    }

    /// The column and the row of the pixel, in a fragment shader.
    pub(crate) fn pixel(&mut self) -> Option<[Value; 2]> {
        let Fragment { corner, offset, .. } = *self.fragment.as_ref()?;
        Some([0, 1].map(|axis| lane!(self.builder, Add({ corner[axis] }, { offset[axis] }))))
    }

    pub(super) fn fragment_stage(&mut self, entry: &EntryPoint) -> Result<()> {
        let arrangement = self.arrange(entry)?;
        self.builder.interface_mut().per_sample = arrangement.per_sample;
        let workgroup = StmtKind::Input(Input::Workgroup(0));
        let span = self.builder.value(workgroup, Width::W32, &[]);
        let span = self.record(HostData::Work, span);
        let first_block = self.builder.word(0);
        if self.options.checked {
            // The checker tells invocations apart by their workgroups, so each span has one block.
            return self.fragment_block(entry, arrangement, span, first_block);
        }
        let block = self.builder.start_loop(&[first_block])[0];
        self.fragment_block(entry, arrangement, span, block)?;
        let next = lane!(self.builder, Add(block, 1));
        let blocks = field!(self, span => Span.blocks);
        let is_last = lane!(self.builder, ULe(blocks, next));
        let ended = self.builder.new_label();
        self.builder.jump_if(is_last, ended, &[]);
        self.builder.repeat(&[next]);
        self.builder.place(ended, &[]);
        Ok(())
    }

    fn arrange(&mut self, entry: &EntryPoint) -> Result<Arrangement> {
        let state = &self.options.state.fragment;
        let mut usage = ShaderUsage::default();
        let mut inputs = Vec::new();
        let mut outputs = Vec::new();
        if !state.has_no_shader {
            usage = ShaderUsage::of(self.module, entry);
            inputs = self.used_scalars(entry, StorageClass::Input)?;
            outputs = self.used_scalars(entry, StorageClass::Output)?;
        }
        let asks_for_samples = inputs.iter().any(|input| {
            let built_in = input.decorations.built_in;
            input.decorations.sample
                || matches!(built_in, Some(BuiltIn::SampleId | BuiltIn::SamplePosition))
        });
        let writes_depth_or_mask = outputs
            .iter()
            .any(|output| output.decorations.built_in.is_some());
        // Testing early is faster, and nobody can tell unless the shader has a say in the tests'
        // results, or leaves a trace of having run.
        let order_matters = usage.discards
            || writes_depth_or_mask
            || state.operations.alpha_to_coverage
            || usage.has_side_effects;
        let has_mode = |mode| entry.mode(mode).is_some();
        Ok(Arrangement {
            per_sample: state.samples > 1 && (state.operations.sample_shading || asks_for_samples),
            tests_early: has_mode(ExecutionMode::EarlyFragmentTests) || !order_matters,
            needs_quads: usage.needs_quads || has_mode(ExecutionMode::RequireFullQuadsKHR),
        })
    }

    /// The scalars of all the inputs, or all the outputs, that an entry point uses.
    fn used_scalars(
        &mut self,
        entry: &EntryPoint,
        class: StorageClass,
    ) -> Result<Vec<InterfaceScalar>> {
        let mut scalars = Vec::new();
        for variable in entry.variables(self.module) {
            if variable.storage_class != class {
                continue;
            }
            let declaration = self.module.def(variable.result);
            self.enter(declaration.ok_or_else(|| self.ill_formed())?);
            let ty = self.module.pointee(variable.result_type);
            let layout = self.layouts.of(ty.ok_or_else(|| self.ill_formed())?)?;
            scalars.extend(self.interface_scalars(variable.result, &layout)?);
        }
        self.builder.site = Default::default();
        Ok(scalars)
    }

    /// The standard locations of the draw's samples, in sixteenths of a pixel.
    fn sample_locations(&self) -> &'static [[u32; 2]] {
        sample_positions(self.options.state.fragment.samples).unwrap_or(&[[8, 8]])
    }

    /// Where the sample with a number lies in its pixel.
    pub(super) fn sample_position(&mut self, number: Value) -> [Value; 2] {
        let locations = self.sample_locations();
        let builder = &mut self.builder;
        [0, 1].map(|axis| {
            // One word holds the coordinate of every sample, in four bits each.
            let coordinates = locations.iter().rev().map(|location| location[axis]);
            let packed = coordinates.fold(0, |packed, coordinate| packed << 4 | coordinate);
            let sixteenths = match locations {
                [_] => builder.word(packed),
                _ => lane!(builder, And(Shr(packed, Shl(number, 2)), 15)),
            };
            let sixteenths = to_float(builder, sixteenths);
            lane!(builder, FMul(sixteenths, { 1.0 / 16.0 }))
        })
    }

    /// The code for the block with this number in a span.
    fn fragment_block(
        &mut self,
        entry: &EntryPoint,
        arrangement: Arrangement,
        span: Record,
        block: Value,
    ) -> Result<()> {
        let lane = self
            .builder
            .value(StmtKind::Input(Input::Local(0)), Width::W32, &[]);
        let rasterised = self.rasterised_samples(arrangement, span, block, lane);
        let [span_column, row] = [0, 1].map(|axis| field!(self, span => Span.corner[axis]));
        let primitive = field!(self, span => Span.primitive);
        let primitive = self.record(HostData::Primitives, primitive);
        let builder = &mut self.builder;
        let column = lane!(builder, Add(span_column, Mul(block, BLOCK_SIDE)));
        // This is `spirula_raster::lane_offset`.
        let offset = [0, 1].map(|axis| {
            let within_quad = lane!(builder, And(Shr(lane, axis), 1));
            lane!(builder, Add(within_quad, And(Shr(lane, { axis + 1 }), 2)))
        });
        let done = builder.new_label();
        self.fragment = Some(Fragment {
            primitive,
            corner: [column, row],
            offset,
            rasterised,
            is_real: builder.temporary(Width::Bool),
            done,
            inputs: Vec::new(),
        });
        self.shade_block(entry, arrangement)?;
        self.builder.jump(done, &[]);
        self.builder.place(done, &[]);
        Ok(())
    }

    /// A lane's samples, with the coverage that the rasteriser found.
    fn rasterised_samples(
        &mut self,
        arrangement: Arrangement,
        span: Record,
        block: Value,
        lane: Value,
    ) -> Vec<Sample> {
        const MASK_BYTES: u32 = size_of::<u16>() as u32;
        let numbers: Vec<Value> = if arrangement.per_sample {
            vec![field!(self, span => Span.sample)]
        } else {
            let count = self.sample_locations().len() as u32;
            (0..count).map(|number| self.builder.word(number)).collect()
        };
        let span_masks = field!(self, span => Span.masks);
        let masks = self.host_data(HostData::Masks);
        let builder = &mut self.builder;
        let first_mask = lane!(
            builder,
            Add(span_masks, Mul(block, { numbers.len() as u32 }))
        );
        let operands = [masks, first_mask, builder.boolean(true)];
        let lane_bit = lane!(builder, Shl(1, lane));

        let mut samples = Vec::new();
        for (number, index) in numbers.into_iter().zip(0..) {
            let access = Access {
                scale: MASK_BYTES,
                offset: index * MASK_BYTES,
                ..Access::plain(Space::Constant)
            };
            let mask = self
                .builder
                .value(StmtKind::Load(access), Width::W16, &operands);
            let mask = self.builder.resize(mask, Width::W32);
            samples.push(Sample {
                number,
                covered: lane!(self.builder, Ne(And(mask, lane_bit), 0)),
                position: self.sample_position(number),
            });
        }
        samples
    }

    fn shade_block(&mut self, entry: &EntryPoint, arrangement: Arrangement) -> Result<()> {
        let mut samples = self.shaded().rasterised.clone();
        if arrangement.tests_early {
            self.test_samples(&mut samples, None);
        }
        self.start_invocations(&samples, arrangement);
        if !self.options.state.fragment.has_no_shader {
            self.entry_point(entry)?;
        }
        let outputs = self.final_outputs(BUILT_IN_OUTPUTS)?;
        let is_real = self.is_real();
        self.reduce_coverage(&mut samples, &outputs, is_real);
        if !arrangement.tests_early {
            let has_attachment = self.options.state.fragment.depth.is_some();
            let depth = find_built_in(&outputs, BuiltIn::FragDepth).filter(|_| has_attachment);
            let depth = depth.map(|output| self.consume(output, is_real));
            self.test_samples(&mut samples, depth);
        }
        self.write_colors(&outputs, &samples);
        if self.builder.ill_formed {
            return Err(self.invalid("has a built-in output of the wrong type"));
        }
        Ok(())
    }

    /// Ends the lanes that need not run the shader, and makes helpers of the others that cover no
    /// sample.
    fn start_invocations(&mut self, samples: &[Sample], arrangement: Arrangement) {
        let Fragment { is_real, done, .. } = *self.shaded();
        let builder = &mut self.builder;
        let covers = any_covered(builder, samples);
        let (runs, is_not_helper) = if arrangement.needs_quads {
            let any_in_quad = SubgroupOp::Combine(Operation::Or, spirula_lanes::Span::Cluster(4));
            let runs = builder.value(StmtKind::Subgroup(any_in_quad), Width::Bool, &[covers]);
            (runs, covers)
        } else {
            (covers, builder.boolean(true))
        };
        let is_idle = lane!(builder, Not(runs));
        builder.jump_if(is_idle, done, &[]);
        builder.write(is_real, is_not_helper);
    }

    /// Uncovers a helper's samples, and those that the shader's sample mask or its alpha excludes.
    fn reduce_coverage(&mut self, samples: &mut [Sample], outputs: &[Output], is_real: Value) {
        let mask = find_built_in(outputs, BuiltIn::SampleMask);
        let mask = mask.map(|output| self.consume(output, is_real));
        let alpha = self.coverage_alpha(outputs, is_real);
        let count = f64::from(self.options.state.fragment.samples.max(1));
        let builder = &mut self.builder;
        for Sample {
            number, covered, ..
        } in samples
        {
            *covered = lane!(builder, And({ *covered }, is_real));
            if let Some(mask) = mask {
                let is_in_mask = lane!(builder, Ne(And(Shr(mask, { *number }), 1), 0));
                *covered = lane!(builder, And({ *covered }, is_in_mask));
            }
            if let Some(alpha) = alpha {
                let number = to_float(builder, *number);
                let threshold = lane!(builder, FDiv(FAdd(number, 0.5), count));
                *covered = lane!(builder, And({ *covered }, FLe(threshold, alpha)));
            }
        }
    }

    /// Where each lane's sample is in an attachment. Any lane may read it. For a write, the guard
    /// must be narrowed to the lanes that are covered.
    pub(super) fn attachment_address(
        &mut self,
        role: AttachmentRole,
        format: Format,
        sample: Sample,
    ) -> TexelAddress {
        let [column, row] = self.shaded().corner;
        let [right, down] = self.shaded().offset;
        let layout = self.fixed_record(HostData::AttachmentLayouts, role.index());
        let row_pitch = field!(self, layout => AttachmentLayout.row_pitch);
        let sample_pitch = field!(self, layout => AttachmentLayout.sample_pitch);
        let allocation = self.host_data(HostData::Attachment(role.index()));
        let builder = &mut self.builder;
        let plane_start = lane!(builder, Mul({ sample.number }, sample_pitch));
        let corner = lane!(builder, Add(Add(Mul(row, row_pitch), plane_start), column));
        // The JIT knows an index of this form, and moves each row of the block as one vector.
        let index = lane!(builder, Add(Add(corner, right), Mul(down, row_pitch)));
        TexelAddress {
            access: Access {
                scale: format.bytes(),
                ..Access::plain(Space::Buffer)
            },
            allocation,
            index,
            guard: builder.boolean(true),
        }
    }
}

fn find_built_in(outputs: &[Output], built_in: BuiltIn) -> Option<Output> {
    let found = outputs
        .iter()
        .find(|output| output.built_in() == Some(built_in));
    found.copied()
}
