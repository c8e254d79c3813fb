//! Translates between SPIR-V's kernels and LLVM IR.
//!
//! Both directions work on LLVM's text, and libLLVM only converts to and from it. The C interface
//! differs between versions and shows little of debug information, whereas the text changes slowly
//! and every version reads its old forms.
//!
//! `to` prints a module as LLVM IR. `syntax` parses LLVM IR, and `from` turns that into SPIR-V.
//! `types`, `tables` and `builtin` hold what the two directions share. `repair` corrects the
//! invalid modules that llvm-spirv writes.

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
pub use self::repair::{repair_words, validated};
pub use spirula_llvm::convert::is_bitcode;
use spirula_llvm::convert::{self, Form};

/// A module of kernels as LLVM's text. This needs no libLLVM.
pub fn to_text(binary: &Binary<'_>) -> Result<String> {
    to::translate(binary, Form::Text)
}

/// A module of kernels as the bitcode of the libLLVM that is found.
pub fn to_bitcode(binary: &Binary<'_>) -> Result<Vec<u8>> {
    let text = to::translate(binary, Form::Bitcode)?;
    convert::rewrite(text.into_bytes(), Form::Bitcode).map_err(|mut error| {
        // The locations are in a text that the user has not seen.
        error.locations.clear();
        error
    })
}

/// LLVM's text or bitcode as a module that is valid in `env`, at the least version of SPIR-V that
/// can hold it.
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

/// Points `location` at its instruction in `text`, the file that the user wrote.
///
/// The location comes with the instruction as LLVM printed it, and with a label that names its
/// function. It is left alone if no line of that function resembles the instruction.
fn find_line(text: &str, location: &mut Location) {
    let Some(printed) = location.instruction.as_deref() else {
        return;
    };
    let function = location
        .label
        .as_deref()
        .and_then(|label| label.split('`').nth(1))
        .map(|name| format!("{name}("));
    // Both `define` and `declare` start a function's header.
    let is_header = |line: &str| {
        line.trim_start().starts_with("de")
            && function.as_ref().is_some_and(|name| line.contains(name))
    };
    let key = identifying_words(printed);
    let is_match = |line: &str| {
        let words = line
            .split([' ', ',', '\t', '\r', '\n'])
            .filter(|word| !word.is_empty());
        words.take(key.len()).eq(key.iter().copied())
            || (printed.starts_with("de") && is_header(line))
    };

    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let header = lines.iter().position(|line| is_header(line)).unwrap_or(0);
    let found = (header..lines.len())
        .take_while(|&index| function.is_none() || !lines[index].starts_with('}'))
        .find(|&index| is_match(lines[index]));
    let Some(index) = found else {
        return;
    };

    let line = lines[index];
    let offset: usize = lines[..index].iter().map(|line| line.len()).sum();
    let indent = line.len() - line.trim_start().len();
    let label = location.label.take();
    *location = Location::span(
        text.as_bytes(),
        offset + indent..offset + line.trim_end().len(),
    );
    location.label = label;
}

/// The leading words by which an instruction is recognised: its result and `=`, or else all that
/// comes before its attribute groups and metadata, which LLVM may have renumbered.
fn identifying_words(printed: &str) -> Vec<&str> {
    let words = printed.split([' ', ',']).filter(|word| !word.is_empty());
    if printed.contains(" = ") {
        words.take(2).collect()
    } else {
        words
            .take_while(|word| !word.starts_with(['#', '!']))
            .collect()
    }
}
