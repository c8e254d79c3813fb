// global: 96; local: 32; arguments: u32[96] u32[4]
kernel void c11_atomics(global const uint *in, global atomic_uint *cells) {
    uint value = in[get_global_id(0)];
    atomic_fetch_add_explicit(cells, value, memory_order_relaxed, memory_scope_device);
    atomic_fetch_max_explicit(cells + 1, value, memory_order_acq_rel, memory_scope_device);
    uint seen = atomic_load_explicit(cells + 2, memory_order_relaxed, memory_scope_device);
    while (!atomic_compare_exchange_strong_explicit(cells + 2, &seen, seen * (value | 1), memory_order_relaxed,
                                                    memory_order_relaxed, memory_scope_device)) {}
    atomic_fetch_and_explicit(cells + 3, ~(1u << value % 7), memory_order_release, memory_scope_device);
}
