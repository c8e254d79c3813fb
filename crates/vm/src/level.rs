//! Compiles each kernel once for every vector level, and picks the copy to run.
#![allow(unsafe_code)]

use spirula_runtime::VectorLevel;

use crate::batch::{Batch, Inst};

/// The code for one kind of instruction.
///
/// Its `run` must be `#[inline(always)]`, as must all that it calls, so that each level gets a copy
/// that is compiled for that level's vectors.
pub(crate) trait Kernel {
    /// Returns the index of the instruction to run next, which is usually `next`.
    fn run(batch: &mut Batch<'_>, inst: &Inst, next: usize) -> usize;
}

/// A kernel that always goes on to the next instruction.
pub(crate) trait StraightKernel {
    fn apply(batch: &mut Batch<'_>, inst: &Inst);
}

impl<K: StraightKernel> Kernel for K {
    #[inline(always)]
    fn run(batch: &mut Batch<'_>, inst: &Inst, next: usize) -> usize {
        K::apply(batch, inst);
        next
    }
}

/// A copy of a kernel that this processor can run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct KernelFn(unsafe fn(&mut Batch<'_>, &Inst, usize) -> usize);

impl KernelFn {
    /// `K`, compiled for `level` or for the host's if that is lower.
    #[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
    pub fn of<K: Kernel>(level: VectorLevel) -> Self {
        #[cfg(target_arch = "x86_64")]
        {
            #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt")]
            fn avx2<K: Kernel>(batch: &mut Batch<'_>, inst: &Inst, next: usize) -> usize {
                K::run(batch, inst, next)
            }
            #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt")]
            #[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl")]
            fn avx512<K: Kernel>(batch: &mut Batch<'_>, inst: &Inst, next: usize) -> usize {
                K::run(batch, inst, next)
            }
            match level.min(VectorLevel::host()) {
                VectorLevel::Avx512 => return Self(avx512::<K>),
                VectorLevel::Avx2 => return Self(avx2::<K>),
                VectorLevel::Baseline => {}
            }
        }
        Self::baseline::<K>()
    }

    /// `K`, which gains nothing from wider vectors and so is compiled only once.
    pub fn baseline<K: Kernel>() -> Self {
        Self(K::run)
    }

    #[inline(always)]
    pub fn call(self, batch: &mut Batch<'_>, inst: &Inst, next: usize) -> usize {
        // SAFETY: the function is only unsafe for its target features, which `of` found on the
        // host.
        unsafe { self.0(batch, inst, next) }
    }
}
