// global: 16; local: 8; arguments: u32[16] u32[32]
#ifdef __SPIR__
__attribute__((noinline)) uint2 inspect(uint *p) {
    global uint *in_global = to_global(p);
    local uint *in_local = to_local(p);
    private uint *in_private = to_private(p);
    uint space = (in_global != 0) + 2 * (in_local != 0) + 4 * (in_private != 0);
    uint value = in_global ? *in_global : in_local ? *in_local : in_private ? *in_private : 0;
    return (uint2)(space + (space & 3 ? 8 * get_fence(p) : 0), value);
}
#endif

kernel void casts(global uint *in, global uint2 *out) {
    local uint shared[8];
    uint i = get_global_id(0), own = in[i] * 3;
    shared[i % 8] = in[i] + 5;
#ifdef __SPIR__
    uint *pointers[4] = {in + i, shared + i % 8, &own, 0};
    out[i] = inspect(pointers[i % 4]);
#else
    uint2 wanted[4] = {{1 + 8 * CLK_GLOBAL_MEM_FENCE, in[i]}, {2 + 8 * CLK_LOCAL_MEM_FENCE, shared[i % 8]}, {4, own}, {0, 0}};
    out[i] = wanted[i % 4];
#endif
}
