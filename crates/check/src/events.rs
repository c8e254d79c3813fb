//! Makes findings of the faults that a checked lane program detects by itself, and raises as
//! events.
//!
//! This is the one place that knows which operand of an [`Event`] holds what. Operand 0 always says
//! which lanes raise it.

use spirula_binary::TypeId;
use spirula_ir::InstId;
use spirula_lanes::{Event, Origin, Sink, Space, StmtKind};
use spirula_runtime::{Arrival, Step, Workgroup};

use crate::finding::{
    Array, BarrierArrival, BoundsViolation, InvocationIndex, TexelAccess, TexelAxes, ValueOrigin,
};
use crate::repeats::{Collector, RepeatKey};
use crate::symbolize::{Depth, Pointer, Symbolizer};
use crate::{Finding, FindingKind, Robustness, bounds};

/// The operands of the events about an index.
const INDEX: usize = 1;
const LENGTH: usize = 2;
/// Where the array starts, or in a kernel's pointer arithmetic, the allocation.
const BASE: usize = 3;

/// The operands of the events about an image. A position and an extent take five each.
const IMAGE: usize = 1;
const POSITION: usize = 2;
const EXTENT: usize = 7;

/// The one operand of the other events.
const DIVISOR: usize = 1;
const ORIGIN: usize = 1;
const QUAD_AXIS: usize = 1;

/// An event that some invocations have raised together. The lowest of them stands for all.
pub(crate) struct Raised<'s> {
    symbols: Symbolizer<'s>,
    step: &'s Step<'s>,
    first: InvocationIndex,
    robustness: &'s [Robustness],
}

impl<'s> Raised<'s> {
    pub fn new(symbols: Symbolizer<'s>, step: &'s Step<'s>, robustness: &'s [Robustness]) -> Self {
        Self {
            symbols,
            step,
            first: InvocationIndex::first_of(step),
            robustness,
        }
    }

    /// Whether an event about an image is about the null allocation.
    pub fn has_null_image(&self) -> bool {
        self.operand(IMAGE) == 0
    }

    /// Adds the event to `findings`, if it is a fault.
    pub fn report(&self, event: Event, findings: &mut Collector) {
        let at = || self.symbols.first_occurrence(self.step);
        let mut add = |kind: FindingKind, describe: &dyn Fn() -> Finding| {
            let count = if kind.stops() { 1 } else { self.step.count() };
            findings.add(RepeatKey::at(kind, self.inst()), count, describe);
        };
        match event {
            Event::DescriptorOutOfBounds { region, signed } => {
                add(FindingKind::OutOfBounds, &|| {
                    let array = Array::Descriptors(self.symbols.variable_name(region));
                    self.out_of_bounds(self.bad_index(array, signed), None)
                });
            }
            Event::IndexOutOfBounds {
                allocation,
                signed,
                array,
                scale,
                offset,
            } => add(FindingKind::OutOfBounds, &|| {
                let violation = match array {
                    Some(ty) => self.bad_index(self.array(allocation, ty, scale, offset), signed),
                    None => self.bad_pointer_offset(),
                };
                // No feature defines an index beyond a length that the shader states.
                let has_length = self.operand(LENGTH) != 0;
                let defined_by = self.defining_feature(allocation).filter(|_| !has_length);
                self.out_of_bounds(violation, defined_by)
            }),
            Event::TexelOutOfBounds { axes, layered } => add(FindingKind::OutOfBounds, &|| {
                let defined_by = self.defining_feature(self.operand(IMAGE) as u32);
                self.out_of_bounds(self.bad_texel(axes.into(), layered), defined_by)
            }),
            Event::UnboundImage => add(FindingKind::OutOfBounds, &|| {
                self.out_of_bounds(self.unbound_image(), None)
            }),
            Event::AttributeOutOfBounds { location } => {
                add(FindingKind::OutOfBounds, &|| self.bad_attribute(location));
            }
            Event::MissingOutput(varying) => add(FindingKind::Uninitialized, &|| {
                Finding::MissingOutput { at: at(), varying }
            }),
            Event::DivergentDerivative => add(FindingKind::DivergentDerivative, &|| {
                self.divergent_derivative()
            }),
            Event::BadDivision => add(
                FindingKind::DivisionByZero,
                &|| match self.operand(DIVISOR) {
                    0 => Finding::DivisionByZero(at()),
                    _ => Finding::DivisionOverflow(at()),
                },
            ),
            Event::Unreachable => add(FindingKind::Unreachable, &|| Finding::Unreachable(at())),
            Event::StepLimit => add(FindingKind::StepLimit, &|| Finding::StepLimit {
                at: at(),
                may_be_waiting: self.loop_may_be_waiting(),
            }),
            Event::Undefined(sink) => self.report_undefined(sink, findings),
            Event::Instruction | Event::Result(_) => {}
        }
    }

