//! One instruction on one image, with a random format, kind, view and sampler, at many places.

use anyhow::{Context, Result, bail};
use ash::vk::FormatFeatureFlags as Can;
use fastrand::Rng;
use spirula_bench::description::{Attachment, Binding, Draw};
use spirula_bench::peer::Peer;
use spirula_bench::{Job, compile};
use spirula_image::{AddressMode, Aspect, Filter, Format, Image, Numeric, Sampler, Swizzle, View};

use crate::{any, between, one_in, pick};

/// The places that are tried, and how many times each is: as it is, and moved to each corner of a box.
const PLACES: usize = 32;
const MOVES: usize = 32;
/// How far a coordinate is moved, in texels of the smallest level; and a level that comes from derivatives.
const TEXEL_SHIFT: f32 = 1.0 / 128.0;
const LEVEL_SHIFT: f32 = 0.15;

#[derive(Clone, Copy, Debug)]
struct ImageKind {
    /// As GLSL's type names end.
    name: &'static str,
    /// Of one layer.
    axes: usize,
    arrayed: bool,
}

impl ImageKind {
    const fn single(name: &'static str, axes: usize) -> Self {
        Self {
            name,
            axes,
            arrayed: false,
        }
    }

    const fn array(name: &'static str, axes: usize) -> Self {
        Self {
            name,
            axes,
            arrayed: true,
        }
    }
}

const KINDS: [ImageKind; 8] = [
    ImageKind::single("1D", 1),
    ImageKind::single("2D", 2),
    ImageKind::single("3D", 3),
    ImageKind::single("Cube", 2),
    ImageKind::array("1DArray", 1),
    ImageKind::array("2DArray", 2),
    ImageKind::array("CubeArray", 2),
    ImageKind::single("Buffer", 1),
];

/// Each instruction in GLSL, the kinds that have it, and those that have it with a comparison.
///
/// `AT` is the coordinate with any reference, `PLACE` has none, `PROJECTED` has a divisor, and `TEXEL` is in integers.
const INSTRUCTIONS: &[(&str, &str, &str)] = &[
    (
        "texelFetch(image, TEXEL, int(p.level))",
        "1D 2D 3D 1DArray 2DArray",
        "",
    ),
    (
        "texelFetchOffset(image, TEXEL - OFFSET, int(p.level), OFFSET)",
        "1D 2D 3D 1DArray 2DArray",
        "",
    ),
    ("texelFetch(image, TEXEL)", "Buffer", ""),
    (
        "textureLod(image, AT, p.level)",
        "1D 2D 3D Cube 1DArray 2DArray CubeArray",
        "1D 2D 1DArray",
    ),
    (
        "textureLodOffset(image, AT, p.level, OFFSET)",
        "1D 2D 3D 1DArray 2DArray",
        "1D 2D 1DArray",
    ),
    (
        "textureProjLod(image, PROJECTED, p.level)",
        "1D 2D 3D",
        "1D 2D",
    ),
    (
        "textureGrad(image, AT, p.dx.AXES, p.dy.AXES)",
        "1D 2D 3D Cube 1DArray 2DArray CubeArray",
        "1D 2D Cube 1DArray 2DArray",
    ),
    (
        "textureGradOffset(image, AT, p.dx.AXES, p.dy.AXES, OFFSET)",
        "1D 2D 3D 2DArray",
        "2D 2DArray",
    ),
    (
        "texture(image, AT)",
        "1D 2D 3D Cube 1DArray 2DArray CubeArray",
        "1D 2D Cube 1DArray 2DArray",
    ),
    (
        "texture(image, AT, p.level)",
        "1D 2D 3D Cube 2DArray",
        "2D Cube",
    ),
    (
        "textureProjOffset(image, PROJECTED, OFFSET)",
        "1D 2D 3D",
        "2D",
    ),
    (
        "textureGather(image, PLACE, PART)",
        "2D Cube 2DArray CubeArray",
        "2D Cube 2DArray CubeArray",
    ),
    (
        "textureGatherOffset(image, PLACE, p.texel.xy, PART)",
        "2D 2DArray",
        "",
    ),
    (
        "textureGatherOffset(image, PLACE, p.reference, OFFSET)",
        "",
        "2D 2DArray",
    ),
    (
        "textureGatherOffsets(image, PLACE, ivec2[](OFFSET, -OFFSET, OFFSET.yx, ivec2(0)), PART)",
        "2D 2DArray",
        "",
    ),
    (
        "widened(textureSize(image, int(p.level))) + ivec4(0, 0, 0, textureQueryLevels(image))",
        "1D 2D 3D Cube 1DArray 2DArray CubeArray",
        "",
    ),
    (
        "imageLoad(image, TEXEL)",
        "1D 2D 3D Cube 1DArray 2DArray CubeArray Buffer",
        "",
    ),
    (
        "widened(imageSize(image)); imageStore(image, TEXEL, VALUE)",
        "1D 2D 3D Cube 1DArray 2DArray CubeArray Buffer",
        "",
    ),
    (
        "imageAtomicOPERATION(image, TEXEL, VALUE.x)",
        "1D 2D 3D Cube 1DArray 2DArray CubeArray Buffer",
        "",
    ),
];

