//! Branches, masks, and the copies into the parameters of labels and loops.
//!
//! Where all lanes go the same way a jump is a plain branch. Otherwise the lanes that take it leave the mask and wait,
//! and when none is left the batch goes to the next label where some may be waiting.

use spirula_runtime::Number;
use spirula_runtime::mask::{CHUNKS, Mask, SetBits};

use super::compute::Blender;
use super::kernel;
use crate::batch::{Batch, Inst, Lanes, PAUSE};
use crate::level::Kernel;
use crate::registers::Reg;

#[inline(always)]
fn combine(a: &Mask, b: &Mask, operation: impl Fn(u32, u32) -> u32) -> Mask {
    let mut out = [0; CHUNKS];
    for chunk in 0..CHUNKS {
        out[chunk] = operation(a[chunk], b[chunk]);
    }
    out
}

/// The active lanes in which `condition` is true.
#[inline(always)]
pub(crate) fn lanes_where(batch: &mut Batch<'_>, condition: Reg) -> Mask {
    let file = batch.registers.file();
    combine(&batch.active.mask, file.mask(condition), |active, holds| {
        active & holds
    })
}

#[inline(always)]
fn park(batch: &mut Batch<'_>, inst: &Inst, next: usize, taken: Mask) -> usize {
    let waiting = &mut batch.waiting[inst.index as usize];
    *waiting = combine(waiting, &taken, |waiting, taken| waiting | taken);
    batch.active = Lanes::new(combine(&batch.active.mask, &taken, |active, taken| {
        active & !taken
    }));
    if batch.active.chunks == 0 {
        inst.target as usize
    } else {
        next
    }
}

macro_rules! branches {
    ($($(#[$doc:meta])* $name:ident |$batch:ident, $inst:ident, $next:ident| $body:block)*) => {$(
        $(#[$doc])*
        pub(crate) struct $name;

        impl Kernel for $name {
            #[inline(always)]
            fn run($batch: &mut Batch<'_>, $inst: &Inst, $next: usize) -> usize $body
        }
    )*};
}

branches! {
    Goto |_batch, inst, _next| { inst.target as usize }

    /// The branch back to a loop's top. A cancelled batch goes past its last instruction instead.
    Again |batch, inst, _next| { if batch.launch.is_cancelled() { PAUSE - 1 } else { inst.target as usize } }

    /// A branch on a uniform condition.
    GotoIf |batch, inst, next| { if batch.registers.file().mask(inst.args[0])[0] != 0 { inst.target as usize } else { next } }

    GotoUnless |batch, inst, next| { if batch.registers.file().mask(inst.args[0])[0] == 0 { inst.target as usize } else { next } }

    /// A jump with no parameters.
    Leave |batch, inst, next| {
        let taken = lanes_where(batch, inst.args[0]);
        if taken == [0; CHUNKS] { next } else { park(batch, inst, next, taken) }
    }

    /// Starts a jump with parameters, or skips it if no lane takes it.
    Split |batch, inst, next| {
        batch.taken = Lanes::new(lanes_where(batch, inst.args[0]));
        if batch.taken.chunks == 0 { inst.target as usize } else { next }
    }

    /// Ends such a jump.
    Park |batch, inst, next| { park(batch, inst, next, batch.taken.mask) }

    /// A label.
    Join |batch, inst, next| {
        let waiting = std::mem::take(&mut batch.waiting[inst.index as usize]);
        batch.active = Lanes::new(combine(&batch.active.mask, &waiting, |active, waiting| active | waiting));
        if batch.active.chunks == 0 { inst.target as usize } else { next }
    }

    Pause |_batch, _inst, next| { next + PAUSE }

    PauseIf |batch, inst, next| { if lanes_where(batch, inst.args[0]) == [0; CHUNKS] { next } else { next + PAUSE } }

    /// Orders this thread's accesses for other threads.
    Fence |_batch, _inst, next| {
        std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
        next
    }

    CopyMask |batch, inst, next| {
        let mut file = batch.registers.file();
        *file.mask_mut(inst.result) = *file.mask(inst.args[0]);
        next
    }

    PassMask |batch, inst, next| {
        let mut file = batch.registers.file();
        let changes = combine(file.mask(inst.result), file.mask(inst.args[0]), |old, new| old ^ new);
        let changes = combine(&changes, &batch.taken.mask, |changes, taken| changes & taken);
        *file.mask_mut(inst.result) = combine(file.mask(inst.result), &changes, |old, changes| old ^ changes);
        next
    }
}

kernel! {
    /// A copy for all lanes of the active chunks.
    CopyAll<T: Number> |batch, inst| {
        let mut file = batch.registers.file();
        let result = inst.result;
        let source = inst.args[0];
        for chunk in result.chunks(batch.active.chunks) {
            file.set(result, chunk, file.get::<T>(source, chunk));
        }
    }
}

kernel! {
    /// A copy for the lanes that are taking a jump.
    Pass<T: Number> |batch, inst| {
        let mut file = batch.registers.file();
        let result = inst.result;
        let source = inst.args[0];
        let blender = Blender::new();
        for chunk in SetBits(batch.taken.chunks) {
            let out = blender.blend::<T>(batch.taken.mask[chunk % CHUNKS], file.chunk(source, chunk), file.chunk(result, chunk));
            file.set(result, chunk, out);
        }
    }
}
