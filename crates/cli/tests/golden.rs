//! Runs each file under `tests/cases` through the program, and compares what happens with the `.expected` file beside
//! it. `BLESS=1` rewrites those files; `cargo test --test golden NAME` runs the cases whose path holds `NAME`.
//!
//! A case says what to do in the comments at its top, which start with `;`, `//` or `#`:
//!
//! - `run: as {} -o - | dis` runs a pipeline. Each stage is arguments for `spirula`, split as a shell would, with `{}`
//!   for the case. The stage `cat FILE` gives a file's bytes. Several `run` lines run in order.
//! - `requires: glslang` lets a stage start with that tool. The case is skipped if it is not on `PATH`, or fails if
//!   `SPIRULA_REQUIRE_TOOLS` is set.
//! - `mask: \d+ ms` replaces what a regular expression matches, in all output, with `[..]`.
//!
//! The commands run in an empty folder with a copy of the case and of the files in the `inputs` folder beside it.

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use libtest_mimic::{Arguments, Failed, Trial};
use regex_lite::Regex;

struct Case {
    path: PathBuf,
    /// The lines of the leading comments, without their marks.
    header: Vec<String>,
}

fn main() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    let trials = cases_under(&root).into_iter().map(|path| {
        let name = path
            .strip_prefix(&root)
            .unwrap()
            .to_string_lossy()
            .replace('\\', "/");
        let case = Case::read(path);
        let Some(tool) = case
            .tools()
            .find(|tool| !is_on_path(tool))
            .map(str::to_owned)
        else {
            return Trial::test(name, move || case.check());
        };
        let why = format!("{tool} is not on PATH");
        let skipped = env::var_os("SPIRULA_REQUIRE_TOOLS").is_none();
        Trial::test(name, move || Err(format!("{tool} is required").into()))
            .with_kind(why)
            .with_ignored_flag(skipped)
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(
        fs::read_dir(folder)
            .into_iter()
            .flatten()
            .map(|entry| entry.unwrap().path()),
    );
    paths.sort();
    paths
}

fn cases_under(folder: &Path) -> Vec<PathBuf> {
    let is_hidden = |path: &Path| {
        path.file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    let is_support = |path: &Path| {
        path.ends_with("inputs")
            || path
                .extension()
                .is_some_and(|extension| extension == "expected")
    };
    let paths = entries(folder)
        .into_iter()
        .filter(|path| !is_hidden(path) && !is_support(path));
    paths
        .flat_map(|path| {
            if path.is_dir() {
                cases_under(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

fn is_on_path(tool: &str) -> bool {
    let file = format!("{tool}{}", env::consts::EXE_SUFFIX);
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .any(|folder| folder.join(&file).is_file())
}

fn copy_into(path: &Path, folder: &Path) -> std::io::Result<()> {
    let copy = folder.join(path.file_name().unwrap());
    if !path.is_dir() {
        return fs::copy(path, copy).map(drop);
    }
    fs::create_dir(&copy)?;
    entries(path)
        .iter()
        .try_for_each(|entry| copy_into(entry, &copy))
}

/// Text as it is, and other bytes as rows of little-endian words.
fn readable(bytes: &[u8]) -> String {
    if let Some(text) = str::from_utf8(bytes)
        .ok()
        .filter(|text| !text.contains('\0'))
    {
        let text = text.replace("\r\n", "\n").replace('\x1b', "\u{241b}");
        return if text.is_empty() || text.ends_with('\n') {
            text
        } else {
            text + "\n"
        };
    }
    let word =
        |bytes: &[u8]| String::from_iter(bytes.iter().rev().map(|byte| format!("{byte:02x}")));
    bytes
        .chunks(32)
        .map(|row| Vec::from_iter(row.chunks(4).map(word)).join(" ") + "\n")
        .collect()
}

impl Case {
    fn read(path: PathBuf) -> Self {
        let text = String::from_utf8_lossy(&fs::read(&path).unwrap()).into_owned();
        let lines = text
            .trim_start_matches('\u{feff}')
            .lines()
            .filter(|line| !line.trim().is_empty());
        let comments = lines.map_while(|line| {
            [";", "//", "#"]
                .iter()
                .find_map(|mark| line.strip_prefix(mark))
        });
        Self {
            header: comments.map(|comment| comment.trim().to_owned()).collect(),
            path,
        }
    }

    fn values(&self, key: &str) -> impl Iterator<Item = &str> {
        self.header
            .iter()
            .filter_map(move |line| line.strip_prefix(key)?.strip_prefix(':'))
            .map(str::trim)
    }

    fn tools(&self) -> impl Iterator<Item = &str> {
        self.values("requires").flat_map(str::split_whitespace)
    }

    fn check(&self) -> Result<(), Failed> {
        let actual = self.transcript()?;
        let golden = self.path.with_extension("expected");
        if env::var_os("BLESS").is_some_and(|value| value == "1") {
            return Ok(fs::write(golden, actual)?);
        }
        let expected = fs::read_to_string(&golden)
            .unwrap_or_default()
            .replace("\r\n", "\n");
        if actual == expected {
            return Ok(());
        }
        let diff = similar::TextDiff::from_lines(&expected, &actual)
            .unified_diff()
            .to_string();
        Err(format!("{diff}\nIf this change is intended, rerun with BLESS=1.").into())
    }

    /// Each command, and then its output, its diagnostics and any exit status but 0.
    fn transcript(&self) -> Result<String, Failed> {
        let folder = tempfile::tempdir()?;
        for path in entries(&self.path.with_file_name("inputs"))
            .iter()
            .chain([&self.path])
        {
            copy_into(path, folder.path())?;
        }
        let masks = self
            .values("mask")
            .map(Regex::new)
            .collect::<Result<Vec<_>, _>>()?;
        let mut transcript = String::new();
        for line in self.values("run") {
            let line = line.replace("{}", &self.path.file_name().unwrap().to_string_lossy());
            let output = self.pipeline(&line, folder.path())?;
            let output = masks.iter().fold(output, |text, mask| {
                mask.replace_all(&text, "[..]").into_owned()
            });
            transcript += &format!("$ {line}\n{output}");
        }
        if transcript.is_empty() {
            Err("the case has no `run:` line".into())
        } else {
            Ok(transcript)
        }
    }

    fn pipeline(&self, line: &str, folder: &Path) -> Result<String, Failed> {
        let words = shlex::split(line).ok_or("the command has an open quote")?;
        let mut piped = Vec::new();
        let mut remarks = String::new();
        for stage in words.split(|word| word == "|") {
            let (program, arguments) = match stage {
                [cat, file] if cat == "cat" => {
                    piped =
                        fs::read(folder.join(file)).unwrap_or_else(|_| b"(no such file)".into());
                    continue;
                }
                [tool, arguments @ ..] if self.tools().any(|known| known == tool) => {
                    (tool.as_str(), arguments)
                }
                _ => (env!("CARGO_BIN_EXE_spirula"), stage),
            };
            let mut stdin = tempfile::tempfile()?;
            stdin.write_all(&piped)?;
            stdin.rewind()?;
            let output = Command::new(program)
                .args(arguments)
                .current_dir(folder)
                .env("NO_COLOR", "1")
                .stdin(stdin)
                .output()?;
            piped = output.stdout;
            if !output.stderr.is_empty() {
                remarks += &format!("--- stderr\n{}\n", readable(&output.stderr).trim_end());
            }
            match output.status.code() {
                Some(0) => {}
                Some(code @ 1..=3) => remarks += &format!("--- exit {code}\n"),
                _ => {
                    return Err(
                        format!("`{line}` crashed with {}\n{remarks}", output.status).into(),
                    );
                }
            }
        }
        Ok(readable(&piped) + &remarks)
    }
}