    fn inst(&self) -> InstId {
        self.symbols.inst(self.step.stmt().site)
    }

    fn operand(&self, index: usize) -> u64 {
        self.step.operand(index, self.first.local)
    }

    fn out_of_bounds(&self, violation: BoundsViolation, defined_by: Option<Robustness>) -> Finding {
        let local = self.first.local;
        bounds::finding(self.symbols, self.step, local, violation, defined_by)
    }

    fn defining_feature(&self, allocation: u32) -> Option<Robustness> {
        let enabled = self.robustness;
        bounds::defining_feature(self.symbols, self.step, Space::Buffer, allocation, enabled)
    }

    /// The index, read as a number with a sign.
    fn signed_index(&self) -> i128 {
        let width = self.symbols.program.width(self.step.stmt().args[INDEX]);
        let unused_bits = u64::BITS - width.bits();
        ((self.operand(INDEX) << unused_bits) as i64 >> unused_bits).into()
    }

    fn bad_index(&self, array: Array, is_signed: bool) -> BoundsViolation {
        let index = if is_signed {
            self.signed_index()
        } else {
            self.operand(INDEX).into()
        };
        BoundsViolation::Index {
            array,
            index,
            length: Some(self.operand(LENGTH)).filter(|&length| length > 0),
        }
    }

    /// The array of type `ty` that an [`Event::IndexOutOfBounds`] with these fields is about.
    fn array(&self, allocation: u32, ty: TypeId, scale: u32, offset: u32) -> Array {
        if allocation == 0 {
            return Array::BehindPointer;
        }
        let start = Pointer {
            space: Space::Private,
            allocation,
            offset: self.operand(BASE) * u64::from(scale) + u64::from(offset),
        };
        Array::Part(self.symbols.part(start, Depth::Type(ty)))
    }

    fn bad_pointer_offset(&self) -> BoundsViolation {
        let symbols = self.symbols;
        let allocation = symbols.is_kernel().then(|| self.operand(BASE) as u32);
        if allocation == Some(0) {
            return BoundsViolation::NullPointer;
        }
        let memory = allocation
            .filter(|&allocation| symbols.owner(Space::Buffer, allocation).is_some())
            .map(|allocation| symbols.memory(Space::Buffer, allocation));
        BoundsViolation::PointerOffset {
            offset: self.signed_index(),
            memory,
        }
    }

    fn texel_axes(&self, first_operand: usize) -> TexelAxes {
        let [column, row, slice, level, sample] =
            std::array::from_fn(|n| self.operand(first_operand + n) as u32);
        TexelAxes {
            coordinates: [column, row, slice],
            level,
            sample,
        }
    }

    fn bad_texel(&self, dimensions: usize, is_layered: bool) -> BoundsViolation {
        let allocation = self.operand(IMAGE) as u32;
        let image = (allocation != 0).then(|| self.symbols.memory(Space::Buffer, allocation));
        let extent = self.texel_axes(EXTENT);
        match image {
            // Every image has a level, so there is none behind this descriptor.
            Some(descriptor) if extent.level == 0 => BoundsViolation::UnboundImage(descriptor),
            _ => BoundsViolation::Texel(TexelAccess {
                image,
                position: self.texel_axes(POSITION),
                extent,
                dimensions,
                is_layered,
            }),
        }
    }

    fn unbound_image(&self) -> BoundsViolation {
        let allocation = self.operand(IMAGE) as u32;
        BoundsViolation::UnboundImage(self.symbols.memory(Space::Buffer, allocation))
    }

    fn bad_attribute(&self, location: u32) -> Finding {
        let violation = BoundsViolation::Attribute {
            location,
            index: self.operand(INDEX),
            length: self.operand(LENGTH),
        };
        let is_defined = self.robustness.contains(&Robustness::Buffers);
        self.out_of_bounds(violation, is_defined.then_some(Robustness::Buffers))
    }

