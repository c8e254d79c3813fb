//! The features of compute shaders.

use ash::vk::{self, DescriptorType as Kind};

use crate::gpu::{Binding, Gpu};
use crate::{Case, make};

pub const CASES: &[Case] = &[
    (
        "narrow_types",
        "storage_buffer16_bit_access uniform_and_storage_buffer16_bit_access storage_push_constant16 shader_int16 shader_int8
        storage_buffer8_bit_access uniform_and_storage_buffer8_bit_access storage_push_constant8 shader_float16
        scalar_block_layout uniform_buffer_standard_layout max_push_constants_size",
        narrow_types,
    ),
    (
        "wide_types_and_atomics",
        "shader_int64 shader_float64 shader_buffer_int64_atomics shader_shared_int64_atomics shader_buffer_float32_atomics
        shader_buffer_float32_atomic_add shader_buffer_float64_atomics shader_buffer_float64_atomic_add
        shader_shared_float32_atomics shader_shared_float32_atomic_add shader_shared_float64_atomics
        shader_shared_float64_atomic_add",
        wide_types_and_atomics,
    ),
    ("device_addresses", "buffer_device_address", device_addresses),
    (
        "memory_model",
        "vulkan_memory_model vulkan_memory_model_device_scope vulkan_memory_model_availability_visibility_chains",
        memory_model,
    ),
    (
        "subgroups_of_each_size",
        "subgroup_size_control compute_full_subgroups shader_subgroup_extended_types subgroup_broadcast_dynamic_id
        shader_subgroup_rotate shader_subgroup_rotate_clustered shader_maximal_reconvergence
        shader_subgroup_uniform_control_flow",
        subgroups_of_each_size,
    ),
    ("integer_dot_products", "shader_integer_dot_product", integer_dot_products),
    (
        "workgroup_memory",
        "shader_zero_initialize_workgroup_memory workgroup_memory_explicit_layout workgroup_memory_explicit_layout8_bit_access
        workgroup_memory_explicit_layout16_bit_access workgroup_memory_explicit_layout_scalar_block_layout",
        workgroup_memory,
    ),
    ("variable_pointers", "variable_pointers variable_pointers_storage_buffer maintenance4", variable_pointers),
    ("cooperative_matrices", "cooperative_matrix cooperative_matrix_robust_buffer_access robust_buffer_access", cooperative_matrices),
    ("newer_and_older_extensions", "shader_float_controls2", newer_and_older_extensions),
    ("specialisation_and_caches", "", specialisation_and_caches),
];

unsafe fn narrow_types(gpu: &Gpu) {
    let bytes = gpu.buffer(&Vec::from_iter(0..=255u8));
    let glsl = "layout(binding = 1, scalar) buffer S { uint8_t a; u8vec3 b; int16_t c; } s;
        layout(binding = 2, std430) uniform U { uint8_t a[4]; uint16_t b[4]; } u;
        layout(push_constant) uniform P { uint8_t a[60]; float16_t h; uint16_t b[97]; } p;
        void main() {
            o[0] = s.b.z; o[1] = s.c; o[2] = u.a[3]; o[3] = u.b[1]; o[4] = uint8_t(p.a[59] * p.a[5]); o[5] = p.b[96];
            o[6] = float16BitsToUint16(p.h * 2.0hf); s.a = uint8_t(200); s.c = -s.c;
        }";
    let bindings = [
        bytes.storage(),
        Binding::buffers(Kind::UNIFORM_BUFFER, &[bytes.info()]),
    ];
    assert_eq!(
        gpu.compute::<u32>(glsl, &bindings, 7),
        [3, 0x0504, 3, 0x0706, 59 * 5 % 256, 0xfffe, 0x413c]
    );
    assert_eq!(bytes.get::<u8>()[..7], [200, 1, 2, 3, 0xfc, 0xfa, 6]);
}

