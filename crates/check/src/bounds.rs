//! Finds accesses that leave their allocations, and describes those and the other ways of being out
//! of bounds.
//!
//! The lane program tests indices and texel coordinates itself, and raises an event for a bad one.
//! Whether an access's bytes are in its allocation is tested here, 32 lanes at a time.

use spirula_ir::Shape;
use spirula_ir::reflect::ResourceKind;
use spirula_lanes::{Access, AtomicOp, Backing, Space, StmtKind};
use spirula_runtime::{Chunk, Step};
use spirula_spec::{Dim, Op};

use crate::finding::{AccessDirection, BoundsViolation, ByteAccess, InvocationIndex, OutOfBounds};
use crate::symbolize::{Depth, Pointer, Symbolizer};
use crate::{Finding, Robustness};

/// How many indices of an access of `bytes` keep it inside an allocation of `size` bytes.
#[inline]
pub(crate) fn index_limit(access: Access, bytes: u32, size: u32) -> u32 {
    let room = size.checked_sub(access.offset.saturating_add(bytes));
    room.map_or(0, |room| (room / access.scale.max(1)).saturating_add(1))
}

/// A mask of the lanes of `chunk` whose index is not below `limit`.
#[inline]
pub(crate) fn lanes_outside(indices: &[u32; 32], limit: u32, chunk: Chunk) -> u32 {
    // Testing all 32 lanes without stopping early compiles to vector code, and nearly always
    // passes.
    let all_inside = indices
        .iter()
        .fold(true, |inside, &index| inside & (index < limit));
    if all_inside {
        return 0;
    }
    chunk.lanes().fold(0, |mask, lane| {
        mask | u32::from(indices[lane] >= limit) << lane
    })
}

/// The finding that the invocation `local` of a step has broken a bound.
pub(crate) fn finding(
    symbols: Symbolizer<'_>,
    step: &Step<'_>,
    local: u32,
    violation: BoundsViolation,
    defined_by: Option<Robustness>,
) -> Finding {
    let at = symbols.occurrence(step.stmt().site, InvocationIndex::in_step(step, local));
    let direction = match (step.stmt().kind, at.stack.innermost.op) {
        (StmtKind::Load(_) | StmtKind::Atomic(_, AtomicOp::Load, _), _)
        | (_, Op::Load | Op::AtomicLoad | Op::ImageRead | Op::ImageFetch) => AccessDirection::Read,
        (StmtKind::Store(_), _) | (_, Op::Store | Op::AtomicStore | Op::ImageWrite) => {
            AccessDirection::Write
        }
        _ => AccessDirection::Other,
    };
    Finding::OutOfBounds(Box::new(OutOfBounds {
        at,
        direction,
        violation,
        defined_by,
    }))
}

/// The feature among those `enabled` that defines a step's access beyond an allocation.
pub(crate) fn defining_feature(
    symbols: Symbolizer<'_>,
    step: &Step<'_>,
    space: Space,
    allocation: u32,
    enabled: &[Robustness],
) -> Option<Robustness> {
    let owner = symbols.owner(space, allocation)?;
    let Backing::Resource(index) = symbols.program.regions()[owner.region as usize].backing else {
        return None;
    };
    let resource = &symbols.program.resources()[index];
    if resource.kind == ResourceKind::PushConstants {
        return None;
    }
    let if_enabled = |feature: Robustness| enabled.contains(&feature).then_some(feature);
    let is_null = symbols.launch.allocation(space, allocation).size() == 0;
    if is_null && enabled.contains(&Robustness::NullDescriptors) {
        return Some(Robustness::NullDescriptors);
    }
    if resource.image.is_some_and(|image| image.dim != Dim::Buffer) {
        return if_enabled(Robustness::Images);
    }
    match symbols.module.op(symbols.inst(step.stmt().site)) {
        Op::CooperativeMatrixLoadKHR | Op::CooperativeMatrixStoreKHR => {
            if_enabled(Robustness::Buffers).and(if_enabled(Robustness::Matrices))
        }
        _ => if_enabled(Robustness::Buffers),
    }
}

/// Describes an invocation's access whose bytes are not all in its allocation.
pub(crate) fn outside_allocation(
    symbols: Symbolizer<'_>,
    step: &Step<'_>,
    access: Access,
    local: u32,
) -> BoundsViolation {
    let target = step.target(access, local);
    let pointer = Pointer {
        space: access.space,
        allocation: target.allocation,
        offset: target.offset,
    };
    let width = symbols.program.access_width(step.stmt());
    let allocation = symbols.launch.allocation(access.space, target.allocation);
    let bytes = ByteAccess {
        bytes: pointer.offset..pointer.offset + u64::from(width.bytes()),
        memory: symbols.memory(access.space, target.allocation),
        size: allocation.size(),
    };
    if access.space == Space::Device {
        return bad_address(pointer, bytes);
    }

    let owner = symbols.owner(access.space, target.allocation);
    let Some(layout) = owner.and_then(|owner| symbols.layout(owner.region)) else {
        return if symbols.is_kernel() {
            BoundsViolation::WrongAddressSpace
        } else {
            BoundsViolation::UnboundBuffer
        };
    };
    if let Some((array_start, stride)) = layout.runtime_array()
        && let Some(offset) = pointer.offset.checked_sub(array_start.into())
    {
        let stride = u64::from(stride.max(1));
        return BoundsViolation::RuntimeArray {
            array: symbols.part(pointer, Depth::RuntimeArray),
            index: offset / stride,
            length: u64::from(bytes.size.saturating_sub(array_start)) / stride,
            stride,
            access: bytes,
        };
    }
    let is_variable = matches!(access.space, Space::Private | Space::Workgroup);
    if is_variable || symbols.is_kernel() || matches!(layout.shape, Shape::Scalar(_)) {
        return BoundsViolation::OutsideVariable(bytes);
    }
    BoundsViolation::BufferTooSmall {
        part: symbols.part(pointer, Depth::Scalar),
        type_size: layout.size,
        access: bytes,
    }
}

fn bad_address(pointer: Pointer, access: ByteAccess) -> BoundsViolation {
    let address = pointer.device_address();
    if access.size > 0 {
        BoundsViolation::AddressOutsideBuffer {
            address,
            buffer: access.memory,
            size: access.size,
        }
    } else if pointer.allocation == 0 {
        BoundsViolation::NullAddress(address)
    } else {
        BoundsViolation::UnmappedAddress(address)
    }
}
