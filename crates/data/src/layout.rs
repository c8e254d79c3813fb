//! Questions about a shader's types. A *leaf* is a scalar or a pointer: a type with no parts.

use std::collections::HashSet;

use spirula_binary::TypeId;
use spirula_ir::{Layout, Shape};

use crate::{Scalar, ScalarKind};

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

/// The number type that a leaf is stored as, or `None` for a type with parts.
pub(crate) fn stored_as(layout: &Layout) -> Option<Scalar> {
    match layout.shape {
        Shape::Scalar(scalar) => Some(scalar.into()),
        Shape::Pointer(_) if layout.size == 4 => Some(Scalar::U32),
        Shape::Pointer(_) => Some(Scalar::U64),
        _ => None,
    }
}

/// Each type of scalar or pointer that occurs in a type, once.
pub fn leaves(layout: &Layout) -> impl Iterator<Item = &Layout> {
    let mut waiting = vec![layout];
    let mut seen = HashSet::new();
    std::iter::from_fn(move || {
        loop {
            let next = waiting.pop()?;
            match &next.shape {
                _ if !seen.insert(next.ty) => {}
                Shape::Sequence { element, .. } => waiting.push(element),
                Shape::Struct { members, .. } => {
                    waiting.extend(members.iter().map(|member| &*member.layout));
                }
                _ => return Some(next),
            }
        }
    })
}

/// The one number type that `layout` is made of, if there is only one.
pub fn sole_scalar(layout: &Layout) -> Option<Scalar> {
    let mut scalars = leaves(layout).filter_map(stored_as);
    let first = scalars.next()?;
    scalars.all(|scalar| scalar == first).then_some(first)
}

/// The type of the leaf that starts at byte `offset`, if one does.
pub(crate) fn leaf_type_at(layout: &Layout, offset: u32) -> Option<TypeId> {
    let index = match &layout.shape {
        Shape::Sequence { stride, .. } => offset.checked_div(*stride)?,
        Shape::Struct { members, .. } => {
            let (index, _) = (0..)
                .zip(members)
                .filter(|(_, member)| member.offset <= offset)
                .max_by_key(|(_, member)| member.offset)?;
            index
        }
        _ => return (offset == 0).then_some(layout.ty),
    };
    let (part_offset, part) = layout.part(index)?;
    leaf_type_at(part, offset - part_offset)
}

/// The offset and the type of what is inside any number of structs that have a single member.
pub(crate) fn inside_wrappers(mut layout: &Layout) -> (usize, &Layout) {
    let mut offset = 0;
    while let Shape::Struct { members, .. } = &layout.shape
        && let [only] = &members[..]
    {
        offset += only.offset as usize;
        layout = &only.layout;
    }
    (offset, layout)
}
