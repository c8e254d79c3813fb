//! The ids that commands know invocations by: a global id, or in a draw, a vertex or a pixel.

use super::commands::Answer;
use super::session::{Session, Standing};
use crate::names::Invocation;

impl Session<'_> {
    /// The first invocation of a draw that has an id and has not finished, or else the last that has it.
    pub fn find_shaded(&self, id: [u64; 3]) -> Answer<Invocation> {
        let all = Vec::from_iter(
            self.names
                .all_invocations()
                .filter(|&who| self.names.id(who) == Some(id)),
        );
        let found = all
            .iter()
            .find(|&&who| self.standing(who) != Standing::Finished)
            .or(all.last());
        found
            .copied()
            .ok_or_else(|| format!("this draw does not shade {}", self.names.called(id)))
    }
}
