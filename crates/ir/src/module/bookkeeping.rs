//! The steps that edits are made of: storing words, linking nodes, and keeping the indices right.
//!
//! An instruction is *registered* while the definitions, the annotations and the def-use chains
//! reflect its words. An edit unregisters it, changes the words, and registers it again.

use std::sync::OnceLock;

use smallvec::SmallVec;
use spirula_binary::{Diagnostic, Encode, Id, Inst, Result, encode};
use spirula_spec::{Class, Op, OperandKind};

use super::uses::Uses;
use super::{Def, InstId, Module, Node, Origin, Place};

const MAX_SPARE_WORDS: usize = 1 << 20;

impl Module {
    /// How much room to reserve for edits. It costs nothing until it is written to, and saves
    /// copying as the pool grows.
    pub(super) fn spare_words(&self) -> usize {
        (4 * self.words.len()).min(MAX_SPARE_WORDS)
    }

    /// Begins the edit that adds an instruction's words to the pool, and returns where they will
    /// start.
    pub(super) fn make_room(&mut self) -> Result<usize> {
        const TYPICAL_INSTRUCTION_WORDS: usize = 4;

        self.revision += 1;
        let start = self.words.len();
        if start > u32::MAX as usize / 2 {
            let message = "the edited module is over the limit of 2^31 words";
            return Err(Diagnostic::error("limit", message));
        }
        if start == self.words.capacity() {
            let spare = self.spare_words();
            self.words.reserve(spare);
            self.kinds.reserve(spare);
            self.nodes.reserve(spare / TYPICAL_INSTRUCTION_WORDS);
            self.origins.reserve(spare / TYPICAL_INSTRUCTION_WORDS);
        }
        Ok(start)
    }

    /// Appends an instruction to the pool if the grammar allows it, and returns where it starts.
    pub(super) fn store(&mut self, op: Op, operands: &dyn Encode) -> Result<u32> {
        let start = self.make_room()?;
        encode(&mut self.words, op, operands)?;
        self.kinds
            .resize(self.words.len(), OperandKind::LiteralInteger);
        let inst = Inst::new(&self.words[start..], 0);
        self.decoder.classify(inst, &mut self.kinds[start..])?;
        Ok(start as u32)
    }

    /// Makes an instruction of the words from `start` on in the pool, and puts it in the tree.
    pub(super) fn add_node(&mut self, start: u32, place: Place) -> InstId {
        let inst = InstId::new(self.nodes.len());
        // Registering fills in the opcode and the result.
        self.nodes.push(Node::new(start, Op::Nop, None));
        self.origins.push(Origin::default());
        self.register(inst);
        self.link(inst, place);
        self.offer_for_interning(inst);
        inst
    }

    /// Whether an instruction applies a decoration group to other ids.
    pub(super) fn applies_group(&self, inst: InstId) -> bool {
        matches!(self.op(inst), Op::GroupDecorate | Op::GroupMemberDecorate)
    }

    /// Whether an instruction names or decorates.
    #[inline]
    pub(super) fn is_annotation(&self, inst: InstId) -> bool {
        let op = self.op(inst);
        matches!(op, Op::Name | Op::MemberName) || op.class() == Some(Class::Annotation)
    }

    /// The ids that an annotation names or decorates.
    fn annotation_targets(&self, inst: InstId) -> SmallVec<[Id; 2]> {
        let ids = self.used_ids(inst).map(|(_, id)| id);
        if self.applies_group(inst) {
            ids.skip(1).collect()
        } else {
            ids.take(1).collect()
        }
    }

    pub(super) fn register(&mut self, inst: InstId) {
        let words = self.inst(inst);
        let op = words.op();
        let ty = words.result_type();
        let result = words.result();
        let node = self.node_mut(inst);
        node.op = op;
        node.result = result;
        if let Some(result) = result {
            self.defs.insert(result, Def { inst, op, ty });
        }
        if self.is_annotation(inst) {
            for target in self.annotation_targets(inst) {
                let annotations = self.annotations.entry(target).or_default();
                if annotations.last() != Some(&inst) {
                    annotations.push(inst);
                }
            }
        }
        if op == Op::Function {
            self.cfgs.insert(inst, OnceLock::new());
        }
        self.update_uses(inst, |uses, id, pool_index| uses.add(id, inst, pool_index));
        self.invalidate_cfg(inst);
    }

