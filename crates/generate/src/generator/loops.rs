//! Counted loops, in each of the shapes that compilers give them.

use spirula_binary::Id;
use spirula_ir::{Scalar, ScalarKind};
use spirula_spec::{LoopControl, Op, SelectionControl};

use super::targets::{OpenTarget, TargetKind};
use super::types::is_integer;
use super::{Generator, WELL_FORMED};

/// The most times that a loop's body runs.
pub(super) const MAX_TRIPS: u32 = 4;

/// The step of a counter that counts down, at any width.
const MINUS_ONE: u64 = u64::MAX;

/// Where a loop tests its counter.
#[derive(Clone, Copy, PartialEq)]
enum ExitTest {
    InHeader,
    AfterHeader,
    /// In a selection after the header, one arm of which breaks.
    InSelection,
    InLatch,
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

/// A loop that is being made.
struct Loop {
    counter: Counter,
    exit_test: ExitTest,
    control: LoopControl,
    merge: OpenTarget,
    continue_target: OpenTarget,
    header: Id,
    /// The block after the header, if the exit test has one of its own.
    test_block: Id,
    /// The arm that breaks, if the exit test is a selection.
    break_block: Id,
    body: Id,
}

impl Generator<'_> {
    pub(super) fn loop_statement(&mut self) {
        let phis = self.scoped(|generator| {
            generator.enter_construct();
            generator.control.repeats *= MAX_TRIPS;
            generator.counted_loop()
        });
        // The header's values outlive the loop, each as it was when the invocation left.
        self.values.extend(&phis);
        self.begin_merge_block();
        if let Some(&phi) = phis.first() {
            self.observe(phi);
        }
    }

    /// Adds all of a loop but its merge block, and returns the phis of its header.
    fn counted_loop(&mut self) -> Vec<Id> {
        let counter = self.any_counter();
        let exit_test = self.pick(&[
            ExitTest::InHeader,
            ExitTest::AfterHeader,
            ExitTest::AfterHeader,
            ExitTest::InSelection,
            ExitTest::InLatch,
            ExitTest::InOnlyBlock,
        ]);
        let merge = self.open_target(TargetKind::LoopMerge);
        let continue_target = self.open_target(TargetKind::Continue);

        // The header has a phi for each of those of the continue target, and last one for the
        // counter.
        let mut initial_values =
            self.values_of(self.targets[continue_target.index].phi_types.clone(), 1);
        let carried_count = initial_values.len();
        if counter.variable.is_none() {
            initial_values.push(counter.start);
        }
        let preheader = self.current_label();
        let test_block = self.new_id();
        let body = self.new_id();
        let break_block = self.new_id();
        let header = if exit_test == ExitTest::InOnlyBlock {
            continue_target.label
        } else {
            self.new_id()
        };
        self.push(Op::Branch, header);
        self.begin_block(header);
        let mut phis = Vec::new();
        for &initial in &initial_values {
            phis.push(self.emit(Op::Phi, self.type_of(initial), (initial, preheader)));
        }
        let count = match counter.variable {
            Some(variable) => self.load(variable),
            None => phis[carried_count],
        };
        if self.control.is_converged {
            self.uniform.insert(count);
        }
        self.maybe_straight_statement();

        let control = self.pick(&[
            LoopControl::None,
            LoopControl::Unroll,
            LoopControl::Unroll,
            LoopControl::DontUnroll,
        ]);
        let shape = Loop {
            counter,
            exit_test,
            control,
            merge,
            continue_target,
            header,
            test_block,
            break_block,
            body,
        };
        self.enter_body(&shape, count);
        let mut next_values = self
            .fill_body(&shape)
            .unwrap_or_else(|| phis[..carried_count].to_vec());

        let latch = self.current_label();
        let next_count = self.with_constant(Op::IAdd, count, shape.counter.step);
        if let Some(variable) = shape.counter.variable {
            self.push(Op::Store, (variable, next_count));
        } else {
            next_values.push(next_count);
        }
        self.add_back_edge(&shape, next_count);

        for ((&phi, initial), next) in phis.iter().zip(initial_values).zip(next_values) {
            let inst = self.module.def(phi).expect("it was emitted");
            let operands = (self.type_of(phi), phi, initial, preheader, next, latch);
            self.module
                .replace(inst, Op::Phi, &operands)
                .expect(WELL_FORMED);
        }
        phis
    }

    fn push_loop_merge(&mut self, shape: &Loop) {
        let operands = (
            shape.merge.label,
            shape.continue_target.label,
            shape.control,
        );
        self.push(Op::LoopMerge, operands);
    }

