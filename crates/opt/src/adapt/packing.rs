//! Gives the members of a struct the offsets of a layout rule.
//!
//! Other types may share the arrays and structs inside it, so those keep their strides and offsets,
//! and each member gets the room that it really takes.

use std::ops::Range;
use std::str::FromStr;

use rustc_hash::FxHashSet;
use spirula_binary::{Diagnostic, Result, TypeId, view};
use spirula_ir::{Constants, Layout, Layouts, Section, Sequence, Shape, SpecValues};
use spirula_spec::{Decoration, Op};

use crate::context::Context;
use crate::module::flatten_decorations;

/// The size of a register of a constant buffer, which is also the least alignment of an aggregate
/// under std140.
const REGISTER_BYTES: u32 = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LayoutRule {
    Std140,
    Std430,
    Scalar,
    HlslCbuffer,
}

impl FromStr for LayoutRule {
    type Err = Diagnostic;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "std140" | "std140EnhancedLayout" => Ok(Self::Std140),
            "std430" | "std430EnhancedLayout" => Ok(Self::Std430),
            "scalar" | "scalarEnhancedLayout" => Ok(Self::Scalar),
            "hlslCbuffer" | "hlslCbufferPackOffset" => Ok(Self::HlslCbuffer),
            _ => {
                let message = format!("`{name}` is not std140, std430, scalar or hlslCbuffer");
                Err(Diagnostic::usage("usage", message))
            }
        }
    }
}

impl LayoutRule {
    fn alignment(self, layout: &Layout) -> u32 {
        match self {
            Self::Std140 | Self::HlslCbuffer if is_aggregate(layout) => {
                layout.align.max(REGISTER_BYTES)
            }
            Self::Std140 | Self::Std430 => layout.align,
            Self::Scalar | Self::HlslCbuffer => widest_scalar(layout),
        }
    }

    /// The bytes that a member takes if the one before it ends at `previous_end`, unless they are
    /// beyond 32 bits.
    fn place(self, layout: &Layout, previous_end: u32) -> Option<Range<u32>> {
        let alignment = self.alignment(layout);
        let mut start = previous_end.checked_next_multiple_of(alignment)?;
        let crosses_register = layout.size > REGISTER_BYTES - start % REGISTER_BYTES;
        if self == Self::HlslCbuffer && crosses_register {
            start = start.checked_next_multiple_of(REGISTER_BYTES)?;
        }
        let mut end = start.checked_add(layout.size)?;
        // Only HLSL lets a member start in the padding at the end of an aggregate.
        if is_aggregate(layout) && self != Self::HlslCbuffer {
            end = end.checked_add(trailing_padding(layout))?;
            end = end.checked_next_multiple_of(alignment)?;
        }
        Some(start..end)
    }
}

/// Whether a type is a matrix, an array or a struct.
fn is_aggregate(layout: &Layout) -> bool {
    match layout.shape {
        Shape::Scalar(_) | Shape::Pointer(_) => false,
        Shape::Sequence { kind, .. } => !matches!(kind, Sequence::Vector),
        _ => true,
    }
}

/// The size of the largest scalar in a type.
fn widest_scalar(layout: &Layout) -> u32 {
    let mut pending = vec![layout];
    let mut seen = FxHashSet::default();
    let mut widest = 1;
    while let Some(layout) = pending.pop() {
        if !seen.insert(layout.ty) {
            continue;
        }
        match &layout.shape {
            Shape::Sequence { element, .. } => pending.push(element),
            Shape::Struct { members, .. } => {
                pending.extend(members.iter().map(|member| &*member.layout))
            }
            _ => widest = widest.max(layout.size),
        }
    }
    widest
}

/// The bytes after a type's last scalar that Vulkan counts as its own, which are the rest of a
/// matrix's stride.
fn trailing_padding(layout: &Layout) -> u32 {
    match &layout.shape {
        Shape::Sequence {
            kind: Sequence::Matrix,
            element: column,
            stride: column_stride,
            ..
        } => {
            // The matrix's stride is between its rows if it is row-major, and else between its
            // columns.
            let row_stride = column.part(1).map_or(1, |(offset, _)| offset);
            let stride = row_stride.max(*column_stride).max(1);
            (stride - layout.size % stride) % stride
        }
        Shape::Sequence { element, .. } => trailing_padding(element),
        Shape::Struct { members, .. } => members
            .last()
            .map_or(0, |last| trailing_padding(&last.layout)),
        _ => 0,
    }
}

/// Lays out each struct that has this name.
pub(crate) fn pack_struct(cx: &mut Context<'_>, name: &str, rule: LayoutRule) -> Result<()> {
    let structs: Vec<TypeId> = cx
        .views::<view::TypeStruct>(Section::Globals)
        .map(|declared| declared.result)
        .filter(|ty| cx.name(ty.id()).is_some_and(|own_name| own_name == name))
        .collect();
    if structs.is_empty() {
        let message = format!("no struct has the name `{name}`");
        return Err(Diagnostic::error("no-such-struct", message));
    }
    flatten_decorations(cx)?;
    for ty in structs {
        set_offsets(cx, ty, rule)?;
    }
    Ok(())
}

fn set_offsets(cx: &mut Context<'_>, ty: TypeId, rule: LayoutRule) -> Result<()> {
    let constants = Constants::specialised(cx, &SpecValues::new());
    let layout = Layouts::new(cx, &constants).of(ty)?;
    let Shape::Struct { members, .. } = &layout.shape else {
        return Ok(());
    };
    let mut previous_end = 0;
    for (member, index) in members.iter().zip(0u32..) {
        let Some(bytes) = rule.place(&member.layout, previous_end) else {
            let message = format!("the offsets of {ty} would not fit in 32 bits");
            return Err(Diagnostic::error("limit", message));
        };
        previous_end = bytes.end;
        // A member with no offset gets none, since its struct is for variables that must have none.
        let offset = cx
            .decorations(ty.id())
            .find(|stated| stated.member == Some(index) && stated.decoration == Decoration::Offset);
        if let Some(offset) = offset
            && offset.parameters != [bytes.start]
        {
            let operands = (ty, index, Decoration::Offset, bytes.start);
            cx.rewrite(offset.inst, Op::MemberDecorate, operands)?;
        }
    }
    Ok(())
}
