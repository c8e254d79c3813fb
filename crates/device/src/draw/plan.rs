//! What a draw needs before it starts: the variants of its shaders, and the memory and the layouts
//! of its inputs and attachments.

use std::fmt;
use std::sync::Arc;

use spirula_binary::{Diagnostic, Result};
use spirula_image::{Aspect, View};
use spirula_ir::scalar::Width;
use spirula_lanes::{
    AttachmentLayout, AttachmentRole, ColorTarget, DrawParameters, FragmentState, HostData,
    InputLayout, State, StencilParameters, VertexInput, VertexState,
};
use spirula_raster::{Rasterizer, Topology};
use spirula_runtime::{HostMemory, Memory};

use super::{Attachment, Attribute, Draw, GraphicsPipeline, Indices};
use crate::Pipeline;
use crate::bind::{self, bound_kinds, invalid};

pub(super) struct Plan<'a> {
    pub draw: &'a Draw<'a>,
    pub vertex: Arc<Pipeline>,
    /// There is none if nothing is rasterised.
    pub fragment: Option<Arc<Pipeline>>,
    attachments: Attachments,
    input_layouts: Vec<InputLayout>,
    index_list: Option<IndexList<'a>>,
    parameters: DrawParameters,
}

impl<'a> Plan<'a> {
    pub fn new(pipeline: &GraphicsPipeline, draw: &'a Draw<'a>) -> Result<Self> {
        let attachments = Attachments::new(draw)?;
        // The fragment program comes first, since it says which varyings it reads.
        let is_rasterised = !draw.rasterization.discard;
        let fragment = is_rasterised
            .then(|| fragment_variant(pipeline, draw))
            .transpose()?;
        let vertex = vertex_variant(pipeline, draw, fragment.as_deref())?;
        let misfit = |stage: &Arc<Pipeline>| stage.program().interface().misfit.clone();
        if !draw.dispatch.allows_misfits
            && let Some(why) = fragment.iter().chain([&vertex]).find_map(misfit)
        {
            return Err(invalid(why));
        }
        let input_layout = |attribute: &Attribute| {
            InputLayout::new(attribute.format, attribute.stride, attribute.memory.len())
        };
        let index_list = draw
            .indices
            .as_ref()
            .map(|indices| IndexList::new(draw, indices));
        Ok(Self {
            draw,
            vertex,
            fragment,
            attachments,
            input_layouts: draw.attributes.iter().map(input_layout).collect(),
            index_list: index_list.transpose()?,
            parameters: parameters(draw),
        })
    }

    /// The memory of some data that is the same for the whole draw.
    pub fn host_data(&self, data: HostData) -> Memory<'_> {
        let records = match data {
            HostData::Parameters => bytemuck::bytes_of(&self.parameters),
            HostData::InputLayouts => bytemuck::cast_slice(&self.input_layouts),
            HostData::AttachmentLayouts => bytemuck::cast_slice(&self.attachments.layouts),
            HostData::Input(index) => return self.draw.attributes[index].memory.view(),
            HostData::Attachment(index) => return self.attachments.texels[index].view(),
            _ => &[],
        };
        Memory::read_only(records)
    }

    /// The index of the vertex at each position, or `None` where a strip restarts.
    pub fn indices(&self) -> impl Iterator<Item = Option<u32>> + Clone {
        let positions = self.draw.vertices.clone();
        positions.map(|position| match &self.index_list {
            Some(list) => list.get(position),
            None => Some(position),
        })
    }

    pub fn rasterizer(&self, fragment: &Pipeline) -> Result<Rasterizer<'_>> {
        let state = &self.draw.rasterization;
        let layout = &self.vertex.program().interface().layout;
        let depth = self.draw.depth.as_ref();
        let depth = depth.and_then(|attachment| attachment.view.image.format.aspect(Aspect::Depth));
        let depth_channel = depth.map(|texel| texel.first());
        let per_sample = fragment.program().interface().per_sample;
        Rasterizer::new(
            state,
            layout,
            self.attachments.size,
            depth_channel,
            per_sample,
        )
        .ok_or_else(|| {
            Diagnostic::unsupported(format!(
                "drawing with {} samples is not supported, only 1, 2, 4 or 8",
                state.samples
            ))
        })
    }
}

fn fragment_variant(pipeline: &GraphicsPipeline, draw: &Draw<'_>) -> Result<Arc<Pipeline>> {
    let format = |attachment: &Attachment| attachment.view.image.format;
    let colors = draw.colors.iter().map(|color| {
        let (attachment, blend) = color.as_ref()?;
        Some(ColorTarget {
            format: format(attachment),
            blend: *blend,
        })
    });
    let mut state = State {
        fragment: FragmentState {
            has_no_shader: pipeline.fragment.is_none(),
            samples: draw.rasterization.samples,
            operations: draw.operations,
            colors: colors.collect(),
            depth: draw.depth.as_ref().map(format),
            stencil: draw.stencil.as_ref().map(format),
        },
        ..State::default()
    };
    let Some(shader) = &pipeline.fragment else {
        // The tests still have to run. The vertex shader's pipeline keeps the code for them.
        return pipeline.vertex.variant(state);
    };
    state.bound = bound_kinds(shader.resources(), &draw.dispatch.bindings)?;
    shader.variant(state)
}

