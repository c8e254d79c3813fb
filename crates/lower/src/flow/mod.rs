//! Control flow: inlines functions, and turns their blocks and branches into labels, loops and
//! jumps.
//!
//! Blocks are laid out in structured order, in which a construct's merge block follows all of the
//! construct. Lanes always run the earliest waiting label first, so they reconverge maximally.

mod order;
mod plan;

use spirula_binary::{Id, Result, view};
use spirula_ir::InstId;
use spirula_ir::scalar::Width;
use spirula_lanes::{Event, Label, Sink, SiteId, StmtKind, Value, lane, limits};
use spirula_spec::{ExtSet, Op};

use self::plan::{Latch, Plan};
use crate::{Lowered, Lowering, Trace};

/// The instructions that are only declarations or hints, and do nothing when they run.
const HINTS: &[Op] = &[
    Op::SelectionMerge,
    Op::LoopMerge,
    Op::Nop,
    Op::AssumeTrueKHR,
    Op::LifetimeStart,
    Op::LifetimeStop,
];

/// A function that is being inlined.
pub(crate) struct Frame {
    function: InstId,
    /// `None` for the entry point.
    pub call_site: Option<SiteId>,
}

impl Lowering<'_> {
    pub(crate) fn call(&mut self) -> Result<Lowered> {
        let call = self.view::<view::FunctionCall>()?;
        let arguments = call
            .arguments
            .map(|id| self.value(id))
            .collect::<Result<_>>()?;
        self.inline(call.function, arguments, Some(self.builder.site))
    }

    /// Lowers the body of a function here, and returns its result.
    pub(crate) fn inline(
        &mut self,
        id: Id,
        arguments: Vec<Lowered>,
        call_site: Option<SiteId>,
    ) -> Result<Lowered> {
        let module = self.module;
        let site = self.builder.site;
        let function = self.callee(id, arguments.len())?;
        self.call_stack.push(Frame {
            function,
            call_site,
        });
        for (parameter, argument) in module.parameters(function).zip(arguments) {
            self.enter(parameter);
            let value = self.parameter_value(argument)?;
            self.define(module.inst(parameter), value)?;
        }
        self.enter(function);
        let plan = self.plan(function)?;
        self.clear_destination(&plan);
        self.blocks(&plan)?;
        self.call_stack.pop();
        self.builder.site = site;
        let results = self.builder.place(plan.exit, &plan.return_widths);
        Ok(results.into_vec().into())
    }

    /// The function that an id names, if it can be inlined here with this many arguments.
    fn callee(&self, id: Id, argument_count: usize) -> Result<InstId> {
        let module = self.module;
        let function = module.def(id).filter(|&def| module.op(def) == Op::Function);
        let function = function.ok_or_else(|| self.ill_formed())?;
        if self
            .call_stack
            .iter()
            .any(|frame| frame.function == function)
        {
            let message = format!("{} calls itself, which no shader may", self.quoted_name(id));
            return Err(self.current().error("recursion", message));
        }
        let limit = limits::CALL_DEPTH;
        if self.call_stack.len() >= limit {
            return Err(self.over_limit(format!("calls nest deeper than the limit of {limit}")));
        }
        if module.blocks(function).next().is_none() {
            let message = format!("{} is declared, but has no code", self.quoted_name(id));
            return Err(self.current().error("not-linked", message));
        }
        if module.parameters(function).count() != argument_count {
            return Err(self.ill_formed());
        }
        Ok(function)
    }

    fn blocks(&mut self, plan: &Plan) -> Result<()> {
        // The header and the latch of each loop around this point.
        let mut open_loops: Vec<(InstId, Latch)> = Vec::new();
        for (rank, &index) in plan.order.iter().enumerate() {
            let block = &plan.blocks[index as usize];
            if rank > 0 {
                self.builder.place(block.label, &[]);
            }
            if let Some(latch) = block.latch {
                self.start_loop();
                open_loops.push((plan.cfg.blocks()[index as usize], latch));
            }
            if let Some(destination) = plan.destination {
                for (&side_entry, &next_step) in &block.side_entries {
                    let wanted = self.builder.read(destination);
                    let is_going = lane!(self.builder, Eq(wanted, side_entry));
                    self.builder.jump_if(is_going, next_step, &[]);
                }
            }
            if block.is_side_entry {
                self.clear_destination(plan);
            }
            if self.builder.is_reachable() {
                self.block(plan, index as usize)?;
            }
            while let Some((header, latch)) =
                open_loops.pop_if(|(_, latch)| latch.last_rank <= rank)
            {
                self.enter(self.module.merge_inst(header).unwrap_or(header));
                self.end_loop(latch.label);
            }
        }
        Ok(())
    }

    /// Notes that the active lanes are not on their way to a side entry.
    fn clear_destination(&mut self, plan: &Plan) {
        if let Some(destination) = plan.destination {
            let none = self.builder.word(0);
            self.builder.write(destination, none);
        }
    }

    fn start_loop(&mut self) {
        if self.options.checked {
            let counter = self.builder.temporary(Width::W32);
            let zero = self.builder.word(0);
            self.builder.write(counter, zero);
            self.iteration_counters.push(counter);
        }
        self.builder.start_loop(&[]);
    }

    /// Places a loop's latch. A checked program counts the iteration there, and tests the step
    /// limit, since only a loop can run for long.
    fn end_loop(&mut self, latch: Label) {
        let builder = &mut self.builder;
        builder.place(latch, &[]);
        if let Some(counter) = self.iteration_counters.pop()
            && let Some(step_counter) = self.step_counter
        {
            let iterations = builder.read(counter);
            let next = lane!(builder, Add(iterations, 1));
            builder.write(counter, next);
            let steps = builder.read(step_counter);
            let is_over = lane!(builder, ULt({ self.options.max_steps }, steps));
            builder.effect(StmtKind::Event(Event::StepLimit), &[is_over]);
        }
        builder.repeat(&[]);
    }

    /// Whether an instruction does nothing when it runs.
    fn is_inert(&self, inst: InstId) -> bool {
        let Some(ext) = self.module.ext_inst(self.module.inst(inst)) else {
            return HINTS.contains(&self.module.op(inst));
        };
        ext.set.is_debug_info() || (ext.set.is_non_semantic() && ext.set != ExtSet::DebugPrintf)
    }

    fn block(&mut self, plan: &Plan, index: usize) -> Result<()> {
        let module = self.module;
        let label = plan.cfg.blocks()[index];
        self.charge(module.children(label).count())?;
        let insts: Vec<InstId> = module
            .children(label)
            .filter(|&inst| !self.is_inert(inst))
            .collect();
        if let Some(step_counter) = self.step_counter {
            let steps = self.builder.read(step_counter);
            let steps = lane!(self.builder, Add(steps, { insts.len() as u64 }));
            self.builder.write(step_counter, steps);
        }
        let mut phis = plan.blocks[index].phis.iter();
        for inst in insts {
            self.enter(inst);
            if self.options.traces(Trace::Instructions) {
                self.raise(Event::Instruction);
            }
            match module.op(inst) {
                op if op.is_terminator() => {
                    self.write_phi_inputs(plan, index)?;
                    return self.terminator(plan, index);
                }
                Op::Phi => {
                    let temporaries = phis.next().into_iter().flatten();
                    let leaves: Vec<Value> =
                        temporaries.map(|&leaf| self.builder.read(leaf)).collect();
                    self.define(module.inst(inst), leaves.into())?;
                }
                _ => self.instruction()?,
            }
        }
        self.enter(label);
        Err(self.invalid("starts a block that does not end in a branch or a return"))
    }

    /// Raises an event for all active lanes.
    fn raise(&mut self, event: Event) {
        let always = self.builder.boolean(true);
        self.builder.effect(StmtKind::Event(event), &[always]);
    }

    fn write_phi_inputs(&mut self, plan: &Plan, from: usize) -> Result<()> {
        for input in &plan.blocks[from].phi_inputs {
            let temporaries = &plan.blocks[input.block].phis[input.phi];
            let leaves = self.leaves(input.value)?;
            self.charge(leaves.len())?;
            for (&temporary, &leaf) in temporaries.iter().zip(leaves.iter()) {
                self.builder.write(temporary, leaf);
            }
        }
        Ok(())
    }

    /// Lowers the current instruction, which ends the block `from`.
    fn terminator(&mut self, plan: &Plan, from: usize) -> Result<()> {
        let always = self.builder.boolean(true);
        match self.current().op() {
            Op::Branch => self.branch(plan, from, always, self.argument(0)?)?,
            Op::BranchConditional => {
                let branch: view::BranchConditional = self.view()?;
                let condition = self.scalar(branch.condition)?;
                self.demand(condition, Sink::Branch);
                self.branch(plan, from, condition, branch.true_label)?;
                self.branch(plan, from, always, branch.false_label)?;
            }
            Op::Switch => {
                let switch: view::Switch = self.view()?;
                let selector = self.scalar(switch.selector)?;
                self.demand(selector, Sink::Branch);
                for (literal, target) in self.module.switch_cases(self.current_id()) {
                    if target != switch.default {
                        let matches = lane!(self.builder, Eq(selector, literal));
                        self.branch(plan, from, matches, target)?;
                    }
                }
                self.branch(plan, from, always, switch.default)?;
            }
            Op::ReturnValue => {
                let leaves = self.leaves(self.argument(0)?)?;
                if !self.have_widths(&leaves, &plan.return_widths) {
                    return Err(self.ill_formed());
                }
                self.builder.jump(plan.exit, &leaves);
            }
            op @ (Op::Return | Op::Unreachable) => {
                if op == Op::Unreachable && self.options.checked {
                    self.raise(Event::Unreachable);
                }
                let widths = plan.return_widths.iter();
                let zeros: Vec<Value> = widths
                    .map(|&width| self.builder.constant(width, 0))
                    .collect();
                self.builder.jump(plan.exit, &zeros);
            }
            op @ (Op::Kill | Op::TerminateInvocation) => {
                self.helper_instruction(op)?;
            }
            op => return Err(self.unsupported(op)),
        }
        if self.builder.ill_formed {
            return Err(self.ill_formed());
        }
        Ok(())
    }

    /// Sends the lanes whose condition is true from the block `from` toward `target`.
    fn branch(&mut self, plan: &Plan, from: usize, condition: Value, target: Id) -> Result<()> {
        let to = plan.cfg.index(target);
        let to = to.ok_or_else(|| self.invalid("goes to something that is not a block"))?;
        let from_rank = plan.blocks[from].rank;
        let mut next = &plan.blocks[to as usize];
        if let Some(destination) = plan.destination
            && next.header_rank > from_rank
        {
            // The target is a side entry, so the way there starts at the outermost header.
            let wanted = lane!(self.builder, Select(condition, to, 0));
            self.builder.write(destination, wanted);
            while next.header_rank > from_rank {
                next = &plan.blocks[plan.order[next.header_rank] as usize];
            }
        }
        let label = match next.latch {
            Some(latch) if next.rank <= from_rank => latch.label,
            _ => next.label,
        };
        self.builder.jump_if(condition, label, &[]);
        Ok(())
    }
}
