//! NumPy's `.npy` files: a header that gives a type and a shape, and then the bytes, which are
//! taken as they stand.
//!
//! Only the header is read here, so that the bytes can go straight into their buffer. It is a
//! Python literal such as `{'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }`.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use spirula_binary::{Diagnostic, Result};
use spirula_ir::{Layout, Sequence, Shape};

use crate::data::FileRange;
use crate::layout::inside_wrappers;
use crate::{Bytes, Data, Scalar, ScalarKind, View, bytes, file, sole_scalar, texels};

const MAGIC: &[u8] = b"\x93NUMPY";
/// How much of a file is searched for the end of its header.
const MAX_HEADER_BYTES: u64 = 1 << 16;
/// The size of a header that is written here. NumPy wants the data to start at a multiple of 64.
const WRITTEN_HEADER_BYTES: usize = 128;
/// The bytes before the text of a version 1 header: the magic, the version and a 16-bit length.
const VERSION_1_PREFIX: usize = 10;
/// Later versions have a 32-bit length.
const VERSION_2_PREFIX: usize = 12;

struct Header<'h> {
    /// The bytes before the data.
    size: u64,
    /// The type as NumPy spells it: a code such as `<f4`, or for records a list of fields.
    dtype: &'h str,
    shape: Vec<u64>,
    is_fortran_order: bool,
}

impl<'h> Header<'h> {
    fn parse(bytes: &'h [u8]) -> Option<Self> {
        let (length, start) = match *bytes.strip_prefix(MAGIC)? {
            [1, _, a, b, ..] => (u16::from_le_bytes([a, b]).into(), VERSION_1_PREFIX),
            [2 | 3, _, a, b, c, d, ..] => (u32::from_le_bytes([a, b, c, d]), VERSION_2_PREFIX),
            _ => return None,
        };
        let text = str::from_utf8(bytes[start..].get(..length as usize)?).ok()?;
        // The text from the start of a key's value, without its opening quote.
        let after = |key: &str| {
            let (_, rest) = text.rsplit_once(key)?;
            Some(rest.trim_start_matches(['\'', '"', ':', ' ']))
        };

        let dtype = after("descr'").or(after("descr\""))?;
        let dtype = if dtype.starts_with('[') {
            &dtype[..dtype.rfind(']')?]
        } else {
            dtype.split(['\'', '"']).next()?
        };
        let (lengths, _) = after("shape")?.strip_prefix('(')?.split_once(')')?;
        let shape = lengths
            .split(',')
            .map(str::trim)
            .filter(|length| !length.is_empty())
            .map(|length| length.parse().ok())
            .collect::<Option<_>>()?;
        Some(Self {
            size: start as u64 + u64::from(length),
            dtype,
            shape,
            is_fortran_order: after("fortran_order")?.starts_with("True"),
        })
    }

    /// The type of the elements, if they are plain numbers. A boolean counts as a byte.
    fn scalar(&self) -> Option<Scalar> {
        let code = self.dtype.trim_start_matches(['<', '>', '|', '=']);
        let (letter, size) = code.split_at_checked(1)?;
        let kind = match letter {
            "u" | "b" => ScalarKind::Unsigned,
            "i" => ScalarKind::Signed,
            "f" => ScalarKind::Float,
            _ => return None,
        };
        let size: u8 = size.parse().ok()?;
        Scalar::new(kind, u32::from(size) * 8)
    }

    /// Whether the elements are records with no big-endian field and no Python object.
    fn has_plain_records(&self) -> bool {
        self.dtype.starts_with('[') && !self.dtype.contains("'>") && !self.dtype.contains("'|O")
    }

    /// Whether its order differs from C's. It does not if at most one axis is longer than 1.
    fn is_transposed(&self) -> bool {
        let long_axes = self.shape.iter().filter(|&&length| length > 1);
        self.is_fortran_order && long_axes.count() > 1
    }
}

pub(crate) fn open(path: &Path, file_size: u64, layout: Option<&Layout>) -> Result<Data> {
    let mut start = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_HEADER_BYTES).read_to_end(&mut start))
        .map_err(|error| file::unreadable(path, &error))?;
    let header = Header::parse(&start)
        .ok_or_else(|| invalid(path, "does not start with the header of a NumPy array"))?;
    if header.is_transposed() {
        let error = invalid(path, "is in Fortran order");
        return Err(error.help("save `numpy.ascontiguousarray(array)` instead"));
    }

    let size = file_size.saturating_sub(header.size);
    let scalar = header.scalar();
    match scalar {
        Some(scalar) => {
            check_size(path, &header, scalar, size)?;
            check_row_padding(path, &header, scalar, layout)?;
        }
        None if header.has_plain_records() => {}
        None => {
            let why = format!(
                "holds `{}`, not numbers or little-endian records",
                header.dtype
            );
            return Err(invalid(path, &why));
        }
    }

    let is_big_endian = header.dtype.starts_with('>');
    let range = FileRange {
        path: path.into(),
        start: header.size,
        big_endian_size: scalar.filter(|_| is_big_endian).map(Scalar::size),
    };
    let mut data = Data::from_file(range, size);
    data.scalar = scalar;
    data.shape = header.shape;
    Ok(data)
}

