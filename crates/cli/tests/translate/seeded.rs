//! Seeded integer programs in LLVM IR, at common and odd widths, give what a plain model gives: as they are translated,
//! and after a round trip.

use std::collections::BTreeSet;
use std::fmt::Write;

use fastrand::Rng;

use crate::Folder;

const STEPS: usize = 60;

/// An integer of some width, in both readings.
#[derive(Clone, Copy)]
struct Int {
    width: u32,
    u: u128,
    s: i128,
}

impl Int {
    fn new(width: u32, bits: u128) -> Self {
        let high = bits << (128 - width);
        Self {
            width,
            u: high >> (128 - width),
            s: high as i128 >> (128 - width),
        }
    }

    fn saturated(self, exact: i128) -> u128 {
        exact.clamp(-1 << (self.width - 1), (1 << (self.width - 1)) - 1) as u128
    }
}

type Model = fn(Int, Int, Int) -> u128;

/// What follows `%r =`, in which `T` is the type and `%c` is less than its width. A divisor is `%d`, which is 1 to 7.
const PLAIN: &[(&str, Model)] = &[
    ("add T %a, %b", |a, b, _| a.u + b.u),
    ("sub T %a, %b", |a, b, _| (a.s - b.s) as u128),
    ("mul T %a, %b", |a, b, _| a.u * b.u),
    ("xor T %a, %b", |a, b, _| a.u ^ b.u),
    ("shl T %a, %c", |a, _, c| a.u << c.u),
    ("lshr T %a, %c", |a, _, c| a.u >> c.u),
    ("ashr T %a, %c", |a, _, c| (a.s >> c.u) as u128),
    ("udiv T %a, %d", |a, b, _| a.u / (b.u & 7 | 1)),
    ("sdiv T %a, %d", |a, b, _| (a.s / (b.s & 7 | 1)) as u128),
    ("srem T %a, %d", |a, b, _| (a.s % (b.s & 7 | 1)) as u128),
    ("call T @llvm.smin.T(T %a, T %b)", |a, b, _| {
        a.s.min(b.s) as u128
    }),
    ("call T @llvm.umax.T(T %a, T %b)", |a, b, _| a.u.max(b.u)),
    ("call T @llvm.ctpop.T(T %a)", |a, _, _| {
        a.u.count_ones().into()
    }),
    ("select i1 %less, T %a, T %c", |a, b, c| {
        if a.s < b.s { a.u } else { c.u }
    }),
];

/// Those for the widths that SPIR-V has. Of a result with a flag, the flag is added to the value.
const INTRINSICS: &[(&str, Model)] = &[
    ("call T @llvm.abs.T(T %a, i1 false)", |a, _, _| {
        a.s.unsigned_abs()
    }),
    ("call T @llvm.ctlz.T(T %a, i1 false)", |a, _, _| {
        (a.u.leading_zeros() + a.width - 128).into()
    }),
    ("call T @llvm.cttz.T(T %a, i1 false)", |a, _, _| {
        a.u.trailing_zeros().min(a.width).into()
    }),
    ("call T @llvm.bitreverse.T(T %a)", |a, _, _| {
        a.u.reverse_bits() >> (128 - a.width)
    }),
    ("call T @llvm.fshl.T(T %a, T %b, T %c)", |a, b, c| {
        (a.u << a.width | b.u) >> (u128::from(a.width) - c.u)
    }),
    ("call T @llvm.fshr.T(T %a, T %b, T %b)", |a, b, _| {
        (a.u << a.width | b.u) >> (b.u % u128::from(a.width))
    }),
    ("call T @llvm.sadd.sat.T(T %a, T %b)", |a, b, _| {
        a.saturated(a.s + b.s)
    }),
    ("call T @llvm.ssub.sat.T(T %a, T %b)", |a, b, _| {
        a.saturated(a.s - b.s)
    }),
    ("call T @llvm.uadd.sat.T(T %a, T %b)", |a, b, _| {
        (a.u + b.u).min((1 << a.width) - 1)
    }),
    ("call T @llvm.usub.sat.T(T %a, T %b)", |a, b, _| {
        a.u.saturating_sub(b.u)
    }),
    (
        "call {T, i1} @llvm.uadd.with.overflow.T(T %a, T %b)",
        |a, b, _| a.u + b.u + ((a.u + b.u) >> a.width),
    ),
    (
        "call {T, i1} @llvm.usub.with.overflow.T(T %a, T %b)",
        |a, b, _| (a.s - b.s + i128::from(a.u < b.u)) as u128,
    ),
    (
        "call {T, i1} @llvm.umul.with.overflow.T(T %a, T %b)",
        |a, b, _| a.u * b.u + u128::from((a.u * b.u) >> a.width != 0),
    ),
    (
        "call {T, i1} @llvm.sadd.with.overflow.T(T %a, T %b)",
        |a, b, _| flagged(a, a.s + b.s),
    ),
    (
        "call {T, i1} @llvm.ssub.with.overflow.T(T %a, T %b)",
        |a, b, _| flagged(a, a.s - b.s),
    ),
    (
        "call {T, i1} @llvm.smul.with.overflow.T(T %a, T %b)",
        |a, b, _| flagged(a, a.s * b.s),
    ),
];

