//! Whether a slice of a Rust type fits a shader's buffer. Only sizes and plain numbers can be compared, since Rust does
//! not say where a struct's fields are.

use std::any::type_name;

use spirula_binary::{Diagnostic, Result};
use spirula_ir::reflect::Resource;
use spirula_ir::{Layout, ScalarKind, Sequence, Shape};

/// The most that a host struct may be padded to a multiple of, as std140 does.
const BLOCK_ALIGNMENT: usize = 16;

/// What is known of a slice.
pub(super) struct Host {
    name: &'static str,
    size: usize,
    align: usize,
    count: usize,
}

impl Host {
    pub fn of<T>(data: &[T]) -> Self {
        Self {
            name: type_name::<T>(),
            size: size_of::<T>(),
            align: align_of::<T>(),
            count: data.len(),
        }
    }

    /// Whether it holds floats, if it holds plain numbers or arrays of them.
    fn is_float(&self) -> Option<bool> {
        match self.name.trim_start_matches('[').split(';').next()? {
            "f32" | "f64" => Some(true),
            "i32" | "u32" | "i64" | "u64" => Some(false),
            _ => None,
        }
    }
}

pub(super) fn check(host: &Host, resource: &Resource) -> Result<()> {
    let Some(block) = resource.layout.as_deref() else {
        return Ok(());
    };
    let layout = contents(block);
    let bytes = host.size * host.count;
    let needed = block.size as usize;
    let array = last_array(layout);
    let called = resource
        .name
        .as_ref()
        .map_or("the buffer".to_owned(), |name| format!("`{name}`"));
    let fail = |code: &'static str, message: String| {
        let Host {
            name,
            size,
            align,
            count,
        } = host;
        let ours =
            format!("the host has {count} of `{name}`: {size} bytes each, aligned to {align}");
        Err(Diagnostic::usage(code, message)
            .note(ours)
            .note(describe(layout, array)))
    };
    let fits = match array {
        _ if host.name == "u8" => true,
        // One struct can hold a fixed array, or a header and some elements.
        Some(Array {
            offset,
            stride,
            is_runtime,
            ..
        }) if host.count == 1 && (offset > 0 || !is_runtime) => {
            if is_runtime {
                host.size.saturating_sub(offset) % stride == 0
            } else {
                is_padded(host.size, block)
            }
        }
        Some(Array { offset, stride, .. }) => host.size == stride && offset % stride == 0,
        None if host.count == 1
            && matches!(layout.shape, Shape::Scalar(_))
            && !host.name.contains([':', '[']) =>
        {
            host.size == needed
        }
        None => {
            is_padded(bytes, block)
                && (host.count == 1 || leaves(layout).all(|leaf| leaf.size as usize == host.size))
        }
    };
    if !fits {
        let name = host.name;
        let size = host.size;
        let message = match array {
            Some(Array {
                offset: 0, stride, ..
            }) => {
                format!("{called} has an element every {stride} bytes, but `{name}` takes {size}")
            }
            Some(Array { offset, stride, .. }) => {
                format!(
                    "{called} has {offset} bytes and then an element every {stride}, but `{name}` takes {size}"
                )
            }
            None => format!(
                "{called} takes {needed} bytes, but is given {} of `{name}`, of {size} each",
                host.count
            ),
        };
        let help = "give the host's type the same fields and padding, with `#[repr(C)]`; or bind bytes, as `u8`";
        return fail("layout-mismatch", message).map_err(|error: Diagnostic| error.help(help));
    }
    if bytes < needed {
        return fail(
            "wrong-size",
            format!("{called} needs {needed} bytes, but is given {bytes}"),
        );
    }
    let differs = |is_float: bool| {
        let is_other = |leaf: &Layout| matches!(leaf.shape, Shape::Scalar(it) if (it.kind == ScalarKind::Float) != is_float);
        leaves(layout).all(is_other)
    };
    match host.is_float().filter(|&is_float| differs(is_float)) {
        Some(true) => fail(
            "layout-mismatch",
            format!("{called} holds integers, but is given `{}`", host.name),
        ),
        Some(false) => fail(
            "layout-mismatch",
            format!("{called} holds floats, but is given `{}`", host.name),
        ),
        None => Ok(()),
    }
}

/// Whether `bytes` are the size of `block`, with or without padding after it.
fn is_padded(bytes: usize, block: &Layout) -> bool {
    let size = block.size as usize;
    (size..=size.next_multiple_of(BLOCK_ALIGNMENT.max(block.align as usize))).contains(&bytes)
}

/// The array that a buffer is, or the runtime array that it ends in.
#[derive(Clone, Copy)]
struct Array<'l> {
    offset: usize,
    stride: usize,
    element: &'l Layout,
    is_runtime: bool,
}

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

/// The type inside any structs of one member.
fn contents(layout: &Layout) -> &Layout {
    match &layout.shape {
        Shape::Struct { members, .. } if members.len() == 1 && members[0].offset == 0 => {
            contents(&members[0].layout)
        }
        _ => layout,
    }
}

/// Each scalar or pointer in a type, with one element standing for a whole array.
fn leaves(layout: &Layout) -> impl Iterator<Item = &Layout> {
    let mut open = vec![layout];
    let mut seen = std::collections::HashSet::new();
    std::iter::from_fn(move || {
        loop {
            let next = open.pop()?;
            match &next.shape {
                _ if !seen.insert(next.ty) => {}
                Shape::Sequence { element, .. } => open.push(element),
                Shape::Struct { members, .. } => {
                    open.extend(members.iter().map(|member| &*member.layout))
                }
                _ => return Some(next),
            }
        }
    })
}

/// The shader's type, and the bytes of each member of it and of its elements.
fn describe(layout: &Layout, array: Option<Array<'_>>) -> String {
    let mut lines = vec![format!("the shader has `{layout}`")];
    let mut list = |layout: &Layout, title: Option<String>| {
        lines.extend(title);
        let Shape::Struct { members, .. } = &layout.shape else {
            return;
        };
        for (index, member) in members.iter().enumerate() {
            let start = member.offset;
            let name = member.name.clone().unwrap_or_else(|| index.to_string());
            let end = member
                .layout
                .runtime_array()
                .map_or((start + member.layout.size).to_string(), |_| String::new());
            lines.push(format!(
                "{:>10}  {name}: {}",
                format!("{start}..{end}"),
                member.layout
            ));
        }
    };
    list(layout, None);
    if let Some(Array {
        element, stride, ..
    }) = array
    {
        list(
            element,
            Some(format!(
                "each `{element}` takes {} bytes, and they are {stride} apart",
                element.size
            )),
        );
    }
    lines.join("\n")
}
