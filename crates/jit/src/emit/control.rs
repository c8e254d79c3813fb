//! Branches, masks, and the turns that gangs take.
//!
//! A jump that all lanes take together is a branch. Otherwise it is *divergent*: the lanes that
//! take it leave the mask and wait, and its label is *open* until it is reached. If no lane is
//! left, the code up to the next open label is skipped, unless it is too short for that to pay.
//! Where no label is open all lanes are active, and no mask is used.

use std::collections::{BTreeMap, BTreeSet};

use spirula_lanes::analysis::LoopInfo;
use spirula_lanes::{Barrier, Label, Scope, Space, Stmt, StmtKind, Value};

use super::values::Home;
use super::{Emitter, state};
use crate::environment;
use crate::facts::Facts;
use crate::ir::{BOOL, Block, Element, IrValue, IrWriter, Odds, Type, WORD};

/// The most statements that run under an empty mask rather than be branched over.
const WORTH_SKIPPING: usize = 10;

/// The emitter's state for control flow. Labels and loops go by their positions.
pub(super) struct Control {
    /// The block of each label and each loop.
    blocks: BTreeMap<usize, Block>,
    /// Where a gang goes on after each suspension.
    resumptions: BTreeMap<usize, Resumption>,
    /// Where a gang's turn starts.
    turn: Block,
    /// Where a gang has ended.
    gang_end: Block,
    /// Where the next gang is chosen.
    next_gang: Block,
    /// Where the function returns.
    exit: Block,
    /// The variable with the number of the gang whose turn it is.
    gang_counter: IrValue,
    /// The variable that says whether a gang has stopped at a barrier in this round.
    is_round_unfinished: IrValue,
    /// For a position, the divergent labels that [start](Facts::label_starts) there.
    starting_labels: BTreeMap<usize, Vec<usize>>,
    /// The labels where lanes may now be waiting.
    open_labels: BTreeSet<usize>,
    /// For each divergent label that has started, the lanes that wait for it.
    waiting: BTreeMap<usize, Home>,
    /// The active lanes, which are kept only while some label is open.
    active: Option<Home>,
}

#[derive(Clone, Copy)]
struct Resumption {
    /// What the gang's frame says while it is suspended there.
    state: u32,
    block: Block,
}

/// Why a gang gives up its turn.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Suspension {
    Barrier,
    WaitingLoop,
}

impl Control {
    pub fn new(ir: &mut IrWriter, facts: &Facts<'_>, suspensions: &[usize]) -> Self {
        let mut blocks = BTreeMap::new();
        let mut starting_labels = BTreeMap::<usize, Vec<usize>>::new();
        for (position, stmt) in facts.program.code().iter().enumerate() {
            if matches!(stmt.kind, StmtKind::Label(_) | StmtKind::Loop) {
                blocks.insert(position, ir.new_block());
            }
            if matches!(stmt.kind, StmtKind::Label(label) if facts.is_divergent(label)) {
                let start = facts.label_starts[position];
                starting_labels.entry(start).or_default().push(position);
            }
        }
        let mut resumptions = BTreeMap::new();
        for (&position, state) in suspensions.iter().zip(state::ENDED + 1..) {
            let block = ir.new_block();
            resumptions.insert(position, Resumption { state, block });
        }
        Self {
            blocks,
            resumptions,
            turn: ir.new_block(),
            gang_end: ir.new_block(),
            next_gang: ir.new_block(),
            exit: ir.new_block(),
            gang_counter: ir.zeroed_variable(WORD.scalar()),
            is_round_unfinished: ir.zeroed_variable(BOOL.scalar()),
            starting_labels,
            open_labels: BTreeSet::new(),
            waiting: BTreeMap::new(),
            active: None,
        }
    }

    /// Starts the loop over the gangs, and returns the number of the one whose turn it is.
    pub fn start_turn(&self, ir: &mut IrWriter) -> IrValue {
        ir.fall_into(self.turn);
        ir.load(WORD.scalar(), &self.gang_counter)
    }
}

impl<'f> Emitter<'f> {
    fn mask_type(&self) -> Type {
        BOOL.vector(self.lanes())
    }

    /// Goes to where the gang left off.
    pub(super) fn start_gang(&mut self) {
        // The mask is saved apart at each suspension, so that it can stay in a register elsewhere.
        self.control.active = Some(self.variable_home(self.mask_type()));
        if self.suspensions.is_empty() {
            return;
        }
        let start = self.ir.new_block();
        let state = self.ir.load(WORD.scalar(), &self.frame);
        let resumptions = self.control.resumptions.values();
        let cases = resumptions
            .map(|resumption| (resumption.state, resumption.block))
            .chain([(state::START, start)]);
        // A gang that has ended, or is held at a barrier, has a state that is none of these.
        self.ir.switch(&state, self.control.next_gang, cases);
        self.ir.start(start);
    }

