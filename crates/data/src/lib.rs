//! The contents of a buffer, as the command line describes them.
//!
//! A [`Data`] is a recipe, not a copy: it knows its size, and writes a pattern or a file straight into the memory that
//! it is given, as often as it is asked to. Only lists and JSON, which are small beside their text, are held as bytes.
//!
//! ```
//! use spirula_data::{Data, Scalar, View, print};
//!
//! let data = Data::parse("u16[3]:iota", None, 0)?;
//! let (mut bytes, mut text) = (vec![0; data.size() as usize], Vec::new());
//! data.fill(&mut bytes, &|_| Ok(0))?;
//! print(&mut text, &bytes, View::List(Scalar::U8)).unwrap();
//! assert_eq!(text, b"[0, 0, 1, 0, 2, 0]\n");
//! # Ok::<(), spirula_binary::Diagnostic>(())
//! ```

pub mod file;
mod json;
mod npy;
mod picture;
mod scalar;
mod show;
mod texels;
mod texture;

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use spirula_binary::{Diagnostic, Result, TypeId};
use spirula_image::Image;
use spirula_ir::{Layout, Shape};

pub use show::print;
pub use texture::{Declared, Texture, parse_extent, parse_sampler};

pub use self::picture::{Picture, write_png};
pub use self::scalar::{Scalar, ScalarKind, Value};

/// What a buffer is to hold.
#[derive(Debug)]
pub struct Data {
    size: u64,
    origin: Origin,
    scalar: Option<Scalar>,
    addresses: Vec<Address>,
    /// The lengths of a NumPy array.
    shape: Vec<u64>,
}

#[derive(Debug)]
enum Origin {
    Bytes(Vec<u8>),
    /// The bytes of a file from `start`, with each run of `swap` bytes reversed.
    File {
        path: PathBuf,
        start: u64,
        swap: usize,
    },
    Repeat(Scalar, u64),
    Iota(Scalar),
    Random(Scalar, u64),
}

/// A place in some data that holds another buffer's device address.
#[derive(Debug)]
#[non_exhaustive]
pub struct Address {
    /// The name after the `&`.
    pub buffer: String,
    /// The shader's type for the place, where that is known.
    pub ty: Option<TypeId>,
    at: usize,
    addend: u64,
}

impl Address {
    /// Reads `&NAME` or `&NAME+BYTES`.
    fn parse(text: &str, at: usize, ty: Option<TypeId>) -> Option<Self> {
        let text = text.strip_prefix('&')?;
        let sum = text
            .rsplit_once('+')
            .and_then(|(name, bytes)| Some((name, Scalar::U64.parse(bytes).ok()?)));
        let (name, addend) = sum.unwrap_or((text, 0));
        Some(Self {
            buffer: name.to_owned(),
            ty,
            at,
            addend,
        })
    }
}

/// The formats of data files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// The buffer's bytes.
    Raw,
    /// A NumPy array.
    Npy,
    /// JSON, in the shape of the shader's types.
    Json,
    /// A picture, which only an image can be saved as.
    Png,
}

impl Format {
    /// The format that a file's extension stands for.
    pub fn of(path: &Path) -> Self {
        match file::extension(path).as_str() {
            "npy" => Self::Npy,
            "json" => Self::Json,
            "png" => Self::Png,
            _ => Self::Raw,
        }
    }

    /// Writes a buffer in this format.
    pub fn write(self, out: &mut dyn Write, bytes: &[u8], view: View<'_>) -> io::Result<()> {
        match self {
            Self::Raw => out.write_all(bytes),
            Self::Npy => npy::write(out, bytes, view),
            Self::Json => show::json(out, bytes, view),
            Self::Png => match view {
                View::Image(image) => crate::write_png(out, &image, bytes),
                _ => Err(io::Error::other("only an image can be a PNG")),
            },
        }
    }
}

/// How a buffer's bytes are read for showing them.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum View<'l> {
    /// As the shader declares them.
    Layout(&'l Layout),
    /// As a flat list.
    List(Scalar),
    /// As the first level of an image.
    Image(Image),
}

impl<'l> View<'l> {
    /// By `layout` if there is one, or else as a list of `scalar` or of bytes. Behind a pointer to one
    /// number, `size` bytes that hold more are a list too.
    pub fn of(layout: Option<&'l Layout>, size: usize, scalar: Option<Scalar>) -> Self {
        match (layout, layout.and_then(leaf)) {
            (_, Some(scalar)) if size > scalar.size() => Self::List(scalar),
            (Some(layout), _) => Self::Layout(layout),
            (None, _) => Self::List(scalar.unwrap_or(Scalar::U8)),
        }
    }
}

