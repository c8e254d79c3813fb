//! Def-use chains: for each id, a doubly linked list through the words of the pool that refer to it.
//!
//! They are built on the first question, and from then on each edit relinks just the words that it touches.

use spirula_binary::{Id, IdMap};

use super::{InstId, Module};

/// One operand that refers to an id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Use {
    /// The instruction.
    pub inst: InstId,
    /// The index of the operand's word in it.
    pub word: usize,
}

/// How many links are added at a time.
const GROWTH: usize = 256;

/// Neighbours are indices in the pool; 0, the magic number's, ends a list.
#[derive(Clone, Copy, Debug, Default)]
struct Link {
    owner: Option<InstId>,
    previous: u32,
    next: u32,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Uses {
    heads: IdMap<u32>,
    links: Vec<Link>,
}

impl Uses {
    #[inline]
    pub(super) fn add(&mut self, id: Id, owner: InstId, slot: usize) {
        if slot >= self.links.len() {
            self.links.resize(slot + GROWTH, Link::default());
        }
        let next = self.heads.insert(id, slot as u32).unwrap_or(0);
        self.links[slot] = Link {
            owner: Some(owner),
            previous: 0,
            next,
        };
        self.links[next as usize].previous = slot as u32;
    }

    #[inline]
    pub(super) fn remove(&mut self, id: Id, slot: usize) {
        let Link { previous, next, .. } = self.links[slot];
        self.links[next as usize].previous = previous;
        match previous {
            0 => drop(self.heads.insert(id, next)),
            _ => self.links[previous as usize].next = next,
        }
    }
}

impl Module {
    /// Every operand that refers to `id`, in no promised order. Names, decorations and markers are among the users.
    pub fn uses(&self, id: Id) -> impl Iterator<Item = Use> {
        let uses = self.uses.get_or_init(|| {
            let mut uses = Uses {
                heads: IdMap::default(),
                links: Vec::with_capacity(self.roomy_len()),
            };
            uses.links.resize(self.words.len(), Link::default());
            for inst in self.all_insts().rev() {
                let start = self.node(inst).start as usize;
                self.used_ids(inst)
                    .for_each(|(word, id)| uses.add(id, inst, start + word));
            }
            uses
        });
        Chain {
            module: self,
            uses,
            slot: uses.heads.get(id).map_or(0, |&head| head as usize),
        }
    }
}

struct Chain<'m> {
    module: &'m Module,
    uses: &'m Uses,
    slot: usize,
}

impl Iterator for Chain<'_> {
    type Item = Use;

    fn next(&mut self) -> Option<Use> {
        let link = self.uses.links[self.slot];
        let inst = link.owner?;
        let slot = std::mem::replace(&mut self.slot, link.next as usize);
        Some(Use {
            inst,
            word: slot - self.module.node(inst).start as usize,
        })
    }
}
