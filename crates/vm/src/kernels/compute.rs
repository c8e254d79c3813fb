//! Scalar operations over whole chunks. They are total, so they run for inactive lanes too.
//!
//! Each kernel is made from the one definition of its operation, a [`Function`].

use std::hint::{black_box, select_unpredictable};
use std::marker::PhantomData;

use spirula_ir::scalar::{Function, Operation, Visitor, Width, Word, operations};
use spirula_runtime::mask::{CHUNK, CHUNKS, SetBits};
use spirula_runtime::{Number, VectorLevel};

use crate::batch::{Batch, Inst};
use crate::level::{KernelFn, StraightKernel};
use crate::registers::{Reg, RegisterFile};

/// Applies `F` to up to three operands.
struct Compute<F>(PhantomData<F>);

impl<F: Function> StraightKernel for Compute<F> {
    #[inline(always)]
    fn apply(batch: &mut Batch<'_>, inst: &Inst) {
        let mut file = batch.registers.file();
        let result = inst.result;
        let [a, b, c, ..] = inst.args;
        if F::In::WIDTH == Width::Bool {
            return on_masks::<F>(&mut file, result, a, b);
        }
        // A uniform word stays in a processor register for all the chunks.
        let is_hoisted = |operand: usize| {
            F::In::WIDTH == Width::W32 && F::ARITY > operand && !inst.args[operand].is_varying()
        };
        let chunks = result.chunks(batch.active.chunks);
        let operands = [a, b, c];
        match (is_hoisted(1), is_hoisted(2)) {
            (false, false) => on_chunks::<F, false, false>(&mut file, chunks, result, operands),
            (false, true) => on_chunks::<F, false, true>(&mut file, chunks, result, operands),
            (true, false) => on_chunks::<F, true, false>(&mut file, chunks, result, operands),
            (true, true) => on_chunks::<F, true, true>(&mut file, chunks, result, operands),
        }
    }
}

/// Applies a function of booleans to 32 lanes at a time, as the sum of its truth table's rows.
#[inline(always)]
fn on_masks<F: Function>(file: &mut RegisterFile<'_>, result: Reg, a: Reg, b: Reg) {
    // All ones if the function is true of these operands, and otherwise zero.
    let row = |x: u64, y: u64| {
        let bit = F::In::from_bits;
        (F::apply([bit(x), bit(y), bit(0)]).bits() as u32).wrapping_neg()
    };
    let a = *file.mask(a);
    let b = *file.mask(b);
    let mut out = [0; CHUNKS];
    for chunk in 0..CHUNKS {
        let x = a[chunk];
        let y = b[chunk];
        out[chunk] = (x & y & row(1, 1))
            | (x & !y & row(1, 0))
            | (!x & y & row(0, 1))
            | (!x & !y & row(0, 0));
    }
    *file.mask_mut(result) = out;
}

