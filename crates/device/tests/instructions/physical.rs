//! A kernel's pointers and control flow, with addresses of both widths.

use fastrand::Rng;

use crate::kernel::{Kernel, Row};

/// Pointers to words and bytes in each space, a word of local memory for each work-item and one of
/// global memory for each call, and a constant table of squares with a pointer into it.
const DECLARATIONS: &str = "OpDecorate %packed CPacked\nOpDecorate %copy FuncParamAttr ByVal

    %private = OpTypePointer Function %u32
    %local = OpTypePointer Workgroup %u32
    %shared = OpTypePointer CrossWorkgroup %u32
    %constant = OpTypePointer UniformConstant %u32
    %generic = OpTypePointer Generic %u32
    %bytes = OpTypePointer Function %u8
    %null = OpConstantNull %local
    %four = OpTypeArray %u32 %u32_4
    %many = OpTypeArray %u32 %u32_256
    %private_four = OpTypePointer Function %four
    %constant_four = OpTypePointer UniformConstant %four
    %local_many = OpTypePointer Workgroup %many
    %shared_many = OpTypePointer CrossWorkgroup %many
    %generics = OpTypeArray %generic %u32_3
    %private_generics = OpTypePointer Function %generics
    %private_generic = OpTypePointer Function %generic
    %constant_constant = OpTypePointer UniformConstant %constant
    %packed = OpTypeStruct %u8 %u32 %u16
    %private_packed = OpTypePointer Function %packed
    %takes_four = OpTypeFunction %u32 %private_four %u32
    %squares = OpConstantComposite %four %u32_0 %u32_1 %u32_4 %u32_9
    %global_squares = OpVariable %constant_four UniformConstant %squares
    %last = OpSpecConstantOp %constant InBoundsPtrAccessChain %global_squares %u32_0 %u32_3
    %global_last = OpVariable %constant_constant UniformConstant %last
    %global_local = OpVariable %local_many Workgroup
    %global_shared = OpVariable %shared_many CrossWorkgroup";

/// Overwrites its own copy of an array, and returns one element of that.
const FUNCTIONS: &str = "%spoil = OpFunction %u32 None %takes_four
    %copy = OpFunctionParameter %private_four
    %which = OpFunctionParameter %u32
    %spoil_entry = OpLabel
    %head = OpBitcast %private %copy
    OpStore %head %u32_77
    %chosen = OpAccessChain %private %copy %which
    %got = OpLoad %u32 %chosen
    OpReturnValue %got
    OpFunctionEnd";

const LOCALS: &str = "%own = OpVariable %private Function
    %array = OpVariable %private_four Function
    %pointers = OpVariable %private_generics Function
    %record = OpVariable %private_packed Function";

/// Runs `body` on a number below 4 and any other, and demands what `reference` gives.
fn check(
    results: usize,
    body: &str,
    finding: Option<&'static str>,
    reference: impl Fn(u64, u64) -> Row,
) {
    let rng = &mut Rng::with_seed(1);
    let rows: Vec<_> = (0..128)
        .map(|_| vec![rng.u64(..4), rng.u32(..).into()])
        .collect();
    for is_wide in [false, true] {
        let size = if is_wide { "u64" } else { "u32" };
        let mut kernel = Kernel::new(
            format!("u32 u32 ->{}", " u32".repeat(results)),
            body.replace("SIZE", size),
        );
        kernel.is_opencl = true;
        kernel.has_wide_addresses = is_wide;
        kernel.finding = finding;
        kernel.declarations = DECLARATIONS.into();
        kernel.functions = FUNCTIONS.into();
        kernel.locals = LOCALS.into();
        kernel.gives(
            &rows,
            &rows
                .iter()
                .map(|row| reference(row[0], row[1]))
                .collect::<Vec<_>>(),
        );
    }
}

