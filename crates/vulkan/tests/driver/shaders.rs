//! The features of compute shaders.

use ash::vk::{self, ComponentTypeKHR as ComponentType};

use crate::case::Case;
use crate::gpu::{Gpu, Program, make};

pub const CASES: &[Case] = &[
    Case::new("narrow_types", narrow_types)
        .with_features(
            "storage_buffer16_bit_access uniform_and_storage_buffer16_bit_access
            storage_push_constant16 storage_buffer8_bit_access
            uniform_and_storage_buffer8_bit_access storage_push_constant8 shader_int16 shader_int8
            shader_float16 scalar_block_layout uniform_buffer_standard_layout",
        )
        .with_limits("max_push_constants_size"),
    Case::new("wide_types_and_atomics", wide_types_and_atomics).with_features(
        "shader_int64 shader_float64 shader_buffer_int64_atomics shader_shared_int64_atomics
        shader_buffer_float32_atomics shader_buffer_float32_atomic_add
        shader_buffer_float64_atomics shader_buffer_float64_atomic_add
        shader_shared_float32_atomics shader_shared_float32_atomic_add
        shader_shared_float64_atomics shader_shared_float64_atomic_add",
    ),
    Case::new("device_addresses", device_addresses).with_features("buffer_device_address"),
    Case::new("memory_model", memory_model).with_features(
        "vulkan_memory_model vulkan_memory_model_device_scope
        vulkan_memory_model_availability_visibility_chains",
    ),
    Case::new("subgroups_of_each_size", subgroups_of_each_size).with_features(
        "subgroup_size_control compute_full_subgroups shader_subgroup_extended_types
        subgroup_broadcast_dynamic_id shader_subgroup_rotate shader_subgroup_rotate_clustered
        shader_maximal_reconvergence shader_subgroup_uniform_control_flow",
    ),
    Case::new("integer_dot_products", integer_dot_products)
        .with_features("shader_integer_dot_product"),
    Case::new("workgroup_memory", workgroup_memory).with_features(
        "shader_zero_initialize_workgroup_memory workgroup_memory_explicit_layout
        workgroup_memory_explicit_layout8_bit_access workgroup_memory_explicit_layout16_bit_access
        workgroup_memory_explicit_layout_scalar_block_layout",
    ),
    Case::new("variable_pointers", variable_pointers)
        .with_features("variable_pointers variable_pointers_storage_buffer maintenance4"),
    Case::new("cooperative_matrices", cooperative_matrices).with_features(
        "cooperative_matrix cooperative_matrix_robust_buffer_access robust_buffer_access
        shader_bfloat16_cooperative_matrix",
    ),
    Case::new(
        "bfloat16_and_older_extensions",
        bfloat16_and_older_extensions,
    )
    .with_features("shader_bfloat16_type shader_bfloat16_dot_product"),
    Case::new("fused_multiply_add", fused_multiply_add).with_features(
        "shader_fma_float16 shader_fma_float32 shader_fma_float64 shader_replicated_composites
        shader_float_controls2",
    ),
    Case::new("specialisation_and_caches", specialisation_and_caches),
];

const FULL_SUBGROUPS: vk::PipelineShaderStageCreateFlags =
    vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS;

unsafe fn narrow_types(gpu: &Gpu) {
    let bytes: Vec<u8> = (0..=255).collect();
    let bytes = gpu.buffer(&bytes);
    let glsl = "layout(binding = 1, scalar) buffer S { uint8_t a; u8vec3 b[1]; int16_t c; } s;
        layout(binding = 2, std430) uniform U { uint8_t a[4]; uint16_t b[4]; } u;
        layout(push_constant) uniform P { uint8_t a[60]; float16_t h; uint16_t b[97]; } p;
        void main() {
            o[0] = s.b[0].z; o[1] = s.c; o[2] = u.a[3]; o[3] = u.b[1];
            o[4] = uint8_t(p.a[59] * p.a[5]); o[5] = p.b[96];
            o[6] = float16BitsToUint16(p.h * 2.0hf); s.a = uint8_t(200); s.c = -s.c;
        }";
    let found = gpu.compute::<u32>(glsl, &[bytes.storage(), bytes.uniform()], 7);
    assert_eq!(found, [3, 0x0504, 3, 0x0706, 59 * 5 % 256, 0xfffe, 0x413c]);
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
                o[0] = uint(atomicExchange(s.d, atomicExchange(d, 0.0lf)));
                o[1] = uint(atomicExchange(s.f, atomicExchange(f, 0.0)));
            }
        }";
    assert_eq!(gpu.compute::<u32>(glsl, &[sums.storage()], 2), [1024, 2048]);
    assert_eq!(sums.get::<u64>()[0], 1 << 45);
    assert_eq!(sums.get::<f64>()[1], 16.0);
    assert_eq!(sums.get::<f32>()[4], 32.0);
}

