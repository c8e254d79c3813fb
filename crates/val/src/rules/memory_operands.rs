//! The memory operands of loads, stores, copies and their kin.

use super::prelude::*;

/// What the accesses that one memory operand stands for do.
#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Read,
    Write,
    /// A copy with one operand for both of its pointers.
    Both,
}

/// The memory operands of any instruction. A copy's first mask is its target's, and the second its
/// source's.
pub(super) fn check(cx: &Cx<'_>) -> Result<()> {
    let words = cx.module.inst(cx.id).words();
    let kinds = cx.kinds(cx.id);
    if cx.addressing != AddressingModel::PhysicalStorageBuffer64
        && !kinds.contains(&OperandKind::MemoryAccess)
    {
        return Ok(());
    }
    let mut masks = (1..words.len())
        .filter(|&at| kinds[at] == OperandKind::MemoryAccess)
        .map(|at| &words[at..]);
    let first = masks.next();
    let second = masks.next();
    let mut pointers = cx.ids().filter(|&id| cx.type_of(id).class().is_some());
    let Some(pointer) = pointers.next() else {
        return Ok(());
    };
    if !is!(cx.op, Op: CopyMemory | CopyMemorySized | UntypedGroupAsyncCopyKHR) {
        let direction = if cx.inst.result().is_some() {
            Direction::Read
        } else {
            Direction::Write
        };
        return access(cx, pointer, first, direction);
    }
    let has_one_mask = second.is_none();
    ensure!(
        has_one_mask || cx.since(V1_4),
        "version",
        "two memory operands need SPIR-V 1.4"
    );
    let direction = |own: Direction| if has_one_mask { Direction::Both } else { own };
    access(cx, pointer, first, direction(Direction::Write))?;
    match pointers.next() {
        Some(source) => access(cx, source, second.or(first), direction(Direction::Read)),
        None => Ok(()),
    }
}

/// An access through the pointer `id`. `operand` starts at its mask, if it has one.
fn access(cx: &Cx<'_>, id: Id, operand: Option<&[u32]>, direction: Direction) -> Result<()> {
    let reads = direction != Direction::Write;
    let writes = direction != Direction::Read;
    let mask = MemoryAccess(operand.map_or(0, |words| words[0]));
    let pointer = cx.type_of(id);
    let Some(class) = pointer.class() else {
        return Ok(());
    };
    for (bit, is_apt, verb) in [
        (MemoryAccess::MakePointerAvailable, writes, "written"),
        (MemoryAccess::MakePointerVisible, reads, "read"),
    ] {
        if mask.contains(bit) {
            ensure!(
                is_apt,
                "memory-access",
                "{bit} is for memory that is {verb}, which {id} is not"
            );
            ensure!(
                mask.contains(MemoryAccess::NonPrivatePointer),
                "memory-access",
                "{bit} needs NonPrivatePointer"
            );
        }
    }
    let is_shared = is!(class, StorageClass: Uniform | Workgroup | CrossWorkgroup | Generic | Image | StorageBuffer)
        || is!(class, StorageClass: PhysicalStorageBuffer | TaskPayloadWorkgroupEXT | NodePayloadAMDX);
    let fits = is_shared || !mask.contains(MemoryAccess::NonPrivatePointer);
    ensure!(
        fits,
        "memory-access",
        "NonPrivatePointer is for shared memory, but {id} points into {class}"
    );
    let alignment = operand
        .filter(|_| mask.contains(MemoryAccess::Aligned))
        .map(|words| words[1]);
    if let Some(alignment) = alignment {
        ensure!(
            alignment.is_power_of_two(),
            "memory-access",
            "the alignment {alignment} is not a power of two"
        );
    }
    let is_plain = is!(cx.op, Op: Load | Store | CopyMemory | CopyMemorySized);
    if class == StorageClass::PhysicalStorageBuffer && (is_plain || operand.is_some()) {
        let Some(alignment) = alignment else {
            bail!(
                "memory-access" / "PhysicalStorageBuffer64-04708",
                "an access to {class} needs the operand Aligned"
            );
        };
        let ty = match cx.op {
            Op::Load => cx.result_type(),
            Op::Store => cx.type_of(cx.view::<view::Store>().object),
            _ => return Ok(()),
        };
        for (size, name) in [
            (8, "8-byte scalars"),
            (4, "4-byte scalars"),
            (2, "2-byte scalars"),
        ] {
            let has_size = |ty| {
                cx.the_type(ty).is(NUMBER.bits(size * 8))
                    || size == 8 && cx.the_type(ty).is(POINTER)
            };
            let fits = alignment >= size || !ty.holds(name, has_size);
            ensure!(
                fits,
                "memory-access" / "PhysicalStorageBuffer64-06314",
                "{ty} has {name}, but the alignment is {alignment}"
            );
        }
    }
    Ok(())
}
