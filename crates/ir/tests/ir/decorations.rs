//! Decorations, stated directly and through groups.

use spirula_ir::Decorated;
use spirula_spec::Decoration;

use crate::Sample;

pub const GROUPS: &str = r#"
    OpCapability Shader
    OpMemoryModel Logical GLSL450
    OpName %a ""
    OpName %a "a"
    OpMemberName %pair 1 "second"
    OpDecorate %access Restrict
    OpDecorate %access DescriptorSet 3
    %access = OpDecorationGroup
    OpDecorate %place Offset 16
    %place = OpDecorationGroup
    OpGroupDecorate %access %a %b
    OpGroupMemberDecorate %place %pair 1 %triple 0 %triple 2
    OpDecorate %a Binding 7
    OpDecorateId %b AlignmentId %four
    OpMemberDecorate %pair 0 Offset 4
    OpMemberDecorateString %pair 0 UserSemantic "abc"
    %uint = OpTypeInt 32 0
    %four = OpConstant %uint 4
    %pair = OpTypeStruct %uint %uint
    %triple = OpTypeStruct %uint %uint %uint
    %pointer = OpTypePointer Uniform %pair
    %a = OpVariable %pointer Uniform
    %b = OpVariable %pointer Uniform
    %c = OpVariable %pointer Uniform
"#;

/// The decorations of an id, such as `Binding[7]`, and of its members, such as `1.Offset[16]`.
fn listed(sample: &Sample, name: &str) -> String {
    let describe = |decorated: Decorated<'_>| {
        let Decorated {
            decoration,
            parameters,
            ..
        } = decorated;
        match decorated.member {
            Some(member) => format!("{member}.{decoration}{parameters:?}"),
            None => format!("{decoration}{parameters:?}"),
        }
    };
    let descriptions: Vec<String> = sample
        .module
        .decorations(sample.id(name))
        .map(describe)
        .collect();
    descriptions.join(" ")
}

#[test]
fn groups_are_seen_through() {
    let sample = Sample::new(GROUPS);
    assert_eq!(
        listed(&sample, "a"),
        "Restrict[] DescriptorSet[3] Binding[7]"
    );
    assert_eq!(
        listed(&sample, "b"),
        format!(
            "Restrict[] DescriptorSet[3] AlignmentId[{}]",
            sample.id("four").get()
        )
    );
    assert_eq!(
        listed(&sample, "pair"),
        format!("1.Offset[16] 0.Offset[4] 0.UserSemantic[{}]", 0x63_62_61)
    );
    assert_eq!(listed(&sample, "triple"), "0.Offset[16] 2.Offset[16]");
    assert_eq!([listed(&sample, "c"), listed(&sample, "four")], ["", ""]);

    let module = &sample.module;
    let pair = sample.id("pair");
    assert_eq!(
        module.decoration_value(sample.id("b"), Decoration::DescriptorSet),
        Some(3)
    );
    assert_eq!(
        module.member_decoration(pair.as_type(), 1, Decoration::Offset),
        Some(&[16][..])
    );
    assert!(!module.has_decoration(pair, Decoration::Offset));
    assert_eq!(module.name(sample.id("a")).as_deref(), Some("a"));
    let member_names: Vec<_> = module.member_names(pair.as_type()).collect();
    assert_eq!(member_names, [(1, "second".into())]);
}

#[test]
fn a_removed_target_leaves_its_group_to_the_others() {
    let mut sample = Sample::new(GROUPS);
    let before = ["b", "pair"].map(|name| listed(&sample, name));
    sample.module.remove(sample.inst("a"));
    sample.module.remove(sample.inst("triple"));
    sample.reload();
    assert_eq!(["b", "pair"].map(|name| listed(&sample, name)), before);
    assert_eq!(
        ["a", "triple"].map(|name| sample.module.uses(sample.id(name)).count()),
        [0, 0]
    );
}

#[test]
fn a_removed_group_takes_its_decorations_along() {
    let mut sample = Sample::new(GROUPS);
    sample.module.remove(sample.inst("access"));
    sample.module.remove(sample.inst("place"));
    sample.reload();
    assert_eq!(
        [listed(&sample, "a"), listed(&sample, "triple")],
        ["Binding[7]", ""]
    );
    assert_eq!(
        ["access", "place"].map(|name| sample.module.uses(sample.id(name)).count()),
        [0, 0]
    );
}

#[test]
fn replacing_uses_leaves_a_target_its_decorations() {
    let mut sample = Sample::new(GROUPS);
    sample.module.replace_uses(sample.id("a"), sample.id("c"));
    sample
        .module
        .replace_uses(sample.id("four"), sample.id("c"));
    assert_eq!(
        [listed(&sample, "a"), listed(&sample, "c")],
        ["Restrict[] DescriptorSet[3] Binding[7]", ""]
    );
    assert_eq!(
        sample
            .module
            .decoration_value(sample.id("b"), Decoration::AlignmentId),
        Some(sample.id("c").get())
    );
}
