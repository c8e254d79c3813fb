//! Judges expectations, and says which values differ.

use std::fmt;

use spirula_binary::{Diagnostic, Result};
use spirula_data::{Scalar, ScalarKind, Value};
use spirula_image::{Color, Image, Texel};

use crate::command::{BufferId, Check, Comparison, Region, Tolerance};
use crate::element::{self, Element, Field};

/// How many differences a failure lists.
const SHOWN: usize = 8;
const FLOAT_TOLERANCE: Tolerance = Tolerance::Percent(0.000_001);
const TEXEL_TOLERANCE: Tolerance = Tolerance::Absolute(0.002);

/// A buffer's name and contents.
#[derive(Clone, Copy)]
pub(crate) struct Named<'b> {
    pub name: &'b str,
    pub bytes: &'b [u8],
    pub image: Option<Image>,
}

impl Named<'_> {
    fn load(self, field: Field) -> Option<u64> {
        field
            .scalar
            .load(self.bytes, usize::try_from(field.offset).ok()?)
    }

    /// Every field that the buffer holds, with its bits.
    fn scalars(self, element: &Element) -> impl Iterator<Item = (Field, u64)> {
        element
            .fields_from(0)
            .map_while(move |field| Some((field, self.load(field)?)))
    }
}

pub(crate) fn judge<'b>(
    buffer: Named<'b>,
    element: &Element,
    check: &Check,
    buffers: impl Fn(BufferId) -> Named<'b>,
) -> Result<()> {
    let other = |id| {
        let other: Named<'b> = buffers(id);
        let a = buffer.name;
        let b = other.name;
        let m = buffer.bytes.len();
        let n = other.bytes.len();
        if m == n {
            Ok(other)
        } else {
            Err(failure(format!("`{a}` has {m} bytes, but `{b}` has {n}")))
        }
    };
    let within = |what: &str, other: Named<'_>, distance: f64, limit: f64| {
        let message = format!(
            "the {what} between `{}` and `{}` is {}, over {limit}",
            buffer.name, other.name, distance as f32
        );
        if distance as f32 <= limit as f32 {
            Ok(())
        } else {
            Err(failure(message))
        }
    };
    match *check {
        Check::Values {
            offset,
            comparison,
            ref tolerances,
            ref expected,
        } => values(
            buffer,
            element.fields_from(offset).zip(expected.iter().copied()),
            comparison,
            tolerances,
        ),
        Check::Colour {
            region,
            ref tolerances,
            ref expected,
        } => colour(buffer, region, tolerances, expected),
        Check::Same(id) => same(buffer, other(id)?, element),
        Check::MeanSquare(id, limit) => within(
            "root mean square error",
            other(id)?,
            root_mean_square([buffer, other(id)?], element),
            limit,
        ),
        Check::Histogram(id, limit) => within(
            "histograms' distance",
            other(id)?,
            earth_movers([buffer, other(id)?], element),
            limit,
        ),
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
        self.wrong += u64::from(!holds);
        if !holds && self.notes.len() < SHOWN {
            self.notes.push(describe());
        }
    }

    fn verdict(self, what: &str, buffer: Named<'_>, wanted: &str) -> Result<()> {
        let Self {
            total,
            wrong,
            mut notes,
        } = self;
        if wrong > SHOWN as u64 {
            notes.push(format!("and {} more", wrong - SHOWN as u64));
        }
        let plural = if total == 1 { "" } else { "s" };
        let verb = if wrong == 1 { "differs" } else { "differ" };
        let error = failure(format!(
            "{wrong} of {total} {what}{plural} in `{}` {verb} from {wanted}",
            buffer.name
        ));
        if wrong == 0 {
            Ok(())
        } else {
            Err(notes.into_iter().fold(error, Diagnostic::note))
        }
    }
}

impl Tolerance {
    /// One tolerance serves every component. Of several, each serves one.
    fn of(tolerances: &[Self], component: usize) -> Option<Self> {
        tolerances
            .get(if tolerances.len() == 1 { 0 } else { component })
            .copied()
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
        let both_nan = actual.to_f64().is_nan() && expected.to_f64().is_nan();
        actual == expected || both_nan || difference.is_finite() && difference <= limit
    }
}

impl fmt::Display for Tolerance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absolute(limit) => write!(f, " within {limit}"),
            Self::Percent(percent) => write!(f, " within {percent}%"),
        }
    }
}

fn values(
    buffer: Named<'_>,
    expected: impl Iterator<Item = (Field, Value)>,
    comparison: Comparison,
    tolerances: &[Tolerance],
) -> Result<()> {
    let mut tally = Tally::default();
    for (
        field @ Field {
            offset,
            scalar,
            component,
        },
        literal,
    ) in expected
    {
        let Some(bits) = buffer.load(field) else {
            let name = buffer.name;
            let size = buffer.bytes.len();
            return Err(failure(format!(
                "a value is expected at byte {offset} of `{name}`, which has {size} bytes"
            )));
        };
        // A tolerance may be finer than a half float, so the literal keeps its digits.
        let precision = if scalar == Scalar::F16 {
            Scalar::F32
        } else {
            scalar
        };
        let actual = scalar.decode(bits);
        let expected = precision.decode(precision.cast(literal));
        let tolerance = Tolerance::of(tolerances, component);
        let default = if scalar.kind() == ScalarKind::Float {
            FLOAT_TOLERANCE
        } else {
            Tolerance::Absolute(0.0)
        };
        let equal = bits == element::cast(scalar, literal)
            || tolerance.unwrap_or(default).admits(actual, expected);
        let (holds, relation) = match comparison {
            Comparison::Equal => (equal, ""),
            Comparison::NotEqual => (!equal, "anything but "),
            Comparison::Less => (actual < expected, "less than "),
            Comparison::LessOrEqual => (actual <= expected, "at most "),
            Comparison::Greater => (actual > expected, "more than "),
            Comparison::GreaterOrEqual => (actual >= expected, "at least "),
        };
        tally.add(holds, || {
            let actual = scalar.show(bits);
            let expected = precision.show(precision.cast(literal));
            let margin = tolerance
                .map(|tolerance| tolerance.to_string())
                .unwrap_or_default();
            format!("at byte {offset}: found {actual}, expected {relation}{expected}{margin}")
        });
    }
    tally.verdict("value", buffer, "what is expected")
}

