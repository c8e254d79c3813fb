//! File tests. Each `cases/**/NAME.lanes` has lane text, and `NAME.expected` beside it has what
//! comes of that. `BLESS=1` rewrites the expected files.
//!
//! A file starts with `; run: COMMAND...`, which names passes to run in order, or one analysis, or
//! `verify`. It may hold several programs, each after a line `;;; TITLE`.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use libtest_mimic::{Arguments, Failed, Trial};
use spirula_lanes::analysis::{
    Level, Liveness, Outline, Placement, Runs, Strides, Uniformity, waiting_loops,
};
use spirula_lanes::passes::{self, Pass, Variables};
use spirula_lanes::text::Listing;
use spirula_lanes::{Program, Stage, Stmt, StmtKind, Value, verify};

fn main() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    let mut trials = Vec::new();
    for case in entries(&root).flat_map(|folder| entries(&folder)) {
        if case
            .extension()
            .is_some_and(|extension| extension == "lanes")
        {
            let name = case.strip_prefix(&root).unwrap().display().to_string();
            trials.push(Trial::test(name, move || check(&case)));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
}

fn check(case: &Path) -> Result<(), Failed> {
    let text = fs::read_to_string(case)?.replace("\r\n", "\n");
    let first_line = text.lines().next().unwrap_or_default();
    let commands = first_line
        .strip_prefix("; run: ")
        .ok_or("there is no `run` line")?;
    let mut actual = String::new();
    for section in text.split("\n;;; ").skip(1) {
        let (title, source) = section.split_once('\n').unwrap_or((section, ""));
        writeln!(actual, ";;; {title}\n{}", run(commands, source)?)?;
    }
    if actual.is_empty() {
        return Err("there is no program".into());
    }

    let golden = case.with_extension("expected");
    if env::var_os("BLESS").is_some_and(|value| value == "1") {
        fs::write(&golden, &actual)?;
    }
    let expected = fs::read_to_string(&golden)
        .unwrap_or_default()
        .replace("\r\n", "\n");
    if actual == expected {
        return Ok(());
    }
    let diff = similar::TextDiff::from_lines(&expected, &actual);
    let diff = diff.unified_diff();
    Err(format!("{diff}\nIf this change is intended, rerun with BLESS=1.").into())
}

fn run(commands: &str, source: &str) -> Result<String, Failed> {
    let mut program: Program = match source.parse() {
        Ok(program) => program,
        Err(error) if commands == "parse" => return Ok(format!("{error}\n")),
        Err(error) => return Err(error.into()),
    };
    match commands {
        "parse" => return Ok(program.to_string()),
        "verify" => {
            let verdict = verify(&program, Stage::Finished);
            return Ok(verdict.map_or_else(|error| format!("{error}\n"), |()| "valid\n".into()));
        }
        _ => verify(&program, Stage::Building)?,
    }
    if let Some(report) = analyse(commands, &program) {
        return Ok(report);
    }
    for name in commands.split(' ') {
        match pass_named(name) {
            Some(pass) => _ = pass.run(&mut program),
            None if name == "optimise" => passes::optimise(&mut program, Variables::Promote)?,
            None => return Err(format!("`{name}` is no command").into()),
        }
    }
    Ok(program.to_string())
}

fn pass_named(name: &str) -> Option<Pass> {
    Some(match name {
        "promote" => Pass::Promote(Variables::Promote),
        "promote-for-debugger" => Pass::Promote(Variables::KeepInMemory),
        "prune" => Pass::Prune,
        "simplify" => Pass::Simplify,
        "unroll" => Pass::Unroll,
        "propagate-constants" => Pass::PropagateConstants,
        "narrow" => Pass::Narrow,
        "count-in-words" => Pass::CountInWords,
        "shadow" => Pass::Shadow,
        "find-tables" => Pass::FindTables,
        "hoist" => Pass::Hoist,
        _ => return None,
    })
}

/// The program with an analysis's results as comments, if `command` names an analysis.
fn analyse(command: &str, program: &Program) -> Option<String> {
    let outline = Outline::new(program);
    let uniformity = Uniformity::new(program, &outline);
    let of_results = |stmt: &Stmt, show: &dyn Fn(Value) -> String| {
        let notes: Vec<String> = stmt.results.iter().map(|&result| show(result)).collect();
        notes.join(", ")
    };
    let strides = |level| {
        let strides = Strides::new(program, &outline, &uniformity, Runs::new(program, 8, level));
        annotate(program, |_, stmt| {
            of_results(stmt, &|value| show_pattern(&strides, value))
        })
    };
    Some(match command {
        "bounds" => annotate(program, |_, stmt| {
            of_results(stmt, &|value| match program.upper_bound(value) {
                bound if bound == program.width(value).mask() => "any".into(),
                bound => format!("at most {bound}"),
            })
        }),
        "uniformity" => annotate(program, |_, stmt| {
            let values = of_results(stmt, &|value| format!("{:?}", uniformity.of(value)));
            match stmt.kind {
                StmtKind::Label(label) => {
                    format!("{values} (arrivals: {:?})", uniformity.at(label))
                }
                _ => values,
            }
        }),
        "strides" => strides(Level::Workgroup),
        "strides-across-workgroups" => strides(Level::Dispatch),
        "waits" => {
            let waits = waiting_loops(program, &outline);
            annotate(program, |position, stmt| {
                match (stmt.kind, outline.loop_at(position)) {
                    (StmtKind::Loop, Some(index)) if waits[index] => "may wait".into(),
                    _ => String::new(),
                }
            })
        }
        "outline" => annotate(program, |position, stmt| {
            let place = match (stmt.kind, outline.loop_at(position)) {
                (StmtKind::Loop, Some(index)) => format!("{:?}", outline.loops[index]),
                (StmtKind::Label(label), _) => format!("{:?}", outline.label(label)),
                _ => String::new(),
            };
            format!("{position} {place}")
        }),
        "liveness" => {
            let liveness = Liveness::new(program, &outline);
            let show = |value| {
                let range = liveness.of(value).unwrap();
                format!(
                    "live {} to {}",
                    range.start.position(),
                    range.end.position()
                )
            };
            annotate(program, |position, stmt| {
                format!("{position} {}", of_results(stmt, &show))
            })
        }
        "placement" => format!("{:?}\n", Placement::new(program)),
        _ => return None,
    })
}

fn show_pattern(strides: &Strides, value: Value) -> String {
    let Some(pattern) = strides.of(value) else {
        return "none".into();
    };
    let steps: Vec<i32> = pattern.steps().collect();
    let certainty = if pattern.is_exact() { "" } else { "probably " };
    match pattern.constants() {
        Some(constants) => format!("{constants:?}"),
        None if pattern.is_flat() => format!("{certainty}flat"),
        None => format!("{certainty}base + {steps:?}"),
    }
}

fn annotate(program: &Program, note: impl Fn(usize, &Stmt) -> String) -> String {
    let mut text = String::new();
    for (position, line) in Listing::new(program).statements.iter().enumerate() {
        text += &match note(position, &program.code()[position]).trim() {
            "" => format!("{line}\n"),
            note => format!("{line:<48} ; {note}\n"),
        };
    }
    text
}
