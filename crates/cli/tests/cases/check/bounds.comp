// requires: glslang
// run: run {} --groups 2 --buffer 'lists[0]=u32:1' --buffer 'lists[1]=u32:2' --buffer 'cells=u32[12]:0' --buffer far=u32:3 --push '&far'
#version 460
#extension GL_EXT_buffer_reference : require
layout(local_size_x = 2) in;
struct Cell { uint count; uint items[2]; };
layout(binding = 0) buffer Cells { Cell cells[]; };
layout(binding = 1) readonly buffer List { uint first; } lists[2];
layout(buffer_reference) readonly buffer Far { uint words[]; };
layout(push_constant) uniform Push { Far far; };

uint item(uint cell, int n) {
    return cells[cell].items[n];
}

uint before(uint cell, int n) {
    return item(cell, n - 1);
}

void main() {
    uint i = gl_GlobalInvocationID.x, sum = 0, own[3] = { 1, 2, 3 };
    sum += before(i, i == 3 ? 0 : 1);
    sum += lists[gl_WorkGroupID.x * 2].first;
    sum += far.words[i / 3];
    sum += own[i];
    sum += cells[i - 1].items[0];
    cells[i].count = sum;
}
