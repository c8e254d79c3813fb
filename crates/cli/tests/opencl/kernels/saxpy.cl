// global: 100; local: 20; arguments: f32[100] f32[100] f32:2.5 i32:93
kernel void saxpy(global const float *restrict x, global float *restrict y, float a, int count) {
    int i = get_global_id(0);
    if (i < count) y[i] = a * x[i] + y[i];
}
