// requires: glslang
// run: run {} --size 1x1 --image shades=f32:0,8,size=2x1 --image ids=u32:1,2,50,size=2x1,levels=2,format=r32ui --image 0=format=rg32f --print 0
#version 450
layout(binding = 0) uniform texture2D shades;
layout(binding = 1) uniform utexture2D ids;
layout(binding = 2) uniform sampler how;
layout(location = 0) out vec2 color;

// One sampler blends floats, and takes the nearest texel and level of integers.
void main() {
    color = vec2(texture(sampler2D(shades, how), vec2(0.5)).r, textureLod(usampler2D(ids, how), vec2(0.5), 0.75).r);
}
