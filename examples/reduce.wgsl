// Sums 64 numbers in workgroup memory. A barrier is missing, yet where 32 lanes run in lockstep the sum is right.
//
// $ spirula run examples/reduce.wgsl --buffer 'values=u32[64]:iota' --buffer total=u32:0 --print total
// error[data-race]: two invocations access `partial[16]` with nothing to order them
// total = 2016

@group(0) @binding(0) var<storage> values: array<u32>;
@group(0) @binding(1) var<storage, read_write> total: u32;
var<workgroup> partial: array<u32, 64>;

@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) i: u32) {
    partial[i] = values[i];
    workgroupBarrier();
    for (var stride = 32u; stride > 0; stride /= 2) {
        if i < stride {
            let other = partial[i + stride];
            partial[i] += other;
        }
    }
    if i == 0 {
        total = partial[0];
    }
}
