//! Cooperative matrices, against the sums that define them. Their components are small, so every order gives the same.

use std::sync::Arc;

use fastrand::Rng;
use spirula_binary::Binary;
use spirula_device::{Bindings, Buffer, Dispatch, Engine, Options, Pipeline, VectorLevel};
use spirula_ir::Module;

use crate::number::{Float, wrap};

#[derive(Clone, Copy, Debug)]
struct Case {
    /// M, N and K.
    shape: [usize; 3],
    /// The components of A and B, and those of C and the result.
    types: [&'static str; 2],
    /// Whether each of A, B and C lies by columns.
    by_columns: [bool; 3],
    subgroup_size: usize,
    /// The operands of the product, and what every component of C has more.
    flags: &'static str,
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

impl Case {
    /// Each subgroup works out `A * B + C + 1` in place of its C, with each way to spell a matrix of one value.
    /// A bfloat16 cannot be added to, and goes without the 1. All three are reached through words, and a wrong length would spoil the strides.
    fn module(self) -> Module {
        let Self {
            shape: [m, n, k],
            types: [narrow, wide],
            subgroup_size,
            flags,
            active,
            ..
        } = self;
        let declare = |ty: &str| match ty {
            "bf16" => "OpTypeFloat 16 BFloat16KHR".into(),
            _ if ty.starts_with('f') => format!("OpTypeFloat {}", bits(ty)),
            _ => format!("OpTypeInt {} 1", bits(ty)),
        };
        let own = if wide == narrow {
            String::new()
        } else {
            format!("%{wide} = {}", declare(wide))
        };
        let mut decorations = String::new();
        let mut variables = String::new();
        let mut loads = String::new();
        for (index, (name, ty, rows, columns)) in
            [("a", narrow, m, k), ("b", narrow, k, n), ("c", wide, m, n)]
                .into_iter()
                .enumerate()
        {
            let per_word = 32 / bits(ty) as usize;
            let layout = u8::from(self.by_columns[index]);
            decorations += &format!(
                "OpDecorate %{name} DescriptorSet 0\nOpDecorate %{name} Binding {index}\n"
            );
            variables += &format!(
                "%{name} = OpVariable %buffer StorageBuffer\n%{name}_use = OpConstant %u32 {index}
                %{name}_rows = OpSpecConstant %u32 {rows}\n%{name}_columns = OpConstant %u32 {columns}
                %{name}_type = OpTypeCooperativeMatrixKHR %{ty} %subgroup %{name}_rows %{name}_columns %{name}_use
                %{name}_layout = OpConstant %u32 {layout}\n%{name}_stride = OpConstant %u32 {}\n%{name}_size = OpConstant %u32 {}\n",
                STRIDE / per_word,
                MATRIX / per_word
            );
            loads += &format!(
                "%{name}_start = OpIMul %u32 %which %{name}_size\n%{name}_at = OpAccessChain %word %{name} %zero %{name}_start
                %{name}_step = OpIAdd %u32 %{name}_stride {}
                %{name}_value = OpCooperativeMatrixLoadKHR %{name}_type %{name}_at %{name}_layout %{name}_step\n",
                if name == "b" { "%zero" } else { "%unknown_zero" }
            );
        }
        let add = if wide.contains('f') {
            "OpFAdd"
        } else {
            "OpIAdd"
        };
        let last = match wide {
            "bf16" => "%result = OpCopyObject %c_type %product".into(),
            _ => format!(
                "%built = OpCompositeConstruct %c_type %one\n%less = {add} %c_type %product %minuses
                %same = {add} %c_type %less %ones\n%result = {add} %c_type %same %built"
            ),
        };
        let text = format!(
            "OpCapability Shader\nOpCapability Float16\nOpCapability Int8\nOpCapability GroupNonUniform
            OpCapability VulkanMemoryModel\nOpCapability CooperativeMatrixKHR\nOpCapability ReplicatedCompositesEXT
            OpCapability BFloat16TypeKHR\nOpCapability BFloat16CooperativeMatrixKHR\nOpExtension \"SPV_KHR_bfloat16\"
            OpExtension \"SPV_KHR_cooperative_matrix\"\nOpExtension \"SPV_EXT_replicated_composites\"
            OpMemoryModel Logical Vulkan\nOpEntryPoint GLCompute %main \"main\" %a %b %c %id %lane
            OpExecutionMode %main LocalSize {} 1 1\n{decorations}OpDecorate %words ArrayStride 4
            OpMemberDecorate %block 0 Offset 0\nOpDecorate %block Block
            OpDecorate %id BuiltIn SubgroupId\nOpDecorate %lane BuiltIn SubgroupLocalInvocationId
            %void = OpTypeVoid\n%signature = OpTypeFunction %void\n%bool = OpTypeBool\n%u32 = OpTypeInt 32 0
            %{narrow} = {}\n{own}\n%zero = OpConstant %u32 0\n%subgroup = OpConstant %u32 3\n%active = OpConstant %u32 {active}
            %words = OpTypeRuntimeArray %u32\n%block = OpTypeStruct %words\n%buffer = OpTypePointer StorageBuffer %block
            %word = OpTypePointer StorageBuffer %u32\n%input = OpTypePointer Input %u32
            %id = OpVariable %input Input\n%lane = OpVariable %input Input\n{variables}
            %one = OpConstant %{wide} 1\n%ones = OpConstantComposite %c_type %one
            %minus = OpConstant %{wide} -1\n%minuses = OpConstantCompositeReplicateEXT %c_type %minus
            %length = OpSpecConstantOp %u32 CooperativeMatrixLengthKHR %c_type\n%share = OpConstant %u32 {}
            %main = OpFunction %void None %signature\n%entry = OpLabel\n%which = OpLoad %u32 %id
            %size = OpArrayLength %u32 %a 0\n%none = OpIEqual %bool %size %zero\n%surplus = OpISub %u32 %length %share
            %unknown_zero = OpSelect %u32 %none %active %surplus\n%own_lane = OpLoad %u32 %lane
            %takes_part = OpULessThan %bool %own_lane %active\nOpSelectionMerge %end None
            OpBranchConditional %takes_part %work %end\n%work = OpLabel\n{loads}
            %product = OpCooperativeMatrixMulAddKHR %c_type %a_value %b_value %c_value {flags}
            {last}\nOpCooperativeMatrixStoreKHR %c_at %result %c_layout %c_step\nOpBranch %end
            %end = OpLabel\nOpReturn\nOpFunctionEnd",
            SUBGROUPS * subgroup_size,
            declare(narrow),
            m * n / subgroup_size,
        );
        let words = spirula_text::assemble(&text, &Default::default())
            .unwrap_or_else(|error| panic!("{error}\n{text}"));
        let module = Module::read(&Binary::from_words(words).unwrap()).unwrap();
        assert_eq!(
            spirula_val::validate(&module, &Default::default()),
            [],
            "{self:?}"
        );
        module
    }

    /// The codes of the checker's findings. If there are none, every engine has given the right results.
    fn run(self) -> Vec<String> {
        let rng = &mut Rng::with_seed(1);
        let module = Arc::new(self.module());
        let [m, n, k] = self.shape;
        let [a, b, c] = [0, 0, self.bias]
            .map(|bias| Vec::from_iter((0..SUBGROUPS * MATRIX).map(|_| bias + rng.i64(-2..3))));
        let mut wanted = c.clone();
        for (subgroup, row, column) in
            (0..SUBGROUPS * m * n).map(|it| (it / (m * n), it / n % m, it % n))
        {
            let at = |matrix: usize, row: usize, column: usize| {
                subgroup * MATRIX
                    + if self.by_columns[matrix] {
                        column * STRIDE + row
                    } else {
                        row * STRIDE + column
                    }
            };
            let read = |value: i64| {
                if self.types[0] == "i8" && self.flags.is_empty() {
                    value & 0xff
                } else {
                    value
                }
            };
            let sum: i64 = (0..k)
                .map(|step| read(a[at(0, row, step)]) * read(b[at(1, step, column)]))
                .sum();
            wanted[at(2, row, column)] = (sum + c[at(2, row, column)]).min(i32::MAX.into())
                + i64::from(self.types[1] != "bf16");
        }
        let bytes = |values: &[i64], ty: usize| {
            Vec::from_iter(values.iter().flat_map(|&it| encode(self.types[ty], it)))
        };
        let hosts = crate::support::unchecked_engines()
            .filter(|it| it.0 == Engine::Vm || it.1 == VectorLevel::host());
        for (engine, level) in [(Engine::Check, VectorLevel::host())]
            .into_iter()
            .chain(hosts)
        {
            let mut options = Options::default();
            (options.engine, options.vector_level, options.subgroup_size) =
                (engine, level, self.subgroup_size as u32);
            let buffers = [bytes(&a, 0), bytes(&b, 0), bytes(&c, 1)]
                .map(|bytes| Buffer::from_bytes(&bytes).unwrap());
            let mut dispatch = Dispatch::new([1; 3]);
            dispatch.bindings = Bindings::of_buffers(&buffers).unwrap();
            let findings = Pipeline::new(module.clone(), &options)
                .unwrap()
                .dispatch(&dispatch)
                .unwrap();
            if !findings.is_empty() {
                return findings
                    .diagnostics()
                    .iter()
                    .map(|finding| finding.code.to_string())
                    .collect();
            }
            assert!(
                buffers[2].bytes() == bytes(&wanted, 1),
                "{engine:?} at {level:?} on {self:?}"
            );
        }
        Vec::new()
    }
}

fn all_pass(cases: impl IntoIterator<Item = Case>) {
    cases
        .into_iter()
        .for_each(|case| assert_eq!(case.run(), [""; 0], "{case:?}"));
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
