//! The flags that name passes. They come from the optimiser's own list, and count in the order that they are given in.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::Path;

use clap::{Arg, ArgAction, ArgMatches, Command};
use spirula_binary::{Diagnostic, Result};
use spirula_opt::{Optimizer, Pass};

use crate::input::Input;

const LEGALIZE: &str = "legalize-hlsl";
const PEELING: &str = "loop-peeling";
const PEELING_THRESHOLD: &str = "loop-peeling-threshold";
/// The value of a flag that was given none. No argument can hold a zero byte.
const NO_VALUE: &str = "\0";

type Recipe = (&'static str, &'static str, fn() -> Optimizer);

const RECIPES: &[Recipe] = &[
    (
        "optimize-performance",
        "Optimise for speed; also -O",
        Optimizer::performance,
    ),
    (
        "optimize-size",
        "Optimise for size; also -Os",
        Optimizer::size,
    ),
    (
        LEGALIZE,
        "Make what an HLSL compiler has written legal for Vulkan",
        Optimizer::legalization,
    ),
];

/// Each flag that was given, with its argument.
pub struct Passes(Vec<(&'static str, Option<String>)>);

impl Passes {
    pub fn optimizer(&self) -> Result<Optimizer> {
        let mut optimizer = Optimizer::default();
        for (name, argument) in &self.0 {
            match (RECIPES.iter().find(|recipe| recipe.0 == *name), argument) {
                (Some(recipe), _) => optimizer.passes.extend(recipe.2().passes),
                (None, Some(argument)) => optimizer
                    .passes
                    .push(Pass::named(&format!("{name}={argument}"))?),
                (None, None) => optimizer.passes.push(Pass::named(name)?),
            }
        }
        Ok(optimizer)
    }

    pub fn legalizes(&self) -> bool {
        self.0.iter().any(|(name, _)| *name == LEGALIZE)
    }
}

fn flag(name: &'static str) -> Arg {
    Arg::new(name)
        .long(name)
        .action(ArgAction::Append)
        .num_args(0)
        .default_missing_value(NO_VALUE)
}

impl clap::Args for Passes {
    fn augment_args(command: Command) -> Command {
        let recipes = RECIPES
            .iter()
            .map(|&(name, help, _)| flag(name).help(help).help_heading("Recipes"));
        let passes = Pass::all().iter().map(|info| {
            let arg = flag(info.name())
                .help(info.summary())
                .help_heading("Passes");
            match info
                .argument()
                .map(|argument| (argument.name, argument.default))
            {
                Some((value, Some(default))) => {
                    let help = format!("{} [default: {default}]", info.summary());
                    arg.value_name(value)
                        .num_args(0..=1)
                        .require_equals(true)
                        .help(help)
                }
                Some((value, None)) => arg.value_name(value).num_args(1),
                None => arg,
            }
        });
        let refused = Pass::unsupported()
            .iter()
            .map(|name| flag(name).num_args(0..=1).require_equals(true).hide(true));
        let threshold = Arg::new(PEELING_THRESHOLD)
            .long(PEELING_THRESHOLD)
            .value_name("SIZE")
            .help_heading("Passes");
        let threshold = threshold
            .value_parser(clap::value_parser!(NonZeroUsize))
            .help("The default of --loop-peeling");
        let more =
            "Passes run in the order of their flags. -Oconfig=FILE stands for the flags in FILE.";
        command
            .args(recipes.chain(passes).chain([threshold]).chain(refused))
            .after_help(more)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Passes {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let passes = Pass::all()
            .iter()
            .map(|info| info.name())
            .chain(Pass::unsupported().iter().copied());
        let mut given = Vec::new();
        for name in RECIPES.iter().map(|recipe| recipe.0).chain(passes) {
            let values = matches.get_many::<String>(name).into_iter().flatten();
            let places = matches.indices_of(name).into_iter().flatten().zip(values);
            given.extend(
                places.map(|(at, value)| {
                    (at, (name, Some(value.clone()).filter(|it| it != NO_VALUE)))
                }),
            );
        }
        given.sort();
        for (_, (_, size)) in given
            .iter_mut()
            .filter(|(_, flag)| *flag == (PEELING, None))
        {
            *size = matches
                .get_one::<NonZeroUsize>(PEELING_THRESHOLD)
                .map(ToString::to_string);
        }
        Ok(Self(given.into_iter().map(|(_, flag)| flag).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|passes| *self = passes)
    }
}

/// Replaces `-O`, `-Os` and `-Oconfig=FILE`, which are not of a form that the parser knows, in a command line of `opt`.
pub fn respell(arguments: &[OsString]) -> Result<Vec<OsString>> {
    let command = arguments.iter().skip(1).find(|word| {
        !word.as_encoded_bytes().starts_with(b"-") && *word != "json" && *word != "human"
    });
    if command.is_none_or(|command| command != "opt") {
        return Ok(arguments.to_vec());
    }
    let mut respelt = Vec::new();
    for word in arguments {
        match word
            .to_str()
            .and_then(|word| word.strip_prefix("-Oconfig="))
        {
            Some(path) => respelt.extend(configured(Path::new(path))?.into_iter().map(long_form)),
            None => respelt.push(long_form(word.clone())),
        }
    }
    Ok(respelt)
}

fn long_form(word: OsString) -> OsString {
    match word.to_str() {
        Some("-O") => "--optimize-performance".into(),
        Some("-Os") => "--optimize-size".into(),
        _ => word,
    }
}

/// The flags in a file. A `#` before a word starts a comment, and double quotes keep blanks in a word.
fn configured(path: &Path) -> Result<Vec<OsString>> {
    let input = Input::read(path)?;
    let text = String::from_utf8_lossy(&input.text()?).into_owned();
    let mut words = Vec::new();
    for (line, number) in text.lines().zip(1..) {
        let error = |why: &str| {
            Diagnostic::usage("usage", format!("line {number} of `{}` {why}", input.name))
        };
        let mut quoted = false;
        let ends_word = |character: char| {
            quoted ^= character == '"';
            character.is_whitespace() && !quoted
        };
        for word in line
            .split(ends_word)
            .filter(|word| !word.is_empty())
            .take_while(|word| !word.starts_with('#'))
        {
            if word.starts_with("-Oconfig=") {
                return Err(error("has -Oconfig, which one such file may not"));
            }
            words.push(word.replace('"', "").into());
        }
        if quoted && !line.contains('#') {
            return Err(error("has a quote that is not closed"));
        }
    }
    Ok(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pass_has_a_golden_test() {
        let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases/opt");
        for name in Pass::all().iter().map(|info| info.name()) {
            let case = std::fs::read_to_string(cases.join(name).with_extension("spvasm"))
                .unwrap_or_default();
            assert!(
                case.contains(&format!(" --{name}")),
                "no golden test runs --{name}"
            );
        }
    }
}
