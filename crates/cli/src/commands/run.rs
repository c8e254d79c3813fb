//! `spirula run`: dispatches a compute shader or a kernel, or draws with a vertex or a fragment
//! shader, with the data on the command line.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use spirula_binary::{Diagnostic, Result};
use spirula_device::Trace;
use spirula_script::Script;
use spirula_session::{Bound, Engine, Mode, Outcome, Profile, Session, Shader};
use spirula_spec::ExecutionModel;

use crate::engine::EngineArgs;
use crate::output::{self, Reserved};
use crate::profile;
use crate::progress::Progress;
use crate::report::Reporter;
use crate::setup::{DataArgs, Flags, ResultArgs};
use crate::shader::{self, ShaderArgs};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    shader: ShaderArgs,

    #[command(flatten)]
    data: DataArgs,

    #[command(flatten)]
    results: ResultArgs,

    /// Write the milliseconds of compiling and of each dispatch or draw, as JSON
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,

    #[command(flatten)]
    engine: EngineArgs,

    /// Dispatch or draw this many times, each from the same data
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: NonZeroU32,

    /// Show for each source line its executions, the share of lanes active and the bytes moved
    #[arg(long, conflicts_with_all = ["sweep", "dry_run"])]
    profile: bool,

    /// Only load, validate, specialise and lower the shader; no data is needed
    #[arg(long)]
    dry_run: bool,
}

/// What `--stats` writes.
#[derive(Default)]
struct Times {
    compile: Duration,
    dispatches: Vec<Duration>,
}

impl Times {
    fn to_json(&self) -> serde_json::Value {
        let milliseconds = |time: &Duration| time.as_nanos() as f64 / 1e6;
        let dispatches: Vec<f64> = self.dispatches.iter().map(milliseconds).collect();
        serde_json::json!({"compile_ms": milliseconds(&self.compile), "dispatch_ms": dispatches})
    }
}

pub fn run(args: Args, reporter: &mut Reporter) -> Result<()> {
    if Script::has_extension(&args.shader.file) {
        let message = format!("`{}` is a script, not a shader", args.shader.file.display());
        return Err(Diagnostic::usage("usage", message).help("`spirula test` runs scripts"));
    }
    let mut options = args.engine.options()?;
    let source = args.shader.load()?;
    if args.profile {
        if options.engine != Engine::Check {
            let message = "only `--engine check` counts instructions for `--profile`";
            return Err(Diagnostic::usage("usage", message));
        }
        options.checks.trace = Trace::Instructions;
    }
    let inputs = args.data.inputs(Mode::Lenient);
    options.entry.clone_from(&args.shader.entry);
    options.kernel = inputs.kernel.options()?;
    let stats = args.stats.as_deref().map(Reserved::new).transpose()?;

    let mut times = Times::default();
    let start = Instant::now();
    let shader = Shader::new(source).map_err(|errors| reporter.all_but_last(errors))?;
    let session = shader.session(options, &Flags)?;
    times.compile = start.elapsed();

    if !args.dry_run {
        let mut bound = session
            .bind(inputs, &mut |warning| reporter.emit(&warning))
            .map_err(|errors| reporter.all_but_last(errors))?;
        let results = args.results.plan(&bound)?;
        let mut profile = Profile::new();
        let outcome = execute(&args, &session, &mut bound, &mut profile, &mut times)
            .map_err(|error| shader.locate(error))?;

        let mut locator = shader::locator(shader.source());
        for diagnostic in outcome.diagnostics() {
            reporter.emit(&locator.complete(diagnostic));
        }
        results.write(&bound)?;
        if args.profile {
            let table = profile::table(profile, session.module(), &mut locator);
            output::write("-".as_ref(), table.as_bytes())?;
        }
    }
    match stats {
        Some(file) => file.write(format!("{}\n", times.to_json()).as_bytes()),
        None => Ok(()),
    }
}

/// Runs the shader `--repeat` times, each from the same data. `profile` is that of the last run.
fn execute(
    args: &Args,
    session: &Session,
    bound: &mut Bound<'_>,
    profile: &mut Profile,
    times: &mut Times,
) -> Result<Outcome> {
    let start = Instant::now();
    session.prepare(bound)?;
    times.compile += start.elapsed();

    let repeats = args.repeat.get();
    let workgroups = bound.workgroups().saturating_mul(repeats.into());
    let progress = Progress::new(workgroups, "workgroups");
    // A kernel's `printf` ends its own lines, and `debugPrintfEXT` need not.
    let print = |text: &str| match session.model() {
        ExecutionModel::Kernel => progress.write(text),
        _ => progress.print(text),
    };
    let advance = |count| progress.advance(count);
    let mut control = args.engine.control();
    control.print = Some(&print);
    control.progress = Some(&advance);

    let mut outcome = Outcome::default();
    for repeat in 0..repeats {
        if repeat > 0 {
            bound.restore(session)?;
        }
        let start = Instant::now();
        let latest = if args.profile {
            profile.clear();
            session.profile(bound, &control, profile)?
        } else {
            session.run(bound, &control)?
        };
        times.dispatches.push(start.elapsed());
        outcome.merge(latest);
    }
    Ok(outcome)
}
