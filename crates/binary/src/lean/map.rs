//! A hash map and a set whose entries lie in a vector, in the order of their insertion until one is removed. The table
//! that finds them holds only hashes and indices, so one copy of its code serves every type.
#![allow(
    missing_docs,
    reason = "the methods are those of `HashMap` and `HashSet`"
)]

use std::borrow::Borrow;
use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

/// A hash of 0 marks a slot as empty.
#[derive(Clone, Copy, Debug, Default)]
struct Slot {
    hash: u32,
    entry: u32,
}

/// Open addressing with linear probing. Its length is 0 or a power of two, and it is at most half full.
#[derive(Clone, Debug, Default)]
struct Table(Vec<Slot>);

impl Table {
    #[inline]
    fn wrap(&self, at: usize) -> usize {
        at & self.0.len().wrapping_sub(1)
    }

    /// The first slot from `at` on that has this hash, or is empty.
    #[inline]
    fn probe(&self, mut at: usize, hash: u32) -> usize {
        loop {
            at = self.wrap(at);
            if self
                .0
                .get(at)
                .is_none_or(|slot| slot.hash == hash || slot.hash == 0)
            {
                return at;
            }
            at += 1;
        }
    }

    /// Makes room for this many entries in all.
    fn hold(&mut self, entries: usize) {
        if 2 * entries > self.0.len() {
            let old = std::mem::replace(
                &mut self.0,
                vec![Slot::default(); (2 * entries).max(16).next_power_of_two()],
            );
            old.into_iter()
                .filter(|slot| slot.hash != 0)
                .for_each(|slot| self.place(slot));
        }
    }

    /// Enters the last of `entry + 1` entries.
    fn add(&mut self, hash: u32, entry: usize) {
        self.hold(entry + 1);
        self.place(Slot {
            hash,
            entry: entry.try_into().expect("a module has fewer words"),
        });
    }

    fn place(&mut self, slot: Slot) {
        let at = self.probe(slot.hash as usize, 0);
        self.0[at] = slot;
    }

    /// Empties a slot, and gives its entry's index to the entry `last`, whose hash is given.
    fn remove(&mut self, mut hole: usize, last: usize, last_hash: u32) {
        let mut moved = self.probe(last_hash as usize, last_hash);
        while self.0[moved].entry as usize != last {
            moved = self.probe(moved + 1, last_hash);
        }
        self.0[moved].entry = self.0[hole].entry;
        // A later slot moves back into the hole unless that is before its own place.
        let mut at = self.wrap(hole + 1);
        while self.0[at].hash != 0 {
            if self.wrap(at.wrapping_sub(self.0[at].hash as usize))
                >= self.wrap(at.wrapping_sub(hole))
            {
                (self.0[hole], hole) = (self.0[at], at);
            }
            at = self.wrap(at + 1);
        }
        self.0[hole] = Slot::default();
    }
}

fn hash_of<Q: Hash + ?Sized>(key: &Q) -> u32 {
    // Linear probing needs every bit of the key to reach the low ones.
    let hash = FxBuildHasher
        .hash_one(key)
        .wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (hash >> 32) as u32 | 1 << 31
}

#[derive(Clone, Debug)]
pub struct Map<K, V> {
    entries: Vec<(K, V)>,
    table: Table,
}

impl<K, V> Default for Map<K, V> {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            table: Table::default(),
        }
    }
}

impl<K, V> Map<K, V> {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn reserve(&mut self, more: usize) {
        self.table.hold(self.entries.len() + more);
        self.entries.reserve(more);
    }

    pub fn clear(&mut self) {
        self.entries.clear();
        self.table.0.clear();
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> + Clone {
        self.entries.iter().map(|(key, value)| (key, value))
    }

    pub fn values(&self) -> impl Iterator<Item = &V> + Clone {
        self.entries.iter().map(|entry| &entry.1)
    }

    /// The entries, by ascending key.
    pub fn into_sorted(mut self) -> Vec<(K, V)>
    where
        K: Ord,
    {
        super::sort_by(&mut self.entries, |a, b| a.0.cmp(&b.0));
        self.entries
    }
}

impl<K: Hash + Eq, V> Map<K, V> {
    /// The key's slot and the index of its entry; or else its hash.
    #[inline(never)]
    fn find<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Result<(usize, usize), u32>
    where
        K: Borrow<Q>,
    {
        let hash = hash_of(key);
        let mut at = hash as usize;
        loop {
            at = self.table.probe(at, hash);
            let Some(&Slot { hash: 1.., entry }) = self.table.0.get(at) else {
                return Err(hash);
            };
            let entry = entry as usize;
            if self.entries[entry].0.borrow() == key {
                return Ok((at, entry));
            }
            at += 1;
        }
    }

    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        let Ok((_, entry)) = self.find(key) else {
            return None;
        };
        Some(&self.entries[entry].1)
    }

    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        let (_, entry) = self.find(key).ok()?;
        Some(&mut self.entries.get_mut(entry)?.1)
    }

    pub fn contains_key<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.find(key).is_ok()
    }

    #[inline(never)]
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        match self.find(&key) {
            Ok((_, entry)) => Some(std::mem::replace(&mut self.entries[entry].1, value)),
            Err(hash) => {
                self.add(hash, key, value);
                None
            }
        }
    }

    #[inline(never)]
    fn add(&mut self, hash: u32, key: K, value: V) -> usize {
        self.table.add(hash, self.entries.len());
        self.entries.push((key, value));
        self.entries.len() - 1
    }

    #[inline(never)]
    pub fn remove(&mut self, key: &K) -> Option<V> {
        let (slot, entry) = self.find(key).ok()?;
        self.table.remove(
            slot,
            self.entries.len() - 1,
            hash_of(&self.entries.last()?.0),
        );
        Some(self.entries.swap_remove(entry).1)
    }

    pub fn entry(&mut self, key: K) -> Entry<'_, K, V> {
        Entry { map: self, key }
    }
}

