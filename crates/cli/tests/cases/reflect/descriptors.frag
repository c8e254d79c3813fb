// requires: glslang
// run: reflect {}
#version 460
#extension GL_EXT_nonuniform_qualifier : require
#extension GL_EXT_ray_query : require
layout(binding = 0) uniform sampler plain;
layout(binding = 1) uniform texture2DArray layers[];
layout(binding = 2) uniform usampler2DMS combined[3];
layout(binding = 3, rgba8) uniform writeonly image3D volume;
layout(binding = 4) uniform textureBuffer table;
layout(binding = 5, r32i) uniform iimageBuffer counters;
layout(binding = 6, input_attachment_index = 0) uniform subpassInput previous;
layout(set = 2, binding = 0) uniform accelerationStructureEXT scene;
layout(location = 1, component = 2) in vec2 uv;
layout(location = 0) out vec4 colour;
void main() { colour = subpassLoad(previous) + uv.xyxy + gl_FragCoord; }
