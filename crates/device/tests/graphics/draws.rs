//! Draws against arithmetic done here, and against each other on every engine and at any number of
//! threads.

use fastrand::Rng;
use spirula_device::{
    Attachment, Attribute, Draw, Engine, GraphicsPipeline, HostMemory, Indices, VectorLevel,
};
use spirula_image::{Aspect, Choice, CompareOp, Format, Image, View};
use spirula_raster::*;
use spirula_spec::ExecutionModel;

use crate::{Target, any, pipeline, targets};

#[derive(Clone, Copy)]
struct Vertex {
    position: [f32; 4],
    color: [f32; 4],
}

const PACKED_STRIDE: u32 = 32;

/// A pipeline that paints its first attachment with the vertices' colours, and its second with how
/// fast those change down the picture.
fn painter(decorations: &str, target: Target) -> GraphicsPipeline {
    let text = include_str!("paint.spvasm").replace("DECORATIONS", decorations);
    let vertex = pipeline(&text, ExecutionModel::Vertex, target);
    let fragment = pipeline(&text, ExecutionModel::Fragment, target);
    GraphicsPipeline::new(vertex, Some(fragment)).unwrap()
}

fn attributes(vertices: &[Vertex], stride: u32) -> Vec<Attribute> {
    let memory = HostMemory::new(vertices.len() as u64 * u64::from(stride)).unwrap();
    for (vertex, offset) in vertices.iter().zip((0..).step_by(stride as usize)) {
        let words = [vertex.position, vertex.color];
        memory.write(offset, bytemuck::bytes_of(&words)).unwrap();
    }
    let attribute = |location: u32| Attribute {
        location,
        format: Format::R32G32B32A32_SFLOAT,
        memory: memory.part(16 * u64::from(location)..memory.len()).unwrap(),
        stride,
        per_instance: false,
    };
    vec![attribute(0), attribute(1)]
}

/// A draw, and the memory of its attachments.
struct Scene {
    draw: Draw<'static>,
    images: Vec<HostMemory>,
}

impl Scene {
    /// A draw of `vertices` onto zeroed images of these formats.
    fn new(vertices: &[Vertex], size: [u32; 2], samples: u32, formats: &[&str]) -> Self {
        let mut draw = Draw::new(0..vertices.len() as u32, size);
        draw.attributes = attributes(vertices, PACKED_STRIDE);
        draw.rasterization.samples = samples;
        let mut images = Vec::new();
        for name in formats {
            let format = Format::from_name(name).unwrap();
            let image = Image {
                samples,
                ..Image::new(format, [size[0], size[1], 1])
            };
            let memory = HostMemory::new(image.bytes()).unwrap();
            for &aspect in Aspect::ALL
                .iter()
                .filter(|&&aspect| format.aspect(aspect).is_some())
            {
                let attachment = Attachment {
                    memory: memory.clone(),
                    view: View {
                        aspect,
                        ..image.view()
                    },
                };
                match aspect {
                    Aspect::Color => draw.colors.push(Some((attachment, Blend::default()))),
                    Aspect::Depth => draw.depth = Some(attachment),
                    Aspect::Stencil => draw.stencil = Some(attachment),
                }
            }
            images.push(memory);
        }
        Self { draw, images }
    }

    /// Zeroes the images, draws, and returns all their bytes.
    fn paint(&self, painter: &GraphicsPipeline) -> Vec<u8> {
        self.images.iter().for_each(|image| image.fill(&[0]));
        painter.draw(&self.draw).unwrap();
        self.images.iter().flat_map(HostMemory::to_vec).collect()
    }

    fn colors(&self, image: usize) -> Vec<[f32; 4]> {
        bytemuck::pod_collect_to_vec(&self.images[image].to_vec())
    }
}

/// A triangle that covers the whole picture.
fn covering(depth: f32, color: [f32; 4]) -> [Vertex; 3] {
    [[-1.0, -1.0], [3.0, -1.0], [-1.0, 3.0]].map(|[x, y]| Vertex {
        position: [x, y, depth, 1.0],
        color,
    })
}

