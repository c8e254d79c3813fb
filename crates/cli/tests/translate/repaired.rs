//! `run`, `debug` and `to-llvm` repair the faults of llvm-spirv's modules, and no others.

use std::fs::File;

use crate::Folder;

const MODULE: &str = include_str!("cases/llvm-spirv.spvasm");

fn folder_with(text: &str) -> Folder {
    let folder = Folder(tempfile::tempdir().unwrap());
    folder.write("in.spvasm", text);
    folder.run("as in.spvasm -o in.spv");
    folder
}

#[test]
fn only_the_validator_objects() {
    let folder = folder_with(MODULE);
    assert_eq!(folder.attempt("val in.spv").0, Some(1));
    for engine in ["check", "vm"] {
        assert_eq!(
            folder
                .run(&format!(
                    "run in.spv --arg u32:100 --print 0 --engine {engine}"
                ))
                .trim(),
            "0 = [134]"
        );
    }
    let ir = folder.run("to-llvm in.spv");
    for text in [
        "llvm.loop.unroll.disable",
        "line: 6, column: 9",
        "name: \"total\"",
    ] {
        assert!(ir.contains(text), "no `{text}` in\n{ir}");
    }
}

#[test]
fn an_offset_in_bytes_is_repaired_where_nothing_else_is_wrong() {
    let folder = folder_with(include_str!("cases/byte-offset.spvasm"));
    assert_eq!(
        folder.run("run in.spv --arg u8:0 --print 0").trim(),
        "0 = [3]"
    );
    let ir = folder.run("to-llvm in.spv");
    assert!(ir.contains("getelementptr (i8, "), "{ir}");
}

#[test]
fn findings_and_the_debugger_have_lines() {
    let folder = folder_with(MODULE);
    let (status, errors) = folder.attempt("run in.spv --arg u8:1");
    assert!(
        status == Some(1) && errors.contains("out-of-bounds") && errors.contains("sum.cl:6:9"),
        "{errors}"
    );
    folder.write("commands", "break 6\ncontinue\n");
    let commands = File::open(folder.path("commands")).unwrap();
    let output = folder
        .command("debug in.spv --arg u32:1")
        .stdin(commands)
        .output()
        .unwrap();
    let shown = String::from_utf8_lossy(&output.stdout);
    assert!(
        shown.contains("sum.cl:6") && !shown.contains("CSK"),
        "{shown}"
    );
}

#[test]
fn other_faults_are_reported_where_they_are() {
    let second = "%f = OpFunction %void None %signature\n%p = OpFunctionParameter %global\n%l = OpLabel\n\
                  %foreign = OpExtInst %void %set DebugValue %local %out %empty\nOpReturn\nOpFunctionEnd\n";
    for (code, culprit, text) in [
        (
            "result-type",
            "%again = OpULessThan",
            MODULE.replace("OpULessThan %bool", "OpULessThan %global"),
        ),
        (
            "dominance",
            "%next = OpIAdd",
            MODULE.replace(
                "OpBranch %loop",
                "%t = OpUndef %bool\nOpBranchConditional %t %loop %latch",
            ),
        ),
        ("id-scope", "%foreign = ", MODULE.to_owned() + second),
    ] {
        let folder = folder_with(&text);
        let line = text
            .lines()
            .position(|line| line.contains(culprit))
            .unwrap()
            + 1;
        for command in ["run in.spvasm --dry-run", "to-llvm in.spvasm"] {
            let (status, errors) = folder.attempt(command);
            let is_named = errors.contains(&format!("error[{code}]"))
                && errors.contains(&format!("in.spvasm:{line}:"));
            assert!(
                status == Some(1) && is_named,
                "{command}: {code} at line {line}\n{errors}"
            );
        }
    }
}

#[test]
fn a_kernel_does_not_run_without_its_initializer_or_finalizer() {
    for mode in ["Initializer", "Finalizer"] {
        let entries = format!(
            "OpEntryPoint Kernel %k \"k\"\nOpEntryPoint Kernel %hook \"hook\"\nOpExecutionMode %hook {mode}"
        );
        let text = MODULE.replace("OpEntryPoint Kernel %k \"k\"", &entries);
        let text = text.replace("%bool = ", "%plain = OpTypeFunction %void\n%bool = ");
        let folder = folder_with(
            &(text + "%hook = OpFunction %void None %plain\n%l = OpLabel\nOpReturn\nOpFunctionEnd"),
        );
        let (status, errors) = folder.attempt("run in.spv --entry k --arg u32:0");
        assert!(
            status == Some(3) && errors.contains(&format!("the {mode} entry point `hook`")),
            "{errors}"
        );
    }
}

#[test]
fn a_module_that_cannot_be_edited_gets_the_validators_error() {
    // This module is repaired without a first validation, and its repair needs a new id. The
    // largest bound leaves none.
    let folder = folder_with(include_str!("cases/byte-offset.spvasm"));
    let mut bytes = std::fs::read(folder.path("in.spv")).unwrap();
    bytes[12..16].fill(0xff);
    folder.write("in.spv", bytes);
    for command in ["run in.spv --dry-run", "to-llvm in.spv"] {
        let (status, errors) = folder.attempt(command);
        assert_eq!(status, Some(1), "{command}\n{errors}");
        assert!(
            errors.contains("the id bound 4294967295 is over the limit"),
            "{command}\n{errors}"
        );
    }
}
