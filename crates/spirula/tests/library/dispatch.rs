//! Compute shaders: slots, the fit of Rust's types, options, addresses and images.

use spirula::run::{AddressMode, Engine, Image, Options, Sampler, address};
use spirula::{Result, Shader};

use crate::{code, scale};

#[test]
fn a_type_of_the_wrong_size_shows_both_layouts() {
    let shader = Shader::load("examples/shaders/fall.wgsl").unwrap();
    let error = shader
        .dispatch([1, 1, 1])
        .bind("particles", &mut [[0f32; 7]; 8])
        .run()
        .unwrap_err();
    let text = error.to_string();
    for wanted in [
        "`particles` has an element every 32 bytes, but `[f32; 7]` takes 28",
        "the host has 8 of `[f32; 7]`: 28 bytes each, aligned to 4",
        "each `Particle` takes 28 bytes, and they are 32 apart",
        "16..28  velocity: vec3<f32>",
    ] {
        assert!(text.contains(wanted), "{text}");
    }
    assert!(format!("{error:?}").contains(&text));
}

#[test]
fn data_must_fit_the_shaders_type() {
    fn bind<T: bytemuck::Pod>(ty: &str, data: &[T]) -> String {
        let source = format!(
            "struct Counted {{ count: u32, items: array<u32> }} struct Pair {{ a: f32, b: vec2f }}
             @group(0) @binding(0) var<storage> data: {ty};
             @compute @workgroup_size(1) fn main() {{ _ = &data; }}"
        );
        code(
            Shader::compile("a.wgsl", source)
                .unwrap()
                .dispatch([1, 1, 1])
                .input("data", data)
                .run(),
        )
    }
    assert_eq!(bind("array<vec3f>", &[[0f32; 4]; 3]), "ok");
    assert_eq!(bind("array<vec3f>", &[[0f32; 3]; 4]), "layout-mismatch");
    assert_eq!(bind("array<vec3f>", &[0u8; 48]), "ok");
    assert_eq!(bind("array<f32>", &[0f64; 1]), "layout-mismatch");
    assert_eq!(bind("array<f32>", &[0u32; 2]), "layout-mismatch");
    assert_eq!(bind("array<u32, 4>", &[0u32; 3]), "wrong-size");
    assert_eq!(bind("array<u32, 4>", &[[0u32; 4]]), "ok");
    assert_eq!(bind("Counted", &[0u32; 5]), "ok");
    assert_eq!(bind("Counted", &[[0u32; 5]]), "ok");
    assert_eq!(bind("Counted", &[0u64; 5]), "layout-mismatch");
    assert_eq!(bind("Pair", &[0f32; 4]), "ok");
    assert_eq!(bind("Pair", &[[0f32; 3]]), "layout-mismatch");
    assert_eq!(bind("f32", &[0f64]), "layout-mismatch");
    assert_eq!(bind("f32", &[()]), "layout-mismatch");
}

#[test]
fn mistakes_in_a_dispatch_are_named() {
    let shader = Shader::from_words(&scale()).unwrap();
    let dispatch = || shader.dispatch([1, 1, 1]);
    let data = [0u32; 4];
    assert!(
        dispatch()
            .input("number", &data)
            .run()
            .unwrap_err()
            .to_string()
            .contains("it has `numbers`")
    );
    assert_eq!(
        code(dispatch().input("numbers[1]", &data).run()),
        "invalid-slot"
    );
    assert_eq!(
        code(dispatch().input("numbers", &data).input("0:0", &data).run()),
        "invalid-slot"
    );
    assert_eq!(
        code(dispatch().input("numbers", &data).push(&1u32).run()),
        "invalid-slot"
    );
    assert_eq!(code(dispatch().run()), "invalid-binding");
}

#[test]
fn options_decide_what_is_found() {
    let past_the_end = |options: Options| {
        let shader = options.load("examples/shaders/scale.spvasm")?;
        shader
            .dispatch([2, 1, 1])
            .bind("numbers", &mut [0u32; 4])
            .run()
    };
    assert!(
        past_the_end(Options::new())
            .unwrap_err()
            .to_string()
            .contains("%number = OpLoad %uint %pointer")
    );
    assert_eq!(
        code(past_the_end(Options::new().allow("out-of-bounds"))),
        "ok"
    );
    assert_eq!(code(past_the_end(Options::new().engine(Engine::Vm))), "ok");
    assert_eq!(
        code(past_the_end(Options::new().allow("step-limit"))),
        "usage"
    );
    assert_eq!(code(past_the_end(Options::new().subgroup_size(0))), "usage");
    assert_eq!(
        code(past_the_end(Options::new().entry("other"))),
        "no-entry-point"
    );
}