    /// Ends the program, the loop over the gangs, and the function.
    pub(super) fn end_gang(&mut self) {
        let ir = &mut self.ir;
        let control = &self.control;
        ir.fall_into(control.gang_end);
        if !self.suspensions.is_empty() {
            ir.store(&self.frame, &WORD.scalar().int(state::ENDED.into()));
        }

        ir.fall_into(control.next_gang);
        let next = ir.add(&self.gang, 1);
        ir.store(&control.gang_counter, &next);
        let has_next = ir.compare("ult", &next, self.facts.gangs.count as u64);
        let round_end = ir.new_block();
        ir.branch(&has_next, control.turn, round_end, Odds::Unknown);

        ir.start(round_end);
        let is_unfinished = ir.load(BOOL.scalar(), &control.is_round_unfinished);
        ir.store(&control.is_round_unfinished, &BOOL.scalar().int(0));
        ir.store(&control.gang_counter, &WORD.scalar().int(0));
        ir.branch(&is_unfinished, control.turn, control.exit, Odds::Unknown);

        ir.start(control.exit);
        ir.line(format_args!("ret void"));
    }

    fn active_home(&self) -> Home {
        self.control.active.clone().expect("the gang has started")
    }

    /// The active lanes, or `None` if all are.
    pub(super) fn active(&mut self) -> Option<IrValue> {
        if self.control.open_labels.is_empty() {
            self.invocations()
        } else {
            Some(self.read_home(&self.active_home()))
        }
    }

    /// The active lanes.
    pub(super) fn active_vector(&mut self) -> IrValue {
        self.active().unwrap_or_else(|| self.mask_type().int(1))
    }

    /// Clears the parameters and the waiting lanes of the labels that start at a position.
    pub(super) fn open_labels(&mut self, position: usize) {
        for label in self
            .control
            .starting_labels
            .remove(&position)
            .unwrap_or_default()
        {
            let waiting = self.new_home(self.mask_type(), position..=label);
            let mut homes = Vec::new();
            for parameter in &self.facts.program.code()[label].results {
                homes.extend_from_slice(&self.homes[parameter.index()]);
            }
            for home in homes.iter().chain([&waiting]) {
                self.write_home(home, &home.ty.int(0));
            }
            self.control.waiting.insert(label, waiting);
        }
    }

    /// Makes the mask valid, before going from a place where it is not in use to one where it may
    /// be.
    fn materialise_mask(&mut self) {
        if self.control.open_labels.is_empty() {
            let all = self.active_vector();
            self.write_home(&self.active_home(), &all);
        }
    }

    /// Jumps, and starts a block that nothing reaches for whatever is written next.
    fn jump_away(&mut self, target: Block) {
        self.ir.jump(target);
        let unreached = self.ir.new_block();
        self.ir.start(unreached);
    }

    pub(super) fn jump(&mut self, position: usize, stmt: &Stmt, label: Label) {
        if self.facts.is_divergent(label) {
            self.divergent_jump(position, stmt, label);
        } else {
            self.uniform_jump(stmt, label);
        }
        self.in_block.clear();
    }

    fn uniform_jump(&mut self, stmt: &Stmt, label: Label) {
        let target = self.facts.outline.label(label).at;
        let not_taken = self.ir.new_block();
        let condition = self.get(stmt.condition());
        self.ir.continue_if(&condition, not_taken, Odds::Unknown);
        self.pass(&self.facts.program.code()[target].results, stmt.passed());
        self.materialise_mask();
        self.ir.jump(self.control.blocks[&target]);
        self.ir.start(not_taken);
    }

    fn divergent_jump(&mut self, position: usize, stmt: &Stmt, label: Label) {
        let program = self.facts.program;
        let info = self.facts.outline.label(label);
        let active = self.active();
        let condition = self.vector(stmt.condition());
        let taken = self.ir.within(&condition, active.as_ref());

        for (parameter, &arg) in program.code()[info.at].results.iter().zip(stmt.passed()) {
            let home = self.homes[parameter.index()][0].clone();
            let mut value = self.vector(arg);
            // At the label's first jump no other lane has been given anything that must be kept.
            if info.opens != position {
                let old = self.read_home(&home);
                value = self.ir.select(&taken, &value, &old);
            }
            self.write_home(&home, &value);
        }

        let waiting = self.control.waiting[&info.at].clone();
        let waited_before = self.read_home(&waiting);
        let waits_now = self.ir.or(&waited_before, &taken);
        self.write_home(&waiting, &waits_now);
        self.control.open_labels.insert(info.at);

        if program.constant(stmt.condition()).is_some() {
            return self.jump_away(self.next_open_label());
        }
        let not_taken = self.ir.not(&condition);
        let remaining = self.ir.within(&not_taken, active.as_ref());
        self.go_on_with(position, &remaining);
    }

    pub(super) fn label(&mut self, position: usize, label: Label) {
        // Nothing falls into a label.
        self.ir.line(format_args!("unreachable"));
        self.ir.start(self.control.blocks[&position]);
        if self.facts.is_divergent(label) {
            self.control.open_labels.remove(&position);
            let arrived = self.read_home(&self.control.waiting[&position].clone());
            self.go_on_with(position, &arrived);
        }
        self.in_block.clear();
    }

