//! `spirula test`: runs scripts in parallel, and reports on them in the order of their names.

mod junit;
mod pictures;

use std::collections::{BTreeMap, HashSet};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anstream::{AutoStream, ColorChoice};
use clap::builder::styling::AnsiColor;
use spirula_binary::{Diagnostic, Fault, Result, Severity};
use spirula_data::file;
use spirula_ir::Module;
use spirula_opt::Optimizer;
use spirula_script::{Host, Mismatch, Options, Script};
use spirula_source::Shader;
use spirula_spec::TargetEnv;

use crate::engine::EngineArgs;
use crate::input::Input;
use crate::output::Reserved;
use crate::progress::{self, Progress};
use crate::report::Reporter;
use crate::shader;

/// As much as the main thread has on most systems.
const STACK_BYTES: usize = 8 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// Scripts, or folders to search for .amber, .vkscript and .tcf files; `-` is standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// What to compile and validate for, where a shader has no TARGET_ENV [default: spv1.0, and spv1.3 for .tcf]
    #[arg(long, value_name = "ENV")]
    target_env: Option<TargetEnv>,

    /// Run each shader as `opt -O` leaves it
    #[arg(long)]
    optimize: bool,

    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,

    /// Save each picture that fails in this folder, as a PNG beside the expected one and their difference
    #[arg(long, value_name = "FOLDER")]
    pictures: Option<PathBuf>,

    #[command(flatten)]
    engine: EngineArgs,
}

/// What came of one script.
struct Outcome {
    name: String,
    /// What it printed, unless that was shown at once.
    output: String,
    diagnostics: Vec<Diagnostic>,
    time: Duration,
}

impl Outcome {
    /// The error that decides its verdict.
    fn error(&self) -> Option<&Diagnostic> {
        self.diagnostics
            .iter()
            .filter(|it| it.severity == Severity::Error)
            .min_by_key(|it| rank(it.fault))
    }

    fn fault(&self) -> Option<Fault> {
        self.error().map(|error| error.fault)
    }
}

/// A failure outweighs a missing file, which outweighs a missing feature.
fn rank(fault: Fault) -> u8 {
    match fault {
        Fault::Unsupported => 2,
        Fault::Usage => 1,
        _ => 0,
    }
}

/// The host of one script.
struct Runner<'r> {
    optimize: bool,
    /// Where its failed pictures go, and the script.
    album: Option<(&'r pictures::Album, &'r Path)>,
    diagnostics: Vec<Diagnostic>,
}

impl Host for Runner<'_> {
    fn report(&mut self, diagnostic: Diagnostic, shader: Option<&Shader>) {
        self.diagnostics.push(match shader {
            Some(shader) => shader::located(shader, diagnostic),
            None => diagnostic,
        });
    }

    fn mismatch(&mut self, failure: Diagnostic, mismatch: Mismatch<'_>) -> Diagnostic {
        let Some((album, script)) = self.album else {
            return failure;
        };
        match album.save(script, mismatch) {
            Ok(note) => note.into_iter().fold(failure, Diagnostic::note),
            Err(error) => failure.note(&error.message),
        }
    }

    fn transform(&mut self, mut module: Module) -> Result<Module> {
        if self.optimize {
            let mut optimizer = Optimizer::performance();
            // A Talvos file may only set the constants that its module has.
            optimizer.options.preserve_spec_constants = true;
            optimizer.run(&mut module)?;
        }
        Ok(module)
    }
}

pub fn run(args: Args, reporter: &mut Reporter) -> Result<()> {
    let start = Instant::now();
    let paths = scripts(&args.paths)?;
    let junit = args.junit.as_deref().map(Reserved::new).transpose()?;
    let album = args
        .pictures
        .as_deref()
        .map(|folder| pictures::Album::new(folder, &paths))
        .transpose()?;
    let mut options = Options::default();
    (options.target_env, options.pipeline) = (args.target_env, args.engine.options()?);
    options.dispatch = args.engine.dispatch();

    let progress = Progress::new(paths.len() as u64, "scripts");
    progress.print(&format!(
        "running {} script{}",
        paths.len(),
        if paths.len() == 1 { "" } else { "s" }
    ));
    let threads = args
        .engine
        .threads
        .or(thread::available_parallelism().ok())
        .map_or(1, NonZeroUsize::get);
    let live = (paths.len() == 1 && junit.is_none()).then_some(&progress);
    let perform = |path: &Path| {
        let album = album.as_ref().map(|album| (album, path));
        perform(
            path,
            &options,
            Runner {
                optimize: args.optimize,
                album,
                diagnostics: Vec::new(),
            },
            live,
        )
    };
    let outcomes = in_parallel(&paths, threads, &perform, &|outcome| {
        progress.print(&format!(
            "{}test {} ... {}",
            outcome.output,
            outcome.name,
            verdict(outcome.fault())
        ));
        progress.advance(1);
    });
    drop(progress);

    let worst = outcomes
        .iter()
        .filter_map(Outcome::fault)
        .min_by_key(|&fault| rank(fault));
    worst.inspect(|&fault| reporter.fail(fault));
    let out = Progress::new(0, "");
    out.print("");
    outcomes
        .iter()
        .flat_map(|outcome| &outcome.diagnostics)
        .for_each(|diagnostic| reporter.emit(diagnostic));
    out.print(&summary(&outcomes, worst, start.elapsed()));
    junit.map_or(Ok(()), |junit| {
        junit.write(junit::document(&outcomes, start.elapsed()).as_bytes())
    })
}

