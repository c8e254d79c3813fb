//! Specialisation constants, and the arrays and workgroups that they size.

use spirula_ir::{Constant, Constants, Layouts, SpecValues, reflect};

use crate::Sample;

pub const SPECIALISED: &str = r#"
    OpEntryPoint GLCompute %main "main"
    OpExecutionModeId %main LocalSizeId %double %one %chosen
    OpName %n "n"
    OpDecorate %n SpecId 0
    OpDecorate %twin SpecId 0
    OpDecorate %flag SpecId 1
    OpDecorate %small SpecId 2
    OpDecorate %wide SpecId 3
    OpDecorate %scale SpecId 4
    %void = OpTypeVoid
    %fn = OpTypeFunction %void
    %bool = OpTypeBool
    %i8 = OpTypeInt 8 1
    %u32 = OpTypeInt 32 0
    %u64 = OpTypeInt 64 0
    %f32 = OpTypeFloat 32
    %bvec3 = OpTypeVector %bool 3
    %uvec2 = OpTypeVector %u32 2
    %uvec3 = OpTypeVector %u32 3
    %one = OpConstant %u32 1
    %zeros = OpConstantNull %uvec3
    %n = OpSpecConstant %u32 4
    %twin = OpSpecConstant %u32 5
    %flag = OpSpecConstantTrue %bool
    %small = OpSpecConstant %i8 -2
    %wide = OpSpecConstant %u64 0x100000002
    %scale = OpSpecConstant %f32 1.5
    %double = OpSpecConstantOp %u32 IAdd %n %n
    %chosen = OpSpecConstantOp %u32 Select %flag %twin %one
    %extended = OpSpecConstantOp %u32 SConvert %small
    %shifted = OpSpecConstantOp %u64 ShiftLeftLogical %wide %n
    %halves = OpSpecConstantOp %uvec2 Bitcast %wide
    %quantized = OpSpecConstantOp %f32 QuantizeToF16 %scale
    %size = OpSpecConstantComposite %uvec3 %n %chosen %one
    %inserted = OpSpecConstantOp %uvec3 CompositeInsert %double %zeros 1
    %shuffled = OpSpecConstantOp %uvec2 VectorShuffle %size %inserted 4 0
    %greater = OpSpecConstantOp %bvec3 UGreaterThan %size %inserted
    %larger = OpSpecConstantOp %uvec3 Select %greater %size %inserted
    %length = OpSpecConstantOp %u32 CompositeExtract %shuffled 0
    %array = OpTypeArray %u64 %length
    %filled = OpSpecConstantCompositeReplicateEXT %uvec2 %n
    %main = OpFunction %void None %fn
    %entry = OpLabel
    OpReturn
    OpFunctionEnd
"#;

fn given() -> SpecValues {
    [
        (0, 3),
        (1, 0),
        (2, 0x180),
        (3, 0x7_0000_0001),
        (4, 0.1f32.to_bits().into()),
    ]
    .into()
}

fn scalars_of(value: &Constant) -> Vec<u64> {
    match value {
        Constant::Composite(parts) => parts.iter().flat_map(scalars_of).collect(),
        scalar => vec![scalar.bits().unwrap()],
    }
}

#[test]
fn operations_follow_the_defaults_or_the_given_values() {
    let sample = Sample::new(SPECIALISED);
    let tables =
        [SpecValues::new(), given()].map(|values| Constants::specialised(&sample.module, &values));
    // Each constant, with its scalars by default and under the given values.
    let cases: &[(&str, [&[u64]; 2])] = &[
        ("twin", [&[5], &[3]]),
        ("small", [&[0xfe], &[0x80]]),
        ("chosen", [&[5], &[1]]),
        ("extended", [&[0xffff_fffe], &[0xffff_ff80]]),
        ("shifted", [&[0x10_0000_0020], &[0x38_0000_0008]]),
        ("halves", [&[2, 1], &[1, 7]]),
        ("quantized", [&[0x3fc0_0000], &[0x3dcc_c000]]),
        ("inserted", [&[0, 8, 0], &[0, 6, 0]]),
        ("shuffled", [&[8, 4], &[6, 3]]),
        ("larger", [&[4, 8, 1], &[3, 6, 1]]),
        ("filled", [&[4, 4], &[3, 3]]),
    ];
    for (name, expected) in cases {
        let id = sample.id(name);
        for (table, expected) in tables.iter().zip(expected) {
            assert_eq!(scalars_of(table.get(id).unwrap()), *expected, "{name}");
        }
        assert_eq!(Constants::fixed(&sample.module).get(id), None, "{name}");
    }
}

#[test]
fn they_size_arrays_and_workgroups() {
    let built_in =
        SPECIALISED.replace("%void =", "OpDecorate %size BuiltIn WorkgroupSize\n%void =");
    for (text, values, bytes, workgroup) in [
        (SPECIALISED, SpecValues::new(), 64, [8, 1, 5]),
        (SPECIALISED, given(), 48, [6, 1, 1]),
        (&built_in, SpecValues::new(), 64, [4, 5, 1]),
        (&built_in, given(), 48, [3, 1, 1]),
    ] {
        let sample = Sample::new(text);
        let module = &sample.module;
        let array = sample.id("array").as_type();
        let constants = Constants::specialised(module, &values);
        let layout = Layouts::new(module, &constants).of(array).unwrap();
        assert_eq!(layout.size, bytes);
        let entry = reflect::entry_point(module, None).unwrap();
        assert_eq!(entry.workgroup_size(module, &constants), Some(workgroup));
        let unspecialised = Constants::fixed(module);
        assert!(Layouts::new(module, &unspecialised).of(array).is_err());
    }
}

#[test]
fn reflection_lists_each_with_its_default() {
    let sample = Sample::new(SPECIALISED);
    let describe = |constant: reflect::SpecConstant| {
        let name = constant.name.unwrap_or_default();
        format!(
            "{} {name}: {} = {:#x}",
            constant.spec_id, constant.ty, constant.default
        )
    };
    let listed: Vec<String> = reflect::spec_constants(&sample.module)
        .into_iter()
        .map(describe)
        .collect();
    assert_eq!(
        listed,
        [
            "0 n: u32 = 0x4",
            "0 : u32 = 0x5",
            "1 : bool = 0x1",
            "2 : i8 = 0xfe",
            "3 : u64 = 0x100000002",
            "4 : f32 = 0x3fc00000"
        ]
    );
}