#[test]
fn push_constants_reach_a_built_shader() -> Result<()> {
    let builder = spirula::build::Builder::new(spirula::target_env("vulkan1.1")?)?;
    let output = builder.storage_buffer(0, 0, builder.ty::<[u32]>()?)?;
    let pushed = builder.push_constants(builder.ty::<(u32, u32)>()?)?;
    builder.compute("main", [1, 1, 1], || {
        builder.store(
            builder.access_chain(output, (0, 0))?,
            builder.load(builder.access_chain(pushed, (0, 1))?)?,
        )
    })?;
    let shader = Shader::from_words(&builder.finish()?)?;
    let mut output = [0u32];
    assert_eq!(
        code(shader.dispatch([1, 1, 1]).bind("0:0", &mut output).run()),
        "missing-data"
    );
    shader
        .dispatch([1, 1, 1])
        .bind("0:0", &mut output)
        .push(&[5u32, 7])
        .run()?;
    assert_eq!(output, [7]);
    Ok(())
}

#[test]
fn buffers_are_reached_by_their_addresses() -> Result<()> {
    let shader = Shader::compile("follow.spvasm", include_str!("shaders/follow.spvasm"))?;
    let root = address(0);
    let mut numbers = [5u32, 6, 7];
    let mut out = [0u32];
    let mut follow = |target: u64| {
        let mut link = [target];
        let dispatch = shader.dispatch([1, 1, 1]).bind("0:0", &mut out).push(&root);
        code(
            dispatch
                .addressed(0, &mut link)
                .addressed(9, &mut numbers)
                .run(),
        )
    };
    assert_eq!(
        [address(1), address(10), address(9) + 12].map(&mut follow),
        ["out-of-bounds"; 3]
    );
    assert_eq!(follow(address(9) + 4), "ok");
    assert_eq!((numbers, out), ([5, 0, 7], [6]));
    let twice = shader
        .dispatch([1, 1, 1])
        .addressed(3, &mut out)
        .addressed(3, &mut numbers);
    assert_eq!(code(twice.run()), "invalid-slot");
    Ok(())
}

#[test]
fn images_and_samplers_are_bound_by_name() {
    let text = "@group(0) @binding(0) var pages: texture_2d_array<f32>;
        @group(0) @binding(1) var how: sampler;
        @group(0) @binding(2) var<storage, read_write> found: vec2f;
        @compute @workgroup_size(1) fn main() {
            found.x = textureSampleLevel(pages, how, vec2(0.5), 1, 1.0).r;
            found.y = textureSampleLevel(pages, how, vec2(1.5), 0, 0.0).r;
        }";
    let shader = Shader::compile("pages.wgsl", text).unwrap();
    let mut found = [0.0f32; 2];
    let image = Image::new("R32_SFLOAT", 2, 1).layers(2).levels(2);
    let texels = [1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0];
    let sampler = Sampler::new()
        .address([AddressMode::ClampToBorder; 3])
        .border([9.0; 4]);
    let mut run = |slot, image, samplers: &[&str]| {
        let dispatch = samplers
            .iter()
            .fold(shader.dispatch([1; 3]), |dispatch, slot| {
                dispatch.sampler(slot, sampler)
            });
        code(
            dispatch
                .input_image(slot, image, &texels)
                .bind("found", &mut found)
                .run(),
        )
    };
    assert_eq!(
        run("pages", image.clone().levels(1), &["how"]),
        "wrong-size"
    );
    assert_eq!(
        run("pages", Image::new("BC7", 6, 1), &["how"]),
        "invalid-image"
    );
    assert_eq!(run("how", image.clone(), &["how"]), "invalid-slot");
    assert_eq!(run("pages", image.clone(), &["how", "0:1"]), "invalid-slot");
    assert_eq!(run("pages", image.clone(), &[]), "invalid-binding");
    assert_eq!(run("pages", image, &["how"]), "ok");
    assert_eq!(found, [6.0, 9.0]);
}
