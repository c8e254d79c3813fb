//! The type of a buffer's elements, flattened to its scalars and their offsets by the std140 or
//! std430 rules.

use std::sync::Arc;

use half::f16;
use spirula_data::{Scalar, ScalarKind, Value};
use spirula_image::{Aspect, Format, Numeric};

/// The most scalars that one element may hold.
pub(crate) const MAX_FIELDS: usize = 1 << 16;
/// The most bytes that one element may take.
const MAX_SIZE: u64 = u32::MAX as u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LayoutRules {
    Std140,
    Std430,
}

impl LayoutRules {
    /// The alignment of an array, a matrix or a struct whose parts need `align`.
    fn aggregate_alignment(self, align: u64) -> u64 {
        match self {
            Self::Std140 => align.max(16),
            Self::Std430 => align,
        }
    }
}

/// One scalar of an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Field {
    pub offset: u64,
    pub scalar: Scalar,
    /// Its place in its vector or column. In a texel, that is 0 for red to 3 for alpha.
    pub component: usize,
}

/// A member of a struct.
#[derive(Clone, Copy)]
pub(crate) struct Member<'e> {
    pub element: &'e Element,
    /// With none, it follows the member before it.
    pub offset: Option<u64>,
}

/// Invariant: there is at least one field, and the fields ascend without overlap inside `size`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Element {
    pub fields: Arc<[Field]>,
    /// What it is as a texel or a vertex, if it is a scalar or a vector.
    pub format: Option<Format>,
    size: u64,
    align: u64,
}

impl Element {
    pub fn vector(scalar: Scalar, length: usize) -> Self {
        let width = scalar.size() as u64;
        let fields = (0..length).map(|component| Field {
            offset: component as u64 * width,
            scalar,
            component,
        });
        let numeric = match scalar.kind() {
            ScalarKind::Float => "SFLOAT",
            ScalarKind::Signed => "SINT",
            _ => "UINT",
        };
        Self {
            fields: fields.collect(),
            format: uniform_format(length, scalar.bits(), numeric),
            size: length as u64 * width,
            align: length.next_power_of_two() as u64 * width,
        }
    }

    /// An array of these, or a matrix with these as columns. There is none if the stride is too
    /// small, or the whole is empty or too large.
    pub fn array(&self, length: usize, stride: Option<u64>, rules: LayoutRules) -> Option<Self> {
        let align = rules.aggregate_alignment(self.align);
        let stride = stride.unwrap_or(self.size.next_multiple_of(align));
        let size = stride.checked_mul(length as u64)?;
        let field_count = length.saturating_mul(self.fields.len());
        if stride < self.size || size > MAX_SIZE || !(1..=MAX_FIELDS).contains(&field_count) {
            return None;
        }
        let fields = (0..length as u64).flat_map(|index| self.fields_at(index * stride));
        Some(Self {
            fields: fields.collect(),
            format: self.format.filter(|_| length == 1),
            size,
            align,
        })
    }

