//! The blocks that control can leave to, and the values that their phis get.
//!
//! A construct opens its merge block or continue target before its body, as a [`Target`] on a
//! stack. Each branch there records an edge. The block itself is begun last, when its phis can be
//! written whole.

use spirula_binary::{Id, TypeId};
use spirula_spec::Op;

use super::Generator;
use super::statements::ControlState;

/// The index of the target that a return goes to.
pub(super) const CALLER: usize = 0;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum TargetKind {
    Caller,
    /// A block that only the ends of a construct's own arms go to.
    Join,
    SwitchMerge,
    LoopMerge,
    Continue,
}

pub(super) struct Target {
    kind: TargetKind,
    /// The caller has none.
    pub label: Option<Id>,
    /// Whether the whole workgroup must go there together.
    pub needs_convergence: bool,
    /// For the caller, this is the type of the returned value.
    pub phi_types: Vec<TypeId>,
    edges: Vec<Edge>,
    /// The values that were in scope at the last edge.
    values_at_last_edge: Vec<Id>,
}

struct Edge {
    from: Id,
    /// A value for each phi.
    values: Vec<Id>,
}

/// A target that has been put on the stack.
#[derive(Clone, Copy)]
pub(super) struct OpenTarget {
    pub index: usize,
    pub label: Id,
}

impl Target {
    pub fn caller(result: Option<TypeId>, control: ControlState) -> Self {
        Self {
            kind: TargetKind::Caller,
            label: None,
            needs_convergence: control.is_converged,
            phi_types: result.into_iter().collect(),
            edges: Vec::new(),
            values_at_last_edge: Vec::new(),
        }
    }
}

impl Generator<'_> {
    /// Opens a target with a new label and up to two phis.
    pub(super) fn open_target(&mut self, kind: TargetKind) -> OpenTarget {
        let label = self.new_id();
        let phi_types = (0..self.rng.u8(..3)).map(|_| self.any_type()).collect();
        self.push_target(kind, label, phi_types)
    }

    pub(super) fn push_target(
        &mut self,
        kind: TargetKind,
        label: Id,
        phi_types: Vec<TypeId>,
    ) -> OpenTarget {
        let index = self.targets.len();
        self.targets.push(Target {
            kind,
            label: Some(label),
            needs_convergence: self.control.is_converged,
            phi_types,
            edges: Vec::new(),
            values_at_last_edge: Vec::new(),
        });
        OpenTarget { index, label }
    }

    /// Records that the block being filled will branch to a target, and makes the values for its
    /// phis.
    pub(super) fn add_edge(&mut self, target: usize) -> Vec<Id> {
        let values = self.values_of(self.targets[target].phi_types.clone(), 1);
        let edge = Edge {
            from: self.current_label(),
            values: values.clone(),
        };
        let target = &mut self.targets[target];
        target.edges.push(edge);
        target.values_at_last_edge.clone_from(&self.values);
        values
    }

    /// Ends the block being filled with a branch to a target, or with a return.
    pub(super) fn leave_to(&mut self, target: usize) {
        let values = self.add_edge(target);
        match (self.targets[target].label, values.first()) {
            (Some(label), _) => self.push(Op::Branch, label),
            (None, Some(&value)) => self.push(Op::ReturnValue, value),
            (None, None) => self.push(Op::Return, ()),
        };
    }

    /// Closes the innermost target and begins its block. Returns its phis, unless the block is
    /// unreachable.
    pub(super) fn begin_target_block(&mut self) -> Option<Vec<Id>> {
        let target = self.targets.pop().expect("a target is open");
        self.begin_block(target.label.expect("the caller is never closed"));
        match target.edges.len() {
            0 => return None,
            // A block with one predecessor is dominated by all that dominates that.
            1 => self.values = target.values_at_last_edge,
            _ => {}
        }
        let mut phis = Vec::new();
        for (index, ty) in target.phi_types.into_iter().enumerate() {
            let inputs: Vec<[Id; 2]> = target
                .edges
                .iter()
                .map(|edge| [edge.values[index], edge.from])
                .collect();
            phis.push(self.emit(Op::Phi, ty, inputs));
        }
        Some(phis)
    }

    /// Goes on after a construct, in its merge block.
    pub(super) fn begin_merge_block(&mut self) {
        let Some(phis) = self.begin_target_block() else {
            self.push(Op::Unreachable, ());
            return;
        };
        for phi in phis {
            self.observe(phi);
        }
    }

    /// Some target that a break, a continue or a return may go to from here.
    pub(super) fn any_exit(&mut self) -> Option<usize> {
        if !self.control.may_exit {
            return None;
        }
        let innermost = |kind| self.targets.iter().rposition(|target| target.kind == kind);
        let loop_merge = innermost(TargetKind::LoopMerge);
        // A loop may not be left for the merge block of a switch around it.
        let switch_merge =
            innermost(TargetKind::SwitchMerge).filter(|&switch| Some(switch) > loop_merge);
        let exits: Vec<usize> = [
            Some(CALLER),
            loop_merge,
            innermost(TargetKind::Continue),
            switch_merge,
        ]
        .into_iter()
        .flatten()
        .filter(|&exit| self.control.is_converged || !self.targets[exit].needs_convergence)
        .collect();
        self.rng.choice(exits)
    }
}
