//! The flags that name passes. They come from the optimiser's own list, and count in the order that
//! they are given in.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::Path;

use clap::{Arg, ArgAction, ArgMatches, Command};
use spirula_binary::{Diagnostic, Result};
use spirula_opt::{Optimizer, Pass, PassInfo};

use crate::input::Input;

const LEGALIZE: &str = "legalize-hlsl";
const PEELING: &str = "loop-peeling";
const PEELING_THRESHOLD: &str = "loop-peeling-threshold";
/// The value of a flag that was given none. No argument can hold a zero byte.
const NO_VALUE: &str = "\0";

/// A flag that stands for a whole list of passes.
struct Recipe {
    flag: &'static str,
    help: &'static str,
    optimizer: fn() -> Optimizer,
}

const RECIPES: &[Recipe] = &[
    Recipe {
        flag: "optimize-performance",
        help: "Optimise for speed; also -O",
        optimizer: Optimizer::performance,
    },
    Recipe {
        flag: "optimize-size",
        help: "Optimise for size; also -Os",
        optimizer: Optimizer::size,
    },
    Recipe {
        flag: LEGALIZE,
        help: "Make what an HLSL compiler has written legal for Vulkan",
        optimizer: Optimizer::legalization,
    },
];

/// One use of a pass's or a recipe's flag.
struct GivenFlag {
    /// Its place on the command line.
    position: usize,
    name: &'static str,
    argument: Option<String>,
}

/// The flags that were given, in their order.
pub struct Passes(Vec<GivenFlag>);

impl Passes {
    pub fn optimizer(&self) -> Result<Optimizer> {
        let mut optimizer = Optimizer::default();
        for given in &self.0 {
            if let Some(recipe) = RECIPES.iter().find(|recipe| recipe.flag == given.name) {
                optimizer.passes.extend((recipe.optimizer)().passes);
                continue;
            }
            let pass = match &given.argument {
                Some(argument) => Pass::named(&format!("{}={argument}", given.name))?,
                None => Pass::named(given.name)?,
            };
            optimizer.passes.push(pass);
        }
        Ok(optimizer)
    }

    pub fn legalizes(&self) -> bool {
        self.0.iter().any(|given| given.name == LEGALIZE)
    }
}

/// A flag that may be given many times, and whose every place clap remembers.
fn flag(name: &'static str) -> Arg {
    Arg::new(name)
        .long(name)
        .action(ArgAction::Append)
        .num_args(0)
        .default_missing_value(NO_VALUE)
}

fn pass_flag(pass: &'static PassInfo) -> Arg {
    let flag = flag(pass.name())
        .help(pass.summary())
        .help_heading("Passes");
    let Some(argument) = pass.argument() else {
        return flag;
    };
    let flag = flag.value_name(argument.name);
    match argument.default {
        Some(default) => flag
            .num_args(0..=1)
            .require_equals(true)
            .help(format!("{} [default: {default}]", pass.summary())),
        None => flag.num_args(1),
    }
}

impl clap::Args for Passes {
    fn augment_args(command: Command) -> Command {
        let recipes = RECIPES
            .iter()
            .map(|recipe| flag(recipe.flag).help(recipe.help).help_heading("Recipes"));
        let threshold = Arg::new(PEELING_THRESHOLD)
            .long(PEELING_THRESHOLD)
            .value_name("SIZE")
            .value_parser(clap::value_parser!(NonZeroUsize))
            .help("The default of --loop-peeling")
            .help_heading("Passes");
        // These parse, so that they can be refused by name.
        let unsupported = Pass::unsupported()
            .iter()
            .map(|name| flag(name).num_args(0..=1).require_equals(true).hide(true));
        command
            .args(recipes)
            .args(Pass::all().iter().map(pass_flag))
            .arg(threshold)
            .args(unsupported)
            .after_help(
                "Passes run in the order of their flags. -Oconfig=FILE stands for the flags in FILE.",
            )
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Passes {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let recipes = RECIPES.iter().map(|recipe| recipe.flag);
        let passes = Pass::all().iter().map(|pass| pass.name());
        let unsupported = Pass::unsupported().iter().copied();
        let peeling_threshold = matches.get_one::<NonZeroUsize>(PEELING_THRESHOLD);

        let mut given = Vec::new();
        for name in recipes.chain(passes).chain(unsupported) {
            let positions = matches.indices_of(name).into_iter().flatten();
            let values = matches.get_many::<String>(name).into_iter().flatten();
            for (position, value) in positions.zip(values) {
                let argument = match value.as_str() {
                    NO_VALUE if name == PEELING => peeling_threshold.map(ToString::to_string),
                    NO_VALUE => None,
                    _ => Some(value.clone()),
                };
                given.push(GivenFlag {
                    position,
                    name,
                    argument,
                });
            }
        }
        given.sort_by_key(|flag| flag.position);
        Ok(Self(given))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

/// Replaces `-O`, `-Os` and `-Oconfig=FILE` in a command line of `opt` with long flags, since clap
/// has no short flag of several letters. Another command's line stays as it is.
pub fn expand_recipe_flags(arguments: &[OsString]) -> Result<Vec<OsString>> {
    // Only `--message-format` and its value can come before the command.
    let command = arguments.iter().skip(1).find(|word| {
        !word.as_encoded_bytes().starts_with(b"-") && *word != "json" && *word != "human"
    });
    if command.is_none_or(|command| command != "opt") {
        return Ok(arguments.to_vec());
    }
    let mut expanded = Vec::new();
    for word in arguments {
        let config = word
            .to_str()
            .and_then(|word| word.strip_prefix("-Oconfig="));
        match config {
            Some(path) => expanded.extend(read_config(Path::new(path))?.into_iter().map(long_form)),
            None => expanded.push(long_form(word.clone())),
        }
    }
    Ok(expanded)
}

fn long_form(word: OsString) -> OsString {
    match word.to_str() {
        Some("-O") => "--optimize-performance".into(),
        Some("-Os") => "--optimize-size".into(),
        _ => word,
    }
}

/// The flags in a file. A `#` before a word starts a comment, and double quotes keep blanks in a
/// word.
fn read_config(path: &Path) -> Result<Vec<OsString>> {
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
        let words_before_comment = line
            .split(ends_word)
            .filter(|word| !word.is_empty())
            .take_while(|word| !word.starts_with('#'));
        for word in words_before_comment {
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
