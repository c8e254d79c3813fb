// requires: glslang
// run: run {} --attribute turn=f32:1,2,3,4,5,6,7,8 --attribute 2=f32:10,20,30,40 --buffer 'sums=f32[2]:0' --print sums
// run: run {} --attribute turn=f32:1,2,3,4,5,6 --buffer 'sums=f32[2]:0'
// run: run {} --attribute 1=f32:1,2 --buffer 'sums=f32[2]:0'
// run: run {} --buffer 'sums=f32[3]:0'
#version 450
layout(location = 0) in mat2 turn;
layout(location = 2) in float pair[2];
layout(binding = 0) buffer Sums { float sums[]; };

void main() {
    sums[gl_VertexIndex] = turn[1].x + pair[1];
    if (gl_VertexIndex < 2) gl_Position = vec4(0, 0, 0, 1);
}