#[test]
fn a_generic_pointer_in_memory_finds_its_space() {
    let body = "%item = OpLoad %u32 %global_lane\n%which_one = OpUMod %u32 %a %u32_3
        %near = OpAccessChain %local %global_local %item
        %far = OpAccessChain %shared %global_shared %call
        OpStore %own %u32_1
        OpStore %near %u32_2
        OpStore %far %u32_3
        %g0 = OpPtrCastToGeneric %generic %own
        %g1 = OpPtrCastToGeneric %generic %near
        %g2 = OpPtrCastToGeneric %generic %far
        %all = OpCompositeConstruct %generics %g0 %g1 %g2
        OpStore %pointers %all
        %slot = OpAccessChain %private_generic %pointers %which_one
        %p = OpLoad %generic %slot
        %r = OpAtomicIAdd %u32 %p %u32_1 %u32_0 %b
        %sum = OpLoad %u32 %p
        %twice = OpIAdd %u32 %sum %sum
        OpStore %p %twice
        %v0 = OpLoad %u32 %own
        %v1 = OpLoad %u32 %near
        %v2 = OpLoad %u32 %far
        %v01 = OpBitwiseXor %u32 %v0 %v1
        %s = OpBitwiseXor %u32 %v01 %v2
        %t = OpGenericPtrMemSemantics %u32 %p
        %cast = OpGenericCastToPtrExplicit %local %p Workgroup
        %is_null = OpPtrEqual %bool %cast %null
        %u = OpSelect %u32 %is_null %u32_0 %u32_1";
    check(4, body, None, |a, b| {
        let old = a % 3 + 1;
        vec![
            old,
            old ^ ((old + b) * 2 % (1 << 32)),
            [0, 0x100, 0x200][a as usize % 3],
            (a % 3 == 1).into(),
        ]
    });
}

#[test]
fn a_pointer_is_an_integer_that_counts_bytes() {
    let body = "%end = OpLoad %constant %global_last\n%number = OpConvertPtrToU %SIZE %end
        %long = OpUConvert %u16 %a
        %steps = OpUConvert %SIZE %long
        %back = OpIMul %SIZE %steps %SIZE_4
        %less = OpISub %SIZE %number %back
        %p = OpConvertUToPtr %constant %less
        %r = OpLoad %u32 %p
        %difference = OpPtrDiff %SIZE %p %end
        %short = OpSConvert %u16 %difference
        %s = OpSConvert %u32 %short
        %away = OpSNegate %SIZE %SIZE_1000
        %earlier = OpPtrAccessChain %constant %p %away
        %bits = OpBitcast %SIZE %earlier
        %again = OpBitcast %constant %bits
        %home = OpPtrAccessChain %constant %again %SIZE_1000
        %t = OpLoad %u32 %home
        %nowhere = OpPtrAccessChain %local %null %steps
        %u = OpConvertPtrToU %u32 %nowhere";
    check(4, body, None, |a, _| {
        vec![
            (3 - a).pow(2),
            (a as u32).wrapping_neg().into(),
            (3 - a).pow(2),
            4 * a,
        ]
    });
}

#[test]
fn a_pointer_walks_back_past_the_start_of_its_array() {
    let body = "OpCopyMemorySized %array %global_squares %SIZE_16 Aligned 4
        %base = OpBitcast %private %array
        %from = OpPtrAccessChain %private %base %a
        %least = OpConvertPtrToU %SIZE %base
        %minus_one = OpSNegate %u32 %u32_1
        OpBranch %loop
        %loop = OpLabel
        %p = OpPhi %private %from %entry %next %loop
        %sum = OpPhi %u32 %b %entry %r %loop
        %term = OpLoad %u32 %p
        %r = OpIAdd %u32 %sum %term
        %next = OpPtrAccessChain %private %p %minus_one
        %where = OpConvertPtrToU %SIZE %next
        %more = OpUGreaterThanEqual %bool %where %least
        OpBranchConditional %more %loop %done
        %done = OpLabel";
    check(1, body, None, |a, b| {
        vec![(b + (0..=a).map(|n| n * n).sum::<u64>()) % (1 << 32)]
    });
}

#[test]
fn bytes_are_copied_packed_and_passed_by_value() {
    let body = "OpCopyMemorySized %array %global_squares %SIZE_16
        %r = OpFunctionCall %u32 %spoil %array %a
        %kept = OpBitcast %private %array
        %s = OpLoad %u32 %kept
        %middle = OpAccessChain %private %record %u32_1
        OpStore %middle %b Aligned 1
        %u = OpLoad %u32 %middle
        %raw = OpBitcast %bytes %record
        %second = OpPtrAccessChain %bytes %raw %u32_1
        %count = OpIAdd %u32 %a %u32_1
        OpCopyMemorySized %kept %second %count
        %t = OpLoad %u32 %kept";
    check(4, body, None, |a, b| {
        vec![
            if a == 0 { 77 } else { a * a },
            0,
            b % (1 << (8 * a + 8)),
            b,
        ]
    });
}

