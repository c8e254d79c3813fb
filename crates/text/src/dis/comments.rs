//! What the disassembler adds for the reader: section titles, and comments at the ends of lines.

use spirula_binary::{Decoder, Id, IdMap, Inst};
use spirula_spec::{Class, Op};

use super::DisassembleOptions;
use super::line::{Line, color};

/// A run of comments starts at the first column and moves right in steps to clear long lines, but
/// not beyond the last.
const FIRST_COLUMN: usize = 52;
const LAST_COLUMN: usize = 256;
const COLUMN_STEP: usize = 4;

#[derive(Default)]
pub(super) struct Comments {
    /// The section titles that have been written. Each stands once.
    titles: Vec<&'static str>,
    /// The decorations of each id, each after a comma.
    decorations: IdMap<Vec<u8>>,
    /// Where the comment of the line before stood; 0 if it had none.
    column: usize,
}

impl Comments {
    /// Writes the title of the section that `inst` opens, if it does.
    pub fn title(&mut self, line: &mut Line<'_>, inst: Inst<'_>, options: &DisassembleOptions) {
        let title = match (inst.op(), inst.op().class()) {
            (Op::Function, _) => "Function ",
            (_, Some(Class::Debug)) => "Debug Information",
            (op, Some(Class::Annotation)) if op != Op::DecorationGroup => "Annotations",
            (op, _) if op.is_type() => "Types, variables and constants",
            _ => return,
        };
        let function = inst.result().filter(|_| inst.op() == Op::Function);
        if function.is_none() {
            if self.titles.contains(&title) {
                return;
            }
            self.titles.push(title);
        } else if options.nested_indent {
            line.text("\n");
        }
        line.text("\n");
        line.spaces(options.margin());
        line.text("; ");
        line.text(title);
        if let Some(function) = function {
            line.names.write(line.out, function.get());
        }
        line.text("\n");
    }

    /// Ends the line of `inst`, which began at byte `start` of the output, with its comment.
    pub fn append(
        &mut self,
        line: &mut Line<'_>,
        start: usize,
        inst: Inst<'_>,
        decoder: &Decoder,
        options: &DisassembleOptions,
    ) {
        // Each item of the comment is written after a comma, and the first comma is dropped.
        let mut items = Vec::new();
        let mut comment = Line {
            out: &mut items,
            ..*line
        };
        if options.offsets {
            comment.text(", ");
            comment.paint(color::OFFSET);
            comment.text(&format!("{:#010x}", u64::from(inst.at()) * 4));
            comment.paint(color::RESET);
        }
        if options.comments {
            self.describe(&mut comment, inst, decoder);
        }
        match items.strip_prefix(b",") {
            Some(text) => self.write_aligned(line, start, text),
            None => self.column = 0,
        }
    }

    /// Adds a name's id or a definition's decorations to `comment`. A decoration is kept until its
    /// target is defined.
    fn describe(&mut self, comment: &mut Line<'_>, inst: Inst<'_>, decoder: &Decoder) {
        let target = inst.words().get(1).copied().and_then(Id::new);
        match (inst.op(), target) {
            (Op::Name, Some(target)) => comment.text(&format!(", id {target}")),
            (Op::Decorate, Some(target)) => {
                let out = self.decorations.get_or_insert_with(target, Vec::new);
                let mut list = Line { out, ..*comment };
                list.text(",");
                list.operands(inst, decoder, &decoder.operands()[1..]);
            }
            _ => {
                if let Some(decorations) = inst.result().and_then(|id| self.decorations.remove(id))
                {
                    comment.out.extend(decorations);
                }
            }
        }
    }

    /// Writes a comment under that of the line before, or further right if this line is too long.
    fn write_aligned(&mut self, line: &mut Line<'_>, start: usize, text: &[u8]) {
        let width = visible_width(&line.out[start..]);
        let leftmost = self.column.max(FIRST_COLUMN).max(width + 2);
        let column = leftmost.next_multiple_of(COLUMN_STEP);
        self.column = column.min(LAST_COLUMN);
        line.spaces(column - width);
        line.text(";");
        // A string in a decoration may hold a line break, which would end the comment.
        line.out.extend(text.iter().map(|&byte| match byte {
            b'\n' | b'\r' => b' ',
            _ => byte,
        }));
    }
}

/// How many bytes of `text` lie outside its escape sequences, each of which ends in `m`.
fn visible_width(text: &[u8]) -> usize {
    const ESCAPE: u8 = 0x1b;
    let mut is_in_sequence = false;
    let mut width = 0;
    for &byte in text {
        match byte {
            ESCAPE => is_in_sequence = true,
            b'm' if is_in_sequence => is_in_sequence = false,
            _ if is_in_sequence => {}
            _ => width += 1,
        }
    }
    width
}
