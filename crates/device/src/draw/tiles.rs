//! Rasterises a batch's primitives and shades their fragments, tile by tile.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use spirula_lanes::HostData;
use spirula_raster::{Batch, Bins, Fragments, LaneMap, Primitive, Rasterizer, Span};
use spirula_runtime::{Launch, Memory, Scheduler};

use super::{FragmentStage, Runner, Stopped, run_dispatch};
use crate::{Pipeline, work};

/// The primitives that a thread sorts into bins at a time.
const PRIMITIVES_PER_SHARE: usize = 2048;
/// A thread shades what it has rasterised once it has this many masks, while they are still in its
/// cache.
const WAITING_MASKS: usize = 512;
/// The most spans in one dispatch that is run in order. The checker misses a race between two such
/// dispatches.
const SPANS_IN_ORDER: usize = 1 << 20;
/// The pixels, times the statements of their program, that are worth waking another thread for.
const WORK_PER_THREAD: u64 = 1 << 20;

/// A batch whose primitives have been sorted into bins.
pub(super) struct Tiles<'a> {
    stage: &'a FragmentStage<'a>,
    /// The words of the shaded vertices.
    vertices: &'a [f32],
    /// Those of each share of the primitives, in order.
    bins: Vec<Bins>,
}

/// The lists of [`Fragments`], as a fragment program reads them.
#[derive(Clone, Copy)]
struct Lists<'a> {
    spans: Memory<'a>,
    masks: Memory<'a>,
    primitives: Memory<'a>,
}

impl<'a> Lists<'a> {
    fn of(fragments: &'a Fragments) -> Self {
        Self {
            spans: Memory::read_only(bytemuck::cast_slice(&fragments.spans)),
            masks: Memory::read_only(bytemuck::cast_slice(&fragments.masks)),
            primitives: Memory::read_only(bytemuck::cast_slice(&fragments.primitives)),
        }
    }

    fn overwrite(self, fragments: &Fragments) {
        self.spans.overwrite(bytemuck::cast_slice(&fragments.spans));
        self.masks.overwrite(bytemuck::cast_slice(&fragments.masks));
        self.primitives
            .overwrite(bytemuck::cast_slice(&fragments.primitives));
    }
}

/// Runs `each` on up to `threads` threads, which take the numbers below `count` from one queue.
fn share_out(count: usize, threads: usize, each: impl Fn(&mut dyn Iterator<Item = usize>) + Sync) {
    let next = AtomicUsize::new(0);
    work::on_threads(work::threads(count as u64, threads), || {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        each(&mut numbers.take_while(|&number| number < count));
    });
}

impl<'a> Tiles<'a> {
    pub fn new(stage: &'a FragmentStage<'a>, batch: &Batch, vertices: &'a [f32]) -> Self {
        let shares: Vec<_> = batch.primitives.chunks(PRIMITIVES_PER_SHARE).collect();
        let bins: Vec<OnceLock<Bins>> = shares.iter().map(|_| OnceLock::new()).collect();
        share_out(shares.len(), stage.plan.draw.dispatch.threads, |numbers| {
            for share in numbers {
                bins[share].get_or_init(|| stage.rasterizer.bin(vertices, shares[share]));
            }
        });
        Self {
            stage,
            vertices,
            bins: bins.into_iter().filter_map(OnceLock::into_inner).collect(),
        }
    }

    /// A dispatch with a workgroup for each of so many spans.
    fn launch<'l>(&'l self, spans: usize, lists: Lists<'l>) -> Launch<'l> {
        let stage = self.stage;
        stage
            .snapshot
            .launch([spans as u32, 1, 1], |data| match data {
                HostData::Work => lists.spans,
                HostData::Masks => lists.masks,
                HostData::Primitives => lists.primitives,
                HostData::Vertices => Memory::read_only(bytemuck::cast_slice(self.vertices)),
                HostData::Counter => stage.counter,
                _ => stage.plan.host_data(data),
            })
    }

    /// Gives `runner` all the fragments as one dispatch, or as a few.
    pub fn shade_in_order(&self, runner: Runner<'_>) -> Result<(), Stopped> {
        let mut shade_at_least = |fragments: &mut Fragments, spans: usize| {
            if fragments.spans.len() >= spans {
                let mut launch = self.launch(fragments.spans.len(), Lists::of(fragments));
                launch.lane_map = Some(LaneMap::Fragments(fragments));
                run_dispatch(self.stage.pipeline, &launch, runner)?;
                fragments.clear();
            }
            Ok(())
        };
        let rasterizer = &self.stage.rasterizer;
        let mut fragments = rasterizer.fragments();
        for tile in rasterizer.tiles(&self.bins) {
            rasterizer.rasterize(&self.bins, tile, &mut fragments, |fragments| {
                shade_at_least(fragments, SPANS_IN_ORDER)
            })?;
        }
        shade_at_least(&mut fragments, 1)
    }

