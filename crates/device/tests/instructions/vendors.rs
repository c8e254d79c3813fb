//! AMD's subgroup operations and functions of three operands.

use fastrand::Rng;

use crate::kernel::Kernel;
use crate::number::{Int, integers, tuples, wrap};

#[test]
fn swizzles_and_counts() {
    let body = "%r = OpExtInst %u32 %amd SwizzleInvocationsAMD %a %offsets
        %s = OpExtInst %u32 %amd SwizzleInvocationsMaskedAMD %a %masks\n%count = OpExtInst %u32 %amd MbcntAMD %a
        %t = OpExtInst %u32 %amd WriteInvocationAMD %count %u32_99 %u32_5\n%u = OpGroupUMaxNonUniformAMD %u32 %u32_3 InclusiveScan %a";
    let mut kernel = Kernel::new("u32 -> u32 u32 u32 u32", body);
    kernel.needs = "OpCapability Groups\nOpExtension \"SPV_AMD_shader_ballot\"\n".into();
    kernel.imports = "%amd = OpExtInstImport \"SPV_AMD_shader_ballot\"\n".into();
    kernel.declarations = "\n\n%offsets = OpConstantComposite %v4u32 %u32_2 %u32_2 %u32_0 %u32_1
        %masks = OpConstantComposite %v3u32 %u32_29 %u32_4 %u32_17"
        .into();
    kernel.subgroup_size = 64;
    let rng = &mut Rng::with_seed(1);
    let values = Vec::from_iter((0..64).map(|_| u64::from(rng.u32(..))));
    let wanted = (0..64).map(|lane: usize| {
        let count = if lane == 5 { 99 } else { (values[lane] & ((1 << lane) - 1)).count_ones().into() };
        let sources = [lane / 4 * 4 + [2, 2, 0, 1][lane % 4], ((lane & 29 | 4) ^ 17) + lane / 32 * 32];
        vec![values[sources[0]], values[sources[1]], count, values[..=lane].iter().copied().max().unwrap()]
    });
    kernel.gives(&Vec::from_iter(values.iter().map(|&value| vec![value])), &Vec::from_iter(wanted));
}

#[test]
fn least_middle_and_greatest() {
    let calls = ["%r = SMin3", "%s = SMid3", "%t = SMax3", "%u = UMid3"];
    let body = String::from_iter(calls.map(|call| call.replace("= ", "= OpExtInst %i32 %amd ") + "AMD %a %b %c\n"));
    let mut kernel = Kernel::new("i32 i32 i32 -> i32 i32 i32 i32", body);
    kernel.needs = "OpExtension \"SPV_AMD_shader_trinary_minmax\"\n".into();
    kernel.imports = "%amd = OpExtInstImport \"SPV_AMD_shader_trinary_minmax\"\n".into();
    let rng = &mut Rng::with_seed(2);
    kernel.equals(tuples(&integers(32, rng), 3, rng), |row| {
        let (mut signed, mut unsigned) = ([0, 1, 2].map(|n| Int::new(row[n], 32).s), row.to_vec());
        signed.sort_unstable();
        unsigned.sort_unstable();
        Some(signed.into_iter().map(|it| wrap(it, 32)).chain([unsigned[1]]).collect())
    });
}
