//! A few draws of random primitives, with random formats and fixed-function state.
//!
//! What Vulkan leaves to the device is not drawn: points, lines and outlines that leave the view volume, two triangles in
//! one plane, and the samples that an alpha stands for.

use anyhow::{Context, Result, ensure};
use ash::vk::FormatFeatureFlags as Can;
use fastrand::Rng;
use spirula_bench::description::{Attachment, Attribute, Draw, Indices};
use spirula_bench::peer::Peer;
use spirula_bench::{Job, compile};
use spirula_image::{Aspect, Choice, CompareOp, Format, Image, Numeric, Texel};
use spirula_raster::*;

use crate::{any, between, one_in, pick};

const SIZE: [u32; 2] = [75, 41];
const VERTICES: u32 = 15;
/// How far the viewport is moved, in pixels.
const VIEWPORT_SHIFT: f32 = 1.0 / 64.0;

const VERTEX: &str = "#version 450
layout(location = 0) in vec4 position;
layout(location = 1) in vec4 tint;
layout(location = 2) in vec4 extra;
layout(location = 0) QUALIFIER out vec4 shade;
out gl_PerVertex { vec4 gl_Position; float gl_PointSize; DISTANCES };
void main() {
    gl_Position = position;
    gl_Position.xyz += vec3(0.0625, 0.03125, 0.015625) * float(gl_InstanceIndex & 1) * position.w;
    gl_PointSize = extra.x;
    shade = tint;
    CLIPPING
}";
const FRAGMENT: &str = "#version 450
layout(location = 0) QUALIFIER in vec4 shade;
OUTPUTS
void main() {
    vec4 color = shade;
    EFFECT
    WRITES
}";
const QUALIFIERS: [&str; 5] = ["", "", "flat", "noperspective", "sample"];
const EFFECTS: [&str; 7] = [
    "",
    "",
    "color = gl_FrontFacing ? color : color.bgra;",
    "if ((int(gl_FragCoord.x) + 2 * int(gl_FragCoord.y)) % 5 == 0) discard;",
    "color.rg = vec2(gl_FragCoord.z, 0.25 * gl_FragCoord.w);",
    "gl_FragDepth = 0.875 - 0.75 * gl_FragCoord.z;",
    "gl_SampleMask[0] = int(gl_FragCoord.x) + int(gl_FragCoord.y);",
];

/// What holds for all draws of a case.
#[derive(Debug)]
struct Setting {
    colors: Vec<Format>,
    tests: Option<Format>,
    samples: u32,
    qualifier: &'static str,
    effect: &'static str,
    /// Whether each draw is of filled triangles, which may leave the view volume.
    is_solid: bool,
    has_distances: bool,
    /// Whether colours are flat and exact, so that their bits can be combined.
    is_exact: bool,
}

pub fn case(peer: &Peer, rng: &mut Rng) -> Result<()> {
    let setting = Setting::new(peer, rng);
    let mut job = Job {
        shaders: setting.shaders()?,
        buffers: vec![Vec::new(); 3],
        draws: Vec::new(),
        clear: [[0.0; 4]; 3],
    };
    job.clear = [
        [0; 4].map(|_| f64::from(rng.u8(..2))),
        [pick(rng, &[0.0, 0.5, 1.0, 1.0]); 4],
        [rng.u8(..).into(); 4],
    ];
    for _ in 0..rng.u32(1..4) {
        let mut draw = setting.draw(peer, rng);
        setting.vertices(peer, rng, &mut draw, &mut job.buffers);
        job.draws.push(draw);
    }
    let describe = |draw: &Draw| {
        let blends: Vec<_> = draw
            .colors
            .iter()
            .flatten()
            .map(|&(_, blend)| blend)
            .collect();
        format!(
            "{:?}\n{:?}\n{:?}\n{blends:?} {:?} {:?}\n",
            draw.rasterization, draw.operations, draw.values, draw.indices, draw.attributes[1]
        )
    };
    compare(peer, &job).with_context(|| {
        format!(
            "{setting:?}\n{}",
            String::from_iter(job.draws.iter().map(describe))
        )
    })
}

