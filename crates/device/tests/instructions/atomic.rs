//! Each atomic instruction at each width, in a buffer and in workgroup memory: what it returns,
//! what it leaves, and that no invocation's part is lost when all of them use one place.

use fastrand::Rng;

use crate::kernel::Kernel;
use crate::number::{FLOATS, Int, integers, tuples, wrap};

const CLASSES: [(&str, &str); 2] = [
    ("StorageBuffer", "%u32_1 %u32_0"),
    ("Workgroup", "%u32_2 %u32_0"),
];

/// A kernel in which `%place` points to element `%slot` of an array of `ty`, and `ORDER` is a scope
/// and semantics.
fn kernel(
    ty: &str,
    (class, order): (&str, &str),
    signature: String,
    slot: &str,
    body: &str,
) -> Kernel {
    let is_buffer = class == "StorageBuffer";
    let stride = ty[1..].parse::<u32>().unwrap() / 8;
    let index = match (slot, is_buffer) {
        ("own", true) => "OpCopyObject %u32 %call",
        ("own", false) => "OpLoad %u32 %global_lane",
        _ => "OpCopyObject %u32 %u32_1",
    };
    let start =
        format!("%slot = {index}\n%place = OpAccessChain %cell %global_cells %u32_0 %slot\n");
    let mut kernel = Kernel::new(signature, start + &body.replace("ORDER", order));
    let decorations = format!(
        "OpDecorate %cells ArrayStride {stride}
        OpMemberDecorate %holder 0 Offset 0
        OpDecorate %holder Block
        OpDecorate %global_cells DescriptorSet 0
        OpDecorate %global_cells Binding 2"
    );
    kernel.declarations = format!(
        "{}\n\n%cells = OpTypeArray %{ty} %u32_2048
        %holder = OpTypeStruct %cells
        %whole = OpTypePointer {class} %holder
        %cell = OpTypePointer {class} %{ty}
        %global_cells = OpVariable %whole {class}",
        if is_buffer { &decorations } else { "" },
    );
    kernel.scratch_bytes = 2048 * 8;
    kernel
}

/// Runs `instruction` on a place that holds `%a`, and demands `%a` back and `reference` in the
/// place.
fn check(
    ty: &str,
    instruction: &str,
    rows: &[Vec<u64>],
    reference: impl Fn(&[u64]) -> Option<u64>,
) {
    let (name, operands) = instruction.split_once(' ').unwrap_or((instruction, ""));
    let body = format!(
        "OpAtomicStore %place ORDER %a
        %r = {name} %{ty} %place ORDER {operands}
        %s = OpAtomicLoad %{ty} %place ORDER"
    );
    for class in CLASSES {
        let signature = format!("{}-> {ty} {ty}", format!("{ty} ").repeat(rows[0].len()));
        kernel(ty, class, signature, "own", &body)
            .equals(rows.into(), |row| Some(vec![row[0], reference(row)?]));
    }
}

#[test]
fn integers_return_the_old_value_and_leave_the_new() {
    type Reference = fn(Int, Int) -> i128;
    let table: [(&str, Reference); 14] = [
        ("OpAtomicExchange %b", |_, b| b.u),
        ("OpAtomicCompareExchange %u32_0 %b %a", |_, b| b.u),
        ("OpAtomicCompareExchange %u32_0 %T_9 %b", |a, b| {
            if a.u == b.u { 9 } else { a.u }
        }),
        ("OpAtomicIIncrement", |a, _| a.u + 1),
        ("OpAtomicIDecrement", |a, _| a.u - 1),
        ("OpAtomicIAdd %b", |a, b| a.u + b.u),
        ("OpAtomicISub %b", |a, b| a.u - b.u),
        ("OpAtomicUMin %b", |a, b| a.u.min(b.u)),
        ("OpAtomicUMax %b", |a, b| a.u.max(b.u)),
        ("OpAtomicSMin %b", |a, b| a.s.min(b.s)),
        ("OpAtomicSMax %b", |a, b| a.s.max(b.s)),
        ("OpAtomicAnd %b", |a, b| a.u & b.u),
        ("OpAtomicOr %b", |a, b| a.u | b.u),
        ("OpAtomicXor %b", |a, b| a.u ^ b.u),
    ];
    let rng = &mut Rng::with_seed(1);
    for bits in [32, 64] {
        let ty = format!("u{bits}");
        let rows = tuples(&integers(bits, rng), 2, rng);
        for (instruction, reference) in table {
            let result = |row: &[u64]| {
                Some(wrap(
                    reference(Int::new(row[0], bits), Int::new(row[1], bits)),
                    bits,
                ))
            };
            check(
                &ty,
                &instruction.replace("%T", &format!("%{ty}")),
                &rows,
                result,
            );
        }
    }
}

#[test]
fn floats_return_the_old_value_and_leave_the_new() {
    type Reference = fn(f64, f64) -> Option<f64>;
    // Of two zeros either may be the least.
    let table: [(&str, Reference); 4] = [
        ("OpAtomicExchange %b", |_, b| Some(b)),
        ("OpAtomicFAddEXT %b", |a, b| Some(a + b)),
        ("OpAtomicFMinEXT %b", |a, b| {
            ((a, b) != (0.0, 0.0)).then(|| a.min(b))
        }),
        ("OpAtomicFMaxEXT %b", |a, b| {
            ((a, b) != (0.0, 0.0)).then(|| a.max(b))
        }),
    ];
    let rng = &mut Rng::with_seed(1);
    for float in FLOATS {
        let rows = tuples(&float.values(rng), 2, rng);
        for (instruction, reference) in table {
            let result = |row: &[u64]| {
                Some(float.encode(reference(float.decode(row[0]), float.decode(row[1]))?))
            };
            check(&format!("f{}", float.bits), instruction, &rows, result);
        }
    }
}

#[test]
fn a_whole_workgroup_adds_to_one_place() {
    for (ty, add) in [
        ("u32", "IAdd"),
        ("u64", "IAdd"),
        ("f16", "FAddEXT"),
        ("f32", "FAddEXT"),
        ("f64", "FAddEXT"),
    ] {
        let float = FLOATS
            .into_iter()
            .find(|float| ty == format!("f{}", float.bits));
        let encode = |value: u32| float.map_or(value.into(), |float| float.encode(value.into()));
        let barrier = "OpControlBarrier %u32_2 %u32_2 %u32_328";
        let body = format!(
            "OpAtomicStore %place ORDER %{ty}_0\n{barrier}
            %old = OpAtomic{add} %{ty} %place ORDER %a\n{barrier}
            %r = OpAtomicLoad %{ty} %place ORDER"
        );
        for class in CLASSES {
            let mut kernel = kernel(ty, class, format!("{ty} -> {ty}"), "shared", &body);
            kernel.local_size = 600;
            kernel.gives(
                &(0..600).map(|n| vec![encode(n % 4)]).collect::<Vec<_>>(),
                &vec![vec![encode(900)]; 600],
            );
        }
    }
}
