//! From a stream of indices to primitives, and to the vertices that they need, each once.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::Topology;

/// A point, a line or a triangle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Assembled {
    /// Its vertices' places in the batch, from the provoking one. A point or a line repeats its last.
    pub vertices: [u32; 3],
    /// Its number in its instance.
    pub id: u32,
}

/// Some of a draw's primitives.
#[derive(Debug, Default)]
pub struct Batch {
    /// The index and the instance of each vertex.
    pub vertices: Vec<[u32; 2]>,
    /// The primitives, in order.
    pub primitives: Vec<Assembled>,
}

impl Topology {
    /// The vertices in a primitive.
    pub fn corners(self) -> u32 {
        match self {
            Self::PointList => 1,
            Self::LineList | Self::LineStrip => 2,
            _ => 3,
        }
    }

    /// The primitive that the vertex at position `n` of a list or a strip completes. It is the last of `recent`.
    fn completed(self, n: u32, first: u32, recent @ [a, b, c]: [u32; 3]) -> Option<[u32; 3]> {
        match self {
            Self::PointList => Some([c; 3]),
            Self::LineList => (n % 2 == 1).then_some([b, c, c]),
            Self::LineStrip => (n > 0).then_some([b, c, c]),
            Self::TriangleList => (n % 3 == 2).then_some(recent),
            Self::TriangleStrip => (n > 1).then_some(if n % 2 == 1 { [a, c, b] } else { recent }),
            Self::TriangleFan => (n > 1).then_some([b, c, first]),
        }
    }
}

/// Gives `each` a draw's primitives, in batches of about `most` vertices or primitives, until it fails. An index of
/// `None` restarts the list or the strip.
pub fn assemble<E>(
    topology: Topology,
    indices: impl Iterator<Item = Option<u32>> + Clone,
    instances: Range<u32>,
    most: usize,
    mut each: impl FnMut(&Batch) -> Result<(), E>,
) -> Result<(), E> {
    let mut batch = Batch::default();
    let mut places = FxHashMap::<u32, u32>::default();
    places.reserve(indices.size_hint().0.min(most));
    for instance in instances {
        let mut n = 0;
        let mut id = 0;
        let mut first = 0;
        let mut recent = [0; 3];
        places.clear();
        for index in indices.clone() {
            let Some(index) = index else {
                n = 0;
                continue;
            };
            (first, recent, n) = (
                if n == 0 { index } else { first },
                [recent[1], recent[2], index],
                n + 1,
            );
            let Some(corners) = topology.completed(n - 1, first, recent) else {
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
                    batch.vertices.push([index, instance]);
                    batch.vertices.len() as u32 - 1
                })
            });
            batch.primitives.push(Assembled { vertices, id });
            id += 1;
        }
        if id == 0 {
            break;
        }
    }
    if batch.primitives.is_empty() {
        Ok(())
    } else {
        each(&batch)
    }
}
