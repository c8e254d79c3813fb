//! Seeded integer programs in LLVM IR, at common and odd widths, give what a plain model gives,
//! both as they are translated and after a round trip.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::Folder;

const STEPS: usize = 60;

/// An integer of some width, read as unsigned (`u`) and as signed (`s`).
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

/// Operations for any width, each with its model. `T` is the type, `%c` is less than its width, and
/// the divisor `%d` is from 1 to 7.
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

/// Operations for the widths that SPIR-V has. An overflow flag is added to its value.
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

/// A kernel whose every step reads two numbers from a buffer and replaces the first, with the
/// buffer's contents before and after it runs.
struct Program {
    ir: String,
    before: Vec<u64>,
    after: Vec<u64>,
}

/// The code of one step. `T` is its type, and `@@` the buffer.
const STEP: &str = "\
%p = getelementptr [2 x i64], ptr addrspace(1) @@, i64 $step
%q = getelementptr i8, ptr addrspace(1) %p, i64 8
%x = load i64, ptr addrspace(1) %p
%y = load i64, ptr addrspace(1) %q
%a = $narrow i64 %x to T
%b = $narrow i64 %y to T
%c = urem T %b, $width
%low = and T %b, 7
%d = or T %low, 1
%less = icmp slt T %a, %b
%r = $operation
$finish
%w = $widen T %s to i64
store i64 %w, ptr addrspace(1) %p
";

/// Turns `%r` into `%s` where it is a value with an overflow flag.
const ADD_FLAG: &str = "\
%v = extractvalue {T, i1} %r, 0
%f = extractvalue {T, i1} %r, 1
%e = zext i1 %f to T
%s = add T %v, %e";

/// A number that is often next to 0 or to the sign bit of this width.
fn input(random: &mut Rng, width: u32) -> u64 {
    match random.u32(..4) {
        0 => (1u64 << random.choice([0, width - 1]).unwrap()).wrapping_sub(random.u64(..3)),
        _ => (random.i64(..) >> random.choice([0, 0, 60]).unwrap()) as u64,
    }
}

fn step_code(step: usize, width: u32, operation: &str, extension: &str) -> String {
    let finish = if operation.contains("overflow") {
        ADD_FLAG
    } else {
        "%s = freeze T %r"
    };
    STEP.replace("$step", &step.to_string())
        .replace("$width", &width.to_string())
        .replace("$narrow", if width == 64 { "bitcast" } else { "trunc" })
        .replace("$widen", if width == 64 { "bitcast" } else { extension })
        .replace("$operation", operation)
        .replace("$finish", finish)
        .replace('T', &format!("i{width}"))
        .replace('%', &format!("%s{step}."))
        .replace("@@", "%data")
}

/// The declaration that an operation needs, if it is a call.
fn declaration(operation: &str, width: u32) -> Option<String> {
    let mut signature = operation
        .strip_prefix("call")?
        .replace('T', &format!("i{width}"));
    for argument in [" %a", " %b", " %c", " false"] {
        signature = signature.replace(argument, "");
    }
    Some(format!("declare{signature}\n"))
}

fn program(random: &mut Rng) -> Program {
    let mut ir = String::from("target triple = \"spir64\"\n");
    ir += "define spir_kernel void @k(ptr addrspace(1) %data) {\n";
    let mut declarations = BTreeSet::new();
    let mut before = Vec::new();
    let mut after = Vec::new();
    for step in 0..STEPS {
        let width: u32 = random.choice([8, 16, 32, 64, 32, 64, 5, 24, 33]).unwrap();
        let inputs = [input(random, width), input(random, width)];
        let [a, b] = inputs.map(|bits| Int::new(width, bits.into()));
        let choices = if width.is_power_of_two() && random.u32(..3) != 0 {
            INTRINSICS
        } else {
            PLAIN
        };
        let (operation, model) = choices[random.usize(..choices.len())];
        let shift = Int::new(width, b.u % u128::from(width));
        let result = Int::new(width, model(a, b, shift));
        let (extension, extended) = if random.bool() {
            ("sext", result.s as u64)
        } else {
            ("zext", result.u as u64)
        };
        before.extend(inputs);
        after.extend([extended, inputs[1]]);
        ir += &step_code(step, width, operation, extension);
        declarations.extend(declaration(operation, width));
    }
    ir += "ret void\n}\n";
    ir.extend(declarations);
    Program { ir, before, after }
}

#[test]
fn integers_compute_as_the_model_does() {
    let Some(folder) = Folder::with_llvm() else {
        return;
    };
    for seed in 0..12 {
        let Program { ir, before, after } = program(&mut Rng::with_seed(seed));
        folder.write("first.ll", &ir);
        let data: Vec<_> = before
            .iter()
            .flat_map(|number| number.to_le_bytes())
            .collect();
        folder.write("data", data);
        folder.run("from-llvm first.ll -o first.spv");
        folder.run("to-llvm first.spv -o second.bc");
        for file in ["first.spv", "second.bc"] {
            folder.run(&format!(
                "run {file} --global 1 --arg @data --save 0=result"
            ));
            let result = std::fs::read(folder.path("result")).unwrap();
            let (words, _) = result.as_chunks();
            let result: Vec<_> = words.iter().copied().map(u64::from_le_bytes).collect();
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
