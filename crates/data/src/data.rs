//! What a buffer is to hold.
//!
//! A [`Data`] knows its size, and writes a pattern or a file straight into the memory that it is
//! given, as often as it is asked to. Only lists and JSON, which are small beside their text, are
//! held as bytes.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use spirula_binary::{Result, TypeId};
use spirula_ir::Layout;

use crate::{FileFormat, Scalar, Value, file, json, npy};

/// A recipe for the contents of a buffer.
#[derive(Debug)]
pub struct Data {
    size: u64,
    origin: Origin,
    /// The type of its values, if it states one.
    pub(crate) scalar: Option<Scalar>,
    pub(crate) addresses: Vec<Address>,
    /// The lengths of a NumPy array's axes. Other data has none.
    pub(crate) shape: Vec<u64>,
}

#[derive(Debug)]
enum Origin {
    Bytes(Vec<u8>),
    File(FileRange),
    Pattern(Scalar, Pattern),
}

/// The bytes of a file from some offset to its end.
#[derive(Debug)]
pub(crate) struct FileRange {
    pub path: PathBuf,
    pub start: u64,
    /// The size of each number, if the numbers are big-endian.
    pub big_endian_size: Option<usize>,
}

/// A rule that gives each element its value.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Pattern {
    /// These bits in every element.
    Repeat(u64),
    /// 0, 1, 2 and so on.
    Iota,
    /// Any integers, or floats from 0 up to 1.
    Random { seed: u64 },
}

/// A place in some data that holds another buffer's device address.
#[derive(Debug)]
pub struct Address {
    /// The name after the `&`.
    pub buffer: String,
    /// The shader's type for the place, where that is known.
    pub ty: Option<TypeId>,
    /// Where in the data the address goes.
    offset: usize,
    /// How far into the other buffer it points.
    addend: u64,
}

impl Address {
    /// Reads `&NAME` or `&NAME+BYTES`.
    pub(crate) fn parse(text: &str, offset: usize, ty: Option<TypeId>) -> Option<Self> {
        let text = text.strip_prefix('&')?;
        let (name, addend) = text
            .rsplit_once('+')
            .and_then(|(name, addend)| Some((name, Scalar::U64.parse(addend).ok()?)))
            .unwrap_or((text, 0));
        Some(Self {
            buffer: name.to_owned(),
            ty,
            offset,
            addend,
        })
    }
}

impl Data {
    fn new(size: u64, origin: Origin, scalar: Option<Scalar>) -> Self {
        Self {
            size,
            origin,
            scalar,
            addresses: Vec::new(),
            shape: Vec::new(),
        }
    }

    /// Bytes that are already in memory.
    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        Self::new(bytes.len() as u64, Origin::Bytes(bytes), None)
    }

    /// `count` zeros of a type.
    pub fn zeros(scalar: Scalar, count: u64) -> Self {
        Self::from_pattern(scalar, count, Pattern::Repeat(0))
    }

    pub(crate) fn from_pattern(scalar: Scalar, count: u64, pattern: Pattern) -> Self {
        let size = count.saturating_mul(scalar.size() as u64);
        Self::new(size, Origin::Pattern(scalar, pattern), Some(scalar))
    }

    pub(crate) fn from_file(range: FileRange, size: u64) -> Self {
        Self::new(size, Origin::File(range), None)
    }

    /// The contents of a file, in the format that its extension stands for.
    pub(crate) fn open(path: &Path, layout: Option<&Layout>) -> Result<Self> {
        let metadata = path
            .metadata()
            .map_err(|error| file::unreadable(path, &error))?;
        match FileFormat::of(path) {
            FileFormat::Json => {
                let bytes = file::read(path)?;
                json::read(&file::text(&bytes), layout).map_err(|error| file::name(error, path))
            }
            FileFormat::Npy => npy::open(path, metadata.len(), layout),
            // A pipe can be read only once, so its bytes are kept.
            _ if !metadata.is_file() => file::read(path).map(Self::from_bytes),
            FileFormat::Raw | FileFormat::Png => {
                let whole = FileRange {
                    path: path.into(),
                    start: 0,
                    big_endian_size: None,
                };
                Ok(Self::from_file(whole, metadata.len()))
            }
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

    /// Whether it is a pattern of zeros, which fresh memory holds already.
    pub fn is_zero(&self) -> bool {
        matches!(self.origin, Origin::Pattern(_, Pattern::Repeat(0)))
    }

    /// Writes the data into `bytes`, which has its size. `address_of` gives the device address of
    /// the buffer with a name.
    pub fn fill(&self, bytes: &mut [u8], address_of: &dyn Fn(&str) -> Result<u64>) -> Result<()> {
        match &self.origin {
            Origin::Bytes(own) => bytes.copy_from_slice(own),
            Origin::File(range) => range
                .read(bytes)
                .map_err(|error| file::unreadable(&range.path, &error))?,
            &Origin::Pattern(scalar, pattern) => pattern.fill(bytes, scalar),
        }
        for address in &self.addresses {
            let value = address_of(&address.buffer)?.wrapping_add(address.addend);
            Scalar::U64.store(bytes, address.offset, value);
        }
        Ok(())
    }
}

impl FileRange {
    fn read(&self, bytes: &mut [u8]) -> io::Result<()> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(self.start))?;
        file.read_exact(bytes)?;
        if let Some(size) = self.big_endian_size {
            bytes.chunks_exact_mut(size).for_each(<[u8]>::reverse);
        }
        Ok(())
    }
}

impl Pattern {
    fn fill(self, bytes: &mut [u8], scalar: Scalar) {
        match self {
            Self::Repeat(bits) => generate(bytes, scalar, |_| bits),
            Self::Iota => generate(bytes, scalar, |index| {
                scalar.cast(Value::Int(index as i128))
            }),
            Self::Random { seed } => fill_randomly(bytes, scalar, seed),
        }
    }
}

fn fill_randomly(bytes: &mut [u8], scalar: Scalar, seed: u64) {
    let mut rng = fastrand::Rng::with_seed(seed);
    // A fraction gets no more binary digits than its type has, so that it cannot round up to 1.
    let digits = match scalar {
        Scalar::F16 => 11,
        Scalar::F32 => f32::MANTISSA_DIGITS,
        Scalar::F64 => f64::MANTISSA_DIGITS,
        _ => return generate(bytes, scalar, |_| rng.u64(..)),
    };
    let denominator = (1_u64 << digits) as f64;
    generate(bytes, scalar, |_| {
        let numerator = (rng.u64(..) >> (64 - digits)) as f64;
        scalar.cast(Value::Float(numerator / denominator))
    });
}

/// Gives each element the bits for its index. Each size has a loop of its own, for speed.
fn generate(bytes: &mut [u8], scalar: Scalar, bits: impl FnMut(usize) -> u64) {
    fn sized<const N: usize>(bytes: &mut [u8], mut bits: impl FnMut(usize) -> u64) {
        let (elements, _) = bytes.as_chunks_mut::<N>();
        for (index, element) in elements.iter_mut().enumerate() {
            element.copy_from_slice(&bits(index).to_le_bytes()[..N]);
        }
    }
    match scalar.size() {
        1 => sized::<1>(bytes, bits),
        2 => sized::<2>(bytes, bits),
        4 => sized::<4>(bytes, bits),
        _ => sized::<8>(bytes, bits),
    }
}
