//! Graphics pipelines and draws.
//!
//! A draw goes in batches of primitives. For each batch, one dispatch shades the vertices, the
//! rasteriser sorts the triangles into tiles, and the tiles' blocks are shaded by further
//! dispatches. A tile belongs to one thread and takes its triangles in order, so the picture is the
//! same at any number of threads.

mod description;
mod plan;
mod tiles;

use spirula_binary::{Diagnostic, Result};
use spirula_ir::scalar::Width;
use spirula_lanes::HostData;
use spirula_raster::{Batch, LaneMap, Rasterizer, VERTEX_LANES, assemble};
use spirula_runtime::{Flow, Launch, Memory};
use spirula_spec::ExecutionModel;

pub use self::description::{Attachment, Attribute, Draw, Drawn, Indices};
use self::plan::Plan;
use self::tiles::Tiles;
use crate::bind::Snapshot;
use crate::{Dispatch, Pipeline, work};

/// The most primitives in a batch, and the most bytes of its shaded vertices.
const BATCH_PRIMITIVES: usize = 1 << 16;
const BATCH_BYTES: usize = 16 << 20;

/// Runs one dispatch of a draw, and breaks if the draw should end there.
type Runner<'r> = &'r mut dyn FnMut(&Pipeline, &Launch<'_>) -> Flow;

/// A draw has been cancelled, or its runner has ended it.
struct Stopped;

/// Who runs a draw's fragments.
#[derive(Clone, Copy, PartialEq, Eq)]
enum FragmentRunner {
    /// The draw's [`Runner`], in order and on one thread.
    Given,
    /// All threads, tile by tile, unless the fragment shader is checked or has a schedule.
    Tiles,
}

/// A vertex shader, and perhaps a fragment shader.
#[derive(Debug)]
pub struct GraphicsPipeline {
    vertex: Pipeline,
    fragment: Option<Pipeline>,
}

impl GraphicsPipeline {
    /// Fails if an entry point is of another stage.
    pub fn new(vertex: Pipeline, fragment: Option<Pipeline>) -> Result<Self> {
        require_stage(&vertex, ExecutionModel::Vertex)?;
        if let Some(fragment) = &fragment {
            require_stage(fragment, ExecutionModel::Fragment)?;
        }
        Ok(Self { vertex, fragment })
    }

    /// The vertex shader.
    pub fn vertex(&self) -> &Pipeline {
        &self.vertex
    }

    /// The fragment shader.
    pub fn fragment(&self) -> Option<&Pipeline> {
        self.fragment.as_ref()
    }

    /// Draws, and returns what the engine found wrong with each shader.
    pub fn draw(&self, draw: &Draw<'_>) -> Result<Drawn> {
        let mut drawn = Drawn::default();
        // Progress counts a dispatch's workgroups, which say nothing of a draw's.
        let quiet = Dispatch {
            progress: None,
            ..draw.dispatch.clone()
        };
        let mut runner = |stage: &Pipeline, launch: &Launch<'_>| {
            let found = if stage.keeps_order() {
                stage.run_in_order(launch, &quiet, &mut ())
            } else {
                work::run(stage, launch, &quiet)
            };
            let flow = match found.stopped_by() {
                Some(_) => Flow::Break(()),
                None => Flow::Continue(()),
            };
            match stage.model() {
                ExecutionModel::Vertex => drawn.vertex.merge(found),
                _ => drawn.fragment.merge(found),
            }
            flow
        };
        let plan = Plan::new(self, draw)?;
        let samples = run(&plan, FragmentRunner::Tiles, &mut runner)?;
        drawn.samples = samples;
        let native = plan
            .fragment
            .as_ref()
            .and_then(|stage| stage.native.as_ref());
        drawn
            .fragment
            .engine_notes
            .extend(native.and_then(|native| native.take_note()));
        Ok(drawn)
    }

    /// Leaves it to `runner` to run each of a draw's dispatches in turn, until it breaks. It must
    /// run the workgroups one at a time, from the first.
    pub fn draw_with(&self, draw: &Draw<'_>, runner: Runner<'_>) -> Result<()> {
        run(&Plan::new(self, draw)?, FragmentRunner::Given, runner)?;
        Ok(())
    }
}

