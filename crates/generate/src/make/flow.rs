//! Statements and structured control flow.
//!
//! A construct decides at its start whether the whole workgroup stays together inside it. If so its conditions are
//! uniform, and nothing leaves it from where the workgroup has split.

use spirula_binary::{Id, TypeId};
use spirula_ir::{Scalar, ScalarKind};
use spirula_spec::{LoopControl, Op, SelectionControl, StorageClass};

use super::types::{BOOL, literal};
use super::values::is_integer;
use super::{Maker, WELL_FORMED};

const MAX_DEPTH: u32 = 5;
const MAX_TRIPS: u32 = 4;
/// The most times that loops repeat a statement, and the most statements that a call in them runs in all.
const MAX_REPEATS: u32 = 32;
const MAX_CALL_COST: u32 = 200;

/// What holds where statements are being added.
#[derive(Clone, Copy)]
pub(super) struct Context {
    /// The whole workgroup is here together.
    pub converged: bool,
    /// Maximal reconvergence says which invocations of a subgroup are here together.
    pub tangled: bool,
    /// How many constructs enclose this place, and how often their loops may repeat it.
    pub depth: u32,
    pub repeats: u32,
}

impl Default for Context {
    fn default() -> Self {
        Self { converged: false, tangled: false, depth: 0, repeats: 1 }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Caller,
    /// Reached only from the ends of a construct's own arms.
    Join,
    SwitchMerge,
    LoopMerge,
    Continue,
}

/// A block that control may leave to, and the values that its phis get.
pub(super) struct Target {
    kind: Kind,
    label: Option<Id>,
    pub converged: bool,
    types: Vec<TypeId>,
    /// Each block that leaves to it, with a value for each type.
    edges: Vec<(Id, Vec<Id>)>,
}

impl Target {
    pub fn caller(result: Option<TypeId>, Context { converged, .. }: Context) -> Self {
        Self { kind: Kind::Caller, label: None, converged, types: Vec::from_iter(result), edges: Vec::new() }
    }
}

impl Maker<'_> {
    /// Adds up to `most` statements. Control may not reach their end.
    pub(super) fn statements(&mut self, most: u32) {
        for _ in 0..most {
            if self.block.is_none() || self.statements_left == 0 {
                break;
            }
            self.statements_left -= 1;
            self.cost += self.context.repeats;
            self.statement();
        }
    }

    fn statement(&mut self) {
        let (Context { converged, tangled, depth, repeats }, ty) = (self.context, self.any_type());
        let nests = depth < MAX_DEPTH;
        match self.rng.u8(..28) {
            0..=3 if nests => self.selection(),
            4..=6 if nests && repeats * MAX_TRIPS <= MAX_REPEATS => self.repetition(),
            7 if nests => self.switch(),
            8 => self.conditional_exit(),
            9..=11 if !self.callees.is_empty() => {
                let callee = self.rng.usize(..self.callees.len());
                self.call(callee);
            }
            13 | 14 if self.options.barriers && converged => self.exchange(),
            15..=17 if self.options.subgroups && tangled => self.subgroup_operation(),
            18 => self.atomic(),
            19 | 20 => _ = self.local(ty),
            21 | 22 => self.observe_memory(),
            _ if self.one_in(2) => self.store(),
            _ => {
                let value = self.value(ty, 3);
                self.observe(value);
            }
        }
    }

    /// Enters a construct.
    fn nest(&mut self) {
        self.context.depth += 1;
        self.context.converged &= !self.options.divergent || self.one_in(2);
    }

    /// A value on which control flow may depend here.
    fn deciding(&mut self, make: impl FnOnce(&mut Self) -> Id) -> Id {
        self.only_uniform = self.context.converged || self.one_in(6);
        let value = make(self);
        self.only_uniform = false;
        value
    }

    fn condition(&mut self) -> Id {
        let bool = self.numeric(BOOL, 1);
        self.deciding(|this| if this.one_in(3) { this.value(bool, 1) } else { this.boolean(bool, 1, 1) })
    }

