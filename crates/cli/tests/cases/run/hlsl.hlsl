// requires: glslang
// run: run {} --entry Scale --buffer values=f32:1,2 --buffer factor=3 --save values=-
// run: run {} --dry-run
RWStructuredBuffer<float> values : register(u0);
cbuffer Settings : register(b1) { float factor; };

[numthreads(2, 1, 1)]
void Scale(uint3 id : SV_DispatchThreadID) { values[id.x] *= factor; }
