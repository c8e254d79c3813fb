//! Vulkan's uncompressed formats. A format's name says where its channels are, so the table holds
//! little but names.

use std::fmt;
use std::sync::LazyLock;

use crate::Numeric::{self, *};
use crate::{Channel, Texel};

/// The numeric formats that come with channels of 8 bits, of 10, of 16, and of 32 or 64.
const OF_8: &[Numeric] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Srgb];
const OF_10: &[Numeric] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint];
const OF_16: &[Numeric] = &[Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Sfloat];
const WIDE: &[Numeric] = &[Uint, Sint, Sfloat];

/// Formats with consecutive numbers: each of the patterns, with each of the numeric formats.
struct Family {
    /// Vulkan's number for the first.
    first: u32,
    /// Their names, apart by spaces, with `*` in place of the numeric format.
    patterns: &'static str,
    numerics: &'static [Numeric],
}

const fn family(first: u32, patterns: &'static str, numerics: &'static [Numeric]) -> Family {
    Family {
        first,
        patterns,
        numerics,
    }
}

#[rustfmt::skip]
const FAMILIES: &[Family] = &[
    family(1, "R4G4_*_PACK8 R4G4B4A4_*_PACK16 B4G4R4A4_*_PACK16", &[Unorm]),
    family(4, "R5G6B5_*_PACK16 B5G6R5_*_PACK16", &[Unorm]),
    family(6, "R5G5B5A1_*_PACK16 B5G5R5A1_*_PACK16 A1R5G5B5_*_PACK16", &[Unorm]),
    family(9, "R8_* R8G8_* R8G8B8_* B8G8R8_* R8G8B8A8_* B8G8R8A8_* A8B8G8R8_*_PACK32", OF_8),
    family(58, "A2R10G10B10_*_PACK32 A2B10G10R10_*_PACK32", OF_10),
    family(70, "R16_* R16G16_* R16G16B16_* R16G16B16A16_*", OF_16),
    family(98, "R32_* R32G32_* R32G32B32_* R32G32B32A32_*", WIDE),
    family(110, "R64_* R64G64_* R64G64B64_* R64G64B64A64_*", WIDE),
    family(122, "B10G11R11_*_PACK32 E5B9G9R9_*_PACK32", &[Ufloat]),
    family(124, "D16_* X8_D24_*_PACK32", &[Unorm]),
    family(126, "D32_*", &[Sfloat]),
    family(127, "S8_*", &[Uint]),
    family(128, "D16_*_S8_UINT D24_*_S8_UINT", &[Unorm]),
    family(130, "D32_*_S8_UINT", &[Sfloat]),
    family(1_000_340_000, "A4R4G4B4_*_PACK16 A4B4G4R4_*_PACK16", &[Unorm]),
    family(1_000_470_000, "A1B5G5R5_*_PACK16 A8_*", &[Unorm]),
];

struct Entry {
    number: u32,
    name: String,
    /// By [`Aspect`].
    texels: [Option<Texel>; 3],
}

/// Every format, in the order of their numbers.
static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let mut entries = Vec::new();
    for family in FAMILIES {
        let mut number = family.first;
        for pattern in family.patterns.split(' ') {
            for &numeric in family.numerics {
                entries.push(Entry {
                    number,
                    name: pattern.replace('*', &format!("{numeric:?}").to_uppercase()),
                    texels: texels(pattern, numeric),
                });
                number += 1;
            }
        }
    }
    entries
});

/// A part of a format's name, such as `G6`.
struct NamedField {
    letter: char,
    bits: u32,
}

/// The fields of a pattern, from the lowest bit. A name lists them in that order, unless it is
/// packed: it then starts from the highest.
fn fields(pattern: &str) -> Vec<NamedField> {
    let mut fields = Vec::new();
    for word in pattern.split('_').filter(|word| !word.starts_with("PACK")) {
        let letters = word.chars().filter(char::is_ascii_alphabetic);
        let sizes = word
            .split(char::is_alphabetic)
            .filter_map(|digits| digits.parse().ok());
        fields.extend(
            letters
                .zip(sizes)
                .map(|(letter, bits)| NamedField { letter, bits }),
        );
    }
    if pattern.contains("PACK") {
        fields.reverse();
    }
    fields
}