/// Each file that `paths` names, and each script under the folders that it names.
fn scripts(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    let mut seen = HashSet::new();
    for root in paths {
        let mut waiting = vec![root.clone()];
        let mut any = false;
        while let Some(path) = waiting.pop() {
            let unreadable = |error| file::unreadable(&path, &error);
            if path == *root && path != Path::new("-") {
                path.metadata().map_err(unreadable)?;
            }
            // A link may lead in a circle, and two paths to one script.
            let is_new = seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone()));
            if !is_new || !path.is_dir() {
                any = true;
                found.extend(is_new.then_some(path));
                continue;
            }
            let entries = fs::read_dir(&path)
                .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
            let mut entries: Vec<PathBuf> = entries.map_err(unreadable)?;
            let is_hidden = |path: &Path| {
                path.file_name()
                    .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
            };
            entries
                .retain(|path| !is_hidden(path) && (path.is_dir() || Script::has_extension(path)));
            entries.sort();
            waiting.extend(entries.into_iter().rev());
        }
        if !any {
            let message = format!(
                "`{}` holds no .amber, .vkscript or .tcf file",
                root.display()
            );
            return Err(Diagnostic::usage("no-scripts", message));
        }
    }
    Ok(found)
}

/// Runs one script. What it prints goes straight to `live`, if there is one.
fn perform(
    path: &Path,
    options: &Options<'_>,
    mut runner: Runner<'_>,
    live: Option<&Progress>,
) -> Outcome {
    let start = Instant::now();
    let output = Mutex::new(String::new());
    let print = |text: &str| match live {
        Some(live) => live.print(text),
        None => output
            .lock()
            .expect("no thread panics")
            .extend([progress::line(text), "\n"]),
    };
    let mut options = options.clone();
    options.dispatch.print = Some(&print);
    match Input::read(path).and_then(|input| Script::parse(&input.text()?, input.name.as_ref())) {
        Ok(script) => script.run(&options, &mut runner),
        Err(error) => runner.diagnostics.push(error),
    }
    let name = path.display().to_string();
    let output = output.into_inner().expect("no thread panics");
    Outcome {
        name,
        output,
        diagnostics: runner.diagnostics,
        time: start.elapsed(),
    }
}

/// Each path's outcome, which is also given to `show` as soon as those before it have been.
fn in_parallel(
    paths: &[PathBuf],
    threads: usize,
    perform: &(dyn Fn(&Path) -> Outcome + Sync),
    show: &(dyn Fn(&Outcome) + Sync),
) -> Vec<Outcome> {
    let next = AtomicUsize::new(0);
    let finished = Mutex::new((Vec::new(), BTreeMap::new()));
    let work = || {
        while let index = next.fetch_add(1, Ordering::Relaxed)
            && let Some(path) = paths.get(index)
        {
            let outcome = perform(path);
            let (shown, early) = &mut *finished.lock().expect("no thread panics");
            early.insert(index, outcome);
            while let Some(outcome) = early.remove(&shown.len()) {
                show(&outcome);
                shown.push(outcome);
            }
        }
    };
    thread::scope(|scope| {
        // If the system gives no more threads, the others do their share.
        (1..threads.min(paths.len())).for_each(|_| {
            _ = thread::Builder::new()
                .stack_size(STACK_BYTES)
                .spawn_scoped(scope, work)
        });
        work();
    });
    finished.into_inner().expect("no thread panics").0
}

fn verdict(fault: Option<Fault>) -> String {
    let (word, colour) = match fault {
        None => ("ok", AnsiColor::Green),
        Some(Fault::Unsupported) => ("unsupported", AnsiColor::Yellow),
        Some(_) => ("FAILED", AnsiColor::Red),
    };
    let style = colour.on_default();
    if AutoStream::choice(&std::io::stdout()) == ColorChoice::Never {
        word.into()
    } else {
        format!("{style}{word}{style:#}")
    }
}

fn summary(outcomes: &[Outcome], worst: Option<Fault>, time: Duration) -> String {
    let count = |fault| {
        outcomes
            .iter()
            .filter(|outcome| outcome.fault() == fault)
            .count()
    };
    let failed = outcomes.iter().filter(|outcome| {
        outcome
            .fault()
            .is_some_and(|fault| fault != Fault::Unsupported)
    });
    let failed = Vec::from_iter(failed.map(|outcome| format!("    {}\n", outcome.name)));
    let list = if failed.is_empty() {
        String::new()
    } else {
        format!("failures:\n{}\n", failed.concat())
    };
    let counts = format!(
        "{} passed; {} failed; {} unsupported",
        count(None),
        failed.len(),
        count(Some(Fault::Unsupported))
    );
    format!(
        "{list}test result: {}. {counts}; finished in {:.2}s",
        verdict(worst),
        time.as_secs_f64()
    )
}
