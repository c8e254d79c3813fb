// A parameter that is declared for the debugger may become an element of an array, or a value.
// requires: glslang
// run: glslang -V -gV {} -o a.spv --quiet
// run: opt --inline-entry-points-exhaustive a.spv -o - | val
// run: opt -O a.spv -o - | val
#version 460
layout(binding = 0) uniform sampler2D pages[2];
layout(location = 0) in vec2 place;
layout(location = 0) out vec4 color;
vec4 look(sampler2D page, const vec2 at) { return texture(page, at); }
void main() { color = look(pages[1], place * 2); }
