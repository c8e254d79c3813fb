//! `spirula vulkan` as a launcher. Shell scripts stand in for the program and for cargo; the driver has its own tests.
#![cfg(unix)]

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use tempfile::TempDir;

fn library() -> String {
    format!("{DLL_PREFIX}spirula_vulkan{DLL_SUFFIX}")
}

/// A folder that has the program, and perhaps a file where its driver would be.
fn installed(has_driver: bool) -> TempDir {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    fs::hard_link(env!("CARGO_BIN_EXE_spirula"), folder.path().join("spirula")).unwrap();
    if has_driver {
        fs::write(folder.path().join(library()), "").unwrap();
    }
    folder
}

fn launcher(folder: &TempDir, flags: &[&str], script: &str) -> Command {
    let mut command = Command::new(folder.path().join("spirula"));
    command
        .current_dir(folder)
        .env("XDG_CACHE_HOME", folder.path().join("cache"));
    command
        .arg("vulkan")
        .args(flags)
        .args(["--", "sh", "-c", script]);
    command
}

fn said(command: &mut Command) -> (Option<i32>, String) {
    let output = command.output().unwrap();
    (
        output.status.code(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

#[test]
fn the_program_is_told_of_the_driver_and_the_flags() {
    let folder = installed(true);
    let flags = [
        "--subgroup-size",
        "8",
        "--allow",
        "data-race,uninitialized",
        "--only",
        "a b",
        "--only",
        "3",
        "--findings",
        "f",
    ];
    let script = r#"echo "$SPIRULA_ENGINE $SPIRULA_SUBGROUP_SIZE $SPIRULA_ALLOW $SPIRULA_ONLY $GGML_VK_VISIBLE_DEVICES \
$WGPU_ALLOW_UNDERLYING_NONCOMPLIANT_ADAPTER [$VK_ADD_DRIVER_FILES]"; cd /; cat "$VK_DRIVER_FILES" >> "$SPIRULA_FINDINGS""#;
    fs::write(folder.path().join("f"), "stale").unwrap();
    let output = said(launcher(&folder, &flags, script).env("VK_ADD_DRIVER_FILES", "other.json"));
    assert_eq!(
        output,
        (
            Some(0),
            "check 8 data-race,uninitialized a b\n3 0 1 []\n".into()
        )
    );
    let manifest: serde_json::Value =
        serde_json::from_slice(&fs::read(folder.path().join("f")).unwrap()).unwrap();
    assert_eq!(
        manifest["ICD"]["library_path"],
        folder
            .path()
            .canonicalize()
            .unwrap()
            .join(library())
            .to_str()
            .unwrap()
    );
}

#[test]
fn the_status_is_the_programs_unless_something_was_found() {
    let folder = installed(true);
    for (errors, status, expected) in [
        ("", 0, 0),
        ("", 42, 42),
        ("1", 0, 1),
        ("31", 42, 1),
        ("3", 0, 3),
        ("3", 42, 42),
    ] {
        let script = format!(r#"printf "{errors}" > "$SPIRULA_STATUS"; exit {status}"#);
        assert_eq!(
            said(&mut launcher(&folder, &[], &script)),
            (Some(expected), String::new()),
            "{script}"
        );
    }
    let wrong = said(&mut launcher(
        &folder,
        &["--engine", "fast", "--save", "out"],
        "echo ran",
    ));
    assert_eq!(
        wrong,
        (
            Some(2),
            "error[usage]: `--save` needs `--engine check`\n\n".into()
        )
    );
    let (status, text) =
        said(Command::new(folder.path().join("spirula")).args(["vulkan", "./absent"]));
    assert!(
        status == Some(2) && text.contains("cannot run `./absent`"),
        "{text}"
    );
}

#[test]
fn signals_go_both_ways() {
    let folder = installed(true);
    assert_eq!(
        launcher(&folder, &[], "kill -TERM $$")
            .status()
            .unwrap()
            .signal(),
        Some(15)
    );
    let script = "trap 'exit 7' TERM; echo ready; for n in $(seq 600); do sleep 0.1; done";
    let mut child = launcher(&folder, &[], script)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    BufReader::new(child.stdout.as_mut().unwrap())
        .read_line(&mut String::new())
        .unwrap();
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -TERM {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(child.wait().unwrap().code(), Some(7));
}

#[test]
fn a_missing_driver_is_built_once() {
    let folder = installed(false);
    let (status, text) = said(launcher(&folder, &[], "echo ran").env("CARGO", "false"));
    assert!(
        status == Some(2)
            && text.contains("cannot be built: cargo failed")
            && !text.contains("ran\n"),
        "{text}"
    );
    // A shell writes the script, since a file that this process had open could not be run.
    let script = format!(
        "#!/bin/sh\nmkdir release && echo \"$@\" > release/{}",
        library()
    );
    let mut write = Command::new("sh");
    assert!(
        write
            .current_dir(&folder)
            .args(["-c", "echo \"$0\" > cargo; chmod +x cargo", &script])
            .status()
            .unwrap()
            .success()
    );
    let show = r#"cat "$(sed 's/.*"library_path":"\([^"]*\)".*/\1/' "$VK_DRIVER_FILES")""#;
    let (status, first) =
        said(launcher(&folder, &[], show).env("CARGO", folder.path().join("cargo")));
    assert!(
        status == Some(0) && first.starts_with("build --release --package spirula-vulkan"),
        "{first}"
    );
    let (status, second) = said(launcher(&folder, &[], show).env("CARGO", "false"));
    assert_eq!(
        (status, second.lines().collect()),
        (Some(0), Vec::from_iter(first.lines().take(1)))
    );
}
