//! What the program does when it has no libLLVM to compile with, and as LLVM's helper process.

use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};

/// The exit status, standard output and standard error, with `SPIRULA_LLVM` set to `library`.
fn spirula(library: &Path, arguments: &[&str]) -> (Option<i32>, String, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_spirula"))
        .args(arguments)
        .env("SPIRULA_LLVM", library)
        .output()
        .unwrap();
    let [out, errors] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code(), out, errors)
}

fn run(library: &Path, engine: &str) -> (Option<i32>, String, String) {
    let shader = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/collatz.wgsl");
    spirula(
        library,
        &[
            "run",
            shader,
            "--buffer",
            "steps=u32[4]:0",
            "--print",
            "steps",
            "--repeat",
            "3",
            "--engine",
            engine,
        ],
    )
}

#[test]
fn jit_says_how_to_get_one() {
    let folder = tempfile::tempdir().unwrap();
    let junk = folder.path().join("libLLVM.so.99");
    std::fs::write(&junk, "not a library").unwrap();
    for library in [folder.path(), &folder.path().join("absent"), &junk] {
        let (status, out, errors) = run(library, "jit");
        assert_eq!((status, &*out), (Some(2), ""), "{errors}");
        assert!(
            errors.contains("error[no-llvm]") && errors.contains("set SPIRULA_LLVM"),
            "{errors}"
        );
    }
}

#[test]
fn fast_stays_on_the_vm_and_says_so_once() {
    let (status, out, errors) = run(tempfile::tempdir().unwrap().path(), "fast");
    assert_eq!(
        (status, &*out),
        (Some(0), "steps = [0, 1, 7, 2]\n"),
        "{errors}"
    );
    assert_eq!(
        (
            errors.matches("warning[no-llvm]").count(),
            errors.contains("stays on the VM")
        ),
        (1, true),
        "{errors}"
    );
}

#[test]
fn a_run_in_a_given_order_compiles_nothing() {
    let shader = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/collatz.wgsl");
    let no_library = tempfile::tempdir().unwrap();
    for flag in ["--sweep", "--workgroup-order=descending"] {
        let mut arguments = vec!["run", shader, "--engine=jit", flag];
        arguments.extend(["--buffer", "steps=u32[4]:0", "--print", "steps"]);
        let (status, out, errors) = spirula(no_library.path(), &arguments);
        assert_eq!(status, Some(0), "{errors}");
        assert_eq!(out, "steps = [0, 1, 7, 2]\n");
    }
}

/// A parent that dies closes the helper's input, as this does. The test would hang otherwise.
#[test]
fn a_helper_ends_when_its_parent_has_gone() {
    let Ok(library) = spirula_llvm::find() else {
        assert!(std::env::var_os("SPIRULA_REQUIRE_TOOLS").is_none());
        _ = writeln!(std::io::stderr(), "skipped the helper: there is no libLLVM");
        return;
    };
    let mut helper = Command::new(env!("CARGO_BIN_EXE_spirula"))
        .arg("--llvm-helper-1")
        .arg(library)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut output = helper.stdout.take().unwrap();
    output.read_exact(&mut [0]).unwrap();
    assert_eq!(helper.try_wait().unwrap(), None);
    drop(helper.stdin.take());
    assert_eq!(helper.wait().unwrap().code(), Some(0));
}

#[test]
fn the_verbose_version_shows_the_vectors_and_the_library() {
    let (status, out, _) = spirula(
        tempfile::tempdir().unwrap().path(),
        &["--version", "--verbose"],
    );
    let starts = Vec::from_iter(out.lines().map(|line| line.split(' ').next().unwrap()));
    assert_eq!(
        (status, starts, out.contains("LLVM: none")),
        (Some(0), vec!["spirula", "vectors:", "LLVM:"], true),
        "{out}"
    );
}
