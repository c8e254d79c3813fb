//! Functions, blocks and branches.
//!
//! Blocks are laid out in structured order. A loop is a header and everything up to the last block that branches back
//! to it; those branches go forward to a latch instead. Each `OpPhi` is a temporary that its predecessors write.
//!
//! A kernel declares no structure, and may branch into the middle of a loop. Such a branch notes where it is going and
//! goes to the loop's top, which sends it on.

use std::collections::BTreeMap;
use std::sync::Arc;

use spirula_binary::{Id, Result, view};
use spirula_ir::scalar::Width;
use spirula_ir::{Cfg, InstId};
use spirula_spec::{ExtSet, Op};

use super::order::nested_order;
use super::{Lowered, Lowering, Trace, limits};
use spirula_lanes::build::Temporary;
use spirula_lanes::{Event, Label, Sink, SiteId, StmtKind, Value, lane};

/// One block of one inlined copy of a function.
#[derive(Clone, Default)]
struct Block {
    /// Its place in the order.
    rank: usize,
    label: Label,
    /// If it heads a loop: where branches back to it go, and the rank of the loop's last block.
    latch: Option<(Label, usize)>,
    /// The rank of the header of the innermost loop that it is inside.
    inside: usize,
    /// The temporaries of each of its `OpPhi`s.
    phis: Vec<Vec<Temporary>>,
    /// What it gives to `OpPhi`s: the value, their block, and their index there.
    gives: Vec<(Id, u32, usize)>,
    /// If it heads a loop: each block inside that a branch from outside goes to, and the label of the next step there.
    entries: BTreeMap<u32, Label>,
    /// Whether it is such a block.
    is_side_entry: bool,
}

/// One inlined copy of a function.
struct Body {
    cfg: Arc<Cfg>,
    blocks: Vec<Block>,
    exit: Label,
    returns: Vec<Width>,
    order: Vec<u32>,
    /// If a loop is entered in its middle, the block that a lane is on its way to; 0 for none.
    destination: Option<Temporary>,
}

