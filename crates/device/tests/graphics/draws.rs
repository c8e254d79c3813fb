//! Draws against arithmetic done here, and against each other on every engine and at any number of threads.

use spirula_device::{Attachment, Attribute, Buffer, Draw, Engine, GraphicsPipeline, VectorLevel};
use spirula_image::{Aspect, Choice, CompareOp, Format, Image, View};
use spirula_raster::*;
use spirula_spec::ExecutionModel;

use crate::{engines, pipeline};

/// A position and a colour.
type Vertex = [[f32; 4]; 2];

fn painter(decorations: &str, engine: (Engine, VectorLevel)) -> GraphicsPipeline {
    let text = include_str!("paint.spvasm").replace("DECORATIONS", decorations);
    let [vertex, fragment] =
        [ExecutionModel::Vertex, ExecutionModel::Fragment].map(|it| pipeline(&text, it, engine));
    GraphicsPipeline::new(vertex, Some(fragment)).unwrap()
}

/// A draw of `vertices`, which are the first buffer. The others are zeroed images of these formats.
fn scene(
    vertices: &[Vertex],
    size: [u32; 2],
    samples: u32,
    formats: &[&str],
) -> (Draw<'static>, Vec<Buffer>) {
    let mut draw = Draw::new(0..vertices.len() as u32, size);
    let attribute = |n: u32| Attribute {
        location: n,
        format: Format::R32G32B32A32_SFLOAT,
        offset: 16 * u64::from(n),
        stride: 32,
        ..Default::default()
    };
    (draw.attributes, draw.rasterization.samples) = (vec![attribute(0), attribute(1)], samples);
    let mut buffers = vec![Buffer::from_bytes(bytemuck::cast_slice(vertices)).unwrap()];
    for format in formats.iter().map(|name| Format::from_name(name).unwrap()) {
        let view = Image {
            samples,
            ..Image::new(format, [size[0], size[1], 1])
        }
        .view();
        let attachment = |aspect| {
            format.aspect(aspect).map(|_| Attachment {
                buffer: buffers.len(),
                offset: 0,
                view: View { aspect, ..view },
            })
        };
        draw.colors
            .extend(attachment(Aspect::Color).map(|it| Some((it, Blend::default()))));
        (draw.depth, draw.stencil) = (
            draw.depth.or(attachment(Aspect::Depth)),
            draw.stencil.or(attachment(Aspect::Stencil)),
        );
        buffers.push(Buffer::new(view.image.bytes()).unwrap());
    }
    (draw, buffers)
}

fn floats(buffer: &Buffer) -> &[[f32; 4]] {
    bytemuck::cast_slice(buffer.bytes())
}

/// One vertex is behind the eye, so the triangle is clipped, and yet each colour is a known function of the pixel.
#[test]
fn attributes_are_interpolated_in_perspective_or_not_through_clipping() {
    let positions = [
        [-3.0, 2.0, 0.5, 2.0],
        [5.0, 4.0, 2.0, 4.0],
        [0.2, -3.0, -2.0, -0.5],
    ];
    // The first two components are x and y in clip space, and then the same over w.
    let vertices = positions.map(|[x, y, z, w]| [[x, y, z, w], [x, w, x / w, y / w]]);
    for (decoration, engine) in engines()
        .into_iter()
        .flat_map(|it| ["", "OpDecorate %color NoPerspective"].map(|how| (how, it)))
    {
        let (draw, mut buffers) = scene(&vertices, [37, 22], 1, &["R32G32B32A32_SFLOAT"; 2]);
        let drawn = painter(decoration, engine)
            .draw(&mut buffers, &draw)
            .unwrap();
        assert_eq!(
            (drawn.vertex.diagnostics(), drawn.fragment.diagnostics()),
            (vec![], vec![])
        );
        let covered = floats(&buffers[1])
            .iter()
            .zip(floats(&buffers[2]))
            .enumerate()
            .filter(|(_, it)| *it.0 != [0.0; 4]);
        assert!(covered.clone().count() > 150);
        for (n, (color, slope)) in covered {
            let [x, y] = [(n % 37, 37), (n / 37, 22)]
                .map(|(at, size)| (2 * at + 1) as f32 / size as f32 - 1.0);
            let errors = match decoration {
                "" => [color[0] / color[1] - x, 0.0, 0.0],
                _ => [color[2] - x, color[3] - y, slope[3] - 2.0 / 22.0],
            };
            assert!(
                errors.iter().all(|it| it.abs() < 1e-3),
                "{errors:?} at {n} on {engine:?} {decoration}"
            );
        }
    }
}