const SHADER: &str = "#version 450
#extension GL_EXT_shader_image_load_formatted : enable
struct Probe { vec4 at, dx, dy, value; ivec4 texel; float level, reference, divisor, spare; };
layout(binding = 0) DECLARATION image;
layout(binding = 1) readonly buffer Probes { Probe probes[]; };
layout(binding = 2) writeonly buffer Results { uvec4 results[]; };
ivec4 widened(int size) { return ivec4(size, 0, 0, 0); }
ivec4 widened(ivec2 size) { return ivec4(size, 0, 0); }
ivec4 widened(ivec3 size) { return ivec4(size, 0); }
uvec4 bits(float x) { return uvec4(floatBitsToUint(x)); }
uvec4 bits(vec4 x) { return floatBitsToUint(x); }
uvec4 bits(int x) { return uvec4(x); }
uvec4 bits(uint x) { return uvec4(x); }
uvec4 bits(ivec4 x) { return uvec4(x); }
uvec4 bits(uvec4 x) { return x; }
";
const COMPUTE: &str = "layout(local_size_x = 1) in;
void main() {
    Probe p = probes[gl_GlobalInvocationID.x];
    results[gl_GlobalInvocationID.x] = bits(CALL);
    EFFECT;
}";
/// Each quad has a probe, which its first pixel is at.
const FRAGMENT: &str = "void main() {
    ivec2 pixel = ivec2(gl_FragCoord.xy);
    int index = pixel.y / 2 * 32 + pixel.x / 2;
    Probe p = probes[index];
    p.at += p.dx * float(pixel.x & 1) + p.dy * float(pixel.y & 1);
    uvec4 result = bits(CALL);
    if (((pixel.x | pixel.y) & 1) == 0) results[index] = result;
}";

#[derive(Clone, Copy, Debug, Default)]
struct Probe {
    at: [f32; 4],
    derivatives: [[f32; 4]; 2],
    value: [f32; 4],
    texel: [i32; 4],
    level: f32,
    reference: f32,
    divisor: f32,
}

impl Probe {
    fn bytes(&self) -> impl Iterator<Item = u8> + use<> {
        let floats = [
            self.at,
            self.derivatives[0],
            self.derivatives[1],
            self.value,
        ]
        .map(|vector| vector.map(f32::to_bits));
        let rest = [
            self.texel.map(|part| part as u32),
            [self.level, self.reference, self.divisor, 0.0].map(f32::to_bits),
        ];
        floats
            .into_iter()
            .chain(rest)
            .flatten()
            .flat_map(u32::to_le_bytes)
    }
}