fn same(buffer: Named<'_>, other: Named<'_>, element: &Element) -> Result<()> {
    let Some(first) = buffer
        .bytes
        .iter()
        .zip(other.bytes)
        .position(|(a, b)| a != b)
    else {
        return Ok(());
    };
    let mut tally = Tally::default();
    for ((Field { offset, scalar, .. }, a), (_, b)) in
        buffer.scalars(element).zip(other.scalars(element))
    {
        let place = || match buffer
            .image
            .filter(|it| it.extent[1] > 1 && offset < it.plane_bytes(0))
        {
            Some(image) => {
                let x = offset % image.row_bytes(0) / element.stride();
                let y = offset / image.row_bytes(0);
                format!("at byte {offset}, in ({x}, {y})")
            }
            None => format!("at byte {offset}"),
        };
        tally.add(a == b, || match [a, b].map(|bits| scalar.show(bits)) {
            [found, expected] if found == expected => {
                format!("{}: found {a:#x}, expected {b:#x}", place())
            }
            [found, expected] => format!("{}: found {found}, expected {expected}", place()),
        });
    }
    tally.verdict("value", buffer, &format!("`{}`", other.name))?;
    Err(failure(format!(
        "`{}` differs from `{}` in the padding at byte {first}",
        buffer.name, other.name
    )))
}

fn colour(
    buffer: Named<'_>,
    region: Region,
    tolerances: &[Tolerance],
    expected: &[f64],
) -> Result<()> {
    let image = buffer
        .image
        .ok_or_else(|| failure(format!("`{}` has no texels", buffer.name)))?;
    let [columns, rows, _] = image.extent;
    let texel = image.format.texel();
    let texels = region.texels(&image).ok_or_else(|| {
        failure(format!(
            "the rectangle leaves `{}`, which has {columns} by {rows} texels",
            buffer.name
        ))
    })?;
    let scale = if texel.numeric().is_integer() {
        1.0
    } else {
        255.0
    };
    let show = |colour: &[f64]| {
        Vec::from_iter(colour.iter().map(|it| ((it * scale) as f32).to_string())).join(" ")
    };
    let mut tally = Tally::default();
    let mut last = (&[][..], false);
    for [x, y] in texels {
        let bytes = &buffer.bytes[image.texel_bytes(0, [x, y, 0])];
        if bytes != last.0 {
            last = (
                bytes,
                is_colour(texel, texel.decode(bytes), expected, tolerances),
            );
        }
        tally.add(last.1, || {
            format!(
                "at ({x}, {y}): found {}, expected {}",
                show(&texel.decode(bytes)[..expected.len()]),
                show(expected)
            )
        });
    }
    tally.verdict("texel", buffer, "the expected colour")
}

/// A channel that the format lacks is not judged.
pub(crate) fn is_colour(
    texel: &Texel,
    actual: Color,
    expected: &[f64],
    tolerances: &[Tolerance],
) -> bool {
    (0..expected.len())
        .filter(|&n| texel.channels[n].is_some())
        .all(|n| {
            let tolerance = Tolerance::of(tolerances, n).unwrap_or(TEXEL_TOLERANCE);
            tolerance.admits(Value::Float(actual[n]), Value::Float(expected[n]))
        })
}

fn root_mean_square(buffers: [Named<'_>; 2], element: &Element) -> f64 {
    let [a, b] = buffers.map(|buffer| {
        buffer
            .scalars(element)
            .map(|(field, bits)| field.scalar.decode(bits).to_f64())
    });
    let (sum, count) = a.zip(b).fold((0.0, 0.0), |(sum, count), (a, b)| {
        (sum + (a - b).powi(2), count + 1.0)
    });
    (sum / f64::max(count, 1.0)).sqrt()
}

/// The greatest distance in any channel, from 0 for the same histogram to nearly 1 for black against white.
fn earth_movers([a, b]: [Named<'_>; 2], element: &Element) -> f64 {
    let mut surplus = [[0_i64; 256]; 4];
    for (buffer, weight) in [(a, 1), (b, -1)] {
        buffer
            .scalars(element)
            .for_each(|(field, bits)| surplus[field.component][bits as usize] += weight);
    }
    let moved = surplus.map(|bins| {
        bins.iter()
            .fold((0, 0), |(carried, sum), bin| {
                (carried + bin, sum + i64::abs(carried + bin))
            })
            .1
    });
    let texels = (a.bytes.len() as u64 / element.stride()).max(1);
    moved.into_iter().max().unwrap_or(0) as f64 / texels as f64 / 256.0
}
