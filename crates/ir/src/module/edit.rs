//! The editing methods. Each keeps the definitions, annotations and uses right, and drops a graph that it changes.

use std::sync::OnceLock;

use smallvec::SmallVec;
use spirula_binary::{Diagnostic, Encode, HEADER_WORDS, Header, Id, Inst, Result, TypeId, encode};
use spirula_spec::{Class, Op, OperandKind, Version};

use super::{Change, Def, InstId, Module, Node, Origin, Position, Section, Use};

const MAX_SPARE_WORDS: usize = 1 << 20;

/// Where an instruction goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// Before an instruction, with the same parent.
    Before(InstId),
    /// After an instruction and all that it holds, with the same parent.
    After(InstId),
    /// First in a block or a function.
    Start(InstId),
    /// Last in a block or a function.
    End(InstId),
    /// Last in a section.
    Section(Section),
    /// Outside the tree, where markers are.
    Marker,
}

fn is_id(kind: OperandKind) -> bool {
    kind.is_id_use() || kind == OperandKind::IdResult
}

impl Module {
    /// An id that nothing defines yet.
    pub fn new_id(&mut self) -> Result<Id> {
        loop {
            let next = self.header.bound.checked_add(1);
            let next =
                next.ok_or_else(|| Diagnostic::error("limit", "the module has run out of ids"))?;
            let id = Id::new(std::mem::replace(&mut self.header.bound, next));
            if let Some(id) = id.filter(|&id| self.def(id).is_none()) {
                return Ok(id);
            }
        }
    }

    /// Sets the SPIR-V version.
    pub fn set_version(&mut self, version: Version) {
        self.revision += 1;
        self.header.version_word = version.word();
    }

    /// Adds an instruction with no position. `operands` are all of its words after the opcode.
    pub fn insert(&mut self, place: Place, op: Op, operands: &dyn Encode) -> Result<InstId> {
        let start = self.store(op, operands)?;
        let inst = self.add_node(start, 0);
        self.link(inst, place);
        self.offer_for_interning(inst);
        Ok(inst)
    }

    /// Adds an instruction with a result type and a new result, at the position of `like`.
    pub fn insert_value(
        &mut self,
        place: Place,
        like: InstId,
        op: Op,
        ty: TypeId,
        rest: impl Encode,
    ) -> Result<Id> {
        self.insert_encoded(place, like, op, ty, &rest)
    }

    fn insert_encoded(
        &mut self,
        place: Place,
        like: InstId,
        op: Op,
        ty: TypeId,
        rest: &dyn Encode,
    ) -> Result<Id> {
        let result = self.new_id()?;
        let inst = self.insert(place, op, &(ty, result, rest))?;
        self.copy_origin(like, inst);
        Ok(result)
    }

    /// Adds a copy of one instruction, at its position, in which `rename` has given each id, the result included.
    pub fn insert_copy(
        &mut self,
        place: Place,
        original: InstId,
        mut rename: impl FnMut(Id) -> Id,
    ) -> Result<InstId> {
        self.insert_renamed(place, original, &mut rename)
    }

    fn insert_renamed(
        &mut self,
        place: Place,
        original: InstId,
        rename: &mut dyn FnMut(Id) -> Id,
    ) -> Result<InstId> {
        let span = self.span(original);
        let start = self.make_room()?;
        self.words.extend_from_within(span.clone());
        self.kinds.extend_from_within(span);
        for (word, _) in self.words[start..]
            .iter_mut()
            .zip(&self.kinds[start..])
            .skip(1)
            .filter(|it| is_id(*it.1))
        {
            *word = Id::new(*word).map_or(0, |id| rename(id).get());
        }
        self.decoder.remember(Inst::new(&self.words[start..], 0))?;
        let copy = self.add_node(start as u32, 0);
        self.link(copy, place);
        self.offer_for_interning(copy);
        self.copy_origin(original, copy);
        Ok(copy)
    }

    /// Gives every id the number that `rename` has for it, which is asked in the order of the written module. It must
    /// keep different ids apart. Every [`InstId`] is void afterwards, unless no id changes.
    pub fn renumber(&mut self, mut rename: impl FnMut(Id) -> Id) -> Result<()> {
        self.rename_all(&mut rename)
    }

