//! The commands that run shaders: dispatches and draws, direct and indirect.

use std::ops::Range;
use std::sync::Arc;

use spirula_binary::Result;
use spirula_raster::Blend;
use spirula_runtime::HostMemory;

use super::{
    AttachmentDescription, AttachmentReference, Command, ImageLayout, ImageView, LoadOp,
    RenderPass, RenderPassInstance, RenderTarget, StoreOp, Subpass, misuse,
};
use crate::{Attachment, Dispatch, Draw};

/// A run of a compute pipeline.
pub struct DispatchCommand<C> {
    /// The pipeline.
    pub pipeline: C,
    /// The workgroups, and what is bound. The threads and the callbacks come from the executor.
    pub dispatch: Dispatch<'static>,
    /// If there is any, the memory that the three counts of workgroups are read from instead.
    pub indirect: Option<HostMemory>,
}

impl<C> DispatchCommand<C> {
    /// The workgroups along each axis, as they are now.
    pub(super) fn groups(&self) -> Result<[u32; 3]> {
        match &self.indirect {
            Some(memory) => read_words(memory, 0),
            None => Ok(self.dispatch.groups),
        }
    }
}

/// A run of a graphics pipeline, or with indirect parameters several.
pub struct DrawCommand<G> {
    /// The pipeline.
    pub pipeline: G,
    /// The vertices, the state, and what is bound. The attachments, the view, the threads and the
    /// callbacks come from the executor.
    pub draw: Draw<'static>,
    /// How each colour attachment of the subpass is blended. Any beyond these are not drawn to.
    pub blends: Vec<Blend>,
    /// If there are any, the draws whose vertices and instances replace those of `draw`.
    pub indirect: Option<IndirectDraws>,
}

/// Draws whose parameters are read from memory when the command runs.
#[derive(Clone, Debug)]
pub struct IndirectDraws {
    /// The parameters of the first draw, and of those that follow.
    pub memory: HostMemory,
    /// The bytes from one draw's parameters to the next one's.
    pub stride: u32,
    /// How many draws there are, or at most are if `count` says.
    pub max_count: u32,
    /// A word that holds the number of draws.
    pub count: Option<HostMemory>,
}

impl IndirectDraws {
    /// The number of draws, as it is now.
    pub(super) fn count(&self) -> Result<u32> {
        let Some(memory) = &self.count else {
            return Ok(self.max_count);
        };
        let [count] = read_words(memory, 0)?;
        Ok(count.min(self.max_count))
    }

    /// Gives `draw` the parameters of the draw with this index.
    pub(super) fn apply(&self, index: u32, draw: &mut Draw<'_>) -> Result<()> {
        let offset = u64::from(index) * u64::from(self.stride);
        let parameters = if draw.indices.is_some() {
            let [count, instances, first, vertex_offset, first_instance] =
                read_words(&self.memory, offset)?;
            DrawParameters {
                first,
                count,
                first_instance,
                instances,
                vertex_offset: vertex_offset.cast_signed(),
            }
        } else {
            let [count, instances, first, first_instance] = read_words(&self.memory, offset)?;
            DrawParameters {
                first,
                count,
                first_instance,
                instances,
                vertex_offset: 0,
            }
        };
        parameters.apply(draw);
        draw.draw_index = index;
        Ok(())
    }
}

/// Which vertices and instances a draw has, as Vulkan's commands give them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DrawParameters {
    /// The first vertex, or in an indexed draw the position of the first index.
    pub first: u32,
    /// How many vertices or indices there are.
    pub count: u32,
    /// The first instance.
    pub first_instance: u32,
    /// How many instances there are.
    pub instances: u32,
    /// In an indexed draw, what is added to each index.
    pub vertex_offset: i32,
}

impl DrawParameters {
    /// Gives them to a draw that has its indices, if it is to have any.
    pub fn apply(self, draw: &mut Draw<'_>) {
        draw.vertices = range_from(self.first, self.count);
        draw.instances = range_from(self.first_instance, self.instances);
        if let Some(indices) = &mut draw.indices {
            indices.vertex_offset = self.vertex_offset;
        }
    }
}

fn range_from(first: u32, count: u32) -> Range<u32> {
    first..first.saturating_add(count)
}

fn read_words<const N: usize>(memory: &HostMemory, offset: u64) -> Result<[u32; N]> {
    let mut words = [0; N];
    memory
        .read(offset, bytemuck::cast_slice_mut(&mut words))
        .ok_or_else(|| misuse("the parameters of an indirect command lie outside their buffer"))?;
    Ok(words)
}

impl<C, G> Command<C, G> {
    /// A direct dispatch.
    pub fn dispatch(pipeline: C, dispatch: Dispatch<'static>) -> Self {
        Self::Dispatch(DispatchCommand {
            pipeline,
            dispatch,
            indirect: None,
        })
    }

    /// A render pass with one draw, to the attachments that `draw` has. They keep their contents.
    pub fn render(pipeline: G, mut draw: Draw<'static>) -> [Self; 3] {
        let mut images = Vec::new();
        let mut attach = |Attachment { memory, view }| {
            let reference = AttachmentReference {
                attachment: images.len(),
                layout: ImageLayout::GENERAL,
            };
            images.push(ImageView { memory, view });
            RenderTarget {
                reference,
                resolve: None,
            }
        };
        let mut subpass = Subpass::default();
        let mut blends = Vec::new();
        for color in draw.colors.drain(..) {
            let (attachment, blend) = color.unzip();
            subpass.colors.push(attachment.map(&mut attach));
            blends.push(blend.unwrap_or_default());
        }
        subpass.depth = draw.depth.take().map(&mut attach);
        subpass.stencil = draw.stencil.take().map(&mut attach);

        let kept = AttachmentDescription::new(LoadOp::Load, StoreOp::Store, ImageLayout::GENERAL);
        let pass = RenderPass {
            attachments: vec![kept; images.len()],
            subpasses: vec![subpass],
            ..RenderPass::default()
        };
        let instance = RenderPassInstance {
            pass: Arc::new(pass),
            images,
            clear_values: Vec::new(),
            area: draw.rasterization.scissor.clone(),
            layers: 1,
        };
        let command = DrawCommand {
            pipeline,
            draw,
            blends,
            indirect: None,
        };
        [
            Self::BeginRenderPass(Arc::new(instance)),
            Self::Draw(Box::new(command)),
            Self::EndRenderPass,
        ]
    }
}