    /// Adds a target with phis of some types, and returns its index and label.
    fn target(&mut self, kind: Kind) -> (usize, Id) {
        let (label, types) = (self.new_id(), Vec::from_iter((0..self.rng.u8(..3)).map(|_| self.any_type())));
        self.targets.push(Target {
            kind,
            label: Some(label),
            converged: self.context.converged,
            types,
            edges: Vec::new(),
        });
        (self.targets.len() - 1, label)
    }

    /// Notes that the block being filled will branch to a target, and makes the values that it hands over.
    fn edge(&mut self, target: usize) -> Vec<Id> {
        let values = Vec::from_iter(self.targets[target].types.clone().into_iter().map(|ty| self.value(ty, 1)));
        let label = self.label();
        self.targets[target].edges.push((label, values.clone()));
        values
    }

    /// Ends the block being filled by going to a target.
    pub(super) fn leave(&mut self, target: usize) {
        match (self.edge(target), self.targets[target].label) {
            (_, Some(label)) => self.push(Op::Branch, label),
            (values, None) => self.push(if values.is_empty() { Op::Return } else { Op::ReturnValue }, values),
        };
    }

    /// Starts the innermost target's block, and returns its phis; nothing if no block goes there.
    fn arrive(&mut self) -> Option<Vec<Id>> {
        let Target { label, types, edges, .. } = self.targets.pop()?;
        self.begin(label?);
        edges.first()?;
        let phi =
            |(n, ty)| self.emit(Op::Phi, ty, Vec::from_iter(edges.iter().map(|(from, values)| (values[n], *from))));
        Some(types.into_iter().enumerate().map(phi).collect())
    }

    fn merge(&mut self) {
        match self.arrive() {
            Some(phis) => phis.into_iter().for_each(|phi| self.observe(phi)),
            None => _ = self.push(Op::Unreachable, ()),
        }
    }

    /// Some target that a break, a continue or a return may go to from here.
    fn any_exit(&mut self) -> Option<usize> {
        let last = |kind| self.targets.iter().rposition(|target| target.kind == kind);
        let (loop_merge, switch) = (last(Kind::LoopMerge), last(Kind::SwitchMerge));
        let exits = [Some(0), loop_merge, last(Kind::Continue), switch.filter(|_| switch > loop_merge)];
        let exits = exits.into_iter().flatten().filter(|&exit| self.context.converged || !self.targets[exit].converged);
        self.rng.choice(Vec::from_iter(exits))
    }

    /// Fills a block and what it leads to, which may leave early and otherwise goes to `next`.
    fn arm(&mut self, label: Id, next: usize, exits_one_in: u32) {
        self.scoped(|this| {
            this.begin(label);
            let count = this.rng.u32(..5);
            this.statements(count);
            if this.block.is_some() {
                let exit = this.any_exit().filter(|_| this.one_in(exits_one_in));
                this.leave(exit.unwrap_or(next));
            }
        });
    }

    fn selection(&mut self) {
        self.scoped(|this| {
            this.nest();
            let (condition, (target, merge)) = (this.condition(), this.target(Kind::Join));
            let arms = Vec::from_iter((0..this.rng.u8(1..=2)).map(|_| this.new_id()));
            let mut labels = [arms[0], arms.get(1).copied().unwrap_or(merge)];
            labels.rotate_left(usize::from(this.one_in(4)));
            if arms.len() == 1 {
                this.edge(target);
            }
            let control = this.pick(&[SelectionControl::None, SelectionControl::Flatten]);
            this.push(Op::SelectionMerge, (merge, control));
            this.push(Op::BranchConditional, (condition, labels));
            arms.into_iter().for_each(|label| this.arm(label, target, 4));
        });
        self.merge();
    }

