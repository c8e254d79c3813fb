#version 450
// A Fourier transform of 512 points in each workgroup: bit-reversed loads, complex numbers and twiddle factors.
// The signal is small, so that any sine within Vulkan's precision gives a result that agrees.
// groups: 2048,1,1
// buffer 0: f32 2097152 uniform -0.02 0.02
// result: 0
layout(local_size_x = 256) in;
layout(binding = 0) buffer Signal { vec2 point[]; };
shared vec2 work[512];

void main() {
    uint l = gl_LocalInvocationID.x;
    uint base = gl_WorkGroupID.x * 512;
    for (uint i = l; i < 512; i += 256) work[bitfieldReverse(i) >> 23] = point[base + i];
    for (uint span = 1; span < 512; span *= 2) {
        barrier();
        uint k = l % span;
        uint low = (l - k) * 2 + k;
        float angle = -3.14159265 * float(k) / float(span);
        vec2 w = vec2(cos(angle), sin(angle));
        vec2 a = work[low], b = work[low + span];
        b = vec2(b.x * w.x - b.y * w.y, b.x * w.y + b.y * w.x);
        work[low] = a + b;
        work[low + span] = a - b;
    }
    barrier();
    point[base + l] = work[l];
    point[base + l + 256] = work[l + 256];
}