/// The channels of each aspect of a format.
fn texels(pattern: &str, numeric: Numeric) -> [Option<Texel>; 3] {
    let fields = fields(pattern);
    let mut bytes = fields.iter().map(|field| field.bits).sum::<u32>() / 8;
    if pattern.starts_with('D') {
        // Depth beside stencil is padded, so that it is aligned in every texel.
        bytes = bytes.next_power_of_two();
    }
    let no_channels = Texel {
        bytes,
        channels: [None; 4],
        shares_exponent: pattern.starts_with('E'),
    };
    let mut texels = [None::<Texel>; 3];
    let mut offset = 0;
    for NamedField { letter, bits } in fields {
        let mut add = |aspect: Aspect, component: usize, numeric: Numeric| {
            let texel = texels[aspect as usize].get_or_insert(no_channels);
            texel.channels[component] = Some(Channel {
                offset,
                bits,
                numeric,
            });
        };
        match letter {
            'R' => add(Aspect::Color, 0, numeric),
            'G' => add(Aspect::Color, 1, numeric),
            'B' => add(Aspect::Color, 2, numeric),
            'A' if numeric == Srgb => add(Aspect::Color, 3, Unorm),
            'A' => add(Aspect::Color, 3, numeric),
            'D' => add(Aspect::Depth, 0, numeric),
            'S' => add(Aspect::Stencil, 0, Uint),
            // Padding and a shared exponent are not channels.
            _ => {}
        }
        offset += bits;
    }
    texels
}

crate::choices! {
    /// The part of a texel that is read or written.
    Aspect { Color, Depth, Stencil }
}

/// An uncompressed colour, depth or stencil format. It holds its place among [all](Self::all).
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Format(u8);

#[allow(missing_docs, reason = "Vulkan defines them")]
impl Format {
    pub const R8G8B8A8_UNORM: Self = Self(36);
    pub const R8G8B8A8_SRGB: Self = Self(42);
    pub const B8G8R8A8_UNORM: Self = Self(43);
    pub const R32G32B32A32_SFLOAT: Self = Self(108);
    pub const D32_SFLOAT: Self = Self(125);
}

impl Format {
    /// Every format.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        (0..ENTRIES.len() as u8).map(Self)
    }

    /// The one with this `VkFormat`.
    pub fn from_number(number: u32) -> Option<Self> {
        ENTRIES
            .binary_search_by_key(&number, |entry| entry.number)
            .ok()
            .map(|index| Self(index as u8))
    }

    /// The one that Vulkan calls this, without `VK_FORMAT_` and in either case.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::all().find(|format| format.name().eq_ignore_ascii_case(name))
    }

    fn entry(self) -> &'static Entry {
        &ENTRIES[usize::from(self.0)]
    }

    /// Its `VkFormat`.
    pub fn number(self) -> u32 {
        self.entry().number
    }

    /// Its place among [all](Self::all).
    pub fn index(self) -> u8 {
        self.0
    }

    /// Its name, such as `R8G8B8A8_UNORM`.
    pub fn name(self) -> &'static str {
        &self.entry().name
    }

    /// The channels of one aspect, if it has that. Depth and stencil are each the first component
    /// of theirs.
    pub fn aspect(self, aspect: Aspect) -> Option<&'static Texel> {
        self.entry().texels[aspect as usize].as_ref()
    }

    /// Colour, or else depth, or else stencil.
    pub fn first_aspect(self) -> Aspect {
        [Aspect::Color, Aspect::Depth]
            .into_iter()
            .find(|&aspect| self.aspect(aspect).is_some())
            .unwrap_or(Aspect::Stencil)
    }

    /// The channels of its first aspect.
    pub fn texel(self) -> &'static Texel {
        self.aspect(self.first_aspect())
            .expect("every format has an aspect")
    }

    /// The bytes from one texel to the next. Depth and stencil lie side by side, in 4 or 8.
    pub fn bytes(self) -> u32 {
        self.texel().bytes
    }
}

impl Default for Format {
    fn default() -> Self {
        Self::R8G8B8A8_UNORM
    }
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl fmt::Debug for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
