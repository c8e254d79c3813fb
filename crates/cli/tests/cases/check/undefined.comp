// requires: glslang
// run: run {} --buffer 'data=u32[8]:iota' --subgroup-size 4
// run: run {} --buffer 'data=u32[8]:iota' --subgroup-size 4 -DHARMLESS --print data
#version 450
#extension GL_KHR_shader_subgroup_shuffle_relative : require
layout(local_size_x = 4) in;
layout(binding = 0) buffer Data { uint data[]; };
shared uint count;

uvec2 half_made(uint x) {
    uvec2 pair;
    pair.x = x;
    return pair;
}

void main() {
    uint i = gl_LocalInvocationIndex;
    uvec2 pair = half_made(i);
    uint left = subgroupShuffleUp(i, 1), ticket = atomicAdd(count, 1), whole = uint(float(data[i]) - 2.0);
    uint table[4];
    table[i] = 1;
#ifdef HARMLESS
    data[i] = pair.x + (i > 0 ? left : 0) + (whole & (i > 1 ? ~0u : 0u)) + table[data[i]] + ticket * (i / 4);
#else
    if (pair.y > 0) return;
    data[i] = data[4 + left];
    data[i] += ticket;
    data[i] = whole;
    data[i] = table[3 - i];
#endif
}
