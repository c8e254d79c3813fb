//! Times compute kernels and scenes on spirula's engines and on Vulkan drivers, and checks that their results agree.

mod chart;
mod contest;
mod figures;
mod kernel;
mod measure;
mod report;
mod scene;
mod spirula;
mod tools;
mod translator;
mod vulkan;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Parser;

use crate::contest::{Contest, Subject};
use crate::kernel::Kernel;
use crate::measure::Contestant;
use crate::report::{Row, Time};

/// Times compute kernels or scenes, and prints a Markdown table for each thread count.
#[derive(Parser)]
#[command(name = "cargo xtask bench")]
struct Args {
    /// GLSL files [default: all in bench/kernels]; with --scenes, their names; with --tools, modules; with
    /// --translator, OpenCL C
    files: Vec<PathBuf>,
    /// A contestant: ENGINE[/BITS], or NAME=MANIFEST for a Vulkan driver. The others are compared with the first
    #[arg(long = "on", value_name = "CONTESTANT", default_value = "vm")]
    contestants: Vec<String>,
    /// Thread counts; 0 is one for each core
    #[arg(long, value_delimiter = ',', default_value = "0")]
    threads: Vec<usize>,
    /// Processes for each kernel and contestant. They take turns, so that a noisy moment hits all alike
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Dispatches or frames in each process
    #[arg(long, default_value_t = 8, value_parser = clap::value_parser!(u32).range(1..))]
    repeat: u32,
    /// Show processor time over all threads, which other work on the machine disturbs less than elapsed time
    #[arg(long)]
    processor_time: bool,
    /// Time the scenes instead: shader, mesh and layers, each drawn at 1920x1080
    #[arg(long, conflicts_with_all = ["emit", "tools"])]
    scenes: bool,
    /// Save each contestant's picture of each scene in this folder
    #[arg(long, value_name = "FOLDER", requires = "scenes")]
    pictures: Option<PathBuf>,
    /// Draw the first table as SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// Write each kernel's lane program, LLVM IR and assembly to this folder, and time nothing
    #[arg(long, value_name = "FOLDER")]
    emit: Option<PathBuf>,
    /// Time this spirula program's as, dis, val and opt -O on the modules instead, beside SPIRV-Tools' on PATH
    #[arg(long, value_name = "PROGRAM", requires = "files")]
    tools: Option<PathBuf>,
    /// Time this spirula program's from-llvm and to-llvm instead, beside llvm-spirv's on PATH
    #[arg(long, value_name = "PROGRAM", conflicts_with = "tools")]
    translator: Option<PathBuf>,
    /// Be the process that measures one contestant, with its files in this folder
    #[arg(long, hide = true)]
    child: Option<PathBuf>,
}

fn main() -> Result<()> {
    let _helpers = spirula_llvm::helper::serve_if_asked();
    let args = Args::parse();
    if let Some(spirula) = &args.tools {
        return tools::compare(spirula, &args.files, args.rounds);
    }
    if let Some(spirula) = &args.translator {
        return translator::compare(spirula, &args.files, args.rounds);
    }
    let contestants: Vec<Contestant> = args.contestants.iter().cloned().map(Contestant).collect();
    if let Some(folder) = &args.emit {
        for kernel in kernels(&args.files)? {
            contestants[0].emit(&kernel, folder)?;
        }
        return Ok(());
    }
    let subjects = subjects(&args)?;
    match &args.child {
        Some(folder) => subjects[0].measure(&contestants[0], folder, args.threads[0], args.repeat),
        None => print_tables(&args, &contestants, &subjects),
    }
}

/// The kernels or the scenes that the command line names, or else all of them.
fn subjects(args: &Args) -> Result<Vec<Subject>> {
    if !args.scenes {
        return Ok(kernels(&args.files)?
            .into_iter()
            .map(Subject::Kernel)
            .collect());
    }
    let mut names: Vec<String> = args
        .files
        .iter()
        .map(|name| name.display().to_string())
        .collect();
    if names.is_empty() {
        names = scene::NAMES.map(String::from).into();
    }
    Ok(names.into_iter().map(Subject::Scene).collect())
}

fn kernels(files: &[PathBuf]) -> Result<Vec<Kernel>> {
    let mut files = files.to_vec();
    if files.is_empty() {
        for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels"))? {
            files.push(entry?.path());
        }
        files.sort();
    }
    let read = |path: &PathBuf| {
        let path = path
            .canonicalize()
            .with_context(|| path.display().to_string())?;
        Kernel::read(&path)
    };
    files.iter().map(read).collect()
}

/// Prints a table for each thread count, a row at a time, and draws the first as a chart.
fn print_tables(args: &Args, contestants: &[Contestant], subjects: &[Subject]) -> Result<()> {
    let time: Time = if args.processor_time {
        |figures| figures.processor_ms
    } else {
        |figures| figures.best_ms
    };
    let mut chart_path = args.chart.as_ref();
    for &threads in &args.threads {
        let count = match threads {
            0 => std::thread::available_parallelism()?.get(),
            _ => threads,
        };
        let plural = if count == 1 { "" } else { "s" };
        print!(
            "On {count} thread{plural}:\n\n{}",
            report::heading(contestants)
        );

        let contest = Contest {
            contestants,
            threads,
            rounds: args.rounds,
            repeat: args.repeat,
            pictures: args.pictures.as_deref(),
        };
        let mut rows = Vec::new();
        for subject in subjects {
            let row = Row {
                name: subject.name().to_owned(),
                figures: contest.run(subject)?,
            };
            print!("{}", report::row(&row, time));
            rows.push(row);
        }
        println!("{}", report::summary(&rows, time));
        if let Some(path) = chart_path.take() {
            std::fs::write(path, chart::draw(contestants, &rows, time)?)?;
        }
    }
    Ok(())
}
