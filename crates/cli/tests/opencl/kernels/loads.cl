// global: 16; local: 8; arguments: f32[80] u32[128] u32[256]
kernel void loads(global const float *in, global half *halves, global uint *out) {
    local short turned[24];
    uint i = get_global_id(0), at = get_local_id(0);
    global half *h = halves + i * 16;
    global uint *p = out + i * 16;
    float3 a = vload3(i, in + 1);
    vstore_half3_rtz(a, 0, h);
    vstore_half_rtp(a.x, 3, h);
    vstorea_half3_rtn(a, 1, h);
    vstore_half_rtn(-1e-9f, 7, h);
    vstore_half4((float4)(a, 1e6f), 2, h);
    vstore_half2_rte(a.yz * 1e-5f, 6, h);
    vstorea_half2_rtz((float2)(1e6f, a.y), 7, h);
    vstore3(as_uint3(vloada_half3(1, h)), 0, p);
    p[3] = as_uint(vload_half(3, h));
    vstore4(as_uint4(vload_half4(1, h + 1)), 1, p);
    uchar bytes[20];
    vstore16(vload16(i, (global const uchar *)in + 3), 0, bytes + 1);
    vstore8(vload8(0, bytes + 1 + at), 4, (global uchar *)p);
    vstore3((short3)(i, i + 1, i * 3), at, turned);
    barrier(CLK_LOCAL_MEM_FENCE);
    vstore3(vload3(7 - at, turned), 7, (global short *)p);
    vstore2(vload2(i, (global const long *)in), 3, (global long *)p);
}
