//! Branches, masks, and the copies into the parameters of labels and loops.
//!
//! Where all lanes go the same way, a jump is a plain branch. Otherwise the jump is *divergent*:
//! the lanes that take it leave the active mask and wait at its label. When no lane is left, the
//! batch goes to the instruction's target, which is the next label where some may be waiting.

use std::marker::PhantomData;
use std::sync::atomic::{Ordering, fence};

use spirula_runtime::Number;
use spirula_runtime::mask::{CHUNKS, Mask, SetBits};

use super::compute::Blender;
use crate::batch::{Batch, END, Inst, Lanes, PAUSE};
use crate::level::{Kernel, StraightKernel};
use crate::registers::Reg;

const NO_LANES: Mask = [0; CHUNKS];

/// Applies a bitwise operation to two masks.
#[inline(always)]
fn combine(a: &Mask, b: &Mask, operation: impl Fn(u32, u32) -> u32) -> Mask {
    let mut out = NO_LANES;
    for chunk in 0..CHUNKS {
        out[chunk] = operation(a[chunk], b[chunk]);
    }
    out
}

/// The active lanes in which `condition` is true.
#[inline(always)]
pub(crate) fn lanes_where(batch: &mut Batch<'_>, condition: Reg) -> Mask {
    let file = batch.registers.file();
    combine(&batch.active.mask, file.mask(condition), |a, b| a & b)
}

/// The instruction's target if `is_taken`, and otherwise the next instruction.
#[inline(always)]
fn branch(is_taken: bool, inst: &Inst, next: usize) -> usize {
    if is_taken { inst.target as usize } else { next }
}

/// Moves the `taken` lanes from the active ones to those that wait at the instruction's label.
#[inline(always)]
fn park(batch: &mut Batch<'_>, inst: &Inst, next: usize, taken: Mask) -> usize {
    let waiting = &mut batch.waiting[inst.immediate as usize];
    *waiting = combine(waiting, &taken, |a, b| a | b);
    batch.active = Lanes::new(combine(&batch.active.mask, &taken, |a, b| a & !b));
    branch(batch.active.chunks == 0, inst, next)
}

/// An unconditional branch.
pub(crate) struct Goto;

impl Kernel for Goto {
    #[inline(always)]
    fn run(_: &mut Batch<'_>, inst: &Inst, _: usize) -> usize {
        inst.target as usize
    }
}

/// A branch that is taken if a uniform condition has the value `WHEN`.
pub(crate) struct GotoIf<const WHEN: bool>;

impl<const WHEN: bool> Kernel for GotoIf<WHEN> {
    #[inline(always)]
    fn run(batch: &mut Batch<'_>, inst: &Inst, next: usize) -> usize {
        let condition = batch.registers.file().uniform_bool(inst.args[0]);
        branch(condition == WHEN, inst, next)
    }
}

/// The branch back to a loop's top, which ends the batch instead if the launch is cancelled.
pub(crate) struct BackEdge;

impl Kernel for BackEdge {
    #[inline(always)]
    fn run(batch: &mut Batch<'_>, inst: &Inst, _: usize) -> usize {
        branch(!batch.launch.is_cancelled(), inst, END)
    }
}

/// A divergent jump that passes no values.
pub(crate) struct Jump;

impl Kernel for Jump {
    #[inline(always)]
    fn run(batch: &mut Batch<'_>, inst: &Inst, next: usize) -> usize {
        let taken = lanes_where(batch, inst.args[0]);
        if taken == NO_LANES {
            return next;
        }
        park(batch, inst, next, taken)
    }
}

/// Starts a divergent jump that passes values, or skips all of it if no lane takes it.
pub(crate) struct BeginJump;

impl Kernel for BeginJump {
    #[inline(always)]
    fn run(batch: &mut Batch<'_>, inst: &Inst, next: usize) -> usize {
        batch.taken = Lanes::new(lanes_where(batch, inst.args[0]));
        branch(batch.taken.chunks == 0, inst, next)
    }
}

