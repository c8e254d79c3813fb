// run: run {} --entry slope --size 2x1 --image 0=format=r32f --buffer count=u32:0 --print 0 --print count
// run: run {} --entry slope --size 2x1 --image 0=format=r32f --buffer count=u32:0 --print 0 --engine vm --target-env vulkan1.1
// run: run {} --entry called --size 2x1 --image 0=format=r32f --print 0
// run: run {} --entry endless --size 2x1 --image 0=format=r32f --print 0
@group(0) @binding(0) var<storage, read_write> count: atomic<u32>;

@fragment fn slope(@builtin(position) at: vec4f) -> @location(0) f32 {
    if at.x < 1.0 {
        discard;
    }
    atomicAdd(&count, 1u);
    return dpdx(3.0 * at.x);
}

fn kept(x: f32) -> f32 {
    if x > 1.0 { return x; } else { discard; }
}

@fragment fn called(@builtin(position) at: vec4f) -> @location(0) f32 {
    return kept(at.x) + dpdx(at.x);
}

@fragment fn endless(@builtin(position) at: vec4f) -> @location(0) f32 {
    let slope = dpdx(at.x);
    if at.x < 1.0 {
        while true { _ = kept(at.x); }
    }
    return slope;
}
