//! The editing methods. Each keeps the definitions, annotations and uses right, and drops a graph
//! that it changes.

use smallvec::SmallVec;
use spirula_binary::{Diagnostic, Encode, HEADER_WORDS, Header, Id, Inst, Result, TypeId};
use spirula_spec::{Op, OperandKind, Version};

use super::{Change, InstId, Module, Position, Section, Use};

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

/// The words that are ids, results included, given the kind of each.
fn id_words<'w>(words: &'w mut [u32], kinds: &[OperandKind]) -> impl Iterator<Item = &'w mut u32> {
    std::iter::zip(words, kinds).filter_map(|(word, kind)| kind.is_id().then_some(word))
}

impl Module {
    /// An id that nothing defines yet.
    pub fn new_id(&mut self) -> Result<Id> {
        // An invalid module may define ids at its bound or above, which are skipped.
        loop {
            let candidate = self.header.bound;
            if candidate == u32::MAX {
                return Err(Diagnostic::error("limit", "the module has run out of ids"));
            }
            self.header.bound += 1;
            if let Some(id) = Id::new(candidate)
                && self.def(id).is_none()
            {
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
        Ok(self.add_node(start, place))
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
        let result = self.new_id()?;
        let inst = self.insert(place, op, &(ty, result, rest))?;
        self.copy_origin(like, inst);
        Ok(result)
    }

    /// Adds a copy of one instruction, at its position. Each id in it, the result included, is
    /// replaced by what `rename` gives.
    pub fn insert_copy(
        &mut self,
        place: Place,
        original: InstId,
        mut rename: impl FnMut(Id) -> Id,
    ) -> Result<InstId> {
        let span = self.span(original);
        let start = self.make_room()?;
        self.words.extend_from_within(span.clone());
        self.kinds.extend_from_within(span);
        for word in id_words(&mut self.words[start + 1..], &self.kinds[start + 1..]) {
            *word = Id::new(*word).map_or(0, |id| rename(id).get());
        }
        self.decoder.remember(Inst::new(&self.words[start..], 0))?;
        let copy = self.add_node(start as u32, place);
        self.copy_origin(original, copy);
        Ok(copy)
    }

    /// Gives every id the number that `rename` has for it, which is asked in the order of the
    /// written module. It must keep different ids apart. Every [`InstId`] is void afterwards,
    /// unless no id changes.
    pub fn renumber(&mut self, mut rename: impl FnMut(Id) -> Id) -> Result<()> {
        let written = Self::from_words(&self.to_words())?;
        let mut words = written.words.clone();
        let mut bound = 1;
        for word in id_words(&mut words, &written.kinds) {
            *word = Id::new(*word).map_or(0, |id| rename(id).get());
            bound = bound.max(word.saturating_add(1));
        }
        let header = Header {
            bound,
            ..self.header
        };
        words[..HEADER_WORDS].copy_from_slice(&header.words());
        if words != written.words {
            let revision = self.revision + 1;
            *self = Self::from_words(&words)?;
            self.revision = revision;
            self.verbatim_revision = revision;
        }
        Ok(())
    }

    /// Gives an instruction other words. It keeps its place, its position and what it holds.
    pub fn replace(&mut self, inst: InstId, op: Op, operands: &dyn Encode) -> Result<()> {
        let start = self.store(op, operands)?;
        self.unregister(inst);
        self.node_mut(inst).start = start;
        self.note_edit(inst);
        self.register(inst);
        self.offer_for_interning(inst);
        Ok(())
    }

    /// Makes one id operand refer to `id`.
    pub fn set_use(&mut self, Use { inst, word }: Use, id: Id) {
        debug_assert!(self.kinds(inst)[word].is_id_use());
        let op = self.op(inst);
        let pool_index = self.node(inst).start as usize + word;
        self.revision += 1;
        self.note_edit(inst);

        let is_result_type = word == 1 && op.has_result_type();
        if is_result_type || self.is_annotation(inst) {
            self.unregister(inst);
            self.words[pool_index] = id.get();
            self.register(inst);
        } else {
            // Only the chains and the graph depend on any other operand.
            let old = std::mem::replace(&mut self.words[pool_index], id.get());
            if let Some(uses) = self.uses.get_mut()
                && let Some(old) = Id::new(old)
            {
                uses.remove(old, pool_index);
                uses.add(id, inst, pool_index);
            }
            // A terminator's first operand is a value and no label, except in `OpBranch`.
            let is_terminators_value = word == 1 && op.is_terminator() && op != Op::Branch;
            if !is_terminators_value {
                self.invalidate_cfg(inst);
            }
        }
        self.offer_for_interning(inst);
    }

    /// Tells what has happened to an instruction since the last such question, so that a pass which
    /// runs again can pass over what it has seen.
    pub fn take_change(&mut self, inst: InstId) -> Change {
        std::mem::replace(&mut self.node_mut(inst).change, Change::None)
    }

    fn note_edit(&mut self, inst: InstId) {
        let change = &mut self.node_mut(inst).change;
        *change = Change::Edited.max(*change);
    }

    /// Makes every use of `old` a use of `new`, but for the names and decorations that `old` is the
    /// target of.
    pub fn replace_uses(&mut self, old: Id, new: Id) {
        let uses: SmallVec<[Use; 8]> = self
            .uses(old)
            .filter(|&used| !self.is_annotation_target(used))
            .collect();
        for used in uses {
            self.set_use(used, new);
        }
    }

    /// Whether a use only names or decorates the id.
    pub fn is_annotation_target(&self, used: Use) -> bool {
        if self.applies_group(used.inst) {
            // The first operand is the group, and the targets follow.
            used.word != 1
        } else {
            used.word == 1 && self.is_annotation(used.inst)
        }
    }

    /// Moves an instruction, with all that it holds.
    pub fn move_to(&mut self, inst: InstId, place: Place) {
        if place != Place::Before(inst) && place != Place::After(inst) {
            self.revision += 1;
            self.unlink(inst);
            self.link(inst, place);
        }
    }

    /// Removes an instruction, all that it holds, and the names and decorations of their results.
    /// Other uses of those results are the caller's to remove. Its words can still be read.
    pub fn remove(&mut self, root: InstId) {
        self.revision += 1;
        let mut worklist: SmallVec<[InstId; 4]> = self.subtree(root).collect();
        while let Some(inst) = worklist.pop() {
            if self.is_removed(inst) {
                continue;
            }
            self.unregister(inst);
            self.unlink(inst);
            self.node_mut(inst).removed = true;
            if self.op(inst) == Op::Function {
                self.cfgs.remove(&inst);
            }
            let Some(result) = self.result(inst) else {
                continue;
            };
            if self.op(inst) == Op::DecorationGroup {
                let users = self.uses(result).map(|used| used.inst);
                worklist.extend(users.filter(|&user| self.applies_group(user)));
            }
            for annotation in self.annotations.remove(&result).unwrap_or_default() {
                if self.applies_group(annotation) {
                    self.leave_group(annotation, result);
                } else {
                    worklist.push(annotation);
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
        // An entry is a target, or a target and a member.
        let entry_words = if op == Op::GroupDecorate { 1 } else { 2 };
        let entries = arguments[1..].chunks(entry_words);
        let kept: Vec<u32> = entries
            .filter(|entry| entry[0] != target.get())
            .flatten()
            .copied()
            .collect();
        self.replace(inst, op, &(arguments[0], kept))
            .expect("whole entries were taken from a well-formed list");
    }
}
