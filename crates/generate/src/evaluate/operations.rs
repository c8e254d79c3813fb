//! The instructions that compute a value from other values.

use spirula_binary::{Id, Inst, TypeId};
use spirula_ir::scalar::Operation;
use spirula_ir::{Constant, Module, Scalar, Type};
use spirula_spec::{GlslOp, Op};

use super::{Interpreter, Invocation, id};

fn glsl_operation(op: GlslOp) -> Operation {
    match op {
        GlslOp::SAbs => Operation::Abs,
        GlslOp::UMin => Operation::UMin,
        GlslOp::UMax => Operation::UMax,
        GlslOp::SMin => Operation::SMin,
        GlslOp::SMax => Operation::SMax,
        GlslOp::FAbs => Operation::FAbs,
        GlslOp::Floor => Operation::Floor,
        GlslOp::Ceil => Operation::Ceil,
        GlslOp::Trunc => Operation::Trunc,
        GlslOp::RoundEven => Operation::Round,
        GlslOp::Sqrt => Operation::Sqrt,
        GlslOp::NMin => Operation::FMin,
        GlslOp::NMax => Operation::FMax,
        GlslOp::Fma => Operation::Fma,
        _ => panic!("instruction {} of GLSL.std.450 is not interpreted", op.0),
    }
}

/// How an atomic or a subgroup operation combines two values.
fn combining_operation(op: Op) -> Operation {
    match op {
        Op::AtomicIAdd | Op::GroupNonUniformIAdd => Operation::Add,
        Op::GroupNonUniformIMul => Operation::Mul,
        Op::AtomicUMin | Op::GroupNonUniformUMin => Operation::UMin,
        Op::AtomicUMax | Op::GroupNonUniformUMax => Operation::UMax,
        Op::AtomicSMin | Op::GroupNonUniformSMin => Operation::SMin,
        Op::AtomicSMax | Op::GroupNonUniformSMax => Operation::SMax,
        Op::AtomicAnd | Op::GroupNonUniformBitwiseAnd => Operation::And,
        Op::AtomicXor | Op::GroupNonUniformBitwiseXor => Operation::Xor,
        _ => panic!("{op} is not interpreted"),
    }
}

pub(super) fn bits(value: &Constant) -> u64 {
    value.bits().expect("it is a scalar")
}

pub(super) fn part(value: &Constant, index: u32) -> &Constant {
    value.part(index).expect("the index is in bounds")
}

pub(super) fn vector(components: impl IntoIterator<Item = u64>) -> Constant {
    Constant::Composite(components.into_iter().map(Constant::Bits).collect())
}

/// The scalar that `ty` is, or is a vector of.
pub(super) fn scalar_of(module: &Module, ty: Option<TypeId>) -> Scalar {
    let (component, _) = module.components(ty.expect("it is a value"));
    module.scalar(component).expect("it is a number")
}

impl Interpreter<'_> {
    /// A value of the result type of `inst`, from the bits of each component.
    pub(super) fn result_from_components(
        &self,
        inst: Inst<'_>,
        component: impl Fn(u32) -> u64,
    ) -> Constant {
        let ty = inst.result_type().expect("it is a value");
        match self.module.components(ty) {
            (_, 1) => Constant::Bits(component(0)),
            (_, count) => vector((0..count).map(component)),
        }
    }

    /// `operation` on each component of `operands`, of which a scalar stands for every component.
    fn apply(&self, inst: Inst<'_>, operation: Operation, operands: &[Constant]) -> Constant {
        let width = scalar_of(self.module, inst.result_type()).width;
        self.result_from_components(inst, |index| {
            let mut components = [0; 3];
            for (component, operand) in components.iter_mut().zip(operands) {
                *component = operand.bits().unwrap_or_else(|| bits(part(operand, index)));
            }
            operation
                .evaluate(width, width, components)
                .expect("the operation has this width")
        })
    }

    /// One step of the atomic, the reduction or the scan `inst`.
    pub(super) fn combine(&self, inst: Inst<'_>, total: Constant, term: Constant) -> Constant {
        self.apply(inst, combining_operation(inst.op()), &[total, term])
    }

    /// The parts of the composite in an operand's word. A scalar is its own only part.
    fn parts(&self, invocation: &Invocation, word: u32) -> Vec<Constant> {
        let whole = self.value(invocation, word);
        let ty = self.module.type_of(id(word)).expect("it is a value");
        match self.constants.part_count(self.module, ty) {
            Some(count) => (0..count)
                .map(|index| part(&whole, index).clone())
                .collect(),
            None => vec![whole],
        }
    }

    pub(super) fn compute(&self, invocation: &Invocation, inst: Inst<'_>) -> Constant {
        let ty = inst.result_type().expect("it is a value");
        let value = |word: u32| self.value(invocation, word);
        let parts = |word: u32| self.parts(invocation, word);
        let is_true = |flag: &Constant| bits(flag) != 0;
        match (inst.op(), inst.arguments()) {
            (Op::ExtInst, &[_set, opcode, ref operands @ ..]) => {
                let operands: Vec<Constant> = operands.iter().map(|&word| value(word)).collect();
                self.apply(inst, glsl_operation(GlslOp(opcode)), &operands)
            }
            (Op::BitCount, &[base]) => self.apply(inst, Operation::CountOnes, &[value(base)]),
            (Op::VectorTimesScalar, &[left, right]) => {
                self.apply(inst, Operation::FMul, &[value(left), value(right)])
            }
            // Both are a sum of products of parts, taken from the left.
            (Op::Dot | Op::MatrixTimesVector, &[left, right]) => parts(left)
                .into_iter()
                .zip(parts(right))
                .map(|(left, right)| self.apply(inst, Operation::FMul, &[left, right]))
                .reduce(|sum, product| self.apply(inst, Operation::FAdd, &[sum, product]))
                .expect("it has parts"),
            (Op::Transpose, &[matrix]) => {
                let columns = parts(matrix);
                let row_count = self.constants.part_count(self.module, ty).unwrap_or(0);
                let row = |index| vector(columns.iter().map(|column| bits(part(column, index))));
                Constant::Composite((0..row_count).map(row).collect())
            }
            (Op::Any, &[flags]) => Constant::Bits(parts(flags).iter().any(is_true).into()),
            (Op::All, &[flags]) => Constant::Bits(parts(flags).iter().all(is_true).into()),
            (Op::CompositeConstruct, constituents) => {
                let constituents = constituents.iter().copied();
                Constant::Composite(match self.module.ty(ty) {
                    Type::Vector { .. } => constituents.flat_map(parts).collect(),
                    _ => constituents.map(value).collect(),
                })
            }
            (Op::VectorExtractDynamic, &[whole, index]) => {
                let index = bits(&value(index)) as usize;
                Constant::Bits(bits(&parts(whole)[index]))
            }
            (Op::VectorInsertDynamic, &[whole, component, index]) => {
                let mut components = parts(whole);
                components[bits(&value(index)) as usize] = value(component);
                Constant::Composite(components.into())
            }
            (op, operands) => {
                let value_of = |id: Id| Some(value(id.get()));
                let mut on_undefined =
                    |why| panic!("{op} at word {} is undefined: {why:?}", inst.at());
                self.constants
                    .evaluate(self.module, op, ty, operands, &value_of, &mut on_undefined)
                    .unwrap_or_else(|| panic!("{op} is not interpreted"))
            }
        }
    }
}
