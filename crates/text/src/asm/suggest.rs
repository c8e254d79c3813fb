//! The name that a misspelt word was meant to be.

/// The nearest of `names` in any case, if at most a quarter of `word` must be edited.
pub(super) fn nearest<'n>(word: &str, names: &mut dyn Iterator<Item = &'n str>) -> Option<&'n str> {
    let word = word.to_ascii_lowercase();
    let limit = word.len().div_ceil(4);
    let mut counts = [0u8; 128];
    for byte in word.bytes().filter(u8::is_ascii) {
        counts[usize::from(byte)] = counts[usize::from(byte)].saturating_add(1);
    }
    // Each letter that only one of the two has takes an edit. That rules out most names, in linear time.
    let length = word.chars().count();
    let may_be_near = |name: &&str| {
        let mut left = counts;
        let mut shared = 0;
        for byte in name.bytes() {
            let count = &mut left[usize::from(byte.to_ascii_lowercase() & 127)];
            shared += usize::from(*count > 0);
            *count = count.saturating_sub(1);
        }
        length.max(name.len()) - shared <= limit
    };
    let plausible = names
        .filter(|name| name.len().abs_diff(length) <= limit)
        .filter(may_be_near);
    let (distance, name) = plausible
        .map(|name| {
            (
                strsim::osa_distance(&word, &name.to_ascii_lowercase()),
                name,
            )
        })
        .min()?;
    (distance <= limit).then_some(name)
}

#[cfg(test)]
mod tests {
    use spirula_spec::Op;

    #[test]
    fn no_near_name_is_ruled_out() {
        let mut rng = fastrand::Rng::with_seed(1);
        let names = Vec::from_iter(Op::all().take(80).map(Op::name));
        for _ in 0..200 {
            let mut word = Vec::from_iter(rng.choice(&names).unwrap().to_lowercase().chars());
            for _ in 0..rng.usize(..5) {
                let at = rng.usize(1..word.len());
                match rng.u8(..3) {
                    0 => word.swap(at - 1, at),
                    1 => word.insert(at, rng.lowercase()),
                    _ => word[at] = rng.choice(['e', 'é', '_']).unwrap(),
                }
            }
            let word = String::from_iter(word);
            let best = names
                .iter()
                .map(|&name| (strsim::osa_distance(&word, &name.to_lowercase()), name))
                .min();
            let expected = best
                .filter(|best| best.0 <= word.len().div_ceil(4))
                .map(|best| best.1);
            assert_eq!(
                super::nearest(&word, &mut names.iter().copied()),
                expected,
                "{word}"
            );
        }
    }
}