impl Setting {
    fn new(peer: &Peer, rng: &mut Rng) -> Self {
        let samples = pick(rng, &[1, 1, 4]);
        let is_exact = one_in(rng, 3);
        let is_solid = !one_in(rng, 3);
        let able = |can| {
            Format::all()
                .filter(move |&format| peer.format(format).optimal_tiling_features.contains(can))
        };
        let colors: Vec<_> = able(Can::COLOR_ATTACHMENT)
            .filter(|format| {
                let texel = format.texel();
                let numeric = format.texel().numeric();
                let is_fit = if is_exact {
                    matches!(numeric, Numeric::Unorm | Numeric::Uint | Numeric::Sint)
                } else {
                    !numeric.is_integer()
                };
                // Any one sample may stand for integers that are resolved.
                is_fit && texel.first().bits < 64 && (samples == 1 || !numeric.is_integer())
            })
            .collect();
        let common = [Format::R8G8B8A8_UNORM, Format::B8G8R8A8_UNORM];
        let colors = (0..pick(rng, &[1, 1, 2]))
            .map(|_| {
                if rng.bool() {
                    pick(rng, &common)
                } else {
                    pick(rng, &colors)
                }
            })
            .collect();
        let tests = (!one_in(rng, 4))
            .then(|| pick(rng, &Vec::from_iter(able(Can::DEPTH_STENCIL_ATTACHMENT))));
        let qualifier = if is_exact {
            "flat"
        } else {
            pick(rng, &QUALIFIERS)
        };
        let effect = Some(pick(rng, &EFFECTS))
            .filter(|effect| !(is_exact && effect.contains("color.rg")))
            .unwrap_or_default();
        Self {
            colors,
            tests,
            samples,
            qualifier,
            effect,
            is_solid,
            has_distances: is_solid && one_in(rng, 3),
            is_exact,
        }
    }

    fn shaders(&self) -> Result<Vec<Vec<u32>>> {
        let (distances, clipping) = if self.has_distances {
            (
                "float gl_ClipDistance[2], gl_CullDistance[1];",
                "gl_ClipDistance = float[](extra.y, extra.z); gl_CullDistance[0] = extra.w;",
            )
        } else {
            ("", "")
        };
        let mut outputs = String::new();
        let mut writes = String::new();
        for (n, format) in self.colors.iter().enumerate() {
            let (prefix, value) = match format.texel().numeric() {
                Numeric::Uint => ("u", "color * 3.0 + 0.5"),
                Numeric::Sint => ("i", "floor(color * 3.0 - 1.5)"),
                _ => ("", "color"),
            };
            outputs += &format!("layout(location = {n}) out {prefix}vec4 out{n};\n");
            writes += &format!("out{n} = {prefix}vec4({value});\n");
        }
        if self.colors.len() == 1 && !self.is_exact {
            outputs += "layout(location = 0, index = 1) out vec4 second;";
            writes += "second = color.abgr;";
        }
        let vertex = VERTEX
            .replace("DISTANCES", distances)
            .replace("CLIPPING", clipping);
        let fragment = FRAGMENT
            .replace("OUTPUTS", &outputs)
            .replace("EFFECT", self.effect)
            .replace("WRITES", &writes);
        [("a.vert", vertex), ("a.frag", fragment)]
            .iter()
            .map(|(name, text)| compile(name, &text.replace("QUALIFIER", self.qualifier)))
            .collect()
    }

