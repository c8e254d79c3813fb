//! Structured control flow.
//!
//! Dominance here is structural: a header has edges to its merge block and its continue target too.
//! One pass down the dominator tree gives each block its innermost construct, and each construct
//! knows the loop and the switch that a branch may leave, so every branch is judged in constant
//! time. Post-dominators are not needed: the back-edge block post-dominates its continue target
//! just when no other block leaves the continue construct or ends the function.
//!
//! A function gets one error at most, since its constructs mean little after the first.

use spirula_ir::{Cfg, Dominators};

use super::prelude::*;

#[derive(Clone, Copy, PartialEq)]
enum ConstructKind {
    Function,
    Selection,
    Switch,
    Case,
    Loop,
    Continue,
}

/// A construct. Blocks go by their index in the function, and constructs by theirs in
/// [`Structure::constructs`].
#[derive(Clone, Copy)]
struct Construct {
    kind: ConstructKind,
    /// The block with its merge instruction: for a case the switch's, and for a continue construct
    /// the loop's.
    header: u32,
    /// Its first block.
    first: u32,
    parent: usize,
    /// The innermost loop or continue construct that it is or is in.
    in_loop: Option<usize>,
    /// The header of the innermost switch that it is or is in, inside that loop.
    in_switch: Option<u32>,
    depth: u32,
}

/// Where a block lies among the constructs.
#[derive(Clone, Copy)]
struct Place {
    /// The construct that a branch to the block must come from.
    entered_from: usize,
    /// Its innermost construct. That is another if the block starts one.
    innermost: usize,
}

impl Place {
    /// The place of a block that starts no construct.
    fn inside(construct: usize) -> Self {
        Self {
            entered_from: construct,
            innermost: construct,
        }
    }
}

/// The construct that stands for the whole function, and that all others are in.
const WHOLE_FUNCTION: usize = 0;

/// The branches from one case of a switch into the next.
#[derive(Default)]
struct FallThroughs {
    /// The case that each case falls to.
    targets: FxHashMap<u32, u32>,
    /// The case that falls to each case.
    sources: FxHashMap<u32, u32>,
}

struct Structure<'a> {
    context: &'a Context<'a>,
    cfg: &'a Cfg,
    constructs: Vec<Construct>,
    /// One for each block.
    places: Vec<Place>,
    /// The header whose merge block each block is.
    merged: Vec<Option<u32>>,
    /// The back-edge block of each loop header.
    latches: Vec<Option<u32>>,
}

/// A block's id, for a message.
pub(super) fn label(context: &Context<'_>, cfg: &Cfg, block: u32) -> Id {
    context
        .inst(cfg.blocks()[block as usize])
        .result()
        .expect("a label has a result")
}

pub(super) fn check(context: &Context<'_>, cfg: &Cfg, function: u32) -> Result<()> {
    let count = cfg.blocks().len();
    let whole = Construct {
        kind: ConstructKind::Function,
        header: 0,
        first: 0,
        parent: WHOLE_FUNCTION,
        in_loop: None,
        in_switch: None,
        depth: 0,
    };
    let mut structure = Structure {
        context,
        cfg,
        constructs: vec![whole],
        places: vec![Place::inside(WHOLE_FUNCTION); count],
        merged: vec![None; count],
        latches: vec![None; count],
    };
    structure.find_merges()?;
    if !context.has(Capability::Shader) || count == 1 && cfg.construct(0).is_none() {
        return Ok(());
    }
    let order = cfg.structured_order();
    let dominators = Dominators::new(cfg.structural(), 0);
    structure.find_latches(&order)?;
    order
        .iter()
        .try_for_each(|&block| structure.header(block, &dominators))?;
    order
        .iter()
        .try_for_each(|&block| structure.place(block, &dominators))?;
    structure.branches(&order)?;
    if super::flow::reconverges(context, Some(function)) {
        structure.joins()
    } else {
        Ok(())
    }
}

/// Returns an error at the terminator of the block `$at`. Each `{}` in the message is the label of
/// the next block that follows it.
macro_rules! refuse {
    ($this:ident, $at:expr, $message:literal $(, $block:expr)*) => {
        return Err($this.error($at, format!($message $(, label($this.context, $this.cfg, $block))*)))
    };
}