impl Data {
    /// Reads `@FILE`, inline JSON, `TYPE:1,2,3`, `TYPE[N]:RULE` or `&NAME`.
    ///
    /// JSON is laid out as `layout`, and needs one. `seed` decides what `random` gives.
    pub fn parse(text: &str, layout: Option<&Layout>, seed: u64) -> Result<Self> {
        let text = text.trim();
        if let Some(path) = text.strip_prefix('@') {
            return Self::open(Path::new(path), layout);
        }
        if text.starts_with('&') {
            return Self::list(Scalar::U64, text, layout);
        }
        let Some((ty, rest)) = text
            .split_once(':')
            .filter(|_| !text.starts_with(['[', '{', '"']))
        else {
            let is_json = text.starts_with(['[', '{', '"'])
                || serde_json::from_str::<serde_json::Value>(text).is_ok();
            return if is_json {
                json::read(text, layout)
            } else {
                Err(not_data(format!("`{text}` is not data")))
            };
        };
        let (name, count) = ty
            .strip_suffix(']')
            .and_then(|ty| ty.split_once('['))
            .unzip();
        let name = name.unwrap_or(ty);
        let scalar =
            Scalar::named(name).ok_or_else(|| not_data(format!("`{name}` is not a type")))?;
        let Some(count) = count else {
            return Self::list(scalar, rest, layout);
        };
        let count = Scalar::U64
            .parse(count.trim())
            .map_err(|_| not_data(format!("`{count}` is not a length")))?;
        let origin = match rest.trim() {
            "iota" => Origin::Iota(scalar),
            "random" => Origin::Random(scalar, seed),
            value => Origin::Repeat(scalar, scalar.parse(value).map_err(not_data)?),
        };
        Ok(Self::new(
            count.saturating_mul(scalar.size() as u64),
            origin,
            Some(scalar),
        ))
    }

    /// Bytes that are already in memory.
    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        Self::new(bytes.len() as u64, Origin::Bytes(bytes), None)
    }

    fn new(size: u64, origin: Origin, scalar: Option<Scalar>) -> Self {
        Self {
            size,
            origin,
            scalar,
            addresses: Vec::new(),
            shape: Vec::new(),
        }
    }

    /// Values parted by commas. One may name another type, which holds from there on and starts at its own alignment.
    fn list(first: Scalar, items: &str, layout: Option<&Layout>) -> Result<Self> {
        let mut scalar = first;
        let mut mixed = false;
        let mut bytes = Vec::new();
        let mut addresses = Vec::new();
        for mut item in items
            .trim_end()
            .trim_end_matches(',')
            .split(',')
            .map(str::trim)
        {
            if let Some((Some(next), value)) = item
                .split_once(':')
                .map(|(name, value)| (Scalar::named(name), value))
            {
                (scalar, item, mixed) = (next, value.trim(), true);
            }
            let at = bytes.len().next_multiple_of(scalar.size());
            bytes.resize(at + scalar.size(), 0);
            let ty = layout
                .filter(|_| item.starts_with('&'))
                .and_then(|layout| leaf_at(layout, at.try_into().ok()?));
            match Address::parse(item, at, ty) {
                Some(address) if scalar == Scalar::U64 => addresses.push(address),
                Some(_) => {
                    return Err(not_data(format!(
                        "the address `{item}` is a u64, not a {scalar}"
                    )));
                }
                None => scalar.store(&mut bytes, at, scalar.parse(item).map_err(not_data)?),
            }
        }
        Ok(Self {
            scalar: (!mixed).then_some(first),
            addresses,
            ..Self::from_bytes(bytes)
        })
    }

    fn open(path: &Path, layout: Option<&Layout>) -> Result<Self> {
        let metadata = path
            .metadata()
            .map_err(|error| file::unreadable(path, &error))?;
        match Format::of(path) {
            Format::Json => json::read(&file::text(&file::read(path)?), layout)
                .map_err(|error| file::name(error, path)),
            Format::Npy => npy::open(path, metadata.len(), layout),
            // A pipe can be read only once.
            Format::Raw | Format::Png if !metadata.is_file() => {
                file::read(path).map(Self::from_bytes)
            }
            Format::Raw | Format::Png => Ok(Self::new(
                metadata.len(),
                Origin::File {
                    path: path.into(),
                    start: 0,
                    swap: 1,
                },
                None,
            )),
        }
    }

    /// The size in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The type of its values, if it states one.
    pub fn scalar(&self) -> Option<Scalar> {
        self.scalar
    }

    /// The device addresses that it holds.
    pub fn addresses(&self) -> &[Address] {
        &self.addresses
    }

    /// Whether it is a pattern of zeros, which a fresh buffer holds already.
    pub fn is_zero(&self) -> bool {
        matches!(self.origin, Origin::Repeat(_, 0))
    }

    /// Writes the data into `bytes`, which has its size. `address_of` gives the device address of a named buffer.
    pub fn fill(&self, bytes: &mut [u8], address_of: &dyn Fn(&str) -> Result<u64>) -> Result<()> {
        match self.origin {
            Origin::Bytes(ref own) => bytes.copy_from_slice(own),
            Origin::File {
                ref path,
                start,
                swap,
            } => {
                let read = File::open(path).and_then(|mut file| {
                    file.seek(SeekFrom::Start(start))?;
                    file.read_exact(bytes)
                });
                read.map_err(|error| file::unreadable(path, &error))?;
                if swap > 1 {
                    bytes.chunks_exact_mut(swap).for_each(<[u8]>::reverse);
                }
            }
            Origin::Repeat(scalar, bits) => generate(bytes, scalar, |_| bits),
            Origin::Iota(scalar) => generate(bytes, scalar, |index| {
                scalar.cast(Value::Int(index as i128))
            }),
            Origin::Random(scalar, seed) => {
                let mut rng = fastrand::Rng::with_seed(seed);
                // No more digits than the type has, so that rounding cannot reach 1.
                let digits = [(Scalar::F16, 11), (Scalar::F32, 24), (Scalar::F64, 53)];
                match digits.into_iter().find(|&(float, _)| float == scalar) {
                    Some((_, digits)) => generate(bytes, scalar, |_| {
                        scalar.cast(Value::Float(
                            (rng.u64(..) >> (64 - digits)) as f64 / (1_u64 << digits) as f64,
                        ))
                    }),
                    None => generate(bytes, scalar, |_| rng.u64(..)),
                }
            }
        }
        for address in &self.addresses {
            Scalar::U64.store(
                bytes,
                address.at,
                address_of(&address.buffer)?.wrapping_add(address.addend),
            );
        }
        Ok(())
    }
}

