#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
// Softmax of each row, with floating-point subgroup reductions; right at any subgroup size.
// groups: 2048,1,1
// buffer 0: f32 2097152 uniform -8 8
// buffer 1: f32 2097152 zero
// result: 1
layout(local_size_x = 128) in;
layout(binding = 0) readonly buffer In { float logit[]; };
layout(binding = 1) writeonly buffer Out { float weight[]; };
const uint N = 1024;
shared float peaks[128];
shared float sums[128];

void main() {
    uint start = gl_WorkGroupID.x * N + gl_LocalInvocationID.x, end = (gl_WorkGroupID.x + 1) * N;
    float peak = -1e30;
    for (uint i = start; i < end; i += 128) peak = max(peak, logit[i]);
    peak = subgroupMax(peak);
    if (subgroupElect()) peaks[gl_SubgroupID] = peak;
    barrier();
    for (uint s = 0; s < gl_NumSubgroups; s++) peak = max(peak, peaks[s]);
    float sum = 0.0;
    for (uint i = start; i < end; i += 128) sum += exp(logit[i] - peak);
    sum = subgroupAdd(sum);
    if (subgroupElect()) sums[gl_SubgroupID] = sum;
    barrier();
    sum = 0.0;
    for (uint s = 0; s < gl_NumSubgroups; s++) sum += sums[s];
    for (uint i = start; i < end; i += 128) weight[i] = float(N) * exp(logit[i] - peak) / sum;
}
