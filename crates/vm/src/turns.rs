//! How one thread takes its workgroups, on any engine.
//!
//! A loop that may be waiting gives up its turn at each iteration, and if that goes on for long, another workgroup starts
//! beside it.

use std::ops::{ControlFlow, Range};

use crate::{Flow, Launch};

/// The turns that are taken with no workgroup ending, before another starts.
const PATIENCE: usize = 256;
/// With more workgroups than this under way a whole round counts as one turn, so that a loop that is only long, and not
/// waiting, does not start them all.
const EAGER: usize = 64;

/// An engine, on one thread.
pub trait Turns {
    /// A workgroup that is under way, or several that are packed together.
    type Group;

    /// Starts the workgroups with these indices.
    fn start(&mut self, workgroups: Range<u64>) -> Self::Group;

    /// Runs until they have ended, which it returns, or until some are waiting. A break stops the dispatch.
    fn advance(&mut self, group: &mut Self::Group) -> ControlFlow<(), bool>;

    /// Takes back a group that has ended.
    fn end(&mut self, group: Self::Group);
}

/// Cuts shares of workgroups into groups of at most `size`, until the dispatch is cancelled.
pub fn groups_of<'a>(
    shares: &'a mut dyn Iterator<Item = Range<u64>>,
    size: usize,
    launch: &'a Launch<'_>,
) -> impl Iterator<Item = Range<u64>> {
    let cut = move |share: Range<u64>| {
        share
            .clone()
            .step_by(size)
            .map(move |it| it..share.end.min(it + size as u64))
    };
    shares.flat_map(cut).take_while(|_| !launch.is_cancelled())
}

/// Runs each of `groups`, and takes the next only when it needs more.
pub fn take_turns(
    engine: &mut impl Turns,
    mut groups: impl Iterator<Item = Range<u64>>,
    launch: &Launch<'_>,
) -> Flow {
    let mut running = Vec::new();
    let mut turns = 0;
    while !launch.is_cancelled() {
        if running.is_empty() || turns >= PATIENCE {
            match groups.next() {
                Some(workgroups) => running.push(engine.start(workgroups)),
                None if running.is_empty() => break,
                None => std::thread::yield_now(),
            }
            turns = 0;
        }
        // The oldest has as many turns as the rest together, so that if all wait for ever it meets its step limit.
        let count = running.len();
        turns += if count <= EAGER { count } else { 1 };
        for index in std::iter::repeat_n(0, count - 1).chain(0..count) {
            if let Some(group) = running.get_mut(index)
                && engine.advance(group)?
            {
                engine.end(running.remove(index));
                turns = 0;
            }
        }
    }
    if launch.is_cancelled() {
        Flow::Break(())
    } else {
        Flow::Continue(())
    }
}
