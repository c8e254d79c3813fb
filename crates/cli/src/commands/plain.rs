//! Reads the command lines that a build gives `as`, `dis` and `val` for each shader: a file, `-o` and `--target-env`.
//!
//! Setting clap up takes a tenth of such a run. Anything else, and anything wrong, is left to it.

use std::ffi::OsString;
use std::path::PathBuf;

use super::{Command, assemble, disassemble, validate};

pub fn parse(arguments: &[OsString]) -> Option<Command> {
    let tool = arguments.get(1)?.to_str()?;
    let mut words = arguments[2..].iter();
    let mut file = None;
    let mut output = None;
    let mut env = None;
    let is_value = |word: &&OsString| !matches!(word.as_encoded_bytes(), [] | [b'-', ..]);
    while let Some(word) = words.next() {
        let (slot, value) = match word.as_encoded_bytes() {
            b"-o" => (&mut output, words.next()?),
            b"--target-env" => (&mut env, words.next()?),
            _ => (&mut file, word),
        };
        if slot.replace(Some(value).filter(is_value)?).is_some() {
            return None;
        }
    }
    let env = match env {
        Some(name) => Some(name.to_str()?.parse().ok()?),
        None => None,
    };
    Some(
        match (tool, PathBuf::from(file?), output.map(PathBuf::from), env) {
            ("as", file, Some(output), env) => {
                Command::As(assemble::Args::plain(file, output, env).into())
            }
            ("dis", file, Some(output), None) => {
                Command::Dis(disassemble::Args::plain(file, output).into())
            }
            ("val", file, None, env) => Command::Val(validate::Args::plain(file, env).into()),
            _ => return None,
        },
    )
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[test]
    fn what_it_takes_it_reads_as_clap_does() {
        let shown = |command| match command {
            Command::As(args) => format!("{args:?}"),
            Command::Dis(args) => format!("{args:?}"),
            Command::Val(args) => format!("{args:?}"),
            _ => unreachable!(),
        };
        let words = [
            "a.spv",
            "b",
            "-o",
            "-o out",
            "--target-env",
            "--target-env vulkan1.2",
            "-",
            "--",
            "-h",
            "help",
            "",
        ];
        let mut rng = fastrand::Rng::with_seed(1);
        let mut taken = [0; 3];
        for _ in 0..5000 {
            let tool = rng.usize(..3);
            let rest = (0..rng.usize(..5)).flat_map(|_| words[rng.usize(..words.len())].split(' '));
            let line = ["spirula", ["as", "dis", "val"][tool]]
                .into_iter()
                .chain(rest);
            let line = Vec::from_iter(line.map(OsString::from));
            if let Some(command) = parse(&line) {
                assert_eq!(
                    shown(command),
                    shown(crate::Cli::try_parse_from(&line).unwrap().command),
                    "{line:?}"
                );
                taken[tool] += 1;
            }
        }
        assert!(taken.iter().all(|&count| count > 10), "{taken:?}");
    }
}
