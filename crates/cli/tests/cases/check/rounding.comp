// A sum of floats rounds differently at each subgroup size, which is no finding. The order of workgroups is one.
// requires: glslang
// run: run {} --groups 3 --buffer 'terms=f32[384]:random' --buffer 'Out=u32[5]:0' --sweep
// run: run {} --groups 3 --buffer 'terms=f32[384]:random' --buffer 'Out=u32[5]:0' --sweep --allow schedule-dependent
// run: run {} --groups 3 --buffer 'terms=f32[384]:0' --buffer 'Out=u32[5]:0' --workgroup-order descending --print Out
#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_EXT_shader_atomic_float : require
layout(local_size_x = 128) in;
layout(binding = 0) readonly buffer Terms { float terms[]; };
layout(binding = 1) buffer Out { float sum; uint count; uint order[]; };

void main() {
    float part = subgroupAdd(terms[gl_GlobalInvocationID.x] - 0.5);
    if (subgroupElect()) atomicAdd(sum, part);
    if (gl_LocalInvocationIndex == 0) order[atomicAdd(count, 1)] = gl_WorkGroupID.x;
}
