// global: 16; local: 4; arguments: f32[16] f32[64]
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
kernel void doubles(global const float *in, global float4 *out) {
    double x = in[get_global_id(0)], term = 1, sum = 0;
    for (int n = 1; n < 24; n++) {
        sum += term;
        term *= x / n;
    }
    double2 pair = fma((double2)(x, sum), (double2)(1e9, -3), (double2)(0.125));
    out[get_global_id(0)] = (float4)((float)sum, (float)sqrt(fabs(pair.y)), (long)pair.x % 1000, (float)rint(sum * 10));
}
