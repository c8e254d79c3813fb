//! Loads and stores at random index expressions, on every engine, against a model that takes one invocation at a time.
//!
//! The engines turn such indices into broadcasts, whole vectors, shuffles and gathers, by what they can work out of them.
//! These cases vary all that goes into that: the workgroup's shape, the element, the mask, and where memory ends.

mod support;

use std::fmt::Write;
use std::sync::Arc;

use fastrand::Rng;
use spirula_device::{Bindings, Buffer, Dispatch, Options, Pipeline};
use spirula_generate::{difference, for_each_seed};
use spirula_ir::Module;

const SHAPES: &[[u32; 3]] = &[
    [64, 1, 1],
    [128, 1, 1],
    [16, 4, 1],
    [8, 8, 1],
    [4, 4, 4],
    [32, 2, 1],
    [100, 1, 1],
    [24, 3, 1],
    [5, 3, 2],
    [2, 1, 1],
];
const GROUPS: u32 = 3;
/// The iterations of the loop around the accesses, which the shader reads from the size of the dispatch.
const TURNS: u32 = GROUPS;
const ELEMENTS: u32 = 160;

type Operation = (&'static str, fn(u32, u32) -> u32);

/// Those that take a constant, and after them those that take anything.
const OPERATIONS: &[Operation] = &[
    ("OpIMul %u32", u32::wrapping_mul),
    ("OpShiftRightLogical %u32", |a, b| a >> b),
    ("OpBitwiseAnd %u32", |a, b| a & b),
    ("OpBitwiseOr %u32", |a, b| a | b),
    ("OpBitwiseXor %u32", |a, b| a ^ b),
    ("OpUMod %u32", |a, b| a % b),
    ("OpUDiv %u32", |a, b| a / b),
    ("OpExtInst %u32 %glsl UMin", u32::min),
    ("OpIAdd %u32", u32::wrapping_add),
    ("OpISub %u32", u32::wrapping_sub),
    ("OpIAdd %u32", u32::wrapping_add),
];
const LEAVES: [&str; 6] = ["%x", "%y", "%z", "%local", "%group", "%turn"];

enum Expression {
    Leaf(usize),
    Constant(u32),
    Apply(Operation, Box<[Expression; 2]>),
}

impl Expression {
    fn new(rng: &mut Rng, depth: u32) -> Self {
        if depth == 0 || rng.u8(..5) == 0 {
            return Self::Leaf([0, 0, 0, 1, 2, 3, 3, 3, 4, 5][rng.usize(..10)]);
        }
        let index = rng.usize(..OPERATIONS.len());
        let second = match index {
            0 | 1 => Self::Constant([1, 2, 2, 3, 4, 16][rng.usize(..6)]),
            8.. if rng.bool() => Self::new(rng, depth - 1),
            _ => Self::Constant([1, 2, 3, 4, 7, 8, 15, 16, 31, 32, 63, 100][rng.usize(..12)]),
        };
        Self::Apply(
            OPERATIONS[index],
            Box::new([Self::new(rng, depth - 1), second]),
        )
    }

    fn value(&self, leaves: [u32; 6]) -> u32 {
        match self {
            Self::Leaf(leaf) => leaves[*leaf],
            Self::Constant(value) => *value,
            Self::Apply((_, apply), operands) => {
                apply(operands[0].value(leaves), operands[1].value(leaves))
            }
        }
    }

    /// Appends its instructions, and returns its id.
    fn write(&self, code: &mut String) -> String {
        match self {
            Self::Leaf(leaf) => LEAVES[*leaf].into(),
            Self::Constant(value) => format!("%c{value}"),
            Self::Apply((opcode, _), operands) => {
                let [a, b] = operands.each_ref().map(|operand| operand.write(code));
                let id = format!("%e{}", code.len());
                writeln!(code, "{id} = {opcode} {a} {b}").unwrap();
                id
            }
        }
    }
}

/// An access to the first components of the element at `index`, by the invocations for which `test` is below `limit`.
struct Site {
    index: Expression,
    test: Expression,
    limit: u32,
}

impl Site {
    fn new(rng: &mut Rng) -> Self {
        Self {
            index: Expression::new(rng, 3),
            test: Expression::new(rng, 2),
            limit: [3, 9, 40, 255, 255][rng.usize(..5)],
        }
    }

    fn index(&self, leaves: [u32; 6]) -> Option<u32> {
        (self.test.value(leaves) < self.limit || self.limit == 255)
            .then(|| self.index.value(leaves))
    }

    fn write(&self, code: &mut String, name: &str, body: impl FnOnce(&mut String, &str)) {
        let index = self.index.write(code);
        let test = self.test.write(code);
        let condition = if self.limit == 255 {
            "OpULessThan %bool %c0 %c1".into()
        } else {
            format!("OpULessThan %bool {test} %c{}", self.limit)
        };
        writeln!(
            code,
            "%{name}_if = {condition}\nOpSelectionMerge %{name}_end None"
        )
        .unwrap();
        writeln!(
            code,
            "OpBranchConditional %{name}_if %{name} %{name}_end\n%{name} = OpLabel"
        )
        .unwrap();
        body(code, &index);
        writeln!(code, "OpBranch %{name}_end\n%{name}_end = OpLabel").unwrap();
    }
}

struct Case {
    shape: [u32; 3],
    class: &'static str,
    /// The bytes of a component, the components that are used, and those that an element has.
    size: usize,
    used: usize,
    stride: usize,
    store: Site,
    load: Site,
}

impl Case {
    /// What is stored to a component depends only on where it is, so that races do no harm.
    fn stored(&self, index: u32, component: usize) -> u64 {
        u64::from(index.wrapping_mul(7).wrapping_add(component as u32 + 1))
            & u64::MAX >> (64 - 8 * self.size)
    }

    fn assembly(&self) -> String {
        let Self {
            shape: [x, y, z],
            class,
            size,
            used,
            stride,
            ..
        } = *self;
        let bits = 8 * size;
        let is_buffer = class == "StorageBuffer";
        let mut code = String::new();
        let pointer = |variable: &str, index: &str, n: usize| match is_buffer {
            true => format!("OpAccessChain %part %{variable} %c0 {index} %c{n}"),
            false => format!("OpAccessChain %part %memory {index} %c{n}"),
        };
        let convert = |to: &str| {
            if size == 4 {
                format!("OpCopyObject {to}")
            } else {
                format!("OpUConvert {to}")
            }
        };
        self.store.write(&mut code, "store", |code, index| {
            writeln!(code, "%seven = OpIMul %u32 {index} %c7").unwrap();
            for n in 0..used {
                writeln!(
                    code,
                    "%w{n} = OpIAdd %u32 %seven %c{}\n%v{n} = {} %w{n}",
                    n + 1,
                    convert(&format!("%u{bits}"))
                )
                .unwrap();
            }
            (0..used).for_each(|n| {
                writeln!(
                    code,
                    "%to{n} = {}\nOpStore %to{n} %v{n}",
                    pointer("written", index, n)
                )
                .unwrap()
            });
        });
        code += "OpControlBarrier %c2 %c2 %c264\n";
        self.load.write(&mut code, "load", |code, index| {
            (0..used).for_each(|n| {
                writeln!(code, "%from{n} = {}\n%l{n} = OpLoad %u{bits} %from{n}", pointer("read", index, n)).unwrap()
            });
            for n in 0..used {
                writeln!(code, "%at{n} = OpIAdd %u32 %slot %c{n}\n%out{n} = OpAccessChain %word %loaded %c0 %at{n}")
                    .unwrap();
                writeln!(code, "%n{n} = {} %l{n}\nOpStore %out{n} %n{n}", convert("%u32")).unwrap();
            }
        });
        code += "OpControlBarrier %c2 %c2 %c264\n";
        let constants =
            String::from_iter((0..=264).map(|n| format!("%c{n} = OpConstant %u32 {n}\n")));
        let (layout, memory) = match is_buffer {
            true => (
                format!("OpDecorate %element ArrayStride {size}\nOpDecorate %array ArrayStride {}\nOpMemberDecorate %block 0 Offset 0
                    OpDecorate %block Block\nOpDecorate %read Binding 0\nOpDecorate %written Binding 1", size * stride),
                "%array = OpTypeRuntimeArray %element\n%block = OpTypeStruct %array\n%whole = OpTypePointer StorageBuffer %block
                    %read = OpVariable %whole StorageBuffer\n%written = OpVariable %whole StorageBuffer".into(),
            ),
            false => (
                String::new(),
                format!("%array = OpTypeArray %element %c{ELEMENTS}\n%whole = OpTypePointer {class} %array\n%memory = OpVariable %whole {class}"),
            ),
        };
        format!(
            "OpCapability Shader\n%glsl = OpExtInstImport \"GLSL.std.450\"\nOpMemoryModel Logical GLSL450
            OpEntryPoint GLCompute %main \"main\"\nOpExecutionMode %main LocalSize {x} {y} {z}
            OpDecorate %place BuiltIn LocalInvocationId\nOpDecorate %number BuiltIn LocalInvocationIndex
            OpDecorate %workgroup BuiltIn WorkgroupId\nOpDecorate %workgroups BuiltIn NumWorkgroups
            OpDecorate %loaded Binding 2\n{layout}
            %void = OpTypeVoid\n%bool = OpTypeBool\n%entry = OpTypeFunction %void
            %u8 = OpTypeInt 8 0\n%u16 = OpTypeInt 16 0\n%u32 = OpTypeInt 32 0\n%u64 = OpTypeInt 64 0\n{constants}
            %triple = OpTypeVector %u32 3\n%in3 = OpTypePointer Input %triple\n%in1 = OpTypePointer Input %u32
            %place = OpVariable %in3 Input\n%workgroup = OpVariable %in3 Input\n%workgroups = OpVariable %in3 Input
            %number = OpVariable %in1 Input\n%element = OpTypeArray %u{bits} %c{stride}\n%part = OpTypePointer {class} %u{bits}\n{memory}
            %words = OpTypeRuntimeArray %u32\n%results = OpTypeStruct %words\n%all = OpTypePointer StorageBuffer %results
            %word = OpTypePointer StorageBuffer %u32\n%loaded = OpVariable %all StorageBuffer
            %main = OpFunction %void None %entry\n%start = OpLabel
            %xyz = OpLoad %triple %place\n%x = OpCompositeExtract %u32 %xyz 0\n%y = OpCompositeExtract %u32 %xyz 1
            %z = OpCompositeExtract %u32 %xyz 2\n%local = OpLoad %u32 %number
            %groups = OpLoad %triple %workgroup\n%group = OpCompositeExtract %u32 %groups 0
            %counts = OpLoad %triple %workgroups\n%turns = OpCompositeExtract %u32 %counts 0
            OpBranch %top\n%top = OpLabel\n%turn = OpPhi %u32 %c0 %start %next %latch\nOpLoopMerge %end %latch None
            OpBranch %body\n%body = OpLabel
            %s0 = OpIMul %u32 %group %c{TURNS}\n%s1 = OpIAdd %u32 %s0 %turn\n%s2 = OpIMul %u32 %s1 %c{}
            %s3 = OpIAdd %u32 %s2 %local\n%slot = OpIMul %u32 %s3 %c{used}
            {code}OpBranch %latch\n%latch = OpLabel\n%next = OpIAdd %u32 %turn %c1\n%more = OpULessThan %bool %next %turns
            OpBranchConditional %more %top %end\n%end = OpLabel\nOpReturn\nOpFunctionEnd",
            x * y * z
        )
    }

    /// Changes the buffers as the dispatch should.
    fn model(&self, [read, written, loaded]: &mut [Vec<u8>; 3]) {
        let [width, height, depth] = self.shape;
        let size = self.size;
        let invocations = width * height * depth;
        let is_buffer = self.class == "StorageBuffer";
        let bytes = |index: u32, n: usize| {
            (index as usize * self.stride + n) * size..(index as usize * self.stride + n + 1) * size
        };
        for group in 0..GROUPS {
            let mut memories =
                vec![vec![0; ELEMENTS as usize * self.stride * size]; invocations as usize];
            let own = |local: u32| {
                if self.class == "Private" {
                    local as usize
                } else {
                    0
                }
            };
            for turn in 0..TURNS {
                let lanes =
                    |site: &Site| {
                        let leaves = |local: u32| {
                            [
                                local % width,
                                local / width % height,
                                local / width / height,
                                local,
                                group,
                                turn,
                            ]
                        };
                        let active = (0..invocations)
                            .filter_map(|local| Some((local, site.index(leaves(local))?)));
                        Vec::from_iter(active.flat_map(|(local, index)| {
                            (0..self.used).map(move |n| (local, index, n))
                        }))
                    };
                for (local, index, n) in lanes(&self.store) {
                    let memory = if is_buffer {
                        &mut *written
                    } else {
                        &mut memories[own(local)]
                    };
                    memory.get_mut(bytes(index, n)).into_iter().for_each(|to| {
                        to.copy_from_slice(&self.stored(index, n).to_le_bytes()[..size])
                    });
                }
                for (local, index, n) in lanes(&self.load) {
                    let found = if is_buffer {
                        &*read
                    } else {
                        &memories[own(local)]
                    }
                    .get(bytes(index, n))
                    .unwrap_or_default();
                    let slot =
                        ((group * TURNS + turn) * invocations + local) as usize * self.used + n;
                    loaded[4 * slot..][..4].copy_from_slice(&[found, &[0; 4]].concat()[..4]);
                }
            }
        }
    }
}

#[test]
fn engines_agree_with_the_model() {
    for_each_seed(150, |seed| {
        let mut rng = Rng::with_seed(seed);
        let shape = SHAPES[rng.usize(..SHAPES.len())];
        let used = [1, 1, 1, 2, 3, 4][rng.usize(..6)];
        let class = [
            "StorageBuffer",
            "StorageBuffer",
            "Workgroup",
            "Workgroup",
            "Private",
        ][rng.usize(..5)];
        let size = [4, 4, 4, 4, 1, 2, 8][rng.usize(..7)];
        let stride = used + [0, 0, 0, 1, 4][rng.usize(..5)];
        let case = Case {
            shape,
            class,
            size,
            used,
            stride,
            store: Site::new(&mut rng),
            load: Site::new(&mut rng),
        };
        let len = rng.usize(..300 * size * stride);
        let slots = (GROUPS * TURNS * shape.iter().product::<u32>()) as usize * used;
        let first = [len, len, 4 * slots].map(|len| Vec::from_iter((0..len).map(|_| rng.u8(..))));
        let mut expected = first.clone();
        case.model(&mut expected);

        let words = spirula_text::assemble(case.assembly(), &Default::default())
            .map_err(|error| error.to_string())?;
        let module = Arc::new(Module::from_words(&words).unwrap());
        support::unchecked_engines().try_for_each(|(engine, level)| {
            let mut options = Options::default();
            let mut dispatch = Dispatch::new([GROUPS, 1, 1]);
            (options.engine, options.vector_level) = (engine, level);
            let buffers = first
                .each_ref()
                .map(|bytes| Buffer::from_bytes(bytes).unwrap());
            dispatch.bindings = Bindings::of_buffers(&buffers).unwrap();
            let outcome =
                Pipeline::new(module.clone(), &options).and_then(|it| it.dispatch(&dispatch));
            outcome.map_err(|error| error.to_string())?;
            difference(&buffers.map(|it| it.bytes().to_vec()), &expected)
                .map_err(|why| format!("on {engine:?} at {level}, {why}"))
        })
    });
}
