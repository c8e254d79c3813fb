//! `spirula explain`: the manual's page on a finding.

use std::path::Path;

use spirula_binary::Result;
use spirula_device::FindingKind;

use crate::checks::finding_kind;
use crate::output;
use crate::report::Reporter;

macro_rules! pages {
    ($($code:literal)*) => {
        /// Each starts with its code as a heading, and then a paragraph whose first sentence sums it up.
        const PAGES: &[(&str, &str)] = &[$(($code, include_str!(concat!("../../findings/", $code, ".md")))),*];
    };
}

pages! {
    "data-race" "same-value-race" "out-of-bounds" "uninitialized" "undefined-result" "division-by-zero"
    "divergent-barrier"
    "divergent-derivative" "unreachable" "step-limit" "subgroup-size-dependent" "schedule-dependent" "history-dropped"
}

#[derive(clap::Args)]
pub struct Args {
    /// What a finding has in brackets; with none, the codes are listed
    #[arg(value_name = "CODE", value_parser = finding_kind())]
    code: Option<FindingKind>,
}

pub fn run(args: Args, _: &mut Reporter) -> Result<()> {
    let summary = |(code, page): &(&str, &str)| {
        let words = Vec::from_iter(page.split_whitespace().skip(2));
        let end = words
            .iter()
            .position(|word| word.ends_with('.'))
            .map_or(words.len(), |last| last + 1);
        format!("{code}\n    {}\n", words[..end].join(" "))
    };
    let text = match PAGES
        .iter()
        .find(|(code, _)| Some(*code) == args.code.map(FindingKind::code))
    {
        Some((_, page)) => page.to_string(),
        None => PAGES.iter().map(summary).collect(),
    };
    output::write(Path::new("-"), text.as_bytes())
}
