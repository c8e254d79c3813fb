//! Times whole runs of the toolchain's commands beside SPIRV-Tools', which must be on `PATH`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

/// Each command, and what follows its input.
const COMMANDS: &[(&str, &[&str])] = &[
    ("dis", &["-o", "text"]),
    ("as", &["-o", "out"]),
    ("val", &[]),
    ("opt", &["-O", "-o", "out"]),
];

/// The least seconds of some runs, and the most bytes of resident memory.
pub fn measure(program: &OsStr, words: &[&OsStr], folder: &Path, runs: u32) -> Result<(f64, f64)> {
    (0..runs).try_fold((f64::INFINITY, 0.0), |(seconds, bytes), _| {
        let mut command = Command::new(program);
        let start = Instant::now();
        let child = command
            .args(words)
            .current_dir(folder)
            .stdout(Stdio::null())
            .spawn();
        let ended = child
            .with_context(|| format!("cannot run {}", program.display()))?
            .wait4()?;
        ensure!(ended.status.success(), "{command:?} failed");
        Ok((
            seconds.min(start.elapsed().as_secs_f64()),
            f64::max(bytes, ended.rusage.maxrss as f64),
        ))
    })
}

/// Prints a Markdown table.
pub fn compare(spirula: &Path, modules: &[PathBuf], runs: u32) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let spirula = spirula.canonicalize()?;
    let mut figures = vec![Vec::new(); COMMANDS.len()];
    for module in modules {
        let module = module
            .canonicalize()
            .with_context(|| module.display().to_string())?;
        for (&(name, rest), figures) in COMMANDS.iter().zip(&mut figures) {
            let input = if name == "as" {
                "text".as_ref()
            } else {
                module.as_os_str()
            };
            let words = Vec::from_iter(
                [name.as_ref(), input]
                    .into_iter()
                    .chain(rest.iter().map(OsStr::new)),
            );
            let theirs = measure(
                format!("spirv-{name}").as_ref(),
                &words[1..],
                folder.path(),
                runs,
            )?;
            figures.push([
                measure(spirula.as_os_str(), &words, folder.path(), runs)?,
                theirs,
            ]);
        }
    }
    print(
        "SPIRV-Tools",
        COMMANDS.iter().map(|command| command.0),
        &figures,
    );
    Ok(())
}

/// A row for each command, from spirula's figures and the peer's on each input: the geometric mean of the times, and the
/// largest peak.
pub fn print<'n>(
    peer: &str,
    names: impl Iterator<Item = &'n str>,
    figures: &[Vec<[(f64, f64); 2]>],
) {
    println!(
        "| Command | spirula | {peer} | Speed | Peak of spirula | Peak of {peer} |\n| --- |{}",
        " ---: |".repeat(5)
    );
    for (name, figures) in names.zip(figures) {
        let mean = |who: usize| {
            1e3 * (figures.iter().map(|it| it[who].0.ln()).sum::<f64>() / figures.len() as f64)
                .exp()
        };
        let peak = |who: usize| figures.iter().map(|it| it[who].1 / 1e6).fold(0.0, f64::max);
        let ours = mean(0);
        let theirs = mean(1);
        println!(
            "| `{name}` | {ours:.1} ms | {theirs:.1} ms | {:.1}x | {:.0} MB | {:.0} MB |",
            theirs / ours,
            peak(0),
            peak(1)
        );
    }
}
