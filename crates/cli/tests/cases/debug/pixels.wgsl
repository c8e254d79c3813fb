// run: cat pixels.txt | debug {} --size 6x1 --image 'source=u8[6]:iota,size=6x1' --print 0
@group(0) @binding(0) var source: texture_2d<f32>;

@fragment fn main(@builtin(position) at: vec4f) -> @location(0) vec4f {
    var texel = textureLoad(source, vec2i(at.xy), 0);
    texel.g = 1.0;
    return texel;
}
