//! Runs the example on each finding's page of the manual. The faulty shader must give the report in
//! `tests/findings/CODE.expected`, which `BLESS=1` rewrites, and the fixed one must give none.
//!
//! An example in GLSL is skipped if glslang is not on `PATH`, or fails if `SPIRULA_REQUIRE_TOOLS` is set.

use std::path::Path;
use std::process::{Command, Output};
use std::{env, fs};

use libtest_mimic::{Arguments, Failed, Trial};
use spirula_device::FindingKind;

fn main() {
    let has_glslang = ["glslang", "glslangValidator"]
        .iter()
        .any(|tool| Command::new(tool).arg("-v").output().is_ok());
    let may_skip = !has_glslang && env::var_os("SPIRULA_REQUIRE_TOOLS").is_none();
    let trials = FindingKind::ALL.iter().map(|kind| {
        let code = kind.code();
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let page = fs::read_to_string(root.join(format!("findings/{code}.md"))).unwrap();
        let skipped = may_skip && page.contains("#version");
        let trial = Trial::test(code, move || {
            check(
                code,
                &page,
                &root.join(format!("tests/findings/{code}.expected")),
            )
        });
        trial
            .with_kind(if skipped {
                "glslang is not on PATH"
            } else {
                ""
            })
            .with_ignored_flag(skipped)
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}

fn spirula(arguments: &[String], folder: &Path) -> std::io::Result<Output> {
    Command::new(env!("CARGO_BIN_EXE_spirula"))
        .args(arguments)
        .current_dir(folder)
        .env("NO_COLOR", "1")
        .output()
}

/// The exit status and the diagnostics of the page's command, on the lines of its diff that lack the mark `left_out`.
fn run(page: &str, left_out: char) -> Result<(Option<i32>, String), Failed> {
    let command = page
        .lines()
        .find_map(|line| line.strip_prefix("    spirula "))
        .ok_or("the page has no command")?;
    let arguments = shlex::split(command).ok_or("the command has an open quote")?;
    let folder = tempfile::tempdir()?;
    let diff = page
        .lines()
        .skip_while(|&line| line != "```diff")
        .skip(1)
        .take_while(|&line| line != "```");
    let lines = diff
        .filter(|line| !line.starts_with(left_out))
        .map(|line| line.get(1..).unwrap_or_default());
    fs::write(
        folder.path().join(&arguments[1]),
        Vec::from_iter(lines).join("\n") + "\n",
    )?;
    let output = spirula(&arguments, folder.path())?;
    Ok((
        output.status.code(),
        String::from_utf8(output.stderr)?.replace("\r\n", "\n"),
    ))
}

fn check(code: &str, page: &str, golden: &Path) -> Result<(), Failed> {
    assert_eq!(
        spirula(&["explain".into(), code.into()], ".".as_ref())?.stdout,
        page.as_bytes()
    );
    assert_eq!(
        run(page, '-')?,
        (Some(0), String::new()),
        "the fixed shader has a finding"
    );
    let (status, report) = run(page, '+')?;
    let severity = if page.contains("This is a warning") {
        "warning"
    } else {
        "error"
    };
    assert!(
        report.starts_with(&format!("{severity}[{code}]")),
        "{report}"
    );
    assert_eq!(status, Some((severity == "error").into()));
    if env::var_os("BLESS").is_some_and(|value| value == "1") {
        fs::write(golden, &report)?;
    }
    let expected = fs::read_to_string(golden)
        .unwrap_or_default()
        .replace("\r\n", "\n");
    let diff = similar::TextDiff::from_lines(&expected, &report)
        .unified_diff()
        .to_string();
    if report == expected {
        Ok(())
    } else {
        Err(format!("{diff}\nIf this change is intended, rerun with BLESS=1.").into())
    }
}
