//! Source lines, scopes, inlined calls and source text, from `OpLine` and from each
//! debug-information set.

use spirula_ir::{Place, Section};

use crate::Sample;

/// One program in every dialect: `main` has inlined `middle` at line 2, which has inlined `leaf` at
/// line 11. A line that starts with the letters of some dialects and a colon is only theirs. `L`
/// has only `OpLine`, `D` is `DebugInfo`, `C` is OpenCL's set, and `S` and `T` are versions 100 and
/// 200 of the shaders' set.
const PROGRAM: &str = r#"
  OpCapability Shader
D: %set = OpExtInstImport "DebugInfo"
C: %set = OpExtInstImport "OpenCL.DebugInfo.100"
S: %set = OpExtInstImport "NonSemantic.Shader.DebugInfo.100"
T: %set = OpExtInstImport "NonSemantic.Shader.DebugInfo.200"
  OpMemoryModel Logical GLSL450
  %file = OpString "a.c"
  %start = OpString "one "
  %rest = OpString "two"
  %whole = OpString "one two"
  %checksum = OpString "0123456789abcdef0123456789abcdef"
  %main_name = OpString "main"
  %middle_name = OpString "middle"
  %leaf_name = OpString "leaf"
LD: OpSource GLSL 450 %file "one "
LD: OpSourceContinued "two"
  OpName %main "entry"
  %void = OpTypeVoid
  %uint = OpTypeInt 32 0
  %fn = OpTypeFunction %void
  %0 = OpConstant %uint 0
  %2 = OpConstant %uint 2
  %3 = OpConstant %uint 3
  %5 = OpConstant %uint 5
  %9 = OpConstant %uint 9
  %11 = OpConstant %uint 11
  %21 = OpConstant %uint 21
DCST: %none = OpExtInst %void %set DebugInfoNone
C: %source = OpExtInst %void %set DebugSource %file %whole
S: %source = OpExtInst %void %set DebugSource %file %start
S: %more = OpExtInst %void %set DebugSourceContinued %rest
T: %source = OpExtInst %void %set DebugSource %file %0 %checksum %whole
D: %outer = OpExtInst %void %set DebugFunction %main_name %none %file 1 0 %none %main_name None 1 %main
D: %middle = OpExtInst %void %set DebugFunction %middle_name %none %file 10 0 %none %main_name None 10 %none
D: %leaf = OpExtInst %void %set DebugFunction %leaf_name %none %file 20 0 %none %main_name None 20 %none
D: %block = OpExtInst %void %set DebugLexicalBlock %file 21 0 %leaf
C: %outer = OpExtInst %void %set DebugFunction %main_name %none %source 1 0 %none %main_name None 1 %main
C: %middle = OpExtInst %void %set DebugFunction %middle_name %none %source 10 0 %none %main_name None 10 %none
C: %leaf = OpExtInst %void %set DebugFunction %leaf_name %none %source 20 0 %none %main_name None 20 %none
C: %block = OpExtInst %void %set DebugLexicalBlock %source 21 0 %leaf
ST: %outer = OpExtInst %void %set DebugFunction %main_name %none %source %0 %0 %none %main_name %0 %0
ST: %middle = OpExtInst %void %set DebugFunction %middle_name %none %source %0 %0 %none %main_name %0 %0
ST: %leaf = OpExtInst %void %set DebugFunction %leaf_name %none %source %0 %0 %none %main_name %0 %0
ST: %block = OpExtInst %void %set DebugLexicalBlock %source %21 %0 %leaf
DC: %first_call = OpExtInst %void %set DebugInlinedAt 2 %outer
DC: %second_call = OpExtInst %void %set DebugInlinedAt 11 %middle %first_call
S: %first_call = OpExtInst %void %set DebugInlinedAt %2 %outer
S: %second_call = OpExtInst %void %set DebugInlinedAt %11 %middle %first_call
T: %first_call = OpExtInst %void %set DebugInlinedAt %2 %9 %outer
T: %second_call = OpExtInst %void %set DebugInlinedAt %11 %9 %middle %first_call
  %main = OpFunction %void None %fn
  %entry = OpLabel
  %before = OpIAdd %uint %2 %2
DCST: %scope1 = OpExtInst %void %set DebugScope %block %second_call
LDC: OpLine %file 21 5
S: %line1 = OpExtInst %void %set DebugLine %source %21 %21 %5 %9
T: %line1 = OpExtInst %void %set DebugLine %file %21 %21 %5 %9
  %inlined = OpIAdd %uint %2 %2
  %also_inlined = OpIAdd %uint %2 %2
