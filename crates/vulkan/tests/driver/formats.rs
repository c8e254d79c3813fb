//! Each feature that each format reports. A value is written in one way and read in another, and
//! must come back.

use ash::vk::{
    self, BlendFactor, DescriptorType, Filter, Format, FormatFeatureFlags as Features,
    ImageAspectFlags as Aspects,
};

use crate::case::Case;
use crate::gpu::{Binding, GENERAL, Gpu, Image, aspects, image_2d};
use crate::scene::{COVER, ColorTarget, Scene};

pub const CASES: &[Case] = &[
    Case::new("colour_formats", colour_formats).with_limits("min_texel_buffer_offset_alignment"),
    Case::new("storage_with_and_without_a_format", storage_formats).with_features(
        "shader_storage_image_extended_formats shader_storage_image_read_without_format
        shader_storage_image_write_without_format",
    ),
    Case::new("vertex_formats", vertex_formats),
    Case::new("depth_and_stencil_formats", depth_and_stencil_formats),
    Case::new("atomic_formats", atomic_formats),
];

/// A format, and a value to send through it.
struct Probe<'g> {
    gpu: &'g Gpu,
    format: Format,
    properties: vk::FormatProperties,
    /// GLSL's prefix for its numbers: `u`, `i` or nothing.
    prefix: &'static str,
    /// A value that it holds nearly, with the components that it lacks as they are read.
    value: [f32; 4],
    tolerance: f32,
}

/// A probe for each format of Vulkan 1.0.
unsafe fn probes(gpu: &Gpu) -> impl Iterator<Item = Probe<'_>> {
    let numbers = 1..=Format::ASTC_12X12_SRGB_BLOCK.as_raw();
    numbers.map(|number| Probe::new(gpu, Format::from_raw(number)))
}

impl<'g> Probe<'g> {
    /// Chooses the value by the format's name.
    unsafe fn new(gpu: &'g Gpu, format: Format) -> Self {
        let name = format!("{format:?}");
        let [channels, numeric, ..] = name.split('_').collect::<Vec<_>>()[..] else {
            panic!("{name} has no numeric format")
        };
        let probe = |prefix, value, tolerance| Self {
            gpu,
            format,
            properties: gpu.format_properties(format),
            prefix,
            value,
            tolerance,
        };
        let mut probe = match numeric {
            "UINT" => probe("u", [3.0, 2.0, 100.0, 1.0], 0.0),
            "SINT" => probe("i", [-3.0, 2.0, -100.0, -1.0], 0.0),
            "USCALED" | "SSCALED" => probe("", [3.0, 2.0, 100.0, 1.0], 0.0),
            "SNORM" | "SFLOAT" => probe("", [-0.5, 0.25, 0.75, -1.0], 0.005),
            _ if channels.contains("R5") => probe("", [0.4, 0.2, 0.8, 0.0], 0.02),
            _ => probe("", [0.4, 0.2, 0.8, 0.0], 0.008),
        };
        for (component, letter) in probe.value.iter_mut().zip("RGBA".chars()) {
            if !channels.contains(letter) {
                *component = if letter == 'A' { 1.0 } else { 0.0 };
            }
        }
        probe
    }

    fn has(&self, features: Features) -> bool {
        self.properties.optimal_tiling_features.contains(features)
    }

    fn has_in_buffers(&self, features: Features) -> bool {
        self.properties.buffer_features.contains(features)
    }

    fn best_filter(&self) -> Filter {
        if self.has(Features::SAMPLED_IMAGE_FILTER_LINEAR) {
            Filter::LINEAR
        } else {
            Filter::NEAREST
        }
    }

    unsafe fn new_image(&self) -> Image {
        self.gpu.image(image_2d(self.format, [1, 1]))
    }

    /// `way` says for the message how the value was written or read.
    fn expect(&self, way: &str, found: &[f32]) {
        let Self {
            format,
            value,
            tolerance,
            ..
        } = self;
        let is_near = found
            .iter()
            .zip(value)
            .all(|(found, value)| (found - value).abs() <= *tolerance);
        assert!(is_near, "{format:?} {way}: {found:?} is not {value:?}");
    }

