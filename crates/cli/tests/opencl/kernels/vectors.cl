// global: 16; local: 4; arguments: u32[256] u32[256] u32[48]
kernel void vectors(global const int *in, global int *out, global int *triples) {
    size_t i = get_global_id(0);
    int16 v = vload16(i, in);
    int8 mixed = shuffle2(v.lo.lo, v.hi.odd, as_uint8(v.even) >> 5);
    int4 picked = select(v.s0123, v.sfedc, v.s4567 > v.s89ab);
    picked[v.s5 & 3] = any(picked < 0) + 2 * all(v.lo != v.hi) + mixed[v.s6 & 7];
    vstore16((int16)(mixed, picked, picked.wzyx < 0 ? v.s0022 : ~picked), i, out);
    vstore3(vload3(i, in + 1).zxy >> 4, i, triples);
}
