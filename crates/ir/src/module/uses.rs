//! Def-use chains: for each id, a doubly linked list through the words of the pool that refer to
//! it.
//!
//! They are built on the first question, and from then on each edit relinks just the words that it
//! touches.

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

/// The link of one word of the pool. Its neighbours are indices in the pool. Index 0, the magic
/// number's, ends a list, and its link takes the writes that a missing neighbour would get.
#[derive(Clone, Copy, Debug, Default)]
struct Link {
    owner: Option<InstId>,
    previous: u32,
    next: u32,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Uses {
    /// The first word in each id's list.
    heads: IdMap<u32>,
    /// One for each word of the pool.
    links: Vec<Link>,
}

impl Uses {
    fn of(module: &Module) -> Self {
        let mut links = Vec::with_capacity(module.words.len() + module.spare_words());
        links.resize(module.words.len(), Link::default());
        let mut uses = Self {
            heads: IdMap::default(),
            links,
        };
        // Each use goes to the front of its list, so going backward leaves the lists in file order.
        for inst in module.all_insts().rev() {
            let start = module.node(inst).start as usize;
            for (word, id) in module.used_ids(inst) {
                uses.add(id, inst, start + word);
            }
        }
        uses
    }

    #[inline]
    pub(super) fn add(&mut self, id: Id, owner: InstId, pool_index: usize) {
        if pool_index >= self.links.len() {
            self.links.resize(pool_index + GROWTH, Link::default());
        }
        let next = self.heads.insert(id, pool_index as u32).unwrap_or(0);
        self.links[pool_index] = Link {
            owner: Some(owner),
            previous: 0,
            next,
        };
        self.links[next as usize].previous = pool_index as u32;
    }

    #[inline]
    pub(super) fn remove(&mut self, id: Id, pool_index: usize) {
        let Link { previous, next, .. } = self.links[pool_index];
        self.links[next as usize].previous = previous;
        if previous == 0 {
            self.heads.insert(id, next);
        } else {
            self.links[previous as usize].next = next;
        }
    }
}

impl Module {
    /// Every operand that refers to `id`, in no promised order. Names, decorations and markers are
    /// among the users.
    pub fn uses(&self, id: Id) -> impl Iterator<Item = Use> {
        let uses = self.uses.get_or_init(|| Uses::of(self));
        let mut pool_index = uses.heads.get(id).map_or(0, |&head| head as usize);
        std::iter::from_fn(move || {
            let link = uses.links[pool_index];
            let inst = link.owner?;
            let word = pool_index - self.node(inst).start as usize;
            pool_index = link.next as usize;
            Some(Use { inst, word })
        })
    }
}
