// requires: glslang
// run: run {} --size 2x1 --image sky=u8:10,20,30,40,50,60,size=1x1,filter=nearest --print color --print 1
#version 450
layout(location = 0) in Block { vec2 uv; mat2 both; } given;
layout(location = 3, component = 2) in float across;
layout(binding = 0) uniform samplerCube sky;
layout(location = 0) out vec4 color;
layout(location = 1) out uint number;

void main() {
    color = vec4(texture(sky, vec3(given.uv.x - 0.5, 0.0, 0.0)).r, given.both[1], across);
    number = uint(gl_FragCoord.x) + 1000u;
}
