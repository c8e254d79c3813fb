//! What a user of the builder sees: inferred types, errors at the call, what `finish` adds, and code that runs.

use std::sync::Arc;

use spirula_binary::{Id, Result, TypeId, view};
use spirula_build::{Builder, Matrix, Vector, With};
use spirula_device::{Bindings, Buffer, Dispatch, Options, Pipeline};
use spirula_ir::{Module, Section, reflect};
use spirula_spec::*;

fn builder(env: &str) -> Builder {
    Builder::new(env.parse().unwrap()).unwrap()
}

/// A builder with a function's first block open.
fn in_block() -> Result<Builder> {
    let b = builder("vulkan1.3");
    b.function(FunctionControl(0), b.type_function(b.ty::<()>()?, &[])?)?;
    b.label()?;
    Ok(b)
}

fn described(b: &Builder, value: Result<Id>) -> String {
    value.and_then(|id| b.type_of(id)).map_or_else(
        |error| error.message.clone(),
        |ty| b.module().describe_type(ty),
    )
}

fn image(b: &Builder, dim: Dim, arrayed: u32, ms: u32) -> Result<TypeId> {
    b.type_image(b.ty::<f32>()?, dim, 0, arrayed, ms, 1, ImageFormat::Unknown)
}

fn sampled(b: &Builder, dim: Dim) -> Result<Id> {
    b.undef(b.type_sampled_image(image(b, dim, 0, 0)?)?)
}

#[test]
fn result_types_follow_from_operands() -> Result<()> {
    let b = in_block()?;
    let v2 = b.literal(Vector([1.0f32; 2]))?;
    let v3 = b.literal(Vector([1.0f32; 3]))?;
    let wide = b.undef(b.ty::<Matrix<f32, 3, 2>>()?)?;
    let nested = b.local(b.ty::<(u32, [Vector<i16, 2>; 4])>()?)?;
    let layers = b.undef(image(&b, Dim::Cube, 1, 0)?)?;
    let rows = [
        (b.less(v3, v3), "vec3<bool>"),
        (b.mul(wide, v3), "vec2<f32>"),
        (b.mul(v2, wide), "vec3<f32>"),
        (b.mul(2.0, v3), "vec3<f32>"),
        (b.transpose(wide), "mat2<vec3<f32>>"),
        (b.mul(wide, b.transpose(wide)?), "mat2<vec2<f32>>"),
        (b.outer_product(v2, v3), "mat3<vec2<f32>>"),
        (b.dot(v3, v3), "f32"),
        (b.vector_shuffle(v2, v3, &[0, 4, 1, 1]), "vec4<f32>"),
        (b.access_chain(nested, (1, 3, 0)), "ptr<Function, i16>"),
        (b.composite_extract(b.i_add_carry(1u32, 2u32)?, &[1]), "u32"),
        (
            b.composite_extract(b.glsl_frexp_struct(v3)?, &[1]),
            "vec3<u32>",
        ),
        (
            b.group_non_uniform_ballot(Scope::Subgroup, true),
            "vec4<u32>",
        ),
        (
            b.image_sample_dref_implicit_lod(sampled(&b, Dim::_2D)?, v2, 0.5),
            "f32",
        ),
        (
            b.composite_extract(b.image_sparse_gather(sampled(&b, Dim::_2D)?, v2, 0)?, &[1]),
            "vec4<f32>",
        ),
        (b.image_query_size_lod(layers, 0), "vec3<u32>"),
        (b.typed(b.ty::<u32>()?).i_add(1, 2), "u32"),
        (b.convert(b.ty::<i64>()?, 7u32), "i64"),
    ];
    rows.into_iter()
        .for_each(|(value, wanted)| assert_eq!(described(&b, value), wanted));
    Ok(())
}

