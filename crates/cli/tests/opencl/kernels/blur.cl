// global: 8,6; local: 4,2; arguments: image:8x6 image:8x6
constant sampler_t edge = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

kernel void blur(read_only image2d_t in, write_only image2d_t out) {
    const sampler_t smooth = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_LINEAR;
    int2 at = (int2)(get_global_id(0), get_global_id(1)), size = get_image_dim(in);
    float4 sum = read_imagef(in, size - 1 - at) + read_imagef(in, smooth, convert_float2(at) + 0.25f);
    for (int dx = -1; dx <= 1; dx++) sum += read_imagef(in, edge, at + (int2)(dx, -dx));
    write_imagef(out, at, sum / get_image_width(out));
}
