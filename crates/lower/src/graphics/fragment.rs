//! The fragment stage: a workgroup takes a span's blocks in turn, with a lane for each pixel.
//!
//! A lane that covers no sample runs only if the shader needs its quad whole. It is then a *helper*, as one that has
//! been demoted is too, and writes nothing.

use spirula_binary::Result;
use spirula_ir::reflect::EntryPoint;
use spirula_ir::scalar::{Operation, Width};
use spirula_raster::{Span, sample_positions};
use spirula_spec::{BuiltIn, ExecutionMode, Op, StorageClass};

use super::{Habits, Output, Port, Slot};
use crate::Lowering;
use crate::image::texel;
use spirula_lanes::build::Temporary;
use spirula_lanes::{
    Access, Event, Fixture, Input, Label, Space, StmtKind, SubgroupOp, Surface, Value, lane,
};

const OUTPUTS: &[BuiltIn] = &[BuiltIn::FragDepth, BuiltIn::SampleMask];

/// One of the samples that an invocation stands for.
#[derive(Clone, Copy)]
pub(super) struct Sample {
    pub number: Value,
    /// Its place in the pixel.
    pub position: [Value; 2],
    pub covered: Value,
}

/// The block that is being shaded.
pub(crate) struct Fragment {
    /// The index of its primitive.
    pub(super) primitive: Value,
    /// Its first pixel, and what each lane adds to that.
    corner: [Value; 2],
    offset: [Value; 2],
    pub(super) samples: Vec<Sample>,
    /// The samples that the primitive covers, before any test.
    pub(super) rasterised: Vec<Sample>,
    /// Whether the invocation is not a helper.
    is_real: Temporary,
    /// Where an invocation goes when it ends early.
    done: Label,
    pub(super) inputs: Vec<Port>,
}

