//! The figures as a Markdown table, which compares each contestant with the first.

use crate::figures::Figures;
use crate::measure::Contestant;

/// Picks the milliseconds to show out of a contestant's figures.
pub type Time = fn(&Figures) -> f64;

/// One kernel or scene.
pub struct Row {
    pub name: String,
    /// One for each contestant.
    pub figures: Vec<Figures>,
}

impl Row {
    /// The first contestant's time over another's.
    pub fn speed(&self, contestant: usize, time: Time) -> f64 {
        time(&self.figures[0]) / time(&self.figures[contestant])
    }
}

pub fn geometric_mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    let sum_of_logarithms: f64 = values.map(f64::ln).sum();
    (sum_of_logarithms / count).exp()
}

pub fn heading(contestants: &[Contestant]) -> String {
    let names = contestants
        .iter()
        .map(|contestant| contestant.name().into());
    let alignments = contestants.iter().map(|_| "---:".into());
    line("Milliseconds", names) + &line("---", alignments)
}

pub fn row(row: &Row, time: Time) -> String {
    let cells = row.figures.iter().map(|figures| {
        let milliseconds = time(figures);
        let decimals = if milliseconds < 10.0 { 2 } else { 1 };
        format!("{milliseconds:.decimals$}")
    });
    line(&row.name, cells)
}

/// The lines that end a table.
pub fn summary(rows: &[Row], time: Time) -> String {
    let contestants = rows.first().map_or(0, |row| row.figures.len());
    let speeds = |contestant, time: Time| rows.iter().map(move |row| row.speed(contestant, time));

    let mean = |contestant| format!("**{:.2}x**", geometric_mean(speeds(contestant, time)));
    let worst = |contestant| {
        let least = speeds(contestant, time).fold(f64::INFINITY, f64::min);
        format!("{least:.2}x")
    };
    let first_result = |contestant| {
        let mean = geometric_mean(speeds(contestant, |figures| figures.first_ms));
        format!("{mean:.2}x")
    };
    let memory = |contestant: usize| {
        let peaks = rows.iter().map(|row| row.figures[contestant].extra_mb);
        format!("{:.0} MB", peaks.fold(f64::NAN, f64::max))
    };
    [
        line("**Speed, geometric mean**", (0..contestants).map(mean)),
        line("Speed, worst kernel", (0..contestants).map(worst)),
        line(
            "Speed to the first result",
            (0..contestants).map(first_result),
        ),
        line(
            "Peak memory beyond the buffers",
            (0..contestants).map(memory),
        ),
    ]
    .concat()
}

fn line(label: &str, cells: impl Iterator<Item = String>) -> String {
    let cells: String = cells.map(|cell| format!(" {cell:>11} |")).collect();
    format!("| {label:30} |{cells}\n")
}
