#version 450
// Walks a tree with a stack of its own: private memory at indices that differ from lane to lane.
// groups: 512,1,1
// buffer 0: f32 8192 uniform 0 1
// buffer 1: f32 65536 uniform 0 1
// buffer 2: u32 32768 zero
// result: 2
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Nodes { vec2 centre[]; };
layout(binding = 1) readonly buffer Queries { vec2 query[]; };
layout(binding = 2) writeonly buffer Out { uint found[]; };

void main() {
    vec2 q = query[gl_GlobalInvocationID.x];
    uint stack[16];
    uint depth = 1, total = 0;
    stack[0] = 1;
    while (depth > 0) {
        uint node = stack[--depth];
        vec2 d = abs(centre[node] - q);
        if (node > 7 && max(d.x, d.y) > 0.5) continue;
        if (node >= 2048) {
            total += node;
        } else {
            stack[depth++] = 2 * node;
            stack[depth++] = 2 * node + 1;
        }
    }
    found[gl_GlobalInvocationID.x] = total;
}
