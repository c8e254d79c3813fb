//! Statements, selections and switches.
//!
//! A construct decides at its start whether the whole workgroup stays together inside it. If so its
//! conditions are uniform, and nothing leaves it from where the workgroup has split.

use spirula_binary::Id;
use spirula_spec::{Op, SelectionControl};

use super::Generator;
use super::loops::MAX_TRIPS;
use super::targets::TargetKind;
use super::types::{is_integer, literal};

/// The most constructs around a statement.
const MAX_DEPTH: u32 = 5;
/// The most times that loops repeat a statement.
const MAX_REPEATS: u32 = 32;
/// How many values the selector of a switch can have. It is a power of two.
const SELECTOR_VALUES: u64 = 8;

/// What holds where statements are being added.
#[derive(Clone, Copy)]
pub(super) struct ControlState {
    /// Whether the whole workgroup is here together, as a barrier needs.
    pub is_converged: bool,
    /// Whether maximal reconvergence fixes the *tangle*: which invocations of a subgroup are here
    /// together.
    pub has_known_tangle: bool,
    /// Whether a break, a continue or a return may stand here.
    pub may_exit: bool,
    /// How many constructs enclose this place.
    pub depth: u32,
    /// How often the loops among those may repeat it.
    pub repeats: u32,
}

impl Default for ControlState {
    fn default() -> Self {
        Self {
            is_converged: false,
            has_known_tangle: false,
            may_exit: true,
            depth: 0,
            repeats: 1,
        }
    }
}