unsafe fn wide_types_and_atomics(gpu: &Gpu) {
    let sums = gpu.zeros(24);
    let glsl = "#extension GL_EXT_shader_atomic_int64 : require
        #extension GL_EXT_shader_atomic_float : require
        layout(local_size_x = 64) in;
        layout(binding = 1) buffer S { uint64_t i; double d; float f; } s;
        shared uint64_t i; shared double d; shared float f;
        void main() {
            if (gl_LocalInvocationIndex == 0) { i = 0; d = 0; f = 0; }
            barrier();
            atomicAdd(i, 1ul << 33); atomicAdd(d, 0.25lf); atomicAdd(f, 0.5);
            barrier();
            atomicAdd(s.i, i); atomicAdd(s.d, d); atomicAdd(s.f, f);
            memoryBarrierBuffer(); barrier();
            if (gl_LocalInvocationIndex == 0) {
                o[0] = uint(atomicExchange(s.d, atomicExchange(d, 0.0lf))); o[1] = uint(atomicExchange(s.f, atomicExchange(f, 0.0)));
            }
        }";
    assert_eq!(gpu.compute::<u32>(glsl, &[sums.storage()], 2), [1024, 2048]);
    assert_eq!(
        (
            sums.get::<u64>()[0],
            sums.get::<f64>()[1],
            sums.get::<f32>()[4]
        ),
        (1 << 45, 16.0, 32.0)
    );
}

unsafe fn device_addresses(gpu: &Gpu) {
    let address = |buffer| {
        gpu.get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(buffer))
    };
    let last = gpu.buffer(&[0u64, 0, 0, 7]);
    let first = gpu.buffer(&[address(last.handle) + 16, 5]);
    let glsl = "layout(buffer_reference) buffer Node; layout(buffer_reference) buffer Node { Node next; uint value; };
        layout(binding = 1) buffer Root { Node root; };
        void main() { for (Node n = root; uint64_t(n) != 0; n = n.next) o[0] = o[0] * 10 + n.value++; }";
    assert_eq!(
        gpu.compute::<u32>(glsl, &[gpu.buffer(&[address(first.handle)]).storage()], 1),
        [57]
    );
    assert_eq!([first.get::<u64>()[1], last.get()[3]], [6, 8]);
}

unsafe fn memory_model(gpu: &Gpu) {
    let chain = gpu.zeros(8);
    let glsl = "#extension GL_KHR_memory_scope_semantics : require
        #pragma use_vulkan_memory_model
        layout(binding = 0) buffer S { uint turn; nonprivate uint digits; };
        void main() {
            const int buffers = gl_StorageSemanticsBuffer;
            while (atomicLoad(turn, gl_ScopeDevice, buffers, gl_SemanticsAcquire | gl_SemanticsMakeVisible) != gl_WorkGroupID.x) {}
            digits = digits * 10 + gl_WorkGroupID.x + 1;
            atomicStore(turn, gl_WorkGroupID.x + 1, gl_ScopeDevice, buffers, gl_SemanticsRelease | gl_SemanticsMakeAvailable);
        }";
    gpu.dispatch(gpu.program(gpu.stage(glsl), &[chain.storage()]), [5, 1, 1]);
    assert_eq!(chain.get::<u32>(), [5, 12345]);
}

unsafe fn subgroups_of_each_size(gpu: &Gpu) {
    let glsl = "#extension GL_KHR_shader_subgroup_rotate : require
        #extension GL_EXT_maximal_reconvergence : require
        #extension GL_EXT_shader_subgroup_extended_types_int8 : require
        #extension GL_EXT_shader_subgroup_extended_types_int64 : require
        #extension GL_EXT_subgroup_uniform_control_flow : require
        layout(local_size_x = 128) in;
        layout(binding = 0) buffer Out { uint o[][6]; };
        void main() [[maximally_reconverges, subgroup_uniform_control_flow]] {
            uint lane = gl_SubgroupInvocationID, at = gl_LocalInvocationIndex;
            o[at][0] = uint(subgroupAdd(1ul << 32) >> 32); o[at][1] = subgroupBroadcast(lane, gl_NumWorkGroups.x + 1);
            o[at][2] = subgroupRotate(lane, 1); o[at][3] = subgroupClusteredRotate(lane, 1, 2);
            o[at][4] = subgroupQuadSwapVertical(u8vec2(lane)).y;
            for (uint turn = 0; ; turn++) if (turn == lane % 2) { o[at][5] = subgroupAdd(1); break; }
        }";
    let out = gpu.zeros(128 * 24);
    let sizes = gpu.properties::<vk::PhysicalDeviceSubgroupSizeControlProperties<'_>>();
    let stage = gpu
        .stage(glsl)
        .flags(vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS);
    for size in
        (sizes.min_subgroup_size.ilog2()..=sizes.max_subgroup_size.ilog2()).map(|bits| 1 << bits)
    {
        let mut required = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default()
            .required_subgroup_size(size);
        gpu.dispatch(
            gpu.program(stage.push_next(&mut required), &[out.storage()]),
            [1; 3],
        );
        for (found, lane) in out.get::<[u32; 6]>().iter().zip((0..size).cycle()) {
            assert_eq!(
                *found,
                [size, 2, (lane + 1) % size, lane ^ 1, lane ^ 2, size / 2]
            );
        }
    }
}