    fn draw(&self, peer: &Peer, rng: &mut Rng) -> Draw {
        let mut draw = Draw::new(0..0, SIZE);
        let attachment = |buffer, format| {
            let image = Image {
                samples: self.samples,
                ..Image::new(format, [SIZE[0], SIZE[1], 1])
            };
            Attachment {
                buffer,
                view: image.view(),
            }
        };
        for (buffer, &format) in self.colors.iter().enumerate() {
            // Only the first attachment has a second source.
            let dual_source_factors = if self.colors.len() == 1 { 0 } else { 4 };
            let factors = &BlendFactor::ALL[..BlendFactor::ALL.len() - dual_source_factors];
            let blends = peer
                .format(format)
                .optimal_tiling_features
                .contains(Can::COLOR_ATTACHMENT_BLEND)
                && !self.is_exact;
            let equations = [0; 2].map(|_| Equation {
                source: pick(rng, factors),
                destination: pick(rng, factors),
                op: any(rng),
            });
            let write_mask = if one_in(rng, 4) { rng.u8(..16) } else { 15 };
            draw.colors.push(Some((
                attachment(buffer, format),
                Blend {
                    equations: (blends && rng.bool()).then_some(equations),
                    write_mask,
                },
            )));
        }
        [draw.depth, draw.stencil] = [Aspect::Depth, Aspect::Stencil].map(|aspect| {
            self.tests
                .filter(|format| format.aspect(aspect).is_some())
                .map(|format| attachment(2, format))
        });
        self.rasterization(rng, &mut draw.rasterization);
        if draw.depth.is_none() {
            draw.rasterization.depth_bias = DepthBias::default();
        }

        let operations = &mut draw.state.operations;
        let values = &mut draw.state.values;
        let compare = |rng: &mut Rng| {
            if rng.bool() {
                any(rng)
            } else {
                pick(rng, &[CompareOp::LessOrEqual, CompareOp::NotEqual])
            }
        };
        operations.depth = (!one_in(rng, 3)).then(|| DepthTest {
            compare: compare(rng),
            write: !one_in(rng, 4),
        });
        let face = |rng: &mut Rng| StencilTest {
            compare: compare(rng),
            fail: any(rng),
            depth_fail: any(rng),
            pass: any(rng),
        };
        operations.stencil = rng.bool().then(|| [face(rng), face(rng)]);
        operations.depth_bounds = peer.features().depth_bounds != 0 && one_in(rng, 8);
        operations.logic_op = (self.is_exact && !one_in(rng, 3)).then(|| any(rng));
        operations.sample_shading = one_in(rng, 6);
        operations.alpha_to_one = !self.is_exact && self.colors.len() > 1 && one_in(rng, 6);
        let mask = |rng: &mut Rng| if rng.bool() { 0xff } else { rng.u8(..) };
        values.stencil = [0; 2].map(|_| StencilValues {
            reference: rng.u8(..),
            compare_mask: mask(rng),
            write_mask: mask(rng),
        });
        if draw.state.rasterization.polygon_mode != PolygonMode::Fill {
            operations.stencil = operations.stencil.map(|[front, _]| [front; 2]);
            values.stencil = [values.stencil[0]; 2];
        }
        values.depth_bounds = [between(rng, 0.0, 0.4), 1.0];
        values.blend_constants = [0; 4].map(|_| rng.f32());
        draw
    }

    fn rasterization(&self, rng: &mut Rng, raster: &mut Rasterization) {
        raster.topology = pick(rng, &Topology::ALL[if self.is_solid { 3 } else { 0 }..]);
        // lavapipe forgets which way a triangle faces once it is lines or points.
        if !self.is_solid
            && raster.topology >= Topology::TriangleList
            && !self.effect.contains("Facing")
        {
            raster.polygon_mode = any(rng);
        }
        raster.cull_mode = if one_in(rng, 3) {
            any(rng)
        } else {
            CullMode::None
        };
        raster.front_face = any(rng);
        raster.depth_clamp = one_in(rng, 4);
        raster.line_width = pick(rng, &[1.0, 1.0, 2.0, 5.0]);
        raster.samples = self.samples;
        raster.sample_mask = if one_in(rng, 6) {
            rng.u32(1..16)
        } else {
            u32::MAX
        };
        if one_in(rng, 4) && raster.polygon_mode == PolygonMode::Fill {
            raster.depth_bias = DepthBias {
                constant: 0.0,
                slope: between(rng, -2.0, 2.0),
                clamp: pick(rng, &[0.0, 0.02, -0.02]),
            };
        }
        if rng.bool() {
            // The scissor stays inside, where a wide point or line must be drawn.
            for (axis, length) in SIZE.into_iter().enumerate() {
                let start = rng.u32(..length / 3);
                let end = length - rng.u32(..length / 3);
                let before = between(rng, 0.5, 9.0);
                let after = between(rng, 0.5, 9.0);
                raster.scissor[axis] = start..end;
                raster.viewport.origin[axis] = start as f32 - before;
                raster.viewport.size[axis] = (end - start) as f32 + before + after;
            }
            raster.viewport.depths = pick(rng, &[[0.0, 1.0], [1.0, 0.0], [0.25, 0.625]]);
        }
        if one_in(rng, 4) {
            raster.viewport.origin[1] += raster.viewport.size[1];
            raster.viewport.size[1] *= -1.0;
        }
    }

