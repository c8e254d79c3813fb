//! Every scalar operation at every width, at its edges and at random, against exact arithmetic.

use std::cmp::Ordering::{Equal, Greater, Less};

use fastrand::Rng;
use num_bigint::BigInt;
use spirula_ir::scalar::Operation::{self, *};
use spirula_ir::scalar::{Undefined, Width, of_opcode};
use spirula_spec::Op;

use crate::exact::{Format, Real};

const WIDTHS: [(Width, u32); 5] = [
    (Width::Bool, 1),
    (Width::W8, 8),
    (Width::W16, 16),
    (Width::W32, 32),
    (Width::W64, 64),
];

/// A result before it is cut or rounded to its width.
enum Exact {
    Integer(i128),
    Float(Real),
}

fn signed(bits: u64, width: u32) -> i128 {
    i128::from(bits) - (i128::from(bits >> (width - 1)) << width)
}

/// The result of an operation on integers, if it is one.
fn on_integers(
    operation: Operation,
    width: u32,
    [a, b, _]: [u64; 3],
) -> Option<(Exact, Option<Undefined>)> {
    // `x` and `y` are the operands read as signed, and `a` and `b` as unsigned.
    let x = signed(a, width);
    let y = signed(b, width);
    let a = i128::from(a);
    let b = i128::from(b);
    let bit = |n: u32| a >> n & 1;
    let high = |a: i128, b: i128| i128::try_from((BigInt::from(a) * b) >> width).unwrap();
    let count = (b % i128::from(width)) as u32;
    let undefined = match operation {
        UDiv | URem if b == 0 => Some(Undefined::Division),
        SDiv | SRem | SMod if y == 0 || x / y == 1 << (width - 1) => Some(Undefined::Division),
        Shl | Shr | Sar if b >= width.into() => Some(Undefined::Shift),
        _ => None,
    };
    let value = match operation {
        UToF => return Some((Exact::Float(Real::from_integer(a)), None)),
        SToF => return Some((Exact::Float(Real::from_integer(x)), None)),
        Not => -1 - a,
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Eq => (a == b).into(),
        Ne => (a != b).into(),
        Neg => -x,
        Abs => x.abs(),
        CountOnes => (0..width).map(bit).sum(),
        LeadingZeros => (0..width).rev().take_while(|&n| bit(n) == 0).count() as i128,
        Reverse => (0..width).fold(0, |value, n| 2 * value + bit(n)),
        Add => a + b,
        Sub => a - b,
        Mul => x * y,
        UMulHigh => high(a, b),
        SMulHigh => high(x, y),
        UDiv | SDiv if b == 0 => -1,
        URem | SRem | SMod if b == 0 => a,
        UDiv => a / b,
        URem => a % b,
        SDiv => x / y,
        SRem => x % y,
        SMod => (x % y + y) % y,
        Shl => a * (1 << count),
        Shr => a / (1 << count),
        Sar => x.div_euclid(1 << count),
        Rotate => (0..width).map(|n| bit(n) << ((n + count) % width)).sum(),
        UMin => a.min(b),
        UMax => a.max(b),
        SMin => x.min(y),
        SMax => x.max(y),
        ULt => (a < b).into(),
        ULe => (a <= b).into(),
        SLt => (x < y).into(),
        SLe => (x <= y).into(),
        UResize => a,
        SResize => x,
        _ => return None,
    };
    Some((Exact::Integer(value), undefined))
}

