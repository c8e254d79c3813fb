//! The flags that say what to look for while a shader runs.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use spirula_binary::{Diagnostic, Result};
use spirula_device::{Engine, FindingKind, Options, Order};

#[derive(clap::Args)]
#[command(next_help_heading = "Checking")]
pub struct CheckArgs {
    /// Also run at every subgroup size and in several orders, and compare the results
    #[arg(long)]
    sweep: bool,

    /// Do not report findings with this code; `spirula explain` lists the codes
    #[arg(long, value_name = "CODE", value_delimiter = ',', value_parser = finding_kind(), hide_possible_values = true)]
    allow: Vec<FindingKind>,

    /// Make findings with this code errors
    #[arg(long, value_name = "CODE", value_delimiter = ',', value_parser = finding_kind(), hide_possible_values = true)]
    deny: Vec<FindingKind>,

    /// Stop when an invocation has run this many instructions [default: 10000000]
    #[arg(long, value_name = "N")]
    max_steps: Option<u64>,

    /// Run each subgroup alone up to the next barrier: `ascending`, `descending` or `shuffled:SEED`
    #[arg(long, value_name = "ORDER")]
    subgroup_order: Option<Order>,

    /// Start workgroups in this order, on one thread
    #[arg(long, value_name = "ORDER")]
    workgroup_order: Option<Order>,
}

impl CheckArgs {
    /// Puts the flags into `options`, whose engine must have been chosen.
    pub fn apply(&self, options: &mut Options) -> Result<()> {
        can_allow(&self.allow)?;
        if self.max_steps.is_some() && options.engine != Engine::Check {
            return Err(Diagnostic::usage(
                "usage",
                "only `--engine check` counts steps for `--max-steps`",
            ));
        }
        let checks = &mut options.checks;
        checks.sweep_sizes = self.sweep;
        checks.sweep_schedules = self.sweep;
        checks.policy.allow = self.allow.clone();
        checks.policy.deny = self.deny.clone();
        checks.max_steps = self.max_steps.unwrap_or(checks.max_steps);
        options.schedule.subgroups = self.subgroup_order;
        options.schedule.workgroups = self.workgroup_order.unwrap_or_default();
        Ok(())
    }
}

/// Refuses the findings that a dispatch cannot go on after.
pub fn can_allow(kinds: &[FindingKind]) -> Result<()> {
    let Some(kind) = kinds.iter().find(|kind| kind.stops()) else {
        return Ok(());
    };
    let message = format!("`{kind}` cannot be allowed, since a dispatch stops at it");
    let error = Diagnostic::usage("usage", message);
    match kind {
        FindingKind::StepLimit => Err(error.help("raise `--max-steps`")),
        _ => Err(error),
    }
}

/// Reads a finding's code.
pub fn finding_kind() -> impl TypedValueParser<Value = FindingKind> {
    let codes = PossibleValuesParser::new(FindingKind::ALL.iter().map(|kind| kind.code()));
    codes.try_map(|code| FindingKind::from_code(&code).ok_or("no finding has this code"))
}
