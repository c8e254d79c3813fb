//! Builds jumps, labels and loops, and keeps the dominator tree of the code so far.
//!
//! Every jump goes forward, so a label's immediate dominator is known when the label is placed, and
//! the tree only grows. Value numbering asks the tree whether an earlier value may be used again.

use std::mem::take;

use spirula_ir::scalar::Width;

use super::Builder;
use crate::{Label, StmtKind, Value, Values, lane};

/// A basic block, as a node of the dominator tree.
#[derive(Clone, Copy, Default)]
struct Block {
    immediate_dominator: u32,
    /// Its depth in the tree.
    depth: u32,
    /// The number of the innermost loop around it. Loop 0 is the whole program.
    loop_number: u32,
}

/// The jumps to one label so far.
#[derive(Clone, Default)]
struct Arrivals {
    /// Their positions.
    jumps: Vec<usize>,
    /// The deepest block that dominates them all.
    dominator: u32,
}

/// A loop that has started and not ended.
struct OpenLoop {
    number: u32,
    /// The position of its top. A loop that no lane can reach has no statements.
    top: Option<usize>,
}

/// What the builder knows of the control flow.
pub(super) struct Control {
    blocks: Vec<Block>,
    /// The path in the dominator tree from the entry down to the current block.
    path: Vec<u32>,
    /// By label.
    arrivals: Vec<Arrivals>,
    /// By loop number, whether the loop has ended.
    is_closed: Vec<bool>,
    open_loops: Vec<OpenLoop>,
    is_reachable: bool,
}

impl Default for Control {
    fn default() -> Self {
        Self {
            blocks: vec![Block::default()],
            path: vec![0],
            arrivals: Vec::new(),
            is_closed: vec![false],
            open_loops: Vec::new(),
            is_reachable: true,
        }
    }
}

impl Control {
    pub fn current_block(&self) -> u32 {
        self.path[self.path.len() - 1]
    }

    pub fn is_in_closed_loop(&self, block: u32) -> bool {
        self.is_closed[self.blocks[block as usize].loop_number as usize]
    }

    /// Whether the values of a block may be used here.
    pub fn is_available(&self, block: u32) -> bool {
        self.dominates_here(block) && !self.is_in_closed_loop(block)
    }

    fn dominates_here(&self, block: u32) -> bool {
        let depth = self.blocks[block as usize].depth;
        self.path.get(depth as usize) == Some(&block)
    }

    fn start_block(&mut self, immediate_dominator: u32) {
        let mut block = self.blocks.len() as u32;
        let depth = self.blocks[immediate_dominator as usize].depth + 1;
        self.blocks.push(Block {
            immediate_dominator,
            depth,
            loop_number: self.open_loops.last().map_or(0, |open| open.number),
        });
        // Rewrite the path from its new end upward, until it joins the old one.
        self.path.resize(depth as usize + 1, u32::MAX);
        while !self.dominates_here(block) {
            let node = self.blocks[block as usize];
            self.path[node.depth as usize] = block;
            block = node.immediate_dominator;
        }
    }

    /// Notes a jump from the current block.
    fn add_arrival(&mut self, label: Label, position: usize) {
        let arrivals = &self.arrivals[label.index()];
        let mut dominator = if arrivals.jumps.is_empty() {
            self.current_block()
        } else {
            arrivals.dominator
        };
        while !self.dominates_here(dominator) {
            dominator = self.blocks[dominator as usize].immediate_dominator;
        }
        let arrivals = &mut self.arrivals[label.index()];
        arrivals.jumps.push(position);
        arrivals.dominator = dominator;
    }
}

impl Builder {
    /// Whether any lane can get here. Where none can, nothing is added and every result is zero.
    pub fn is_reachable(&self) -> bool {
        self.control.is_reachable
    }

    /// A label to jump to, and then to [place](Self::place).
    pub fn new_label(&mut self) -> Label {
        self.control.arrivals.push(Arrivals::default());
        self.program.label_count += 1;
        Label(self.program.label_count - 1)
    }

    /// Sends all active lanes to a label, with values for its parameters.
    pub fn jump(&mut self, label: Label, passed: &[Value]) {
        let always = self.boolean(true);
        self.jump_if(always, label, passed);
    }

