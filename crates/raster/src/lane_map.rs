//! Which vertex or pixel each lane of a draw's dispatch stands for.
//!
//! The engines see only workgroups and lanes. The checker and the debugger use a [`LaneMap`] to
//! speak of vertices and pixels instead.

use std::fmt;

use crate::{Fragments, VertexId, lane_offset};

/// The vertices in a workgroup of a vertex shader.
pub const VERTEX_LANES: u32 = 64;

/// What a dispatch shades.
#[derive(Clone, Copy, Debug)]
pub enum LaneMap<'a> {
    /// These vertices.
    Vertices(&'a [VertexId]),
    /// These spans, of one block each.
    Fragments(&'a Fragments),
}

/// What one lane stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the fields are the built-ins of those names")]
pub enum StageInvocation {
    /// A vertex.
    Vertex { index: u32, instance: u32 },
    /// A fragment. It has a sample if samples are shaded apart.
    Fragment {
        pixel: [u32; 2],
        sample: Option<u32>,
        primitive: u32,
    },
    /// A pixel that the primitive does not cover, which runs only if its quad needs it.
    Helper { pixel: [u32; 2], primitive: u32 },
    /// Nothing: there are fewer vertices than lanes.
    Spare,
}

impl LaneMap<'_> {
    /// What a lane of a workgroup stands for.
    pub fn invocation(self, workgroup: u64, lane: u32) -> StageInvocation {
        let found = match self {
            Self::Vertices(vertices) => vertex(vertices, workgroup as usize, lane),
            Self::Fragments(fragments) => fragment(fragments, workgroup as usize, lane),
        };
        found.unwrap_or(StageInvocation::Spare)
    }

    /// A bit for each lane of a workgroup that is a [`StageInvocation::Helper`].
    pub fn helpers(self, workgroup: u64) -> u32 {
        match self {
            Self::Vertices(_) => 0,
            Self::Fragments(fragments) => (!fragments.covered(workgroup as usize)).into(),
        }
    }
}

fn vertex(vertices: &[VertexId], workgroup: usize, lane: u32) -> Option<StageInvocation> {
    let number = workgroup * VERTEX_LANES as usize + lane as usize;
    let &VertexId { index, instance } = vertices.get(number)?;
    Some(StageInvocation::Vertex { index, instance })
}

fn fragment(fragments: &Fragments, workgroup: usize, lane: u32) -> Option<StageInvocation> {
    let span = fragments.spans.get(workgroup)?;
    let pixel = [0, 1].map(|axis| span.corner[axis] + lane_offset(lane)[axis]);
    let primitive = fragments.primitives[span.primitive as usize].id;
    let from_lane = fragments.covered(workgroup).checked_shr(lane).unwrap_or(0);
    if from_lane & 1 == 0 {
        return Some(StageInvocation::Helper { pixel, primitive });
    }
    Some(StageInvocation::Fragment {
        pixel,
        sample: fragments.per_sample.then_some(span.sample),
        primitive,
    })
}

impl fmt::Display for StageInvocation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Vertex { index, instance: 0 } => write!(formatter, "vertex {index}"),
            Self::Vertex { index, instance } => {
                write!(formatter, "vertex {index} of instance {instance}")
            }
            Self::Fragment {
                pixel: [x, y],
                sample,
                ..
            } => {
                if let Some(sample) = sample {
                    write!(formatter, "sample {sample} of ")?;
                }
                write!(formatter, "pixel ({x}, {y})")
            }
            Self::Helper { pixel: [x, y], .. } => {
                write!(formatter, "the helper at pixel ({x}, {y})")
            }
            Self::Spare => formatter.write_str("a spare invocation"),
        }
    }
}
