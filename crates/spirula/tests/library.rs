//! What the examples leave out: the errors, and the rest of the toolchain.

use spirula::opt::{Optimizer, Pass};
use spirula::reflection::{DescriptorKind, Scalar, Shape};
use spirula::run::{AddressMode, Engine, Image, Options, Sampler, address};
use spirula::spirv::{Capability, Dim, Op};
use spirula::{Result, Shader};

fn assemble(text: &str) -> Vec<u32> {
    spirula::assemble(text, &Default::default()).unwrap()
}

fn scale() -> Vec<u32> {
    assemble(include_str!("../examples/shaders/scale.spvasm"))
}

fn scaled(words: &[u32]) -> [u32; 4] {
    let mut numbers = [1, 2, 3, 4];
    Shader::from_words(words)
        .unwrap()
        .dispatch([1, 1, 1])
        .bind("0:0", &mut numbers)
        .run()
        .unwrap();
    numbers
}

/// The first error's code, or `ok`.
fn code<T>(result: Result<T>) -> String {
    result.map_or_else(
        |error| error.diagnostics()[0].code.to_string(),
        |_| "ok".to_owned(),
    )
}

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
    let b = spirula::build::Builder::new(spirula::target_env("vulkan1.1")?)?;
    let output = b.storage_buffer(0, 0, b.ty::<[u32]>()?)?;
    let pushed = b.push_constants(b.ty::<(u32, u32)>()?)?;
    b.compute("main", [1, 1, 1], || {
        b.store(
            b.access_chain(output, (0, 0))?,
            b.load(b.access_chain(pushed, (0, 1))?)?,
        )
    })?;
    let shader = Shader::from_words(&b.finish()?)?;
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
    // It follows the pushed pointer to a second one, and copies what that points to into the bound buffer and back.
    let shader = Shader::compile(
        "follow.spvasm",
        r#"OpCapability Shader OpCapability PhysicalStorageBufferAddresses
        OpMemoryModel PhysicalStorageBuffer64 GLSL450
        OpEntryPoint GLCompute %main "main" %pushed %out OpExecutionMode %main LocalSize 1 1 1
        OpDecorate %Pushed Block OpMemberDecorate %Pushed 0 Offset 0
        OpDecorate %Out Block OpMemberDecorate %Out 0 Offset 0 OpDecorate %out DescriptorSet 0 OpDecorate %out Binding 0
        %void = OpTypeVoid %fn = OpTypeFunction %void %uint = OpTypeInt 32 0 %zero = OpConstant %uint 0
        %near = OpTypePointer PhysicalStorageBuffer %uint %far = OpTypePointer PhysicalStorageBuffer %near
        %Pushed = OpTypeStruct %far %pPushed = OpTypePointer PushConstant %Pushed %pFar = OpTypePointer PushConstant %far
        %Out = OpTypeStruct %uint %pOut = OpTypePointer StorageBuffer %Out %pUint = OpTypePointer StorageBuffer %uint
        %pushed = OpVariable %pPushed PushConstant %out = OpVariable %pOut StorageBuffer
        %main = OpFunction %void None %fn %entry = OpLabel
        %a = OpAccessChain %pFar %pushed %zero %b = OpLoad %far %a %c = OpLoad %near %b Aligned 8
        %value = OpLoad %uint %c Aligned 4 OpStore %c %zero Aligned 4
        %d = OpAccessChain %pUint %out %zero OpStore %d %value OpReturn OpFunctionEnd"#,
    )?;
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
fn reflection_gives_kinds_counts_and_layouts() -> Result<()> {
    let words = assemble(
        r#"OpCapability Shader OpMemoryModel Logical GLSL450 OpEntryPoint Fragment %main "main" %colour
        OpExecutionMode %main OriginUpperLeft OpName %Scene "Scene" OpMemberName %Scene 1 "weights"
        OpDecorate %Scene Block OpMemberDecorate %Scene 0 Offset 0 OpMemberDecorate %Scene 0 RowMajor
        OpMemberDecorate %Scene 0 MatrixStride 16 OpMemberDecorate %Scene 1 Offset 48 OpDecorate %weights ArrayStride 16
        OpDecorate %scene DescriptorSet 1 OpDecorate %scene Binding 2 OpDecorate %textures Binding 3
        OpDecorate %colour Location 4 OpDecorate %count SpecId 7
        %void = OpTypeVoid %fn = OpTypeFunction %void %float = OpTypeFloat 32 %int = OpTypeInt 32 1
        %count = OpSpecConstant %int 2 %vec3 = OpTypeVector %float 3 %mat = OpTypeMatrix %vec3 2
        %weights = OpTypeArray %float %count %Scene = OpTypeStruct %mat %weights
        %image = OpTypeImage %float Cube 0 0 0 1 Unknown %texture = OpTypeSampledImage %image
        %Textures = OpTypeArray %texture %count %pTextures = OpTypePointer UniformConstant %Textures
        %pScene = OpTypePointer Uniform %Scene %pPushed = OpTypePointer PushConstant %Scene %pOut = OpTypePointer Output %vec3
        %scene = OpVariable %pScene Uniform %textures = OpVariable %pTextures UniformConstant
        %pushed = OpVariable %pPushed PushConstant %colour = OpVariable %pOut Output
        %main = OpFunction %void None %fn %entry = OpLabel %all = OpLoad %Scene %scene OpReturn OpFunctionEnd"#,
    );
    let all = spirula::reflect(&words, &[(7, 5)])?;
    let [scene, textures] = &all.descriptors[..] else {
        panic!("{all:?}")
    };
    assert_eq!(
        (scene.set, scene.binding, scene.kind),
        (1, Some(2), Some(DescriptorKind::UniformBuffer))
    );
    assert_eq!(
        (textures.kind, textures.count),
        (Some(DescriptorKind::CombinedImageSampler), Some(5))
    );
    assert_eq!(
        textures.image.map(|image| (image.dim, image.scalar)),
        Some((Dim::Cube, Some(Scalar::F32)))
    );
    assert_eq!(all.entry_points[0].uses, [all.outputs[0].id, scene.id]);
    assert_eq!(
        (
            all.outputs[0].slot.location,
            all.push_constants.len(),
            all.inputs.len()
        ),
        (Some(4), 1, 0)
    );
    assert_eq!(
        (all.spec_constants[0].scalar, all.spec_constants[0].default),
        (Scalar::I32, 2)
    );
    let layout = scene.layout.as_deref().unwrap();
    let Shape::Struct(members) = &layout.shape else {
        panic!("{layout:?}")
    };
    assert_eq!(
        (&*layout.name, layout.size, &*members[0].layout.name),
        ("Scene", 116, "mat2x3<f32>")
    );
    assert!(matches!(
        members[0].layout.shape,
        Shape::Matrix {
            columns: 2,
            rows: 3,
            stride: 16,
            row_major: true,
            ..
        }
    ));
    assert!(matches!(
        members[1].layout.shape,
        Shape::Array {
            count: Some(5),
            stride: 16,
            ..
        }
    ));
    assert_eq!(
        (members[1].name.as_deref(), members[1].offset),
        (Some("weights"), 48)
    );
    Ok(())
}