/// Applies a function of numbers. The const parameters say whether the second and third operands
/// are uniform, and so are read only once.
#[inline(always)]
fn on_chunks<F: Function, const IS_B_UNIFORM: bool, const IS_C_UNIFORM: bool>(
    file: &mut RegisterFile<'_>,
    chunks: SetBits,
    result: Reg,
    [a, b, c]: [Reg; 3],
) {
    let splat = |reg: Reg| [file.get::<F::In>(reg, 0)[0]; CHUNK];
    let uniform_b = splat(if IS_B_UNIFORM { b } else { a });
    let uniform_c = splat(if IS_C_UNIFORM { c } else { a });
    for chunk in chunks {
        let x = file.get::<F::In>(a, chunk);
        let y = if IS_B_UNIFORM || F::ARITY < 2 {
            uniform_b
        } else {
            file.get(b, chunk)
        };
        let z = if IS_C_UNIFORM || F::ARITY < 3 {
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
pub(crate) struct Blender {
    lane_bits: [u32; CHUNK],
}

impl Blender {
    /// Each lane's bit is hidden from the compiler, which would otherwise test each in a way of its
    /// own, and not with one vector instruction.
    #[inline(always)]
    pub fn new() -> Self {
        static LANE_BITS: [u32; CHUNK] = {
            let mut bits = [0; CHUNK];
            let mut lane = 0;
            while lane < CHUNK {
                bits[lane] = 1 << lane;
                lane += 1;
            }
            bits
        };
        Self {
            lane_bits: *black_box(&LANE_BITS),
        }
    }

    /// The lanes of `if_set` that `mask` has, and the other lanes of `if_clear`.
    #[inline(always)]
    pub fn blend<T: Number>(
        &self,
        mask: u32,
        if_set: &[T; CHUNK],
        if_clear: &[T; CHUNK],
    ) -> [T; CHUNK] {
        let if_set = *if_set;
        let mut out = *if_clear;
        for lane in 0..CHUNK {
            let is_clear = mask & self.lane_bits[lane] == 0;
            out[lane] = select_unpredictable(is_clear, out[lane], if_set[lane]);
        }
        out
    }
}

/// A choice between two numbers.
pub(crate) struct Select<T>(PhantomData<T>);

impl<T: Number> StraightKernel for Select<T> {
    #[inline(always)]
    fn apply(batch: &mut Batch<'_>, inst: &Inst) {
        let mut file = batch.registers.file();
        let result = inst.result;
        let [condition, if_true, if_false, ..] = inst.args;
        let blender = Blender::new();
        for chunk in result.chunks(batch.active.chunks) {
            let mask = file.mask(condition)[chunk % CHUNKS];
            let out = blender.blend::<T>(
                mask,
                file.chunk(if_true, chunk),
                file.chunk(if_false, chunk),
            );
            file.set(result, chunk, out);
        }
    }
}

/// The kernel for an operation, if it exists at these widths.
pub(crate) fn kernel(
    level: VectorLevel,
    operation: Operation,
    from: Width,
    to: Width,
) -> Option<KernelFn> {
    struct MakeKernel(VectorLevel);
    impl Visitor for MakeKernel {
        type Output = KernelFn;
        fn visit<F: Function>(self) -> KernelFn {
            KernelFn::of::<Compute<F>>(self.0)
        }
    }
    operation.visit(from, to, MakeKernel(level))
}

/// An operation of two operands, as a function of one pair of scalars.
pub(super) fn scalar_function(operation: Operation, width: Width) -> fn(u64, u64) -> u64 {
    struct MakeFunction;
    impl Visitor for MakeFunction {
        type Output = fn(u64, u64) -> u64;
        fn visit<F: Function>(self) -> Self::Output {
            |a, b| F::apply([F::In::from_bits(a), F::In::from_bits(b), F::In::default()]).bits()
        }
    }
    operation
        .visit(width, width, MakeFunction)
        .expect("the lowering checked the width")
}

/// The operand of an outer operation that an inner one computes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    Left,
    Right,
}

/// `Outer(Inner(a, b), c)`, or `Outer(c, Inner(a, b))`. Each rounds as it would alone.
struct Fused<Outer, Inner, const IS_ON_RIGHT: bool>(PhantomData<(Outer, Inner)>);

impl<Outer, Inner, const IS_ON_RIGHT: bool> Function for Fused<Outer, Inner, IS_ON_RIGHT>
where
    Outer: Function<In = u32>,
    Inner: Function<In = u32, Out = u32>,
{
    type In = u32;
    type Out = Outer::Out;
    const ARITY: usize = 3;

    #[inline(always)]
    fn apply([a, b, c]: [u32; 3]) -> Outer::Out {
        let inner = Inner::apply([a, b, 0]);
        if IS_ON_RIGHT {
            Outer::apply([c, inner, 0])
        } else {
            Outer::apply([inner, c, 0])
        }
    }
}

/// The kernel for two 32-bit operations in a row, if that pair is common enough to have one. It
/// saves storing the inner one's result and loading it again.
pub(crate) fn fused_kernel(
    level: VectorLevel,
    outer: Operation,
    inner: Operation,
    side: Side,
) -> Option<KernelFn> {
    let side = if outer.is_commutative() {
        Side::Left
    } else {
        side
    };
    // Each row has outer operations with their sides, and the inner operations that fuse with them.
    macro_rules! pairs {
        ($($($outer:ident($side:ident))* => $inners:tt;)*) => {
            match (outer, side) {
                $($((Operation::$outer, Side::$side) => pairs!(@ $outer $side $inners),)*)*
                _ => None,
            }
        };
        (@ $outer:ident $side:ident [$($inner:ident)*]) => {{
            const IS_ON_RIGHT: bool = matches!(Side::$side, Side::Right);
            type Pair<Inner> = Compute<Fused<operations::$outer<u32>, Inner, IS_ON_RIGHT>>;
            match inner {
                $(Operation::$inner => Some(KernelFn::of::<Pair<operations::$inner<u32>>>(level)),)*
                _ => None,
            }
        }};
    }
    pairs! {
        FAdd(Left) FMul(Left) FSub(Left) FSub(Right) => [FAdd FSub FMul FAbs SToF UToF];
        Add(Left) Xor(Left) And(Left) Or(Left) Sub(Right) => [Add Sub Xor And Shl Shr Mul Rotate];
        Rotate(Left) Shl(Left) Shr(Left) Mul(Left) => [Add Xor And];
        SMin(Left) => [SMax];
        FMin(Left) => [FMax];
    }
}
