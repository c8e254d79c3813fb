//! Integers of each width, booleans, and the integer dot products.

use fastrand::Rng;

use crate::kernel::Kernel;
use crate::number::{INT_BITS, Int, integers, tuples, wrap};

/// Checks an instruction at the given widths, with `T` in its signature for the type. Results wrap.
fn check<const N: usize>(
    widths: &[u32],
    name: &str,
    signature: &str,
    reference: fn(&[Int]) -> Option<[i128; N]>,
) {
    let rng = &mut Rng::with_seed(1);
    for &bits in widths {
        let arity = signature.split_once("->").unwrap().0.matches('T').count();
        let kernel = Kernel::instruction(name, signature.replace('T', &format!("u{bits}")));
        kernel.equals(tuples(&integers(bits, rng), arity, rng), |row| {
            let results = reference(
                &row.iter()
                    .map(|&value| Int::new(value, bits))
                    .collect::<Vec<_>>(),
            )?;
            Some(results.map(|result| wrap(result, bits)).into())
        });
    }
}

/// Rows of `names: |operands| reference;` for one signature. A reference may have a guard before
/// it.
macro_rules! table {
    ($widths:expr, $signature:literal; $($name:ident: |$($x:ident),+| $(if $guard:expr =>)? [$($result:expr),+];)+) => {
        $(check($widths, stringify!($name), $signature, |operands| {
            let &[$($x),+] = operands else { unreachable!() };
            (true $(&& $guard)?).then(|| [$(i128::from($result)),+])
        });)+
    };
}

fn divides(a: Int, b: Int) -> bool {
    b.s != 0 && (a.s, b.s) != (a.least(), -1)
}

/// The positions at which `a` has this bit, from the lowest.
fn positions_of(bit: i128, a: Int) -> impl DoubleEndedIterator<Item = i128> {
    (0..a.bits.into()).filter(move |position| a.u >> position & 1 == bit)
}

fn mask(count: Int) -> i128 {
    (1 << count.u) - 1
}

#[test]
fn arithmetic() {
    table! { &INT_BITS, "T -> T";
        OpSNegate: |a| [-a.s];
        SAbs: |a| [a.s.abs()];
        SSign: |a| [a.s.signum()];
    }
    table! { &INT_BITS, "T T -> T";
        OpIAdd: |a, b| [a.u + b.u];
        OpISub: |a, b| [a.u - b.u];
        OpIMul: |a, b| [a.s * b.s];
        OpUDiv: |a, b| if b.u != 0 => [a.u / b.u];
        OpUMod: |a, b| if b.u != 0 => [a.u % b.u];
        OpSDiv: |a, b| if divides(a, b) => [a.s / b.s];
        OpSRem: |a, b| if divides(a, b) => [a.s % b.s];
        OpSMod: |a, b| if divides(a, b) => [(a.s % b.s + b.s) % b.s];
        UMin: |a, b| [a.u.min(b.u)];
        UMax: |a, b| [a.u.max(b.u)];
        SMin: |a, b| [a.s.min(b.s)];
        SMax: |a, b| [a.s.max(b.s)];
    }
    table! { &INT_BITS, "T T T -> T";
        UClamp: |a, b, c| if b.u <= c.u => [a.u.clamp(b.u, c.u)];
        SClamp: |a, b, c| if b.s <= c.s => [a.s.clamp(b.s, c.s)];
    }
    table! { &INT_BITS, "T T -> T T";
        OpIAddCarry: |a, b| [a.u + b.u, (a.u + b.u) >> a.bits];
        OpISubBorrow: |a, b| [a.u - b.u, a.u < b.u];
        OpUMulExtended: |a, b| [a.u.wrapping_mul(b.u), a.u.wrapping_mul(b.u) >> a.bits];
        OpSMulExtended: |a, b| [a.s * b.s, (a.s * b.s) >> a.bits];
    }
}

#[test]
fn comparisons() {
    table! { &INT_BITS, "T T -> bool";
        OpIEqual: |a, b| [a.u == b.u];
        OpINotEqual: |a, b| [a.u != b.u];
        OpULessThan: |a, b| [a.u < b.u];
        OpULessThanEqual: |a, b| [a.u <= b.u];
        OpUGreaterThan: |a, b| [a.u > b.u];
        OpUGreaterThanEqual: |a, b| [a.u >= b.u];
        OpSLessThan: |a, b| [a.s < b.s];
        OpSLessThanEqual: |a, b| [a.s <= b.s];
        OpSGreaterThan: |a, b| [a.s > b.s];
        OpSGreaterThanEqual: |a, b| [a.s >= b.s];
    }
}

