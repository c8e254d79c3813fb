//! A stable sort, of which only the comparison is compiled for each type and key.

use std::cmp::Ordering;

/// Sorts `items` by `key`. Equal ones keep their order.
pub fn sort_by_key<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    sort_by(items, |a, b| key(a).cmp(&key(b)));
}

/// Sorts `items` as `compare` says. Equal ones keep their order.
pub fn sort_by<T>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering) {
    for (index, &other) in swaps(items.len(), &|a, b| compare(&items[a], &items[b]))
        .iter()
        .enumerate()
    {
        items.swap(index, other);
    }
}

/// For each index in turn, the one to swap it with.
fn swaps(len: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut order = Vec::from_iter(0..len);
    order.sort_by(|&a, &b| compare(a, b));
    let mut place_of = Vec::from_iter(0..len);
    let mut item_at = Vec::from_iter(0..len);
    for (index, wanted) in order.iter_mut().enumerate() {
        let from = place_of[*wanted];
        let displaced = item_at[index];
        (place_of[displaced], item_at[from], *wanted) = (from, displaced, from);
    }
    order
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_sorts_as_the_standard_stable_sort_does() {
        let mut rng = fastrand::Rng::with_seed(1);
        for len in 0..100 {
            let mut ours = Vec::from_iter((0..len).map(|index| (rng.u8(..20), index)));
            let mut theirs = ours.clone();
            super::sort_by_key(&mut ours, |item| item.0);
            theirs.sort_by_key(|item| item.0);
            assert_eq!(ours, theirs);
        }
    }
}
