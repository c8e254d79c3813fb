//! The ways to write and to index descriptors, and robust access.

use ash::vk::{self, DescriptorBindingFlags as Flags, DescriptorType as Kind, Format};

use crate::gpu::{Binding, Gpu, Program, slot};
use crate::scene::flat;
use crate::{Case, make};

pub const CASES: &[Case] = &[
    ("templates_copies_and_pushes", "", templates_copies_and_pushes),
    (
        "dynamic_offsets_and_every_set",
        "max_bound_descriptor_sets max_descriptor_set_uniform_buffers_dynamic max_descriptor_set_storage_buffers_dynamic
        min_uniform_buffer_offset_alignment min_storage_buffer_offset_alignment",
        dynamic_offsets,
    ),
    (
        "descriptor_indexing",
        "descriptor_indexing runtime_descriptor_array descriptor_binding_partially_bound
        descriptor_binding_variable_descriptor_count descriptor_binding_update_unused_while_pending
        shader_uniform_buffer_array_dynamic_indexing shader_uniform_buffer_array_non_uniform_indexing
        shader_storage_buffer_array_dynamic_indexing shader_storage_buffer_array_non_uniform_indexing
        shader_sampled_image_array_dynamic_indexing shader_sampled_image_array_non_uniform_indexing
        shader_storage_image_array_dynamic_indexing shader_storage_image_array_non_uniform_indexing
        shader_uniform_texel_buffer_array_dynamic_indexing shader_uniform_texel_buffer_array_non_uniform_indexing
        shader_storage_texel_buffer_array_dynamic_indexing shader_storage_texel_buffer_array_non_uniform_indexing
        descriptor_binding_uniform_buffer_update_after_bind descriptor_binding_storage_buffer_update_after_bind
        descriptor_binding_sampled_image_update_after_bind descriptor_binding_storage_image_update_after_bind
        descriptor_binding_uniform_texel_buffer_update_after_bind descriptor_binding_storage_texel_buffer_update_after_bind",
        descriptor_indexing,
    ),
    (
        "the_largest_arrays_of_descriptors",
        "max_per_stage_descriptor_samplers max_per_stage_descriptor_uniform_buffers max_per_stage_descriptor_storage_buffers
        max_per_stage_descriptor_sampled_images max_per_stage_descriptor_storage_images max_per_stage_resources
        max_descriptor_set_samplers max_descriptor_set_uniform_buffers max_descriptor_set_storage_buffers
        max_descriptor_set_sampled_images max_descriptor_set_storage_images max_fragment_combined_output_resources",
        largest_arrays,
    ),
    (
        "robust_access_and_null_descriptors",
        "robust_buffer_access robust_buffer_access2 robust_image_access robust_image_access2 null_descriptor",
        robust_access,
    ),
    ("null_descriptors_alone", "null_descriptor", null_descriptors),
    ("immutable_samplers_are_pushed_and_copied", "", immutable_samplers),
];

const COMPUTE: vk::PipelineBindPoint = vk::PipelineBindPoint::COMPUTE;