/// Walks a linked list of two nodes.
unsafe fn device_addresses(gpu: &Gpu) {
    let last = gpu.buffer(&[0u64, 0, 0, 7]);
    let first = gpu.buffer(&[gpu.address(last) + 16, 5]);
    let root = gpu.buffer(&[gpu.address(first)]);
    let glsl = "layout(buffer_reference) buffer Node;
        layout(buffer_reference) buffer Node { Node next; uint value; };
        layout(binding = 1) buffer Root { Node root; };
        void main() {
            for (Node n = root; uint64_t(n) != 0; n = n.next) o[0] = o[0] * 10 + n.value++;
        }";
    assert_eq!(gpu.compute::<u32>(glsl, &[root.storage()], 1), [57]);
    assert_eq!(first.get::<u64>()[1], 6);
    assert_eq!(last.get::<u64>()[3], 8);
}

/// Each workgroup waits for its turn to add a digit.
unsafe fn memory_model(gpu: &Gpu) {
    let chain = gpu.zeros(8);
    let glsl = "#extension GL_KHR_memory_scope_semantics : require
        #pragma use_vulkan_memory_model
        layout(binding = 0) buffer S { uint turn; nonprivate uint digits; };
        void main() {
            const int buffers = gl_StorageSemanticsBuffer;
            const int acquire = gl_SemanticsAcquire | gl_SemanticsMakeVisible;
            const int release = gl_SemanticsRelease | gl_SemanticsMakeAvailable;
            while (atomicLoad(turn, gl_ScopeDevice, buffers, acquire) != gl_WorkGroupID.x) {}
            digits = digits * 10 + gl_WorkGroupID.x + 1;
            atomicStore(turn, gl_WorkGroupID.x + 1, gl_ScopeDevice, buffers, release);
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
            o[at][0] = uint(subgroupAdd(1ul << 32) >> 32);
            o[at][1] = subgroupBroadcast(lane, gl_NumWorkGroups.x + 1);
            o[at][2] = subgroupRotate(lane, 1);
            o[at][3] = subgroupClusteredRotate(lane, 1, 2);
            o[at][4] = subgroupQuadSwapVertical(u8vec2(lane)).y;
            for (uint turn = 0; ; turn++) {
                if (turn == lane % 2) { o[at][5] = subgroupAdd(1); break; }
            }
        }";
    let out = gpu.zeros(128 * 24);
    let stage = gpu.stage(glsl).flags(FULL_SUBGROUPS);
    let sizes = gpu.properties::<vk::PhysicalDeviceSubgroupSizeControlProperties<'_>>();
    for size in
        (sizes.min_subgroup_size..=sizes.max_subgroup_size).filter(|size| size.is_power_of_two())
    {
        let mut required = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default()
            .required_subgroup_size(size);
        let program = gpu.program(stage.push_next(&mut required), &[out.storage()]);
        gpu.dispatch(program, [1; 3]);
        for (found, lane) in out.get::<[u32; 6]>().iter().zip((0..size).cycle()) {
            assert_eq!(
                *found,
                [size, 2, (lane + 1) % size, lane ^ 1, lane ^ 2, size / 2]
            );
        }
    }
}

