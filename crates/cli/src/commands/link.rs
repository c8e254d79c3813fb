//! `spirula link`, with the flags and defaults of `spirv-link`.

use std::path::PathBuf;

use spirula_binary::{Diagnostic, Result};
use spirula_opt::{LinkOptions, link};
use spirula_spec::TargetEnv;

use crate::input::Input;
use crate::load::Loaded;
use crate::output;
use crate::report::Reporter;

#[derive(clap::Args)]
pub struct Args {
    /// The modules, as binaries or assembly; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Where to write the result; `-` is standard output
    #[arg(short, default_value = "out.spv", value_name = "FILE")]
    output: PathBuf,

    /// Keep the exports, so that the result can be linked again
    #[arg(long)]
    create_library: bool,

    /// Keep an import that no module exports
    #[arg(long)]
    allow_partial_linkage: bool,

    /// Cast pointers at calls where an imported function's point to other types than its
    /// definition's
    #[arg(long)]
    allow_pointer_mismatch: bool,

    /// Allow different SPIR-V versions, and give the result the highest
    #[arg(long)]
    use_highest_version: bool,

    /// The environment whose SPIR-V version an input in assembly gets; a binary keeps its own
    #[arg(long, value_name = "ENV")]
    target_env: Option<TargetEnv>,

    /// Check that no id is defined twice, which is always done
    #[arg(long)]
    verify_ids: bool,

    #[arg(long, hide = true, alias = "fnvar-architectures")]
    fnvar_targets: Option<PathBuf>,

    #[arg(long, hide = true)]
    fnvar_capabilities: bool,
}

pub fn run(args: Args, reporter: &mut Reporter) -> Result<()> {
    if args.fnvar_targets.is_some() || args.fnvar_capabilities {
        return Err(Diagnostic::unsupported(
            "the `--fnvar-` flags, for SPV_INTEL_function_variants, are not supported",
        ));
    }
    let mut options = LinkOptions::default();
    options.create_library = args.create_library;
    options.allow_partial_linkage = args.allow_partial_linkage;
    options.allow_pointer_mismatch = args.allow_pointer_mismatch;
    options.use_highest_version = args.use_highest_version;

    let inputs = args
        .files
        .iter()
        .map(|path| Input::read(path))
        .collect::<Result<Vec<_>>>()?;
    let loaded = inputs
        .iter()
        .map(|input| Loaded::new(input, args.target_env))
        .collect::<Result<Vec<_>>>()?;
    let modules: Vec<_> = loaded
        .iter()
        .map(|module| (module.name, &module.binary))
        .collect();
    match link(&modules, &options) {
        Ok(linked) => output::write(&args.output, &linked.to_bytes()),
        Err(errors) => {
            report(errors, &loaded, reporter);
            Ok(())
        }
    }
}

/// Writes the linker's errors. One may point into several modules, so each place is looked up in
/// the module that it names.
fn report(errors: Vec<Diagnostic>, modules: &[Loaded<'_>], reporter: &mut Reporter) {
    let mut locators: Vec<_> = modules.iter().map(Loaded::locator).collect();
    for mut error in errors {
        for location in &mut error.locations {
            let is_named = |module: &Loaded<'_>| location.file.as_deref() == Some(module.name);
            if let Some(index) = modules.iter().position(is_named) {
                locators[index].fill(location);
            }
        }
        reporter.emit(&error);
    }
}