fn on_floats(
    operation: Operation,
    from: u32,
    to: u32,
    operands: [u64; 3],
) -> (Exact, Option<Undefined>) {
    let format = Format::of(from);
    let [a, b, c] = operands.map(|bits| format.decode(bits));
    let holds = |orders: &[_]| (Exact::Integer(orders.contains(&a.compare(&b)).into()), None);
    let clamped = |least: i128, greatest: i128| {
        let fits = a
            .to_integer()
            .is_some_and(|whole| (least..=greatest).contains(&whole));
        (
            Exact::Integer(a.to_integer().unwrap_or(0).clamp(least, greatest)),
            (!fits).then_some(Undefined::Conversion),
        )
    };
    let extreme = |wanted| {
        let first_wins = match a.compare(&b) {
            None => !matches!(a, Real::Nan),
            Some(Equal) => a.is_negative() == (wanted == Less),
            Some(order) => order == wanted,
        };
        if first_wins { a.clone() } else { b.clone() }
    };
    let value = match operation {
        FEq => return holds(&[Some(Equal)]),
        FNe => return holds(&[Some(Less), Some(Greater)]),
        FLt => return holds(&[Some(Less)]),
        FLe => return holds(&[Some(Less), Some(Equal)]),
        FEqOrUnordered => return holds(&[Some(Equal), None]),
        FNeOrUnordered => return holds(&[Some(Less), Some(Greater), None]),
        FLtOrUnordered => return holds(&[Some(Less), None]),
        FLeOrUnordered => return holds(&[Some(Less), Some(Equal), None]),
        Unordered => return holds(&[None]),
        FToU => return clamped(0, (1 << to) - 1),
        FToS => return clamped(-1 << (to - 1), (1 << (to - 1)) - 1),
        // These two keep a NaN's payload.
        FNeg => {
            return (
                Exact::Integer(i128::from(operands[0]) + i128::from(format.sign())),
                None,
            );
        }
        FAbs => return (Exact::Integer((operands[0] % format.sign()).into()), None),
        FResize => a,
        Sqrt => a.root(),
        Floor => a.whole(a.is_negative()),
        Ceil => a.whole(!a.is_negative()),
        Trunc => a.whole(false),
        Round => a.nearest_whole(),
        Quantize => {
            let half = Format::of(16).encode(&a);
            Format::of(16).decode(if half % 0x8000 < 0x400 {
                half - half % 0x8000
            } else {
                half
            })
        }
        FAdd => a.plus(&b),
        FSub => a.plus(&b.negated()),
        FMul => a.times(&b),
        FDiv => a.over(&b),
        FRem | FMod => {
            // Each step rounds, to single precision at least.
            let steps = Format::of(from.max(32));
            let quotient = steps.round(a.over(&b));
            let taken =
                steps.round(b.times(&quotient.whole(operation == FMod && quotient.is_negative())));
            return (
                Exact::Float(steps.round(a.plus(&taken.negated()))),
                b.is_zero().then_some(Undefined::Remainder),
            );
        }
        FMin => extreme(Less),
        FMax => extreme(Greater),
        Fma => a.times(&b).plus(&c),
        _ => panic!("{operation:?} has no reference"),
    };
    (Exact::Float(value), None)
}

/// The first few are the ones that every other is paired with.
fn integer_edges(width: u32) -> Vec<u64> {
    let ones = u64::MAX >> (64 - width);
    let sign = 1 << (width - 1);
    let width = u64::from(width);
    let common = [
        0,
        1,
        2,
        3,
        7,
        ones,
        ones - 1,
        sign,
        sign - 1,
        sign + 1,
        width - 1,
        width,
        width + 1,
        ones / 3,
    ];
    // A power of two and a little more lies at, or just beside, a tie in some float format.
    let ties = (0..width).flat_map(|n| [0, 11, 24, 53].map(|digits| 1 << n | 1 << n >> digits));
    let near = ties.flat_map(|tie: u64| [tie.wrapping_sub(1), tie, tie + 1, tie.wrapping_neg()]);
    common
        .into_iter()
        .chain(near)
        .chain([65_519, 65_520])
        .map(|bits| bits & ones)
        .collect()
}

fn float_edges(width: u32) -> Vec<u64> {
    let format = Format::of(width);
    let normal = 1 << format.fraction_bits;
    let infinity = format.infinity();
    let number =
        |digits: u64, scale: i64| format.encode(&Real::Finite(false, digits.into(), scale));
    let one = number(1, 0);
    let common = [
        0,
        1,
        normal - 1,
        normal,
        one - 1,
        one,
        one + 1,
        infinity - 1,
        infinity,
        infinity + 1,
        format.sign() - 1,
    ];
    // Halves, the ends of each integer type, and the ties and the ends of each narrower float.
    let powers = [
        -150, -149, -126, -25, -24, -14, -1, 0, 7, 8, 10, 15, 16, 23, 31, 32, 52, 63, 64, 128,
    ];
    let digits = [
        (1, 0),
        (3, 1),
        (5, 1),
        (2049, 11),
        (2051, 11),
        (4095, 12),
        (0x100_0001, 24),
        (0x1ff_ffff, 25),
    ];
    let marks = powers
        .into_iter()
        .flat_map(|power| digits.map(|(digits, point)| number(digits, power - point)));
    let near = marks.flat_map(|bits| [bits.saturating_sub(1), bits, bits + 1]);
    common
        .into_iter()
        .chain([number(3, 0)])
        .chain(near)
        .flat_map(|bits| [bits, bits + format.sign()])
        .collect()
}