    /// `read` is an expression of the variable `r`, whose GLSL type is `ty` with the prefix.
    unsafe fn expect_read(&self, binding: Binding, ty: &str, read: &str) {
        let prefix = self.prefix;
        let glsl = format!(
            "layout(binding = 1) uniform {prefix}{ty} r;
            void main() {{ vec4 v = {read}; for (int n = 0; n < 4; n++) o[n] = v[n]; }}"
        );
        self.expect(ty, &self.gpu.compute(&glsl, &[binding], 4));
    }

    unsafe fn expect_sampled(&self, view: vk::ImageView, filter: Filter, read: &str) {
        let sampler = self
            .gpu
            .sampler(vk::SamplerCreateInfo::default().mag_filter(filter));
        self.expect_read(Binding::combined(&[view], sampler), "sampler2D", read);
    }

    /// Reads an image by a blit to one with four 32-bit channels, which is returned.
    unsafe fn expect_blitted(&self, way: &str, image: Image) -> Image {
        let wide_format = match self.prefix {
            "u" => Format::R32G32B32A32_UINT,
            "i" => Format::R32G32B32A32_SINT,
            _ => Format::R32G32B32A32_SFLOAT,
        };
        let wide = self.gpu.image(image_2d(wide_format, [1, 1]));
        self.gpu
            .blit(image.blit_box(0), wide.blit_box(0), self.best_filter());
        let words = self.gpu.read::<[i32; 4]>(wide)[0];
        let found = match self.prefix {
            "" => bytemuck::cast(words),
            _ => words.map(|word| word as f32),
        };
        self.expect(way, &found);
        wide
    }

    /// Has a shader store the value at `place` of an image of the GLSL type `ty`.
    unsafe fn store(&self, binding: Binding, ty: &str, place: &str) {
        let prefix = self.prefix;
        let glsl = format!(
            "layout(binding = 1) writeonly uniform {prefix}{ty} w;
            layout(binding = 2) buffer V {{ vec4 v; }};
            void main() {{ imageStore(w, {place}, {prefix}vec4(v)); }}"
        );
        let value = self.gpu.buffer(&self.value).storage();
        self.gpu.compute::<u32>(&glsl, &[binding, value], 1);
    }

    unsafe fn cleared_image(&self) -> Image {
        let color = match self.prefix {
            "" => vk::ClearColorValue {
                float32: self.value,
            },
            _ => vk::ClearColorValue {
                int32: self.value.map(|channel| channel as i32),
            },
        };
        let image = self.new_image();
        self.gpu.clear_color(image, image.range(), color);
        image
    }

    unsafe fn drawn_image(&self) -> Image {
        let prefix = self.prefix;
        let mut scene = Scene::covering(&format!(
            "layout(binding = 0) buffer V {{ vec4 v; }}; layout(location = 0) out {prefix}vec4 c;
            void main() {{ c = {prefix}vec4(v); }}"
        ));
        let mut color = ColorTarget::new(self.format);
        if self.has(Features::COLOR_ATTACHMENT_BLEND) {
            color = color.blended(BlendFactor::ONE, BlendFactor::ONE);
        }
        scene.colors = vec![color];
        scene.bindings = vec![self.gpu.buffer(&self.value).storage()];
        scene.size = [1, 1];
        scene.draw(self.gpu, 3).colors[0]
    }

    unsafe fn storage_binding(&self, image: Image) -> Binding {
        Binding::images(DescriptorType::STORAGE_IMAGE, &[self.gpu.view(image)])
    }

