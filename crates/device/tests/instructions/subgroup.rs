//! Every subgroup instruction at every subgroup size, with all lanes active and with random ones,
//! in workgroups whose last subgroup is partial.

use fastrand::Rng;

use crate::kernel::{Kernel, Row};
use crate::number::{FLOATS, Int, wrap};

const SIZES: [usize; 6] = [4, 8, 16, 32, 64, 128];
const LOCAL_SIZE: usize = 270;
const WORKGROUPS: usize = 3;

/// What an invocation sees of its subgroup.
struct Subgroup<'s> {
    size: usize,
    /// Its number in the workgroup.
    number: usize,
    /// The value of each lane that is active.
    values: &'s [Option<u64>],
    lane: usize,
    /// A number below the size that is the same in all lanes, and one that is not.
    common: usize,
    own: usize,
}

/// An active lane.
struct Lane {
    number: usize,
    value: u64,
}

impl Subgroup<'_> {
    fn active(&self) -> impl Iterator<Item = Lane> {
        self.values
            .iter()
            .enumerate()
            .filter_map(|(number, value)| value.map(|value| Lane { number, value }))
    }

    fn read(&self, lane: usize) -> Option<Row> {
        Some(vec![(*self.values.get(lane)?)?])
    }

    fn ballot(&self) -> u128 {
        self.active()
            .map(|lane| u128::from(lane.value) << lane.number)
            .sum()
    }

    fn mask(&self, holds: fn(&usize, &usize) -> bool) -> Option<Row> {
        words(
            (0..self.size)
                .filter(|lane| holds(lane, &self.lane))
                .map(|lane| 1 << lane)
                .sum(),
        )
    }
}

fn words(mask: u128) -> Option<Row> {
    Some(
        (0..4)
            .map(|n| u64::from((mask >> (32 * n)) as u32))
            .collect(),
    )
}

fn one(value: impl TryInto<u64>) -> Option<Row> {
    Some(vec![value.try_into().ok()?])
}

/// Checks `code`, which makes `%x` of the type `result` from `%a` of the type `ty`, `%b` (common)
/// and `%c` (own). In it `SCOPE` is the subgroup, and `Op_` is short for `OpGroupNonUniform`. Where
/// `reference` gives nothing the result is undefined, and the shader drops it.
fn check(
    ty: &str,
    result: &str,
    code: &str,
    value: &dyn Fn(&mut Rng) -> u64,
    reference: &dyn Fn(&Subgroup) -> Option<Row>,
) {
    let body = format!(
        "OpSelectionMerge %joined None\nOpBranchConditional %d %taken %joined\n%taken = OpLabel\n{}
        %kept = OpSelect %{result} %e %x %nothing
        OpBranch %joined
        %joined = OpLabel
        %r = OpPhi %{result} %kept %taken %nothing %entry",
        code.replace("SCOPE", "%u32_3")
            .replace("Op_", "OpGroupNonUniform")
    );
    let mut kernel = Kernel::new(format!("{ty} u32 u32 bool bool -> {result}"), body);
    kernel.declarations = format!("\n\n%nothing = OpConstantNull %{result}");
    if let Some((_, built_in)) = code.split_once("%global_") {
        let pointer = if result == "u32" {
            "%scalar_input"
        } else {
            "%mask_input"
        };
        kernel.declarations = format!(
            "OpDecorate %global_{built_in} BuiltIn {built_in}{}\n",
            kernel.declarations
        ) + &format!(
            "%mask_input = OpTypePointer Input %v4u32
            %global_{built_in} = OpVariable {pointer} Input"
        );
    }
    let rng = &mut Rng::with_seed(1);
    for size in SIZES {
        let mut rows = Vec::new();
        let mut wanted = Vec::new();
        for (workgroup, start) in (0..WORKGROUPS).flat_map(|workgroup| {
            (0..LOCAL_SIZE)
                .step_by(size)
                .map(move |start| (workgroup, start))
        }) {
            // All lanes, half of them, or a few; and now and then one value in all.
            let share = [1.0, 0.5, 0.1][workgroup];
            let same = (rng.u8(..4) == 0).then(|| value(rng));
            let lanes = 0..size.min(LOCAL_SIZE - start);
            let values: Vec<_> = lanes
                .map(|_| (rng.f64() < share).then(|| same.unwrap_or_else(|| value(rng))))
                .collect();
            let common = rng.usize(..size);
            for (lane, &given) in values.iter().enumerate() {
                let subgroup = Subgroup {
                    size,
                    number: start / size,
                    values: &values,
                    lane,
                    common,
                    own: rng.usize(..size),
                };
                let results = given.and_then(|_| reference(&subgroup));
                let operand = given.unwrap_or_else(|| value(rng));
                rows.push(vec![
                    operand,
                    common as u64,
                    subgroup.own as u64,
                    given.is_some().into(),
                    results.is_some().into(),
                ]);
                wanted.push(results.unwrap_or(vec![0; if result == "v4u32" { 4 } else { 1 }]));
            }
        }
        assert!(
            rows.iter().any(|row| row[4] == 1),
            "{code} is never defined"
        );
        kernel.local_size = LOCAL_SIZE;
        kernel.subgroup_size = size as u32;
        kernel.gives(&rows, &wanted);
    }
}

