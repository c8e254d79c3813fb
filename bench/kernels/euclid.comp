#version 450
// Greatest common divisors: integer division in an uneven loop, and workgroups of an awkward size.
// groups: 10486,1,1
// buffer 0: u32 2097152 below 4294967296
// buffer 1: u32 1048576 zero
// result: 1
layout(local_size_x = 100) in;
layout(binding = 0) readonly buffer In { uvec2 pair[]; };
layout(binding = 1) buffer Out { uint divisor[]; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i >= divisor.length()) return;
    uvec2 p = pair[i];
    while (p.y != 0) p = uvec2(p.y, p.x % p.y);
    divisor[i] = p.x;
}
