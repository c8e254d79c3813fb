//! The way back from an assembled module to its text.

use std::ops::Range;

use rustc_hash::FxHashMap;
use spirula_binary::{Id, Location};

/// Where each instruction and each id of an assembled module stands in the text that it came from. Its methods take
/// that same text.
#[derive(Clone, Debug, Default)]
pub struct SourceMap {
    /// Each instruction's first word and its bytes, in order.
    pub(super) instructions: Vec<(u32, Range<usize>)>,
    /// The bytes of each id's first mention, without the `%`.
    pub(super) names: FxHashMap<Id, Range<usize>>,
}

impl SourceMap {
    /// The line, column and extent of the instruction that holds word `at`.
    pub fn locate(&self, text: &[u8], at: u32) -> Option<Location> {
        let index = self
            .instructions
            .partition_point(|row| row.0 <= at)
            .checked_sub(1)?;
        let mut location = Location::span(text, self.instructions[index].1.clone());
        location.word = Some(at);
        Some(location)
    }

    /// Each id, with what the text calls it, without the `%`.
    pub fn names<'t>(&self, text: &'t [u8]) -> impl Iterator<Item = (Id, &'t str)> {
        self.names
            .iter()
            .filter_map(|(&id, span)| Some((id, str::from_utf8(text.get(span.clone())?).ok()?)))
    }
}
