// run: run {} --entry paint --dry-run
// run: run {} --entry paint --size 4x2 --print 0 --print count
// run: run {} --entry paint --size 4x1 --image 0=format=rg32f --print 0 --engine vm --repeat 2 --stats -
// run: run {} --entry paint --image '0=u8[16]:9,size=2x2,samples=1' --spec holes=true --print 0 --profile
// run: run {} --entry paint --size 2x2 --image 0=3x3
// run: run {} --entry paint --size 2x2 --save 2=out.png
// run: run {} --entry paint --size 0x2
// run: run {} --entry paint --sweep
// run: run {} --entry wrong --size 3x2
// run: run {} --entry place --attribute corner=f32:1,2,3,4,5,6 --buffer 'sums=f32[3]:0' --print sums
// run: run {} --entry place --vertices 4 --buffer 'sums=f32[3]:0'
// mask: \{"compile_ms.*
override holes = false;
@group(0) @binding(0) var<storage, read_write> sums: array<f32>;

struct Outputs { @location(0) color: vec4f, @location(1) count: i32 }

@fragment fn paint(@location(0) uv: vec2f, @location(3) full: vec4f, @location(1) @interpolate(flat) n: i32,
        @builtin(position) at: vec4f, @builtin(front_facing) is_front: bool) -> Outputs {
    if holes && uv.x > 0.5 {
        discard;
    }
    return Outputs(vec4f(uv, f32(is_front), full.w), n - i32(at.x));
}

@fragment fn wrong(@builtin(position) at: vec4f) -> @location(0) vec4f {
    return vec4f(f32(6 / (2 - i32(at.x))));
}

@vertex fn place(@builtin(vertex_index) n: u32, @location(2) corner: vec2f) -> @builtin(position) vec4f {
    sums[n] = corner.x + corner.y;
    return vec4f(corner, 0, 1);
}
