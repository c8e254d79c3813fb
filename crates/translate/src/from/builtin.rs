//! Translates calls of OpenCL C's built-in functions, and of the `__spirv_` functions that stand
//! for single instructions. `callee` has already recognised which one a function is.

use spirula_spec::{
    BuiltIn, Category, Class as OpClass, ExtSet, MemorySemantics, OpenClOp, OperandInfo, Quantifier,
};

use super::atomic::ordered_memory;
use super::callee::{Callee, CalleeKind};
use super::prelude::*;

use crate::builtin::{
    CType, Class, FENCES, FUNCTIONS, Item, ListedFunction, ORDERS, Returns, SCOPES, Source,
    modifiers,
};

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
            .filter(|first| first.attributes.has("sret"))
            .and_then(|first| first.attributes.pointee)
            .map(|ty| self.only_member(ty).unwrap_or(ty));
        let hidden = usize::from(returned.is_some()).min(inst.operands.len());
        let (result_pointer, operands) = inst.operands.split_at(hidden);
        let arguments = operands.iter().enumerate().map(|(at, operand)| {
            let argument = self.argument(operand, callee.parameters.get(at));
            let parameter = function.parameters.get(hidden + at);
            let by_value = parameter.and_then(|parameter| parameter.attributes.pointee);
            match by_value.and_then(|ty| self.only_member(ty)) {
                Some(member) => self.load(argument, member),
                None => argument,
            }
        });
        let call = Call {
            name: &callee.name,
            arguments: arguments.collect(),
            ty: returned.unwrap_or(self.typed(inst, inst.ty)),
        };
        let value = match callee.kind {
            CalleeKind::WorkItem(built_in, item) => self.work_item(&call, built_in, item),
            CalleeKind::Listed(ref listed) => self.listed(&call, listed, callee.class()),
            CalleeKind::Extended(op, literal) => self.extended(&call, op, literal),
            CalleeKind::Conversion(ref target) => {
                let (target_class, _) = target.scalar();
                self.conversion(&call, callee.class(), target_class)
            }
            CalleeKind::Instruction(Op::SpecConstant) if call.arguments.len() == 2 => {
                Some(self.spec_constant_call(&call, callee)?)
            }
            CalleeKind::Instruction(Op::BuildNDRange) | CalleeKind::NdRange => self.nd_range(&call),
            CalleeKind::Instruction(op) => self.spelled_out(&call, op),
            CalleeKind::Image => self.image_call(&call),
            CalleeKind::Ordinary | CalleeKind::Intrinsic => None,
        };
        let value = value.ok_or_else(|| refusal(format!("this `call` of `{}`", callee.name)))?;
        if let [pointer] = result_pointer {
            self.store(self.value(pointer), value);
        }
        Ok(Some(value))
    }

    /// The member of a struct that has just one. SYCL's `half` is such a struct, and is passed and
    /// returned in memory.
    fn only_member(&self, ty: Ty) -> Option<Ty> {
        match self.types.shape(ty) {
            Type::Struct(members, _) if members.len() == 1 => Some(members[0]),
            _ => None,
        }
    }

    /// `__spirv_SpecConstant(id, default)`, in which a `bool` may be passed or returned as a byte.
    fn spec_constant_call(&self, call: &Call<'_>, callee: &Callee) -> Result<Val> {
        let spec_id = call.arguments[0];
        let mut default = call.arguments[1];
        let takes_bool = callee.parameters.get(1) == Some(&CType::Scalar((Class::Unsigned, 1)));
        if call.ty == BOOL || takes_bool {
            default = self.resize(default, BOOL);
        }
        Ok(self.resize(self.spec_constant(spec_id, default)?, call.ty))
    }

    /// An argument, which if it is a pointer points to what the function's name says.
    fn argument(&self, operand: &'m Operand<'m>, c_type: Option<&CType>) -> Val {
        if let Some(index) = self.source.function_of(operand) {
            return Val {
                id: self.function_ids[index],
                ..self.fresh(VOID)
            };
        }
        match (self.types.target(operand.ty), c_type, &operand.value) {
            (Some(_), Some(named @ CType::Named(_)), Value::Null) => {
                self.null(named.ty(self.types).unwrap_or(operand.ty))
            }
            (None, Some(CType::Named(name)), &Value::Bits(bits)) if &**name == "ocl_sampler" => {
                self.sampler(bits as u32)
            }
            (Some(_), Some(CType::Pointer(target)), _) => {
                let pointer = self.value(operand);
                target
                    .ty(self.types)
                    .map_or(pointer, |pointee| self.point_to(pointer, pointee))
            }
            _ => self.value(operand),
        }
    }

    /// A work-item function, such as `get_global_id`.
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
                let scalar = self.types.scalar(all.ty);
                let part = self.op(Op::VectorExtractDynamic, scalar, (all, at));
                self.select(is_there, part, self.int(part.ty, otherwise))
            }
        };
        Some(self.resize(value, call.ty))
    }

    /// The entry of a short table at an index that may vary.
    fn look_up(&self, table: &[u64], index: Val) -> Val {
        if let Some(at) = index.bits {
            return self.int(I32, table.get(at as usize).copied().unwrap_or(0));
        }
        let mut found = self.null(I32);
        for (at, &entry) in (0..).zip(table) {
            let is_here = self.is(index, Op::IEqual, at);
            found = self.select(is_here, self.int(I32, entry), found);
        }
        found
    }

    /// Combines an ordering and kinds of memory into semantics, which are none if either is.
    fn semantics(&self, order: Val, memory: Val) -> Val {
        match order.bits.zip(memory.bits) {
            Some((0, _) | (_, 0)) => self.null(I32),
            Some((order, memory)) => self.int(I32, order | memory),
            None => self.binary(Op::BitwiseOr, order, memory),
        }
    }

    /// The memory semantics for the kinds of memory in a `cl_mem_fence_flags`.
    fn fenced_memory(&self, flags: Val) -> Val {
        let semantics: [u64; 8] = std::array::from_fn(|flags| {
            let set_bits = (0..FENCES.len()).filter(|bit| flags >> bit & 1 == 1);
            set_bits.map(|bit| FENCES[bit]).sum()
        });
        self.look_up(&semantics, flags)
    }

    /// A call of a function in the table, whose first argument is of `class`.
    fn listed(&self, call: &Call<'_>, listed: &ListedFunction, class: Class) -> Option<Val> {
        let row = &listed.row;
        let op = row.ops[class as usize];
        let operands: Vec<_> = row
            .sources()
            .iter()
            .map(|&source| self.listed_operand(call, listed, source))
            .collect::<Option<_>>()?;
        if op == Op::Nop {
            return None;
        }
        if row.sources().contains(&Source::Expected) {
            // C's compare-exchange stores the old value, and returns whether it was the expected.
            let desired = operands[4];
            let expected = operands[5];
            let old = self.any_instruction(op, desired.ty, &operands);
            self.store(*call.arguments.get(1)?, old);
            let is_equal = self.compare(Op::IEqual, self.bits_of(old), self.bits_of(expected));
            return Some(self.resize(is_equal, call.ty));
        }
        let ty = match row.returns {
            Returns::Int | Returns::Relation => self.types.like(call.ty, BOOL),
            _ => call.ty,
        };
        let value = self.any_instruction(op, ty, &operands);
        Some(match row.returns {
            Returns::Itself => value,
            Returns::Int => self.resize(value, call.ty),
            Returns::Relation => self.relation(value, call.ty),
            Returns::FenceFlags => self.with(Op::ShiftRightLogical, value, 8),
            Returns::Offset(offset) => self.with(Op::IAdd, value, offset.into()),
        })
    }

    /// Booleans as a relational function returns them: 1 in a scalar, and all ones in a vector.
    fn relation(&self, truth: Val, ty: Ty) -> Val {
        self.resize_with(truth, ty, Sign::signed_if(self.types.count(ty) > 1))
    }

    /// One operand of a listed function's instruction. A literal is returned in place of an id.
    fn listed_operand(
        &self,
        call: &Call<'_>,
        listed: &ListedFunction,
        source: Source,
    ) -> Option<Val> {
        let argument = |at: u8| call.arguments.get(usize::from(at)).copied();
        let constant = |bits: u32| self.int(I32, bits.into());
        let literal = |word| Val {
            id: word,
            ..self.fresh(VOID)
        };
        Some(match source {
            Source::Arg(at)
            | Source::Unsigned(at)
            | Source::ReadOnly(at)
            | Source::Pipe(at, _)
            | Source::Invoke(at) => argument(at)?,
            Source::Truth(at) => self.truth(argument(at)?),
            Source::Signs(at) => self.is(argument(at)?, Op::SLessThan, 0),
            Source::Bytes(at) => self.point_to(argument(at)?, I8),
            Source::Ids(at) => match call.arguments.get(at.into()..)? {
                [only] => *only,
                ids => self.composite(self.types.vector(ids.first()?.ty, ids.len() as u32), ids),
            },
            Source::Volatile | Source::Atomic => argument(0)?,
            Source::Flag => self.point_to(argument(0)?, I32),
            Source::Expected => self.load(argument(1)?, argument(2)?.ty),
            Source::Scope(at, default) => match argument(at) {
                Some(scope) => self.look_up(&SCOPES, scope),
                None => constant(default.into()),
            },
            Source::Order(at) => {
                let order = match argument(at) {
                    Some(order) => self.look_up(&ORDERS, order),
                    None => constant(MemorySemantics::SequentiallyConsistent.0),
                };
                let memory = self.int(I32, ordered_memory(self.space(argument(0)?)));
                self.semantics(order, memory)
            }
            Source::Fence(order) => {
                let order = constant(order.into());
                self.semantics(order, self.fenced_memory(argument(0)?))
            }
            Source::OrderedFence => {
                let order = self.look_up(&ORDERS, argument(1)?);
                self.semantics(order, self.fenced_memory(argument(0)?))
            }
            Source::BlockWord(at, word) => {
                let words = self.point_to(argument(at)?, I32);
                self.load(self.element(words, constant(word.into())), I32)
            }
            Source::Group => constant(listed.scope),
            Source::Scan => literal(listed.group_operation),
            Source::Const(bits) => constant(bits.into()),
            Source::Literal(word) => literal(word.into()),
            Source::Contiguous => self.int(self.size, 1),
            Source::NoEvents => {
                let event = self.types.handle(Op::TypeDeviceEvent);
                self.null(self.types.pointer(GENERIC, event))
            }
        })
    }

    /// Writes an instruction, with the adjustments that a function's looser types call for.
    fn any_instruction(&self, op: Op, ty: Ty, operands: &[Val]) -> Val {
        // The operands, with the two from `first` on cast to pointers to events.
        let events = |first: usize, event_type| {
            let mut operands = operands.to_vec();
            for pointer in operands.iter_mut().skip(first).take(2) {
                *pointer = self.point_to(*pointer, self.types.handle(event_type));
            }
            operands
        };
        match (op, operands) {
            (Op::Dot, &[left, right]) if self.types.count(left.ty) == 1 => {
                self.binary(Op::FMul, left, right)
            }
            (Op::Any | Op::All, &[one]) if one.ty == BOOL => one,
            (Op::Store, &[address, value]) => {
                self.store(address, value);
                value
            }
            (Op::GroupWaitEvents, _) => {
                self.effect(op, events(2, Op::TypeEvent));
                self.fresh(VOID)
            }
            (Op::EnqueueKernel, _) => self.op(op, ty, events(4, Op::TypeDeviceEvent)),
            (Op::GenericCastToPtrExplicit, &[pointer, class]) => {
                let space = self.types.target(ty).map_or(PRIVATE, |(space, _)| space);
                let result_type = self.types.pointer(space, self.pointee(pointer));
                self.op(op, result_type, (pointer, class))
            }
            (Op::GroupAsyncCopy, _) => self.op(op, self.types.handle(Op::TypeEvent), operands),
            (Op::GetDefaultQueue, _) => self.op(op, self.types.handle(Op::TypeQueue), ()),
            (Op::CreateUserEvent, _) => self.op(op, self.types.handle(Op::TypeDeviceEvent), ()),
            (_, [address, rest @ ..])
                if op.class() == Some(OpClass::Atomic) && !op.name().contains("Flag") =>
            {
                let orderings = if op.name().contains("Compare") { 3 } else { 2 };
                let (ordering, values) = rest.split_at(orderings.min(rest.len()));
                let pointee = values.first().map_or(ty, |value| value.ty);
                self.atomic(op, self.point_to(*address, pointee), ordering, values)
            }
            _ if op.has_result() => self.op(op, ty, operands),
            _ => {
                self.effect(op, operands);
                self.fresh(VOID)
            }
        }
    }

    /// Matches arguments with the operands that the grammar lists. Where that is a literal, the
    /// argument must be a constant, and its bits take the place of its id.
    fn by_grammar(&self, listed: &[OperandInfo], arguments: &[Val]) -> Option<Vec<Val>> {
        let mut pending: Vec<_> = listed.iter().rev().copied().collect();
        let mut operands = Vec::new();
        for &argument in arguments {
            let info = pending.pop()?;
            if info.quantifier == Quantifier::Any {
                pending.push(info);
            }
            if info.kind.category() == Category::Id {
                operands.push(argument);
                continue;
            }
            let word = argument.bits? as u32;
            let parameters: Vec<_> = info
                .kind
                .enumerants_in(word)
                .flatten()
                .flat_map(|enumerant| enumerant.parameters)
                .collect();
            pending.extend(parameters.into_iter().rev());
            operands.push(Val {
                id: word,
                ..argument
            });
        }
        Some(operands)
    }

    /// An instruction of `OpenCL.std`. OpenCL C allows a scalar beside vectors, as in
    /// `fmax(float4, float)`, but SPIR-V does not.
    fn extended(&self, call: &Call<'_>, op: OpenClOp, literal: Option<u32>) -> Option<Val> {
        let info = ExtSet::OpenCl.instruction(op.0)?;
        let mut arguments = call.arguments.clone();
        if !info.name.starts_with("vload") {
            for argument in &mut arguments {
                if self.types.bits(argument.ty) != 0 {
                    *argument = self.splat(*argument, call.ty);
                }
            }
        }
        let mut operands = self.by_grammar(info.operands, &arguments)?;
        if let (Cl::printf, [format, ..]) = (op, &mut operands[..]) {
            *format = self.point_to(*format, I8);
        }
        Some(self.ext(op, call.ty, (operands, literal)))
    }

    /// Decorates the value that was just computed with the `_sat` and the rounding mode in `name`.
    fn modified(&self, value: Val, name: &str) -> Val {
        let modifiers = modifiers(name);
        let op = self.last.get().op;
        if modifiers.is_saturated
            && matches!(
                op,
                Op::ConvertFToU | Op::ConvertFToS | Op::UConvert | Op::SConvert
            )
        {
            self.decorate(value.id, Decoration::SaturatedConversion, ());
        }
        if let Some(mode) = modifiers.rounding.filter(|_| op.name().contains('F')) {
            self.decorate(value.id, Decoration::FPRoundingMode, mode);
        }
        value
    }

    fn conversion(&self, call: &Call<'_>, from: Class, to: Class) -> Option<Val> {
        let value = *call.arguments.first()?;
        let is_saturated = modifiers(call.name).is_saturated;
        let op = match (from, to) {
            (Class::Signed, Class::Unsigned) if is_saturated => Op::SatConvertSToU,
            (Class::Unsigned, Class::Signed) if is_saturated => Op::SatConvertUToS,
            _ if value.ty == call.ty => return Some(value),
            (Class::Float, Class::Signed) => Op::ConvertFToS,
            (Class::Float, Class::Unsigned) => Op::ConvertFToU,
            (Class::Float, Class::Float) => Op::FConvert,
            (Class::Signed, Class::Float) => Op::ConvertSToF,
            (Class::Unsigned, Class::Float) => Op::ConvertUToF,
            (Class::Signed, _) => Op::SConvert,
            (Class::Unsigned, _) => Op::UConvert,
        };
        Some(self.modified(self.op(op, call.ty, value), call.name))
    }

    /// A call of `__spirv_` and an instruction's name.
    fn spelled_out(&self, call: &Call<'_>, op: Op) -> Option<Val> {
        let info = op.info()?;
        // The OpenCL C function for the same instruction says where integers stand for booleans.
        let row = FUNCTIONS
            .find(|row| row.ops.contains(&op))
            .map(|(_, row)| row);
        let mut arguments = call.arguments.clone();
        for (at, argument) in arguments.iter_mut().enumerate() {
            let source = row.and_then(|row| row.sources().get(at).copied());
            let is_condition = op == Op::Select && at == 0;
            if is_condition || matches!(source, Some(Source::Truth(_) | Source::Signs(_))) {
                *argument = self.truth(*argument);
            }
        }
        let is_misplaced = op.is_terminator()
            || op.is_type()
            || op.is_constant()
            || info.has_result != info.has_result_type
            || spirula_ir::Section::of(op).is_some();
        match (op, &arguments[..]) {
            (Op::SpecConstantComposite, parts) => return Some(self.composite(call.ty, parts)),
            (Op::SampledImage, &[image, sampler]) => {
                return Some(self.sampled_image(image, sampler));
            }
            _ if is_misplaced => return None,
            _ => {}
        }

        let result_operands = usize::from(info.has_result_type) + usize::from(info.has_result);
        let operands = self.by_grammar(&info.operands[result_operands..], &arguments)?;
        let is_relation = info.class == OpClass::RelationalAndLogical && op != Op::Select;
        let returns_boolean = is_relation || row.is_some_and(|row| row.returns == Returns::Int);
        // `OpLessOrGreater` is deprecated.
        let op = if op == Op::LessOrGreater {
            Op::FOrdNotEqual
        } else {
            op
        };
        Some(if returns_boolean {
            let truth = self.any_instruction(op, self.types.like(call.ty, BOOL), &operands);
            self.relation(truth, call.ty)
        } else {
            self.modified(self.any_instruction(op, call.ty, &operands), call.name)
        })
    }

    /// `ndrange_1D`, `_2D` or `_3D`, which take an optional offset, the global size, and an
    /// optional local size.
    fn nd_range(&self, call: &Call<'_>) -> Option<Val> {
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
        let size = |&argument: &Val| {
            if self.types.target(argument.ty).is_some() {
                self.load(argument, ty)
            } else {
                argument
            }
        };
        let sizes: Vec<_> = call.arguments.iter().map(size).collect();
        let operands = match sizes[..] {
            [global] => [global, self.null(ty), self.null(ty)],
            [global, local] => [global, local, self.null(ty)],
            [global, local, offset] if call.name.starts_with("__spirv") => [global, local, offset],
            [offset, global, local] => [global, local, offset],
            _ => return None,
        };
        Some(self.op(Op::BuildNDRange, call.ty, operands))
    }
}