    pub(super) fn unregister(&mut self, inst: InstId) {
        if let Some(result) = self.result(inst)
            && self.def(result) == Some(inst)
        {
            self.defs.remove(result);
        }
        if self.is_annotation(inst) {
            for target in self.annotation_targets(inst) {
                if let Some(annotations) = self.annotations.get_mut(&target) {
                    annotations.retain(|other| *other != inst);
                }
            }
        }
        self.update_uses(inst, Uses::remove);
        self.invalidate_cfg(inst);
    }

    /// Calls `update` with each id that an instruction uses and that word's index in the pool, if
    /// the chains have been built.
    #[inline]
    fn update_uses(&mut self, inst: InstId, mut update: impl FnMut(&mut Uses, Id, usize)) {
        let span = self.span(inst);
        let Some(uses) = self.uses.get_mut() else {
            return;
        };
        for pool_index in span {
            if self.kinds[pool_index].is_id_use()
                && let Some(id) = Id::new(self.words[pool_index])
            {
                update(uses, id, pool_index);
            }
        }
    }

    /// Drops the graph of the function that holds `inst`, if that is a label, a merge or a
    /// terminator.
    #[inline]
    pub(super) fn invalidate_cfg(&mut self, inst: InstId) {
        let op = self.op(inst);
        let shapes_graph =
            op.is_terminator() || matches!(op, Op::Label | Op::SelectionMerge | Op::LoopMerge);
        if shapes_graph
            && let Some(function) = self.function_of(inst)
            && let Some(cached) = self.cfgs.get_mut(&function)
        {
            cached.take();
        }
    }

    /// Any instruction can come between a merge and its branch, or after a terminator, so its
    /// arrival or departure also concerns the one before it.
    #[inline]
    fn invalidate_cfg_around(&mut self, inst: InstId) {
        self.invalidate_cfg(inst);
        if let Some(previous) = self.previous(inst) {
            self.invalidate_cfg(previous);
        }
    }

    /// Puts an instruction that is not in the tree there.
    pub(super) fn link(&mut self, inst: InstId, place: Place) {
        let (parent, previous, next) = match place {
            Place::Before(next) => (self.node(next).parent, self.previous(next), Some(next)),
            Place::After(previous) => (
                self.node(previous).parent,
                Some(previous),
                self.next(previous),
            ),
            Place::Start(parent) => (Some(parent), None, self.node(parent).first_child),
            Place::End(parent) => (Some(parent), self.node(parent).last_child, None),
            Place::Section(section) => return self.link(inst, Place::End(section.root())),
            Place::Marker => return,
        };
        let parent = parent.expect("an instruction is placed beside one in the tree");
        self.node_mut(inst).parent = Some(parent);
        self.make_neighbours(parent, previous, Some(inst));
        self.make_neighbours(parent, Some(inst), next);
        self.invalidate_cfg_around(inst);
    }

    /// Takes an instruction out of the tree, with all that it holds.
    pub(super) fn unlink(&mut self, inst: InstId) {
        self.invalidate_cfg_around(inst);
        let Node { previous, next, .. } = *self.node(inst);
        if let Some(parent) = self.node_mut(inst).parent.take() {
            self.make_neighbours(parent, previous, next);
        }
    }

    /// Makes `right` follow `left` among the children of `parent`. `None` stands for an end of the
    /// list.
    #[inline]
    pub(super) fn make_neighbours(
        &mut self,
        parent: InstId,
        left: Option<InstId>,
        right: Option<InstId>,
    ) {
        match left {
            Some(left) => self.node_mut(left).next = right,
            None => self.node_mut(parent).first_child = right,
        }
        match right {
            Some(right) => self.node_mut(right).previous = left,
            None => self.node_mut(parent).last_child = left,
        }
    }
}
