//! Which vertex or pixel each lane of a draw's dispatch stands for.

use std::fmt;

use crate::{Fragments, lane_offset};

/// The vertices in a workgroup of a vertex shader.
pub const VERTEX_LANES: u32 = 64;

/// What a dispatch shades.
#[derive(Clone, Copy, Debug)]
pub enum Roster<'a> {
    /// The vertices with these indices and instances.
    Vertices(&'a [[u32; 2]]),
    /// These spans, of one block each.
    Fragments(&'a Fragments),
}

/// What one lane stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the fields are the built-ins of those names")]
pub enum Who {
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
    Nobody,
}

impl Roster<'_> {
    /// What a lane of a workgroup stands for.
    pub fn who(self, workgroup: u64, lane: u32) -> Who {
        let (workgroup, fragments) = match self {
            Self::Vertices(vertices) => {
                let vertex =
                    vertices.get((workgroup * u64::from(VERTEX_LANES) + u64::from(lane)) as usize);
                return vertex.map_or(Who::Nobody, |&[index, instance]| Who::Vertex {
                    index,
                    instance,
                });
            }
            Self::Fragments(fragments) => (workgroup as usize, fragments),
        };
        let Some(span) = fragments.spans.get(workgroup) else {
            return Who::Nobody;
        };
        let pixel = [0, 1].map(|axis| span.corner[axis] + lane_offset(lane)[axis]);
        let sample = fragments.per_sample.then_some(span.sample);
        let primitive = fragments.primitives[span.primitive as usize].id;
        match fragments.covered(workgroup).checked_shr(lane).unwrap_or(0) & 1 {
            0 => Who::Helper { pixel, primitive },
            _ => Who::Fragment {
                pixel,
                sample,
                primitive,
            },
        }
    }

    /// A bit for each lane of a workgroup that is a [`Who::Helper`].
    pub fn helpers(self, workgroup: u64) -> u32 {
        if let Self::Fragments(fragments) = self {
            (!fragments.covered(workgroup as usize)).into()
        } else {
            0
        }
    }
}

impl fmt::Display for Who {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Vertex { index, instance: 0 } => write!(f, "vertex {index}"),
            Self::Vertex { index, instance } => write!(f, "vertex {index} of instance {instance}"),
            Self::Fragment {
                pixel: [x, y],
                sample: None,
                ..
            } => write!(f, "pixel ({x}, {y})"),
            Self::Fragment {
                pixel: [x, y],
                sample: Some(sample),
                ..
            } => {
                write!(f, "sample {sample} of pixel ({x}, {y})")
            }
            Self::Helper { pixel: [x, y], .. } => write!(f, "the helper at pixel ({x}, {y})"),
            Self::Nobody => f.write_str("a spare invocation"),
        }
    }
}
