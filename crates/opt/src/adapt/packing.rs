//! Gives the members of a struct the offsets of a layout rule.
//!
//! Other types may share the arrays and structs inside it, so those keep their strides and offsets, and each member
//! gets the room that it really takes.

use std::str::FromStr;

use rustc_hash::FxHashSet;
use spirula_binary::{Diagnostic, Result, TypeId};
use spirula_ir::{Constants, Layout, Layouts, Section, Sequence, Shape, SpecValues};
use spirula_spec::{Decoration, Op};

use crate::context::Context;

/// The bytes of a register of a constant buffer, and the least alignment of an aggregate under std140.
const REGISTER: u32 = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rule {
    Std140,
    Std430,
    Scalar,
    HlslCbuffer,
}

impl FromStr for Rule {
    type Err = Diagnostic;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "std140" | "std140EnhancedLayout" => Ok(Self::Std140),
            "std430" | "std430EnhancedLayout" => Ok(Self::Std430),
            "scalar" | "scalarEnhancedLayout" => Ok(Self::Scalar),
            "hlslCbuffer" | "hlslCbufferPackOffset" => Ok(Self::HlslCbuffer),
            _ => Err(Diagnostic::usage(
                "usage",
                format!("`{name}` is not std140, std430, scalar or hlslCbuffer"),
            )),
        }
    }
}

/// Whether a type is a matrix, an array or a struct.
fn is_aggregate(layout: &Layout) -> bool {
    !matches!(
        layout.shape,
        Shape::Scalar(_)
            | Shape::Pointer(_)
            | Shape::Sequence {
                kind: Sequence::Vector,
                ..
            }
    )
}

fn widest_scalar(layout: &Layout) -> u32 {
    let mut pending = vec![layout];
    let mut seen = FxHashSet::default();
    let mut widest = 1;
    while let Some(layout) = pending.pop() {
        match &layout.shape {
            _ if !seen.insert(layout.ty) => {}
            Shape::Sequence { element, .. } => pending.push(element),
            Shape::Struct { members, .. } => {
                pending.extend(members.iter().map(|member| &*member.layout))
            }
            _ => widest = widest.max(layout.size),
        }
    }
    widest
}

/// The bytes after a type's last scalar that Vulkan counts as its own, which are the rest of a matrix's stride.
fn overhang(layout: &Layout) -> u32 {
    match &layout.shape {
        Shape::Sequence {
            kind: Sequence::Matrix,
            element,
            stride,
            ..
        } => {
            let stride = element
                .part(1)
                .map_or(1, |(row, _)| row)
                .max(*stride)
                .max(1);
            (stride - layout.size % stride) % stride
        }
        Shape::Sequence { element, .. } => overhang(element),
        Shape::Struct { members, .. } => members.last().map_or(0, |last| overhang(&last.layout)),
        _ => 0,
    }
}

impl Rule {
    fn align(self, layout: &Layout) -> u32 {
        match (self, is_aggregate(layout)) {
            (Self::Std140 | Self::HlslCbuffer, true) => layout.align.max(REGISTER),
            (Self::Std140 | Self::Std430, _) => layout.align,
            (Self::Scalar | Self::HlslCbuffer, _) => widest_scalar(layout),
        }
    }

    /// Where a member starts if the last one has left off at `end`, and where it leaves off itself.
    fn place(self, layout: &Layout, end: u32) -> Option<(u32, u32)> {
        let align = self.align(layout);
        let mut start = end.checked_next_multiple_of(align)?;
        if self == Self::HlslCbuffer && layout.size > REGISTER - start % REGISTER {
            start = start.checked_next_multiple_of(REGISTER)?;
        }
        let end = start.checked_add(layout.size)?;
        match is_aggregate(layout) && self != Self::HlslCbuffer {
            true => Some((
                start,
                end.checked_add(overhang(layout))?
                    .checked_next_multiple_of(align)?,
            )),
            false => Some((start, end)),
        }
    }
}

pub(crate) fn pack_struct(cx: &mut Context<'_>, name: &str, rule: Rule) -> Result<()> {
    let structs = cx
        .section(Section::Globals)
        .filter(|&inst| cx.op(inst) == Op::TypeStruct)
        .map(|inst| cx.id(inst));
    let named = structs
        .filter(|&id| cx.name(id).is_some_and(|own| own == name))
        .collect::<Vec<_>>();
    if named.is_empty() {
        return Err(Diagnostic::error(
            "no-such-struct",
            format!("no struct has the name `{name}`"),
        ));
    }
    if cx
        .section(Section::Annotations)
        .any(|inst| cx.op(inst) == Op::DecorationGroup)
    {
        crate::module::flatten_decorations(cx)?;
    }
    named
        .into_iter()
        .try_for_each(|id| pack(cx, id.as_type(), rule))
}

fn pack(cx: &mut Context<'_>, ty: TypeId, rule: Rule) -> Result<()> {
    let constants = Constants::specialised(cx, &SpecValues::new());
    let layout = Layouts::new(cx, &constants).of(ty)?;
    let Shape::Struct { members, .. } = &layout.shape else {
        return Ok(());
    };
    let mut end = 0;
    for (member, index) in members.iter().zip(0u32..) {
        let too_large = || {
            Diagnostic::error(
                "limit",
                format!("the offsets of {ty} would not fit in 32 bits"),
            )
        };
        let start;
        (start, end) = rule.place(&member.layout, end).ok_or_else(too_large)?;
        // A struct with no offsets is for variables that must have none.
        let stated = cx
            .decorations(ty.id())
            .find(|it| (it.member, it.decoration) == (Some(index), Decoration::Offset));
        if let Some(inst) = stated
            .filter(|it| it.parameters != [start])
            .map(|it| it.inst)
        {
            cx.replace(
                inst,
                Op::MemberDecorate,
                &(ty, index, Decoration::Offset, start),
            )?;
        }
    }
    Ok(())
}
