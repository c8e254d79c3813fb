//! Moves particles under gravity and draws them as textured, blended, depth-tested sprites, for as many frames as its
//! argument says. Prints the particles, and then the mean colour of each block of the last picture.

use std::error::Error;

use wgpu::util::DeviceExt;
use wgpu::{BindingResource, BufferUsages, TextureFormat, TextureUsages};

const PARTICLES: u32 = 2048;
const SIDE: u32 = 512;
const SPRITE: u32 = 32;
const BLOCK: usize = 16;

/// A sunflower's spiral, turning.
fn particle(index: u32) -> [f32; 4] {
    let radius = 0.9 * (index as f32 / PARTICLES as f32).sqrt();
    let (sine, cosine) = (index as f32 * 2.4).sin_cos();
    [cosine, sine, -sine, cosine].map(|component| component * radius)
}

fn main() -> Result<(), Box<dyn Error>> {
    let frames: usize = std::env::args()
        .nth(1)
        .ok_or("usage: wgpu-particles FRAMES")?
        .parse()?;
    let flags = wgpu::InstanceFlags::DEBUG.with_env();
    let instance = wgpu::Instance::new(&wgpu::InstanceDescriptor {
        flags,
        ..Default::default()
    });
    let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
    let module = &device.create_shader_module(wgpu::include_wgsl!("particles.wgsl"));

    let start = Vec::from_iter((0..PARTICLES).map(particle));
    let usage = BufferUsages::STORAGE | BufferUsages::VERTEX | BufferUsages::COPY_SRC;
    let info = wgpu::util::BufferInitDescriptor {
        label: Some("particles"),
        contents: bytemuck::cast_slice(&start),
        usage,
    };
    let particles = [(); 2].map(|()| device.create_buffer_init(&info));
    let texture = |label, side, format, usage| {
        device.create_texture(&wgpu::TextureDescriptor {
            label: Some(label),
            size: wgpu::Extent3d {
                width: side,
                height: side,
                depth_or_array_layers: 1,
            },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format,
            usage,
            view_formats: &[],
        })
    };
    let sprite = texture(
        "sprite",
        SPRITE,
        TextureFormat::Rgba8Unorm,
        TextureUsages::STORAGE_BINDING | TextureUsages::TEXTURE_BINDING,
    );
    let picture = texture(
        "picture",
        SIDE,
        TextureFormat::Rgba8Unorm,
        TextureUsages::RENDER_ATTACHMENT | TextureUsages::COPY_SRC,
    );
    let depth = texture(
        "depth",
        SIDE,
        TextureFormat::Depth32Float,
        TextureUsages::RENDER_ATTACHMENT,
    );
    let [sprite_view, picture_view, depth_view] =
        [&sprite, &picture, &depth].map(|texture| texture.create_view(&Default::default()));
    let linear = wgpu::FilterMode::Linear;
    let sampler = device.create_sampler(&wgpu::SamplerDescriptor {
        mag_filter: linear,
        min_filter: linear,
        ..Default::default()
    });

    let [attract, paint] = ["attract", "paint"].map(|entry| {
        device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some(entry),
            layout: None,
            module,
            entry_point: Some(entry),
            compilation_options: Default::default(),
            cache: None,
        })
    });
    let sprites = device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: Some("sprites"),
        layout: None,
        vertex: wgpu::VertexState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            buffers: &[wgpu::VertexBufferLayout {
                array_stride: 16,
                step_mode: wgpu::VertexStepMode::Instance,
                attributes: &wgpu::vertex_attr_array![0 => Float32x4],
            }],
        },
        primitive: wgpu::PrimitiveState {
            topology: wgpu::PrimitiveTopology::TriangleStrip,
            ..Default::default()
        },
        depth_stencil: Some(wgpu::DepthStencilState {
            format: depth.format(),
            depth_write_enabled: true,
            depth_compare: wgpu::CompareFunction::Less,
            stencil: Default::default(),
            bias: Default::default(),
        }),
        multisample: Default::default(),
        fragment: Some(wgpu::FragmentState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            targets: &[Some(wgpu::ColorTargetState {
                blend: Some(wgpu::BlendState::ALPHA_BLENDING),
                ..picture.format().into()
            })],
        }),
        multiview: None,
        cache: None,
    });
    let group = |layout: wgpu::BindGroupLayout, first: u32, resources: Vec<BindingResource<'_>>| {
        let entries = Vec::from_iter(
            (first..)
                .zip(resources)
                .map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource }),
        );
        device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &layout,
            entries: &entries,
        })
    };
    let steps = [[0, 1], [1, 0]].map(|order| {
        group(
            attract.get_bind_group_layout(0),
            0,
            order.map(|n| particles[n].as_entire_binding()).into(),
        )
    });
    let painted = group(
        paint.get_bind_group_layout(0),
        2,
        vec![BindingResource::TextureView(&sprite_view)],
    );
    let sampled = vec![
        BindingResource::TextureView(&sprite_view),
        BindingResource::Sampler(&sampler),
    ];
    let sampled = group(sprites.get_bind_group_layout(0), 3, sampled);

    for frame in 0..frames {
        let mut encoder = device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&paint);
        pass.set_bind_group(0, &painted, &[]);
        pass.dispatch_workgroups(SPRITE / 8, SPRITE / 8, 1);
        pass.set_pipeline(&attract);
        pass.set_bind_group(0, &steps[frame % 2], &[]);
        pass.dispatch_workgroups(PARTICLES / 64, 1, 1);
        drop(pass);
        let ops = wgpu::Operations {
            load: wgpu::LoadOp::Clear(wgpu::Color::BLACK),
            store: wgpu::StoreOp::Store,
        };
        let depth_ops = Some(wgpu::Operations {
            load: wgpu::LoadOp::Clear(1.0),
            store: wgpu::StoreOp::Discard,
        });
        let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &[Some(wgpu::RenderPassColorAttachment {
                view: &picture_view,
                depth_slice: None,
                resolve_target: None,
                ops,
            })],
            depth_stencil_attachment: Some(wgpu::RenderPassDepthStencilAttachment {
                view: &depth_view,
                depth_ops,
                stencil_ops: None,
            }),
            ..Default::default()
        });
        pass.set_pipeline(&sprites);
        pass.set_bind_group(0, &sampled, &[]);
        pass.set_vertex_buffer(0, particles[1 - frame % 2].slice(..));
        pass.draw(0..4, 0..PARTICLES);
        drop(pass);
        queue.submit([encoder.finish()]);
    }

    let pixel_bytes = u64::from(4 * SIDE * SIDE);
    let usage = BufferUsages::MAP_READ | BufferUsages::COPY_DST;
    let size = pixel_bytes + particles[0].size();
    let results = device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size,
        usage,
        mapped_at_creation: false,
    });
    let mut encoder = device.create_command_encoder(&Default::default());
    let layout = wgpu::TexelCopyBufferLayout {
        bytes_per_row: Some(4 * SIDE),
        ..Default::default()
    };
    encoder.copy_texture_to_buffer(
        picture.as_image_copy(),
        wgpu::TexelCopyBufferInfo {
            buffer: &results,
            layout,
        },
        picture.size(),
    );
    encoder.copy_buffer_to_buffer(
        &particles[frames % 2],
        0,
        &results,
        pixel_bytes,
        particles[0].size(),
    );
    queue.submit([encoder.finish()]);
    results.map_async(wgpu::MapMode::Read, .., |mapped| {
        mapped.expect("the results can be read")
    });
    device.poll(wgpu::PollType::wait_indefinitely())?;

    let bytes = results.get_mapped_range(..);
    let (pixels, moved) = bytes.split_at(pixel_bytes as usize);
    let side = SIDE as usize;
    let blocks = SIDE as usize / BLOCK;
    let mut means = vec![0.0; 4 * blocks * blocks];
    for (at, &byte) in pixels.iter().enumerate() {
        let x = at / 4 % side;
        let y = at / 4 / side;
        means[4 * (y / BLOCK * blocks + x / BLOCK) + at % 4] +=
            f32::from(byte) / (255 * BLOCK * BLOCK) as f32;
    }
    for numbers in [bytemuck::cast_slice(moved), &means[..]] {
        println!(
            "{}",
            Vec::from_iter(numbers.iter().map(f32::to_string)).join(" ")
        );
    }
    Ok(())
}
