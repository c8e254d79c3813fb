// global: 8; local: 4; arguments: u32[32]
typedef struct { int first; short rest[3]; } Record;

constant int numbers[4] = {11, 22, 33, 44};
constant int alone = 55;
constant Record record = {5, {6, 7, 8}};
constant int *constant table[4] = {numbers + 1, numbers + 3, &alone, numbers};
constant short *constant middle = &record.rest[1];

kernel void addresses(global int4 *out) {
    int i = get_global_id(0);
    out[i] = (int4)(*table[i % 4], table[i % 2][-1], middle[i % 3 - 1], record.first + i);
}
