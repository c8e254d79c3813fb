// requires: glslang
// run: run {} --groups 2 --threads 1
#version 450
#extension GL_EXT_debug_printf : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 3) in;

void main() {
    uint id = gl_GlobalInvocationID.x;
    if (id % 2 == 1) debugPrintfEXT("invocation %u: %d %x %f\n", id, -int(id), 250 + id, id / 4.0);
    if (id == 5) {
        debugPrintfEXT("plain, and 100%%");
        debugPrintfEXT("%v3u | %.1v2f", gl_GlobalInvocationID, vec2(0.5, -id / 1e9));
        debugPrintfEXT("[%4d] [%04X] [%o] [%.2e] [%g] [%8.3f]", 42, 255, 8, 1234.5, 0.0001, 3.14159);
        debugPrintfEXT("%lu %lx", 1ul << 40, 0xfedcba9876543210ul);
    }
}