    /// A break or a continue by a conditional branch with no merge of its own.
    fn conditional_exit(&mut self) {
        let Some(exit) = self.any_exit() else { return };
        let Some(label) = self.targets[exit].label else { return };
        let mut labels = [label, self.new_id()];
        let (next, condition) = (labels[1], self.condition());
        self.edge(exit);
        self.rng.shuffle(&mut labels);
        self.push(Op::BranchConditional, (condition, labels));
        self.begin(next);
    }

    fn switch(&mut self) {
        self.scoped(|this| {
            this.nest();
            // Whether invocations with different selectors meet inside a switch is left open.
            this.context.tangled &= this.context.converged;
            let scalar = this.any_scalar(is_integer);
            let least = this.pick(&[0, 0, u64::MAX - 2, scalar.width.sign_bit()]);
            let selector = this.deciding(|this| this.numeric_value(scalar, 1, 1));
            let selector = this.with_constant(Op::BitwiseAnd, selector, 7);
            let selector = this.with_constant(Op::IAdd, selector, least);
            let (target, merge) = this.target(Kind::SwitchMerge);
            let arms = Vec::from_iter((0..this.rng.u8(..4)).map(|_| this.new_id()));
            // The default is the merge block, or the last arm, which no other then falls into.
            let default = arms.last().copied().filter(|_| this.one_in(2));
            let named = &arms[..arms.len() - usize::from(default.is_some())];
            let mut numbers = Vec::from_iter(0..8);
            this.rng.shuffle(&mut numbers);
            let labels = Vec::from_iter(named.iter().flat_map(|&label| vec![label; this.rng.usize(1..=2)]));
            let cases = numbers.iter().zip(labels).map(|(&n, label)| (literal(scalar, least.wrapping_add(n)), label));
            if default.is_none() {
                this.edge(target);
            }
            this.push(Op::SelectionMerge, (merge, SelectionControl::None));
            this.push(Op::Switch, (selector, default.unwrap_or(merge), Vec::from_iter(cases)));
            for (n, &label) in arms.iter().enumerate() {
                let Some(&next) = named.get(n + 1).filter(|_| this.one_in(3)) else {
                    this.arm(label, target, 6);
                    continue;
                };
                this.targets.push(Target { kind: Kind::Join, label: Some(next), ..Target::caller(None, this.context) });
                this.arm(label, target + 1, 6);
                this.targets.pop();
            }
        });
        self.merge();
    }

    /// A counted loop, with its test in its header, in a block after that, or at its end.
    fn repetition(&mut self) {
        let phis = self.scoped(|this| {
            this.nest();
            this.context.repeats *= MAX_TRIPS;
            let counter = this.counter();
            let (exit, merge) = this.target(Kind::LoopMerge);
            let (next, latch) = this.target(Kind::Continue);
            let mut carried = Vec::from_iter(this.targets[next].types.clone().into_iter().map(|ty| this.value(ty, 1)));
            carried.extend(counter.variable.is_none().then_some(counter.start));
            let (before, [header, body]) = (this.label(), [(); 2].map(|()| this.new_id()));
            this.push(Op::Branch, header);
            this.begin(header);
            let phis =
                Vec::from_iter(carried.iter().map(|&first| this.emit(Op::Phi, this.type_of(first), (first, before))));
            let count = counter.variable.map_or_else(|| phis[phis.len() - 1], |variable| this.load(variable));
            this.uniform.extend(this.context.converged.then_some(count));

            let control =
                this.pick(&[LoopControl::None, LoopControl::Unroll, LoopControl::Unroll, LoopControl::DontUnroll]);
            let style = this.rng.u8(..3);
            if style > 0 {
                let first = if style == 1 { this.new_id() } else { body };
                this.push(Op::LoopMerge, (merge, latch, control));
                this.push(Op::Branch, first);
                (style == 1).then(|| this.begin(first));
            }
            if style < 2 {
                let test = this.test(&counter, count, exit, body);
                (style == 0).then(|| this.push(Op::LoopMerge, (merge, latch, control)));
                this.push(Op::BranchConditional, test);
            }
            this.arm(body, next, 12);

            let mut again =
                this.arrive().unwrap_or_else(|| phis[..phis.len() - usize::from(counter.variable.is_none())].into());
            let stepped = this.with_constant(Op::IAdd, count, counter.step);
            match counter.variable {
                Some(variable) => _ = this.push(Op::Store, (variable, stepped)),
                None => again.push(stepped),
            }
            if style < 2 {
                this.push(Op::Branch, header);
            } else {
                let test = this.test(&counter, stepped, exit, header);
                this.push(Op::BranchConditional, test);
            }
            for ((&phi, first), again) in phis.iter().zip(carried).zip(again) {
                let (inst, ty) = (this.module.def(phi).expect("it was emitted"), this.type_of(phi));
                this.module.replace(inst, Op::Phi, &(ty, phi, first, before, again, latch)).expect(WELL_FORMED);
                this.uniform.remove(&phi);
            }
            phis
        });
        // The header's values outlive the loop, each as it was when the invocation left.
        self.values.extend(&phis);
        self.merge();
        phis.into_iter().take(1).for_each(|phi| self.observe(phi));
    }

