//! Data for a shader that is given none: seeded values of its own types.
//!
//! Integers are small and not zero, since they may be counts, strides, indices or divisors. Floats
//! lie between -2 and 2.

use spirula_binary::Result;
use spirula_data::{Bytes, Data, Scalar};
use spirula_ir::reflect::{Count, Resource};
use spirula_ir::{Layout, ScalarKind, Shape};

use crate::device::Memory;

/// The most elements of a descriptor array that get a buffer.
pub(super) const MAX_BUFFERS: u32 = 16;
/// The most that get an image, or a sampler with its defaults.
pub(super) const MAX_IMAGES: u32 = 64;

const MAX_INTEGER: u64 = 8;
const MIN_ARRAY_ELEMENTS: u64 = 1024;
const ARRAY_ELEMENTS_PER_INVOCATION: u64 = 16;
const MAX_ARRAY_BYTES: u64 = 16 << 20;

/// How many of a variable's descriptors are supplied, if no more than `most` may be.
pub(super) fn descriptors(resource: &Resource, most: u32) -> u32 {
    match resource.count {
        Count::Single => 1,
        Count::Fixed(count) => count.min(most),
        Count::Runtime => most,
    }
}

/// Contents that are large enough for each of `layouts`, with values of the first one's types.
pub(super) fn contents(layouts: &[&Layout], invocations: u64, seed: u64) -> Result<Data> {
    let sizes = layouts.iter().map(|layout| size(layout, invocations));
    // The device's memory refuses a size that is over its limit, where a vector would abort.
    let memory = Memory::filled(sizes.max().unwrap_or(0), |bytes| {
        if let Some(layout) = layouts.first() {
            fill(layout, bytes, &mut fastrand::Rng::with_seed(seed));
        }
        Ok(())
    })?;
    Ok(Data::from_bytes(memory.to_vec()))
}

/// The bytes of a value whose runtime array, if it has one, has several elements per invocation.
fn size(layout: &Layout, invocations: u64) -> u64 {
    let fixed_size = u64::from(layout.size);
    let Some((offset, stride)) = layout.runtime_array() else {
        return fixed_size;
    };
    let stride = u64::from(stride);
    let elements = invocations
        .saturating_mul(ARRAY_ELEMENTS_PER_INVOCATION)
        .max(MIN_ARRAY_ELEMENTS)
        .min(MAX_ARRAY_BYTES.div_ceil(stride.max(1)));
    fixed_size.max(u64::from(offset) + elements * stride)
}

fn fill(layout: &Layout, bytes: &mut [u8], rng: &mut fastrand::Rng) {
    match layout.shape {
        Shape::Scalar(ty) if bytes.len() >= layout.size as usize => {
            let bits = if ty.kind == ScalarKind::Float {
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
            for (offset, part) in (0..).map_while(|index| layout.part(index)) {
                let Some(rest) = bytes.get_mut(offset as usize..) else {
                    break;
                };
                fill(part, rest, rng);
            }
        }
    }
}
