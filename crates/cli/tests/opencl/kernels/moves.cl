// global: 16; local: 4; arguments: u32[384] u32[384]
// Loops that the optimiser turns into memset, memcpy and memmove.
kernel void moves(global const uint *restrict in, global uint *restrict out) {
    in += 24 * get_global_id(0);
    out += 24 * get_global_id(0);
    uint held[24], zeros[100] = {0}, count = in[0] % 20;
    for (int k = 0; k < 24; k++) held[k] = in[k];
    __builtin_memmove(held + 1, held, 4 * count);
    __builtin_memmove(held + 2, held + 4, 4 * count);
    __builtin_memmove(held + 12, held + 10, 24);
    __builtin_memset((uchar *)held + count, in[1], count / 2);
    zeros[in[2] % 100] = 7;
    for (int k = 0; k < 24; k++) out[k] = held[k] + zeros[4 * k + count % 4];
}