    fn counter(&mut self) -> Counter {
        let scalar = self.any_scalar(is_integer);
        let (first, step) = (self.rng.u64(10..14), self.pick(&[1, 1, 2, u64::MAX]));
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
        Counter { scalar, start, step, end, variable }
    }

    /// The operands of a branch that goes to `onward` while `count` has not reached the end, and otherwise to `exit`.
    fn test(&mut self, counter: &Counter, count: Id, exit: usize, onward: Id) -> (Id, [Option<Id>; 2]) {
        let tests = match (counter.scalar.kind == ScalarKind::Signed, counter.step == u64::MAX) {
            _ if self.one_in(4) => [Op::INotEqual, Op::IEqual],
            (true, false) => [Op::SLessThan, Op::SGreaterThanEqual],
            (true, true) => [Op::SGreaterThan, Op::SLessThanEqual],
            (false, false) => [Op::ULessThan, Op::UGreaterThanEqual],
            (false, true) => [Op::UGreaterThan, Op::ULessThanEqual],
        };
        let (bool, inverted) = (self.numeric(BOOL, 1), usize::from(self.one_in(4)));
        let condition = self.emit(tests[inverted], bool, (count, counter.end));
        let mut labels = [Some(onward), self.targets[exit].label];
        labels.rotate_left(inverted);
        self.edge(exit);
        (condition, labels)
    }

    /// Calls a function, if it can run here.
    pub(super) fn call(&mut self, callee: usize) {
        let (callee, here) = (self.callees[callee].clone(), self.context);
        let needs = callee.needs;
        if needs.converged && !here.converged
            || needs.tangled && !here.tangled
            || callee.cost * here.repeats > MAX_CALL_COST
        {
            return;
        }
        self.cost += callee.cost * here.repeats;
        let mut arguments = Vec::new();
        for ty in callee.parameters {
            // No two pointers that a function is given may alias.
            let is_free = |variable: Id| self.type_of(variable) == ty && !arguments.contains(&variable);
            let free = self.roots.iter().rfind(|root| root.class == StorageClass::Function && is_free(root.variable));
            arguments.push(match (free.map(|root| root.variable), self.module.pointee(ty)) {
                (Some(variable), _) => variable,
                (None, Some(pointee)) => self.local(pointee),
                (None, None) => self.value(ty, 1),
            });
        }
        match callee.result {
            Some(ty) => {
                let result = self.emit(Op::FunctionCall, ty, (callee.id, arguments));
                self.observe(result);
            }
            None => {
                let operands = (self.ty(Op::TypeVoid, ()), self.new_id(), callee.id, arguments);
                self.push(Op::FunctionCall, operands);
            }
        }
    }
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
