//! Calls of the OpenCL C functions that the table of built-ins lists.
//!
//! A row says where each operand goes among a function's arguments. An instruction may have several
//! rows, and one fits only if the function can say all that the operands do: `atomic_add` has no
//! place for a memory order, so it fits only a relaxed operation. A row is therefore tried first,
//! which gives a [`Plan`], and nothing is written until one fits.

use spirula_spec::Class as OpClass;

use super::builtin::Argument;
use super::prelude::*;
use crate::builtin::{
    CType, Class, FENCES, FUNCTIONS, GROUPS, ORDERS, Returns, Row, SCANS, SCOPES, Source,
};

/// The bits of memory semantics that give the order.
const ORDER_BITS: u64 = 0x1f;

/// How to call a function that fits.
struct Plan {
    name: String,
    /// Each with its place among the arguments.
    arguments: Vec<(u8, Planned)>,
}

enum Planned {
    /// The operand in this word.
    Operand(Source, u32),
    /// A number, with the name of its enumeration.
    Number(u64, Option<&'static str>),
}

impl Translator<'_> {
    /// The value of an instruction, if a function of the table says the same.
    pub fn table_call(&self, inst: Inst<'_>) -> Result<Option<Val>> {
        let op = match inst.op() {
            Op::AtomicCompareExchangeWeak => Op::AtomicCompareExchange,
            op => op,
        };
        for (name, row) in FUNCTIONS.iter().filter(|(_, row)| row.ops.contains(&op)) {
            if let Some(plan) = self.plan(name, &row, inst.arguments()) {
                // A row's first opcode is the one for signed numbers.
                let class = Class::signed_if(row.ops[0] == op);
                return self
                    .call_planned(plan, &row, class, self.ty(inst.result_type())?)
                    .map(Some);
            }
        }
        Ok(None)
    }

    fn plan(&self, name: &str, row: &Row, words: &[u32]) -> Option<Plan> {
        if words.len() != row.sources().len() {
            return None;
        }
        let mut plan = Plan {
            name: name.to_owned(),
            arguments: Vec::new(),
        };
        for (&source, &word) in row.sources().iter().zip(words) {
            self.plan_operand(&mut plan, row, source, word)?;
        }
        plan.arguments.sort_by_key(|&(place, _)| place);
        Some(plan)
    }

    /// Adds the operand in `word` to `plan`; `None` if the function cannot say what it does.
    fn plan_operand(&self, plan: &mut Plan, row: &Row, source: Source, word: u32) -> Option<()> {
        let require = |holds: bool| holds.then_some(());
        let operand = Planned::Operand(source, word);
        let operand_type = || self.ty(self.module.type_of(Id::new(word)?)).ok();
        let Plan { name, arguments } = plan;
        match source {
            Source::Arg(place)
            | Source::Unsigned(place)
            | Source::Truth(place)
            | Source::Signs(place)
            | Source::ReadOnly(place)
            | Source::Bytes(place)
            | Source::Ids(place)
            | Source::Invoke(place) => arguments.push((place, operand)),
            Source::Volatile => {
                let (space, pointee) = self.types.target(operand_type()?)?;
                require(matches!(space, GLOBAL | LOCAL) && matches!(pointee, I32 | I64 | F32))?;
                if pointee == I64 {
                    *name = name.replace("atomic_", "atom_");
                }
                arguments.push((0, operand));
            }
            Source::Atomic | Source::Flag => arguments.push((0, operand)),
            Source::Expected => arguments.push((1, operand)),
            Source::Pipe(place, access) => {
                let pipe = self.types.get(operand_type()?);
                require(
                    matches!(pipe, Type::Handle(_, _, literals) if *literals == [access.into()]),
                )?;
                arguments.push((place, operand));
            }
            Source::Scope(place, _) => {
                arguments.push((
                    place,
                    enumerator(&SCOPES, self.bits(word)?, "memory_scope")?,
                ));
            }
            Source::Order(place) => arguments.push((place, memory_order(self.bits(word)?)?)),
            Source::Fence(order) => {
                let semantics = self.bits(word)?;
                // A barrier orders at least as much as any semantics ask.
                require(
                    row.ops[0] == Op::ControlBarrier || semantics & ORDER_BITS == order.into(),
                )?;
                arguments.push((0, fence_flags(semantics)));
            }
            Source::OrderedFence => {
                let semantics = self.bits(word)?;
                arguments.extend([(0, fence_flags(semantics)), (1, memory_order(semantics)?)]);
            }
            Source::Group => *name = name.replace('*', GROUPS.name(self.bits(word)? as u32)?),
            Source::Scan => *name = name.replace('#', SCANS.name(word)?),
            // Relaxed semantics order nothing, whatever memory they name.
            Source::Const(0) if row.ops[0].class() == Some(OpClass::Atomic) => {
                require(self.bits(word)? & ORDER_BITS == 0)?
            }
            Source::Const(bits) => require(self.bits(word)? == bits.into())?,
            Source::Literal(literal) => require(word == literal.into())?,
            Source::Contiguous => require(self.bits(word)? == 1)?,
            Source::NoEvents => require(self.module.op_of(Id::new(word)?) == Op::ConstantNull)?,
            Source::BlockWord(..) => {}
        }
        Some(())
    }

