// global: 32; local: 8; arguments: f32[128] f32[128]
kernel void nbody(global const float4 *bodies, global float4 *forces) {
    float3 own = bodies[get_global_id(0)].xyz, force = 0;
    for (size_t j = 0; j < get_global_size(0); j++) {
        float3 apart = bodies[j].xyz - own;
        float inverse = rsqrt(dot(apart, apart) + 0.25f);
        force += apart * (bodies[j].w * inverse * inverse * inverse);
    }
    forces[get_global_id(0)] = (float4)(cross(force, normalize(own)), length(force) + distance(own.xy, force.zy));
}