DCST: %scope2 = OpExtInst %void %set DebugScope %outer
LDC: OpNoLine
ST: %no_line = OpExtInst %void %set DebugNoLine
  %lineless = OpIAdd %uint %2 %2
DCST: %no_scope = OpExtInst %void %set DebugNoScope
LDC: OpLine %file 3 5
ST: %line2 = OpExtInst %void %set DebugLine %source %3 %3 %5 %9
  %unscoped = OpIAdd %uint %2 %2
  OpBranch %next
  %next = OpLabel
  %in_next_block = OpIAdd %uint %2 %2
  OpReturn
  OpFunctionEnd
"#;

const VALUES: [&str; 6] = [
    "before",
    "inlined",
    "also_inlined",
    "lineless",
    "unscoped",
    "in_next_block",
];

/// The program with only `OpLine`, and with each set.
pub fn dialects() -> impl Iterator<Item = (char, Sample)> {
    "LDCST".chars().map(|dialect| {
        let own = |line: &'static str| match line.split_once(": ") {
            Some((dialects, rest)) => dialects.contains(dialect).then_some(rest),
            None => Some(line),
        };
        let lines: Vec<&str> = PROGRAM.lines().filter_map(own).collect();
        (dialect, Sample::new(&lines.join("\n")))
    })
}

/// The frames of a value's instruction, such as `leaf a.c:21 < main a.c:2`.
fn stack(sample: &Sample, value: &str) -> String {
    let module = &sample.module;
    let mut frames = Vec::new();
    for frame in module.frames(sample.inst(value)) {
        let mut text = frame.function.unwrap_or_default().into_owned();
        if let Some(place) = frame.line {
            text += &format!(" {}:{}", module.string(place.file).unwrap(), place.line);
        }
        frames.push(text);
    }
    frames.join(" < ")
}

#[test]
fn each_instruction_knows_its_line_and_its_inlined_calls() {
    for (dialect, sample) in dialects() {
        let (inlined, scoped) = match dialect {
            'L' => ("entry a.c:21", "entry"),
            _ => ("leaf a.c:21 < middle a.c:11 < main a.c:2", "main"),
        };
        let expected = ["entry", inlined, inlined, scoped, "entry a.c:3", "entry"];
        assert_eq!(
            VALUES.map(|value| stack(&sample, value)),
            expected,
            "{dialect}"
        );

        let line = sample.module.source_line(sample.inst("inlined")).unwrap();
        assert_eq!(
            (line.column, line.end_column),
            (5, if "ST".contains(dialect) { 9 } else { 0 }),
            "{dialect}"
        );
        let scope = sample
            .module
            .source_scope(sample.inst("inlined"))
            .map(|scope| (scope.name(), scope.number("Line")));
        assert_eq!(
            scope,
            (dialect != 'L').then_some(("DebugLexicalBlock", Some(21))),
            "{dialect}"
        );
    }
}

#[test]
fn source_text_is_joined_from_its_pieces() {
    for (dialect, sample) in dialects() {
        assert_eq!(
            sample.module.source_text(sample.id("file")).as_deref(),
            Some("one two"),
            "{dialect}"
        );
        assert_eq!(sample.module.source_text(sample.id("checksum")), None);
    }
}

#[test]
fn a_position_goes_where_its_instruction_goes() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (dialect, mut sample) in dialects() {
        let stacks = VALUES.map(|value| stack(&sample, value));
        for _ in 0..100 {
            for _ in 0..rng.usize(1..4) {
                let moved = sample.inst(rng.choice(VALUES).unwrap());
                let beside = sample.inst(rng.choice(VALUES).unwrap());
                let place = if rng.bool() {
                    Place::Before(beside)
                } else {
                    Place::After(beside)
                };
                sample.module.move_to(moved, place);
            }
            sample.reload();
            assert_eq!(
                VALUES.map(|value| stack(&sample, value)),
                stacks,
                "{dialect}"
            );
        }
    }
}

#[test]
fn a_cycle_of_scopes_ends() {
    let sample = Sample::new(
        r#"%set = OpExtInstImport "DebugInfo"
        %void = OpTypeVoid
        %block = OpExtInst %void %set DebugLexicalBlock %set 1 0 %block
        %call = OpExtInst %void %set DebugInlinedAt 1 %block %call
        %scope = OpExtInst %void %set DebugScope %block %call
        %value = OpUndef %void"#,
    );
    let frames = sample
        .module
        .frames(sample.module.section(Section::Globals).last().unwrap());
    assert!(frames.len() > 1 && frames.iter().all(|frame| frame.function.is_none()));
}
