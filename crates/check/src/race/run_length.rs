//! An array that is run-length encoded: it keeps one value for each run of neighbours that agree.
//!
//! It holds the state of each invocation of a workgroup. Nearly always they all agree, so that a
//! barrier costs the same for a thousand invocations as for one.

use std::ops::Range;

pub(super) struct RunLengthArray<T> {
    /// In ascending order, from index 0. No two neighbours have equal values.
    runs: Vec<Run<T>>,
    len: u32,
}

struct Run<T> {
    start: u32,
    value: T,
}

impl<T: Clone + Default + PartialEq> RunLengthArray<T> {
    /// An array of `len` default values.
    pub fn new(len: u32) -> Self {
        let run = Run {
            start: 0,
            value: T::default(),
        };
        Self {
            runs: vec![run],
            len,
        }
    }

    /// Gives every element the default value again.
    pub fn reset(&mut self) {
        self.runs.truncate(1);
        self.runs[0].value = T::default();
    }

    /// The position in `runs` of the run that holds an element.
    fn run_at(&self, index: u32) -> usize {
        self.runs.partition_point(|run| run.start <= index) - 1
    }

    pub fn get(&self, index: u32) -> &T {
        &self.runs[self.run_at(index)].value
    }

    /// The value, if all elements have the same.
    pub fn common(&self) -> Option<&T> {
        match &self.runs[..] {
            [only] => Some(&only.value),
            _ => None,
        }
    }

    /// The indices and the value of each run, as far as it lies in `range`, which is not empty.
    pub fn runs(&self, range: Range<u32>) -> impl Iterator<Item = (Range<u32>, &T)> {
        let positions = self.run_at(range.start)..=self.run_at(range.end - 1);
        positions.map(move |position| {
            let run = &self.runs[position];
            let next = self.runs.get(position + 1);
            let end = next.map_or(self.len, |next| next.start);
            (run.start.max(range.start)..end.min(range.end), &run.value)
        })
    }

    /// Changes the elements in `range`, by one call of `change` for each run.
    pub fn update(&mut self, range: Range<u32>, mut change: impl FnMut(&mut T)) {
        let first = self.split_at(range.start);
        let end = self.split_at(range.end);
        for run in &mut self.runs[first..end] {
            change(&mut run.value);
        }
        // Only these runs and their two neighbours can have come to agree.
        self.merge(first.saturating_sub(1)..self.runs.len().min(end + 1));
    }

    /// Makes a run start at `index`, and returns its position.
    fn split_at(&mut self, index: u32) -> usize {
        if index == self.len {
            return self.runs.len();
        }
        let position = self.run_at(index);
        if self.runs[position].start == index {
            return position;
        }
        let second_half = Run {
            start: index,
            value: self.runs[position].value.clone(),
        };
        self.runs.insert(position + 1, second_half);
        position + 1
    }

    /// Merges the neighbours that agree, among the runs at `positions`.
    fn merge(&mut self, positions: Range<usize>) {
        let mut last_kept = positions.start;
        for position in positions.start + 1..positions.end {
            if self.runs[position].value != self.runs[last_kept].value {
                last_kept += 1;
                self.runs.swap(last_kept, position);
            }
        }
        self.runs.drain(last_kept + 1..positions.end);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_agree_with_a_plain_array() {
        let mut rng = fastrand::Rng::with_seed(1);
        for len in 1..40 {
            let mut encoded = RunLengthArray::<u8>::new(len);
            let mut plain = vec![0; len as usize];
            for _ in 0..50 {
                let start = rng.u32(..len);
                let end = rng.u32(start..len) + 1;
                let value = rng.u8(..3);
                encoded.update(start..end, |old| *old = value);
                plain[start as usize..end as usize].fill(value);

                let runs = encoded.runs(0..len);
                let runs: Vec<Vec<u8>> = runs.map(|(run, &value)| vec![value; run.len()]).collect();
                assert!(runs.iter().eq(plain.chunk_by(|a, b| a == b)));
            }
        }
    }
}
