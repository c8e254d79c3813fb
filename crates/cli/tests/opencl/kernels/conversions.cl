// global: 32; local: 8; arguments: f32[128] u32[32] u32[256]
kernel void conversions(global const float4 *floats, global const int *ints, global uint8 *out) {
    float4 f = floats[get_global_id(0)] * 100;
    int i = ints[get_global_id(0)];
    int4 rounded = convert_int4_rte(f) + 3 * convert_int4_rtp(f) - 5 * convert_int4_rtn(f) + convert_int4(f);
    out[get_global_id(0)] = (uint8)(as_uint(convert_uchar4_sat_rte(f)), as_uint(convert_char4_sat(f)),
        rounded.x ^ rounded.y * rounded.z + rounded.w, convert_short_sat(i >> 15), convert_ushort_sat(i >> 14),
        convert_int_sat((uint)i) + convert_uint_sat(i), as_uint(convert_float_rtz(i)), as_uint(convert_float_rtp((uint)i)));
}
