//! Walks over the tree, and over an instruction's ids.

use std::iter::successors;
use std::ops::Range;

use spirula_binary::{Id, Inst};
use spirula_spec::{Class, Op};

use super::{InstId, Module, Section};

impl Module {
    /// The ids that an instruction refers to, its result type among them, each with the index of
    /// its word.
    #[inline]
    pub fn used_ids(&self, inst: InstId) -> impl Iterator<Item = (usize, Id)> + Clone {
        // A debug instruction has its ids first. A string may follow that is a whole source file.
        const DEBUG_WORDS_WITH_IDS: usize = 4;
        let mut span = self.span(inst);
        if span.len() > DEBUG_WORDS_WITH_IDS && self.op(inst).class() == Some(Class::Debug) {
            span.end = span.start + DEBUG_WORDS_WITH_IDS;
        }
        self.ids_in(span, 1)
    }

    /// The ids that are used in a span of the pool from its word `first` on, each with its index in
    /// the span.
    #[inline]
    fn ids_in(
        &self,
        span: Range<usize>,
        first: usize,
    ) -> impl Iterator<Item = (usize, Id)> + Clone {
        let words = &self.words[span.clone()];
        let kinds = &self.kinds[span];
        (first..words.len())
            .filter(|&index| kinds[index].is_id_use())
            .filter_map(|index| Some((index, Id::new(words[index])?)))
    }

    /// The labels that a block branches to, in operand order and with repeats.
    pub fn targets(&self, block: InstId) -> impl Iterator<Item = Id> {
        let ids = match self.terminator(block) {
            Some(branch) if self.op(branch) == Op::Branch => self.ids_in(self.span(branch), 1),
            // The other branches start with a condition or a selector.
            Some(branch) if self.op(branch).is_branch() => self.ids_in(self.span(branch), 2),
            _ => self.ids_in(0..0, 0),
        };
        ids.map(|(_, label)| label)
    }

    /// Every instruction, markers included, in the order of their making: for a module as read, the
    /// file's order.
    pub fn all_insts(&self) -> impl DoubleEndedIterator<Item = InstId> {
        (Section::COUNT..self.nodes.len())
            .map(InstId::new)
            .filter(|&inst| !self.is_removed(inst))
    }

    /// As [`Module::all_insts`], with each one's words.
    #[inline]
    pub fn all_with_words(&self) -> impl Iterator<Item = (InstId, Inst<'_>)> {
        self.all_insts().map(|inst| (inst, self.inst(inst)))
    }

    /// What a block or a function holds directly.
    #[inline]
    pub fn children(&self, parent: InstId) -> impl Iterator<Item = InstId> + Clone {
        successors(self.node(parent).first_child, |&inst| self.next(inst))
    }

    /// An instruction and everything inside it, in order.
    #[inline]
    pub fn subtree(&self, root: InstId) -> impl Iterator<Item = InstId> + Clone {
        successors(Some(root), move |&inst| self.next_in_subtree(inst, root))
    }

    /// The instruction after `inst` in a preorder walk of what `root` holds.
    #[inline]
    fn next_in_subtree(&self, mut inst: InstId, root: InstId) -> Option<InstId> {
        if let Some(child) = self.node(inst).first_child {
            return Some(child);
        }
        while inst != root {
            match self.next(inst) {
                Some(sibling) => return Some(sibling),
                None => inst = self.node(inst).parent?,
            }
        }
        None
    }

    /// What a section holds directly.
    pub fn section(&self, section: Section) -> impl Iterator<Item = InstId> + Clone {
        self.children(section.root())
    }

    /// Every instruction but the markers, in the module's order.
    pub fn insts(&self) -> impl Iterator<Item = InstId> + Clone {
        let section_roots = (0..Section::COUNT).map(InstId::new);
        section_roots.flat_map(|root| self.subtree(root).skip(1))
    }

    /// The functions, declarations included.
    pub fn functions(&self) -> impl Iterator<Item = InstId> + Clone {
        self.section(Section::Functions)
            .filter(|&inst| self.op(inst) == Op::Function)
    }

    /// A function's parameters.
    pub fn parameters(&self, function: InstId) -> impl Iterator<Item = InstId> + Clone {
        self.children(function)
            .take_while(|&inst| self.op(inst) == Op::FunctionParameter)
    }

    /// A function's blocks, the entry first.
    pub fn blocks(&self, function: InstId) -> impl Iterator<Item = InstId> + Clone {
        self.children(function)
            .filter(|&inst| self.op(inst) == Op::Label)
    }
}