#[test]
fn errors_name_the_operand_and_add_nothing() -> Result<()> {
    let b = in_block()?;
    let v2 = b.literal(Vector([1.0f32; 2]))?;
    let v3 = b.literal(Vector([1.0f32; 3]))?;
    let flat = sampled(&b, Dim::_2D)?;
    let cube = sampled(&b, Dim::Cube)?;
    let half = b.literal(0.5f32)?;
    let samples = b.undef(image(&b, Dim::_2D, 0, 1)?)?;
    let offset = b.literal(Vector([1, 1]))?;
    let lod = || With::new(ImageOperands::Lod, half);
    let rows: [(_, &[&str]); 12] = [
        (
            b.f_add(1, 2.0),
            &["`Operand 1`", "must be a float", "is i32"],
        ),
        (
            b.add(v2, v3),
            &["`Operand 2`", "expected vec2<f32>, found vec3<f32>"],
        ),
        (
            b.load(v2),
            &["`Pointer`", "must be a pointer", "is vec2<f32>"],
        ),
        (b.composite_extract(v2, &[2]), &["vec2<f32>", "2"]),
        (
            b.glsl_cross(v2, v2),
            &["`x`", "3 components", "is vec2<f32>"],
        ),
        (b.shl(1.0, 1), &["`shl` cannot take", "f32"]),
        (
            b.image_sample_implicit_lod_with(flat, v2, lod()),
            &["Lod is only for"],
        ),
        (
            b.image_sample_explicit_lod(flat, v2, (ImageOperands::Grad, [v2, v3])),
            &["`Grad`", "of 2 components"],
        ),
        (
            b.image_sample_explicit_lod(cube, v3, lod().and((ImageOperands::ConstOffset, offset))),
            &["a Cube image"],
        ),
        (
            b.image_sample_explicit_lod(flat, v2, lod().and((ImageOperands::MinLod, half))),
            &["MinLod is only for"],
        ),
        (
            b.image_fetch(samples, offset),
            &["needs the operand Sample"],
        ),
        (
            b.image_sample_implicit_lod_with(flat, v2, (ImageOperands::Bias, v3)),
            &["`Bias`", "a float scalar"],
        ),
    ];
    for (value, parts) in rows {
        let message = value.expect_err(parts[0]).message.clone();
        assert!(
            parts.iter().all(|part| message.contains(part)),
            "{message:?} lacks one of {parts:?}"
        );
    }
    assert!(b.module().insts().all(|inst| !matches!(
        b.module().op(inst),
        Op::FAdd | Op::Load | Op::ImageFetch | Op::Nop
    )));
    b.return_()?;
    assert_eq!(
        b.i_add(1, 1).unwrap_err().message,
        "OpIAdd needs an open block"
    );
    Ok(())
}

#[test]
fn types_and_constants_are_shared() -> Result<()> {
    let b = builder("spv1.6");
    assert_eq!(
        b.ty::<Vector<f32, 4>>()?,
        b.type_vector(b.type_float(32)?, 4)?
    );
    assert_eq!(b.literal([(1u8, -2i64); 2])?, b.literal([(1u8, -2i64); 2])?);
    assert_ne!(b.literal(0.0f32)?, b.literal(-0.0f32)?);
    assert_ne!(b.type_struct(&[])?, b.type_struct(&[])?);
    let narrow = b.literal(-2i16)?;
    assert_eq!(
        b.module().def_inst(narrow).unwrap().arguments(),
        [0xffff_fffe]
    );
    Ok(())
}

/// The version, capabilities and extensions that a module ends with.
fn needs(b: &Builder) -> Result<String> {
    let module = Module::from_words(&b.finish()?)?;
    let extensions = module
        .views::<view::Extension<'_>>(Section::Extensions)
        .map(|it| it.name.to_str().into_owned());
    let mut names = Vec::from_iter(
        module
            .capabilities()
            .map(|it| it.to_string())
            .chain(extensions),
    );
    names.sort();
    Ok(format!("{} {}", module.version(), names.join(" ")))
}

