//! The lines and columns that debug information names lie inside its source's text.

use std::io::BufRead;

use spirula_ir::ExtInst;
use spirula_spec::ShaderDebugInfoOp as Debug;

use super::prelude::*;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Position {
    line: u32,
    column: u32,
}

/// For each `DebugSource` that has its text, the last column of each line. That is the one after
/// the line's last character.
pub(super) struct Sources(IdMap<Vec<u32>>);

impl Sources {
    pub fn new(context: &Context<'_>) -> Self {
        let mut sources = IdMap::<Vec<u32>>::default();
        let mut current = None;
        for inst in context
            .section(Section::Globals)
            .map(|inst| context.inst(inst))
        {
            let Some(ext) = context.ext_inst(inst).filter(|ext| ext.set.is_debug_info()) else {
                continue;
            };
            match Debug(ext.opcode) {
                Debug::DebugSource => current = inst.result(),
                Debug::DebugSourceContinued => {}
                _ => continue,
            }
            let string = ext
                .id("Text")
                .and_then(|id| context.def_view::<view::String<'_>>(id));
            if let Some(source) = current
                && let Some(text) = string.map(|string| string.string.to_bytes())
                && !text.is_empty()
            {
                append_lines(sources.get_or_insert_with(source, Vec::new), &text);
            }
        }
        Self(sources)
    }

    /// The place that an instruction names is in its source's text.
    pub fn check(&self, cx: &Cx<'_>, ext: ExtInst<'_>) -> Result<()> {
        if Debug(ext.opcode) == Debug::DebugLine {
            return self.check_range(cx, ext);
        }
        match ext.number("Line").zip(ext.number("Column")) {
            Some((line, column)) => {
                self.check_position(cx, ext.id("Source"), Position { line, column })
            }
            None => Ok(()),
        }
    }

    /// A `DebugLine`. It is by far the commonest, so its operands are not looked up by name.
    fn check_range(&self, cx: &Cx<'_>, ext: ExtInst<'_>) -> Result<()> {
        // A later version of the set may add operands.
        let &[source, first_line, last_line, first_column, last_column, ..] = ext.operands else {
            return Ok(());
        };
        let number = |word| {
            Id::new(word)
                .and_then(|id| cx.constant_bits(id))
                .unwrap_or(0) as u32
        };
        let start = Position {
            line: number(first_line),
            column: number(first_column),
        };
        let end = Position {
            line: number(last_line),
            column: number(last_column),
        };
        ensure!(
            start.line != 0,
            "debug-position",
            "lines are counted from 1"
        );
        ensure!(
            start <= end,
            "debug-position",
            "the range {}:{} to {}:{} ends before it starts",
            start.line,
            start.column,
            end.line,
            end.column
        );
        self.check_position(cx, Id::new(source), start)?;
        self.check_position(cx, Id::new(source), end)
    }

    /// Line 0 stands for no place.
    fn check_position(&self, cx: &Cx<'_>, source: Option<Id>, position: Position) -> Result<()> {
        let Position { line, column } = position;
        let Some(lines) = source
            .and_then(|source| self.0.get(source))
            .filter(|_| line != 0)
        else {
            return Ok(());
        };
        let Some(&last_column) = lines.get(line as usize - 1) else {
            bail!(
                "debug-position",
                "{} names line {line}, but its source ends at line {}",
                cx.op_name(),
                lines.len()
            )
        };
        ensure!(
            column <= last_column,
            "debug-position",
            "{} names column {column}, but line {line} ends at {last_column}",
            cx.op_name()
        );
        Ok(())
    }
}

/// Adds the last column of each line in `text`, whose first line continues the last one so far.
fn append_lines(lines: &mut Vec<u32>, text: &[u8]) {
    let mut last_column = lines.pop().unwrap_or(1);
    let mut rest = text;
    while let Ok(length @ 1..) = rest.skip_until(b'\n') {
        last_column += length as u32;
        if text[text.len() - rest.len() - 1] == b'\n' {
            lines.push(last_column - 1);
            last_column = 1;
        }
    }
    lines.push(last_column);
}
