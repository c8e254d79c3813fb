#version 450
layout(binding = 0) uniform sampler2D cloth;
layout(location = 0) in vec3 facing;
layout(location = 1) in vec2 coordinate;
layout(location = 0) out vec4 color;

void main() {
    float light = 0.25 + 0.75 * max(dot(normalize(facing), vec3(-0.36, -0.48, -0.8)), 0.0);
    color = vec4(texture(cloth, coordinate).rgb * light, 1.0);
}