    fn vertices(&self, peer: &Peer, rng: &mut Rng, draw: &mut Draw, buffers: &mut Vec<Vec<u8>>) {
        // lavapipe drops parts of clipped triangles that have no perspective.
        let may_clip = self.is_solid && self.qualifier != "noperspective";
        let (reach, depths) = if may_clip && rng.bool() {
            (1.8, [-0.3, 1.3])
        } else {
            (0.9, [0.05, 0.95])
        };
        let is_behind = reach > 1.0 && one_in(rng, 3);
        let count = VERTICES + 4;
        // The points of a polygon may take their size from the shader or not.
        let sizes = if draw.rasterization.polygon_mode == PolygonMode::Point {
            &[1.0][..]
        } else {
            &[1.0, 2.0, 3.0, 8.0]
        };
        let mut attribute =
            |format: Format, per_instance, rng: &mut Rng, value: &dyn Fn(&mut Rng) -> [f32; 4]| {
                let offset = 4 * rng.u32(..3);
                let stride = format.bytes().next_multiple_of(4) + 4 * rng.u32(..2);
                let mut bytes = vec![0; (offset + count * stride) as usize];
                bytes[offset as usize..]
                    .chunks_mut(stride as usize)
                    .for_each(|element| format.texel().encode(value(rng).map(f64::from), element));
                let location = draw.attributes.len() as u32;
                let buffer = buffers.len();
                draw.attributes.push(Attribute {
                    location,
                    format,
                    buffer,
                    offset: offset.into(),
                    stride,
                    per_instance,
                });
                buffers.push(bytes);
            };
        attribute(Format::R32G32B32A32_SFLOAT, false, rng, &|rng| {
            let w = if is_behind && one_in(rng, 6) {
                -0.5
            } else {
                between(rng, 0.5, 2.0)
            };
            let z = if w < 0.0 {
                1.5
            } else {
                between(rng, depths[0], depths[1])
            };
            [
                between(rng, -reach, reach) * w,
                between(rng, -reach, reach) * w,
                z * w,
                w,
            ]
        });
        let formats: Vec<_> = Format::all()
            .filter(|&format| {
                // lavapipe offers vertices that are packed in 8 or 16 bits, but misreads them.
                let is_misread = format.name().contains("PACK") && format.bytes() < 4;
                let is_fraction = matches!(
                    format.texel().numeric(),
                    Numeric::Unorm | Numeric::Snorm | Numeric::Sfloat
                ) && !is_misread;
                is_fraction
                    && format.texel().first().bits < 64
                    && peer
                        .format(format)
                        .buffer_features
                        .contains(Can::VERTEX_BUFFER)
            })
            .collect();
        let format = if self.is_exact {
            Format::R32G32B32A32_SFLOAT
        } else {
            pick(rng, &formats)
        };
        // Thirds are whole steps of every format whose channels have an even number of bits, and near one of the others.
        attribute(format, one_in(rng, 6), rng, &|rng| {
            [0; 4].map(|_| {
                if self.is_exact {
                    rng.u8(..4) as f32 / 3.0
                } else {
                    rng.f32()
                }
            })
        });
        attribute(Format::R32G32B32A32_SFLOAT, false, rng, &|rng| {
            [
                pick(rng, sizes),
                between(rng, -0.4, 1.0),
                between(rng, -0.4, 1.0),
                between(rng, -1.0, 1.0),
            ]
        });

        let first = rng.u32(..3);
        let instance = rng.u32(..3);
        draw.vertices = first..rng.u32(VERTICES - 4..=VERTICES);
        draw.instances = instance..instance + rng.u32(1..3);
        if rng.bool() {
            let is_strip = matches!(
                draw.rasterization.topology,
                Topology::LineStrip | Topology::TriangleStrip | Topology::TriangleFan
            );
            let bytes = pick(rng, &[2, 4]);
            let restart = is_strip && rng.bool();
            let mut order: Vec<_> = (2..VERTICES + 2).collect();
            rng.shuffle(&mut order);
            let indices = order.into_iter().map(|index| {
                if restart && one_in(rng, 5) {
                    u32::MAX
                } else {
                    index
                }
            });
            buffers.push(
                [0; 4]
                    .into_iter()
                    .chain(
                        indices
                            .flat_map(|index| index.to_le_bytes().into_iter().take(bytes as usize)),
                    )
                    .collect(),
            );
            draw.indices = Some(Indices {
                buffer: buffers.len() - 1,
                offset: 4,
                bytes,
                vertex_offset: rng.i32(-2..3),
                restart,
            });
        }
    }
}

