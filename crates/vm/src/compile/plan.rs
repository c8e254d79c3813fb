//! Decides which statements run only once, and which become part of the statement that uses them.
//!
//! The VM is bound by its stores to registers, so each statement that is fused away is a real gain.

use spirula_ir::scalar::{Operation, Width};
use spirula_lanes::{Access, Input, Stmt, StmtKind, Value, Values};

use super::Facts;
use crate::kernels::compute::{Side, fused_kernel};
use crate::level::KernelFn;

/// The most varying values that the preamble keeps for the whole dispatch.
const MAX_KEPT_VALUES: usize = 256;

/// When a statement runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum When {
    /// In the preamble, before the first workgroup.
    Once,
    /// Where it stands.
    InPlace,
    /// Another statement does its work.
    Never,
}

/// What becomes of one statement.
pub(super) struct Planned {
    pub when: When,
    /// The operands of its instruction, which may not be the statement's own.
    pub args: Values,
    /// What a load or a store adds to its index.
    pub bias: Option<Value>,
    /// Its kernel, if that does two operations.
    pub fused: Option<KernelFn>,
}

impl Planned {
    /// The values that its instruction reads, if it has one.
    pub fn reads(&self) -> impl Iterator<Item = Value> {
        let operands = self.args.iter().copied().chain(self.bias);
        operands.filter(|_| self.when != When::Never)
    }
}

/// The plan for the statement at each position.
pub(super) fn plan(facts: &Facts<'_>) -> Vec<Planned> {
    let code = facts.program.code();
    let mut planner = Planner {
        facts,
        plan: Vec::with_capacity(code.len()),
        use_counts: vec![0; facts.program.values().len()],
        kept_values: 0,
    };
    for stmt in code {
        planner.place(stmt);
    }
    let mut block_start = 0;
    for (position, stmt) in code.iter().enumerate() {
        match stmt.kind {
            StmtKind::Jump(_) | StmtKind::Label(_) | StmtKind::Loop | StmtKind::Repeat => {
                block_start = position;
            }
            _ if planner.plan[position].when == When::Once => {}
            // An observer must see the index that the statement names.
            StmtKind::Load(access) | StmtKind::Store(access) if !access.observed => {
                planner.absorb_sum(position);
            }
            StmtKind::Compute(operation) if facts.is_varying(stmt.results[0]) => {
                planner.fuse(position, operation, block_start);
            }
            _ => {}
        }
    }
    planner.plan
}

struct Planner<'f> {
    facts: &'f Facts<'f>,
    plan: Vec<Planned>,
    /// For each value, how many operands name it.
    use_counts: Vec<u32>,
    /// How many varying values could go in the preamble so far.
    kept_values: usize,
}

/// A statement that could become part of another.
struct Producer {
    position: usize,
    operation: Operation,
}

/// A way to fuse a statement with the producer of one of its operands.
struct Fusion {
    producer: usize,
    /// The statement's other operand.
    other: Value,
    kernel: KernelFn,
}

impl Planner<'_> {
    /// Plans the next statement on its own.
    fn place(&mut self, stmt: &Stmt) {
        let facts = self.facts;
        let mut when = When::InPlace;
        if self.is_same_for_all_workgroups(stmt) {
            let is_varying = facts.is_varying(stmt.results[0]);
            self.kept_values += usize::from(is_varying);
            if !is_varying || self.kept_values <= MAX_KEPT_VALUES {
                when = When::Once;
            }
        }
        let mut args = stmt.args.clone();
        // Kernels are quickest with their uniform operands last.
        if let StmtKind::Compute(operation) = stmt.kind
            && operation.is_commutative()
            && !facts.is_varying(args[0])
        {
            args.swap(0, 1);
        }
        for arg in &stmt.args {
            self.use_counts[arg.index()] += 1;
        }
        self.plan.push(Planned {
            when,
            args,
            bias: None,
            fused: None,
        });
    }

    fn is_same_for_all_workgroups(&self, stmt: &Stmt) -> bool {
        let is_known_in_preamble = |&arg: &Value| {
            let definition = self.facts.outline.definition(arg);
            definition.is_none_or(|position| self.plan[position].when == When::Once)
        };
        stmt.kind.is_pure()
            && !matches!(stmt.kind, StmtKind::Input(Input::Workgroup(_)))
            && stmt.args.iter().all(is_known_in_preamble)
    }

    /// The statement that computes a varying value in place, by one operation on 32-bit words.
    fn producer(&self, value: Value) -> Option<Producer> {
        let program = self.facts.program;
        let position = self.facts.outline.definition(value)?;
        let stmt = &program.code()[position];
        let StmtKind::Compute(operation) = stmt.kind else {
            return None;
        };
        let planned = &self.plan[position];
        let is_word = |&value: &Value| program.width(value) == Width::W32;
        let qualifies = planned.when == When::InPlace
            && planned.fused.is_none()
            && self.facts.is_varying(value)
            && is_word(&value)
            && stmt.args.iter().all(is_word);
        qualifies.then_some(Producer {
            position,
            operation,
        })
    }

    /// If an access's index is a sum with a uniform value, lets the access add that, for nothing.
    fn absorb_sum(&mut self, position: usize) {
        let index = self.plan[position].args[Access::INDEX];
        let producer = self.producer(index);
        let Some(sum) = producer.filter(|producer| producer.operation == Operation::Add) else {
            return;
        };
        let terms = &self.facts.program.code()[sum.position].args;
        let Some(uniform) = terms.iter().position(|&term| !self.facts.is_varying(term)) else {
            return;
        };
        let access = &mut self.plan[position];
        access.args[Access::INDEX] = terms[1 - uniform];
        access.bias = Some(terms[uniform]);
        self.use_counts[index.index()] -= 1;
        if self.use_counts[index.index()] == 0 {
            self.plan[sum.position].when = When::Never;
        }
    }

    /// Fuses the `outer` operation at a position with the latest producer that it has a kernel for.
    /// That must have no other use, and come after `block_start`, so that it has the same mask.
    fn fuse(&mut self, position: usize, outer: Operation, block_start: usize) {
        let [left, right] = self.plan[position].args[..] else {
            return;
        };
        let fusion = |side: Side, operand: Value, other: Value| {
            let producer = self.producer(operand)?;
            if producer.position < block_start || self.use_counts[operand.index()] != 1 {
                return None;
            }
            Some(Fusion {
                producer: producer.position,
                other,
                kernel: fused_kernel(self.facts.level, outer, producer.operation, side)?,
            })
        };
        let fusions = [
            fusion(Side::Left, left, right),
            fusion(Side::Right, right, left),
        ];
        let Some(fusion) = fusions
            .into_iter()
            .flatten()
            .max_by_key(|fusion| fusion.producer)
        else {
            return;
        };
        let inner = &mut self.plan[fusion.producer];
        inner.when = When::Never;
        // A unary operation's operand fills both places.
        let args = [
            inner.args[0],
            inner.args[inner.args.len() - 1],
            fusion.other,
        ];
        self.plan[position].args = args[..].into();
        self.plan[position].fused = Some(fusion.kernel);
    }
}
