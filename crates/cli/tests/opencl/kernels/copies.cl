// global: 16; local: 8; arguments: u32[128] u32[100]
kernel void copies(global const uint *in, global uint *out) {
    local uint words[21];
    local uint3 triples[5];
    local uchar bytes[7];
    uint i = get_local_id(0), group = get_group_id(0);
    event_t events[2];
    events[0] = async_work_group_copy(words, in + group * 21, 21, 0);
    events[1] = async_work_group_strided_copy(triples, (global const uint3 *)in + group, 5, 3, 0);
    events[1] = async_work_group_strided_copy(bytes, (global const uchar *)in, 7, 5, events[1]);
    prefetch(in, 4);
    wait_group_events(2, events);
    words[i] += bytes[i % 7] + triples[i % 5].z;
    barrier(CLK_LOCAL_MEM_FENCE);
    event_t back = async_work_group_strided_copy(out + group * 50, words, 21, 2, 0);
    wait_group_events(1, &back);
}