/// The parts of a module of two invocations, for what GLSL cannot say. `%index` is 0 or 1, and the
/// `code` must make a `%result`. That is stored through a variable pointer.
#[derive(Default)]
struct Assembly<'a> {
    capabilities: &'a str,
    decorations: &'a str,
    globals: &'a str,
    code: &'a str,
}

impl Assembly<'_> {
    /// Returns each invocation's result.
    unsafe fn run(&self, gpu: &Gpu) -> [u32; 2] {
        let Self {
            capabilities,
            decorations,
            globals,
            code,
        } = self;
        let text = format!(
            "OpCapability Shader
            OpCapability VariablePointersStorageBuffer
            {capabilities}
            OpMemoryModel Logical GLSL450
            OpEntryPoint GLCompute %main \"main\" %out %local
            OpExecutionModeId %main LocalSizeId %2 %1 %1
            OpDecorate %local BuiltIn LocalInvocationIndex
            OpDecorate %Out Block
            OpDecorate %out DescriptorSet 0
            OpDecorate %out Binding 0
            OpMemberDecorate %Out 0 Offset 0
            OpMemberDecorate %Out 1 Offset 4
            {decorations}
            %void = OpTypeVoid
            %signature = OpTypeFunction %void
            %bool = OpTypeBool
            %uint = OpTypeInt 32 0
            %0 = OpConstant %uint 0
            %1 = OpConstant %uint 1
            %2 = OpConstant %uint 2
            %Out = OpTypeStruct %uint %uint
            %to_Out = OpTypePointer StorageBuffer %Out
            %to_uint = OpTypePointer StorageBuffer %uint
            %in_uint = OpTypePointer Input %uint
            %out = OpVariable %to_Out StorageBuffer
            %local = OpVariable %in_uint Input
            {globals}
            %main = OpFunction %void None %signature
            %start = OpLabel
            %index = OpLoad %uint %local
            %first = OpAccessChain %to_uint %out %0
            %second = OpAccessChain %to_uint %out %1
            %is_first = OpIEqual %bool %index %0
            %mine = OpSelect %to_uint %is_first %first %second
            {code}
            OpStore %mine %result
            OpReturn
            OpFunctionEnd"
        );
        let mut words = spirula_text::assemble(&text, &Default::default()).unwrap();
        // The assembler's default is a later version than the 1.5 that Vulkan 1.2 takes.
        words[1] = 0x1_0500;
        let stage = gpu.stage_of(vk::ShaderStageFlags::COMPUTE, &words);
        let out = gpu.zeros(8);
        gpu.dispatch(gpu.program(stage, &[out.storage()]), [1; 3]);
        out.get()[0]
    }
}

unsafe fn variable_pointers(gpu: &Gpu) {
    let assembly = Assembly {
        capabilities: "OpCapability VariablePointers",
        code: "%result = OpIAdd %uint %index %2",
        ..Assembly::default()
    };
    assert_eq!(assembly.run(gpu), [2, 3]);
}

unsafe fn integer_dot_products(gpu: &Gpu) {
    let assembly = Assembly {
        capabilities: "OpCapability DotProduct
            OpCapability DotProductInput4x8BitPacked
            OpExtension \"SPV_KHR_integer_dot_product\"",
        globals: "%a = OpConstant %uint 0xff020304",
        code: "%b = OpIAdd %uint %a %index
            %result = OpSDot %uint %a %b PackedVectorFormat4x8Bit",
        ..Assembly::default()
    };
    assert_eq!(assembly.run(gpu), [30, 34]);
}

