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

#[derive(Debug, clap::Args)]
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

    /// Count an unknown opcode, extended instruction or enumerant as no error; it is shown as
    /// OpUnknown
    #[arg(long)]
    handle_unknown_opcodes: bool,
}

impl Args {
    fn options(&self) -> DisassembleOptions {
        let mut options = DisassembleOptions::default();
        options.color = self.uses_color();
        options.indent = !self.no_indent;
        options.header = !self.no_header;
        options.friendly_names = !self.raw_id;
        options.nested_indent = self.nested_indent;
        options.reorder_blocks = self.reorder_blocks;
        options.offsets = self.offsets;
        options.comments = self.comment;
        options.allow_unknown = self.handle_unknown_opcodes;
        options
    }

    /// A file never gets colours. Standard output gets them if it shows them or is told to.
    fn uses_color(&self) -> bool {
        if self.no_color || self.output != Path::new("-") {
            return false;
        }
        self.color || AutoStream::choice(&std::io::stdout()) != ColorChoice::Never
    }
}

pub fn run(args: Args, _: &mut Reporter) -> Result<()> {
    let input = Input::read(&args.file)?;
    let bytes = input.binary()?;
    let mut options = args.options();

    // A damaged file is shown as far as it can be read, and its error comes after that.
    let mut damage = None;
    let binary = match Binary::from_bytes(&bytes) {
        Ok(binary) => binary,
        Err(error) => {
            let error = in_file(error, &input.name);
            let Some(salvaged) = salvage(&bytes) else {
                return Err(error);
            };
            damage = Some(error);
            options.header &= salvaged.has_own_header;
            salvaged.binary
        }
    };

    let mut output = Output::create(&args.output)?;
    let decoded = disassemble_to(&binary, &options, &mut output)
        .map_err(|error| output::failure(&args.output, error))?;
    let decoded = decoded.map_err(|error| Locator::new(&input.name, &binary).complete(error));
    match damage.or(decoded.err()) {
        None => output.finish(),
        Some(error) if output.is_staged() => {
            Err(error.help("no file was written; without `-o`, all that can be read is shown"))
        }
        Some(error) => Err(error),
    }
}

/// What can be read of a module that ends inside a word or has an unknown version.
struct Salvaged {
    binary: Binary<'static>,
    /// False if the version in the header had to be replaced.
    has_own_header: bool,
}

fn salvage(bytes: &[u8]) -> Option<Salvaged> {
    const VERSION_WORD: usize = 1;

    let read_word = if bytes.starts_with(&MAGIC.to_le_bytes()) {
        u32::from_le_bytes
    } else {
        u32::from_be_bytes
    };
    let (whole_words, _partial_word) = bytes.as_chunks();
    let mut words: Vec<u32> = whole_words.iter().copied().map(read_word).collect();
    if let Ok(binary) = Binary::from_words(words.clone()) {
        return Some(Salvaged {
            binary,
            has_own_header: true,
        });
    }
    let header = words.get_mut(..HEADER_WORDS)?;
    header[VERSION_WORD] = Version::LATEST.word();
    Some(Salvaged {
        binary: Binary::from_words(words).ok()?,
        has_own_header: false,
    })
}
