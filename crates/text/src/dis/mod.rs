//! The disassembler. It writes as it reads, so the text is never whole in memory.
//!
//! A malformed instruction does not stop it: that one is shown as its words, in a form that
//! assembles back to them, and the first such fault is reported at the end.

mod blocks;
mod comments;
mod line;
mod names;
mod printer;

use std::io::{self, Write};

use spirula_binary::{Binary, Decoder, Diagnostic, HEADER_WORDS, Header, Id, Inst, Result};
use spirula_spec::{Op, generator_name};

use comments::Comments;
use line::Line;
use names::Names;
pub use printer::Printer;

/// How much text is gathered for each write.
const CHUNK_BYTES: usize = 1 << 16;

/// The choices of [`disassemble`]. The defaults are those of `spirv-dis`: a header, an indent and
/// friendly names.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DisassembleOptions {
    /// Start with the header, as comments.
    pub header: bool,
    /// Line the opcodes up in one column.
    pub indent: bool,
    /// Name ids after `OpName`, built-ins, types and constants.
    pub friendly_names: bool,
    /// Add a terminal's colours.
    pub color: bool,
    /// End each line with its instruction's offset in bytes.
    pub offsets: bool,
    /// Add titles to sections, and to each definition its decorations.
    pub comments: bool,
    /// Indent blocks by their depth in structured control flow.
    pub nested_indent: bool,
    /// Show blocks in the order of structured control flow.
    pub reorder_blocks: bool,
    /// Count an opcode, extended instruction or enumerant that the grammar lacks as no fault.
    pub allow_unknown: bool,
}

impl Default for DisassembleOptions {
    fn default() -> Self {
        Self {
            header: true,
            indent: true,
            friendly_names: true,
            color: false,
            offsets: false,
            comments: false,
            nested_indent: false,
            reorder_blocks: false,
            allow_unknown: false,
        }
    }
}

impl DisassembleOptions {
    /// The column of the opcodes.
    fn margin(&self) -> usize {
        if self.indent { 15 } else { 0 }
    }
}

/// A module as text, or its first malformed instruction as an error. In a string, bytes that are
/// not UTF-8 become U+FFFD; [`disassemble_to`] keeps them.
pub fn disassemble(binary: &Binary<'_>, options: &DisassembleOptions) -> Result<String> {
    let mut text = Vec::new();
    disassemble_to(binary, options, &mut text).expect("a vector takes any write")?;
    Ok(String::from_utf8(text)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}

/// Writes all of a module as text, malformed or not. The outer error is the writer's, and the inner
/// one the module's first fault.
pub fn disassemble_to(
    binary: &Binary<'_>,
    options: &DisassembleOptions,
    writer: &mut dyn Write,
) -> io::Result<Result<()>> {
    let mut listing = Listing {
        options,
        writer,
        out: Vec::with_capacity(CHUNK_BYTES + CHUNK_BYTES / 4),
        names: if options.friendly_names {
            Names::friendly(binary)
        } else {
            Names::default()
        },
        decoder: Decoder::default(),
        comments: Comments::default(),
        fault: None,
    };
    if options.header {
        listing.header(binary.header())?;
    }
    listing.module(binary)?;
    listing.writer.write_all(&listing.out)?;
    Ok(listing.fault.map_or(Ok(()), Err))
}

struct Listing<'a> {
    options: &'a DisassembleOptions,
    writer: &'a mut dyn Write,
    /// The text that has not gone to the writer yet.
    out: Vec<u8>,
    names: Names,
    decoder: Decoder,
    comments: Comments,
    /// The error for the first malformed instruction.
    fault: Option<Diagnostic>,
}

