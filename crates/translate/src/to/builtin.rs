//! Instructions that become calls: of OpenCL C's built-in function where one fits, and otherwise of `__spirv_` and the
//! instruction's name.

use spirula_ir::ExtInst;
use spirula_spec::{
    BuiltIn, Class as OpClass, ExtSet, FPRoundingMode, OpenClOp as Cl, ShaderDebugInfoOp as Debug,
};

use super::names::identifier;
use super::prelude::*;
use crate::builtin::{
    self as table, C, Class, FENCES, FUNCTIONS, GROUPS, Gives, Item, ORDERS, ROUNDINGS, Row, SCANS,
    SCOPES, Source, WORK_ITEMS, mangle,
};

/// An argument, and its type in C.
pub type Argument = (Val, C);

/// How an argument comes from an operand, once the whole row is known to fit.
enum Planned {
    Operand(Source, u32),
    /// A number, with the name of its enumeration.
    Number(u64, Option<&'static str>),
}

impl Translator<'_> {
    /// Calls a symbol, and declares it unless the module does.
    fn call_symbol(
        &self,
        symbol: &str,
        convention: &str,
        ty: Ty,
        arguments: &[Val],
        flags: &str,
    ) -> Val {
        let name = identifier(symbol.into());
        let result = self.types.text(ty);
        let fixed = if symbol == "printf" {
            &arguments[..1]
        } else {
            arguments
        };
        let parameters = || {
            joined(
                fixed
                    .iter()
                    .map(|it| &*it.type_text)
                    .chain((symbol == "printf").then_some("...")),
            )
        };
        if !self.global_names.borrow().taken.contains(symbol)
            && !self.declarations.borrow().contains_key(symbol)
        {
            let own = table::demangle(symbol).0;
            let is_extended = table::extended(own, Class::Signed).is_some();
            let computes =
                is_extended || own.starts_with("convert_") || WORK_ITEMS.get(own).is_some();
            let is_pure = computes && arguments.iter().all(|it| self.types.bits(it.ty) != 0);
            let attributes = if convention.is_empty() {
                ""
            } else if is_pure {
                " nounwind readnone willreturn"
            } else {
                " convergent nounwind"
            };
            let line = format!(
                "declare {convention}{result} @{name}({}){attributes}",
                parameters()
            );
            self.declarations.borrow_mut().insert(symbol.into(), line);
        }
        let signature = if symbol == "printf" {
            format!(" ({})", parameters())
        } else {
            String::new()
        };
        self.emit(
            ty,
            format_args!(
                "call{flags} {convention}{result}{signature} @{name}({})",
                joined(arguments)
            ),
        )
    }

    pub fn intrinsic(&self, name: &str, ty: Ty, arguments: &[Val]) -> Val {
        self.call_symbol(&format!("llvm.{name}"), "", ty, arguments, "")
    }

    /// Calls a built-in function. `flags` are those of fast math.
    pub fn call(&self, name: &str, ty: Ty, arguments: &[Argument], flags: &str) -> Result<Val> {
        let (values, parameters): (Vec<_>, Vec<_>) = arguments.iter().cloned().unzip();
        let is_plain = name == "printf" || name.starts_with("__") && !name.starts_with("__spirv_");
        let symbol = if is_plain {
            name.into()
        } else {
            mangle(name, &parameters)
        };
        if self.defined.borrow().contains(&symbol) {
            return Err(refusal(format!(
                "a use of the built-in function `{name}` in a module that defines `{symbol}`"
            )));
        }
        Ok(self.call_symbol(
            &symbol,
            "spir_func ",
            ty,
            &values,
            if self.types.is_float(ty) { flags } else { "" },
        ))
    }

    pub fn argument(&self, value: Val, class: Class) -> Argument {
        let c = C::of(&self.types, value.ty, class);
        (value, c)
    }

    /// A pointer whose pointee has qualifiers in C.
    fn qualified(
        &self,
        pointer: Val,
        qualifiers: &'static str,
        wrap: impl FnOnce(Ty) -> C,
    ) -> Argument {
        let (space, pointee) = self.types.target(pointer.ty).unwrap_or((PRIVATE, I8));
        (pointer, wrap(pointee).pointer(space, qualifiers))
    }

    /// The built-in that the variable in `word` is.
    pub fn built_in(&self, word: u32) -> Option<BuiltIn> {
        let id = Id::new(word).filter(|&id| self.module.op_of(id) == Op::Variable)?;
        self.module
            .decoration_value(id, Decoration::BuiltIn)
            .map(BuiltIn)
    }

