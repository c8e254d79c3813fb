struct Particle { place: vec2f, velocity: vec2f }

const TILE = 64u;

@group(0) @binding(0) var<storage> before: array<Particle>;
@group(0) @binding(1) var<storage, read_write> after: array<Particle>;
var<workgroup> places: array<vec2f, TILE>;

@compute @workgroup_size(TILE)
fn attract(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) local: u32) {
    let own = before[id.x];
    var pull = vec2f();
    for (var first = 0u; first < arrayLength(&before); first += TILE) {
        places[local] = before[first + local].place;
        workgroupBarrier();
        for (var n = 0u; n < TILE; n++) {
            let way = places[n] - own.place;
            let nearness = inverseSqrt(dot(way, way) + 0.1);
            pull += way * nearness * nearness * nearness;
        }
        workgroupBarrier();
    }
    let velocity = own.velocity + pull * 0.01 / f32(arrayLength(&before));
    after[id.x] = Particle(own.place + velocity * 0.01, velocity);
}

@group(0) @binding(2) var painted: texture_storage_2d<rgba8unorm, write>;

@compute @workgroup_size(8, 8)
fn paint(@builtin(global_invocation_id) id: vec3u) {
    let place = (vec2f(id.xy) + 0.5) / vec2f(textureDimensions(painted));
    textureStore(painted, id.xy, vec4f(place, 1, saturate(1 - 2 * distance(place, vec2f(0.5)))));
}

@group(0) @binding(3) var sprite: texture_2d<f32>;
@group(0) @binding(4) var smoothly: sampler;

struct Corner { @builtin(position) position: vec4f, @location(0) place: vec2f, @location(1) tint: vec3f }

@vertex
fn corner(@builtin(vertex_index) index: u32, @builtin(instance_index) instance: u32, @location(0) particle: vec4f) -> Corner {
    let place = vec2f(vec2u(index & 1, index >> 1));
    let depth = f32(instance * 37 % 101) / 101;
    return Corner(vec4f(particle.xy + (place - 0.5) * 0.08, depth, 1), place, vec3f(1, 1 - depth, depth));
}

@fragment
fn shade(corner: Corner) -> @location(0) vec4f {
    return textureSample(sprite, smoothly, corner.place) * vec4f(corner.tint, 1);
}
