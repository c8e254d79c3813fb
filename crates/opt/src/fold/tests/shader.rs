//! Writes a shader that reads `x`, `y` and `z` from buffers 0 to 2, and writes the values of a
//! rule's pattern to buffer 3.
//!
//! The buffers hold 64-bit integers whatever the rule's types are. A type is named by its scalar
//! and its count, as in `%f16x2`.

use std::fmt::Write;

use spirula_ir::scalar::Width;
use spirula_ir::{Module, Scalar, ScalarKind};
use spirula_spec::Op;

use super::instance::{Assignment, Instance, VALUE_NAMES, operand_kind};
use crate::context::scalar_literal;
use crate::fold::pattern::Term;

pub const WORKGROUP_SIZE: usize = 64;

const U64: Scalar = Scalar {
    kind: ScalarKind::Unsigned,
    width: Width::W64,
};

struct Writer<'i> {
    instance: &'i Instance,
    /// How many components each value has.
    components: usize,
    decorations: String,
    constants: String,
    body: String,
    id_count: u32,
}

/// `constants` has an assignment for each component of each copy of the pattern.
pub fn build(instance: &Instance, components: usize, constants: &[Assignment]) -> Module {
    let mut writer = Writer {
        instance,
        components,
        decorations: String::new(),
        constants: String::new(),
        body: String::new(),
        id_count: 0,
    };
    let inputs: Vec<String> = VALUE_NAMES.map(|name| writer.read_input(name)).collect();
    let mut position = writer.value("OpIMul %u32x1 %index %patterns");
    for constants in constants.chunks(components) {
        let result = writer.term(&instance.pattern(), instance.kind, &inputs, constants);
        let widened = writer.widen(&result, instance.kind);
        let pointer = writer.value(&format!("OpAccessChain %element %buffer3 %zero {position}"));
        writeln!(writer.body, "OpStore {pointer} {widened}").unwrap();
        position = writer.value(&format!("OpIAdd %u32x1 {position} %one"));
    }
    let text = writer.finish(constants.len() / components);
    Module::from_words(&spirula_text::assemble(text, &Default::default()).unwrap()).unwrap()
}

