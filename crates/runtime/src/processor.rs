//! What depends on the processor: its vector instructions, and its floating-point mode.
#![allow(unsafe_code)]

use std::fmt;
use std::marker::PhantomData;

/// A set of vector instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum VectorLevel {
    /// What every processor of the architecture has: 128 bits.
    Baseline,
    /// 256 bits on x86-64.
    Avx2,
    /// 512 bits on x86-64.
    Avx512,
}

impl VectorLevel {
    /// The widest level that this processor has.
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

    /// Each level that this processor has.
    pub fn available() -> impl Iterator<Item = Self> {
        [Self::Baseline, Self::Avx2, Self::Avx512]
            .into_iter()
            .filter(|&level| level <= Self::host())
    }

    /// The bits in a vector.
    pub fn bits(self) -> u32 {
        match self {
            Self::Baseline => 128,
            Self::Avx2 => 256,
            Self::Avx512 => 512,
        }
    }
}

impl fmt::Display for VectorLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Baseline => "baseline",
            Self::Avx2 => "AVX2",
            Self::Avx512 => "AVX-512",
        })
    }
}

/// Packs booleans into the bits of a word, with the first as the lowest bit.
#[inline(always)]
pub fn pack(booleans: [bool; 32]) -> u32 {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{__m128i, _mm_movemask_epi8};
        let mut bytes = [0u8; 32];
        for n in 0..32 {
            bytes[n] = if booleans[n] { 0xff } else { 0 };
        }
        // SAFETY: the sizes match, any bits are a vector, and SSE2 is part of x86-64.
        unsafe {
            let [low, high] = std::mem::transmute::<[u8; 32], [__m128i; 2]>(bytes);
            _mm_movemask_epi8(low) as u32 | (_mm_movemask_epi8(high) as u32) << 16
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    (0..32).fold(0, |bits, n| bits | u32::from(booleans[n]) << n)
}

/// While this lives, the thread rounds to the nearest and keeps denormals, whatever mode the host
/// program has chosen.
#[derive(Debug)]
pub struct FloatMode {
    saved: u64,
    /// The mode belongs to a thread, so this must not be sent to another.
    not_send: PhantomData<*const ()>,
}

impl FloatMode {
    /// The control register's value in the standard mode. In x86's MXCSR it masks every exception.
    const STANDARD: u64 = if cfg!(target_arch = "x86_64") {
        0x1f80
    } else {
        0
    };

    /// Sets the mode.
    pub fn standard() -> Self {
        Self {
            saved: Self::swap(Self::STANDARD),
            not_send: PhantomData,
        }
    }

    /// Sets the control register, and returns its old value.
    fn swap(new: u64) -> u64 {
        let mut old = 0u64;
        #[cfg(target_arch = "x86_64")]
        // SAFETY: both pointers are to live words, and the mode is Rust's own or the thread's last.
        unsafe {
            std::arch::asm!(
                "stmxcsr [{}]",
                "ldmxcsr [{}]",
                in(reg) &raw mut old,
                in(reg) &raw const new,
                options(nostack),
            );
        }
        #[cfg(target_arch = "aarch64")]
        // SAFETY: the mode is Rust's own or the thread's last.
        unsafe {
            std::arch::asm!(
                "mrs {}, fpcr",
                "msr fpcr, {}",
                out(reg) old,
                in(reg) new,
                options(nostack),
            );
        }
        old
    }
}

impl Drop for FloatMode {
    fn drop(&mut self) {
        Self::swap(self.saved);
    }
}
