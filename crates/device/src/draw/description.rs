//! What a draw is given.

use std::ops::Range;

use spirula_check::Outcome;
use spirula_image::{Format, View};
use spirula_raster::{Blend, Operations, Rasterization, Values};
use spirula_runtime::HostMemory;

use crate::Dispatch;

/// Where one input of a vertex shader comes from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Attribute {
    /// The input's `Location`.
    pub location: u32,
    /// Its format.
    pub format: Format,
    /// Its buffer, from the first byte of vertex 0's element, or of instance 0's, to the end.
    pub memory: HostMemory,
    /// The bytes from each to the next.
    pub stride: u32,
    /// Whether it goes by the instance and not by the vertex.
    pub per_instance: bool,
}

/// The indices of an indexed draw.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Indices {
    /// Their buffer, from the first byte of index 0.
    pub memory: HostMemory,
    /// The bytes in each: 1, 2 or 4.
    pub bytes: u32,
    /// What is added to each.
    pub vertex_offset: i32,
    /// Whether an index of all ones starts a new strip or list.
    pub restart: bool,
}

/// An image that is drawn to: the first layer of a view's first level.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attachment {
    /// The whole image.
    pub memory: HostMemory,
    /// The view. Its aspect is that of the attachment's role, whatever it says.
    pub view: View,
}

/// One run of a graphics pipeline. All of Vulkan's state is here, and the pipeline specialises
/// itself to what it meets.
#[derive(Clone)]
#[non_exhaustive]
pub struct Draw<'a> {
    /// The descriptors and push constants of both shaders, the threads and the callbacks. Its
    /// workgroups are not used.
    pub dispatch: Dispatch<'a>,
    /// The vertices, or in an indexed draw, the positions among the indices.
    pub vertices: Range<u32>,
    /// The instances.
    pub instances: Range<u32>,
    /// The indices, if it has any.
    pub indices: Option<Indices>,
    /// The vertex shader's inputs.
    pub attributes: Vec<Attribute>,
    /// How primitives become fragments.
    pub rasterization: Rasterization,
    /// The fragment operations.
    pub operations: Operations,
    /// Their numbers.
    pub values: Values,
    /// The colour attachment at each location.
    pub colors: Vec<Option<(Attachment, Blend)>>,
    /// The depth attachment.
    pub depth: Option<Attachment>,
    /// The stencil attachment, which may be the same image.
    pub stencil: Option<Attachment>,
    /// What the shaders see as `DrawIndex`.
    pub draw_index: u32,
    /// What they see as `ViewIndex`.
    pub view_index: u32,
    /// Whether the checker wants the vertex shader's outputs defined even if nothing is rasterised.
    pub checks_outputs: bool,
}

impl Draw<'_> {
    /// One instance of a list of triangles, over a picture of this size, with nothing bound or
    /// attached yet.
    pub fn new(vertices: Range<u32>, size: [u32; 2]) -> Self {
        Self {
            dispatch: Dispatch::default(),
            vertices,
            instances: 0..1,
            indices: None,
            attributes: Vec::new(),
            rasterization: Rasterization::new(size),
            operations: Operations::default(),
            values: Values::default(),
            colors: Vec::new(),
            depth: None,
            stencil: None,
            draw_index: 0,
            view_index: 0,
            checks_outputs: false,
        }
    }
}

/// What came of a draw.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Drawn {
    /// What the engine found wrong with the vertex shader. The locations are in its module.
    pub vertex: Outcome,
    /// The same for the fragment shader.
    pub fragment: Outcome,
    /// The samples that passed every test, if they were [counted](Operations::count_samples).
    pub samples: u64,
}
