//! The instructions that compute a value from other values.

use spirula_binary::{Inst, TypeId};
use spirula_ir::scalar::Operation;
use spirula_ir::{Constant, Module, Scalar, Type};
use spirula_spec::{GlslOp, GroupOperation, Op};

use super::{Machine, id};

const GLSL: &[(GlslOp, Operation)] = &[
    (GlslOp::SAbs, Operation::Abs),
    (GlslOp::UMin, Operation::UMin),
    (GlslOp::UMax, Operation::UMax),
    (GlslOp::SMin, Operation::SMin),
    (GlslOp::SMax, Operation::SMax),
    (GlslOp::FAbs, Operation::FAbs),
    (GlslOp::Floor, Operation::Floor),
    (GlslOp::Ceil, Operation::Ceil),
    (GlslOp::Trunc, Operation::Trunc),
    (GlslOp::RoundEven, Operation::Round),
    (GlslOp::Sqrt, Operation::Sqrt),
    (GlslOp::NMin, Operation::FMin),
    (GlslOp::NMax, Operation::FMax),
    (GlslOp::Fma, Operation::Fma),
];

/// How an atomic or a subgroup operation combines two values, by the end of its name.
const COMBINING: &[(&str, Operation)] = &[
    ("IAdd", Operation::Add),
    ("IMul", Operation::Mul),
    ("UMin", Operation::UMin),
    ("UMax", Operation::UMax),
    ("SMin", Operation::SMin),
    ("SMax", Operation::SMax),
    ("And", Operation::And),
    ("Xor", Operation::Xor),
];

pub(super) fn bits(value: &Constant) -> u64 {
    value.bits().expect("it is a scalar")
}

pub(super) fn part(value: &Constant, index: u64) -> &Constant {
    value.part(index as u32).expect("the index is in bounds")
}

pub(super) fn vector(components: impl IntoIterator<Item = u64>) -> Constant {
    Constant::Composite(components.into_iter().map(Constant::Bits).collect())
}

/// The scalar that `ty` is, or is a vector of.
pub(super) fn scalar_of(module: &Module, ty: Option<TypeId>) -> Scalar {
    ty.and_then(|ty| module.scalar(module.components(ty).0))
        .expect("it is a number")
}