/// One vertex is behind the eye, so the triangle is clipped, and yet each colour is a known
/// function of the pixel.
#[test]
fn attributes_are_interpolated_in_perspective_or_not_through_clipping() {
    const WIDTH: usize = 37;
    const HEIGHT: usize = 22;
    let positions = [
        [-3.0, 2.0, 0.5, 2.0],
        [5.0, 4.0, 2.0, 4.0],
        [0.2, -3.0, -2.0, -0.5],
    ];
    // In perspective, the first component over the second is the pixel's x. Without perspective,
    // the last two are its x and y.
    let vertices = positions.map(|position @ [x, y, _, w]| Vertex {
        position,
        color: [x, w, x / w, y / w],
    });
    let centre = |pixel: usize, size: usize| (2 * pixel + 1) as f32 / size as f32 - 1.0;
    for target in targets() {
        for decoration in ["", "OpDecorate %color NoPerspective"] {
            let size = [WIDTH as u32, HEIGHT as u32];
            let scene = Scene::new(&vertices, size, 1, &["R32G32B32A32_SFLOAT"; 2]);
            let drawn = painter(decoration, target).draw(&scene.draw).unwrap();
            assert!(
                drawn.vertex.is_empty() && drawn.fragment.is_empty(),
                "{drawn:?}"
            );

            let slopes = scene.colors(1);
            let mut covered: Vec<_> = scene.colors(0).into_iter().enumerate().collect();
            covered.retain(|&(_, color)| color != [0.0; 4]);
            assert!(covered.len() > 150);
            for (pixel, color) in covered {
                let x = centre(pixel % WIDTH, WIDTH);
                let y = centre(pixel / WIDTH, HEIGHT);
                let errors = match decoration {
                    "" => vec![color[0] / color[1] - x],
                    _ => vec![
                        color[2] - x,
                        color[3] - y,
                        slopes[pixel][3] - 2.0 / HEIGHT as f32,
                    ],
                };
                assert!(
                    errors.iter().all(|error| error.abs() < 1e-3),
                    "{errors:?} at {pixel} on {target:?} {decoration}"
                );
            }
        }
    }
}

#[test]
fn the_nearest_triangle_wins_and_stencil_and_samples_count_the_rest() {
    const SAMPLES_IN_PICTURE: usize = 9 * 6 * 4;
    // Greater depths pass, so the first two triangles do, and the last two fail.
    let layers = [(0.25, 0.2), (0.75, 0.4), (0.5, 0.6), (0.75, 0.8)];
    let vertices = layers
        .map(|(depth, red)| covering(depth, [red; 4]))
        .concat();
    let formats = [
        "D24_UNORM_S8_UINT",
        "D32_SFLOAT_S8_UINT",
        "D16_UNORM_S8_UINT",
    ];
    for (target, format) in targets().into_iter().zip(formats.iter().cycle()) {
        let Scene { mut draw, images } = Scene::new(&vertices, [9, 6], 4, &["R8_UNORM", format]);
        let count_failures = StencilTest {
            compare: CompareOp::Always,
            depth_fail: StencilOp::DecrementAndWrap,
            ..Default::default()
        };
        draw.operations.stencil = Some([count_failures; 2]);
        for values in &mut draw.values.stencil {
            values.write_mask = 0x7f;
        }
        draw.operations.depth = Some(DepthTest {
            compare: CompareOp::Greater,
            write: true,
        });
        draw.operations.count_samples = true;

        let drawn = painter("", target).draw(&draw).unwrap();
        assert_eq!(drawn.samples, 2 * SAMPLES_IN_PICTURE as u64, "{target:?}");
        assert_eq!(images[0].to_vec(), [102; SAMPLES_IN_PICTURE], "{target:?}");
        let depth = draw.depth.unwrap().view.texel();
        let stencil = draw.stencil.unwrap().view.texel();
        for texel in images[1].to_vec().chunks(depth.bytes as usize) {
            assert_eq!(
                depth.first().get(texel),
                depth.first().encode(0.75),
                "{target:?}"
            );
            assert_eq!(stencil.first().get(texel), 0x7e, "{target:?}");
        }
    }
}

fn any_vertices(rng: &mut Rng) -> Vec<Vertex> {
    let mut between = |low: f32, high: f32| low + rng.f32() * (high - low);
    let vertex = |_| Vertex {
        position: [
            between(-1.5, 1.5),
            between(-1.5, 1.5),
            between(-0.1, 1.1),
            between(-0.1, 1.9),
        ],
        color: std::array::from_fn(|_| between(0.0, 1.0)),
    };
    (0..24).map(vertex).collect()
}