unsafe fn assembled(gpu: &Gpu, text: &str, count: u64) -> Vec<u32> {
    let words = spirula_text::assemble(text, &Default::default()).unwrap();
    // The assembler's default is a later version than Vulkan 1.2 takes.
    let words = [&[words[0], 0x1_0500], &words[2..]].concat();
    let module = make!(
        gpu,
        create_shader_module,
        destroy_shader_module,
        vk::ShaderModuleCreateInfo::default().code(&words)
    );
    let stage = vk::PipelineShaderStageCreateInfo::default()
        .stage(vk::ShaderStageFlags::COMPUTE)
        .name(c"main");
    let out = gpu.zeros(4 * count);
    gpu.dispatch(gpu.program(stage.module(module), &[out.storage()]), [1; 3]);
    out.get().to_vec()
}

/// A module of two invocations, whose `%index` is 0 or 1, and which have `%first` and `%second` to store to.
fn module(head: &str, globals: &str, code: &str) -> String {
    format!(
        "OpCapability Shader\n{head}\nOpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main \"main\" %out %local\nOpExecutionModeId %main LocalSizeId %2 %1 %1
        OpDecorate %local BuiltIn LocalInvocationIndex\nOpDecorate %Out Block\nOpDecorate %out DescriptorSet 0
        OpDecorate %out Binding 0\nOpMemberDecorate %Out 0 Offset 0\nOpMemberDecorate %Out 1 Offset 4
        %void = OpTypeVoid\n%fn = OpTypeFunction %void\n%bool = OpTypeBool\n%uint = OpTypeInt 32 0
        %0 = OpConstant %uint 0\n%1 = OpConstant %uint 1\n%2 = OpConstant %uint 2\n%Out = OpTypeStruct %uint %uint
        %to_Out = OpTypePointer StorageBuffer %Out\n%to_uint = OpTypePointer StorageBuffer %uint
        %in_uint = OpTypePointer Input %uint\n%out = OpVariable %to_Out StorageBuffer\n%local = OpVariable %in_uint Input
        {globals}\n%main = OpFunction %void None %fn\n%start = OpLabel\n%index = OpLoad %uint %local
        %first = OpAccessChain %to_uint %out %0\n%second = OpAccessChain %to_uint %out %1
        %is_first = OpIEqual %bool %index %0\n%mine = OpSelect %to_uint %is_first %first %second
        {code}\nOpStore %mine %result\nOpReturn\nOpFunctionEnd"
    )
}

unsafe fn variable_pointers(gpu: &Gpu) {
    assert_eq!(
        assembled(
            gpu,
            &module(
                "OpCapability VariablePointers",
                "",
                "%result = OpIAdd %uint %index %2"
            ),
            2
        ),
        [2, 3]
    );
}

unsafe fn integer_dot_products(gpu: &Gpu) {
    let head =
        "OpCapability VariablePointersStorageBuffer\nOpCapability DotProduct\nOpCapability DotProductInput4x8BitPacked
        OpExtension \"SPV_KHR_integer_dot_product\"";
    let code = "%b = OpIAdd %uint %a %index\n%result = OpSDot %uint %a %b PackedVectorFormat4x8Bit";
    assert_eq!(
        assembled(
            gpu,
            &module(head, "%a = OpConstant %uint 0xff020304", code),
            2
        ),
        [30, 34]
    );
}