#[test]
fn an_access_beyond_its_allocation_reads_zero_and_is_reported() {
    for (step, value) in [
        ("OpPtrAccessChain %constant %end %a", [9, 0]),
        ("OpPtrAccessChain %constant %lowest %down", [0, 0]),
    ] {
        let body = format!(
            "%end = OpLoad %constant %global_last\n%lowest = OpBitcast %constant %global_squares
            %down = OpSNegate %u32 %a
            %p = {step}
            %r = OpLoad %u32 %p"
        );
        check(1, &body, Some("out-of-bounds"), |a, _| {
            vec![value[usize::from(a > 0)]]
        });
    }
}

/// Each block mixes its number into a state, and goes on by one of its bits until its fuel is
/// spent. The work-group must be together again at the end.
#[test]
fn any_graph_of_blocks_runs_as_written() {
    for seed in 0..40 {
        let rng = &mut Rng::with_seed(seed);
        let count = rng.usize(2..10);
        let targets: Vec<_> = (0..count)
            .map(|_| [rng.usize(1..count), rng.usize(1..count)])
            .collect();
        // A block must come after those that dominate it.
        let mut order = vec![0];
        for n in 0..count {
            for next in order
                .get(n)
                .into_iter()
                .flat_map(|&block| targets[block])
                .collect::<Vec<_>>()
            {
                order.extend((!order.contains(&next)).then_some(next));
            }
        }
        let phi = |name: &str, from: &dyn Fn(usize) -> bool| {
            order
                .iter()
                .filter(|&&block| from(block))
                .map(|block| format!(" %{name}{block} %block{block}"))
                .collect::<String>()
        };
        let mut body = "OpBranch %block0\n".to_owned();
        for &n in &order {
            let [left, right] = targets[n];
            let from = |block: usize| targets[block].contains(&n);
            let [states, fuels] =
                [("state", " %a %entry"), ("fuel", " %b %entry")].map(|(name, first)| {
                    if n == 0 {
                        first.into()
                    } else {
                        phi(name, &from)
                    }
                });
            body += &format!(
                "%block{n} = OpLabel\n%x{n} = OpPhi %u32{states}\n%f{n} = OpPhi %u32{fuels}
                %m{n} = OpIMul %u32 %x{n} %u32_40503
                %state{n} = OpIAdd %u32 %m{n} %u32_{n}
                %fuel{n} = OpISub %u32 %f{n} %u32_1
                %bit{n} = OpShiftRightLogical %u32 %state{n} %u32_31
                %spent{n} = OpIEqual %bool %f{n} %u32_0
                %way{n} = OpSelect %u32 %spent{n} %u32_2 %bit{n}
                OpSwitch %way{n} %end 0 %block{left} 1 %block{right}\n"
            );
        }
        body += &format!(
            "%end = OpLabel\n%r = OpPhi %u32{}\n%s = OpGroupUMax %u32 %u32_2 Reduce %r",
            phi("state", &|_| true)
        );
        let rows: Vec<_> = (0..64)
            .map(|_| vec![rng.u32(..).into(), rng.u64(..30)])
            .collect();
        let walk = |row: &Row| {
            let step = |(block, x): (usize, u32), _| {
                let state = x.wrapping_mul(40503).wrapping_add(block as u32);
                (targets[block][state as usize >> 31], state)
            };
            u64::from((0..=row[1]).fold((0, row[0] as u32), step).1)
        };
        let mut kernel = Kernel::new("u32 u32 -> u32 u32", body);
        let greatest = rows.iter().map(walk).max().unwrap();
        kernel.is_opencl = true;
        kernel.gives(
            &rows,
            &rows
                .iter()
                .map(|row| vec![walk(row), greatest])
                .collect::<Vec<_>>(),
        );
    }
}
