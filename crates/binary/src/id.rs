//! Ids, and tables indexed by them.

use std::fmt;
use std::num::NonZeroU32;

use rustc_hash::FxHashMap;

/// The result of an instruction. Zero is never an id, so `Option<Id>` is still one word.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(NonZeroU32);

/// An id that stands where a type is expected. It becomes an [`Id`] only by [`TypeId::id`], so that a type cannot be
/// passed for a value by mistake:
///
/// ```compile_fail
/// fn takes_value(_: spirula_binary::Id) {}
/// fn has_type(ty: spirula_binary::TypeId) { takes_value(ty) }
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TypeId(Id);

impl Id {
    /// The id in `word`, unless that is zero.
    #[inline]
    pub fn new(word: u32) -> Option<Self> {
        NonZeroU32::new(word).map(Self)
    }

    /// The id's number.
    #[inline]
    pub fn get(self) -> u32 {
        self.0.get()
    }

    /// The same id, taken as a type's.
    #[inline]
    pub fn as_type(self) -> TypeId {
        TypeId(self)
    }
}

impl TypeId {
    /// The same id, for what applies to any: names, decorations, uses.
    #[inline]
    pub fn id(self) -> Id {
        self.0
    }

    /// The id's number.
    #[inline]
    pub fn get(self) -> u32 {
        self.0.get()
    }
}

macro_rules! print_with_percent {
    ($($format:ident for $id:ident),*) => {$(
        impl fmt::$format for $id {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "%{}", self.get())
            }
        }
    )*};
}
print_with_percent!(Display for Id, Debug for Id, Display for TypeId, Debug for TypeId);

/// A table from ids to values: an array while the ids are about as many as their numbers, and a hash map for strays,
/// so that its size follows what was inserted and never the numbers that a file claims.
#[derive(Clone, Debug)]
pub struct IdMap<T> {
    dense: Vec<Option<T>>,
    sparse: Vec<Option<T>>,
    strays: Strays,
    inserted: usize,
}

impl<T> Default for IdMap<T> {
    fn default() -> Self {
        Self {
            dense: Vec::new(),
            sparse: Vec::new(),
            strays: Strays::default(),
            inserted: 0,
        }
    }
}

impl<T> IdMap<T> {
    /// The value for `id`.
    #[inline]
    pub fn get(&self, id: Id) -> Option<&T> {
        match self.dense.get(id.get() as usize) {
            Some(slot) => slot.as_ref(),
            None if self.sparse.is_empty() => None,
            None => self.sparse.get(self.strays.find(id))?.as_ref(),
        }
    }

    /// The value for `id`, to change.
    #[inline]
    pub fn get_mut(&mut self, id: Id) -> Option<&mut T> {
        self.slot(id)?.as_mut()
    }

    /// Whether `id` has a value.
    #[inline]
    pub fn contains(&self, id: Id) -> bool {
        self.get(id).is_some()
    }

    /// Sets the value for `id`, and returns the one that it had.
    #[inline]
    pub fn insert(&mut self, id: Id, value: T) -> Option<T> {
        self.inserted += 1;
        match self.dense.get_mut(id.get() as usize) {
            Some(slot) => slot.replace(value),
            None => self.make_slot(id).replace(value),
        }
    }

    /// The value for `id`, which `make` supplies if there is none yet.
    pub fn get_or_insert_with(&mut self, id: Id, make: impl FnOnce() -> T) -> &mut T {
        if !self.contains(id) {
            self.insert(id, make());
        }
        self.get_mut(id)
            .expect("the value is there or was just inserted")
    }

    /// Takes the value for `id` out.
    #[inline]
    pub fn remove(&mut self, id: Id) -> Option<T> {
        self.slot(id)?.take()
    }

    #[inline]
    fn slot(&mut self, id: Id) -> Option<&mut Option<T>> {
        self.dense
            .get_mut(id.get() as usize)
            .or_else(|| self.sparse.get_mut(self.strays.find(id)))
    }

    /// The slot for an id beyond the array, which grows if enough has been inserted.
    #[cold]
    #[inline(never)]
    fn make_slot(&mut self, id: Id) -> &mut Option<T> {
        const ALWAYS_DENSE: usize = 1 << 14;
        const SLOTS_PER_ENTRY: usize = 16;
        let index = id.get() as usize;
        if index >= ALWAYS_DENSE + SLOTS_PER_ENTRY * self.inserted {
            let place = self.strays.find_or_add(id, self.sparse.len());
            if place == self.sparse.len() {
                self.sparse.push(None);
            }
            return &mut self.sparse[place];
        }
        // Untouched slots cost no memory. Strays are searched at each growth, so with any it must be rare.
        let len = if self.sparse.is_empty() {
            (index + 1).next_multiple_of(256)
        } else {
            (index + 1).next_power_of_two()
        };
        self.dense.resize_with(len, || None);
        for (id, place) in self.strays.take_below(len) {
            std::mem::swap(
                &mut self.dense[id.get() as usize],
                &mut self.sparse[place as usize],
            );
        }
        &mut self.dense[index]
    }
}

/// Where each stray's value is. It knows nothing of the values, so that one copy of the hash map's code serves all.
#[derive(Clone, Debug, Default)]
struct Strays(FxHashMap<Id, u32>);

impl Strays {
    /// The place of `id`, or else one beyond any.
    #[cold]
    #[inline(never)]
    fn find(&self, id: Id) -> usize {
        self.0.get(&id).map_or(usize::MAX, |&place| place as usize)
    }

    fn find_or_add(&mut self, id: Id, place: usize) -> usize {
        *self.0.entry(id).or_insert(place as u32) as usize
    }

    fn take_below(&mut self, limit: usize) -> Vec<(Id, u32)> {
        self.0
            .extract_if(|id, _| (id.get() as usize) < limit)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strays_cost_no_memory_and_survive_growth() {
        let id = |n| Id::new(n).unwrap();
        let mut map = IdMap::default();
        map.insert(id(u32::MAX), 0);
        map.insert(id(50_000), 1);
        assert!(map.dense.is_empty());
        for n in 1..40_000 {
            map.insert(id(n), n);
        }
        assert_eq!(
            (
                map.get(id(u32::MAX)),
                map.get(id(50_000)),
                map.get(id(50_001))
            ),
            (Some(&0), Some(&1), None)
        );
        assert_eq!(map.strays.0.len(), 1);
    }
}
