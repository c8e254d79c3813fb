#version 450
// CRC-32 of each record, by a table that the workgroup builds: a chain of dependent lookups.
// groups: 512,1,1
// buffer 0: u32 2097152 below 4294967296
// buffer 1: u32 131072 zero
// result: 1
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer In { uvec4 record[][4]; };
layout(binding = 1) writeonly buffer Out { uint check[]; };
shared uint table[256];

void main() {
    uint entry = gl_LocalInvocationID.x;
    for (int bit = 0; bit < 8; bit++) entry = (entry & 1) != 0 ? (entry >> 1) ^ 0xedb88320u : entry >> 1;
    table[gl_LocalInvocationID.x] = entry;
    barrier();
    uint crc = ~0u;
    for (int part = 0; part < 4; part++) {
        uvec4 words = record[gl_GlobalInvocationID.x][part];
        for (int n = 0; n < 16; n++) crc = table[(crc ^ bitfieldExtract(words[n / 4], n % 4 * 8, 8)) & 255] ^ (crc >> 8);
    }
    check[gl_GlobalInvocationID.x] = ~crc;
}
