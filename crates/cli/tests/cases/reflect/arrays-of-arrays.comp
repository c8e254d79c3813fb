// An array of arrays of descriptors is listed with all its elements, and is not run.
// requires: glslang
// mask: (?s)WARNING.*resource|word \d+
// run: glslang -V {} -o a.spv --quiet
// run: reflect a.spv
// run: run a.spv --dry-run
#version 460
layout(binding = 0) uniform sampler2D pages[3][2];
layout(binding = 1) buffer Sums { vec4 sum; } sums[2][4];
void main() { sums[1][3].sum = textureLod(pages[1][1], vec2(0), 0); }
