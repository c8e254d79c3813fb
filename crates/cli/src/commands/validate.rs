//! `spirula val`, with the flags and defaults of `spirv-val`.

use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use spirula_binary::{Binary, Diagnostic, Location, Result};
use spirula_ir::Module;
use spirula_spec::TargetEnv;
use spirula_val::{DescriptorLayout, Limits, Options, validate};

use crate::load;
use crate::report::Reporter;

/// Files that are validated at once, before their errors are written in order.
const BATCH: usize = 256;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Modules, as binaries or assembly, or folders to search for .spv files; `-` is standard input
    #[arg(default_value = "-", value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// The environment whose rules apply, such as vulkan1.2, opencl2.0 or spv1.3 [default: spv1.6]
    #[arg(long, value_name = "ENV")]
    target_env: Option<TargetEnv>,

    #[command(flatten)]
    rules: Rules,
}

/// Defines [`Rules`] from rows of a help text and a field of `Options` or `Limits`, which also
/// names the flag.
macro_rules! rules {
    (
        relax { $($relax_help:literal $relax:ident $(as $relax_flag:literal)?,)* }
        heap { $($heap_help:literal $heap:ident,)* }
        limit { $($limit_help:literal $limit:ident as $limit_flag:literal,)* }
    ) => {
        // The flags that relax a rule or move a limit. A doc comment would become the help of each
        // command with them.
        #[derive(Debug, clap::Args)]
        pub struct Rules {
            $(
                #[arg(long $(= $relax_flag)?, help = $relax_help, help_heading = "Relaxed rules")]
                $relax: bool,
            )*
            $(
                #[arg(long, help = $heap_help, value_name = "SIZE:ALIGN", help_heading = "Descriptor heaps")]
                $heap: Option<DescriptorLayout>,
            )*
            $(
                #[arg(long = $limit_flag, help = $limit_help)]
                #[arg(default_value_t = Limits::default().$limit, value_name = "N", help_heading = "Limits")]
                $limit: u32,
            )*
        }

        impl Rules {
            /// The rules of `env`, as the flags change them.
            pub fn options(&self, env: TargetEnv) -> Options {
                let mut options = Options::new(env);
                $(options.$relax = self.$relax;)*
                $(options.$heap = self.$heap;)*
                $(options.limits.$limit = self.$limit;)*
                options
            }
        }
    };
}

rules! {
    relax {
        "Let variables hold logical pointers, and functions return them" relax_logical_pointer,
        "Follow VK_KHR_relaxed_block_layout, as Vulkan 1.1 and later do" relax_block_layout,
        "Follow VK_KHR_uniform_buffer_standard_layout" uniform_buffer_standard_layout,
        "Follow VK_EXT_scalar_block_layout" scalar_block_layout,
        "Follow the scalar layout in Workgroup blocks" workgroup_scalar_block_layout,
        "Do not check offsets and strides in blocks" skip_block_layout,
        "Let a struct be stored as another with the same members and layout" relax_struct_store,
        "Allow LocalSizeId before Vulkan 1.3" allow_local_size_id as "allow-localsizeid",
        "Allow the Offset image operand beyond gathers" allow_offset_texture_operand,
        "Allow bit-field instructions on integers that are not 32 bits wide in Vulkan" allow_vulkan_32_bit_bitwise,
        "Allow what HLSL compilers leave for legalisation to mend" before_hlsl_legalization,
    }
    heap {
        "The layout of a buffer's or an acceleration structure's descriptor" buffer_descriptor_layout,
        "The layout of an image's descriptor" image_descriptor_layout,
        "The layout of a sampler's descriptor" sampler_descriptor_layout,
        "The layout of a tensor's descriptor" tensor_descriptor_layout,
    }
    limit {
        "Members of one struct" struct_members as "max-struct-members",
        "Structs nested in one another" struct_depth as "max-struct-depth",
        "Variables in Function storage" local_variables as "max-local-variables",
        "Variables in any other storage" global_variables as "max-global-variables",
        "Cases of one switch" switch_branches as "max-switch-branches",
        "Parameters of one function" function_args as "max-function-args",
        "Selections and loops nested in one another" control_flow_nesting_depth as "max-control-flow-nesting-depth",
        "Indexes of one access chain" access_chain_indexes as "max-access-chain-indexes",
        "The header's bound on ids" id_bound as "max-id-bound",
    }
}

pub fn run(args: Args, reporter: &mut Reporter) -> Result<()> {
    let options = args.rules.options(args.target_env.unwrap_or_default());
    let errors_in = |path: &PathBuf| {
        validate_file(path, args.target_env, &options).unwrap_or_else(|unreadable| vec![unreadable])
    };
    let files = list_files(&args.paths, reporter);
    for batch in files.chunks(BATCH) {
        // One file, the usual case in a build, starts no threads.
        let errors: Vec<Diagnostic> = match batch {
            [file] => errors_in(file),
            _ => batch.par_iter().flat_map_iter(errors_in).collect(),
        };
        for error in &errors {
            reporter.emit(error);
        }
    }
    Ok(())
}

/// The errors of the module in a file, each with its place.
fn validate_file(
    path: &Path,
    env: Option<TargetEnv>,
    options: &Options,
) -> Result<Vec<Diagnostic>> {
    load::with_binary(path, env, |binary, locator| {
        let errors = validate_binary(binary, options);
        let located = errors.into_iter().map(|mut error| {
            // An error about a whole module must still say which one.
            if error.locations.is_empty() {
                error = error.at(Location::default());
            }
            locator.complete(error)
        });
        located.collect()
    })
}

/// The validator's errors, or else the one that keeps the module from being read.
pub fn validate_binary(binary: &Binary<'_>, options: &Options) -> Vec<Diagnostic> {
    match Module::read(binary) {
        Ok(module) => validate(&module, options),
        Err(error) => vec![error],
    }
}

/// The files that the command line names, with each folder replaced by the modules in it.
fn list_files(paths: &[PathBuf], reporter: &mut Reporter) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for path in paths {
        if path == Path::new("-") || !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let count_before = files.len();
        search(path, &mut files, reporter);
        if files.len() == count_before {
            let message = format!("`{}` holds no .spv file", path.display());
            reporter.emit(&Diagnostic::warning("no-modules", message));
        }
    }
    files
}

/// Adds the `.spv` files under `folder`, by name. Links to folders are not followed, so that the
/// search ends.
fn search(folder: &Path, files: &mut Vec<PathBuf>, reporter: &mut Reporter) {
    let mut entries = match fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(entries) => entries,
        Err(error) => {
            return reporter.emit(&Diagnostic::usage(
                "io",
                format!("cannot read `{}`: {error}", folder.display()),
            ));
        }
    };
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let path = entry.path();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            search(&path, files, reporter);
        } else if path.extension().is_some_and(|extension| extension == "spv") && path.is_file() {
            files.push(path);
        }
    }
}