/// A draw of random primitives, with blending and every test.
fn any_scene(seed: usize) -> Scene {
    let rng = &mut Rng::with_seed(seed as u64);
    let colors = [
        "B8G8R8A8_SRGB",
        "R5G6B5_UNORM_PACK16",
        "R16G16B16A16_SFLOAT",
        "R8G8B8_SNORM",
    ];
    let formats = [
        colors[seed % colors.len()],
        "R32_SFLOAT",
        "D24_UNORM_S8_UINT",
    ];
    let vertices = any_vertices(rng);
    let samples = [1, 1, 2, 4][rng.usize(..4)];
    // The first picture is more than one tile wide and high.
    let size = if seed == 0 {
        [530, 35]
    } else {
        [rng.u32(1..70), rng.u32(1..70)]
    };
    let mut scene = Scene::new(&vertices, size, samples, &formats);

    let draw = &mut scene.draw;
    let (_, blend) = draw.colors[0].as_mut().unwrap();
    blend.equations = Some(std::array::from_fn(|_| Equation {
        source: any(rng),
        destination: BlendFactor::OneMinusSrcAlpha,
        op: BlendOp::Add,
    }));
    draw.rasterization.topology = Topology::ALL[5 - seed % 5];
    draw.rasterization.line_width = 3.0;
    draw.operations.sample_shading = rng.bool();
    draw.operations.depth = Some(DepthTest {
        compare: CompareOp::GreaterOrEqual,
        write: rng.bool(),
    });
    draw.operations.stencil = Some(std::array::from_fn(|_| StencilTest {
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
    scene
}

#[test]
fn every_engine_and_thread_count_draws_the_same_picture() {
    let targets = targets();
    let painters: Vec<_> = targets.iter().map(|&target| painter("", target)).collect();
    for seed in 0..8 {
        let mut scene = any_scene(seed);
        scene.draw.dispatch.threads = 1;
        let first = scene.paint(&painters[0]);
        assert!(first.iter().any(|&byte| byte != 0), "seed {seed}");
        for (number, painter) in painters.iter().enumerate().skip(1) {
            scene.draw.dispatch.threads = [1, 3][number % 2];
            assert!(
                scene.paint(painter) == first,
                "seed {seed} on {:?}",
                targets[number]
            );
        }
    }
}

/// The narrowest pictures have rows that are shorter than a block's.
#[test]
fn one_variant_draws_at_every_width_and_stride() {
    // The colour is the position, scaled to run from 0 to 1 across the picture.
    let vertices = covering(0.5, [0.0; 4]).map(|Vertex { position, .. }| Vertex {
        position,
        color: position.map(|coordinate| coordinate / 2.0 + 0.5),
    });
    for target in targets() {
        let painter = painter("", target);
        let rng = &mut Rng::with_seed(2);
        for width in (1..=9).chain([64, 515]) {
            let height = rng.u32(1..12);
            let mut scene = Scene::new(&vertices, [width, height], 1, &["R32G32B32A32_SFLOAT"]);
            scene.draw.attributes = attributes(&vertices, PACKED_STRIDE + 4 * rng.u32(..50));
            scene.paint(&painter);
            for (color, pixel) in scene.colors(0).into_iter().zip(0..) {
                let x = ((pixel % width) as f32 + 0.5) / width as f32;
                let y = ((pixel / width) as f32 + 0.5) / height as f32;
                let error = (color[0] - x).abs() + (color[1] - y).abs();
                assert!(
                    error < 1e-4,
                    "{color:?} at {pixel} of {width} x {height} on {target:?}"
                );
            }
        }
        assert_eq!(painter.vertex().variant_count(), 1);
        assert_eq!(painter.fragment().unwrap().variant_count(), 1);
    }
}

#[test]
fn an_element_whose_offset_would_wrap_around_reads_as_zero() {
    let vertices = covering(0.5, [1.0; 4]);
    for target in targets() {
        let painter = painter("", target);
        let mut scene = Scene::new(&vertices, [1, 1], 1, &["R8_UNORM"]);
        scene.draw.attributes[1].per_instance = true;
        assert_eq!(scene.paint(&painter), [255], "{target:?}");
        let wrapping = ((1u64 << 32) / u64::from(PACKED_STRIDE)) as u32;
        scene.draw.instances = wrapping..wrapping + 1;
        assert_eq!(scene.paint(&painter), [0], "{target:?}");
    }
}

#[test]
fn bad_attachments_and_indices_are_refused_by_name() {
    let painter = painter("", (Engine::Vm, VectorLevel::host()));
    let assert_refused = |message: &str, spoil: fn(&mut Draw<'_>)| {
        let mut draw = Scene::new(&covering(0.0, [0.0; 4]), [4, 4], 1, &["R8_UNORM"]).draw;
        spoil(&mut draw);
        let error = painter.draw(&draw).unwrap_err();
        assert!(error.message.contains(message), "{error}");
    };
    assert_refused(
        "the colour attachment at location 0 has 1 samples, but the draw 4",
        |draw| {
            draw.rasterization.samples = 4;
        },
    );
    assert_refused(
        "in the depth attachment, R8_UNORM has no depth aspect",
        |draw| {
            draw.depth = draw.colors[0].clone().map(|(attachment, _)| attachment);
        },
    );
    assert_refused(
        "location 0 is bound to bytes 0..16 of a buffer of 15",
        |draw| {
            let (attachment, _) = draw.colors[0].as_mut().unwrap();
            attachment.memory = HostMemory::new(15).unwrap();
        },
    );
    assert_refused(
        "the list of indices is bound to bytes 0..12 of a buffer of 8",
        |draw| {
            draw.indices = Some(Indices {
                memory: HostMemory::new(8).unwrap(),
                bytes: 4,
                ..Default::default()
            });
        },
    );
}
