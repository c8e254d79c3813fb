//! What the disassembler adds for the reader: section titles, and comments at the ends of lines.

use spirula_binary::{Decoder, Id, IdMap, Inst};
use spirula_spec::{Class, Op};

use super::DisassembleOptions;
use super::line::{Line, color};

/// A run of comments starts at the first column and moves right in steps to clear long lines, but not beyond the last.
const FIRST_COLUMN: usize = 52;
const LAST_COLUMN: usize = 256;
const COLUMN_STEP: usize = 4;

#[derive(Default)]
pub(super) struct Comments {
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
        }
        line.text(if function.is_some() && options.nested_indent {
            "\n\n"
        } else {
            "\n"
        });
        line.spaces(options.margin());
        line.text("; ");
        line.text(title);
        function
            .into_iter()
            .for_each(|id| line.names.write(line.out, id.get()));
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
        let mut text = Vec::new();
        let mut comment = Line {
            out: &mut text,
            ..*line
        };
        if options.offsets {
            comment.text(", ");
            comment.paint(color::OFFSET);
            comment.text(&format!("{:#010x}", u64::from(inst.at()) * 4));
            comment.paint(color::RESET);
        }
        if options.comments {
            match (inst.op(), inst.words().get(1).copied().and_then(Id::new)) {
                (Op::Name, Some(target)) => comment.text(&format!(", id {target}")),
                (Op::Decorate, Some(target)) => {
                    let mut list = Line {
                        out: self.decorations.get_or_insert_with(target, Vec::new),
                        ..*line
                    };
                    list.text(",");
                    list.operands(inst, decoder, &decoder.operands()[1..]);
                }
                _ => text.extend(
                    inst.result()
                        .and_then(|id| self.decorations.remove(id))
                        .unwrap_or_default(),
                ),
            }
        }
        let Some(text) = text.strip_prefix(b",") else {
            return self.column = 0;
        };
        let width = width(&line.out[start..]);
        let column = self
            .column
            .max(FIRST_COLUMN)
            .max(width + 2)
            .next_multiple_of(COLUMN_STEP);
        self.column = column.min(LAST_COLUMN);
        line.spaces(column - width);
        line.text(";");
        // A string in a decoration may hold a line break, which would end the comment.
        line.out.extend(text.iter().map(|&byte| {
            if matches!(byte, b'\n' | b'\r') {
                b' '
            } else {
                byte
            }
        }));
    }
}

/// The bytes of `text` outside its escape sequences.
fn width(text: &[u8]) -> usize {
    let mut runs = text.split(|&byte| byte == 0x1b);
    let first = runs.next().map_or(0, <[u8]>::len);
    first
        + runs
            .map(|run| run.iter().skip_while(|&&byte| byte != b'm').skip(1).count())
            .sum::<usize>()
}
