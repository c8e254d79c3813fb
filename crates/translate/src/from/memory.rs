//! Variables, loads and stores, atomics, and the intrinsics that work on memory.

use spirula_spec::{MemoryAccess, MemorySemantics, Scope};

use super::prelude::*;
use super::writer::container;
use crate::syntax::Attributes;

/// The most elements that are set or moved as one value. More take a loop.
const MOST_AT_ONCE: u64 = 64;

const ORDERINGS: Table<u32> = table! {
    "unordered" => 0, "monotonic" => 0, "acquire" => 0x2, "release" => 0x4, "acq_rel" => 0x8, "seq_cst" => 0x10,
};

const UPDATES: Table<Op> = table! {
    "xchg" => Op::AtomicExchange, "add" => Op::AtomicIAdd, "sub" => Op::AtomicISub, "and" => Op::AtomicAnd,
    "or" => Op::AtomicOr, "xor" => Op::AtomicXor, "max" => Op::AtomicSMax, "min" => Op::AtomicSMin,
    "umax" => Op::AtomicUMax, "umin" => Op::AtomicUMin, "fadd" => Op::AtomicFAddEXT, "fsub" => Op::AtomicFAddEXT,
    "fmax" => Op::AtomicFMaxEXT, "fmin" => Op::AtomicFMinEXT,
};

/// The memory operands of an access, if it has any.
fn operands(
    is_volatile: bool,
    align: Option<u32>,
    is_nontemporal: bool,
) -> Option<(u32, Option<u32>)> {
    let flags = [
        (is_volatile, MemoryAccess::Volatile),
        (align.is_some(), MemoryAccess::Aligned),
        (is_nontemporal, MemoryAccess::Nontemporal),
    ];
    Some((
        flags
            .iter()
            .filter(|flag| flag.0)
            .fold(0, |all, flag| all | flag.1.0),
        align,
    ))
    .filter(|it| it.0 != 0)
}

/// The kinds of memory that an ordering at an address in `space` applies to.
pub fn ordered_memory(space: u32) -> u64 {
    let global = MemorySemantics::CrossWorkgroupMemory;
    let local = MemorySemantics::WorkgroupMemory;
    (if space == GLOBAL {
        global
    } else if space == LOCAL {
        local
    } else {
        global | local
    })
    .0
    .into()
}

impl<'m> Translator<'m> {
    pub fn access(&self, inst: &'m Inst<'m>) -> Result<Option<Val>> {
        let attributes = &inst.attributes;
        let is_atomic = attributes.has("atomic");
        let is_nontemporal = attributes.meta("nontemporal").is_some();
        let memory = operands(
            attributes.has("volatile"),
            attributes.number("align"),
            is_nontemporal,
        );
        Ok(Some(match (inst.opcode, &inst.operands[..]) {
            ("alloca", count) => self.allocate(inst, count.first())?,
            ("load", [address]) => {
                let whole = self
                    .built_in_of(address)
                    .filter(|&variable| self.pointee(variable) == inst.ty);
                let address = self.accessed(
                    whole.unwrap_or_else(|| self.value(address)),
                    self.typed(inst, inst.ty),
                );
                match is_atomic {
                    true => self.atomic(
                        Op::AtomicLoad,
                        address,
                        self.ordering(attributes, address, 1)?,
                        &[],
                    ),
                    false => self.fetch(Op::Load, self.pointee(address), (address, memory)),
                }
            }
            ("store", [value, address]) => {
                let is_local = matches!(value.value, Value::Local(_));
                let address = self.accessed(
                    self.value(address),
                    if is_local {
                        self.value(value).ty
                    } else {
                        value.ty
                    },
                );
                let value = self.stored(value, self.pointee(address));
                match is_atomic {
                    true => {
                        _ = self.atomic(
                            Op::AtomicStore,
                            address,
                            self.ordering(attributes, address, 1)?,
                            &[value],
                        )
                    }
                    false => self.effect(Op::Store, (address, self.held(value), memory)),
                }
                return Ok(None);
            }
            ("fence", []) => {
                let anywhere = self.fresh(self.types.pointer(GENERIC, I8));
                self.effect(Op::MemoryBarrier, self.ordering(attributes, anywhere, 1)?);
                return Ok(None);
            }
            ("atomicrmw", [address, value]) => {
                let name = attributes
                    .names()
                    .find(|&name| name != "volatile")
                    .unwrap_or_default();
                let op = UPDATES
                    .get(name)
                    .ok_or_else(|| refusal(format!("`atomicrmw {name}`")))?;
                let value = self.value(value);
                let value = if name == "fsub" {
                    self.op(Op::FNegate, value.ty, value)
                } else {
                    value
                };
                let address = self.point_to(self.value(address), value.ty);
                self.atomic(
                    op,
                    address,
                    self.ordering(attributes, address, 1)?,
                    &[value],
                )
            }
            ("cmpxchg", [address, expected, value]) => {
                let ty = value.ty;
                let address = self.point_to(self.value(address), value.ty);
                let values = [value, expected].map(|it| self.value_as(it, ty));
                let old = self.atomic(
                    Op::AtomicCompareExchange,
                    address,
                    self.ordering(attributes, address, 2)?,
                    &values,
                );
                let pair = self.types.intern(Type::Struct([ty, BOOL].into(), false));
                self.composite(pair, &[old, self.compare_ints(Op::IEqual, old, values[1])])
            }
            (opcode, _) => return Err(refusal(format!("`{opcode}`"))),
        }))
    }

