//! Vertex and index buffers, and draws.

use std::collections::BTreeMap;
use std::ops::Range;

use ash::vk;
use spirula_device::{Attachment, Attribute, HostMemory, Indices};

use crate::bind;
use crate::command::{Run, record, record_state};
use crate::error::{Result, misuse, unsupported};
use crate::graphics::{self, Compiled};
use crate::handle::{Handle, Ref};
use crate::memory::Buffer;
use crate::pass::{Target, spans};
use crate::pipeline::Kind;
use crate::settings::SETTINGS;

/// A buffer and an offset.
type Source = (Ref<Buffer>, u64);

#[derive(Default)]
pub struct Inputs {
    /// By binding. A null one reads as zeros.
    vertices: BTreeMap<usize, Option<Source>>,
    /// With the bytes in each index.
    indices: Option<(Source, u32)>,
}

pub fn bind_vertices(
    commands: vk::CommandBuffer,
    first: u32,
    buffers: &[vk::Buffer],
    offsets: &[u64],
) -> Result {
    let source =
        |(buffer, &offset): (&vk::Buffer, _)| Ok(buffer.optional()?.map(|buffer| (buffer, offset)));
    let sources = buffers
        .iter()
        .zip(offsets)
        .map(source)
        .collect::<Result<Vec<_>>>()?;
    record_state(commands, move |state| {
        state
            .inputs
            .vertices
            .extend((first as usize..).zip(sources.iter().cloned()))
    })
}

pub fn bind_indices(
    commands: vk::CommandBuffer,
    buffer: vk::Buffer,
    offset: u64,
    kind: vk::IndexType,
) -> Result {
    let bytes = match kind {
        vk::IndexType::UINT16 => 2,
        vk::IndexType::UINT32 => 4,
        _ => return Err(unsupported(format!("the index type {kind:?}"))),
    };
    let source = (buffer.get()?, offset);
    record_state(commands, move |state| {
        state.inputs.indices = Some((source.clone(), bytes))
    })
}

/// The numbers of one draw.
#[derive(Clone)]
pub struct Call {
    vertices: Range<u32>,
    instances: Range<u32>,
    /// What is added to each index, in an indexed draw.
    vertex_offset: Option<i32>,
}

impl Call {
    /// From the words of a `VkDrawIndirectCommand`.
    pub fn plain([count, instances, first, first_instance]: [u32; 4]) -> Self {
        let instances = first_instance..first_instance.saturating_add(instances);
        Self {
            vertices: first..first.saturating_add(count),
            instances,
            vertex_offset: None,
        }
    }

    /// From the words of a `VkDrawIndexedIndirectCommand`.
    pub fn indexed([count, instances, first, offset, first_instance]: [u32; 5]) -> Self {
        Self {
            vertex_offset: Some(offset as i32),
            ..Self::plain([count, instances, first, first_instance])
        }
    }
}

pub fn record_direct(commands: vk::CommandBuffer, call: Call) -> Result {
    record(commands, move |run| draw(run, &call, 0))
}

/// Where the numbers of several draws are.
pub struct Indirect {
    pub buffer: vk::Buffer,
    pub offset: u64,
    /// How many there are, or at most are if a buffer has their count.
    pub count: u32,
    pub stride: u32,
    pub is_indexed: bool,
}

pub fn record_indirect(
    commands: vk::CommandBuffer,
    calls: Indirect,
    counter: Option<(vk::Buffer, u64)>,
) -> Result {
    let buffer = calls.buffer.get()?;
    let counter = counter
        .map(|(buffer, offset)| buffer.get().map(|buffer| (buffer, offset)))
        .transpose()?;
    record(commands, move |run| {
        let [count] = counter
            .as_ref()
            .map_or(Ok([u32::MAX]), |(buffer, offset)| buffer.words(*offset))?;
        (0..count.min(calls.count)).try_for_each(|index| {
            let at = calls.offset + u64::from(index) * u64::from(calls.stride);
            let call = if calls.is_indexed {
                Call::indexed(buffer.words(at)?)
            } else {
                Call::plain(buffer.words(at)?)
            };
            draw(run, &call, index)
        })
    })
}

