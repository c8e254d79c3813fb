//! Writes the instructions, and turns jumps into branches, changes of mask and copies.
//!
//! While they are being written, an instruction's target is a position in the program. At the end
//! each becomes the index of the first instruction for that position.

use std::collections::{BTreeSet, HashMap};

use spirula_ir::scalar::Width;
use spirula_lanes::{Barrier, Input, Label, Scope, Space, Stmt, StmtKind, Value};

use super::Facts;
use super::allocate::Assignment;
use super::plan::{Planned, When};
use crate::batch::{Inst, OPERANDS};
use crate::kernels::access::BIAS;
use crate::kernels::control::{
    BackEdge, BeginJump, CopyMask, CopyNumber, EndJump, Fence, Goto, GotoIf, Jump, PassMask,
    PassNumber, Pause, PauseIf, Reconverge,
};
use crate::kernels::input::Constant;
use crate::level::{Kernel, KernelFn};
use crate::registers::{Reg, RegisterClass, for_width};

/// The fields of [`Code`](super::Code) that are written here.
#[derive(Default)]
pub(super) struct Emitted {
    pub insts: Vec<Inst>,
    pub preamble_len: usize,
    pub waiting_labels: usize,
    pub operands: Vec<Vec<Reg>>,
    pub constants: Vec<u64>,
}

struct Emitter<'f> {
    facts: &'f Facts<'f>,
    assignment: &'f Assignment,
    emitted: Emitted,
    /// The position of the statement that is being emitted.
    position: usize,
    /// The positions of the labels where lanes may now be waiting.
    open_labels: BTreeSet<usize>,
    /// For the position of each divergent label, its index among a batch's waiting lanes.
    waiting_indices: HashMap<usize, u32>,
}

/// A copy from one register to another.
#[derive(Clone, Copy)]
struct Move {
    to: Reg,
    from: Reg,
    width: Width,
}

pub(super) fn emit(facts: &Facts<'_>, plan: &[Planned], assignment: &Assignment) -> Emitted {
    let mut emitter = Emitter {
        facts,
        assignment,
        emitted: Emitted::default(),
        position: 0,
        open_labels: BTreeSet::new(),
        waiting_indices: HashMap::new(),
    };
    emitter.constants();
    emitter.statements(plan, When::Once);
    emitter.emitted.preamble_len = emitter.emitted.insts.len();
    let first_insts = emitter.statements(plan, When::InPlace);

    let mut emitted = emitter.emitted;
    emitted.waiting_labels = emitter.waiting_indices.len();
    for inst in &mut emitted.insts {
        inst.target = first_insts[inst.target as usize];
    }
    emitted
}

