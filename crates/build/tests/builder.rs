//! What a user of the builder sees: inferred types, errors at the call, what `finish` adds, and
//! code that runs.

use std::sync::Arc;

use spirula_binary::{Id, Result, TypeId, to_bytes, view};
use spirula_build::{Builder, Matrix, Vector, With};
use spirula_device::{Bindings, Dispatch, HostMemory, Options, Pipeline};
use spirula_ir::{Module, Section, reflect};
use spirula_spec::*;

fn builder_for(env: &str) -> Builder {
    Builder::new(env.parse().unwrap()).unwrap()
}

/// A builder with a function's first block open.
fn in_block() -> Result<Builder> {
    let builder = builder_for("vulkan1.3");
    builder.function(
        FunctionControl(0),
        builder.type_function(builder.ty::<()>()?, &[])?,
    )?;
    builder.label()?;
    Ok(builder)
}

/// The type of a value in words, or else the error.
fn described(builder: &Builder, value: Result<Id>) -> String {
    match value.and_then(|id| builder.type_of(id)) {
        Ok(ty) => builder.module().describe_type(ty),
        Err(error) => error.message.clone(),
    }
}

fn image(builder: &Builder, dim: Dim, arrayed: u32, ms: u32) -> Result<TypeId> {
    builder.type_image(
        builder.ty::<f32>()?,
        dim,
        0,
        arrayed,
        ms,
        1,
        ImageFormat::Unknown,
    )
}

fn sampled(builder: &Builder, dim: Dim) -> Result<Id> {
    builder.undef(builder.type_sampled_image(image(builder, dim, 0, 0)?)?)
}

#[test]
fn result_types_follow_from_operands() -> Result<()> {
    let builder = in_block()?;
    let v2 = builder.literal(Vector([1.0f32; 2]))?;
    let v3 = builder.literal(Vector([1.0f32; 3]))?;
    let wide = builder.undef(builder.ty::<Matrix<f32, 3, 2>>()?)?;
    let nested = builder.local(builder.ty::<(u32, [Vector<i16, 2>; 4])>()?)?;
    let layers = builder.undef(image(&builder, Dim::Cube, 1, 0)?)?;
    let rows = [
        (builder.less(v3, v3), "vec3<bool>"),
        (builder.mul(wide, v3), "vec2<f32>"),
        (builder.mul(v2, wide), "vec3<f32>"),
        (builder.mul(2.0, v3), "vec3<f32>"),
        (builder.transpose(wide), "mat2<vec3<f32>>"),
        (
            builder.mul(wide, builder.transpose(wide)?),
            "mat2<vec2<f32>>",
        ),
        (builder.outer_product(v2, v3), "mat3<vec2<f32>>"),
        (builder.dot(v3, v3), "f32"),
        (builder.vector_shuffle(v2, v3, &[0, 4, 1, 1]), "vec4<f32>"),
        (
            builder.access_chain(nested, (1, 3, 0)),
            "ptr<Function, i16>",
        ),
        (
            builder.composite_extract(builder.i_add_carry(1u32, 2u32)?, &[1]),
            "u32",
        ),
        (
            builder.composite_extract(builder.glsl_frexp_struct(v3)?, &[1]),
            "vec3<u32>",
        ),
        (
            builder.group_non_uniform_ballot(Scope::Subgroup, true),
            "vec4<u32>",
        ),
        (
            builder.image_sample_dref_implicit_lod(sampled(&builder, Dim::_2D)?, v2, 0.5),
            "f32",
        ),
        (
            builder.composite_extract(
                builder.image_sparse_gather(sampled(&builder, Dim::_2D)?, v2, 0)?,
                &[1],
            ),
            "vec4<f32>",
        ),
        (builder.image_query_size_lod(layers, 0), "vec3<u32>"),
        (builder.typed(builder.ty::<u32>()?).i_add(1, 2), "u32"),
        (builder.convert(builder.ty::<i64>()?, 7u32), "i64"),
    ];
    for (value, wanted) in rows {
        assert_eq!(described(&builder, value), wanted);
    }
    Ok(())
}

