//! Triangles that share edges cover each sample once, however they are clipped. Lines and points
//! cover the right samples.

use std::collections::HashSet;
use std::convert::Infallible;

use fastrand::Rng;
use spirula_image::Choice;
use spirula_raster::*;

/// A position, and one more word that is a clip distance or a point's size.
type Vertex = [f32; 5];
const EXTRA_WORD: u32 = 4;

fn layout(clip_distances: u32) -> VertexLayout {
    VertexLayout {
        stride: 5,
        clip: EXTRA_WORD..EXTRA_WORD + clip_distances,
        ..VertexLayout::default()
    }
}

fn rasterize(rasterizer: &Rasterizer<'_>, vertices: &[Vertex], batch: &Batch) -> Fragments {
    let shaded = batch
        .vertices
        .iter()
        .flat_map(|id| vertices[id.index as usize]);
    let bins = [rasterizer.bin(&shaded.collect::<Vec<_>>(), &batch.primitives)];
    let mut fragments = rasterizer.fragments();
    fragments.joins_blocks = true;
    for tile in rasterizer.tiles(&bins) {
        let Ok(()) = rasterizer.rasterize::<Infallible>(&bins, tile, &mut fragments, |_| Ok(()));
    }
    fragments
}

/// Adds one to `hits` for each sample that a block covers. It has a mask for each sample.
fn count_block(state: &Rasterization, [column, row]: [u32; 2], masks: &[u16], hits: &mut [u32]) {
    let [width, height] = state.scissor.clone().map(|range| range.end);
    for (mask, sample) in masks.iter().zip(0..) {
        for lane in (0..BLOCK_LANES).filter(|lane| mask >> lane & 1 != 0) {
            let x = column + lane_offset(lane)[0];
            let y = row + lane_offset(lane)[1];
            assert!(x < width && y < height);
            hits[((y * width + x) * state.samples + sample) as usize] += 1;
        }
    }
}

/// How many times a draw covers each sample of each pixel.
fn hits(
    state: &Rasterization,
    layout: &VertexLayout,
    vertices: &[Vertex],
    indices: &[u32],
) -> Vec<u32> {
    let [width, height] = state.scissor.clone().map(|range| range.end);
    let rasterizer = Rasterizer::new(state, layout, [width, height], None, false).unwrap();
    let is_one_shape = state.topology.corners() < 3 || state.polygon_mode == PolygonMode::Fill;
    let mut hits = vec![0; (width * height * state.samples) as usize];
    let indices = indices.iter().copied().map(Some);
    let Ok(()) = assemble::<Infallible>(state.topology, indices, 0..1, 50, |batch| {
        let fragments = rasterize(&rasterizer, vertices, batch);
        let mut shaded = HashSet::new();
        for span in &fragments.spans {
            let primitive = fragments.primitives[span.primitive as usize].id;
            let masks = fragments.masks[span.masks as usize..].chunks(state.samples as usize);
            for (block, masks) in (0..span.blocks).zip(masks) {
                let corner = [span.corner[0] + block * BLOCK_SIDE, span.corner[1]];
                if is_one_shape && state.samples > 1 {
                    let is_first = shaded.insert((primitive, corner));
                    assert!(
                        is_first,
                        "primitive {primitive} has two fragments at {corner:?}"
                    );
                }
                count_block(state, corner, masks, &mut hits);
            }
        }
        Ok(())
    });
    hits
}

/// A grid of triangles that covers the whole picture, with its inner vertices moved a little.
struct Mesh {
    cells: u32,
    /// How far it extends from the middle, where the picture's edge is at 1.
    reach: f32,
    /// Whether its vertices lie on the centres and corners of pixels.
    is_aligned: bool,
}

impl Mesh {
    fn coordinate(&self, rng: &mut Rng, line: u32, pixels: f32) -> f32 {
        let is_outer = line.is_multiple_of(self.cells);
        let jitter = if is_outer { 0.0 } else { 0.4 * rng.f32() - 0.2 };
        let at = ((line as f32 + jitter) / self.cells as f32 * 2.0 - 1.0) * self.reach;
        if self.is_aligned && pixels > 4.0 * self.cells as f32 {
            (at * pixels).round() / pixels
        } else {
            at
        }
    }

    fn vertices(&self, rng: &mut Rng, [width, height]: [f32; 2]) -> Vec<Vertex> {
        let mut vertices = Vec::new();
        for row in 0..=self.cells {
            for column in 0..=self.cells {
                let w = if self.is_aligned {
                    1.0
                } else {
                    0.5 + rng.f32()
                };
                let x = self.coordinate(rng, column, width);
                let y = self.coordinate(rng, row, height);
                vertices.push([x * w, y * w, 0.5 * w, w, rng.f32() - 0.5]);
            }
        }
        vertices
    }

    fn indices(&self) -> Vec<u32> {
        let down = self.cells + 1;
        let first_corners = (0..self.cells * self.cells).map(|cell| cell + cell / self.cells);
        let two_triangles = |first: u32| [0, 1, down, 1, down, down + 1].map(|step| first + step);
        first_corners.flat_map(two_triangles).collect()
    }
}

