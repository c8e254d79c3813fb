//! `spirula explain`: the manual's page on a finding.

use std::path::Path;

use spirula_binary::Result;
use spirula_device::FindingKind;

use crate::checks::finding_kind;
use crate::output;
use crate::report::Reporter;

/// A finding's page. It starts with its code as a heading, and then a paragraph whose first
/// sentence sums it up.
struct Page {
    kind: FindingKind,
    text: &'static str,
}

macro_rules! pages {
    ($($kind:ident $file:literal,)*) => {
        &[$(Page { kind: FindingKind::$kind, text: include_str!(concat!("../../findings/", $file)) }),*]
    };
}

const PAGES: &[Page] = pages! {
    DataRace "data-race.md",
    SameValueRace "same-value-race.md",
    OutOfBounds "out-of-bounds.md",
    Uninitialized "uninitialized.md",
    UndefinedResult "undefined-result.md",
    DivisionByZero "division-by-zero.md",
    DivergentBarrier "divergent-barrier.md",
    DivergentDerivative "divergent-derivative.md",
    Unreachable "unreachable.md",
    StepLimit "step-limit.md",
    SubgroupSizeDependent "subgroup-size-dependent.md",
    ScheduleDependent "schedule-dependent.md",
    HistoryDropped "history-dropped.md",
};

impl Page {
    /// Its entry in the list of codes.
    fn summary(&self) -> String {
        let after_heading = self.text.lines().skip(1);
        let mut sentence = Vec::new();
        for word in after_heading.flat_map(str::split_whitespace) {
            sentence.push(word);
            if word.ends_with('.') {
                break;
            }
        }
        format!("{}\n    {}\n", self.kind, sentence.join(" "))
    }
}

#[derive(clap::Args)]
pub struct Args {
    /// What a finding has in brackets; with none, the codes are listed
    #[arg(value_name = "CODE", value_parser = finding_kind())]
    code: Option<FindingKind>,
}

pub fn run(args: Args, _: &mut Reporter) -> Result<()> {
    let text = match PAGES.iter().find(|page| Some(page.kind) == args.code) {
        Some(page) => page.text.to_owned(),
        None => PAGES.iter().map(Page::summary).collect(),
    };
    output::write(Path::new("-"), text.as_bytes())
}
