//! Branches, masks and the turns that gangs take.
//!
//! A jump that all lanes take together is a branch. Otherwise the lanes that take it leave the mask and wait, and the code
//! up to the next label where some may be waiting is skipped if none is left, unless it is too short for that to pay.
//! Where no label has lanes waiting, all lanes are active, and no mask is used.

use std::collections::{BTreeMap, BTreeSet};

use spirula_lanes::{Label, Scope, Space, Stmt, StmtKind, Value};

use super::{Emitter, Home, state};
use crate::facts::Facts;
use crate::lives;
use crate::text::{BOOL, Block, Odds, Text, Val, WORD};

/// The most operations that run under an empty mask rather than be branched over.
const WORTH_SKIPPING: usize = 10;

pub(super) struct Control {
    /// For the position of each label and each loop, its block.
    blocks: BTreeMap<usize, Block>,
    /// Where the gang goes on after each suspension.
    resumptions: BTreeMap<usize, (u32, Block)>,
    /// Where a gang ends, where the next one is chosen, and where the function returns.
    end: Block,
    next: Block,
    stop: Block,
    /// For a position, those of the labels whose variables start afresh there.
    fresh: BTreeMap<usize, Vec<usize>>,
    /// The positions of the labels where lanes may be waiting, and for each such label the lanes that do.
    open: BTreeSet<usize>,
    waiting: BTreeMap<usize, Home>,
    /// The active lanes, while `open` is not empty.
    active: Option<Home>,
    /// Not zero if a gang has stopped at a barrier in this round.
    at_barrier: Val,
}

impl Control {
    pub fn new(t: &mut Text, facts: &Facts<'_>, suspensions: &[usize]) -> Self {
        let code = facts.program.code();
        let starts = lives::label_starts(facts.program, &facts.outline);
        let mut blocks = BTreeMap::new();
        let mut fresh = BTreeMap::<usize, Vec<usize>>::new();
        for (at, stmt) in code
            .iter()
            .enumerate()
            .filter(|(_, stmt)| matches!(stmt.kind, StmtKind::Label(_) | StmtKind::Loop))
        {
            blocks.insert(at, t.new_block());
            if matches!(stmt.kind, StmtKind::Label(label) if facts.parts_lanes(label)) {
                fresh.entry(starts[at]).or_default().push(at);
            }
        }
        let resumptions = suspensions
            .iter()
            .zip(state::ENDED + 1..)
            .map(|(&at, number)| (at, (number, t.new_block())))
            .collect();
        let [end, next, stop] = [(); 3].map(|()| t.new_block());
        let at_barrier = t.variable(BOOL.scalar());
        Self {
            blocks,
            resumptions,
            end,
            next,
            stop,
            fresh,
            open: BTreeSet::new(),
            waiting: BTreeMap::new(),
            active: None,
            at_barrier,
        }
    }
}