fn generate(bytes: &mut [u8], scalar: Scalar, mut bits: impl FnMut(usize) -> u64) {
    fn each<const N: usize>(bytes: &mut [u8], bits: &mut impl FnMut(usize) -> u64) {
        for (index, place) in bytes.as_chunks_mut::<N>().0.iter_mut().enumerate() {
            place.copy_from_slice(&bits(index).to_le_bytes()[..N]);
        }
    }
    match scalar.size() {
        1 => each::<1>(bytes, &mut bits),
        2 => each::<2>(bytes, &mut bits),
        4 => each::<4>(bytes, &mut bits),
        _ => each::<8>(bytes, &mut bits),
    }
}

fn not_data(message: String) -> Diagnostic {
    Diagnostic::usage("invalid-data", message).help(
        "data is `@FILE`, JSON, `TYPE:1,2,3`, or `TYPE[N]:` and then one value, `iota` or `random`; \
         the types are u8 to u64, i8 to i64 and f16 to f64",
    )
}

/// The type that a scalar or a pointer is stored as.
fn leaf(layout: &Layout) -> Option<Scalar> {
    match layout.shape {
        Shape::Scalar(scalar) => Some(scalar.into()),
        Shape::Pointer(_) => Some(if layout.size == 4 {
            Scalar::U32
        } else {
            Scalar::U64
        }),
        _ => None,
    }
}

/// The type of the scalar or pointer that starts at byte `at`.
fn leaf_at(layout: &Layout, at: u32) -> Option<TypeId> {
    let index = match &layout.shape {
        Shape::Sequence { stride, .. } => at.checked_div(*stride)?,
        Shape::Struct { members, .. } => {
            (0..)
                .zip(members)
                .filter(|(_, member)| member.offset <= at)
                .max_by_key(|(_, member)| member.offset)?
                .0
        }
        _ => return (at == 0).then_some(layout.ty),
    };
    layout
        .part(index)
        .and_then(|(offset, part)| leaf_at(part, at - offset))
}

/// The one scalar type that `layout` is made of, if there is only one.
pub fn sole_scalar(layout: &Layout) -> Option<Scalar> {
    let mut found = None;
    let mut waiting = vec![layout];
    let mut seen = std::collections::HashSet::new();
    while let Some(layout) = waiting.pop() {
        match &layout.shape {
            _ if !seen.insert(layout.ty) => {}
            Shape::Sequence { element, .. } => waiting.push(element),
            Shape::Struct { members, .. } => {
                waiting.extend(members.iter().map(|member| &*member.layout))
            }
            _ if *found.get_or_insert(leaf(layout)) != leaf(layout) => return None,
            _ => {}
        }
    }
    found?
}

/// What a struct with a single member holds, at any depth, and its offset.
fn unwrapped(mut layout: &Layout) -> (usize, &Layout) {
    let mut offset = 0;
    while let Shape::Struct { members, .. } = &layout.shape
        && let [only] = &members[..]
    {
        (offset, layout) = (offset + only.offset as usize, &only.layout);
    }
    (offset, layout)
}

impl From<spirula_ir::Scalar> for Scalar {
    /// A boolean is stored as a `u32`.
    fn from(scalar: spirula_ir::Scalar) -> Self {
        let kind = match scalar.kind {
            spirula_ir::ScalarKind::Signed => ScalarKind::Signed,
            spirula_ir::ScalarKind::Float => ScalarKind::Float,
            _ => ScalarKind::Unsigned,
        };
        Self::new(kind, scalar.width.bits()).unwrap_or(Self::U32)
    }
}
