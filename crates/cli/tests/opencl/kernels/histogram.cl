// global: 256; local: 64; arguments: u32[64] u32[16] u32[8]
kernel void histogram(global const uchar *bytes, global uint *bins, global uint *totals) {
    local uint own[16];
    size_t i = get_local_id(0);
    uchar byte = bytes[get_global_id(0)];
    if (i < 16) own[i] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(&own[byte >> 4]);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (i < 16) atomic_add(&bins[i], own[i]);
    atomic_max((global int *)totals, (char)byte * 1000003);
    atomic_min(totals + 1, byte * 16777259u + 5);
    atomic_xor(totals + 2, byte << i % 24);
    atomic_sub(totals + 3, byte);
    atomic_dec(totals + 4);
}
