#version 450
// Transposes a matrix whose width is only known at run time, through a padded tile.
// groups: 64,64,1
// buffer 0: f32 4194304 uniform -1 1
// buffer 1: f32 4194304 zero
// result: 1
layout(local_size_x = 32, local_size_y = 8) in;
layout(binding = 0) readonly buffer In { float source[]; };
layout(binding = 1) writeonly buffer Out { float target[]; };
shared float tile[32][33];

void main() {
    uint width = gl_NumWorkGroups.x * 32;
    uvec2 l = gl_LocalInvocationID.xy;
    uvec2 corner = gl_WorkGroupID.xy * 32;
    for (uint row = l.y; row < 32; row += 8) tile[row][l.x] = source[(corner.y + row) * width + corner.x + l.x];
    barrier();
    for (uint row = l.y; row < 32; row += 8) target[(corner.x + row) * width + corner.y + l.x] = tile[l.x][row];
}
