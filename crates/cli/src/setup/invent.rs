//! Data for a shader that is given none: seeded values of its own types.
//!
//! Integers are small and not zero, since they may be counts, strides, indices or divisors.

use spirula_binary::Result;
use spirula_data::{Data, Scalar};
use spirula_device::Buffer;
use spirula_ir::{Layout, ScalarKind, Shape};

const MAX_INTEGER: u64 = 8;
/// The elements of a descriptor array that get a buffer.
pub const MAX_DESCRIPTORS: u32 = 16;
/// A runtime array has this many elements, and more for each invocation, up to a size in bytes.
const LEAST_ELEMENTS: u64 = 1024;
const ELEMENTS_PER_INVOCATION: u64 = 16;
const MAX_ARRAY_BYTES: u64 = 16 << 20;

/// Contents that suit each of `layouts`, with the values of the first.
pub fn contents(layouts: &[&Layout], invocations: u64, seed: u64) -> Result<Data> {
    let size = |layout: &&Layout| {
        layout
            .runtime_array()
            .map_or(layout.size.into(), |(offset, stride)| {
                let wanted = invocations
                    .saturating_mul(ELEMENTS_PER_INVOCATION)
                    .max(LEAST_ELEMENTS);
                let count = wanted.min(MAX_ARRAY_BYTES.div_ceil(stride.max(1).into()));
                (u64::from(offset) + count * u64::from(stride)).max(layout.size.into())
            })
    };
    let mut buffer = Buffer::new(layouts.iter().map(size).max().unwrap_or(0))?;
    let mut rng = fastrand::Rng::with_seed(seed);
    layouts
        .first()
        .inspect(|layout| fill(layout, buffer.bytes_mut(), &mut rng));
    Ok(Data::from_bytes(buffer.bytes().to_vec()))
}

fn fill(layout: &Layout, bytes: &mut [u8], rng: &mut fastrand::Rng) {
    match layout.shape {
        Shape::Scalar(ty) if bytes.len() >= layout.size as usize => {
            let is_float = ty.kind == ScalarKind::Float;
            let bits = if is_float {
                ty.width.round(rng.f64() * 4.0 - 2.0)
            } else {
                rng.u64(1..=MAX_INTEGER)
            };
            Scalar::from(ty).store(bytes, 0, bits);
        }
        // Elements that all lie in one place are one element.
        Shape::Sequence {
            stride: 0,
            ref element,
            ..
        } => fill(element, bytes, rng),
        _ => {
            let len = bytes.len();
            for (offset, part) in
                (0..).map_while(|index| layout.part(index).filter(|part| part.0 as usize <= len))
            {
                fill(part, &mut bytes[offset as usize..], rng);
            }
        }
    }
}