impl Writer<'_> {
    fn ty(&self, kind: ScalarKind) -> String {
        format!("%{}x{}", self.instance.scalar(kind), self.components)
    }

    fn new_id(&mut self) -> String {
        self.id_count += 1;
        format!("%v{}", self.id_count)
    }

    /// Adds an instruction to the function, and returns its result.
    fn value(&mut self, instruction: &str) -> String {
        let id = self.new_id();
        writeln!(self.body, "{id} = {instruction}").unwrap();
        id
    }

    fn constant(&mut self, scalar: Scalar, components: &[u64]) -> String {
        let (op, operands) = if let [bits] = *components {
            let (op, words) = scalar_literal(scalar, bits);
            (
                op,
                words
                    .iter()
                    .map(|word| format!("!{word}"))
                    .collect::<Vec<_>>(),
            )
        } else {
            let parts = components
                .iter()
                .map(|&bits| self.constant(scalar, &[bits]));
            (Op::ConstantComposite, parts.collect())
        };
        let id = self.new_id();
        let ty = format!("%{scalar}x{}", components.len());
        writeln!(self.constants, "{id} = {op} {ty} {}", operands.join(" ")).unwrap();
        id
    }

    /// The opcode that converts between the rule's integers and those of the buffers.
    fn resize_op(&self) -> Op {
        if self.instance.width == Width::W64 {
            Op::CopyObject
        } else {
            Op::UConvert
        }
    }

    fn read_input(&mut self, name: usize) -> String {
        let components = self.components;
        let pointer = self.value(&format!(
            "OpAccessChain %element %buffer{name} %zero %index"
        ));
        let wide = self.value(&format!("OpLoad %u64x{components} {pointer}"));
        let kind = self.instance.name_types[name].map_or(ScalarKind::Bool, |scalar| scalar.kind);
        let ty = self.ty(kind);
        if kind == ScalarKind::Bool {
            let zero = self.constant(U64, &vec![0; components]);
            return self.value(&format!("OpINotEqual {ty} {wide} {zero}"));
        }
        let unsigned = self.ty(ScalarKind::Unsigned);
        let bits = self.value(&format!("{} {unsigned} {wide}", self.resize_op()));
        self.value(&format!("OpBitcast {ty} {bits}"))
    }

    /// Converts a value to the integers of the buffers.
    fn widen(&mut self, value: &str, kind: ScalarKind) -> String {
        let wide = format!("%u64x{}", self.components);
        if kind == ScalarKind::Bool {
            let zero = self.constant(U64, &vec![0; self.components]);
            let one = self.constant(U64, &vec![1; self.components]);
            return self.value(&format!("OpSelect {wide} {value} {one} {zero}"));
        }
        let unsigned = self.ty(ScalarKind::Unsigned);
        let bits = self.value(&format!("OpBitcast {unsigned} {value}"));
        self.value(&format!("{} {wide} {bits}", self.resize_op()))
    }

    /// `constants` has an assignment for each component.
    fn term(
        &mut self,
        term: &Term,
        kind: ScalarKind,
        inputs: &[String],
        constants: &[Assignment],
    ) -> String {
        let instance = self.instance;
        match *term {
            Term::Any(name) => inputs[name].clone(),
            Term::Apply(op, operands) => {
                let mut instruction = format!("{op} {}", self.ty(kind));
                for (index, operand) in operands.iter().enumerate() {
                    let is_scalar = op == Op::VectorTimesScalar && index == 1;
                    let constants = if is_scalar {
                        &constants[..1]
                    } else {
                        constants
                    };
                    let id = self.term(operand, operand_kind(op, index, kind), inputs, constants);
                    write!(instruction, " {id}").unwrap();
                }
                let value = self.value(&instruction);
                if instance.needs_fast_math {
                    let decoration = "FPFastMathMode NotNaN|NotInf|NSZ";
                    writeln!(self.decorations, "OpDecorate {value} {decoration}").unwrap();
                }
                value
            }
            _ => {
                let components: Vec<u64> = constants
                    .iter()
                    .map(|values| instance.evaluate(term, kind, values).unwrap())
                    .collect();
                self.constant(instance.scalar(kind), &components)
            }
        }
    }

    /// The text of the whole module.
    fn finish(self, patterns: usize) -> String {
        let Self {
            components,
            decorations,
            constants,
            body,
            ..
        } = self;
        let stride = components * size_of::<u64>();
        let mut bindings = String::new();
        let mut buffers = String::new();
        for binding in 0..4 {
            let id = format!("%buffer{binding}");
            writeln!(bindings, "OpDecorate {id} DescriptorSet 0").unwrap();
            writeln!(bindings, "OpDecorate {id} Binding {binding}").unwrap();
            writeln!(buffers, "{id} = OpVariable %whole StorageBuffer").unwrap();
        }
        let mut vector_types = String::new();
        for scalar in ["bool", "u8", "u16", "u32", "u64", "f16", "f32", "f64"] {
            writeln!(vector_types, "%{scalar}x2 = OpTypeVector %{scalar}x1 2").unwrap();
        }
        format!(
            "OpCapability Shader
            OpCapability Int8
            OpCapability Int16
            OpCapability Int64
            OpCapability Float16
            OpCapability Float64
            OpCapability FloatControls2
            OpExtension \"SPV_KHR_float_controls2\"
            OpMemoryModel Logical GLSL450
            OpEntryPoint GLCompute %main \"main\" %id %buffer0 %buffer1 %buffer2 %buffer3
            OpExecutionMode %main LocalSize {WORKGROUP_SIZE} 1 1

            OpDecorate %id BuiltIn GlobalInvocationId
            OpDecorate %block Block
            OpMemberDecorate %block 0 Offset 0
            OpDecorate %array ArrayStride {stride}
            {bindings}
            {decorations}

            %void = OpTypeVoid
            %function = OpTypeFunction %void
            %boolx1 = OpTypeBool
            %u8x1 = OpTypeInt 8 0
            %u16x1 = OpTypeInt 16 0
            %u32x1 = OpTypeInt 32 0
            %u64x1 = OpTypeInt 64 0
            %f16x1 = OpTypeFloat 16
            %f32x1 = OpTypeFloat 32
            %f64x1 = OpTypeFloat 64
            {vector_types}
            %u32x3 = OpTypeVector %u32x1 3
            %array = OpTypeRuntimeArray %u64x{components}
            %block = OpTypeStruct %array
            %whole = OpTypePointer StorageBuffer %block
            %element = OpTypePointer StorageBuffer %u64x{components}
            %input = OpTypePointer Input %u32x3

            %zero = OpConstant %u32x1 0
            %one = OpConstant %u32x1 1
            %patterns = OpConstant %u32x1 {patterns}
            {constants}
            %id = OpVariable %input Input
            {buffers}

            %main = OpFunction %void None %function
            %entry = OpLabel
            %ids = OpLoad %u32x3 %id
            %index = OpCompositeExtract %u32x1 %ids 0
            {body}
            OpReturn
            OpFunctionEnd"
        )
    }
}