fn needs_of(env: &str, body: impl FnOnce(&Builder) -> Result<Id>) -> Result<String> {
    let b = builder(env);
    b.compute("main", [4, 1, 1], || body(&b).map(drop))?;
    needs(&b)
}

#[test]
fn needs_are_worked_out() -> Result<()> {
    let buffer =
        |b: &Builder| b.load(b.storage_buffer(0, 0, b.ty::<(Matrix<f32, 2, 3>, [u32; 2])>()?)?);
    assert_eq!(needs_of("vulkan1.3", |b| b.add(1, 2))?, "1.0 Shader");
    assert_eq!(
        needs_of("vulkan1.3", |b| b.convert(b.ty::<f64>()?, b.literal(1u8)?))?,
        "1.0 Float64 Int8 Shader"
    );
    assert_eq!(needs_of("vulkan1.3", buffer)?, "1.3 Shader");
    assert_eq!(
        needs_of("vulkan1.0", buffer)?,
        "1.0 SPV_KHR_storage_buffer_storage_class Shader"
    );
    let sum = |b: &Builder| b.group_non_uniform_i_add(Scope::Subgroup, GroupOperation::Reduce, 1);
    assert_eq!(
        needs_of("vulkan1.3", sum)?,
        "1.3 GroupNonUniformArithmetic Shader"
    );
    // No grammar says that a lane which varies needs 1.5.
    let broadcast =
        |b: &Builder| b.group_non_uniform_broadcast(Scope::Subgroup, 1, b.add(1u32, 1u32)?);
    assert_eq!(
        needs_of("vulkan1.3", broadcast)?,
        "1.5 GroupNonUniformBallot Shader"
    );
    assert_eq!(
        needs_of("vulkan1.3", |b| b.read_clock_khr(Scope::Subgroup))?,
        "1.0 Int64 SPV_KHR_shader_clock Shader ShaderClockKHR"
    );

    let b = builder("opencl2.2");
    b.define_entry_point(ExecutionModel::Kernel, "main", || {
        b.cl_sqrt(2.0).and_then(|_| b.add(-1, 1)).map(drop)
    })?;
    assert_eq!(needs(&b)?, "1.0 Addresses Kernel");
    Ok(())
}

#[test]
fn interfaces_list_what_callees_use() -> Result<()> {
    let b = builder("vulkan1.3");
    let float = b.ty::<f32>()?;
    let input = b.input(0, float)?;
    let output = b.output(0, float)?;
    let _unused = b.input(1, float)?;
    b.define_entry_point(ExecutionModel::Fragment, "main", || {
        let read = b.define_function(float, &[], |_| b.load(input))?;
        b.store(output, b.d_pdx(b.function_call(read, ())?)?)
    })?;
    let mut listed = reflect::entry_points(&Module::from_words(&b.finish()?)?)
        .remove(0)
        .interface;
    listed.sort();
    assert_eq!(listed, [input, output]);
    Ok(())
}

#[test]
fn late_errors_have_their_source_line() -> Result<()> {
    let b = builder("vulkan1.3");
    b.compute("main", [1, 1, 1], || {
        b.locate("kernel.x", 7, 3).and_then(|()| b.kill())
    })?;
    let error = b.finish().unwrap_err();
    let place = &error.locations[0];
    assert_eq!(
        (&*error.code, place.file.as_deref(), place.line),
        ("execution-model", Some("kernel.x"), Some(7))
    );
    Ok(())
}

/// Runs one invocation over a buffer of numbers at binding 0.
fn run(words: &[u32], entry: &str, numbers: &[u32]) -> Result<Vec<u32>> {
    let mut options = Options::default();
    options.entry = Some(entry.into());
    let buffers = [Buffer::from_bytes(&Vec::from_iter(
        numbers.iter().flat_map(|it| it.to_le_bytes()),
    ))?];
    let mut dispatch = Dispatch::new([1, 1, 1]);
    dispatch.bindings = Bindings::of_buffers(&buffers)?;
    Pipeline::new(Arc::new(Module::from_words(words)?), &options)?.dispatch(&dispatch)?;
    Ok(buffers[0]
        .bytes()
        .as_chunks()
        .0
        .iter()
        .map(|&bytes| u32::from_le_bytes(bytes))
        .collect())
}

