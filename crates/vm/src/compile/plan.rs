//! Decides which statements run only once, and which become part of the statement that uses them.

use spirula_ir::scalar::{Operation, Width};
use spirula_lanes::{Access, Input, Stmt, StmtKind, Value, Values};

use super::Facts;
use crate::kernels::compute;
use crate::level::Run;

/// The most varying values that the preamble keeps for the whole dispatch.
const KEPT_VALUES: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum When {
    /// Before the first workgroup.
    Once,
    InPlace,
    /// Another statement does its work.
    Never,
}

/// What becomes of one statement.
pub(super) struct Step {
    pub when: When,
    pub args: Values,
    /// What a load or a store adds to its index.
    pub bias: Option<Value>,
    /// The kernel, if it does two operations.
    pub fused: Option<Run>,
}

impl Step {
    pub fn reads(&self) -> impl Iterator<Item = Value> {
        self.args.iter().copied().chain(self.bias)
    }
}

/// A step for each position.
pub(super) struct Plan(pub Vec<Step>);

impl Plan {
    pub fn new(facts: &Facts<'_>) -> Self {
        let code = facts.program.code();
        let mut plan = Self(Vec::new());
        let mut uses = vec![0u32; facts.program.values().len()];
        let mut kept = 0;
        for stmt in code {
            let fixed = |&arg: &Value| {
                facts
                    .outline
                    .definition(arg)
                    .is_none_or(|at| plan.0[at].when == When::Once)
            };
            let same = stmt.kind.is_pure()
                && !matches!(stmt.kind, StmtKind::Input(Input::Workgroup(_)))
                && stmt.args.iter().all(fixed);
            let varying = same && facts.is_varying(stmt.results[0]);
            kept += usize::from(varying);
            let when = if same && (!varying || kept <= KEPT_VALUES) {
                When::Once
            } else {
                When::InPlace
            };
            let mut args = stmt.args.clone();
            // Kernels are quickest with their uniform operands last.
            if matches!(stmt.kind, StmtKind::Compute(it) if it.is_commutative())
                && !facts.is_varying(args[0])
            {
                args.swap(0, 1);
            }
            plan.0.push(Step {
                when,
                args,
                bias: None,
                fused: None,
            });
            stmt.args.iter().for_each(|arg| uses[arg.index()] += 1);
        }
        let mut segment = 0;
        for (at, stmt) in code.iter().enumerate() {
            match stmt.kind {
                StmtKind::Jump(_) | StmtKind::Label(_) | StmtKind::Loop | StmtKind::Repeat => {
                    segment = at
                }
                _ if plan.0[at].when == When::Once => {}
                StmtKind::Load(access) | StmtKind::Store(access) if !access.observed => {
                    plan.absorb_sum(facts, at, &mut uses)
                }
                StmtKind::Compute(outer) if facts.is_varying(stmt.results[0]) => {
                    plan.fuse(facts, outer, segment..at, &uses)
                }
                _ => {}
            }
        }
        plan
    }

    /// The statement that computes a varying 32-bit value each time, from one operation.
    fn source<'p>(&self, facts: &Facts<'p>, value: Value) -> Option<(usize, Operation, &'p Stmt)> {
        let at = facts.outline.definition(value)?;
        let stmt = &facts.program.code()[at];
        let step = &self.0[at];
        let words = [value]
            .iter()
            .chain(&stmt.args)
            .all(|&it| facts.program.width(it) == Width::W32);
        let plain =
            step.when == When::InPlace && step.fused.is_none() && words && facts.is_varying(value);
        if let (StmtKind::Compute(operation), true) = (stmt.kind, plain) {
            Some((at, operation, stmt))
        } else {
            None
        }
    }

    /// An access adds a uniform value to its index for nothing.
    fn absorb_sum(&mut self, facts: &Facts<'_>, at: usize, uses: &mut [u32]) {
        let index = self.0[at].args[Access::INDEX];
        let Some((sum, Operation::Add, Stmt { args, .. })) = self.source(facts, index) else {
            return;
        };
        let Some(uniform) = args.iter().position(|&arg| !facts.is_varying(arg)) else {
            return;
        };
        (self.0[at].args[Access::INDEX], self.0[at].bias) =
            (args[1 - uniform], Some(args[uniform]));
        uses[index.index()] -= 1;
        if uses[index.index()] == 0 {
            self.0[sum].when = When::Never;
        }
    }

    /// `segment` runs from the last change of mask to the statement.
    fn fuse(
        &mut self,
        facts: &Facts<'_>,
        outer: Operation,
        segment: std::ops::Range<usize>,
        uses: &[u32],
    ) {
        let args = self.0[segment.end].args.clone();
        let candidate = |side: usize| {
            let (at, inner, _) = self
                .source(facts, args[side])
                .filter(|it| segment.contains(&it.0))?;
            let alone = uses[args[side].index()] == 1 && args.len() == 2;
            Some((
                at,
                side,
                compute::fused(facts.level, outer, inner, side == 1).filter(|_| alone)?,
            ))
        };
        let Some((at, side, run)) = (0..args.len()).filter_map(candidate).max_by_key(|it| it.0)
        else {
            return;
        };
        self.0[at].when = When::Never;
        let inner = self.0[at].args.clone();
        let step = &mut self.0[segment.end];
        step.args = [inner[0], inner[inner.len() - 1], args[1 - side]][..].into();
        step.fused = Some(run);
    }
}
