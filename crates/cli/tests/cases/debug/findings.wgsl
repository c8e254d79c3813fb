// run: cat findings.txt | debug {} --buffer 'data=u32[3]:iota' --max-steps 1000
// run: debug {} --buffer 'data=u32[3]:iota' --max-steps 1000 --message-format json
// run: debug {} --engine vm
// run: debug -
@group(0) @binding(0) var<storage, read_write> data: array<u32>;

@compute @workgroup_size(4)
fn main(@builtin(local_invocation_index) i: u32) {
    var left = i;
    data[i] += 1;
    while left != 0 {
        left -= 2;
    }
}
