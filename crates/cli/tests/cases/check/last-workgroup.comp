// The last workgroup to finish sums the others' parts, under GLSL450.
// requires: glslang
// run: run {} --groups 5 --buffer 'parts=u32[20]:0' --buffer Total=u32:0,0 --print Total --sweep -DCOHERENT=coherent -DFENCE
// run: run {} --groups 5 --buffer 'parts=u32[20]:0' --buffer Total=u32:0,0 -DCOHERENT= -DFENCE
// run: run {} --groups 5 --buffer 'parts=u32[20]:0' --buffer Total=u32:0,0 -DCOHERENT=coherent
#version 450
layout(local_size_x = 4) in;
layout(binding = 0) COHERENT buffer Parts { uint parts[]; };
layout(binding = 1) coherent buffer Total { uint finished; uint total; };
shared bool is_last;

void main() {
    uint i = gl_LocalInvocationIndex;
    parts[gl_GlobalInvocationID.x] = gl_GlobalInvocationID.x;
#ifdef FENCE
    memoryBarrierBuffer();
#endif
    barrier();
    if (i == 0) {
#ifdef FENCE
        memoryBarrierBuffer();
#endif
        is_last = atomicAdd(finished, 1) == gl_NumWorkGroups.x - 1;
    }
    barrier();
    if (!is_last) return;
    for (uint n = i; n < parts.length(); n += 4) atomicAdd(total, parts[n]);
    if (i == 0) finished = 0;
}