fn vertex_variant(
    pipeline: &GraphicsPipeline,
    draw: &Draw<'_>,
    fragment: Option<&Pipeline>,
) -> Result<Arc<Pipeline>> {
    let input = |attribute: &Attribute| VertexInput {
        location: attribute.location,
        format: attribute.format,
        per_instance: attribute.per_instance,
    };
    let shader = &pipeline.vertex;
    shader.variant(State {
        bound: bound_kinds(shader.resources(), &draw.dispatch.bindings)?,
        vertex: VertexState {
            inputs: draw.attributes.iter().map(input).collect(),
            varyings: fragment.map(|fragment| fragment.program().interface().varyings.clone()),
            draws_points: draw.rasterization.topology == Topology::PointList,
            checks_outputs: draw.checks_outputs,
        },
        ..State::default()
    })
}

/// A draw's attachments, by the [index](AttachmentRole::index) of their roles.
struct Attachments {
    /// The texels that are drawn to: every sample of one layer of one level.
    texels: Vec<HostMemory>,
    layouts: Vec<AttachmentLayout>,
    /// The width and the height that every attachment has room for.
    size: [u32; 2],
}

impl Attachments {
    fn new(draw: &Draw<'_>) -> Result<Self> {
        let count = AttachmentRole::Color(draw.colors.len()).index();
        let mut attachments = Self {
            texels: vec![HostMemory::default(); count],
            layouts: vec![AttachmentLayout::default(); count],
            size: [u32::MAX; 2],
        };
        let samples = draw.rasterization.samples;
        for (location, color) in draw.colors.iter().enumerate() {
            if let Some((attachment, _)) = color {
                attachments.add(AttachmentRole::Color(location), attachment, samples)?;
            }
        }
        if let Some(attachment) = &draw.depth {
            attachments.add(AttachmentRole::Depth, attachment, samples)?;
        }
        if let Some(attachment) = &draw.stencil {
            attachments.add(AttachmentRole::Stencil, attachment, samples)?;
        }
        Ok(attachments)
    }

    fn add(&mut self, role: AttachmentRole, attachment: &Attachment, samples: u32) -> Result<()> {
        let name = AttachmentName(role);
        let aspect = match role {
            AttachmentRole::Color(_) => Aspect::Color,
            AttachmentRole::Depth => Aspect::Depth,
            AttachmentRole::Stencil => Aspect::Stencil,
        };
        let view = View {
            aspect,
            ..attachment.view
        };
        if let Err(error) = view.check() {
            return Err(invalid(format!("in {name}, {}", error.message)));
        }
        let own_samples = view.image.samples;
        if own_samples != samples {
            return Err(invalid(format!(
                "{name} has {own_samples} samples, but the draw {samples}"
            )));
        }
        let bytes = view.image.plane_bytes(view.base_level) * u64::from(samples);
        let [width, height, _] = view.extent();
        self.texels[role.index()] =
            bind::part(&attachment.memory, view.offset(0), Some(bytes), &name)?;
        self.layouts[role.index()] = AttachmentLayout {
            row_pitch: width,
            sample_pitch: width * height,
        };
        self.size = [self.size[0].min(width), self.size[1].min(height)];
        Ok(())
    }
}

/// An attachment as messages name it.
struct AttachmentName(AttachmentRole);

impl fmt::Display for AttachmentName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            AttachmentRole::Color(location) => {
                write!(formatter, "the colour attachment at location {location}")
            }
            AttachmentRole::Depth => formatter.write_str("the depth attachment"),
            AttachmentRole::Stencil => formatter.write_str("the stencil attachment"),
        }
    }
}

/// The indices of an indexed draw, once it is known that all of them are in their buffer.
struct IndexList<'a> {
    indices: &'a Indices,
    memory: Memory<'a>,
    width: Width,
}

impl<'a> IndexList<'a> {
    fn new(draw: &Draw<'_>, indices: &'a Indices) -> Result<Self> {
        let width = match indices.bytes {
            1 => Width::W8,
            2 => Width::W16,
            4 => Width::W32,
            bytes => {
                return Err(invalid(format!(
                    "an index has 1, 2 or 4 bytes, not {bytes}"
                )));
            }
        };
        if !draw.vertices.is_empty() {
            let bytes = u64::from(draw.vertices.end) * u64::from(indices.bytes);
            bind::part(&indices.memory, 0, Some(bytes), &"the list of indices")?;
        }
        Ok(Self {
            indices,
            memory: indices.memory.view(),
            width,
        })
    }

    /// The vertex at a position, or `None` where a strip restarts.
    fn get(&self, position: u32) -> Option<u32> {
        let offset = u64::from(position) * u64::from(self.indices.bytes);
        let index = self.memory.load(offset, self.width).unwrap_or(0);
        let restarts = self.indices.restart && index == self.width.mask();
        (!restarts).then(|| (index as u32).wrapping_add_signed(self.indices.vertex_offset))
    }
}

fn parameters(draw: &Draw<'_>) -> DrawParameters {
    let [near, far] = if draw.rasterization.depth_clamp {
        draw.rasterization.viewport.depths
    } else {
        [0.0, 1.0]
    };
    DrawParameters {
        base_vertex: match &draw.indices {
            Some(indices) => indices.vertex_offset as u32,
            None => draw.vertices.start,
        },
        base_instance: draw.instances.start,
        draw_index: draw.draw_index,
        view_index: draw.view_index,
        depth_range: [near.min(far), near.max(far)],
        depth_bounds: draw.values.depth_bounds,
        stencil: draw.values.stencil.map(|values| StencilParameters {
            reference: values.reference.into(),
            compare_mask: values.compare_mask.into(),
            write_mask: values.write_mask.into(),
        }),
        blend_constants: draw.values.blend_constants,
    }
}
