//! Writes the instructions, and turns jumps into branches, changes of mask and copies.

use std::collections::{BTreeSet, HashMap};

use spirula_ir::scalar::Width;
use spirula_lanes::{Access, Input, Label, Scope, Space, Stmt, StmtKind, Value};

use super::Facts;
use super::allocate::Allocation;
use super::plan::{Plan, Step, When};
use crate::batch::Inst;
use crate::kernels::control::*;
use crate::kernels::{access, input};
use crate::level::{Kernel, Run};
use crate::registers::{Reg, for_width};

#[derive(Default)]
pub(super) struct Emitted {
    pub insts: Vec<Inst>,
    pub preamble: usize,
    pub labels: usize,
    pub operands: Vec<Vec<Reg>>,
}

struct Emitter<'f> {
    facts: &'f Facts<'f>,
    allocation: &'f Allocation,
    out: Emitted,
    /// The position of the statement being emitted.
    at: usize,
    /// The positions of the labels where lanes may be waiting.
    open: BTreeSet<usize>,
    /// For the position of each such label, its entry among the batch's waiting lanes.
    entries: Vec<u32>,
    /// For each position, the instruction that a branch to it goes to. Until the end, targets are positions.
    starts: Vec<u32>,
}

pub(super) fn emit(facts: &Facts<'_>, plan: &Plan, allocation: &Allocation) -> Emitted {
    let program = facts.program;
    let code = facts.program.code();
    let entries = vec![0; code.len()];
    let starts = vec![0; code.len() + 1];
    let mut e = Emitter {
        facts,
        allocation,
        out: Emitted::default(),
        at: 0,
        open: BTreeSet::new(),
        entries,
        starts,
    };
    for (value, bits) in program
        .values()
        .filter_map(|value| Some((value, program.constant(value)?)))
    {
        if let Some(result) = allocation.registers[value.index()] {
            let inst = e.push(
                for_width!(program.width(value), T => Run::plain(input::constant::<T>)),
                &[],
            );
            (inst.result, inst.index, inst.offset) = (result, bits as u32, (bits >> 32) as u32);
        }
    }
    for (at, stmt) in code.iter().enumerate() {
        if matches!(stmt.kind, StmtKind::Label(label) if e.parts_lanes(label)) {
            e.entries[at] = e.out.labels as u32;
            e.out.labels += 1;
        }
    }
    for when in [When::Once, When::InPlace] {
        e.out.preamble = e.out.insts.len();
        for (at, (stmt, step)) in code.iter().zip(&plan.0).enumerate() {
            (e.at, e.starts[at]) = (at, e.out.insts.len() as u32);
            if step.when == when {
                e.statement(stmt, step);
            }
        }
    }
    e.starts[code.len()] = e.out.insts.len() as u32;
    e.out
        .insts
        .iter_mut()
        .for_each(|inst| inst.target = e.starts[inst.target as usize]);
    e.out
}

