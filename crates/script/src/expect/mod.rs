//! Judges expectations, and says which values differ.

mod distance;
mod pictures;

use std::fmt;

use spirula_binary::{Diagnostic, Result};
use spirula_data::{Scalar, ScalarKind, Value};
use spirula_image::{Color, Texel};

pub use self::pictures::Mismatch;
use crate::element::{self, Element, Field};
use crate::program::{BufferId, Comparison, Expectation, Region, Tolerance};
use crate::run::Buffer;

/// How many differences a failure lists.
const SHOWN: usize = 8;
/// Amber's tolerances, where a script gives none.
const FLOAT_TOLERANCE: Tolerance = Tolerance::Percent(0.000_001);
const TEXEL_TOLERANCE: Tolerance = Tolerance::Absolute(0.002);

/// Fails with what differs. `buffers` are all of the script's, which `buffer` may be compared with.
pub(crate) fn judge(
    buffer: &Buffer,
    element: &Element,
    expectation: &Expectation,
    buffers: &[Buffer],
) -> Result<()> {
    let pair = |other: BufferId| BufferPair::new(buffer, &buffers[other], element);
    match *expectation {
        Expectation::Values {
            offset,
            comparison,
            ref tolerances,
            ref expected,
        } => {
            let expected = element.fields_from(offset).zip(expected.iter().copied());
            judge_values(buffer, expected, comparison, tolerances)
        }
        Expectation::Color {
            region,
            ref tolerances,
            ref expected,
        } => judge_color(buffer, region, tolerances, expected),
        Expectation::SameAs(other) => pair(other)?.judge_same(),
        Expectation::MeanSquare { other, limit } => {
            let pair = pair(other)?;
            pair.judge_distance(
                "root mean square error",
                distance::root_mean_square(&pair),
                limit,
            )
        }
        Expectation::Histogram { other, limit } => {
            let pair = pair(other)?;
            pair.judge_distance("histograms' distance", distance::earth_movers(&pair), limit)
        }
    }
}

fn failure(message: String) -> Diagnostic {
    Diagnostic::error("failed-expectation", message)
}

/// Counts comparisons, and keeps the text of the first few that fail.
#[derive(Default)]
struct Tally {
    total: u64,
    wrong: u64,
    notes: Vec<String>,
}

impl Tally {
    fn add(&mut self, holds: bool, describe: impl FnOnce() -> String) {
        self.total += 1;
        if !holds {
            self.wrong += 1;
            if self.notes.len() < SHOWN {
                self.notes.push(describe());
            }
        }
    }

    /// Fails with "2 of 9 `unit`s in `buffer` differ from `wanted`", if any do.
    fn verdict(self, unit: &str, buffer: &Buffer, wanted: &str) -> Result<()> {
        let Self {
            total,
            wrong,
            mut notes,
        } = self;
        if wrong == 0 {
            return Ok(());
        }
        if wrong > SHOWN as u64 {
            notes.push(format!("and {} more", wrong - SHOWN as u64));
        }
        let plural = if total == 1 { "" } else { "s" };
        let verb = if wrong == 1 { "differs" } else { "differ" };
        let error = failure(format!(
            "{wrong} of {total} {unit}{plural} in `{}` {verb} from {wanted}",
            buffer.name
        ));
        Err(notes.into_iter().fold(error, Diagnostic::note))
    }
}

impl Tolerance {
    /// One tolerance serves every component. Of several, each serves one.
    fn for_component(tolerances: &[Self], component: usize) -> Option<Self> {
        match tolerances {
            [only] => Some(*only),
            _ => tolerances.get(component).copied(),
        }
    }

    fn admits(self, actual: Value, expected: Value) -> bool {
        let difference = match (actual, expected) {
            (Value::Int(actual), Value::Int(expected)) => actual.abs_diff(expected) as f64,
            _ => (actual.to_f64() - expected.to_f64()).abs(),
        };
        let limit = match self {
            Self::Absolute(limit) => limit,
            Self::Percent(percent) => percent / 100.0 * expected.to_f64().abs(),
        };
        let are_both_nan = actual.to_f64().is_nan() && expected.to_f64().is_nan();
        actual == expected || are_both_nan || (difference.is_finite() && difference <= limit)
    }
}

