//! The ways to write and to index descriptors, and robust access.

use ash::khr::push_descriptor;
use ash::vk::{self, DescriptorBindingFlags as BindingFlags, DescriptorType, Format};

use crate::case::Case;
use crate::gpu::{Binding, Buffer, Gpu, Program, image_2d, layout_binding, make};

pub const CASES: &[Case] = &[
    Case::new("templates_and_copies", templates_and_copies),
    Case::new("pushed_descriptors", pushed_descriptors),
    Case::new("dynamic_offsets_and_every_set", dynamic_offsets).with_limits(
        "max_bound_descriptor_sets max_descriptor_set_uniform_buffers_dynamic
        max_descriptor_set_storage_buffers_dynamic min_uniform_buffer_offset_alignment
        min_storage_buffer_offset_alignment",
    ),
    Case::new("descriptor_indexing", descriptor_indexing).with_features(
        "descriptor_indexing runtime_descriptor_array descriptor_binding_partially_bound
        descriptor_binding_variable_descriptor_count descriptor_binding_update_unused_while_pending
        shader_uniform_buffer_array_non_uniform_indexing
        shader_storage_buffer_array_non_uniform_indexing
        shader_sampled_image_array_non_uniform_indexing
        shader_storage_image_array_non_uniform_indexing
        shader_uniform_texel_buffer_array_non_uniform_indexing
        shader_storage_texel_buffer_array_non_uniform_indexing
        shader_uniform_buffer_array_dynamic_indexing shader_storage_buffer_array_dynamic_indexing
        shader_sampled_image_array_dynamic_indexing shader_storage_image_array_dynamic_indexing
        shader_uniform_texel_buffer_array_dynamic_indexing
        shader_storage_texel_buffer_array_dynamic_indexing
        descriptor_binding_uniform_buffer_update_after_bind
        descriptor_binding_storage_buffer_update_after_bind
        descriptor_binding_sampled_image_update_after_bind
        descriptor_binding_storage_image_update_after_bind
        descriptor_binding_uniform_texel_buffer_update_after_bind
        descriptor_binding_storage_texel_buffer_update_after_bind",
    ),
    Case::new("the_largest_arrays_of_descriptors", largest_arrays).with_limits(
        "max_per_stage_descriptor_samplers max_per_stage_descriptor_uniform_buffers
        max_per_stage_descriptor_storage_buffers max_per_stage_descriptor_sampled_images
        max_per_stage_descriptor_storage_images max_per_stage_resources max_descriptor_set_samplers
        max_descriptor_set_uniform_buffers max_descriptor_set_storage_buffers
        max_descriptor_set_sampled_images max_descriptor_set_storage_images
        max_fragment_combined_output_resources",
    ),
    Case::new("robust_buffers", robust_buffers)
        .with_features("robust_buffer_access robust_buffer_access2"),
    Case::new("robust_images", robust_images).with_features("robust_image_access"),
    Case::new("robust_images2", robust_images).with_features("robust_image_access2"),
    Case::new("null_descriptors", null_descriptors).with_features("null_descriptor"),
    Case::new(
        "immutable_samplers_are_pushed_and_copied",
        immutable_samplers,
    ),
];

const COMPUTE: vk::PipelineBindPoint = vk::PipelineBindPoint::COMPUTE;

/// Appends the digits of its two inputs to its output.
const APPEND_DIGITS: &str = "layout(binding = 0) buffer Out { uint o; };
    layout(binding = 1) buffer In { uint v; } i[2];
    void main() { o = o * 100 + i[0].v * 10 + i[1].v; }";

fn storage_buffers(buffers: &[Buffer]) -> Binding {
    let infos: Vec<_> = buffers.iter().map(|buffer| buffer.info()).collect();
    Binding::buffers(DescriptorType::STORAGE_BUFFER, &infos)
}

