// requires: glslang
// run: run {} --buffer 'lists[0]=[1]' --buffer '0:3[1]=[2, 3]' --print 'lists[0]'
// run: run {} --buffer 'lists=[1]'
// run: run {} --buffer 'lists[2]=[1]'
// run: run {} -DFROM=0 --buffer 'lists[0]=[1]' --print 'lists[0]'
#version 450
#include "from.glsl"
layout(binding = 3) buffer List { int items[]; } lists[2];
void main() { lists[0].items[0] += lists[FROM].items[FROM]; }
