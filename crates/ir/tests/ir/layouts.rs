//! Explicit layouts, and std430 where a type has none. The offsets are worked out by Vulkan's
//! rules.

use std::sync::Arc;

use spirula_binary::{Fault, Result};
use spirula_ir::{Constants, Layout, Layouts, MAX_TYPE_DEPTH};

use crate::Sample;

pub const TYPES: &str = r#"
    OpName %explicit "Explicit"
    OpMemberName %explicit 0 "columns"
    OpMemberDecorate %explicit 0 Offset 128
    OpMemberDecorate %explicit 0 ColMajor
    OpMemberDecorate %explicit 0 MatrixStride 32
    OpMemberDecorate %explicit 1 Offset 0
    OpMemberDecorate %explicit 1 RowMajor
    OpMemberDecorate %explicit 1 MatrixStride 16
    OpDecorate %matrices ArrayStride 48
    OpMemberDecorate %rows 1 RowMajor
    OpDecorate %spread ArrayStride 16
    OpMemberDecorate %open 0 Offset 0
    OpMemberDecorate %open 1 Offset 32
    %bool = OpTypeBool
    %u8 = OpTypeInt 8 0
    %u32 = OpTypeInt 32 0
    %u128 = OpTypeInt 128 0
    %f16 = OpTypeFloat 16
    %f32 = OpTypeFloat 32
    %f64 = OpTypeFloat 64
    %zero = OpConstant %u32 0
    %two = OpConstant %u32 2
    %billion = OpConstant %u32 1000000000
    %half3 = OpTypeVector %f16 3
    %vec3 = OpTypeVector %f32 3
    %mat2x3 = OpTypeMatrix %vec3 2
    %matrices = OpTypeArray %mat2x3 %two
    %explicit = OpTypeStruct %mat2x3 %matrices
    %rows = OpTypeStruct %f32 %mat2x3 %f32
    %packed = OpTypeStruct %vec3 %f32 %u8 %half3 %bool %f64
    %inner = OpTypeStruct %f64 %u8
    %inners = OpTypeArray %inner %two
    %vectors = OpTypeArray %vec3 %two
    %nested = OpTypeStruct %u8 %inner %u8 %inners %vectors %u8
    %spread = OpTypeRuntimeArray %u32
    %open = OpTypeStruct %u32 %spread
    %address = OpTypePointer PhysicalStorageBuffer %node
    %node = OpTypeStruct %u32 %address
    %empty = OpTypeArray %u32 %zero
    %huge = OpTypeArray %u32 %billion
    %queue = OpTypeQueue
    %itself = OpTypeStruct %itself
"#;

fn layout(sample: &Sample, name: &str) -> Result<Arc<Layout>> {
    Layouts::new(&sample.module, &Constants::fixed(&sample.module)).of(sample.id(name).as_type())
}

#[test]
fn each_scalar_lies_where_the_rules_put_it() {
    let sample = Sample::new(TYPES);
    // Each type, with its size and the offset of each of its scalars.
    let cases: &[(&str, u32, &[u32])] = &[
        ("mat2x3", 28, &[0, 4, 8, 16, 20, 24]),
        (
            "explicit",
            172,
            &[
                128, 132, 136, 160, 164, 168, 0, 16, 32, 4, 20, 36, 48, 64, 80, 52, 68, 84,
            ],
        ),
        ("rows", 36, &[0, 8, 16, 24, 12, 20, 28, 32]),
        ("packed", 48, &[0, 4, 8, 12, 16, 24, 26, 28, 32, 40]),
        (
            "nested",
            97,
            &[0, 8, 16, 24, 32, 40, 48, 56, 64, 68, 72, 80, 84, 88, 96],
        ),
        ("open", 32, &[0]),
        ("node", 16, &[0, 8]),
    ];
    for &(name, size, expected) in cases {
        let layout = layout(&sample, name).unwrap();
        let mut offsets = Vec::new();
        layout.each_leaf(0, &mut |offset, _| offsets.push(offset));
        assert_eq!(
            (layout.size, &offsets[..], layout.leaves as usize),
            (size, expected, expected.len()),
            "{name}"
        );
    }
}

#[test]
fn parts_are_found_by_index() {
    let sample = Sample::new(TYPES);
    let offset = |name: &str, path: &[u32]| {
        let whole = layout(&sample, name).unwrap();
        let mut current = &whole;
        let mut total = 0;
        for &index in path {
            let (offset, part) = current.part(index)?;
            total += offset;
            current = part;
        }
        Some(total)
    };
    assert_eq!(offset("explicit", &[1, 1, 1, 2]), Some(84));
    assert_eq!(offset("explicit", &[1, 2]), None);
    assert_eq!(offset("open", &[1, 1000]), Some(16_032));
    assert_eq!(
        layout(&sample, "open").unwrap().runtime_array(),
        Some((32, 16))
    );
    let shown = format!("{:#}", layout(&sample, "explicit").unwrap());
    assert_eq!(
        shown,
        "Explicit { columns: mat2x3<f32>, 1: array<mat2x3<f32>, 2> }"
    );
}

#[test]
fn a_type_with_no_layout_says_why() {
    let sample = Sample::new(TYPES);
    for (name, fault, why) in [
        ("empty", Fault::Input, "length"),
        ("huge", Fault::Input, "2 GiB"),
        ("itself", Fault::Input, "deeper"),
        ("two", Fault::Input, "not one that a value can have"),
        ("u128", Fault::Unsupported, "128 bits"),
        ("queue", Fault::Unsupported, "OpTypeQueue"),
    ] {
        let error = layout(&sample, name).unwrap_err();
        assert!(
            error.fault == fault && error.message.contains(why),
            "{name}: {error}"
        );
    }
}

#[test]
fn types_nest_up_to_the_limit() {
    let mut text = "%t0 = OpTypeBool\n".to_owned();
    for depth in 0..=MAX_TYPE_DEPTH {
        text += &format!("%t{} = OpTypeStruct %t{depth}\n", depth + 1);
    }
    let sample = Sample::new(&text);
    let at_depth = |depth| layout(&sample, &format!("t{depth}"));
    assert_eq!(at_depth(MAX_TYPE_DEPTH).unwrap().size, 4);
    assert_eq!(at_depth(MAX_TYPE_DEPTH + 1).unwrap_err().code, "limit");
}
