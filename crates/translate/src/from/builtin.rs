//! Calls of OpenCL C's built-in functions, and of the `__spirv_` functions that stand for single instructions.

use spirula_spec::{
    BuiltIn, Category, Class as OpClass, ExtSet, OpenClOp, OperandInfo, Quantifier,
};

use super::memory::ordered_memory;
use super::prelude::*;
use super::values::built_in_named;
use crate::builtin::{
    self as table, C, Class, FENCES, FUNCTIONS, Gives, Item, ORDERS, Row, SCOPES, Source,
    WORK_ITEMS,
};

/// What a function is to those who call it.
pub struct Callee {
    /// Its name, demangled.
    pub name: String,
    pub parameters: Vec<C>,
    kind: Kind,
}

enum Kind {
    Ordinary,
    Intrinsic,
    WorkItem(BuiltIn, Item),
    /// With the scope and the group operation of its name.
    Listed(Row, u32, u32),
    Extended(OpenClOp, Option<u32>),
    Conversion(C),
    Instruction(Op),
    Image,
    Range,
}

impl Callee {
    pub fn new(function: &Function<'_>) -> Self {
        let symbol = unquote(function.name);
        let (name, parameters) = table::demangle(&symbol);
        let mut callee = Self {
            name: name.into(),
            parameters,
            kind: Kind::Ordinary,
        };
        if function.name.starts_with("llvm.") {
            callee.kind = Kind::Intrinsic;
        } else if function.blocks.is_empty()
            && (symbol != name || name.starts_with("__") || name == "printf")
        {
            callee.kind = callee.recognise().unwrap_or(Kind::Ordinary);
        }
        callee
    }

    fn recognise(&self) -> Option<Kind> {
        let name = &*self.name;
        if let Some(name) = name.strip_prefix("__spirv_ocl_") {
            let name = name
                .split_once("_R")
                .map_or(name, |parts| parts.0)
                .trim_end_matches('_');
            return ExtSet::OpenCl
                .instruction_named(name)
                .map(|info| Kind::Extended(OpenClOp(info.opcode), None));
        } else if let Some(built_in) = built_in_named(name) {
            return Some(Kind::WorkItem(
                built_in,
                WORK_ITEMS
                    .find(|row| row.0 == built_in)
                    .map_or(Item::Int, |row| row.1.1),
            ));
        } else if let Some(name) = name.strip_prefix("__spirv_") {
            return Op::from_name(&format!("Op{}", name.split('_').next()?)).map(Kind::Instruction);
        } else if let Some(target) = name.strip_prefix("convert_") {
            return C::named(table::modifiers(target).0).map(Kind::Conversion);
        }
        let item = || {
            WORK_ITEMS
                .get(name)
                .map(|(built_in, item)| Kind::WorkItem(built_in, item))
        };
        let listed =
            || table::function(name).map(|(row, scope, scan)| Kind::Listed(row, scope, scan));
        let extended = || {
            table::extended(name, self.class(0)).map(|(op, literal)| Kind::Extended(op, literal))
        };
        let range =
            matches!(name, "ndrange_1D" | "ndrange_2D" | "ndrange_3D").then_some(Kind::Range);
        item()
            .or_else(listed)
            .or_else(extended)
            .or(range)
            .or(super::image::is_function(name).then_some(Kind::Image))
    }

    fn class(&self, parameter: usize) -> Class {
        self.parameters
            .get(parameter)
            .map_or(Class::Signed, |c| c.scalar().0)
    }

    /// Whether its calls become instructions, so that it needs no declaration.
    pub fn is_built_in(&self) -> bool {
        !matches!(self.kind, Kind::Ordinary)
    }
}

/// One call, with its arguments translated.
pub struct Call<'c> {
    pub name: &'c str,
    pub arguments: Vec<Val>,
    /// The result's type.
    pub ty: Ty,
}

