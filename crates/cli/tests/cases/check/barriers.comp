// requires: glslang
// run: run {} -DCALLS
// run: run {} -DITERATIONS --subgroup-order ascending
// run: run {} --sweep
#version 450
#extension GL_KHR_shader_subgroup_basic : require
layout(local_size_x = 64) in;
shared uint tile[64];

void wait() {
    barrier();
}

void main() {
    uint i = gl_LocalInvocationIndex;
#if defined(CALLS)
    if (i < 3)
        wait();
    else
        wait();
#elif defined(ITERATIONS)
    for (uint n = 0; n < 2; n++)
        if (n == i / 32) barrier();
#else
    // This is right only in subgroups of 8 or more.
    tile[i] = i;
    subgroupBarrier();
    uint other = tile[i ^ 4];
#endif
}
