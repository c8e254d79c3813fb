//! Fragment shaders.

use spirula::run::{Engine, Filter, Image, Options, Sampler};
use spirula::{Result, Shader};

use crate::{code, scale};

const TWO_OUTPUTS: &str = "
    struct Outputs { @location(0) color: vec4f, @location(2) column: u32 }

    @fragment fn main(@builtin(position) at: vec4f, @location(0) uv: vec2f) -> Outputs {
        if u32(at.x) == 1 && u32(at.y) == 1 { discard; }
        return Outputs(vec4(uv, 0.0, 1.0), u32(at.x));
    }";

#[test]
fn each_output_gets_its_pixels_and_a_discarded_one_keeps_its_value() -> Result<()> {
    for engine in [Engine::Check, Engine::Vm] {
        let options = Options::new().engine(engine);
        let shader = options.compile("two.wgsl", TWO_OUTPUTS)?;
        let mut colors = [[7u8; 4]; 4];
        let mut columns = [9u32; 4];
        shader
            .draw([2, 2])
            .output("color", "R8G8B8A8_UNORM", &mut colors)
            .output("2", "R32_UINT", &mut columns)
            .run()?;
        let top_left = [64, 64, 0, 255];
        let top_right = [191, 64, 0, 255];
        let bottom_left = [64, 191, 0, 255];
        assert_eq!(colors, [top_left, top_right, bottom_left, [7; 4]]);
        assert_eq!(columns, [0, 1, 0, 9]);
    }
    Ok(())
}

#[test]
fn every_pixel_of_any_size_is_drawn_once() -> Result<()> {
    let source = "
        @group(0) @binding(0) var<storage, read_write> drawn: atomic<u32>;
        @group(0) @binding(1) var<uniform> width: u32;

        @fragment fn main(@builtin(position) at: vec4f) -> @location(0) u32 {
            atomicAdd(&drawn, 1u);
            return u32(at.y) * width + u32(at.x);
        }";
    let shader = Shader::compile("count.wgsl", source)?;
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..10 {
        let width = rng.u32(1..40);
        let height = rng.u32(1..40);
        let mut pixels = vec![u32::MAX; (width * height) as usize];
        let mut drawn = [0u32];
        shader
            .draw([width, height])
            .bind("drawn", &mut drawn)
            .input("width", &[width])
            .output("0", "R32_UINT", &mut pixels)
            .run()?;
        assert_eq!(drawn, [width * height]);
        assert!(pixels.into_iter().eq(0..width * height));
    }
    Ok(())
}

#[test]
fn a_draw_samples_images() -> Result<()> {
    let source = "
        @group(0) @binding(0) var ramp: texture_2d<f32>;
        @group(0) @binding(1) var how: sampler;

        @fragment fn main(@location(0) uv: vec2f) -> @location(0) f32 {
            return textureSample(ramp, how, uv).r;
        }";
    let mut pixels = [0f32; 4];
    Shader::compile("stretch.wgsl", source)?
        .draw([4, 1])
        .input_image("ramp", Image::new("R32_SFLOAT", 2, 1), &[0f32, 4.0])
        .sampler("how", Sampler::new().filter(Filter::Linear))
        .output("0", "R32_SFLOAT", &mut pixels)
        .run()?;
    // The sampler repeats, so the outer pixels take a quarter of the texel at the other end.
    assert_eq!(pixels, [1.0, 1.0, 3.0, 3.0]);
    Ok(())
}

#[test]
fn a_finding_shows_the_shaders_line() {
    let source = "
        @group(0) @binding(0) var<storage> table: array<f32>;

        @fragment fn main(@builtin(position) at: vec4f) -> @location(0) f32 {
            return table[u32(at.x)];
        }";
    let shader = Shader::compile("table.wgsl", source).unwrap();
    let draw = |width| shader.draw([width, 1]).input("table", &[0f32; 4]).run();
    assert_eq!(code(draw(4)), "ok");
    let error = draw(5).unwrap_err();
    assert_eq!(error.diagnostics()[0].code, "out-of-bounds");
    assert!(error.to_string().contains("table[u32(at.x)]"), "{error}");
}

#[test]
fn mistakes_in_a_draw_are_named() {
    let shader = Shader::compile("two.wgsl", TWO_OUTPUTS).unwrap();
    let draw =
        |size, slot, format| code(shader.draw(size).output(slot, format, &mut [0u32; 4]).run());
    assert_eq!(draw([2, 2], "2", "R32_UINT"), "ok");
    assert_eq!(draw([2, 3], "2", "R32_UINT"), "wrong-size");
    assert_eq!(draw([2, 2], "1", "R32_UINT"), "invalid-slot");
    assert_eq!(draw([2, 2], "2", "R32"), "invalid-image");
    assert_eq!(draw([2, 2], "2", "R32_SFLOAT"), "invalid-binding");
    assert_eq!(code(shader.draw([0, 2]).run()), "invalid-image");
    assert_eq!(code(shader.draw([u32::MAX; 2]).run()), "invalid-image");

    assert_eq!(code(shader.dispatch([1; 3]).run()), "wrong-stage");
    let compute = Shader::from_words(&scale()).unwrap();
    assert_eq!(code(compute.draw([1, 1]).run()), "wrong-stage");
    let swept = Options::new().sweep().compile("two.wgsl", TWO_OUTPUTS);
    assert_eq!(code(swept.unwrap().draw([1, 1]).run()), "usage");
}
