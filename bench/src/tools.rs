//! Times whole runs of the toolchain's commands beside SPIRV-Tools', which must be on `PATH`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

use crate::report::geometric_mean;

/// A command that both toolchains have.
struct Tool {
    name: &'static str,
    /// The file in the scratch folder that it reads, if that is not the module.
    input: Option<&'static str>,
    flags: &'static [&'static str],
}

/// `as` reads what `dis` has written.
const TOOLS: [Tool; 4] = [
    Tool {
        name: "dis",
        input: None,
        flags: &["-o", "text"],
    },
    Tool {
        name: "as",
        input: Some("text"),
        flags: &["-o", "out"],
    },
    Tool {
        name: "val",
        input: None,
        flags: &[],
    },
    Tool {
        name: "opt",
        input: None,
        flags: &["-O", "-o", "out"],
    },
];

/// What a whole process takes.
#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub peak_bytes: f64,
}

/// What one command takes on each input, for spirula and for its peer.
#[derive(Clone, Default)]
pub struct Costs {
    pub ours: Vec<Cost>,
    pub theirs: Vec<Cost>,
}

/// The least time of some runs in `folder`, and the most resident memory.
pub fn measure(program: &OsStr, arguments: &[&OsStr], folder: &Path, runs: u32) -> Result<Cost> {
    let mut cost = Cost {
        seconds: f64::INFINITY,
        peak_bytes: 0.0,
    };
    for _ in 0..runs {
        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(folder)
            .stdout(Stdio::null());
        let start = Instant::now();
        let ended = command
            .spawn()
            .with_context(|| format!("cannot run {}", program.display()))?
            .wait4()?;
        ensure!(ended.status.success(), "{command:?} failed");
        cost.seconds = cost.seconds.min(start.elapsed().as_secs_f64());
        cost.peak_bytes = cost.peak_bytes.max(ended.rusage.maxrss as f64);
    }
    Ok(cost)
}

/// Prints a Markdown table.
pub fn compare(spirula: &Path, modules: &[PathBuf], runs: u32) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let spirula = spirula.canonicalize()?;
    let mut all_costs = vec![Costs::default(); TOOLS.len()];
    for module in modules {
        let module = module
            .canonicalize()
            .with_context(|| module.display().to_string())?;
        for (tool, costs) in TOOLS.iter().zip(&mut all_costs) {
            let input = tool.input.map_or(module.as_os_str(), OsStr::new);
            let mut arguments = vec![OsStr::new(tool.name), input];
            arguments.extend(tool.flags.iter().map(OsStr::new));
            let peer = format!("spirv-{}", tool.name);
            costs.theirs.push(measure(
                peer.as_ref(),
                &arguments[1..],
                folder.path(),
                runs,
            )?);
            costs.ours.push(measure(
                spirula.as_os_str(),
                &arguments,
                folder.path(),
                runs,
            )?);
        }
    }
    print(
        "SPIRV-Tools",
        TOOLS.iter().map(|tool| tool.name),
        &all_costs,
    );
    Ok(())
}

/// Prints a row for each command: the geometric mean of its times, and its largest peak.
pub fn print<'n>(peer: &str, commands: impl Iterator<Item = &'n str>, all_costs: &[Costs]) {
    println!("| Command | spirula | {peer} | Speed | Peak of spirula | Peak of {peer} |");
    println!("| --- |{}", " ---: |".repeat(5));
    let mean_ms = |costs: &[Cost]| 1e3 * geometric_mean(costs.iter().map(|cost| cost.seconds));
    let peak_mb = |costs: &[Cost]| {
        costs
            .iter()
            .map(|cost| cost.peak_bytes / 1e6)
            .fold(0.0, f64::max)
    };
    for (name, costs) in commands.zip(all_costs) {
        let ours = mean_ms(&costs.ours);
        let theirs = mean_ms(&costs.theirs);
        println!(
            "| `{name}` | {ours:.1} ms | {theirs:.1} ms | {:.1}x | {:.0} MB | {:.0} MB |",
            theirs / ours,
            peak_mb(&costs.ours),
            peak_mb(&costs.theirs)
        );
    }
}
