//! `spirula run`: one dispatch of a compute shader or a kernel, with its data on the command line.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Instant;

use spirula_binary::{Diagnostic, Result};
use spirula_device::{Engine, Trace};
use spirula_script::Script;

use crate::engine::EngineArgs;
use crate::output::{self, Reserved};
use crate::profile;
use crate::progress::Progress;
use crate::report::Reporter;
use crate::setup::{DataArgs, Prepared, Profile, ResultArgs};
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

pub fn run(args: Args, reporter: &mut Reporter) -> Result<()> {
    if Script::has_extension(&args.shader.file) {
        let error = Diagnostic::usage(
            "usage",
            format!("`{}` is a script, not a shader", args.shader.file.display()),
        );
        return Err(error.help("`spirula test` runs scripts"));
    }
    let milliseconds = |since: Instant| since.elapsed().as_nanos() as f64 / 1e6;
    let mut options = args.engine.options()?;
    let shader = args.shader.load()?;
    if args.profile && options.engine != Engine::Check {
        return Err(Diagnostic::usage(
            "usage",
            "only `--engine check` counts instructions for `--profile`",
        ));
    }
    options.checks.trace = if args.profile {
        Trace::Instructions
    } else {
        Trace::None
    };
    options.kernel = args.data.kernel.options();
    let stats = args.stats.as_deref().map(Reserved::new).transpose()?;
    let start = Instant::now();
    let prepared = Prepared::new(&shader, args.shader.entry.as_deref(), options, reporter)?;
    let mut compile_ms = milliseconds(start);
    let mut dispatch_ms = Vec::new();

    if !args.dry_run {
        let mut bound = args.data.bind(&prepared, reporter)?;
        let results = args.results.plan(&bound)?;
        let mut dispatch = bound.dispatch(args.engine.dispatch());
        let start = Instant::now();
        prepared
            .pipeline
            .specialise(&mut bound, &dispatch)
            .map_err(|error| shader::located(&shader, error))?;
        compile_ms += milliseconds(start);
        let total = dispatch
            .groups
            .iter()
            .fold(args.repeat.get().into(), |all: u64, &n| {
                all.saturating_mul(n.into())
            });
        let progress = Progress::new(total, "workgroups");
        let is_kernel = prepared.pipeline.program().kernel().is_some();
        let print = |text: &str| {
            if is_kernel {
                progress.write(text)
            } else {
                progress.print(text)
            }
        };
        let advance = |count| progress.advance(count);
        dispatch.print = Some(&print);
        dispatch.progress = Some(&advance);
        let mut findings = Vec::new();
        let mut counts = None;
        for turn in 0..args.repeat.get() {
            if turn > 0 {
                bound.restore(&prepared.pipeline)?;
            }
            let start = Instant::now();
            counts = args.profile.then(Profile::new);
            let found = prepared
                .pipeline
                .run(&mut bound, &dispatch, counts.as_mut());
            dispatch_ms.push(milliseconds(start));
            // Each turn starts from the same data, and so finds the same; but the JIT's absence is told only once.
            let found = found.map_err(|error| shader::located(&shader, error))?;
            findings = if found.is_empty() { findings } else { found };
        }
        drop(progress);
        let mut locator = shader::locator(&shader);
        findings
            .into_iter()
            .for_each(|finding| reporter.emit(&locator.complete(finding)));
        results.write(&bound)?;
        if let Some(counts) = counts {
            let table = profile::table(counts, prepared.pipeline.module(), &mut locator);
            output::write("-".as_ref(), table.as_bytes())?;
        }
    }
    let json = serde_json::json!({"compile_ms": compile_ms, "dispatch_ms": dispatch_ms});
    stats.map_or(Ok(()), |stats| stats.write(format!("{json}\n").as_bytes()))
}