unsafe fn templates_copies_and_pushes(gpu: &Gpu) {
    let glsl = "layout(binding = 0) buffer Out { uint o; }; layout(binding = 1) buffer In { uint v; } i[2];
        void main() { o = o * 100 + i[0].v * 10 + i[1].v; }";
    let [out, a, b, c] = [0u32, 1, 2, 3].map(|value| gpu.buffer(&[value]));
    let stage = gpu.stage(glsl);
    let bindings = [
        a.storage(),
        Binding::buffers(Kind::STORAGE_BUFFER, &[a.info(); 2]),
    ];
    let program = gpu.program(stage, &bindings);
    let (set_layout, other) = gpu.set(&bindings);
    // The entries take every second description.
    let data = [a, out, a, b, a, c].map(|it| it.info());
    let size = size_of::<vk::DescriptorBufferInfo>();
    let entry = vk::DescriptorUpdateTemplateEntry::default()
        .descriptor_type(Kind::STORAGE_BUFFER)
        .stride(2 * size);
    let entries = [
        entry.descriptor_count(1).offset(size),
        entry.dst_binding(1).descriptor_count(2).offset(3 * size),
    ];
    let info =
        vk::DescriptorUpdateTemplateCreateInfo::default().descriptor_update_entries(&entries);
    let template = |info| {
        make!(
            gpu,
            create_descriptor_update_template,
            destroy_descriptor_update_template,
            info
        )
    };
    gpu.update_descriptor_set_with_template(
        program.set,
        template(info.descriptor_set_layout(set_layout)),
        data.as_ptr().cast(),
    );
    gpu.dispatch(program, [1; 3]);
    // This write runs over the end of the first binding.
    let run_over = Binding::buffers(Kind::STORAGE_BUFFER, &[out.info(), c.info()]);
    gpu.update_descriptor_sets(&[run_over.write(program.set, 0)], &[]);
    let copy = vk::CopyDescriptorSet::default()
        .src_set(other)
        .dst_set(program.set)
        .dst_binding(1)
        .dst_array_element(1);
    gpu.update_descriptor_sets(&[], &[copy.descriptor_count(1)]);
    gpu.dispatch(program, [1; 3]);

    let slots = [
        slot(1, Kind::STORAGE_BUFFER, 2),
        slot(0, Kind::STORAGE_BUFFER, 1),
    ];
    let pushed = vk::DescriptorSetLayoutCreateInfo::default()
        .flags(vk::DescriptorSetLayoutCreateFlags::PUSH_DESCRIPTOR_KHR);
    let layout = gpu.layout(&[gpu.set_layout(pushed.bindings(&slots))]);
    let info = info
        .template_type(vk::DescriptorUpdateTemplateType::PUSH_DESCRIPTORS_KHR)
        .pipeline_bind_point(COMPUTE);
    let push = ash::khr::push_descriptor::Device::new(&gpu.instance, gpu);
    let template = template(info.pipeline_layout(layout));
    gpu.run(|commands| {
        gpu.cmd_bind_pipeline(commands, COMPUTE, gpu.pipeline(stage, layout));
        push.cmd_push_descriptor_set_with_template(
            commands,
            template,
            layout,
            0,
            data.as_ptr().cast(),
        );
        gpu.cmd_dispatch(commands, 1, 1, 1);
        gpu.barrier(commands);
        push.cmd_push_descriptor_set(
            commands,
            COMPUTE,
            layout,
            0,
            &[a.storage().write(Default::default(), 1)],
        );
        gpu.cmd_dispatch(commands, 1, 1, 1);
    });
    assert_eq!(out.get::<u32>(), [23_31_23_13]);
}

unsafe fn dynamic_offsets(gpu: &Gpu) {
    let limits = gpu.limits;
    let numbers = gpu.buffer(&Vec::from_iter(0..4096u32));
    let out = gpu.zeros(8);
    let kinds = [
        (
            Kind::UNIFORM_BUFFER_DYNAMIC,
            limits.max_descriptor_set_uniform_buffers_dynamic,
            limits.min_uniform_buffer_offset_alignment,
        ),
        (
            Kind::STORAGE_BUFFER_DYNAMIC,
            limits.max_descriptor_set_storage_buffers_dynamic,
            limits.min_storage_buffer_offset_alignment,
        ),
    ];
    let mut sets = vec![gpu.set(&[out.storage()]); limits.max_bound_descriptor_sets as usize - 2];
    sets.extend(kinds.map(|(kind, count, step)| {
        gpu.set(&[Binding::buffers(
            kind,
            &vec![numbers.info().offset(step).range(4); count as usize],
        )])
    }));
    let (layouts, sets): (Vec<_>, Vec<_>) = sets.into_iter().unzip();
    let [(_, uniforms, first), (_, storages, second)] = kinds;
    let last = sets.len() - 1;
    let glsl = format!(
        "layout(binding = 0) buffer Out {{ uint o[]; }}; layout(set = {last} - 1, binding = 0) uniform U {{ uint v; }} u[{uniforms}];
        layout(set = {last}, binding = 0) buffer S {{ uint v; }} s[{storages}];
        void main() {{ o[0] = u[{uniforms} - 1].v; o[1] = s[{storages} - 1].v; }}"
    );
    let offsets = Vec::from_iter(
        (0..uniforms)
            .map(|n| n * first as u32)
            .chain((0..storages).map(|n| 2 * n * second as u32)),
    );
    let layout = gpu.layout(&layouts);
    gpu.run(|commands| {
        gpu.cmd_bind_pipeline(commands, COMPUTE, gpu.pipeline(gpu.stage(&glsl), layout));
        gpu.cmd_bind_descriptor_sets(commands, COMPUTE, layout, 1, &sets[1..], &offsets);
        gpu.cmd_bind_descriptor_sets(commands, COMPUTE, layout, 0, &sets[..1], &[]);
        gpu.cmd_dispatch(commands, 1, 1, 1);
    });
    assert_eq!(
        out.get::<u32>(),
        [
            uniforms * first as u32 / 4,
            (2 * storages - 1) * second as u32 / 4
        ]
    );
}

