// global: 64; local: 32; arguments: u32[64] u32[512]
kernel void shuffles(global const uint *in, global uint8 *out) {
    uint i = get_global_id(0), lane = get_local_id(0), own = in[i], step = lane % 3 + 1;
#ifdef __SPIR__
    uint2 pair = intel_sub_group_shuffle((uint2)(own, ~own), 3u);
    out[i] = (uint8)(intel_sub_group_shuffle(own, lane * 5 % 32), intel_sub_group_shuffle_xor(own, 6u),
                     intel_sub_group_shuffle_down(own, ~own, step), intel_sub_group_shuffle_up(~own, own, step), pair,
                     (uint)intel_sub_group_shuffle((float)(own >> 12), 31 - lane), 0);
#else
    // What they mean for a sub-group of 32.
    global const uint *all = in + i - lane;
    uint below = all[(lane + step) % 32], above = all[(lane - step) % 32];
    out[i] = (uint8)(all[lane * 5 % 32], all[lane ^ 6], lane + step < 32 ? below : ~below, lane >= step ? above : ~above,
                     all[3], ~all[3], all[31 - lane] >> 12, 0);
#endif
}
