// One step of falling particles.

struct Particle {
    position: vec3f,
    mass: f32,
    velocity: vec3f,
}

override gravity = 10.0;

@group(0) @binding(0) var<storage, read_write> particles: array<Particle>;
@group(0) @binding(1) var<uniform> seconds: f32;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if (id.x < arrayLength(&particles)) {
        particles[id.x].velocity.y -= gravity * seconds;
        particles[id.x].position += particles[id.x].velocity * seconds;
    }
}