/// A set whose arrays have these lengths, and are written after it is bound. The last has a variable length.
unsafe fn indexed(gpu: &Gpu, glsl: &str, arrays: &[(Kind, u32)]) -> Program {
    let slots = Vec::from_iter(
        (0..)
            .zip(arrays)
            .map(|(n, &(kind, count))| slot(n, kind, count)),
    );
    let mut flags =
        vec![
            Flags::PARTIALLY_BOUND | Flags::UPDATE_AFTER_BIND | Flags::UPDATE_UNUSED_WHILE_PENDING;
            slots.len()
        ];
    flags[slots.len() - 1] |= Flags::VARIABLE_DESCRIPTOR_COUNT;
    let mut flags = vk::DescriptorSetLayoutBindingFlagsCreateInfo::default().binding_flags(&flags);
    let info = vk::DescriptorSetLayoutCreateInfo::default()
        .flags(vk::DescriptorSetLayoutCreateFlags::UPDATE_AFTER_BIND_POOL);
    let info = info.bindings(&slots).push_next(&mut flags);
    let mut support = Default::default();
    gpu.get_descriptor_set_layout_support(&info, &mut support);
    assert_eq!(support.supported, vk::TRUE);
    let layouts = [gpu.set_layout(info)];
    let counts = [arrays[arrays.len() - 1].1];
    let mut counts =
        vk::DescriptorSetVariableDescriptorCountAllocateInfo::default().descriptor_counts(&counts);
    let info = vk::DescriptorSetAllocateInfo::default()
        .descriptor_pool(gpu.pool(&slots))
        .set_layouts(&layouts);
    let set = gpu
        .allocate_descriptor_sets(&info.push_next(&mut counts))
        .unwrap()[0];
    let layout = gpu.layout(&layouts);
    Program {
        pipeline: gpu.pipeline(gpu.stage(glsl), layout),
        point: COMPUTE,
        layout,
        set,
    }
}

unsafe fn descriptor_indexing(gpu: &Gpu) {
    let glsl = "layout(local_size_x = 2) in; layout(binding = 0) buffer Out { uint o[][6]; } outs[];
        layout(binding = 1) uniform U { uint v; } u[]; layout(binding = 2) buffer S { uint v; } s[];
        layout(binding = 3) uniform utexture2D t[]; layout(binding = 4, r32ui) uniform uimage2D i[];
        layout(binding = 5) uniform utextureBuffer tb[]; layout(binding = 6, r32ui) uniform uimageBuffer ib[];
        #define N nonuniformEXT(gl_LocalInvocationIndex + 2)
        void main() {
            outs[2].o[gl_LocalInvocationIndex] = uint[](u[N].v, s[N].v, texelFetch(t[N], ivec2(0), 0).x,
                imageLoad(i[N], ivec2(0)).x, texelFetch(tb[N], 0).x, imageLoad(ib[N], 0).x);
        }";
    let out = gpu.zeros(48);
    let buffers = [5u32, 6].map(|value| gpu.buffer(&[value]));
    let [first, second] =
        [7u32, 8].map(|value| gpu.view(gpu.filled(flat(Format::R32_UINT, [1, 1]), &[value])));
    let other_format = gpu.view(gpu.filled(flat(Format::R8_UINT, [1, 1]), &[9u8]));
    let infos = buffers.map(|it| it.info());
    let texels = buffers.map(|it| gpu.texel_buffer(it, Format::R32_UINT, 0));
    let bindings = [
        out.storage(),
        Binding::buffers(Kind::UNIFORM_BUFFER, &infos),
        Binding::buffers(Kind::STORAGE_BUFFER, &infos),
        Binding::images(
            Kind::SAMPLED_IMAGE,
            &[first, other_format],
            Default::default(),
        ),
        Binding::images(Kind::STORAGE_IMAGE, &[first, second], Default::default()),
        Binding::texels(Kind::UNIFORM_TEXEL_BUFFER, &texels),
        Binding::texels(Kind::STORAGE_TEXEL_BUFFER, &texels),
    ];
    let program = indexed(
        gpu,
        glsl,
        &Vec::from_iter(bindings.iter().map(|it| (it.kind, 9))),
    );
    let commands = gpu.record(None, |commands| {
        program.bind(gpu, commands);
        gpu.cmd_dispatch(commands, 1, 1, 1);
    });
    let writes = (0..)
        .zip(&bindings)
        .map(|(n, it)| it.write(program.set, n).dst_array_element(2));
    gpu.update_descriptor_sets(&Vec::from_iter(writes), &[]);
    gpu.submit(commands);
    assert_eq!(
        out.get::<[u32; 6]>(),
        [[5, 5, 7, 7, 5, 5], [6, 6, 9, 8, 6, 6]]
    );
}

