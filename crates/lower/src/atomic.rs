//! Atomics and barriers.

use spirula_binary::Result;
use spirula_ir::Shape;
use spirula_ir::scalar::{Operation, Width};
use spirula_spec::{MemorySemantics, Op};

use super::Lowering;
use super::pointer::Pointer;
use spirula_lanes::{Access, AtomicOp, Barrier, Scope, Space, StmtKind, Value, lane};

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

/// Acquire, release, both, and sequential consistency.
const ORDERINGS: MemorySemantics = MemorySemantics(0x1e);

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
        let memory = self.scope(self.argument(first)?)?;
        let mut semantics = self.semantics(first + 1)?;
        // Early translators named a barrier's storage, and no ordering.
        if self.is_kernel() && execution != Scope::Invocation && !semantics.intersects(ORDERINGS) {
            semantics = semantics | MemorySemantics::AcquireRelease;
        }
        self.barrier(Barrier {
            execution,
            memory,
            semantics,
        });
        Ok(Vec::new())
    }

    pub(super) fn barrier(&mut self, barrier: Barrier) {
        let counted = self
            .iterations
            .iter()
            .filter(|_| barrier.execution == Scope::Workgroup);
        let iterations = Vec::from_iter(counted.map(|&count| self.builder.read(count)));
        self.builder.effect(StmtKind::Barrier(barrier), &iterations);
    }

    /// A kernel's global memory goes by the name of a shader's buffers.
    fn semantics(&self, argument: usize) -> Result<MemorySemantics> {
        use MemorySemantics as Semantics;
        let id = self.argument(argument)?;
        let stated = match self.number(id) {
            stated if !self.is_kernel() => return stated.map(Semantics),
            Ok(stated) => Semantics(stated),
            Err(_) => {
                Semantics::AcquireRelease
                    | Semantics::WorkgroupMemory
                    | Semantics::CrossWorkgroupMemory
            }
        };
        Ok(if stated.contains(Semantics::CrossWorkgroupMemory) {
            stated | Semantics::UniformMemory
        } else {
            stated
        })
    }

    fn atomic(&mut self, op: Op) -> Result<Vec<Value>> {
        let (kind, data) = match op {
            Op::AtomicLoad => (AtomicOp::Load, 3..3),
            Op::AtomicStore => (AtomicOp::Store, 3..4),
            Op::AtomicFlagTestAndSet => (AtomicOp::Exchange, 3..3),
            Op::AtomicFlagClear => (AtomicOp::Store, 3..3),
            Op::AtomicExchange => (AtomicOp::Exchange, 3..4),
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => {
                (AtomicOp::CompareExchange(self.semantics(3)?), 4..6)
            }
            _ => {
                let &(_, operation) = COMBINATIONS
                    .iter()
                    .find(|row| row.0 == op)
                    .ok_or_else(|| self.unsupported(op))?;
                (
                    AtomicOp::Apply(operation),
                    3..if matches!(op, Op::AtomicIIncrement | Op::AtomicIDecrement) {
                        3
                    } else {
                        4
                    },
                )
            }
        };
        let pointer = self.pointer(self.argument(0)?)?;
        let width = match pointer.layout.shape {
            Shape::Scalar(scalar) if scalar.width != Width::Bool => scalar.width,
            _ => return Err(self.unsupported(format!("{op} on a {}", pointer.layout))),
        };
        let mut data = data
            .map(|index| self.scalar(self.argument(index)?))
            .collect::<Result<Vec<_>>>()?;
        if data.is_empty() && kind != AtomicOp::Load {
            data.push(
                self.builder
                    .constant(width, (op != Op::AtomicFlagClear).into()),
            );
        }
        let exists = if let AtomicOp::Apply(it) = kind {
            it.evaluate(width, width, [0; 3]).is_some()
        } else {
            true
        };
        if !exists || data.iter().any(|&value| self.builder.width(value) != width) {
            return Err(self.ill_formed());
        }
        let mut apply =
            |this: &mut Self, pointer: &Pointer| this.atomic_at(pointer, kind, width, &data);
        let old = if pointer.is_generic {
            self.in_each_space(&pointer, &mut apply)
        } else {
            apply(self, &pointer)
        }?;
        Ok(if op == Op::AtomicFlagTestAndSet {
            vec![lane!(self.builder, Ne({ old[0] }, 0))]
        } else {
            old
        })
    }

    fn atomic_at(
        &mut self,
        pointer: &Pointer,
        kind: AtomicOp,
        width: Width,
        data: &[Value],
    ) -> Result<Vec<Value>> {
        data.iter()
            .try_for_each(|&value| self.note_write(pointer, value))?;
        let (access, mut operands) = self.access(pointer, Default::default())?;
        if pointer.space == Space::Private {
            return Ok(self.private_atomic(access, operands, kind, width, data));
        }
        if kind != AtomicOp::Load {
            operands[Access::GUARD] = self.unless_helper(operands[Access::GUARD]);
        }
        let mut coherence = self.scope(self.argument(1)?)?;
        let mut semantics = self.semantics(2)?;
        let mut kind = kind;
        if self.is_kernel() {
            // llvm-spirv gives OpenCL 1.2's atomics, which are relaxed and for the whole device, the scope Workgroup.
            if coherence == Scope::Workgroup && !semantics.intersects(ORDERINGS) {
                coherence = Scope::Device;
            }
            // An atomic orders the memory that it is in, whether it says so or not.
            let is_local = pointer.space == Space::Workgroup;
            let own = if is_local {
                MemorySemantics::WorkgroupMemory
            } else {
                MemorySemantics::UniformMemory
            };
            semantics = semantics | own;
            if let AtomicOp::CompareExchange(unequal) = &mut kind {
                *unequal = *unequal | own;
            }
        }
        let access = Access {
            non_private: true,
            coherence,
            watched: true,
            ..access
        };
        let statement = StmtKind::Atomic(access, kind, semantics);
        let result = (kind != AtomicOp::Store).then_some(width);
        Ok(Vec::from_iter(self.builder.statement(
            statement,
            result,
            &[&operands[..], data].concat(),
        )))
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
        let old = self.builder.value(StmtKind::Load(access), width, &at);
        let new = match op {
            AtomicOp::Load => return vec![old],
            AtomicOp::Store | AtomicOp::Exchange => data[0],
            AtomicOp::CompareExchange(_) => {
                lane!(self.builder, Select(Eq(old, { data[1] }), { data[0] }, old))
            }
            AtomicOp::Apply(operation) => self.builder.apply(operation, &[old, data[0]]),
        };
        self.builder
            .effect(StmtKind::Store(access), &[&at[..], &[new]].concat());
        Vec::from_iter((op != AtomicOp::Store).then_some(old))
    }
}
