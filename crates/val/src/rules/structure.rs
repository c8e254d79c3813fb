//! Structured control flow.
//!
//! Dominance here is structural: a header has edges to its merge block and its continue target too. One pass down the
//! dominator tree gives each block its innermost construct, and each construct knows the loop and the switch that a
//! branch may leave, so every branch is judged in constant time. Post-dominators are not needed: the back-edge block
//! post-dominates its continue target just when no other block leaves the continue construct or ends the function.
//!
//! A function gets one error at most, since its constructs mean little after the first.

use spirula_ir::{Cfg, Dominators};

use super::prelude::*;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Function,
    Selection,
    Switch,
    Case,
    Loop,
    Continue,
}

/// A construct. Blocks go by their index in the function, and constructs by theirs in [`Structure::constructs`].
#[derive(Clone, Copy)]
struct Construct {
    kind: Kind,
    /// The block with its merge instruction: for a case the switch's, and for a continue construct the loop's.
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

struct Structure<'a> {
    context: &'a Context<'a>,
    cfg: &'a Cfg,
    constructs: Vec<Construct>,
    /// For each block, the construct that a branch to it must come from, and its own innermost one.
    places: Vec<(usize, usize)>,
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
        kind: Kind::Function,
        header: 0,
        first: 0,
        parent: 0,
        in_loop: None,
        in_switch: None,
        depth: 0,
    };
    let places = vec![(0, 0); count];
    let merged = vec![None; count];
    let latches = vec![None; count];
    let mut structure = Structure {
        context,
        cfg,
        constructs: vec![whole],
        places,
        merged,
        latches,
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

/// Returns an error at the end of a block, where `{0}` and so on in the message are the blocks that follow it.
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

    fn error(&self, block: u32, message: String) -> Diagnostic {
        self.end(block).error("structure", message)
    }

    fn merge(&self, header: u32) -> Option<u32> {
        self.cfg.construct(header).map(|it| it.merge)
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

    fn open(&mut self, kind: Kind, header: u32, first: u32, parent: usize) -> usize {
        let index = self.constructs.len();
        let mut it = Construct {
            kind,
            header,
            first,
            parent,
            ..self.constructs[parent]
        };
        match kind {
            Kind::Loop | Kind::Continue => (it.in_loop, it.in_switch) = (Some(index), None),
            Kind::Switch => it.in_switch = Some(header),
            _ => {}
        }
        it.depth += u32::from(is!(kind, Kind: Selection | Switch | Loop));
        self.constructs.push(it);
        index
    }

    /// Finds a block's constructs, given those of its dominator. A switch has already opened its cases.
    fn place(&mut self, block: u32, dominators: &Dominators) -> Result<()> {
        let (outer, mut inner) = match dominators
            .parent(block)
            .map(|above| (above, self.places[above as usize].1))
        {
            _ if self.places[block as usize].1 != 0 => self.places[block as usize],
            Some((above, own)) if self.merge(above) == Some(block) => {
                (self.constructs[own].parent, self.constructs[own].parent)
            }
            Some((above, own)) if self.continue_target(above) == Some(block) => {
                (own, self.open(Kind::Continue, above, block, own))
            }
            Some((_, own)) => (own, own),
            None => (0, 0),
        };
        if let Some(declared) = self.cfg.construct(block) {
            let is_switch = self.end(block).op() == Op::Switch;
            let selection = if is_switch {
                Kind::Switch
            } else {
                Kind::Selection
            };
            inner = self.open(
                declared.continue_target.map_or(selection, |_| Kind::Loop),
                block,
                block,
                inner,
            );
            let depth = self.constructs[inner].depth as usize;
            let limit = self.context.options.limits.control_flow_nesting_depth;
            let nested = self.context.within(
                depth,
                limit,
                "levels of constructs",
                "control-flow-nesting-depth",
            );
            nested.amend(|error| error.at(self.end(block).location()))?;
            for &case in self
                .cfg
                .forward()
                .successors(block)
                .iter()
                .filter(|&&case| is_switch && case != declared.merge)
            {
                self.places[case as usize] = (inner, self.open(Kind::Case, block, case, inner));
            }
        }
        self.places[block as usize] = (outer, inner);
        Ok(())
    }

    fn branches(&self, order: &[u32]) -> Result<()> {
        // Blocks where control flow has been declared to meet, or that a selection has already chosen.
        let mut is_announced = vec![false; self.places.len()];
        let mut falls = FxHashMap::<u32, u32>::default();
        let mut landings = FxHashMap::<u32, u32>::default();
        for &from in order {
            let targets = self.cfg.forward().successors(from);
            let own = self.constructs[self.places[from as usize].1];
            let declared = [self.merge(from), self.continue_target(from)];
            declared
                .into_iter()
                .flatten()
                .for_each(|block| is_announced[block as usize] = true);
            let is_selection = own.header == from && is!(own.kind, Kind: Selection | Switch);
            let chooses = self.end(from).op() == Op::Switch
                || targets.len() > 1 && targets.iter().all(|&to| !is_announced[to as usize]);
            if chooses && !is_selection {
                refuse!(
                    self,
                    from,
                    "the branch that ends {} needs an OpSelectionMerge before it",
                    from
                );
            }
            targets
                .iter()
                .filter(|_| targets.len() > 1)
                .for_each(|&to| is_announced[to as usize] = true);
            let in_continue = own
                .in_loop
                .map(|it| self.constructs[it])
                .filter(|it| it.kind == Kind::Continue);
            if let Some(it) = in_continue.filter(|_| targets.is_empty()) {
                refuse!(
                    self,
                    from,
                    "{} ends inside the continue construct at {}, without its back edge",
                    from,
                    it.first
                );
            }
            for &to in targets {
                let next = self.constructs[self.places[to as usize].0];
                if !(own.kind == Kind::Case
                    && next.kind == Kind::Switch
                    && next.header == own.header
                    && to != own.first)
                {
                    self.branch(from, to)?;
                } else if !self.is_case(to) {
                    refuse!(
                        self,
                        from,
                        "{} leaves the case {} for {}, which is no case",
                        from,
                        own.first,
                        to
                    );
                } else if let Some(other) = falls.insert(own.first, to).filter(|&other| other != to)
                {
                    refuse!(
                        self,
                        from,
                        "the case {} falls through to both {} and {}",
                        own.first,
                        other,
                        to
                    );
                } else if let Some(other) = landings
                    .insert(to, own.first)
                    .filter(|&other| other != own.first)
                {
                    refuse!(
                        self,
                        from,
                        "the cases {} and {} both fall through to {}",
                        other,
                        own.first,
                        to
                    );
                }
            }
        }
        let mut switches = self
            .constructs
            .iter()
            .filter(|it| it.kind == Kind::Switch && !falls.is_empty());
        switches.try_for_each(|it| self.case_order(it.header, &falls))
    }

    fn is_case(&self, block: u32) -> bool {
        let own = self.constructs[self.places[block as usize].1];
        [own, self.constructs[own.parent]]
            .iter()
            .any(|it| it.kind == Kind::Case && it.first == block)
    }

    /// A branch stays in its construct, or leaves it in one of the structured ways.
    fn branch(&self, from: u32, to: u32) -> Result<()> {
        let index = self.places[from as usize].1;
        let own = self.constructs[index];
        let merges = |header: u32| self.merge(header) == Some(to);
        let leaves_loop =
            own.in_loop
                .map(|it| self.constructs[it])
                .is_some_and(|it| match it.kind {
                    Kind::Loop => merges(it.header) || self.continue_target(it.header) == Some(to),
                    _ => {
                        own.kind == Kind::Continue
                            && self.latches[it.header as usize] == Some(from)
                            && (merges(it.header) || to == it.header)
                    }
                });
        let stays = self.places[to as usize].0 == index;
        if stays
            || leaves_loop
            || own.kind == Kind::Selection && merges(own.header)
            || own.in_switch.is_some_and(merges)
        {
            return Ok(());
        }
        let target = self.constructs[self.places[to as usize].0];
        let (verb, crossed) = if target.depth > own.depth || own.kind == Kind::Function {
            ("enters", target)
        } else {
            ("leaves", own)
        };
        let kind = match crossed.kind {
            Kind::Loop => "loop",
            Kind::Continue => "continue construct",
            Kind::Switch | Kind::Case => "switch",
            Kind::Selection | Kind::Function => "selection",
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

    /// A case that falls through comes just before the one that it falls to, unless that is only the default.
    fn case_order(&self, header: u32, falls: &FxHashMap<u32, u32>) -> Result<()> {
        let targets = self.context.targets(self.cfg.blocks()[header as usize]);
        let mut targets = targets
            .filter_map(|label| self.cfg.index(label))
            .collect::<Vec<_>>();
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
        let mut may_join = Vec::from_iter(self.merged.iter().map(Option::is_some));
        for header in 0..may_join.len() as u32 {
            let cases = self
                .cfg
                .forward()
                .successors(header)
                .iter()
                .filter(|_| self.end(header).op() == Op::Switch);
            let of_loop = self
                .continue_target(header)
                .into_iter()
                .flat_map(|target| [header, target]);
            of_loop
                .chain(cases.copied())
                .for_each(|block| may_join[block as usize] = true);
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
