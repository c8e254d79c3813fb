//! What lanes are given rather than compute: constants, their ids, and the descriptors.

use std::marker::PhantomData;

use spirula_ir::scalar::Word;
use spirula_lanes::{Input, Space, StmtKind};
use spirula_runtime::mask::CHUNK;

use crate::batch::{Batch, Inst};
use crate::level::StraightKernel;

/// Sets a register to the constant whose index is the instruction's immediate.
pub(crate) struct Constant<T>(PhantomData<T>);

impl<T: Word> StraightKernel for Constant<T> {
    #[inline(always)]
    fn apply(batch: &mut Batch<'_>, inst: &Inst) {
        let value = T::from_bits(batch.code.constants[inst.immediate as usize]);
        batch.registers.file().set(inst.result, 0, [value; CHUNK]);
    }
}

/// The workgroup's id, along the axis that is the instruction's immediate.
pub(crate) struct WorkgroupId;

impl StraightKernel for WorkgroupId {
    #[inline(always)]
    fn apply(batch: &mut Batch<'_>, inst: &Inst) {
        let mut file = batch.registers.file();
        let pitch = batch.code.shape.pitch as u32;
        let id_of = |lane: usize| {
            let id = batch.workgroups.get((lane as u32 / pitch) as usize);
            id.map_or(0, |id| id[inst.immediate as usize])
        };
        let is_same_in_chunk = !inst.result.is_varying() || pitch.is_multiple_of(CHUNK as u32);
        for chunk in inst.result.chunks(batch.active.chunks) {
            let ids = if is_same_in_chunk {
                [id_of(chunk * CHUNK); CHUNK]
            } else {
                std::array::from_fn(|lane| id_of(chunk * CHUNK + lane))
            };
            file.set(inst.result, chunk, ids);
        }
    }
}

/// Any other statement that reads the launch. Most of them run only once, in the preamble.
pub(crate) struct OtherInput;

impl StraightKernel for OtherInput {
    #[inline(always)]
    fn apply(batch: &mut Batch<'_>, inst: &Inst) {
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
                fill(batch, inst, |_, _| launch.groups[usize::from(axis)]);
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
    }
}

/// Sets each lane of the result to what `value` makes of the lane's number and its first operand.
#[inline(always)]
fn fill(batch: &mut Batch<'_>, inst: &Inst, value: impl Fn(usize, u32) -> u32) {
    let mut file = batch.registers.file();
    for chunk in inst.result.chunks(batch.active.chunks) {
        let operands = file.get::<u32>(inst.args[0], chunk);
        let values = std::array::from_fn(|lane| value(chunk * CHUNK + lane, operands[lane]));
        file.set(inst.result, chunk, values);
    }
}