impl Generator<'_> {
    /// Adds statements until there are `count` of them, with those that are nested, or control
    /// cannot go on.
    pub(super) fn spend_statements(&mut self, count: u32) {
        self.statements_left = count;
        self.add_statements(count);
    }

    /// Adds up to `count` statements. Control may not reach their end.
    fn add_statements(&mut self, count: u32) {
        for _ in 0..count {
            if self.block.is_none() || self.statements_left == 0 {
                break;
            }
            self.statements_left -= 1;
            self.cost += self.control.repeats;
            self.add_statement();
        }
    }

    /// Perhaps adds a statement that does not leave its construct.
    pub(super) fn maybe_statement_without_exit(&mut self) {
        let control = self.control;
        self.control.may_exit = false;
        let count = self.rng.u32(..4) / 2;
        self.add_statements(count);
        self.control = control;
    }

    /// Perhaps adds a statement that does not leave its block.
    pub(super) fn maybe_straight_statement(&mut self) {
        let depth = std::mem::replace(&mut self.control.depth, MAX_DEPTH);
        self.maybe_statement_without_exit();
        self.control.depth = depth;
    }

    fn add_statement(&mut self) {
        let control = self.control;
        let ty = self.any_type();
        let may_nest = control.depth < MAX_DEPTH;
        let may_loop = may_nest && control.repeats * MAX_TRIPS <= MAX_REPEATS;
        match self.rng.u8(..28) {
            0..=3 if may_nest => self.selection(),
            4..=6 if may_loop => self.loop_statement(),
            7 if may_nest => self.switch(),
            8 => self.conditional_exit(),
            9..=11 if !self.callees.is_empty() => {
                let callee = self.rng.usize(..self.callees.len());
                self.call(callee);
            }
            13 | 14 if self.options.barriers && control.is_converged => {
                self.exchange_through_workgroup_memory()
            }
            15..=17 if self.options.subgroups && control.has_known_tangle => {
                self.subgroup_operation()
            }
            18 => self.atomic_statement(),
            19 | 20 => {
                self.add_initialised_local(ty);
            }
            21 | 22 => self.observe_memory(),
            _ if self.one_in(2) => self.store_statement(),
            _ => {
                let value = self.value(ty, 3);
                self.observe(value);
            }
        }
    }

    /// Decides whether the workgroup may split in a new construct.
    pub(super) fn enter_construct(&mut self) {
        self.control.depth += 1;
        self.control.is_converged &= !self.options.divergent || self.one_in(2);
    }

    /// Has `make` make a value on which control flow may depend here.
    pub(super) fn control_value(&mut self, make: impl FnOnce(&mut Self) -> Id) -> Id {
        self.needs_uniform = self.control.is_converged || self.one_in(6);
        let value = make(self);
        self.needs_uniform = false;
        value
    }

    fn condition(&mut self) -> Id {
        let bool_type = self.bool_type();
        self.control_value(|generator| {
            if generator.one_in(3) {
                generator.value(bool_type, 1)
            } else {
                generator.boolean(bool_type, 1, 1)
            }
        })
    }

    /// Fills the block `label` and what it leads to. That ends by going to the target `next`, or,
    /// with a chance of one in `exit_odds`, by a break, a continue or a return.
    pub(super) fn fill_arm(&mut self, label: Id, next: usize, exit_odds: u32) {
        self.scoped(|generator| {
            generator.begin_block(label);
            let count = generator.rng.u32(..5);
            generator.add_statements(count);
            if generator.block.is_some() {
                let exit = generator.any_exit().filter(|_| generator.one_in(exit_odds));
                generator.leave_to(exit.unwrap_or(next));
            }
        });
    }

    fn selection(&mut self) {
        self.scoped(Self::selection_construct);
        self.begin_merge_block();
    }

    fn selection_construct(&mut self) {
        self.enter_construct();
        let condition = self.condition();
        let merge = self.open_target(TargetKind::Join);
        let arms: Vec<Id> = (0..self.rng.u8(1..=2)).map(|_| self.new_id()).collect();
        let mut labels = [arms[0], arms.get(1).copied().unwrap_or(merge.label)];
        if self.one_in(4) {
            labels.reverse();
        }
        if arms.len() == 1 {
            self.add_edge(merge.index);
        }
        let hint = self.pick(&[SelectionControl::None, SelectionControl::Flatten]);
        self.push(Op::SelectionMerge, (merge.label, hint));
        self.push(Op::BranchConditional, (condition, labels));
        for label in arms {
            self.fill_arm(label, merge.index, 4);
        }
    }

    /// A break or a continue by a conditional branch with no merge of its own.
    fn conditional_exit(&mut self) {
        let Some(exit) = self.any_exit() else { return };
        let Some(exit_label) = self.targets[exit].label else {
            return;
        };
        let next = self.new_id();
        let condition = self.condition();
        self.add_edge(exit);
        let mut labels = [exit_label, next];
        self.rng.shuffle(&mut labels);
        self.push(Op::BranchConditional, (condition, labels));
        self.begin_block(next);
    }

    fn switch(&mut self) {
        self.scoped(Self::switch_construct);
        self.begin_merge_block();
    }

    fn switch_construct(&mut self) {
        self.enter_construct();
        // Whether invocations with different selectors meet inside a switch is left open.
        self.control.has_known_tangle &= self.control.is_converged;
        // The selector has one of a few values from `least` on, which may wrap around or be
        // negative.
        let scalar = self.any_scalar(is_integer);
        let least = self.pick(&[0, 0, u64::MAX - 2, scalar.width.sign_bit()]);
        let any = self.control_value(|generator| generator.numeric_value(scalar, 1, 1));
        let offset = self.with_constant(Op::BitwiseAnd, any, SELECTOR_VALUES - 1);
        let selector = self.with_constant(Op::IAdd, offset, least);

        let merge = self.open_target(TargetKind::SwitchMerge);
        let mut case_arms: Vec<Id> = (0..self.rng.u8(..4)).map(|_| self.new_id()).collect();
        let default_arm = case_arms.pop_if(|_| self.one_in(2));
        let mut offsets: Vec<u64> = (0..SELECTOR_VALUES).collect();
        self.rng.shuffle(&mut offsets);
        let mut case_labels = Vec::new();
        for &label in &case_arms {
            case_labels.extend(vec![label; self.rng.usize(1..=2)]);
        }
        let has_empty_case = self.one_in(4);
        if has_empty_case {
            case_labels.push(merge.label);
        }
        if has_empty_case || default_arm.is_none() {
            self.add_edge(merge.index);
        }
        let literals = offsets
            .into_iter()
            .map(|offset| literal(scalar, least.wrapping_add(offset)));
        let cases: Vec<_> = literals.zip(case_labels).collect();
        self.push(Op::SelectionMerge, (merge.label, SelectionControl::None));
        self.push(
            Op::Switch,
            (selector, default_arm.unwrap_or(merge.label), cases),
        );

        // A case may fall through into the next, but not into the default.
        for (index, &label) in case_arms.iter().enumerate() {
            if let Some(&next_case) = case_arms.get(index + 1)
                && self.one_in(3)
            {
                let fallthrough = self.push_target(TargetKind::Join, next_case, Vec::new());
                self.fill_arm(label, fallthrough.index, 6);
                self.targets.pop();
            } else {
                self.fill_arm(label, merge.index, 6);
            }
        }
        if let Some(label) = default_arm {
            self.fill_arm(label, merge.index, 6);
        }
    }
}