    /// A built-in variable's value, or with `at` one component.
    pub fn read_built_in(&self, built_in: BuiltIn, ty: Ty, at: Option<u32>) -> Result<Val> {
        let Some((name, (_, item))) = WORK_ITEMS.find(|row| row.0 == built_in) else {
            return Err(refusal(format!("the built-in {built_in}")));
        };
        let call = |given, arguments: &[Argument]| self.call(name, given, arguments, "");
        let dimension = |at: u32| {
            let size = call(
                self.size,
                &[self.argument(self.number(I32, at.into()), Class::Unsigned)],
            )?;
            Ok(self.resize(&size, self.types.scalar(ty)))
        };
        Ok(match (item, at) {
            (Item::PerDimension(_), Some(at)) => dimension(at)?,
            (Item::PerDimension(_), None) => self.construct(
                ty,
                &(0..self.types.count(ty))
                    .map(dimension)
                    .collect::<Result<Vec<_>>>()?,
            ),
            (Item::Mask, Some(at)) => self.extract(&call(self.types.vector(I32, 4), &[])?, at),
            (Item::Mask, None) => call(self.types.vector(I32, 4), &[])?,
            _ => self.resize(
                &call(if item == Item::Size { self.size } else { I32 }, &[])?,
                ty,
            ),
        })
    }

    /// The built-in variable that an instruction loads.
    fn loaded_built_in(&self, inst: Inst<'_>) -> Option<BuiltIn> {
        self.built_in(*inst.arguments().first().filter(|_| inst.op() == Op::Load)?)
    }

    /// Whether an instruction loads a built-in vector only for others to take components from.
    pub fn is_read_in_parts(&self, inst: Inst<'_>) -> bool {
        let is_part = |used: spirula_ir::Use| {
            matches!(self.module.op(used.inst), Op::CompositeExtract | Op::Name)
        };
        self.loaded_built_in(inst)
            .and(inst.result())
            .is_some_and(|id| self.module.uses(id).all(is_part))
    }

    /// The value of an instruction that reads a built-in variable, or a component of one.
    pub fn built_in_read(&self, inst: Inst<'_>, ty: Ty) -> Result<Option<Val>> {
        let read = match (inst.op(), inst.arguments()) {
            (Op::CompositeExtract, &[whole, at]) => {
                let whole = Id::new(whole).filter(|&id| !self.values.borrow().contains(id));
                whole
                    .and_then(|id| self.loaded_built_in(self.module.def_inst(id)?))
                    .map(|it| (it, Some(at)))
            }
            _ => self.loaded_built_in(inst).map(|it| (it, None)),
        };
        read.map(|(built_in, at)| self.read_built_in(built_in, ty, at))
            .transpose()
    }

    /// `_sat` and the rounding mode, as far as a result has them.
    fn modifiers(&self, result: Option<Id>) -> (&'static str, &'static str) {
        let is_saturated = result.is_some_and(|id| {
            self.module
                .has_decoration(id, Decoration::SaturatedConversion)
        });
        let rounding =
            result.and_then(|id| self.module.decoration_value(id, Decoration::FPRoundingMode));
        (
            if is_saturated { "_sat" } else { "" },
            rounding
                .and_then(|it| ROUNDINGS.name(FPRoundingMode(it)))
                .unwrap_or(""),
        )
    }

    /// A conversion that saturates or has a rounding mode.
    pub fn conversion(
        &self,
        op: Op,
        ty: Ty,
        result: Option<Id>,
        value: &Val,
    ) -> Result<Option<Val>> {
        let (from, to) = match op {
            Op::ConvertFToU | Op::SatConvertSToU => (Class::Signed, Class::Unsigned),
            Op::ConvertUToF | Op::SatConvertUToS => (Class::Unsigned, Class::Signed),
            Op::UConvert => (Class::Unsigned, Class::Unsigned),
            Op::ConvertFToS | Op::ConvertSToF | Op::SConvert | Op::FConvert => {
                (Class::Signed, Class::Signed)
            }
            _ => return Ok(None),
        };
        let (saturation, rounding) = self.modifiers(result);
        let saturation = if op.name().contains("Sat") {
            "_sat"
        } else {
            saturation
        };
        if (saturation, rounding) == ("", "") {
            return Ok(None);
        }
        let name = format!(
            "convert_{}{saturation}{rounding}",
            C::of(&self.types, ty, to).name()
        );
        self.call(&name, ty, &[self.argument(value.clone(), from)], "")
            .map(Some)
    }

