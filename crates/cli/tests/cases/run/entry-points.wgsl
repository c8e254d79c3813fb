// run: run {} --dry-run
// run: run {} --entry size --subgroup-size 8 --buffer result=0 --print result
// run: run {} --entry one --buffer result=0 --print result
// run: run {} --entry paint --dry-run
// run: run {} --entry size --subgroup-size 3
@group(0) @binding(0) var<storage, read_write> result: u32;

@compute @workgroup_size(1) fn one() { result = 1; }
@compute @workgroup_size(1) fn size(@builtin(subgroup_size) size: u32) { result = size; }
@fragment fn paint() -> @location(0) vec4f { return vec4f(1); }