fn flagged(like: Int, exact: i128) -> u128 {
    (exact + i128::from(like.saturated(exact) != exact as u128)) as u128
}

/// A kernel in which each step replaces one of its first two numbers in a buffer, and those numbers before and after.
fn program(random: &mut Rng) -> (String, Vec<u64>, Vec<u64>) {
    let mut code = String::new();
    let mut declarations = BTreeSet::new();
    let mut before = Vec::new();
    let mut after = Vec::new();
    for step in 0..STEPS {
        let width = random.choice([8, 16, 32, 64, 32, 64, 5, 24, 33]).unwrap();
        let mut number = || match random.u32(..4) {
            0 => (1u64 << random.choice([0, width - 1]).unwrap()).wrapping_sub(random.u64(..3)),
            _ => (random.i64(..) >> random.choice([0, 0, 60]).unwrap()) as u64,
        };
        let inputs = [number(), number()];
        let [a, b] = inputs.map(|bits| Int::new(width, bits.into()));
        let choices = if width.is_power_of_two() && random.u32(..3) != 0 {
            INTRINSICS
        } else {
            PLAIN
        };
        let (text, model) = choices[random.usize(..choices.len())];
        let result = Int::new(width, model(a, b, Int::new(width, b.u % u128::from(width))));
        let is_signed = random.bool();
        before.extend(inputs);
        after.extend([
            if is_signed {
                result.s as u64
            } else {
                result.u as u64
            },
            inputs[1],
        ]);
        let cast = |kind| if width == 64 { "bitcast" } else { kind };
        let narrow = cast("trunc");
        let widen = cast(if is_signed { "sext" } else { "zext" });
        let finish = match text.contains("overflow") {
            true => {
                "%v = extractvalue {T, i1} %r, 0\n%f = extractvalue {T, i1} %r, 1\n%e = zext i1 %f to T\n%s = add T %v, %e"
            }
            false => "%s = freeze T %r",
        };
        let lines = format!(
            "%p = getelementptr [2 x i64], ptr addrspace(1) @@, i64 {step}\n%q = getelementptr i8, ptr addrspace(1) %p, i64 8\n\
             %x = load i64, ptr addrspace(1) %p\n%y = load i64, ptr addrspace(1) %q\n%a = {narrow} i64 %x to T\n\
             %b = {narrow} i64 %y to T\n%c = urem T %b, {width}\n%low = and T %b, 7\n%d = or T %low, 1\n\
             %less = icmp slt T %a, %b\n%r = {text}\n{finish}\n%w = {widen} T %s to i64\nstore i64 %w, ptr addrspace(1) %p"
        );
        let typed = |text: &str| text.replace('T', &format!("i{width}"));
        _ = writeln!(
            code,
            "{}",
            typed(&lines)
                .replace('%', &format!("%s{step}."))
                .replace("@@", "%data")
        );
        let bare = |call: &str| {
            [" %a", " %b", " %c", " false"]
                .iter()
                .fold(typed(call), |it, name| it.replace(name, ""))
        };
        declarations.extend(
            text.strip_prefix("call")
                .map(|call| format!("declare{}\n", bare(call))),
        );
    }
    let start = "target triple = \"spir64\"\n";
    let declarations = String::from_iter(declarations);
    (
        format!(
            "{start}define spir_kernel void @k(ptr addrspace(1) %data) {{\n{code}ret void\n}}\n{declarations}"
        ),
        before,
        after,
    )
}

#[test]
fn integers_compute_as_the_model_does() {
    let Some(folder) = Folder::with_llvm() else {
        return;
    };
    for seed in 0..12 {
        let (ir, before, after) = program(&mut Rng::with_seed(seed));
        folder.write("first.ll", &ir);
        folder.write(
            "data",
            Vec::from_iter(before.iter().flat_map(|number| number.to_le_bytes())),
        );
        folder.run("from-llvm first.ll -o first.spv");
        folder.run("to-llvm first.spv -o second.bc");
        for file in ["first.spv", "second.bc"] {
            folder.run(&format!(
                "run {file} --global 1 --arg @data --save 0=result"
            ));
            let result = std::fs::read(folder.path("result")).unwrap();
            let result = Vec::from_iter(
                result
                    .as_chunks()
                    .0
                    .iter()
                    .map(|&bytes| u64::from_le_bytes(bytes)),
            );
            for (step, (got, wanted)) in result.chunks(2).zip(after.chunks(2)).enumerate() {
                let line = ir
                    .lines()
                    .find(|line| line.starts_with(&format!("%s{step}.r ")))
                    .unwrap();
                assert_eq!(
                    got,
                    wanted,
                    "seed {seed}, {file}: {line} of {:#x?}",
                    &before[2 * step..][..2]
                );
            }
        }
    }
}