/// A template for `APPEND_DIGITS`, which takes every second of six descriptions.
unsafe fn template(
    gpu: &Gpu,
    info: vk::DescriptorUpdateTemplateCreateInfo<'_>,
) -> vk::DescriptorUpdateTemplate {
    let size = size_of::<vk::DescriptorBufferInfo>();
    let entry = vk::DescriptorUpdateTemplateEntry::default()
        .descriptor_type(DescriptorType::STORAGE_BUFFER)
        .stride(2 * size);
    let entries = [
        entry.descriptor_count(1).offset(size),
        entry.dst_binding(1).descriptor_count(2).offset(3 * size),
    ];
    let info = info.descriptor_update_entries(&entries);
    make!(
        gpu,
        create_descriptor_update_template,
        destroy_descriptor_update_template,
        info
    )
}

unsafe fn push_layout(
    gpu: &Gpu,
    bindings: &[vk::DescriptorSetLayoutBinding<'_>],
) -> vk::PipelineLayout {
    let info = vk::DescriptorSetLayoutCreateInfo::default()
        .flags(vk::DescriptorSetLayoutCreateFlags::PUSH_DESCRIPTOR_KHR)
        .bindings(bindings);
    gpu.layout(&[gpu.set_layout(info)])
}

unsafe fn templates_and_copies(gpu: &Gpu) {
    let [out, one, two, three] = [0u32, 1, 2, 3].map(|value| gpu.buffer(&[value]));
    let ones = [one.storage(), storage_buffers(&[one; 2])];
    let program = gpu.program(gpu.stage(APPEND_DIGITS), &ones);
    let (set_layout, set_of_ones) = gpu.set(&ones);

    let info = vk::DescriptorUpdateTemplateCreateInfo::default().descriptor_set_layout(set_layout);
    let data = [one, out, one, two, one, three].map(Buffer::info);
    gpu.update_descriptor_set_with_template(program.set, template(gpu, info), data.as_ptr().cast());
    gpu.dispatch(program, [1; 3]);

    // This write runs over the end of the first binding, into the second.
    let run_over = storage_buffers(&[out, three]);
    let copy = vk::CopyDescriptorSet::default()
        .src_set(set_of_ones)
        .dst_set(program.set)
        .dst_binding(1)
        .dst_array_element(1)
        .descriptor_count(1);
    gpu.update_descriptor_sets(&[run_over.write(program.set, 0)], &[copy]);
    gpu.dispatch(program, [1; 3]);
    assert_eq!(out.get::<u32>(), [23_31]);
}

/// The second push keeps what it does not replace, and does not change the first dispatch.
unsafe fn pushed_descriptors(gpu: &Gpu) {
    let [out, one, two, three] = [0u32, 1, 2, 3].map(|value| gpu.buffer(&[value]));
    let bindings = [
        layout_binding(1, DescriptorType::STORAGE_BUFFER, 2),
        layout_binding(0, DescriptorType::STORAGE_BUFFER, 1),
    ];
    let layout = push_layout(gpu, &bindings);
    let pipeline = gpu.pipeline(gpu.stage(APPEND_DIGITS), layout);
    let info = vk::DescriptorUpdateTemplateCreateInfo::default()
        .template_type(vk::DescriptorUpdateTemplateType::PUSH_DESCRIPTORS_KHR)
        .pipeline_bind_point(COMPUTE)
        .pipeline_layout(layout);
    let template = template(gpu, info);
    let data = [one, out, one, two, one, three].map(Buffer::info);
    let first_input = one.storage();
    let writes = [first_input.write(vk::DescriptorSet::null(), 1)];
    let push = push_descriptor::Device::new(&gpu.instance, gpu);
    gpu.run(|commands| {
        gpu.cmd_bind_pipeline(commands, COMPUTE, pipeline);
        push.cmd_push_descriptor_set_with_template(
            commands,
            template,
            layout,
            0,
            data.as_ptr().cast(),
        );
        gpu.cmd_dispatch(commands, 1, 1, 1);
        gpu.barrier(commands);
        push.cmd_push_descriptor_set(commands, COMPUTE, layout, 0, &writes);
        gpu.cmd_dispatch(commands, 1, 1, 1);
    });
    assert_eq!(out.get::<u32>(), [23_13]);
}

/// The last two sets have all the dynamic buffers that there can be. Each word of the buffer holds
/// its own index, so the shader's results show the offsets of the last descriptors.
unsafe fn dynamic_offsets(gpu: &Gpu) {
    let uniforms = gpu.limits.max_descriptor_set_uniform_buffers_dynamic;
    let storages = gpu.limits.max_descriptor_set_storage_buffers_dynamic;
    let uniform_step = gpu.limits.min_uniform_buffer_offset_alignment as u32;
    let storage_step = gpu.limits.min_storage_buffer_offset_alignment as u32;
    let last_set = gpu.limits.max_bound_descriptor_sets - 1;
    let numbers = gpu.buffer(&(0..4096).collect::<Vec<u32>>());
    let dynamic_set = |ty, count: u32, offset: u32| {
        let word = numbers.info().offset(offset.into()).range(4);
        gpu.set(&[Binding::buffers(ty, &vec![word; count as usize])])
    };
    let out = gpu.zeros(8);
    let mut sets = vec![gpu.set(&[out.storage()]); last_set as usize - 1];
    sets.push(dynamic_set(
        DescriptorType::UNIFORM_BUFFER_DYNAMIC,
        uniforms,
        uniform_step,
    ));
    sets.push(dynamic_set(
        DescriptorType::STORAGE_BUFFER_DYNAMIC,
        storages,
        storage_step,
    ));
    let (layouts, sets): (Vec<_>, Vec<_>) = sets.into_iter().unzip();
    let mut offsets: Vec<u32> = (0..uniforms).map(|index| index * uniform_step).collect();
    offsets.extend((0..storages).map(|index| 2 * index * storage_step));

    let glsl = format!(
        "layout(binding = 0) buffer Out {{ uint o[]; }};
        layout(set = {last_set} - 1, binding = 0) uniform U {{ uint v; }} u[{uniforms}];
        layout(set = {last_set}, binding = 0) buffer S {{ uint v; }} s[{storages}];
        void main() {{ o[0] = u[{uniforms} - 1].v; o[1] = s[{storages} - 1].v; }}"
    );
    let layout = gpu.layout(&layouts);
    gpu.run(|commands| {
        gpu.cmd_bind_pipeline(commands, COMPUTE, gpu.pipeline(gpu.stage(&glsl), layout));
        gpu.cmd_bind_descriptor_sets(commands, COMPUTE, layout, 1, &sets[1..], &offsets);
        gpu.cmd_bind_descriptor_sets(commands, COMPUTE, layout, 0, &sets[..1], &[]);
        gpu.cmd_dispatch(commands, 1, 1, 1);
    });
    let last_offsets = [uniforms * uniform_step, (2 * storages - 1) * storage_step];
    assert_eq!(out.get::<u32>(), last_offsets.map(|offset| offset / 4));
}

/// A program whose arrays may be written in part, and after they are bound. The last has a variable
/// length.
unsafe fn bindless_program(
    gpu: &Gpu,
    glsl: &str,
    arrays: &[vk::DescriptorSetLayoutBinding<'_>],
) -> Program {
    let last = arrays.len() - 1;
    let common = BindingFlags::PARTIALLY_BOUND
        | BindingFlags::UPDATE_AFTER_BIND
        | BindingFlags::UPDATE_UNUSED_WHILE_PENDING;
    let mut flags = vec![common; arrays.len()];
    flags[last] |= BindingFlags::VARIABLE_DESCRIPTOR_COUNT;
    let mut flags = vk::DescriptorSetLayoutBindingFlagsCreateInfo::default().binding_flags(&flags);
    let info = vk::DescriptorSetLayoutCreateInfo::default()
        .flags(vk::DescriptorSetLayoutCreateFlags::UPDATE_AFTER_BIND_POOL)
        .bindings(arrays)
        .push_next(&mut flags);
    let mut support = Default::default();
    gpu.get_descriptor_set_layout_support(&info, &mut support);
    assert_eq!(support.supported, vk::TRUE);

    let layouts = [gpu.set_layout(info)];
    let counts = [arrays[last].descriptor_count];
    let mut counts =
        vk::DescriptorSetVariableDescriptorCountAllocateInfo::default().descriptor_counts(&counts);
    let info = vk::DescriptorSetAllocateInfo::default()
        .descriptor_pool(gpu.pool(arrays))
        .set_layouts(&layouts)
        .push_next(&mut counts);
    let layout = gpu.layout(&layouts);
    Program {
        pipeline: gpu.pipeline(gpu.stage(glsl), layout),
        point: COMPUTE,
        layout,
        set: gpu.allocate_descriptor_sets(&info).unwrap()[0],
    }
}

/// Reads elements 2 and 3 of an array of each type: by an index that differs between invocations,
/// and by one that is only unknown to the compiler.
unsafe fn descriptor_indexing(gpu: &Gpu) {
    // glslang does not declare the capabilities for dynamic indexing that Vulkan 1.0 has.
    let glsl = "#extension GL_EXT_spirv_intrinsics : require
        spirv_instruction(capabilities = [28, 29, 30, 31], id = 83) uint dynamic(uint index);
        layout(local_size_x = 2) in;
        layout(binding = 0) buffer Out { uint o[][6]; } outs[];
        layout(binding = 1) uniform U { uint v; } u[];
        layout(binding = 2) buffer S { uint v; } s[];
        layout(binding = 3) uniform utexture2D t[];
        layout(binding = 4, r32ui) uniform uimage2D i[];
        layout(binding = 5) uniform utextureBuffer tb[];
        layout(binding = 6, r32ui) uniform uimageBuffer ib[];
        #define READ(N) uint[](u[N].v, s[N].v, texelFetch(t[N], ivec2(0), 0).x, \\
            imageLoad(i[N], ivec2(0)).x, texelFetch(tb[N], 0).x, imageLoad(ib[N], 0).x)
        void main() {
            uint index = gl_LocalInvocationIndex, three = dynamic(gl_NumWorkGroups.x + 2);
            outs[2].o[index] = READ(nonuniformEXT(index + 2));
            if (index == 0) outs[2].o[2] = READ(three);
        }";
    let out = gpu.zeros(72);
    let buffers = [5u32, 6].map(|value| gpu.buffer(&[value]));
    let infos = buffers.map(Buffer::info);
    let texels = buffers.map(|buffer| gpu.texel_buffer(buffer, Format::R32_UINT, 0));
    let [seven, eight] =
        [7u32, 8].map(|value| gpu.view(gpu.filled(image_2d(Format::R32_UINT, [1, 1]), &[value])));
    let other_format = gpu.view(gpu.filled(image_2d(Format::R8_UINT, [1, 1]), &[9u8]));
    let bindings = [
        out.storage(),
        Binding::buffers(DescriptorType::UNIFORM_BUFFER, &infos),
        Binding::buffers(DescriptorType::STORAGE_BUFFER, &infos),
        Binding::images(DescriptorType::SAMPLED_IMAGE, &[seven, other_format]),
        Binding::images(DescriptorType::STORAGE_IMAGE, &[seven, eight]),
        Binding::texels(DescriptorType::UNIFORM_TEXEL_BUFFER, &texels),
        Binding::texels(DescriptorType::STORAGE_TEXEL_BUFFER, &texels),
    ];
    let numbered = (0..).zip(&bindings);
    let arrays: Vec<_> = numbered
        .clone()
        .map(|(number, binding)| layout_binding(number, binding.ty, 9))
        .collect();
    let program = bindless_program(gpu, glsl, &arrays);
    let commands = gpu.record(|commands| {
        program.bind(gpu, commands);
        gpu.cmd_dispatch(commands, 1, 1, 1);
    });
    for (number, binding) in numbered {
        let write = binding.write(program.set, number).dst_array_element(2);
        gpu.update_descriptor_sets(&[write], &[]);
    }
    gpu.submit(commands);
    let [second, third] = [[5, 5, 7, 7, 5, 5], [6, 6, 9, 8, 6, 6]];
    assert_eq!(out.get::<[u32; 6]>(), [second, third, third]);
}

/// Each array is as long as it can be beside the output, and the shader reads its last element.
unsafe fn largest_arrays(gpu: &Gpu) {
    let limits = gpu.limits;
    let by_type = [
        limits.max_per_stage_descriptor_samplers,
        limits.max_per_stage_descriptor_uniform_buffers,
        limits.max_per_stage_descriptor_storage_buffers,
        limits.max_per_stage_descriptor_sampled_images,
        limits.max_per_stage_descriptor_storage_images,
        limits.max_descriptor_set_samplers,
        limits.max_descriptor_set_uniform_buffers,
        limits.max_descriptor_set_storage_buffers,
        limits.max_descriptor_set_sampled_images,
        limits.max_descriptor_set_storage_images,
        limits.max_fragment_combined_output_resources,
    ];
    assert_eq!(by_type, [limits.max_per_stage_resources; 11]);

    let count = limits.max_per_stage_resources - 1;
    let read_last = |binding: Binding, declaration: &str, read: &str| {
        let glsl = format!(
            "layout(binding = 0) buffer Out {{ uint o; }}; layout(binding = 1) {declaration} a[];
            void main() {{ uint last = {count} - gl_NumWorkGroups.x; o = {read}; }}"
        );
        let out = gpu.zeros(4);
        let output = out.storage();
        let arrays = [
            layout_binding(0, output.ty, 1),
            layout_binding(1, binding.ty, count),
        ];
        let program = bindless_program(gpu, &glsl, &arrays);
        let last = binding.write(program.set, 1).dst_array_element(count - 1);
        gpu.update_descriptor_sets(&[output.write(program.set, 0), last], &[]);
        gpu.dispatch(program, [1; 3]);
        assert_eq!(out.get::<u32>(), [7], "{declaration}");
    };
    let seven = gpu.buffer(&[7u32]);
    let views = [gpu.view(gpu.filled(image_2d(Format::R32_UINT, [1, 1]), &[7u32]))];
    let sampled = Binding::combined(&views, gpu.sampler(Default::default()));
    let stored = Binding::images(DescriptorType::STORAGE_IMAGE, &views);
    read_last(seven.storage(), "buffer S { uint v; }", "a[last].v");
    read_last(seven.uniform(), "uniform U { uint v; }", "a[last].v");
    read_last(sampled, "uniform usampler2D", "texture(a[last], vec2(0)).x");
    read_last(
        stored,
        "layout(r32ui) uniform uimage2D",
        "imageLoad(a[last], ivec2(0)).x",
    );
}

/// A read beyond the end gives the digit 1 if the sampler repeats, and 2 if it clamps. Each write
/// names the repeating sampler, which an immutable one overrides.
unsafe fn immutable_samplers(gpu: &Gpu) {
    let glsl = "layout(binding = 0) buffer Out { float o; };
        layout(binding = 1) uniform sampler2D t;
        void main() { o = o * 10 + textureLod(t, vec2(1.25, 0.5), 0).x; }";
    let out = gpu.zeros(4);
    let view = gpu.view(gpu.filled(image_2d(Format::R32_SFLOAT, [2, 1]), &[1f32, 2.0]));
    let sampler = |mode| [gpu.sampler(vk::SamplerCreateInfo::default().address_mode_u(mode))];
    let repeating = sampler(vk::SamplerAddressMode::REPEAT);
    let clamping = sampler(vk::SamplerAddressMode::CLAMP_TO_EDGE);
    let bindings = [out.storage(), Binding::combined(&[view], repeating[0])];
    let writes = |set| [bindings[0].write(set, 0), bindings[1].write(set, 1)];
    let layout_with = |samplers| {
        let image = layout_binding(1, bindings[1].ty, 1).immutable_samplers(samplers);
        [layout_binding(0, bindings[0].ty, 1), image]
    };

    let push = push_descriptor::Device::new(&gpu.instance, gpu);
    gpu.run(|commands| {
        for samplers in [&repeating, &clamping] {
            let layout = push_layout(gpu, &layout_with(samplers));
            gpu.cmd_bind_pipeline(commands, COMPUTE, gpu.pipeline(gpu.stage(glsl), layout));
            push.cmd_push_descriptor_set(commands, COMPUTE, layout, 0, &writes(Default::default()));
            gpu.cmd_dispatch(commands, 1, 1, 1);
            gpu.barrier(commands);
        }
    });

    // A copy takes the source's immutable sampler along.
    let (_, source) = gpu.empty_set(&layout_with(&clamping));
    let program = gpu.program(gpu.stage(glsl), &bindings);
    let copy = vk::CopyDescriptorSet::default()
        .src_set(source)
        .src_binding(1)
        .dst_set(program.set)
        .dst_binding(1)
        .descriptor_count(1);
    gpu.update_descriptor_sets(&writes(source), &[copy]);
    gpu.dispatch(program, [1; 3]);
    assert_eq!(out.get::<f32>(), [122.0]);
}

unsafe fn null_descriptors(gpu: &Gpu) {
    let glsl = "layout(binding = 1) buffer S { float v[]; };
        layout(binding = 2) uniform sampler2DArray t;
        layout(binding = 3) uniform texture2DMS m;
        layout(binding = 4) uniform textureBuffer b;
        layout(binding = 5, r32ui) uniform uimage2D i;
        void main() {
            v[1] = 5; o[0] = v[1]; o[1] = v.length();
            o[2] = textureLod(t, vec3(0), 1).x; o[3] = texelFetch(t, ivec3(0), 0).x;
            o[4] = texelFetch(b, 0).x; o[5] = textureSize(b);
            o[6] = textureQueryLevels(t); o[7] = textureSamples(m); o[8] = imageLoad(i, ivec2(0)).x;
            for (int n = 0; n < 6; n++) o[9 + n] = textureSize(t, n / 3)[n % 3];
        }";
    let buffer = [vk::DescriptorBufferInfo::default().range(vk::WHOLE_SIZE)];
    let view = [vk::ImageView::null()];
    let bindings = [
        Binding::buffers(DescriptorType::STORAGE_BUFFER, &buffer),
        Binding::combined(&view, gpu.sampler(Default::default())),
        Binding::images(DescriptorType::SAMPLED_IMAGE, &view),
        Binding::texels(
            DescriptorType::UNIFORM_TEXEL_BUFFER,
            &[vk::BufferView::null()],
        ),
        Binding::images(DescriptorType::STORAGE_IMAGE, &view),
    ];
    assert_eq!(gpu.compute::<f32>(glsl, &bindings, 15), [0.0; 15]);
}

unsafe fn robust_buffers(gpu: &Gpu) {
    let numbers = gpu.buffer(&[1u32, 2, 3, 4]);
    let first_half = Binding::buffers(DescriptorType::STORAGE_BUFFER, &[numbers.info().range(8)]);
    let glsl = "layout(binding = 1) buffer S { uint v[]; };
        void main() { o[0] = v[1]; o[1] = v[2]; v[3] = 9; }";
    assert_eq!(gpu.compute::<u32>(glsl, &[first_half], 2), [2, 0]);
    assert_eq!(numbers.get::<u32>(), [1, 2, 3, 4]);
}

unsafe fn robust_images(gpu: &Gpu) {
    let image = gpu.filled(image_2d(Format::R32_UINT, [2, 2]), &[1u32, 2, 3, 4]);
    let binding = Binding::images(DescriptorType::STORAGE_IMAGE, &[gpu.view(image)]);
    let glsl = "layout(binding = 1, r32ui) uniform uimage2D i;
        void main() { o[0] = imageLoad(i, ivec2(2, 0)).x; imageStore(i, ivec2(-1, 1), uvec4(9)); }";
    assert_eq!(gpu.compute::<u32>(glsl, &[binding], 1), [0]);
    assert_eq!(gpu.read::<u32>(image), [1, 2, 3, 4]);
}
