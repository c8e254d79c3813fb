// The flags name the input's buffers. When a pass has taken those names away, the passes after it get made-up data.
// requires: glslang
// run: glslang -V {} -o a.spv --quiet
// run: opt --strip-debug --switch-descriptorset=0:1 -O --verify a.spv --buffer data=f32[4]:1 -o b.spv
#version 460
layout(local_size_x = 4) in;
layout(binding = 0) buffer Data { float values[]; } data;
void main() { data.values[gl_LocalInvocationIndex] *= 3; }
