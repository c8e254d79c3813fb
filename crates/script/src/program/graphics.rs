//! What a script's graphics pipelines draw, and what they draw to.

use std::collections::BTreeMap;
use std::ops::Range;

use spirula_image::{Color, Format};
use spirula_raster::Topology;

use super::{BufferId, ImagePart};
use crate::state::FixedState;

/// A graphics pipeline's attachments and vertex data.
#[derive(Clone, Debug)]
pub(crate) struct GraphicsSetup {
    /// The width and height of the framebuffer.
    pub size: [u32; 2],
    /// By location.
    pub colors: BTreeMap<u32, ImagePart>,
    pub depth_stencil: Option<ImagePart>,
    /// Where the multisampled colour attachments are resolved to, in the order of their locations.
    pub resolves: Vec<ImagePart>,
    /// By location.
    pub vertex_data: BTreeMap<u32, VertexData>,
    pub index_data: Option<IndexData>,
}

impl Default for GraphicsSetup {
    /// The size is Amber's default.
    fn default() -> Self {
        Self {
            size: [250; 2],
            colors: BTreeMap::new(),
            depth_stencil: None,
            resolves: Vec::new(),
            vertex_data: BTreeMap::new(),
            index_data: None,
        }
    }
}

/// Where one input of a vertex shader comes from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct VertexData {
    pub buffer: BufferId,
    pub format: Format,
    pub offset: u64,
    pub stride: u32,
    pub per_instance: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct IndexData {
    pub buffer: BufferId,
    /// The bytes in each index.
    pub index_size: u32,
}

/// What an aspect is cleared to. In AmberScript 255 means 1.0, but only in a format of fractions.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ClearColor {
    pub for_fractions: Color,
    pub for_integers: Color,
}

impl ClearColor {
    /// The same numbers in every format.
    pub const fn exactly(color: Color) -> Self {
        Self {
            for_fractions: color,
            for_integers: color,
        }
    }
}

#[derive(Debug)]
pub(crate) struct DrawCall {
    pub geometry: Geometry,
    pub state: FixedState,
}

#[derive(Debug)]
pub(crate) enum Geometry {
    Rectangle(Rectangle),
    Arrays(Arrays),
}

/// A rectangle whose vertices the script runner makes, as the vertex shader's first input.
#[derive(Debug)]
pub(crate) struct Rectangle {
    pub corner: [f32; 2],
    pub size: [f32; 2],
    /// Whether those are in pixels, rather than in clip coordinates.
    pub is_in_pixels: bool,
    /// The columns and rows of a grid, with two triangles in each cell. With none it is one strip.
    pub cells: Option<[u32; 2]>,
}

/// A draw of the pipeline's own vertex data.
#[derive(Debug)]
pub(crate) struct Arrays {
    pub topology: Topology,
    pub is_indexed: bool,
    /// The first vertex. As in Amber, an indexed draw instead adds this to each index.
    pub first: u32,
    /// With none, as many vertices or indices as the data has.
    pub count: Option<u32>,
    pub instances: Range<u32>,
    /// What an indexed draw also adds to each index.
    pub vertex_offset: i32,
    /// What the shaders see as `DrawIndex`.
    pub draw_index: u32,
    /// What they see as `ViewIndex`.
    pub view_index: u32,
}

impl Arrays {
    /// One instance of all the vertices.
    pub fn new(topology: Topology) -> Self {
        Self {
            topology,
            is_indexed: false,
            first: 0,
            count: None,
            instances: 0..1,
            vertex_offset: 0,
            draw_index: 0,
            view_index: 0,
        }
    }
}
