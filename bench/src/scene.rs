//! The scenes that are timed. Each clears its picture, which is buffer 0, and draws once.

use std::f32::consts::TAU;
use std::path::Path;

use anyhow::{Result, bail};
use spirula_bench::description::{Attachment, Attribute, Binding, Draw, Indices};
use spirula_bench::{Job, compile};
use spirula_image::{CompareOp, Filter, Format, Image, Sampler};
use spirula_raster::{Blend, BlendFactor, BlendOp, CullMode, DepthTest, Equation, Topology};

pub const NAMES: [&str; 3] = ["shader", "mesh", "layers"];
pub const SIZE: [u32; 2] = [1920, 1080];

/// The mesh's quads along its tube and around it.
const QUADS: [u32; 2] = [1000, 50];
const TEXTURE: u32 = 1024;
const LAYERS: u32 = 64;

fn shader(path: &str) -> Result<Vec<u32>> {
    compile(
        path,
        &std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path))?,
    )
}

pub fn picture() -> Image {
    Image::new(Format::R8G8B8A8_UNORM, [SIZE[0], SIZE[1], 1])
}

pub fn job(name: &str) -> Result<Job> {
    let mut draw = Draw::new(0..3, SIZE);
    let mut buffers = vec![Vec::new()];
    let color = Attachment {
        buffer: 0,
        view: picture().view(),
    };
    let mut blend = Blend::default();
    let shaders = match name {
        "shader" => ["scenes/screen.vert", "../examples/shell.frag"],
        "mesh" => {
            mesh(&mut draw, &mut buffers);
            ["scenes/mesh.vert", "scenes/mesh.frag"]
        }
        "layers" => {
            let over = |source| Equation {
                source,
                destination: BlendFactor::OneMinusSrcAlpha,
                op: BlendOp::Add,
            };
            blend.equations = Some([BlendFactor::SrcAlpha, BlendFactor::One].map(over));
            draw.vertices = 0..4;
            draw.instances = 0..LAYERS;
            draw.rasterization.topology = Topology::TriangleStrip;
            ["scenes/layers.vert", "scenes/layers.frag"]
        }
        _ => bail!("there is no scene `{name}`, only {}", NAMES.join(", ")),
    };
    draw.colors.push(Some((color, blend)));
    let shaders = shaders.into_iter().map(shader).collect::<Result<_>>()?;
    Ok(Job {
        shaders,
        buffers,
        draws: vec![draw],
        clear: [[0.05, 0.07, 0.12, 1.0], [1.0; 4], [0.0; 4]],
    })
}

/// A knotted tube, with a depth test, culling, and a trilinear texture.
fn mesh(draw: &mut Draw, buffers: &mut Vec<Vec<u8>>) {
    let [along, around] = QUADS;
    let corners = (0..=along).flat_map(|i| {
        (0..=around).map(move |j| [i as f32 / along as f32, j as f32 / around as f32])
    });
    buffers.push(
        corners
            .flat_map(vertex)
            .flat_map(f32::to_le_bytes)
            .collect(),
    );
    let quads = (0..along).flat_map(|i| (0..around).map(move |j| i * (around + 1) + j));
    let indices = quads
        .flat_map(|first| [0, 1, around + 1, around + 1, 1, around + 2].map(|step| first + step));
    buffers.push(indices.flat_map(u32::to_le_bytes).collect());
    draw.attributes = Vec::from(
        [
            (0, "R32G32B32_SFLOAT", 0),
            (1, "R32G32B32_SFLOAT", 12),
            (2, "R32G32_SFLOAT", 24),
        ]
        .map(|(location, name, offset)| {
            let format = Format::from_name(name).expect("it is a format");
            Attribute {
                location,
                format,
                buffer: 1,
                offset,
                stride: 32,
                per_instance: false,
            }
        }),
    );
    draw.vertices = 0..along * around * 6;
    draw.indices = Some(Indices {
        buffer: 2,
        bytes: 4,
        ..Indices::default()
    });

    let mut image = Image::new(Format::R8G8B8A8_UNORM, [TEXTURE, TEXTURE, 1]);
    image.levels = image.most_levels();
    let mut texels: Vec<_> = (0..TEXTURE * TEXTURE)
        .flat_map(|n| weave(n % TEXTURE, n / TEXTURE))
        .collect();
    texels.resize(image.bytes() as usize, 0);
    image.fill_levels(&mut texels);
    let mut binding = Binding::new(0, 3);
    let mut sampler = Sampler::default();
    sampler.modes.mag_filter = Filter::Linear;
    sampler.modes.min_filter = Filter::Linear;
    sampler.modes.mip_filter = Filter::Linear;

    binding.view = Some(image.view());
    binding.sampler = Some(sampler);
    draw.bindings.push(binding);

    buffers.extend([texels, Vec::new()]);
    draw.depth = Some(Attachment {
        buffer: 4,
        view: Image {
            format: Format::D32_SFLOAT,
            ..picture()
        }
        .view(),
    });
    draw.operations.depth = Some(DepthTest {
        compare: CompareOp::Less,
        write: true,
    });
    draw.rasterization.cull_mode = CullMode::Back;
}

/// A position, a normal and a texture coordinate.
fn vertex([along, around]: [f32; 2]) -> [f32; 8] {
    let unit =
        |v: [f32; 3]| v.map(|part| part / v.iter().map(|part| part * part).sum::<f32>().sqrt());
    let cross =
        |a: [f32; 3], b: [f32; 3]| [1, 2, 0].map(|n| a[n] * b[(n + 1) % 3] - a[(n + 1) % 3] * b[n]);
    let curve = |t: f32| {
        let turn = 3.0 * TAU * t;
        let twist = 7.0 * TAU * t;
        let radius = 2.0 + 0.9 * (7.0 * TAU * t).cos();
        [radius * turn.cos(), radius * turn.sin(), 0.9 * twist.sin()]
    };
    let [behind, centre, ahead] = [-1e-3, 0.0, 1e-3].map(|dt| curve(along + dt));
    let (sin, cos) = (TAU * around).sin_cos();
    let tangent = unit([0, 1, 2].map(|n| ahead[n] - behind[n]));
    let side = unit(cross(tangent, [0.0, 0.0, 1.0]));
    let normal @ [a, b, c] = [0, 1, 2].map(|n| side[n] * cos + cross(tangent, side)[n] * sin);
    let [x, y, z] = [0, 1, 2].map(|n| centre[n] + 0.42 * normal[n]);
    [x, y, z, a, b, c, along * 20.0, around]
}

fn weave(x: u32, y: u32) -> [u8; 4] {
    let wave = |at: u32| (at as f32 * TAU / 128.0).sin();
    let is_warp = (x / 64 + y / 64).is_multiple_of(2);
    let shade = 0.6 + 0.4 * (wave(x) * wave(y)).abs();
    let [r, g, b] = if is_warp {
        [240.0, 150.0, 70.0]
    } else {
        [90.0, 170.0, 220.0]
    }
    .map(|channel: f32| (channel * shade) as u8);
    [r, g, b, 255]
}

/// The share of pixels in which two pictures differ by more than rounding, filtering and the choice of a level allow.
pub fn disagreement(a: &[u8], b: &[u8]) -> f64 {
    let differs = |(a, b): &(&[u8], &[u8])| a.iter().zip(*b).any(|(a, b)| a.abs_diff(*b) > 8);
    a.chunks(4).zip(b.chunks(4)).filter(differs).count() as f64 / (a.len() / 4) as f64
}
