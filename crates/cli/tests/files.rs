//! How the program reads and writes files, which a transcript cannot show.

use std::fs;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

const PROGRAM: &str = env!("CARGO_BIN_EXE_spirula");
const TEXT: &str = "; Version: 1.2\r\nOpSourceExtension \"größe 大\" ; no final newline";

/// A folder with `a.spvasm`, and the module that this assembles to.
fn setup() -> (TempDir, Vec<u8>) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.spvasm"), TEXT).unwrap();
    let module = succeed(folder.path(), "as a.spvasm -o -");
    assert_eq!(module[4..8], [0, 2, 1, 0]);
    (folder, module)
}

fn run(folder: &Path, arguments: &str) -> Output {
    Command::new(PROGRAM)
        .args(arguments.split(' '))
        .current_dir(folder)
        .output()
        .unwrap()
}

fn succeed(folder: &Path, arguments: &str) -> Vec<u8> {
    let output = run(folder, arguments);
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{arguments}: {output:?}"
    );
    output.stdout
}

#[test]
fn text_is_read_as_editors_save_it() {
    let (folder, module) = setup();
    let marked = format!("\u{feff}{TEXT}");
    let utf16 = |order: fn(u16) -> [u8; 2]| Vec::from_iter(marked.encode_utf16().flat_map(order));
    for bytes in [
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        marked.clone().into(),
        TEXT.replace('\r', "").into(),
    ] {
        fs::write(folder.path().join("b.spvasm"), bytes).unwrap();
        assert_eq!(succeed(folder.path(), "as b.spvasm -o -"), module);
    }
}

#[test]
fn a_module_is_read_in_either_byte_order_and_from_any_hex_dump() {
    let (folder, module) = setup();
    let swapped = Vec::from_iter(module.chunks(4).flat_map(|word| word.iter().rev().copied()));
    let pairs = |bytes: &[u8], before: &str| {
        String::from_iter(bytes.iter().map(|byte| format!("{before}{byte:02X}")))
    };
    let words = module
        .as_chunks()
        .0
        .iter()
        .map(|&word| format!("{:#x},\r\n", u32::from_le_bytes(word)));
    let dumps = [
        pairs(&module, ""),
        pairs(&swapped, " "),
        pairs(&module, ", 0x"),
        pairs(&module, " x"),
        words.collect(),
    ];
    for bytes in dumps
        .map(String::into_bytes)
        .into_iter()
        .chain([module, swapped])
    {
        fs::write(folder.path().join("in"), bytes).unwrap();
        let text = succeed(folder.path(), "dis in --no-header --no-indent");
        assert_eq!(
            String::from_utf8(text).unwrap(),
            "OpSourceExtension \"größe 大\"\n"
        );
    }
}