    pub fn extended(&self, id: InstId, ext: ExtInst<'_>) -> Result<Option<Val>> {
        if ext.set.is_debug_info()
            && matches!(Debug(ext.opcode), Debug::DebugDeclare | Debug::DebugValue)
        {
            self.describe_variable(id, ext);
        }
        // What a non-semantic set says may go unheard, but its `printf` is there to be seen.
        if ext.set.is_debug_info() || ext.set.is_non_semantic() && ext.name() != "DebugPrintf" {
            return Ok(None);
        }
        let inst = self.module.inst(id);
        let op = Cl(ext.opcode);
        let refused = || refusal(format!("`{}` of {}", ext.name(), ext.set.name()));
        let ty = self.ty(inst.result_type())?;
        let kinds = &self.module.kinds(id)[5..];
        let (ids, literals) = ext
            .operands
            .split_at(kinds.iter().take_while(|kind| kind.is_id_use()).count());
        let values = ids
            .iter()
            .map(|&word| self.value(word))
            .collect::<Result<Vec<_>>>()?;
        let first = values
            .first()
            .filter(|_| ext.set == ExtSet::OpenCl)
            .ok_or_else(refused)?;
        let count = self.types.count(if ty == VOID { first.ty } else { ty });
        let rounding = literals
            .first()
            .filter(|_| ty == VOID)
            .map(|&mode| FPRoundingMode(mode));
        let (name, class) = table::spelling(op, count, rounding).ok_or_else(refused)?;
        let is_read = name.starts_with("vload") || op == Cl::prefetch;
        let argument = |(at, value): (usize, &Val)| {
            let is_offset =
                is_read && self.types.bits(value.ty) != 0 || name.starts_with("vstore") && at == 1;
            let is_mask = op == Cl::nan
                || at + 1 == values.len() && (name.starts_with("shuffle") || name == "upsample");
            match self.types.target(value.ty) {
                Some(_) if is_read => {
                    self.qualified(value.clone(), "K", |ty| C::of(&self.types, ty, class))
                }
                _ if is_offset => self.argument(self.resize(value, self.size), Class::Unsigned),
                _ => self.argument(value.clone(), if is_mask { Class::Unsigned } else { class }),
            }
        };
        let arguments = Vec::from_iter(values.iter().enumerate().map(argument));
        self.call(&name, ty, &arguments, &self.fast_math(inst.result()))
            .map(Some)
    }

    /// An instruction that LLVM lacks.
    pub fn built_in_call(&self, id: InstId) -> Result<Val> {
        let inst = self.module.inst(id);
        let op = if inst.op() == Op::AtomicCompareExchangeWeak {
            Op::AtomicCompareExchange
        } else {
            inst.op()
        };
        for (name, row) in FUNCTIONS.iter().filter(|row| row.1.ops.contains(&op)) {
            if let Some((name, plan)) = self.fit(name, &row, inst.arguments()) {
                let class = Class::signed_if(row.ops[0] == op);
                return self.listed(&name, &row, class, self.ty(inst.result_type())?, plan);
            }
        }
        self.image_call(inst)?
            .map_or_else(|| self.spelled_out(id), Ok)
    }

