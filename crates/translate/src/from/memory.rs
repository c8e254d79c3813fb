//! Local variables, loads and stores.

use spirula_spec::MemoryAccess;

use super::prelude::*;
use super::writer::container;

/// The memory operands of an access. With nothing set, they take no words.
#[derive(Clone, Copy, Default)]
pub struct MemoryOperands {
    pub is_volatile: bool,
    pub align: Option<u32>,
    pub is_nontemporal: bool,
}

impl MemoryOperands {
    fn of(inst: &Inst<'_>) -> Self {
        Self {
            is_volatile: inst.attributes.has("volatile"),
            align: inst.attributes.number("align"),
            is_nontemporal: inst.attributes.meta("nontemporal").is_some(),
        }
    }
}

impl Encode for MemoryOperands {
    fn encode(&self, out: &mut Vec<u32>) {
        let mut mask = 0;
        if self.is_volatile {
            mask |= MemoryAccess::Volatile.0;
        }
        if self.align.is_some() {
            mask |= MemoryAccess::Aligned.0;
        }
        if self.is_nontemporal {
            mask |= MemoryAccess::Nontemporal.0;
        }
        if mask != 0 {
            out.push(mask);
            out.extend(self.align);
        }
    }
}

impl<'m> Translator<'m> {
    /// Translates an instruction that works on memory, and gives its value if it has one.
    pub fn access(&self, inst: &'m Inst<'m>) -> Result<Option<Val>> {
        match (inst.opcode, &inst.operands[..]) {
            ("alloca", count) => self.allocate(inst, count.first()).map(Some),
            ("load", [address]) => self.load_instruction(inst, address).map(Some),
            ("store", [value, address]) => {
                self.store_instruction(inst, value, address).map(|()| None)
            }
            ("fence", []) => self.fence(inst).map(|()| None),
            ("atomicrmw", [address, value]) => {
                self.read_modify_write(inst, address, value).map(Some)
            }
            ("cmpxchg", [address, expected, desired]) => self
                .compare_exchange(inst, address, expected, desired)
                .map(Some),
            (opcode, _) => Err(refusal(format!("`{opcode}`"))),
        }
    }

    fn load_instruction(&self, inst: &'m Inst<'m>, address: &'m Operand<'m>) -> Result<Val> {
        // A load of a whole built-in variable needs no copy of it.
        let pointer = self
            .built_in_of(address)
            .filter(|&variable| self.pointee(variable) == inst.ty)
            .unwrap_or_else(|| self.value(address));
        let address = self.accessed(pointer, self.typed(inst, inst.ty));
        if inst.attributes.has("atomic") {
            let ordering = self.ordering(inst, address)?;
            return Ok(self.atomic(Op::AtomicLoad, address, &ordering, &[]));
        }
        let operands = (address, MemoryOperands::of(inst));
        Ok(self.fetch(Op::Load, self.pointee(address), operands))
    }

    fn store_instruction(
        &self,
        inst: &'m Inst<'m>,
        value: &'m Operand<'m>,
        address: &'m Operand<'m>,
    ) -> Result<()> {
        let pointer = self.value(address);
        let ty = match value.value {
            Value::Local(_) => self.value(value).ty,
            _ => value.ty,
        };
        let address = self.accessed(pointer, ty);
        let value = self.stored(value, self.pointee(address));
        if inst.attributes.has("atomic") {
            let ordering = self.ordering(inst, address)?;
            self.atomic(Op::AtomicStore, address, &ordering, &[value]);
        } else {
            self.effect(
                Op::Store,
                (address, self.held(value), MemoryOperands::of(inst)),
            );
        }
        Ok(())
    }

    fn allocate(&self, inst: &'m Inst<'m>, count: Option<&'m Operand<'m>>) -> Result<Val> {
        let local = inst.result.unwrap_or_default();
        let node = self.pointees.local(self.function.get(), local);
        let element = self.pointees.held(node, inst.ty);
        let count = count.map(|count| self.value(count));
        if inst.attributes.has("addrspace") {
            return Err(refusal("`alloca` outside private memory"));
        }
        let ty = match count {
            None => element,
            Some(Val {
                bits: Some(count), ..
            }) => self.types.intern(Type::Array(element, count.max(1))),
            Some(count) if count.constness == Constness::Specialised => {
                self.types.intern(Type::SpecialisedArray(element, count.id))
            }
            Some(_) => return Err(refusal("`alloca` of a size that is not constant")),
        };
        let description = self.local_description(inst);
        let variable = self.declared_at(Section::Locals, description, || self.variable(ty));
        if let Some(align) = inst.attributes.number("align") {
            self.decorate(variable.id, Decoration::Alignment, align);
        }
        Ok(variable)
    }

    /// The address from which to load or store a `ty`. One that already points to a pointer or a
    /// handle keeps its type, which is more exact than LLVM's `ptr`.
    fn accessed(&self, address: Val, ty: Ty) -> Val {
        // An integer of an odd width is accessed as its container, which must have its size.
        let bits = self.types.bits(ty);
        let fills_container =
            bits.next_multiple_of(8) == container(bits) && self.types.count(ty) <= 1;
        if self.is_odd(ty) && !fills_container {
            return self.refuse(format!("an access to `{}` in memory", self.types.text(ty)));
        }
        let held = self.pointee(address);
        let space = |ty| self.types.target(ty).map(|(space, _)| space);
        let is_handle = matches!(self.types.get(held), Type::Handle(..));
        if space(ty).is_some() && (space(ty) == space(held) || is_handle) {
            address
        } else {
            self.point_to(address, ty)
        }
    }
}
