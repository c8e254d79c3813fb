//! Scalar operations over whole chunks. They are total, so they run for a chunk's inactive lanes too.

use std::marker::PhantomData;

use spirula_ir::scalar::{Function, Operation, Visitor, Width, Word, operations};
use spirula_runtime::mask::{CHUNK, CHUNKS, SetBits};
use spirula_runtime::{Number, VectorLevel};

use super::kernel;
use crate::level::Run;
use crate::registers::{File, Reg};

kernel! {
    Compute<F: Function> |batch, inst| {
        let mut file = batch.registers.file();
        let result = inst.result;
        let [a, b, c, ..] = inst.args;
        if F::In::WIDTH == Width::Bool {
            // Each row of the truth table gives the lanes that match it.
            let bit = F::In::from_bits;
            let row = |x: u64, y: u64| (F::apply([bit(x), bit(y), bit(0)]).bits() as u32).wrapping_neg();
            let x = *file.mask(a);
            let y = *file.mask(b);
            let mut out = [0; CHUNKS];
            for n in 0..CHUNKS {
                let x = x[n];
                let y = y[n];
                out[n] = (x & y & row(1, 1)) | (x & !y & row(1, 0)) | (!x & y & row(0, 1)) | (!x & !y & row(0, 0));
            }
            *file.mask_mut(result) = out;
        } else {
            // A uniform word stays in a processor register for all the chunks.
            let fixed = |operand: usize| F::In::WIDTH == Width::W32 && F::ARITY > operand && !inst.args[operand].is_varying();
            let chunks = result.chunks(batch.active.chunks);
            let operands = [a, b, c];
            match (fixed(1), fixed(2)) {
                (false, false) => each_chunk::<F, false, false>(&mut file, chunks, result, operands),
                (false, true) => each_chunk::<F, false, true>(&mut file, chunks, result, operands),
                (true, false) => each_chunk::<F, true, false>(&mut file, chunks, result, operands),
                (true, true) => each_chunk::<F, true, true>(&mut file, chunks, result, operands),
            }
        }
    }
}

/// `B` and `C` say whether the second and third operands are uniform.
#[inline(always)]
fn each_chunk<F: Function, const B: bool, const C: bool>(
    file: &mut File<'_>,
    chunks: SetBits,
    result: Reg,
    [a, b, c]: [Reg; 3],
) {
    let first = |reg: Reg| [file.get::<F::In>(reg, 0)[0]; CHUNK];
    let uniform_b = first(if B { b } else { a });
    let uniform_c = first(if C { c } else { a });
    for chunk in chunks {
        let x = file.get::<F::In>(a, chunk);
        let y = if B || F::ARITY < 2 {
            uniform_b
        } else {
            file.get(b, chunk)
        };
        let z = if C || F::ARITY < 3 {
            uniform_c
        } else {
            file.get(c, chunk)
        };
        let mut out = [F::Out::default(); CHUNK];
        for lane in 0..CHUNK {
            out[lane] = F::apply([x[lane], y[lane], z[lane]]);
        }
        file.set(result, chunk, out);
    }
}

/// Chooses between two chunks by a mask.
#[derive(Clone, Copy)]
pub(crate) struct Blender([u32; CHUNK]);

impl Blender {
    /// Each lane's bit is hidden from the compiler, which would otherwise test each in a way of its own.
    #[inline(always)]
    pub fn new() -> Self {
        static BITS: [u32; CHUNK] = {
            let mut bits = [0; CHUNK];
            let mut lane = 0;
            while lane < CHUNK {
                (bits[lane], lane) = (1 << lane, lane + 1);
            }
            bits
        };
        Self(*std::hint::black_box(&BITS))
    }

