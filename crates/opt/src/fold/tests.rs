//! Every algebraic rule at edge values: as terms against the scalar operations, and as shaders on the VM.

use std::fmt::Write;

use fastrand::Rng;
use spirula_generate::Program;
use spirula_ir::scalar::{self, Width};
use spirula_ir::{Module, Scalar, ScalarKind};
use spirula_spec::{FPFastMathMode, Op};

use super::matcher::{Facts, Rule, Term, apply_first, number_bits};
use super::rules::{CHEAPER, SIMPLER};
use crate::context::Context;

/// The slots of `x`, `y` and `z`, and then those of `A`, `B` and `C`.
type Values = [u64; 6];
const CONSTANTS: usize = 3;

fn edges(Scalar { kind, width }: Scalar) -> Vec<u64> {
    let sign = width.sign_bit();
    let bits = u64::from(width.bits());
    match kind {
        ScalarKind::Bool => vec![0, 1],
        ScalarKind::Float => {
            let numbers = [
                0.0,
                -0.0,
                1.0,
                -1.0,
                0.25,
                3.0,
                -0.1,
                f64::INFINITY,
                f64::NEG_INFINITY,
                f64::NAN,
            ];
            numbers
                .map(|it| width.round(it))
                .into_iter()
                .chain([1, width.round(f64::INFINITY) - 1])
                .collect()
        }
        _ => vec![
            0,
            1,
            2,
            3,
            6,
            bits - 1,
            bits,
            sign - 1,
            sign,
            sign + 1,
            width.mask(),
        ],
    }
}

/// One rule at one width.
struct Instance {
    rule: &'static Rule,
    width: Width,
    kind: ScalarKind,
    slots: [Option<Scalar>; 6],
    /// Whether its guard asks for fast math.
    is_fast: bool,
}

/// The kind of an operand, given that of the result.
fn operand_kind(op: Op, index: usize, result: ScalarKind) -> ScalarKind {
    match op.name() {
        "OpSelect" if index == 0 => ScalarKind::Bool,
        "OpSelect" => result,
        name if name.starts_with("OpLogical") => ScalarKind::Bool,
        name if name.starts_with("OpF") || op == Op::VectorTimesScalar => ScalarKind::Float,
        _ => ScalarKind::Unsigned,
    }
}

impl Instance {
    fn all() -> Vec<Self> {
        let widths = [Width::W8, Width::W16, Width::W32, Width::W64];
        let all = SIMPLER
            .iter()
            .chain(CHEAPER)
            .flat_map(|rule| widths.map(|width| Self::new(rule, width)));
        let has = |it: &Self, kind| it.slots.iter().flatten().any(|slot| slot.kind == kind);
        let is_new = |it: &Self| {
            it.width == Width::W32
                || has(it, ScalarKind::Unsigned)
                || (has(it, ScalarKind::Float) && it.width > Width::W8)
        };
        all.filter(is_new).collect()
    }

    fn new(rule: &'static Rule, width: Width) -> Self {
        let compares = scalar::of_opcode(rule.op)
            .is_some_and(|it| it.0.result_width(Width::W32) == Some(Width::Bool));
        let selects_truth =
            matches!(rule.replacement, Term::Apply(op, _) if op.name().starts_with("OpLogical"));
        let kind = if compares || selects_truth {
            ScalarKind::Bool
        } else {
            operand_kind(rule.op, 1, ScalarKind::Unsigned)
        };
        let mut instance = Self {
            rule,
            width,
            kind,
            slots: [None; 6],
            is_fast: false,
        };
        instance.find_slots(&instance.pattern(), kind);
        instance.is_fast = !instance
            .choices(CONSTANTS..6)
            .iter()
            .any(|values| instance.admits(values));
        instance
    }

    fn pattern(&self) -> Term {
        Term::Apply(self.rule.op, self.rule.operands)
    }

    fn scalar(&self, kind: ScalarKind) -> Scalar {
        Scalar {
            kind,
            width: if kind == ScalarKind::Bool {
                Width::Bool
            } else {
                self.width
            },
        }
    }

    fn find_slots(&mut self, term: &Term, kind: ScalarKind) {
        match *term {
            Term::Any(slot) => self.slots[slot] = Some(self.scalar(kind)),
            Term::Constant(slot) => self.slots[CONSTANTS + slot] = Some(self.scalar(kind)),
            Term::Apply(op, terms) => terms
                .iter()
                .enumerate()
                .for_each(|(n, it)| self.find_slots(it, operand_kind(op, n, kind))),
            _ => {}
        }
    }

