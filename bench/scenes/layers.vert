#version 450
// Each instance is a turned square that covers much of the picture.
layout(location = 0) out vec2 corner;
layout(location = 1) flat out vec3 tint;

void main() {
    float n = float(gl_InstanceIndex), s = sin(n * 0.7), c = cos(n * 0.7);
    corner = vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 2.0 - 1.0;
    tint = 0.5 + 0.5 * cos(n * 0.9 + vec3(0.0, 2.1, 4.2));
    gl_Position = vec4(mat2(c, s, -s, c) * corner * 0.9 + 0.45 * vec2(sin(n * 2.4), cos(n * 1.7)), 0.5, 1.0);
}
