//! What is wrong or cannot be translated gets an error with its name and its place, and leaves no
//! output file.

use std::fs;

use fastrand::Rng;

use crate::Folder;

const TRIPLE: &str = "target triple = \"spir64\"\n";

fn assert_fails(folder: &Folder, line: &str, status: i32, parts: &[&str]) {
    let (got, errors) = folder.attempt(&format!("{line} -o out"));
    assert!(
        got == Some(status) && parts.iter().all(|part| errors.contains(part)),
        "{line}: {got:?}\n{errors}"
    );
    assert!(!folder.path("out").exists());
}

#[test]
fn llvm_ir_is_refused_by_name_and_line() {
    let Some(folder) = Folder::with_llvm() else {
        return;
    };
    for (status, name, instruction) in [
        (
            3,
            "`atomicrmw nand`",
            "%old = atomicrmw nand ptr %p, i32 1 seq_cst",
        ),
        (3, "`call` through a pointer", "call void %p()"),
        (3, "`asm`", "call void asm \"nop\", \"\"()"),
        (3, "the type `i128`", "%wide = load i128, ptr %p"),
        (
            3,
            "the type `<5 x float>`",
            "%odd = load <5 x float>, ptr %p",
        ),
        (
            3,
            "`alloca` of a size that is not constant",
            "%some = alloca i8, i32 %n",
        ),
        (3, "`va_arg`", "%next = va_arg ptr %p, i32"),
        (
            3,
            "address space 9",
            "%far = addrspacecast ptr %p to ptr addrspace(9)",
        ),
        (
            3,
            "`llvm.readcyclecounter`",
            "%time = call i64 @llvm.readcyclecounter()",
        ),
        (
            3,
            "no valid translation",
            "%dot = call i32 @_Z3dotDv2_fS_(<2 x float> undef, <2 x float> undef)",
        ),
        (1, "'%absent'", "%sum = add i32 %absent, 1"),
    ] {
        let declarations = "declare i64 @llvm.readcyclecounter()\ndeclare i32 @_Z3dotDv2_fS_(<2 x float>, <2 x float>)";
        let function =
            format!("define void @f(ptr %p, i32 %n) {{\r\n  {instruction}\r\n  ret void\r\n}}");
        folder.write(
            "in.ll",
            format!("\u{feff}{TRIPLE}{function}\n{declarations}"),
        );
        assert_fails(&folder, "from-llvm in.ll", status, &[name, "in.ll:3:"]);
    }
    folder.write("in.ll", "target triple = \"x86_64-unknown-linux-gnu\"");
    assert_fails(&folder, "from-llvm in.ll", 3, &["x86_64", "-target spir64"]);
    folder.write(
        "in.ll",
        format!("{TRIPLE}define i32 @f() {{\n  %a = add i32 %a, 1\n  ret i32 %a\n}}"),
    );
    assert_fails(
        &folder,
        "from-llvm in.ll",
        1,
        &["invalid-llvm", "%a = add i32 %a, 1"],
    );
    folder.write(
        "in.ll",
        format!("{TRIPLE}future syntax\n!0 = !{{!\"clang version 99.0.0\"}}"),
    );
    assert_fails(
        &folder,
        "from-llvm in.ll",
        2,
        &["too new for LLVM", "SPIRULA_LLVM", "version 99 or later"],
    );
}

#[test]
fn spirv_is_refused_by_name_and_line() {
    let folder = Folder(tempfile::tempdir().unwrap());
    let kernel = include_str!("cases/lines.spvasm");
    let shader = "OpCapability Shader\nOpCapability Linkage\nOpMemoryModel Logical GLSL450";
    let with_matrix = kernel.replace("OpCapability Kernel", "OpCapability Kernel\nOpCapability Matrix").replace(
        "%signature = OpTypeFunction %void %uint",
        "%f = OpTypeFloat 32\n%v = OpTypeVector %f 2\n%m = OpTypeMatrix %v 2\n%signature = OpTypeFunction %void %uint",
    );
    for (status, parts, text) in [
        (3, ["OpMemoryModel", "in.spvasm:3:"], shader.into()),
        (
            3,
            ["OpTypeMatrix", "used here"],
            with_matrix.replace("OpReturn", "%u = OpUndef %m\nOpReturn"),
        ),
        (
            1,
            ["OpFAdd", "in.spvasm"],
            kernel.replace("%later = OpIAdd", "%later = OpFAdd"),
        ),
    ] {
        folder.write("in.spvasm", text);
        assert_fails(&folder, "to-llvm in.spvasm", status, &parts);
    }
}

#[test]
fn only_text_output_needs_no_library() {
    let folder = Folder(tempfile::tempdir().unwrap());
    folder.write("in.spvasm", include_str!("cases/lines.spvasm"));
    for (line, status) in [
        ("to-llvm in.spvasm -o out.ll", 0),
        ("to-llvm in.spvasm -o out.bc", 2),
        ("from-llvm out.ll", 2),
    ] {
        let output = folder
            .command(line)
            .env("SPIRULA_LLVM", folder.0.path())
            .output()
            .unwrap();
        let is_explained = String::from_utf8_lossy(&output.stderr).contains("set SPIRULA_LLVM");
        assert_eq!(
            (output.status.code(), is_explained),
            (Some(status), status != 0),
            "{line}"
        );
    }
}

#[test]
fn damaged_files_end_in_a_result_or_an_error() {
    let Some(folder) = Folder::with_llvm() else {
        return;
    };
    let mut random = Rng::with_seed(3);
    for source in [
        include_str!("cases/scopes.ll"),
        include_str!("cases/attributes.ll"),
    ] {
        folder.write("whole.ll", source);
        folder.run("from-llvm whole.ll -o whole.spv");
        folder.run("to-llvm whole.spv -o whole.bc");
        // Elsewhere LLVM reads bitcode in the program's own process, and may crash it.
        let bitcode = cfg!(target_os = "linux").then_some(("whole.bc", "from-llvm"));
        for (name, command) in [("whole.spv", "to-llvm"), ("whole.ll", "from-llvm")]
            .into_iter()
            .chain(bitcode)
        {
            let whole = fs::read(folder.path(name)).unwrap();
            let mut failures = 0;
            for _ in 0..15 {
                let mut damaged = whole.clone();
                let at = random.usize(20..whole.len());
                damaged[at & !3] ^= 1 << random.u32(..4);
                if random.u32(..8) == 0 {
                    damaged.truncate(at);
                }
                folder.write("damaged", damaged);
                let (status, errors) = folder.attempt(&format!("{command} damaged -o out"));
                assert!(
                    matches!(status, Some(0..=3)),
                    "{name} at byte {at}: {status:?}\n{errors}"
                );
                failures += usize::from(status != Some(0));
            }
            assert_ne!(failures, 0, "no damage to {name} was noticed");
        }
    }
}