    /// Every way to give edge values to some of the slots.
    fn choices(&self, slots: std::ops::Range<usize>) -> Vec<Values> {
        slots.fold(vec![[0; 6]], |all, slot| {
            let with = |mut values: Values, bits| {
                values[slot] = bits;
                values
            };
            let edges = self.slots[slot].map_or(vec![0], edges);
            all.into_iter()
                .flat_map(|values| edges.iter().map(move |&bits| with(values, bits)))
                .collect()
        })
    }

    fn facts(&self, values: &Values) -> Facts {
        let liberties = if self.is_fast {
            FPFastMathMode::NotNaN | FPFastMathMode::NotInf | FPFastMathMode::NSZ
        } else {
            FPFastMathMode(0)
        };
        Facts {
            width: self.scalar(self.kind).width,
            constants: [values[3], values[4], values[5]],
            liberties,
        }
    }

    fn admits(&self, values: &Values) -> bool {
        (self.rule.guard)(self.facts(values))
    }

    /// `None` where SPIR-V leaves it undefined.
    fn value(&self, term: &Term, kind: ScalarKind, values: &Values) -> Option<u64> {
        let scalar = self.scalar(kind);
        let (op, terms) = match *term {
            Term::Any(slot) => return Some(values[slot]),
            Term::Constant(slot) => return Some(values[CONSTANTS + slot]),
            Term::Number(number) => return Some(number_bits(scalar, number)),
            Term::Truth(truth) => return Some(truth.into()),
            Term::Computed(compute) => {
                return Some(scalar.width.truncate(compute(self.facts(values))));
            }
            Term::Apply(op, terms) => (op, terms),
        };
        let operand = |n: usize| self.value(&terms[n], operand_kind(op, n, kind), values);
        let Some((operation, order)) = scalar::of_opcode(if op == Op::VectorTimesScalar {
            Op::FMul
        } else {
            op
        }) else {
            return operand(if operand(0)? != 0 { 1 } else { 2 });
        };
        let from = self.scalar(operand_kind(op, 0, kind)).width;
        let mut operands = [0; 3];
        for (bits, &n) in operands.iter_mut().zip(order) {
            *bits = operand(n)?;
        }
        let result = operation
            .evaluate(from, scalar.width, operands)
            .expect("the operation exists at this width");
        operation
            .undefined(from, scalar.width, operands)
            .is_none()
            .then_some(result)
    }

    /// Whether two results are the same but for a NaN's payload, and for what fast math lets differ.
    fn agree(&self, before: u64, after: u64) -> bool {
        let [a, b] = [before, after].map(|bits| self.width.to_f64(bits));
        let excused = if self.is_fast {
            a == b || !a.is_finite()
        } else {
            a.is_nan() && b.is_nan()
        };
        before == after || (self.kind == ScalarKind::Float && excused)
    }
}

#[test]
fn rules_hold_for_the_scalar_operations() {
    for it in Instance::all() {
        let mut compared = 0;
        for values in it.choices(0..6).iter().filter(|values| it.admits(values)) {
            if let Some(before) = it.value(&it.pattern(), it.kind, values) {
                let after = it.value(&it.rule.replacement, it.kind, values);
                assert!(
                    after.is_some_and(|after| it.agree(before, after)),
                    "{} at {:?}, {values:x?}",
                    it.rule.name,
                    it.width
                );
                compared += 1;
            }
        }
        assert!(
            compared > 0,
            "{} never applies at {:?}",
            it.rule.name,
            it.width
        );
    }
}

/// A shader that reads `x`, `y` and `z` from buffers 0 to 2, and writes a pattern's values to buffer 3.
struct Shader<'i> {
    instance: &'i Instance,
    count: usize,
    decorations: String,
    globals: String,
    body: String,
    ids: u32,
}

