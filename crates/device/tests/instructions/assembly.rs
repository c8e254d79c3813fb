//! The module around a [`Kernel`]'s instructions.
//!
//! Every scalar is read from one buffer, and written to another, as a 64-bit word. The function
//! `%apply` turns a row's words into the operands, runs the body, and stores the results. `%main`
//! calls it once in each invocation, and for a test of uniform and constant operands also once in
//! each workgroup and a few times in the first invocation. The calls are numbered in that order.

use std::collections::BTreeSet;

use crate::kernel::{Kernel, Row, scalars};

const CAPABILITIES: &str = "Shader Int8 Int16 Int64 Float16 Float64 Int64Atomics \
    DotProduct DotProductInputAll DotProductInput4x8BitPacked \
    AtomicFloat16AddEXT AtomicFloat32AddEXT AtomicFloat64AddEXT \
    AtomicFloat16MinMaxEXT AtomicFloat32MinMaxEXT AtomicFloat64MinMaxEXT \
    GroupNonUniformVote GroupNonUniformBallot GroupNonUniformArithmetic GroupNonUniformClustered \
    GroupNonUniformShuffle GroupNonUniformShuffleRelative GroupNonUniformQuad \
    GroupNonUniformRotateKHR SubgroupBallotKHR SubgroupVoteKHR";
const EXTENSIONS: &str = "EXT_shader_atomic_float_add EXT_shader_atomic_float16_add \
    EXT_shader_atomic_float_min_max KHR_subgroup_rotate KHR_shader_ballot KHR_subgroup_vote";
const KERNEL_CAPABILITIES: &str =
    "Kernel Addresses Int8 Int16 Int64 Float16 Float64 Groups GenericPointer";
const SCALARS: &str = "bool u8 u16 u32 u64 i8 i16 i32 i64 f16 f32 f64";

const SHADER_BUFFER_DECORATIONS: &str = "OpDecorate %words ArrayStride 8
    OpMemberDecorate %block 0 Offset 0
    OpDecorate %block Block
    OpDecorate %global_in DescriptorSet 0
    OpDecorate %global_in Binding 0
    OpDecorate %global_out DescriptorSet 0
    OpDecorate %global_out Binding 1";
const SHADER_BUFFERS: &str = "%words = OpTypeRuntimeArray %u64
    %block = OpTypeStruct %words
    %block_pointer = OpTypePointer StorageBuffer %block
    %word_pointer = OpTypePointer StorageBuffer %u64
    %global_in = OpVariable %block_pointer StorageBuffer
    %global_out = OpVariable %block_pointer StorageBuffer";
/// A kernel's buffers are its parameters.
const KERNEL_BUFFERS: &str = "%words = OpTypeArray %u64 %u32_1
    %block = OpTypeStruct %words
    %block_pointer = OpTypePointer CrossWorkgroup %block
    %word_pointer = OpTypePointer CrossWorkgroup %u64";

/// The texts for the numbers below `count`, joined.
fn for_each(count: usize, text: impl FnMut(usize) -> String) -> String {
    (0..count).map(text).collect()
}

/// The opcode that converts between a 64-bit word and an integer as wide as `scalar`.
fn resize_opcode(scalar: &str) -> &'static str {
    if scalar.ends_with("64") {
        "OpCopyObject"
    } else {
        "OpUConvert"
    }
}

/// Makes the scalar `%in{n}` from the parameter `%word{n}`.
fn unpack(n: usize, scalar: &str) -> String {
    if scalar == "bool" {
        return format!("%in{n} = OpINotEqual %bool %word{n} %u64_0\n");
    }
    let bits = &scalar[1..];
    let resize = resize_opcode(scalar);
    format!(
        "%cut{n} = {resize} %u{bits} %word{n}
        %in{n} = OpBitcast %{scalar} %cut{n}\n"
    )
}

/// Makes the word `%wide{n}` from the scalar `%out{n}`.
fn pack(n: usize, scalar: &str) -> String {
    if scalar == "bool" {
        return format!("%wide{n} = OpSelect %u64 %out{n} %u64_1 %u64_0\n");
    }
    let bits = &scalar[1..];
    let resize = resize_opcode(scalar);
    format!(
        "%raw{n} = OpBitcast %u{bits} %out{n}
        %wide{n} = {resize} %u64 %raw{n}\n"
    )
}

/// Runs `code` only where `value` is zero.
fn if_zero(name: &str, value: &str, code: &str) -> String {
    format!(
        "%{name} = OpIEqual %bool {value} %u32_0
        OpSelectionMerge %{name}_end None
        OpBranchConditional %{name} %{name}_do %{name}_end
        %{name}_do = OpLabel
        {code}
        OpBranch %{name}_end
        %{name}_end = OpLabel\n"
    )
}

