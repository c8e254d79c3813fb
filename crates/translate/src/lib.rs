//! Translates between SPIR-V's kernels and LLVM IR.
//!
//! Both directions work on LLVM's text, and libLLVM only converts to and from it. The C interface differs between
//! versions and shows little of debug information. The text changes slowly, and every version reads its old forms.

mod builtin;
mod from;
mod repair;
mod syntax;
mod tables;
mod to;
mod types;

use spirula_binary::{Binary, Location, Result};
use spirula_spec::TargetEnv;

#[doc(hidden)]
pub use self::repair::{mend_words, validated};
pub use spirula_llvm::convert::is_bitcode;
use spirula_llvm::convert::{self, Form};

/// A module of kernels as LLVM's text. This needs no libLLVM.
pub fn to_text(binary: &Binary<'_>) -> Result<String> {
    to::translate(binary, Form::Text)
}

/// A module of kernels as the bitcode of the libLLVM that is found.
pub fn to_bitcode(binary: &Binary<'_>) -> Result<Vec<u8>> {
    convert::rewrite(
        to::translate(binary, Form::Bitcode)?.into_bytes(),
        Form::Bitcode,
    )
    .map_err(|mut error| {
        // The places are in a text that the user has not seen.
        error.locations.clear();
        error
    })
}

/// LLVM's text or bitcode as a module that is valid in `env`, at the least version of SPIR-V that can hold it.
pub fn from_llvm(input: &[u8], env: TargetEnv) -> Result<Vec<u32>> {
    let printed = convert::rewrite(input.to_vec(), Form::Text)?;
    let text = String::from_utf8(printed)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into());
    syntax::read(&text)
        .and_then(|module| from::translate(&module, env))
        .map_err(|mut error| {
            if let Some(location) = error.locations.first_mut().filter(|_| !is_bitcode(input)) {
                find_line(&String::from_utf8_lossy(input), location);
            }
            error
        })
}

/// Finds an instruction, as LLVM printed it, in the text that LLVM was given. The label names its function.
fn find_line(text: &str, location: &mut Location) {
    let Some(printed) = location.instruction.as_deref() else {
        return;
    };
    let function = location
        .label
        .as_deref()
        .and_then(|label| label.split('`').nth(1))
        .map(|name| format!("{name}("));
    let lines = || {
        text.split_inclusive('\n').scan(0, |at, line| {
            Some((std::mem::replace(at, *at + line.len()), line))
        })
    };
    let is_header = |line: &str| {
        line.trim_start().starts_with("de") && function.as_ref().is_some_and(|it| line.contains(it))
    };
    let start = lines().position(|line| is_header(line.1)).unwrap_or(0);
    // Attributes and metadata may have been renumbered, so only the result's name or else the first words must match.
    let words = || printed.split([' ', ',']).filter(|word| !word.is_empty());
    let count = if printed.contains(" = ") {
        2
    } else {
        words().take_while(|it| !it.starts_with(['#', '!'])).count()
    };
    let is_like = |line: &str, count| {
        line.split([' ', ',', '\t', '\r', '\n'])
            .filter(|word| !word.is_empty())
            .take(count)
            .eq(words().take(count))
    };
    let mut body = lines()
        .skip(start)
        .take_while(|line| function.is_none() || !line.1.starts_with('}'));
    let found = body
        .find(|line| is_like(line.1, count) || (printed.starts_with("de") && is_header(line.1)));
    if let Some((at, line)) = found {
        let span = at + line.len() - line.trim_start().len()..at + line.trim_end().len();
        let label = location.label.take();
        *location = Location::span(text.as_bytes(), span);
        location.label = label;
    }
}