/// Ends what [`BeginJump`] started, once the values have been passed.
pub(crate) struct EndJump;

impl Kernel for EndJump {
    #[inline(always)]
    fn run(batch: &mut Batch<'_>, inst: &Inst, next: usize) -> usize {
        park(batch, inst, next, batch.taken.mask)
    }
}

/// A label, at which the lanes that waited for it are active again.
pub(crate) struct Reconverge;

impl Kernel for Reconverge {
    #[inline(always)]
    fn run(batch: &mut Batch<'_>, inst: &Inst, next: usize) -> usize {
        let waiting = std::mem::take(&mut batch.waiting[inst.immediate as usize]);
        batch.active = Lanes::new(combine(&batch.active.mask, &waiting, |a, b| a | b));
        branch(batch.active.chunks == 0, inst, next)
    }
}

/// Hands the instruction to the worker.
pub(crate) struct Pause;

impl Kernel for Pause {
    #[inline(always)]
    fn run(_: &mut Batch<'_>, _: &Inst, next: usize) -> usize {
        next + PAUSE
    }
}

/// Hands the instruction to the worker, if its condition holds in any active lane.
pub(crate) struct PauseIf;

impl Kernel for PauseIf {
    #[inline(always)]
    fn run(batch: &mut Batch<'_>, inst: &Inst, next: usize) -> usize {
        if lanes_where(batch, inst.args[0]) == NO_LANES {
            next
        } else {
            next + PAUSE
        }
    }
}

/// Orders this thread's accesses for other threads.
pub(crate) struct Fence;

impl StraightKernel for Fence {
    #[inline(always)]
    fn apply(_: &mut Batch<'_>, _: &Inst) {
        fence(Ordering::SeqCst);
    }
}

/// Copies a number, for all lanes of the active chunks.
pub(crate) struct CopyNumber<T>(PhantomData<T>);

impl<T: Number> StraightKernel for CopyNumber<T> {
    #[inline(always)]
    fn apply(batch: &mut Batch<'_>, inst: &Inst) {
        let mut file = batch.registers.file();
        let result = inst.result;
        let source = inst.args[0];
        for chunk in result.chunks(batch.active.chunks) {
            file.set(result, chunk, file.get::<T>(source, chunk));
        }
    }
}

/// Copies a boolean, for all lanes.
pub(crate) struct CopyMask;

impl StraightKernel for CopyMask {
    #[inline(always)]
    fn apply(batch: &mut Batch<'_>, inst: &Inst) {
        let mut file = batch.registers.file();
        *file.mask_mut(inst.result) = *file.mask(inst.args[0]);
    }
}

/// Copies a number, for the lanes that are taking a jump.
pub(crate) struct PassNumber<T>(PhantomData<T>);

impl<T: Number> StraightKernel for PassNumber<T> {
    #[inline(always)]
    fn apply(batch: &mut Batch<'_>, inst: &Inst) {
        let mut file = batch.registers.file();
        let result = inst.result;
        let source = inst.args[0];
        let blender = Blender::new();
        for chunk in SetBits(batch.taken.chunks) {
            let taken = batch.taken.mask[chunk % CHUNKS];
            let out =
                blender.blend::<T>(taken, file.chunk(source, chunk), file.chunk(result, chunk));
            file.set(result, chunk, out);
        }
    }
}

/// Copies a boolean, for the lanes that are taking a jump.
pub(crate) struct PassMask;

impl StraightKernel for PassMask {
    #[inline(always)]
    fn apply(batch: &mut Batch<'_>, inst: &Inst) {
        let mut file = batch.registers.file();
        let taken = &batch.taken.mask;
        let passed = combine(file.mask(inst.args[0]), taken, |a, b| a & b);
        let kept = combine(file.mask(inst.result), taken, |a, b| a & !b);
        *file.mask_mut(inst.result) = combine(&passed, &kept, |a, b| a | b);
    }
}