impl Listing<'_> {
    fn header(&mut self, header: Header) -> io::Result<()> {
        let tool = (header.generator >> 16) as u16;
        let release = header.generator as u16;
        let tool = generator_name(tool).map_or_else(|| format!("Unknown({tool})"), str::to_owned);
        writeln!(
            self.out,
            "; SPIR-V\n; Version: {}\n; Generator: {tool}; {release}",
            header.version()
        )?;
        writeln!(
            self.out,
            "; Bound: {}\n; Schema: {}",
            header.bound, header.schema
        )
    }

    fn module(&mut self, binary: &Binary<'_>) -> io::Result<()> {
        let by_blocks = self.options.nested_indent || self.options.reorder_blocks;
        // A function's blocks are gathered here, if they are to be indented or reordered.
        let mut body = Vec::new();
        let mut end = HEADER_WORDS;
        for inst in binary.instructions() {
            let inst = match inst {
                Ok(inst) => inst,
                Err(fault) => {
                    self.body(&std::mem::take(&mut body))?;
                    return self.remainder(&binary.words()[end..], fault);
                }
            };
            end += inst.words().len();
            if by_blocks && (inst.op() == Op::Label || !body.is_empty()) {
                if inst.op() != Op::FunctionEnd {
                    body.push(inst);
                    continue;
                }
                self.body(&std::mem::take(&mut body))?;
            }
            self.instruction(inst, 0)?;
        }
        self.body(&body)
    }

    /// Writes the blocks of one function.
    fn body(&mut self, body: &[Inst<'_>]) -> io::Result<()> {
        if body.is_empty() {
            return Ok(());
        }
        let mut blocks = blocks::split(body, &mut self.decoder);
        if self.options.reorder_blocks {
            blocks::reorder(&mut blocks);
        }
        let spaces_per_step = if self.options.nested_indent { 2 } else { 0 };
        for block in blocks {
            if self.options.nested_indent {
                self.out.push(b'\n');
            }
            let label_depth = block.depth.unwrap_or(0);
            for &inst in &body[block.range] {
                let depth = label_depth + usize::from(inst.op() != Op::Label);
                self.instruction(inst, spaces_per_step * depth)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn instruction(&mut self, inst: Inst<'_>, nesting: usize) -> io::Result<()> {
        let options = self.options;
        if let Err(fault) = self.decoder.decode(inst) {
            self.malformed(inst, nesting, fault);
        } else {
            let mut line = Line {
                out: &mut self.out,
                names: &self.names,
                colored: options.color,
            };
            if options.comments {
                self.comments.title(&mut line, inst, options);
            }
            let start = line.out.len();
            line.instruction(inst, &self.decoder, options.margin(), nesting);
            if options.comments || options.offsets {
                self.comments
                    .append(&mut line, start, inst, &self.decoder, options);
            }
        }
        self.end_line()
    }

    #[inline]
    fn end_line(&mut self) -> io::Result<()> {
        self.out.push(b'\n');
        if self.out.len() >= CHUNK_BYTES {
            self.writer.write_all(&self.out)?;
            self.out.clear();
        }
        Ok(())
    }

    #[cold]
    fn malformed(&mut self, inst: Inst<'_>, nesting: usize, fault: Diagnostic) {
        let is_allowed = self.options.allow_unknown && self.is_unknown(inst);
        let mut line = Line::plain(&mut self.out, &self.names);
        line.spaces(self.options.margin() + nesting);
        line.unknown(inst);
        if is_allowed {
            line.text("  ; note: ID bound may be incorrect after reassembly");
        } else {
            line.text("  ; error: ");
            line.text(&fault.message);
            self.fault.get_or_insert(fault);
        }
    }

    /// Whether the decoder refused `inst` for a number that a later grammar may know: an opcode, an
    /// extended instruction or an enumerant.
    fn is_unknown(&self, inst: Inst<'_>) -> bool {
        if inst.info().is_none() {
            return true;
        }
        if inst.op().is_ext_inst()
            && let [set, opcode, ..] = *inst.arguments()
            && let Some(set) = Id::new(set).and_then(|id| self.decoder.ext_set(id))
            && set.instruction(opcode).is_none()
        {
            return true;
        }
        // The decoder's list ends with the operand that it refused.
        self.decoder.operands().iter().any(|operand| {
            let mut enumerants = operand.kind.enumerants_in(operand.word(inst));
            enumerants.any(|enumerant| enumerant.is_err())
        })
    }

    /// Writes the words that follow the last instruction whose length is possible.
    #[cold]
    fn remainder(&mut self, words: &[u32], fault: Diagnostic) -> io::Result<()> {
        writeln!(self.out, "; error: {}", fault.message)?;
        self.fault.get_or_insert(fault);
        for row in words.chunks(8) {
            let mut line = Line::plain(&mut self.out, &self.names);
            line.spaces(self.options.margin());
            line.raw_words(row);
            self.end_line()?;
        }
        Ok(())
    }
}
