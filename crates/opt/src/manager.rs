//! The pass manager: passes as values, and running a list of them.
//!
//! A pass has changed the module if the module's revision has grown. Only then are the invariants
//! restored that any pass may break.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use spirula_binary::{Diagnostic, Result};
use spirula_ir::{Module, SpecValues};

use crate::catalogue::{self, PassInfo};
use crate::context::Context;
use crate::{flow, module, recipes};

/// The highest id bound that SPIR-V demands every consumer to accept.
const UNIVERSAL_ID_BOUND: u32 = 0x3f_ffff;

/// What the passes must leave alone.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Keep each variable that has a binding, used or not.
    pub preserve_bindings: bool,
    /// Keep each variable of an entry point's interface, used or not.
    pub preserve_interface: bool,
    /// Keep each specialisation constant that has a `SpecId`, used or not.
    pub preserve_spec_constants: bool,
    /// The highest id bound of the result. Above it the ids are compacted, and if that is not
    /// enough it is an error.
    pub max_id_bound: u32,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            preserve_bindings: false,
            preserve_interface: false,
            preserve_spec_constants: false,
            max_id_bound: UNIVERSAL_ID_BOUND,
        }
    }
}

/// What a pass does, with its argument bound.
pub(crate) type Action = Arc<dyn Fn(&mut Context<'_>) -> Result<()> + Send + Sync>;

/// One transformation of a module, with its argument if it takes one.
#[derive(Clone)]
pub struct Pass {
    name: Cow<'static, str>,
    action: Action,
}

impl fmt::Debug for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl Pass {
    /// A pass of your own. The module keeps its analyses fresh through every edit, and counts as
    /// changed after one.
    pub fn new(
        name: impl Into<Cow<'static, str>>,
        run: impl Fn(&mut Module) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        let action = move |cx: &mut Context<'_>| {
            run(cx)?;
            cx.reread_globals();
            Ok(())
        };
        Self {
            name: name.into(),
            action: Arc::new(action),
        }
    }

    /// Every built-in pass.
    pub fn all() -> &'static [PassInfo] {
        catalogue::PASSES
    }

    /// The names of the passes of `spirv-opt` that [`Pass::named`] refuses as unsupported.
    pub fn unsupported() -> &'static [&'static str] {
        catalogue::UNSUPPORTED
    }

    /// A built-in pass by its flag without the dashes, such as `merge-blocks` or
    /// `scalar-replacement=200`.
    pub fn named(flag: &str) -> Result<Self> {
        let (name, argument) = match flag.split_once('=') {
            Some((name, argument)) => (name, Some(argument)),
            None => (flag, None),
        };
        let info = catalogue::find(name)?;
        Ok(Self {
            name: info.name().into(),
            action: info.action(argument)?,
        })
    }

    /// `set-spec-const-default-value`, with bit patterns in place of text.
    pub fn set_spec_defaults(values: SpecValues) -> Self {
        let action = Arc::new(move |cx: &mut Context<'_>| module::set_default_bits(cx, &values));
        Self {
            name: "set-spec-const-default-value".into(),
            action,
        }
    }

    /// Its flag, without the dashes and the argument.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Runs it alone, and says whether it changed the module.
    pub fn run(&self, module: &mut Module, options: &Options) -> Result<bool> {
        let optimizer = Optimizer {
            passes: vec![self.clone()],
            options: options.clone(),
        };
        optimizer.run(module)
    }
}

/// A pass that has just run.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Step<'a> {
    /// The pass.
    pub pass: &'a Pass,
    /// The module as it left it.
    pub module: &'a Module,
    /// Whether it edited the module.
    pub changed: bool,
}

/// A list of passes, and the options to run them with.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Optimizer {
    /// The passes, in their order.
    pub passes: Vec<Pass>,
    /// What they must leave alone.
    pub options: Options,
}

impl Optimizer {
    /// The passes of `-O`.
    pub fn performance() -> Self {
        Self::recipe(recipes::PERFORMANCE)
    }

    /// The passes of `-Os`.
    pub fn size() -> Self {
        Self::recipe(recipes::SIZE)
    }

    /// The passes of `--legalize-hlsl`.
    pub fn legalization() -> Self {
        Self::recipe(recipes::LEGALIZATION)
    }

    /// Each stage has the flags of some passes, with blanks between them.
    fn recipe(stages: &[&str]) -> Self {
        let passes = stages
            .iter()
            .flat_map(|stage| stage.split_whitespace())
            .map(|flag| Pass::named(flag).expect("a recipe names built-in passes"))
            .collect();
        Self {
            passes,
            options: Options::default(),
        }
    }

    /// Runs the passes, and says whether any changed the module. After an error the module may be
    /// half edited.
    pub fn run(&self, module: &mut Module) -> Result<bool> {
        self.run_observed(module, |_| Ok(()))
    }

    /// As [`Optimizer::run`], and calls `observe` after each pass. An error from it ends the run.
    pub fn run_observed(
        &self,
        module: &mut Module,
        mut observe: impl FnMut(Step<'_>) -> Result<()>,
    ) -> Result<bool> {
        let original_revision = module.revision();
        let mut cx = Context::new(module, &self.options);
        for pass in &self.passes {
            let changed = run_pass(&mut cx, pass)
                .map_err(|error| error.note(format!("in the pass `{}`", pass.name)))?;
            observe(Step {
                pass,
                module: &cx,
                changed,
            })?;
        }
        Ok(cx.revision() != original_revision)
    }
}

/// Runs one pass, and says whether it changed the module.
fn run_pass(cx: &mut Context<'_>, pass: &Pass) -> Result<bool> {
    let revision = cx.revision();
    (pass.action)(cx)?;
    let changed = cx.revision() != revision;
    if changed {
        // Many passes could break these two rules, so they are restored here and none has to.
        flow::localise_sampled_images(cx)?;
        enforce_id_bound(cx)?;
    }
    Ok(changed)
}

fn enforce_id_bound(cx: &mut Context<'_>) -> Result<()> {
    let limit = cx.options.max_id_bound;
    if cx.header().bound > limit {
        module::compact_ids(cx)?;
    }
    let bound = cx.header().bound;
    if bound > limit {
        let message = format!("the id bound would be {bound}, over the limit of {limit}");
        return Err(Diagnostic::error("limit", message).help("--max-id-bound raises the limit"));
    }
    Ok(())
}