#[test]
fn a_mesh_and_its_two_sides_of_a_clip_distance_cover_each_sample_once() {
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        // Some pictures are several tiles wide, and some meshes reach far beyond the guard band.
        let widest = if seed % 10 == 0 { 1100 } else { 90 };
        let mut state = Rasterization::new([rng.u32(1..widest), rng.u32(1..70)]);
        state.samples = 1 << rng.u32(..4);
        let mesh = Mesh {
            cells: rng.u32(1..9),
            reach: [1.5, 1.5, 4000.0][seed as usize % 3],
            is_aligned: rng.bool(),
        };
        let mut vertices = mesh.vertices(rng, state.viewport.size);
        let indices = mesh.indices();
        let unclipped = hits(&state, &layout(0), &vertices, &indices);
        assert!(unclipped.iter().all(|&count| count == 1), "seed {seed}");
        if mesh.reach > 2.0 {
            continue;
        }

        let one_side = hits(&state, &layout(1), &vertices, &indices);
        for vertex in &mut vertices {
            vertex[EXTRA_WORD as usize] *= -1.0;
        }
        let other_side = hits(&state, &layout(1), &vertices, &indices);
        assert!(
            one_side.iter().zip(other_side).all(|(a, b)| a + b == 1),
            "seed {seed}"
        );
    }
}

#[test]
fn each_topology_and_mode_draws_its_shape() {
    let at = |x: f32, y: f32| [x / 3.0 - 1.0, y / 2.0 - 1.0, 0.0, 1.0, 2.0];
    let vertices = [at(1.0, 0.5), at(5.0, 0.5), at(1.0, 3.5), at(5.0, 3.5)];
    // A picture is written row by row, with how often each pixel is covered.
    let assert_draws = |picture: &str, change: fn(&mut Rasterization)| {
        let mut state = Rasterization::new([6, 4]);
        change(&mut state);
        let hits = hits(&state, &layout(0), &vertices, &[0, 1, 2, 3]);
        let show = |row: &[u32]| {
            row.iter()
                .map(|&count| ['.', '1', '2'][count as usize])
                .collect()
        };
        let rows: Vec<String> = hits.chunks(6).map(show).collect();
        assert_eq!(rows.join(" "), picture, "{state:?}");
    };
    assert_draws(".1111. .111.. .1.... ......", |_| {});
    assert_draws("1...1. ...... ...... 1...1.", |state| {
        state.topology = Topology::PointList
    });
    assert_draws(".1111. ...... ...... .1111.", |state| {
        state.topology = Topology::LineList
    });
    assert_draws("...... ...... ...... ......", |state| {
        state.cull_mode = CullMode::Back
    });
    assert_draws(".1111. .1111. .1111. ......", |state| {
        state.cull_mode = CullMode::Front;
        state.topology = Topology::TriangleStrip;
    });
    assert_draws("1...1. ...... ...... 1.....", |state| {
        state.polygon_mode = PolygonMode::Point
    });
    assert_draws("...11. ...1.. ...... ......", |state| {
        state.scissor[0].start = 3
    });
}

#[test]
fn positions_that_are_not_numbers_cover_nothing_outside_the_picture() {
    const EXTREMES: [f32; 9] = [
        0.0,
        1.0,
        -1.0,
        0.3,
        1e-40,
        1e38,
        -1e38,
        f32::INFINITY,
        f32::NAN,
    ];
    let rng = &mut Rng::with_seed(0);
    let extreme = |rng: &mut Rng| EXTREMES[rng.usize(..EXTREMES.len())];
    let indices: Vec<u32> = (0..30).collect();
    let mut covered = 0;
    for _ in 0..300 {
        let mut state = Rasterization::new([20, 20]);
        state.line_width = extreme(rng);
        state.depth_bias.slope = extreme(rng);
        state.viewport.size[1] *= extreme(rng);
        let vertices: [Vertex; 30] = std::array::from_fn(|_| std::array::from_fn(|_| extreme(rng)));
        state.topology = Topology::ALL[rng.usize(..Topology::ALL.len())];
        let layout = VertexLayout {
            point_size: Some(EXTRA_WORD),
            ..layout(rng.u32(..2))
        };
        // `hits` asserts that each sample is in the picture.
        covered += hits(&state, &layout, &vertices, &indices)
            .iter()
            .sum::<u32>();
    }
    assert!(covered > 0);
}

#[test]
fn strips_restart_and_each_vertex_is_listed_once() {
    const RESTART: u32 = u32::MAX;
    let indices = [7, 8, 9, 4, RESTART, 9, 8, RESTART, 1, 9, 7];
    let indices = indices.map(|index| (index != RESTART).then_some(index));
    let instances = 3..5;
    for (topology, triangles) in [
        (Topology::TriangleStrip, [[7, 8, 9], [8, 4, 9], [1, 9, 7]]),
        (Topology::TriangleFan, [[8, 9, 7], [9, 4, 7], [9, 7, 1]]),
    ] {
        let mut found = Vec::new();
        let Ok(()) = assemble::<Infallible>(
            topology,
            indices.into_iter(),
            instances.clone(),
            100,
            |batch| {
                assert_eq!(batch.vertices.len(), 10);
                for primitive in &batch.primitives {
                    let vertices = primitive
                        .vertices
                        .map(|place| batch.vertices[place as usize]);
                    found.push((primitive.id, vertices));
                }
                Ok(())
            },
        );
        let mut expected = Vec::new();
        for instance in instances.clone() {
            for (indices, id) in triangles.into_iter().zip(0..) {
                expected.push((id, indices.map(|index| VertexId { index, instance })));
            }
        }
        assert_eq!(found, expected);
    }
}