    /// A struct. There is none if it is empty or too large, or if its members overlap.
    pub fn structure(
        members: &[Member<'_>],
        stride: Option<u64>,
        rules: LayoutRules,
    ) -> Option<Self> {
        let mut fields = Vec::new();
        let mut end = 0_u64;
        for &Member { element, offset } in members {
            let offset = offset.unwrap_or(end.next_multiple_of(element.align));
            if offset < end || fields.len() + element.fields.len() > MAX_FIELDS {
                return None;
            }
            fields.extend(element.fields_at(offset));
            end = offset + element.size;
        }
        let strictest = members.iter().map(|member| member.element.align).max()?;
        let align = rules.aggregate_alignment(strictest);
        let size = stride.unwrap_or(end.next_multiple_of(align));
        if size < end || size > MAX_SIZE {
            return None;
        }
        Some(Self {
            fields: fields.into(),
            format: None,
            size,
            // A stride that is given holds even where it is no multiple of the alignment.
            align: align.min(1 << size.trailing_zeros()),
        })
    }

    /// A texel, with a field for each channel, or one for them all if they are packed. Three
    /// channels take the room of four, as in a vector.
    pub fn texel(format: Format) -> Self {
        let fields = channel_fields(format).unwrap_or_else(|| {
            let scalar = Scalar::new(ScalarKind::Unsigned, format.bytes() * 8);
            vec![Field {
                offset: 0,
                scalar: scalar.expect("a packed texel is one integer"),
                component: 0,
            }]
        });
        let size = u64::from(format.bytes());
        Self {
            fields: fields.into(),
            format: Some(format),
            size,
            align: size.next_power_of_two(),
        }
    }

    /// With no padding after it, as in an image.
    pub fn tight(self) -> Self {
        Self {
            align: 1 << self.size.trailing_zeros(),
            ..self
        }
    }

    /// The bytes from one element to the next.
    pub fn stride(&self) -> u64 {
        self.size.next_multiple_of(self.align)
    }

    /// The bytes of the whole elements that `values` scalars take.
    pub fn bytes_for(&self, values: usize) -> u64 {
        values.div_ceil(self.fields.len()) as u64 * self.stride()
    }

    /// The fields of one element after another, without end, from the byte `start`.
    pub fn fields_from(&self, start: u64) -> impl Iterator<Item = Field> {
        (0..).flat_map(move |index| self.fields_at(start + index * self.stride()))
    }

    fn fields_at(&self, start: u64) -> impl Iterator<Item = Field> {
        self.fields.iter().map(move |&field| Field {
            offset: start + field.offset,
            ..field
        })
    }
}

/// A field for each channel of a format, unless they are packed or no scalar has their size.
fn channel_fields(format: Format) -> Option<Vec<Field>> {
    if format.name().contains("PACK") {
        return None;
    }
    let aspects = [Aspect::Color, Aspect::Depth, Aspect::Stencil];
    let mut fields = Vec::new();
    for texel in aspects
        .into_iter()
        .filter_map(|aspect| format.aspect(aspect))
    {
        for (component, channel) in texel.channels.iter().enumerate() {
            let Some(channel) = channel else { continue };
            let kind = match channel.numeric {
                Numeric::Sfloat => ScalarKind::Float,
                numeric if numeric.has_sign() => ScalarKind::Signed,
                _ => ScalarKind::Unsigned,
            };
            fields.push(Field {
                offset: (channel.offset / 8).into(),
                scalar: Scalar::new(kind, channel.bits)?,
                component,
            });
        }
    }
    fields.sort_by_key(|field| field.offset);
    Some(fields)
}

/// The format whose channels all have the same size, such as `R16G16_SINT` for 2, 16 and `SINT`.
pub(crate) fn uniform_format(channels: usize, bits: u32, numeric: &str) -> Option<Format> {
    let letters = "RGBA".chars().take(channels);
    let channels: String = letters.map(|letter| format!("{letter}{bits}")).collect();
    Format::from_name(&format!("{channels}_{numeric}"))
}

/// An integer type by a name such as `int8` or `uint64`.
pub(crate) fn sized_integer(name: &str) -> Option<Scalar> {
    match name.split_once("int")? {
        ("", bits) => Scalar::new(ScalarKind::Signed, bits.parse().ok()?),
        ("u", bits) => Scalar::new(ScalarKind::Unsigned, bits.parse().ok()?),
        _ => None,
    }
}

/// The bits that a script means by `value`. As in Amber, an integer wraps and a half float is
/// rounded toward zero.
pub(crate) fn cast(scalar: Scalar, value: Value) -> u64 {
    if scalar != Scalar::F16 {
        return scalar.cast(value);
    }
    let single = value.to_f64() as f32;
    let nearest = f16::from_f32(single);
    let was_rounded_away = nearest.to_f32().abs() > single.abs();
    u64::from(nearest.to_bits()) - u64::from(was_rounded_away)
}

#[cfg(test)]
mod tests {
    use super::LayoutRules::{Std140, Std430};
    use super::*;

    #[track_caller]
    fn assert_layout(element: Option<Element>, offsets: &[u64], stride: u64) {
        let element = element.unwrap();
        let found: Vec<u64> = element.fields.iter().map(|field| field.offset).collect();
        assert_eq!(found, offsets);
        assert_eq!(element.stride(), stride);
    }

    #[test]
    fn layouts_follow_glsl() {
        let [float, vec2, vec3] = [1, 2, 3].map(|length| Element::vector(Scalar::F32, length));
        let member = |element, offset| Member { element, offset };
        assert_layout(Some(vec3.clone()), &[0, 4, 8], 16);
        assert_layout(vec2.array(2, None, Std430), &[0, 4, 8, 12], 16);
        assert_layout(vec2.array(2, None, Std140), &[0, 4, 16, 20], 32);

        let members = [
            member(&float, None),
            member(&vec3, None),
            member(&float, None),
        ];
        let offsets = [0, 16, 20, 24, 28];
        assert_layout(Element::structure(&members, None, Std430), &offsets, 32);
        assert_layout(Element::structure(&members, Some(36), Std430), &offsets, 36);

        let overlapping = [member(&vec2, None), member(&float, Some(4))];
        assert_eq!(Element::structure(&overlapping, None, Std430), None);
    }

    #[test]
    fn half_floats_are_truncated() {
        let half = |value| cast(Scalar::F16, Value::Float(value));
        assert_eq!(
            [1.0, 1.0009, -1.0009, 1e9, f64::INFINITY].map(half),
            [0x3c00, 0x3c00, 0xbc00, 0x7bff, 0x7c00]
        );
    }
}