/// Each array is as long as it can be beside the other descriptors that the shader needs.
unsafe fn largest_arrays(gpu: &Gpu) {
    let it = gpu.limits;
    let out = gpu.zeros(4);
    let seven = gpu.buffer(&[7u32]);
    let views = [gpu.view(gpu.filled(flat(Format::R32_UINT, [1, 1]), &[7u32]))];
    let sampler = gpu.sampler(Default::default());
    let count = it.max_per_stage_resources - 1;
    let limits = [
        it.max_per_stage_descriptor_samplers,
        it.max_per_stage_descriptor_uniform_buffers,
        it.max_per_stage_descriptor_storage_buffers,
        it.max_per_stage_descriptor_sampled_images,
        it.max_per_stage_descriptor_storage_images,
        it.max_descriptor_set_samplers,
        it.max_descriptor_set_uniform_buffers,
        it.max_descriptor_set_storage_buffers,
        it.max_descriptor_set_sampled_images,
        it.max_descriptor_set_storage_images,
        it.max_fragment_combined_output_resources,
    ];
    assert_eq!(limits, [count + 1; 11]);
    for (binding, declaration, read) in [
        (seven.storage(), ") buffer S { uint v; }", "a[N].v"),
        (
            Binding::buffers(Kind::UNIFORM_BUFFER, &[seven.info()]),
            ") uniform U { uint v; }",
            "a[N].v",
        ),
        (
            Binding::images(Kind::COMBINED_IMAGE_SAMPLER, &views, sampler),
            ") uniform usampler2D",
            "texture(a[N], vec2(0)).x",
        ),
        (
            Binding::images(Kind::STORAGE_IMAGE, &views, sampler),
            ", r32ui) uniform uimage2D",
            "imageLoad(a[N], ivec2(0)).x",
        ),
    ] {
        let glsl = format!(
            "layout(binding = 0) buffer Out {{ uint o; }}; layout(binding = 1{declaration} a[];
            void main() {{ uint N = {count} - gl_NumWorkGroups.x; o += {read}; }}"
        );
        let program = indexed(
            gpu,
            &glsl,
            &[(Kind::STORAGE_BUFFER, 1), (binding.kind, count)],
        );
        gpu.update_descriptor_sets(
            &[
                out.storage().write(program.set, 0),
                binding.write(program.set, 1).dst_array_element(count - 1),
            ],
            &[],
        );
        gpu.dispatch(program, [1; 3]);
    }
    assert_eq!(out.get::<u32>(), [28]);
}