    /// The lanes of `yes` that `mask` has, and the others of `no`.
    #[inline(always)]
    pub fn blend<T: Number>(&self, mask: u32, yes: &[T; CHUNK], no: &[T; CHUNK]) -> [T; CHUNK] {
        let yes = *yes;
        let mut out = *no;
        for lane in 0..CHUNK {
            out[lane] =
                std::hint::select_unpredictable(mask & self.0[lane] == 0, out[lane], yes[lane]);
        }
        out
    }
}

kernel! {
    Select<T: Number> |batch, inst| {
        let mut file = batch.registers.file();
        let result = inst.result;
        let [condition, yes, no, ..] = inst.args;
        let blender = Blender::new();
        for chunk in result.chunks(batch.active.chunks) {
            let out = blender.blend::<T>(file.mask(condition)[chunk % CHUNKS], file.chunk(yes, chunk), file.chunk(no, chunk));
            file.set(result, chunk, out);
        }
    }
}

/// The kernel for an operation, if it exists at these widths.
pub(crate) fn operation(
    level: VectorLevel,
    operation: Operation,
    from: Width,
    to: Width,
) -> Option<Run> {
    struct Choose(VectorLevel);
    impl Visitor for Choose {
        type Output = Run;
        fn visit<F: Function>(self) -> Run {
            Run::of::<Compute<F>>(self.0)
        }
    }
    operation.visit(from, to, Choose(level))
}

/// An operation of two operands, one pair at a time.
pub(crate) fn scalar(operation: Operation, width: Width) -> fn(u64, u64) -> u64 {
    struct Choose;
    impl Visitor for Choose {
        type Output = fn(u64, u64) -> u64;
        fn visit<F: Function>(self) -> Self::Output {
            |a, b| F::apply([F::In::from_bits(a), F::In::from_bits(b), F::In::default()]).bits()
        }
    }
    operation
        .visit(width, width, Choose)
        .expect("the lowering checked the width")
}

/// `Outer(Inner(a, b), c)`, or with `SWAPPED` `Outer(c, Inner(a, b))`. Both round as they would apart.
struct Fused<Outer, Inner, const SWAPPED: bool>(PhantomData<(Outer, Inner)>);

impl<Outer: Function<In = u32>, Inner: Function<In = u32, Out = u32>, const SWAPPED: bool> Function
    for Fused<Outer, Inner, SWAPPED>
{
    type In = u32;
    type Out = Outer::Out;
    const ARITY: usize = 3;

    #[inline(always)]
    fn apply([a, b, c]: [u32; 3]) -> Outer::Out {
        let inner = Inner::apply([a, b, 0]);
        Outer::apply(if SWAPPED {
            [c, inner, 0]
        } else {
            [inner, c, 0]
        })
    }
}

/// The kernel for two 32-bit operations in a row, which saves storing the first's result and loading it again.
pub(crate) fn fused(
    level: VectorLevel,
    outer: Operation,
    inner: Operation,
    swapped: bool,
) -> Option<Run> {
    let swapped = swapped && !outer.is_commutative();
    macro_rules! pairs {
        (@ $outer:ident $swapped:literal [$($inner:ident)*]) => {
            match inner {
                $(Operation::$inner => {
                    Some(Run::of::<Compute<Fused<operations::$outer<u32>, operations::$inner<u32>, $swapped>>>(level))
                })*
                _ => None,
            }
        };
        ($($($outer:ident($swapped:literal))* => $inners:tt;)*) => {
            match (outer, swapped) { $($((Operation::$outer, $swapped) => pairs!(@ $outer $swapped $inners),)*)* _ => None }
        };
    }
    pairs! {
        FAdd(false) FMul(false) FSub(false) FSub(true) => [FAdd FSub FMul FAbs SToF UToF];
        Add(false) Xor(false) And(false) Or(false) Sub(true) => [Add Sub Xor And Shl Shr Mul Rotate];
        Rotate(false) Shl(false) Shr(false) Mul(false) => [Add Xor And];
        SMin(false) => [SMax];
        FMin(false) => [FMax];
    }
}
