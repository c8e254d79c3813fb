//! A table for large values that few ids have. An id without one costs a word, not the size of a value.

use std::num::NonZeroU32;

use spirula_binary::{Id, IdMap};

#[derive(Clone, Debug)]
pub(crate) struct FewIdMap<T> {
    /// Each one above its index in `values`.
    places: IdMap<NonZeroU32>,
    values: Vec<T>,
}

impl<T> Default for FewIdMap<T> {
    fn default() -> Self {
        Self {
            places: IdMap::default(),
            values: Vec::new(),
        }
    }
}

impl<T> FewIdMap<T> {
    #[inline]
    pub fn get(&self, id: Id) -> Option<&T> {
        self.values.get(self.places.get(id)?.get() as usize - 1)
    }

    #[inline]
    pub fn get_mut(&mut self, id: Id) -> Option<&mut T> {
        self.values.get_mut(self.places.get(id)?.get() as usize - 1)
    }

    pub fn get_or_insert_with(&mut self, id: Id, make: impl FnOnce() -> T) -> &mut T {
        let place = *self.places.get_or_insert_with(id, || {
            self.values.push(make());
            NonZeroU32::MIN.saturating_add(self.values.len() as u32 - 1)
        });
        &mut self.values[place.get() as usize - 1]
    }
}
