// global: 64; local: 32; arguments: u32[64]
kernel void bitonic(global int *keys) {
    local int held[32];
    int i = get_local_id(0);
    held[i] = keys[get_global_id(0)];
    for (int size = 2; size <= 32; size <<= 1) {
        for (int gap = size >> 1; gap > 0; gap >>= 1) {
            barrier(CLK_LOCAL_MEM_FENCE);
            int mine = held[i], other = held[i ^ gap];
            bool keeps_less = ((i & size) == 0) == ((i & gap) == 0);
            barrier(CLK_LOCAL_MEM_FENCE);
            held[i] = keeps_less ? min(mine, other) : max(mine, other);
        }
    }
    keys[get_global_id(0)] = held[i];
}
