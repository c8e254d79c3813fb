//! OpenCL kernels.

use spirula::run::{Filter, Image, Launch, Sampler};
use spirula::{Result, Shader};

use crate::{code, scale};

const SCALE: &str = "examples/shaders/kernel.spvasm";
const REVERSE: &str = "tests/library/shaders/reverse.spvasm";
const SAMPLE: &str = "tests/library/shaders/sample.spvasm";

/// Sizes are compiled into a kernel's code. There are more here than are kept, and some recur.
#[test]
fn one_kernel_is_launched_with_any_sizes() -> Result<()> {
    let kernel = Shader::load(REVERSE)?;
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..60 {
        let local = rng.u32(1..=12);
        let global = local * rng.u32(1..=2);
        let offset = 100 * rng.u32(0..2);
        let mut out = vec![0u32; global as usize];
        kernel
            .launch(&[global])
            .local_size(&[local])
            .global_offset(&[offset])
            .buffer(&mut out)
            .local_memory(4 * local)
            .run()?;

        let mut expected: Vec<u32> = (offset..offset + global).collect();
        expected
            .chunks_mut(local as usize)
            .for_each(<[u32]>::reverse);
        assert_eq!(out, expected);
    }
    Ok(())
}

#[test]
fn a_work_group_is_the_greatest_divisor_up_to_256() -> Result<()> {
    let mut out = [0u32; 300];
    let kernel = Shader::load(REVERSE)?;
    kernel
        .launch(&[300])
        .buffer(&mut out)
        .local_memory(1024)
        .run()?;
    assert_eq!([out[0], out[150]], [149, 299]);
    Ok(())
}

#[test]
fn images_and_samplers_are_arguments() -> Result<()> {
    let kernel = Shader::load(SAMPLE)?;
    let sample = |sampler: Sampler, at: [f32; 2]| {
        let mut found = [0f32];
        kernel
            .launch(&[1])
            .input_image(Image::new("R32_SFLOAT", 4, 1), &[10f32, 20.0, 30.0, 40.0])
            .sampler(sampler)
            .value(&at)
            .image(Image::new("R32_SFLOAT", 1, 1), &mut found)
            .run()
            .map(|()| found[0])
    };
    assert_eq!(sample(Sampler::new().unnormalized(), [2.5, 0.5])?, 30.0);
    assert_eq!(
        sample(Sampler::new().filter(Filter::Linear), [0.5, 0.5])?,
        25.0
    );
    Ok(())
}

#[test]
fn the_checker_watches_a_kernel() {
    let kernel = Shader::load(SCALE).unwrap();
    let mut values = [1f32; 3];
    let result = kernel.launch(&[4]).buffer(&mut values).value(&2f32).run();
    assert_eq!(code(result), "out-of-bounds");
    assert_eq!(values, [2.0; 3]);
}

#[test]
fn missing_arguments_are_suggested_as_rust() {
    let error = Shader::load(SCALE).unwrap().launch(&[4]).run().unwrap_err();
    let suggestion = "`.buffer(&mut [0f32; 64]) .value(&0f32)` gives the rest zeros";
    assert!(error.to_string().contains(suggestion), "{error}");
}

#[test]
fn arguments_must_fit_their_parameters() {
    let kernel = Shader::load(SCALE).unwrap();
    let launch = || kernel.launch(&[4]);
    let run = |launch: Launch<'_>| code(launch.run());
    let floats = &[0f32; 4];
    assert_eq!(run(launch().input(floats).value(&1f32)), "ok");
    assert_eq!(run(launch().input(&[0u8; 16]).value(&1f32)), "ok");
    assert_eq!(run(launch().input(&[[0f32; 4]]).value(&1f32)), "ok");
    assert_eq!(run(launch().input(&[0u32; 4]).value(&1f32)), "wrong-type");
    assert_eq!(run(launch().input(floats).value(&1u32)), "wrong-type");
    assert_eq!(run(launch().input(floats).value(&1f64)), "wrong-size");
    assert_eq!(
        run(launch().input(&[[0u8; 3]; 8]).value(&1f32)),
        "layout-mismatch"
    );
    assert_eq!(run(launch().value(&1f32).input(floats)), "invalid-data");
    assert_eq!(run(launch().local_memory(16).value(&1f32)), "invalid-data");
    assert_eq!(
        run(launch().input(floats).value(&1f32).value(&1f32)),
        "missing-data"
    );
}

#[test]
fn wrong_sizes_and_stages_are_named() {
    let kernel = Shader::load(SCALE).unwrap();
    let run = |global: &[u32], local: &[u32]| {
        let launch = kernel.launch(global).local_size(local);
        code(launch.input(&[0f32; 4]).value(&1f32).run())
    };
    assert_eq!(run(&[4], &[2]), "ok");
    assert_eq!(run(&[0], &[2]), "ok");
    assert_eq!(run(&[4], &[3]), "invalid-workgroup-size");
    assert_eq!(run(&[4], &[0]), "invalid-workgroup-size");
    assert_eq!(run(&[], &[1]), "invalid-workgroup-size");
    assert_eq!(run(&[1; 4], &[1]), "invalid-workgroup-size");

    assert_eq!(code(kernel.dispatch([1; 3]).run()), "wrong-stage");
    let compute = Shader::from_words(&scale()).unwrap();
    assert_eq!(code(compute.launch(&[1]).run()), "wrong-stage");
}
