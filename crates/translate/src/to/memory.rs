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
        let has = |bit| MemoryAccess(mask).contains(bit);
        let (align, rest) = rest.split_at(usize::from(has(MemoryAccess::Aligned)).min(rest.len()));
        let align = align.first().copied().filter(|it| it.is_power_of_two());
        let access = Self {
            is_volatile: has(MemoryAccess::Volatile),
            is_nontemporal: has(MemoryAccess::Nontemporal),
            align,
        };
        if mask < 8 {
            Ok((access, rest))
        } else {
            Err(refusal(format!(
                "the memory operands {}",
                MemoryAccess(mask)
            )))
        }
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
        let source = self.types.target(base.ty).map_or(I8, |target| target.1);
        let has_element = op.name().contains("Ptr");
        let mut list = vec![self.types.text(source).to_string(), base.to_string()];
        let mut ty = source;
        list.extend((!has_element).then(|| "i32 0".into()));
        for (at, (index, &word)) in indices.iter().zip(words).enumerate() {
            let bits = self.bits(word).unwrap_or(0);
            let is_step = at > 0 || !has_element;
            // A member's index is always an `i32`.
            let is_member = is_step && matches!(self.types.shape(ty), Type::Struct(..));
            list.push(if is_member {
                format!("i32 {bits}")
            } else {
                index.to_string()
            });
            ty = if is_step {
                self.types.part(ty, bits).unwrap_or(I8)
            } else {
                ty
            };
        }
        (
            if op.name().contains("InBounds") {
                "getelementptr inbounds"
            } else {
                "getelementptr"
            },
            joined(list),
        )
    }

    fn load(&self, ty: Ty, address: u32, access: Access) -> Result<Val> {
        let keyword = self.volatile(address, access);
        let type_text = self.types.text(ty);
        let value = self.emit(
            ty,
            format_args!(
                "load{keyword} {type_text}, {}{}",
                self.value(address)?,
                access.aligned(",")
            ),
        );
        access
            .is_nontemporal
            .then(|| self.attach("nontemporal", &self.tuple(["i32 1"])));
        Ok(value)
    }

    fn store(&self, value: &Val, address: u32, access: Access) -> Result<Val> {
        let keyword = self.volatile(address, access);
        let address = self.value(address)?;
        let nothing = self.emit(
            VOID,
            format_args!("store{keyword} {value}, {address}{}", access.aligned(",")),
        );
        access
            .is_nontemporal
            .then(|| self.attach("nontemporal", &self.tuple(["i32 1"])));
        Ok(nothing)
    }

    /// What a pointer was cast from, or with `is_offset` also indexed from.
    fn origin(&self, pointer: u32, is_offset: bool) -> Option<Id> {
        let step = |id: &Id| {
            let inst = self.module.def_inst(*id)?;
            let follows = matches!(inst.op(), Op::Bitcast | Op::CopyObject)
                || is_offset && inst.op().name().ends_with("AccessChain");
            Id::new(*inst.arguments().first().filter(|_| follows)?)
        };
        std::iter::successors(Id::new(pointer), step)
            .take(16)
            .last()
    }

    fn volatile(&self, address: u32, access: Access) -> &'static str {
        let is_declared = self.survey.has_volatile
            && self
                .origin(address, true)
                .is_some_and(|it| self.module.has_decoration(it, Decoration::Volatile));
        if access.is_volatile || is_declared {
            " volatile"
        } else {
            ""
        }
    }

    pub fn memory(&self, inst: Inst<'_>, ty: Ty) -> Result<Option<Val>> {
        let pointee = |ty| self.types.target(ty).map_or(I8, |target| target.1);
        Ok(Some(match (inst.op(), inst.arguments()) {
            (Op::Variable, [_, first @ ..]) => {
                let id = inst.result().ok_or_else(|| refusal(inst.op()))?;
                let align = self.alignment(id).map(|bytes| format!(", align {bytes}"));
                let list = self
                    .decorations(id, &[])
                    .map(|list| format!(", !spirv.Decorations {list}"));
                let held = self.types.text(pointee(ty));
                let rest = String::from_iter([align, list].into_iter().flatten());
                let variable =
                    self.in_prologue(|| self.emit(ty, format_args!("alloca {held}{rest}")));
                for &first in first {
                    let align = self
                        .alignment(id)
                        .map_or(String::new(), |bytes| format!(", align {bytes}"));
                    self.emit(
                        VOID,
                        format_args!("store {}, {variable}{align}", self.value(first)?),
                    );
                }
                variable
            }
            (Op::Load, &[address, ref rest @ ..]) => {
                self.load(ty, address, Access::read(rest)?.0)?
            }
            (Op::Store, &[address, value, ref rest @ ..]) => {
                self.store(&self.value(value)?, address, Access::read(rest)?.0)?
            }
            (op @ (Op::CopyMemory | Op::CopyMemorySized), &[target, source, ref rest @ ..]) => {
                let (length, rest) =
                    rest.split_at(usize::from(op == Op::CopyMemorySized).min(rest.len()));
                let (to, rest) = Access::read(rest)?;
                let from = if rest.is_empty() {
                    to
                } else {
                    Access::read(rest)?.0
                };
                let [length] = *length else {
                    return self
                        .store(
                            &self.load(pointee(self.value(source)?.ty), source, from)?,
                            target,
                            to,
                        )
                        .map(Some);
                };
                let target = self.value(target)?;
                let source = self.value(source)?;
                let length = self.value(length)?;
                let spaces = [&target, &source]
                    .map(|it| self.types.target(it.ty).map_or(PRIVATE, |target| target.0));
                let name = format!("memcpy.p{}.p{}.{}", spaces[0], spaces[1], length.type_text);
                let aligned = |it: Val, access: Access| Val {
                    text: format!("{} {}", access.aligned(""), it.text).trim().into(),
                    ..it
                };
                let is_volatile = self.number(BOOL, (to.is_volatile || from.is_volatile).into());
                self.intrinsic(
                    &name,
                    VOID,
                    &[
                        aligned(target, to),
                        aligned(source, from),
                        length,
                        is_volatile,
                    ],
                )
            }
            (op, &[base, ref words @ ..]) if op.name().ends_with("AccessChain") => {
                let indices = words
                    .iter()
                    .map(|&word| self.value(word))
                    .collect::<Result<Vec<_>>>()?;
                let (keyword, list) = self.access_chain(op, &self.value(base)?, &indices, words);
                self.emit(ty, format_args!("{keyword} {list}"))
            }
            (op @ (Op::PtrEqual | Op::PtrNotEqual), &[left, right]) => {
                return self.binary(op, ty, None, &self.value(left)?, &self.value(right)?);
            }
            (Op::PtrDiff, &[left, right]) => {
                let left = self.value(left)?;
                let right = self.value(right)?;
                let bytes = self.apply(
                    "sub",
                    &self.cast("ptrtoint", &left, self.size),
                    &self.cast("ptrtoint", &right, self.size),
                );
                let count = self.apply("sdiv", &bytes, &self.size_of(&left, self.size));
                self.cast(
                    self.cast_keyword(Op::SConvert, self.size, ty)
                        .unwrap_or_default(),
                    &count,
                    ty,
                )
            }
            // LLVM has lifetimes only for whole variables, and -1 for their size.
            (op @ (Op::LifetimeStart | Op::LifetimeStop), &[pointer, size]) => {
                match self
                    .origin(pointer, false)
                    .filter(|&id| self.module.op_of(id) == Op::Variable)
                {
                    Some(variable) => {
                        let size = self.number(I64, if size == 0 { u64::MAX } else { size.into() });
                        let name = if op == Op::LifetimeStart {
                            "lifetime.start.p0"
                        } else {
                            "lifetime.end.p0"
                        };
                        self.intrinsic(name, VOID, &[size, self.value(variable.get())?])
                    }
                    None => self.val(VOID, ""),
                }
            }
            _ => return Ok(None),
        }))
    }
}