    unsafe fn check_images(&self, cleared: Image) {
        let filter = self.best_filter();
        self.expect_sampled(self.gpu.view(cleared), filter, "texture(r, vec2(0))");
        let wide = self.expect_blitted("cleared", cleared);
        if self.has(Features::BLIT_DST) {
            let image = self.new_image();
            self.gpu.blit(wide.blit_box(0), image.blit_box(0), filter);
            self.expect_blitted("blitted", image);
        }
        if self.has(Features::STORAGE_IMAGE) {
            self.expect_read(
                self.storage_binding(cleared),
                "image2D",
                "imageLoad(r, ivec2(0))",
            );
            let image = self.new_image();
            self.store(self.storage_binding(image), "image2D", "ivec2(0)");
            self.expect_blitted("stored", image);
        }
        if self.has(Features::COLOR_ATTACHMENT) {
            self.expect_blitted("drawn", self.drawn_image());
        }
    }

    /// The texel lies at the least offset above 0 that a view can have.
    unsafe fn check_texel_buffers(&self, cleared: Image) {
        let gpu = self.gpu;
        let offset = gpu.limits.min_texel_buffer_offset_alignment;
        let buffer = gpu.zeros(offset + 16);
        let binding = |ty| Binding::texels(ty, &[gpu.texel_buffer(buffer, self.format, offset)]);
        let expect_fetched = || {
            if self.has_in_buffers(Features::UNIFORM_TEXEL_BUFFER) {
                let binding = binding(DescriptorType::UNIFORM_TEXEL_BUFFER);
                self.expect_read(binding, "textureBuffer", "texelFetch(r, 0)");
            }
        };
        let regions = [cleared.region(0).buffer_offset(offset)];
        gpu.run(|commands| {
            gpu.cmd_copy_image_to_buffer(commands, cleared.handle, GENERAL, buffer.handle, &regions)
        });
        expect_fetched();
        if self.has_in_buffers(Features::STORAGE_TEXEL_BUFFER) {
            buffer.get::<u8>().fill(0);
            self.store(
                binding(DescriptorType::STORAGE_TEXEL_BUFFER),
                "imageBuffer",
                "0",
            );
            expect_fetched();
        }
    }
}

unsafe fn colour_formats(gpu: &Gpu) {
    let basics = Features::SAMPLED_IMAGE
        | Features::TRANSFER_SRC
        | Features::TRANSFER_DST
        | Features::BLIT_SRC;
    let mut count = 0;
    for probe in probes(gpu).filter(|probe| aspects(probe.format) == Aspects::COLOR) {
        let properties = probe.properties;
        assert_eq!(
            properties.linear_tiling_features,
            properties.optimal_tiling_features
        );
        if !probe.has(basics) {
            // It is then at most for vertices.
            assert!(properties.optimal_tiling_features.is_empty());
            assert!(Features::VERTEX_BUFFER.contains(properties.buffer_features));
            continue;
        }
        let cleared = probe.cleared_image();
        probe.check_images(cleared);
        probe.check_texel_buffers(cleared);
        count += 1;
    }
    assert!(count > 60);
}

/// Copies a texel of an extended format through images that do and do not declare it.
unsafe fn storage_formats(gpu: &Gpu) {
    let probe = Probe::new(gpu, Format::R16G16_UINT);
    let images = [probe.cleared_image(), probe.new_image(), probe.new_image()];
    let glsl = "layout(binding = 1) readonly uniform uimage2D first;
        layout(binding = 2, rg16ui) uniform uimage2D second;
        layout(binding = 3) writeonly uniform uimage2D third;
        void main() {
            imageStore(second, ivec2(0), imageLoad(first, ivec2(0)));
            imageStore(third, ivec2(0), imageLoad(second, ivec2(0)));
        }";
    gpu.compute::<u32>(glsl, &images.map(|image| probe.storage_binding(image)), 1);
    probe.expect_blitted("stored", images[2]);
}