impl Lowering<'_> {
    pub(super) fn shaded(&self) -> &Fragment {
        self.fragment
            .as_ref()
            .expect("a fragment shader is being lowered")
    }

    /// The column and the row of a fragment shader's pixel.
    pub(crate) fn pixel(&mut self) -> Option<[Value; 2]> {
        let Fragment { corner, offset, .. } = *self.fragment.as_ref()?;
        Some([0, 1].map(|axis| lane!(self.builder, Add({ corner[axis] }, { offset[axis] }))))
    }

    /// Whether the invocation is not a helper, as no other stage's is.
    pub(crate) fn is_real(&mut self) -> Value {
        let is_real = self.fragment.as_ref().map(|fragment| fragment.is_real);
        is_real.map_or(self.builder.boolean(true), |is_real| {
            self.builder.read(is_real)
        })
    }

    pub(crate) fn unless_helper(&mut self, condition: Value) -> Value {
        lane!(self.builder, And(condition, { self.is_real() }))
    }

    pub(super) fn is_helper(&mut self) -> Value {
        lane!(self.builder, Not({ self.is_real() }))
    }

    pub(super) fn fragment_stage(&mut self, entry: &EntryPoint) -> Result<()> {
        let state = &self.options.state.fragment;
        let (habits, [inputs, outputs]) = match state.has_no_shader {
            true => Default::default(),
            false => (
                self.habits(entry),
                [
                    self.used_slots(entry, StorageClass::Input)?,
                    self.used_slots(entry, StorageClass::Output)?,
                ],
            ),
        };
        let asks_for_samples = |slot: &Slot| {
            slot.decorations.sample
                || matches!(
                    slot.decorations.built_in,
                    Some(BuiltIn::SampleId | BuiltIn::SamplePosition)
                )
        };
        let per_sample = state.samples > 1
            && (state.operations.sample_shading || inputs.iter().any(asks_for_samples));
        let decides = habits.discards
            || state.operations.alpha_to_coverage
            || outputs.iter().any(|it| it.decorations.built_in.is_some());
        let is_early = entry.mode(ExecutionMode::EarlyFragmentTests).is_some()
            || !(decides || habits.has_effects);
        // The checker tells invocations apart by their workgroups.
        let joins_blocks = !self.options.checked;
        self.builder.interface_mut().per_sample = per_sample;

        let first = self.builder.word(0);
        let span = self
            .builder
            .value(StmtKind::Input(Input::Workgroup(0)), Width::W32, &[]);
        let block = if joins_blocks {
            self.builder.start_loop(&[first])[0]
        } else {
            first
        };
        self.start_block(span, block);
        self.shade_block(entry, habits, is_early)?;
        let done = self.shaded().done;
        self.builder.jump(done, &[]);
        self.builder.place(done, &[]);
        if joins_blocks {
            let next = lane!(self.builder, Add(block, 1));
            let ended = self.builder.new_label();
            let is_last = lane!(
                self.builder,
                ULe({ field!(self, Work, Span[span].blocks) }, next)
            );
            self.builder.jump_if(is_last, ended, &[]);
            self.builder.repeat(&[next]);
            self.builder.place(ended, &[]);
        }
        Ok(())
    }

    fn used_slots(&mut self, entry: &EntryPoint, class: StorageClass) -> Result<Vec<Slot>> {
        let mut slots = Vec::new();
        for variable in entry
            .variables(self.module)
            .into_iter()
            .filter(|variable| variable.storage_class == class)
        {
            self.enter(
                self.module
                    .def(variable.result)
                    .ok_or_else(|| self.ill_formed())?,
            );
            let layout = self.layouts.of(self
                .module
                .pointee(variable.result_type)
                .ok_or_else(|| self.ill_formed())?)?;
            slots.extend(self.slots(variable.result, &layout)?);
        }
        self.builder.site = Default::default();
        Ok(slots)
    }

    /// Where the sample with a number lies in its pixel.
    pub(super) fn sample_position(&mut self, number: Value) -> [Value; 2] {
        let positions = sample_positions(self.options.state.fragment.samples).unwrap_or(&[[8, 8]]);
        [0, 1].map(|axis| {
            let sixteenths = positions
                .iter()
                .rev()
                .fold(0, |all, position| all << 4 | position[axis]);
            let own = lane!(self.builder, And(Shr(sixteenths, Shl(number, 2)), 15));
            let own = if positions.len() == 1 {
                self.builder.word(sixteenths)
            } else {
                own
            };
            lane!(
                self.builder,
                FMul({ texel::real(&mut self.builder, own) }, { 1.0 / 16.0 })
            )
        })
    }

    fn start_block(&mut self, span: Value, block: Value) {
        let lane = self
            .builder
            .value(StmtKind::Input(Input::Local(0)), Width::W32, &[]);
        let offset = [0, 1].map(|axis| {
            lane!(
                self.builder,
                Add(And(Shr(lane, axis), 1), And(Shr(lane, { axis + 1 }), 2))
            )
        });
        let [x, y] = [0, 1].map(|axis| field!(self, Work, Span[span].corner, axis));
        let numbers = match self.builder.interface_mut().per_sample {
            true => vec![field!(self, Work, Span[span].sample)],
            false => Vec::from_iter(
                (0..sample_positions(self.options.state.fragment.samples).map_or(1, <[_]>::len)
                    as u32)
                    .map(|n| self.builder.word(n)),
            ),
        };
        let first = lane!(
            self.builder,
            Add(
                { field!(self, Work, Span[span].masks) },
                Mul(block, { numbers.len() as u32 })
            )
        );
        let operands = [
            self.fixture(Fixture::Masks),
            first,
            self.builder.boolean(true),
        ];
        let one = self.builder.word(1);
        let sample = |(number, offset): (Value, u32)| {
            let mask = self.builder.value(
                StmtKind::Load(Access {
                    scale: 2,
                    offset,
                    ..Access::plain(Space::Constant)
                }),
                Width::W16,
                &operands,
            );
            let covered = lane!(
                self.builder,
                Ne(
                    And({ self.builder.resize(mask, Width::W32) }, Shl(one, lane)),
                    0
                )
            );
            Sample {
                number,
                position: self.sample_position(number),
                covered,
            }
        };
        let samples = Vec::from_iter(numbers.into_iter().zip((0..).step_by(2)).map(sample));
        self.fragment = Some(Fragment {
            primitive: field!(self, Work, Span[span].primitive),
            corner: [lane!(self.builder, Add(x, Shl(block, 2))), y],
            offset,
            rasterised: samples.clone(),
            samples,
            is_real: self.builder.temporary(Width::Bool),
            done: self.builder.new_label(),
            inputs: Vec::new(),
        });
    }

    fn shade_block(&mut self, entry: &EntryPoint, habits: Habits, is_early: bool) -> Result<()> {
        if is_early {
            let tested = self.test_samples(self.shaded().samples.clone(), None);
            self.fragment
                .iter_mut()
                .for_each(|fragment| fragment.samples.clone_from(&tested));
        }
        let Fragment {
            is_real,
            done,
            ref samples,
            ..
        } = *self.shaded();
        let mut samples = samples.clone();
        let covers = samples
            .iter()
            .fold(self.builder.boolean(false), |any, sample| {
                lane!(self.builder, Or(any, { sample.covered }))
            });
        let runs =
            match habits.needs_quads || entry.mode(ExecutionMode::RequireFullQuadsKHR).is_some() {
                true => self.builder.value(
                    StmtKind::Subgroup(SubgroupOp::Combine(
                        Operation::Or,
                        spirula_lanes::Span::Cluster(4),
                    )),
                    Width::Bool,
                    &[covers],
                ),
                false => covers,
            };
        let is_idle = lane!(self.builder, Not(runs));
        self.builder.jump_if(is_idle, done, &[]);
        let known = if runs == covers {
            self.builder.boolean(true)
        } else {
            covers
        };
        self.builder.write(is_real, known);
        if !self.options.state.fragment.has_no_shader {
            self.entry_point(entry)?;
        }
        let outputs = self.final_outputs(OUTPUTS)?;
        let real = self.is_real();
        let built_in = |built_in| {
            outputs
                .iter()
                .copied()
                .find(|it: &Output| it.slot.decorations.built_in == Some(built_in))
        };
        let [mask, depth] = [BuiltIn::SampleMask, BuiltIn::FragDepth].map(built_in);
        let mask = mask.map(|mask| self.consume(mask, real));
        let alpha = self.coverage_alpha(&outputs, real);
        for sample in &mut samples {
            let builder = &mut self.builder;
            let count = self.options.state.fragment.samples.max(1);
            let threshold = lane!(
                builder,
                FDiv(FAdd({ texel::real(builder, sample.number) }, 0.5), {
                    f64::from(count)
                })
            );
            let kept = [
                mask.map(|mask| lane!(builder, Ne(And(Shr(mask, { sample.number }), 1), 0))),
                alpha.map(|it| lane!(builder, FLe(threshold, it))),
            ];
            sample.covered = kept
                .into_iter()
                .flatten()
                .fold(lane!(builder, And({ sample.covered }, real)), |all, it| {
                    lane!(builder, And(all, it))
                });
        }
        if !is_early {
            let depth = depth
                .filter(|_| self.options.state.fragment.depth.is_some())
                .map(|it| self.consume(it, real));
            samples = self.test_samples(samples, depth);
        }
        self.write_colors(&outputs, &samples);
        if self.builder.ill_formed {
            Err(self.invalid("has a built-in output of the wrong type"))
        } else {
            Ok(())
        }
    }

    /// Where a sample is in an attachment. Only lanes where `guard` holds touch it.
    pub(super) fn attachment_site(
        &mut self,
        fixture: Fixture,
        surface: Surface,
        sample: Sample,
        guard: Value,
    ) -> texel::Site {
        let &Fragment {
            corner: [x, y],
            offset: [dx, dy],
            ..
        } = self.shaded();
        let Surface {
            format,
            width,
            plane,
        } = surface;
        let corner = lane!(
            self.builder,
            Add(Add(Mul(y, width), Mul({ sample.number }, plane)), x)
        );
        let index = lane!(self.builder, Add(corner, Add(Mul(dy, width), dx)));
        (
            Access {
                scale: format.bytes(),
                ..Access::plain(Space::Buffer)
            },
            [self.fixture(fixture), index, guard],
        )
    }

    /// The instructions that end an invocation, demote it, or ask whether it is a helper.
    pub(crate) fn helper_instruction(&mut self, op: Op) -> Result<Vec<Value>> {
        let &Fragment { is_real, done, .. } = self
            .fragment
            .as_ref()
            .ok_or_else(|| self.unsupported(format!("{op} outside a fragment shader")))?;
        let never = self.builder.boolean(false);
        match op {
            Op::IsHelperInvocationEXT => return Ok(vec![self.is_helper()]),
            Op::DemoteToHelperInvocation => self.builder.write(is_real, never),
            _ => self.builder.jump(done, &[]),
        }
        Ok(Vec::new())
    }

    /// What each value gains along the rows, or the columns, of its quad; zero if the neighbour is not running this too.
    pub(crate) fn differences(&mut self, values: &[Value], axis: u32) -> Result<Vec<Value>> {
        if self.fragment.is_none() {
            return Err(
                self.unsupported(format!("{} outside a fragment shader", self.current().op()))
            );
        }
        let lane = self.subgroup_lane();
        let always = self.builder.boolean(true);
        let source = lane!(self.builder, Xor(lane, { 1 << axis }));
        let is_second = lane!(self.builder, Ne(And(lane, { 1 << axis }), 0));
        let mut neighbour = |value: Value| {
            self.builder.value(
                StmtKind::Subgroup(SubgroupOp::Shuffle),
                self.builder.width(value),
                &[value, source],
            )
        };
        let is_there = neighbour(always);
        let others = Vec::from_iter(values.iter().copied().map(neighbour));
        if self.options.checked {
            let is_missing = lane!(self.builder, Not(is_there));
            let args = [self.unless_helper(is_missing), self.builder.word(axis)];
            self.builder
                .effect(StmtKind::Event(Event::DivergentDerivative), &args);
        }
        let difference = |(&own, other): (&Value, Value)| {
            lane!(
                self.builder,
                Select(
                    is_there,
                    Select(is_second, FSub(own, other), FSub(other, own)),
                    0
                )
            )
        };
        Ok(values.iter().zip(others).map(difference).collect())
    }

    /// The coarse derivatives are as fine as the others.
    pub(crate) fn derivative(&mut self) -> Result<Vec<Value>> {
        let values = self.leaves(self.argument(0)?)?;
        match self.current().op() {
            Op::DPdx | Op::DPdxFine | Op::DPdxCoarse => self.differences(&values, 0),
            Op::DPdy | Op::DPdyFine | Op::DPdyCoarse => self.differences(&values, 1),
            _ => {
                let across = self.differences(&values, 0)?;
                let down = self.differences(&values, 1)?;
                Ok(across
                    .into_iter()
                    .zip(down)
                    .map(|(x, y)| lane!(self.builder, FAdd(FAbs(x), FAbs(y))))
                    .collect())
            }
        }
    }
}
