// run: reflect {}
// run: reflect {} --entry count
// run: reflect {} --entry draw
struct Particle { position: vec3f, mass: f32, velocity: vec3f }
struct Settings { step: f32, spin: mat3x3f }

@group(0) @binding(0) var<storage, read_write> particles: array<Particle>;
@group(0) @binding(1) var<uniform> settings: Settings;
@group(1) @binding(0) var<storage, read_write> total: atomic<u32>;
var<workgroup> tile: array<vec3f, 64>;

@compute @workgroup_size(64)
fn advance(@builtin(local_invocation_index) lane: u32) {
    tile[lane] = settings.spin * particles[lane].velocity;
    particles[lane].position += settings.step * tile[lane];
}

@compute @workgroup_size(1)
fn count() {
    atomicStore(&total, arrayLength(&particles));
}
