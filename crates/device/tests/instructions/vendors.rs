//! AMD's subgroup operations and functions of three operands.

use fastrand::Rng;

use crate::kernel::Kernel;
use crate::number::{Int, integers, tuples, wrap};

fn with_ballot(signature: &str, body: &str) -> Kernel {
    let mut kernel = Kernel::new(signature, body);
    kernel.capabilities = "OpCapability Groups\nOpExtension \"SPV_AMD_shader_ballot\"\n".into();
    kernel.imports = "%amd = OpExtInstImport \"SPV_AMD_shader_ballot\"\n".into();
    kernel.declarations = "\n\n%offsets = OpConstantComposite %v4u32 %u32_2 %u32_2 %u32_0 %u32_1
        %masks = OpConstantComposite %v3u32 %u32_29 %u32_4 %u32_17"
        .into();
    kernel
}

#[test]
fn swizzles_and_counts() {
    let body = "%r = OpExtInst %u32 %amd SwizzleInvocationsAMD %a %offsets
        %s = OpExtInst %u32 %amd SwizzleInvocationsMaskedAMD %a %masks
        %count = OpExtInst %u32 %amd MbcntAMD %a
        %t = OpExtInst %u32 %amd WriteInvocationAMD %count %u32_99 %u32_5
        %u = OpGroupUMaxNonUniformAMD %u32 %u32_3 InclusiveScan %a";
    let mut kernel = with_ballot("u32 -> u32 u32 u32 u32", body);
    kernel.subgroup_size = 64;
    let rng = &mut Rng::with_seed(1);
    let values: Vec<_> = (0..64).map(|_| u64::from(rng.u32(..))).collect();
    let wanted = (0..64).map(|lane: usize| {
        let count = if lane == 5 {
            99
        } else {
            (values[lane] & ((1 << lane) - 1)).count_ones().into()
        };
        let sources = [
            lane / 4 * 4 + [2, 2, 0, 1][lane % 4],
            ((lane & 29 | 4) ^ 17) + lane / 32 * 32,
        ];
        vec![
            values[sources[0]],
            values[sources[1]],
            count,
            values[..=lane].iter().copied().max().unwrap(),
        ]
    });
    kernel.gives(
        &values.iter().map(|&value| vec![value]).collect::<Vec<_>>(),
        &wanted.collect::<Vec<_>>(),
    );
}

#[test]
fn swizzles_read_zero_from_absent_invocations() {
    let body = "%takes_part = OpINotEqual %bool %a %u32_0\nOpBranch %head\n%head = OpLabel
        OpSelectionMerge %join None
        OpBranchConditional %takes_part %inside %join
        %inside = OpLabel
        %near = OpExtInst %u32 %amd SwizzleInvocationsAMD %a %offsets
        %far = OpExtInst %u32 %amd SwizzleInvocationsMaskedAMD %a %masks
        OpBranch %join
        %join = OpLabel
        %r = OpPhi %u32 %near %inside %u32_7 %head
        %s = OpPhi %u32 %far %inside %u32_7 %head";
    let values: Vec<_> = (0..64)
        .map(|n| vec![if n % 3 == 0 { 0 } else { 100 + n }])
        .collect();
    for size in [8, 32] {
        let mut kernel = with_ballot("u32 -> u32 u32", body);
        kernel.subgroup_size = size as u32;
        let wanted = (0..64).map(|n: usize| {
            let lane = n % size;
            let subgroup = &values[n / size * size..][..size];
            let sources = [lane / 4 * 4 + [2, 2, 0, 1][lane % 4], (lane & 29 | 4) ^ 17];
            sources
                .map(|source| {
                    if values[n] == [0] {
                        7
                    } else {
                        subgroup.get(source).map_or(0, |row| row[0])
                    }
                })
                .into()
        });
        kernel.gives(&values, &wanted.collect::<Vec<_>>());
    }
}

#[test]
fn a_count_may_have_64_bits() {
    let mut kernel = with_ballot("u64 -> u64", "%r = OpExtInst %u64 %amd MbcntAMD %a");
    kernel.subgroup_size = 64;
    kernel.gives(
        &vec![vec![u64::MAX << 1]; 64],
        &(0..64u64)
            .map(|lane| vec![lane.saturating_sub(1)])
            .collect::<Vec<_>>(),
    );
}

#[test]
fn a_write_needs_one_index_and_one_value() {
    for operands in ["%u32_1 %u32_32", "%u32_1 %a", "%a %u32_9"] {
        let body = format!(
            "%all = OpExtInst %u32 %amd WriteInvocationAMD %u32_0 {operands}
            %r = OpUDiv %u32 %all %u32_9"
        );
        let mut kernel = with_ballot("u32 -> u32", &body);
        kernel.finding = Some("undefined-result");
        kernel.gives(
            &(0..64).map(|n| vec![5 + n % 2]).collect::<Vec<_>>(),
            &vec![vec![0]; 64],
        );
    }
}

#[test]
fn least_middle_and_greatest() {
    let calls = ["%r = SMin3", "%s = SMid3", "%t = SMax3", "%u = UMid3"];
    let body: String = calls
        .map(|call| call.replace("= ", "= OpExtInst %i32 %amd ") + "AMD %a %b %c\n")
        .concat();
    let mut kernel = Kernel::new("i32 i32 i32 -> i32 i32 i32 i32", body);
    kernel.capabilities = "OpExtension \"SPV_AMD_shader_trinary_minmax\"\n".into();
    kernel.imports = "%amd = OpExtInstImport \"SPV_AMD_shader_trinary_minmax\"\n".into();
    let rng = &mut Rng::with_seed(2);
    kernel.equals(tuples(&integers(32, rng), 3, rng), |row| {
        let mut signed = [0, 1, 2].map(|n| Int::new(row[n], 32).s);
        let mut unsigned = row.to_vec();
        signed.sort_unstable();
        unsigned.sort_unstable();
        Some(
            signed
                .into_iter()
                .map(|value| wrap(value, 32))
                .chain([unsigned[1]])
                .collect(),
        )
    });
}
