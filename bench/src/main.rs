//! Times compute kernels and scenes on spirula's engines and on Vulkan drivers, and checks that their results agree.

mod kernel;
mod measure;
mod report;
mod scene;
mod tools;
mod translator;
mod vulkan;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use crate::kernel::Kernel;
use crate::measure::{Contestant, Figures};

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
    #[arg(long, hide = true)]
    child: Option<PathBuf>,
}

fn main() -> Result<()> {
    let mut args = Args::parse();
    if let Some(spirula) = &args.tools {
        return tools::compare(spirula, &args.files, args.rounds);
    }
    if let Some(spirula) = &args.translator {
        return translator::compare(spirula, &args.files, args.rounds);
    }
    if args.scenes && args.files.is_empty() {
        args.files = scene::NAMES.map(PathBuf::from).into();
    } else if args.files.is_empty() {
        let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels"))?;
        args.files = files.map(|file| Ok(file?.path())).collect::<Result<_>>()?;
        args.files.sort();
    }
    let read = |path: &PathBuf| {
        Kernel::read(
            &path
                .canonicalize()
                .with_context(|| path.display().to_string())?,
        )
    };
    let kernels = args
        .files
        .iter()
        .filter(|_| !args.scenes)
        .map(read)
        .collect::<Result<Vec<_>>>()?;
    let contestants = Vec::from_iter(args.contestants.iter().cloned().map(Contestant));
    let scenes = Vec::from_iter(
        args.files
            .iter()
            .filter(|_| args.scenes)
            .map(|name| name.display().to_string()),
    );
    if let Some(folder) = &args.child
        && let [name] = &scenes[..]
    {
        return contestants[0].draw(scene::job(name)?, folder, args.threads[0], args.repeat);
    }
    if let Some(folder) = &args.child {
        return contestants[0].measure(&kernels[0], folder, args.threads[0], args.repeat);
    }
    if let Some(folder) = &args.emit {
        return kernels
            .iter()
            .try_for_each(|kernel| contestants[0].emit(kernel, folder));
    }
    let time: fn(&Figures) -> f64 = if args.processor_time {
        |it| it.processor_ms
    } else {
        |it| it.best_ms
    };
    let mut chart = args.chart.as_ref();
    for &threads in &args.threads {
        let count = if threads == 0 {
            std::thread::available_parallelism()?.get()
        } else {
            threads
        };
        print!(
            "On {count} thread{}:\n\n{}",
            if count == 1 { "" } else { "s" },
            report::heading(&contestants)
        );
        let mut rows = Vec::new();
        for kernel in &kernels {
            rows.push((
                kernel.name.clone(),
                contest(kernel, &contestants, threads, &args)?,
            ));
            print!("{}", report::row(&rows[rows.len() - 1], time));
        }
        for name in &scenes {
            rows.push((
                name.clone(),
                drawing_contest(name, &contestants, threads, &args)?,
            ));
            print!("{}", report::row(&rows[rows.len() - 1], time));
        }
        println!("{}", report::summary(&rows, time));
        if let Some(path) = chart.take() {
            std::fs::write(path, report::chart(&contestants, &rows, time)?)?;
        }
    }
    Ok(())
}

/// Each contestant's best figures.
fn contest(
    kernel: &Kernel,
    contestants: &[Contestant],
    threads: usize,
    args: &Args,
) -> Result<Vec<Figures>> {
    let folder = tempfile::tempdir()?;
    let mut best = Vec::<Figures>::new();
    let mut wanted = None;
    kernel.compile(&folder.path().join("module"))?;
    for (n, contestant) in (0..args.rounds).flat_map(|_| contestants.iter().enumerate()) {
        let who = || format!("{} on {}", kernel.name, contestant.name());
        let figures = contestant
            .spawn(
                &[kernel.source.as_ref()],
                folder.path(),
                threads,
                args.repeat,
            )
            .with_context(who)?;
        let result = std::fs::read(folder.path().join("result"))?;
        ensure!(
            kernel.agrees(&result, wanted.get_or_insert_with(|| result.clone())),
            "{} gives another result",
            who()
        );
        match best.get_mut(n) {
            Some(best) => *best = best.best(figures),
            None => best.push(figures),
        }
    }
    Ok(best)
}

/// The same for a scene. Edges, and rays that graze one, may fall either way in one pixel of 200.
fn drawing_contest(
    name: &str,
    contestants: &[Contestant],
    threads: usize,
    args: &Args,
) -> Result<Vec<Figures>> {
    let folder = tempfile::tempdir()?;
    let mut best = Vec::<Figures>::new();
    let mut wanted = None;
    for (n, contestant) in (0..args.rounds).flat_map(|_| contestants.iter().enumerate()) {
        let who = || format!("{name} on {}", contestant.name());
        let figures = contestant.spawn(
            &["--scenes".as_ref(), name.as_ref()],
            folder.path(),
            threads,
            args.repeat,
        );
        let figures = figures.with_context(who)?;
        let bytes = std::fs::read(folder.path().join("result"))?;
        if let Some(pictures) = &args.pictures {
            let path = pictures.join(format!(
                "{name}-{}.png",
                contestant.name().replace('/', "-")
            ));
            std::fs::create_dir_all(pictures)?;
            std::fs::write(
                path,
                spirula_data::Picture {
                    image: scene::picture(),
                    bytes: bytes.clone(),
                }
                .to_png(),
            )?;
        }
        let share = scene::disagreement(&bytes, wanted.get_or_insert_with(|| bytes.clone()));
        ensure!(
            share <= 0.005,
            "{} gives another picture, in {:.1}% of its pixels",
            who(),
            100.0 * share
        );
        match best.get_mut(n) {
            Some(best) => *best = best.best(figures),
            None => best.push(figures),
        }
    }
    Ok(best)
}
