//! Primitive assembly, clipping and rasterisation, and the state of the fragment operations. It
//! knows no shader.
//!
//! [`assemble`] lists the vertices to shade. A [`Rasterizer`] then clips the primitives, turns them
//! all into triangles on a grid of 1/256 pixel, and sorts those into [`Bins`] by the rows of
//! *tiles* that they touch. For one tile at a time, it lists the *blocks* of 4x4 pixels that each
//! triangle covers, as [`Fragments`]. Interpolation, depth, stencil and blending are not here: they
//! run as part of the fragment shader's code, which the lowering builds from [`Operations`].

mod assembly;
mod clip;
mod cover;
mod edge;
mod fragments;
mod lane_map;
mod setup;
mod state;
mod triangle;

pub use assembly::{Assembled, Batch, VertexId, assemble};
pub use clip::{MAX_DISTANCES, VertexLayout};
pub use fragments::{
    BLOCK_LANES, BLOCK_SIDE, Fragments, Plane, Primitive, Span, lane_offset, sample_positions,
};
pub use lane_map::{LaneMap, StageInvocation, VERTEX_LANES};
pub use setup::{Bins, Rasterizer};
pub use state::*;
pub use triangle::MAX_WIDTH;