fn compare(peer: &Peer, job: &Job) -> Result<()> {
    let attachments: Vec<_> = job
        .attachments()
        .filter(|(attachment, aspect)| {
            attachment.view.image.samples == 1 || *aspect == Aspect::Color
        })
        .collect();
    let buffers: Vec<_> = attachments
        .iter()
        .map(|(attachment, _)| attachment.buffer)
        .collect();
    let theirs = crate::theirs(peer, job, &buffers)?;
    let (mut vm, own) = crate::ours(job, &buffers)?;
    let mut ours = vec![own];
    for way in [[1.0, 0.0], [1.0, 1.0], [0.0, 1.0], [-1.0, 1.0]]
        .into_iter()
        .flat_map(|way| [way, way.map(|part: f32| -part)])
    {
        for (moved, draw) in vm.job.draws.iter_mut().zip(&job.draws) {
            moved.rasterization.viewport.origin =
                [0, 1].map(|n| draw.rasterization.viewport.origin[n] + way[n] * VIEWPORT_SHIFT);
        }
        ours.push(crate::results(&mut vm, &buffers)?);
    }
    for (index, (attachment, aspect)) in attachments.into_iter().enumerate() {
        let texel = attachment
            .view
            .image
            .format
            .aspect(aspect)
            .context("no aspect")?;
        let is_blended = job
            .draws
            .iter()
            .flat_map(|draw| &draw.colors)
            .flatten()
            .any(|(color, blend)| *color == attachment && blend.equations.is_some());
        let color =
            |bytes: &[u8], pixel: u32| texel.decode(&bytes[(pixel * texel.bytes) as usize..]);
        let differences: Vec<_> = (0..SIZE[0] * SIZE[1])
            .filter_map(|pixel| {
                let theirs = color(&theirs[index], pixel);
                let ours: Vec<_> = ours
                    .iter()
                    .map(|results| color(&results[index], pixel))
                    .collect();
                let is_among = |n: usize| {
                    let tolerance =
                        tolerance(texel, aspect, n, is_blended) * theirs[n].abs().max(1.0);
                    ours.iter().any(|color| color[n] <= theirs[n] + tolerance)
                        && ours.iter().any(|color| color[n] >= theirs[n] - tolerance)
                };
                let place = (pixel % SIZE[0], pixel / SIZE[0]);
                (!(0..4).all(is_among)).then(|| {
                    format!(
                        "at {place:?} lavapipe has {theirs:.3?} and spirula {:.3?}",
                        ours[0]
                    )
                })
            })
            .collect();
        // Two edges may pass one sample closer than the moves can part them.
        let count = differences.len();
        let format = attachment.view.image.format;
        ensure!(
            count <= 2,
            "{count} pixels differ in the {} of {format}: {}",
            aspect.name(),
            differences[count / 2]
        );
    }
    Ok(())
}

/// How far a channel may be off. Each blend rounds, and may work at the attachment's own precision.
fn tolerance(texel: &Texel, aspect: Aspect, component: usize, is_blended: bool) -> f64 {
    let Some(channel) = texel.channels[component].filter(|channel| !channel.numeric.is_integer())
    else {
        return 0.0;
    };
    let step = match channel.numeric {
        _ if aspect == Aspect::Depth => return 1e-3,
        Numeric::Srgb => 0.01,
        Numeric::Ufloat => 1.0 / 32.0,
        Numeric::Sfloat => 1e-3,
        _ => 1.0 / channel.greatest() as f64,
    };
    (step + 2e-3) * if is_blended { 4.0 } else { 1.0 }
}
