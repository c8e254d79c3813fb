//! A value for each invocation of a workgroup, kept once for each run of neighbours that agree. Nearly always all do.

use std::ops::Range;

pub(super) struct Cohorts<T> {
    /// Each run's first invocation, from 0, and its value.
    runs: Vec<(u32, T)>,
    end: u32,
}

impl<T: Clone + Default + PartialEq> Cohorts<T> {
    pub fn new(invocations: u32) -> Self {
        Self {
            runs: vec![(0, T::default())],
            end: invocations,
        }
    }

    pub fn all(&self) -> Range<u32> {
        0..self.end
    }

    pub fn reset(&mut self) {
        self.runs.truncate(1);
        self.runs[0].1 = T::default();
    }

    fn find(&self, invocation: u32) -> usize {
        self.runs.partition_point(|run| run.0 <= invocation) - 1
    }

    pub fn get(&self, invocation: u32) -> &T {
        &self.runs[self.find(invocation)].1
    }

    /// The value, if all have the same.
    pub fn common(&self) -> Option<&T> {
        if let [(_, only)] = &self.runs[..] {
            Some(only)
        } else {
            None
        }
    }

    /// The runs, as far as they are among `invocations`.
    pub fn iter(&self, invocations: Range<u32>) -> impl Iterator<Item = (Range<u32>, &T)> {
        (self.find(invocations.start)..=self.find(invocations.end - 1)).map(move |n| {
            let end = self.runs.get(n + 1).map_or(self.end, |next| next.0);
            (
                self.runs[n].0.max(invocations.start)..end.min(invocations.end),
                &self.runs[n].1,
            )
        })
    }

    /// Makes a run start at `invocation`, and returns its index.
    fn split(&mut self, invocation: u32) -> usize {
        let n = self.find(invocation);
        if invocation == self.end || self.runs[n].0 == invocation {
            return n + usize::from(invocation == self.end);
        }
        self.runs
            .insert(n + 1, (invocation, self.runs[n].1.clone()));
        n + 1
    }

    pub fn update(&mut self, invocations: Range<u32>, mut change: impl FnMut(&mut T)) {
        let first = self.split(invocations.start);
        let end = self.split(invocations.end);
        self.runs[first..end]
            .iter_mut()
            .for_each(|run| change(&mut run.1));
        // Only these and their two neighbours can have come to agree.
        let mut kept = first.saturating_sub(1);
        let end = self.runs.len().min(end + 1);
        for n in kept + 1..end {
            if self.runs[n].1 != self.runs[kept].1 {
                kept += 1;
                self.runs.swap(kept, n);
            }
        }
        self.runs.drain(kept + 1..end);
    }
}
