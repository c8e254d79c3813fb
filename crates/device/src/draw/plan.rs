//! What a draw needs before it starts: the variants of its shaders, and the memory of its inputs and attachments.

use std::sync::Arc;

use spirula_binary::{Diagnostic, Result};
use spirula_image::{Aspect, View};
use spirula_ir::scalar::Width;
use spirula_lanes::{Fixture, FragmentState, Parameters, State, Surface, VertexInput, VertexState};
use spirula_raster::{Rasterizer, Topology};
use spirula_runtime::Memory;

use super::{Attachment, Attribute, Draw, GraphicsPipeline, Indices};
use crate::Pipeline;
use crate::bind::{self, invalid};

pub(super) struct Plan<'a> {
    pub draw: &'a Draw<'a>,
    pub vertex: Arc<Pipeline>,
    /// There is none if nothing is rasterised.
    pub fragment: Option<Arc<Pipeline>>,
    memories: Vec<(Fixture, Memory<'a>)>,
    indices: Option<(Memory<'a>, Width, Indices)>,
    parameters: Parameters,
    /// The width and the height that every attachment has room for.
    size: [u32; 2],
}

impl<'a> Plan<'a> {
    pub fn new(
        pipeline: &GraphicsPipeline,
        draw: &'a Draw<'a>,
        buffers: &[Memory<'a>],
    ) -> Result<Self> {
        let mut memories = Vec::new();
        let mut size = [u32::MAX; 2];
        let rasterization = &draw.rasterization;
        let mut attach = |fixture: Fixture,
                          aspect: Aspect,
                          Attachment {
                              buffer,
                              offset,
                              view,
                          }: Attachment| {
            let name = || attachment_name(fixture);
            let View {
                image, base_level, ..
            } = view;
            View { aspect, ..view }
                .check()
                .map_err(|error| invalid(format!("in {}, {}", name(), error.message)))?;
            if image.samples != rasterization.samples {
                let samples = [image.samples, rasterization.samples];
                return Err(invalid(format!(
                    "{} has {} samples, but the draw {}",
                    name(),
                    samples[0],
                    samples[1]
                )));
            }
            let [width, height, _] = view.extent();
            let bytes = image.plane_bytes(base_level) * u64::from(image.samples);
            memories.push((
                fixture,
                bind::part(
                    buffers,
                    buffer,
                    offset.saturating_add(view.offset(0)),
                    Some(bytes),
                    &name,
                )?,
            ));
            size = [size[0].min(width), size[1].min(height)];
            Ok(Surface {
                format: image.format,
                width,
                plane: if image.samples > 1 { width * height } else { 0 },
            })
        };
        let color = |(n, color): (usize, &Option<_>)| {
            color
                .map(|(attachment, blend)| {
                    Ok((attach(Fixture::Color(n), Aspect::Color, attachment)?, blend))
                })
                .transpose()
        };
        let state = FragmentState {
            has_no_shader: pipeline.fragment.is_none(),
            samples: rasterization.samples,
            operations: draw.operations,
            colors: draw
                .colors
                .iter()
                .enumerate()
                .map(color)
                .collect::<Result<_>>()?,
            depth: draw
                .depth
                .map(|it| attach(Fixture::Depth, Aspect::Depth, it))
                .transpose()?,
            stencil: draw
                .stencil
                .map(|it| attach(Fixture::Stencil, Aspect::Stencil, it))
                .transpose()?,
        };
        let kinds = |stage: &Pipeline| bind::kinds(stage.resources(), &draw.dispatch.bindings);
        let fragment = (!rasterization.discard).then(|| {
            let bound = pipeline
                .fragment
                .as_ref()
                .map(kinds)
                .transpose()?
                .unwrap_or_default();
            pipeline
                .fragment
                .as_ref()
                .unwrap_or(&pipeline.vertex)
                .variant(State {
                    bound,
                    fragment: state,
                    ..State::default()
                })
        });
        let fragment = fragment.transpose()?;
        let mut inputs = Vec::new();
        for &Attribute {
            location,
            format,
            buffer,
            offset,
            stride,
            per_instance,
        } in &draw.attributes
        {
            let whole = bind::part(buffers, buffer, 0, None, &|| {
                format!("the attribute at location {location}")
            })?;
            memories.push((
                Fixture::Input(inputs.len()),
                whole.part(offset..whole.len() as u64).unwrap_or_default(),
            ));
            inputs.push(VertexInput {
                location,
                format,
                stride,
                per_instance,
            });
        }
        let varyings = fragment
            .as_ref()
            .map(|fragment| fragment.program().interface().varyings.clone());
        let draws_points = rasterization.topology == Topology::PointList;
        let vertex = VertexState {
            inputs,
            varyings,
            draws_points,
            checks_outputs: draw.checks_outputs,
        };
        let vertex = pipeline.vertex.variant(State {
            bound: kinds(&pipeline.vertex)?,
            vertex,
            ..State::default()
        })?;
        let misfit = fragment
            .iter()
            .chain([&vertex])
            .find_map(|stage| stage.program().interface().misfit.as_ref());
        if let Some(why) = misfit.filter(|_| !draw.dispatch.allows_misfits) {
            return Err(invalid(why.clone()));
        }
        let indices = draw
            .indices
            .map(|indices| index_memory(draw, indices, buffers))
            .transpose()?;
        Ok(Self {
            draw,
            vertex,
            fragment,
            memories,
            indices,
            parameters: parameters(draw),
            size,
        })
    }

    /// The memory of a fixture that is the same for the whole draw.
    pub fn fixture(&self, fixture: Fixture) -> Memory<'_> {
        match fixture {
            Fixture::Parameters => Memory::read_only(bytemuck::bytes_of(&self.parameters)),
            _ => self
                .memories
                .iter()
                .find(|it| it.0 == fixture)
                .map(|it| it.1)
                .unwrap_or_default(),
        }
    }

    /// The vertex at each position, or `None` where a strip restarts.
    pub fn vertices(&self) -> impl Iterator<Item = Option<u32>> + Clone {
        self.draw.vertices.clone().map(|position| {
            let Some((memory, width, indices)) = self.indices else {
                return Some(position);
            };
            let index = memory
                .load(u64::from(position) * u64::from(indices.bytes), width)
                .unwrap_or(0);
            (!indices.restart || index != width.mask())
                .then(|| (index as u32).wrapping_add_signed(indices.vertex_offset))
        })
    }

    pub fn rasterizer(&self, fragment: &Pipeline) -> Result<Rasterizer<'_>> {
        let state = &self.draw.rasterization;
        let layout = &self.vertex.program().interface().layout;
        let depth = self
            .draw
            .depth
            .and_then(|it| it.view.image.format.aspect(Aspect::Depth))
            .map(|texel| texel.first());
        Rasterizer::new(
            state,
            layout,
            self.size,
            depth,
            fragment.program().interface().per_sample,
        )
        .ok_or_else(|| {
            Diagnostic::unsupported(format!(
                "drawing with {} samples is not supported, only 1, 2, 4 or 8",
                state.samples
            ))
        })
    }
}