type Reference = fn(&Subgroup) -> Option<Row>;

#[test]
fn built_ins() {
    let table: [(&str, &str, Reference); 9] = [
        ("u32", "SubgroupSize", |group| one(group.size)),
        ("u32", "NumSubgroups", |group| {
            one(LOCAL_SIZE.div_ceil(group.size))
        }),
        ("u32", "SubgroupId", |group| one(group.number)),
        ("u32", "SubgroupLocalInvocationId", |group| one(group.lane)),
        ("v4u32", "SubgroupEqMask", |group| group.mask(usize::eq)),
        ("v4u32", "SubgroupLtMask", |group| group.mask(usize::lt)),
        ("v4u32", "SubgroupLeMask", |group| group.mask(usize::le)),
        ("v4u32", "SubgroupGtMask", |group| group.mask(usize::gt)),
        ("v4u32", "SubgroupGeMask", |group| group.mask(usize::ge)),
    ];
    for (ty, name, reference) in table {
        check(
            "u32",
            ty,
            &format!("%x = OpLoad %{ty} %global_{name}"),
            &|_| 0,
            &reference,
        );
    }
}

#[test]
fn votes_and_ballots() {
    let table: [(&str, &str, Reference); 17] = [
        ("bool", "Op_Elect %bool SCOPE", |group| {
            one(group.active().next()?.number == group.lane)
        }),
        ("bool", "Op_All %bool SCOPE %a", |group| {
            one(group.active().all(|lane| lane.value == 1))
        }),
        ("bool", "Op_Any %bool SCOPE %a", |group| {
            one(group.ballot() != 0)
        }),
        ("bool", "Op_AllEqual %bool SCOPE %a", |group| {
            one(group
                .active()
                .all(|other| Some(other.value) == group.values[group.lane]))
        }),
        ("bool", "OpSubgroupAllKHR %bool %a", |group| {
            one(group.active().all(|lane| lane.value == 1))
        }),
        ("bool", "OpSubgroupAnyKHR %bool %a", |group| {
            one(group.ballot() != 0)
        }),
        ("bool", "OpSubgroupAllEqualKHR %bool %a", |group| {
            one(group
                .active()
                .all(|other| Some(other.value) == group.values[group.lane]))
        }),
        ("v4u32", "OpSubgroupBallotKHR %v4u32 %a", |group| {
            words(group.ballot())
        }),
        ("v4u32", "OpCopyObject %v4u32 %ballot", |group| {
            words(group.ballot())
        }),
        ("bool", "Op_InverseBallot %bool SCOPE %ballot", |group| {
            group.read(group.lane)
        }),
        (
            "bool",
            "Op_BallotBitExtract %bool SCOPE %ballot %c",
            |group| one(group.ballot() >> group.own & 1),
        ),
        (
            "u32",
            "Op_BallotBitCount %u32 SCOPE Reduce %ballot",
            |group| one(group.ballot().count_ones()),
        ),
        (
            "u32",
            "Op_BallotBitCount %u32 SCOPE InclusiveScan %ballot",
            |group| one((group.ballot() << (127 - group.lane)).count_ones()),
        ),
        (
            "u32",
            "Op_BallotBitCount %u32 SCOPE ExclusiveScan %ballot",
            |group| one((group.ballot() % (1 << group.lane)).count_ones()),
        ),
        // Bits beyond the subgroup's size do not count.
        (
            "u32",
            "Op_BallotBitCount %u32 SCOPE Reduce %inverse",
            |group| one(group.size as u32 - group.ballot().count_ones()),
        ),
        ("u32", "Op_BallotFindLSB %u32 SCOPE %ballot", |group| {
            one(group.active().find(|lane| lane.value == 1)?.number)
        }),
        ("u32", "Op_BallotFindMSB %u32 SCOPE %inverse", |group| {
            one((0..group.size).rfind(|n| group.ballot() >> n & 1 == 0)?)
        }),
    ];
    for (result, instruction, reference) in table {
        let code = format!(
            "%ballot = Op_Ballot %v4u32 SCOPE %a
            %inverse = OpNot %v4u32 %ballot
            %x = {instruction}"
        );
        check("bool", result, &code, &|rng| rng.bool().into(), &reference);
    }
    // Floats are equal by value, not by their bits.
    let floats = |rng: &mut Rng| {
        [0.0, -0.0, 0.0, -0.0, 0.0, f32::NAN][rng.usize(..6)]
            .to_bits()
            .into()
    };
    check(
        "f32",
        "bool",
        "%x = Op_AllEqual %bool SCOPE %a",
        &floats,
        &|group| {
            one(group
                .active()
                .all(|lane| f32::from_bits(lane.value as u32) == 0.0))
            .filter(|_| group.active().count() > 1)
        },
    );
}

