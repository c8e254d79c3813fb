//! What `from-llvm` writes has LLVM's layout in memory, and lists every variable that a kernel
//! reaches.

use crate::Folder;

/// A kernel with one argument, `%out`, after some declarations.
fn write_kernel(folder: &Folder, declarations: &str, code: &str) {
    let kernel =
        format!("define spir_kernel void @k(ptr addrspace(1) %out) {{\n{code}\nret void\n}}");
    folder.write(
        "in.ll",
        format!("target triple = \"spir64\"\n{declarations}\n{kernel}"),
    );
}

#[test]
fn booleans_in_memory_are_bytes_and_their_vectors_bits() {
    let Some(folder) = Folder::with_llvm() else {
        return;
    };
    let globals = "@one = addrspace(1) global i1 true
        @some = addrspace(2) constant { i1, [2 x i1], <4 x i1> } { i1 true, [2 x i1] [i1 false, i1 true], <4 x i1> <i1 0, i1 1, i1 1, i1 0> }";
    for (code, wanted) in [
        ("%p = getelementptr i1, ptr addrspace(1) %out, i64 1\nstore i1 true, ptr addrspace(1) %p", [9, 1, 9, 9]),
        ("%b = load i1, ptr addrspace(1) @one\nstore i1 %b, ptr addrspace(1) %out", [1, 9, 9, 9]),
        ("%w = load i32, ptr addrspace(2) @some, align 1\nstore i32 %w, ptr addrspace(1) %out", [1, 0, 1, 6]),
        ("store <8 x i1> <i1 1, i1 1, i1 0, i1 0, i1 0, i1 0, i1 0, i1 1>, ptr addrspace(1) %out", [131, 9, 9, 9]),
        (
            "%v = load <4 x i1>, ptr addrspace(1) %out\n%w = zext <4 x i1> %v to <4 x i8>\nstore <4 x i8> %w, ptr addrspace(1) %out",
            [1, 0, 0, 1],
        ),
        (
            "%s = load { i1, [2 x i1] }, ptr addrspace(2) @some\n%b = extractvalue { i1, [2 x i1] } %s, 1, 0
            %t = insertvalue { i1, [2 x i1] } %s, i1 %b, 0\nstore { i1, [2 x i1] } %t, ptr addrspace(1) %out",
            [0, 0, 1, 9],
        ),
    ] {
        write_kernel(&folder, globals, code);
        folder.run("run in.ll --arg u8[4]:9 --save 0=out.raw");
        assert_eq!(std::fs::read(folder.path("out.raw")).unwrap(), wanted, "{code}");
    }
}

#[test]
fn a_layout_that_is_not_spirs_is_refused() {
    let Some(folder) = Folder::with_llvm() else {
        return;
    };
    for entry in [
        "E", "i64:32", "f64:32", "i16:32", "v128:64", "p:64:32", "p3:32:32", "a:32",
    ] {
        write_kernel(&folder, &format!("target datalayout = \"{entry}\""), "");
        let (status, errors) = folder.attempt("from-llvm in.ll -o out.spv");
        assert!(
            status == Some(3) && errors.contains(&format!("`target datalayout` has `{entry}`")),
            "{errors}"
        );
    }
    for (layout, addressing) in [
        (
            "e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-n8:16:32:64-G1",
            64,
        ),
        ("e-m:e-p270:32:32-i1:8:8-i64:64-i128:128-f80:128-S128", 64),
        ("e-p:32:32-i64:64", 32),
    ] {
        write_kernel(&folder, &format!("target datalayout = \"{layout}\""), "");
        folder.run("from-llvm in.ll -o out.spv");
        assert!(
            folder
                .run("dis out.spv")
                .contains(&format!("Physical{addressing}")),
            "{layout}"
        );
    }
}

#[test]
fn the_interface_has_what_initialisers_reach() {
    let Some(folder) = Folder::with_llvm() else {
        return;
    };
    let globals = "@far = addrspace(2) constant i32 7\n@unused = addrspace(2) constant i32 8
        @near = addrspace(2) constant [1 x ptr addrspace(2)] [ptr addrspace(2) @far]";
    let code =
        "%p = load ptr addrspace(2), ptr addrspace(2) @near\n%v = load i32, ptr addrspace(2) %p
        %w = add nsw i32 %v, 1\nstore i32 %w, ptr addrspace(1) %out";
    write_kernel(&folder, globals, code);
    folder.run("from-llvm in.ll -o out.spv");
    let assembly = folder.run("dis out.spv");
    assert!(
        assembly
            .lines()
            .any(|line| line.ends_with("\"k\" %near %far")),
        "{assembly}"
    );
}