impl Kernel {
    /// The whole module, for these rows. So many of them are also run as constants.
    pub fn assembly(&self, rows: &[Row], constant_rows: usize) -> String {
        let (decorations, declarations) = self.declarations.split_once("\n\n").unwrap_or_default();
        let buffers = self.by_model(SHADER_BUFFERS, KERNEL_BUFFERS);
        let buffer_type = self.by_model("", "%block_pointer");
        let word_types = " %u64".repeat(rows[0].len());
        let apply = self.apply_function();
        let main = self.main_function(rows, constant_rows);
        let functions = &self.functions;
        let code = format!(
            "{buffers}
            %scalar_input = OpTypePointer Input %u32
            %vector_input = OpTypePointer Input %v3u32
            %global_lane = OpVariable %scalar_input Input
            %global_group = OpVariable %vector_input Input
            %main_type = OpTypeFunction %void {buffer_type} {buffer_type}
            %apply_type = OpTypeFunction %void %u32{word_types} {buffer_type}
            {declarations}
            {apply}
            {functions}
            {main}"
        );

        let words = code.split_whitespace().chain(self.modes.split(' '));
        let ids: BTreeSet<&str> = words.filter_map(|word| word.strip_prefix('%')).collect();
        let header = self.header(&ids);
        let buffer_decorations = self.by_model(SHADER_BUFFER_DECORATIONS, "");
        let types = self.types_and_constants(&ids);
        format!(
            "{header}
            {buffer_decorations}
            OpDecorate %global_lane BuiltIn LocalInvocationIndex
            OpDecorate %global_group BuiltIn WorkgroupId
            {decorations}
            {types}
            {code}"
        )
    }

    /// One text for a shader, and another for an OpenCL kernel.
    fn by_model<'t>(&self, shader: &'t str, kernel: &'t str) -> &'t str {
        if self.is_opencl { kernel } else { shader }
    }

    /// All that comes before the decorations. `ids` are those that the code mentions.
    fn header(&self, ids: &BTreeSet<&str>) -> String {
        let mut text = String::new();
        for name in self.by_model(CAPABILITIES, KERNEL_CAPABILITIES).split(' ') {
            text += &format!("OpCapability {name}\n");
        }
        text += &self.capabilities;
        for name in self.by_model(EXTENSIONS, "").split_whitespace() {
            text += &format!("OpExtension \"SPV_{name}\"\n");
        }
        text += &self.imports;

        let instruction_set = self.by_model("GLSL.std.450", "OpenCL.std");
        let physical = if self.has_wide_addresses {
            "Physical64 OpenCL"
        } else {
            "Physical32 OpenCL"
        };
        let memory_model = self.by_model("Logical GLSL450", physical);
        let execution_model = self.by_model("GLCompute", "Kernel");
        let globals = ids.iter().filter(|id| id.starts_with("global"));
        let interface: String = globals.map(|id| format!(" %{id}")).collect();
        let local_size = self.local_size;
        let modes = &self.modes;
        format!(
            r#"{text}
            %glsl = OpExtInstImport "{instruction_set}"
            OpMemoryModel {memory_model}
            OpEntryPoint {execution_model} %main "main"{interface}
            OpExecutionMode %main LocalSize {local_size} 1 1
            {modes}"#
        )
    }

    /// Every scalar, vector and matrix type, and the constants such as `u32_7` among `ids`.
    fn types_and_constants(&self, ids: &BTreeSet<&str>) -> String {
        let mut text = "%void = OpTypeVoid\n".to_owned();
        for scalar in SCALARS.split(' ') {
            let (kind, bits) = scalar.split_at(1);
            text += &match kind {
                "i" if self.is_opencl => continue,
                "i" => format!("%{scalar} = OpTypeInt {bits} 1\n"),
                "u" => format!("%{scalar} = OpTypeInt {bits} 0\n"),
                "f" => format!("%{scalar} = OpTypeFloat {bits}\n"),
                _ => "%bool = OpTypeBool\n".to_owned(),
            };
            for rows in 2..=4 {
                let vector = format!("%v{rows}{scalar}");
                text += &format!("{vector} = OpTypeVector %{scalar} {rows}\n");
                if kind == "f" && !self.is_opencl {
                    for columns in 2..=4 {
                        let matrix = format!("%m{columns}x{rows}{scalar}");
                        text += &format!("{matrix} = OpTypeMatrix {vector} {columns}\n");
                    }
                }
            }
            for id in ids {
                if let Some(value) = id.strip_prefix(&format!("{scalar}_")) {
                    text += &format!("%{id} = OpConstant %{scalar} {value}\n");
                }
            }
        }
        text
    }

    fn apply_function(&self) -> String {
        let operand_scalars = scalars(&self.operands());
        let word_parameters = for_each(operand_scalars.len(), |n| {
            format!("%word{n} = OpFunctionParameter %u64\n")
        });
        let buffer_parameter = self.by_model("", "%out = OpFunctionParameter %block_pointer");
        let locals = &self.locals;
        let scalars = for_each(operand_scalars.len(), |n| unpack(n, operand_scalars[n]));
        let operands = self.construct_operands();
        let body = &self.body;
        let stores = self.store_results();
        format!(
            "%apply = OpFunction %void None %apply_type
            %call = OpFunctionParameter %u32
            {word_parameters}
            {buffer_parameter}
            %entry = OpLabel
            {locals}
            {scalars}
            {operands}
            {body}
            {stores}
            OpReturn
            OpFunctionEnd"
        )
    }

