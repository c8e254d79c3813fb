//! Rasterises a batch's primitives and shades their fragments, tile by tile.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use spirula_lanes::Fixture;
use spirula_raster::{Batch, Bins, Fragments, Primitive, Rasterizer, Roster, Span};
use spirula_runtime::{Launch, Memory, Scheduler};

use super::{CHECKED_SPANS, Runner, Stopped, dispatch, lists};
use crate::bind::Bindings;
use crate::native::Native;
use crate::{Pipeline, work};

/// The primitives that a thread sorts at a time.
const SHARE: usize = 2048;
/// A thread shades what it has rasterised once it has this many masks, while they are still in its cache.
const WAITING_MASKS: usize = 512;
/// The pixels, times the statements of their program, that are worth waking another thread for.
const WORTH_A_THREAD: u64 = 1 << 20;

pub(super) struct Tiles<'a, 'm> {
    stage: &'a Pipeline,
    rasterizer: &'a Rasterizer<'a>,
    bindings: &'a Bindings<'a>,
    fixtures: &'a (dyn Fn(Fixture) -> Memory<'m> + Sync),
    bins: Vec<Bins>,
    threads: usize,
}

/// Runs `each` on up to `threads` threads, giving all of them one stream of the numbers below `count`.
fn share_out(count: usize, threads: usize, each: impl Fn(&mut dyn Iterator<Item = usize>) + Sync) {
    let next = AtomicUsize::new(0);
    let numbers = || {
        std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&it| it < count)
    };
    work::on_threads(
        work::threads(count as u64, threads),
        || each(&mut numbers()),
    );
}

impl<'a, 'm: 'a> Tiles<'a, 'm> {
    pub fn new(
        stage: &'a Pipeline,
        rasterizer: &'a Rasterizer<'a>,
        bindings: &'a Bindings<'a>,
        fixtures: &'a (dyn Fn(Fixture) -> Memory<'m> + Sync),
        vertices: &[f32],
        batch: &Batch,
        threads: usize,
    ) -> Self {
        let shares = Vec::from_iter(
            batch
                .primitives
                .chunks(SHARE)
                .map(|primitives| (primitives, OnceLock::new())),
        );
        share_out(shares.len(), threads, |numbers| {
            numbers.for_each(|n| _ = shares[n].1.set(rasterizer.bin(vertices, shares[n].0)));
        });
        let bins = shares
            .into_iter()
            .filter_map(|share| share.1.into_inner())
            .collect();
        Self {
            stage,
            rasterizer,
            bindings,
            fixtures,
            bins,
            threads,
        }
    }

    fn launch<'l>(&'l self, spans: usize, lists: [(Fixture, Memory<'l>); 3]) -> Launch<'l> {
        let own = |fixture| {
            lists
                .iter()
                .find(|list| list.0 == fixture)
                .map(|list| list.1)
        };
        self.bindings.launch([spans as u32, 1, 1], |fixture| {
            own(fixture).unwrap_or_else(|| (self.fixtures)(fixture))
        })
    }

    /// Gives `run` all the fragments as one dispatch, or as a few.
    pub fn run_in_order(&self, run: Runner<'_>) -> Result<(), Stopped> {
        let mut shade = |fragments: &mut Fragments, least: usize| {
            if fragments.spans.len() >= least {
                let lists =
                    lists(fragments).map(|(fixture, bytes)| (fixture, Memory::read_only(bytes)));
                let mut launch = self.launch(fragments.spans.len(), lists);
                launch.roster = Some(Roster::Fragments(fragments));
                dispatch(self.stage, &launch, run)?;
                fragments.clear();
            }
            Ok(())
        };
        let mut fragments = self.rasterizer.fragments();
        for tile in self.rasterizer.tiles(&self.bins) {
            self.rasterizer
                .rasterize(&self.bins, tile, &mut fragments, |fragments| {
                    shade(fragments, CHECKED_SPANS)
                })?;
        }
        shade(&mut fragments, 1)
    }

    /// Shades the tiles on all threads.
    pub fn run(&self) -> Result<(), Stopped> {
        let tiles = self.rasterizer.tiles(&self.bins);
        let stopped = OnceLock::new();
        let worth = Rasterizer::pixels(&self.bins) * self.stage.program().code().len() as u64
            / WORTH_A_THREAD
            + 1;
        let threads = work::threads(worth, self.threads) as usize;
        share_out(tiles.len(), threads, |numbers| {
            _ = self
                .work(numbers.map(|n| tiles[n]))
                .map_err(|it| stopped.set(it))
        });
        stopped.into_inner().map_or(Ok(()), Err)
    }

    /// One thread's part. Its lists are copied to memory of a fixed size, so that one launch serves throughout.
    fn work(&self, mut tiles: impl Iterator<Item = [u32; 2]>) -> Result<(), Stopped> {
        let Some(first) = tiles.next() else {
            return Ok(());
        };
        let most = WAITING_MASKS + self.rasterizer.most_for_triangle();
        let mut storage = [
            most * size_of::<Span>(),
            most * size_of::<u16>(),
            WAITING_MASKS * size_of::<Primitive>(),
        ]
        .map(|it| vec![0; it]);
        let memories = storage.each_mut().map(|bytes| Memory::new(bytes));
        let mut fragments = self.rasterizer.fragments();
        let launch = self.launch(
            most,
            std::array::from_fn(|n| (lists(&fragments)[n].0, memories[n])),
        );
        let native = self.stage.native.as_ref();
        let code = self.stage.code();
        let mut interpreter = Scheduler::new(spirula_vm::Worker::new(code, &launch));
        let mut compiled = None;
        let mut shade = |fragments: &mut Fragments, least: usize| {
            if fragments.masks.len() < least {
                return Ok(());
            }
            memories
                .iter()
                .zip(lists(fragments))
                .for_each(|(memory, list)| memory.overwrite(list.1));
            match &mut compiled {
                Some(scheduler) => {
                    _ = Scheduler::run(
                        scheduler,
                        &mut std::iter::once(0..fragments.spans.len() as u64),
                        &mut (),
                    )
                }
                None => {
                    // The VM shades several blocks at once, so those must not overlap.
                    let start = Instant::now();
                    interpreter.run(
                        &mut fragments.apart(code.workgroups_per_batch() as usize),
                        &mut (),
                    );
                    native.inspect(|native| native.note_work(start.elapsed(), Duration::ZERO));
                    compiled = native
                        .and_then(Native::code)
                        .map(|code| Scheduler::new(spirula_jit::Worker::new(code, &launch)));
                }
            }
            fragments.clear();
            fragments.joins_blocks = compiled.is_some();
            if launch.is_cancelled() {
                Err(Stopped)
            } else {
                Ok(())
            }
        };
        // With nothing to shade yet, this only picks the engine.
        shade(&mut fragments, 0)?;
        for tile in [first].into_iter().chain(tiles) {
            self.rasterizer
                .rasterize(&self.bins, tile, &mut fragments, |fragments| {
                    shade(fragments, WAITING_MASKS)
                })?;
        }
        shade(&mut fragments, 1)
    }
}
