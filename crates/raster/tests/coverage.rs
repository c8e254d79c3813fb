//! Triangles that share edges cover each sample once, however they are clipped, and lines and points the right ones.

use std::convert::Infallible;

use spirula_raster::*;

/// How many times each sample of each pixel is covered. A vertex is a position and one more word.
fn hits(
    state: &Rasterization,
    layout: &VertexLayout,
    vertices: &[[f32; 5]],
    indices: &[u32],
) -> Vec<u32> {
    let [width, height] = state.scissor.clone().map(|range| range.end);
    let rasterizer = Rasterizer::new(state, layout, [width, height], None, false).unwrap();
    let mut hits = vec![0; (width * height * state.samples) as usize];
    let Ok(()) = assemble::<Infallible>(
        state.topology,
        indices.iter().copied().map(Some),
        0..1,
        50,
        |batch| {
            let words = Vec::from_iter(
                batch
                    .vertices
                    .iter()
                    .flat_map(|vertex| vertices[vertex.index as usize]),
            );
            let bins = [rasterizer.bin(&words, &batch.primitives)];
            let mut fragments = rasterizer.fragments();
            fragments.joins_blocks = true;
            rasterizer.tiles(&bins).into_iter().try_for_each(|tile| {
                rasterizer.rasterize(&bins, tile, &mut fragments, |_| Ok::<_, Infallible>(()))
            })?;
            let mut shaded = std::collections::HashSet::new();
            for span in &fragments.spans {
                let is_one_shape =
                    state.topology.corners() < 3 || state.polygon_mode == PolygonMode::Fill;
                for block in (0..span.blocks).filter(|_| is_one_shape && state.samples > 1) {
                    let place = (
                        fragments.primitives[span.primitive as usize].id,
                        span.corner[0] + block * 4,
                        span.corner[1],
                    );
                    assert!(
                        shaded.insert(place),
                        "a primitive has two fragments in the block {place:?}"
                    );
                }
                for (n, lane) in (0..span.blocks * state.samples)
                    .flat_map(|n| (0..BLOCK_LANES).map(move |lane| (n, lane)))
                {
                    if fragments.masks[(span.masks + n) as usize] >> lane & 1 != 0 {
                        let x = span.corner[0] + n / state.samples * 4 + lane_offset(lane)[0];
                        let y = span.corner[1] + lane_offset(lane)[1];
                        assert!(x < width && y < height);
                        hits[((y * width + x) * state.samples + n % state.samples) as usize] += 1;
                    }
                }
            }
            Ok(())
        },
    );
    hits
}

fn layout(clips: u32) -> VertexLayout {
    VertexLayout {
        stride: 5,
        clip: 4..4 + clips,
        ..VertexLayout::default()
    }
}