unsafe fn fused_multiply_add(gpu: &Gpu) {
    for bits in [16, 32, 64] {
        let assembly = Assembly {
            capabilities: "OpCapability Float16
                OpCapability Float64
                OpCapability ReplicatedCompositesEXT
                OpCapability FMAKHR
                OpCapability FloatControls2
                OpExtension \"SPV_EXT_replicated_composites\"
                OpExtension \"SPV_KHR_fma\"
                OpExtension \"SPV_KHR_float_controls2\"",
            decorations: "OpDecorate %fused FPFastMathMode None",
            globals: &format!(
                "%float = OpTypeFloat {bits}
                %pair = OpTypeVector %float 2
                %three = OpConstant %float 3
                %threes = OpConstantCompositeReplicateEXT %pair %three"
            ),
            code: "%x = OpConvertUToF %float %index
                %xs = OpCompositeConstructReplicateEXT %pair %x
                %fused = OpFmaKHR %pair %xs %threes %threes
                %y = OpCompositeExtract %float %fused 1
                %result = OpConvertFToU %uint %y",
        };
        assert_eq!(assembly.run(gpu), [3, 6], "{bits} bits");
    }
}

fn glsl_name(component: ComponentType) -> &'static str {
    const BFLOAT16: ComponentType = ComponentType::from_raw(1_000_141_000);
    match component {
        BFLOAT16 => "bfloat16_t",
        ComponentType::FLOAT16 => "float16_t",
        ComponentType::FLOAT32 => "float",
        ComponentType::SINT8 => "int8_t",
        ComponentType::SINT32 => "int",
        ComponentType::UINT8 => "uint8_t",
        ComponentType::UINT32 => "uint",
        _ => panic!("no test for matrices of {component:?}"),
    }
}

/// Works out 2 * 3 + 4 in each kind of matrix that the device reports.
unsafe fn cooperative_matrices(gpu: &Gpu) {
    let query = ash::khr::cooperative_matrix::Instance::new(&gpu.entry, &gpu.instance);
    let shapes = query
        .get_physical_device_cooperative_matrix_properties(gpu.physical)
        .unwrap();
    assert!(!shapes.is_empty());
    for shape in shapes {
        let factor = glsl_name(shape.a_type);
        let sum = glsl_name(shape.c_type);
        let stored = if sum.contains("int") { sum } else { "float" };
        let [m, n, k] = [shape.m_size, shape.n_size, shape.k_size];
        let operands = match shape.saturating_accumulation {
            vk::FALSE => "",
            _ => ", gl_MatrixOperandsSaturatingAccumulation",
        };
        let glsl = format!(
            "#extension GL_KHR_cooperative_matrix : require
            #extension GL_KHR_memory_scope_semantics : require
            #extension GL_EXT_bfloat16 : require
            #pragma use_vulkan_memory_model
            #define M(type, m, n, use) coopmat<type, gl_ScopeSubgroup, m, n, gl_MatrixUse##use>
            layout(local_size_x = 32) in; layout(binding = 0) buffer S {{ {stored} s[]; }};
            void main() {{
                M({sum}, {m}, {n}, Accumulator) c = coopMatMulAdd(
                    M({factor}, {m}, {k}, A)({factor}(2)),
                    M({factor}, {k}, {n}, B)({factor}(3)),
                    M({sum}, {m}, {n}, Accumulator)({sum}(4)){operands});
                coopMatStore(M({stored}, {m}, {n}, Accumulator)(c), s, 0, {n},
                    gl_CooperativeMatrixLayoutRowMajor);
            }}"
        );
        // The buffer lacks the last row, which robust access drops.
        let out = gpu.zeros((4 * (m - 1) * n).into());
        let stage = gpu.stage(&glsl).flags(FULL_SUBGROUPS);
        gpu.dispatch(gpu.program(stage, &[out.storage()]), [1; 3]);
        let value = 6 * k + 4;
        let expected = if stored == "float" {
            (value as f32).to_bits()
        } else {
            value
        };
        let is_right = out.get::<u32>().iter().all(|&word| word == expected);
        assert!(is_right, "{factor} and {sum}");
    }
}

unsafe fn bfloat16_and_older_extensions(gpu: &Gpu) {
    let glsl = "#extension GL_EXT_bfloat16 : require
        #extension GL_ARB_shader_ballot : require
        #extension GL_ARB_shader_group_vote : require
        #extension GL_AMD_shader_ballot : require
        #extension GL_AMD_shader_trinary_minmax : require
        void main() {
            uint one = gl_NumWorkGroups.x; bf16vec2 pair = bf16vec2(vec2(one, 3));
            o[0] = uint(float(dot(pair, pair)));
            o[1] = uint(ballotARB(true)); o[2] = uint(allInvocationsARB(one == 1));
            o[3] = mbcntAMD(uint64_t(one)) + 5; o[4] = mid3(one, 9u, 4u);
        }";
    assert_eq!(gpu.compute::<u32>(glsl, &[], 5), [10, 1, 1, 5, 4]);
}