impl Emitter<'_> {
    fn register(&self, value: Value) -> Reg {
        self.allocation.registers[value.index()].expect("every value that is read has a register")
    }

    fn parts_lanes(&self, label: Label) -> bool {
        self.facts.uniformity.at(label) > self.facts.shape.uniform()
    }

    /// Its target is the next label where lanes may be waiting, or else the end.
    fn push(&mut self, run: Run, operands: &[Value]) -> &mut Inst {
        let args = std::array::from_fn(|n| {
            operands
                .get(n)
                .map_or_else(Reg::default, |&value| self.register(value))
        });
        let at = self.at as u32;
        let target = self.open.first().copied().unwrap_or(self.entries.len()) as u32;
        let inst = Inst {
            run,
            result: Reg::default(),
            args,
            at,
            target,
            index: 0,
            offset: 0,
            space: Space::Private,
        };
        self.out.insts.push(inst);
        self.out.insts.last_mut().expect("it was just pushed")
    }

    fn kernel<K: Kernel>(&mut self, operands: &[Value]) -> &mut Inst {
        self.push(Run::of::<K>(self.facts.level), operands)
    }

    /// An instruction that hands the statement to the worker.
    fn pause<K: Kernel>(&mut self, stmt: &Stmt) {
        let index = self.out.operands.len() as u32;
        self.out.operands.push(
            stmt.args
                .iter()
                .chain(&stmt.results)
                .map(|&value| self.register(value))
                .collect(),
        );
        self.kernel::<K>(&stmt.args).index = index;
    }

    fn statement(&mut self, stmt: &Stmt, step: &Step) {
        let facts = self.facts;
        let at = self.at;
        match (stmt.kind, facts.outline.loop_at(at)) {
            (StmtKind::Jump(label), _) => self.jump(label, stmt.args[0], &stmt.args[1..]),
            (StmtKind::Label(label), _) if self.parts_lanes(label) => {
                self.open.remove(&at);
                self.kernel::<Join>(&[]).index = self.entries[at];
            }
            (StmtKind::Label(_), _) => {}
            (StmtKind::Loop, Some(index)) => {
                let exits = facts.outline.loops[index]
                    .exits
                    .iter()
                    .filter(|&&exit| self.parts_lanes(exit));
                self.open.extend(Vec::from_iter(
                    exits.map(|&exit| facts.outline.label(exit).at),
                ));
                self.copies(&stmt.results, &stmt.args);
            }
            (StmtKind::Repeat, Some(index)) => {
                let start = facts.outline.loops[index].start;
                self.copies(&facts.program.code()[start].results, &stmt.args);
                if facts.waits[index] {
                    self.kernel::<Pause>(&[]);
                }
                self.kernel::<Again>(&[]).target = start as u32 + 1;
            }
            (StmtKind::Barrier(barrier), _) => {
                if barrier.memory == Scope::Device {
                    self.kernel::<Fence>(&[]);
                }
                if facts.program.is_checked()
                    || (barrier.execution == Scope::Workgroup
                        && facts.shape.batches_per_workgroup > 1)
                {
                    self.pause::<Pause>(stmt);
                }
            }
            (StmtKind::Print(_), _) => self.pause::<Pause>(stmt),
            (StmtKind::Event(_), _) => self.pause::<PauseIf>(stmt),
            _ => self.operation(stmt, step),
        }
    }

    fn operation(&mut self, stmt: &Stmt, step: &Step) {
        let access = stmt.kind.access();
        let is_atomic = matches!(stmt.kind, StmtKind::Atomic(..));
        let observed = access.is_some_and(|access| access.observed);
        if observed && !is_atomic {
            self.pause::<Pause>(stmt);
        }
        let run = step.fused.unwrap_or_else(|| self.facts.kernel(stmt));
        let [result, bias] = [stmt.results.first().copied(), step.bias]
            .map(|value| value.map(|it| self.register(it)));
        let inst = self.push(run, &step.args);
        inst.result = result.unwrap_or_default();
        inst.args[access::BIAS] = bias.unwrap_or(inst.args[access::BIAS]);
        if let Some(Access {
            scale,
            offset,
            space,
            ..
        }) = access
        {
            (inst.index, inst.offset, inst.space) = (scale, offset, space);
        } else if let StmtKind::Input(Input::Workgroup(axis)) = stmt.kind {
            inst.index = axis.into();
        }
        if observed && is_atomic {
            self.pause::<Pause>(stmt);
        }
    }

    fn jump(&mut self, label: Label, condition: Value, args: &[Value]) {
        let facts = self.facts;
        let next = self.at as u32 + 1;
        let info = facts.outline.label(label);
        let always = facts.program.constant(condition).is_some();
        let parameters = &facts.program.code()[info.at].results;
        let adjacent = always && info.at == self.at + 1;
        if !self.parts_lanes(label) {
            if args.is_empty() && !always {
                self.kernel::<GotoIf>(&[condition]).target = info.at as u32;
                return;
            }
            if !always {
                self.kernel::<GotoUnless>(&[condition]).target = next;
            }
            self.copies(parameters, args);
            if !adjacent {
                self.kernel::<Goto>(&[]).target = info.at as u32;
            }
            return;
        }
        self.open.insert(info.at);
        if !args.is_empty() {
            self.kernel::<Split>(&[condition]).target = next;
        }
        for (&parameter, &arg) in parameters.iter().zip(args) {
            let level = facts.level;
            let result = self.register(parameter);
            let run = for_width!(facts.program.width(arg), T => Run::of::<Pass<T>>(level), bool => Run::of::<PassMask>(level));
            self.push(run, &[arg]).result = result;
        }
        // Lanes that are bound for the very next statement stay active.
        let entry = self.entries[info.at];
        match args {
            _ if adjacent => {}
            [] => self.kernel::<Leave>(&[condition]).index = entry,
            _ => self.kernel::<Park>(&[]).index = entry,
        }
    }

    /// Copies values into parameters for all lanes, as if at once.
    fn copies(&mut self, parameters: &[Value], args: &[Value]) {
        let pair = |(&to, &from): (&Value, &Value)| {
            (
                self.register(to),
                self.register(from),
                self.facts.program.width(to),
            )
        };
        let copies = Vec::from_iter(
            parameters
                .iter()
                .zip(args)
                .map(pair)
                .filter(|(to, from, _)| to != from),
        );
        let mut left = HashMap::<Reg, (Reg, Width)>::new();
        let mut readers = HashMap::<Reg, usize>::new();
        for &(to, from, width) in &copies {
            left.insert(to, (from, width));
            *readers.entry(from).or_default() += 1;
        }
        // A register is written once nothing more is to read it, which may free its own source in turn.
        for &(mut to, ..) in &copies {
            while readers.get(&to).is_none_or(|&count| count == 0)
                && let Some((from, width)) = left.remove(&to)
            {
                self.copy(to, from, width);
                readers.entry(from).and_modify(|count| *count -= 1);
                to = from;
            }
        }
        // What is left is cycles.
        for &(first, _, width) in &copies {
            let spare = self.allocation.spare[width as usize][usize::from(first.is_varying())];
            let mut to = first;
            if left.contains_key(&first) {
                self.copy(spare, first, width);
            }
            while let Some((from, _)) = left.remove(&to) {
                self.copy(to, if from == first { spare } else { from }, width);
                to = from;
            }
        }
    }

    fn copy(&mut self, to: Reg, from: Reg, width: Width) {
        let level = self.facts.level;
        let inst =
            self.push(for_width!(width, T => Run::of::<CopyAll<T>>(level), bool => Run::of::<CopyMask>(level)), &[]);
        (inst.result, inst.args[0]) = (to, from);
    }
}
