// One step of falling particles. The data is JSON, and the results are shown by the shader's own names.
//
// $ spirula run examples/particles.wgsl --buffer particles=@examples/particles.json --buffer step=0.5 --print particles
// particles = [{position: [1.0, 7.5], velocity: [2.0, -5.0]}, {position: [3.0, 2.5], velocity: [0.0, 5.0]}]

struct Particle {
    position: vec2f,
    velocity: vec2f,
}

override gravity = 10.0;

@group(0) @binding(0) var<storage, read_write> particles: array<Particle>;
@group(0) @binding(1) var<uniform> step: f32;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if (id.x < arrayLength(&particles)) {
        let particle = &particles[id.x];
        particle.velocity.y -= gravity * step;
        particle.position += particle.velocity * step;
    }
}