    fn allocate(&self, inst: &'m Inst<'m>, count: Option<&'m Operand<'m>>) -> Result<Val> {
        let node = self
            .pointees
            .local(self.function.get(), inst.result.unwrap_or_default());
        let element = self.pointees.held(node, inst.ty);
        let ty = match count.map(|count| self.value(count)) {
            _ if inst.attributes.has("addrspace") => {
                return Err(refusal("`alloca` outside private memory"));
            }
            None => element,
            Some(Val {
                bits: Some(count), ..
            }) => self.types.intern(Type::Array(element, count.max(1))),
            Some(Val {
                id,
                constness: Constness::Specialised,
                ..
            }) => self.types.intern(Type::SpecialisedArray(element, id)),
            Some(_) => return Err(refusal("`alloca` of a size that is not constant")),
        };
        let variable = self.declared_at(Section::Locals, self.local_description(inst), || {
            self.variable(ty)
        });
        inst.attributes
            .number("align")
            .inspect(|&align| self.decorate(variable.id, Decoration::Alignment, align));
        Ok(variable)
    }

    /// The address from which to load or store a `ty`. One that holds a pointer or a handle keeps its type.
    fn accessed(&self, address: Val, ty: Ty) -> Val {
        let held = self.pointee(address);
        let space = |ty| self.types.target(ty).map(|target| target.0);
        let bits = self.types.bits(ty);
        if self.is_odd(ty)
            && (bits.next_multiple_of(8) != container(bits) || self.types.count(ty) > 1)
        {
            return self.refuse(format!("an access to `{}` in memory", self.types.text(ty)));
        }
        let is_handle = matches!(self.types.get(held), Type::Handle(..));
        if space(ty).is_some() && (space(ty) == space(held) || is_handle) {
            address
        } else {
            self.point_to(address, ty)
        }
    }

    /// The scope of an atomic instruction, and then its orderings.
    fn ordering(
        &self,
        attributes: &Attributes<'_>,
        address: Val,
        count: usize,
    ) -> Result<Vec<Val>> {
        let name = attributes
            .get("syncscope")
            .unwrap_or_default()
            .trim_matches('"');
        let scope: Scope = SYNC_SCOPES
            .get(name)
            .ok_or_else(|| refusal(format!("`syncscope(\"{name}\")`")))?;
        let orders = attributes
            .names()
            .filter_map(|name| ORDERINGS.get(name))
            .take(count)
            .map(u64::from);
        let semantics = orders.map(|order| {
            if order == 0 {
                0
            } else {
                order | ordered_memory(self.space(address))
            }
        });
        Ok([scope.0.into()]
            .into_iter()
            .chain(semantics)
            .map(|bits| self.int(I32, bits))
            .collect())
    }