    fn rename_all(&mut self, rename: &mut dyn FnMut(Id) -> Id) -> Result<()> {
        let written = Self::from_words(&self.to_words())?;
        let mut words = written.words.clone();
        let mut bound = 1;
        for (word, _) in words
            .iter_mut()
            .zip(&written.kinds)
            .filter(|(_, kind)| is_id(**kind))
        {
            *word = Id::new(*word).map_or(0, |id| rename(id).get());
            bound = bound.max(word.saturating_add(1));
        }
        words[..HEADER_WORDS].copy_from_slice(
            &Header {
                bound,
                ..self.header
            }
            .words(),
        );
        if words != written.words {
            let revision = self.revision + 1;
            *self = Self {
                revision,
                whole_at: revision,
                ..Self::from_words(&words)?
            };
        }
        Ok(())
    }

    /// Gives an instruction other words. It keeps its place, its position and what it holds.
    pub fn replace(&mut self, inst: InstId, op: Op, operands: &dyn Encode) -> Result<()> {
        let start = self.store(op, operands)?;
        self.unregister(inst);
        self.nodes[inst.index()].start = start;
        self.note_edit(inst);
        self.register(inst);
        self.offer_for_interning(inst);
        Ok(())
    }

    /// Makes one id operand refer to `id`.
    pub fn set_use(&mut self, Use { inst, word }: Use, id: Id) {
        debug_assert!(self.kinds(inst)[word].is_id_use());
        let slot = self.node(inst).start as usize + word;
        self.revision += 1;
        self.note_edit(inst);
        if self.is_annotation(inst) || word == 1 && self.op(inst).has_result_type() {
            self.unregister(inst);
            self.words[slot] = id.get();
            self.register(inst);
            return self.offer_for_interning(inst);
        }
        let old = std::mem::replace(&mut self.words[slot], id.get());
        if let Some(uses) = self.uses.get_mut()
            && let Some(old) = Id::new(old)
        {
            uses.remove(old, slot);
            uses.add(id, inst, slot);
        }
        self.offer_for_interning(inst);
        // A terminator's first operand is a value, but for that of `OpBranch`.
        if word > 1 || !self.op(inst).is_terminator() || self.op(inst) == Op::Branch {
            self.drop_cfg(inst);
        }
    }

    /// Tells what has happened to an instruction since the last such question, so that a pass which runs again can
    /// pass over what it has seen.
    pub fn take_change(&mut self, inst: InstId) -> Change {
        std::mem::replace(&mut self.nodes[inst.index()].change, Change::None)
    }

    fn note_edit(&mut self, inst: InstId) {
        let change = &mut self.nodes[inst.index()].change;
        *change = Change::Edited.max(*change);
    }

    /// Makes every use of `old` a use of `new`, but for the names and decorations that `old` is the target of.
    pub fn replace_uses(&mut self, old: Id, new: Id) {
        let uses: SmallVec<[Use; 8]> = self
            .uses(old)
            .filter(|&used| !self.is_annotation_target(used))
            .collect();
        uses.into_iter().for_each(|used| self.set_use(used, new));
    }

    /// Whether a use only names or decorates the id.
    pub fn is_annotation_target(&self, used: Use) -> bool {
        self.is_annotation(used.inst) && (used.word == 1) != self.applies_group(used.inst)
    }

    /// Moves an instruction, with all that it holds.
    pub fn move_to(&mut self, inst: InstId, place: Place) {
        if place != Place::Before(inst) && place != Place::After(inst) {
            self.revision += 1;
            self.unlink(inst);
            self.link(inst, place);
        }
    }

    /// Removes an instruction, all that it holds, and the names and decorations of their results. Other uses of those
    /// results are the caller's to remove. Its words can still be read.
    pub fn remove(&mut self, root: InstId) {
        self.revision += 1;
        let mut doomed = SmallVec::<[InstId; 4]>::new();
        match self.node(root).first {
            Some(_) => doomed.extend(self.subtree(root)),
            None => doomed.push(root),
        }
        while let Some(inst) = doomed.pop() {
            if self.is_removed(inst) {
                continue;
            }
            self.unregister(inst);
            self.unlink(inst);
            self.nodes[inst.index()].removed = true;
            if self.op(inst) == Op::Function {
                self.cfgs.remove(&inst);
            }
            let Some(result) = self.result(inst) else {
                continue;
            };
            if self.op(inst) == Op::DecorationGroup {
                doomed.extend(
                    self.uses(result)
                        .map(|used| used.inst)
                        .filter(|&user| self.applies_group(user)),
                );
            }
            for annotation in self
                .annotations
                .get_mut(&result)
                .map(std::mem::take)
                .unwrap_or_default()
            {
                match self.applies_group(annotation) {
                    true => self.leave_group(annotation, result),
                    false => doomed.push(annotation),
                }
            }
        }
    }

