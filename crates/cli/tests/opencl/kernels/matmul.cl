// global: 16,16; local: 8,8; arguments: f32[256] f32[256] f32[256]
#define TILE 8
kernel __attribute__((reqd_work_group_size(TILE, TILE, 1)))
void matmul(global const float *a, global const float *b, global float *c) {
    local float left[TILE][TILE], right[TILE][TILE];
    size_t x = get_local_id(0), y = get_local_id(1), n = get_global_size(0);
    float sum = 0;
    for (size_t start = 0; start < n; start += TILE) {
        left[y][x] = a[get_global_id(1) * n + start + x];
        right[y][x] = b[(start + y) * n + get_global_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
        for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[get_global_id(1) * n + get_global_id(0)] = sum;
}
