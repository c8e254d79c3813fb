//! Wraps a few instructions in a module, and runs them on rows of operands.
//!
//! A signature such as `v3f32 u8 -> bool` gives the types of the operands `%a` to `%h` and of the results `%r` to `%u`.
//! The instructions may name any such type, matrices such as `%m2x3f32`, and constants such as `%u32_7`. A row holds
//! the bits of each component in turn.

use std::collections::BTreeSet;
use std::sync::Arc;

use fastrand::Rng;
use spirula_binary::Binary;
use spirula_device::{Bindings, Buffer, Dispatch, Engine, Options, Pipeline, VectorLevel};
use spirula_ir::Module;

use crate::number::FLOATS;

/// How many rows also run with some or all of their operands as constants.
const CONSTANT_ROWS: usize = 10;

const CAPABILITIES: &str = "Shader Int8 Int16 Int64 Float16 Float64 Int64Atomics DotProduct DotProductInputAll \
    DotProductInput4x8BitPacked AtomicFloat16AddEXT AtomicFloat32AddEXT AtomicFloat64AddEXT AtomicFloat16MinMaxEXT \
    AtomicFloat32MinMaxEXT AtomicFloat64MinMaxEXT GroupNonUniformVote GroupNonUniformBallot GroupNonUniformArithmetic \
    GroupNonUniformClustered GroupNonUniformShuffle GroupNonUniformShuffleRelative GroupNonUniformQuad \
    GroupNonUniformRotateKHR SubgroupBallotKHR SubgroupVoteKHR";
const EXTENSIONS: &str = "EXT_shader_atomic_float_add EXT_shader_atomic_float16_add EXT_shader_atomic_float_min_max \
    KHR_subgroup_rotate KHR_shader_ballot KHR_subgroup_vote";
const KERNEL_CAPABILITIES: &str =
    "Kernel Addresses Int8 Int16 Int64 Float16 Float64 Groups GenericPointer";
const SCALARS: &str = "bool u8 u16 u32 u64 i8 i16 i32 i64 f16 f32 f64";

pub type Row = Vec<u64>;

#[derive(Clone, Default)]
pub struct Kernel {
    signature: String,
    body: String,
    /// Decorations, a blank line, and then types and variables. A variable's name starts with `%global`.
    pub declarations: String,
    pub local_size: usize,
    pub subgroup_size: u32,
    /// The bytes of a third buffer, at binding 2.
    pub scratch: u64,
    /// Whether the module has a kernel and OpenCL.std. Its integers' types must then be the unsigned ones.
    pub is_opencl: bool,
    /// Whether a kernel's addresses have 64 bits, and not 32.
    pub is_wide: bool,
    /// More capabilities and extensions, instruction sets, and execution modes: a line each.
    pub needs: String,
    pub imports: String,
    pub modes: String,
    /// The function's variables, and other functions.
    pub locals: String,
    pub functions: String,
    /// The code of the one finding that the checker must make.
    pub finding: Option<&'static str>,
}

/// A type's scalar and its number of components.
fn split(ty: &str) -> (&str, usize) {
    ty.strip_prefix('v')
        .map_or((ty, 1), |rest| (&rest[1..], rest[..1].parse().unwrap()))
}

fn scalars<'t>(types: &[&'t str]) -> Vec<&'t str> {
    types
        .iter()
        .map(|ty| split(ty))
        .flat_map(|(scalar, count)| vec![scalar; count])
        .collect()
}

fn each(count: usize, item: impl FnMut(usize) -> String) -> String {
    (0..count).map(item).collect()
}

impl Kernel {
    pub fn new(signature: impl Into<String>, body: impl Into<String>) -> Self {
        Self {
            signature: signature.into(),
            body: body.into(),
            local_size: 64,
            subgroup_size: 32,
            ..Self::default()
        }
    }

