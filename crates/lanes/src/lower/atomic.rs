//! Atomics and barriers.

use spirula_binary::Result;
use spirula_ir::Shape;
use spirula_ir::scalar::{Operation, Width};
use spirula_spec::{MemorySemantics, Op};

use super::Lowering;
use crate::{Access, AtomicOp, Barrier, Kind, Scope, Space, Value};

/// The atomics that combine memory with their last operand.
const COMBINATIONS: &[(Op, Operation)] = &[
    (Op::AtomicIAdd, Operation::Add),
    (Op::AtomicISub, Operation::Sub),
    (Op::AtomicIIncrement, Operation::Add),
    (Op::AtomicIDecrement, Operation::Sub),
    (Op::AtomicSMin, Operation::SMin),
    (Op::AtomicUMin, Operation::UMin),
    (Op::AtomicSMax, Operation::SMax),
    (Op::AtomicUMax, Operation::UMax),
    (Op::AtomicAnd, Operation::And),
    (Op::AtomicOr, Operation::Or),
    (Op::AtomicXor, Operation::Xor),
    (Op::AtomicFAddEXT, Operation::FAdd),
    (Op::AtomicFMinEXT, Operation::FMin),
    (Op::AtomicFMaxEXT, Operation::FMax),
];

impl Lowering<'_> {
    pub(super) fn synchronisation(&mut self) -> Result<Vec<Value>> {
        let (execution, first) = match self.current().op() {
            Op::ControlBarrier => (self.scope(self.argument(0)?)?, 1),
            Op::MemoryBarrier => (Scope::Invocation, 0),
            op => return self.atomic(op),
        };
        if execution == Scope::Device {
            return Err(self.unsupported("a control barrier wider than a workgroup"));
        }
        let barrier =
            Barrier { execution, memory: self.scope(self.argument(first)?)?, semantics: self.semantics(first + 1)? };
        let counted = self.iterations.iter().filter(|_| execution == Scope::Workgroup);
        let iterations = Vec::from_iter(counted.map(|&count| self.b.read(count)));
        self.b.effect(Kind::Barrier(barrier), &iterations);
        Ok(Vec::new())
    }

    fn semantics(&self, argument: usize) -> Result<MemorySemantics> {
        self.number(self.argument(argument)?).map(MemorySemantics)
    }

    fn atomic(&mut self, op: Op) -> Result<Vec<Value>> {
        let (kind, data) = match op {
            Op::AtomicLoad => (AtomicOp::Load, 3..3),
            Op::AtomicStore => (AtomicOp::Store, 3..4),
            Op::AtomicExchange => (AtomicOp::Exchange, 3..4),
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => {
                (AtomicOp::CompareExchange(self.semantics(3)?), 4..6)
            }
            _ => {
                let &(_, operation) =
                    COMBINATIONS.iter().find(|row| row.0 == op).ok_or_else(|| self.unsupported(op))?;
                (
                    AtomicOp::Apply(operation),
                    3..if matches!(op, Op::AtomicIIncrement | Op::AtomicIDecrement) { 3 } else { 4 },
                )
            }
        };
        let pointer = self.pointer(self.argument(0)?)?;
        let width = match pointer.layout.shape {
            Shape::Scalar(scalar) if scalar.width != Width::Bool => scalar.width,
            _ => return Err(self.unsupported(format!("{op} on a {}", pointer.layout))),
        };
        let mut data = data.map(|index| self.scalar(self.argument(index)?)).collect::<Result<Vec<_>>>()?;
        if data.is_empty() && kind != AtomicOp::Load {
            data.push(self.b.constant(width, 1));
        }
        let exists = if let AtomicOp::Apply(it) = kind { it.evaluate(width, width, [0; 3]).is_some() } else { true };
        if !exists || data.iter().any(|&value| self.b.width(value) != width) {
            return Err(self.ill_formed());
        }
        data.iter().try_for_each(|&value| self.note_write(&pointer, value))?;
        let (access, mut operands) = self.access(&pointer, Default::default())?;
        if pointer.space == Space::Private {
            return Ok(self.private_atomic(access, operands, kind, width, &data));
        }
        if kind != AtomicOp::Load {
            operands[Access::GUARD] = self.unless_helper(operands[Access::GUARD]);
        }
        let access = Access { non_private: true, coherence: self.scope(self.argument(1)?)?, watched: true, ..access };
        let statement = Kind::Atomic(access, kind, self.semantics(2)?);
        let result = (kind != AtomicOp::Store).then_some(width);
        Ok(Vec::from_iter(self.b.statement(statement, result, &[&operands[..], &data].concat())))
    }

    /// No other invocation can get between a read and a write of private memory.
    fn private_atomic(
        &mut self,
        access: Access,
        at: [Value; 3],
        op: AtomicOp,
        width: Width,
        data: &[Value],
    ) -> Vec<Value> {
        let old = self.b.value(Kind::Load(access), width, &at);
        let new = match op {
            AtomicOp::Load => return vec![old],
            AtomicOp::Store | AtomicOp::Exchange => data[0],
            AtomicOp::CompareExchange(_) => lane!(self.b, Select(Eq(old, { data[1] }), { data[0] }, old)),
            AtomicOp::Apply(operation) => self.b.apply(operation, &[old, data[0]]),
        };
        self.b.effect(Kind::Store(access), &[&at[..], &[new]].concat());
        Vec::from_iter((op != AtomicOp::Store).then_some(old))
    }
}
