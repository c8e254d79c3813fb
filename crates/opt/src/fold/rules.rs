//! The algebraic rules, one to a line: `name: pattern if guard => replacement;`.
//!
//! `x`, `y` and `z` are any values. `A`, `B` and `C` are constants, whose bits are `a`, `b` and `c`
//! in a guard and in a computed constant, where `w` is the result's width. A replacement is a leaf,
//! or one operation on leaves. Each rule is exact wherever its pattern is defined, but for a NaN's
//! payload and for what `allows` asks of `FPFastMathMode`.

#![expect(unused_variables, reason = "every guard is given all the facts")]
#![expect(
    non_upper_case_globals,
    reason = "a pattern's values are lower case, and its constants upper case"
)]

use std::ops::Range;

use spirula_ir::scalar::Width;
use spirula_spec::{FPFastMathMode, Op};

use super::pattern::{Facts, Rule, Term};

const x: Term = Term::Any(0);
const y: Term = Term::Any(1);
const z: Term = Term::Any(2);
const A: Term = Term::Constant(0);
const B: Term = Term::Constant(1);
const C: Term = Term::Constant(2);
const MINUS_ONE: Term = Term::Number(-1.0);
const MINUS_ZERO: Term = Term::Number(-0.0);
const TRUE: Term = Term::Bool(true);
const FALSE: Term = Term::Bool(false);

const NSZ: FPFastMathMode = FPFastMathMode::NSZ;
const FINITE: FPFastMathMode = FPFastMathMode(FPFastMathMode::NotNaN.0 | FPFastMathMode::NotInf.0);

/// Makes a closure from [`Facts`] to an expression. The names that the expression uses come in as a
/// list, since macro hygiene would hide names that were made here.
macro_rules! over_facts {
    ([$w:ident $a:ident $b:ident $c:ident $allows:ident] $body:expr) => {
        |Facts {
             width: $w,
             constants: [$a, $b, $c],
             fast_math,
         }| {
            let $allows = |wanted: FPFastMathMode| {
                fast_math.contains(wanted) || fast_math.contains(FPFastMathMode::Fast)
            };
            $body
        }
    };
}

/// One term: an operation, a named leaf, a computed constant in braces, or a number.
macro_rules! term {
    ($names:tt $op:ident $operands:tt) => { Term::Apply(Op::$op, terms!($names $operands)) };
    ($names:tt $name:ident) => { $name };
    ($names:tt { $computed:expr }) => { Term::Computed(over_facts!($names $computed)) };
    ($names:tt $number:literal) => { Term::Number($number as f64) };
}

/// The operands of an operation, in parentheses.
macro_rules! terms {
    ($names:tt ($($head:tt $(($($inner:tt)*))?),*)) => {
        &[$(term!($names $head $(($($inner)*))?)),*]
    };
}

/// A table of rules, after the list of names for `over_facts`.
macro_rules! rules {
    ($names:tt $(
        $name:ident: $op:ident $operands:tt $(if $guard:expr)? => $head:tt $(($($inner:tt)*))?;
    )*) => {
        &[$(Rule {
            name: stringify!($name),
            op: Op::$op,
            operands: terms!($names $operands),
            guard: over_facts!($names true $(&& $guard)?),
            replacement: term!($names $head $(($($inner)*))?),
        }),*]
    };
}

/// Whether two shifts add up to one by less than the width, in a count of any type.
fn is_short(width: Width, first: u64, second: u64) -> bool {
    first.saturating_add(second) < width.bits().into()
}

/// The bits of a float's reciprocal, if it is a power of two and both are normal in every width.
fn reciprocal(width: Width, bits: u64) -> Option<u64> {
    const FRACTION_MASK: u64 = (1 << (f64::MANTISSA_DIGITS - 1)) - 1;
    let value = width.to_f64(bits);
    let is_power_of_two = value.to_bits() & FRACTION_MASK == 0;
    let is_normal_half = (-14.0..=14.0).contains(&value.abs().log2());
    (is_power_of_two && is_normal_half).then(|| width.round(1.0 / value))
}

