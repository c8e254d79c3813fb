//! The figures as a Markdown table and as a chart. Both compare each contestant with the first.

use std::fmt::Write;

use crate::measure::{Contestant, Figures};

/// A kernel's name, and each contestant's figures for it.
pub type Row = (String, Vec<Figures>);

/// The geometric mean of the first contestant's time over another's.
fn speed_up(rows: &[Row], contestant: usize, time: fn(&Figures) -> f64) -> f64 {
    (rows
        .iter()
        .map(|(_, all)| (time(&all[0]) / time(&all[contestant])).ln())
        .sum::<f64>()
        / rows.len() as f64)
        .exp()
}

fn line(label: &str, cells: impl Iterator<Item = String>) -> String {
    cells.fold(format!("| {label:30} |"), |line, cell| {
        format!("{line} {cell:>11} |")
    }) + "\n"
}

pub fn heading(contestants: &[Contestant]) -> String {
    line(
        "Milliseconds",
        contestants.iter().map(|it| it.name().into()),
    ) + &line("---", contestants.iter().map(|_| "---:".into()))
}

pub fn row((name, all): &Row, time: fn(&Figures) -> f64) -> String {
    line(
        name,
        all.iter()
            .map(|it| format!("{:.*}", if time(it) < 10.0 { 2 } else { 1 }, time(it))),
    )
}

pub fn summary(rows: &[Row], time: fn(&Figures) -> f64) -> String {
    let columns = || 0..rows.first().map_or(0, |row| row.1.len());
    let worst = |n: usize| {
        rows.iter()
            .map(|(_, all)| time(&all[0]) / time(&all[n]))
            .fold(f64::INFINITY, f64::min)
    };
    let memory = |n: usize| {
        rows.iter()
            .map(|(_, all)| all[n].extra_mb)
            .fold(f64::NAN, f64::max)
    };
    line(
        "**Speed, geometric mean**",
        columns().map(|n| format!("**{:.2}x**", speed_up(rows, n, time))),
    ) + &line(
        "Speed, worst kernel",
        columns().map(|n| format!("{:.2}x", worst(n))),
    ) + &line(
        "Speed to the first result",
        columns().map(|n| format!("{:.2}x", speed_up(rows, n, |it| it.first_ms))),
    ) + &line(
        "Peak memory beyond the buffers",
        columns().map(|n| format!("{:.0} MB", memory(n))),
    )
}

/// A dot for each contestant's speed on each kernel, on a logarithmic axis.
pub fn chart(
    contestants: &[Contestant],
    rows: &[Row],
    time: fn(&Figures) -> f64,
) -> Result<String, std::fmt::Error> {
    const COLOURS: [&str; 8] = [
        "#777777", "#cc79a7", "#e69f00", "#0072b2", "#009e73", "#d55e00", "#56b4e9", "#000000",
    ];
    const DOUBLINGS: std::ops::RangeInclusive<i32> = -6..=6;
    let text = |words: &str| words.replace('&', "&amp;").replace('<', "&lt;");
    let x = |ratio: f64| {
        110.0
            + 54.0
                * (ratio
                    .log2()
                    .clamp((*DOUBLINGS.start()).into(), (*DOUBLINGS.end()).into())
                    - f64::from(*DOUBLINGS.start()))
    };
    let y = |row: usize| 50 + 20 * row;
    let mut svg = String::new();
    let bottom = y(rows.len());
    writeln!(
        svg,
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="790" height="{}" font-family="sans-serif" font-size="12">"#,
        bottom + 40
    )?;
    writeln!(svg, r#"<rect width="100%" height="100%" fill="white"/>"#)?;
    for doublings in DOUBLINGS {
        let at = x(f64::from(doublings).exp2());
        let label = format!(
            "{}{}",
            if doublings < 0 { "1/" } else { "" },
            1 << doublings.abs()
        );
        writeln!(
            svg,
            r##"<path d="M{at} 38V{}" stroke="#ddd"/><text x="{at}" y="{}" text-anchor="middle">{label}</text>"##,
            bottom - 8,
            bottom + 8
        )?;
    }
    writeln!(
        svg,
        r#"<text x="{}" y="{}" text-anchor="middle">Times the speed of {}</text>"#,
        x(1.0),
        bottom + 28,
        text(contestants[0].name())
    )?;
    for (row, (name, _)) in rows.iter().enumerate() {
        writeln!(
            svg,
            r#"<text x="96" y="{}" text-anchor="end">{}</text>"#,
            y(row) + 4,
            text(name)
        )?;
    }
    for ((n, contestant), colour) in contestants.iter().enumerate().zip(COLOURS.iter().cycle()) {
        let at = 20 + 96 * n;
        write!(
            svg,
            r#"<g fill="{colour}"><circle cx="{at}" cy="16" r="4"/><text x="{}" y="20">{}</text>"#,
            at + 8,
            text(contestant.name())
        )?;
        for (row, (_, all)) in rows.iter().enumerate() {
            write!(
                svg,
                r#"<circle cx="{:.1}" cy="{}" r="4"/>"#,
                x(time(&all[0]) / time(&all[n])),
                y(row)
            )?;
        }
        writeln!(svg, "</g>")?;
    }
    Ok(svg + "</svg>\n")
}
