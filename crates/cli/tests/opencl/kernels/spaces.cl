// global: 4,3,2; local: 2,3,1; arguments: u32[24] u32[96] local:24
#ifdef __opencl_c_generic_address_space
__attribute__((noinline)) void bump(uint *cell, uint by) { *cell = *cell * 3 + by; }
#else
#define bump(cell, by) (*(cell) = *(cell) * 3 + (by))
#endif

kernel void spaces(global uint *cells, global uint4 *out, local uint *shared) {
    uint own = 5, flat = 0, inside = 0;
    for (uint axis = get_work_dim(); axis-- > 0;) {
        flat = flat * get_global_size(axis) + get_global_id(axis);
        inside = inside * get_local_size(axis) + get_local_id(axis);
    }
    shared[inside] = flat;
    bump(&own, cells[flat]);
    bump(shared + inside, own);
    bump(cells + flat, get_group_id(0) + 10 * get_num_groups(2));
    barrier(CLK_LOCAL_MEM_FENCE);
    out[flat] = (uint4)(own, shared[5 - inside], get_global_offset(1), get_local_size(1));
}