unsafe fn workgroup_memory(gpu: &Gpu) {
    let zeroed = "#extension GL_EXT_null_initializer : require
        shared uint zeros[4] = {};
        void main() { o[0] = zeros[gl_NumWorkGroups.x] + 1; }";
    assert_eq!(gpu.compute::<u32>(zeroed, &[], 1), [1]);
    let aliased = "#extension GL_EXT_shared_memory_block : require
        layout(scalar) shared A { uint8_t a; u8vec3 b[1]; uint16_t c[2]; };
        shared B { uint words[2]; };
        void main() {
            a = uint8_t(1); b[0] = u8vec3(2, 3, 4); c[0] = 5us; c[1] = 6us;
            barrier();
            o[0] = words[0]; o[1] = words[1];
        }";
    assert_eq!(
        gpu.compute::<u32>(aliased, &[], 2),
        [0x0403_0201, 0x0006_0005]
    );
}

unsafe fn pipeline_cache(gpu: &Gpu, data: &[u8]) -> vk::PipelineCache {
    let info = vk::PipelineCacheCreateInfo::default().initial_data(data);
    make!(gpu, create_pipeline_cache, destroy_pipeline_cache, info)
}

unsafe fn specialisation_and_caches(gpu: &Gpu) {
    let glsl = "layout(local_size_x_id = 0) in; layout(constant_id = 3) const bool flag = false;
        layout(constant_id = 4) const double wide = 0;
        layout(constant_id = 5) const int16_t narrow = 0s;
        layout(binding = 0) buffer Out { int o[]; };
        void main() { o[gl_LocalInvocationIndex] = flag ? int(wide) + narrow : 0; }";
    let out = gpu.zeros(16);
    let stage = gpu.stage(glsl);
    let program = gpu.program(stage, &[out.storage()]);
    let cache = pipeline_cache(gpu, &[]);
    let entry = |constant_id, offset, size| vk::SpecializationMapEntry {
        constant_id,
        offset,
        size,
    };
    // The shader has no constant 99.
    let entries = [
        entry(0, 0, 4),
        entry(3, 4, 4),
        entry(5, 8, 2),
        entry(4, 10, 8),
        entry(99, 0, 4),
    ];
    for (size, expected) in [
        (2u32, [97, 97, 0, 0]),
        (3, [97, 97, 97, 0]),
        (2, [97, 97, 0, 0]),
    ] {
        let data = [
            &size.to_le_bytes()[..],
            &vk::TRUE.to_le_bytes(),
            &(-3i16).to_le_bytes(),
            &100f64.to_le_bytes(),
        ]
        .concat();
        let constants = vk::SpecializationInfo::default()
            .map_entries(&entries)
            .data(&data);
        let info = vk::ComputePipelineCreateInfo::default()
            .stage(stage.specialization_info(&constants))
            .layout(program.layout);
        let pipeline = gpu.create_compute_pipelines(cache, &[info], None).unwrap()[0];
        out.get::<i32>().fill(0);
        gpu.dispatch(
            Program {
                pipeline,
                ..program
            },
            [1; 3],
        );
        gpu.destroy_pipeline(pipeline, None);
        assert_eq!(out.get::<i32>(), expected);
    }

    let data = gpu.get_pipeline_cache_data(cache).unwrap();
    let properties = gpu.instance.get_physical_device_properties(gpu.physical);
    assert_eq!(data[..8], [32, 0, 0, 0, 1, 0, 0, 0]);
    assert_eq!(data[16..], properties.pipeline_cache_uuid);
    gpu.merge_pipeline_caches(pipeline_cache(gpu, &data), &[cache])
        .unwrap();
}