unsafe fn cooperative_matrices(gpu: &Gpu) {
    let query = ash::khr::cooperative_matrix::Instance::new(&gpu.entry, &gpu.instance);
    let kinds = query
        .get_physical_device_cooperative_matrix_properties(gpu.physical)
        .unwrap();
    assert!(!kinds.is_empty());
    for kind in kinds {
        let names = [
            "float16_t",
            "float",
            "double",
            "int8_t",
            "int16_t",
            "int",
            "int64_t",
            "uint8_t",
            "uint16_t",
            "uint",
        ];
        let [factor, sum] = [kind.a_type, kind.c_type]
            .map(|it| *names.get(it.as_raw() as usize).unwrap_or(&"bfloat16_t"));
        let m = kind.m_size;
        let n = kind.n_size;
        let k = kind.k_size;
        let operands = if kind.saturating_accumulation != 0 {
            ", gl_MatrixOperandsSaturatingAccumulation"
        } else {
            ""
        };
        let wide = if sum.contains("int") { sum } else { "float" };
        // The buffer lacks the last row, which robust access drops.
        let glsl = format!(
            "#extension GL_KHR_cooperative_matrix : require
            #extension GL_KHR_memory_scope_semantics : require
            #extension GL_EXT_bfloat16 : require
            #pragma use_vulkan_memory_model
            #define M(type, rows, columns, use) coopmat<type, gl_ScopeSubgroup, rows, columns, gl_MatrixUse##use>
            layout(local_size_x = 32) in; layout(binding = 0) buffer S {{ {wide} s[]; }};
            void main() {{
                M({sum}, {m}, {n}, Accumulator) c = coopMatMulAdd(M({factor}, {m}, {k}, A)({factor}(2)),
                    M({factor}, {k}, {n}, B)({factor}(3)), M({sum}, {m}, {n}, Accumulator)({sum}(4)){operands});
                coopMatStore(M({wide}, {m}, {n}, Accumulator)(c), s, 0, {n}, gl_CooperativeMatrixLayoutRowMajor);
            }}"
        );
        let out = gpu.zeros((4 * (m - 1) * n).into());
        let expected = 6 * k + 4;
        let stage = gpu
            .stage(&glsl)
            .flags(vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS);
        gpu.dispatch(gpu.program(stage, &[out.storage()]), [1; 3]);
        let expected = if wide == "float" {
            (expected as f32).to_bits()
        } else {
            expected
        };
        assert!(
            out.get::<u32>().iter().all(|&it| it == expected),
            "{factor} and {sum}"
        );
    }
}

unsafe fn newer_and_older_extensions(gpu: &Gpu) {
    let glsl = "#extension GL_EXT_bfloat16 : require
        #extension GL_ARB_shader_ballot : require
        #extension GL_ARB_shader_group_vote : require
        #extension GL_AMD_shader_ballot : require
        #extension GL_AMD_shader_trinary_minmax : require
        void main() {
            uint one = gl_NumWorkGroups.x; bf16vec2 pair = bf16vec2(vec2(one, 3));
            o[0] = uint(float(dot(pair, pair))); o[1] = uint(ballotARB(true)); o[2] = uint(allInvocationsARB(one == 1));
            o[3] = mbcntAMD(uint64_t(one)) + 5; o[4] = mid3(one, 9u, 4u);
        }";
    assert_eq!(gpu.compute::<u32>(glsl, &[], 5), [10, 1, 1, 5, 4]);
    let head = "OpCapability VariablePointersStorageBuffer\nOpCapability ReplicatedCompositesEXT\nOpCapability FMAKHR
        OpCapability FloatControls2\nOpExtension \"SPV_EXT_replicated_composites\"\nOpExtension \"SPV_KHR_fma\"
        OpExtension \"SPV_KHR_float_controls2\"";
    let globals =
        "%float = OpTypeFloat 32\n%pair = OpTypeVector %float 2\n%three = OpConstant %float 3
        %threes = OpConstantCompositeReplicateEXT %pair %three";
    let code = "%x = OpConvertUToF %float %index\n%xs = OpCompositeConstructReplicateEXT %pair %x
        %fused = OpFmaKHR %pair %xs %threes %threes\n%y = OpCompositeExtract %float %fused 1
        %result = OpConvertFToU %uint %y";
    let text = module(head, globals, code).replace(
        "OpDecorate %Out",
        "OpDecorate %fused FPFastMathMode None\nOpDecorate %Out",
    );
    assert_eq!(assembled(gpu, &text, 2), [3, 6]);
}

