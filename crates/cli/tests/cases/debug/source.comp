// requires: glslang
// run: cat stepping.txt | debug {} --groups 2 --subgroup-size 4 --buffer 'points=f32[32]:iota' --print points
// run: cat looking.txt | debug {} --groups 2 --subgroup-size 4 --buffer 'points=f32[32]:iota'
// run: cat stopping.txt | debug {} --groups 2 --subgroup-size 4 --buffer 'points=f32[32]:iota'
// run: cat mistakes.txt | debug {} --groups 2 --subgroup-size 4 --buffer 'points=f32[32]:iota' --print points
#version 450
layout(local_size_x = 8) in;
struct Point { float weight; float value; };
layout(binding = 0) buffer Points { Point points[]; };
shared float tile[8];

float weigh(Point point) {
    float product = point.weight * point.value;
    return product;
}

void main() {
    uint i = gl_LocalInvocationIndex;
    vec2 pair;
    pair.x = weigh(points[gl_GlobalInvocationID.x]);
    if (i % 2 == 1)
        pair.x = -pair.x;
    tile[i] = pair.x;
    barrier();
    points[gl_GlobalInvocationID.x].value = tile[7 - i];
}
