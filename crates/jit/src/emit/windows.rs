//! Moves scalars whose addresses differ by constants, with whole-vector loads and stores
//! (*windows*) and shuffles.
//!
//! A run is taken in *pieces* as wide as the processor's vectors. A contiguous piece is one window;
//! an array of structs, or a butterfly, takes a few. A *place* is a scalar of memory, counted from
//! the one that the run's first lane reaches with the first access.
//!
//! Invariant: no window reaches outside the bytes from a run's lowest scalar to its highest, so a
//! test of those two is a test of every window.

use std::collections::BTreeSet;

use spirula_lanes::analysis::Pattern;

use super::bounds::Direction;
use crate::facts::Facts;
use crate::gangs::native_lanes;
use crate::ir::{BOOL, Element, IrValue, IrWriter};

/// Patterns that spread over more bytes than this are left to gathers.
const MAX_SPREAD: i64 = 1 << 24;

/// What a store does with the scalars of a window that no lane writes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Unwritten {
    /// It masks them out.
    Untouched,
    /// It writes them back as they were. That is quicker, but no other thread may have the memory.
    Rewritten,
}

/// How some accesses with one index move their scalars.
pub(super) struct Windows {
    element: Element,
    /// For each access, the place of each lane of a run.
    places: Vec<Vec<i64>>,
    /// The first access's offset, which places leave out.
    displacement: i64,
    /// The lanes in a piece.
    piece_len: usize,
    /// The scalars in a window.
    window_len: usize,
    /// For each piece of a run, the first place of each of its windows, ascending.
    starts: Vec<Vec<i64>>,
}

/// A lane of one of several vectors.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Source {
    vector: usize,
    lane: usize,
}

impl Windows {
    /// The windows for accesses at these offsets, unless a gather or a scatter is better.
    pub fn new(
        facts: &Facts<'_>,
        pattern: &Pattern,
        scale: u32,
        offsets: &[u32],
        element: Element,
        direction: Direction,
    ) -> Option<Self> {
        let size = element.bytes() as i64;
        let displacement = i64::from(offsets[0]);
        let place = |offset: u32, step: i32| {
            let bytes = i64::from(step) * i64::from(scale) + i64::from(offset) - displacement;
            (bytes % size == 0 && bytes.abs() < MAX_SPREAD).then_some(bytes / size)
        };
        let places_of = |&offset: &u32| pattern.steps().map(|step| place(offset, step)).collect();
        let places: Vec<Vec<i64>> = offsets.iter().map(places_of).collect::<Option<_>>()?;

        let run_len = places[0].len();
        let distinct: BTreeSet<i64> = places.iter().flatten().copied().collect();
        // Where two stores go to one place, only a scatter keeps their order.
        if direction == Direction::Write && distinct.len() < run_len * places.len() {
            return None;
        }
        let covering = Covering {
            places: &places,
            piece_len: run_len.min(native_lanes(facts.level)),
            lowest: *distinct.first()?,
            highest: *distinct.last()?,
        };
        let window_len = covering.best_window_len(direction);
        if direction == Direction::Write && window_len == 1 {
            return None;
        }
        Some(Self {
            element,
            displacement,
            piece_len: covering.piece_len,
            window_len,
            starts: covering.starts(window_len),
            places,
        })
    }

    /// The address of the window that starts at a place of a run.
    fn address(&self, ir: &mut IrWriter, run: &IrValue, start: i64) -> IrValue {
        let bytes = start * self.element.bytes() as i64 + self.displacement;
        ir.offset(run, bytes as u64)
    }

    /// The places of one access in a piece of a run.
    fn places_in(&self, access: usize, piece: usize) -> &[i64] {
        &self.places[access][piece * self.piece_len..][..self.piece_len]
    }

    /// `runs` has the address of each run's first index. Returns a vector for each access.
    pub fn load(&self, ir: &mut IrWriter, runs: &[IrValue]) -> Vec<IrValue> {
        let mut pieces_by_access = vec![Vec::new(); self.places.len()];
        for run in runs {
            for (piece, starts) in self.starts.iter().enumerate() {
                let windows: Vec<IrValue> = starts
                    .iter()
                    .map(|&start| self.load_window(ir, run, start))
                    .collect();
                let source = |&place: &i64| {
                    let window = starts
                        .iter()
                        .position(|&start| place < start + self.window_len as i64)?;
                    Some(Source {
                        vector: window,
                        lane: (place - starts[window]) as usize,
                    })
                };
                for (access, pieces) in pieces_by_access.iter_mut().enumerate() {
                    let sources: Vec<_> =
                        self.places_in(access, piece).iter().map(source).collect();
                    pieces.push(assemble(ir, &windows, &sources));
                }
            }
        }
        pieces_by_access
            .iter()
            .map(|pieces| ir.concatenate(pieces))
            .collect()
    }

    /// Loads a window, and repeats it to the length of a piece, since a shuffle needs one length.
    fn load_window(&self, ir: &mut IrWriter, run: &IrValue, start: i64) -> IrValue {
        let pointer = self.address(ir, run, start);
        let window = ir.load(self.element.vector(self.window_len), &pointer);
        if self.window_len == self.piece_len {
            return window;
        }
        let repeated = (0..self.piece_len).map(|lane| lane % self.window_len);
        ir.shuffle(&window, &window, repeated)
    }

