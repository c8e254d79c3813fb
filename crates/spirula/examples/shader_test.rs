//! Shader tests, as they would stand in a package's `tests` folder:
//! `cargo test --example shader_test`.
#![cfg(test)]

use spirula::Shader;
use spirula::run::Options;

#[repr(C)]
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
struct Particle {
    position: [f32; 3],
    mass: f32,
    velocity: [f32; 3],
    padding: f32,
}

#[test]
fn particles_fall() -> spirula::Result<()> {
    let shader = Shader::load("examples/shaders/fall.wgsl")?;
    let mut particles = [Particle {
        position: [0.0, 100.0, 0.0],
        ..Particle::default()
    }; 100];
    for _ in 0..2 {
        shader
            .dispatch([2, 1, 1])
            .bind("particles", &mut particles)
            .input("seconds", &[1.0f32])
            .run()?;
    }
    assert_eq!(particles[99].position, [0.0, 70.0, 0.0]);
    Ok(())
}

#[test]
fn a_missing_barrier_is_found() -> spirula::Result<()> {
    let shader = Options::new()
        .spec("synchronised", false)
        .load("examples/shaders/sum.wgsl")?;
    let error = shader
        .dispatch([1, 1, 1])
        .input("numbers", &[1u32; 64])
        .bind("total", &mut [0u32])
        .run()
        .unwrap_err();
    assert_eq!(error.diagnostics()[0].code, "data-race");
    assert!(
        error.to_string().contains("tile[i] += tile[i + half];"),
        "{error}"
    );
    Ok(())
}