    /// The function's name and its arguments in their order, if `row` can say what the operands do.
    fn fit(&self, name: &str, row: &Row, words: &[u32]) -> Option<(String, Vec<Planned>)> {
        let mut name = name.to_owned();
        let mut plan = Vec::new();
        let type_of = |word| self.ty(self.module.type_of(Id::new(word)?)).ok();
        let index = |table: &[u64], bits| {
            table
                .iter()
                .rposition(|&entry| entry == bits)
                .map(|at| at as u64)
        };
        let order = |word| {
            index(&ORDERS, self.bits(word)? & 0x1f)
                .map(|order| Planned::Number(order, Some("memory_order")))
        };
        let flags = |word| {
            let memory = self.bits(word)?;
            Some(Planned::Number(
                FENCES
                    .iter()
                    .zip(0..)
                    .map(|(it, bit)| u64::from(memory & it != 0) << bit)
                    .sum(),
                None,
            ))
        };
        for (&source, &word) in row
            .sources()
            .iter()
            .zip(words)
            .take_while(|_| words.len() == row.sources().len())
        {
            let operand = Planned::Operand(source, word);
            let is = |holds: bool| holds.then_some(());
            match source {
                Source::Arg(at)
                | Source::Unsigned(at)
                | Source::Truth(at)
                | Source::Signs(at)
                | Source::ReadOnly(at)
                | Source::Bytes(at)
                | Source::Ids(at)
                | Source::Invoke(at) => plan.push((at, operand)),
                Source::Volatile => {
                    let (space, pointee) = self.types.target(type_of(word)?)?;
                    is(matches!(space, GLOBAL | LOCAL) && matches!(pointee, I32 | I64 | F32))?;
                    name = if pointee == I64 {
                        name.replace("atomic_", "atom_")
                    } else {
                        name
                    };
                    plan.push((0, operand));
                }
                Source::Atomic | Source::Flag => plan.push((0, operand)),
                Source::Expected => plan.push((1, operand)),
                Source::Pipe(at, access) => {
                    is(
                        matches!(self.types.get(type_of(word)?), Type::Handle(_, _, it) if *it == [access.into()]),
                    )?;
                    plan.push((at, operand));
                }
                Source::Scope(at, _) => plan.push((
                    at,
                    Planned::Number(index(&SCOPES, self.bits(word)?)?, Some("memory_scope")),
                )),
                Source::Order(at) => plan.push((at, order(word)?)),
                Source::Fence(bits) => {
                    // A barrier orders at least as much as any semantics ask.
                    is(row.ops[0] == Op::ControlBarrier || self.bits(word)? & 0x1f == bits.into())?;
                    plan.push((0, flags(word)?));
                }
                Source::OrderedFence => plan.extend([(0, flags(word)?), (1, order(word)?)]),
                Source::Group => name = name.replace('*', GROUPS.name(self.bits(word)? as u32)?),
                Source::Scan => name = name.replace('#', SCANS.name(word)?),
                // Relaxed semantics order nothing, whatever memory they name.
                Source::Const(0) if row.ops[0].class() == Some(OpClass::Atomic) => {
                    is(self.bits(word)? & 0x1f == 0)?
                }
                Source::Const(bits) => is(self.bits(word)? == bits.into())?,
                Source::Literal(literal) => is(word == literal.into())?,
                Source::Contiguous => is(self.bits(word)? == 1)?,
                Source::NoEvents => is(self.module.op_of(Id::new(word)?) == Op::ConstantNull)?,
                Source::BlockWord(..) => {}
            }
        }
        plan.sort_by_key(|step| step.0);
        (words.len() == row.sources().len())
            .then(|| (name, plan.into_iter().map(|step| step.1).collect()))
    }

    fn listed(
        &self,
        name: &str,
        row: &Row,
        class: Class,
        ty: Ty,
        plan: Vec<Planned>,
    ) -> Result<Val> {
        let mut arguments = Vec::new();
        let mut expected = None;
        let c_of = |ty| C::of(&self.types, ty, class);
        for step in plan {
            let (source, value) = match step {
                Planned::Operand(source, word) => (source, self.value(word)?),
                Planned::Number(number, name) => {
                    let c = name.map_or(C::Scalar((Class::Unsigned, 32)), |name| {
                        C::Named(name.into())
                    });
                    arguments.push((self.number(I32, number), c));
                    continue;
                }
            };
            let argument = match source {
                Source::Unsigned(_) => self.argument(value, Class::Unsigned),
                Source::Truth(_) => self.argument(self.resize(&value, I32), Class::Signed),
                Source::Signs(_) => self.argument(
                    self.cast("sext", &value, self.types.like(value.ty, I32)),
                    Class::Signed,
                ),
                Source::ReadOnly(_) => self.qualified(value, "K", c_of),
                Source::Bytes(_) => self.qualified(value, "", |_| c_of(VOID)),
                Source::Volatile => self.qualified(value, "V", c_of),
                Source::Atomic | Source::Flag => {
                    self.qualified(value, "V", |ty| C::Atomic(c_of(ty).into()))
                }
                Source::Invoke(_) => {
                    let ty = self.types.pointer(GENERIC, I8);
                    self.argument(
                        self.val(
                            ty,
                            format!("addrspacecast ({value} to {})", self.types.text(ty)),
                        ),
                        class,
                    )
                }
                Source::Expected => {
                    let held = self.temporary(value.ty);
                    self.emit(VOID, format_args!("store {value}, {held}"));
                    let is_generic = arguments
                        .first()
                        .and_then(|it: &Argument| self.types.target(it.0.ty))
                        .is_some_and(|it| it.0 == GENERIC);
                    let pointer = self.cast(
                        "addrspacecast",
                        &held,
                        self.types
                            .pointer(if is_generic { GENERIC } else { PRIVATE }, value.ty),
                    );
                    expected = Some(held);
                    self.argument(pointer, class)
                }
                Source::Ids(_) => {
                    let id = if name.starts_with("sub") {
                        I32
                    } else {
                        self.size
                    };
                    arguments.extend(
                        self.components(&value)
                            .iter()
                            .map(|it| self.argument(self.resize(it, id), Class::Unsigned)),
                    );
                    continue;
                }
                _ => self.argument(value, class),
            };
            arguments.push(argument);
        }
        let call = |ty| self.call(name, ty, &arguments, "");
        Ok(match (row.gives, expected) {
            (_, Some(held)) => {
                (
                    call(BOOL)?,
                    self.emit(ty, format_args!("load {}, {held}", self.types.text(ty))),
                )
                    .1
            }
            (Gives::Itself, _) => call(ty)?,
            (Gives::Relation, _) if ty != BOOL => self.with(
                "icmp ne",
                &call(
                    arguments
                        .first()
                        .map_or(I32, |it| self.types.as_int(it.0.ty)),
                )?,
                0,
            ),
            (Gives::Int | Gives::Relation, _) => self.with("icmp ne", &call(I32)?, 0),
            (Gives::FenceFlags, _) => self.with("shl", &call(ty)?, 8),
            (Gives::Offset(offset), _) => self.with("sub", &call(ty)?, offset.into()),
        })
    }