pub struct Entry<'m, K, V> {
    map: &'m mut Map<K, V>,
    key: K,
}

impl<'m, K: Hash + Eq, V> Entry<'m, K, V> {
    pub fn or_insert_with(self, make: impl FnOnce() -> V) -> &'m mut V {
        let entry = match self.map.find(&self.key) {
            Ok((_, entry)) => entry,
            Err(hash) => self.map.add(hash, self.key, make()),
        };
        &mut self.map.entries[entry].1
    }

    pub fn or_insert(self, value: V) -> &'m mut V {
        self.or_insert_with(|| value)
    }

    pub fn or_default(self) -> &'m mut V
    where
        V: Default,
    {
        self.or_insert_with(V::default)
    }
}

impl<K: Hash + Eq, V> std::ops::Index<&K> for Map<K, V> {
    type Output = V;

    fn index(&self, key: &K) -> &V {
        self.get(key).expect("the key is in the map")
    }
}

impl<K: Hash + Eq, V> Extend<(K, V)> for Map<K, V> {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, entries: I) {
        for (key, value) in entries {
            self.insert(key, value);
        }
    }
}

impl<K: Hash + Eq, V> FromIterator<(K, V)> for Map<K, V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut map = Self::default();
        map.extend(entries);
        map
    }
}

impl<K, V> IntoIterator for Map<K, V> {
    type Item = (K, V);
    type IntoIter = std::vec::IntoIter<(K, V)>;

    fn into_iter(self) -> Self::IntoIter {
        self.entries.into_iter()
    }
}

#[derive(Clone, Debug)]
pub struct Set<K>(Map<K, ()>);

impl<K> Default for Set<K> {
    fn default() -> Self {
        Self(Map::default())
    }
}

impl<K: Hash + Eq> Set<K> {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn iter(&self) -> impl Iterator<Item = &K> + Clone {
        self.0.entries.iter().map(|entry| &entry.0)
    }

    pub fn contains<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.0.find(key).is_ok()
    }

    pub fn insert(&mut self, key: K) -> bool {
        self.0.insert(key, ()).is_none()
    }

    pub fn remove(&mut self, key: &K) -> bool {
        self.0.remove(key).is_some()
    }
}

impl<K: Hash + Eq> Extend<K> for Set<K> {
    fn extend<I: IntoIterator<Item = K>>(&mut self, keys: I) {
        for key in keys {
            self.insert(key);
        }
    }
}

impl<K: Hash + Eq> FromIterator<K> for Set<K> {
    fn from_iter<I: IntoIterator<Item = K>>(keys: I) -> Self {
        let mut set = Self::default();
        set.extend(keys);
        set
    }
}

impl<K> IntoIterator for Set<K> {
    type Item = K;
    type IntoIter = std::iter::Map<std::vec::IntoIter<(K, ())>, fn((K, ())) -> K>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter().map(|entry| entry.0)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    /// Three keys share each hash.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
    struct Key(u32);

    impl Hash for Key {
        fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
            (self.0 / 3).hash(state);
        }
    }

    #[test]
    fn it_agrees_with_the_standard_map() {
        let mut rng = fastrand::Rng::with_seed(1);
        for keys in [4, 20, 100, 3000] {
            let mut ours = Map::default();
            let mut theirs = BTreeMap::new();
            for step in 0..20_000 {
                let key = Key(rng.u32(..keys));
                match rng.u32(..5001) {
                    0..1000 => assert_eq!(ours.insert(key, step), theirs.insert(key, step)),
                    1000..2000 => assert_eq!(
                        ours.entry(key).or_insert(step),
                        theirs.entry(key).or_insert(step)
                    ),
                    2000..4000 => assert_eq!(ours.remove(&key), theirs.remove(&key)),
                    4000..5000 => assert_eq!(ours.get(&key), theirs.get(&key)),
                    _ => _ = (ours.clear(), theirs.clear()),
                }
            }
            assert_eq!(ours.into_sorted(), Vec::from_iter(theirs));
        }
    }
}
