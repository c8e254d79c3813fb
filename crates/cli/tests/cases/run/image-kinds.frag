// requires: glslang
// run: run {} -DKIND=sampler1D -DAT=0.625 --size 2x2 --image t=f32:0,0.25,0.5,1 --image 0=format=r32f --print 0
// run: run {} -DKIND=samplerBuffer -DFETCH=3 --size 2x2 --image t=f32:0,0.25,0.5,1 --image 0=format=r32f --print 0
// run: run {} -DKIND=sampler1D -DAT=0.5 --size 1x1 --image t=4x4
// run: run {} -DKIND=samplerBuffer -DFETCH=0 --size 1x1 --image t=4x4
// run: run {} -DKIND=sampler2D -DAT=vec2(0) --size 1x1 --image t=4x4x4
// run: run {} -DKIND=sampler2D -DAT=vec2(0) --size 1x1 --image t=4x4,samples=4
// run: run {} -DKIND=sampler2D -DAT=vec2(0) --size 1x1 --image t=4x4,layers=2
// run: run {} -DKIND=sampler2D -DAT=vec2(0) --size 2x1 --image t=1x1 --image 0=2x1x2
// run: run {} -DKIND=sampler2D -DAT=vec2(0) --size 1x1 --image t=1x1 --save 0=one.png
// run: run {} -DKIND=samplerCube -DAT=vec3(1) --size 1x1 --image t=one.png
// run: run {} -DKIND=samplerCube -DAT=vec3(1) --size 1x1 --image t=4x2
// run: run {} -DKIND=samplerCube -DAT=vec3(1) --size 1x1 --image t=2x2,layers=12
// run: run {} -DKIND=samplerCubeArray -DAT=vec4(1) --size 1x1 --image t=2x2,layers=8
// run: run {} --size 1x1 --image t=2x1,format=rgba32ui
#version 450
layout(location = 0) out vec4 color;
#ifdef KIND
layout(binding = 0) uniform KIND t;
#else
layout(binding = 0, r32ui) uniform uimage2D t;
#endif

void main() {
#if defined(AT)
    color = texture(t, AT);
#elif defined(FETCH)
    color = texelFetch(t, FETCH);
#else
    color = vec4(imageAtomicAdd(t, ivec2(0), 1u));
#endif
}