    /// An instruction as a call of `__spirv_` and its name, in which each literal is an `int`.
    pub fn spelled_out(&self, id: InstId) -> Result<Val> {
        let inst = self.module.inst(id);
        let op = inst.op();
        let ty = self.ty(inst.result_type())?;
        let words = inst.arguments();
        let kinds = &self.module.kinds(id)[inst.words().len() - words.len()..];
        let is_plain =
            |kind: &spirula_spec::OperandKind| *kind != spirula_spec::OperandKind::LiteralString;
        if op.class() == Some(OpClass::Memory) || op.is_ext_inst() || !kinds.iter().all(is_plain) {
            return Err(refusal(op));
        }
        let operand = |(&word, kind): (&u32, &spirula_spec::OperandKind)| {
            Ok(self.argument(
                if kind.is_id_use() {
                    self.value(word)?
                } else {
                    self.number(I32, word.into())
                },
                Class::Signed,
            ))
        };
        let mut arguments = words
            .iter()
            .zip(kinds)
            .map(operand)
            .collect::<Result<Vec<_>>>()?;
        let mut name = op.name().replacen("Op", "__spirv_", 1);
        if let Op::BuildNDRange = op
            && let [first, ..] = &arguments[..]
        {
            return self.range(ty, self.types.get(first.0.ty), &mut arguments);
        }
        if op.class() == Some(OpClass::Image) && self.types.bits(ty) != 0 {
            name += &format!("_R{}", C::of(&self.types, ty, Class::Signed).name());
        }
        self.call(&name, ty, &arguments, "")
    }

    /// `ndrange_1D` and its kin, which take the offset first and arrays by their address, and return through a pointer.
    fn range(&self, ty: Ty, size: Type, sizes: &mut [Argument]) -> Result<Val> {
        let dimensions = if let Type::Array(_, count) = size {
            count
        } else {
            1
        };
        sizes.rotate_right(1);
        for argument in sizes.iter_mut() {
            *argument = self.argument(argument.0.clone(), Class::Unsigned);
            if let Type::Array(part, _) = size {
                let held = self.temporary(argument.0.ty);
                self.emit(VOID, format_args!("store {}, {held}", argument.0));
                *argument =
                    self.qualified(held, "K", |_| C::of(&self.types, part, Class::Unsigned));
            }
        }
        let held = self.temporary(ty);
        let text = self.types.text(ty);
        let (mut values, parameters): (Vec<_>, Vec<_>) = sizes.iter().cloned().unzip();
        values.insert(
            0,
            Val {
                type_text: format!("ptr sret({text})").into(),
                ..held.clone()
            },
        );
        self.call_symbol(
            &mangle(&format!("ndrange_{dimensions}D"), &parameters),
            "spir_func ",
            VOID,
            &values,
            "",
        );
        Ok(self.emit(ty, format_args!("load {text}, {held}")))
    }
}
