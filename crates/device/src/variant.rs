//! A pipeline's variants: its shader, lowered again for each [`State`] that it meets.
//!
//! A pipeline keeps a bounded number of them, and when it has no room the one that was used least
//! recently makes way. The cache is never locked while a variant is lowered or compiled, so a slow
//! one does not hold up the threads that use others. Two threads that miss on one state at once
//! both lower it, and the first to finish supplies the variant for both.

use std::hash::Hash;
use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;
use spirula_binary::Result;
use spirula_lanes::State;

use crate::{Bindings, Pipeline, bind};

/// The most variants that a pipeline keeps.
const CAPACITY: usize = 256;

/// The variants of one pipeline.
pub(crate) type Variants = Cache<State, Pipeline>;

/// A map of at most [`CAPACITY`] entries, which threads share.
#[derive(Debug)]
pub(crate) struct Cache<K, V>(Mutex<Entries<K, V>>);

#[derive(Debug)]
struct Entries<K, V> {
    by_key: FxHashMap<K, Entry<V>>,
    /// Counts the uses of all entries.
    clock: u64,
}

#[derive(Debug)]
struct Entry<V> {
    value: Arc<V>,
    last_used: u64,
}

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(Mutex::new(Entries {
            by_key: FxHashMap::default(),
            clock: 0,
        }))
    }
}

impl<K: Eq + Hash, V> Entries<K, V> {
    fn get(&mut self, key: &K) -> Option<Arc<V>> {
        let entry = self.by_key.get_mut(key)?;
        self.clock += 1;
        entry.last_used = self.clock;
        Some(entry.value.clone())
    }

    /// Adds an entry, and returns the one that made way for it.
    fn insert(&mut self, key: K, value: Arc<V>) -> Option<Arc<V>> {
        self.clock += 1;
        let last_used = self.clock;
        self.by_key.insert(key, Entry { value, last_used });
        if self.by_key.len() <= CAPACITY {
            return None;
        }
        let oldest = self.by_key.values().map(|entry| entry.last_used).min()?;
        let mut evicted = self.by_key.extract_if(|_, entry| entry.last_used == oldest);
        evicted.next().map(|(_, entry)| entry.value)
    }
}

impl<K: Eq + Hash, V> Cache<K, V> {
    fn lock(&self) -> MutexGuard<'_, Entries<K, V>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The value for a key, which `make` makes if the cache has none.
    fn get_or_make(&self, key: K, make: impl FnOnce(&K) -> Result<V>) -> Result<Arc<V>> {
        if let Some(known) = self.lock().get(&key) {
            return Ok(known);
        }
        let made = Arc::new(make(&key)?);
        let mut entries = self.lock();
        let (value, unwanted) = match entries.get(&key) {
            Some(known) => (known, Some(made)),
            None => (made.clone(), entries.insert(key, made)),
        };
        // Freeing compiled code takes time too, so it waits until the cache is unlocked.
        drop(entries);
        drop(unwanted);
        Ok(value)
    }

    fn values(&self) -> Vec<Arc<V>> {
        let entries = self.lock();
        let values = entries.by_key.values().map(|entry| entry.value.clone());
        values.collect()
    }
}

/// A pipeline, or one that was made from it.
#[derive(Debug)]
pub struct Variant<'p> {
    original: &'p Pipeline,
    made: Option<Arc<Pipeline>>,
}

impl Deref for Variant<'_> {
    type Target = Pipeline;

    fn deref(&self) -> &Pipeline {
        self.made.as_deref().unwrap_or(self.original)
    }
}

impl Pipeline {
    /// The compute pipeline whose code suits the formats and the samplers in `bindings`. A dispatch
    /// finds it by itself.
    pub fn specialised(&self, bindings: &Bindings) -> Result<Variant<'_>> {
        let state = State {
            bound: bind::bound_kinds(self.resources(), bindings)?,
            ..State::default()
        };
        let suits = state.bound.is_empty() || self.state.as_ref() == Some(&state);
        let made = (!suits).then(|| self.variant(state)).transpose()?;
        Ok(Variant {
            original: self,
            made,
        })
    }

    pub(crate) fn variant(&self, state: State) -> Result<Arc<Self>> {
        self.variants.get_or_make(state, |state| {
            Self::with_state(self.module().clone(), &self.options, Some(state.clone()))
        })
    }

    /// How many variants it holds now.
    pub fn variant_count(&self) -> usize {
        self.variants.lock().by_key.len()
    }

    /// Whether it, or any variant of it, is being compiled in the background.
    pub fn is_compiling(&self) -> bool {
        let native = self.native.as_ref();
        let variants = self.variants.values();
        native.is_some_and(|native| native.is_compiling())
            || variants.iter().any(|variant| variant.is_compiling())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Asks for a key, and says whether its value had to be made.
    fn misses(cache: &Cache<usize, usize>, key: usize) -> bool {
        let mut missed = false;
        let value = cache.get_or_make(key, |&key| {
            missed = true;
            Ok(key)
        });
        assert_eq!(*value.unwrap(), key);
        missed
    }

    #[test]
    fn only_the_least_recently_used_entry_makes_way() {
        let cache = Cache::default();
        assert!((0..CAPACITY).all(|key| misses(&cache, key)));
        assert!(!misses(&cache, 0));
        assert!(misses(&cache, CAPACITY));
        assert_eq!(cache.values().len(), CAPACITY);
        assert!(!misses(&cache, 0));
        assert!((2..=CAPACITY).all(|key| !misses(&cache, key)));
        assert!(misses(&cache, 1));
    }

    #[test]
    fn the_cache_is_unlocked_while_a_value_is_made_and_the_first_to_finish_wins() {
        let cache = Cache::<usize, &str>::default();
        let slow = cache.get_or_make(0, |_| {
            assert!(cache.0.try_lock().is_ok());
            cache.get_or_make(0, |_| Ok("quick"))?;
            Ok("slow")
        });
        assert_eq!(*slow.unwrap(), "quick");
    }
}
