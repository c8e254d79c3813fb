//! Walks over the tree, and over an instruction's ids.
//!
//! They are a few small types rather than chains of adapters, which would be compiled anew for each use.

use spirula_binary::{Id, Inst};
use spirula_spec::{Class, Op, OperandKind};

use super::{InstId, Module, Section};

/// How a [`Walk`] goes from one instruction to the next.
#[derive(Clone, Copy)]
enum Route {
    Siblings,
    /// The siblings that have this opcode.
    Only(Op),
    /// The siblings as long as they have this opcode.
    While(Op),
    /// Depth first, inside this instruction or else through all the sections.
    Within(Option<InstId>),
}

#[derive(Clone)]
struct Walk<'m> {
    module: &'m Module,
    next: Option<InstId>,
    route: Route,
}

impl Iterator for Walk<'_> {
    type Item = InstId;

    #[inline]
    fn next(&mut self) -> Option<InstId> {
        let inst = self.next?;
        self.next = self.module.step(inst, self.route);
        Some(inst)
    }
}

#[derive(Clone)]
struct UsedIds<'m> {
    words: &'m [u32],
    kinds: &'m [OperandKind],
    /// The word that was looked at last.
    index: usize,
}

impl Iterator for UsedIds<'_> {
    type Item = (usize, Id);

    fn next(&mut self) -> Option<(usize, Id)> {
        loop {
            self.index += 1;
            if self.kinds.get(self.index)?.is_id_use()
                && let Some(id) = Id::new(self.words[self.index])
            {
                return Some((self.index, id));
            }
        }
    }
}

impl Module {
    /// The ids that an instruction refers to, its result type among them, each with the index of its word.
    pub fn used_ids(&self, inst: InstId) -> impl Iterator<Item = (usize, Id)> + Clone {
        let mut span = self.span(inst);
        if span.len() > 16 && self.op(inst).class() == Some(Class::Debug) {
            // The rest is a string, which may be a whole source file.
            span.end = span.start + 4;
        }
        UsedIds {
            words: &self.words[span.clone()],
            kinds: &self.kinds[span],
            index: 0,
        }
    }

    /// The labels that a block branches to, in operand order and with repeats.
    pub fn targets(&self, block: InstId) -> impl Iterator<Item = Id> {
        let branch = self
            .terminator(block)
            .filter(|&inst| self.op(inst).is_branch());
        let span = branch.map_or(0..0, |inst| self.span(inst));
        let selectors = usize::from(branch.is_some_and(|inst| self.op(inst) != Op::Branch));
        UsedIds {
            words: &self.words[span.clone()],
            kinds: &self.kinds[span],
            index: selectors,
        }
        .map(|(_, label)| label)
    }

    /// Every instruction, markers included, in the order of their making: for a module as read, the file's order.
    pub fn all_insts(&self) -> impl DoubleEndedIterator<Item = InstId> {
        (Section::COUNT..self.nodes.len())
            .map(InstId::new)
            .filter(|&inst| !self.is_removed(inst))
    }

    /// As [`Module::all_insts`], with each one's words.
    #[inline]
    pub fn all_with_words(&self) -> impl Iterator<Item = (InstId, Inst<'_>)> {
        let nodes = self
            .nodes
            .iter()
            .zip(&self.origins)
            .enumerate()
            .skip(Section::COUNT);
        nodes
            .filter(|(_, (node, _))| !node.removed)
            .map(|(index, (node, origin))| {
                let words = &self.words[node.start as usize..];
                (
                    InstId::new(index),
                    Inst::new(&words[..(words[0] >> 16) as usize], origin.at),
                )
            })
    }

    /// What a block or a function holds directly.
    pub fn children(&self, parent: InstId) -> impl Iterator<Item = InstId> + Clone {
        self.walk(parent, Route::Siblings)
    }

    /// An instruction and everything inside it, in order.
    pub fn subtree(&self, root: InstId) -> impl Iterator<Item = InstId> + Clone {
        Walk {
            module: self,
            next: Some(root),
            route: Route::Within(Some(root)),
        }
    }

    /// What a section holds directly.
    pub fn section(&self, section: Section) -> impl Iterator<Item = InstId> + Clone {
        self.children(section.root())
    }

    /// Every instruction but the markers, in the module's order.
    pub fn insts(&self) -> impl Iterator<Item = InstId> + Clone {
        Walk {
            module: self,
            next: self.first_from(0),
            route: Route::Within(None),
        }
    }

    /// The functions, declarations included.
    pub fn functions(&self) -> impl Iterator<Item = InstId> + Clone {
        self.walk(Section::Functions.root(), Route::Only(Op::Function))
    }

    /// A function's parameters.
    pub fn parameters(&self, function: InstId) -> impl Iterator<Item = InstId> + Clone {
        self.walk(function, Route::While(Op::FunctionParameter))
    }

    /// A function's blocks, the entry first.
    pub fn blocks(&self, function: InstId) -> impl Iterator<Item = InstId> + Clone {
        self.walk(function, Route::Only(Op::Label))
    }

    #[inline]
    fn walk(&self, parent: InstId, route: Route) -> Walk<'_> {
        Walk {
            module: self,
            next: self.seek(self.node(parent).first, route),
            route,
        }
    }

    /// The first of `sibling` and those after it that is on the route.
    #[inline]
    fn seek(&self, mut sibling: Option<InstId>, route: Route) -> Option<InstId> {
        loop {
            match route {
                Route::Only(op) if self.op(sibling?) != op => sibling = self.next(sibling?),
                Route::While(op) if self.op(sibling?) != op => return None,
                _ => return sibling,
            }
        }
    }

    fn step(&self, inst: InstId, route: Route) -> Option<InstId> {
        match route {
            Route::Siblings => self.next(inst),
            _ => self.step_further(inst, route),
        }
    }

    #[inline(never)]
    fn step_further(&self, mut inst: InstId, route: Route) -> Option<InstId> {
        let Route::Within(root) = route else {
            return self.seek(self.next(inst), route);
        };
        if let Some(first) = self.node(inst).first {
            return Some(first);
        }
        while Some(inst) != root {
            match self.node(inst) {
                _ if inst.index() < Section::COUNT => return self.first_from(inst.index() + 1),
                node if node.next.is_some() => return node.next,
                node => inst = node.parent?,
            }
        }
        None
    }

    /// The first instruction in the sections from this one on.
    fn first_from(&self, section: usize) -> Option<InstId> {
        self.nodes[section..Section::COUNT]
            .iter()
            .find_map(|root| root.first)
    }
}
