//! A table from ids to values.
//!
//! Compilers number ids densely, so the table is an array. A file may also use one huge id, which
//! must not cost a huge array. An id far beyond the number of insertions therefore goes to a hash
//! map, and moves to the array if that ever grows to reach it.
//!
//! Invariant: an id below the array's length is never in the hash map.

use rustc_hash::FxHashMap;

use crate::Id;

/// The array may always grow to hold an id below this.
const ALWAYS_DENSE: usize = 1 << 14;

/// Each insertion lets the array grow by this many entries more.
const DENSE_ENTRIES_PER_INSERTION: usize = 16;

/// A table from ids to values. Its size follows what was inserted, never the numbers of the ids.
#[derive(Clone, Debug)]
pub struct IdMap<T> {
    dense: Vec<Option<T>>,
    sparse: FxHashMap<Id, T>,
    insertions: usize,
}

impl<T> Default for IdMap<T> {
    fn default() -> Self {
        Self {
            dense: Vec::new(),
            sparse: FxHashMap::default(),
            insertions: 0,
        }
    }
}

impl<T> IdMap<T> {
    /// The value for `id`.
    #[inline]
    pub fn get(&self, id: Id) -> Option<&T> {
        match self.dense.get(id.get() as usize) {
            Some(entry) => entry.as_ref(),
            None => self.get_sparse(id),
        }
    }

    /// Keeps the hash map's code out of the loops that call `get`.
    #[cold]
    fn get_sparse(&self, id: Id) -> Option<&T> {
        self.sparse.get(&id)
    }

    /// The value for `id`, to change.
    #[inline]
    pub fn get_mut(&mut self, id: Id) -> Option<&mut T> {
        match self.dense.get_mut(id.get() as usize) {
            Some(entry) => entry.as_mut(),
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
        self.insertions += 1;
        match self.dense.get_mut(id.get() as usize) {
            Some(entry) => entry.replace(value),
            None => self.insert_beyond_array(id, value),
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
        match self.dense.get_mut(id.get() as usize) {
            Some(entry) => entry.take(),
            None => self.sparse.remove(&id),
        }
    }

    #[cold]
    fn insert_beyond_array(&mut self, id: Id, value: T) -> Option<T> {
        let index = id.get() as usize;
        if index >= ALWAYS_DENSE + DENSE_ENTRIES_PER_INSERTION * self.insertions {
            return self.sparse.insert(id, value);
        }
        self.grow_to_hold(index);
        self.dense[index].replace(value)
    }

    fn grow_to_hold(&mut self, index: usize) {
        // Small steps touch the least memory. But each step scans the hash map, so if that holds
        // anything the array doubles, which keeps the total work near linear.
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

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    fn id(number: u32) -> Id {
        Id::new(number).unwrap()
    }

    #[test]
    fn large_ids_cost_no_memory_and_survive_growth() {
        let mut map = IdMap::default();
        map.insert(id(u32::MAX), 0);
        map.insert(id(50_000), 1);
        assert!(map.dense.is_empty());
        for number in 1..40_000 {
            map.insert(id(number), number);
        }
        assert_eq!(map.get(id(u32::MAX)), Some(&0));
        assert_eq!(map.get(id(50_000)), Some(&1));
        assert_eq!(map.get(id(50_001)), None);
        assert_eq!(map.sparse.len(), 1);
    }

    #[test]
    fn the_table_agrees_with_a_hash_map() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut map = IdMap::default();
        let mut model = HashMap::new();
        for step in 0..20_000 {
            // These ids start beyond the array's reach, and recur as it grows past them.
            let key = id(1 + 97 * rng.u32(..2000));
            match rng.u8(..4) {
                0 => assert_eq!(map.insert(key, step), model.insert(key, step)),
                1 => assert_eq!(map.remove(key), model.remove(&key)),
                2 => assert_eq!(map.get_mut(key), model.get_mut(&key)),
                _ => assert_eq!(map.get(key), model.get(&key)),
            }
        }
    }
}
