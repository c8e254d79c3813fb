// global: 64; local: 16; arguments: u32[128] u32[512]
// Plain C that the optimiser turns into intrinsics.
kernel void idioms(global const uint *in, global uint *out) {
    uint a = in[2 * get_global_id(0)], b = in[2 * get_global_id(0) + 1], by = b & 31;
    out += 8 * get_global_id(0);
    out[0] = a >> 24 | (a >> 8 & 0xff00) | (a << 8 & 0xff0000) | a << 24;
    out[1] = a << 7 | b >> 25;
    out[2] = a >> by | a << (-by & 31);
    out[3] = a + b < a ? ~0u : a + b;
    out[4] = a > b ? a - b : 0;
    out[5] = (int)a >> 1 < 0 ? -((int)a >> 1) : (int)a >> 1;
    out[6] = ((int)a < (int)b ? a : b) ^ (a < b ? b : a);
    out[7] = __builtin_bitreverse32(a) + (b != 0 && (a >> 14) * (b >> 15) / b > 3);
}
