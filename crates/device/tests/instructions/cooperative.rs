//! Cooperative matrices, against the sums that define them. Their components are small, so every
//! order gives the same.

use std::sync::Arc;

use fastrand::Rng;
use spirula_device::{Engine, HostMemory, Pipeline, VectorLevel};
use spirula_ir::Module;

use crate::number::{Float, wrap};
use crate::support;

#[derive(Clone, Copy, Debug)]
struct Case {
    /// M, N and K.
    shape: [usize; 3],
    /// The components of A and B, and those of C and the result.
    types: [&'static str; 2],
    /// Whether each of A, B and C lies by columns.
    by_columns: [bool; 3],
    subgroup_size: usize,
    /// The operands of the product.
    flags: &'static str,
    /// What is added to every component of C beforehand.
    bias: i64,
    /// How many of each subgroup's invocations take part.
    active: usize,
}

const PLAIN: Case = Case {
    shape: [16; 3],
    types: ["f16", "f32"],
    by_columns: [false; 3],
    subgroup_size: 32,
    flags: "",
    bias: 0,
    active: 128,
};

/// The scalars from one row or column to the next, and from one subgroup's matrix to the next.
const STRIDE: usize = 48;
const MATRIX: usize = STRIDE * STRIDE;
const SUBGROUPS: usize = 3;

fn bits(ty: &str) -> u32 {
    ty.trim_start_matches(char::is_alphabetic).parse().unwrap()
}

fn encode(ty: &str, value: i64) -> Vec<u8> {
    let encoded = match ty {
        "f16" => Float::HALF.encode(value as f64),
        "f32" => Float::SINGLE.encode(value as f64),
        "bf16" => half::bf16::from_f64(value as f64).to_bits().into(),
        _ => wrap(value.into(), bits(ty)),
    };
    encoded.to_le_bytes()[..bits(ty) as usize / 8].into()
}

/// The instruction that declares a scalar type.
fn declaration(ty: &str) -> String {
    match ty {
        "bf16" => "%bf16 = OpTypeFloat 16 BFloat16KHR".into(),
        _ if ty.starts_with('f') => format!("%{ty} = OpTypeFloat {}", bits(ty)),
        _ => format!("%{ty} = OpTypeInt {} 1", bits(ty)),
    }
}

/// A, B or C.
struct Matrix {
    name: &'static str,
    /// Its binding, which is also the number of its use.
    index: usize,
    component: &'static str,
    rows: usize,
    columns: usize,
    is_by_columns: bool,
}

impl Matrix {
    /// Where a subgroup's matrix has a component, counted in components.
    fn position(&self, subgroup: usize, row: usize, column: usize) -> usize {
        let within = if self.is_by_columns {
            column * STRIDE + row
        } else {
            row * STRIDE + column
        };
        subgroup * MATRIX + within
    }

    fn bytes(&self, values: &[i64]) -> Vec<u8> {
        values
            .iter()
            .flat_map(|&value| encode(self.component, value))
            .collect()
    }

    fn decorations(&self) -> String {
        let Self { name, index, .. } = self;
        format!("OpDecorate %{name} DescriptorSet 0\nOpDecorate %{name} Binding {index}\n")
    }

    fn declarations(&self) -> String {
        let Self {
            name,
            index,
            component,
            rows,
            columns,
            ..
        } = self;
        let layout = u8::from(self.is_by_columns);
        let per_word = 32 / bits(component) as usize;
        let stride = STRIDE / per_word;
        let size = MATRIX / per_word;
        format!(
            "%{name} = OpVariable %buffer StorageBuffer
            %{name}_use = OpConstant %u32 {index}
            %{name}_rows = OpSpecConstant %u32 {rows}
            %{name}_columns = OpConstant %u32 {columns}
            %{name}_type = OpTypeCooperativeMatrixKHR %{component} %subgroup \
                %{name}_rows %{name}_columns %{name}_use
            %{name}_layout = OpConstant %u32 {layout}
            %{name}_stride = OpConstant %u32 {stride}
            %{name}_size = OpConstant %u32 {size}\n"
        )
    }

    /// The stride of B is a constant, and those of the others are known only at run time.
    fn load(&self) -> String {
        let name = self.name;
        let zero = if name == "b" {
            "%zero"
        } else {
            "%unknown_zero"
        };
        format!(
            "%{name}_start = OpIMul %u32 %which %{name}_size
            %{name}_at = OpAccessChain %word %{name} %zero %{name}_start
            %{name}_step = OpIAdd %u32 %{name}_stride {zero}
            %{name}_value = OpCooperativeMatrixLoadKHR %{name}_type \
                %{name}_at %{name}_layout %{name}_step\n"
        )
    }
}

impl Case {
    fn matrices(self) -> [Matrix; 3] {
        let [m, n, k] = self.shape;
        let [narrow, wide] = self.types;
        let matrix = |name, index: usize, component, rows, columns| Matrix {
            name,
            index,
            component,
            rows,
            columns,
            is_by_columns: self.by_columns[index],
        };
        [
            matrix("a", 0, narrow, m, k),
            matrix("b", 1, narrow, k, n),
            matrix("c", 2, wide, m, n),
        ]
    }