impl Structure<'_> {
    fn end(&self, block: u32) -> Inst<'_> {
        let block = self.cfg.blocks()[block as usize];
        self.context
            .inst(self.context.terminator(block).unwrap_or(block))
    }

    fn error(&self, block: u32, message: String) -> Violation {
        self.end(block).error("structure", message).into()
    }

    fn merge(&self, header: u32) -> Option<u32> {
        self.cfg.construct(header).map(|construct| construct.merge)
    }

    fn continue_target(&self, header: u32) -> Option<u32> {
        self.cfg.construct(header)?.continue_target
    }

    fn find_merges(&mut self) -> Result<()> {
        for header in 0..self.merged.len() as u32 {
            if let Some(merge) = self.merge(header)
                && let Some(other) = self.merged[merge as usize].replace(header)
            {
                refuse!(
                    self,
                    header,
                    "{} is already the merge block of {}",
                    merge,
                    other
                );
            }
        }
        Ok(())
    }

    fn find_latches(&mut self, order: &[u32]) -> Result<()> {
        // A branch to a block that the order has already passed is a back edge.
        let mut is_above = vec![false; self.latches.len()];
        for &from in order {
            is_above[from as usize] = true;
            for &to in self
                .cfg
                .forward()
                .successors(from)
                .iter()
                .filter(|&&to| is_above[to as usize])
            {
                if self.continue_target(to).is_none() {
                    refuse!(
                        self,
                        from,
                        "{} branches back to {}, which has no OpLoopMerge",
                        from,
                        to
                    );
                }
                if let Some(other) = self.latches[to as usize].replace(from) {
                    refuse!(
                        self,
                        from,
                        "the loop at {} has two back edges, from {} and {}",
                        to,
                        other,
                        from
                    );
                }
            }
        }
        Ok(())
    }

    /// What a header must dominate.
    fn header(&self, header: u32, dominators: &Dominators) -> Result<()> {
        let Some(merge) = self.merge(header) else {
            return Ok(());
        };
        if merge == header || !dominators.dominates(header, merge) {
            refuse!(
                self,
                header,
                "the merge block {} can be reached without passing its header {}",
                merge,
                header
            );
        }
        if let Some(target) = self.continue_target(header) {
            let Some(latch) = self.latches[header as usize] else {
                refuse!(
                    self,
                    header,
                    "no block branches back to the loop header {}",
                    header
                );
            };
            if !dominators.dominates(header, target) {
                refuse!(
                    self,
                    header,
                    "the continue target {} can be reached from outside its loop {}",
                    target,
                    header
                );
            }
            if !dominators.dominates(target, latch) || target == header && latch != header {
                refuse!(
                    self,
                    latch,
                    "the back edge from {} must end the continue construct at {}",
                    latch,
                    target
                );
            }
        } else if self.end(header).op() == Op::Switch {
            let mut cases = self.cfg.forward().successors(header).iter();
            if let Some(&case) = cases.find(|&&case| !dominators.dominates(header, case)) {
                refuse!(
                    self,
                    header,
                    "the case {} can be reached without passing its switch {}",
                    case,
                    header
                );
            }
        }
        Ok(())
    }

    /// Adds a construct inside `parent`, and gives its index.
    fn open(&mut self, kind: ConstructKind, header: u32, first: u32, parent: usize) -> usize {
        let index = self.constructs.len();
        let mut construct = Construct {
            kind,
            header,
            first,
            parent,
            ..self.constructs[parent]
        };
        match kind {
            ConstructKind::Loop | ConstructKind::Continue => {
                construct.in_loop = Some(index);
                construct.in_switch = None;
            }
            ConstructKind::Switch => construct.in_switch = Some(header),
            _ => {}
        }
        construct.depth += u32::from(is!(kind, ConstructKind: Selection | Switch | Loop));
        self.constructs.push(construct);
        index
    }

    /// Finds a block's constructs, given those of its dominator, and opens the one that it heads.
    fn place(&mut self, block: u32, dominators: &Dominators) -> Result<()> {
        let mut place = self.place_below_dominator(block, dominators);
        if let Some(declared) = self.cfg.construct(block) {
            let is_switch = self.end(block).op() == Op::Switch;
            let kind = match declared.continue_target {
                Some(_) => ConstructKind::Loop,
                None if is_switch => ConstructKind::Switch,
                None => ConstructKind::Selection,
            };
            let construct = self.open(kind, block, block, place.innermost);
            place.innermost = construct;

            let depth = self.constructs[construct].depth as usize;
            let limit = self.context.options.limits.control_flow_nesting_depth;
            self.context
                .check_limit(
                    depth,
                    limit,
                    "levels of constructs",
                    "control-flow-nesting-depth",
                )
                .amend(|error| error.main_place(self.end(block).location()))?;

            for &case in self.cfg.forward().successors(block) {
                if is_switch && case != declared.merge {
                    self.places[case as usize] = Place {
                        entered_from: construct,
                        innermost: self.open(ConstructKind::Case, block, case, construct),
                    };
                }
            }
        }
        self.places[block as usize] = place;
        Ok(())
    }

    /// A block is in its dominator's construct, unless it is that one's merge block, its continue
    /// target or one of its cases.
    fn place_below_dominator(&mut self, block: u32, dominators: &Dominators) -> Place {
        let known = self.places[block as usize];
        // A switch has already placed its cases.
        if known.innermost != WHOLE_FUNCTION {
            return known;
        }
        let Some(dominator) = dominators.parent(block) else {
            return Place::inside(WHOLE_FUNCTION);
        };
        let around = self.places[dominator as usize].innermost;
        if self.merge(dominator) == Some(block) {
            Place::inside(self.constructs[around].parent)
        } else if self.continue_target(dominator) == Some(block) {
            Place {
                entered_from: around,
                innermost: self.open(ConstructKind::Continue, dominator, block, around),
            }
        } else {
            Place::inside(around)
        }
    }

    /// Judges every branch.
    fn branches(&self, order: &[u32]) -> Result<()> {
        let mut is_announced = vec![false; self.places.len()];
        let mut fall_throughs = FallThroughs::default();
        for &from in order {
            self.choice_is_declared(from, &mut is_announced)?;
            let targets = self.cfg.forward().successors(from);
            let own = self.constructs[self.places[from as usize].innermost];
            if targets.is_empty()
                && let Some(around) = self.innermost_loop(own)
                && around.kind == ConstructKind::Continue
            {
                refuse!(
                    self,
                    from,
                    "{} ends inside the continue construct at {}, without its back edge",
                    from,
                    around.first
                );
            }
            for &to in targets {
                let entered = self.constructs[self.places[to as usize].entered_from];
                let falls_through = own.kind == ConstructKind::Case
                    && entered.kind == ConstructKind::Switch
                    && entered.header == own.header
                    && to != own.first;
                if falls_through {
                    self.fall_through(from, own.first, to, &mut fall_throughs)?;
                } else {
                    self.branch(from, to)?;
                }
            }
        }
        if fall_throughs.targets.is_empty() {
            return Ok(());
        }
        self.constructs
            .iter()
            .filter(|construct| construct.kind == ConstructKind::Switch)
            .try_for_each(|switch| self.case_order(switch.header, &fall_throughs.targets))
    }

    /// A block that chooses among new paths is the header of a selection. One that may only break
    /// or continue need not be.
    ///
    /// `is_announced` marks the blocks where control flow has been declared to meet, and those that
    /// an earlier choice leads to.
    fn choice_is_declared(&self, from: u32, is_announced: &mut [bool]) -> Result<()> {
        for block in [self.merge(from), self.continue_target(from)]
            .into_iter()
            .flatten()
        {
            is_announced[block as usize] = true;
        }
        let targets = self.cfg.forward().successors(from);
        let own = self.constructs[self.places[from as usize].innermost];
        let heads_selection =
            own.header == from && is!(own.kind, ConstructKind: Selection | Switch);
        let chooses = self.end(from).op() == Op::Switch
            || targets.len() > 1 && targets.iter().all(|&to| !is_announced[to as usize]);
        if chooses && !heads_selection {
            refuse!(
                self,
                from,
                "the branch that ends {} needs an OpSelectionMerge before it",
                from
            );
        }
        if targets.len() > 1 {
            for &to in targets {
                is_announced[to as usize] = true;
            }
        }
        Ok(())
    }

    /// A branch from the block `from`, in `case`, to another part of the same switch. Each case
    /// falls to one case at most, and is fallen to by one at most.
    fn fall_through(&self, from: u32, case: u32, to: u32, known: &mut FallThroughs) -> Result<()> {
        if !self.is_case(to) {
            refuse!(
                self,
                from,
                "{} leaves the case {} for {}, which is no case",
                from,
                case,
                to
            );
        }
        if let Some(other) = known.targets.insert(case, to)
            && other != to
        {
            refuse!(
                self,
                from,
                "the case {} falls through to both {} and {}",
                case,
                other,
                to
            );
        }
        if let Some(other) = known.sources.insert(to, case)
            && other != case
        {
            refuse!(
                self,
                from,
                "the cases {} and {} both fall through to {}",
                other,
                case,
                to
            );
        }
        Ok(())
    }

    /// The innermost loop or continue construct that `construct` is or is in.
    fn innermost_loop(&self, construct: Construct) -> Option<Construct> {
        Some(self.constructs[construct.in_loop?])
    }

    fn is_case(&self, block: u32) -> bool {
        let own = self.constructs[self.places[block as usize].innermost];
        [own, self.constructs[own.parent]]
            .iter()
            .any(|construct| construct.kind == ConstructKind::Case && construct.first == block)
    }

    /// A branch stays in its construct, or leaves it in one of the structured ways.
    fn branch(&self, from: u32, to: u32) -> Result<()> {
        let index = self.places[from as usize].innermost;
        let own = self.constructs[index];
        let merges = |header: u32| self.merge(header) == Some(to);
        let leaves_loop = self.innermost_loop(own).is_some_and(|around| {
            let header = around.header;
            if around.kind == ConstructKind::Loop {
                return merges(header) || self.continue_target(header) == Some(to);
            }
            // Only the back-edge block leaves a continue construct.
            let is_back_edge_block =
                own.kind == ConstructKind::Continue && self.latches[header as usize] == Some(from);
            is_back_edge_block && (merges(header) || to == header)
        });
        let stays = self.places[to as usize].entered_from == index;
        if stays
            || leaves_loop
            || own.kind == ConstructKind::Selection && merges(own.header)
            || own.in_switch.is_some_and(merges)
        {
            return Ok(());
        }
        let target = self.constructs[self.places[to as usize].entered_from];
        let (verb, crossed) = if target.depth > own.depth || own.kind == ConstructKind::Function {
            ("enters", target)
        } else {
            ("leaves", own)
        };
        let kind = match crossed.kind {
            ConstructKind::Loop => "loop",
            ConstructKind::Continue => "continue construct",
            ConstructKind::Switch | ConstructKind::Case => "switch",
            ConstructKind::Selection | ConstructKind::Function => "selection",
        };
        let [from_id, to, first] =
            [from, to, crossed.first].map(|block| label(self.context, self.cfg, block));
        let message = format!(
            "the branch from {from_id} to {to} {verb} the {kind} at {first} in an unstructured way"
        );
        Err(self
            .error(from, message)
            .related(self.end(crossed.header), "the header"))
    }

    /// A case that falls through comes just before the one that it falls to, unless that is only
    /// the default.
    fn case_order(&self, header: u32, falls: &FxHashMap<u32, u32>) -> Result<()> {
        let targets = self.context.targets(self.cfg.blocks()[header as usize]);
        let mut targets: Vec<u32> = targets.filter_map(|label| self.cfg.index(label)).collect();
        let default = targets.remove(0);
        let is_listed = targets.contains(&default);
        targets.dedup();
        for (index, &case) in targets.iter().enumerate() {
            let next = falls.get(&case).and_then(|to| {
                if *to == default && !is_listed {
                    falls.get(to)
                } else {
                    Some(to)
                }
            });
            if let Some(&next) = next.filter(|&next| targets.get(index + 1) != Some(next)) {
                refuse!(
                    self,
                    header,
                    "the case {} falls through to {}, so it must be listed just before it",
                    case,
                    next
                );
            }
        }
        Ok(())
    }

    /// With maximal reconvergence, paths may meet only where the structure says so.
    fn joins(&self) -> Result<()> {
        let mut may_join: Vec<bool> = self.merged.iter().map(Option::is_some).collect();
        for header in 0..may_join.len() as u32 {
            if let Some(target) = self.continue_target(header) {
                may_join[header as usize] = true;
                may_join[target as usize] = true;
            }
            if self.end(header).op() == Op::Switch {
                for &case in self.cfg.forward().successors(header) {
                    may_join[case as usize] = true;
                }
            }
        }
        for block in (0..may_join.len() as u32).filter(|&block| !may_join[block as usize]) {
            if let &[first, second, ..] = self.cfg.backward().successors(block) {
                refuse!(
                    self,
                    second,
                    "with maximal reconvergence, {} and {} cannot both branch to {}",
                    first,
                    second,
                    block
                );
            }
        }
        Ok(())
    }
}