#[test]
fn an_output_may_be_the_input_and_a_failure_leaves_it_alone() {
    let (folder, module) = setup();
    let path = folder.path().join("a.spvasm");
    for arguments in [
        "as a.spvasm -o a.spvasm",
        "dis a.spvasm -o a.spvasm",
        "as a.spvasm -o a.spvasm",
    ] {
        succeed(folder.path(), arguments);
    }
    assert_eq!(fs::read(&path).unwrap(), module);

    let cut = &module[..module.len() - 5];
    fs::write(&path, cut).unwrap();
    assert_eq!(
        run(folder.path(), "dis a.spvasm -o a.spvasm").status.code(),
        Some(1)
    );
    assert_eq!(fs::read(&path).unwrap(), cut);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn a_file_over_the_limit_is_refused() {
    let (folder, _) = setup();
    fs::File::create(folder.path().join("big"))
        .unwrap()
        .set_len(spirula_binary::MAX_BYTES as u64 + 1)
        .unwrap();
    let output = run(folder.path(), "dis big");
    assert!(
        output.status.code() == Some(1)
            && String::from_utf8_lossy(&output.stderr).contains("over the limit")
    );
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (folder, _) = setup();
    succeed(folder.path(), "as a.spvasm");
    let (_, writer) = std::io::pipe().unwrap();
    let mut command = Command::new(PROGRAM);
    let output = command
        .args(["dis", "out.spv"])
        .current_dir(&folder)
        .stdout(Stdio::from(writer))
        .output()
        .unwrap();
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{output:?}"
    );
}

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn a_link_named_after_a_tool_acts_as_that_tool() {
        let (folder, module) = setup();
        let link = folder.path().join("spirv-as");
        symlink(PROGRAM, &link).unwrap();
        assert!(
            Command::new(link)
                .arg("a.spvasm")
                .current_dir(&folder)
                .status()
                .unwrap()
                .success()
        );
        assert_eq!(fs::read(folder.path().join("out.spv")).unwrap(), module);
    }

    #[test]
    fn links_are_followed_and_permissions_kept() {
        let (folder, module) = setup();
        let link = folder.path().join("sub/link");
        let target = folder.path().join("target");
        fs::create_dir(folder.path().join("sub")).unwrap();
        symlink("../target", &link).unwrap();
        succeed(folder.path(), "as a.spvasm -o sub/link");
        fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
        succeed(folder.path(), "as a.spvasm -o sub/link");
        assert!(link.is_symlink());
        assert_eq!(fs::read(&target).unwrap(), module);
        assert_eq!(
            fs::metadata(&target).unwrap().permissions().mode() & 0o777,
            0o640
        );
    }

    #[test]
    fn a_descriptor_is_written_where_it_stands() {
        let (folder, module) = setup();
        assert_eq!(succeed(folder.path(), "as a.spvasm -o /dev/fd/1"), module);

        let log = folder.path().join("log");
        fs::write(&log, "before").unwrap();
        let appender = fs::File::options().append(true).open(&log).unwrap();
        let mut command = Command::new(PROGRAM);
        command
            .args(["as", "a.spvasm", "-o", "/dev/fd/1"])
            .current_dir(&folder)
            .stdout(appender);
        assert!(command.status().unwrap().success());
        assert_eq!(fs::read(log).unwrap(), [b"before", &module[..]].concat());
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn no_other_path_under_proc_is_appended_to() {
        let (folder, module) = setup();
        for place in ["/proc/self/cwd/old", "/proc/self/fd/3 3<>old"] {
            fs::write(folder.path().join("old"), [1; 500]).unwrap();
            let script = format!("\"$0\" as a.spvasm -o {place}");
            assert!(
                Command::new("sh")
                    .args(["-c", &script, PROGRAM])
                    .current_dir(&folder)
                    .status()
                    .unwrap()
                    .success()
            );
            assert_eq!(
                fs::read(folder.path().join("old")).unwrap(),
                module,
                "{place}"
            );
        }
    }
}

#[test]
fn each_commands_help_starts_with_its_line_in_the_list() {
    let help = |command: &str| {
        String::from_utf8(succeed(Path::new("."), &format!("{command}-h"))).unwrap()
    };
    let list = help("");
    let lines = list
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    let commands = Vec::from_iter(
        lines
            .filter_map(|line| line.trim().split_once(' '))
            .filter(|(name, _)| *name != "help"),
    );
    assert!(commands.len() > 10, "{list}");
    for (name, summary) in commands {
        assert_eq!(
            help(&format!("{name} ")).lines().next(),
            Some(summary.trim())
        );
    }
}

#[test]
fn completions_and_manual_pages_know_each_commands_flags() {
    let folder = tempfile::tempdir().unwrap();
    let text = |arguments: &str| String::from_utf8(succeed(folder.path(), arguments)).unwrap();
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        assert!(
            text(&format!("completions {shell}")).contains("subgroup-size"),
            "{shell}"
        );
    }
    assert!(text("manual").contains(r"spirula\-run(1)"));
    assert!(text("manual run").contains(r"\-\-subgroup\-size"));
    assert_eq!(text("manual --into man1"), "");
    assert_eq!(
        fs::read_to_string(folder.path().join("man1/spirula-val.1")).unwrap(),
        text("manual val")
    );
    assert_eq!(run(folder.path(), "manual walk").status.code(), Some(2));
}