    /// Sets an instruction's line and scope.
    pub fn set_position(&mut self, inst: InstId, position: Position) {
        self.revision += 1;
        self.origins[inst.index()].position = position;
    }

    /// Makes `to` stand for `from` in debug information and in diagnostics.
    pub fn copy_origin(&mut self, from: InstId, to: InstId) {
        self.set_position(to, self.position(from));
        self.origins[to.index()].at = self.origins[from.index()].at;
    }

    /// Takes `target` out of an `OpGroupDecorate` or `OpGroupMemberDecorate`.
    fn leave_group(&mut self, inst: InstId, target: Id) {
        let op = self.op(inst);
        let arguments = self.inst(inst).arguments();
        let entries = arguments[1..].chunks(if op == Op::GroupDecorate { 1 } else { 2 });
        let kept: Vec<u32> = entries
            .filter(|entry| entry[0] != target.get())
            .flatten()
            .copied()
            .collect();
        self.replace(inst, op, &(arguments[0], kept))
            .expect("whole entries were taken from a well-formed list");
    }

    /// The pool's length with room for edits, which costs nothing until it is written to, and saves copying as it grows.
    pub(super) fn roomy_len(&self) -> usize {
        self.words.len() + (4 * self.words.len()).min(MAX_SPARE_WORDS)
    }

    /// Begins the edit that adds an instruction's words to the pool, and returns where they will start.
    fn make_room(&mut self) -> Result<usize> {
        self.revision += 1;
        if self.words.len() == self.words.capacity() {
            let spare = self.roomy_len() - self.words.len();
            self.words.reserve(spare);
            self.kinds.reserve(spare);
            self.nodes.reserve(spare / 4);
            self.origins.reserve(spare / 4);
        }
        match self.words.len() {
            start if start <= u32::MAX as usize / 2 => Ok(start),
            _ => Err(Diagnostic::error(
                "limit",
                "the edited module is over the limit of 2^31 words",
            )),
        }
    }

    /// Appends an instruction to the pool if the grammar allows it, and returns where it starts.
    fn store(&mut self, op: Op, operands: &dyn Encode) -> Result<u32> {
        let start = self.make_room()?;
        encode(&mut self.words, op, operands)?;
        self.kinds
            .resize(self.words.len(), OperandKind::LiteralInteger);
        self.decoder
            .classify(Inst::new(&self.words[start..], 0), &mut self.kinds[start..])?;
        Ok(start as u32)
    }

    #[inline]
    pub(super) fn add_node(&mut self, start: u32, at: u32) -> InstId {
        let inst = InstId::new(self.nodes.len());
        self.nodes.push(Node {
            start,
            ..Node::default()
        });
        self.origins.push(Origin {
            at,
            ..Origin::default()
        });
        self.register(inst);
        inst
    }

    fn applies_group(&self, inst: InstId) -> bool {
        matches!(self.op(inst), Op::GroupDecorate | Op::GroupMemberDecorate)
    }

    #[inline]
    pub(super) fn is_annotation(&self, inst: InstId) -> bool {
        let op = self.op(inst);
        matches!(op, Op::Name | Op::MemberName) || op.class() == Some(Class::Annotation)
    }

    fn annotation_targets(&self, inst: InstId) -> SmallVec<[Id; 2]> {
        let (skipped, taken) = if self.applies_group(inst) {
            (1, usize::MAX)
        } else {
            (0, 1)
        };
        self.used_ids(inst)
            .skip(skipped)
            .take(taken)
            .map(|(_, id)| id)
            .collect()
    }