fn require_stage(pipeline: &Pipeline, wanted: ExecutionModel) -> Result<()> {
    let found = pipeline.model();
    if found == wanted {
        return Ok(());
    }
    let message = format!("a {found} shader cannot be the {wanted} stage");
    Err(Diagnostic::error("wrong-stage", message))
}

/// The fragment stage of a draw that is under way.
struct FragmentStage<'a> {
    pipeline: &'a Pipeline,
    snapshot: Snapshot<'a>,
    rasterizer: Rasterizer<'a>,
    plan: &'a Plan<'a>,
    /// The 64-bit count of the samples that pass.
    counter: Memory<'a>,
}

/// Runs a draw, and returns how many samples were counted.
fn run(plan: &Plan<'_>, fragment_runner: FragmentRunner, runner: Runner<'_>) -> Result<u64> {
    let draw = plan.draw;
    let mut count = 0u64;
    let counter = Memory::new(bytemuck::bytes_of_mut(&mut count));
    let vertex_snapshot =
        Snapshot::for_draw(plan.vertex.program(), &draw.dispatch, draw.view_index)?;
    let fragment = match plan.fragment.as_deref() {
        Some(pipeline) => Some(FragmentStage {
            pipeline,
            rasterizer: plan.rasterizer(pipeline)?,
            snapshot: Snapshot::for_draw(pipeline.program(), &draw.dispatch, draw.view_index)?,
            plan,
            counter,
        }),
        None => None,
    };

    let vertex_words = plan.vertex.program().interface().layout.stride as usize;
    let mut shaded = Vec::<f32>::new();
    let draw_batch = |batch: &Batch| {
        shaded.resize(batch.vertices.len() * vertex_words, 0.0);
        shade_vertices(plan, &vertex_snapshot, batch, &mut shaded, runner)?;
        let Some(stage) = &fragment else {
            return Ok(());
        };
        let tiles = Tiles::new(stage, batch, &shaded);
        if fragment_runner == FragmentRunner::Given || stage.pipeline.keeps_order() {
            tiles.shade_in_order(runner)
        } else {
            tiles.shade_on_threads()
        }
    };
    let most = BATCH_PRIMITIVES.min(BATCH_BYTES / (4 * vertex_words).max(1));
    let topology = draw.rasterization.topology;
    // A runner that stops the draw has its own record of why.
    _ = assemble(
        topology,
        plan.indices(),
        draw.instances.clone(),
        most,
        draw_batch,
    );
    draw.dispatch.check_cancelled()?;
    Ok(counter.load(0, Width::W64).unwrap_or(0))
}

/// Runs the vertex shader for a batch, which writes the words of each vertex to `shaded`.
fn shade_vertices(
    plan: &Plan<'_>,
    snapshot: &Snapshot<'_>,
    batch: &Batch,
    shaded: &mut [f32],
    runner: Runner<'_>,
) -> Result<(), Stopped> {
    let shaded = Memory::new(bytemuck::cast_slice_mut(shaded));
    let workgroups = (batch.vertices.len() as u32).div_ceil(VERTEX_LANES);
    let mut launch = snapshot.launch([workgroups, 1, 1], |data| match data {
        HostData::Work => Memory::read_only(bytemuck::cast_slice(&batch.vertices)),
        HostData::Vertices => shaded,
        _ => plan.host_data(data),
    });
    launch.lane_map = Some(LaneMap::Vertices(&batch.vertices));
    run_dispatch(&plan.vertex, &launch, runner)
}

fn run_dispatch(stage: &Pipeline, launch: &Launch<'_>, runner: Runner<'_>) -> Result<(), Stopped> {
    if runner(stage, launch).is_break() || launch.is_cancelled() {
        return Err(Stopped);
    }
    Ok(())
}