fn invalid(path: &Path, why: &str) -> Diagnostic {
    Diagnostic::error("invalid-data", format!("`{}` {why}", path.display()))
}

fn check_size(path: &Path, header: &Header<'_>, scalar: Scalar, size: u64) -> Result<()> {
    let lengths = header.shape.iter().copied();
    let stated = lengths.fold(scalar.size() as u64, u64::saturating_mul);
    if stated == size {
        return Ok(());
    }
    let why = format!("has {size} bytes of data, but its header says {stated}");
    Err(invalid(path, &why))
}

/// Refuses rows that are the shader's elements without their padding, such as rows of three floats
/// for an array of `vec3`, which has one every 16 bytes.
fn check_row_padding(
    path: &Path,
    header: &Header<'_>,
    scalar: Scalar,
    layout: Option<&Layout>,
) -> Result<()> {
    if let Some((element, stride)) = layout.and_then(array_elements)
        && let [_, .., row] = header.shape[..]
        && row == u64::from(element.leaves)
        && row * scalar.size() as u64 == u64::from(element.size)
        && element.size != stride
    {
        let size = element.size;
        let why =
            format!("has rows of {size} bytes, but the shader has a `{element}` every {stride}");
        let padded = stride as usize / scalar.size();
        return Err(invalid(path, &why).help(format!("pad each row to {padded} values")));
    }
    Ok(())
}

/// The element and the stride of a buffer that is one array.
fn array_elements(layout: &Layout) -> Option<(&Layout, u32)> {
    let (offset, contents) = inside_wrappers(layout);
    match &contents.shape {
        Shape::Sequence {
            kind: Sequence::Array,
            element,
            stride,
            ..
        } if offset == 0 => Some((element, *stride)),
        _ => None,
    }
}

/// A buffer of one scalar type is saved as that, and any other as bytes. An array has a row for
/// each element, padding included.
pub(crate) fn write(out: &mut dyn Write, bytes: &dyn Bytes, view: View<'_>) -> io::Result<()> {
    let scalar = match view {
        View::Layout(layout) => sole_scalar(layout),
        View::List(scalar) => Some(scalar),
        View::Image(image) => {
            let scalar = texels::scalar(image.format);
            write_header(out, scalar, &texels::shape(&image))?;
            return texels::numbers(&image, bytes)
                .try_for_each(|bits| out.write_all(&bits.to_le_bytes()[..scalar.size()]));
        }
    };
    let scalar = scalar
        .filter(|scalar| bytes.size().is_multiple_of(scalar.size()))
        .unwrap_or(Scalar::U8);

    let total = bytes.size() as u64;
    let size = scalar.size() as u64;
    let stride = match view {
        View::Layout(layout) => array_elements(layout).map_or(0, |(_, stride)| stride.into()),
        _ => 0,
    };
    if stride > size && stride.is_multiple_of(size) && total.is_multiple_of(stride) {
        write_header(out, scalar, &[total / stride, stride / size])?;
    } else {
        write_header(out, scalar, &[total / size])?;
    }
    bytes::write_all(out, bytes)
}

fn write_header(out: &mut dyn Write, scalar: Scalar, shape: &[u64]) -> io::Result<()> {
    let letter = &scalar.to_string()[..1];
    let size = scalar.size();
    let lengths: Vec<String> = shape.iter().map(u64::to_string).collect();
    // In Python a tuple of one needs a comma.
    let comma = if shape.len() == 1 { "," } else { "" };
    let shape = lengths.join(", ") + comma;
    let text =
        format!("{{'descr': '<{letter}{size}', 'fortran_order': False, 'shape': ({shape}), }}");

    let length = WRITTEN_HEADER_BYTES - VERSION_1_PREFIX;
    let version = [1, 0];
    out.write_all(MAGIC)?;
    out.write_all(&version)?;
    out.write_all(&(length as u16).to_le_bytes())?;
    writeln!(out, "{text:padded$}", padded = length - 1)
}
