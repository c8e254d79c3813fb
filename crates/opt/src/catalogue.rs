//! The built-in passes by the names of their flags, and the recipes that are made of them.

use std::str::FromStr;
use std::sync::Arc;

use spirula_binary::{Diagnostic, Result};
use spirula_ir::InstId;

use crate::adapt::{self, Splitting};
use crate::context::Context;
use crate::dead::{self, Sweep};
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

#[derive(Clone, Copy, Debug)]
enum Kind {
    Module(fn(&mut Context<'_>) -> Result<()>),
    Functions(fn(&mut Context<'_>, InstId) -> Result<()>),
    With(Argument, fn(&str) -> Result<Action>),
}

/// A built-in pass, as [`Pass::all`](crate::Pass::all) lists it.
#[derive(Debug)]
pub struct PassInfo {
    name: &'static str,
    summary: &'static str,
    kind: Kind,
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

    /// Whether a module gives the same results from the same bindings afterwards. The other passes change its
    /// precision, its bindings or its constants, or mend a module that is not yet legal.
    pub fn keeps_results(&self) -> bool {
        self.keeps_results
    }

    /// Its argument, if it takes one.
    pub fn argument(&self) -> Option<Argument> {
        match self.kind {
            Kind::With(argument, _) => Some(argument),
            _ => None,
        }
    }

    pub(crate) fn action(&self, given: Option<&str>) -> Result<Action> {
        let misused = |why: &str| {
            Err(Diagnostic::usage(
                "usage",
                format!("the pass `{}` {why}", self.name),
            ))
        };
        match (self.kind, given) {
            (Kind::Module(run), None) => on_module(run),
            (Kind::Functions(run), None) => on_functions(run),
            (Kind::With(argument, make), _) => match given.or(argument.default) {
                Some(text) => make(text)
                    .map_err(|error| error.note(format!("in the argument of `{}`", self.name))),
                None => misused(&format!("needs the argument {}", argument.name)),
            },
            _ => misused("takes no argument"),
        }
    }
}

pub(crate) fn find(name: &str) -> Result<&'static PassInfo> {
    PASSES
        .iter()
        .find(|info| info.name == name)
        .ok_or_else(|| match UNSUPPORTED.contains(&name) {
            true => Diagnostic::unsupported(format!("spirula does not have the pass `{name}`")),
            false => Diagnostic::usage("usage", format!("there is no pass `{name}`")),
        })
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

fn number<T: FromStr>(text: &str) -> Result<T> {
    let number = text
        .parse()
        .ok()
        .filter(|_| text.starts_with(|first: char| first.is_ascii_digit() || first == '.'));
    number.ok_or_else(|| {
        Diagnostic::usage(
            "usage",
            format!("`{text}` is not a number that the pass can take"),
        )
    })
}

fn halves<'t>(text: &'t str, form: &str) -> Result<(&'t str, &'t str)> {
    text.rsplit_once(':')
        .ok_or_else(|| Diagnostic::usage("usage", format!("`{text}` is not {form}")))
}

fn pair(text: &str, form: &str) -> Result<(u32, u32)> {
    halves(text, form).and_then(|(first, second)| Ok((number(first)?, number(second)?)))
}

macro_rules! passes {
    ($($name:literal $summary:literal $kind:expr;)* otherwise: $($other:literal $its_summary:literal $its_kind:expr;)*) => {
        &[
            $(PassInfo { name: $name, summary: $summary, kind: $kind, keeps_results: true },)*
            $(PassInfo { name: $other, summary: $its_summary, kind: $its_kind, keeps_results: false },)*
        ]
    };
}

const fn with(
    name: &'static str,
    default: Option<&'static str>,
    make: fn(&str) -> Result<Action>,
) -> Kind {
    Kind::With(Argument { name, default }, make)
}

use Kind::{Functions, Module};

/// Those before `otherwise` keep results.
pub(crate) static PASSES: &[PassInfo] = passes! {
    "canonicalize-ids" "Number ids by what they are, so that similar modules compress well together"
        Module(module::canonicalise_ids);
    "ccp" "Propagate constants through phis and through branches that cannot be taken"
        Functions(fold::propagate_constants);
    "cfg-cleanup" "Remove unreachable blocks"
        Functions(flow::remove_unreachable);
    "combine-access-chains" "Join an access chain with the one that is its base"
        Functions(fold::combine_access_chains);
    "compact-ids" "Number the ids from 1, without gaps"
        Module(module::compact_ids);
    "convert-local-access-chains" "Turn accesses to parts of local variables into extracts and inserts; as ssa-rewrite"
        Functions(memory::promote);
    "copy-propagate-arrays" "Read a local copy of an array or a struct from where it was copied"
        Functions(memory::propagate_copies);
    "eliminate-dead-branches" "Fold branches on constants, and remove what then cannot run"
        Functions(flow::fold_branches);
    "eliminate-dead-code" "Remove the code that has no effect, and leave the declarations"
        Module(dead::remove_dead_statements);
    "eliminate-dead-code-aggressive" "Remove the code and the declarations that have no effect"
        Module(dead::remove_dead_code);
    "eliminate-dead-const" "Remove unused constants"
        Module(|cx| dead::remove_dead_globals(cx, Sweep::Constants));
    "eliminate-dead-functions" "Remove the functions that no entry point or export calls"
        Module(dead::remove_dead_functions);
    "eliminate-dead-inserts" "Remove inserts of parts that nothing reads; as vector-dce"
        Functions(dead::remove_dead_components);
    "eliminate-dead-members" "Remove the members of structs that nothing accesses; the others keep their offsets"
        Module(dead::remove_dead_members);
    "eliminate-dead-variables" "Remove unused global variables"
        Module(|cx| dead::remove_dead_globals(cx, Sweep::Variables));
    "eliminate-insert-extract" "Take a part from where it was inserted; as simplify-instructions"
        Functions(fold::simplify);
    "eliminate-local-multi-store" "Replace local variables by values and phis; as ssa-rewrite"
        Functions(memory::promote);
    "eliminate-local-single-block" "Forward stores to loads within a block, after ssa-rewrite"
        Functions(|cx, it| memory::promote(cx, it).and_then(|()| memory::eliminate_redundancy(cx, it, Reach::Block)));
    "eliminate-local-single-store" "Replace local variables that are stored once by that value; as ssa-rewrite"
        Functions(memory::promote);
    "flatten-decorations" "Replace decoration groups by the decorations that they give"
        Module(module::flatten_decorations);
    "fold-spec-const-op-composite" "Fold the specialisation constants that are computed from ordinary ones"
        Module(module::fold_spec_operations);
    "freeze-spec-const" "Make specialisation constants ordinary ones, with their defaults"
        Module(module::freeze);
    "if-conversion" "Turn a selection that only computes a little into OpSelect"
        Functions(flow::convert_ifs);
    "inline-entry-points-exhaustive" "Inline every call, but for functions marked DontInline"
        Module(|cx| flow::inline(cx, Inlining::All));
    "inline-entry-points-opaque" "Inline the calls that pass or return images, samplers or other handles"
        Module(|cx| flow::inline(cx, Inlining::Opaque));
    "inline-for-size" "Inline the functions that are small or called once"
        Module(|cx| flow::inline(cx, Inlining::Size));
    "inline-for-speed" "Inline every call, but for large functions that are exported and those marked DontInline"
        Module(|cx| flow::inline(cx, Inlining::Speed));
    "local-redundancy-elimination" "Compute each value once in a block"
        Functions(|cx, it| memory::eliminate_redundancy(cx, it, Reach::Block));
    "loop-invariant-code-motion" "Compute before a loop what is the same in each round"
        Functions(loops::hoist_invariants);
    "loop-peeling" "Run a loop's first rounds before it, in at most this many instructions, if a branch then goes one way"
        with("SIZE", Some("1000"), |text| {
            let most = number::<std::num::NonZeroUsize>(text)?;
            on_functions(move |cx, it| loops::peel(cx, it, most.get()))
        });
    "loop-unroll" "Unroll the loops marked Unroll whose count of rounds is a constant"
        Functions(|cx, it| loops::unroll(cx, it, Unrolling::Marked));
    "loop-unroll-partial" "Repeat the body of each loop marked Unroll this many times in a round"
        with("FACTOR", None, |text| {
            let factor = number::<std::num::NonZeroUsize>(text)?;
            on_functions(move |cx, it| loops::unroll_partly(cx, it, factor.get()))
        });
    "loop-unroll-trivial" "Unroll the loops whose body runs at most once"
        Functions(|cx, it| loops::unroll(cx, it, Unrolling::Trivial));
    "loop-unswitch" "Take a branch on what a loop does not change once, between two copies of the loop"
        Functions(loops::unswitch);
    "merge-blocks" "Join a block with a successor that nothing else leads to"
        Functions(flow::merge_blocks);
    "merge-return" "Give each function one return"
        Functions(flow::merge_returns);
    "private-to-local" "Move a private variable into the one function that uses it"
        Module(memory::localise_private_variables);
    "reduce-load-size" "Load the used parts of an aggregate alone, if they are less than this share of it"
        with("SHARE", Some("0.9"), |text| {
            let share = number(text)?;
            on_functions(move |cx, it| memory::reduce_loads(cx, it, share))
        });
    "redundancy-elimination" "Compute each value once in a function, and forward stores to loads"
        Functions(|cx, it| memory::eliminate_redundancy(cx, it, Reach::Function));
    "remove-dont-inline" "Let the functions marked DontInline be inlined"
        Functions(adapt::allow_inlining);
    "remove-duplicates" "Merge equal types, constants, decorations, capabilities, extensions and imports"
        Module(module::remove_duplicates);
    "remove-unused-interface-variables" "Take the variables that an entry point does not use out of its interface"
        Module(dead::remove_unused_interface);
    "scalar-replacement" "Split local structs and arrays of at most this many parts into variables; 0 is no limit"
        with("PARTS", Some("100"), |text| {
            let limit = number(text)?;
            on_functions(move |cx, it| memory::split_aggregates(cx, it, limit))
        });
    "simplify-instructions" "Fold constants, and apply the algebraic rules"
        Functions(fold::simplify);
    "ssa-rewrite" "Replace local variables by values and phis"
        Functions(memory::promote);
    "strength-reduction" "Turn products, quotients and remainders by powers of two into shifts and masks"
        Functions(fold::reduce_strength);
    "strip-debug" "Remove names, source text, lines and debug information"
        Module(module::strip_debug);
    "strip-nonsemantic" "Remove non-semantic instructions, and the decorations that are only for reflection"
        Module(module::strip_non_semantic);
    "strip-reflect" "As strip-nonsemantic"
        Module(module::strip_non_semantic);
    "trim-capabilities" "Remove capabilities and extensions that the module does not need"
        Module(adapt::trim_capabilities);
    "unify-const" "Merge equal constants"
        Module(module::unify_constants);
    "vector-dce" "Stop computing the components of vectors that nothing reads"
        Functions(dead::remove_dead_components);
    "workaround-1209" "Replace OpUnreachable in a loop by a break, for drivers that mishandle it"
        Functions(adapt::break_for_unreachable);
    "wrap-opkill" "Move OpKill into a function of its own, where that lets its function be inlined"
        Module(flow::wrap_kills);
    otherwise:
    "amd-ext-to-khr" "Replace AMD's ballot, GCN and trinary instructions by standard ones"
        Module(adapt::replace_amd_extensions);
    "convert-relaxed-to-half" "Compute RelaxedPrecision scalars and vectors in 16 bits"
        Module(adapt::relaxed_to_half);
    "convert-to-sampled-image" "Make the image and the sampler at each of these bindings one combined descriptor"
        with("SET:BINDING...", None, |text| {
            let slots = text.split_whitespace().map(|it| pair(it, "SET:BINDING")).collect::<Result<Vec<_>>>()?;
            on_module(move |cx| adapt::combine_samplers(cx, &slots))
        });
    "descriptor-array-scalar-replacement" "As descriptor-scalar-replacement, for arrays alone"
        Module(|cx| adapt::split_descriptors(cx, Splitting::Arrays));
    "descriptor-composite-scalar-replacement" "As descriptor-scalar-replacement, for structs alone"
        Module(|cx| adapt::split_descriptors(cx, Splitting::Structs));
    "descriptor-scalar-replacement" "Give element i of the descriptors at binding b a variable with binding b + i"
        Module(|cx| adapt::split_descriptors(cx, Splitting::Both));
    "eliminate-dead-input-components" "Shorten a vertex or fragment shader's input arrays to the last element read"
        Module(dead::shorten_input_arrays);
    "fix-func-call-param" "Pass a variable, copied in and out, in place of an access chain"
        Functions(adapt::fix_call_arguments);
    "fix-storage-class" "Give each pointer the storage class of its variable"
        Module(adapt::fix_storage_classes);
    "graphics-robust-access" "Clamp every index of an access chain to its bounds"
        Module(adapt::clamp_indexes);
    "interpolate-fixup" "Give InterpolateAt instructions the pointer to an input, where they have its value"
        Functions(adapt::fix_interpolants);
    "legalize-multidim-array" "Make an array of arrays of descriptors one array"
        Module(adapt::flatten_descriptor_arrays);
    "modify-maximal-reconvergence" "Give every entry point the mode MaximallyReconvergesKHR, or take it away"
        with("add|remove", None, |text| match text {
            "add" => on_module(|cx| adapt::set_maximal_reconvergence(cx, true)),
            "remove" => on_module(|cx| adapt::set_maximal_reconvergence(cx, false)),
            _ => Err(Diagnostic::usage("usage", format!("`{text}` is neither `add` nor `remove`"))),
        });
    "relax-float-ops" "Mark all 32-bit float operations RelaxedPrecision"
        Functions(adapt::relax_floats);
    "replace-desc-array-access-using-var-index" "Replace a run-time index into descriptors by a switch"
        Module(adapt::switch_on_descriptor_index);
    "replace-invalid-opcode" "Replace derivatives by zero, and remove barriers, in the stages that may not have them"
        Module(adapt::replace_invalid_opcodes);
    "resolve-binding-conflicts" "Raise bindings until no entry point uses two variables at one; a sampler gives way"
        Module(adapt::resolve_binding_conflicts);
    "set-spec-const-default-value" "Set the defaults of specialisation constants, as in \"200:0x11 201:3.14\""
        with("ID:VALUE...", None, |text| {
            let defaults = module::parse_defaults(text)?;
            on_module(move |cx| module::set_default_text(cx, &defaults))
        });
    "split-combined-image-sampler" "Make each combined descriptor an image and a sampler, both at its binding"
        Module(adapt::split_samplers);
    "spread-volatile-semantics" "Make volatile the built-ins that may change while an invocation runs"
        Module(adapt::spread_volatile);
    "struct-packing" "Give a struct the offsets of the rule std140, std430, scalar or hlslCbuffer"
        with("NAME:RULE", None, |text| {
            let (name, rule) = halves(text, "NAME:RULE")?;
            let name = name.to_owned();
            let rule = rule.parse()?;
            on_module(move |cx| adapt::pack_struct(cx, &name, rule))
        });
    "switch-descriptorset" "Move the descriptors of one set to another"
        with("FROM:TO", None, |text| {
            let (from, to) = pair(text, "FROM:TO")?;
            on_module(move |cx| adapt::switch_descriptor_set(cx, from, to))
        });
    "upgrade-memory-model" "Change from the GLSL450 memory model to Vulkan's"
        Module(adapt::upgrade_memory_model);
};

pub(crate) static UNSUPPORTED: &[&str] = &[
    "code-sink",
    "fix-opextinst-opcodes",
    "loop-fission",
    "loop-fusion",
];

/// Each function is made small before it is copied.
const PREPARE: &str = "eliminate-dead-functions wrap-opkill ssa-rewrite eliminate-dead-branches";
const TO_VALUES: &str = "eliminate-dead-functions private-to-local scalar-replacement=0 ssa-rewrite
    simplify-instructions eliminate-dead-branches ccp eliminate-dead-branches";
/// Unrolling and folding make indexes constant, and so more variables can become values.
const TO_VALUES_AGAIN: &str =
    "eliminate-dead-code copy-propagate-arrays scalar-replacement=0 ssa-rewrite
    simplify-instructions eliminate-dead-branches";
const TIDY: &str = "redundancy-elimination vector-dce reduce-load-size merge-blocks if-conversion
    simplify-instructions eliminate-dead-branches merge-blocks redundancy-elimination simplify-instructions
    eliminate-dead-code-aggressive merge-blocks";

pub(crate) const PERFORMANCE: &[&str] = &[
    PREPARE,
    "inline-for-speed",
    TO_VALUES,
    "loop-unroll",
    TO_VALUES_AGAIN,
    TIDY,
];
pub(crate) const SIZE: &[&str] = &[
    PREPARE,
    "inline-for-size",
    TO_VALUES,
    "loop-unroll-trivial",
    TO_VALUES_AGAIN,
    TIDY,
];
pub(crate) const LEGALIZATION: &[&str] = &[
    PREPARE,
    "inline-entry-points-exhaustive eliminate-dead-functions fix-storage-class",
    TO_VALUES,
    "fix-storage-class loop-unroll",
    TO_VALUES_AGAIN,
    "fix-storage-class vector-dce reduce-load-size simplify-instructions interpolate-fixup eliminate-dead-code",
    "legalize-multidim-array eliminate-dead-code-aggressive remove-unused-interface-variables",
];