impl Shader<'_> {
    fn ty(&self, kind: ScalarKind, count: usize) -> String {
        format!("%{}x{count}", self.instance.scalar(kind))
    }

    fn define(&mut self, is_global: bool, text: String) -> String {
        self.ids += 1;
        writeln!(
            if is_global {
                &mut self.globals
            } else {
                &mut self.body
            },
            "%v{} = {text}",
            self.ids
        )
        .unwrap();
        format!("%v{}", self.ids)
    }

    fn constant(&mut self, scalar: Scalar, bits: &[u64]) -> String {
        let (op, words) = crate::context::literal(scalar, bits[0]);
        let text = match bits {
            [_] => format!(
                "{op} %{scalar}x1{}",
                String::from_iter(words.iter().map(|word| format!(" !{word}")))
            ),
            _ => {
                let parts = Vec::from_iter(bits.iter().map(|&bits| self.constant(scalar, &[bits])));
                format!(
                    "OpConstantComposite %{scalar}x{} {}",
                    bits.len(),
                    parts.join(" ")
                )
            }
        };
        self.define(true, text)
    }

    /// Converts between a kind and the 64-bit integers in the buffers.
    fn convert(&mut self, mut id: String, kind: ScalarKind, is_read: bool) -> String {
        let wide = Scalar {
            kind: ScalarKind::Unsigned,
            width: Width::W64,
        };
        let long = format!("%u64x{}", self.count);
        let [own, narrow] = [kind, ScalarKind::Unsigned].map(|kind| self.ty(kind, self.count));
        let [zero, one] = [0, 1].map(|bits| self.constant(wide, &vec![bits; self.count]));
        let resize = if narrow == long {
            "OpCopyObject"
        } else {
            "OpUConvert"
        };
        let steps = match (kind, is_read) {
            (ScalarKind::Bool, true) => vec![format!("OpINotEqual {own} _ {zero}")],
            (ScalarKind::Bool, false) => vec![format!("OpSelect {long} _ {one} {zero}")],
            (_, true) => vec![format!("{resize} {narrow} _"), format!("OpBitcast {own} _")],
            (_, false) => vec![
                format!("OpBitcast {narrow} _"),
                format!("{resize} {long} _"),
            ],
        };
        steps
            .into_iter()
            .for_each(|step| id = self.define(false, step.replace('_', &id)));
        id
    }

    /// `constants` are those of each component.
    fn term(
        &mut self,
        term: &Term,
        kind: ScalarKind,
        inputs: &[String],
        constants: &[Values],
    ) -> String {
        let it = self.instance;
        let &Term::Apply(op, terms) = term else {
            let Term::Any(slot) = *term else {
                return self.constant(
                    it.scalar(kind),
                    &Vec::from_iter(
                        constants
                            .iter()
                            .filter_map(|values| it.value(term, kind, values)),
                    ),
                );
            };
            return inputs[slot].clone();
        };
        let operands = terms.iter().enumerate().map(|(n, term)| {
            let constants = if op == Op::VectorTimesScalar && n == 1 {
                &constants[..1]
            } else {
                constants
            };
            self.term(term, operand_kind(op, n, kind), inputs, constants)
        });
        let operands = Vec::from_iter(operands).join(" ");
        let value = self.define(
            false,
            format!("{op} {} {operands}", self.ty(kind, self.count)),
        );
        self.decorations += &format!("OpDecorate {value} FPFastMathMode NotNaN|NotInf|NSZ\n")
            .repeat(it.is_fast.into());
        value
    }

    fn build(mut self, constants: &[Values]) -> Module {
        let it = self.instance;
        let count = self.count;
        let mut inputs = Vec::new();
        for (slot, scalar) in it.slots[..CONSTANTS].iter().enumerate() {
            let pointer = self.define(
                false,
                format!("OpAccessChain %element %buffer{slot} %zero %index"),
            );
            let loaded = self.define(false, format!("OpLoad %u64x{count} {pointer}"));
            inputs.push(self.convert(
                loaded,
                scalar.map_or(ScalarKind::Bool, |scalar| scalar.kind),
                true,
            ));
        }
        let mut place = self.define(false, "OpIMul %u32x1 %index %patterns".into());
        for constants in constants.chunks(count) {
            let value = self.term(&it.pattern(), it.kind, &inputs, constants);
            let value = self.convert(value, it.kind, false);
            let pointer = self.define(
                false,
                format!("OpAccessChain %element %buffer3 %zero {place}"),
            );
            self.body += &format!("OpStore {pointer} {value}\n");
            place = self.define(false, format!("OpIAdd %u32x1 {place} %one"));
        }
        let each = |names: &str, text: &dyn Fn(&str) -> String| {
            String::from_iter(names.split(' ').map(text))
        };
        let Self {
            decorations,
            globals,
            body,
            ..
        } = self;
        let text = [
            each("Shader Int8 Int16 Int64 Float16 Float64 FloatControls2", &|it| format!("OpCapability {it}\n")),
            "OpExtension \"SPV_KHR_float_controls2\" OpMemoryModel Logical GLSL450
            OpEntryPoint GLCompute %main \"main\" %id %buffer0 %buffer1 %buffer2 %buffer3
            OpExecutionMode %main LocalSize 64 1 1 OpDecorate %id BuiltIn GlobalInvocationId
            OpDecorate %block Block OpMemberDecorate %block 0 Offset 0\n"
                .into(),
            each("0 1 2 3", &|n| format!("OpDecorate %buffer{n} DescriptorSet 0 OpDecorate %buffer{n} Binding {n}\n")),
            format!("OpDecorate %array ArrayStride {}\n{decorations}%boolx1 = OpTypeBool\n", 8 * count),
            each("8 16 32 64", &|bits| format!("%u{bits}x1 = OpTypeInt {bits} 0\n")),
            each("16 32 64", &|bits| format!("%f{bits}x1 = OpTypeFloat {bits}\n")),
            each("bool u8 u16 u32 u64 f16 f32 f64", &|it| format!("%{it}x2 = OpTypeVector %{it}x1 2\n")),
            format!(
                "%void = OpTypeVoid %function = OpTypeFunction %void %u32x3 = OpTypeVector %u32x1 3
            %zero = OpConstant %u32x1 0 %one = OpConstant %u32x1 1 %patterns = OpConstant %u32x1 {}
            %array = OpTypeRuntimeArray %u64x{count} %block = OpTypeStruct %array
            %whole = OpTypePointer StorageBuffer %block %element = OpTypePointer StorageBuffer %u64x{count}
            %input = OpTypePointer Input %u32x3 %id = OpVariable %input Input\n",
                constants.len() / count
            ),
            each("0 1 2 3", &|n| format!("%buffer{n} = OpVariable %whole StorageBuffer\n")),
            format!(
                "{globals}%main = OpFunction %void None %function %entry = OpLabel %ids = OpLoad %u32x3 %id
            %index = OpCompositeExtract %u32x1 %ids 0 {body} OpReturn OpFunctionEnd"
            ),
        ];
        Module::from_words(&spirula_text::assemble(text.concat(), &Default::default()).unwrap())
            .unwrap()
    }
}