impl Emitter<'_> {
    fn register(&self, value: Value) -> Reg {
        self.assignment.registers[value.index()].expect("every value that is used has a register")
    }

    /// Whether some of a batch's lanes may arrive at a label without the others.
    fn is_divergent(&self, label: Label) -> bool {
        self.facts.uniformity.at(label) > self.facts.shape.uniform_level()
    }

    /// The index among a batch's waiting lanes of the divergent label at a position.
    fn waiting_index(&mut self, position: usize) -> u32 {
        let next = self.waiting_indices.len() as u32;
        *self.waiting_indices.entry(position).or_insert(next)
    }

    /// Adds an instruction. Its target is the next label where lanes may be waiting, or the end.
    fn push(&mut self, kernel: KernelFn, operands: &[Value]) -> &mut Inst {
        let mut args = [Reg::default(); OPERANDS];
        for (arg, &operand) in args.iter_mut().zip(operands) {
            *arg = self.register(operand);
        }
        let end = self.facts.program.code().len();
        let target = self.open_labels.first().copied().unwrap_or(end);
        self.emitted.insts.push(Inst {
            kernel,
            result: Reg::default(),
            args,
            position: self.position as u32,
            target: target as u32,
            immediate: 0,
            scale: 0,
            offset: 0,
            space: Space::Private,
        });
        self.emitted.insts.last_mut().expect("it was just pushed")
    }

    fn push_kernel<K: Kernel>(&mut self, operands: &[Value]) -> &mut Inst {
        self.push(KernelFn::of::<K>(self.facts.level), operands)
    }

    /// Adds an instruction that hands the statement to the worker.
    fn push_pause<K: Kernel>(&mut self, stmt: &Stmt) {
        let values = stmt.args.iter().chain(&stmt.results);
        let registers = values.map(|&value| self.register(value)).collect();
        let index = self.emitted.operands.len() as u32;
        self.emitted.operands.push(registers);
        self.push_kernel::<K>(&stmt.args).immediate = index;
    }

    /// Fills the registers of the constants.
    fn constants(&mut self) {
        let program = self.facts.program;
        for value in program.values() {
            if let Some(bits) = program.constant(value)
                && let Some(register) = self.assignment.registers[value.index()]
            {
                let index = self.emitted.constants.len() as u32;
                self.emitted.constants.push(bits);
                let width = program.width(value);
                let kernel = for_width!(width, T => KernelFn::baseline::<Constant<T>>());
                let inst = self.push(kernel, &[]);
                inst.result = register;
                inst.immediate = index;
            }
        }
    }

    /// Emits the statements that run `when`. Returns the index of the first instruction for each
    /// position, and for the end.
    fn statements(&mut self, plan: &[Planned], when: When) -> Vec<u32> {
        let mut first_insts = Vec::with_capacity(plan.len() + 1);
        for (position, (stmt, planned)) in self.facts.program.code().iter().zip(plan).enumerate() {
            first_insts.push(self.emitted.insts.len() as u32);
            if planned.when == when {
                self.position = position;
                self.statement(stmt, planned);
            }
        }
        first_insts.push(self.emitted.insts.len() as u32);
        first_insts
    }

    fn statement(&mut self, stmt: &Stmt, planned: &Planned) {
        match stmt.kind {
            StmtKind::Jump(label) if self.is_divergent(label) => self.divergent_jump(stmt, label),
            StmtKind::Jump(label) => self.uniform_jump(stmt, label),
            StmtKind::Label(label) if self.is_divergent(label) => {
                self.open_labels.remove(&self.position);
                let waiting = self.waiting_index(self.position);
                self.push_kernel::<Reconverge>(&[]).immediate = waiting;
            }
            StmtKind::Label(_) => {}
            StmtKind::Loop => self.loop_start(stmt),
            StmtKind::Repeat => self.loop_end(stmt),
            StmtKind::Barrier(barrier) => self.barrier(stmt, barrier),
            StmtKind::Print(_) => self.push_pause::<Pause>(stmt),
            StmtKind::Event(_) => self.push_pause::<PauseIf>(stmt),
            // An observer sees a load or a store before it happens, and an atomic with its result.
            StmtKind::Load(access) | StmtKind::Store(access) if access.observed => {
                self.push_pause::<Pause>(stmt);
                self.operation(stmt, planned);
            }
            StmtKind::Atomic(access, ..) if access.observed => {
                self.operation(stmt, planned);
                self.push_pause::<Pause>(stmt);
            }
            _ => self.operation(stmt, planned),
        }
    }

    fn operation(&mut self, stmt: &Stmt, planned: &Planned) {
        let kernel = planned.fused.unwrap_or_else(|| self.facts.kernel(stmt));
        let result = stmt.results.first().map(|&result| self.register(result));
        let bias = planned.bias.map(|bias| self.register(bias));
        let inst = self.push(kernel, &planned.args);
        inst.result = result.unwrap_or_default();
        if let Some(bias) = bias {
            inst.args[BIAS] = bias;
        }
        if let Some(access) = stmt.kind.access() {
            inst.scale = access.scale;
            inst.offset = access.offset;
            inst.space = access.space;
        }
        if let StmtKind::Input(Input::Workgroup(axis)) = stmt.kind {
            inst.immediate = axis.into();
        }
    }

    fn barrier(&mut self, stmt: &Stmt, barrier: Barrier) {
        if barrier.memory == Scope::Device {
            self.push_kernel::<Fence>(&[]);
        }
        let waits_for_other_batches =
            barrier.execution == Scope::Workgroup && self.facts.shape.batches_per_workgroup > 1;
        if waits_for_other_batches || self.facts.program.is_checked() {
            self.push_pause::<Pause>(stmt);
        }
    }

    /// The index of the loop that the current statement starts or ends.
    fn current_loop(&self) -> usize {
        let index = self.facts.outline.loop_at(self.position);
        index.expect("a loop's ends are inside it")
    }

    fn loop_start(&mut self, stmt: &Stmt) {
        let outline = &self.facts.outline;
        // From the second iteration on, lanes may be waiting at the exits throughout the loop.
        for &exit in &outline.loops[self.current_loop()].exits {
            if self.is_divergent(exit) {
                self.open_labels.insert(outline.label(exit).at);
            }
        }
        self.parallel_copy(&stmt.results, stmt.passed());
    }

    fn loop_end(&mut self, stmt: &Stmt) {
        let facts = self.facts;
        let index = self.current_loop();
        let start = facts.outline.loops[index].start;
        self.parallel_copy(&facts.program.code()[start].results, stmt.passed());
        if facts.loop_waits[index] {
            self.push_kernel::<Pause>(&[]);
        }
        self.push_kernel::<BackEdge>(&[]).target = start as u32 + 1;
    }

    /// Whether a jump is always taken, to the very next statement.
    fn falls_through(&self, stmt: &Stmt, label_position: usize) -> bool {
        self.is_unconditional(stmt) && label_position == self.position + 1
    }

    fn is_unconditional(&self, jump: &Stmt) -> bool {
        self.facts.program.constant(jump.condition()).is_some()
    }

    /// A jump that all lanes take together, or none.
    fn uniform_jump(&mut self, stmt: &Stmt, label: Label) {
        let target = self.facts.outline.label(label).at;
        if !self.is_unconditional(stmt) {
            if stmt.passed().is_empty() {
                self.push_kernel::<GotoIf<true>>(&[stmt.condition()]).target = target as u32;
                return;
            }
            let next = self.position as u32 + 1;
            self.push_kernel::<GotoIf<false>>(&[stmt.condition()])
                .target = next;
        }
        self.parallel_copy(&self.facts.program.code()[target].results, stmt.passed());
        if !self.falls_through(stmt, target) {
            self.push_kernel::<Goto>(&[]).target = target as u32;
        }
    }

    /// A jump whose lanes leave the mask, and wait at the label.
    fn divergent_jump(&mut self, stmt: &Stmt, label: Label) {
        let facts = self.facts;
        let target = facts.outline.label(label).at;
        self.open_labels.insert(target);
        if !stmt.passed().is_empty() {
            let next = self.position as u32 + 1;
            self.push_kernel::<BeginJump>(&[stmt.condition()]).target = next;
        }
        for (&parameter, &arg) in facts.program.code()[target]
            .results
            .iter()
            .zip(stmt.passed())
        {
            let kernel = for_width!(
                facts.program.width(arg),
                T => KernelFn::of::<PassNumber<T>>(facts.level),
                bool => KernelFn::of::<PassMask>(facts.level)
            );
            let result = self.register(parameter);
            self.push(kernel, &[arg]).result = result;
        }
        // Lanes that are bound for the very next statement simply stay active.
        if self.falls_through(stmt, target) {
            return;
        }
        let waiting = self.waiting_index(target);
        let inst = if stmt.passed().is_empty() {
            self.push_kernel::<Jump>(&[stmt.condition()])
        } else {
            self.push_kernel::<EndJump>(&[])
        };
        inst.immediate = waiting;
    }

    /// Copies values into parameters for all lanes, as if at once: no register is overwritten
    /// before it has been read.
    fn parallel_copy(&mut self, parameters: &[Value], args: &[Value]) {
        let moves: Vec<Move> = std::iter::zip(parameters, args)
            .map(|(&parameter, &arg)| Move {
                to: self.register(parameter),
                from: self.register(arg),
                width: self.facts.program.width(parameter),
            })
            .filter(|step| step.to != step.from)
            .collect();
        let mut pending: HashMap<Reg, Move> = moves.iter().map(|step| (step.to, *step)).collect();
        let mut readers = HashMap::<Reg, usize>::new();
        for step in &moves {
            *readers.entry(step.from).or_default() += 1;
        }

        // A register is written once nothing more is to read it, which may free its source in turn.
        for first in &moves {
            let mut register = first.to;
            while readers.get(&register).is_none_or(|&count| count == 0)
                && let Some(step) = pending.remove(&register)
            {
                self.copy(step);
                readers.entry(step.from).and_modify(|count| *count -= 1);
                register = step.from;
            }
        }

        // What is left is cycles, each of which is broken by saving one register in a spare.
        for first in &moves {
            if !pending.contains_key(&first.to) {
                continue;
            }
            let class = RegisterClass {
                width: first.width,
                is_varying: first.to.is_varying(),
            };
            let spare = self.assignment.spares[&class];
            self.copy(Move {
                to: spare,
                from: first.to,
                width: first.width,
            });
            let mut register = first.to;
            while let Some(step) = pending.remove(&register) {
                let from = if step.from == first.to {
                    spare
                } else {
                    step.from
                };
                self.copy(Move { from, ..step });
                register = step.from;
            }
        }
    }

    fn copy(&mut self, step: Move) {
        let level = self.facts.level;
        let kernel = for_width!(
            step.width,
            T => KernelFn::of::<CopyNumber<T>>(level),
            bool => KernelFn::of::<CopyMask>(level)
        );
        let inst = self.push(kernel, &[]);
        inst.result = step.to;
        inst.args[0] = step.from;
    }
}