impl<'m> Translator<'m> {
    pub fn built_in_call(
        &self,
        inst: &'m Inst<'m>,
        function: &Function<'_>,
        callee: &Callee,
    ) -> Result<Option<Val>> {
        // A struct comes back through a first argument, which the mangled name does not have.
        let returned = function
            .parameters
            .first()
            .filter(|first| first.1.has("sret"))
            .and_then(|first| first.1.pointee);
        let (out, operands) = inst
            .operands
            .split_at(usize::from(returned.is_some()).min(inst.operands.len()));
        // SYCL's `half` is a struct of one member, which is passed and returned in memory.
        let unwrapped = |ty| {
            if let Type::Struct(members, _) = self.types.shape(ty)
                && let [only] = *members
            {
                Some(only)
            } else {
                None
            }
        };
        let returned = returned.map(|ty| unwrapped(ty).unwrap_or(ty));
        let arguments = operands.iter().enumerate().map(|(at, it)| {
            let argument = self.argument(it, callee.parameters.get(at));
            let copied = function
                .parameters
                .get(out.len() + at)
                .and_then(|it| it.1.pointee);
            copied
                .and_then(unwrapped)
                .map_or(argument, |ty| self.load(argument, ty))
        });
        let call = Call {
            name: &callee.name,
            arguments: arguments.collect(),
            ty: returned.unwrap_or(self.typed(inst, inst.ty)),
        };
        let value = match callee.kind {
            Kind::WorkItem(built_in, item) => self.work_item(&call, built_in, item),
            Kind::Listed(row, scope, scan) => self.listed(
                &call,
                &row,
                row.ops[callee.class(0) as usize],
                [scope, scan],
            ),
            Kind::Extended(op, literal) => self.extended(&call, op, literal),
            Kind::Conversion(ref to) => self.conversion(&call, callee.class(0), to.scalar().0),
            Kind::Instruction(Op::SpecConstant) if call.arguments.len() == 2 => {
                // A `bool` may be passed or returned as a byte.
                let id = call.arguments[0];
                let default = call.arguments[1];
                let is_bool = call.ty == BOOL
                    || callee.parameters.get(1) == Some(&C::Scalar((Class::Unsigned, 1)));
                let default = if is_bool {
                    self.resize(default, BOOL, false)
                } else {
                    default
                };
                Some(self.resize(self.spec_constant(id, default)?, call.ty, false))
            }
            Kind::Instruction(Op::BuildNDRange) | Kind::Range => self.range(&call),
            Kind::Instruction(op) => self.spelled_out(&call, op),
            Kind::Image => self.image_call(&call),
            Kind::Ordinary | Kind::Intrinsic => None,
        };
        let value = value.ok_or_else(|| refusal(format!("this `call` of `{}`", callee.name)))?;
        out.iter()
            .for_each(|out| self.store(self.value(out), value));
        Ok(Some(value))
    }

    /// An argument, which if it is a pointer points to what the function's name says.
    fn argument(&self, operand: &'m Operand<'m>, c: Option<&C>) -> Val {
        if let Some(index) = self.source.function_of(operand) {
            return Val {
                id: self.function_ids[index],
                ..self.fresh(VOID)
            };
        }
        match (self.types.target(operand.ty), c, &operand.value) {
            (Some(_), Some(c @ C::Named(_)), Value::Null) => {
                self.null(c.ty(self.types).unwrap_or(operand.ty))
            }
            (None, Some(C::Named(name)), &Value::Bits(bits)) if &**name == "ocl_sampler" => {
                self.sampler(bits as u32)
            }
            (Some(_), Some(C::Pointer(target)), _) => {
                let pointer = self.value(operand);
                target
                    .ty(self.types)
                    .map_or(pointer, |pointee| self.point_to(pointer, pointee))
            }
            _ => self.value(operand),
        }
    }

    fn work_item(&self, call: &Call<'_>, built_in: BuiltIn, item: Item) -> Option<Val> {
        let Item::PerDimension(otherwise) = item else {
            return Some(self.load(self.built_in(built_in, call.ty), call.ty));
        };
        let variable = self.built_in(built_in, self.types.vector(self.size, 3));
        let all = self.load(variable, self.pointee(variable));
        let dimension = *call.arguments.first()?;
        let value = match dimension.bits {
            Some(at @ ..3) => self.extract(all, at as u32),
            Some(_) => self.int(self.size, otherwise),
            None => {
                let is_there = self.is(dimension, Op::ULessThan, 3);
                let at = self.select(is_there, dimension, self.null(dimension.ty));
                let part = self.op(
                    Op::VectorExtractDynamic,
                    self.types.scalar(all.ty),
                    (all, at),
                );
                self.select(is_there, part, self.int(part.ty, otherwise))
            }
        };
        Some(self.resize(value, call.ty, false))
    }

