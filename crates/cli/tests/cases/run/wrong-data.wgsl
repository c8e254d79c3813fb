// run: run {}
// run: run {} --buffer 'points=f32[4]:0' --buffer settings=f32:1
// run: run {} --buffer 'points=f32[6]:1' --buffer 'settings=u32[8]:0'
// run: run {} --buffer points=f64:1,2 --buffer 'settings=u32[8]:0'
// run: run {} --buffer 'settings={"count": 1, "shift": [1, 2]}'
// run: run {} --buffer 'settings={"count": -1}'
// run: run {} --buffer 'points=[[1, -Infinity, 3]]'
// run: run {} --buffer settings=@broken.json
// run: run {} --buffer settings=@absent.npy
// run: run {} --buffer pionts=f32:1
// run: run {} --buffer 'points[1]=f32:1'
// run: run {} --buffer points=f32:1 --buffer 0:0=f32:2
// run: run {} --buffer points=float:1
// run: run {} --buffer points=u8:256
// run: run {} --buffer 'points=f32[4000000000]:0' --buffer 'settings=u32[8]:0'
// run: run {} --buffer 'points=f32[4]:0' --buffer 'settings=u32[8]:0' --print 0:7
// run: run {} --buffer 'points=f32[4]:0' --buffer 'settings=u32[8]:0' --save points=absent/out.bin
// run: run {} --spec size=1
// mask: (No such file|The system cannot).*
struct Settings { count: u32, shift: vec3f }
@group(0) @binding(0) var<storage, read_write> points: array<vec3f>;
@group(0) @binding(1) var<uniform> settings: Settings;

@compute @workgroup_size(1)
fn main() {
    for (var i = 0u; i < settings.count; i++) {
        points[i] += settings.shift;
    }
}