/// Every edge as the first operand, every combination of the common edges, and random values: far
/// apart, near to each other, and with so few digits that their results are ties.
fn operands(edges: &[u64], width: u32, arity: usize, rng: &mut Rng) -> Vec<[u64; 3]> {
    let common = |used: bool| &edges[..if used { 24.min(edges.len()) } else { 1 }];
    let mut all = Vec::new();
    for &a in edges {
        all.push([a, *rng.choice(edges).unwrap(), *rng.choice(edges).unwrap()]);
    }
    for &a in common(true) {
        for &b in common(arity > 1) {
            all.extend(common(arity > 2).iter().map(|&c| [a, b, c]));
        }
    }
    let ones = u64::MAX >> (64 - width);
    for _ in 0..500 {
        let base = rng.u64(..=ones);
        let kept = ones << rng.u32(..width) & ones;
        all.push(std::array::from_fn(|_| {
            rng.u64(..=ones) >> rng.u32(..width)
        }));
        all.push(std::array::from_fn(|_| {
            (base ^ rng.u64(..=ones) >> rng.u32(..width)) & kept
        }));
    }
    all
}

#[test]
fn every_operation_agrees_with_exact_arithmetic() {
    let mut rng = Rng::with_seed(1);
    for &operation in Operation::ALL {
        let takes_integers = on_integers(operation, 8, [1; 3]).is_some();
        let mut tested = 0;
        for ((from, from_bits), (to, to_bits)) in WIDTHS
            .into_iter()
            .flat_map(|from| WIDTHS.map(|to| (from, to)))
        {
            if operation.evaluate(from, to, [0; 3]).is_none() {
                continue;
            }
            tested += 1;
            let edges = if takes_integers {
                integer_edges(from_bits)
            } else {
                float_edges(from_bits)
            };
            for operands in operands(&edges, from_bits, operation.arity(), &mut rng) {
                let (exact, undefined) = on_integers(operation, from_bits, operands)
                    .unwrap_or_else(|| on_floats(operation, from_bits, to_bits, operands));
                let actual = operation.evaluate(from, to, operands).unwrap();
                let format = Format::of(to_bits);
                let (actual, expected) = match exact {
                    Exact::Integer(value) => (actual, value.rem_euclid(1 << to_bits) as u64),
                    Exact::Float(value) => {
                        (format.encode(&format.decode(actual)), format.encode(&value))
                    }
                };
                assert!(
                    (actual, operation.undefined(from, to, operands)) == (expected, undefined),
                    "{operation:?} from {from:?} to {to:?} of {operands:x?} is {actual:x}, not {expected:x} ({undefined:?})"
                );
            }
        }
        let sources = if matches!(operation, Not | And | Or | Xor | Eq | Ne) {
            5
        } else {
            3 + u32::from(takes_integers)
        };
        let targets = match operation {
            UResize | SResize | FToU | FToS => 4,
            UToF | SToF | FResize => 3,
            _ => 1,
        };
        assert_eq!(tested, sources * targets, "the widths of {operation:?}");
    }
}

#[test]
fn a_commutative_operation_takes_its_operands_in_either_order() {
    let edges = &float_edges(32)[..24];
    for &operation in Operation::ALL
        .iter()
        .filter(|operation| operation.arity() > 1)
    {
        let to = operation.result_width(Width::W32).unwrap();
        let result = |a, b| operation.evaluate(Width::W32, to, [a, b, 1]).unwrap();
        let is_nan = |bits: u64| {
            on_integers(operation, 8, [1; 3]).is_none() && f32::from_bits(bits as u32).is_nan()
        };
        let same =
            |a, b| result(a, b) == result(b, a) || is_nan(result(a, b)) && is_nan(result(b, a));
        let commutes = edges.iter().all(|&a| edges.iter().all(|&b| same(a, b)));
        assert_eq!(operation.is_commutative(), commutes, "{operation:?}");
    }
}

#[test]
fn each_comparison_opcode_does_what_its_name_says() {
    let mut tested = 0;
    for (op, (operation, order)) in Op::all().filter_map(|op| Some((op, of_opcode(op)?))) {
        let name = &op.name()["Op".len()..];
        let less = name.contains("Less");
        let greater = name.contains("Greater");
        let not = name.contains("NotEqual");
        if !(less || greater || name.contains("Equal")) {
            continue;
        }
        let float = |value: f32| u64::from(value.to_bits());
        let (low, high) = match name.as_bytes()[0] {
            b'U' | b'I' => (1, 0xffff_ffff),
            b'S' => (0xffff_ffff, 1),
            _ => (float(-2.0), float(-1.0)),
        };
        let holds = |operands: [u64; 2]| {
            operation.evaluate(
                Width::W32,
                Width::Bool,
                [operands[order[0]], operands[order[1]], 0],
            ) == Some(1)
        };
        let expected = [less || not, name.contains("Equal") && !not, greater || not];
        assert_eq!(
            [[low, high], [low, low], [high, low]].map(holds),
            expected,
            "{name}"
        );
        assert!(
            !name.starts_with('F') || holds([low, float(f32::NAN)]) == name.contains("Unord"),
            "{name}"
        );
        tested += 1;
    }
    assert_eq!(tested, 25);
}
