// requires: glslang
// run: run {} --dry-run
// mask: %\d+|word \d+
#version 460
#extension GL_EXT_ray_query : require
void main() {
    rayQueryEXT query;
    rayQueryProceedEXT(query);
}
