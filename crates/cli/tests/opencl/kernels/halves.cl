// global: 16; local: 8; arguments: f32[64] u32[48] f32[64]
kernel void halves(global const float4 *in, global half *packed, global float4 *out) {
    size_t i = get_global_id(0);
    float4 v = in[i];
    vstore_half4(v, i, packed);
    vstore_half_rtz(v.x * 33, 64 + i, packed);
    vstore_half_rtp(v.y * 33, 80 + i, packed);
    float4 special = (float4)(v.x, INFINITY, NAN, -0.0f);
    int4 classes = isnan(special) + 2 * isinf(special) + 4 * signbit(special) + 8 * isgreater(special, v.wzyx);
    out[i] = vload_half4(i, packed) + vload_half(64 + i, packed) + convert_float4(classes) + isless(v.x, v.y);
}
