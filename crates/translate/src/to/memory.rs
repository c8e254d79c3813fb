//! Variables, addresses, loads, stores and copies.

use spirula_spec::MemoryAccess;

use super::prelude::*;

/// One set of memory operands.
#[derive(Clone, Copy, Default)]
struct Access {
    is_volatile: bool,
    is_nontemporal: bool,
    align: Option<u32>,
}

impl Access {
    /// Reads the set at the start of `words`, if there is one, and gives the rest.
    fn read(words: &[u32]) -> Result<(Self, &[u32])> {
        let Some((&mask, rest)) = words.split_first() else {
            return Ok((Self::default(), words));
        };
        let mask = MemoryAccess(mask);
        let known = MemoryAccess::Volatile | MemoryAccess::Aligned | MemoryAccess::Nontemporal;
        if !known.contains(mask) {
            return Err(refusal(format!("the memory operands {mask}")));
        }
        let (align, rest) = match rest.split_first() {
            Some((&bytes, rest)) if mask.contains(MemoryAccess::Aligned) => (Some(bytes), rest),
            _ => (None, rest),
        };
        let access = Self {
            is_volatile: mask.contains(MemoryAccess::Volatile),
            is_nontemporal: mask.contains(MemoryAccess::Nontemporal),
            align: align.filter(|bytes| bytes.is_power_of_two()),
        };
        Ok((access, rest))
    }

    /// A copy's sets for its target and its source. One alone stands for both.
    fn read_pair(words: &[u32]) -> Result<(Self, Self)> {
        let (target, rest) = Self::read(words)?;
        if rest.is_empty() {
            return Ok((target, target));
        }
        let (source, _) = Self::read(rest)?;
        Ok((target, source))
    }

    /// The alignment, after `separator`.
    fn aligned(self, separator: &str) -> String {
        self.align
            .map_or(String::new(), |bytes| format!("{separator} align {bytes}"))
    }
}

