//! Moves scalars whose addresses differ by constants, with whole-vector loads and stores (*windows*) and shuffles.
//!
//! A run is taken in pieces as wide as the processor's vectors. A contiguous piece is one window; an array of structs or a
//! butterfly is a few. No window reaches outside the bytes from the run's lowest scalar to its highest.

use std::collections::BTreeSet;

use spirula_lanes::analysis::Pattern;

use crate::facts::Facts;
use crate::text::{BOOL, Element, Text, Val, WORD};

/// Patterns that spread over more scalars than this are left to gathers.
const SPREAD: i64 = 1 << 24;

pub(super) struct Windows {
    element: Element,
    /// For each access and each lane of a run, its scalar, counted from the one at the first lane's index.
    places: Vec<Vec<i64>>,
    /// The bytes by which those are all displaced.
    displacement: i64,
    /// The lanes in a piece, and the scalars in a window.
    piece: usize,
    len: usize,
    /// For each piece of a run, the first scalar of each window, ascending.
    starts: Vec<Vec<i64>>,
}

impl Windows {
    /// The windows for accesses at these offsets, unless a gather or a scatter is better.
    pub fn new(
        facts: &Facts<'_>,
        pattern: &Pattern,
        scale: u32,
        offsets: &[u32],
        element: Element,
        stores: bool,
    ) -> Option<Self> {
        let size = i64::from(element.bits() / 8);
        let displacement = i64::from(offsets[0]);
        let place = |offset: u32, step: i32| {
            let bytes = i64::from(step) * i64::from(scale) + i64::from(offset) - displacement;
            (bytes % size == 0 && bytes.abs() < SPREAD).then_some(bytes / size)
        };
        let places = offsets
            .iter()
            .map(|&offset| pattern.steps().map(|step| place(offset, step)).collect());
        let places: Vec<Vec<i64>> = places.collect::<Option<_>>()?;
        let all = BTreeSet::from_iter(places.iter().flatten().copied());
        let run = places[0].len();
        let lowest = *all.first()?;
        let highest = *all.last()?;
        if stores && all.len() < run * places.len() {
            return None;
        }
        let piece = run.min(facts.native_lanes());
        let cover = |len: usize| {
            let windows = |first: usize| {
                let wanted =
                    BTreeSet::from_iter(places.iter().flat_map(|it| &it[first..first + piece]));
                let mut starts = Vec::<i64>::new();
                for &place in wanted {
                    if starts
                        .last()
                        .is_none_or(|&start| place >= start + len as i64)
                    {
                        starts.push(place.min(highest + 1 - len as i64));
                    }
                }
                starts
            };
            Vec::from_iter((0..run).step_by(piece).map(windows))
        };
        let mut len = piece.min(1 << (highest - lowest + 1).ilog2());
        // Each window costs a shuffle for each access, so with few scalars in each it is better to take them singly.
        if cover(len)
            .iter()
            .any(|starts| starts.len() > (piece / 2).max(2))
        {
            len = piece.min(1 << places.len().ilog2()).min(len);
            len = if cover(len).iter().all(|starts| starts.len() <= piece) && !stores {
                len
            } else {
                1
            };
        }
        // A window that reached into the next access's scalars would make that wait until this one's store is done.
        let count = |len: usize| cover(len).iter().map(Vec::len).sum::<usize>();
        while len > 2 && count(len / 2) == count(len) {
            len /= 2;
        }
        let starts = cover(len);
        (!stores || len > 1).then_some(Self {
            element,
            places,
            displacement,
            piece,
            len,
            starts,
        })
    }

    fn address(&self, t: &mut Text, run: &Val, start: i64) -> Val {
        t.offset(
            run,
            (start * i64::from(self.element.bits() / 8) + self.displacement) as u64,
        )
    }

