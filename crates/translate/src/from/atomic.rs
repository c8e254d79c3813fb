//! LLVM's atomic instructions and fences.
//!
//! An ordering in LLVM applies to all memory, whereas SPIR-V's semantics name the kinds of memory
//! that they order. Those are taken from the address space of the access.

use spirula_spec::MemorySemantics;

use super::prelude::*;

const ORDERINGS: Table<u64> = table! {
    "unordered" => 0, "monotonic" => 0, "acquire" => 0x2, "release" => 0x4, "acq_rel" => 0x8,
    "seq_cst" => 0x10,
};

/// The operations of `atomicrmw`. `fsub` adds the negated value.
const UPDATES: Table<Op> = table! {
    "xchg" => Op::AtomicExchange, "add" => Op::AtomicIAdd, "sub" => Op::AtomicISub,
    "and" => Op::AtomicAnd, "or" => Op::AtomicOr, "xor" => Op::AtomicXor,
    "max" => Op::AtomicSMax, "min" => Op::AtomicSMin,
    "umax" => Op::AtomicUMax, "umin" => Op::AtomicUMin,
    "fadd" => Op::AtomicFAddEXT, "fsub" => Op::AtomicFAddEXT,
    "fmax" => Op::AtomicFMaxEXT, "fmin" => Op::AtomicFMinEXT,
};

/// The kinds of memory that an ordering at an address in `space` applies to.
pub fn ordered_memory(space: u32) -> u64 {
    let memory = match space {
        GLOBAL => MemorySemantics::CrossWorkgroupMemory,
        LOCAL => MemorySemantics::WorkgroupMemory,
        _ => MemorySemantics::CrossWorkgroupMemory | MemorySemantics::WorkgroupMemory,
    };
    memory.0.into()
}

impl<'m> Translator<'m> {
    pub fn fence(&self, inst: &Inst<'_>) -> Result<()> {
        let anywhere = self.fresh(self.types.pointer(GENERIC, I8));
        self.effect(Op::MemoryBarrier, self.ordering(inst, anywhere)?);
        Ok(())
    }

    pub fn read_modify_write(
        &self,
        inst: &Inst<'_>,
        address: &'m Operand<'m>,
        value: &'m Operand<'m>,
    ) -> Result<Val> {
        let name = inst
            .attributes
            .names()
            .find(|&name| name != "volatile")
            .unwrap_or_default();
        let op = UPDATES
            .get(name)
            .ok_or_else(|| refusal(format!("`atomicrmw {name}`")))?;
        let mut value = self.value(value);
        if name == "fsub" {
            value = self.op(Op::FNegate, value.ty, value);
        }
        let address = self.point_to(self.value(address), value.ty);
        let ordering = self.ordering(inst, address)?;
        Ok(self.atomic(op, address, &ordering, &[value]))
    }

    /// `cmpxchg`, which gives the old value and whether it was the expected one.
    pub fn compare_exchange(
        &self,
        inst: &Inst<'_>,
        address: &'m Operand<'m>,
        expected: &'m Operand<'m>,
        desired: &'m Operand<'m>,
    ) -> Result<Val> {
        let ty = desired.ty;
        let address = self.point_to(self.value(address), ty);
        let desired = self.value_as(desired, ty);
        let expected = self.value_as(expected, ty);
        let ordering = self.ordering(inst, address)?;
        let old = self.atomic(
            Op::AtomicCompareExchange,
            address,
            &ordering,
            &[desired, expected],
        );
        let pair = self.types.intern(Type::Struct([ty, BOOL].into(), false));
        let is_exchanged = self.compare_ints(Op::IEqual, old, expected);
        Ok(self.composite(pair, &[old, is_exchanged]))
    }

    /// The scope of an atomic instruction, and then its memory semantics. `cmpxchg` has two: one
    /// for success and one for failure.
    pub fn ordering(&self, inst: &Inst<'_>, address: Val) -> Result<Vec<Val>> {
        let attributes = &inst.attributes;
        let name = attributes
            .get("syncscope")
            .unwrap_or_default()
            .trim_matches('"');
        let scope = SYNC_SCOPES
            .get(name)
            .ok_or_else(|| refusal(format!("`syncscope(\"{name}\")`")))?;
        let mut operands = vec![self.int(I32, scope.0.into())];
        let count = if inst.opcode == "cmpxchg" { 2 } else { 1 };
        let orders = attributes.names().filter_map(|name| ORDERINGS.get(name));
        for order in orders.take(count) {
            let semantics = match order {
                0 => 0,
                _ => order | ordered_memory(self.space(address)),
            };
            operands.push(self.int(I32, semantics));
        }
        Ok(operands)
    }

    /// Writes an atomic instruction on what `address` points to. Pointers, and floats that are
    /// compared, are accessed as integers.
    pub fn atomic(&self, op: Op, address: Val, ordering: &[Val], values: &[Val]) -> Val {
        let ty = self.pointee(address);
        let is_pointer = self.types.target(ty).is_some();
        let accessed_type = match op {
            _ if is_pointer => self.size,
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => self.types.as_int(ty),
            _ => ty,
        };
        if self.types.bits(accessed_type) == 64 && !self.types.is_float(accessed_type) {
            self.need(Capability::Int64Atomics);
        }
        let convert = |pointer_conversion, value, ty| {
            if is_pointer {
                self.op(pointer_conversion, ty, value)
            } else {
                self.cast(value, ty)
            }
        };
        let values: Vec<_> = values
            .iter()
            .map(|&value| convert(Op::ConvertPtrToU, value, accessed_type))
            .collect();
        let operands = (self.point_to(address, accessed_type), ordering, values);
        if !op.has_result() {
            self.effect(op, operands);
            return address;
        }
        convert(Op::ConvertUToPtr, self.op(op, accessed_type, operands), ty)
    }
}