    /// One core instruction, or one of GLSL.std.450 if `name` does not start with `Op`, on all the operands in order.
    pub fn instruction(name: &str, signature: impl Into<String>) -> Self {
        let mut kernel = Self::new(signature, "");
        let [operands, results] = kernel.types();
        let operands = each(operands.len(), |n| format!(" %{}", &"abcdefgh"[n..=n]));
        let ty = if results.len() == 1 {
            results[0]
        } else {
            "pair"
        };
        let call = if name.starts_with("Op") {
            format!("{name} %{ty}")
        } else {
            format!("OpExtInst %{ty} %glsl {name}")
        };
        (kernel.body, kernel.declarations) = match results[..] {
            [first, second] => (
                format!("%both = {call}{operands}\n%r = OpCompositeExtract %{first} %both 0\n")
                    + &format!("%s = OpCompositeExtract %{second} %both 1"),
                format!("\n\n%pair = OpTypeStruct %{first} %{second}"),
            ),
            _ => (format!("%r = {call}{operands}"), String::new()),
        };
        kernel
    }

    /// The same in a kernel, where another name is one of OpenCL.std.
    pub fn opencl(name: &str, signature: impl Into<String>) -> Self {
        Self {
            is_opencl: true,
            ..Self::instruction(name, signature)
        }
    }

    fn types(&self) -> [Vec<&str>; 2] {
        <[_; 2]>::from(self.signature.split_once("->").unwrap())
            .map(|types| types.split_whitespace().collect())
    }

    /// Demands the results of `reference`, on each of `rows` for which it has any.
    pub fn equals(&self, rows: Vec<Row>, reference: impl Fn(&[u64]) -> Option<Row>) {
        let rows = rows
            .into_iter()
            .filter(|row| reference(row).is_some())
            .collect();
        self.satisfies(rows, |row, found| {
            reference(row)
                .filter(|wanted| wanted != found)
                .map(|it| format!("{it:x?}"))
        });
    }

    /// Runs `rows` as values that differ between invocations, and some again as uniform values and as constants.
    /// `complain` says what it wanted instead of a wrong result.
    pub fn satisfies(
        &self,
        mut rows: Vec<Row>,
        complain: impl Fn(&[u64], &[u64]) -> Option<String>,
    ) {
        assert!(
            rows.len() >= CONSTANT_ROWS,
            "{}: only {} rows",
            self.body,
            rows.len()
        );
        Rng::with_seed(1).shuffle(&mut rows);
        let count = rows.len().next_multiple_of(self.local_size);
        let rows = Vec::from_iter(rows.iter().cycle().take(count).cloned());
        let parts = [
            ("varying", count),
            ("uniform", count / self.local_size),
            ("constant", CONSTANT_ROWS),
        ];
        let tried = parts
            .into_iter()
            .flat_map(|(how, count)| rows[..count].iter().map(move |row| (how, row)));
        for ((how, row), found) in tried.zip(self.execute(&rows, CONSTANT_ROWS)) {
            if let Some(wanted) = complain(row, &found) {
                panic!(
                    "{}\n{}\nof the {how} {row:x?} gave {found:x?}, not {wanted}",
                    self.signature, self.body
                );
            }
        }
    }

    /// Gives one row to each invocation, and demands the results in `wanted`.
    pub fn gives(&self, rows: &[Row], wanted: &[Row]) {
        assert_eq!(
            (rows.len() % self.local_size, rows.len()),
            (0, wanted.len())
        );
        for (index, (found, wanted)) in self.execute(rows, 0).iter().zip(wanted).enumerate() {
            let Self {
                signature,
                body,
                subgroup_size,
                ..
            } = self;
            assert_eq!(
                found, wanted,
                "{signature}\n{body}\nin invocation {index}, with subgroups of {subgroup_size}"
            );
        }
    }

