//! Aggressive dead code elimination: everything is dead until a side effect is found to need it.
//!
//! It follows Cytron and others, with the structured constructs standing in for control dependence.
//! A live instruction needs its operands and the constructs around it. A live construct needs the
//! branches directly in it, and those that break out of it or continue it. The stores to a local
//! variable are live once the variable is. A dead construct then becomes a branch to its merge
//! block.
//!
//! Loops are taken to end, as Vulkan demands, unless they have no exit or read coherent memory.
//! Debug instructions keep nothing alive.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use spirula_binary::{Id, Result};
use spirula_ir::{Graph, InstId, Use};
use spirula_spec::{Decoration, Op, StorageClass};

use super::Worklist;
use crate::context::Context;
use crate::debug::DebugDropper;
use crate::effect::Effect;
use crate::flow::{Structure, remove_unreachable};
use crate::memory::{AliasClass, Qualifier};

/// Removes dead code from the functions, and leaves the declarations.
pub(crate) fn remove_dead_statements(cx: &mut Context<'_>) -> Result<()> {
    let write_only_globals: FxHashSet<InstId> = cx
        .global_variables()
        .into_iter()
        .filter(|&variable| is_write_only(cx, variable))
        .collect();
    for function in cx.defined_functions() {
        remove_unreachable(cx, function)?;
        let mut liveness = Liveness::new(cx, function, &write_only_globals);
        liveness.mark_roots(cx);
        while let Some(inst) = liveness.worklist.pending.pop() {
            liveness.mark_needs(cx, inst);
        }
        liveness.sweep(cx)?;
        cx.return_inst_set(liveness.worklist.live);
        remove_unreachable(cx, function)?;
    }
    Ok(())
}

/// Whether a global is a private or workgroup variable that is only stored to.
fn is_write_only(cx: &Context<'_>, variable: InstId) -> bool {
    let id = cx.id(variable);
    matches!(
        cx.storage_class(id),
        Some(StorageClass::Private | StorageClass::Workgroup)
    ) && cx.alias_class(id) == AliasClass::Variable(variable)
        && !cx.has_decoration(id, Decoration::LinkageAttributes)
        && cx
            .accesses(variable)
            .is_some_and(|accesses| accesses.loads.is_empty())
}

struct Liveness<'g> {
    structure: Structure,
    /// For each header, the blocks directly in its construct.
    direct_members: Graph,
    write_only_globals: &'g FxHashSet<InstId>,
    /// The stores to each local variable that is not live yet.
    local_stores: FxHashMap<InstId, SmallVec<[InstId; 4]>>,
    /// A live label stands for a block that has something live.
    worklist: Worklist,
}

impl<'g> Liveness<'g> {
    fn new(
        cx: &mut Context<'_>,
        function: InstId,
        write_only_globals: &'g FxHashSet<InstId>,
    ) -> Self {
        let structure = Structure::new(cx, function);
        let memberships = structure
            .order
            .iter()
            .filter_map(|&block| Some((structure.nesting(block).innermost?, block)));
        let direct_members = Graph::new(structure.blocks().len(), memberships);
        Self {
            structure,
            direct_members,
            write_only_globals,
            local_stores: FxHashMap::default(),
            worklist: Worklist::new(cx),
        }
    }

    fn is_live(&self, inst: InstId) -> bool {
        self.worklist.live.contains(inst)
    }

    fn mark_terminator(&mut self, cx: &Context<'_>, block: u32) {
        self.worklist
            .mark(cx.terminator_of(self.structure.block(block)));
    }

    /// Marks what is live for its own sake, and notes the stores to local variables.
    fn mark_roots(&mut self, cx: &Context<'_>) {
        for block in 0..self.structure.blocks().len() as u32 {
            let is_terminator_root = match self.structure.construct(block) {
                // A loop that never ends has that as its effect.
                Some(construct) if cx.structured => {
                    construct.continue_target.is_some()
                        && !self.structure.dominators().is_reachable(construct.merge)
                }
                _ => self.structure.nesting(block).innermost.is_none(),
            };
            if is_terminator_root {
                self.mark_terminator(cx, block);
            }
            for inst in cx.children(self.structure.block(block)) {
                match cx.op(inst) {
                    Op::Store | Op::CopyMemory if cx.qualifier(inst) != Qualifier::Volatile => {
                        self.visit_store(cx, inst)
                    }
                    _ if self.is_root(cx, block, inst) => self.worklist.mark(inst),
                    _ => {}
                }
            }
        }
    }

    fn visit_store(&mut self, cx: &Context<'_>, store: InstId) {
        let variable = cx
            .first_operand(store)
            .and_then(|pointer| cx.base_variable(pointer));
        match variable {
            Some(local) if cx.parent(local).is_some() => {
                self.local_stores.entry(local).or_default().push(store)
            }
            Some(global) if self.write_only_globals.contains(&global) => {}
            _ => self.worklist.mark(store),
        }
    }