    /// Makes `%result` one more than `%product`, with each way to spell a matrix of one value. A
    /// bfloat16 cannot be added to, and goes without.
    fn increment(self) -> String {
        let [_, wide] = self.types;
        let add = match wide {
            "bf16" => return "%result = OpCopyObject %c_type %product".into(),
            "i32" => "OpIAdd",
            _ => "OpFAdd",
        };
        format!(
            "%built = OpCompositeConstruct %c_type %one
            %less = {add} %c_type %product %minuses
            %same = {add} %c_type %less %ones
            %result = {add} %c_type %same %built"
        )
    }

    /// Each subgroup works out `A * B + C + 1` in place of its C. All three are reached through
    /// words, and a wrong `OpCooperativeMatrixLengthKHR` would spoil the strides.
    fn module(self) -> Arc<Module> {
        let Self { flags, active, .. } = self;
        let [m, n, _] = self.shape;
        let [narrow, wide] = self.types;
        let local_size = SUBGROUPS * self.subgroup_size;
        let share = m * n / self.subgroup_size;
        let mut scalar_types = declaration(narrow);
        if wide != narrow {
            scalar_types += &format!("\n{}", declaration(wide));
        }
        let matrices = self.matrices();
        let decorations: String = matrices.iter().map(Matrix::decorations).collect();
        let declarations: String = matrices.iter().map(Matrix::declarations).collect();
        let loads: String = matrices.iter().map(Matrix::load).collect();
        let increment = self.increment();
        let module = support::assemble(&format!(
            r#"OpCapability Shader
            OpCapability Float16
            OpCapability Int8
            OpCapability GroupNonUniform
            OpCapability VulkanMemoryModel
            OpCapability CooperativeMatrixKHR
            OpCapability ReplicatedCompositesEXT
            OpCapability BFloat16TypeKHR
            OpCapability BFloat16CooperativeMatrixKHR
            OpExtension "SPV_KHR_bfloat16"
            OpExtension "SPV_KHR_cooperative_matrix"
            OpExtension "SPV_EXT_replicated_composites"
            OpMemoryModel Logical Vulkan
            OpEntryPoint GLCompute %main "main" %a %b %c %id %lane
            OpExecutionMode %main LocalSize {local_size} 1 1
            {decorations}
            OpDecorate %words ArrayStride 4
            OpMemberDecorate %block 0 Offset 0
            OpDecorate %block Block
            OpDecorate %id BuiltIn SubgroupId
            OpDecorate %lane BuiltIn SubgroupLocalInvocationId

            %void = OpTypeVoid
            %signature = OpTypeFunction %void
            %bool = OpTypeBool
            %u32 = OpTypeInt 32 0
            {scalar_types}
            %zero = OpConstant %u32 0
            %subgroup = OpConstant %u32 3
            %active = OpConstant %u32 {active}
            %words = OpTypeRuntimeArray %u32
            %block = OpTypeStruct %words
            %buffer = OpTypePointer StorageBuffer %block
            %word = OpTypePointer StorageBuffer %u32
            %input = OpTypePointer Input %u32
            %id = OpVariable %input Input
            %lane = OpVariable %input Input
            {declarations}
            %one = OpConstant %{wide} 1
            %ones = OpConstantComposite %c_type %one
            %minus = OpConstant %{wide} -1
            %minuses = OpConstantCompositeReplicateEXT %c_type %minus
            %length = OpSpecConstantOp %u32 CooperativeMatrixLengthKHR %c_type
            %share = OpConstant %u32 {share}

            %main = OpFunction %void None %signature
            %entry = OpLabel
            %which = OpLoad %u32 %id
            %size = OpArrayLength %u32 %a 0
            %none = OpIEqual %bool %size %zero
            %surplus = OpISub %u32 %length %share
            %unknown_zero = OpSelect %u32 %none %active %surplus
            %own_lane = OpLoad %u32 %lane
            %takes_part = OpULessThan %bool %own_lane %active
            OpSelectionMerge %end None
            OpBranchConditional %takes_part %work %end
            %work = OpLabel
            {loads}
            %product = OpCooperativeMatrixMulAddKHR %c_type %a_value %b_value %c_value {flags}
            {increment}
            OpCooperativeMatrixStoreKHR %c_at %result %c_layout %c_step
            OpBranch %end
            %end = OpLabel
            OpReturn
            OpFunctionEnd"#
        ));
        assert_eq!(
            spirula_val::validate(&module, &Default::default()),
            [],
            "{self:?}"
        );
        module
    }