fn attachment_name(fixture: Fixture) -> String {
    match fixture {
        Fixture::Color(location) => format!("the colour attachment at location {location}"),
        Fixture::Depth => "the depth attachment".into(),
        _ => "the stencil attachment".into(),
    }
}

fn index_memory<'a>(
    draw: &Draw<'_>,
    indices: Indices,
    buffers: &[Memory<'a>],
) -> Result<(Memory<'a>, Width, Indices)> {
    let width = [Width::W8, Width::W16, Width::W32]
        .into_iter()
        .find(|width| width.bytes() == indices.bytes);
    let width = width.ok_or_else(|| {
        invalid(format!(
            "an index has 1, 2 or 4 bytes, not {}",
            indices.bytes
        ))
    })?;
    let size = if draw.vertices.is_empty() {
        0
    } else {
        u64::from(draw.vertices.end) * u64::from(indices.bytes)
    };
    Ok((
        bind::part(buffers, indices.buffer, indices.offset, Some(size), &|| {
            "the list of indices".into()
        })?,
        width,
        indices,
    ))
}

fn parameters(draw: &Draw<'_>) -> Parameters {
    let [near, far] = if draw.rasterization.depth_clamp {
        draw.rasterization.viewport.depths
    } else {
        [0.0, 1.0]
    };
    Parameters {
        base_vertex: draw
            .indices
            .map_or(draw.vertices.start, |indices| indices.vertex_offset as u32),
        base_instance: draw.instances.start,
        draw_index: draw.draw_index,
        view_index: draw.view_index,
        depth_range: [near.min(far), near.max(far)],
        depth_bounds: draw.values.depth_bounds,
        stencil: draw
            .values
            .stencil
            .map(|it| [it.reference, it.compare_mask, it.write_mask].map(u32::from)),
        blend_constants: draw.values.blend_constants,
    }
}