#[test]
fn errors_name_the_operand_and_add_nothing() -> Result<()> {
    let builder = in_block()?;
    let v2 = builder.literal(Vector([1.0f32; 2]))?;
    let v3 = builder.literal(Vector([1.0f32; 3]))?;
    let flat = sampled(&builder, Dim::_2D)?;
    let cube = sampled(&builder, Dim::Cube)?;
    let half = builder.literal(0.5f32)?;
    let samples = builder.undef(image(&builder, Dim::_2D, 0, 1)?)?;
    let offset = builder.literal(Vector([1, 1]))?;
    let lod = || With::new(ImageOperands::Lod, half);
    let rows: [(_, &[&str]); 12] = [
        (
            builder.f_add(1, 2.0),
            &["`Operand 1`", "must be a float", "is i32"],
        ),
        (
            builder.add(v2, v3),
            &["`Operand 2`", "expected vec2<f32>, found vec3<f32>"],
        ),
        (
            builder.load(v2),
            &["`Pointer`", "must be a pointer", "is vec2<f32>"],
        ),
        (builder.composite_extract(v2, &[2]), &["vec2<f32>", "2"]),
        (
            builder.glsl_cross(v2, v2),
            &["`x`", "3 components", "is vec2<f32>"],
        ),
        (builder.shl(1.0, 1), &["`shl` cannot take", "f32"]),
        (
            builder.image_sample_implicit_lod_with(flat, v2, lod()),
            &["Lod is only for"],
        ),
        (
            builder.image_sample_explicit_lod(flat, v2, (ImageOperands::Grad, [v2, v3])),
            &["`Grad`", "of 2 components"],
        ),
        (
            builder.image_sample_explicit_lod(
                cube,
                v3,
                lod().and((ImageOperands::ConstOffset, offset)),
            ),
            &["a Cube image"],
        ),
        (
            builder.image_sample_explicit_lod(flat, v2, lod().and((ImageOperands::MinLod, half))),
            &["MinLod is only for"],
        ),
        (
            builder.image_fetch(samples, offset),
            &["needs the operand Sample"],
        ),
        (
            builder.image_sample_implicit_lod_with(flat, v2, (ImageOperands::Bias, v3)),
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
    assert!(builder.module().insts().all(|inst| !matches!(
        builder.module().op(inst),
        Op::FAdd | Op::Load | Op::ImageFetch | Op::Nop
    )));
    builder.return_()?;
    assert_eq!(
        builder.i_add(1, 1).unwrap_err().message,
        "OpIAdd needs an open block"
    );
    Ok(())
}

#[test]
fn types_and_constants_are_shared() -> Result<()> {
    let builder = builder_for("spv1.6");
    assert_eq!(
        builder.ty::<Vector<f32, 4>>()?,
        builder.type_vector(builder.type_float(32)?, 4)?
    );
    assert_eq!(
        builder.literal([(1u8, -2i64); 2])?,
        builder.literal([(1u8, -2i64); 2])?
    );
    assert_ne!(builder.literal(0.0f32)?, builder.literal(-0.0f32)?);
    assert_ne!(builder.type_struct(&[])?, builder.type_struct(&[])?);
    let narrow = builder.literal(-2i16)?;
    assert_eq!(
        builder.module().def_inst(narrow).unwrap().arguments(),
        [0xffff_fffe]
    );
    Ok(())
}

/// The version, capabilities and extensions that a module ends with.
fn needs(builder: &Builder) -> Result<String> {
    let module = Module::from_words(&builder.finish()?)?;
    let mut names: Vec<String> = module
        .capabilities()
        .map(|capability| capability.to_string())
        .collect();
    for extension in module.views::<view::Extension<'_>>(Section::Extensions) {
        names.push(extension.name.to_str().into_owned());
    }
    names.sort();
    Ok(format!("{} {}", module.version(), names.join(" ")))
}

fn needs_of(env: &str, body: impl FnOnce(&Builder) -> Result<Id>) -> Result<String> {
    let builder = builder_for(env);
    builder.compute("main", [4, 1, 1], || body(&builder).map(drop))?;
    needs(&builder)
}

#[test]
fn needs_are_worked_out() -> Result<()> {
    let buffer = |builder: &Builder| {
        builder.load(builder.storage_buffer(
            0,
            0,
            builder.ty::<(Matrix<f32, 2, 3>, [u32; 2])>()?,
        )?)
    };
    assert_eq!(
        needs_of("vulkan1.3", |builder| builder.add(1, 2))?,
        "1.0 Shader"
    );
    assert_eq!(
        needs_of("vulkan1.3", |builder| builder
            .convert(builder.ty::<f64>()?, builder.literal(1u8)?))?,
        "1.0 Float64 Int8 Shader"
    );
    assert_eq!(needs_of("vulkan1.3", buffer)?, "1.3 Shader");
    assert_eq!(
        needs_of("vulkan1.0", buffer)?,
        "1.0 SPV_KHR_storage_buffer_storage_class Shader"
    );
    let sum = |builder: &Builder| {
        builder.group_non_uniform_i_add(Scope::Subgroup, GroupOperation::Reduce, 1)
    };
    assert_eq!(
        needs_of("vulkan1.3", sum)?,
        "1.3 GroupNonUniformArithmetic Shader"
    );
    // No grammar says that a lane which varies needs 1.5.
    let broadcast = |builder: &Builder| {
        builder.group_non_uniform_broadcast(Scope::Subgroup, 1, builder.add(1u32, 1u32)?)
    };
    assert_eq!(
        needs_of("vulkan1.3", broadcast)?,
        "1.5 GroupNonUniformBallot Shader"
    );
    assert_eq!(
        needs_of("vulkan1.3", |builder| builder
            .read_clock_khr(Scope::Subgroup))?,
        "1.0 Int64 SPV_KHR_shader_clock Shader ShaderClockKHR"
    );

    let builder = builder_for("opencl2.2");
    builder.define_entry_point(ExecutionModel::Kernel, "main", || {
        builder
            .cl_sqrt(2.0)
            .and_then(|_| builder.add(-1, 1))
            .map(drop)
    })?;
    assert_eq!(needs(&builder)?, "1.0 Addresses Kernel");
    Ok(())
}

#[test]
fn interfaces_list_what_callees_use() -> Result<()> {
    let builder = builder_for("vulkan1.3");
    let float = builder.ty::<f32>()?;
    let input = builder.input(0, float)?;
    let output = builder.output(0, float)?;
    let _unused = builder.input(1, float)?;
    builder.define_entry_point(ExecutionModel::Fragment, "main", || {
        let read = builder.define_function(float, &[], |_| builder.load(input))?;
        builder.store(output, builder.d_pdx(builder.function_call(read, ())?)?)
    })?;
    let mut listed = reflect::entry_points(&Module::from_words(&builder.finish()?)?)
        .remove(0)
        .interface;
    listed.sort();
    assert_eq!(listed, [input, output]);
    Ok(())
}

#[test]
fn late_errors_have_their_source_line() -> Result<()> {
    let builder = builder_for("vulkan1.3");
    builder.compute("main", [1, 1, 1], || {
        builder
            .locate("kernel.x", 7, 3)
            .and_then(|()| builder.kill())
    })?;
    let error = builder.finish().unwrap_err();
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
    let buffers = [HostMemory::from_bytes(&to_bytes(numbers))?];
    let mut dispatch = Dispatch::new([1, 1, 1]);
    dispatch.bindings = Bindings::of_buffers(&buffers)?;
    Pipeline::new(Arc::new(Module::from_words(words)?), &options)?.dispatch(&dispatch)?;
    let bytes = buffers[0].to_vec();
    let (numbers, _) = bytes.as_chunks();
    Ok(numbers.iter().copied().map(u32::from_le_bytes).collect())
}

#[test]
fn control_flow_runs_and_a_module_can_be_reopened() -> Result<()> {
    let builder = builder_for("vulkan1.3");
    let uint = builder.ty::<u32>()?;
    let numbers = builder.storage_buffer(0, 0, builder.ty::<[u32]>()?)?;
    let step = builder.define_function(uint, &[uint], |parameters| {
        let n = parameters[0];
        builder.if_else(
            builder.equal(builder.and(n, 1)?, 0)?,
            || builder.shr(n, 1),
            || builder.add(builder.mul(n, 3)?, 1),
        )
    })?;
    builder.compute("main", [1, 1, 1], || {
        builder.for_range(0u32, builder.array_length(numbers, 0)?, |index| {
            let slot = builder.access_chain(numbers, (0, index))?;
            let number = builder.load(slot)?;
            let next = builder.switch_on(number, &[0, 1, 99], |case| match case {
                Some(0) => builder.continue_loop().map(|()| number),
                Some(1) => builder.literal(1000u32),
                Some(_) => builder.break_loop().map(|()| number),
                None => builder.function_call(step, [number]),
            })?;
            builder.store(slot, next)
        })
    })?;
    let first = builder.finish()?;
    assert_eq!(
        run(&first, "main", &[6, 0, 1, 7, 99, 4])?,
        [3, 0, 1000, 22, 99, 4]
    );

    let builder = Builder::open(Module::from_words(&first)?, "vulkan1.3".parse().unwrap())?;
    assert_eq!(builder.ty::<u32>()?, uint);
    builder.compute("twice", [1, 1, 1], || {
        let slot = builder.access_chain(numbers, (0, 0))?;
        builder.store(
            slot,
            builder.function_call(step, [builder.function_call(step, [builder.load(slot)?])?])?,
        )
    })?;
    assert_eq!(run(&builder.finish()?, "twice", &[7])?, [11]);
    Ok(())
}

/// Any opcode with any operands gives an instruction or an error, and never a panic.
#[test]
fn random_instructions_never_panic() -> Result<()> {
    let ops: Vec<Op> = Op::all().collect();
    let mut added = 0;
    for seed in 0..150 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let builder = in_block()?;
        let pointer = builder.local(builder.ty::<(u32, [Vector<f32, 2>; 2])>()?)?;
        let mut ids = vec![
            pointer,
            builder.literal(1u32)?,
            builder.literal(true)?,
            builder.literal(Vector([0.5f32; 2]))?,
        ];
        ids.extend([
            sampled(&builder, Dim::_2D)?,
            builder.ty::<f32>()?.id(),
            builder.ext_inst_import("GLSL.std.450")?,
            builder.reserve()?,
        ]);
        for _ in 0..300 {
            // Half of the draws are among the first opcodes, which are the common ones.
            let among = if rng.bool() { ops.len() } else { 320 };
            let op = ops[rng.usize(..among)];
            let operands = op
                .info()
                .unwrap()
                .operands
                .iter()
                .map(|operand| operand.kind);
            let operands = operands
                .filter(|kind| !matches!(kind, OperandKind::IdResult | OperandKind::IdResultType));
            let word = |kind: OperandKind| {
                if kind.is_id_use() {
                    ids[rng.usize(..ids.len())].get()
                } else {
                    rng.u32(..4)
                }
            };
            let words: Vec<u32> = operands.map(word).collect();
            let handle = if rng.u8(..4) == 0 {
                builder.typed(ids[rng.usize(..ids.len())].as_type())
            } else {
                builder.clone()
            };
            if let Ok(result) = handle.instruction(op, words) {
                ids.extend(result);
                added += 1;
            }
            if builder.current_block().is_none() {
                _ = builder.label();
            }
        }
        _ = builder.return_();
        _ = builder.function_end();
        _ = builder.finish();
    }
    assert!(added > 1000, "only {added} instructions were added");
    Ok(())
}
