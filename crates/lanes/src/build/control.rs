//! Jumps, labels and loops, and the dominator tree of the code so far.
//!
//! Every jump goes forward, so a label's dominator is known when it is placed, and the tree only grows.

use spirula_ir::scalar::Width;

use super::Builder;
use crate::lane;
use crate::{Label, StmtKind, Value, Values};

/// A stretch of code with no jump or label inside.
#[derive(Clone, Copy, Default)]
struct Segment {
    parent: u32,
    depth: u32,
    /// The innermost loop around it; 0 is the whole program.
    in_loop: u32,
}

/// The jumps to one label so far.
#[derive(Clone, Default)]
struct Arrivals {
    jumps: Vec<usize>,
    /// The deepest segment that dominates them all.
    dominator: u32,
}

pub(super) struct Control {
    segments: Vec<Segment>,
    /// The current segment and its dominators, by depth.
    chain: Vec<u32>,
    arrivals: Vec<Arrivals>,
    /// For each loop, whether it has ended.
    closed: Vec<bool>,
    /// The loops that have not, each with its statement if it is reachable.
    open: Vec<(u32, Option<usize>)>,
    reachable: bool,
}

impl Default for Control {
    fn default() -> Self {
        let segments = vec![Segment::default()];
        let chain = vec![0];
        let closed = vec![false];
        Self {
            segments,
            chain,
            arrivals: Vec::new(),
            closed,
            open: Vec::new(),
            reachable: true,
        }
    }
}

impl Control {
    pub fn current_block(&self) -> u32 {
        self.chain[self.chain.len() - 1]
    }

    fn dominates_here(&self, segment: u32) -> bool {
        self.chain
            .get(self.segments[segment as usize].depth as usize)
            == Some(&segment)
    }

    pub fn is_in_closed_loop(&self, segment: u32) -> bool {
        self.closed[self.segments[segment as usize].in_loop as usize]
    }

    pub fn is_available(&self, segment: u32) -> bool {
        self.dominates_here(segment) && !self.is_in_closed_loop(segment)
    }

    fn start_segment(&mut self, parent: u32) {
        let new = self.segments.len() as u32;
        let depth = self.segments[parent as usize].depth + 1;
        self.segments.push(Segment {
            parent,
            depth,
            in_loop: self.open.last().map_or(0, |open| open.0),
        });
        self.chain.resize(depth as usize + 1, u32::MAX);
        let mut segment = new;
        while !self.dominates_here(segment) {
            let Segment { parent, depth, .. } = self.segments[segment as usize];
            self.chain[depth as usize] = segment;
            segment = parent;
        }
    }
}

impl Builder {
    /// Whether any lane can get here. Where none can, nothing is added and every result is zero.
    pub fn is_reachable(&self) -> bool {
        self.control.reachable
    }

    pub fn new_label(&mut self) -> Label {
        self.control.arrivals.push(Arrivals::default());
        self.program.label_count += 1;
        Label(self.program.label_count - 1)
    }

    pub fn jump(&mut self, label: Label, args: &[Value]) {
        let always = self.boolean(true);
        self.jump_if(always, label, args);
    }

    pub fn jump_if(&mut self, condition: Value, label: Label, args: &[Value]) {
        self.ill_formed |= self.width(condition) != Width::Bool;
        if !self.is_reachable() || self.as_constant(condition) == Some(0) {
            return;
        }
        self.push(StmtKind::Jump(label), &[&[condition], args].concat(), &[]);
        let here = self.control.current_block();
        let arrivals = &self.control.arrivals[label.index()];
        let mut dominator = if arrivals.jumps.is_empty() {
            here
        } else {
            arrivals.dominator
        };
        while !self.control.dominates_here(dominator) {
            dominator = self.control.segments[dominator as usize].parent;
        }
        let arrivals = &mut self.control.arrivals[label.index()];
        arrivals.jumps.push(self.program.code.len() - 1);
        arrivals.dominator = dominator;
        match self.as_constant(condition) {
            Some(_) => self.control.reachable = false,
            None => self.control.start_segment(here),
        }
    }

    /// Places a label that nothing falls into, and returns its parameters.
    pub fn place(&mut self, label: Label, widths: &[Width]) -> Values {
        debug_assert!(!self.is_reachable());
        let Arrivals { jumps, dominator } =
            std::mem::take(&mut self.control.arrivals[label.index()]);
        if jumps.is_empty() {
            return widths
                .iter()
                .map(|&width| self.constant(width, 0))
                .collect();
        }
        self.control.reachable = true;
        self.control.start_segment(dominator);
        if let Some(args) = self.avoid_label(&jumps) {
            return args;
        }
        let mut parameters = Values::new();
        let mut kept = Values::new();
        let mut keeps = vec![true];
        for (n, &width) in widths.iter().enumerate() {
            let first = self.program.code[jumps[0]].args[n + 1];
            let same = jumps
                .iter()
                .all(|&jump| self.program.code[jump].args[n + 1] == first)
                && self.is_available(first);
            parameters.push(if same { first } else { self.new_value(width) });
            kept.extend((!same).then_some(parameters[n]));
            keeps.push(!same);
        }
        for jump in jumps {
            let mut keeps = keeps.iter();
            self.program.code[jump]
                .args
                .retain(|_| keeps.next() == Some(&true));
        }
        self.push(StmtKind::Label(label), &[], &kept);
        parameters
    }

    /// Does without a label whose only jumps are among the last two statements, and returns its parameters.
    fn avoid_label(&mut self, jumps: &[usize]) -> Option<Values> {
        let last = self.program.code.len() - 1;
        let StmtKind::Jump(last_target) = self.program.code[last].kind else {
            return None;
        };
        if jumps[0] + 1 < last {
            return None;
        }
        let second = self.program.code.pop()?;
        if jumps[0] == last {
            return Some(second.args[1..].into());
        }
        let first = self.program.code.pop()?;
        if jumps.len() == 2 {
            let choices = first.args.iter().zip(&second.args).skip(1);
            return Some(
                choices
                    .map(|(&yes, &no)| self.select(first.args[0], yes, no))
                    .collect(),
            );
        }
        // A jump over a jump.
        self.control.arrivals[last_target.index()].jumps.pop();
        let otherwise = lane!(self, Not({ first.args[0] }));
        self.jump_if(otherwise, last_target, &second.args[1..]);
        Some(first.args[1..].into())
    }

    /// Starts a loop, and returns its parameters.
    pub fn start_loop(&mut self, first: &[Value]) -> Values {
        let first: Values = first
            .iter()
            .map(|&value| self.reload_if_closed(value))
            .collect();
        let stmt = self.is_reachable().then_some(self.program.code.len());
        self.control
            .open
            .push((self.control.closed.len() as u32, stmt));
        self.control.closed.push(false);
        if stmt.is_none() {
            return first;
        }
        self.control.start_segment(self.control.current_block());
        let parameters: Values = first
            .iter()
            .map(|&value| self.new_value(self.width(value)))
            .collect();
        self.push(StmtKind::Loop, &first, &parameters);
        parameters
    }

    /// Ends the innermost loop.
    pub fn repeat(&mut self, next: &[Value]) {
        let (index, stmt) = self.control.open.pop().expect("a loop is open");
        if let Some(stmt) = stmt {
            let unchanged = self.program.code[stmt].results.clone();
            self.push(
                StmtKind::Repeat,
                if self.is_reachable() {
                    next
                } else {
                    &unchanged
                },
                &[],
            );
        }
        self.control.closed[index as usize] = true;
        self.control.reachable = false;
    }
}
