//! What the lowering gives, as a lane program. Results are tested in `spirula-device`.

use spirula_binary::{Result, to_bytes};
use spirula_ir::reflect::entry_points;
use spirula_ir::{Constants, Module};
use spirula_lanes::{Program, Stage, Stmt, Value, verify};
use spirula_lower::{Options, Trace, lower};

const KERNEL: &str = include_str!("modules/kernel.spvasm");
const FRAGMENT: &str = include_str!("modules/fragment.spvasm");
const LARGE_ARRAYS: &str = r#"
    OpCapability Shader
    OpCapability Int8
    OpMemoryModel Logical GLSL450
    OpEntryPoint GLCompute %main "main" %index_input %shared
    OpExecutionMode %main LocalSize 2 1 1
    OpDecorate %index_input BuiltIn LocalInvocationIndex
    %void = OpTypeVoid
    %signature = OpTypeFunction %void
    %byte = OpTypeInt 8 0
    %uint = OpTypeInt 32 0
    %length = OpConstant %uint LENGTH
    %zero = OpConstant %uint 0
    %one = OpConstant %byte 1
    %array = OpTypeArray %byte %length
    %array_pointer = OpTypePointer Function %array
    %byte_pointer = OpTypePointer Function %byte
    %input_pointer = OpTypePointer Input %uint
    %shared_pointer = OpTypePointer Workgroup %byte
    %index_input = OpVariable %input_pointer Input
    %shared = OpVariable %shared_pointer Workgroup
    %main = OpFunction %void None %signature
    %entry = OpLabel
    VARIABLES
    %index = OpLoad %uint %index_input
    USES
    OpReturn
    OpFunctionEnd
"#;

fn valid_module(words: &[u32]) -> Module {
    let module = Module::from_bytes(&to_bytes(words)).unwrap();
    let errors = spirula_val::validate(&module, &Default::default());
    assert!(errors.is_empty(), "{errors:?}");
    module
}

fn assembled(text: &str) -> Module {
    valid_module(&spirula_text::assemble(text, &Default::default()).unwrap())
}

/// Lowers for the engines, or with a trace level for an observer.
fn lowered(module: &Module, trace: Option<Trace>) -> Result<Program> {
    let mut options = Options::default();
    options.checked = trace.is_some();
    options.trace = trace.unwrap_or_default();
    let constants = Constants::for_subgroups(module, &Default::default(), options.subgroup_size);
    lower(module, &entry_points(module)[0], &constants, &options)
}

fn assert_text_reads_back(program: &Program) {
    let text = program.to_string();
    let again: Program = text
        .parse()
        .unwrap_or_else(|error| panic!("{error}\n{text}"));
    assert_eq!(again.to_string(), text);
    verify(&again, Stage::Finished).unwrap();

    // The printer could drop something and still agree with itself, so compare the programs too.
    let describe = |program: &Program, stmt: &Stmt| {
        let of_value = |&value: &Value| {
            (
                program.width(value),
                program.constant(value),
                program.upper_bound(value),
            )
        };
        let values: Vec<_> = stmt
            .args
            .iter()
            .chain(&stmt.results)
            .map(of_value)
            .collect();
        // Labels are numbered afresh.
        let kind = (!stmt.kind.is_control()).then_some(stmt.kind);
        (kind, values, stmt.site)
    };
    assert_eq!(again.code().len(), program.code().len());
    for (original, copy) in program.code().iter().zip(again.code()) {
        assert_eq!(describe(&again, copy), describe(program, original));
    }
}

#[test]
fn the_text_of_a_generated_shader_reads_back() {
    for seed in 0..12 {
        let options = spirula_generate::Options::mixed(seed);
        let module = valid_module(&spirula_generate::generate(seed, &options).words);
        let trace = [None, Some(Trace::None), Some(Trace::Values)][seed as usize % 3];
        assert_text_reads_back(&lowered(&module, trace).unwrap());
    }
}

#[test]
fn the_text_of_a_kernel_and_of_a_fragment_shader_reads_back() {
    for text in [KERNEL, FRAGMENT] {
        for trace in [None, Some(Trace::None), Some(Trace::Values)] {
            assert_text_reads_back(&lowered(&assembled(text), trace).unwrap());
        }
    }
}

/// A module with `count` private arrays of `length` bytes. Each has a constant stored to it, and is
/// then read at an index that varies.
fn large_arrays(count: u32, length: u32) -> Module {
    let each = |code: &str| {
        (0..count)
            .map(|n| code.replace('#', &n.to_string()))
            .collect::<String>()
    };
    let uses = "
        %first# = OpAccessChain %byte_pointer %array# %zero
        OpStore %first# %one
        %element# = OpAccessChain %byte_pointer %array# %index
        %value# = OpLoad %byte %element#
        OpStore %shared %value#
    ";
    let text = LARGE_ARRAYS
        .replace("LENGTH", &length.to_string())
        .replace(
            "VARIABLES",
            &each("%array# = OpVariable %array_pointer Function\n"),
        )
        .replace("USES", &each(uses));
    assembled(&text)
}

#[test]
fn a_variable_whose_shadow_would_not_fit_in_32_bits_is_over_the_limit() {
    assert!(lowered(&large_arrays(1, 1 << 20), Some(Trace::None)).is_ok());
    let error = lowered(&large_arrays(1, 1 << 30), Some(Trace::None)).unwrap_err();
    assert_eq!(
        error.message,
        "1073741824 bytes of private memory are over the limit of 1048576"
    );
}

#[test]
fn the_shadows_of_variables_that_became_tables_have_a_limit_too() {
    let module = large_arrays(3, 1 << 20);
    assert!(lowered(&module, None).is_ok());
    let error = lowered(&module, Some(Trace::None)).unwrap_err();
    assert_eq!(
        error.message,
        "12582912 bytes of private memory are over the limit of 8388608"
    );
}