unsafe fn vertex_formats(gpu: &Gpu) {
    let mut count = 0;
    for probe in probes(gpu).filter(|probe| probe.has_in_buffers(Features::VERTEX_BUFFER)) {
        let format = spirula_image::Format::from_number(probe.format.as_raw() as u32).unwrap();
        let vertices = gpu.zeros(16);
        let bytes = &mut vertices.get()[..format.bytes() as usize];
        format.texel().encode(probe.value.map(f64::from), bytes);

        let prefix = probe.prefix;
        let vertex = format!(
            "layout(binding = 0) buffer Out {{ vec4 o; }}; layout(location = 0) in {prefix}vec4 v;
            void main() {{ {COVER} if (gl_VertexIndex == 0) o = v; }}"
        );
        let out = gpu.zeros(16);
        let mut scene = Scene {
            fragment: None,
            colors: Vec::new(),
            bindings: vec![out.storage()],
            inputs: vec![vk::VertexInputBindingDescription::default()],
            attributes: vec![vk::VertexInputAttributeDescription::default().format(probe.format)],
            ..Scene::new(&vertex, "")
        };
        scene.raster.rasterizer_discard_enable = vk::TRUE;
        scene.draw_with(gpu, |commands| {
            gpu.cmd_bind_vertex_buffers(commands, 0, &[vertices.handle], &[0]);
            gpu.cmd_draw(commands, 3, 1, 0, 0);
        });
        probe.expect("as a vertex", out.get());
        count += 1;
    }
    assert!(count > 80);
}

/// Each is drawn to, blitted and sampled. The draw inverts the low bits of a stencil of 1.
unsafe fn depth_and_stencil_formats(gpu: &Gpu) {
    let invert = vk::StencilOpState::default()
        .compare_op(vk::CompareOp::ALWAYS)
        .pass_op(vk::StencilOp::INVERT)
        .write_mask(0xf);
    for probe in probes(gpu).filter(|probe| aspects(probe.format) != Aspects::COLOR) {
        assert!(probe.has(
            Features::DEPTH_STENCIL_ATTACHMENT | Features::SAMPLED_IMAGE | Features::BLIT_DST
        ));
        let mut scene = Scene::depth_only(probe.format).with_stencil_test(invert);
        scene.size = [1, 1];
        let drawn = scene.draw(gpu, 3).depth.unwrap();
        let copy = probe.new_image();
        gpu.blit(drawn.blit_box(0), copy.blit_box(0), Filter::NEAREST);

        let expect = |aspect, prefix, value, filter| {
            if aspects(probe.format).contains(aspect) {
                let of_aspect = Probe {
                    prefix,
                    value: [value; 4],
                    tolerance: 1e-4,
                    ..probe
                };
                let view = gpu.aspect_view(copy, aspect);
                of_aspect.expect_sampled(view, filter, "texture(r, vec2(0)).xxxx");
            }
        };
        expect(Aspects::DEPTH, "", 0.5, Filter::LINEAR);
        expect(Aspects::STENCIL, "u", 14.0, Filter::NEAREST);
    }
}

unsafe fn atomic_formats(gpu: &Gpu) {
    let atomic: Vec<Probe<'_>> = probes(gpu)
        .filter(|probe| probe.has(Features::STORAGE_IMAGE_ATOMIC))
        .collect();
    let formats: Vec<Format> = atomic.iter().map(|probe| probe.format).collect();
    assert_eq!(formats, [Format::R32_UINT, Format::R32_SINT]);
    for (probe, layout) in atomic.iter().zip(["r32ui", "r32i"]) {
        let prefix = probe.prefix;
        let glsl = format!(
            "layout(local_size_x = 50) in;
            layout(binding = 1, {layout}) uniform {prefix}image2D i;
            layout(binding = 2, {layout}) uniform {prefix}imageBuffer b;
            void main() {{ imageAtomicAdd(i, ivec2(0), 2); imageAtomicAdd(b, 0, 3); }}"
        );
        let image = gpu.filled(image_2d(probe.format, [1, 1]), &[1u32]);
        let buffer = gpu.buffer(&[2u32]);
        let view = gpu.texel_buffer(buffer, probe.format, 0);
        let texels = Binding::texels(DescriptorType::STORAGE_TEXEL_BUFFER, &[view]);
        gpu.compute::<u32>(&glsl, &[probe.storage_binding(image), texels], 1);
        assert_eq!(gpu.read::<u32>(image), [101]);
        assert_eq!(buffer.get::<u32>(), [152]);
    }
}
