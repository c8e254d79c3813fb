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
    sparse: FxHashMap<Id, T>,
    inserted: usize,
}

impl<T> Default for IdMap<T> {
    fn default() -> Self {
        Self { dense: Vec::new(), sparse: FxHashMap::default(), inserted: 0 }
    }
}

impl<T> IdMap<T> {
    /// The value for `id`.
    #[inline]
    pub fn get(&self, id: Id) -> Option<&T> {
        match self.dense.get(id.get() as usize) {
            Some(slot) => slot.as_ref(),
            None => self.sparse.get(&id),
        }
    }

    /// The value for `id`, to change.
    #[inline]
    pub fn get_mut(&mut self, id: Id) -> Option<&mut T> {
        match self.dense.get_mut(id.get() as usize) {
            Some(slot) => slot.as_mut(),
            None => self.sparse.get_mut(&id),
        }
    }

    /// Whether `id` has a value.
    #[inline]
    pub fn contains(&self, id: Id) -> bool {
        self.get(id).is_some()
    }

    /// Sets the value for `id`, and returns the one that it had.
    #[inline]
    pub fn insert(&mut self, id: Id, value: T) -> Option<T> {
        let index = id.get() as usize;
        self.inserted += 1;
        if index >= self.dense.len() {
            self.try_to_cover(index);
        }
        match self.dense.get_mut(index) {
            Some(slot) => slot.replace(value),
            None => self.sparse.insert(id, value),
        }
    }

    /// The value for `id`, which `make` supplies if there is none yet.
    pub fn get_or_insert_with(&mut self, id: Id, make: impl FnOnce() -> T) -> &mut T {
        if !self.contains(id) {
            self.insert(id, make());
        }
        self.get_mut(id).expect("the value is there or was just inserted")
    }

    /// Takes the value for `id` out.
    #[inline]
    pub fn remove(&mut self, id: Id) -> Option<T> {
        match self.dense.get_mut(id.get() as usize) {
            Some(slot) => slot.take(),
            None => self.sparse.remove(&id),
        }
    }

    #[cold]
    fn try_to_cover(&mut self, index: usize) {
        const ALWAYS_DENSE: usize = 1 << 14;
        const SLOTS_PER_ENTRY: usize = 16;
        if index < ALWAYS_DENSE + SLOTS_PER_ENTRY * self.inserted {
            // Untouched slots cost no memory. Strays are searched at each growth, so with any it must be rare.
            let len = if self.sparse.is_empty() {
                (index + 1).next_multiple_of(256)
            } else {
                (index + 1).next_power_of_two()
            };
            self.dense.resize_with(len, || None);
            for (id, value) in self.sparse.extract_if(|id, _| (id.get() as usize) < len) {
                self.dense[id.get() as usize] = Some(value);
            }
        }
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
        assert_eq!((map.get(id(u32::MAX)), map.get(id(50_000)), map.get(id(50_001))), (Some(&0), Some(&1), None));
        assert_eq!(map.sparse.len(), 1);
    }
}