    fn is_root(&self, cx: &Context<'_>, block: u32, inst: InstId) -> bool {
        let op = cx.op(inst);
        if op.is_branch() || matches!(op, Op::SelectionMerge | Op::LoopMerge | Op::Unreachable) {
            return false;
        }
        if cx.effect(inst) == Effect::SideEffects {
            return true;
        }
        // A loop that reads coherent memory may be waiting for another invocation.
        let qualifier = match op {
            Op::Load => cx.qualifier(inst),
            Op::ImageRead => cx.qualifiers.strongest,
            _ => return false,
        };
        qualifier == Qualifier::Coherent
            && (self.structure.nesting(block).innermost_loop.is_some()
                || cx.is_loop_header(self.structure.block(block)))
    }

    /// Marks what a live instruction needs.
    fn mark_needs(&mut self, cx: &Context<'_>, inst: InstId) {
        let op = cx.op(inst);
        if op == Op::Label {
            self.mark_enclosing_construct(cx, inst);
            return;
        }
        let Some(block) = cx.block_of(inst) else {
            return;
        };
        self.worklist.mark(block);
        for id in cx.operands(inst) {
            let Some(def) = cx.def(id) else { continue };
            match cx.op_of(id) {
                // A phi depends on which edge is taken.
                Op::Label if op == Op::Phi => self.worklist.mark(cx.terminator_of(def)),
                Op::Label | Op::Constant => {}
                _ if cx.parent(def).is_some() => self.worklist.mark(def),
                _ => {}
            }
        }
        if op == Op::Variable {
            for store in self.local_stores.remove(&inst).unwrap_or_default() {
                self.worklist.mark(store);
            }
        } else if op.is_branch()
            && let Some(merge) = cx.merge_inst(block)
        {
            self.worklist.live.insert(merge);
            if let Some(header) = self.structure.index(cx.id(block)) {
                self.mark_branches_of_construct(cx, header);
            }
        }
    }

    fn mark_enclosing_construct(&mut self, cx: &Context<'_>, label: InstId) {
        let Some(block) = self.structure.index(cx.id(label)) else {
            return;
        };
        if let Some(header) = self.structure.nesting(block).innermost {
            self.mark_terminator(cx, header);
        }
        // What is in a loop's header runs in each iteration, and so is inside that loop.
        if cx.is_loop_header(label) {
            self.mark_terminator(cx, block);
        }
    }

    fn mark_branches_of_construct(&mut self, cx: &Context<'_>, header: u32) {
        let structure = &self.structure;
        let Some(construct) = structure.construct(header) else {
            return;
        };
        let plain_members = self
            .direct_members
            .successors(header)
            .iter()
            .filter(|&&block| structure.construct(block).is_none());
        let breaks_and_continues = std::iter::once(construct.merge)
            .chain(construct.continue_target)
            .flat_map(|target| structure.predecessors(target))
            .filter(|&&from| structure.contains(header, from));
        for &block in plain_members.chain(breaks_and_continues) {
            self.worklist.mark(cx.terminator_of(structure.block(block)));
        }
    }

    fn sweep(&self, cx: &mut Context<'_>) -> Result<()> {
        let mut dead = Vec::new();
        let mut debug = Vec::new();
        for &block in self.structure.blocks() {
            let terminator = cx.terminator_of(block);
            for inst in cx
                .children(block)
                .filter(|&inst| inst != terminator && !self.is_live(inst))
            {
                if cx.is_debug(inst) {
                    debug.push(inst);
                } else {
                    dead.push(inst);
                }
            }
        }

        let mut dropper = DebugDropper::default();
        for &inst in &debug {
            let dead_operands: Vec<(usize, Id)> = cx
                .used_ids(inst)
                .filter(|&(_, id)| self.is_dead_value(cx, id))
                .collect();
            for (word, id) in dead_operands {
                dropper.drop_use(cx, Use { inst, word }, id)?;
            }
        }
        cx.remove_all(dead);
        for inst in debug {
            cx.remove_overwritten_value(inst);
        }

        // Only the headers of dead constructs need a new branch. The other dead branches are in
        // such constructs, and become unreachable.
        for (&block, index) in self.structure.blocks().iter().zip(0..) {
            let terminator = cx.terminator_of(block);
            if let Some(construct) = self.structure.construct(index)
                && !self.is_live(terminator)
            {
                let merge_label = cx.id(self.structure.block(construct.merge));
                cx.rewrite(terminator, Op::Branch, merge_label)?;
            }
        }
        Ok(())
    }

    fn is_dead_value(&self, cx: &Context<'_>, id: Id) -> bool {
        cx.def(id).is_some_and(|def| {
            cx.block_of(def).is_some() && !self.is_live(def) && !cx.is_debug(def)
        })
    }
}