unsafe fn workgroup_memory(gpu: &Gpu) {
    let glsl = "#extension GL_EXT_null_initializer : require
        shared uint zeros[4] = {};
        void main() { o[0] = zeros[gl_NumWorkGroups.x] + 1; }";
    assert_eq!(gpu.compute::<u32>(glsl, &[], 1), [1]);
    let glsl = "#extension GL_EXT_shared_memory_block : require
        layout(scalar) shared A { uint8_t a; u8vec3 b; uint16_t c[2]; }; shared B { uint words[2]; };
        void main() { a = uint8_t(1); b = u8vec3(2, 3, 4); c[0] = 5us; c[1] = 6us; barrier(); o[0] = words[0]; o[1] = words[1]; }";
    assert_eq!(gpu.compute::<u32>(glsl, &[], 2), [0x0403_0201, 0x0006_0005]);
}

unsafe fn specialisation_and_caches(gpu: &Gpu) {
    let glsl = "layout(local_size_x_id = 0) in; layout(constant_id = 3) const bool flag = false;
        layout(constant_id = 4) const double wide = 0; layout(constant_id = 5) const int16_t narrow = 0s;
        layout(binding = 0) buffer Out { int o[]; };
        void main() { o[gl_LocalInvocationIndex] = flag ? int(wide) + narrow : 0; }";
    let out = gpu.zeros(16);
    let stage = gpu.stage(glsl);
    let program = gpu.program(stage, &[out.storage()]);
    let cache = make!(
        gpu,
        create_pipeline_cache,
        destroy_pipeline_cache,
        vk::PipelineCacheCreateInfo::default()
    );
    let entries = [(0, 0, 4), (3, 4, 4), (4, 10, 8), (5, 8, 2), (99, 0, 4)];
    let entries = entries.map(|(constant_id, offset, size)| vk::SpecializationMapEntry {
        constant_id,
        offset,
        size,
    });
    for (size, expected) in [
        (2u32, [97, 97, 0, 0]),
        (3, [97, 97, 97, 0]),
        (2, [97, 97, 0, 0]),
    ] {
        let data = [
            &size.to_le_bytes()[..],
            &[1, 0, 0, 0],
            &(-3i16).to_le_bytes(),
            &100f64.to_le_bytes(),
        ]
        .concat();
        let constants = vk::SpecializationInfo::default()
            .map_entries(&entries)
            .data(&data);
        let info =
            vk::ComputePipelineCreateInfo::default().stage(stage.specialization_info(&constants));
        let pipeline = gpu
            .create_compute_pipelines(cache, &[info.layout(program.layout)], None)
            .unwrap()[0];
        out.get::<i32>().fill(0);
        gpu.dispatch(
            crate::gpu::Program {
                pipeline,
                ..program
            },
            [1; 3],
        );
        gpu.destroy_pipeline(pipeline, None);
        assert_eq!(out.get::<i32>(), expected);
    }
    let data = gpu.get_pipeline_cache_data(cache).unwrap();
    let uuid = gpu
        .instance
        .get_physical_device_properties(gpu.physical)
        .pipeline_cache_uuid;
    assert_eq!(
        (&data[..8], &data[16..]),
        (&[32, 0, 0, 0, 1, 0, 0, 0][..], &uuid[..])
    );
    let other = make!(
        gpu,
        create_pipeline_cache,
        destroy_pipeline_cache,
        vk::PipelineCacheCreateInfo::default().initial_data(&data)
    );
    gpu.merge_pipeline_caches(other, &[cache]).unwrap();
}