#[test]
fn the_nearest_triangle_wins_and_stencil_and_samples_count_the_rest() {
    let layer = |(depth, red): (f32, f32)| {
        [[-1.0, -1.0], [3.0, -1.0], [-1.0, 3.0]].map(|[x, y]| [[x, y, depth, 1.0], [red; 4]])
    };
    let vertices = Vec::from_iter(
        [(0.25, 0.2), (0.75, 0.4), (0.5, 0.6), (0.75, 0.8)]
            .into_iter()
            .flat_map(layer),
    );
    for (engine, format) in engines().into_iter().zip(
        [
            "D24_UNORM_S8_UINT",
            "D32_SFLOAT_S8_UINT",
            "D16_UNORM_S8_UINT",
        ]
        .iter()
        .cycle(),
    ) {
        let (mut draw, mut buffers) = scene(&vertices, [9, 6], 4, &["R8_UNORM", format]);
        let test = StencilTest {
            compare: CompareOp::Always,
            depth_fail: StencilOp::DecrementAndWrap,
            ..Default::default()
        };
        (
            draw.operations.stencil,
            draw.values.stencil[0].write_mask,
            draw.values.stencil[1].write_mask,
        ) = (Some([test; 2]), 0x7f, 0x7f);
        (draw.operations.depth, draw.operations.count_samples) = (
            Some(DepthTest {
                compare: CompareOp::Greater,
                write: true,
            }),
            true,
        );
        assert_eq!(
            painter("", engine)
                .draw(&mut buffers, &draw)
                .unwrap()
                .samples,
            2 * 9 * 6 * 4,
            "{engine:?}"
        );
        assert_eq!(buffers[1].bytes(), [102; 9 * 6 * 4], "{engine:?}");
        let [depth, stencil] = [draw.depth, draw.stencil].map(|it| it.unwrap().view.texel());
        for texel in buffers[2].bytes().chunks(depth.bytes as usize) {
            assert_eq!(
                [depth.first().get(texel), stencil.first().get(texel)],
                [depth.first().encode(0.75), 0x7e],
                "{engine:?}"
            );
        }
    }
}

fn any<T: Choice>(rng: &mut fastrand::Rng) -> T {
    T::ALL[rng.usize(..T::ALL.len())]
}

#[test]
fn every_engine_and_thread_count_draws_the_same_picture() {
    let painters = Vec::from_iter(engines().into_iter().map(|it| (it, painter("", it))));
    let mut painted = 0;
    for seed in 0..8 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let vertex = |_| {
            let w = rng.f32() * 2.0 - 0.1;
            let color = [(); 4].map(|()| rng.f32());
            [
                [
                    rng.f32() * 3.0 - 1.5,
                    rng.f32() * 3.0 - 1.5,
                    rng.f32() * 1.2 - 0.1,
                    w,
                ],
                color,
            ]
        };
        let vertices = Vec::from_iter((0..24).map(vertex));
        let samples = [1, 1, 2, 4][rng.usize(..4)];
        let formats = [
            [
                "B8G8R8A8_SRGB",
                "R5G6B5_UNORM_PACK16",
                "R16G16B16A16_SFLOAT",
                "R8G8B8_SNORM",
            ][seed as usize % 4],
            "R32_SFLOAT",
            "D24_UNORM_S8_UINT",
        ];
        let size = if seed == 0 {
            [530, 35]
        } else {
            [rng.u32(1..70), rng.u32(1..70)]
        };
        let mut draw = scene(&vertices, size, samples, &formats).0;
        let equation = |_| Equation {
            source: any(rng),
            destination: BlendFactor::OneMinusSrcAlpha,
            op: BlendOp::Add,
        };
        draw.colors[0].as_mut().unwrap().1.equations = Some([(); 2].map(equation));
        (draw.rasterization.topology, draw.rasterization.line_width) =
            (Topology::ALL[5 - seed as usize % 5], 3.0);
        draw.operations.sample_shading = rng.bool();
        draw.operations.depth = Some(DepthTest {
            compare: CompareOp::GreaterOrEqual,
            write: rng.bool(),
        });
        draw.operations.stencil = Some([(); 2].map(|()| StencilTest {
            compare: CompareOp::Always,
            fail: any(rng),
            depth_fail: any(rng),
            pass: any(rng),
        }));
        draw.values.stencil = [StencilValues {
            reference: 5,
            compare_mask: 0xff,
            write_mask: 0xff,
        }; 2];
        let mut pictures =
            painters
                .iter()
                .zip([1, 3].into_iter().cycle())
                .map(|((engine, painter), threads)| {
                    let mut buffers = scene(&vertices, size, samples, &formats).1;
                    draw.dispatch.threads = threads;
                    painter.draw(&mut buffers, &draw).unwrap();
                    (
                        engine,
                        Vec::from_iter(
                            buffers[1..]
                                .iter()
                                .flat_map(|it| it.bytes().iter().copied()),
                        ),
                    )
                });
        let (_, first) = pictures.next().unwrap();
        painted += usize::from(first.iter().any(|&byte| byte != 0));
        pictures
            .for_each(|(engine, picture)| assert!(picture == first, "seed {seed} on {engine:?}"));
    }
    assert_eq!(painted, 8);
}

#[test]
fn bad_attachments_and_indices_are_refused_by_name() {
    let painter = painter("", (Engine::Vm, VectorLevel::host()));
    type Change = fn(&mut Draw<'_>);
    let cases: [(Change, &str); 4] = [
        (
            |it| it.rasterization.samples = 4,
            "the colour attachment at location 0 has 1 samples, but the draw 4",
        ),
        (
            |it| it.depth = it.colors[0].map(|it| it.0),
            "in the depth attachment, R8_UNORM has no depth aspect",
        ),
        (
            |it| it.colors[0].as_mut().unwrap().0.offset = 1,
            "location 0 is bound to bytes 1..17 of a buffer of 16",
        ),
        (
            |it| {
                it.indices = Some(spirula_device::Indices {
                    buffer: 1,
                    offset: 8,
                    bytes: 4,
                    ..Default::default()
                })
            },
            "the list of indices is bound to bytes 8..20",
        ),
    ];
    for (spoil, message) in cases {
        let (mut draw, mut buffers) = scene(&[[[0.0; 4]; 2]; 3], [4, 4], 1, &["R8_UNORM"]);
        spoil(&mut draw);
        let error = painter.draw(&mut buffers, &draw).unwrap_err();
        assert!(error.message.contains(message), "{error}");
    }
}
