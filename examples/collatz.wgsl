// How many steps take each number from 1 to 16 down to 1, halving the even and turning an odd n into 3n + 1.
//
// $ spirula run examples/collatz.wgsl --buffer 'steps=u32[16]:0' --print steps
// steps = [0, 1, 7, 2, 5, 8, 16, 3, 19, 6, 14, 9, 9, 17, 17, 4]

@group(0) @binding(0) var<storage, read_write> steps: array<u32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if (id.x >= arrayLength(&steps)) {
        return;
    }
    var n = id.x + 1;
    while (n != 1) {
        n = select(3 * n + 1, n / 2, n % 2 == 0);
        steps[id.x] += 1;
    }
}