impl Translator<'_> {
    /// The keywords and the operands of `getelementptr`. `words` has the ids of `indices`.
    pub fn access_chain(
        &self,
        op: Op,
        base: &Val,
        indices: &[Val],
        words: &[u32],
    ) -> (&'static str, String) {
        let mut ty = self.pointee(base.ty);
        let mut list = vec![self.types.text(ty).to_string(), base.to_string()];
        // LLVM's first index steps over whole pointees, as only the `Ptr` chains' does.
        let has_element = op.name().contains("Ptr");
        if !has_element {
            list.push("i32 0".into());
        }
        for (position, (index, &word)) in indices.iter().zip(words).enumerate() {
            if has_element && position == 0 {
                list.push(index.to_string());
                continue;
            }
            let constant = self.bits(word).unwrap_or(0);
            // A member's index is always an `i32`.
            list.push(match self.types.shape(ty) {
                Type::Struct(..) => format!("i32 {constant}"),
                _ => index.to_string(),
            });
            ty = self.types.part(ty, constant).unwrap_or(I8);
        }
        let keyword = if op.name().contains("InBounds") {
            "getelementptr inbounds"
        } else {
            "getelementptr"
        };
        (keyword, joined(list))
    }

    /// The value of a memory instruction, or `None` if LLVM has nothing like it.
    pub fn memory(&self, inst: Inst<'_>, ty: Ty) -> Result<Option<Val>> {
        Ok(Some(match (inst.op(), inst.arguments()) {
            (Op::Variable, [_, initializer @ ..]) => {
                let id = inst.result().ok_or_else(|| refusal(inst.op()))?;
                self.local_variable(id, ty, initializer.first().copied())?
            }
            (Op::Load, &[address, ref operands @ ..]) => {
                let (access, _) = Access::read(operands)?;
                self.load(ty, address, access)?
            }
            (Op::Store, &[address, value, ref operands @ ..]) => {
                let value = self.value(value)?;
                let (access, _) = Access::read(operands)?;
                self.store(&value, address, access)?
            }
            (Op::CopyMemory, &[target, source, ref operands @ ..]) => {
                let (to, from) = Access::read_pair(operands)?;
                let value = self.load(self.pointee(self.value(source)?.ty), source, from)?;
                self.store(&value, target, to)?
            }
            (Op::CopyMemorySized, &[target, source, length, ref operands @ ..]) => {
                self.copy_bytes(target, source, length, operands)?
            }
            (op, &[base, ref words @ ..]) if op.name().ends_with("AccessChain") => {
                let indices = self.values_of(words)?;
                let (keyword, list) = self.access_chain(op, &self.value(base)?, &indices, words);
                self.emit(ty, format_args!("{keyword} {list}"))
            }
            (op @ (Op::PtrEqual | Op::PtrNotEqual), &[left, right]) => {
                return self.binary(op, ty, None, &self.value(left)?, &self.value(right)?);
            }
            (Op::PtrDiff, &[left, right]) => {
                self.pointer_difference(&self.value(left)?, &self.value(right)?, ty)
            }
            (Op::LifetimeStart, &[pointer, size]) => {
                self.lifetime("lifetime.start.p0", pointer, size)?
            }
            (Op::LifetimeStop, &[pointer, size]) => {
                self.lifetime("lifetime.end.p0", pointer, size)?
            }
            _ => return Ok(None),
        }))
    }

    /// An `alloca` at the start of the function, and here a store of any initial value.
    fn local_variable(&self, id: Id, ty: Ty, initializer: Option<u32>) -> Result<Val> {
        let align = self
            .alignment(id)
            .map_or(String::new(), |bytes| format!(", align {bytes}"));
        let decorations = self
            .decorations(id, &[])
            .map_or(String::new(), |list| format!(", !spirv.Decorations {list}"));
        let held = self.types.text(self.pointee(ty));
        let variable =
            self.in_prologue(|| self.emit(ty, format_args!("alloca {held}{align}{decorations}")));
        if let Some(initializer) = initializer {
            let value = self.value(initializer)?;
            self.emit(VOID, format_args!("store {value}, {variable}{align}"));
        }
        Ok(variable)
    }

    fn load(&self, ty: Ty, address: u32, access: Access) -> Result<Val> {
        let volatile = self.volatile(address, access);
        let type_text = self.types.text(ty);
        let address = self.value(address)?;
        let align = access.aligned(",");
        let value = self.emit(
            ty,
            format_args!("load{volatile} {type_text}, {address}{align}"),
        );
        self.mark_nontemporal(access);
        Ok(value)
    }

    fn store(&self, value: &Val, address: u32, access: Access) -> Result<Val> {
        let volatile = self.volatile(address, access);
        let address = self.value(address)?;
        let align = access.aligned(",");
        let nothing = self.emit(
            VOID,
            format_args!("store{volatile} {value}, {address}{align}"),
        );
        self.mark_nontemporal(access);
        Ok(nothing)
    }

    fn mark_nontemporal(&self, access: Access) {
        if access.is_nontemporal {
            self.attach("nontemporal", &self.tuple(["i32 1"]));
        }
    }

    fn copy_bytes(&self, target: u32, source: u32, length: u32, operands: &[u32]) -> Result<Val> {
        let (to, from) = Access::read_pair(operands)?;
        let target = self.value(target)?;
        let source = self.value(source)?;
        let length = self.value(length)?;
        let space = |pointer: &Val| self.address_space(pointer.ty).unwrap_or(PRIVATE);
        let name = format!(
            "memcpy.p{}.p{}.{}",
            space(&target),
            space(&source),
            length.type_text
        );
        let with_alignment = |pointer: Val, access: Access| Val {
            text: format!("{} {}", access.aligned(""), pointer.text)
                .trim()
                .into(),
            ..pointer
        };
        let is_volatile = self.number(BOOL, (to.is_volatile || from.is_volatile).into());
        let arguments = [
            with_alignment(target, to),
            with_alignment(source, from),
            length,
            is_volatile,
        ];
        Ok(self.intrinsic(&name, VOID, &arguments))
    }

    /// How many pointees lie between two pointers.
    fn pointer_difference(&self, left: &Val, right: &Val, ty: Ty) -> Val {
        let left_address = self.cast("ptrtoint", left, self.size);
        let right_address = self.cast("ptrtoint", right, self.size);
        let bytes = self.apply("sub", &left_address, &right_address);
        let count = self.apply("sdiv", &bytes, &self.size_of(left, self.size));
        let keyword = self.cast_keyword(Op::SConvert, self.size, ty);
        self.cast(keyword.unwrap_or_default(), &count, ty)
    }

    /// LLVM has lifetimes only for whole variables, and -1 for their size.
    fn lifetime(&self, intrinsic: &str, pointer: u32, size: u32) -> Result<Val> {
        let origin = self.origin(pointer, is_pointer_cast);
        let Some(variable) = origin.filter(|&id| self.module.op_of(id) == Op::Variable) else {
            return Ok(self.val(VOID, ""));
        };
        let size = self.number(I64, if size == 0 { u64::MAX } else { size.into() });
        Ok(self.intrinsic(intrinsic, VOID, &[size, self.value(variable.get())?]))
    }

    /// What a pointer was made from, through instructions whose opcode `is_followed`.
    fn origin(&self, pointer: u32, is_followed: fn(Op) -> bool) -> Option<Id> {
        const MAX_STEPS: usize = 16;
        let step = |&id: &Id| {
            let inst = self
                .module
                .def_inst(id)
                .filter(|inst| is_followed(inst.op()))?;
            Id::new(*inst.arguments().first()?)
        };
        std::iter::successors(Id::new(pointer), step)
            .take(MAX_STEPS)
            .last()
    }

    /// The keyword of an access that is volatile, by its operands or by its variable's decoration.
    fn volatile(&self, address: u32, access: Access) -> &'static str {
        let is_declared = self.survey.has_volatile
            && self
                .origin(address, derives_pointer)
                .is_some_and(|variable| self.module.has_decoration(variable, Decoration::Volatile));
        if access.is_volatile || is_declared {
            " volatile"
        } else {
            ""
        }
    }
}

fn is_pointer_cast(op: Op) -> bool {
    matches!(op, Op::Bitcast | Op::CopyObject)
}

/// Whether an instruction's pointer leads into the same variable as its first operand.
pub fn derives_pointer(op: Op) -> bool {
    is_pointer_cast(op) || op.name().ends_with("AccessChain")
}