impl fmt::Display for Tolerance {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absolute(limit) => write!(formatter, "{limit}"),
            Self::Percent(percent) => write!(formatter, "{percent}%"),
        }
    }
}

/// The bits of one field, if the buffer is long enough to have it.
fn load(buffer: &Buffer, field: Field) -> Option<u64> {
    let mut bytes = [0; 8];
    buffer
        .memory
        .read(field.offset, &mut bytes[..field.scalar.size()])?;
    field.scalar.load(&bytes, 0)
}

fn judge_values(
    buffer: &Buffer,
    expected: impl Iterator<Item = (Field, Value)>,
    comparison: Comparison,
    tolerances: &[Tolerance],
) -> Result<()> {
    let mut tally = Tally::default();
    for (field, literal) in expected {
        let Field {
            offset,
            scalar,
            component,
        } = field;
        let Some(bits) = load(buffer, field) else {
            return Err(failure(format!(
                "a value is expected at byte {offset} of `{}`, which has {} bytes",
                buffer.name,
                buffer.memory.len()
            )));
        };
        // A tolerance may be finer than a half float, so the literal keeps its digits.
        let precision = if scalar == Scalar::F16 {
            Scalar::F32
        } else {
            scalar
        };
        let expected_bits = precision.cast(literal);
        let expected = precision.decode(expected_bits);
        let actual = scalar.decode(bits);

        let tolerance = Tolerance::for_component(tolerances, component);
        let default_tolerance = if scalar.kind() == ScalarKind::Float {
            FLOAT_TOLERANCE
        } else {
            Tolerance::Absolute(0.0)
        };
        let is_equal = bits == element::cast(scalar, literal)
            || tolerance
                .unwrap_or(default_tolerance)
                .admits(actual, expected);
        let holds = match comparison {
            Comparison::Equal => is_equal,
            Comparison::NotEqual => !is_equal,
            Comparison::Less => actual < expected,
            Comparison::LessOrEqual => actual <= expected,
            Comparison::Greater => actual > expected,
            Comparison::GreaterOrEqual => actual >= expected,
        };
        tally.add(holds, || {
            let actual = scalar.show(bits);
            let relation = relation(comparison);
            let expected = precision.show(expected_bits);
            let margin =
                tolerance.map_or_else(String::new, |tolerance| format!(" within {tolerance}"));
            format!("at byte {offset}: found {actual}, expected {relation}{expected}{margin}")
        });
    }
    tally.verdict("value", buffer, "what is expected")
}

/// The words that go between "expected" and a value.
fn relation(comparison: Comparison) -> &'static str {
    match comparison {
        Comparison::Equal => "",
        Comparison::NotEqual => "anything but ",
        Comparison::Less => "less than ",
        Comparison::LessOrEqual => "at most ",
        Comparison::Greater => "more than ",
        Comparison::GreaterOrEqual => "at least ",
    }
}

fn judge_color(
    buffer: &Buffer,
    region: Region,
    tolerances: &[Tolerance],
    expected: &[f64],
) -> Result<()> {
    let name = &buffer.name;
    let image = buffer
        .image
        .ok_or_else(|| failure(format!("`{name}` has no texels")))?;
    let Some([columns, rows]) = region.within(&image) else {
        let [width, height, _] = image.extent;
        return Err(failure(format!(
            "the rectangle leaves `{name}`, which has {width} by {height} texels"
        )));
    };
    let texel = image.format.texel();
    let texel_size = image.format.bytes() as usize;
    let scale = if texel.numeric().is_integer() {
        1.0
    } else {
        255.0
    };
    let show = |color: &[f64]| {
        let channels = color
            .iter()
            .map(|channel| ((channel * scale) as f32).to_string());
        channels.collect::<Vec<_>>().join(" ")
    };

    let mut tally = Tally::default();
    let mut row = vec![0; columns.len() * texel_size];
    for y in rows {
        let start = image.texel_bytes(0, [columns.start, y, 0]).start;
        buffer.memory.read(start as u64, &mut row);
        // Neighbours are mostly alike, so a texel is only decoded if it differs from the last.
        let mut previous: &[u8] = &[];
        let mut holds = false;
        for (x, bytes) in columns.clone().zip(row.chunks_exact(texel_size)) {
            if bytes != previous {
                holds = is_color(texel, texel.decode(bytes), expected, tolerances);
                previous = bytes;
            }
            tally.add(holds, || {
                let found = show(&texel.decode(bytes)[..expected.len()]);
                format!("at ({x}, {y}): found {found}, expected {}", show(expected))
            });
        }
    }
    tally.verdict("texel", buffer, "the expected colour")
}

