//! Graphics pipelines and draws.
//!
//! A draw goes in batches of primitives. For each, one dispatch shades the vertices, the rasteriser sorts the triangles,
//! and the tiles' blocks are shaded as further dispatches. A tile belongs to one thread and takes its triangles in order,
//! so the picture is the same at any number of threads.

mod description;
mod plan;
mod tiles;

use spirula_binary::{Diagnostic, Result};
use spirula_check::Outcome;
use spirula_lanes::Fixture;
use spirula_raster::{Batch, Fragments, Roster, VERTEX_LANES, assemble};
use spirula_runtime::{Flow, Launch, Memory};
use spirula_spec::ExecutionModel;

pub use self::description::{Attachment, Attribute, Draw, Drawn, Indices};
use self::plan::Plan;
use self::tiles::Tiles;
use crate::bind::Bindings;
use crate::{Buffer, Dispatch, Pipeline, work};

/// The most primitives in a batch, and the most bytes of its vertices.
const BATCH: usize = 1 << 16;
const BATCH_BYTES: usize = 16 << 20;
/// The most spans that are checked together. A race between two such dispatches is missed.
const CHECKED_SPANS: usize = 1 << 20;

/// Runs one dispatch of a draw.
type Runner<'r> = &'r mut dyn FnMut(&Pipeline, &Launch<'_>) -> Flow;

/// Why a draw ends early.
struct Stopped;

/// A vertex shader, and perhaps a fragment shader.
#[derive(Debug)]
pub struct GraphicsPipeline {
    vertex: Pipeline,
    fragment: Option<Pipeline>,
}

impl GraphicsPipeline {
    /// Fails if an entry point is of another stage.
    pub fn new(vertex: Pipeline, fragment: Option<Pipeline>) -> Result<Self> {
        let models = [
            vertex.model(),
            fragment
                .as_ref()
                .map_or(ExecutionModel::Fragment, Pipeline::model),
        ];
        match models
            .into_iter()
            .zip([ExecutionModel::Vertex, ExecutionModel::Fragment])
            .find(|it| it.0 != it.1)
        {
            Some((found, wanted)) => Err(Diagnostic::error(
                "wrong-stage",
                format!("a {found} shader cannot be the {wanted} stage"),
            )),
            None => Ok(Self { vertex, fragment }),
        }
    }

    /// The vertex shader.
    pub fn vertex(&self) -> &Pipeline {
        &self.vertex
    }

    /// The fragment shader.
    pub fn fragment(&self) -> Option<&Pipeline> {
        self.fragment.as_ref()
    }

    /// Draws. The attachments, the vertices and what is bound are all among `buffers`.
    pub fn draw(&self, buffers: &mut [Buffer], draw: &Draw<'_>) -> Result<Drawn> {
        let mut vertex = Outcome::default();
        let mut fragment = Outcome::default();
        let quiet = Dispatch {
            progress: None,
            ..draw.dispatch.clone()
        };
        let mut run = |stage: &Pipeline, launch: &Launch<'_>| {
            let found = match stage.keeps_order() {
                true => stage.run_in_order(launch, &quiet, &mut ()),
                false => work::run(stage, launch, &quiet),
            };
            let stops = found.stopped_by().is_some();
            if stage.model() == ExecutionModel::Vertex {
                vertex.merge(found);
            } else {
                fragment.merge(found);
            }
            if stops {
                Flow::Break(())
            } else {
                Flow::Continue(())
            }
        };
        let (samples, warning) = self.run(buffers, draw, false, &mut run)?;
        fragment.engine_notes.extend(warning);
        Ok(Drawn {
            vertex,
            fragment,
            samples,
        })
    }

    /// Leaves it to `run` to run each of a draw's dispatches in turn, until it breaks. It must run the workgroups one at
    /// a time, from the first.
    pub fn draw_with(
        &self,
        buffers: &mut [Buffer],
        draw: &Draw<'_>,
        run: Runner<'_>,
    ) -> Result<()> {
        self.run(buffers, draw, true, run).map(drop)
    }

    /// Returns the count of samples, and why the fragments stay on the VM. Unless they go `in_order` or are checked, `run`
    /// is only given the vertices.
    fn run(
        &self,
        buffers: &mut [Buffer],
        draw: &Draw<'_>,
        in_order: bool,
        run: Runner<'_>,
    ) -> Result<(u64, Option<Diagnostic>)> {
        let buffers = Vec::from_iter(buffers.iter().map(Buffer::view));
        let mut counter = 0u64;
        let plan = Plan::new(self, draw, &buffers)?;
        let count = Memory::new(bytemuck::bytes_of_mut(&mut counter));
        let vertex = Bindings::new(plan.vertex.program(), &draw.dispatch, &buffers, |_| None)?;
        let fragment = plan.fragment.as_deref().map(|stage| {
            Ok::<_, Diagnostic>((
                stage,
                plan.rasterizer(stage)?,
                Bindings::new(stage.program(), &draw.dispatch, &buffers, |_| None)?,
            ))
        });
        let fragment = fragment.transpose()?;
        let stride = plan.vertex.program().interface().layout.stride as usize;
        let mut words = Vec::<f32>::new();
        let batch = |batch: &Batch| {
            words.resize(batch.vertices.len() * stride, 0.0);
            let vertices = Memory::new(bytemuck::cast_slice_mut(&mut words));
            let groups = batch.vertices.len() as u32;
            let mut launch =
                vertex.launch(
                    [groups.div_ceil(VERTEX_LANES), 1, 1],
                    |fixture| match fixture {
                        Fixture::Work => Memory::read_only(bytemuck::cast_slice(&batch.vertices)),
                        Fixture::Vertices => vertices,
                        _ => plan.fixture(fixture),
                    },
                );
            launch.roster = Some(Roster::Vertices(&batch.vertices));
            dispatch(&plan.vertex, &launch, run)?;
            let Some((stage, rasterizer, bindings)) = &fragment else {
                return Ok(());
            };
            let fixtures = |fixture| match fixture {
                Fixture::Vertices => Memory::read_only(bytemuck::cast_slice(&words)),
                Fixture::Counter => count,
                _ => plan.fixture(fixture),
            };
            let tiles = Tiles::new(
                stage,
                rasterizer,
                bindings,
                &fixtures,
                &words,
                batch,
                draw.dispatch.threads,
            );
            if in_order || stage.keeps_order() {
                tiles.run_in_order(run)
            } else {
                tiles.run()
            }
        };
        let topology = draw.rasterization.topology;
        let most = BATCH.min(BATCH_BYTES / (4 * stride).max(1));
        _ = assemble(
            topology,
            plan.vertices(),
            draw.instances.clone(),
            most,
            batch,
        );
        draw.dispatch.check_cancelled()?;
        let warning = plan
            .fragment
            .as_ref()
            .and_then(|stage| stage.native.as_ref()?.warning());
        Ok((
            count.load(0, spirula_ir::scalar::Width::W64).unwrap_or(0),
            warning,
        ))
    }
}

fn dispatch(stage: &Pipeline, launch: &Launch<'_>, run: Runner<'_>) -> Result<(), Stopped> {
    if run(stage, launch).is_break() || launch.is_cancelled() {
        Err(Stopped)
    } else {
        Ok(())
    }
}

/// The fixtures that are a list of fragments', each with its bytes.
fn lists(fragments: &Fragments) -> [(Fixture, &[u8]); 3] {
    [
        (Fixture::Work, bytemuck::cast_slice(&fragments.spans)),
        (Fixture::Masks, bytemuck::cast_slice(&fragments.masks)),
        (
            Fixture::Primitives,
            bytemuck::cast_slice(&fragments.primitives),
        ),
    ]
}