    /// The entry of a short table at an index that may vary.
    fn look_up(&self, table: &[u64], index: Val) -> Val {
        match index.bits {
            Some(at) => self.int(I32, table.get(at as usize).copied().unwrap_or(0)),
            None => table
                .iter()
                .zip(0..)
                .fold(self.null(I32), |rest, (&entry, at)| {
                    self.select(self.is(index, Op::IEqual, at), self.int(I32, entry), rest)
                }),
        }
    }

    /// The semantics of an order and some kinds of memory, which say nothing unless there is one of each.
    fn semantics(&self, order: Val, memory: Val) -> Val {
        match order.bits.zip(memory.bits) {
            Some((0, _) | (_, 0)) => self.null(I32),
            Some((order, memory)) => self.int(I32, order | memory),
            None => self.binary(Op::BitwiseOr, order, memory),
        }
    }

    fn fenced_memory(&self, flags: Val) -> Val {
        let of = |flags: u64| {
            FENCES
                .iter()
                .zip(0..)
                .map(|(memory, bit)| memory * (flags >> bit & 1))
                .sum()
        };
        self.look_up(&Vec::from_iter((0..8).map(of)), flags)
    }

    fn listed(&self, call: &Call<'_>, row: &Row, op: Op, [scope, scan]: [u32; 2]) -> Option<Val> {
        let argument = |at: u8| call.arguments.get(usize::from(at)).copied();
        let constant = |bits: u32| self.int(I32, bits.into());
        let literal = |word| Val {
            id: word,
            ..self.fresh(VOID)
        };
        let operand = |source: &Source| {
            Some(match *source {
                Source::Arg(at)
                | Source::Unsigned(at)
                | Source::ReadOnly(at)
                | Source::Pipe(at, _)
                | Source::Invoke(at) => argument(at)?,
                Source::Truth(at) => self.truth(argument(at)?),
                Source::Signs(at) => self.is(argument(at)?, Op::SLessThan, 0),
                Source::Bytes(at) => self.point_to(argument(at)?, I8),
                Source::Ids(at) => match call.arguments.get(at.into()..)? {
                    [one] => *one,
                    ids => {
                        self.composite(self.types.vector(ids.first()?.ty, ids.len() as u32), ids)
                    }
                },
                Source::Volatile | Source::Atomic => argument(0)?,
                Source::Flag => self.point_to(argument(0)?, I32),
                Source::Expected => self.load(argument(1)?, argument(2)?.ty),
                Source::Scope(at, default) => argument(at)
                    .map_or_else(|| constant(default.into()), |it| self.look_up(&SCOPES, it)),
                Source::Order(at) => {
                    let order =
                        argument(at).map_or_else(|| constant(0x10), |it| self.look_up(&ORDERS, it));
                    self.semantics(
                        order,
                        self.int(I32, ordered_memory(self.space(argument(0)?))),
                    )
                }
                Source::Fence(order) => {
                    self.semantics(constant(order.into()), self.fenced_memory(argument(0)?))
                }
                Source::OrderedFence => self.semantics(
                    self.look_up(&ORDERS, argument(1)?),
                    self.fenced_memory(argument(0)?),
                ),
                Source::BlockWord(at, word) => {
                    let words = self.point_to(argument(at)?, I32);
                    self.load(
                        self.op(
                            Op::InBoundsPtrAccessChain,
                            words.ty,
                            (words, constant(word.into())),
                        ),
                        I32,
                    )
                }
                Source::Group => constant(scope),
                Source::Scan => literal(scan),
                Source::Const(bits) => constant(bits.into()),
                Source::Literal(word) => literal(word.into()),
                Source::Contiguous => self.int(self.size, 1),
                Source::NoEvents => self.null(
                    self.types
                        .pointer(GENERIC, self.types.handle(Op::TypeDeviceEvent)),
                ),
            })
        };
        let operands = row
            .sources()
            .iter()
            .map(operand)
            .collect::<Option<Vec<_>>>()
            .filter(|_| op != Op::Nop)?;
        if row.sources().contains(&Source::Expected) {
            let old = self.any_instruction(op, operands[4].ty, &operands);
            let expected = operands[5];
            self.store(argument(1)?, old);
            let bits = |value: Val| self.cast(value, self.types.as_int(value.ty));
            return Some(self.resize(
                self.compare(Op::IEqual, bits(old), bits(expected)),
                call.ty,
                false,
            ));
        }
        let is_test = matches!(row.gives, Gives::Int | Gives::Relation);
        let value = self.any_instruction(
            op,
            if is_test {
                self.types.like(call.ty, BOOL)
            } else {
                call.ty
            },
            &operands,
        );
        Some(match row.gives {
            Gives::Itself => value,
            Gives::Int => self.resize(value, call.ty, false),
            Gives::Relation => self.resize(value, call.ty, self.types.count(call.ty) > 1),
            Gives::FenceFlags => self.with(Op::ShiftRightLogical, value, 8),
            Gives::Offset(offset) => self.with(Op::IAdd, value, offset.into()),
        })
    }

