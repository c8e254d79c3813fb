// global: 128; local: 32; arguments: u32[128] u32[128] local:256
kernel void scan(global const uint *in, global uint *out, local uint *both) {
    uint i = get_local_id(0), n = get_local_size(0);
    local uint *from = both, *to = both + n;
    from[i] = in[get_global_id(0)];
    for (uint step = 1; step < n; step *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        to[i] = from[i] + (i >= step ? from[i - step] : 0);
        local uint *spare = from;
        from = to;
        to = spare;
    }
    out[get_global_id(0)] = from[i];
}