#[derive(Debug)]
struct Case {
    call: &'static str,
    kind: ImageKind,
    compares: bool,
    view: View,
    sampler: Sampler,
}

pub fn case(peer: &Peer, rng: &mut Rng) -> Result<()> {
    let case = std::iter::repeat_with(|| Case::new(peer, rng))
        .flatten()
        .next()
        .context("no case")?;
    let call = case.call(rng);
    case.run(peer, rng, &call)
        .with_context(|| format!("{call}\n{case:?}\n"))
}

impl Case {
    /// A random case, if the driver can run it.
    fn new(peer: &Peer, rng: &mut Rng) -> Option<Self> {
        let (call, plain, compared) = pick(rng, INSTRUCTIONS);
        let kind = pick(rng, &KINDS);
        let ImageKind {
            name,
            axes,
            arrayed,
        } = kind;
        let compares = one_in(rng, 3);
        let kinds = if compares { compared } else { plain };
        kinds.split(' ').find(|&kind| kind == name)?;
        let is_storage = call.contains("image") && !call.contains("tex");
        let is_cube = name.starts_with("Cube");
        let is_buffer = name == "Buffer";
        let needed = match (is_storage, is_buffer) {
            (true, true) => Can::STORAGE_TEXEL_BUFFER,
            (true, false) => Can::STORAGE_IMAGE,
            (false, true) => Can::UNIFORM_TEXEL_BUFFER,
            (false, false) => Can::SAMPLED_IMAGE | Can::TRANSFER_DST,
        };
        let can = |format| {
            if is_buffer {
                peer.format(format).buffer_features
            } else {
                peer.format(format).optimal_tiling_features
            }
        };
        let formats = Format::all().filter(|&format| {
            let is_atomic = ["R32_UINT", "R32_SINT"].contains(&format.name());
            let is_fit = if compares {
                format.first_aspect() == Aspect::Depth
            } else {
                is_atomic || !call.contains("Atomic")
            };
            is_fit
                && can(format).contains(needed)
                && format.texel().first().bits < 64
                && (axes < 3 || format.first_aspect() == Aspect::Color)
        });
        let format = pick(rng, &Vec::from_iter(formats));

        let mut extent = [0, 1, 2].map(|axis| {
            if axis < axes {
                pick(rng, &[1, 2, 3, 4, 5, 8, 11, 16, 21])
            } else {
                1
            }
        });
        extent[1] = if is_cube { extent[0] } else { extent[1] };
        let faces = if is_cube { 6 } else { 1 };
        let count = if arrayed { rng.u32(1..4) } else { 1 };
        let base_layer = rng.u32(..2);
        let base_layer = if axes == 3 || is_buffer {
            0
        } else {
            base_layer
        };
        let mut image = Image {
            layers: base_layer + faces * count,
            ..Image::new(format, extent)
        };
        image.levels = if is_buffer {
            1
        } else {
            rng.u32(1..=image.most_levels())
                .max(rng.u32(1..=image.most_levels()))
        };
        let base_level = if one_in(rng, 3) {
            rng.u32(..image.levels)
        } else {
            0
        };
        let levels = if is_storage {
            1
        } else {
            image.levels - base_level
        };
        let mut view = View {
            base_level,
            levels,
            base_layer,
            layers: faces * count,
            ..image.view()
        };
        if !compares && format.aspect(Aspect::Stencil).is_some() && rng.bool() {
            view.aspect = Aspect::Stencil;
        }
        if !is_storage && !is_buffer && !compares && view.aspect == Aspect::Color && one_in(rng, 4)
        {
            view.swizzle = [0; 4].map(|_| any(rng));
        }

        let mut sampler = Sampler::default();
        let modes = &mut sampler.modes;
        if can(format).contains(Can::SAMPLED_IMAGE_FILTER_LINEAR)
            && !view.texel().numeric().is_integer()
        {
            [modes.mag_filter, modes.min_filter, modes.mip_filter] = [0; 3].map(|_| any(rng));
        }
        modes.address = [0; 3].map(|_| any(rng));
        modes.compare = any(rng);
        // With a swizzle, only these two borders have a defined colour.
        let borders = [[0.0; 4], [1.0; 4], [0.0, 0.0, 0.0, 1.0]];
        sampler.border = pick(
            rng,
            &borders[..if view.swizzle == [Swizzle::Identity; 4] {
                3
            } else {
                2
            }],
        );
        if one_in(rng, 3) {
            sampler.lod_bias = pick(rng, &[-1.0, -0.5, 0.5, 1.5]);
            sampler.min_lod = pick(rng, &[0.0, 0.0, 0.25, 1.0]);
            sampler.max_lod = pick(rng, &[1.0, 1.75, 3.0]);
        }
        if call.starts_with("textureLod(")
            && ["1D", "2D"].contains(&name)
            && !compares
            && rng.bool()
        {
            modes.unnormalized = true;
            modes.min_filter = modes.mag_filter;
            modes.mip_filter = Filter::Nearest;
            modes.address =
                [0; 3].map(|_| pick(rng, &[AddressMode::ClampToEdge, AddressMode::ClampToBorder]));
            sampler.min_lod = 0.0;
            sampler.max_lod = 0.0;
            sampler.lod_bias = 0.0;
            view.levels = 1;
        }
        Some(Self {
            call,
            kind,
            compares,
            view,
            sampler,
        })
    }