#[test]
fn bits() {
    table! { &INT_BITS, "T -> T";
        OpNot: |a| [!a.u];
        OpBitCount: |a| [a.u.count_ones()];
        OpBitReverse: |a| [(a.u as u64).reverse_bits() >> (64 - a.bits)];
    }
    table! { &[32], "T -> T";
        FindILsb: |a| [positions_of(1, a).next().unwrap_or(-1)];
        FindUMsb: |a| [positions_of(1, a).next_back().unwrap_or(-1)];
        FindSMsb: |a| [positions_of((a.s >= 0).into(), a).next_back().unwrap_or(-1)];
    }
    table! { &INT_BITS, "T T -> T";
        OpBitwiseAnd: |a, b| [a.u & b.u];
        OpBitwiseOr: |a, b| [a.u | b.u];
        OpBitwiseXor: |a, b| [a.u ^ b.u];
        OpShiftLeftLogical: |a, b| if b.u < a.bits.into() => [a.u << b.u];
        OpShiftRightLogical: |a, b| if b.u < a.bits.into() => [a.u >> b.u];
        OpShiftRightArithmetic: |a, b| if b.u < a.bits.into() => [a.s >> b.u];
    }
    table! { &INT_BITS, "T T T -> T";
        OpBitFieldUExtract: |a, at, n| if at.u + n.u <= a.bits.into() => [a.u >> at.u & mask(n)];
        OpBitFieldSExtract: |a, at, n| if at.u + n.u <= a.bits.into()
            => [if n.u == 0 { 0 } else { Int::new((a.u >> at.u & mask(n)) as u64, n.u as u32).s }];
    }
    table! { &INT_BITS, "T T T T -> T";
        OpBitFieldInsert: |a, b, at, n| if at.u + n.u <= a.bits.into()
            => [a.u & !(mask(n) << at.u) | (b.u & mask(n)) << at.u];
    }
}

#[test]
fn two_widths() {
    let rng = &mut Rng::with_seed(1);
    for (from, to) in INT_BITS
        .into_iter()
        .flat_map(|a| INT_BITS.map(|b| (a, b)))
        .filter(|(a, b)| a != b)
    {
        let values = integers(from, rng);
        let signature = format!("i{from} -> u{to}");
        let one = |value| Some(vec![wrap(value, to)]);
        Kernel::instruction("OpUConvert", &signature)
            .equals(tuples(&values, 1, rng), |row| one(row[0].into()));
        Kernel::instruction("OpSConvert", &signature)
            .equals(tuples(&values, 1, rng), |row| one(Int::new(row[0], from).s));
        Kernel::instruction("OpBitCount", &signature).equals(tuples(&values, 1, rng), |row| {
            one(row[0].count_ones().into())
        });
        let shifts: Vec<_> = (0..2 * to)
            .map(|n| vec![wrap(rng.i128(..), to), (n / 2).into()])
            .collect();
        Kernel::instruction("OpShiftRightArithmetic", format!("u{to} u{from} -> u{to}"))
            .equals(shifts, |row| one(Int::new(row[0], to).s >> row[1]));
    }
}

/// The low components of the narrower type are the low bits of the wider.
#[test]
fn bitcasts_between_shapes() {
    let rng = &mut Rng::with_seed(1);
    let shapes = [
        ("u64", 64, 1),
        ("v2u32", 32, 2),
        ("v4u16", 16, 4),
        ("u32", 32, 1),
        ("v2u16", 16, 2),
        ("v4u8", 8, 4),
    ];
    let pairs = shapes
        .into_iter()
        .flat_map(|from| shapes.map(|to| (from, to)));
    for ((from, from_bits, count), (to, to_bits, parts)) in
        pairs.filter(|(a, b)| a.1 * a.2 == b.1 * b.2)
    {
        let rows = tuples(&integers(from_bits, rng), count as usize, rng);
        Kernel::instruction("OpBitcast", format!("{from} -> {to}")).equals(rows, |row| {
            let whole = row.iter().rev().fold(0, |whole: i128, &part| {
                whole << from_bits | i128::from(part)
            });
            Some(
                (0..parts)
                    .map(|n| wrap(whole >> (n * to_bits), to_bits))
                    .collect(),
            )
        });
    }
}

