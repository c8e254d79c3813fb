//! `--verify`: runs each compute shader before the passes and after each one, on the same data, and
//! names the first pass that changes a result.

use std::sync::Arc;

use spirula_binary::{Binary, Diagnostic, Result, Severity};
use spirula_ir::{Module, reflect};
use spirula_opt::{Pass, Step};
use spirula_session::{Bound, Mode, Options, Outcome, Session, Snapshot};
use spirula_spec::ExecutionModel;

use crate::engine::EngineArgs;
use crate::locate::Locator;
use crate::report::Reporter;
use crate::setup::{DataArgs, Flags};
use crate::shader::{self, Assignment, assignment};

#[derive(clap::Args)]
#[command(next_help_heading = "Verifying", mut_group("DataArgs", |data| data.requires("verify")))]
pub struct VerifyArgs {
    /// Run the shader before the passes and after each, and name the first that changes a result.
    /// What the data flags do not give is made up from the shader's types
    #[arg(long)]
    verify: bool,

    /// The entry point to run [default: every compute shader]
    #[arg(long, value_name = "NAME", requires = "verify")]
    entry: Option<String>,

    /// Set a specialisation constant for these runs
    #[arg(long, value_name = "ID|NAME=VALUE", value_parser = assignment, requires = "verify")]
    spec: Vec<Assignment>,

    #[command(flatten)]
    data: DataArgs,

    #[command(flatten)]
    engine: EngineArgs,
}

pub struct Verifier<'a> {
    args: &'a VerifyArgs,
    options: Options,
    baselines: Vec<Baseline<'a>>,
    /// How many passes have run.
    passes: usize,
}

/// One entry point, its data, and the results that it is expected to give.
struct Baseline<'a> {
    entry: String,
    /// Between runs, this holds the data as it is at the start.
    bound: Bound<'a>,
    expected: Snapshot,
}

impl<'a> Verifier<'a> {
    /// Runs the module as it is before any pass. Without `--verify` there is no verifier.
    pub fn start(
        args: &'a VerifyArgs,
        binary: &Binary<'_>,
        locator: &mut Locator<'_>,
        reporter: &mut Reporter,
    ) -> Result<Option<Self>> {
        if !args.verify {
            return Ok(None);
        }
        let module = Module::read(binary)?;
        let mut options = args.engine.options()?;
        options.kernel = args.data.inputs(Mode::Invent).kernel.options()?;
        options.spec = spirula_source::spec_values(&module, &shader::overrides(&args.spec))?;
        let mut verifier = Self {
            args,
            options,
            baselines: Vec::new(),
            passes: 0,
        };
        let warnings = verifier
            .take_baselines(module.into(), reporter)
            .map_err(|error| locator.complete(error))?;
        for warning in warnings {
            reporter.emit(&locator.complete(warning));
        }
        Ok(Some(verifier))
    }

    /// Fails if the module that a pass has left gives other results than the one before it.
    pub fn check(&mut self, step: Step<'_>, reporter: &mut Reporter) -> Result<()> {
        self.passes += 1;
        if !step.changed {
            return Ok(());
        }
        let name = step.pass.name();
        let pass = format!("pass {}, `{name}`", self.passes);
        // The places of such an error are in a module that the user never sees.
        let cannot_run = |mut error: Diagnostic| {
            error.locations.clear();
            error.note(format!(
                "the shader could run before {pass}, but not after it"
            ))
        };
        let module = Arc::new(Module::from_words(&step.module.to_words()).map_err(cannot_run)?);
        if self.may_change_results(name) {
            self.take_baselines(module, reporter).map_err(cannot_run)?;
            return Ok(());
        }

        for Baseline {
            entry,
            bound,
            expected,
        } in &mut self.baselines
        {
            let session = session(&module, entry, &self.options).map_err(cannot_run)?;
            run_to_end(&session, bound, &self.args.engine).map_err(cannot_run)?;
            if let Some(difference) = bound.difference_from(expected) {
                let message = format!("{pass}, changes what `{entry}` computes");
                let help = "this is the pass's fault, unless the shader allows fast math or does \
                            something undefined";
                let error = Diagnostic::error("changed-result", message);
                return Err(error.note(difference.to_string()).help(help));
            }
            bound.restore(&session)?;
        }
        Ok(())
    }

