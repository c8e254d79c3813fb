//! Atomics and barriers.
//!
//! A lane program has both as statements, so the work here is to read their scopes and semantics,
//! and to bring a kernel's into the terms of Vulkan's memory model.

use spirula_binary::{Id, Result};
use spirula_ir::Shape;
use spirula_ir::scalar::{Operation, Width};
use spirula_lanes::operands::Address;
use spirula_lanes::{Access, AtomicOp, Barrier, Scope, Space, StmtKind, Value, lane};
use spirula_spec::{MemorySemantics, Op};

use crate::Lowering;
use crate::access::Qualifiers;
use crate::pointer::Pointer;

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

// The positions of an atomic instruction's operands. A compare-exchange has its second semantics
// where the others have their value, and then its value and its comparator.
const POINTER: usize = 0;
const SCOPE: usize = 1;
const SEMANTICS: usize = 2;
const VALUE: usize = 3;

/// What an atomic instruction does, wherever its pointer points.
struct Atomic {
    op: AtomicOp,
    width: Width,
    /// Its value and its comparator, if it has them.
    data: Vec<Value>,
}

impl Lowering<'_> {
    /// A barrier or an atomic.
    pub(crate) fn synchronisation(&mut self) -> Result<Vec<Value>> {
        match self.current().op() {
            Op::ControlBarrier => {
                let execution = self.scope(self.argument(0)?)?;
                self.barrier_instruction(execution, self.argument(1)?, self.argument(2)?)?;
            }
            Op::MemoryBarrier => {
                self.barrier_instruction(Scope::Invocation, self.argument(0)?, self.argument(1)?)?;
            }
            op => return self.atomic(op),
        }
        Ok(Vec::new())
    }

    fn barrier_instruction(&mut self, execution: Scope, memory: Id, semantics: Id) -> Result<()> {
        if execution == Scope::Device {
            return Err(self.unsupported("a control barrier wider than a workgroup"));
        }
        let memory = self.scope(memory)?;
        let mut semantics = self.semantics(semantics)?;
        // Early translators of kernels named a barrier's storage, and no ordering.
        if self.is_kernel() && execution != Scope::Invocation && !semantics.intersects(ORDERINGS) {
            semantics = semantics | MemorySemantics::AcquireRelease;
        }
        self.barrier(Barrier {
            execution,
            memory,
            semantics,
        });
        Ok(())
    }

    /// Appends a barrier. In a checked program, one for a workgroup carries the iteration counts of
    /// the loops around it, which tell its dynamic instances apart.
    pub(crate) fn barrier(&mut self, barrier: Barrier) {
        let mut iterations = Vec::new();
        if barrier.execution == Scope::Workgroup {
            let counters = self.iteration_counters.iter();
            iterations.extend(counters.map(|&counter| self.builder.read(counter)));
        }
        self.builder.effect(StmtKind::Barrier(barrier), &iterations);
    }

    /// An operand that is memory semantics.
    fn semantics(&self, id: Id) -> Result<MemorySemantics> {
        let stated = self.number(id).map(MemorySemantics);
        if !self.is_kernel() {
            return stated;
        }
        // An unoptimised kernel works out its semantics as it runs. The strongest stand in for
        // those.
        let strongest = MemorySemantics::AcquireRelease
            | MemorySemantics::WorkgroupMemory
            | MemorySemantics::CrossWorkgroupMemory;
        let mut semantics = stated.unwrap_or(strongest);
        // The checker knows a kernel's global memory by the name of a shader's buffers.
        if semantics.contains(MemorySemantics::CrossWorkgroupMemory) {
            semantics = semantics | MemorySemantics::UniformMemory;
        }
        Ok(semantics)
    }

    fn atomic_op(&self, op: Op) -> Result<AtomicOp> {
        Ok(match op {
            Op::AtomicLoad => AtomicOp::Load,
            Op::AtomicStore | Op::AtomicFlagClear => AtomicOp::Store,
            Op::AtomicExchange | Op::AtomicFlagTestAndSet => AtomicOp::Exchange,
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => {
                AtomicOp::CompareExchange(self.semantics(self.argument(VALUE)?)?)
            }
            _ => match COMBINATIONS.iter().find(|(combining, _)| *combining == op) {
                Some(&(_, operation)) => AtomicOp::Apply(operation),
                None => return Err(self.unsupported(op)),
            },
        })
    }

    fn atomic_data(&mut self, op: Op, width: Width) -> Result<Vec<Value>> {
        Ok(match op {
            Op::AtomicLoad => Vec::new(),
            Op::AtomicFlagClear => vec![self.builder.constant(width, 0)],
            Op::AtomicFlagTestAndSet | Op::AtomicIIncrement | Op::AtomicIDecrement => {
                vec![self.builder.constant(width, 1)]
            }
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => {
                let value = self.scalar(self.argument(VALUE + 1)?)?;
                let comparator = self.scalar(self.argument(VALUE + 2)?)?;
                vec![value, comparator]
            }
            _ => vec![self.scalar(self.argument(VALUE)?)?],
        })
    }

    fn atomic(&mut self, op: Op) -> Result<Vec<Value>> {
        let atomic_op = self.atomic_op(op)?;
        let pointer = self.pointer(self.argument(POINTER)?)?;
        let width = match pointer.layout.shape {
            Shape::Scalar(scalar) if scalar.width != Width::Bool => scalar.width,
            _ => return Err(self.unsupported(format!("{op} on a {}", pointer.layout))),
        };
        let data = self.atomic_data(op, width)?;
        let exists = match atomic_op {
            AtomicOp::Apply(operation) => operation.evaluate(width, width, [0; 3]).is_some(),
            _ => true,
        };
        if !exists || data.iter().any(|&value| self.builder.width(value) != width) {
            return Err(self.ill_formed());
        }
        let atomic = Atomic {
            op: atomic_op,
            width,
            data,
        };
        let old = self.in_each_space(&pointer, &mut |this, pointer| {
            let old = this.atomic_at(pointer, &atomic)?;
            Ok(old.into_iter().collect())
        })?;
        if op == Op::AtomicFlagTestAndSet {
            return Ok(vec![lane!(self.builder, Ne({ old[0] }, 0))]);
        }
        Ok(old)
    }

    /// Returns the value that was there, unless the atomic is a store.
    fn atomic_at(&mut self, pointer: &Pointer, atomic: &Atomic) -> Result<Option<Value>> {
        for &value in &atomic.data {
            self.note_write(pointer, value)?;
        }
        let (mut access, mut address) = self.access(pointer, Qualifiers::default())?;
        let mut op = atomic.op;
        if pointer.space == Space::Private {
            let old = self.private_atomic(access, address, atomic);
            return Ok((op != AtomicOp::Store).then_some(old));
        }
        if op != AtomicOp::Load {
            address.guard = self.unless_helper(address.guard);
        }
        access.non_private = true;
        access.watched = true;
        access.coherence = self.scope(self.argument(SCOPE)?)?;
        let mut semantics = self.semantics(self.argument(SEMANTICS)?)?;
        if self.is_kernel() {
            // OpenCL 1.2's atomics are relaxed and for the whole device, but llvm-spirv gives them
            // the scope Workgroup.
            if access.coherence == Scope::Workgroup && !semantics.intersects(ORDERINGS) {
                access.coherence = Scope::Device;
            }
            // A kernel's atomic orders the memory that it is in, whether it says so or not.
            let own_memory = match pointer.space {
                Space::Workgroup => MemorySemantics::WorkgroupMemory,
                _ => MemorySemantics::UniformMemory,
            };
            semantics = semantics | own_memory;
            if let AtomicOp::CompareExchange(if_unequal) = &mut op {
                *if_unequal = *if_unequal | own_memory;
            }
        }
        let mut operands = address.values();
        operands.extend_from_slice(&atomic.data);
        let result_width = (op != AtomicOp::Store).then_some(atomic.width);
        let kind = StmtKind::Atomic(access, op, semantics);
        Ok(self.builder.statement(kind, result_width, &operands))
    }

    /// A plain load and store, since no other invocation can get between them.
    fn private_atomic(&mut self, access: Access, address: Address, atomic: &Atomic) -> Value {
        let builder = &mut self.builder;
        let old = builder.load(access, address, atomic.width);
        let new = match (atomic.op, &atomic.data[..]) {
            (AtomicOp::Store | AtomicOp::Exchange, &[value]) => value,
            (AtomicOp::CompareExchange(_), &[value, comparator]) => {
                lane!(builder, Select(Eq(old, comparator), value, old))
            }
            (AtomicOp::Apply(operation), &[value]) => builder.apply(operation, &[old, value]),
            _ => return old,
        };
        builder.store(access, address, new);
        old
    }
}