/// A channel that the format lacks is not judged.
fn is_color(texel: &Texel, actual: Color, expected: &[f64], tolerances: &[Tolerance]) -> bool {
    let mut channels = (0..expected.len()).filter(|&channel| texel.channels[channel].is_some());
    channels.all(|channel| {
        let tolerance = Tolerance::for_component(tolerances, channel).unwrap_or(TEXEL_TOLERANCE);
        tolerance.admits(
            Value::Float(actual[channel]),
            Value::Float(expected[channel]),
        )
    })
}

/// Two buffers of one size and type, to be compared whole.
struct BufferPair<'b> {
    found: &'b Buffer,
    expected: &'b Buffer,
    element: &'b Element,
    found_bytes: Vec<u8>,
    expected_bytes: Vec<u8>,
}

/// The bits of one field in each of two buffers.
struct FieldPair {
    field: Field,
    found: u64,
    expected: u64,
}

impl<'b> BufferPair<'b> {
    fn new(found: &'b Buffer, expected: &'b Buffer, element: &'b Element) -> Result<Self> {
        if found.memory.len() != expected.memory.len() {
            return Err(failure(format!(
                "`{}` has {} bytes, but `{}` has {}",
                found.name,
                found.memory.len(),
                expected.name,
                expected.memory.len()
            )));
        }
        Ok(Self {
            found,
            expected,
            element,
            found_bytes: found.memory.to_vec(),
            expected_bytes: expected.memory.to_vec(),
        })
    }

    fn fields(&self) -> impl Iterator<Item = FieldPair> {
        self.element.fields_from(0).map_while(|field| {
            let offset = usize::try_from(field.offset).ok()?;
            Some(FieldPair {
                field,
                found: field.scalar.load(&self.found_bytes, offset)?,
                expected: field.scalar.load(&self.expected_bytes, offset)?,
            })
        })
    }

    fn judge_same(&self) -> Result<()> {
        let mut bytes = self.found_bytes.iter().zip(&self.expected_bytes);
        let Some(first_difference) = bytes.position(|(found, expected)| found != expected) else {
            return Ok(());
        };
        let mut tally = Tally::default();
        for pair in self.fields() {
            tally.add(pair.found == pair.expected, || self.describe(&pair));
        }
        tally.verdict("value", self.found, &format!("`{}`", self.expected.name))?;
        // Every field agrees, so the difference lies between them.
        Err(failure(format!(
            "`{}` differs from `{}` in the padding at byte {first_difference}",
            self.found.name, self.expected.name
        )))
    }

    fn describe(&self, pair: &FieldPair) -> String {
        let Field { offset, scalar, .. } = pair.field;
        let mut place = format!("at byte {offset}");
        if let Some(image) = self.found.image
            && image.extent[1] > 1
            && offset < image.plane_bytes(0)
        {
            let x = offset % image.row_bytes(0) / self.element.stride();
            let y = offset / image.row_bytes(0);
            place += &format!(", in ({x}, {y})");
        }
        let found = scalar.show(pair.found);
        let expected = scalar.show(pair.expected);
        if found == expected {
            // Different NaNs look alike, so their bits are shown.
            format!(
                "{place}: found {:#x}, expected {:#x}",
                pair.found, pair.expected
            )
        } else {
            format!("{place}: found {found}, expected {expected}")
        }
    }

    /// Amber compares distances in single precision.
    fn judge_distance(&self, measure: &str, distance: f64, limit: f64) -> Result<()> {
        let distance = distance as f32;
        if distance <= limit as f32 {
            return Ok(());
        }
        Err(failure(format!(
            "the {measure} between `{}` and `{}` is {distance}, over {limit}",
            self.found.name, self.expected.name
        )))
    }
}
