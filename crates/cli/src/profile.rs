//! The table that `run --profile` prints: a row for each source line, or for each instruction that has none.

use std::collections::BTreeMap;

use spirula_check::Counts;
use spirula_ir::Module;

use crate::locate::Locator;
use crate::setup::Profile;

const HEADINGS: [&str; 7] = [
    "line",
    "executions",
    "lanes active",
    "buffer read",
    "buffer written",
    "workgroup read",
    "workgroup written",
];

#[derive(Default)]
struct Row {
    /// Its instructions' counts, summed.
    sum: Counts,
    /// How often the one that ran most did.
    executions: u64,
    text: String,
}

/// The table, with a heading for each file.
pub fn table(profile: Profile, module: &Module, locator: &mut Locator<'_>) -> String {
    let mut files = BTreeMap::<String, BTreeMap<(Option<u32>, u32), Row>>::new();
    for (inst, counts) in profile {
        let mut at = locator.locate(module.inst(inst).at());
        // naga puts what has no line at the very start of the file.
        if (at.line, at.column) == (Some(1), Some(1)) {
            (at.line, at.source_line) = (None, None);
        }
        let key = (
            at.line,
            if at.line.is_some() {
                0
            } else {
                module.inst(inst).at()
            },
        );
        let row = files
            .entry(at.file.unwrap_or_default())
            .or_default()
            .entry(key)
            .or_default();
        row.sum += counts;
        row.executions = row.executions.max(counts.executions);
        row.text = at
            .source_line
            .or(at.instruction.filter(|_| at.line.is_none()))
            .unwrap_or_default();
    }
    // Among source lines, the few instructions that a compiler adds by itself are noise.
    if files
        .values()
        .flat_map(BTreeMap::keys)
        .any(|key| key.0.is_some())
    {
        let moves_bytes =
            |row: &Row| row.sum.buffer_bytes != [0; 2] || row.sum.workgroup_bytes != [0; 2];
        files
            .values_mut()
            .for_each(|rows| rows.retain(|key, row| key.0.is_some() || moves_bytes(row)));
    }
    let tables = files
        .into_iter()
        .filter(|(_, rows)| !rows.is_empty())
        .map(|(file, rows)| {
            let headings = (HEADINGS.map(String::from), file);
            let rows = Vec::from_iter(
                [headings]
                    .into_iter()
                    .chain(rows.into_iter().map(|(key, row)| cells(key.0, row))),
            );
            let widths = [0, 1, 2, 3, 4, 5, 6]
                .map(|n| rows.iter().map(|row| row.0[n].len()).max().unwrap_or(0));
            let used = Vec::from_iter(
                (0..HEADINGS.len()).filter(|&n| rows[1..].iter().any(|row| !row.0[n].is_empty())),
            );
            let line = |(cells, text): &([String; 7], String)| {
                let cells = String::from_iter(
                    used.iter()
                        .map(|&n| format!("{:>1$}  ", cells[n], widths[n])),
                );
                format!(
                    "{}\n",
                    (cells + &text.replace(|c: char| c.is_control(), " ")).trim_end()
                )
            };
            String::from_iter(rows.iter().map(line))
        });
    Vec::from_iter(tables).join("\n")
}

fn cells(
    line: Option<u32>,
    Row {
        sum,
        executions,
        text,
    }: Row,
) -> ([String; 7], String) {
    let bytes = |count: u64| {
        if count == 0 {
            String::new()
        } else {
            format!("{count} B")
        }
    };
    let [a, b] = sum.buffer_bytes.map(bytes);
    let [c, d] = sum.workgroup_bytes.map(bytes);
    let share = format!(
        "{:.0}%",
        100.0 * sum.executions as f64 / sum.lanes.max(1) as f64
    );
    (
        [
            line.map(|line| line.to_string()).unwrap_or_default(),
            executions.to_string(),
            share,
            a,
            b,
            c,
            d,
        ],
        text,
    )
}