    fn loop_around(&self, position: usize) -> &'f LoopInfo {
        let mut loops = self.facts.outline.loops_around(position);
        loops.next().expect("a loop's ends are inside it")
    }

    pub(super) fn loop_start(&mut self, position: usize, stmt: &Stmt) {
        self.materialise_mask();
        // From the second iteration on, lanes may be waiting at the exits throughout the loop.
        for &exit in &self.loop_around(position).exits {
            if self.facts.is_divergent(exit) {
                self.control
                    .open_labels
                    .insert(self.facts.outline.label(exit).at);
            }
        }
        self.pass(&stmt.results, stmt.passed());
        self.ir.fall_into(self.control.blocks[&position]);
        self.in_block.clear();
    }

    pub(super) fn loop_end(&mut self, position: usize, stmt: &Stmt) {
        let start = self.loop_around(position).start;
        self.pass(&self.facts.program.code()[start].results, stmt.passed());
        self.suspend(position, Suspension::WaitingLoop);
        self.exit_if_cancelled();
        self.jump_away(self.control.blocks[&start]);
        self.in_block.clear();
    }

    pub(super) fn barrier(&mut self, position: usize, barrier: Barrier) {
        if barrier.memory == Scope::Device {
            self.ir.line(format_args!("fence seq_cst"));
        }
        self.suspend(position, Suspension::Barrier);
    }

    fn exit_if_cancelled(&mut self) {
        let flag = self.environment_word(environment::CANCEL, Element::Pointer);
        let load = format_args!("load atomic i8, {flag} monotonic, align 1");
        let is_cancelled = self.ir.instruction(Element::Int(8).scalar(), load);
        let goes_on = self.ir.compare("eq", &is_cancelled, 0);
        self.ir
            .continue_if(&goes_on, self.control.exit, Odds::Likely);
    }

    /// Gives parameters their values in all lanes, as if at once.
    fn pass(&mut self, parameters: &[Value], args: &[Value]) {
        let values: Vec<Vec<IrValue>> = std::iter::zip(parameters, args)
            .map(|(&parameter, &arg)| self.parts_like(arg, parameter))
            .collect();
        for (&parameter, parts) in parameters.iter().zip(values) {
            self.set_parts(parameter, parts);
        }
    }

    /// Where to go if no lane is active.
    fn next_open_label(&self) -> Block {
        match self.control.open_labels.first() {
            Some(position) => self.control.blocks[position],
            None => self.control.gang_end,
        }
    }

    /// Makes `lanes` the active ones after a position, and skips ahead if there are none.
    fn go_on_with(&mut self, position: usize, lanes: &IrValue) {
        if self.control.open_labels.is_empty() {
            return;
        }
        self.write_home(&self.active_home(), lanes);
        if !self.can_run_with_no_lanes(position) {
            let has_lanes = self.ir.any(lanes);
            self.ir
                .continue_if(&has_lanes, self.next_open_label(), Odds::Unknown);
        }
    }

    /// Whether the code after a jump or a label is short, has no effects, and ends in a divergent
    /// jump, so that running it under an empty mask is cheaper than testing for one.
    ///
    /// After a label it may be that no lane has come by, and so that the values which the code
    /// reads were never computed. It must then not load through them or branch on them.
    fn can_run_with_no_lanes(&self, position: usize) -> bool {
        let facts = self.facts;
        let code = facts.program.code();
        let are_operands_valid = matches!(code[position].kind, StmtKind::Jump(_));
        for stmt in code[position + 1..].iter().take(WORTH_SKIPPING) {
            match stmt.kind {
                StmtKind::Compute(_) | StmtKind::Select => {}
                StmtKind::Load(access) if are_operands_valid && access.space == Space::Constant => {
                }
                StmtKind::Jump(label) if facts.is_divergent(label) => {
                    return are_operands_valid
                        || facts.program.constant(stmt.condition()).is_some();
                }
                _ => return false,
            }
        }
        false
    }

    /// Lets the next gang run, if gangs give up their turn at this position.
    fn suspend(&mut self, position: usize, why: Suspension) {
        let Some(&resumption) = self.control.resumptions.get(&position) else {
            return;
        };
        let mut saved_mask = None;
        if !self.control.open_labels.is_empty() {
            let home = self.new_home(self.mask_type(), position..=position);
            let active = self.active_vector();
            self.write_home(&home, &active);
            saved_mask = Some(home);
        }

        // Where gangs may wait, the scheduler starts each round, and releases them from a barrier.
        // Otherwise every gang reaches the barrier in this round, and the function starts the next.
        let mut state = resumption.state;
        if !self.facts.may_wait() {
            self.ir
                .store(&self.control.is_round_unfinished, &BOOL.scalar().int(1));
        } else if why == Suspension::Barrier {
            state |= state::AT_BARRIER;
        }
        self.ir.store(&self.frame, &WORD.scalar().int(state.into()));
        self.ir.jump(self.control.next_gang);

        self.ir.start(resumption.block);
        if let Some(home) = saved_mask {
            let active = self.read_home(&home);
            self.write_home(&self.active_home(), &active);
        }
        self.in_block.clear();
    }
}