fn draw(run: &mut Run<'_>, call: &Call, draw_index: u32) -> Result {
    run.state.count_action();
    run.rendering()?.views().try_for_each(|view| {
        let samples = draw_view(run, call, draw_index, view)?;
        run.samples_passed = run.samples_passed.map(|count| count + samples);
        Ok(())
    })
}

/// Returns how many samples passed.
fn draw_view(run: &Run<'_>, call: &Call, draw_index: u32, view: u32) -> Result<u64> {
    let state = &run.state;
    let rendering = run.rendering()?;
    let object = run.state.graphics.pipeline()?;
    let Kind::Graphics(graphics) = &object.kind else {
        return Err(misuse("a compute pipeline is bound for a draw"));
    };
    let Compiled { pipeline, .. } = graphics.code.get(&object, |options| {
        graphics::compile(&object.stages, options)
    })?;
    for stage in pipeline.fragment().into_iter().chain([pipeline.vertex()]) {
        state.graphics.check(stage.resources())?;
    }

    let mut draw = graphics.draw(&state.dynamic);
    (draw.vertices, draw.instances) = (call.vertices.clone(), call.instances.clone());
    (
        draw.draw_index,
        draw.view_index,
        draw.operations.count_samples,
    ) = (draw_index, view, run.samples_passed.is_some());
    for (span, area) in draw
        .rasterization
        .scissor
        .iter_mut()
        .zip(spans(rendering.area))
    {
        *span = span.start.max(area.start)..span.end.min(area.end);
    }
    let rest =
        |memory: HostMemory, offset: u64| memory.part(offset..memory.len()).unwrap_or_default();
    for attribute in &graphics.attributes {
        draw.attributes.push(Attribute {
            location: attribute.location,
            format: attribute.format,
            memory: match state.inputs.vertices.get(&attribute.buffer) {
                Some(Some((buffer, offset))) => rest(buffer.bytes()?, attribute.offset + offset),
                _ => HostMemory::default(),
            },
            stride: attribute.stride,
            per_instance: attribute.per_instance,
        });
    }
    if let Some(vertex_offset) = call.vertex_offset {
        let ((buffer, offset), bytes) = state
            .inputs
            .indices
            .clone()
            .ok_or_else(|| misuse("no index buffer is bound"))?;
        let restart = graphics.restarts;
        draw.indices = Some(Indices {
            memory: rest(buffer.bytes()?, offset),
            bytes,
            vertex_offset,
            restart,
        });
    }
    let attach = |target: &Option<Target>| -> Result<Option<Attachment>> {
        let Some(target) = target else {
            return Ok(None);
        };
        Ok(Some(Attachment {
            memory: target.view.image.bytes()?,
            view: target.view.layer(view),
        }))
    };
    for (target, &blend) in rendering.colors.iter().zip(&graphics.blends) {
        draw.colors
            .push(attach(target)?.map(|attachment| (attachment, blend)));
    }
    (draw.depth, draw.stencil) = (attach(&rendering.depth)?, attach(&rendering.stencil)?);
    draw.dispatch = state.graphics.dispatch(run.device);

    let drawn = pipeline.draw(&draw)?;
    for (stage, found) in object.stages.iter().zip([drawn.vertex, drawn.fragment]) {
        let found = object.fresh(stage, found);
        if !found.is_empty() {
            let what = format!(
                "a draw of the vertices {:?} and the instances {:?}",
                call.vertices, call.instances
            );
            let stages = pipeline.fragment().into_iter().chain([pipeline.vertex()]);
            let resources = stages.flat_map(|stage| stage.resources()).cloned();
            let notes = bind::notes(&draw.dispatch.bindings, &resources.collect::<Vec<_>>());
            let unsaved = SETTINGS
                .save
                .iter()
                .map(|_| "the draw is not saved, since only dispatches can be".into());
            object.report(
                stage,
                found,
                &[vec![run.place(&what)], notes, unsaved.collect()].concat(),
            );
        }
    }
    Ok(drawn.samples)
}