/// The rules of `simplify-instructions`. Those of one opcode stand together, and the first that
/// applies is taken.
pub(super) const SIMPLER: &[Rule] = rules! { [w a b c allows]
    add_zero: IAdd(x, 0) => x;
    add_add: IAdd(IAdd(x, A), B) => IAdd(x, { a.wrapping_add(b) });
    add_sub: IAdd(ISub(A, x), B) => ISub({ a.wrapping_add(b) }, x);
    add_cancels: IAdd(ISub(x, y), y) => x;
    add_negated: IAdd(x, SNegate(y)) => ISub(x, y);
    add_multiples: IAdd(IMul(x, A), IMul(x, B)) => IMul(x, { a.wrapping_add(b) });
    add_once_more: IAdd(IMul(x, A), x) => IMul(x, { a.wrapping_add(1) });
    sub_self: ISub(x, x) => 0;
    sub_constant: ISub(x, A) => IAdd(x, { a.wrapping_neg() });
    sub_from_zero: ISub(0, x) => SNegate(x);
    sub_cancels: ISub(IAdd(x, y), y) => x;
    sub_difference: ISub(x, ISub(x, y)) => y;
    sub_sum: ISub(x, IAdd(x, y)) => SNegate(y);
    sub_common: ISub(IAdd(x, y), IAdd(x, z)) => ISub(y, z);
    sub_add: ISub(A, IAdd(x, B)) => ISub({ a.wrapping_sub(b) }, x);
    sub_sub: ISub(A, ISub(B, x)) => IAdd(x, { a.wrapping_sub(b) });
    sub_negated: ISub(x, SNegate(y)) => IAdd(x, y);
    negate_twice: SNegate(SNegate(x)) => x;
    negate_sub: SNegate(ISub(x, y)) => ISub(y, x);
    negate_add: SNegate(IAdd(x, A)) => ISub({ a.wrapping_neg() }, x);
    negate_mul: SNegate(IMul(x, A)) => IMul(x, { a.wrapping_neg() });
    mul_zero: IMul(x, 0) => 0;
    mul_one: IMul(x, 1) => x;
    mul_minus_one: IMul(x, MINUS_ONE) => SNegate(x);
    mul_mul: IMul(IMul(x, A), B) => IMul(x, { a.wrapping_mul(b) });
    mul_negated: IMul(SNegate(x), A) => IMul(x, { a.wrapping_neg() });
    mul_shifted: IMul(ShiftLeftLogical(x, B), A) if is_short(w, b, 0) => IMul(x, { a << b });
    udiv_one: UDiv(x, 1) => x;
    udiv_udiv: UDiv(UDiv(x, A), B)
        if a.checked_mul(b).is_some_and(|ab| (1..=w.mask()).contains(&ab))
        => UDiv(x, { a * b });
    udiv_remainder: UDiv(UMod(x, A), B) if a != 0 && a <= b => 0;
    sdiv_one: SDiv(x, 1) => x;
    sdiv_minus_one: SDiv(x, MINUS_ONE) => SNegate(x);
    umod_one: UMod(x, 1) => 0;
    umod_smaller: UMod(UMod(x, A), B) if a != 0 && a <= b => UMod(x, A);
    umod_divisor: UMod(UMod(x, A), B) if a != 0 && b != 0 && a % b == 0 => UMod(x, B);
    srem_one: SRem(x, 1) => 0;
    smod_one: SMod(x, 1) => 0;

    and_zero: BitwiseAnd(x, 0) => 0;
    and_ones: BitwiseAnd(x, MINUS_ONE) => x;
    and_self: BitwiseAnd(x, x) => x;
    and_and: BitwiseAnd(BitwiseAnd(x, A), B) => BitwiseAnd(x, { a & b });
    and_or: BitwiseAnd(BitwiseOr(x, B), A) if a & b == 0 => BitwiseAnd(x, A);
    and_absorbs: BitwiseAnd(x, BitwiseOr(x, y)) => x;
    and_complement: BitwiseAnd(x, Not(x)) => 0;
    and_shifted: BitwiseAnd(ShiftRightLogical(x, B), A)
        if is_short(w, b, 0) && w.mask() >> b & !a == 0
        => ShiftRightLogical(x, B);
    or_zero: BitwiseOr(x, 0) => x;
    or_ones: BitwiseOr(x, MINUS_ONE) => MINUS_ONE;
    or_self: BitwiseOr(x, x) => x;
    or_or: BitwiseOr(BitwiseOr(x, A), B) => BitwiseOr(x, { a | b });
    or_absorbs: BitwiseOr(x, BitwiseAnd(x, y)) => x;
    or_complement: BitwiseOr(x, Not(x)) => MINUS_ONE;
    xor_zero: BitwiseXor(x, 0) => x;
    xor_ones: BitwiseXor(x, MINUS_ONE) => Not(x);
    xor_self: BitwiseXor(x, x) => 0;
    xor_xor: BitwiseXor(BitwiseXor(x, A), B) => BitwiseXor(x, { a ^ b });
    xor_cancels: BitwiseXor(x, BitwiseXor(x, y)) => y;
    not_twice: Not(Not(x)) => x;
    shl_zero: ShiftLeftLogical(x, 0) => x;
    shl_shl: ShiftLeftLogical(ShiftLeftLogical(x, A), B) if is_short(w, a, b)
        => ShiftLeftLogical(x, { a + b });
    shl_mul: ShiftLeftLogical(IMul(x, A), B) if is_short(w, b, 0) => IMul(x, { a << b });
    shr_zero: ShiftRightLogical(x, 0) => x;
    shr_shr: ShiftRightLogical(ShiftRightLogical(x, A), B) if is_short(w, a, b)
        => ShiftRightLogical(x, { a + b });
    shr_masked: ShiftRightLogical(BitwiseAnd(x, A), B) if is_short(w, b, 0) && a >> b == 0 => 0;
    sar_zero: ShiftRightArithmetic(x, 0) => x;
    sar_sar: ShiftRightArithmetic(ShiftRightArithmetic(x, A), B) if is_short(w, a, b)
        => ShiftRightArithmetic(x, { a + b });
    reverse_twice: BitReverse(BitReverse(x)) => x;

    equal_self: IEqual(x, x) => TRUE;
    equal_add: IEqual(IAdd(x, A), B) => IEqual(x, { b.wrapping_sub(a) });
    equal_first: IEqual(Select(x, A, B), C) if a == c && b != c => x;
    equal_second: IEqual(Select(x, A, B), C) if a != c && b == c => LogicalNot(x);
    equal_neither: IEqual(Select(x, A, B), C) if a != c && b != c => FALSE;
    unequal_self: INotEqual(x, x) => FALSE;
    unequal_add: INotEqual(IAdd(x, A), B) => INotEqual(x, { b.wrapping_sub(a) });
    unequal_first: INotEqual(Select(x, A, B), C) if a != c && b == c => x;
    unequal_second: INotEqual(Select(x, A, B), C) if a == c && b != c => LogicalNot(x);
    unequal_both: INotEqual(Select(x, A, B), C) if a != c && b != c => TRUE;
    below_self: ULessThan(x, x) => FALSE;
    below_zero: ULessThan(x, 0) => FALSE;
    below_remainder: ULessThan(UMod(x, A), B) if a != 0 && a <= b => TRUE;
    below_mask: ULessThan(BitwiseAnd(x, A), B) if a < b => TRUE;
    above_self: UGreaterThan(x, x) => FALSE;
    zero_above: UGreaterThan(0, x) => FALSE;
    zero_at_most: ULessThanEqual(0, x) => TRUE;
    at_least_zero: UGreaterThanEqual(x, 0) => TRUE;
    less_self: SLessThan(x, x) => FALSE;
    greater_self: SGreaterThan(x, x) => FALSE;

    both_true: LogicalAnd(x, TRUE) => x;
    both_false: LogicalAnd(x, FALSE) => FALSE;
    both_self: LogicalAnd(x, x) => x;
    both_opposite: LogicalAnd(x, LogicalNot(x)) => FALSE;
    either_true: LogicalOr(x, TRUE) => TRUE;
    either_false: LogicalOr(x, FALSE) => x;
    either_self: LogicalOr(x, x) => x;
    either_opposite: LogicalOr(x, LogicalNot(x)) => TRUE;
    either_else: LogicalOr(x, LogicalAnd(LogicalNot(x), y)) => LogicalOr(x, y);
    same_true: LogicalEqual(x, TRUE) => x;
    same_false: LogicalEqual(x, FALSE) => LogicalNot(x);
    differs_true: LogicalNotEqual(x, TRUE) => LogicalNot(x);
    differs_false: LogicalNotEqual(x, FALSE) => x;
    not_not: LogicalNot(LogicalNot(x)) => x;
    not_same: LogicalNot(LogicalEqual(x, y)) => LogicalNotEqual(x, y);
    not_differs: LogicalNot(LogicalNotEqual(x, y)) => LogicalEqual(x, y);
    not_equal: LogicalNot(IEqual(x, y)) => INotEqual(x, y);
    not_unequal: LogicalNot(INotEqual(x, y)) => IEqual(x, y);
    not_below: LogicalNot(ULessThan(x, y)) => UGreaterThanEqual(x, y);
    not_above: LogicalNot(UGreaterThan(x, y)) => ULessThanEqual(x, y);
    not_at_most: LogicalNot(ULessThanEqual(x, y)) => UGreaterThan(x, y);
    not_at_least: LogicalNot(UGreaterThanEqual(x, y)) => ULessThan(x, y);
    not_less: LogicalNot(SLessThan(x, y)) => SGreaterThanEqual(x, y);
    not_greater: LogicalNot(SGreaterThan(x, y)) => SLessThanEqual(x, y);
    not_less_or_equal: LogicalNot(SLessThanEqual(x, y)) => SGreaterThan(x, y);
    not_greater_or_equal: LogicalNot(SGreaterThanEqual(x, y)) => SLessThan(x, y);
    not_float_equal: LogicalNot(FOrdEqual(x, y)) => FUnordNotEqual(x, y);
    not_float_unequal: LogicalNot(FUnordNotEqual(x, y)) => FOrdEqual(x, y);

    select_true: Select(TRUE, x, y) => x;
    select_false: Select(FALSE, x, y) => y;
    select_same: Select(x, y, y) => y;
    select_not: Select(LogicalNot(x), y, z) => Select(x, z, y);
    select_nested_true: Select(x, Select(x, y, z), z) => Select(x, y, z);
    select_and: Select(x, y, FALSE) => LogicalAnd(x, y);
    select_and_self: Select(x, y, x) => LogicalAnd(x, y);
    select_or: Select(x, TRUE, y) => LogicalOr(x, y);
    select_or_self: Select(x, x, y) => LogicalOr(x, y);
    select_opposite: Select(x, FALSE, TRUE) => LogicalNot(x);

    fadd_minus_zero: FAdd(x, MINUS_ZERO) => x;
    fadd_zero: FAdd(x, 0.0) if allows(NSZ) => x; // -0.0 + 0.0 is 0.0.
    fadd_negated: FAdd(x, FNegate(y)) => FSub(x, y);
    fsub_zero: FSub(x, 0.0) => x;
    fsub_from_minus_zero: FSub(MINUS_ZERO, x) => FNegate(x);
    fsub_from_zero: FSub(0.0, x) if allows(NSZ) => FNegate(x);
    fsub_self: FSub(x, x) if allows(FINITE) => 0.0;
    fsub_negated: FSub(x, FNegate(y)) => FAdd(x, y);
    fmul_one: FMul(x, 1.0) => x;
    fmul_minus_one: FMul(x, MINUS_ONE) => FNegate(x);
    fmul_zero: FMul(x, 0.0) if allows(FINITE | NSZ) => 0.0;
    fmul_negated: FMul(FNegate(x), A) => FMul(x, { a ^ w.sign_bit() });
    fmul_both_negated: FMul(FNegate(x), FNegate(y)) => FMul(x, y);
    scale_one: VectorTimesScalar(x, 1.0) => x;
    scale_minus_one: VectorTimesScalar(x, MINUS_ONE) => FNegate(x);
    fdiv_power_of_two: FDiv(x, A) if reciprocal(w, a).is_some()
        => FMul(x, { reciprocal(w, a).unwrap_or(0) });
    fdiv_negated: FDiv(FNegate(x), A) => FDiv(x, { a ^ w.sign_bit() });
    fdiv_both_negated: FDiv(FNegate(x), FNegate(y)) => FDiv(x, y);
    fnegate_twice: FNegate(FNegate(x)) => x;
    fnegate_mul: FNegate(FMul(x, A)) => FMul(x, { a ^ w.sign_bit() });
    fnegate_div: FNegate(FDiv(x, A)) => FDiv(x, { a ^ w.sign_bit() });
    fnegate_sub: FNegate(FSub(x, y)) if allows(NSZ) => FSub(y, x);
};

