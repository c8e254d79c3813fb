//! `spirula dis`, with the flags and defaults of `spirv-dis`.

use std::path::{Path, PathBuf};

use anstream::{AutoStream, ColorChoice};
use spirula_binary::{Binary, HEADER_WORDS, Result};
use spirula_spec::{MAGIC, Version};
use spirula_text::{DisassembleOptions, disassemble_to};

use crate::input::Input;
use crate::locate::{Locator, in_file};
use crate::output::{self, Output};
use crate::report::Reporter;

#[derive(Debug, Default, clap::Args)]
pub struct Args {
    /// The module, as a binary or a hex dump; `-` is standard input
    #[arg(default_value = "-")]
    file: PathBuf,

    /// Where to write the text; `-` is standard output
    #[arg(short, default_value = "-", value_name = "FILE")]
    output: PathBuf,

    /// Use colours on standard output, even if it is no terminal
    #[arg(long, overrides_with = "no_color")]
    color: bool,

    /// Use no colours
    #[arg(long)]
    no_color: bool,

    /// Start every instruction in the first column
    #[arg(long)]
    no_indent: bool,

    /// Leave out the comments that show the header
    #[arg(long)]
    no_header: bool,

    /// Show ids as numbers, never as names
    #[arg(long)]
    raw_id: bool,

    /// Indent blocks by their depth in structured control flow
    #[arg(long)]
    nested_indent: bool,

    /// Show blocks in the order of structured control flow
    #[arg(long)]
    reorder_blocks: bool,

    /// End each line with the instruction's offset in bytes
    #[arg(long)]
    offsets: bool,

    /// Add titles to sections, and to each definition its decorations
    #[arg(long)]
    comment: bool,

    /// Count an unknown opcode, extended instruction or enumerant as no error; it is shown as OpUnknown
    #[arg(long)]
    handle_unknown_opcodes: bool,
}

impl Args {
    pub fn plain(file: PathBuf, output: PathBuf) -> Self {
        Self {
            file,
            output,
            ..Self::default()
        }
    }
}

pub fn run(args: Args, _: &mut Reporter) -> Result<()> {
    let input = Input::read(&args.file)?;
    let bytes = input.binary()?;
    let to_stdout = args.output == Path::new("-");
    let wants_color = || args.color || AutoStream::choice(&std::io::stdout()) != ColorChoice::Never;

    let mut options = DisassembleOptions::default();
    options.color = to_stdout && !args.no_color && wants_color();
    options.indent = !args.no_indent;
    options.header = !args.no_header;
    options.friendly_names = !args.raw_id;
    options.nested_indent = args.nested_indent;
    options.reorder_blocks = args.reorder_blocks;
    options.offsets = args.offsets;
    options.comments = args.comment;
    options.allow_unknown = args.handle_unknown_opcodes;

    let (binary, file_fault) = match Binary::from_bytes(&bytes) {
        Ok(binary) => (binary, None),
        Err(fault) => {
            let fault = in_file(fault, &input.name);
            let Some((binary, has_header)) = salvage(&bytes) else {
                return Err(fault);
            };
            options.header &= has_header;
            (binary, Some(fault))
        }
    };
    let mut output = Output::derived(&args.output, &args.file)?;
    let outcome = disassemble_to(&binary, &options, &mut output)
        .map_err(|error| output::failure(&args.output, error))?;
    let outcome = outcome.map_err(|fault| Locator::new(&input.name, &binary).complete(fault));
    match file_fault.map_or(outcome, Err) {
        Ok(()) => output.finish(),
        Err(fault) if output.is_staged() => {
            Err(fault.help("no file was written; without `-o`, all that can be read is shown"))
        }
        Err(fault) => Err(fault),
    }
}

/// The instructions of a module that ends inside a word or has an unknown version, and whether its header is its own.
fn salvage(bytes: &[u8]) -> Option<(Binary<'static>, bool)> {
    let read = if bytes.starts_with(&MAGIC.to_le_bytes()) {
        u32::from_le_bytes
    } else {
        u32::from_be_bytes
    };
    let mut words = Vec::from_iter(bytes.as_chunks().0.iter().copied().map(read));
    if let Ok(binary) = Binary::from_words(words.clone()) {
        return Some((binary, true));
    }
    words.get_mut(..HEADER_WORDS)?[1] = Version::LATEST.word();
    Some((Binary::from_words(words).ok()?, false))
}