    /// Makes `%a` and the other operands from their scalars.
    fn construct_operands(&self) -> String {
        let mut text = String::new();
        let mut first = 0;
        for (ty, name) in self.operands().into_iter().zip('a'..) {
            let opcode = if ty.components == 1 {
                "OpCopyObject"
            } else {
                "OpCompositeConstruct"
            };
            let components = for_each(ty.components, |n| format!(" %in{}", first + n));
            text += &format!("%{name} = {opcode} %{}{components}\n", ty.name);
            first += ty.components;
        }
        text
    }

    /// Stores each scalar of `%r` and the other results, in the row of the call `%call`.
    fn store_results(&self) -> String {
        let results = self.results();
        let output = self.by_model("%global_out", "%out");
        let mut text = format!(
            "%first = OpIMul %u32 %call %u32_{}\n",
            scalars(&results).len()
        );
        let mut n = 0;
        for (ty, name) in results.into_iter().zip('r'..) {
            let scalar = ty.scalar;
            for component in 0..ty.components {
                text += &match ty.components {
                    1 => format!("%out{n} = OpCopyObject %{scalar} %{name}\n"),
                    _ => format!("%out{n} = OpCompositeExtract %{scalar} %{name} {component}\n"),
                };
                text += &pack(n, scalar);
                text += &format!(
                    "%at{n} = OpIAdd %u32 %first %u32_{n}
                    %to{n} = OpAccessChain %word_pointer {output} %u32_0 %at{n}
                    OpStore %to{n} %wide{n}\n"
                );
                n += 1;
            }
        }
        text
    }

    /// The call with the id `number`, on the row with the id `row`. Each of its words is loaded
    /// from the input, unless `constants` has it.
    fn call(&self, name: &str, number: &str, row: &str, constants: &[Option<u64>]) -> String {
        let input = self.by_model("%global_in", "%in");
        let output = self.by_model("", "%results");
        let count = constants.len();
        let words = for_each(count, |n| match constants[n] {
            Some(bits) => format!("%{name}_word{n} = OpCopyObject %u64 %u64_{bits}\n"),
            None => format!(
                "%{name}_at{n} = OpIAdd %u32 %{name}_start %u32_{n}
                %{name}_from{n} = OpAccessChain %word_pointer {input} %u32_0 %{name}_at{n}
                %{name}_word{n} = OpLoad %u64 %{name}_from{n}\n"
            ),
        });
        let arguments = for_each(count, |n| format!(" %{name}_word{n}"));
        format!(
            "%{name}_start = OpIMul %u32 {row} %u32_{count}
            {words}
            %{name} = OpFunctionCall %void %apply {number}{arguments} {output}\n"
        )
    }

    /// The call for a row, with all of its words as constants, or the first half, or the second.
    fn constant_call(&self, rows: &[Row], row: usize) -> String {
        let count = rows[row].len();
        let is_constant = |n: usize| match row % 3 {
            0 => true,
            1 => 2 * n < count,
            _ => 2 * n + 1 >= count,
        };
        let constants: Vec<Option<u64>> = (0..count)
            .map(|n| is_constant(n).then(|| rows[row][n]))
            .collect();
        let number = format!("%u32_{}", rows.len() + rows.len() / self.local_size + row);
        self.call(
            &format!("constant{row}"),
            &number,
            &format!("%u32_{row}"),
            &constants,
        )
    }

    fn main_function(&self, rows: &[Row], constant_rows: usize) -> String {
        let no_constants = vec![None; rows[0].len()];
        let mut calls = self.call("varying", "%index", "%index", &no_constants);
        if constant_rows > 0 {
            let uniform = self.call("uniform", "%after", "%group", &no_constants);
            calls += &if_zero("once_each", "%lane", &uniform);
            let constant = for_each(constant_rows, |row| self.constant_call(rows, row));
            calls += &if_zero("once", "%index", &constant);
        }
        let parameters = self.by_model(
            "",
            "%in = OpFunctionParameter %block_pointer
            %results = OpFunctionParameter %block_pointer",
        );
        let local_size = self.local_size;
        let row_count = rows.len();
        format!(
            "%main = OpFunction %void None %main_type
            {parameters}
            %start = OpLabel
            %lane = OpLoad %u32 %global_lane
            %groups = OpLoad %v3u32 %global_group
            %group = OpCompositeExtract %u32 %groups 0
            %before = OpIMul %u32 %group %u32_{local_size}
            %index = OpIAdd %u32 %before %lane
            %after = OpIAdd %u32 %group %u32_{row_count}
            {calls}
            OpReturn
            OpFunctionEnd"
        )
    }
}
