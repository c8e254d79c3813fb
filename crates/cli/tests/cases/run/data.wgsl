// run: run {} --buffer 0:0=i32:1,-2,0x10 --print 0:0
// run: run {} --buffer 'values=i32[20]:iota' --groups 3,1 --print values
// run: run {} --buffer 'values=i32[3]:7' --spec factor=-1 --groups 3 --print values
// run: run {} --buffer 'values=[4, 5]' --repeat 3 --groups 2 --print values
// run: run {} --buffer values=u8:1,0,0,0,i32:2 --groups 2 --save values=out.json --save values=out.npy --save values=out.bin
// run: cat out.json
// run: cat out.bin
// run: run {} --buffer values=@out.json --groups 2 --print values
// run: run {} --buffer values=@out.npy --groups 2 --print values
// run: run {} --buffer values=@out.bin --groups 2 --repeat 2 --save values=out.bin
// run: cat out.bin | run {} --buffer values=@- --save values=-
// run: cat {} | run - --buffer values=i32:21 --print values
// run: run {} --buffer values=i32:1 --repeat 2 --stats -
// run: run {} --dry-run --stats -
// mask: \d+\.\d+(e-\d+)?
override factor: i32 = 2;
@group(0) @binding(0) var<storage, read_write> values: array<i32>;

@compute @workgroup_size(1)
fn main(@builtin(workgroup_id) id: vec3u) {
    values[id.x] *= factor;
}
