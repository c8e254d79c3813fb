// run: run {} --buffer data=u32:0,0 --message-format json
// run: run {} --buffer data=u32:0,0 --allow out-of-bounds --print data
// run: run {} --buffer data=u32:0,0 --allow out-of-bounds,same-value-race
// run: run {} --buffer data=u32:0,0 --allow out-of-bounds --deny same-value-race --message-format json
// run: run {} --buffer data=u32:0,0 --engine vm
// run: run {} --allow step-limit
// run: run {} --allow data-races
// run: run {} --engine vm --max-steps 5
// run: run {} --subgroup-order sideways
// run: explain
@group(0) @binding(0) var<storage, read_write> data: array<u32>;

@compute @workgroup_size(2)
fn main(@builtin(local_invocation_index) i: u32) {
    data[0] = 7;
    data[i + 1] = 8;
}
