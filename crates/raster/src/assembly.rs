//! Primitive assembly: from a stream of indices to primitives, and to the vertices that they need.
//!
//! A draw is cut into batches, so that its shaded vertices take a bounded amount of memory. Within
//! a batch and an instance, each vertex is listed once, however many primitives use it.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;

use crate::Topology;

/// A vertex to shade.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct VertexId {
    /// Its `VertexIndex`.
    pub index: u32,
    /// Its `InstanceIndex`.
    pub instance: u32,
}

/// A point, a line or a triangle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Assembled {
    /// Its vertices' places in the batch, from the provoking one. A point or a line repeats its
    /// last.
    pub vertices: [u32; 3],
    /// Its number in its instance.
    pub id: u32,
}

/// Some of a draw's primitives.
#[derive(Debug, Default)]
pub struct Batch {
    /// The vertices that they use.
    pub vertices: Vec<VertexId>,
    /// The primitives, in order.
    pub primitives: Vec<Assembled>,
}

impl Topology {
    /// The vertices in a primitive.
    pub fn corners(self) -> u32 {
        match self {
            Self::PointList => 1,
            Self::LineList | Self::LineStrip => 2,
            Self::TriangleList | Self::TriangleStrip | Self::TriangleFan => 3,
        }
    }
}

/// The indices that a list, a strip or a fan has had since it was last restarted.
#[derive(Default)]
struct Strip {
    len: u32,
    first: u32,
    /// The last three, from the oldest.
    recent: [u32; 3],
}

impl Strip {
    /// Adds an index, and returns those of the primitive that it completes, if any.
    fn push(&mut self, topology: Topology, newest: u32) -> Option<[u32; 3]> {
        if self.len == 0 {
            self.first = newest;
        }
        self.len += 1;
        let [_, oldest, previous] = self.recent;
        self.recent = [oldest, previous, newest];
        let len = self.len;
        match topology {
            Topology::PointList => Some([newest; 3]),
            Topology::LineList => len.is_multiple_of(2).then_some([previous, newest, newest]),
            Topology::LineStrip => (len >= 2).then_some([previous, newest, newest]),
            Topology::TriangleList => len.is_multiple_of(3).then_some(self.recent),
            Topology::TriangleStrip | Topology::TriangleFan if len < 3 => None,
            // Every second triangle is turned over, so that all face the same way.
            Topology::TriangleStrip if len.is_multiple_of(2) => Some([oldest, newest, previous]),
            Topology::TriangleStrip => Some(self.recent),
            Topology::TriangleFan => Some([previous, newest, self.first]),
        }
    }
}

/// Gives `each` a draw's primitives, in batches of about `most` vertices or primitives, until it
/// fails. An index of `None` restarts the list or the strip.
pub fn assemble<E>(
    topology: Topology,
    indices: impl Iterator<Item = Option<u32>> + Clone,
    instances: Range<u32>,
    most: usize,
    mut each: impl FnMut(&Batch) -> Result<(), E>,
) -> Result<(), E> {
    let mut batch = Batch::default();
    // The place in the batch of each of this instance's vertices, by its index.
    let mut places = FxHashMap::<u32, u32>::default();
    places.reserve(indices.size_hint().0.min(most));
    for instance in instances {
        let mut strip = Strip::default();
        let mut id = 0;
        places.clear();
        for index in indices.clone() {
            let Some(index) = index else {
                strip = Strip::default();
                continue;
            };
            let Some(corners) = strip.push(topology, index) else {
                continue;
            };
            if batch.vertices.len().max(batch.primitives.len()) >= most {
                each(&batch)?;
                batch.vertices.clear();
                batch.primitives.clear();
                places.clear();
            }
            let vertices = corners.map(|index| {
                *places.entry(index).or_insert_with(|| {
                    batch.vertices.push(VertexId { index, instance });
                    batch.vertices.len() as u32 - 1
                })
            });
            batch.primitives.push(Assembled { vertices, id });
            id += 1;
        }
        if id == 0 {
            // The other instances have no primitives either, and there may be billions of them.
            break;
        }
    }
    if batch.primitives.is_empty() {
        return Ok(());
    }
    each(&batch)
}