#[test]
fn broadcasts_and_shuffles() {
    let table: [(&str, Reference); 14] = [
        ("Op_Broadcast %T SCOPE %a %b", |group| {
            group.read(group.common)
        }),
        ("Op_BroadcastFirst %T SCOPE %a", |group| {
            one(group.active().next()?.value)
        }),
        ("OpSubgroupReadInvocationKHR %T %a %b", |group| {
            group.read(group.common)
        }),
        ("OpSubgroupFirstInvocationKHR %T %a", |group| {
            one(group.active().next()?.value)
        }),
        ("Op_Shuffle %T SCOPE %a %c", |group| group.read(group.own)),
        ("Op_ShuffleXor %T SCOPE %a %b", |group| {
            group.read(group.lane ^ group.common)
        }),
        ("Op_ShuffleUp %T SCOPE %a %b", |group| {
            group.read(group.lane.checked_sub(group.common)?)
        }),
        ("Op_ShuffleDown %T SCOPE %a %b", |group| {
            group.read(group.lane + group.common)
        }),
        ("Op_RotateKHR %T SCOPE %a %b", |group| {
            group.read((group.lane + group.common) % group.size)
        }),
        ("Op_RotateKHR %T SCOPE %a %b %u32_4", |group| {
            group.read(group.lane / 4 * 4 + (group.lane + group.common) % 4)
        }),
        ("Op_QuadBroadcast %T SCOPE %a %u32_2", |group| {
            group.read(group.lane / 4 * 4 + 2)
        }),
        ("Op_QuadSwap %T SCOPE %a %u32_0", |group| {
            group.read(group.lane ^ 1)
        }),
        ("Op_QuadSwap %T SCOPE %a %u32_1", |group| {
            group.read(group.lane ^ 2)
        }),
        ("Op_QuadSwap %T SCOPE %a %u32_2", |group| {
            group.read(group.lane ^ 3)
        }),
    ];
    let types = [
        ("u32", 32),
        ("bool", 1),
        ("u8", 8),
        ("f16", 14),
        ("u64", 64),
    ];
    for (n, (instruction, reference)) in table.into_iter().enumerate() {
        for (ty, bits) in [types[0], types[1 + n % 4]] {
            let code = format!("%x = {}", instruction.replace("%T", &format!("%{ty}")));
            check(ty, ty, &code, &|rng| rng.u64(..) >> (64 - bits), &reference);
        }
    }
}