#[test]
fn control_flow_runs_and_a_module_can_be_reopened() -> Result<()> {
    let b = builder("vulkan1.3");
    let uint = b.ty::<u32>()?;
    let numbers = b.storage_buffer(0, 0, b.ty::<[u32]>()?)?;
    let step = b.define_function(uint, &[uint], |parameters| {
        let n = parameters[0];
        b.if_else(
            b.equal(b.and(n, 1)?, 0)?,
            || b.shr(n, 1),
            || b.add(b.mul(n, 3)?, 1),
        )
    })?;
    b.compute("main", [1, 1, 1], || {
        b.for_range(0u32, b.array_length(numbers, 0)?, |index| {
            let slot = b.access_chain(numbers, (0, index))?;
            let number = b.load(slot)?;
            let next = b.switch_on(number, &[0, 1, 99], |case| match case {
                Some(0) => b.continue_loop().map(|()| number),
                Some(1) => b.literal(1000u32),
                Some(_) => b.break_loop().map(|()| number),
                None => b.function_call(step, [number]),
            })?;
            b.store(slot, next)
        })
    })?;
    let first = b.finish()?;
    assert_eq!(
        run(&first, "main", &[6, 0, 1, 7, 99, 4])?,
        [3, 0, 1000, 22, 99, 4]
    );

    let b = Builder::open(Module::from_words(&first)?, "vulkan1.3".parse().unwrap())?;
    assert_eq!(b.ty::<u32>()?, uint);
    b.compute("twice", [1, 1, 1], || {
        let slot = b.access_chain(numbers, (0, 0))?;
        b.store(
            slot,
            b.function_call(step, [b.function_call(step, [b.load(slot)?])?])?,
        )
    })?;
    assert_eq!(run(&b.finish()?, "twice", &[7])?, [11]);
    Ok(())
}

/// Any opcode with any operands gives an instruction or an error, and never a panic.
#[test]
fn random_instructions_never_panic() -> Result<()> {
    let ops = Vec::from_iter(Op::all());
    let mut added = 0;
    for seed in 0..150 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let b = in_block()?;
        let pointer = b.local(b.ty::<(u32, [Vector<f32, 2>; 2])>()?)?;
        let mut ids = vec![
            pointer,
            b.literal(1u32)?,
            b.literal(true)?,
            b.literal(Vector([0.5f32; 2]))?,
        ];
        ids.extend([
            sampled(&b, Dim::_2D)?,
            b.ty::<f32>()?.id(),
            b.ext_inst_import("GLSL.std.450")?,
            b.reserve()?,
        ]);
        for _ in 0..300 {
            let among = if rng.bool() { ops.len() } else { 320 };
            let op = ops[rng.usize(..among)];
            let operands = op.info().unwrap().operands.iter().map(|it| it.kind);
            let operands = operands
                .filter(|kind| !matches!(kind, OperandKind::IdResult | OperandKind::IdResultType));
            let word = |kind: OperandKind| {
                if kind.is_id_use() {
                    ids[rng.usize(..ids.len())].get()
                } else {
                    rng.u32(..4)
                }
            };
            let words = Vec::from_iter(operands.map(word));
            let handle = if rng.u8(..4) == 0 {
                b.typed(ids[rng.usize(..ids.len())].as_type())
            } else {
                b.clone()
            };
            if let Ok(result) = handle.instruction(op, words) {
                ids.extend(result);
                added += 1;
            }
            if b.current_block().is_none() {
                _ = b.label();
            }
        }
        _ = (b.return_(), b.function_end(), b.finish());
    }
    assert!(added > 1000, "only {added} instructions were added");
    Ok(())
}