    /// What the shader should leave in C.
    fn reference(self, [a_values, b_values, c_values]: &[Vec<i64>; 3]) -> Vec<i64> {
        let [a, b, c] = self.matrices();
        let is_unsigned = a.component == "i8" && self.flags.is_empty();
        let read = |value: i64| if is_unsigned { value & 0xff } else { value };
        let increment = i64::from(c.component != "bf16");
        let mut results = c_values.clone();
        for subgroup in 0..SUBGROUPS {
            for row in 0..c.rows {
                for column in 0..c.columns {
                    let result = &mut results[c.position(subgroup, row, column)];
                    for step in 0..a.columns {
                        let left = a_values[a.position(subgroup, row, step)];
                        let right = b_values[b.position(subgroup, step, column)];
                        *result += read(left) * read(right);
                    }
                    *result = (*result).min(i32::MAX.into()) + increment;
                }
            }
        }
        results
    }

    /// The codes of the checker's findings. If there are none, every engine has given the right
    /// results.
    fn run(self) -> Vec<String> {
        let rng = &mut Rng::with_seed(1);
        let module = self.module();
        let matrices = self.matrices();
        let values: [Vec<i64>; 3] = [0, 0, self.bias].map(|bias| {
            (0..SUBGROUPS * MATRIX)
                .map(|_| bias + rng.i64(-2..3))
                .collect()
        });
        let wanted = matrices[2].bytes(&self.reference(&values));

        let host = VectorLevel::host();
        let mut engines = vec![(Engine::Check, host)];
        engines.extend(
            support::unchecked_engines()
                .filter(|&(engine, level)| engine == Engine::Vm || level == host),
        );
        for (engine, level) in engines {
            let mut options = support::options(engine, level);
            options.subgroup_size = self.subgroup_size as u32;
            let buffers =
                [0, 1, 2].map(|n| HostMemory::from_bytes(&matrices[n].bytes(&values[n])).unwrap());
            let pipeline = Pipeline::new(module.clone(), &options).unwrap();
            let outcome = pipeline.dispatch(&support::dispatch(1, &buffers)).unwrap();
            if !outcome.is_empty() {
                let diagnostics = outcome.diagnostics();
                return diagnostics
                    .iter()
                    .map(|finding| finding.code.to_string())
                    .collect();
            }
            assert!(
                buffers[2].to_vec() == wanted,
                "{engine:?} at {level} on {self:?}"
            );
        }
        Vec::new()
    }
}

fn all_pass(cases: impl IntoIterator<Item = Case>) {
    for case in cases {
        assert_eq!(case.run(), [""; 0], "{case:?}");
    }
}

#[test]
fn each_subgroup_size_and_layout() {
    let layouts = |n: usize| [0, 1, 2].map(|bit| (n + 1) >> bit & 1 != 0);
    all_pass((0..6).map(|n| Case {
        subgroup_size: 4 << n,
        by_columns: layouts(n),
        ..PLAIN
    }));
}

#[test]
fn other_shapes() {
    all_pass(
        [[8, 8, 8], [16, 8, 16], [8, 32, 16], [24, 16, 8]].map(|shape| Case { shape, ..PLAIN }),
    );
}

#[test]
fn other_types() {
    all_pass(
        [
            ["f16", "f16"],
            ["f32", "f32"],
            ["bf16", "f32"],
            ["bf16", "bf16"],
        ]
        .map(|types| Case { types, ..PLAIN }),
    );
    let integers = Case {
        types: ["i8", "i32"],
        shape: [16, 16, 32],
        ..PLAIN
    };
    let signed = "MatrixASignedComponentsKHR|MatrixBSignedComponentsKHR";
    let saturating = "MatrixASignedComponentsKHR|MatrixBSignedComponentsKHR|MatrixCSignedComponentsKHR|\
        MatrixResultSignedComponentsKHR|SaturatingAccumulationKHR";
    all_pass([
        integers,
        Case {
            flags: signed,
            ..integers
        },
        Case {
            flags: saturating,
            bias: i64::from(i32::MAX) - 2,
            ..integers
        },
    ]);
}

#[test]
fn half_a_subgroup_is_reported() {
    let findings = Case {
        active: 16,
        ..PLAIN
    }
    .run();
    assert!(
        !findings.is_empty() && findings.iter().all(|code| code == "undefined-result"),
        "{findings:?}"
    );
}