    /// The results of all calls, on which the engines agree.
    fn execute(&self, rows: &[Row], constant_rows: usize) -> Vec<Row> {
        let text = self.module(rows, constant_rows);
        let words = spirula_text::assemble(&text, &Default::default())
            .unwrap_or_else(|error| panic!("{error}\n{text}"));
        let module = Arc::new(Module::read(&Binary::from_words(words).unwrap()).unwrap());
        assert_eq!(
            spirula_val::validate(&module, &Default::default()),
            [],
            "{}\n{}",
            self.signature,
            self.body
        );
        let results = scalars(&self.types()[1]);
        let groups = rows.len() / self.local_size;
        let run = |(engine, level)| {
            let mut options = Options::default();
            (options.engine, options.vector_level, options.subgroup_size) =
                (engine, level, self.subgroup_size);
            let pipeline = Pipeline::new(module.clone(), &options)
                .unwrap_or_else(|error| panic!("{error}\n{}", self.body));
            let input = Vec::from_iter(rows.iter().flatten().flat_map(|bits| bits.to_le_bytes()));
            let output =
                Buffer::new(((rows.len() + groups + constant_rows) * results.len() * 8) as u64);
            let buffers = [
                Buffer::from_bytes(&input),
                output,
                Buffer::new(self.scratch),
            ]
            .map(Result::unwrap);
            let mut dispatch = Dispatch::new([groups as u32, 1, 1]);
            dispatch.bindings = Bindings::of_buffers(&buffers).unwrap();
            let findings = pipeline.dispatch(&dispatch).unwrap();
            let codes = BTreeSet::from_iter(
                findings
                    .findings
                    .iter()
                    .map(|finding| finding.kind().code()),
            );
            let wanted = self.finding.filter(|_| engine == Engine::Check);
            assert!(
                codes.into_iter().eq(wanted),
                "{findings:?}\n{}\n{}",
                self.signature,
                self.body
            );
            let words = buffers[1]
                .bytes()
                .as_chunks()
                .0
                .iter()
                .map(|&bytes| u64::from_le_bytes(bytes));
            // A NaN's sign and payload may be anything.
            Vec::from_iter(words.zip(results.iter().cycle()).map(|(bits, scalar)| {
                let float = FLOATS
                    .into_iter()
                    .find(|float| *scalar == format!("f{}", float.bits));
                float.map_or(bits, |float| float.encode(float.decode(bits)))
            }))
        };
        let checked = run((Engine::Check, VectorLevel::host()));
        // Compiling takes long, so each module takes the JIT at one of the levels.
        let levels = Vec::from_iter(VectorLevel::available());
        let chosen = |&(engine, level): &_| {
            engine != Engine::Jit || level == levels[text.len() % levels.len()]
        };
        for engine in crate::support::unchecked_engines().filter(chosen) {
            assert!(
                run(engine) == checked,
                "{engine:?} differs on {}\n{}",
                self.signature,
                self.body
            );
        }
        checked.chunks(results.len()).map(<[_]>::to_vec).collect()
    }

    /// The function that turns 64-bit words into the operands, runs the body, and stores the results of call `%call`.
    fn function(&self) -> String {
        let [operands, results] = self.types();
        let count = scalars(&operands).len();
        let outputs = scalars(&results).len();
        let mut text =
            "%apply = OpFunction %void None %apply_type\n%call = OpFunctionParameter %u32\n"
                .to_owned();
        text += &each(count, |n| format!("%word{n} = OpFunctionParameter %u64\n"));
        text += if self.is_opencl {
            "%out = OpFunctionParameter %block_pointer\n"
        } else {
            ""
        };
        text += &format!("%entry = OpLabel\n{}\n", self.locals);
        let out = if self.is_opencl {
            "%out"
        } else {
            "%global_out"
        };
        for (n, scalar) in scalars(&operands).into_iter().enumerate() {
            let bits = &scalar[1..];
            let narrow = if scalar.ends_with("64") {
                "OpCopyObject"
            } else {
                "OpUConvert"
            };
            text += &match scalar {
                "bool" => format!("%in{n} = OpINotEqual %bool %word{n} %u64_0\n"),
                _ => format!(
                    "%cut{n} = {narrow} %u{bits} %word{n}\n%in{n} = OpBitcast %{scalar} %cut{n}\n"
                ),
            };
        }
        let mut next = 0..;
        for (ty, name) in operands.into_iter().zip('a'..) {
            let op = if split(ty).1 == 1 {
                "OpCopyObject"
            } else {
                "OpCompositeConstruct"
            };
            text += &format!(
                "%{name} = {op} %{ty}{}\n",
                each(split(ty).1, |_| format!(" %in{}", next.next().unwrap()))
            );
        }
        text += &format!("{}\n%first = OpIMul %u32 %call %u32_{outputs}\n", self.body);
        let parts = results.into_iter().map(split).zip('r'..);
        let parts = parts.flat_map(|((scalar, count), name)| {
            (0..count).map(move |index| (scalar, count, name, index))
        });
        for (n, (scalar, count, name, index)) in parts.enumerate() {
            let bits = &scalar[1..];
            let widen = if scalar.ends_with("64") {
                "OpCopyObject"
            } else {
                "OpUConvert"
            };
            text += &match count {
                1 => format!("%out{n} = OpCopyObject %{scalar} %{name}\n"),
                _ => format!("%out{n} = OpCompositeExtract %{scalar} %{name} {index}\n"),
            };
            text += &match scalar {
                "bool" => format!("%wide{n} = OpSelect %u64 %out{n} %u64_1 %u64_0\n"),
                _ => format!(
                    "%raw{n} = OpBitcast %u{bits} %out{n}\n%wide{n} = {widen} %u64 %raw{n}\n"
                ),
            };
            text += &format!("%at{n} = OpIAdd %u32 %first %u32_{n}\n");
            text += &format!(
                "%to{n} = OpAccessChain %word_pointer {out} %u32_0 %at{n}\nOpStore %to{n} %wide{n}\n"
            );
        }
        text + "OpReturn\nOpFunctionEnd\n" + &self.functions + "\n"
    }

