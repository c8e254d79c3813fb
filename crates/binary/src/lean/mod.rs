//! Stand-ins for the parts of the standard library that are compiled anew, and at length, for each type or closure.
//!
//! The validator and the optimiser have hundreds of such uses, which were a third of a cold release build of the
//! toolchain. These keep their generic part to a few lines.

mod map;
mod sort;

pub use map::{Entry, Map, Set};
pub use sort::{sort_by, sort_by_key};

/// The items in a vector, for an iterator that cannot tell its length.
pub fn vec_of<T>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut all = Vec::new();
    for item in items {
        all.push(item);
    }
    all
}

/// The same items. Whatever consumes them calls one `next`, instead of getting its own copy of each adapter.
pub fn stepwise<I: Iterator>(items: I) -> impl Iterator<Item = I::Item> {
    struct Stepwise<I>(I);

    impl<I: Iterator> Iterator for Stepwise<I> {
        type Item = I::Item;

        fn next(&mut self) -> Option<I::Item> {
            self.0.next()
        }
    }

    Stepwise(items)
}