    /// Writes a vector of `data` for each access, for the lanes in `mask` or else for all.
    pub fn store(
        &self,
        ir: &mut IrWriter,
        runs: &[IrValue],
        data: &[IrValue],
        mask: Option<&IrValue>,
        unwritten: Unwritten,
    ) {
        // The mask is shuffled at the data's width: LLVM 22 and 23 miscompile some shuffles of bits
        // with zeros.
        let mask = mask.map(|mask| ir.sext(mask, self.element));
        let mut first_lane = 0;
        for run in runs {
            for (piece, starts) in self.starts.iter().enumerate() {
                let mut slice = |vector: &IrValue| ir.slice(vector, first_lane, self.piece_len);
                let values: Vec<IrValue> = data.iter().map(&mut slice).collect();
                let mask = mask.as_ref().map(slice);
                for &start in starts {
                    let mut sources: Vec<Option<Source>> = (start..start + self.window_len as i64)
                        .map(|place| self.writer_of(piece, place))
                        .collect();
                    let written = self.written_scalars(ir, &sources, mask.as_ref());
                    sources.resize(self.piece_len, None);
                    let window = assemble(ir, &values, &sources);
                    let pointer = self.address(ir, run, start);
                    let window = ir.slice(&window, 0, self.window_len);
                    match (written, unwritten) {
                        (None, _) => ir.store(&pointer, &window),
                        (Some(written), Unwritten::Rewritten) => {
                            ir.store_blended(&pointer, &written, &window)
                        }
                        (Some(written), Unwritten::Untouched) => {
                            ir.store_masked(&pointer, &written, &window)
                        }
                    }
                }
                first_lane += self.piece_len;
            }
        }
    }

    /// The access, and the lane of a piece, that write a place.
    fn writer_of(&self, piece: usize, place: i64) -> Option<Source> {
        (0..self.places.len()).find_map(|access| {
            let lane = self
                .places_in(access, piece)
                .iter()
                .position(|&own| own == place)?;
            Some(Source {
                vector: access,
                lane,
            })
        })
    }

    /// The mask of a window's scalars that have a writer in the piece's `mask`, or `None` for all.
    fn written_scalars(
        &self,
        ir: &mut IrWriter,
        writers: &[Option<Source>],
        mask: Option<&IrValue>,
    ) -> Option<IrValue> {
        let Some(mask) = mask else {
            let has_writer = writers.iter().map(|writer| writer.is_some().into());
            return writers
                .contains(&None)
                .then(|| IrValue::ints(BOOL, has_writer));
        };
        let first_zero = self.piece_len;
        let lanes = writers
            .iter()
            .map(|writer| writer.map_or(first_zero, |source| source.lane));
        let moved = ir.shuffle(mask, &mask.ty.int(0), lanes);
        Some(ir.compare("slt", &moved, 0))
    }
}

/// The problem of covering the places of each piece with windows.
struct Covering<'p> {
    places: &'p [Vec<i64>],
    piece_len: usize,
    lowest: i64,
    highest: i64,
}

impl Covering<'_> {
    /// For each piece, the starts of the fewest windows of `window_len` that have all its places.
    fn starts(&self, window_len: usize) -> Vec<Vec<i64>> {
        let window_len = window_len as i64;
        let cover = |first_lane: usize| {
            let lanes = first_lane..first_lane + self.piece_len;
            let wanted: BTreeSet<i64> = self
                .places
                .iter()
                .flat_map(|places| &places[lanes.clone()])
                .copied()
                .collect();
            let mut starts = Vec::<i64>::new();
            for place in wanted {
                if starts
                    .last()
                    .is_none_or(|&start| place >= start + window_len)
                {
                    starts.push(place.min(self.highest + 1 - window_len));
                }
            }
            starts
        };
        (0..self.places[0].len())
            .step_by(self.piece_len)
            .map(cover)
            .collect()
    }

    /// A power of two.
    fn best_window_len(&self, direction: Direction) -> usize {
        let most_in_piece = |len: usize| self.starts(len).iter().map(Vec::len).max().unwrap_or(0);
        let total = |len: usize| self.starts(len).iter().map(Vec::len).sum::<usize>();
        let span = self.highest - self.lowest + 1;
        let mut len = self.piece_len.min(1 << span.ilog2());
        // Each window costs a shuffle for each access. So if the scalars are sparse, it is better
        // to load each lane's own together, or else to take them singly.
        if most_in_piece(len) > (self.piece_len / 2).max(2) {
            len = len.min(1 << self.places.len().ilog2());
            if direction == Direction::Write || most_in_piece(len) > self.piece_len {
                len = 1;
            }
        }
        // A window that is longer than it need be may reach the next access's scalars, which would
        // then wait until this one's store is done.
        while len > 2 && total(len / 2) == total(len) {
            len /= 2;
        }
        len
    }
}

/// A vector whose lanes come from `sources`. A lane with none may have any value.
fn assemble(ir: &mut IrWriter, vectors: &[IrValue], sources: &[Option<Source>]) -> IrValue {
    let len = sources.len();
    let mut used: BTreeSet<usize> = sources
        .iter()
        .flatten()
        .map(|source| source.vector)
        .collect();
    let lane_from = |vector: usize, lane: usize| {
        let source = sources[lane].filter(|source| source.vector == vector)?;
        Some(source.lane)
    };
    let first = used.pop_first().unwrap_or(0);
    let lanes = (0..len).map(|lane| lane_from(first, lane).unwrap_or(lane));
    let mut result = ir.shuffle(&vectors[first], &vectors[first], lanes);
    for vector in used {
        let lanes =
            (0..len).map(|lane| lane_from(vector, lane).map_or(lane, |source| len + source));
        result = ir.shuffle(&result, &vectors[vector], lanes);
    }
    result
}