    fn is_cube(&self) -> bool {
        self.kind.name.starts_with("Cube")
    }

    fn is_storage(&self) -> bool {
        !self.call.contains("tex")
    }

    fn writes(&self) -> bool {
        self.call.contains("Store") || self.call.contains("Atomic")
    }

    /// Whether it takes its derivatives from a quad, and so needs a fragment shader.
    fn is_implicit(&self) -> bool {
        self.call.starts_with("texture(") || self.call.starts_with("textureProjOffset")
    }

    fn has_derivatives(&self) -> bool {
        self.is_implicit() || self.call.contains("Grad")
    }

    /// What GLSL puts before a type's name for its numbers.
    fn prefix(&self) -> &'static str {
        match self.view.texel().numeric() {
            Numeric::Uint => "u",
            Numeric::Sint => "i",
            _ => "",
        }
    }

    fn call(&self, rng: &mut Rng) -> String {
        let ImageKind { axes, arrayed, .. } = self.kind;
        let (spatial, texel_axes) = if self.is_cube() {
            (3, 3)
        } else {
            (axes, axes + usize::from(arrayed))
        };
        let count = spatial + usize::from(arrayed);
        let place = format!("p.at.{}", &"xyzw"[..count]);
        // A reference is the third component at the least.
        let (at, length) = match (self.compares, count) {
            (false, _) => (place.clone(), count),
            (true, 1) => (format!("vec3({place}, 0.0, p.reference)"), 3),
            (true, _) => (format!("vec{}({place}, p.reference)", count + 1), count + 1),
        };
        let offsets = Vec::from_iter((0..axes).map(|_| rng.i32(-7..8).to_string())).join(", ");
        let offset = match axes {
            1 => format!("({offsets})"),
            _ => format!("ivec{axes}({offsets})"),
        };
        let shift = if arrayed {
            format!("ivec{texel_axes}({offset}, 0)")
        } else {
            offset.clone()
        };
        let words = [
            ("- OFFSET", format!("- {shift}")),
            ("OFFSET", offset),
            (
                "PROJECTED",
                format!("vec{}({at}, 1.0) * p.divisor", length + 1),
            ),
            (
                "OPERATION",
                pick(rng, &["Add", "Min", "Max", "And", "Or", "Xor", "Exchange"]).into(),
            ),
            ("AT", at),
            ("PLACE", place),
            ("TEXEL", format!("p.texel.{}", &"xyz"[..texel_axes])),
            ("AXES", "xyz"[..spatial].into()),
            (
                "PART",
                if self.compares {
                    "p.reference".into()
                } else {
                    rng.u32(
                        ..if self.view.aspect == Aspect::Color {
                            4
                        } else {
                            1
                        },
                    )
                    .to_string()
                },
            ),
            ("VALUE", format!("{}vec4(p.value)", self.prefix())),
        ];
        words
            .iter()
            .fold(self.call.into(), |call: String, (word, text)| {
                call.replace(word, text)
            })
    }

    fn shaders(&self, call: &str) -> Result<Vec<Vec<u32>>> {
        let prefix = self.prefix();
        let name = self.kind.name;
        let declaration = if call.contains("Atomic") {
            let format = prefix.replace('u', "ui");
            format!("layout(r32{format}) uniform {prefix}image{name}")
        } else if self.writes() {
            format!("uniform writeonly {prefix}image{name}")
        } else if self.is_storage() {
            format!("uniform readonly {prefix}image{name}")
        } else {
            let shadow = if self.compares { "Shadow" } else { "" };
            format!("uniform {prefix}sampler{name}{shadow}")
        };
        let (call, effect) = call.split_once(';').unwrap_or((call, ""));
        let text = |main: &str| {
            SHADER.replace("DECLARATION", &declaration)
                + &main.replace("CALL", call).replace("EFFECT", effect)
        };
        if self.is_implicit() {
            Ok(vec![
                compile("a.vert", include_str!("../../scenes/screen.vert"))?,
                compile("a.frag", &text(FRAGMENT))?,
            ])
        } else {
            let main = if self.writes() {
                COMPUTE.into()
            } else {
                COMPUTE.replace("x = 1", "x = 32")
            };
            Ok(vec![compile("a.comp", &text(&main))?])
        }
    }

    fn texels(&self, rng: &mut Rng) -> Vec<u8> {
        let format = self.view.image.format;
        let mut bytes: Vec<_> = (0..self.view.image.bytes()).map(|_| rng.u8(..)).collect();
        if matches!(format.texel().numeric(), Numeric::Sfloat | Numeric::Ufloat) {
            let least = if format.first_aspect() == Aspect::Depth {
                0.0
            } else {
                -1.0
            };
            for texel in bytes.chunks_mut(format.bytes() as usize) {
                format
                    .texel()
                    .encode([0; 4].map(|_| between(rng, least, 1.0).into()), texel);
            }
        }
        bytes
    }

    /// Each place of a writing instruction is a texel of its own, so there may be fewer.
    fn probes(&self, rng: &mut Rng) -> Vec<Probe> {
        let view = self.view;
        let ImageKind { axes, arrayed, .. } = self.kind;
        let mut probes = Vec::<Probe>::new();
        for _ in 0..PLACES {
            let mut probe = Probe {
                reference: rng.f32(),
                divisor: pick(rng, &[0.5, 2.0, -4.0]),
                ..Probe::default()
            };
            let level = rng.u32(..view.levels);
            let mut extent = view.image.level_extent(view.base_level + level);
            extent[axes.min(2)] *= view.layers;
            for (axis, length) in extent.into_iter().enumerate() {
                probe.texel[axis] = if self.call.contains("Gather") {
                    rng.i32(-8..8)
                } else {
                    rng.u32(..length) as i32
                };
                probe.at[axis] = between(rng, -1.25, 2.25)
                    * if self.sampler.modes.unnormalized {
                        length as f32
                    } else {
                        1.0
                    };
            }
            let greatest = view
                .texel()
                .channels
                .map(|channel| channel.map_or(1, |channel| channel.greatest().min(1 << 24)) as f32);
            probe.value = greatest.map(|greatest| match self.prefix() {
                "" => between(rng, -1.5, 1.5),
                prefix => {
                    between(rng, if prefix == "i" { -greatest } else { 0.0 }, greatest).trunc()
                }
            });
            let major = rng.usize(..3);
            if self.is_cube() {
                probe.at[..3].fill_with(|| between(rng, -0.98, 0.98));
                probe.at[major] = pick(rng, &[-1.0, 1.0]);
            }
            if arrayed {
                probe.at[if self.is_cube() { 3 } else { axes }] =
                    rng.i32(-1..4) as f32 + pick(rng, &[-0.4, 0.0, 0.4]);
            }
            // A level is kept away from where the nearest one changes, and where linear filtering takes other ones.
            let wanted = rng.i32(-2..2 * view.levels as i32) as f32 / 2.0 + 0.25;
            probe.level = match (self.call.contains("int(p.level)"), self.has_derivatives()) {
                (true, _) => level as f32,
                _ if self.sampler.modes.unnormalized => 0.0,
                (_, true) => pick(rng, &[-1.0, 0.5, 2.0]),
                _ => wanted,
            };
            // A derivative lies along one axis, since its length may be estimated in several ways.
            for (derivative, level) in probe.derivatives.iter_mut().zip(if rng.bool() {
                [wanted, wanted - 1.0]
            } else {
                [wanted - 2.0, wanted]
            }) {
                let axis = if self.is_cube() {
                    (major + rng.usize(1..3)) % 3
                } else {
                    rng.usize(..axes)
                };
                let texels = if self.is_cube() {
                    view.extent()[0] as f32 / 2.0
                } else {
                    view.extent()[axis] as f32
                };
                derivative[axis] = pick(rng, &[-1.0, 1.0]) * level.exp2() / texels;
            }
            // A quad across faces of a cube may take its level in several ways too.
            let leaves_face = (0..3).any(|n| {
                n != major
                    && probe.at[n].abs()
                        + probe.derivatives[0][n].abs()
                        + probe.derivatives[1][n].abs()
                        > 0.9
            });
            if self.is_cube() && self.is_implicit() && leaves_face {
                probe.derivatives = probe
                    .derivatives
                    .map(|derivative| derivative.map(|part| part / 4096.0));
            }
            if !self.writes() {
                probes.extend((0..MOVES).map(|n| self.moved(probe, n)));
            } else if probes.iter().all(|other| other.texel != probe.texel) {
                probes.push(probe);
            }
        }
        probes
    }

    /// The first is not moved. The bits of each other's number say which way each of its parts goes.
    fn moved(&self, mut probe: Probe, number: usize) -> Probe {
        let way = |bit: usize| if number >> bit & 1 == 1 { 1.0 } else { -1.0 };
        if number > 0 {
            let smallest = self
                .view
                .image
                .level_extent(self.view.base_level + self.view.levels - 1);
            for axis in 0..if self.is_cube() { 3 } else { self.kind.axes } {
                let texels = if self.sampler.modes.unnormalized {
                    1
                } else {
                    smallest[if self.is_cube() { 0 } else { axis }]
                };
                // Half of the moves are small in every level, and the others are large enough for the smallest.
                let texels = if number >> 4 & 1 == 0 {
                    texels.max(self.view.extent()[axis.min(self.kind.axes - 1)])
                } else {
                    texels
                };
                probe.at[axis] += way(axis) * TEXEL_SHIFT / texels as f32;
            }
            probe.derivatives = probe
                .derivatives
                .map(|derivative| derivative.map(|part| part * (way(3) * LEVEL_SHIFT).exp2()));
            probe.reference += way(3) / 32768.0;
        }
        probe
    }

    fn run(&self, peer: &Peer, rng: &mut Rng, call: &str) -> Result<()> {
        let probes = self.probes(rng);
        let mut draw = Draw::new(0..3, [2 * MOVES as u32, 2 * PLACES as u32]);
        draw.bindings = Vec::from_iter((0..3).map(|n| Binding::new(n, n as usize)));
        draw.bindings[0].view = Some(self.view);
        draw.bindings[0].sampler =
            (!self.is_storage() && self.kind.name != "Buffer").then_some(self.sampler);
        draw.dispatch.groups = [
            if self.writes() { probes.len() } else { PLACES } as u32,
            1,
            1,
        ];
        let mut buffers = vec![
            self.texels(rng),
            probes.iter().flat_map(Probe::bytes).collect(),
            vec![0; 16 * probes.len()],
        ];
        if self.is_implicit() {
            let view =
                Image::new(Format::D32_SFLOAT, [2 * MOVES as u32, 2 * PLACES as u32, 1]).view();
            draw.depth = Some(Attachment { buffer: 3, view });
            buffers.push(Vec::new());
        }
        let job = Job {
            shaders: self.shaders(call)?,
            buffers,
            draws: vec![draw],
            clear: [[0.0; 4]; 3],
        };
        let read = if self.writes() { &[2, 0][..] } else { &[2] };
        let theirs = crate::theirs(peer, &job, read)?;
        let (_, ours) = crate::ours(&job, read)?;

        let is_float = self.prefix().is_empty() && !call.contains("Size");
        let numbers = |bytes: &[u8]| {
            let number = |&word: &[u8; 4]| {
                if is_float {
                    f32::from_le_bytes(word).into()
                } else {
                    f64::from(i32::from_le_bytes(word))
                }
            };
            Vec::from_iter(bytes.as_chunks().0.iter().map(number))
                .as_chunks::<4>()
                .0
                .to_vec()
        };
        let moves = if self.writes() { 1 } else { MOVES };
        let tolerance = if is_float { self.tolerance() } else { 0.0 };
        for ((theirs, ours), probe) in numbers(&theirs[0])
            .chunks(moves)
            .zip(numbers(&ours[0]).chunks(moves))
            .zip(probes.chunks(moves))
        {
            let is_among = |n: usize| {
                ours.iter()
                    .any(|color| color[n] <= theirs[0][n] + tolerance)
                    && ours
                        .iter()
                        .any(|color| color[n] >= theirs[0][n] - tolerance)
            };
            if !(0..4).all(is_among) {
                bail!(
                    "lavapipe gives {:?} and spirula {:?} for {:?}",
                    theirs[0],
                    ours[0],
                    probe[0]
                );
            }
        }
        if self.writes() {
            self.compare_texels(&theirs[1], &ours[1])
        } else {
            Ok(())
        }
    }

    /// How far a float may be off: by 8 bits in each of a filter's weights, and by half a step of sRGB.
    fn tolerance(&self) -> f64 {
        let modes = self.sampler.modes;
        let texel = self.view.texel();
        let filters = self.call.starts_with("texture")
            && [modes.mag_filter, modes.min_filter, modes.mip_filter].contains(&Filter::Linear);
        let range = if matches!(texel.numeric(), Numeric::Uscaled | Numeric::Sscaled) {
            texel.first().mask() as f64
        } else {
            1.0
        };
        1e-6 + if filters { range * 4.0 / 256.0 } else { 0.0 }
            + if texel.numeric() == Numeric::Srgb {
                0.005
            } else {
                0.0
            }
    }

    /// A number that is written may be rounded either way.
    fn compare_texels(&self, theirs: &[u8], ours: &[u8]) -> Result<()> {
        let texel = self.view.texel();
        for (index, (a, b)) in theirs
            .chunks(texel.bytes as usize)
            .zip(ours.chunks(texel.bytes as usize))
            .enumerate()
        {
            let tolerance = u64::from(!texel.numeric().is_integer());
            let is_near = |channel: &spirula_image::Channel| {
                let difference = channel.get(a).wrapping_sub(channel.get(b));
                difference.wrapping_add(tolerance) & channel.mask() <= 2 * tolerance
            };
            if !texel.channels.iter().flatten().all(is_near) && texel.decode(a) != texel.decode(b) {
                bail!(
                    "texel {index} is {:?} on lavapipe and {:?} on spirula",
                    texel.decode(a),
                    texel.decode(b)
                );
            }
        }
        Ok(())
    }
}
