//! `spirula opt`, with the flags of `spirv-opt`.

mod flags;
mod trace;
mod verify;

use std::path::PathBuf;

pub use flags::expand_recipe_flags;
use spirula_binary::{Binary, Diagnostic, Result};
use spirula_ir::Module;
use spirula_opt::{Optimizer, Step};
use spirula_spec::TargetEnv;
use spirula_val::validate;

use self::trace::PassTrace;
use super::validate::{Rules, validate_binary};
use crate::locate::Locator;
use crate::report::Reporter;
use crate::{load, output};

#[derive(clap::Args)]
pub struct Args {
    /// The module, as a binary or assembly; `-` is standard input
    #[arg(default_value = "-")]
    file: PathBuf,

    /// Where to write the result; `-` is standard output
    #[arg(short, value_name = "FILE", required_unless_present = "verify")]
    output: Option<PathBuf>,

    /// The environment whose rules the module keeps, such as vulkan1.2 [default: spv1.6]
    #[arg(long, value_name = "ENV")]
    target_env: Option<TargetEnv>,

    /// Keep every variable that has a binding, used or not
    #[arg(long)]
    preserve_bindings: bool,

    /// Keep every input and output, used or not
    #[arg(long)]
    preserve_interface: bool,

    /// Keep every specialisation constant, used or not
    #[arg(long)]
    preserve_spec_constants: bool,

    /// Do not validate the input. The passes may then make anything of an invalid module
    #[arg(long)]
    skip_validation: bool,

    /// Validate the module after each pass
    #[arg(long)]
    validate_after_all: bool,

    /// Write the assembly to standard error before each pass and after the last
    #[arg(long)]
    print_all: bool,

    /// Write each pass's time and effect to standard error
    #[arg(long)]
    time_report: bool,

    #[command(flatten)]
    verification: verify::VerifyArgs,

    #[command(flatten)]
    passes: flags::Passes,

    #[command(flatten)]
    rules: Rules,
}

pub fn run(args: Args, reporter: &mut Reporter) -> Result<()> {
    let mut optimizer = args.passes.optimizer()?;
    let mut rules = args.rules.options(args.target_env.unwrap_or_default());
    rules.before_hlsl_legalization |= args.passes.legalizes();
    optimizer.options.preserve_bindings = args.preserve_bindings;
    optimizer.options.preserve_interface = args.preserve_interface;
    optimizer.options.preserve_spec_constants = args.preserve_spec_constants;
    optimizer.options.max_id_bound = rules.limits.id_bound;

    let job = Job {
        args: &args,
        optimizer,
        rules,
    };
    let module = load::with_binary(&args.file, args.target_env, |binary, locator| {
        job.optimise(binary, locator, reporter)
    })??;
    match &args.output {
        Some(path) => output::write(path, &module.to_bytes()),
        None => Ok(()),
    }
}

/// What the command line asks to be done to a module.
struct Job<'a> {
    args: &'a Args,
    optimizer: Optimizer,
    rules: spirula_val::Options,
}

impl Job<'_> {
    fn optimise(
        &self,
        binary: &Binary<'_>,
        locator: &mut Locator<'_>,
        reporter: &mut Reporter,
    ) -> Result<Module> {
        let mut module = Module::read(binary).map_err(|error| locator.complete(error))?;
        if !self.args.skip_validation {
            self.validate_input(&module, locator, reporter)?;
        }
        let mut verifier =
            verify::Verifier::start(&self.args.verification, binary, locator, reporter)?;
        let mut trace = PassTrace::new(&self.optimizer, self.args);
        trace.start(&module)?;

        // A check's error points into the module that a pass left, and so must not be looked up in
        // the input, as the optimiser's own errors are.
        let mut failed_check = None;
        let outcome = self.optimizer.run_observed(&mut module, |step| {
            trace.after_pass(step)?;
            if self.args.validate_after_all && step.changed {
                failed_check = self.first_error_after(step)?;
            }
            if failed_check.is_none()
                && let Some(verifier) = &mut verifier
            {
                failed_check = verifier.check(step, reporter).err();
            }
            trace.restart_clock();
            failed_check.clone().map_or(Ok(()), Err)
        });
        outcome.map_err(|error| failed_check.unwrap_or_else(|| locator.complete(error)))?;

        // A pass may raise the version, but not beyond the environment's.
        let version = module.version();
        if let Some(env) = self.args.target_env
            && version > env.spirv.max(binary.header().version())
        {
            let message = format!("the result needs SPIR-V {version}, which {env} lacks");
            return Err(Diagnostic::error("version", message));
        }
        Ok(module)
    }

    /// Fails with the input's last error, after writing those before it.
    fn validate_input(
        &self,
        module: &Module,
        locator: &mut Locator<'_>,
        reporter: &mut Reporter,
    ) -> Result<()> {
        let mut errors = validate(module, &self.rules);
        let Some(last) = errors.pop() else {
            return Ok(());
        };
        for error in errors {
            reporter.emit(&locator.complete(error));
        }
        Err(locator.complete(last))
    }

    /// What is wrong with the module that a pass has left, as it would be written, if anything is.
    fn first_error_after(&self, step: Step<'_>) -> Result<Option<Diagnostic>> {
        let binary = Binary::from_words(step.module.to_words())?;
        let Some(error) = validate_binary(&binary, &self.rules).into_iter().next() else {
            return Ok(None);
        };
        let pass = step.pass.name();
        let name = format!("<after {pass}>");
        let error = Locator::new(&name, &binary).complete(error);
        Ok(Some(error.note(format!(
            "the module is invalid after the pass `{pass}`"
        ))))
    }
}
