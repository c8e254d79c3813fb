// Adds up 64 numbers in workgroup memory. With `synchronised` off, it races.

override synchronised = true;

@group(0) @binding(0) var<storage> numbers: array<u32, 64>;
@group(0) @binding(1) var<storage, read_write> total: u32;
var<workgroup> tile: array<u32, 64>;

@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) i: u32) {
    tile[i] = numbers[i];
    for (var half = 32u; half > 0; half /= 2) {
        if (synchronised) { workgroupBarrier(); }
        if (i < half) { tile[i] += tile[i + half]; }
    }
    if (i == 0) { total = tile[0]; }
}
