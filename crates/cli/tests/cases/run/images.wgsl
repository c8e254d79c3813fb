// run: run {} --entry copy
// run: run {} --entry copy --groups 2,2 --image source=u8:0,51,102,255,size=2x2 --image copied=2x2 --print copied --save copied=a.png --save copied=a.npy --save copied=a.bin
// run: run {} --entry copy --groups 2,2 --image source=a.png,format=rgba8_srgb --image copied=2x2 --print copied --repeat 2 --stats - --engine vm
// run: run {} --entry copy --groups 2,2 --image source=@a.npy --image 0:2=a.bin,size=2x2 --print source --print 0:2 --profile
// run: run {} --entry sample --image source=f32:0,8,16,40,size=2x2,levels=all --buffer 'results=f32[3]:0' --print results
// run: run {} --entry sample --image source=f32:0,8,16,40,size=2x2,format=R16_SFLOAT --sampler how=filter=nearest,address=clamp-to-border,border=7 --buffer 'results=f32[3]:0' --print results
// run: run {} --entry layer --image 'pages=u16[12]:iota,size=2x1,layers=3' --buffer 'results=f32[3]:0' --save pages=pages.png --save pages=pages.json | cat pages.json
// run: run {} --entry layer --image pages=pages.png,layers=3,format=rg16ui --buffer 'results=f32[3]:0' --print results
// run: run {} --entry copy --groups 3 --image source=4x4 --image copied=2x2
// run: run {} --entry copy --image source=a.png,size=3x3
// run: run {} --entry copy --image source=u8:1,2,3,size=2x2,format=rg8
// run: run {} --entry copy --image source=a.bin
// run: run {} --entry copy --image source=4x4,format=bc7
// run: run {} --entry copy --image source=4x4,address=wrap
// run: run {} --entry copy --image source=4x4,level=2
// run: run {} --entry copy --image source=4x4,levels=9
// run: run {} --entry copy --image source=4x4,format=r32ui --image copied=1x1
// run: run {} --entry copy --image photo=4x4
// run: run {} --entry sample --image how=4x4 --buffer results=f32:0
// run: run {} --entry copy --size 4x4
// run: run {} --entry sample --image source=1x1 --buffer 'results=f32[3]:0' --save results=a.png
// mask: \{"compile_ms.*
@group(0) @binding(0) var source: texture_2d<f32>;
@group(0) @binding(1) var how: sampler;
@group(0) @binding(2) var copied: texture_storage_2d<rgba8unorm, write>;
@group(0) @binding(3) var pages: texture_2d_array<u32>;
@group(0) @binding(4) var<storage, read_write> results: array<f32>;

@compute @workgroup_size(1) fn copy(@builtin(global_invocation_id) id: vec3u) {
    textureStore(copied, id.xy, textureLoad(source, id.xy, 0).rrra);
}

@compute @workgroup_size(1) fn sample() {
    results[0] = textureSampleLevel(source, how, vec2f(0.625, 0.25), 0.0).r;
    results[1] = textureSampleLevel(source, how, vec2f(1.25, 0.75), 0.0).r;
    results[2] = textureSampleLevel(source, how, vec2f(0.25, 0.25), 1.0).r;
}

@compute @workgroup_size(3) fn layer(@builtin(local_invocation_index) n: u32) {
    results[n] = f32(textureLoad(pages, vec2(1, 0), n, 0).g);
}