    fn main(&self, rows: &[Row], constant_rows: usize) -> String {
        let count = rows[0].len();
        let size = self.local_size;
        let (input, output, parameters) = match self.is_opencl {
            true => (
                "%in",
                " %results",
                "%in = OpFunctionParameter %block_pointer\n%results = OpFunctionParameter %block_pointer\n",
            ),
            false => ("%global_in", "", ""),
        };
        let call = |name: &str, call: &str, row: &str, constant: &dyn Fn(usize) -> Option<u64>| {
            let word = |n| match constant(n) {
                Some(bits) => format!("%{name}_word{n} = OpCopyObject %u64 %u64_{bits}\n"),
                None => {
                    format!("%{name}_at{n} = OpIAdd %u32 %{name}_start %u32_{n}\n")
                        + &format!(
                            "%{name}_from{n} = OpAccessChain %word_pointer {input} %u32_0 %{name}_at{n}\n"
                        )
                        + &format!("%{name}_word{n} = OpLoad %u64 %{name}_from{n}\n")
                }
            };
            let words = each(count, word);
            let arguments = each(count, |n| format!(" %{name}_word{n}"));
            format!("%{name}_start = OpIMul %u32 {row} %u32_{count}\n{words}")
                + &format!("%{name} = OpFunctionCall %void %apply {call}{arguments}{output}\n")
        };
        let only_if_zero = |name: &str, value: &str, code: String| {
            format!("%{name} = OpIEqual %bool {value} %u32_0\nOpSelectionMerge %{name}_end None\n")
                + &format!(
                    "OpBranchConditional %{name} %{name}_do %{name}_end\n%{name}_do = OpLabel\n{code}"
                )
                + &format!("OpBranch %{name}_end\n%{name}_end = OpLabel\n")
        };
        let mut text = format!(
            "%main = OpFunction %void None %main_type\n{parameters}%start = OpLabel
            %lane = OpLoad %u32 %global_lane\n%groups = OpLoad %v3u32 %global_group
            %group = OpCompositeExtract %u32 %groups 0\n%before = OpIMul %u32 %group %u32_{size}
            %index = OpIAdd %u32 %before %lane\n%after = OpIAdd %u32 %group %u32_{}\n",
            rows.len()
        );
        text += &call("varying", "%index", "%index", &|_| None);
        if constant_rows > 0 {
            text += &only_if_zero(
                "once_each",
                "%lane",
                call("uniform", "%after", "%group", &|_| None),
            );
            let constants = each(constant_rows, |row| {
                // All of the operands, the first half or the second half.
                let constant = |n: usize| {
                    [true, 2 * n < count, 2 * n + 1 >= count][row % 3].then(|| rows[row][n])
                };
                let number = format!("%u32_{}", rows.len() + rows.len() / size + row);
                call(
                    &format!("constant{row}"),
                    &number,
                    &format!("%u32_{row}"),
                    &constant,
                )
            });
            text += &only_if_zero("once", "%index", constants);
        }
        text + "OpReturn\nOpFunctionEnd\n"
    }