#[test]
fn a_mesh_and_its_two_sides_of_a_clip_distance_cover_each_sample_once() {
    for seed in 0..60 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut state = Rasterization::new([
            rng.u32(1..if seed % 10 == 0 { 1100 } else { 90 }),
            rng.u32(1..70),
        ]);
        state.samples = 1 << rng.u32(..4);
        // Some meshes reach far beyond the guard band, and some have their vertices on pixels' centres and corners.
        let cells = rng.u32(1..9);
        let reach = [1.5, 1.5, 4000.0][seed as usize % 3];
        let is_aligned = rng.bool();
        let mut vertices = Vec::from_iter((0..(cells + 1).pow(2)).map(|n| {
            let w = if is_aligned { 1.0 } else { 0.5 + rng.f32() };
            let [x, y] = [0, 1].map(|axis| {
                let cell = [n % (cells + 1), n / (cells + 1)][axis];
                let jitter = if cell % cells == 0 {
                    0.0
                } else {
                    0.4 * rng.f32() - 0.2
                };
                let at = ((cell as f32 + jitter) / cells as f32 * 2.0 - 1.0) * reach;
                let size = state.viewport.size[axis];
                if is_aligned && size > 4.0 * cells as f32 {
                    (at * size).round() / size
                } else {
                    at
                }
            });
            [x * w, y * w, 0.5 * w, w, rng.f32() - 0.5]
        }));
        let corners = (0..cells * cells).map(|n| n + n / cells);
        let indices = Vec::from_iter(
            corners.flat_map(|n| [0, 1, cells + 1, 1, cells + 1, cells + 2].map(|it| n + it)),
        );
        assert!(
            hits(&state, &layout(0), &vertices, &indices)
                .iter()
                .all(|&it| it == 1),
            "seed {seed}"
        );
        if reach < 2.0 {
            let inside = hits(&state, &layout(1), &vertices, &indices);
            vertices
                .iter_mut()
                .for_each(|vertex| vertex[4] = -vertex[4]);
            assert!(
                hits(&state, &layout(1), &vertices, &indices)
                    .iter()
                    .zip(inside)
                    .all(|(a, b)| a + b == 1),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn each_topology_and_mode_draws_its_shape() {
    let at = |x: f32, y: f32| [x / 3.0 - 1.0, y / 2.0 - 1.0, 0.0, 1.0, 2.0];
    let vertices = [at(1.0, 0.5), at(5.0, 0.5), at(1.0, 3.5), at(5.0, 3.5)];
    type Change = fn(&mut Rasterization);
    let cases: [(Change, &str); 7] = [
        (
            |it| it.topology = Topology::PointList,
            "1...1. ...... ...... 1...1.",
        ),
        (
            |it| it.topology = Topology::LineList,
            ".1111. ...... ...... .1111.",
        ),
        (|_| {}, ".1111. .111.. .1.... ......"),
        (
            |it| it.cull_mode = CullMode::Back,
            "...... ...... ...... ......",
        ),
        (
            |it| (it.cull_mode, it.topology) = (CullMode::Front, Topology::TriangleStrip),
            ".1111. .1111. .1111. ......",
        ),
        (
            |it| it.polygon_mode = PolygonMode::Point,
            "1...1. ...... ...... 1.....",
        ),
        (|it| it.scissor[0].start = 3, "...11. ...1.. ...... ......"),
    ];
    for (change, picture) in cases {
        let mut state = Rasterization::new([6, 4]);
        change(&mut state);
        let hits = hits(&state, &layout(0), &vertices, &[0, 1, 2, 3]);
        let rows = hits
            .chunks(6)
            .map(|row| String::from_iter(row.iter().map(|&it| ['.', '1', '2'][it as usize])));
        assert_eq!(Vec::from_iter(rows).join(" "), picture, "{state:?}");
    }
}

#[test]
fn positions_that_are_not_numbers_cover_nothing_outside_the_picture() {
    let mut rng = fastrand::Rng::with_seed(0);
    let edges = [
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
    let mut total = 0;
    for _ in 0..300 {
        let mut state = Rasterization::new([20, 20]);
        let mut edge = || edges[rng.usize(..edges.len())];
        (state.line_width, state.depth_bias.slope) = (edge(), edge());
        state.viewport.size[1] *= edge();
        let vertices = [(); 30].map(|()| [(); 5].map(|()| edge()));
        state.topology = rng
            .choice(<Topology as spirula_image::Choice>::ALL)
            .copied()
            .unwrap();
        let layout = VertexLayout {
            point_size: Some(4),
            ..layout(rng.u32(..2))
        };
        total += hits(&state, &layout, &vertices, &Vec::from_iter(0..30))
            .iter()
            .sum::<u32>();
    }
    assert!(total > 0);
}

#[test]
fn strips_restart_and_each_vertex_is_listed_once() {
    let indices = [
        Some(7),
        Some(8),
        Some(9),
        Some(4),
        None,
        Some(9),
        Some(8),
        None,
        Some(1),
        Some(9),
        Some(7),
    ];
    let cases = [
        (Topology::TriangleStrip, [[7, 8, 9], [8, 4, 9], [1, 9, 7]]),
        (Topology::TriangleFan, [[8, 9, 7], [9, 4, 7], [9, 7, 1]]),
    ];
    for (topology, expected) in cases {
        let mut found = Vec::new();
        let Ok(()) = assemble::<Infallible>(topology, indices.into_iter(), 3..5, 100, |batch| {
            assert_eq!(batch.vertices.len(), 10);
            found.extend(
                batch
                    .primitives
                    .iter()
                    .map(|it| (it.id, it.vertices.map(|n| batch.vertices[n as usize]))),
            );
            Ok(())
        });
        let each = |instance| {
            (0..)
                .zip(expected)
                .map(move |(id, corners)| (id, corners.map(|index| VertexId { index, instance })))
        };
        assert_eq!(found, Vec::from_iter((3..5).flat_map(each)));
    }
}
