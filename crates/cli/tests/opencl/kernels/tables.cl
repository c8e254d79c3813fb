// global: 32; local: 16; arguments: u32[32] u32[4] u32[64]
typedef struct { uchar shift; uint mask; } Step;
constant Step steps[] = {{1, 0x55555555}, {2, 0x33333333}, {4, 0x0f0f0f0f}};
constant uint nibbles[2][4] = {{0, 0x1db71064, 0x3b6e20c8, 0x26d930ac}, {0x76dc4190, 0x6b6b51f4, 0x4db26158, 0x5005713c}};
constant char digits[] = "0123456789\"\\\n\xff" "ef";

static uint weekday(uint n) {
    switch (n % 7) { case 0: return 11; case 1: return 7; case 2: return 42; case 3: return 5; case 5: return 99; }
    return 1;
}

kernel void tables(global const uint *in, constant uint *salt, global uint2 *out) {
    uint value = in[get_global_id(0)], hash = salt[value & 3];
    for (constant Step *step = steps; step < steps + 3; step++) {
        value = (value & step->mask) << step->shift | (value >> step->shift & step->mask);
        hash = hash >> 3 ^ nibbles[hash >> 2 & 1][value & 3];
    }
    out[get_global_id(0)] = (uint2)(hash + weekday(value), digits[value & 15] * 256 + digits[hash & 15]);
}
