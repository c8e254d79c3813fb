// global: 16,12; local: 4,4; arguments: u32[192] i32:40
// In fixed point, so that every device counts the same steps.
kernel void mandelbrot(global int *steps, int most) {
    long2 c = (long2)(get_global_id(0), get_global_id(1)) * 12000 - (long2)(140000, 66000), z = 0;
    int n = 0;
    do {
        long2 squares = z * z >> 16;
        if (squares.x + squares.y > 4 << 16) break;
        z = (long2)(squares.x - squares.y, z.x * z.y >> 15) + c;
    } while (++n < most);
    steps[get_global_id(1) * get_global_size(0) + get_global_id(0)] = n;
}