    /// Shades the tiles on as many threads as the work is worth.
    pub fn shade_on_threads(&self) -> Result<(), Stopped> {
        let tiles = self.stage.rasterizer.tiles(&self.bins);
        let statements = self.stage.pipeline.program().code().len() as u64;
        let worthwhile = Rasterizer::pixels(&self.bins) * statements / WORK_PER_THREAD + 1;
        let threads = work::threads(worthwhile, self.stage.plan.draw.dispatch.threads);
        let has_stopped = AtomicBool::new(false);
        share_out(tiles.len(), threads as usize, |numbers| {
            if self
                .shade_tiles(numbers.map(|number| tiles[number]))
                .is_err()
            {
                has_stopped.store(true, Ordering::Relaxed);
            }
        });
        if has_stopped.into_inner() {
            return Err(Stopped);
        }
        Ok(())
    }

    /// One thread's part. Its lists are copied to memory of a fixed size, so that one launch serves
    /// throughout.
    fn shade_tiles(&self, tiles: impl Iterator<Item = [u32; 2]>) -> Result<(), Stopped> {
        let mut tiles = tiles.peekable();
        if tiles.peek().is_none() {
            return Ok(());
        }
        let rasterizer = &self.stage.rasterizer;
        let most_masks = WAITING_MASKS + rasterizer.most_for_triangle();
        let mut spans = vec![0; most_masks * size_of::<Span>()];
        let mut masks = vec![0; most_masks * size_of::<u16>()];
        let mut primitives = vec![0; WAITING_MASKS * size_of::<Primitive>()];
        let lists = Lists {
            spans: Memory::new(&mut spans),
            masks: Memory::new(&mut masks),
            primitives: Memory::new(&mut primitives),
        };
        let launch = self.launch(most_masks, lists);
        let mut shader = FragmentShader::new(self.stage.pipeline, &launch, lists);
        let mut fragments = rasterizer.fragments();
        fragments.joins_blocks = shader.is_compiled();
        for tile in tiles {
            rasterizer.rasterize(&self.bins, tile, &mut fragments, |fragments| {
                if fragments.masks.len() < WAITING_MASKS {
                    return Ok(());
                }
                shader.shade(fragments)
            })?;
        }
        shader.shade(&mut fragments)
    }
}

/// One thread's engine for a fragment program: the VM, until there is native code.
struct FragmentShader<'a> {
    pipeline: &'a Pipeline,
    launch: &'a Launch<'a>,
    /// The memory from which the launch reads its lists.
    lists: Lists<'a>,
    engine: FragmentEngine<'a>,
}

enum FragmentEngine<'a> {
    Vm(Scheduler<spirula_vm::Worker<'a>>),
    Jit(Scheduler<spirula_jit::Worker<'a>>),
}

impl<'a> FragmentEngine<'a> {
    fn compiled(pipeline: &'a Pipeline, launch: &'a Launch<'a>) -> Option<Self> {
        let code = pipeline.native.as_ref()?.code()?;
        Some(Self::Jit(Scheduler::new(spirula_jit::Worker::new(
            code, launch,
        ))))
    }
}

impl<'a> FragmentShader<'a> {
    fn new(pipeline: &'a Pipeline, launch: &'a Launch<'a>, lists: Lists<'a>) -> Self {
        let engine = FragmentEngine::compiled(pipeline, launch).unwrap_or_else(|| {
            FragmentEngine::Vm(Scheduler::new(spirula_vm::Worker::new(
                pipeline.code(),
                launch,
            )))
        });
        Self {
            pipeline,
            launch,
            lists,
            engine,
        }
    }

    /// Whether it runs native code, for which a span should have as many blocks as it can.
    fn is_compiled(&self) -> bool {
        matches!(self.engine, FragmentEngine::Jit(_))
    }

    /// Shades some fragments, and empties their lists.
    fn shade(&mut self, fragments: &mut Fragments) -> Result<(), Stopped> {
        self.lists.overwrite(fragments);
        match &mut self.engine {
            FragmentEngine::Jit(scheduler) => {
                let all = 0..fragments.spans.len() as u64;
                scheduler.run(&mut std::iter::once(all), &mut ());
            }
            FragmentEngine::Vm(scheduler) => {
                // The VM shades several blocks at once, so those must not overlap.
                let blocks = self.pipeline.code().workgroups_per_batch() as usize;
                let start = Instant::now();
                scheduler.run(&mut fragments.apart(blocks), &mut ());
                if let Some(native) = &self.pipeline.native {
                    native.note_work(start.elapsed(), Duration::ZERO);
                }
                if let Some(compiled) = FragmentEngine::compiled(self.pipeline, self.launch) {
                    self.engine = compiled;
                }
            }
        }
        fragments.clear();
        fragments.joins_blocks = self.is_compiled();
        if self.launch.is_cancelled() {
            return Err(Stopped);
        }
        Ok(())
    }
}