/// The rules of `strength-reduction`. These keep the count of instructions, and hide patterns from
/// the rules above, so they are a pass of their own.
pub(super) const CHEAPER: &[Rule] = rules! { [w a b c allows]
    mul_power_of_two: IMul(x, A) if a.is_power_of_two()
        => ShiftLeftLogical(x, { a.ilog2().into() });
    udiv_power_of_two: UDiv(x, A) if a.is_power_of_two()
        => ShiftRightLogical(x, { a.ilog2().into() });
    umod_power_of_two: UMod(x, A) if a.is_power_of_two() => BitwiseAnd(x, { a - 1 });
};

/// For each opcode, the rows of [`SIMPLER`] that have its rules.
static ROWS: [Range<usize>; 256] = {
    let mut all_rows = [const { 0..0 }; 256];
    let mut row = 0;
    while row < SIMPLER.len() {
        let rows = &mut all_rows[SIMPLER[row].op.0 as usize];
        if rows.end == 0 {
            rows.start = row;
        }
        rows.end = row + 1;
        row += 1;
    }
    all_rows
};

/// The rules of [`SIMPLER`] for one opcode.
pub(super) fn simpler(op: Op) -> &'static [Rule] {
    match ROWS.get(usize::from(op.0)) {
        Some(rows) => &SIMPLER[rows.clone()],
        None => &[],
    }
}
