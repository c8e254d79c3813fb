//! Helper invocations, and the derivatives that they run for.
//!
//! A *helper* runs the shader only so that the others in its quad of 2x2 pixels can see its
//! values. It covers no sample, or it has been demoted. It writes nothing, and prints nothing.

use spirula_binary::Result;
use spirula_lanes::{Event, StmtKind, SubgroupOp, Value, lane};
use spirula_spec::Op;

use super::Fragment;
use crate::Lowering;

impl Lowering<'_> {
    /// Whether the invocation is not a helper. Only a fragment shader has helpers.
    pub(crate) fn is_real(&mut self) -> Value {
        match &self.fragment {
            Some(fragment) => self.builder.read(fragment.is_real),
            None => self.builder.boolean(true),
        }
    }

    /// A condition, made false for helpers.
    pub(crate) fn unless_helper(&mut self, condition: Value) -> Value {
        let is_real = self.is_real();
        lane!(self.builder, And(condition, is_real))
    }

    pub(super) fn is_helper(&mut self) -> Value {
        let is_real = self.is_real();
        lane!(self.builder, Not(is_real))
    }

    /// The block that is being shaded, for an instruction that only a fragment shader may have.
    fn require_fragment(&self, op: Op) -> Result<&Fragment> {
        let outside = || self.unsupported(format!("{op} outside a fragment shader"));
        self.fragment.as_ref().ok_or_else(outside)
    }

    /// The instructions that end an invocation, demote it, or ask whether it is a helper.
    pub(crate) fn helper_instruction(&mut self, op: Op) -> Result<Vec<Value>> {
        let Fragment { is_real, done, .. } = *self.require_fragment(op)?;
        match op {
            Op::IsHelperInvocationEXT => return Ok(vec![self.is_helper()]),
            Op::DemoteToHelperInvocation => {
                let never = self.builder.boolean(false);
                self.builder.write(is_real, never);
            }
            _ => self.builder.jump(done, &[]),
        }
        Ok(Vec::new())
    }

    /// What each value gains across its quad: along a row for axis 0, and down a column for axis
    /// 1. Where the neighbour is not running this too, it gains zero.
    pub(crate) fn differences(&mut self, values: &[Value], axis: u32) -> Result<Vec<Value>> {
        self.require_fragment(self.current().op())?;
        let lane = self.subgroup_lane();
        let builder = &mut self.builder;
        let neighbour = lane!(builder, Xor(lane, { 1 << axis }));
        let is_second = lane!(builder, Ne(And(lane, { 1 << axis }), 0));
        let always = builder.boolean(true);
        let mut of_neighbour = |value: Value| {
            let shuffle = StmtKind::Subgroup(SubgroupOp::Shuffle);
            builder.value(shuffle, builder.width(value), &[value, neighbour])
        };
        // A shuffle gives zero from a lane that is not active.
        let has_neighbour = of_neighbour(always);
        let others: Vec<Value> = values.iter().copied().map(of_neighbour).collect();
        if self.options.checked {
            let is_alone = lane!(self.builder, Not(has_neighbour));
            let operands = [self.unless_helper(is_alone), self.builder.word(axis)];
            self.builder
                .effect(StmtKind::Event(Event::DivergentDerivative), &operands);
        }
        let difference = |(&own, other): (&Value, Value)| {
            let gain = lane!(
                self.builder,
                Select(is_second, FSub(own, other), FSub(other, own))
            );
            lane!(self.builder, Select(has_neighbour, gain, 0))
        };
        Ok(values.iter().zip(others).map(difference).collect())
    }

    /// The instructions of the derivative class. The coarse ones are as fine as the others.
    pub(crate) fn derivative(&mut self) -> Result<Vec<Value>> {
        let values = self.leaves(self.argument(0)?)?;
        match self.current().op() {
            Op::DPdx | Op::DPdxFine | Op::DPdxCoarse => self.differences(&values, 0),
            Op::DPdy | Op::DPdyFine | Op::DPdyCoarse => self.differences(&values, 1),
            _ => {
                let across = self.differences(&values, 0)?;
                let down = self.differences(&values, 1)?;
                let width = |(x, y): (Value, Value)| lane!(self.builder, FAdd(FAbs(x), FAbs(y)));
                Ok(across.into_iter().zip(down).map(width).collect())
            }
        }
    }
}
