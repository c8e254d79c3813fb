//! The type of a buffer's elements, flattened to its scalars and their offsets by the std140 or std430 rules.

use std::sync::Arc;

use half::f16;
use spirula_data::{Scalar, ScalarKind, Value};
use spirula_image::{Aspect, Format, Numeric};

/// The most scalars that one element may hold.
pub(crate) const MAX_FIELDS: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rules {
    Std140,
    Std430,
}

impl Rules {
    /// The alignment of an array, a matrix or a struct whose parts need `align`.
    fn aggregate(self, align: u64) -> u64 {
        if self == Self::Std140 {
            align.max(16)
        } else {
            align
        }
    }
}

/// One scalar of an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Field {
    pub offset: u64,
    pub scalar: Scalar,
    /// Its place in its vector or column; in a texel, 0 for red to 3 for alpha.
    pub component: usize,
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
        let size = length as u64 * width;
        let align = length.next_power_of_two() as u64 * width;
        let numeric = match scalar.kind() {
            ScalarKind::Float => "SFLOAT",
            ScalarKind::Signed => "SINT",
            _ => "UINT",
        };
        let channels = String::from_iter(
            "RGBA"
                .chars()
                .take(length)
                .map(|it| format!("{it}{}", scalar.bits())),
        );
        Self {
            fields: fields.collect(),
            format: Format::from_name(&format!("{channels}_{numeric}")),
            size,
            align,
        }
    }

    /// An array of these, or a matrix with these as columns. None if the stride is too small or the whole too large.
    pub fn array(&self, length: usize, stride: Option<u64>, rules: Rules) -> Option<Self> {
        let align = rules.aggregate(self.align);
        let stride = stride.unwrap_or(self.size.next_multiple_of(align));
        let size = stride
            .checked_mul(length as u64)
            .filter(|&size| size <= u32::MAX.into())?;
        let fields = (0..length as u64).flat_map(|index| self.fields_at(index * stride));
        (stride >= self.size
            && (1..=MAX_FIELDS).contains(&length.saturating_mul(self.fields.len())))
        .then(|| Self {
            fields: fields.collect(),
            format: self.format.filter(|_| length == 1),
            size,
            align,
        })
    }

    /// A struct of members with their offsets, if given. None if it is empty or too large, or if members overlap.
    pub fn structure(
        members: &[(&Self, Option<u64>)],
        stride: Option<u64>,
        rules: Rules,
    ) -> Option<Self> {
        let mut fields = Vec::new();
        let mut end = 0_u64;
        for &(member, offset) in members {
            let offset = offset.unwrap_or(end.next_multiple_of(member.align));
            if offset < end || fields.len() + member.fields.len() > MAX_FIELDS {
                return None;
            }
            fields.extend(member.fields_at(offset));
            end = offset + member.size;
        }
        let align = rules.aggregate(members.iter().map(|(member, _)| member.align).max()?);
        let size = stride.unwrap_or(end.next_multiple_of(align));
        // A stride that is given holds even where it is no multiple of the alignment.
        let align = align.min(1 << size.trailing_zeros().min(8));
        let whole = Self {
            fields: fields.into(),
            format: None,
            size,
            align,
        };
        (end <= size && size <= u32::MAX.into()).then_some(whole)
    }

    /// A texel, with a field for each channel, or one for them all if they are packed. Three channels take the room of
    /// four, as in a vector.
    pub fn texel(format: Format) -> Self {
        let aspects = [Aspect::Color, Aspect::Depth, Aspect::Stencil]
            .into_iter()
            .filter_map(|it| format.aspect(it));
        let channels =
            aspects.flat_map(|texel| (0..4).filter_map(|n| Some((n, texel.channels[n]?))));
        let fields = channels.map(|(component, channel)| {
            let kind = match channel.numeric {
                Numeric::Sfloat => ScalarKind::Float,
                numeric if numeric.has_sign() => ScalarKind::Signed,
                _ => ScalarKind::Unsigned,
            };
            Some(Field {
                offset: (channel.offset / 8).into(),
                scalar: Scalar::new(kind, channel.bits)?,
                component,
            })
        });
        let size = u64::from(format.bytes());
        let mut fields = fields
            .collect::<Option<Vec<_>>>()
            .filter(|_| !format.name().contains("PACK"))
            .unwrap_or_else(|| {
                let scalar = Scalar::new(ScalarKind::Unsigned, format.bytes() * 8)
                    .expect("it is packed in one integer");
                vec![Field {
                    offset: 0,
                    scalar,
                    component: 0,
                }]
            });
        fields.sort_by_key(|field| field.offset);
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

/// The bits that a script means by `value`. An integer wraps, and a half float is truncated, as in Amber.
pub(crate) fn cast(scalar: Scalar, value: Value) -> u64 {
    if scalar != Scalar::F16 {
        return scalar.cast(value);
    }
    let single = value.to_f64() as f32;
    let nearest = f16::from_f32(single);
    u64::from(nearest.to_bits()) - u64::from(nearest.to_f32().abs() > single.abs())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn offsets(element: &Element) -> (Vec<u64>, u64) {
        (
            element.fields.iter().map(|field| field.offset).collect(),
            element.stride(),
        )
    }

    #[test]
    fn layouts_follow_glsl() {
        let [float, vec2, vec3] = [1, 2, 3].map(|length| Element::vector(Scalar::F32, length));
        assert_eq!(offsets(&vec3), (vec![0, 4, 8], 16));
        assert_eq!(
            offsets(&vec2.array(2, None, Rules::Std430).unwrap()),
            (vec![0, 4, 8, 12], 16)
        );
        assert_eq!(
            offsets(&vec2.array(2, None, Rules::Std140).unwrap()),
            (vec![0, 4, 16, 20], 32)
        );
        let members = [(&float, None), (&vec3, None), (&float, None)];
        assert_eq!(
            offsets(&Element::structure(&members, None, Rules::Std430).unwrap()),
            (vec![0, 16, 20, 24, 28], 32)
        );
        assert_eq!(
            Element::structure(&members, Some(36), Rules::Std430)
                .unwrap()
                .stride(),
            36
        );
        assert_eq!(
            Element::structure(&[(&vec2, None), (&float, Some(4))], None, Rules::Std430),
            None
        );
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
