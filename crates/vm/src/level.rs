//! What depends on the processor: the choice of vector instructions, and the floating-point mode.
#![allow(unsafe_code)]

use std::fmt;

use crate::batch::{Batch, Inst};

/// A set of vector instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum VectorLevel {
    /// What every processor of the architecture has: 128 bits.
    Baseline,
    /// 256 bits on x86-64.
    Avx2,
    /// 512 bits on x86-64.
    Avx512,
}

impl VectorLevel {
    /// The widest that this processor has.
    pub fn host() -> Self {
        #[cfg(target_arch = "x86_64")]
        {
            macro_rules! has {
                ($($feature:tt)*) => { $(is_x86_feature_detected!($feature))&&* };
            }
            if has!("avx2" "fma" "bmi1" "bmi2" "lzcnt" "popcnt") {
                return if has!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl") {
                    Self::Avx512
                } else {
                    Self::Avx2
                };
            }
        }
        Self::Baseline
    }

    /// Each that this processor has.
    pub fn available() -> impl Iterator<Item = Self> {
        [Self::Baseline, Self::Avx2, Self::Avx512]
            .into_iter()
            .filter(|&level| level <= Self::host())
    }

    /// The bits in a vector.
    pub fn bits(self) -> u32 {
        128 << self as u32
    }

    /// `K`, compiled for this level or for the host's if that is lower.
    pub(crate) fn kernel<K: Kernel>(self) -> Run {
        #[cfg(target_arch = "x86_64")]
        {
            #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt")]
            fn avx2<K: Kernel>(batch: &mut Batch<'_>, inst: &Inst, next: usize) -> usize {
                K::run(batch, inst, next)
            }
            #[target_feature(
                enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt,avx512f,avx512bw,avx512cd,avx512dq,avx512vl"
            )]
            fn avx512<K: Kernel>(batch: &mut Batch<'_>, inst: &Inst, next: usize) -> usize {
                K::run(batch, inst, next)
            }
            match self.min(Self::host()) {
                Self::Avx512 => return Run(avx512::<K>),
                Self::Avx2 => return Run(avx2::<K>),
                Self::Baseline => {}
            }
        }
        Run::plain(K::run)
    }
}

impl fmt::Display for VectorLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["baseline", "AVX2", "AVX-512"][*self as usize])
    }
}

/// Code for one kind of instruction. Its `run` is `#[inline(always)]`, so that each level gets a copy.
pub(crate) trait Kernel {
    /// Returns the index of the instruction to run next, which is usually `next`.
    fn run(batch: &mut Batch<'_>, inst: &Inst, next: usize) -> usize;
}

/// A kernel that this processor can run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Run(unsafe fn(&mut Batch<'_>, &Inst, usize) -> usize);

impl Run {
    /// A kernel that gains nothing from wider vectors.
    pub fn plain(kernel: fn(&mut Batch<'_>, &Inst, usize) -> usize) -> Self {
        Self(kernel)
    }

    #[inline(always)]
    pub fn call(self, batch: &mut Batch<'_>, inst: &Inst, next: usize) -> usize {
        // SAFETY: the function is only unsafe for its target features, which `kernel` found on this processor.
        unsafe { self.0(batch, inst, next) }
    }
}

/// A bit for each truth, the first lowest.
#[inline(always)]
pub(crate) fn pack(truths: [bool; 32]) -> u32 {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{__m128i, _mm_movemask_epi8};
        let mut bytes = [0u8; 32];
        for n in 0..32 {
            bytes[n] = if truths[n] { 0xff } else { 0 };
        }
        // SAFETY: the sizes match, any bits are a vector, and SSE2 is part of x86-64.
        unsafe {
            let [low, high] = std::mem::transmute::<[u8; 32], [__m128i; 2]>(bytes);
            _mm_movemask_epi8(low) as u32 | (_mm_movemask_epi8(high) as u32) << 16
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    (0..32).fold(0, |bits, n| bits | u32::from(truths[n]) << n)
}

/// While it lives, this thread rounds to the nearest and keeps denormals, whatever the host program has chosen.
#[derive(Debug)]
pub struct FloatMode {
    saved: u64,
    one_thread: std::marker::PhantomData<*const ()>,
}

impl FloatMode {
    /// Sets the mode.
    pub fn standard() -> Self {
        Self {
            saved: Self::swap(if cfg!(target_arch = "x86_64") {
                0x1f80
            } else {
                0
            }),
            one_thread: Default::default(),
        }
    }

    fn swap(new: u64) -> u64 {
        let mut old = 0u64;
        #[cfg(target_arch = "x86_64")]
        // SAFETY: both pointers are to live words, and the mode is Rust's own or the one that the thread had.
        unsafe {
            std::arch::asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &raw mut old, in(reg) &raw const new, options(nostack));
        }
        #[cfg(target_arch = "aarch64")]
        // SAFETY: the mode is Rust's own or the one that the thread had.
        unsafe {
            std::arch::asm!("mrs {}, fpcr", "msr fpcr, {}", out(reg) old, in(reg) new, options(nostack));
        }
        old
    }
}

impl Drop for FloatMode {
    fn drop(&mut self) {
        Self::swap(self.saved);
    }
}
