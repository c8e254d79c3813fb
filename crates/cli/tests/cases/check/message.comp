// A chain of messages through workgroups, under the Vulkan memory model.
// requires: glslang
// run: run {} --groups 70 --buffer 'sums=u32[70]:0' --buffer 'flags=u32[70]:0' --sweep -DDATA=devicecoherent -DSEND=0 -DRECEIVE=0 -DSCOPE=gl_ScopeDevice
// run: run {} --groups 3 --buffer 'sums=u32[3]:0' --buffer 'flags=u32[3]:0' --print sums -DDATA=nonprivate -DSEND=gl_SemanticsMakeAvailable -DRECEIVE=gl_SemanticsMakeVisible -DSCOPE=gl_ScopeDevice
// run: run {} --groups 3 --buffer 'sums=u32[3]:0' --buffer 'flags=u32[3]:0' -DDATA=nonprivate -DSEND=0 -DRECEIVE=gl_SemanticsMakeVisible -DSCOPE=gl_ScopeDevice
// run: run {} --groups 3 --buffer 'sums=u32[3]:0' --buffer 'flags=u32[3]:0' -DDATA=nonprivate -DSEND=gl_SemanticsMakeAvailable -DRECEIVE=0 -DSCOPE=gl_ScopeDevice
// run: run {} --groups 3 --buffer 'sums=u32[3]:0' --buffer 'flags=u32[3]:0' -DDATA= -DSEND=0 -DRECEIVE=0 -DSCOPE=gl_ScopeDevice
// run: run {} --groups 3 --buffer 'sums=u32[3]:0' --buffer 'flags=u32[3]:0' -DDATA=devicecoherent -DSEND=0 -DRECEIVE=0 -DSCOPE=gl_ScopeWorkgroup
// run: run {} --groups 999 --buffer 'sums=u32[999]:0' --buffer 'flags=u32[999]:0' --max-steps 20000 -DDATA=devicecoherent -DSEND=0 -DRECEIVE=0 -DSCOPE=gl_ScopeDevice -DDEADLOCK
#version 450
#extension GL_KHR_memory_scope_semantics : require
#pragma use_vulkan_memory_model
layout(local_size_x = 1) in;
layout(binding = 0) DATA buffer Sums { uint sums[]; };
layout(binding = 1) buffer Flags { uint flags[]; };

void main() {
    uint n = gl_WorkGroupID.x, sum = n;
    if (n > 0) {
        while (atomicLoad(flags[n - 1], SCOPE, gl_StorageSemanticsBuffer, gl_SemanticsAcquire | RECEIVE) == 0) {}
        sum += sums[n - 1];
    }
    sums[n] = sum;
#ifndef DEADLOCK
    atomicStore(flags[n], 1u, SCOPE, gl_StorageSemanticsBuffer, gl_SemanticsRelease | SEND);
#endif
}
