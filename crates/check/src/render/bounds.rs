//! The wording of accesses out of bounds.

use std::fmt::{self, Display, Formatter};

use spirula_binary::Diagnostic;

use super::subjects::{Tuple, counted, joined};
use super::{headline, introduce, report_at, with_stack};
use crate::finding::{
    AccessDirection, Array, BoundsViolation, ByteAccess, MemoryObject, MemoryPart, OutOfBounds,
    TexelAccess,
};
use crate::{FindingKind, Robustness};

const KIND: FindingKind = FindingKind::OutOfBounds;

pub(super) fn out_of_bounds(finding: &OutOfBounds) -> Diagnostic {
    let diagnostic = violation(finding);
    match finding.defined_by {
        Some(Robustness::NullDescriptors) => diagnostic
            .note("null descriptors are enabled, so this is defined if the descriptor is one"),
        Some(_) => diagnostic.note("robust access is enabled, so this is defined"),
        None => diagnostic,
    }
}

fn violation(finding: &OutOfBounds) -> Diagnostic {
    let bad_pointer = |message: String| report(finding, message, "through it");
    match &finding.violation {
        BoundsViolation::Index {
            array,
            index,
            length,
        } => bad_index(finding, array, *index, *length)
            .help("test the index against the length before the access"),
        BoundsViolation::RuntimeArray {
            array,
            index,
            length,
            stride,
            access,
        } => {
            let remedy = match access.memory {
                MemoryObject::KernelArgument { .. } | MemoryObject::KernelGlobal(_) => {
                    "give more; the kernel's"
                }
                _ => "bind a larger buffer; the shader's",
            };
            let stride = counted(*stride, "byte");
            bad_index(finding, array, (*index).into(), Some(*length))
                .note(access.to_string())
                .help(format!(
                    "test the index against the length, or {remedy} elements are {stride} apart"
                ))
        }
        BoundsViolation::BufferTooSmall {
            part,
            type_size,
            access,
        } => {
            let message = format!("{part} lies beyond the end of {}", access.memory);
            let needed = counted(*type_size, "byte");
            report(finding, message, "it")
                .note(access.to_string())
                .help(format!("give it at least the {needed} that its type has"))
        }
        BoundsViolation::OutsideVariable(access) => {
            let message = format!("an access is outside {}", access.memory);
            report(finding, message, "outside it").note(access.to_string())
        }
        BoundsViolation::PointerOffset { offset, memory } => bad_pointer(match memory {
            Some(memory) => {
                let distance = counted(offset.unsigned_abs() as u64, "byte");
                let side = if *offset < 0 { "before" } else { "after" };
                format!("a pointer is {distance} {side} the start of {memory}")
            }
            None => format!("a pointer is {offset} bytes from the start of its allocation"),
        }),
        BoundsViolation::NullPointer => {
            bad_pointer("a pointer is null, or is made from a null one".into())
        }
        BoundsViolation::WrongAddressSpace => {
            bad_pointer("the pointer is not to anything in its address space".into())
        }
        BoundsViolation::UnboundBuffer => {
            bad_pointer("the pointer is null, or its descriptor is not bound".into())
        }
        BoundsViolation::AddressOutsideBuffer {
            address,
            buffer,
            size,
        } => {
            let address = MemoryPart::Address(*address);
            let size = counted(*size, "byte");
            bad_pointer(format!("{address} is outside {buffer}, which has {size}"))
        }
        BoundsViolation::NullAddress(address) => {
            let address = MemoryPart::Address(*address);
            bad_pointer(format!("{address} is null, or is made from a null one"))
        }
        BoundsViolation::UnmappedAddress(address) => {
            bad_pointer(format!("{} is in no buffer", MemoryPart::Address(*address)))
        }
        BoundsViolation::Texel(access) => bad_texel(finding, access),
        BoundsViolation::UnboundImage(descriptor) => {
            let message =
                format!("no image of the kind that the shader declares is bound for {descriptor}");
            report_at(KIND, message, &finding.at, "used it here")
        }
        BoundsViolation::Attribute {
            location,
            index,
            length,
        } => {
            let length = counted(*length, "element");
            let message = format!(
                "element {index} is out of bounds for the attribute at location {location}, \
                 which has {length}"
            );
            report_at(KIND, message, &finding.at, "read this input")
                .help("bind a larger vertex buffer, or look for a wrong index, offset or stride")
        }
    }
}

/// A report whose label says that the invocation read or wrote `object`.
fn report(finding: &OutOfBounds, message: String, object: &str) -> Diagnostic {
    let invocation = &finding.at.invocation;
    let verb = match finding.direction {
        AccessDirection::Read => "read",
        AccessDirection::Write => "wrote",
        AccessDirection::Other => "accessed",
    };
    let label = format!("{invocation} {verb} {object} here");
    let diagnostic = headline(KIND, message);
    let diagnostic = with_stack(diagnostic, &finding.at.stack, label, "the access");
    introduce(diagnostic, invocation)
}

fn bad_index(
    finding: &OutOfBounds,
    array: &dyn Display,
    index: i128,
    length: Option<u64>,
) -> Diagnostic {
    let bound = match length {
        Some(length) => format!("which has {}", counted(length, "element")),
        None => "however long that is".into(),
    };
    let message = format!("index {index} is out of bounds for {array}, {bound}");
    let diagnostic = report(finding, message, &format!("element {index}"));
    // Such an index is nearly always a small negative number that has wrapped around.
    if length.is_some() && (0x8000_0000..=0xffff_ffff).contains(&index) {
        diagnostic.note(format!("as a signed number the index is {}", index as i32))
    } else {
        diagnostic
    }
}

fn bad_texel(finding: &OutOfBounds, access: &TexelAccess) -> Diagnostic {
    let (requested, available) = first_bad_axis(access);
    let message = match &access.image {
        Some(image) => format!("{requested} is out of bounds for {image}, which has {available}"),
        None => "the image's descriptor is not bound".into(),
    };
    report(finding, message, &requested)
        .help("test the coordinates against the image's size before the access")
}

/// What was asked for and what the image has, such as `level 3` and `2 levels`. The coordinates in
/// space come last, since the extent that they are held against depends on the level.
fn first_bad_axis(access: &TexelAccess) -> (String, String) {
    let TexelAccess {
        position, extent, ..
    } = access;
    let beyond = |noun: &str, index: u32, count: u32| {
        (index >= count).then(|| (format!("{noun} {}", index as i32), counted(count, noun)))
    };
    let bad_level = beyond("level", position.level, extent.level);
    let bad_sample = beyond("sample", position.sample, extent.sample);
    let bad_layer = beyond("layer", position.coordinates[2], extent.coordinates[2])
        .filter(|_| access.is_layered);
    bad_level.or(bad_sample).or(bad_layer).unwrap_or_else(|| {
        let coordinates = position.coordinates.map(|bits| bits as i32);
        let texel = format!("texel {}", Tuple(&coordinates[..access.dimensions]));
        let size = joined(&extent.coordinates[..access.dimensions], " x ");
        match position.level {
            0 => (texel, format!("{size} texels")),
            level => (texel, format!("{size} texels at level {level}")),
        }
    })
}

impl Display for Array {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Descriptors(name) => write!(f, "the descriptor array `{name}`"),
            Self::Part(part) => part.fmt(f),
            Self::BehindPointer => f.write_str("an array behind a pointer"),
        }
    }
}

impl Display for ByteAccess {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { bytes, memory, .. } = self;
        let size = counted(self.size, "byte");
        write!(
            f,
            "the access is to bytes {bytes:?} of {memory}, which has {size}"
        )
    }
}