    /// `runs` has the address of each run's first index. Returns a vector for each access.
    pub fn load(&self, t: &mut Text, runs: &[Val]) -> Vec<Val> {
        let mut pieces = vec![Vec::new(); self.places.len()];
        for (run, (n, starts)) in runs.iter().flat_map(|run| {
            self.starts
                .iter()
                .enumerate()
                .map(move |piece| (run, piece))
        }) {
            let mut load = |&start: &i64| {
                let pointer = self.address(t, run, start);
                let window = t.load(self.element.vector(self.len), &pointer);
                if self.len == self.piece {
                    window
                } else {
                    t.shuffle(
                        &window,
                        &window,
                        (0..self.piece).map(|lane| lane % self.len),
                    )
                }
            };
            let windows = Vec::from_iter(starts.iter().map(&mut load));
            for (places, pieces) in self.places.iter().zip(&mut pieces) {
                let source = |&place: &i64| {
                    let window = starts
                        .iter()
                        .position(|&start| place < start + self.len as i64)?;
                    Some((window, (place - starts[window]) as usize))
                };
                pieces.push(collect(
                    t,
                    &windows,
                    &Vec::from_iter(places[n * self.piece..][..self.piece].iter().map(source)),
                ));
            }
        }
        pieces.iter().map(|pieces| t.concatenate(pieces)).collect()
    }

    /// With `blend`, what is not to change is written back as it was, so no other thread may have the memory.
    pub fn store(&self, t: &mut Text, runs: &[Val], data: &[Val], mask: Option<&Val>, blend: bool) {
        let pieces = runs.iter().flat_map(|run| {
            self.starts
                .iter()
                .enumerate()
                .map(move |piece| (run, piece))
        });
        // The mask is shuffled at the data's width: LLVM 22 and 23 miscompile some shuffles of bits with zeros.
        let mask = mask.map(|mask| t.cast("sext", mask, self.element));
        for (index, (run, (n, starts))) in pieces.enumerate() {
            let values = Vec::from_iter(
                data.iter()
                    .map(|value| t.slice(value, index * self.piece, self.piece)),
            );
            let lanes = mask
                .as_ref()
                .map(|mask| t.slice(mask, index * self.piece, self.piece));
            for &start in starts {
                let source = |place: i64| {
                    let mut accesses = self.places.iter().enumerate();
                    accesses.find_map(|(access, places)| {
                        Some((
                            access,
                            places[n * self.piece..][..self.piece]
                                .iter()
                                .position(|&it| it == place)?,
                        ))
                    })
                };
                let mut sources = Vec::from_iter((start..start + self.len as i64).map(source));
                let written = match &lanes {
                    Some(lanes) => {
                        let from = sources.iter().map(|it| it.map_or(self.piece, |it| it.1));
                        let moved = t.shuffle(lanes, &lanes.ty.int(0), from);
                        Some(t.compare("slt", &moved, 0))
                    }
                    None => sources
                        .contains(&None)
                        .then(|| Val::ints(BOOL, sources.iter().map(|it| it.is_some().into()))),
                };
                sources.resize(self.piece, None);
                let window = collect(t, &values, &sources);
                let pointer = self.address(t, run, start);
                let window = t.slice(&window, 0, self.len);
                match written {
                    None => t.store(&pointer, &window),
                    Some(written) if blend => t.blend_into(&pointer, &written, &window),
                    Some(written) => {
                        let name = format!("masked.store.{}.p0", window.ty.suffix());
                        t.intrinsic(
                            None,
                            &name,
                            &[&window, &pointer, &WORD.scalar().int(1), &written],
                        );
                    }
                }
            }
        }
    }
}

/// A vector whose lanes come from these: for each lane, which vector and which of its lanes, if it matters.
fn collect(t: &mut Text, vectors: &[Val], sources: &[Option<(usize, usize)>]) -> Val {
    let len = sources.len();
    let used = BTreeSet::from_iter(sources.iter().flatten().map(|source| source.0));
    let first = used.first().copied().unwrap_or(0);
    let lane_in = |vector: usize, lane: usize| {
        sources[lane]
            .filter(|source| source.0 == vector)
            .map(|source| source.1)
    };
    let mut result = t.shuffle(
        &vectors[first],
        &vectors[first],
        (0..len).map(|lane| lane_in(first, lane).unwrap_or(lane)),
    );
    for &vector in used.iter().skip(1) {
        result = t.shuffle(
            &result,
            &vectors[vector],
            (0..len).map(|lane| lane_in(vector, lane).map_or(lane, |it| len + it)),
        );
    }
    result
}
