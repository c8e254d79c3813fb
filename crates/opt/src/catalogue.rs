//! The built-in passes, by the names of their flags. The names are those of `spirv-opt`.
//!
//! A new pass is a function and a row of [`PASSES`].

use std::num::NonZeroUsize;
use std::str::FromStr;
use std::sync::Arc;

use spirula_binary::{Diagnostic, Result};
use spirula_ir::InstId;

use crate::adapt::{self, BindingPoint, Splitting};
use crate::context::Context;
use crate::dead::{self, Removable};
use crate::flow::{self, Inlining};
use crate::loops::{self, Unrolling};
use crate::manager::Action;
use crate::memory::{self, Reach};
use crate::{fold, module};

/// The argument of a pass, which follows its name after `=`.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Argument {
    /// What it is called in a usage line.
    pub name: &'static str,
    /// What it is if it is left out. If there is no default it must be given.
    pub default: Option<&'static str>,
}

/// How a built-in pass is run.
#[derive(Clone, Copy, Debug)]
enum Runner {
    /// Once.
    OnModule(fn(&mut Context<'_>) -> Result<()>),
    /// Once for each function that has a body.
    OnFunctions(fn(&mut Context<'_>, InstId) -> Result<()>),
    /// As the action that a function makes from the text of the argument.
    WithArgument(Argument, fn(&str) -> Result<Action>),
}

/// A built-in pass, as [`Pass::all`](crate::Pass::all) lists it.
#[derive(Debug)]
pub struct PassInfo {
    name: &'static str,
    summary: &'static str,
    runner: Runner,
    keeps_results: bool,
}

impl PassInfo {
    /// Its flag, without the dashes.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What it does, in one line.
    pub fn summary(&self) -> &'static str {
        self.summary
    }

    /// Whether a module gives the same results from the same bindings afterwards. The other passes
    /// change its precision, its bindings or its constants, or repair a module that is not yet
    /// legal.
    pub fn keeps_results(&self) -> bool {
        self.keeps_results
    }

    /// Its argument, if it takes one.
    pub fn argument(&self) -> Option<Argument> {
        match self.runner {
            Runner::WithArgument(argument, _) => Some(argument),
            _ => None,
        }
    }

    /// What the pass does with the argument that was given to it, if any.
    pub(crate) fn action(&self, given: Option<&str>) -> Result<Action> {
        let name = self.name;
        match (self.runner, given) {
            (Runner::OnModule(run), None) => on_module(run),
            (Runner::OnFunctions(run), None) => on_functions(run),
            (Runner::WithArgument(argument, make_action), _) => {
                let text = given.or(argument.default).ok_or_else(|| {
                    usage_error(format!(
                        "the pass `{name}` needs the argument {}",
                        argument.name
                    ))
                })?;
                make_action(text)
                    .map_err(|error| error.note(format!("in the argument of `{name}`")))
            }
            (_, Some(_)) => Err(usage_error(format!("the pass `{name}` takes no argument"))),
        }
    }
}

pub(crate) fn find(name: &str) -> Result<&'static PassInfo> {
    if UNSUPPORTED.contains(&name) {
        let message = format!("spirula does not have the pass `{name}`");
        return Err(Diagnostic::unsupported(message));
    }
    PASSES
        .iter()
        .find(|info| info.name == name)
        .ok_or_else(|| usage_error(format!("there is no pass `{name}`")))
}

fn usage_error(message: String) -> Diagnostic {
    Diagnostic::usage("usage", message)
}

fn on_module(
    run: impl Fn(&mut Context<'_>) -> Result<()> + Send + Sync + 'static,
) -> Result<Action> {
    Ok(Arc::new(run))
}

fn on_functions(
    run: impl Fn(&mut Context<'_>, InstId) -> Result<()> + Send + Sync + 'static,
) -> Result<Action> {
    on_module(move |cx| {
        for function in cx.defined_functions() {
            run(cx, function)?;
        }
        Ok(())
    })
}

/// Reads a number with no sign. Words such as `inf` are not numbers here.
fn number<T: FromStr>(text: &str) -> Result<T> {
    let starts_as_number = text.starts_with(|first: char| first.is_ascii_digit() || first == '.');
    match text.parse() {
        Ok(number) if starts_as_number => Ok(number),
        _ => Err(usage_error(format!(
            "`{text}` is not a number that the pass can take"
        ))),
    }
}

/// The text before the last colon, and the text after it. `form` names the two for an error.
fn split_at_colon<'t>(text: &'t str, form: &str) -> Result<(&'t str, &'t str)> {
    text.rsplit_once(':')
        .ok_or_else(|| usage_error(format!("`{text}` is not {form}")))
}

fn binding_point(text: &str) -> Result<BindingPoint> {
    let (set, binding) = split_at_colon(text, "SET:BINDING")?;
    Ok(BindingPoint {
        set: number(set)?,
        binding: number(binding)?,
    })
}

const fn with_argument(
    name: &'static str,
    default: Option<&'static str>,
    make_action: fn(&str) -> Result<Action>,
) -> Runner {
    Runner::WithArgument(Argument { name, default }, make_action)
}

/// Makes the table of passes from two groups of rows. A row has a name, a summary and a [`Runner`].
macro_rules! passes {
    (
        keeping_results: $($name:literal $summary:literal $runner:expr;)*
        changing_results: $($other_name:literal $other_summary:literal $other_runner:expr;)*
    ) => {
        &[
            $(PassInfo { name: $name, summary: $summary, runner: $runner, keeps_results: true },)*
            $(PassInfo {
                name: $other_name,
                summary: $other_summary,
                runner: $other_runner,
                keeps_results: false,
            },)*
        ]
    };
}

use Runner::{OnFunctions, OnModule};

pub(crate) static PASSES: &[PassInfo] = passes! {
    keeping_results:
    "canonicalize-ids"
        "Number ids by what they are, so that similar modules compress well together"
        OnModule(module::canonicalise_ids);
    "ccp"
        "Propagate constants through phis and through branches that cannot be taken"
        OnFunctions(fold::propagate_constants);
    "cfg-cleanup"
        "Remove unreachable blocks"
        OnFunctions(flow::remove_unreachable);
    "combine-access-chains"
        "Join an access chain with the one that is its base"
        OnFunctions(fold::combine_access_chains);
    "compact-ids"
        "Number the ids from 1, without gaps"
        OnModule(module::compact_ids);
    "convert-local-access-chains"
        "Turn accesses to parts of local variables into extracts and inserts; as ssa-rewrite"
        OnFunctions(memory::promote);
    "copy-propagate-arrays"
        "Read a local copy of an array or a struct from where it was copied"
        OnFunctions(memory::propagate_copies);
    "eliminate-dead-branches"
        "Fold branches on constants, and remove what then cannot run"
        OnFunctions(flow::fold_branches);
    "eliminate-dead-code"
        "Remove the code that has no effect, and leave the declarations"
        OnModule(dead::remove_dead_statements);
    "eliminate-dead-code-aggressive"
        "Remove the code and the declarations that have no effect"
        OnModule(dead::remove_dead_code);
    "eliminate-dead-const"
        "Remove unused constants"
        OnModule(|cx| dead::remove_dead_globals(cx, Removable::Constants));
    "eliminate-dead-functions"
        "Remove the functions that no entry point or export calls"
        OnModule(dead::remove_dead_functions);
    "eliminate-dead-inserts"
        "Remove inserts of parts that nothing reads; as vector-dce"
        OnFunctions(dead::remove_dead_components);
    "eliminate-dead-members"
        "Remove the members of structs that nothing accesses; the others keep their offsets"
        OnModule(dead::remove_dead_members);
    "eliminate-dead-variables"
        "Remove unused global variables"
        OnModule(|cx| dead::remove_dead_globals(cx, Removable::Variables));
    "eliminate-insert-extract"
        "Take a part from where it was inserted; as simplify-instructions"
        OnFunctions(fold::simplify);
    "eliminate-local-multi-store"
        "Replace local variables by values and phis; as ssa-rewrite"
        OnFunctions(memory::promote);
    "eliminate-local-single-block"
        "Forward stores to loads within a block, after ssa-rewrite"
        OnFunctions(|cx, function| {
            memory::promote(cx, function)?;
            memory::eliminate_redundancy(cx, function, Reach::Block)
        });
    "eliminate-local-single-store"
        "Replace local variables that are stored once by that value; as ssa-rewrite"
        OnFunctions(memory::promote);
    "flatten-decorations"
        "Replace decoration groups by the decorations that they give"
        OnModule(module::flatten_decorations);
    "fold-spec-const-op-composite"
        "Fold the specialisation constants that are computed from ordinary ones"
        OnModule(module::fold_spec_operations);
    "freeze-spec-const"
        "Make specialisation constants ordinary ones, with their defaults"
        OnModule(module::freeze);
    "if-conversion"
        "Turn a selection that only computes a little into OpSelect"
        OnFunctions(flow::convert_ifs);
    "inline-entry-points-exhaustive"
        "Inline every call, but for functions marked DontInline"
        OnModule(|cx| flow::inline(cx, Inlining::All));
    "inline-entry-points-opaque"
        "Inline the calls that pass or return images, samplers or other handles"
        OnModule(|cx| flow::inline(cx, Inlining::Opaque));
    "inline-for-size"
        "Inline the functions that are small or called once"
        OnModule(|cx| flow::inline(cx, Inlining::Size));
    "inline-for-speed"
        "Inline every call, but for large functions that are exported and those marked DontInline"
        OnModule(|cx| flow::inline(cx, Inlining::Speed));
    "local-redundancy-elimination"
        "Compute each value once in a block"
        OnFunctions(|cx, function| memory::eliminate_redundancy(cx, function, Reach::Block));
    "loop-invariant-code-motion"
        "Compute before a loop what is the same in each round"
        OnFunctions(loops::hoist_invariants);
    "loop-peeling"
        "Run a loop's first rounds before it, in at most this many instructions, if a branch then \
         goes one way"
        with_argument("SIZE", Some("1000"), |text| {
            let max_size = number::<NonZeroUsize>(text)?;
            on_functions(move |cx, function| loops::peel(cx, function, max_size.get()))
        });
    "loop-unroll"
        "Unroll the loops marked Unroll whose count of rounds is a constant"
        OnFunctions(|cx, function| loops::unroll(cx, function, Unrolling::Marked));
    "loop-unroll-partial"
        "Repeat the body of each loop marked Unroll this many times in a round"
        with_argument("FACTOR", None, |text| {
            let factor = number::<NonZeroUsize>(text)?;
            on_functions(move |cx, function| loops::unroll_partially(cx, function, factor.get()))
        });
    "loop-unroll-trivial"
        "Unroll the loops whose body runs at most once"
        OnFunctions(|cx, function| loops::unroll(cx, function, Unrolling::Trivial));
    "loop-unswitch"
        "Take a branch on what a loop does not change once, between two copies of the loop"
        OnFunctions(loops::unswitch);
    "merge-blocks"
        "Join a block with a successor that nothing else leads to"
        OnFunctions(flow::merge_blocks);
    "merge-return"
        "Give each function one return"
        OnFunctions(flow::merge_returns);
    "private-to-local"
        "Move a private variable into the one function that uses it"
        OnModule(memory::localise_private_variables);
    "reduce-load-size"
        "Load the used parts of an aggregate alone, if they are less than this share of it"
        with_argument("SHARE", Some("0.9"), |text| {
            let share = number(text)?;
            on_functions(move |cx, function| memory::reduce_loads(cx, function, share))
        });
    "redundancy-elimination"
        "Compute each value once in a function, and forward stores to loads"
        OnFunctions(|cx, function| memory::eliminate_redundancy(cx, function, Reach::Function));
    "remove-dont-inline"
        "Let the functions marked DontInline be inlined"
        OnFunctions(adapt::allow_inlining);
    "remove-duplicates"
        "Merge equal types, constants, decorations, capabilities, extensions and imports"
        OnModule(module::remove_duplicates);
    "remove-unused-interface-variables"
        "Take the variables that an entry point does not use out of its interface"
        OnModule(dead::remove_unused_interface);
    "scalar-replacement"
        "Split local structs and arrays of at most this many parts into variables; 0 is no limit"
        with_argument("PARTS", Some("100"), |text| {
            let limit = number(text)?;
            on_functions(move |cx, function| memory::split_aggregates(cx, function, limit))
        });
    "simplify-instructions"
        "Fold constants, and apply the algebraic rules"
        OnFunctions(fold::simplify);
    "ssa-rewrite"
        "Replace local variables by values and phis"
        OnFunctions(memory::promote);
    "strength-reduction"
        "Turn products, quotients and remainders by powers of two into shifts and masks"
        OnFunctions(fold::reduce_strength);
    "strip-debug"
        "Remove names, source text, lines and debug information"
        OnModule(module::strip_debug);
    "strip-nonsemantic"
        "Remove non-semantic instructions, and the decorations that are only for reflection"
        OnModule(module::strip_non_semantic);
    "strip-reflect"
        "As strip-nonsemantic"
        OnModule(module::strip_non_semantic);
    "trim-capabilities"
        "Remove capabilities and extensions that the module does not need"
        OnModule(adapt::trim_capabilities);
    "unify-const"
        "Merge equal constants"
        OnModule(module::unify_constants);
    "vector-dce"
        "Stop computing the components of vectors that nothing reads"
        OnFunctions(dead::remove_dead_components);
    "workaround-1209"
        "Replace OpUnreachable in a loop by a break, for drivers that mishandle it"
        OnFunctions(adapt::break_for_unreachable);
    "wrap-opkill"
        "Move OpKill into a function of its own, where that lets its function be inlined"
        OnModule(flow::wrap_kills);

    changing_results:
    "amd-ext-to-khr"
        "Replace AMD's ballot, GCN and trinary instructions by standard ones"
        OnModule(adapt::replace_amd_extensions);
    "convert-relaxed-to-half"
        "Compute RelaxedPrecision scalars and vectors in 16 bits"
        OnModule(adapt::relaxed_to_half);
    "convert-to-sampled-image"
        "Make the image and the sampler at each of these bindings one combined descriptor"
        with_argument("SET:BINDING...", None, |text| {
            let points = text.split_whitespace().map(binding_point).collect::<Result<Vec<_>>>()?;
            on_module(move |cx| adapt::combine_samplers(cx, &points))
        });
    "descriptor-array-scalar-replacement"
        "As descriptor-scalar-replacement, for arrays alone"
        OnModule(|cx| adapt::split_descriptors(cx, Splitting::Arrays));
    "descriptor-composite-scalar-replacement"
        "As descriptor-scalar-replacement, for structs alone"
        OnModule(|cx| adapt::split_descriptors(cx, Splitting::Structs));
    "descriptor-scalar-replacement"
        "Give element i of the descriptors at binding b a variable with binding b + i"
        OnModule(|cx| adapt::split_descriptors(cx, Splitting::Both));
    "eliminate-dead-input-components"
        "Shorten a vertex or fragment shader's input arrays to the last element read"
        OnModule(dead::shorten_input_arrays);
    "fix-func-call-param"
        "Pass a variable, copied in and out, in place of an access chain"
        OnFunctions(adapt::fix_call_arguments);
    "fix-storage-class"
        "Give each pointer the storage class of its variable"
        OnModule(adapt::fix_storage_classes);
    "graphics-robust-access"
        "Clamp every index of an access chain to its bounds"
        OnModule(adapt::clamp_indexes);
    "interpolate-fixup"
        "Give InterpolateAt instructions the pointer to an input, where they have its value"
        OnFunctions(adapt::fix_interpolants);
    "legalize-multidim-array"
        "Make an array of arrays of descriptors one array"
        OnModule(adapt::flatten_descriptor_arrays);
    "modify-maximal-reconvergence"
        "Give every entry point the mode MaximallyReconvergesKHR, or take it away"
        with_argument("add|remove", None, |text| match text {
            "add" => on_module(adapt::add_maximal_reconvergence),
            "remove" => on_module(adapt::remove_maximal_reconvergence),
            _ => Err(usage_error(format!("`{text}` is neither `add` nor `remove`"))),
        });
    "relax-float-ops"
        "Mark all 32-bit float operations RelaxedPrecision"
        OnFunctions(adapt::relax_floats);
    "replace-desc-array-access-using-var-index"
        "Replace a run-time index into descriptors by a switch"
        OnModule(adapt::switch_on_descriptor_index);
    "replace-invalid-opcode"
        "Replace derivatives by zero, and remove barriers, in the stages that may not have them"
        OnModule(adapt::replace_invalid_opcodes);
    "resolve-binding-conflicts"
        "Raise bindings until no entry point uses two variables at one; a sampler gives way"
        OnModule(adapt::resolve_binding_conflicts);
    "set-spec-const-default-value"
        "Set the defaults of specialisation constants, as in \"200:0x11 201:3.14\""
        with_argument("ID:VALUE...", None, |text| {
            let defaults = module::parse_defaults(text)?;
            on_module(move |cx| module::set_default_text(cx, &defaults))
        });
    "split-combined-image-sampler"
        "Make each combined descriptor an image and a sampler, both at its binding"
        OnModule(adapt::split_samplers);
    "spread-volatile-semantics"
        "Make volatile the built-ins that may change while an invocation runs"
        OnModule(adapt::spread_volatile);
    "struct-packing"
        "Give a struct the offsets of the rule std140, std430, scalar or hlslCbuffer"
        with_argument("NAME:RULE", None, |text| {
            let (name, rule) = split_at_colon(text, "NAME:RULE")?;
            let name = name.to_owned();
            let rule = rule.parse()?;
            on_module(move |cx| adapt::pack_struct(cx, &name, rule))
        });
    "switch-descriptorset"
        "Move the descriptors of one set to another"
        with_argument("FROM:TO", None, |text| {
            let (from, to) = split_at_colon(text, "FROM:TO")?;
            let from = number(from)?;
            let to = number(to)?;
            on_module(move |cx| adapt::switch_descriptor_set(cx, from, to))
        });
    "upgrade-memory-model"
        "Change from the GLSL450 memory model to Vulkan's"
        OnModule(adapt::upgrade_memory_model);
};

/// The passes of `spirv-opt` that spirula refuses by name.
pub(crate) static UNSUPPORTED: &[&str] = &[
    "code-sink",
    "fix-opextinst-opcodes",
    "loop-fission",
    "loop-fusion",
];