impl Emitter<'_> {
    pub(super) fn start_gang(&mut self) {
        let ty = BOOL.vector(self.lanes());
        // It is saved apart at each suspension, so that it can stay in a register elsewhere.
        self.control.active = Some(self.new_home(ty, usize::MAX, 0));
        if !self.suspensions.is_empty() {
            let start = self.t.new_block();
            let state = self.t.load(WORD.scalar(), &self.frame);
            self.t.switch(
                &state,
                self.control.next,
                self.control
                    .resumptions
                    .values()
                    .copied()
                    .chain([(state::START, start)]),
            );
            self.t.start(start);
        }
    }

    pub(super) fn end_gang(&mut self, counter: &Val, top: Block) {
        let t = &mut self.t;
        let control = &self.control;
        let count = self.facts.gangs.count as u64;
        t.enter(control.end);
        if !self.suspensions.is_empty() {
            t.store(&self.frame, &WORD.scalar().int(state::ENDED.into()));
        }
        t.enter(control.next);
        let following = t.binary("add", &self.gang, 1);
        let round_ended = t.new_block();
        t.store(counter, &following);
        let more = t.compare("ult", &following, count);
        t.branch(&more, top, round_ended, Odds::Unknown);
        t.start(round_ended);
        let again = t.load(BOOL.scalar(), &control.at_barrier);
        t.store(&control.at_barrier, &BOOL.scalar().int(0));
        t.store(counter, &WORD.scalar().int(0));
        t.branch(&again, top, control.stop, Odds::Unknown);
        t.start(control.stop);
        t.line(format_args!("ret void"));
    }

    fn active_home(&self) -> Home {
        self.control.active.clone().expect("the gang has started")
    }

    /// The active lanes, or `None` if all are.
    pub(super) fn active(&mut self) -> Option<Val> {
        if self.control.open.is_empty() {
            self.invocations()
        } else {
            Some(self.read(&self.active_home()))
        }
    }

    pub(super) fn active_vector(&mut self) -> Val {
        self.active()
            .unwrap_or_else(|| BOOL.vector(self.lanes()).int(1))
    }

    /// Starts the variables of the labels that lanes may start to wait for at a position.
    pub(super) fn open_labels(&mut self, at: usize) {
        for label in self.control.fresh.remove(&at).unwrap_or_default() {
            let waiting = self.new_home(BOOL.vector(self.lanes()), at, label);
            let parameters = self.facts.program.code()[label]
                .results
                .iter()
                .flat_map(|it| self.homes[it.index()].clone());
            for home in Vec::from_iter(parameters.chain([waiting.clone()])) {
                self.write(&home, &home.ty.int(0));
            }
            self.control.waiting.insert(label, waiting);
        }
    }

    /// Before going on to a place where the mask may be in use, from one where it is not.
    fn store_mask(&mut self) {
        if self.control.open.is_empty() {
            let all = self.active_vector();
            self.write(&self.active_home(), &all);
        }
    }

    /// Starts a block that nothing reaches, for what follows a branch.
    fn after_branch(&mut self) {
        let block = self.t.new_block();
        self.t.start(block);
    }

    pub(super) fn control(&mut self, at: usize, stmt: &Stmt) {
        let facts = self.facts;
        let code = self.facts.program.code();
        match (stmt.kind, facts.outline.loops_around(at).next()) {
            (StmtKind::Jump(label), _) if facts.parts_lanes(label) => {
                self.parting_jump(at, label, stmt)
            }
            (StmtKind::Jump(label), _) => {
                let target = facts.outline.label(label).at;
                let others = self.t.new_block();
                let condition = self.get(stmt.args[0]);
                self.t.unless(&condition, others, Odds::Unknown);
                self.pass(&code[target].results, &stmt.args[1..]);
                self.store_mask();
                self.t.jump(self.control.blocks[&target]);
                self.t.start(others);
            }
            (StmtKind::Label(label), _) => {
                // Nothing falls into a label.
                self.t.line(format_args!("unreachable"));
                self.t.start(self.control.blocks[&at]);
                if facts.parts_lanes(label) {
                    self.control.open.remove(&at);
                    let arrived = self.read(&self.control.waiting[&at].clone());
                    self.go_on_with(at, &arrived);
                }
            }
            (StmtKind::Loop, Some(info)) => {
                self.store_mask();
                let exits = info.exits.iter().filter(|&&exit| facts.parts_lanes(exit));
                self.control
                    .open
                    .extend(exits.map(|&exit| facts.outline.label(exit).at));
                self.pass(&stmt.results, &stmt.args);
                self.t.enter(self.control.blocks[&at]);
            }
            (StmtKind::Repeat, Some(info)) => {
                self.pass(&code[info.start].results, &stmt.args);
                self.suspend(at, false);
                self.check_cancel(self.control.stop);
                self.t.jump(self.control.blocks[&info.start]);
                self.after_branch();
            }
            (StmtKind::Barrier(barrier), _) => {
                if barrier.memory == Scope::Device {
                    self.t.line(format_args!("fence seq_cst"));
                }
                if !self.suspend(at, true) {
                    return;
                }
            }
            _ => unreachable!("a loop's ends are inside it"),
        }
        self.known.clear();
    }

    /// Gives parameters their values in all lanes, as if at once.
    fn pass(&mut self, parameters: &[Value], args: &[Value]) {
        let values = Vec::from_iter(
            parameters
                .iter()
                .zip(args)
                .map(|(&parameter, &arg)| self.held_like(arg, parameter)),
        );
        parameters
            .iter()
            .zip(values)
            .for_each(|(&parameter, parts)| self.set_parts(parameter, parts));
    }

    fn parting_jump(&mut self, at: usize, label: Label, stmt: &Stmt) {
        let target = self.facts.outline.label(label).at;
        let always = self.facts.program.constant(stmt.args[0]).is_some();
        let active = self.active();
        let condition = self.vector(stmt.args[0]);
        let taken = self
            .t
            .both(active.clone(), Some(condition.clone()))
            .expect("there is a condition");
        for (parameter, &arg) in self.facts.program.code()[target]
            .results
            .iter()
            .zip(&stmt.args[1..])
        {
            let home = self.homes[parameter.index()][0].clone();
            let value = self.vector(arg);
            // At the first jump, no other lane has been given anything.
            let old = (self.facts.outline.label(label).opens != at).then(|| self.read(&home));
            let new = old.map_or(value.clone(), |old| self.t.select(&taken, &value, &old));
            self.write(&home, &new);
        }
        let waiting = self.control.waiting[&target].clone();
        let already = self.read(&waiting);
        let all = self.t.binary("or", &already, &taken);
        self.write(&waiting, &all);
        self.control.open.insert(target);
        if always {
            self.t.jump(self.next_open());
            return self.after_branch();
        }
        let stays = self.t.not(&condition);
        let left = self
            .t
            .both(active, Some(stays))
            .expect("there is a condition");
        self.go_on_with(at, &left);
    }

    fn next_open(&self) -> Block {
        self.control
            .open
            .first()
            .map_or(self.control.end, |at| self.control.blocks[at])
    }

    /// Makes `lanes` the active ones after a position, and skips ahead if there are none.
    fn go_on_with(&mut self, at: usize, lanes: &Val) {
        if self.control.open.is_empty() {
            return;
        }
        self.write(&self.active_home(), lanes);
        if !self.is_harmless(at) {
            let any = self.t.any(lanes);
            self.t.unless(&any, self.next_open(), Odds::Unknown);
        }
    }

    /// Whether the code after a position is short, and comes to a jump that lanes wait after with nothing done on the way.
    /// After a label no lane may have come by, so not even its operands can be trusted.
    fn is_harmless(&self, at: usize) -> bool {
        let facts = self.facts;
        let code = self.facts.program.code();
        let trusted = matches!(code[at].kind, StmtKind::Jump(_));
        for stmt in code[at + 1..].iter().take(WORTH_SKIPPING) {
            match stmt.kind {
                StmtKind::Compute(_) | StmtKind::Select => {}
                StmtKind::Jump(label) if facts.parts_lanes(label) => {
                    return trusted || facts.program.constant(stmt.args[0]).is_some();
                }
                StmtKind::Load(access) if trusted && access.space == Space::Constant => {}
                _ => return false,
            }
        }
        false
    }

    /// Lets the next gang run, if this is a place for that, and returns whether it is.
    fn suspend(&mut self, at: usize, is_barrier: bool) -> bool {
        let Some(&(number, resumption)) = self.control.resumptions.get(&at) else {
            return false;
        };
        let saved = (!self.control.open.is_empty())
            .then(|| self.new_home(BOOL.vector(self.lanes()), at, at));
        if let Some(saved) = &saved {
            let active = self.active_vector();
            self.write(saved, &active);
        }
        let held_back = is_barrier && self.facts.may_wait();
        self.t.store(
            &self.frame,
            &WORD
                .scalar()
                .int((number | if held_back { state::AT_BARRIER } else { 0 }).into()),
        );
        if !self.facts.may_wait() {
            self.t
                .store(&self.control.at_barrier, &BOOL.scalar().int(1));
        }
        self.t.jump(self.control.next);
        self.t.start(resumption);
        if let Some(saved) = &saved {
            let active = self.read(saved);
            self.write(&self.active_home(), &active);
        }
        true
    }
}