impl Machine<'_> {
    /// A value of the result type of `inst`, from the bits of each component.
    fn each(&self, inst: Inst<'_>, component: impl Fn(u64) -> u64) -> Constant {
        match inst
            .result_type()
            .map_or(1, |ty| self.module.components(ty).1)
        {
            1 => Constant::Bits(component(0)),
            count => vector((0..count.into()).map(component)),
        }
    }

    /// `operation` on each component of `operands`, of which a scalar stands for all.
    fn apply(&self, inst: Inst<'_>, operation: Operation, operands: &[Constant]) -> Constant {
        let width = scalar_of(self.module, inst.result_type()).width;
        self.each(inst, |n| {
            let operand = |k: usize| {
                operands.get(k).map_or(0, |value| {
                    value.bits().unwrap_or_else(|| bits(part(value, n)))
                })
            };
            operation
                .evaluate(width, width, [0, 1, 2].map(operand))
                .expect("the operation has this width")
        })
    }

    pub(super) fn combine(&self, inst: Inst<'_>, a: Constant, b: Constant) -> Constant {
        let found = COMBINING
            .iter()
            .find(|row| inst.op().name().ends_with(row.0));
        self.apply(
            inst,
            found
                .unwrap_or_else(|| panic!("{} is not interpreted", inst.op()))
                .1,
            &[a, b],
        )
    }

    pub(super) fn compute(&self, inst: Inst<'_>, value: &dyn Fn(u32) -> Constant) -> Constant {
        let module = self.module;
        let ty = inst
            .result_type()
            .unwrap_or_else(|| panic!("{} ran", inst.op()));
        let type_of = |word: u32| module.type_of(id(word)).expect("it is a value");
        let parts = |word: u32| {
            let whole = value(word);
            let count = self.constants.part_count(module, type_of(word));
            Vec::from_iter(
                (0..count.unwrap_or(1))
                    .map(|n| count.map_or(&whole, |_| part(&whole, n.into())).clone()),
            )
        };
        match (inst.op(), inst.arguments()) {
            (Op::ExtInst, &[_, opcode, ref operands @ ..]) => {
                let operation = GLSL
                    .iter()
                    .find(|row| row.0.0 == opcode)
                    .expect("it is interpreted")
                    .1;
                self.apply(
                    inst,
                    operation,
                    &Vec::from_iter(operands.iter().map(|&word| value(word))),
                )
            }
            (Op::BitCount, &[base]) => self.apply(inst, Operation::CountOnes, &[value(base)]),
            (Op::VectorTimesScalar, &[a, b]) => {
                self.apply(inst, Operation::FMul, &[value(a), value(b)])
            }
            (Op::Dot | Op::MatrixTimesVector, &[a, b]) => {
                let products = parts(a)
                    .into_iter()
                    .zip(parts(b))
                    .map(|(a, b)| self.apply(inst, Operation::FMul, &[a, b]));
                products
                    .reduce(|sum, product| self.apply(inst, Operation::FAdd, &[sum, product]))
                    .expect("it has parts")
            }
            (Op::Transpose, &[matrix]) => {
                let columns = parts(matrix);
                let rows = self.constants.part_count(module, ty).unwrap_or(0);
                let row = |n: u64| vector(columns.iter().map(|column| bits(part(column, n))));
                Constant::Composite((0..rows.into()).map(row).collect())
            }
            (Op::Any, &[flags]) => {
                Constant::Bits(parts(flags).iter().any(|flag| bits(flag) != 0).into())
            }
            (Op::All, &[flags]) => {
                Constant::Bits(parts(flags).iter().all(|flag| bits(flag) != 0).into())
            }
            (Op::CompositeConstruct, pieces) => Constant::Composite(match module.ty(ty) {
                Type::Vector { .. } => pieces.iter().flat_map(|&piece| parts(piece)).collect(),
                _ => pieces.iter().map(|&piece| value(piece)).collect(),
            }),
            (Op::VectorExtractDynamic, &[whole, index]) => {
                Constant::Bits(bits(&parts(whole)[bits(&value(index)) as usize]))
            }
            (Op::VectorInsertDynamic, &[whole, component, index]) => {
                let mut components = parts(whole);
                components[bits(&value(index)) as usize] = value(component);
                Constant::Composite(components.into())
            }
            (op, arguments) => {
                let mut undefined =
                    |why| panic!("{op} at word {} is undefined: {why:?}", inst.at());
                let result = self.constants.evaluate(
                    module,
                    op,
                    ty,
                    arguments,
                    &|id| Some(value(id.get())),
                    &mut undefined,
                );
                result.unwrap_or_else(|| panic!("{op} is not interpreted"))
            }
        }
    }

    /// The result of a subgroup operation for `lane`, which is among the `active` ones.
    pub(super) fn in_subgroup(
        &self,
        inst: Inst<'_>,
        active: &[usize],
        lane: usize,
        value: &dyn Fn(usize, u32) -> Constant,
    ) -> Constant {
        let all = |word: u32| {
            active
                .iter()
                .map(move |&lane| (lane, bits(&value(lane, word))))
        };
        let flag = |holds: bool| Constant::Bits(holds.into());
        match (inst.op(), &inst.arguments()[1..]) {
            (Op::GroupNonUniformElect, _) => flag(lane == active[0]),
            (Op::GroupNonUniformAll, &[word]) => flag(all(word).all(|it| it.1 != 0)),
            (Op::GroupNonUniformAny, &[word]) => flag(all(word).any(|it| it.1 != 0)),
            (Op::GroupNonUniformAllEqual, &[word]) => {
                flag(all(word).all(|it| it.1 == bits(&value(lane, word))))
            }
            (Op::GroupNonUniformBallot, &[word]) => self.each(inst, |n| {
                all(word)
                    .filter(|it| it.0 as u64 / 32 == n)
                    .map(|it| it.1 << (it.0 % 32))
                    .sum()
            }),
            (Op::GroupNonUniformBallotFindMSB, &[mask]) => {
                let highest =
                    (0..128).rfind(|n| bits(part(&value(lane, mask), n / 32)) >> (n % 32) & 1 != 0);
                Constant::Bits(highest.expect("a bit is set"))
            }
            (Op::GroupNonUniformBroadcastFirst, &[word]) => value(active[0], word),
            (Op::GroupNonUniformShuffle, &[word, from]) => {
                let source = active
                    .iter()
                    .find(|&&source| source as u64 == bits(&value(lane, from)));
                value(*source.expect("the lane is active"), word)
            }
            (op, &[how, word]) => {
                let width = scalar_of(self.module, inst.result_type()).width;
                let identity = match op {
                    Op::GroupNonUniformIMul => 1,
                    Op::GroupNonUniformUMin | Op::GroupNonUniformBitwiseAnd => width.mask(),
                    Op::GroupNonUniformSMax => width.sign_bit(),
                    Op::GroupNonUniformSMin => width.sign_bit() - 1,
                    _ => 0,
                };
                let counts = |&&other: &&usize| match GroupOperation(how) {
                    GroupOperation::InclusiveScan => other <= lane,
                    GroupOperation::ExclusiveScan => other < lane,
                    _ => true,
                };
                let terms = active
                    .iter()
                    .filter(counts)
                    .map(|&other| value(other, word));
                terms.fold(self.each(inst, |_| identity), |total, term| {
                    self.combine(inst, total, term)
                })
            }
            (op, _) => panic!("{op} is not interpreted"),
        }
    }
}