    /// Whether a pass is meant to change what the shader does, as one that moves bindings is.
    fn may_change_results(&self, pass: &str) -> bool {
        let drops_given_values = pass == "freeze-spec-const" && !self.options.spec.is_empty();
        let mut passes = Pass::all().iter();
        drops_given_values || passes.any(|info| info.name() == pass && !info.keeps_results())
    }

    /// Makes the results of `module` the ones to compare with. Returns what casts doubt on them.
    fn take_baselines(
        &mut self,
        module: Arc<Module>,
        reporter: &mut Reporter,
    ) -> Result<Vec<Diagnostic>> {
        self.baselines.clear();
        let mut warnings = Vec::new();
        for entry in self.entry_points(&module)? {
            let session = session(&module, &entry, &self.options)?;
            let mut bound = self.bind(&session, reporter)?;
            for mut finding in run_to_end(&session, &mut bound, &self.args.engine)?.diagnostics() {
                finding.severity = Severity::Warning;
                let note = "this is before any pass, and passes may change what comes of it";
                warnings.push(finding.note(note));
            }

            let expected = bound.snapshot();
            bound.restore(&session)?;
            if bound.is_unchanged_from(&expected) {
                let message = format!("`{entry}` changes no buffer, so there is little to compare");
                let warning = Diagnostic::warning("no-results", message);
                warnings.push(warning.help("give it data with `--buffer` and `--push`"));
            }
            self.baselines.push(Baseline {
                entry,
                bound,
                expected,
            });
        }
        Ok(warnings)
    }

    /// The names of the compute shaders and kernels to run.
    fn entry_points(&self, module: &Module) -> Result<Vec<String>> {
        let mut entries = match &self.args.entry {
            Some(name) => vec![reflect::entry_point(module, Some(name))?],
            None => reflect::entry_points(module),
        };
        entries.retain(|entry| {
            matches!(
                entry.model,
                ExecutionModel::GLCompute | ExecutionModel::Kernel
            )
        });
        if entries.is_empty() {
            let message = "`--verify` runs compute shaders and kernels, and was given none";
            return Err(Diagnostic::unsupported(message));
        }
        Ok(entries.into_iter().map(|entry| entry.name).collect())
    }

    /// Binds the flags' data. It suited the input, but a pass may have taken away a slot that it
    /// names, or changed a slot's type. Then all buffers and images are made up.
    fn bind(&self, session: &Session, reporter: &mut Reporter) -> Result<Bound<'a>> {
        let given = self.args.data.inputs(Mode::Invent);
        let bound = session.bind(given, &mut |warning| reporter.emit(&warning));
        let errors = match bound {
            Ok(bound) => return Ok(bound),
            Err(errors) if self.passes == 0 => return Err(reporter.all_but_last(errors)),
            Err(errors) => errors,
        };
        for error in errors.into_vec() {
            let message = format!("after pass {}, {}", self.passes, error.message);
            let note = "later passes are verified with buffers and images that are made up";
            reporter.emit(&Diagnostic::warning(error.code.clone(), message).note(note));
        }

        let mut invented = self.args.data.inputs(Mode::Invent);
        invented.clear_slots();
        let bound = session.bind(invented, &mut |warning| reporter.emit(&warning));
        bound.map_err(|errors| reporter.all_but_last(errors))
    }
}

fn session(module: &Arc<Module>, entry: &str, options: &Options) -> Result<Session> {
    let mut options = options.clone();
    options.entry = Some(entry.into());
    Session::new(module.clone(), &options, &Flags)
}

/// Runs on one thread unless told otherwise, so that atomics come in the same order each time.
fn run_to_end(session: &Session, bound: &mut Bound<'_>, engine: &EngineArgs) -> Result<Outcome> {
    let mut control = engine.control();
    control.threads = control.threads.max(1);
    let outcome = session.run(bound, &control)?;
    if let Some(finding) = outcome.stopped_by() {
        let note = "`--verify` needs data with which the shader runs to its end";
        return Err(finding.diagnostic().note(note));
    }
    Ok(outcome)
}