    /// Ends the header, and adds the exit test if that comes before the body.
    fn enter_body(&mut self, shape: &Loop, count: Id) {
        match shape.exit_test {
            ExitTest::InHeader => {
                let branch =
                    self.test_counter(&shape.counter, count, shape.body, shape.merge.label);
                self.add_edge(shape.merge.index);
                self.push_loop_merge(shape);
                self.push(Op::BranchConditional, branch);
            }
            ExitTest::AfterHeader => {
                self.begin_test_block(shape);
                let branch =
                    self.test_counter(&shape.counter, count, shape.body, shape.merge.label);
                self.add_edge(shape.merge.index);
                self.push(Op::BranchConditional, branch);
            }
            ExitTest::InSelection => {
                self.begin_test_block(shape);
                let branch =
                    self.test_counter(&shape.counter, count, shape.body, shape.break_block);
                self.push(Op::SelectionMerge, (shape.body, SelectionControl::None));
                self.push(Op::BranchConditional, branch);
                self.begin_block(shape.break_block);
                self.scoped(|generator| generator.leave_to(shape.merge.index));
            }
            ExitTest::InLatch => {
                self.push_loop_merge(shape);
                self.push(Op::Branch, shape.body);
            }
            ExitTest::InOnlyBlock => {}
        }
    }

    fn begin_test_block(&mut self, shape: &Loop) {
        self.push_loop_merge(shape);
        self.push(Op::Branch, shape.test_block);
        self.begin_block(shape.test_block);
    }

    /// Adds the body and the continue construct, up to the latch. Returns the values that are
    /// carried to the next iteration, unless nothing reaches the continue target.
    fn fill_body(&mut self, shape: &Loop) -> Option<Vec<Id>> {
        if shape.exit_test == ExitTest::InOnlyBlock {
            self.maybe_straight_statement();
            let carried = self.add_edge(shape.continue_target.index);
            self.targets.pop();
            return Some(carried);
        }
        self.fill_arm(shape.body, shape.continue_target.index, 12);
        let carried = self.begin_target_block();
        self.maybe_statement_without_exit();
        carried
    }

    /// Ends the latch, with the exit test if that comes after the body.
    fn add_back_edge(&mut self, shape: &Loop, next_count: Id) {
        if !matches!(shape.exit_test, ExitTest::InLatch | ExitTest::InOnlyBlock) {
            self.push(Op::Branch, shape.header);
            return;
        }
        let branch = self.test_counter(&shape.counter, next_count, shape.header, shape.merge.label);
        self.add_edge(shape.merge.index);
        if shape.exit_test == ExitTest::InOnlyBlock {
            self.push_loop_merge(shape);
        }
        self.push(Op::BranchConditional, branch);
    }

    fn any_counter(&mut self) -> Counter {
        let scalar = self.any_scalar(is_integer);
        // From here no count wraps around, at any width.
        let first = self.rng.u64(10..14);
        let step = self.pick(&[1, 1, 2, MINUS_ONE]);
        let start = self.splat(scalar, 1, first);
        let end = if self.one_in(2) {
            let trips = self.rng.u64(1..=MAX_TRIPS.into());
            self.splat(scalar, 1, first.wrapping_add(trips.wrapping_mul(step)))
        } else {
            let extra_trips = self.control_value(|generator| generator.index_below(MAX_TRIPS));
            let extra_trips = self.convert(extra_trips, scalar);
            let extra_distance = self.with_constant(Op::IMul, extra_trips, step);
            self.with_constant(Op::IAdd, extra_distance, first.wrapping_add(step))
        };
        let variable = self.one_in(2).then(|| {
            let variable = self.add_local(self.type_of(start), None);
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

    /// The operands of a conditional branch that goes to `stay` while `count` has not reached the
    /// end, and then to `leave`.
    fn test_counter(&mut self, counter: &Counter, count: Id, stay: Id, leave: Id) -> [Id; 3] {
        let is_signed = counter.scalar.kind == ScalarKind::Signed;
        let [before_end, at_end] = match counter.step {
            _ if self.one_in(4) => [Op::INotEqual, Op::IEqual],
            MINUS_ONE if is_signed => [Op::SGreaterThan, Op::SLessThanEqual],
            MINUS_ONE => [Op::UGreaterThan, Op::ULessThanEqual],
            _ if is_signed => [Op::SLessThan, Op::SGreaterThanEqual],
            _ => [Op::ULessThan, Op::UGreaterThanEqual],
        };
        let bool_type = self.bool_type();
        if self.one_in(4) {
            let is_done = self.emit(at_end, bool_type, (count, counter.end));
            [is_done, leave, stay]
        } else {
            let goes_on = self.emit(before_end, bool_type, (count, counter.end));
            [goes_on, stay, leave]
        }
    }
}
