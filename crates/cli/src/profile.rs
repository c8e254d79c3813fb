//! The table that `run --profile` prints: a row for each source line, or for each instruction that
//! has none.

use std::collections::BTreeMap;

use spirula_check::{Counts, Traffic};
use spirula_ir::Module;
use spirula_session::Profile;

use crate::locate::Locator;

const HEADINGS: [&str; 7] = [
    "line",
    "executions",
    "lanes active",
    "buffer read",
    "buffer written",
    "workgroup read",
    "workgroup written",
];

/// What a row stands for. Instructions come before lines.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    /// An instruction with no line, by the word at which it starts.
    Instruction(u32),
    Line(u32),
}

#[derive(Default)]
struct Row {
    /// Its instructions' counts, summed.
    sum: Counts,
    /// How often the one that ran most did.
    executions: u64,
    /// The source line or the instruction.
    text: String,
}

type Rows = BTreeMap<Place, Row>;

/// The table, with a heading for each file.
pub fn table(profile: Profile, module: &Module, locator: &mut Locator<'_>) -> String {
    let mut files = rows_by_file(profile, module, locator);
    // Among source lines, the few instructions that a compiler adds by itself are noise.
    let is_line = |place: &Place| matches!(place, Place::Line(_));
    if files.values().flat_map(Rows::keys).any(is_line) {
        for rows in files.values_mut() {
            rows.retain(|place, row| is_line(place) || row.moves_bytes());
        }
    }
    let tables: Vec<String> = files
        .iter()
        .filter(|(_, rows)| !rows.is_empty())
        .map(|(file, rows)| file_table(file, rows))
        .collect();
    tables.join("\n")
}

fn rows_by_file(
    profile: Profile,
    module: &Module,
    locator: &mut Locator<'_>,
) -> BTreeMap<String, Rows> {
    let mut files = BTreeMap::<String, Rows>::new();
    for (inst, counts) in profile {
        let word = module.inst(inst).at();
        let location = locator.locate(word);
        // naga puts what has no line at the very start of the file.
        let is_file_start = location.line == Some(1) && location.column == Some(1);
        let (place, text) = match location.line {
            Some(line) if !is_file_start => (Place::Line(line), location.source_line),
            _ => (Place::Instruction(word), location.instruction),
        };
        let rows = files.entry(location.file.unwrap_or_default()).or_default();
        let row = rows.entry(place).or_default();
        row.sum += counts;
        row.executions = row.executions.max(counts.executions);
        row.text = text.unwrap_or_default();
    }
    files
}

/// One file's rows in right-aligned columns, without the columns that are empty throughout.
fn file_table(file: &str, rows: &Rows) -> String {
    let body: Vec<_> = rows.iter().map(|(&place, row)| row.cells(place)).collect();
    let widths: [Option<usize>; HEADINGS.len()] = std::array::from_fn(|column| {
        let widest = body.iter().map(|cells| cells[column].len()).max()?;
        (widest > 0).then(|| widest.max(HEADINGS[column].len()))
    });
    let format_line = |cells: &[String], text: &str| {
        let mut line = String::new();
        for (cell, width) in cells.iter().zip(widths) {
            if let Some(width) = width {
                line += &format!("{cell:>width$}  ");
            }
        }
        line += &text.replace(char::is_control, " ");
        format!("{}\n", line.trim_end())
    };
    let mut table = format_line(&HEADINGS.map(String::from), file);
    for (cells, row) in body.iter().zip(rows.values()) {
        table += &format_line(cells, &row.text);
    }
    table
}

impl Row {
    fn moves_bytes(&self) -> bool {
        self.sum.buffers != Traffic::default() || self.sum.workgroup != Traffic::default()
    }

    /// What stands under each of the [`HEADINGS`].
    fn cells(&self, place: Place) -> [String; HEADINGS.len()] {
        let line = match place {
            Place::Line(line) => line.to_string(),
            Place::Instruction(_) => String::new(),
        };
        let bytes = |count: u64| match count {
            0 => String::new(),
            _ => format!("{count} B"),
        };
        let percent_active = 100.0 * self.sum.executions as f64 / self.sum.lanes.max(1) as f64;
        [
            line,
            self.executions.to_string(),
            format!("{percent_active:.0}%"),
            bytes(self.sum.buffers.read),
            bytes(self.sum.buffers.written),
            bytes(self.sum.workgroup.read),
            bytes(self.sum.workgroup.written),
        ]
    }
}
