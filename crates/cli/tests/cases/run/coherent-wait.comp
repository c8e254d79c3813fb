// requires: glslang
// run: run {} --buffer 0:0=u32:0,0 --print 0:0 --engine vm --threads 1
// A loop that reads coherent memory lets a later subgroup run, under the Vulkan memory model too.
#version 460
#pragma use_vulkan_memory_model
#extension GL_KHR_memory_scope_semantics : require
layout(local_size_x = 64) in;
layout(binding = 0) workgroupcoherent buffer State { uint flag; uint done; };

void main() {
    if (gl_LocalInvocationID.x == 0) {
        while (flag == 0) {}
        done = 7;
    }
    if (gl_LocalInvocationID.x == 63) flag = 1;
}