#[test]
fn booleans() {
    type Reference = fn(&[u64]) -> Vec<u64>;
    let table: [(&str, &str, usize, Reference); 9] = [
        ("OpLogicalNot", "v3bool -> v3bool", 3, |x| {
            x.iter().map(|x| 1 - x).collect()
        }),
        ("OpLogicalAnd", "v2bool v2bool -> v2bool", 4, |x| {
            vec![x[0] & x[2], x[1] & x[3]]
        }),
        ("OpLogicalOr", "v2bool v2bool -> v2bool", 4, |x| {
            vec![x[0] | x[2], x[1] | x[3]]
        }),
        ("OpLogicalEqual", "v2bool v2bool -> v2bool", 4, |x| {
            vec![1 ^ x[0] ^ x[2], 1 ^ x[1] ^ x[3]]
        }),
        ("OpLogicalNotEqual", "v2bool v2bool -> v2bool", 4, |x| {
            vec![x[0] ^ x[2], x[1] ^ x[3]]
        }),
        ("OpAny", "v3bool -> bool", 3, |x| {
            vec![x.contains(&1).into()]
        }),
        ("OpAll", "v4bool -> bool", 4, |x| {
            vec![(!x.contains(&0)).into()]
        }),
        ("OpSelect", "bool v2bool v2bool -> v2bool", 5, |x| {
            if x[0] == 1 {
                x[1..3].into()
            } else {
                x[3..].into()
            }
        }),
        ("OpSelect", "v2bool v2u8 v2u8 -> v2u8", 6, |x| {
            vec![x[4 - 2 * x[0] as usize], x[5 - 2 * x[1] as usize]]
        }),
    ];
    for (name, signature, arity, reference) in table {
        Kernel::instruction(name, signature)
            .equals(tuples(&[0, 1], arity, &mut Rng::with_seed(1)), |x| {
                Some(reference(x))
            });
    }
}

#[test]
fn dot_products() {
    let rng = &mut Rng::with_seed(1);
    // The vectors' type, their components' width and number, and the result's width.
    let shapes = [
        ("u32", 8, 4, 32),
        ("u32", 8, 4, 16),
        ("v4u8", 8, 4, 8),
        ("v4u8", 8, 4, 32),
        ("v2u16", 16, 2, 32),
    ];
    for (ty, bits, count, to) in shapes
        .into_iter()
        .chain([("v3u32", 32, 3, 32), ("v2u32", 32, 2, 64)])
    {
        for (name, signs) in [
            ("OpUDot", [false, false]),
            ("OpSDot", [true, true]),
            ("OpSUDot", [true, false]),
        ] {
            let is_packed = ty == "u32";
            let sums = integers(to, rng);
            let words = if is_packed { 2 } else { 2 * count };
            let mut rows = tuples(
                &integers(if is_packed { 32 } else { bits }, rng),
                words,
                rng,
            );
            let small = if is_packed { 0x0303_0707 } else { 7 };
            rows.extend(
                (0..100).map(|_| (0..words).map(|_| rng.u64(..) & small).collect::<Vec<_>>()),
            );
            let read = |value, bits, signed| {
                if signed {
                    Int::new(value, bits).s
                } else {
                    value.into()
                }
            };
            let component = |row: &[u64], side: usize, n: usize| {
                read(
                    if is_packed {
                        row[side] >> (8 * n) & 0xff
                    } else {
                        row[side * count + n]
                    },
                    bits,
                    signs[side],
                )
            };
            let products = |row: &[u64]| {
                (0..count)
                    .map(|n| component(row, 0, n) * component(row, 1, n))
                    .collect::<Vec<_>>()
            };
            let format = if is_packed {
                "PackedVectorFormat4x8Bit"
            } else {
                ""
            };
            Kernel::new(
                format!("{ty} {ty} -> u{to}"),
                format!("%r = {name} %u{to} %a %b {format}"),
            )
            .equals(rows.clone(), |row| {
                Some(vec![wrap(products(row).iter().sum(), to)])
            });

            rows.iter_mut()
                .for_each(|row| row.push(sums[rng.usize(..sums.len())]));
            let least = if signs[0] { -(1 << (to - 1)) } else { 0 };
            let most = least + (1 << to) - 1;
            let body = format!("%r = {name}AccSat %u{to} %a %b %c {format}");
            Kernel::new(format!("{ty} {ty} u{to} -> u{to}"), body).equals(rows, |row| {
                // Only the last addition may overflow.
                let fits = products(row)
                    .iter()
                    .map(|product| product.abs())
                    .sum::<i128>()
                    <= most;
                let sum = products(row).iter().sum::<i128>() + read(row[words], to, signs[0]);
                fits.then(|| vec![wrap(sum.clamp(least, most), to)])
            });
        }
    }
}
