// requires: glslang
// run: run {} --push '&data' --buffer data=u32:10,11,12,13 --buffer 'found=u32[8]:0' --print found
// run: run {} --push '&data' --buffer data=u32:10,11,12,13 --buffer 'found=u32[8]:0' --print found --engine vm
// An address may lie below its buffer, if an index or a member brings it back inside.
#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(local_size_x = 4) in;
layout(buffer_reference, buffer_reference_align = 4) buffer List { uint word[]; };
layout(buffer_reference, buffer_reference_align = 4) buffer Record { uint header[4]; uint first; };
layout(push_constant) uniform Push { uint64_t address; };
layout(binding = 0) buffer Found { uint found[]; };

void main() {
    uint i = gl_LocalInvocationID.x;
    found[i] = List(address - 400ul).word[100 + i];
    found[4 + i] = Record(address - 16ul).first;
}