    fn module(&self, rows: &[Row], constant_rows: usize) -> String {
        let (decorations, declarations) = self.declarations.split_once("\n\n").unwrap_or_default();
        let (buffers, pointer) = match self.is_opencl {
            true => (
                "%words = OpTypeArray %u64 %u32_1\n%block = OpTypeStruct %words
                %block_pointer = OpTypePointer CrossWorkgroup %block\n%word_pointer = OpTypePointer CrossWorkgroup %u64",
                " %block_pointer",
            ),
            false => (
                "%words = OpTypeRuntimeArray %u64\n%block = OpTypeStruct %words
                %block_pointer = OpTypePointer StorageBuffer %block\n%word_pointer = OpTypePointer StorageBuffer %u64
                %global_in = OpVariable %block_pointer StorageBuffer
                %global_out = OpVariable %block_pointer StorageBuffer",
                "",
            ),
        };
        let rest = format!(
            "{buffers}
            %scalar_input = OpTypePointer Input %u32\n%vector_input = OpTypePointer Input %v3u32
            %global_lane = OpVariable %scalar_input Input\n%global_group = OpVariable %vector_input Input
            %main_type = OpTypeFunction %void{pointer}{pointer}
            %apply_type = OpTypeFunction %void %u32{}{pointer}\n{declarations}\n{}{}",
            " %u64".repeat(rows[0].len()),
            self.function(),
            self.main(rows, constant_rows),
        );
        let names = BTreeSet::from_iter(
            rest.split_whitespace()
                .chain(self.modes.split(' '))
                .filter_map(|word| word.strip_prefix('%')),
        );
        let globals = String::from_iter(
            names
                .iter()
                .filter(|it| it.starts_with("global"))
                .map(|it| format!(" %{it}")),
        );
        let (capabilities, extensions, model, layout) = match self.is_opencl {
            true => {
                (KERNEL_CAPABILITIES, "", "\"OpenCL.std\"\nOpMemoryModel Physical32 OpenCL\nOpEntryPoint Kernel", "")
            }
            false => (
                CAPABILITIES,
                EXTENSIONS,
                "\"GLSL.std.450\"\nOpMemoryModel Logical GLSL450\nOpEntryPoint GLCompute",
                "OpDecorate %words ArrayStride 8\nOpMemberDecorate %block 0 Offset 0\nOpDecorate %block Block
                OpDecorate %global_in DescriptorSet 0\nOpDecorate %global_in Binding 0
                OpDecorate %global_out DescriptorSet 0\nOpDecorate %global_out Binding 1",
            ),
        };
        let mut text = String::from_iter(
            capabilities
                .split(' ')
                .map(|name| format!("OpCapability {name}\n")),
        );
        text += &self.needs;
        let model = model.replace("32", if self.is_wide { "64" } else { "32" });
        text.extend(
            extensions
                .split_whitespace()
                .map(|name| format!("OpExtension \"SPV_{name}\"\n")),
        );
        text += &format!(
            "{}%glsl = OpExtInstImport {model} %main \"main\"{globals}\nOpExecutionMode %main LocalSize {} 1 1\n{}\n{layout}
            OpDecorate %global_lane BuiltIn LocalInvocationIndex\nOpDecorate %global_group BuiltIn WorkgroupId
            {decorations}\n%void = OpTypeVoid\n",
            self.imports, self.local_size, self.modes
        );
        for scalar in SCALARS
            .split(' ')
            .filter(|scalar| !self.is_opencl || !scalar.starts_with('i'))
        {
            text += &match scalar.split_at(1) {
                ("b", _) => "%bool = OpTypeBool\n".to_owned(),
                ("f", bits) => format!("%{scalar} = OpTypeFloat {bits}\n"),
                (sign, bits) => format!("%{scalar} = OpTypeInt {bits} {}\n", u8::from(sign == "i")),
            };
            text.extend((2..=4).map(|n| format!("%v{n}{scalar} = OpTypeVector %{scalar} {n}\n")));
            let shapes = (2..=4)
                .flat_map(|c| (2..=4).map(move |r| (c, r)))
                .filter(|_| scalar.starts_with('f') && !self.is_opencl);
            text.extend(
                shapes
                    .map(|(c, r)| format!("%m{c}x{r}{scalar} = OpTypeMatrix %v{r}{scalar} {c}\n")),
            );
            let values = names
                .iter()
                .filter_map(|name| name.strip_prefix(scalar)?.strip_prefix('_'));
            text.extend(
                values.map(|value| format!("%{scalar}_{value} = OpConstant %{scalar} {value}\n")),
            );
        }
        text + &rest
    }
}
