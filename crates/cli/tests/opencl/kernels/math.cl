// global: 32; local: 16; arguments: f32[64] f32[512]
kernel void math(global const float2 *in, global float16 *out) {
    float2 v = in[get_global_id(0)];
    float x = v.x, y = v.y, whole, cosine;
    int exponent;
    float part = fract(x * 3, &whole), mantissa = frexp(y, &exponent), sine = sincos(x, &cosine);
    out[get_global_id(0)] = (float16)(part + whole, mantissa + exponent, sine - cosine, exp(x) + log(fabs(y) + 1),
        pow(fabs(x), y), atan2(y, x), fmax(v, 0.5f), clamp(v, -1.0f, 1.0f), mix(v, v.yx, 0.25f), smoothstep(-1.0f, 2.0f, x),
        ldexp(x, 3) + copysign(floor(y), x), hypot(x, y) + step(x, y), fmod(x * 7, 1.5f) + tanh(y));
}
