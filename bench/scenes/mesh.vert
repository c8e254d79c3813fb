#version 450
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec2 uv;
layout(location = 0) out vec3 facing;
layout(location = 1) out vec2 coordinate;

const mat3 TILT = mat3(1.0, 0.0, 0.0, 0.0, 0.6, 0.8, 0.0, -0.8, 0.6);

void main() {
    vec3 seen = TILT * position + vec3(0.0, 0.4, 7.0);
    facing = TILT * normal;
    coordinate = uv;
    gl_Position = vec4(seen.x * 1.8, seen.y * 3.2, (seen.z - 1.0) * 20.0 / 19.0, seen.z);
}