    fn divergent_derivative(&self) -> Finding {
        // The two lowest bits of a local index are the pixel's place in its quad.
        let neighbour = self.first.local ^ (1 << self.operand(QUAD_AXIS));
        let neighbour = InvocationIndex::in_step(self.step, neighbour);
        Finding::DivergentDerivative {
            at: self.symbols.first_occurrence(self.step),
            neighbour: self.symbols.invocation(neighbour),
        }
    }

    /// Whether the loop that ends here reads something that another invocation could change.
    fn loop_may_be_waiting(&self) -> bool {
        let before = &self.symbols.program.code()[..self.step.position()];
        let body = before.iter().rev();
        body.take_while(|stmt| stmt.kind != StmtKind::Loop)
            .filter_map(|stmt| stmt.kind.access())
            .any(|access| access.watched)
    }

    /// Each invocation's value may come from another origin, and so be a finding of its own.
    fn report_undefined(&self, sink: Sink, findings: &mut Collector) {
        let symbols = self.symbols;
        for local in self.step.invocations() {
            let origin_number = self.step.operand(ORIGIN, local) as u32;
            let origin = symbols.program.origin(origin_number);
            let kind = match origin {
                Origin::Result(..) => FindingKind::UndefinedResult,
                _ => FindingKind::Uninitialized,
            };
            let source = origin_inst(symbols, origin).unwrap_or(self.inst());
            findings.add(RepeatKey::between(kind, self.inst(), source), 1, || {
                let invocation = InvocationIndex::in_step(self.step, local);
                Finding::UndefinedValue {
                    at: symbols.occurrence(self.step.stmt().site, invocation),
                    sink,
                    origin: describe_origin(symbols, origin),
                }
            });
        }
    }
}

/// The instruction that made an undefined value, or declared its variable.
fn origin_inst(symbols: Symbolizer<'_>, origin: Origin) -> Option<InstId> {
    match origin {
        Origin::Result(site, _) | Origin::Undef(site) | Origin::Attribute(site, _) => {
            Some(symbols.inst(site))
        }
        Origin::Variable(region) => symbols.module.def(symbols.variable(region)?),
        Origin::Blended { .. } => None,
    }
}

fn describe_origin(symbols: Symbolizer<'_>, origin: Origin) -> ValueOrigin {
    let module = symbols.module;
    match origin {
        Origin::Result(site, condition) => {
            let inst = module.inst(symbols.inst(site));
            let extended = module.ext_inst(inst);
            ValueOrigin::Result {
                stack: symbols.call_stack(site),
                operation: extended.map_or(inst.op().name(), |extended| extended.name()),
                condition,
            }
        }
        Origin::Variable(region) => {
            let Some(variable) = symbols.variable(region) else {
                return ValueOrigin::Unknown;
            };
            let layout = symbols.layout(region);
            ValueOrigin::Variable {
                name: symbols.variable_name(region),
                declaration: module.def_inst(variable).map_or(0, |inst| inst.at()),
                is_composite: layout.is_some_and(|layout| layout.leaves > 1),
            }
        }
        Origin::Undef(site) => ValueOrigin::Undef(symbols.call_stack(site)),
        Origin::Attribute(site, location) => ValueOrigin::MissingAttribute {
            stack: symbols.call_stack(site),
            location,
        },
        Origin::Blended {
            location,
            index,
            component,
        } => ValueOrigin::MissingBlendSource {
            location,
            index,
            component,
        },
    }
}

/// The finding that a workgroup's invocations wait at `arrivals`, and can go no further.
pub(crate) fn divergent_barrier(
    symbols: Symbolizer<'_>,
    workgroup: Workgroup,
    arrivals: &[Arrival],
) -> Finding {
    let describe = |arrival: &Arrival| {
        let first = InvocationIndex {
            workgroup: workgroup.index,
            local: arrival.first,
        };
        BarrierArrival {
            at: symbols.occurrence(arrival.site, first),
            count: arrival.count,
            iterations: arrival.iterations.clone(),
        }
    };
    Finding::DivergentBarrier {
        arrivals: arrivals.iter().map(describe).collect(),
        workgroup_size: symbols.program.invocations(),
    }
}
