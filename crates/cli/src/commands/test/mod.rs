//! `spirula test`: runs scripts in parallel, and reports on them in the order of their names.

mod discover;
mod junit;
mod outcome;
mod parallel;
mod pictures;
mod runner;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::thread;
use std::time::Instant;

use spirula_binary::Result;
use spirula_script::Options;
use spirula_spec::TargetEnv;

use self::outcome::Outcome;
use self::pictures::PictureFolder;
use self::runner::Runner;
use crate::engine::EngineArgs;
use crate::output::Reserved;
use crate::progress::Progress;
use crate::report::Reporter;

#[derive(clap::Args)]
pub struct Args {
    /// Scripts, or folders to search for .amber, .vkscript and .tcf files; `-` is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// What to compile and validate for, where a shader has no TARGET_ENV [default: spv1.0, and
    /// spv1.3 for .tcf]
    #[arg(long, value_name = "ENV")]
    target_env: Option<TargetEnv>,

    /// Run each shader as `opt -O` leaves it
    #[arg(long)]
    optimize: bool,

    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,

    /// Save each picture that fails in this folder, as a PNG beside the expected one and their
    /// difference
    #[arg(long, value_name = "FOLDER")]
    pictures: Option<PathBuf>,

    #[command(flatten)]
    engine: EngineArgs,
}

pub fn run(args: Args, reporter: &mut Reporter) -> Result<()> {
    let start = Instant::now();
    let scripts = discover::scripts(&args.paths)?;
    let junit = args.junit.as_deref().map(Reserved::new).transpose()?;
    let outcomes = run_scripts(&args, &scripts)?;

    // The exit status is that of the worst script, and not that of the first to fail.
    if let Some(fault) = outcome::worst_fault(&outcomes) {
        reporter.fail(fault);
    }
    let stdout = Progress::new(0, "");
    stdout.print("");
    for diagnostic in outcomes.iter().flat_map(|outcome| &outcome.diagnostics) {
        reporter.emit(diagnostic);
    }
    stdout.print(&outcome::summary(&outcomes, start.elapsed()));
    match junit {
        Some(file) => file.write(junit::document(&outcomes, start.elapsed()).as_bytes()),
        None => Ok(()),
    }
}

/// Prints a line for each script, as soon as it and all before it have ended.
fn run_scripts(args: &Args, scripts: &[PathBuf]) -> Result<Vec<Outcome>> {
    let pictures = match &args.pictures {
        Some(folder) => Some(PictureFolder::new(folder, scripts)?),
        None => None,
    };
    let mut options = Options::default();
    options.target_env = args.target_env;
    options.pipeline = args.engine.options()?;
    options.dispatch = args.engine.dispatch();

    let progress = Progress::new(scripts.len() as u64, "scripts");
    let plural = if scripts.len() == 1 { "" } else { "s" };
    progress.print(&format!("running {} script{plural}", scripts.len()));
    // A lone script's output cannot get mixed up with another's, but JUnit needs it kept.
    let prints_at_once = scripts.len() == 1 && args.junit.is_none();
    let runner = Runner {
        options,
        optimize: args.optimize,
        pictures,
        live_output: prints_at_once.then_some(&progress),
    };

    let cores = || thread::available_parallelism().ok();
    let threads = args
        .engine
        .threads
        .or_else(cores)
        .unwrap_or(NonZeroUsize::MIN);
    let show = |outcome: &Outcome| {
        progress.print(&outcome.line());
        progress.advance(1);
    };
    Ok(parallel::map_in_order(
        scripts,
        threads,
        |script| runner.run(script),
        show,
    ))
}