    /// Sends the lanes whose condition is true to a label, with values for its parameters.
    pub fn jump_if(&mut self, condition: Value, label: Label, passed: &[Value]) {
        self.ill_formed |= self.width(condition) != Width::Bool;
        if !self.is_reachable() || self.as_constant(condition) == Some(0) {
            return;
        }
        self.push(StmtKind::Jump(label), &[&[condition], passed].concat(), &[]);
        self.control.add_arrival(label, self.program.code.len() - 1);
        if self.as_constant(condition).is_some() {
            self.control.is_reachable = false;
        } else {
            self.control.start_block(self.control.current_block());
        }
    }

    /// Places a label whose parameters have these widths, and returns their values. All its jumps
    /// must have been built, and nothing may fall into it.
    pub fn place(&mut self, label: Label, widths: &[Width]) -> Values {
        debug_assert!(!self.is_reachable());
        let Arrivals { jumps, dominator } = take(&mut self.control.arrivals[label.index()]);
        if jumps.is_empty() {
            let zeros = widths.iter().map(|&width| self.constant(width, 0));
            return zeros.collect();
        }
        self.control.is_reachable = true;
        self.control.start_block(dominator);
        if let Some(values) = self.avoid_label(&jumps) {
            return values;
        }
        let mut values = Values::new();
        let mut parameters = Values::new();
        let mut is_parameter = Vec::with_capacity(widths.len());
        for (index, &width) in widths.iter().enumerate() {
            let common = self.common_value(&jumps, index);
            let value = common.unwrap_or_else(|| self.new_value(width));
            values.push(value);
            is_parameter.push(common.is_none());
            if common.is_none() {
                parameters.push(value);
            }
        }
        for jump in jumps {
            self.program.code[jump].retain_passed(|index| is_parameter.get(index) == Some(&true));
        }
        self.push(StmtKind::Label(label), &[], &parameters);
        values
    }

    /// The value that all these jumps pass at an index, if it can be used without a parameter.
    fn common_value(&self, jumps: &[usize], index: usize) -> Option<Value> {
        let passed_by = |jump: usize| self.program.code[jump].passed()[index];
        let first = passed_by(jumps[0]);
        let all_agree = jumps.iter().all(|&jump| passed_by(jump) == first);
        (all_agree && self.is_available(first)).then_some(first)
    }

    /// Does without a label whose only jumps are among the last two statements, and returns the
    /// values that its parameters would have had.
    fn avoid_label(&mut self, jumps: &[usize]) -> Option<Values> {
        let end = self.program.code.len() - 1;
        let StmtKind::Jump(last_target) = self.program.code[end].kind else {
            return None;
        };
        if jumps[0] + 1 < end {
            return None;
        }
        let last = self.program.code.pop()?;
        if jumps[0] == end {
            // A jump to the next statement does nothing.
            return Some(last.passed().into());
        }
        let first = self.program.code.pop()?;
        let condition = first.condition();
        if jumps.len() == 2 {
            // Two jumps to the next statement only choose between their values.
            let choices = first.passed().iter().zip(last.passed());
            let select = |(&if_true, &if_false)| self.select(condition, if_true, if_false);
            return Some(choices.map(select).collect());
        }
        // A jump over a jump becomes one jump with the opposite condition.
        self.control.arrivals[last_target.index()].jumps.pop();
        let opposite = lane!(self, Not(condition));
        self.jump_if(opposite, last_target, last.passed());
        Some(first.passed().into())
    }

    /// Starts a loop whose parameters have these first values, and returns the parameters.
    pub fn start_loop(&mut self, first: &[Value]) -> Values {
        // Any reload must come before the loop's top.
        let reloaded = first.iter().map(|&value| self.reload_if_closed(value));
        let first: Values = reloaded.collect();
        self.control.open_loops.push(OpenLoop {
            number: self.control.is_closed.len() as u32,
            top: self.is_reachable().then_some(self.program.code.len()),
        });
        self.control.is_closed.push(false);
        if !self.is_reachable() {
            return first;
        }
        self.control.start_block(self.control.current_block());
        let parameters = first.iter().map(|&value| self.new_value(self.width(value)));
        let parameters: Values = parameters.collect();
        self.push(StmtKind::Loop, &first, &parameters);
        parameters
    }

    /// Ends the innermost loop, whose parameters get these next values.
    pub fn repeat(&mut self, next: &[Value]) {
        let open = self.control.open_loops.pop().expect("a loop is open");
        match open.top {
            Some(_) if self.is_reachable() => self.push(StmtKind::Repeat, next, &[]),
            Some(top) => {
                let unchanged = self.program.code[top].results.clone();
                self.push(StmtKind::Repeat, &unchanged, &[]);
            }
            None => {}
        }
        self.control.is_closed[open.number as usize] = true;
        self.control.is_reachable = false;
    }
}