#[test]
fn a_builder_adds_to_a_module() -> Result<()> {
    let b = spirula::build::open(&scale(), spirula::target_env("vulkan1.1")?)?;
    b.compute("second", [2, 1, 1], || Ok(()))?;
    let entries = spirula::reflect(&b.finish()?, &[])?.entry_points;
    assert_eq!(
        Vec::from_iter(entries.iter().map(|entry| &*entry.name)),
        ["main", "second"]
    );
    Ok(())
}

#[test]
fn specialising_fixes_a_constant() {
    let words = spirula::specialize(&scale(), &[(0, 100)]).unwrap();
    assert_eq!(scaled(&words), [108, 116, 124, 132]);
    assert!(
        spirula::reflect(&words, &[])
            .unwrap()
            .spec_constants
            .is_empty()
    );
    assert_eq!(
        code(spirula::specialize(&scale(), &[(9, 1)])),
        "invalid-spec"
    );
}

#[test]
fn linking_resolves_imports_and_shows_those_that_it_cannot() {
    let module = |kind: &str| {
        assemble(&format!(
            "OpCapability Shader OpCapability Linkage OpMemoryModel Logical GLSL450
             OpDecorate %v LinkageAttributes \"v\" {kind}
             %f = OpTypeFloat 32 %p = OpTypePointer Private %f %v = OpVariable %p Private"
        ))
    };
    let import = module("Import");
    let export = module("Export");
    let linked = spirula::link(&[("a", &import), ("b", &export)], &Default::default()).unwrap();
    assert_eq!(
        spirula::disassemble(&linked, &Default::default())
            .unwrap()
            .matches("OpVariable")
            .count(),
        1
    );
    let error = spirula::link(&[("a", &import)], &Default::default()).unwrap_err();
    let place = &error.diagnostics()[0].locations[0];
    assert!(
        place.file.as_deref() == Some("a") && place.instruction.is_some(),
        "{error}"
    );
}

#[test]
fn a_pass_inserts_and_replaces_and_is_held_to_validity() {
    let run = |pass: Pass| {
        let mut optimizer = Optimizer::default();
        optimizer.passes.push(pass);
        spirula::optimize(&scale(), &optimizer)
    };
    let doubling = Pass::new("double", |module| {
        let store = module
            .instructions()
            .into_iter()
            .find(|it| it.op == Op::Store)
            .unwrap();
        let value = module.definition(store.id(1).unwrap()).unwrap();
        assert_eq!(module.users(value.result.unwrap())[0].op, Op::Store);
        let twice =
            module.insert_before(&store, Op::IAdd, value.result_type, &[store.operands[1]; 2])?;
        module.add(Op::Capability, &[Capability::Int64.0])?;
        module.replace(
            &store,
            Op::Store,
            &[store.operands[0], twice.result.unwrap().get()],
        )
    });
    assert_eq!(scaled(&run(doubling).unwrap()), [16, 32, 48, 64]);
    let removing = |times: usize| {
        Pass::new("remove", move |module| {
            let product = module
                .instructions()
                .into_iter()
                .find(|it| it.op == Op::IMul)
                .unwrap();
            (0..times).try_for_each(|_| module.remove(&product))
        })
    };
    assert!(
        run(removing(1))
            .unwrap_err()
            .to_string()
            .contains("valid before the passes ran")
    );
    assert_eq!(code(run(removing(2))), "pass");
}

#[test]
fn every_prefix_of_a_module_is_refused() {
    let words = scale();
    for cut in (0..words.len()).map(|length| &words[..length]) {
        assert!(
            !spirula::validate(cut, &Default::default())
                .unwrap_err()
                .to_string()
                .is_empty()
        );
        assert!(
            spirula::optimize(cut, &Optimizer::size()).is_err() && Shader::from_words(cut).is_err()
        );
    }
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
        let dispatch = samplers.iter().fold(shader.dispatch([1; 3]), |it, slot| {
            it.sampler(slot, sampler)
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
