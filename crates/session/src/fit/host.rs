//! Whether a slice of the caller's fits a shader's variable.
//!
//! Only sizes and plain numbers can be compared, since Rust does not say where a struct's fields
//! are. So a misfit shows both layouts, for the user to compare.

use spirula_binary::Diagnostic;
use spirula_data::leaves;
use spirula_ir::reflect::Resource;
use spirula_ir::{Layout, ScalarKind, Sequence, Shape};

use super::too_small;
use crate::HostSlice;
use crate::host::HostType;

/// A host struct may be padded to a multiple of this, as std140 pads a block.
const BLOCK_ALIGNMENT: usize = 16;

pub(super) const MISMATCH_HELP: &str =
    "give the host's type the same fields and padding, with `#[repr(C)]`; or bind bytes, as `u8`";

/// The error for a slice that does not fit the variable.
pub(crate) fn host_misfit(slice: &HostSlice<'_>, resource: &Resource) -> Option<Diagnostic> {
    let ty = BufferType::new(resource.layout.as_deref()?);
    let subject = match &resource.name {
        Some(name) => format!("`{name}`"),
        None => "the buffer".to_owned(),
    };
    let with_layouts = |error: Diagnostic| {
        let HostType { name, size, align } = slice.element;
        let count = slice.count;
        let host =
            format!("the host has {count} of `{name}`: {size} bytes each, aligned to {align}");
        error.note(host).note(ty.describe())
    };

    if !ty.has_shape_of(slice) {
        let error = Diagnostic::usage("layout-mismatch", ty.shape_mismatch(&subject, slice));
        return Some(with_layouts(error).help(MISMATCH_HELP));
    }
    too_small(&subject, ty.block, slice.bytes().len() as u64)
        .or_else(|| ty.number_mismatch(&subject, slice.element))
        .map(with_layouts)
}

/// A buffer's type, as the host sees it.
struct BufferType<'l> {
    /// The whole type.
    block: &'l Layout,
    /// The type inside any structs of one member.
    contents: &'l Layout,
    /// The array that it is, or the runtime array that it ends in.
    array: Option<Array<'l>>,
}

#[derive(Clone, Copy)]
struct Array<'l> {
    offset: usize,
    stride: usize,
    element: &'l Layout,
    is_runtime: bool,
}

impl<'l> BufferType<'l> {
    fn new(block: &'l Layout) -> Self {
        let mut contents = block;
        while let Shape::Struct { members, .. } = &contents.shape
            && let [only] = &members[..]
            && only.offset == 0
        {
            contents = &only.layout;
        }
        Self {
            block,
            contents,
            array: last_array(contents),
        }
    }

    /// Whether the slice's elements can stand for this type, or for its elements or its scalars.
    fn has_shape_of(&self, slice: &HostSlice<'_>) -> bool {
        let size = slice.element.size;
        let is_one_value = slice.count == 1;
        if slice.element.is_byte() {
            return true;
        }
        match self.array {
            // One value may be the whole of a fixed array.
            Some(array) if is_one_value && !array.is_runtime => self.is_whole_size(size),
            // One struct may hold a header and some elements.
            Some(array) if is_one_value && array.offset > 0 => size
                .saturating_sub(array.offset)
                .is_multiple_of(array.stride),
            Some(array) => size == array.stride && array.offset.is_multiple_of(array.stride),
            None if is_one_value => {
                let is_scalar = matches!(self.contents.shape, Shape::Scalar(_));
                if is_scalar && slice.element.is_primitive() {
                    size == self.block.size as usize
                } else {
                    self.is_whole_size(size)
                }
            }
            None => {
                self.is_whole_size(slice.bytes().len())
                    && leaves(self.contents).all(|leaf| leaf.size as usize == size)
            }
        }
    }

    /// Whether `bytes` is the size of the whole type, with or without padding after it.
    fn is_whole_size(&self, bytes: usize) -> bool {
        let size = self.block.size as usize;
        let alignment = BLOCK_ALIGNMENT.max(self.block.align as usize);
        (size..=size.next_multiple_of(alignment)).contains(&bytes)
    }

    fn shape_mismatch(&self, subject: &str, slice: &HostSlice<'_>) -> String {
        let HostType { name, size, .. } = slice.element;
        let shader = match self.array {
            Some(Array {
                offset: 0, stride, ..
            }) => format!("an element every {stride} bytes"),
            Some(Array { offset, stride, .. }) => {
                format!("{offset} bytes and then an element every {stride}")
            }
            None => {
                return format!(
                    "{subject} takes {} bytes, but is given {} of `{name}`, of {size} each",
                    self.block.size, slice.count
                );
            }
        };
        format!("{subject} has {shader}, but `{name}` takes {size}")
    }

    /// The error for floats where there are only integers, or the reverse. Narrow integers are let
    /// through, since they are how the host holds bytes and half floats.
    fn number_mismatch(&self, subject: &str, host: HostType) -> Option<Diagnostic> {
        let given = host.scalar().filter(|scalar| scalar.bits() >= 32)?;
        let is_given_floats = given.kind() == spirula_data::ScalarKind::Float;
        let is_other_kind = |leaf: &Layout| match leaf.shape {
            Shape::Scalar(ty) => (ty.kind == ScalarKind::Float) != is_given_floats,
            _ => false,
        };
        leaves(self.contents).all(is_other_kind).then(|| {
            let held = if is_given_floats {
                "integers"
            } else {
                "floats"
            };
            let message = format!("{subject} holds {held}, but is given `{}`", host.name);
            Diagnostic::usage("layout-mismatch", message)
        })
    }

    /// The type, and the bytes of each member of it and of its elements.
    fn describe(&self) -> String {
        let mut lines = vec![format!("the shader has `{}`", self.contents)];
        lines.extend(member_lines(self.contents));
        if let Some(Array {
            element, stride, ..
        }) = self.array
        {
            let size = element.size;
            lines.push(format!(
                "each `{element}` takes {size} bytes, and they are {stride} apart"
            ));
            lines.extend(member_lines(element));
        }
        lines.join("\n")
    }
}

/// The array that a type is, or the runtime array that it ends in.
fn last_array(layout: &Layout) -> Option<Array<'_>> {
    match &layout.shape {
        Shape::Sequence {
            kind: Sequence::Array,
            element,
            count,
            stride,
        } => Some(Array {
            offset: 0,
            stride: (*stride as usize).max(1),
            element,
            is_runtime: count.is_none(),
        }),
        Shape::Struct { members, .. } => {
            let last = members.last()?;
            let array = last_array(&last.layout).filter(|array| array.is_runtime)?;
            Some(Array {
                offset: last.offset as usize + array.offset,
                ..array
            })
        }
        _ => None,
    }
}

/// For each member of a struct, a line such as `16..28  velocity: vec3<f32>`.
fn member_lines(layout: &Layout) -> Vec<String> {
    let Shape::Struct { members, .. } = &layout.shape else {
        return Vec::new();
    };
    let mut lines = Vec::new();
    for (index, member) in members.iter().enumerate() {
        let start = member.offset;
        let bytes = match member.layout.runtime_array() {
            Some(_) => format!("{start}.."),
            None => format!("{start}..{}", start + member.layout.size),
        };
        let name = member.name.clone().unwrap_or_else(|| index.to_string());
        lines.push(format!("{bytes:>10}  {name}: {}", member.layout));
    }
    lines
}
