// global: 48; local: 16; arguments: u32[96] u32[768]
kernel void integers(global const uint2 *in, global uint16 *out) {
    uint a = in[get_global_id(0)].x, b = in[get_global_id(0)].y;
    int s = a, t = b;
    char4 small = as_char4(a);
    uchar4 plain = as_uchar4(b);
    out[get_global_id(0)] = (uint16)(mul_hi(a, b), mul_hi(s, t), add_sat(s, t), sub_sat(a, b), rotate(a, b),
        clz(a >> b % 32) + popcount(b), abs_diff(s, t) + abs(t), hadd(s, t) ^ rhadd(a, b), mad24(s >> 12, t >> 22, 7),
        as_uint(add_sat(small, as_char4(b))), as_uint(clamp(plain, (uchar)20, (uchar)200)), s / (t >> 20 | 1),
        s % 1000 + a % 999, upsample((short)s, (ushort)b), (uint)(upsample(s, b) >> 29), bitselect(a, b, 0xf0f0ff00));
}