    /// Writes the call, and turns its result into the instruction's, which has the type `ty`.
    fn call_planned(&self, plan: Plan, row: &Row, class: Class, ty: Ty) -> Result<Val> {
        let mut arguments = Vec::new();
        // A compare-exchange leaves the old value where its expected value was.
        let mut expected = None;
        for (_, planned) in plan.arguments {
            match planned {
                Planned::Number(number, enumeration) => arguments.push(Argument {
                    value: self.number(I32, number),
                    c_type: match enumeration {
                        Some(name) => CType::Named(name.into()),
                        None => CType::of(&self.types, I32, Class::Unsigned),
                    },
                }),
                Planned::Operand(Source::Expected, word) => {
                    let value = self.value(word)?;
                    let held = expected.insert(self.temporary(value.ty));
                    self.emit(VOID, format_args!("store {value}, {held}"));
                    let object_space = arguments
                        .first()
                        .and_then(|object| self.address_space(object.value.ty));
                    let space = if object_space == Some(GENERIC) {
                        GENERIC
                    } else {
                        PRIVATE
                    };
                    let pointer =
                        self.cast("addrspacecast", held, self.types.pointer(space, value.ty));
                    arguments.push(self.argument(pointer, class));
                }
                Planned::Operand(Source::Ids(_), word) => {
                    let id_type = if plan.name.starts_with("sub") {
                        I32
                    } else {
                        self.size
                    };
                    for id in self.components(&self.value(word)?) {
                        arguments.push(self.argument(self.resize(&id, id_type), Class::Unsigned));
                    }
                }
                Planned::Operand(source, word) => {
                    arguments.push(self.converted(source, self.value(word)?, class))
                }
            }
        }
        let call = |ty| self.call(&plan.name, ty, &arguments, "");
        if let Some(held) = expected {
            call(BOOL)?;
            return Ok(self.emit(ty, format_args!("load {}, {held}", self.types.text(ty))));
        }
        Ok(match row.returns {
            Returns::Itself => call(ty)?,
            // A relation of vectors gives integers as wide as their components.
            Returns::Relation if ty != BOOL => {
                let mask = arguments
                    .first()
                    .map_or(I32, |first| self.types.as_int(first.value.ty));
                self.with("icmp ne", &call(mask)?, 0)
            }
            Returns::Int | Returns::Relation => self.with("icmp ne", &call(I32)?, 0),
            Returns::FenceFlags => self.with("shl", &call(ty)?, 8),
            Returns::Offset(offset) => self.with("sub", &call(ty)?, offset.into()),
        })
    }

    /// An operand as the one argument that `source` makes of it.
    fn converted(&self, source: Source, value: Val, class: Class) -> Argument {
        let c_type = |ty| CType::of(&self.types, ty, class);
        match source {
            Source::Unsigned(_) => self.argument(value, Class::Unsigned),
            Source::Truth(_) => self.argument(self.resize(&value, I32), Class::Signed),
            Source::Signs(_) => {
                let mask = self.cast("sext", &value, self.types.like(value.ty, I32));
                self.argument(mask, Class::Signed)
            }
            Source::ReadOnly(_) => self.qualified(value, "K", c_type),
            Source::Bytes(_) => self.qualified(value, "", |_| c_type(VOID)),
            Source::Volatile => self.qualified(value, "V", c_type),
            Source::Atomic | Source::Flag => {
                self.qualified(value, "V", |ty| CType::Atomic(c_type(ty).into()))
            }
            Source::Invoke(_) => {
                let generic = self.types.pointer(GENERIC, I8);
                let cast = format!("addrspacecast ({value} to {})", self.types.text(generic));
                self.argument(self.val(generic, cast), class)
            }
            _ => self.argument(value, class),
        }
    }
}

/// The member of an OpenCL C enumeration that stands for `bits`. `table` has SPIR-V's value for each.
fn enumerator(table: &[u64], bits: u64, enumeration: &'static str) -> Option<Planned> {
    let number = table.iter().rposition(|&entry| entry == bits)?;
    Some(Planned::Number(number as u64, Some(enumeration)))
}

fn memory_order(semantics: u64) -> Option<Planned> {
    enumerator(&ORDERS, semantics & ORDER_BITS, "memory_order")
}

/// The `CLK_*_MEM_FENCE` flags for the memory that `semantics` name.
fn fence_flags(semantics: u64) -> Planned {
    let flags = FENCES
        .iter()
        .zip(0..)
        .map(|(memory, bit)| u64::from(semantics & memory != 0) << bit);
    Planned::Number(flags.sum(), None)
}