    /// Writes an instruction, with the adjustments that a function's looser types call for.
    fn any_instruction(&self, op: Op, ty: Ty, operands: &[Val]) -> Val {
        let events = |at: usize, op| {
            let mut operands = operands.to_vec();
            operands
                .iter_mut()
                .skip(at)
                .take(2)
                .for_each(|it| *it = self.point_to(*it, self.types.handle(op)));
            operands
        };
        match (op, operands) {
            (Op::Dot, &[left, right]) if self.types.count(left.ty) == 1 => {
                self.binary(Op::FMul, left, right)
            }
            (Op::Any | Op::All, &[one]) if one.ty == BOOL => one,
            (Op::Store, &[address, value]) => (self.store(address, value), value).1,
            (Op::GroupWaitEvents, _) => {
                (self.effect(op, events(2, Op::TypeEvent)), self.fresh(VOID)).1
            }
            (Op::EnqueueKernel, _) => self.op(op, ty, events(4, Op::TypeDeviceEvent)),
            (Op::GenericCastToPtrExplicit, &[pointer, class]) => {
                let space = self.types.target(ty).map_or(PRIVATE, |target| target.0);
                self.op(
                    op,
                    self.types.pointer(space, self.pointee(pointer)),
                    (pointer, class),
                )
            }
            (Op::GroupAsyncCopy, _) => self.op(op, self.types.handle(Op::TypeEvent), operands),
            (Op::GetDefaultQueue, _) => self.op(op, self.types.handle(Op::TypeQueue), ()),
            (Op::CreateUserEvent, _) => self.op(op, self.types.handle(Op::TypeDeviceEvent), ()),
            (_, [address, rest @ ..])
                if op.class() == Some(OpClass::Atomic) && !op.name().contains("Flag") =>
            {
                let orderings = if op.name().contains("Compare") { 3 } else { 2 };
                let (ordering, values) = rest.split_at(orderings.min(rest.len()));
                self.atomic(
                    op,
                    self.point_to(*address, values.first().map_or(ty, |it| it.ty)),
                    ordering.to_vec(),
                    values,
                )
            }
            _ if op.has_result() => self.op(op, ty, operands),
            _ => (self.effect(op, operands), self.fresh(VOID)).1,
        }
    }

    /// Arguments as the operands that the grammar lists, where each literal is a constant.
    fn by_grammar(&self, listed: &[OperandInfo], arguments: &[Val]) -> Option<Vec<Val>> {
        let mut pending = Vec::from_iter(listed.iter().rev().copied());
        let operand = |&argument: &Val| {
            let info = pending.pop()?;
            pending.extend((info.quantifier == Quantifier::Any).then_some(info));
            if info.kind.category() == Category::Id {
                return Some(argument);
            }
            let word = argument.bits? as u32;
            let parameters = Vec::from_iter(
                info.kind
                    .enumerants_in(word)
                    .flatten()
                    .flat_map(|it| it.parameters),
            );
            pending.extend(parameters.into_iter().rev());
            Some(Val {
                id: word,
                ..argument
            })
        };
        arguments.iter().map(operand).collect()
    }

    fn extended(&self, call: &Call<'_>, op: OpenClOp, literal: Option<u32>) -> Option<Val> {
        let info = ExtSet::OpenCl.instruction(op.0)?;
        let is_per_component = !info.name.starts_with("vload");
        let spread = |&it: &Val| {
            if is_per_component && self.types.bits(it.ty) != 0 {
                self.splat(it, call.ty)
            } else {
                it
            }
        };
        let mut operands = self.by_grammar(
            info.operands,
            &Vec::from_iter(call.arguments.iter().map(spread)),
        )?;
        if let Cl::printf = op
            && let [format, ..] = &mut operands[..]
        {
            *format = self.point_to(*format, I8);
        }
        Some(self.ext(op, call.ty, (operands, literal)))
    }