/// Checks each group operation of the instruction `name`, whose operation has `identity`.
fn check_arithmetic(
    name: &str,
    ty: &str,
    value: &dyn Fn(&mut Rng) -> u64,
    identity: u64,
    apply: &dyn Fn(u64, u64) -> u64,
) {
    type Includes = fn(usize, usize) -> bool;
    let operations: [(&str, Includes); 4] = [
        ("Reduce %a", |_, _| true),
        ("InclusiveScan %a", |other, lane| other <= lane),
        ("ExclusiveScan %a", |other, lane| other < lane),
        ("ClusteredReduce %a %u32_4", |other, lane| {
            other / 4 == lane / 4
        }),
    ];
    for (operation, includes) in operations {
        check(
            ty,
            ty,
            &format!("%x = Op_{name} %{ty} SCOPE {operation}"),
            value,
            &|group| {
                one(group
                    .active()
                    .filter(|other| includes(other.number, group.lane))
                    .map(|lane| lane.value)
                    .reduce(apply)
                    .unwrap_or(identity))
            },
        );
    }
}

#[test]
fn integer_arithmetic() {
    type Apply = fn(Int, Int) -> i128;
    for (n, width) in [8, 16, 64].into_iter().cycle().take(9).enumerate() {
        for bits in [32, width] {
            let top = 1 << (bits - 1);
            let table: [(&str, i128, Apply); 9] = [
                ("IAdd", 0, |a, b| a.u + b.u),
                ("IMul", 1, |a, b| a.s * b.s),
                ("UMin", -1, |a, b| a.u.min(b.u)),
                ("UMax", 0, |a, b| a.u.max(b.u)),
                ("SMin", top - 1, |a, b| a.s.min(b.s)),
                ("SMax", top, |a, b| a.s.max(b.s)),
                ("BitwiseAnd", -1, |a, b| a.u & b.u),
                ("BitwiseOr", 0, |a, b| a.u | b.u),
                ("BitwiseXor", 0, |a, b| a.u ^ b.u),
            ];
            let (name, identity, apply) = table[n];
            // Odd, so that no product sinks to zero.
            let value = |rng: &mut Rng| wrap(rng.i128(..) | 1, bits);
            let apply = |a, b| wrap(apply(Int::new(a, bits), Int::new(b, bits)), bits);
            check_arithmetic(
                name,
                &format!("u{bits}"),
                &value,
                wrap(identity, bits),
                &apply,
            );
        }
    }
}

#[test]
fn logical_arithmetic() {
    check_arithmetic(
        "LogicalAnd",
        "bool",
        &|rng| (rng.u8(..8) > 0).into(),
        1,
        &|a, b| a & b,
    );
    check_arithmetic(
        "LogicalOr",
        "bool",
        &|rng| (rng.u8(..8) == 0).into(),
        0,
        &|a, b| a | b,
    );
    check_arithmetic(
        "LogicalXor",
        "bool",
        &|rng| rng.bool().into(),
        0,
        &|a, b| a ^ b,
    );
}

/// The values give one result in any order.
#[test]
fn float_arithmetic() {
    type Apply = fn(f64, f64) -> f64;
    let table: [(&str, f64, &[f64], Apply); 4] = [
        ("FAdd", 0.0, &[1.0, -2.5, 0.5, 3.0], |a, b| a + b),
        ("FMul", 1.0, &[1.0, -1.0], |a, b| a * b),
        (
            "FMin",
            f64::INFINITY,
            &[1.0, -2.5, 0.5, 3.0, 9.0, 1000.0],
            f64::min,
        ),
        (
            "FMax",
            f64::NEG_INFINITY,
            &[1.0, -2.5, -0.5, 3.0, -9.0, -1000.0],
            f64::max,
        ),
    ];
    for ((name, identity, values, apply), float) in table
        .into_iter()
        .flat_map(|row| FLOATS.map(|float| (row, float)))
    {
        let value = |rng: &mut Rng| float.encode(values[rng.usize(..values.len())]);
        let apply = |a, b| float.encode(apply(float.decode(a), float.decode(b)));
        check_arithmetic(
            name,
            &format!("f{}", float.bits),
            &value,
            float.encode(identity),
            &apply,
        );
    }
}