    pub(super) fn register(&mut self, inst: InstId) {
        let words = self.inst(inst);
        let op = words.op();
        let ty = words.result_type();
        let result = words.result();
        let node = &mut self.nodes[inst.index()];
        (node.op, node.result) = (op, result);
        if let Some(result) = result {
            self.defs.insert(result, Def { inst, op, ty });
        }
        if self.is_annotation(inst) {
            for target in self.annotation_targets(inst) {
                let list = self.annotations.entry(target).or_default();
                if list.last() != Some(&inst) {
                    list.push(inst);
                }
            }
        }
        if self.op(inst) == Op::Function {
            self.cfgs.insert(inst, OnceLock::new());
        }
        self.each_use(inst, |uses, id, slot| uses.add(id, inst, slot));
        self.drop_cfg(inst);
    }

    fn unregister(&mut self, inst: InstId) {
        if let Some(result) = self
            .result(inst)
            .filter(|&result| self.def(result) == Some(inst))
        {
            self.defs.remove(result);
        }
        if self.is_annotation(inst) {
            for target in self.annotation_targets(inst) {
                self.annotations
                    .get_mut(&target)
                    .into_iter()
                    .for_each(|list| list.retain(|other| *other != inst));
            }
        }
        self.each_use(inst, |uses, id, slot| uses.remove(id, slot));
        self.drop_cfg(inst);
    }

    /// Visits the slots of an instruction's id operands, if the chains have been built.
    #[inline]
    fn each_use(&mut self, inst: InstId, mut visit: impl FnMut(&mut super::uses::Uses, Id, usize)) {
        let Some(span) = self.uses.get().map(|_| self.span(inst)) else {
            return;
        };
        let Some(uses) = self.uses.get_mut() else {
            return;
        };
        for slot in span.filter(|&slot| self.kinds[slot].is_id_use()) {
            Id::new(self.words[slot])
                .into_iter()
                .for_each(|id| visit(uses, id, slot));
        }
    }

    #[inline]
    fn drop_cfg(&mut self, inst: InstId) {
        let shapes_graph = |op: Op| {
            op.is_terminator() || matches!(op, Op::Label | Op::SelectionMerge | Op::LoopMerge)
        };
        if self.revision != 0 && shapes_graph(self.op(inst)) {
            self.function_of(inst)
                .and_then(|function| self.cfgs.get_mut(&function)?.take());
        }
    }

    #[inline]
    pub(super) fn link(&mut self, inst: InstId, place: Place) {
        let (parent, previous, next) = match place {
            Place::Before(next) => (self.node(next).parent, self.previous(next), Some(next)),
            Place::After(previous) => (
                self.node(previous).parent,
                Some(previous),
                self.next(previous),
            ),
            Place::Start(parent) => (Some(parent), None, self.node(parent).first),
            Place::End(parent) => (Some(parent), self.node(parent).last, None),
            Place::Section(section) => return self.link(inst, Place::End(section.root())),
            Place::Marker => return,
        };
        let node = &mut self.nodes[inst.index()];
        (node.parent, node.previous, node.next) = (parent, previous, next);
        self.join(
            parent.expect("an instruction is placed beside one in the tree"),
            previous,
            next,
            [Some(inst); 2],
        );
        self.drop_cfg_around(inst);
    }

    /// Any instruction can part a merge from its branch, or a terminator from the end of its block.
    #[inline]
    fn drop_cfg_around(&mut self, inst: InstId) {
        if self.revision != 0 {
            self.drop_cfg(inst);
            self.previous(inst)
                .into_iter()
                .for_each(|previous| self.drop_cfg(previous));
        }
    }

    fn unlink(&mut self, inst: InstId) {
        self.drop_cfg_around(inst);
        let Node { previous, next, .. } = *self.node(inst);
        if let Some(parent) = self.nodes[inst.index()].parent.take() {
            self.join(parent, previous, next, [next, previous]);
        }
    }

    /// Points `previous` forward and `next` backward, or the parent's ends where there is no such neighbour.
    fn join(
        &mut self,
        parent: InstId,
        previous: Option<InstId>,
        next: Option<InstId>,
        to: [Option<InstId>; 2],
    ) {
        match previous {
            Some(previous) => self.nodes[previous.index()].next = to[0],
            None => self.nodes[parent.index()].first = to[0],
        }
        match next {
            Some(next) => self.nodes[next.index()].previous = to[1],
            None => self.nodes[parent.index()].last = to[1],
        }
    }
}