    /// An atomic instruction on what `address` points to. Pointers, and floats that are compared, go as integers.
    pub fn atomic(&self, op: Op, address: Val, ordering: Vec<Val>, values: &[Val]) -> Val {
        let ty = self.pointee(address);
        let is_pointer = self.types.target(ty).is_some();
        let is_compared = matches!(
            op,
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak
        );
        let unit = if is_pointer {
            self.size
        } else if is_compared {
            self.types.as_int(ty)
        } else {
            ty
        };
        if self.types.bits(unit) == 64 && !self.types.is_float(unit) {
            self.need(Capability::Int64Atomics);
        }
        let change = |op, value, ty| {
            if is_pointer {
                self.op(op, ty, value)
            } else {
                self.cast(value, ty)
            }
        };
        let values = Vec::from_iter(
            values
                .iter()
                .map(|&value| change(Op::ConvertPtrToU, value, unit)),
        );
        let operands = (self.point_to(address, unit), ordering, values);
        if !op.has_result() {
            return (self.effect(op, operands), address).1;
        }
        change(Op::ConvertUToPtr, self.op(op, unit, operands), ty)
    }

    /// The widest integers that some bytes are made of, and how many.
    fn units(&self, length: Val, align: Option<u32>) -> (Ty, Val) {
        match length
            .bits
            .filter(|bytes| bytes % 4 == 0 && align >= Some(4))
        {
            Some(bytes) => (I32, self.int(length.ty, bytes / 4)),
            None => (I8, length),
        }
    }

    fn element(&self, pointer: Val, index: Val) -> Val {
        self.op(Op::InBoundsPtrAccessChain, pointer.ty, (pointer, index))
    }

    /// `llvm.memcpy`, `llvm.memmove` and `llvm.memset`, whose `source` is the byte.
    pub fn transfer(
        &self,
        inst: &Inst<'_>,
        name: &str,
        [target, source, length, is_volatile]: [Val; 4],
    ) {
        let aligns = inst
            .operands
            .iter()
            .take(if name == "memset" { 1 } else { 2 })
            .map(|it| it.align);
        let align = aligns.min().filter(|&align| align != 0);
        let is_volatile = is_volatile.bits != Some(0);
        let (unit, count) = self.units(length, align);
        let each = operands(is_volatile, None, false);
        let block = count
            .bits
            .filter(|&count| count <= MOST_AT_ONCE)
            .map(|count| self.types.intern(Type::Array(unit, count)));
        let spaces = [target, source].map(|it| self.space(it));
        let all = operands(is_volatile, align, false);
        let is_apart =
            spaces[0] != spaces[1] && (!spaces.contains(&GENERIC) || spaces.contains(&CONSTANT));
        match (name, block) {
            _ if length.bits == Some(0) => {}
            ("memset", Some(block)) if source.bits.is_some() => {
                let part = self.int(unit, source.bits.unwrap_or(0) * 0x0101_0101);
                let parts = vec![part; count.bits.unwrap_or(0) as usize];
                let value = if source.bits == Some(0) {
                    self.null(block)
                } else {
                    self.composite(block, &parts)
                };
                self.effect(Op::Store, (self.point_to(target, block), value, all));
            }
            ("memset", _) => {
                let value = if unit == I8 {
                    source
                } else {
                    self.with(Op::IMul, self.resize(source, unit, false), 0x0101_0101)
                };
                let target = self.point_to(target, unit);
                self.repeat(count, |index| {
                    self.effect(Op::Store, (self.element(target, index), value, each))
                });
            }
            _ if name == "memcpy" || is_apart => {
                self.effect(Op::CopyMemorySized, (target, source, length, all))
            }
            (_, Some(block)) => {
                let value = self.op(Op::Load, block, (self.point_to(source, block), all));
                self.effect(Op::Store, (self.point_to(target, block), value, all));
            }
            (_, None) => {
                let common = self.types.pointer(
                    if spaces[0] == spaces[1] {
                        spaces[0]
                    } else {
                        GENERIC
                    },
                    unit,
                );
                let target = self.cast(target, common);
                let source = self.cast(source, common);
                let is_forward = self.compare_ints(Op::ULessThan, target, source);
                let last = self.with(Op::ISub, count, 1);
                self.repeat(count, |step| {
                    let index = self.select(is_forward, step, self.binary(Op::ISub, last, step));
                    let value = self.op(Op::Load, unit, (self.element(source, index), each));
                    self.effect(Op::Store, (self.element(target, index), value, each));
                });
            }
        }
    }
}