impl Lowering<'_> {
    pub(super) fn call(&mut self) -> Result<Lowered> {
        let call = self.view::<view::FunctionCall>()?;
        let site = self.builder.site;
        let arguments = call
            .arguments
            .map(|id| self.value(id))
            .collect::<Result<_>>()?;
        self.inline(call.function, arguments, Some(site))
    }

    pub(super) fn inline(
        &mut self,
        id: Id,
        arguments: Vec<Lowered>,
        caller: Option<SiteId>,
    ) -> Result<Lowered> {
        let module = self.module;
        let site = self.builder.site;
        let function = module
            .def(id)
            .filter(|&def| module.op(def) == Op::Function)
            .ok_or_else(|| self.ill_formed())?;
        let name = || {
            module
                .name(id)
                .map_or_else(|| id.to_string(), |name| format!("`{name}`"))
        };
        if self.calls.iter().any(|call| call.0 == function) {
            return Err(self.current().error(
                "recursion",
                format!("{} calls itself, which no shader may", name()),
            ));
        }
        if self.calls.len() >= limits::CALL_DEPTH {
            return Err(self.over_limit(format!(
                "calls nest deeper than the limit of {}",
                limits::CALL_DEPTH
            )));
        }
        if module.blocks(function).next().is_none() {
            return Err(self.current().error(
                "not-linked",
                format!("{} is declared, but has no code", name()),
            ));
        }
        if module.parameters(function).count() != arguments.len() {
            return Err(self.ill_formed());
        }
        self.calls.push((function, caller));
        for (parameter, argument) in module.parameters(function).zip(arguments) {
            self.enter(parameter);
            let value = self.passed(argument)?;
            self.define(module.inst(parameter), value)?;
        }
        self.enter(function);
        let body = self.plan(function)?;
        self.note_destination(&body, None);
        self.blocks(&body)?;
        self.calls.pop();
        self.builder.site = site;
        Ok(self
            .builder
            .place(body.exit, &body.returns)
            .into_vec()
            .into())
    }

    /// Orders a function's blocks, and finds its loops and `OpPhi`s.
    fn plan(&mut self, function: InstId) -> Result<Body> {
        let module = self.module;
        let cfg = self.module.cfg(function);
        let mut budget = limits::INLINED_SIZE;
        let order = if self.is_kernel() {
            nested_order(&cfg, &mut budget)
        } else {
            Some(cfg.structured_order())
        };
        self.spend(
            cfg.blocks().len()
                + order
                    .as_ref()
                    .map_or(limits::INLINED_SIZE, |_| limits::INLINED_SIZE - budget),
        )?;
        let order = order.unwrap_or_default();
        let mut blocks = vec![Block::default(); cfg.blocks().len()];
        for (rank, &block) in order.iter().enumerate() {
            (blocks[block as usize].rank, blocks[block as usize].label) =
                (rank, self.builder.new_label());
        }
        for (rank, &from) in order.iter().enumerate() {
            for &to in cfg.forward().successors(from) {
                let header = &mut blocks[to as usize];
                if header.rank <= rank {
                    header.latch = Some((
                        header
                            .latch
                            .map_or_else(|| self.builder.new_label(), |latch| latch.0),
                        rank,
                    ));
                }
            }
            let insts = module.children(cfg.blocks()[from as usize]);
            for phi in insts.filter_map(|inst| module.inst(inst).view::<view::Phi>()) {
                let temporaries = self
                    .widths(phi.result_type)?
                    .into_iter()
                    .map(|it| self.builder.temporary(it))
                    .collect();
                let index = blocks[from as usize].phis.len();
                blocks[from as usize].phis.push(temporaries);
                for (value, parent) in phi
                    .incoming
                    .filter_map(|(value, parent)| Some((value, cfg.index(parent)?)))
                {
                    blocks[parent as usize].gives.push((value, from, index));
                }
                self.spend(1 + blocks[from as usize].phis[index].len())?;
            }
        }
        // A loop ends no sooner than those that start inside it.
        let mut open = Vec::<(usize, usize)>::new();
        for (rank, &block) in order.iter().enumerate() {
            blocks[block as usize].inside = open.last().map_or(0, |&(start, _)| start);
            open.extend(blocks[block as usize].latch.map(|(_, end)| (rank, end)));
            while open.pop_if(|&mut (_, end)| end <= rank).is_some() {}
        }
        let mut destination = None;
        for (rank, &from) in order.iter().enumerate() {
            for &to in cfg.forward().successors(from) {
                let mut inner = to as usize;
                while blocks[inner].inside > rank {
                    self.spend(1)?;
                    let label = blocks[inner].label;
                    let header = order[blocks[inner].inside] as usize;
                    blocks[header].entries.insert(to, label);
                    (blocks[to as usize].is_side_entry, inner) = (true, header);
                    destination.get_or_insert_with(|| self.builder.temporary(Width::W32));
                }
            }
        }
        if destination.is_some() && !self.is_kernel() {
            return Err(self.unsupported("a branch into the middle of a loop"));
        }
        let returns = self.widths(self.result_type()?)?;
        Ok(Body {
            cfg,
            blocks,
            exit: self.builder.new_label(),
            returns,
            order,
            destination,
        })
    }

    /// Notes that the lanes with a true condition are on their way to a block, and that the others are not.
    fn note_destination(&mut self, body: &Body, going: Option<(Value, u32)>) {
        let Some(destination) = body.destination else {
            return;
        };
        let none = self.builder.word(0);
        let block = going.map_or(none, |(condition, block)| {
            lane!(self.builder, Select(condition, block, none))
        });
        self.builder.write(destination, block);
    }

    fn blocks(&mut self, body: &Body) -> Result<()> {
        let mut open = Vec::<(u32, Label, usize)>::new();
        for (rank, &index) in body.order.iter().enumerate() {
            let block = &body.blocks[index as usize];
            if rank > 0 {
                self.builder.place(block.label, &[]);
            }
            if let Some((latch, end)) = block.latch {
                self.start_loop();
                open.push((index, latch, end));
            }
            for ((&entry, &next), destination) in
                block.entries.iter().zip(body.destination.iter().cycle())
            {
                let is_going = lane!(self.builder, Eq({ self.builder.read(*destination) }, entry));
                self.builder.jump_if(is_going, next, &[]);
            }
            if block.is_side_entry {
                self.note_destination(body, None);
            }
            if self.builder.is_reachable() {
                self.block(body, index)?;
            }
            while let Some((header, latch, _)) = open.pop_if(|&mut (_, _, end)| end <= rank) {
                let header = body.cfg.blocks()[header as usize];
                self.enter(self.module.merge_inst(header).unwrap_or(header));
                self.end_loop(latch);
            }
        }
        Ok(())
    }

    fn start_loop(&mut self) {
        if self.options.checked {
            let count = self.builder.temporary(Width::W32);
            let zero = self.builder.word(0);
            self.builder.write(count, zero);
            self.iterations.push(count);
        }
        self.builder.start_loop(&[]);
    }

    fn end_loop(&mut self, latch: Label) {
        self.builder.place(latch, &[]);
        if let Some(count) = self.iterations.pop()
            && let Some(steps) = self.steps
        {
            let next = lane!(self.builder, Add({ self.builder.read(count) }, 1));
            self.builder.write(count, next);
            let over = lane!(
                self.builder,
                ULt({ self.options.max_steps }, { self.builder.read(steps) })
            );
            self.builder
                .effect(StmtKind::Event(Event::StepLimit), &[over]);
        }
        self.builder.repeat(&[]);
    }

    /// Whether an instruction does nothing when it runs.
    fn is_inert(&self, inst: InstId) -> bool {
        let inert = |set: ExtSet| {
            set.is_debug_info() || (set.is_non_semantic() && set != ExtSet::DebugPrintf)
        };
        let hints = [
            Op::SelectionMerge,
            Op::LoopMerge,
            Op::Nop,
            Op::AssumeTrueKHR,
            Op::LifetimeStart,
            Op::LifetimeStop,
        ];
        hints.contains(&self.module.op(inst))
            || self
                .module
                .ext_inst(self.module.inst(inst))
                .is_some_and(|ext| inert(ext.set))
    }

    fn block(&mut self, body: &Body, index: u32) -> Result<()> {
        let label = body.cfg.blocks()[index as usize];
        self.spend(self.module.children(label).count())?;
        let insts = Vec::from_iter(
            self.module
                .children(label)
                .filter(|&inst| !self.is_inert(inst)),
        );
        if let Some(steps) = self.steps {
            let total = lane!(
                self.builder,
                Add({ self.builder.read(steps) }, { insts.len() as u64 })
            );
            self.builder.write(steps, total);
        }
        let mut phis = body.blocks[index as usize].phis.iter();
        for inst in insts {
            self.enter(inst);
            if self.options.checked && self.options.trace >= Trace::Instructions {
                let always = self.builder.boolean(true);
                self.builder
                    .effect(StmtKind::Event(Event::Instruction), &[always]);
            }
            match self.module.op(inst) {
                op if op.is_terminator() => return self.terminator(body, index, inst),
                Op::Phi => {
                    let leaves = Vec::from_iter(
                        phis.next()
                            .into_iter()
                            .flatten()
                            .map(|&it| self.builder.read(it)),
                    );
                    self.define(self.module.inst(inst), leaves.into())?;
                }
                _ => self.instruction(inst)?,
            }
        }
        self.enter(label);
        Err(self.invalid("starts a block that does not end in a branch or a return"))
    }

    fn terminator(&mut self, body: &Body, from: u32, inst: InstId) -> Result<()> {
        for &(value, block, phi) in &body.blocks[from as usize].gives {
            let temporaries = &body.blocks[block as usize].phis[phi];
            let leaves = self.leaves(value)?;
            self.spend(leaves.len())?;
            temporaries
                .iter()
                .zip(leaves.iter())
                .for_each(|(&temporary, &leaf)| self.builder.write(temporary, leaf));
        }
        let always = self.builder.boolean(true);
        match self.module.op(inst) {
            Op::Branch => self.branch(body, from, always, self.argument(0)?)?,
            Op::BranchConditional => {
                let view::BranchConditional {
                    condition,
                    true_label,
                    false_label,
                    ..
                } = self.view()?;
                let condition = self.scalar(condition)?;
                self.demand(condition, Sink::Branch);
                self.branch(body, from, condition, true_label)?;
                self.branch(body, from, always, false_label)?;
            }
            Op::Switch => {
                let view::Switch {
                    selector, default, ..
                } = self.view()?;
                let selector = self.scalar(selector)?;
                self.demand(selector, Sink::Branch);
                for (literal, target) in self
                    .module
                    .switch_cases(inst)
                    .filter(|case| case.1 != default)
                {
                    let matches = lane!(self.builder, Eq(selector, literal));
                    self.branch(body, from, matches, target)?;
                }
                self.branch(body, from, always, default)?;
            }
            Op::ReturnValue => {
                let leaves = self.leaves(self.argument(0)?)?;
                if !leaves
                    .iter()
                    .map(|&leaf| self.builder.width(leaf))
                    .eq(body.returns.iter().copied())
                {
                    return Err(self.ill_formed());
                }
                self.builder.jump(body.exit, &leaves);
            }
            op @ (Op::Return | Op::Unreachable) => {
                if op == Op::Unreachable && self.options.checked {
                    self.builder
                        .effect(StmtKind::Event(Event::Unreachable), &[always]);
                }
                let zeros = Vec::from_iter(
                    body.returns
                        .iter()
                        .map(|&width| self.builder.constant(width, 0)),
                );
                self.builder.jump(body.exit, &zeros);
            }
            op @ (Op::Kill | Op::TerminateInvocation) => _ = self.helper_instruction(op)?,
            op => return Err(self.unsupported(op)),
        }
        if self.builder.ill_formed {
            Err(self.ill_formed())
        } else {
            Ok(())
        }
    }

    fn branch(&mut self, body: &Body, from: u32, condition: Value, target: Id) -> Result<()> {
        let to = body
            .cfg
            .index(target)
            .ok_or_else(|| self.invalid("goes to something that is not a block"))?;
        let from = &body.blocks[from as usize];
        let mut next = &body.blocks[to as usize];
        while next.inside > from.rank {
            self.note_destination(body, Some((condition, to)));
            next = &body.blocks[body.order[next.inside] as usize];
        }
        let label = next
            .latch
            .filter(|_| next.rank <= from.rank)
            .map_or(next.label, |(latch, _)| latch);
        self.builder.jump_if(condition, label, &[]);
        Ok(())
    }
}
