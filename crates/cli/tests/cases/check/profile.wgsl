// run: run {} --groups 2 --buffer 'data=u32[128]:iota' --profile
// run: run {} --profile --engine vm
@group(0) @binding(0) var<storage, read_write> data: array<u32>;
var<workgroup> sum: atomic<u32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let value = data[id.x];
    if id.x % 4 == 0 {
        atomicAdd(&sum, value);
    }
    if id.x < 32 {
        data[id.x] = 0;
    }
}
