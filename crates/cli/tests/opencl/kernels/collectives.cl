// global: 64; local: 16; arguments: u32[64] u32[256]
kernel void collectives(global const int *in, global int4 *out) {
    local int held[16];
    size_t i = get_local_id(0);
    event_t copy = async_work_group_copy(held, in + get_group_id(0) * 16, 16, 0);
    wait_group_events(1, &copy);
    int own = held[i] >> 8;
#ifdef __opencl_c_work_group_collective_functions
    int4 found = {work_group_scan_exclusive_add(own), work_group_reduce_min(own), work_group_broadcast(own, 3),
                  work_group_any(own % 13 == 0) != 0};
#else
    int4 found = {0, INT_MAX, held[3] >> 8, 0};
    for (size_t k = 0; k < 16; k++) {
        int other = held[k] >> 8;
        found = (int4)(found.x + (k < i ? other : 0), min(found.y, other), found.z, found.w | (other % 13 == 0));
    }
#endif
    out[get_global_id(0)] = found;
}
