//! What lanes learn from the dispatch: their places, and the descriptors.

use spirula_lanes::{Input, Space, StmtKind};
use spirula_runtime::mask::CHUNK;

use crate::batch::{Batch, Inst};

/// Sets each lane of the result from the lane's number and its first operand.
#[inline(always)]
fn fill(batch: &mut Batch<'_>, inst: &Inst, each: impl Fn(usize, u32) -> u32) {
    let mut file = batch.registers.file();
    for chunk in inst.result.chunks(batch.active.chunks) {
        let operand = file.get::<u32>(inst.args[0], chunk);
        file.set(
            inst.result,
            chunk,
            std::array::from_fn(|lane| each(chunk * CHUNK + lane, operand[lane])),
        );
    }
}

/// The axis is the instruction's index.
pub(crate) fn workgroup(batch: &mut Batch<'_>, inst: &Inst, next: usize) -> usize {
    let mut file = batch.registers.file();
    let pitch = batch.code.shape.pitch as u32;
    let id = |lane: usize| {
        batch
            .workgroups
            .get((lane as u32 / pitch) as usize)
            .map_or(0, |id| id[inst.index as usize])
    };
    let whole_chunks = !inst.result.is_varying() || pitch.is_multiple_of(CHUNK as u32);
    for chunk in inst.result.chunks(batch.active.chunks) {
        let ids = if whole_chunks {
            [id(chunk * CHUNK); CHUNK]
        } else {
            std::array::from_fn(|lane| id(chunk * CHUNK + lane))
        };
        file.set(inst.result, chunk, ids);
    }
    next
}

/// Any other statement that reads the dispatch.
pub(crate) fn other(batch: &mut Batch<'_>, inst: &Inst, next: usize) -> usize {
    let program = batch.code.program();
    let launch = batch.launch;
    let first = batch.first;
    let pitch = batch.code.shape.pitch;
    let invocation = |lane: usize| (first + lane % pitch) as u32;
    match batch.stmt(inst).kind {
        StmtKind::Input(Input::Local(axis)) => fill(batch, inst, |lane, _| {
            program.local_id(invocation(lane))[usize::from(axis)]
        }),
        StmtKind::Input(Input::Subgroup) => fill(batch, inst, |lane, _| {
            invocation(lane) / program.subgroup_size()
        }),
        StmtKind::Input(Input::Workgroups(axis)) => {
            fill(batch, inst, |_, _| launch.groups[usize::from(axis)])
        }
        StmtKind::Descriptor(region) => {
            let elements = launch.elements(region);
            fill(batch, inst, |_, index| {
                elements.clone().nth(index as usize).unwrap_or(0)
            });
        }
        StmtKind::Descriptors(region) => fill(batch, inst, |_, _| launch.array_length(region)),
        StmtKind::Size => fill(batch, inst, |_, allocation| {
            launch.allocation(Space::Buffer, allocation).size()
        }),
        kind => unreachable!("{kind:?} has a kernel of its own"),
    }
    next
}

/// The bits are the instruction's index and offset.
pub(crate) fn constant<T: spirula_ir::scalar::Word>(
    batch: &mut Batch<'_>,
    inst: &Inst,
    next: usize,
) -> usize {
    let bits = u64::from(inst.offset) << 32 | u64::from(inst.index);
    batch
        .registers
        .file()
        .set(inst.result, 0, [T::from_bits(bits); CHUNK]);
    next
}
