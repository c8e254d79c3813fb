//! Counted loops, in each of the shapes that compilers give them.

use spirula_binary::Id;
use spirula_ir::{Scalar, ScalarKind};
use spirula_spec::{LoopControl, Op, SelectionControl};

use super::flow::Kind;
use super::types::BOOL;
use super::values::is_integer;
use super::{Maker, WELL_FORMED};

pub(super) const MAX_TRIPS: u32 = 4;

/// Where a loop tests its counter.
#[derive(Clone, Copy, PartialEq)]
enum Test {
    InHeader,
    AfterHeader,
    /// In a selection after the header, one arm of which breaks.
    InSelection,
    AtEnd,
    /// At the end of the header, which is the whole loop.
    InOnlyBlock,
}

/// What a loop counts with. It reaches `end` in 1 to [`MAX_TRIPS`] steps.
struct Counter {
    scalar: Scalar,
    start: Id,
    step: u64,
    end: Id,
    /// Where it is kept, unless that is a phi.
    variable: Option<Id>,
}

impl Maker<'_> {
    pub(super) fn repetition(&mut self) {
        let phis = self.scoped(|this| {
            this.nest();
            this.context.repeats *= MAX_TRIPS;
            this.counted_loop()
        });
        // The header's values outlive the loop, each as it was when the invocation left.
        self.values.extend(&phis);
        self.merge();
        phis.into_iter().take(1).for_each(|phi| self.observe(phi));
    }

    /// Adds all of a loop but its merge block, and returns the phis of its header.
    fn counted_loop(&mut self) -> Vec<Id> {
        use Test::*;
        let counter = self.counter();
        let test = self.pick(&[
            InHeader,
            AfterHeader,
            AfterHeader,
            InSelection,
            AtEnd,
            InOnlyBlock,
        ]);
        let (exit, merge) = self.target(Kind::LoopMerge);
        let (next, continue_target) = self.target(Kind::Continue);
        let mut carried = Vec::from_iter(
            self.targets[next]
                .types
                .clone()
                .into_iter()
                .map(|ty| self.value(ty, 1)),
        );
        let others = carried.len();
        let before = self.label();
        let [first, body, breaking] = [(); 3].map(|()| self.new_id());
        carried.extend(counter.variable.is_none().then_some(counter.start));
        let header = if test == InOnlyBlock {
            continue_target
        } else {
            self.new_id()
        };
        self.push(Op::Branch, header);
        self.begin(header);
        let phis = Vec::from_iter(
            carried
                .iter()
                .map(|&first| self.emit(Op::Phi, self.type_of(first), (first, before))),
        );
        let count = counter
            .variable
            .map_or_else(|| phis[others], |variable| self.load(variable));
        self.uniform.extend(self.context.converged.then_some(count));
        self.aside(false);

        let control = self.pick(&[
            LoopControl::None,
            LoopControl::Unroll,
            LoopControl::Unroll,
            LoopControl::DontUnroll,
        ]);
        let declaration = (merge, continue_target, control);
        if matches!(test, AfterHeader | InSelection | AtEnd) {
            self.push(Op::LoopMerge, declaration);
            self.push(Op::Branch, if test == AtEnd { body } else { first });
        }
        match test {
            InHeader => {
                let branch = self.test(&counter, count, [body, merge]);
                self.edge(exit);
                self.push(Op::LoopMerge, declaration);
                self.push(Op::BranchConditional, branch);
            }
            AfterHeader => {
                self.begin(first);
                let branch = self.test(&counter, count, [body, merge]);
                self.edge(exit);
                self.push(Op::BranchConditional, branch);
            }
            InSelection => {
                self.begin(first);
                let branch = self.test(&counter, count, [body, breaking]);
                self.push(Op::SelectionMerge, (body, SelectionControl::None));
                self.push(Op::BranchConditional, branch);
                self.begin(breaking);
                self.scoped(|this| this.leave(exit));
            }
            AtEnd | InOnlyBlock => {}
        }
        let mut again = if test == InOnlyBlock {
            self.aside(false);
            let values = self.edge(next);
            self.targets.pop();
            values
        } else {
            self.arm(body, next, 12);
            let values = self.arrive().unwrap_or_else(|| phis[..others].into());
            self.aside(true);
            values
        };

        let latch = self.label();
        let stepped = self.with_constant(Op::IAdd, count, counter.step);
        match counter.variable {
            Some(variable) => _ = self.push(Op::Store, (variable, stepped)),
            None => again.push(stepped),
        }
        if matches!(test, AtEnd | InOnlyBlock) {
            let branch = self.test(&counter, stepped, [header, merge]);
            self.edge(exit);
            (test == InOnlyBlock).then(|| self.push(Op::LoopMerge, declaration));
            self.push(Op::BranchConditional, branch);
        } else {
            self.push(Op::Branch, header);
        }
        for ((&phi, first), again) in phis.iter().zip(carried).zip(again) {
            let inst = self.module.def(phi).expect("it was emitted");
            let ty = self.type_of(phi);
            self.module
                .replace(inst, Op::Phi, &(ty, phi, first, before, again, latch))
                .expect(WELL_FORMED);
        }
        phis
    }

    fn counter(&mut self) -> Counter {
        let scalar = self.any_scalar(is_integer);
        let first = self.rng.u64(10..14);
        let step = self.pick(&[1, 1, 2, u64::MAX]);
        let start = self.splat(scalar, 1, first);
        let end = if self.one_in(2) {
            let trips = self.rng.u64(1..=MAX_TRIPS.into());
            self.splat(scalar, 1, first.wrapping_add(trips.wrapping_mul(step)))
        } else {
            let more = self.deciding(|this| this.index(MAX_TRIPS));
            let more = self.convert(more, scalar);
            let distance = self.with_constant(Op::IMul, more, step);
            self.with_constant(Op::IAdd, distance, first.wrapping_add(step))
        };
        let variable = self.one_in(2).then(|| {
            let variable = self.variable(self.type_of(start), None);
            self.push(Op::Store, (variable, start));
            variable
        });
        Counter {
            scalar,
            start,
            step,
            end,
            variable,
        }
    }

    /// The operands of a branch to the first of `labels` while `count` has not reached the end, and then the second.
    fn test(&mut self, counter: &Counter, count: Id, mut labels: [Id; 2]) -> (Id, [Id; 2]) {
        let tests = match (
            counter.scalar.kind == ScalarKind::Signed,
            counter.step == u64::MAX,
        ) {
            _ if self.one_in(4) => [Op::INotEqual, Op::IEqual],
            (true, false) => [Op::SLessThan, Op::SGreaterThanEqual],
            (true, true) => [Op::SGreaterThan, Op::SLessThanEqual],
            (false, false) => [Op::ULessThan, Op::UGreaterThanEqual],
            (false, true) => [Op::UGreaterThan, Op::ULessThanEqual],
        };
        let bool = self.numeric(BOOL, 1);
        let inverted = usize::from(self.one_in(4));
        labels.rotate_left(inverted);
        (
            self.emit(tests[inverted], bool, (count, counter.end)),
            labels,
        )
    }
}
