//! The name that a misspelt word was meant to be.

/// The nearest of `names` in any case, if at most a quarter of `word` must be edited.
pub(super) fn nearest<'n>(word: &str, names: impl Iterator<Item = &'n str>) -> Option<&'n str> {
    let word = word.to_ascii_lowercase();
    let max_edits = word.len().div_ceil(4);
    let (_, name) = names
        .map(|name| {
            (
                strsim::osa_distance(&word, &name.to_ascii_lowercase()),
                name,
            )
        })
        .filter(|&(edits, _)| edits <= max_edits)
        .min()?;
    Some(name)
}

#[cfg(test)]
mod tests {
    use spirula_spec::Op;

    fn nearest_opcode(word: &str) -> Option<&'static str> {
        super::nearest(word, Op::all().map(Op::name))
    }

    #[test]
    fn only_a_near_name_is_suggested() {
        assert_eq!(nearest_opcode("OpTypeFlaot"), Some("OpTypeFloat"));
        assert_eq!(nearest_opcode("OPTYPEVOID"), Some("OpTypeVoid"));
        assert_eq!(nearest_opcode("OpBrénch"), Some("OpBranch"));
        assert_eq!(nearest_opcode("OpBanana"), None);
    }
}