unsafe fn immutable_samplers(gpu: &Gpu) {
    let glsl =
        "layout(binding = 0) buffer Out { float o; }; layout(binding = 1) uniform sampler2D t;
        void main() { o = o * 10 + textureLod(t, vec2(1.25, 0.5), 0).x; }";
    let out = gpu.zeros(4);
    let view = gpu.view(gpu.filled(flat(Format::R32_SFLOAT, [2, 1]), &[1f32, 2.0]));
    let [repeating, clamping] = [
        vk::SamplerAddressMode::REPEAT,
        vk::SamplerAddressMode::CLAMP_TO_EDGE,
    ]
    .map(|mode| [gpu.sampler(vk::SamplerCreateInfo::default().address_mode_u(mode))]);
    let bindings = [
        out.storage(),
        Binding::images(Kind::COMBINED_IMAGE_SAMPLER, &[view], repeating[0]),
    ];
    let writes = |set| [bindings[0].write(set, 0), bindings[1].write(set, 1)];
    let slots = |samplers| {
        [
            slot(0, Kind::STORAGE_BUFFER, 1),
            slot(1, Kind::COMBINED_IMAGE_SAMPLER, 1).immutable_samplers(samplers),
        ]
    };
    let info = vk::DescriptorSetLayoutCreateInfo::default();
    let push = ash::khr::push_descriptor::Device::new(&gpu.instance, gpu);
    gpu.run(|commands| {
        for samplers in [&repeating, &clamping] {
            let pushed = info.flags(vk::DescriptorSetLayoutCreateFlags::PUSH_DESCRIPTOR_KHR);
            let layout = gpu.layout(&[gpu.set_layout(pushed.bindings(&slots(samplers)))]);
            gpu.cmd_bind_pipeline(commands, COMPUTE, gpu.pipeline(gpu.stage(glsl), layout));
            push.cmd_push_descriptor_set(commands, COMPUTE, layout, 0, &writes(Default::default()));
            gpu.cmd_dispatch(commands, 1, 1, 1);
            gpu.barrier(commands);
        }
    });

    let slots = slots(&clamping);
    let layouts = [gpu.set_layout(info.bindings(&slots))];
    let info = vk::DescriptorSetAllocateInfo::default()
        .descriptor_pool(gpu.pool(&slots))
        .set_layouts(&layouts);
    let source = gpu.allocate_descriptor_sets(&info).unwrap()[0];
    let program = gpu.program(gpu.stage(glsl), &bindings);
    let copy = vk::CopyDescriptorSet::default()
        .src_set(source)
        .src_binding(1)
        .dst_set(program.set)
        .dst_binding(1);
    gpu.update_descriptor_sets(&writes(source), &[copy.descriptor_count(1)]);
    gpu.dispatch(program, [1; 3]);
    assert_eq!(out.get::<f32>(), [122.0]);
}

unsafe fn null_descriptors(gpu: &Gpu) {
    let glsl = "layout(binding = 1) buffer S { float v[]; }; layout(binding = 2) uniform sampler2DArray t;
        layout(binding = 3) uniform texture2DMS m; layout(binding = 4) uniform textureBuffer b;
        void main() {
            v[1] = 5; o[0] = v[1]; o[1] = textureLod(t, vec3(0), 1).x; o[2] = texelFetch(t, ivec3(0), 0).x;
            o[3] = texelFetch(b, 0).x; o[4] = textureSize(b); o[5] = textureQueryLevels(t); o[6] = textureSamples(m);
            for (int n = 0; n < 6; n++) o[7 + n] = textureSize(t, n / 3)[n % 3];
        }";
    let null = [vk::ImageView::null()];
    let sampler = gpu.sampler(Default::default());
    let bindings = [
        Binding::buffers(
            Kind::STORAGE_BUFFER,
            &[vk::DescriptorBufferInfo::default().range(vk::WHOLE_SIZE)],
        ),
        Binding::images(Kind::COMBINED_IMAGE_SAMPLER, &null, sampler),
        Binding::images(Kind::SAMPLED_IMAGE, &null, sampler),
        Binding::texels(Kind::UNIFORM_TEXEL_BUFFER, &[vk::BufferView::null()]),
    ];
    assert_eq!(gpu.compute::<f32>(glsl, &bindings, 13), [0.0; 13]);
}

unsafe fn robust_access(gpu: &Gpu) {
    let numbers = gpu.buffer(&[1u32, 2, 3, 4]);
    let image = gpu.filled(flat(Format::R32_UINT, [2, 2]), &[1u32, 2, 3, 4]);
    let glsl = "layout(binding = 1) buffer S { uint v[]; } s[2]; layout(binding = 2, r32ui) uniform uimage2D i[2];
        void main() {
            o[0] = s[0].v[1]; o[1] = s[0].v[2]; s[0].v[3] = 9; o[2] = s[1].v[0]; o[3] = s[1].v.length();
            o[4] = imageLoad(i[0], ivec2(2, 0)).x; imageStore(i[0], ivec2(-1, 1), uvec4(9)); o[5] = imageLoad(i[1], ivec2(0)).x;
        }";
    let bindings = [
        Binding::buffers(
            Kind::STORAGE_BUFFER,
            &[
                numbers.info().range(8),
                numbers.info().buffer(vk::Buffer::null()),
            ],
        ),
        Binding::images(
            Kind::STORAGE_IMAGE,
            &[gpu.view(image), vk::ImageView::null()],
            Default::default(),
        ),
    ];
    assert_eq!(gpu.compute::<u32>(glsl, &bindings, 6), [2, 0, 0, 0, 0, 0]);
    assert_eq!(
        [numbers.get::<u32>().to_vec(), gpu.read(image)],
        [[1, 2, 3, 4]; 2]
    );
}
