//! NumPy's `.npy` files: a header that gives a type and a shape, and then the bytes, which are taken as they stand.
//!
//! Only the header is read here, so that the bytes can go straight into their buffer.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use spirula_binary::{Diagnostic, Result};
use spirula_ir::{Layout, Sequence, Shape};

use super::{Data, Origin, View, sole_scalar, texels, unwrapped};
use crate::{Scalar, ScalarKind, file};

const MAGIC: &[u8] = b"\x93NUMPY";
const MAX_HEADER: u64 = 1 << 16;
const KINDS: [(&str, ScalarKind); 4] = [
    ("u", ScalarKind::Unsigned),
    ("i", ScalarKind::Signed),
    ("f", ScalarKind::Float),
    ("b", ScalarKind::Unsigned),
];

struct Header<'h> {
    /// The bytes before the data.
    size: u64,
    /// The type as Python spells it: a string such as `'<f4'`, or for records a list.
    descr: &'h str,
    shape: Vec<u64>,
    is_fortran: bool,
}

impl<'h> Header<'h> {
    fn parse(bytes: &'h [u8]) -> Option<Self> {
        let (length, start) = match *bytes.strip_prefix(MAGIC)? {
            [1, _, a, b, ..] => (u32::from_le_bytes([a, b, 0, 0]), 10),
            [2 | 3, _, a, b, c, d, ..] => (u32::from_le_bytes([a, b, c, d]), 12),
            _ => return None,
        };
        let text = str::from_utf8(bytes[start..].get(..length as usize)?).ok()?;
        let value = |key| {
            Some(
                text.rsplit_once(key)?
                    .1
                    .trim_start_matches(['\'', '"', ':', ' ']),
            )
        };
        let descr = value("descr'").or(value("descr\""))?;
        let descr = if descr.starts_with('[') {
            descr.rsplit_once(']')?.0
        } else {
            descr.split(['\'', '"']).next()?
        };
        let lengths = value("shape")?
            .strip_prefix('(')?
            .split_once(')')?
            .0
            .split(',')
            .map(str::trim);
        let shape = lengths
            .filter(|length| !length.is_empty())
            .map(|length| length.parse().ok())
            .collect::<Option<_>>()?;
        let is_fortran = value("fortran_order")?.starts_with("True");
        Some(Self {
            size: start as u64 + u64::from(length),
            descr,
            shape,
            is_fortran,
        })
    }

    fn scalar(&self) -> Option<Scalar> {
        let (letter, size) = self
            .descr
            .trim_start_matches(['<', '>', '|', '='])
            .split_at_checked(1)?;
        Scalar::new(
            KINDS.iter().find(|(name, _)| *name == letter)?.1,
            u32::from(size.parse::<u8>().ok()?) * 8,
        )
    }
}

pub(super) fn open(path: &Path, file_size: u64, layout: Option<&Layout>) -> Result<Data> {
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_HEADER).read_to_end(&mut start));
    read.map_err(|error| file::unreadable(path, &error))?;
    let invalid =
        |why: &str| Diagnostic::error("invalid-data", format!("`{}` {why}", path.display()));
    let header = Header::parse(&start)
        .ok_or_else(|| invalid("does not start with the header of a NumPy array"))?;
    let scalar = header.scalar();
    let size = file_size.saturating_sub(header.size);
    if header.is_fortran && header.shape.iter().filter(|&&length| length > 1).count() > 1 {
        return Err(
            invalid("is in Fortran order").help("save `numpy.ascontiguousarray(array)` instead")
        );
    }
    let is_records = header.descr.starts_with('[')
        && !["'>", "'|O"].iter().any(|odd| header.descr.contains(odd));
    let count = header
        .shape
        .iter()
        .fold(1, |count: u64, &length| count.saturating_mul(length));
    match scalar.map(|scalar| count.saturating_mul(scalar.size() as u64)) {
        Some(stated) if stated != size => {
            return Err(invalid(&format!(
                "has {size} bytes of data, but its header says {stated}"
            )));
        }
        None if !is_records => {
            return Err(invalid(&format!(
                "holds `{}`, not numbers or little-endian records",
                header.descr
            )));
        }
        _ => {}
    }
    if let Some(scalar) = scalar
        && let Some((element, stride)) = layout.and_then(rows)
        && let [_, .., row] = &header.shape[..]
        && *row == u64::from(element.leaves)
        && row * scalar.size() as u64 == u64::from(element.size)
        && element.size != stride
    {
        let why = format!(
            "has rows of {} bytes, but the shader has a `{element}` every {stride}",
            element.size
        );
        return Err(invalid(&why).help(format!(
            "pad each row to {} values",
            stride as usize / scalar.size()
        )));
    }
    let swap = scalar
        .filter(|_| header.descr.starts_with('>'))
        .map_or(1, Scalar::size);
    let data = Data::new(
        size,
        Origin::File {
            path: path.into(),
            start: header.size,
            swap,
        },
        scalar,
    );
    Ok(Data {
        shape: header.shape,
        ..data
    })
}

/// The element and the stride of a buffer that is one array.
fn rows(layout: &Layout) -> Option<(&Layout, u32)> {
    match unwrapped(layout) {
        (
            0,
            Layout {
                shape:
                    Shape::Sequence {
                        kind: Sequence::Array,
                        element,
                        stride,
                        ..
                    },
                ..
            },
        ) => Some((element, *stride)),
        _ => None,
    }
}

/// A buffer of one scalar type is saved as that, and any other as bytes. An array has a row for each element.
pub(super) fn write(out: &mut dyn Write, bytes: &[u8], view: View<'_>) -> io::Result<()> {
    let (scalar, stride) = match view {
        View::Layout(layout) => (
            sole_scalar(layout),
            rows(layout).map_or(0, |(_, stride)| stride as usize),
        ),
        View::List(scalar) => (Some(scalar), 0),
        View::Image(image) => {
            let scalar = texels::scalar(image.format);
            let shape = texels::shape(&image);
            write_header(
                out,
                scalar,
                &Vec::from_iter(shape.iter().map(u64::to_string)).join(", "),
            )?;
            return texels::numbers(&image, bytes)
                .try_for_each(|bits| out.write_all(&bits.to_le_bytes()[..scalar.size()]));
        }
    };
    let scalar = scalar
        .filter(|scalar| bytes.len().is_multiple_of(scalar.size()))
        .unwrap_or(Scalar::U8);
    let size = scalar.size();
    let shape =
        if stride > size && stride.is_multiple_of(size) && bytes.len().is_multiple_of(stride) {
            format!("{}, {}", bytes.len() / stride, stride / size)
        } else {
            format!("{},", bytes.len() / size)
        };
    write_header(out, scalar, &shape).and_then(|()| out.write_all(bytes))
}

fn write_header(out: &mut dyn Write, scalar: Scalar, shape: &str) -> io::Result<()> {
    let size = scalar.size();
    let letter = &scalar.to_string()[..1];
    // With the ten bytes before it, the header fills a multiple of 64.
    let header = format!(
        "{:117}\n",
        format!("{{'descr': '<{letter}{size}', 'fortran_order': False, 'shape': ({shape}), }}")
    );
    [MAGIC, &[1, 0, header.len() as u8, 0], header.as_bytes()]
        .iter()
        .try_for_each(|part| out.write_all(part))
}
