//! The way back from an assembled module to its text.

use std::ops::Range;

use rustc_hash::FxHashMap;
use spirula_binary::{Id, Location};

/// Where each instruction and each id of an assembled module stands in the text that it came from.
/// Its methods take that same text.
#[derive(Clone, Debug, Default)]
pub struct SourceMap {
    /// The instructions, in order.
    pub(super) instructions: Vec<InstructionSpan>,
    /// The bytes of each id's first mention, without the `%`.
    pub(super) names: FxHashMap<Id, Range<usize>>,
}

#[derive(Clone, Debug)]
pub(super) struct InstructionSpan {
    /// Where the instruction starts in the module.
    pub first_word: u32,
    /// Where it stands in the text.
    pub bytes: Range<usize>,
}

impl SourceMap {
    /// The line, column and extent of the instruction that holds word `at`.
    pub fn locate(&self, text: &[u8], at: u32) -> Option<Location> {
        let started = self
            .instructions
            .partition_point(|span| span.first_word <= at);
        let span = self.instructions[..started].last()?;
        let mut location = Location::span(text, span.bytes.clone());
        location.word = Some(at);
        Some(location)
    }

    /// Each id with what the text calls it, without the `%`, in no promised order.
    pub fn names<'t>(&self, text: &'t [u8]) -> impl Iterator<Item = (Id, &'t str)> {
        self.names.iter().filter_map(|(&id, bytes)| {
            let name = str::from_utf8(text.get(bytes.clone())?).ok()?;
            Some((id, name))
        })
    }
}
