//! `spirula opt`, with the flags of `spirv-opt`.

mod flags;
mod verify;
mod watch;

use std::path::PathBuf;

pub use flags::respell;
use spirula_binary::{Binary, Diagnostic, Result};
use spirula_ir::Module;
use spirula_spec::TargetEnv;
use spirula_val::validate;

use super::validate::Rules;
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

    let optimise = |binary: &Binary<'_>, locator: &mut Locator<'_>| {
        let mut module = Module::read(binary).map_err(|error| locator.complete(error))?;
        let mut errors = if args.skip_validation {
            Vec::new()
        } else {
            validate(&module, &rules)
        };
        if let Some(last) = errors.pop() {
            errors
                .into_iter()
                .for_each(|error| reporter.emit(&locator.complete(error)));
            return Err(locator.complete(last));
        }
        let mut verifier = verify::Verifier::start(&args.verification, binary, locator, reporter)?;
        let mut watch = watch::Watch::start(&optimizer, &module, args.print_all, args.time_report)?;
        let mut invalid = None;
        let outcome = optimizer.run_observed(&mut module, |step| {
            watch.after(step)?;
            if args.validate_after_all && step.changed {
                invalid = first_error(step.module, &rules, step.pass.name())?;
            }
            if let None = &invalid
                && let Some(verifier) = &mut verifier
            {
                invalid = verifier.check(step, reporter).err();
            }
            watch.resume();
            invalid.clone().map_or(Ok(()), Err)
        });
        outcome.map_err(|error| invalid.unwrap_or_else(|| locator.complete(error)))?;
        let version = module.version();
        match args
            .target_env
            .filter(|env| version > env.spirv.max(binary.header().version()))
        {
            Some(env) => Err(Diagnostic::error(
                "version",
                format!("the result needs SPIR-V {version}, which {env} lacks"),
            )),
            None => Ok(module.to_bytes()),
        }
    };
    let bytes = load::with_binary(&args.file, args.target_env, optimise)??;
    args.output
        .map_or(Ok(()), |path| output::write(&path, &bytes))
}

/// What is wrong with the module that a pass has left, if anything is.
fn first_error(
    module: &Module,
    rules: &spirula_val::Options,
    pass: &str,
) -> Result<Option<Diagnostic>> {
    let binary = Binary::from_words(module.to_words())?;
    let errors =
        Module::read(&binary).map_or_else(|error| vec![error], |written| validate(&written, rules));
    let name = format!("<after {pass}>");
    let first = errors
        .into_iter()
        .next()
        .map(|error| Locator::new(&name, &binary).complete(error));
    Ok(first.map(|error| error.note(format!("the module is invalid after the pass `{pass}`"))))
}