    fn modified(&self, value: Val, name: &str) -> Val {
        let (_, is_saturated, rounding) = table::modifiers(name);
        let op = self.last.get().0;
        if is_saturated
            && matches!(
                op,
                Op::ConvertFToU | Op::ConvertFToS | Op::UConvert | Op::SConvert
            )
        {
            self.decorate(value.id, Decoration::SaturatedConversion, ());
        }
        if let Some(mode) = rounding.filter(|_| op.name().contains('F')) {
            self.decorate(value.id, Decoration::FPRoundingMode, mode);
        }
        value
    }

    fn conversion(&self, call: &Call<'_>, from: Class, to: Class) -> Option<Val> {
        let value = *call.arguments.first()?;
        let is_saturated = table::modifiers(call.name).1;
        let op = match (from, to) {
            (Class::Signed, Class::Unsigned) if is_saturated => Op::SatConvertSToU,
            (Class::Unsigned, Class::Signed) if is_saturated => Op::SatConvertUToS,
            _ if value.ty == call.ty => return Some(value),
            (Class::Float, _) => [Op::ConvertFToS, Op::ConvertFToU, Op::FConvert][to as usize],
            (_, Class::Float) => [Op::ConvertSToF, Op::ConvertUToF][from as usize],
            _ => [Op::SConvert, Op::UConvert][from as usize],
        };
        Some(self.modified(self.op(op, call.ty, value), call.name))
    }

    /// A call of `__spirv_` and an instruction's name.
    fn spelled_out(&self, call: &Call<'_>, op: Op) -> Option<Val> {
        let info = op.info()?;
        let mut arguments = call.arguments.clone();
        let row = FUNCTIONS.find(|row| row.ops.contains(&op)).map(|row| row.1);
        let is_relation = info.class == OpClass::RelationalAndLogical && op != Op::Select;
        let is_test = is_relation || row.is_some_and(|row| row.gives == Gives::Int);
        let is_truth = |at: usize| {
            let source = row.and_then(|row| row.sources().get(at).copied());
            matches!(source, Some(Source::Truth(_) | Source::Signs(_)))
                || (op, at) == (Op::Select, 0)
        };
        arguments
            .iter_mut()
            .enumerate()
            .filter(|it| is_truth(it.0))
            .for_each(|(_, it)| *it = self.truth(*it));
        let is_misplaced = op.is_terminator()
            || op.is_type()
            || op.is_constant()
            || info.has_result != info.has_result_type;
        match (op, &arguments[..]) {
            (Op::SpecConstantComposite, parts) => return Some(self.composite(call.ty, parts)),
            (Op::SampledImage, &[image, sampler]) => {
                return Some(self.sampled_image(image, sampler));
            }
            _ if is_misplaced || spirula_ir::Section::of(op).is_some() => return None,
            _ => {}
        }
        let listed =
            &info.operands[usize::from(info.has_result_type) + usize::from(info.has_result)..];
        let op = if op == Op::LessOrGreater {
            Op::FOrdNotEqual
        } else {
            op
        };
        let ty = if is_test {
            self.types.like(call.ty, BOOL)
        } else {
            call.ty
        };
        let value = self.any_instruction(op, ty, &self.by_grammar(listed, &arguments)?);
        Some(if is_test {
            self.resize(value, call.ty, self.types.count(ty) > 1)
        } else {
            self.modified(value, call.name)
        })
    }

    /// `ndrange_1D` and its kin take an optional offset, the global size, and an optional local size.
    fn range(&self, call: &Call<'_>) -> Option<Val> {
        let dimensions = call
            .name
            .trim_end_matches('D')
            .chars()
            .last()?
            .to_digit(10)?;
        let ty = if dimensions == 1 {
            self.size
        } else {
            self.types.intern(Type::Array(self.size, dimensions.into()))
        };
        let size = |&it: &Val| {
            if self.types.target(it.ty).is_some() {
                self.load(it, ty)
            } else {
                it
            }
        };
        let operands = match Vec::from_iter(call.arguments.iter().map(size))[..] {
            [global] => [global, self.null(ty), self.null(ty)],
            [global, local] => [global, local, self.null(ty)],
            [global, local, offset] if call.name.starts_with("__spirv") => [global, local, offset],
            [offset, global, local] => [global, local, offset],
            _ => return None,
        };
        Some(self.op(Op::BuildNDRange, call.ty, operands))
    }
}
