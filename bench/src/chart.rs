//! The figures as an SVG chart: a dot for each contestant's speed on each kernel, on a logarithmic
//! axis, with the first contestant at 1.

use std::fmt::{self, Write};

use crate::measure::Contestant;
use crate::report::{Row, Time};

const COLOURS: [&str; 8] = [
    "#777777", "#cc79a7", "#e69f00", "#0072b2", "#009e73", "#d55e00", "#56b4e9", "#000000",
];

/// The axis runs this many doublings to either side of 1.
const DOUBLINGS: i32 = 6;

// The chart's geometry, in pixels.
const WIDTH: usize = 790;
const AXIS_LEFT: f64 = 110.0;
const DOUBLING_WIDTH: f64 = 54.0;
const FIRST_ROW: usize = 50;
const ROW_HEIGHT: usize = 20;
const LEGEND_SPACING: usize = 96;

pub fn draw(contestants: &[Contestant], rows: &[Row], time: Time) -> Result<String, fmt::Error> {
    let mut svg = String::new();
    let bottom = y_of_row(rows.len());
    let height = bottom + 40;
    writeln!(
        svg,
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" font-family="sans-serif" font-size="12">"#
    )?;
    writeln!(svg, r#"<rect width="100%" height="100%" fill="white"/>"#)?;
    draw_axis(&mut svg, bottom, contestants[0].name())?;
    for (index, row) in rows.iter().enumerate() {
        let y = y_of_row(index) + 4;
        let name = escaped(&row.name);
        writeln!(
            svg,
            r#"<text x="96" y="{y}" text-anchor="end">{name}</text>"#
        )?;
    }
    for (index, contestant) in contestants.iter().enumerate() {
        let speeds = rows.iter().map(|row| row.speed(index, time));
        draw_series(&mut svg, index, contestant.name(), speeds)?;
    }
    Ok(svg + "</svg>\n")
}

/// A rule and a label at each doubling, and the axis's title.
fn draw_axis(svg: &mut String, bottom: usize, baseline: &str) -> fmt::Result {
    let rule_end = bottom - 8;
    let label_y = bottom + 8;
    for doublings in -DOUBLINGS..=DOUBLINGS {
        let x = x_of_speed(f64::from(doublings).exp2());
        let fraction = if doublings < 0 { "1/" } else { "" };
        let factor = 1 << doublings.abs();
        write!(svg, r##"<path d="M{x} 38V{rule_end}" stroke="#ddd"/>"##)?;
        writeln!(
            svg,
            r#"<text x="{x}" y="{label_y}" text-anchor="middle">{fraction}{factor}</text>"#
        )?;
    }
    let x = x_of_speed(1.0);
    let y = bottom + 28;
    let baseline = escaped(baseline);
    writeln!(
        svg,
        r#"<text x="{x}" y="{y}" text-anchor="middle">Times the speed of {baseline}</text>"#
    )
}

/// One contestant's entry in the legend, and its dots.
fn draw_series(
    svg: &mut String,
    contestant: usize,
    name: &str,
    speeds: impl Iterator<Item = f64>,
) -> fmt::Result {
    let colour = COLOURS[contestant % COLOURS.len()];
    let dot_x = 20 + LEGEND_SPACING * contestant;
    let name_x = dot_x + 8;
    write!(
        svg,
        r#"<g fill="{colour}"><circle cx="{dot_x}" cy="16" r="4"/>"#
    )?;
    write!(svg, r#"<text x="{name_x}" y="20">{}</text>"#, escaped(name))?;
    for (row, speed) in speeds.enumerate() {
        let x = x_of_speed(speed);
        let y = y_of_row(row);
        write!(svg, r#"<circle cx="{x:.1}" cy="{y}" r="4"/>"#)?;
    }
    writeln!(svg, "</g>")
}

fn x_of_speed(speed: f64) -> f64 {
    let reach = f64::from(DOUBLINGS);
    let doublings = speed.log2().clamp(-reach, reach);
    AXIS_LEFT + DOUBLING_WIDTH * (doublings + reach)
}

fn y_of_row(row: usize) -> usize {
    FIRST_ROW + ROW_HEIGHT * row
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}