#[test]
fn rules_apply_and_keep_results_on_the_vm() {
    const MAX_PATTERNS: usize = 8;
    let mut rng = Rng::with_seed(1);
    let mut on_vm = spirula_device::Options::default();
    on_vm.engine = spirula_device::Engine::Vm;
    for it in Instance::all() {
        let count = if it.rule.op == Op::VectorTimesScalar {
            2
        } else {
            rng.usize(1..=2)
        };
        let mut constants = Vec::from_iter(
            it.choices(CONSTANTS..6)
                .into_iter()
                .filter(|values| it.admits(values)),
        );
        rng.shuffle(&mut constants);
        let patterns = constants.len().div_ceil(count).min(MAX_PATTERNS);
        let constants = Vec::from_iter(constants.into_iter().cycle().take(patterns * count));
        let (decorations, globals, body, ids) = Default::default();
        let before = Shader {
            instance: &it,
            count,
            decorations,
            globals,
            body,
            ids,
        }
        .build(&constants);

        let mut after = before.clone();
        let options = crate::Options::default();
        let applied = std::cell::Cell::new(0);
        let function = after.functions().next().unwrap();
        let only = |cx: &mut Context<'_>, _: &_, inst| {
            let rewrite = apply_first(cx, inst, std::slice::from_ref(it.rule))?;
            Ok(rewrite.inspect(|_| applied.set(applied.get() + 1)))
        };
        let mut cx = Context::new(&mut after, &options);
        let order = super::in_order(&cx, function);
        super::rewrite_each(&mut cx, function, order, &only).unwrap();
        let name = format!("{} on {count} of {:?}", it.rule.name, it.width);
        assert!(applied.get() >= patterns, "{name} does not apply");
        let after = Module::from_words(&after.to_words()).unwrap();
        assert!(
            spirula_val::validate(&after, &Default::default()).is_empty(),
            "{name} leaves an invalid module"
        );

        let inputs = it.choices(0..CONSTANTS);
        let groups = inputs.len().div_ceil(64 * count);
        let column = |slot: usize| {
            inputs
                .iter()
                .cycle()
                .take(groups * 64 * count)
                .flat_map(|it| it[slot].to_le_bytes())
                .collect()
        };
        let buffers = vec![
            column(0),
            column(1),
            column(2),
            vec![0; groups * 64 * count * patterns * 8],
        ];
        let program = Program {
            words: Vec::new(),
            groups: [groups as u32, 1, 1],
            buffers,
        };
        let [before, after] =
            [before, after].map(|module| program.run(module, &on_vm).unwrap().remove(3));
        for (&before, &after) in before.as_chunks().0.iter().zip(after.as_chunks().0) {
            let [before, after] = [before, after].map(u64::from_le_bytes);
            assert!(
                it.agree(before, after),
                "{name} gives {after:#x} for {before:#x}"
            );
        }
    }
}
