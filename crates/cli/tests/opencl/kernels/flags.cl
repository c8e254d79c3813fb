// global: 32; local: 8; arguments: u32[32] u32[32] u32[4]
kernel void flags(global atomic_flag *own, global uint *seen, global uint *winners) {
    local atomic_flag shared;
    size_t i = get_global_id(0);
    if (get_local_id(0) == 0) atomic_flag_clear_explicit(&shared, memory_order_relaxed, memory_scope_work_group);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (!atomic_flag_test_and_set_explicit(&shared, memory_order_acquire, memory_scope_work_group))
        winners[get_group_id(0)] += 1;
    uint history = 0;
    for (uint step = 0; step < 8; step++) {
        if (step == 0 || (seen[i] >> step & 1)) atomic_flag_clear_explicit(own + i, memory_order_release, memory_scope_device);
        history = history * 2 + atomic_flag_test_and_set_explicit(own + i, memory_order_acquire, memory_scope_device);
    }
    atomic_flag_clear_explicit(own + i, memory_order_release, memory_scope_device);
    seen[i] = history;
}
