//! Statements and structured control flow.
//!
//! A construct decides at its start whether the whole workgroup stays together inside it. If so its conditions are
//! uniform, and nothing leaves it from where the workgroup has split.

use spirula_binary::{Id, TypeId};
use spirula_spec::{Op, SelectionControl, StorageClass};

use super::Maker;
use super::loops::MAX_TRIPS;
use super::types::{BOOL, literal};
use super::values::is_integer;

const MAX_DEPTH: u32 = 5;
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
    /// No break, continue or return may stand here.
    pub sealed: bool,
    /// How many constructs enclose this place, and how often their loops may repeat it.
    pub depth: u32,
    pub repeats: u32,
}

impl Default for Context {
    fn default() -> Self {
        Self {
            converged: false,
            tangled: false,
            sealed: false,
            depth: 0,
            repeats: 1,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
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
    pub types: Vec<TypeId>,
    /// Each block that leaves to it, with a value for each type.
    edges: Vec<(Id, Vec<Id>)>,
    /// The values in view at the last of them.
    in_view: Vec<Id>,
}

impl Target {
    pub fn caller(result: Option<TypeId>, Context { converged, .. }: Context) -> Self {
        let (edges, in_view) = Default::default();
        Self {
            kind: Kind::Caller,
            label: None,
            converged,
            types: Vec::from_iter(result),
            edges,
            in_view,
        }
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

    /// Perhaps adds a statement that does not leave its construct, nor its block unless it `may_branch`.
    pub(super) fn aside(&mut self, may_branch: bool) {
        let context = self.context;
        self.context = Context {
            sealed: true,
            depth: if may_branch { context.depth } else { MAX_DEPTH },
            ..context
        };
        let count = self.rng.u32(..4) / 2;
        self.statements(count);
        self.context = context;
    }

    fn statement(&mut self) {
        let Context {
            converged,
            tangled,
            depth,
            repeats,
            ..
        } = self.context;
        let ty = self.any_type();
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
    pub(super) fn nest(&mut self) {
        self.context.depth += 1;
        self.context.converged &= !self.options.divergent || self.one_in(2);
    }

    /// A value on which control flow may depend here.
    pub(super) fn deciding(&mut self, make: impl FnOnce(&mut Self) -> Id) -> Id {
        self.only_uniform = self.context.converged || self.one_in(6);
        let value = make(self);
        self.only_uniform = false;
        value
    }

    fn condition(&mut self) -> Id {
        let bool = self.numeric(BOOL, 1);
        self.deciding(|this| {
            if this.one_in(3) {
                this.value(bool, 1)
            } else {
                this.boolean(bool, 1, 1)
            }
        })
    }

    /// Adds a target with phis of some types, and returns its index and label.
    pub(super) fn target(&mut self, kind: Kind) -> (usize, Id) {
        let label = self.new_id();
        let types = Vec::from_iter((0..self.rng.u8(..3)).map(|_| self.any_type()));
        self.targets.push(Target {
            kind,
            label: Some(label),
            types,
            ..Target::caller(None, self.context)
        });
        (self.targets.len() - 1, label)
    }

    /// Notes that the block being filled will branch to a target, and makes the values that it hands over.
    pub(super) fn edge(&mut self, target: usize) -> Vec<Id> {
        let values = Vec::from_iter(
            self.targets[target]
                .types
                .clone()
                .into_iter()
                .map(|ty| self.value(ty, 1)),
        );
        let label = self.label();
        self.targets[target].edges.push((label, values.clone()));
        self.targets[target].in_view.clone_from(&self.values);
        values
    }

    /// Ends the block being filled by going to a target.
    pub(super) fn leave(&mut self, target: usize) {
        match (self.edge(target), self.targets[target].label) {
            (_, Some(label)) => self.push(Op::Branch, label),
            (values, None) => self.push(
                if values.is_empty() {
                    Op::Return
                } else {
                    Op::ReturnValue
                },
                values,
            ),
        };
    }

    /// Starts the innermost target's block, and returns its phis; nothing if no block goes there.
    pub(super) fn arrive(&mut self) -> Option<Vec<Id>> {
        let Target {
            label,
            types,
            edges,
            in_view,
            ..
        } = self.targets.pop()?;
        self.begin(label?);
        edges.first()?;
        if edges.len() == 1 {
            self.values = in_view;
        }
        let phi = |(n, ty)| {
            self.emit(
                Op::Phi,
                ty,
                Vec::from_iter(edges.iter().map(|(from, values)| (values[n], *from))),
            )
        };
        Some(types.into_iter().enumerate().map(phi).collect())
    }

    pub(super) fn merge(&mut self) {
        match self.arrive() {
            Some(phis) => phis.into_iter().for_each(|phi| self.observe(phi)),
            None => _ = self.push(Op::Unreachable, ()),
        }
    }

    /// Some target that a break, a continue or a return may go to from here.
    fn any_exit(&mut self) -> Option<usize> {
        let last = |kind| self.targets.iter().rposition(|target| target.kind == kind);
        let loop_merge = last(Kind::LoopMerge);
        let switch = last(Kind::SwitchMerge);
        let exits = [
            Some(0),
            loop_merge,
            last(Kind::Continue),
            switch.filter(|_| switch > loop_merge),
        ];
        let exits = exits
            .into_iter()
            .flatten()
            .filter(|&exit| self.context.converged || !self.targets[exit].converged);
        self.rng
            .choice(Vec::from_iter(exits.filter(|_| !self.context.sealed)))
    }

    /// Fills a block and what it leads to, which may leave early and otherwise goes to `next`.
    pub(super) fn arm(&mut self, label: Id, next: usize, exits_one_in: u32) {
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
            let condition = this.condition();
            let (target, merge) = this.target(Kind::Join);
            let arms = Vec::from_iter((0..this.rng.u8(1..=2)).map(|_| this.new_id()));
            let mut labels = [arms[0], arms.get(1).copied().unwrap_or(merge)];
            labels.rotate_left(usize::from(this.one_in(4)));
            if arms.len() == 1 {
                this.edge(target);
            }
            let control = this.pick(&[SelectionControl::None, SelectionControl::Flatten]);
            this.push(Op::SelectionMerge, (merge, control));
            this.push(Op::BranchConditional, (condition, labels));
            arms.into_iter()
                .for_each(|label| this.arm(label, target, 4));
        });
        self.merge();
    }

    /// A break or a continue by a conditional branch with no merge of its own.
    fn conditional_exit(&mut self) {
        let Some(exit) = self.any_exit() else { return };
        let Some(label) = self.targets[exit].label else {
            return;
        };
        let mut labels = [label, self.new_id()];
        let next = labels[1];
        let condition = self.condition();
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
            let mut labels = Vec::from_iter(
                named
                    .iter()
                    .flat_map(|&label| vec![label; this.rng.usize(1..=2)]),
            );
            let skips = this.one_in(4);
            labels.extend(skips.then_some(merge));
            let cases = numbers
                .iter()
                .zip(labels)
                .map(|(&n, label)| (literal(scalar, least.wrapping_add(n)), label));
            if default.is_none() || skips {
                this.edge(target);
            }
            this.push(Op::SelectionMerge, (merge, SelectionControl::None));
            this.push(
                Op::Switch,
                (selector, default.unwrap_or(merge), Vec::from_iter(cases)),
            );
            for (n, &label) in arms.iter().enumerate() {
                let Some(&next) = named.get(n + 1).filter(|_| this.one_in(3)) else {
                    this.arm(label, target, 6);
                    continue;
                };
                this.targets.push(Target {
                    kind: Kind::Join,
                    label: Some(next),
                    ..Target::caller(None, this.context)
                });
                this.arm(label, target + 1, 6);
                this.targets.pop();
            }
        });
        self.merge();
    }

    /// Calls a function, if it can run here.
    pub(super) fn call(&mut self, callee: usize) {
        let callee = self.callees[callee].clone();
        let here = self.context;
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
            let is_free =
                |variable: Id| self.type_of(variable) == ty && !arguments.contains(&variable);
            let free = self
                .roots
                .iter()
                .rfind(|root| root.class == StorageClass::Function && is_free(root.variable));
            arguments.push(
                match (free.map(|root| root.variable), self.module.pointee(ty)) {
                    (Some(variable), _) => variable,
                    (None, Some(pointee)) => self.local(pointee),
                    (None, None) => self.value(ty, 1),
                },
            );
        }
        match callee.result {
            Some(ty) => {
                let result = self.emit(Op::FunctionCall, ty, (callee.id, arguments));
                self.observe(result);
            }
            None => {
                let operands = (
                    self.ty(Op::TypeVoid, ()),
                    self.new_id(),
                    callee.id,
                    arguments,
                );
                self.push(Op::FunctionCall, operands);
            }
        }
    }
}
