//! Arithmetic, casts, composites and calls.

use spirula_spec::FPFastMathMode;

use super::pointees::indexed;
use super::prelude::*;

impl<'m> Translator<'m> {
    /// Translates an instruction that is neither a phi nor a block's last, and gives its value if it has one.
    pub fn instruction(&self, inst: &'m Inst<'m>) -> Result<Option<Val>> {
        let first_id = self.bound();
        let value = match inst.opcode {
            "call" => self.call(inst)?,
            "alloca" | "load" | "store" | "fence" | "atomicrmw" | "cmpxchg" => self.access(inst)?,
            opcode => Some(
                self.expression(inst)
                    .ok_or_else(|| refusal(format!("`{opcode}`")))?,
            ),
        };
        if let Some(value) =
            value.filter(|value| value.id >= first_id && !inst.attributes.words.is_empty())
        {
            self.fast_math(inst, value);
        }
        Ok(value)
    }

    /// Gives the last instruction the liberties that `inst` allows, if it is `value` and can take them.
    fn fast_math(&self, inst: &Inst<'_>, value: Val) {
        let flags = inst
            .attributes
            .names()
            .filter_map(|name| FAST_MATH.get(name))
            .map(|flag| match flag {
                FPFastMathMode::Fast => 0x1f,
                // The others need an extension, and a permission may go unused.
                _ => flag.0 & 0xf,
            });
        let flags = flags.fold(0, |all, flag| all | flag);
        let last = self.last.get();
        let is_arithmetic = matches!(last.0, Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::FRem);
        let is_later = || {
            matches!(last.0, Op::FNegate | Op::ExtInst) || FLOAT_PREDICATES.name(last.0).is_some()
        };
        if flags != 0 && last.1 == value.id && (is_arithmetic || is_later() && self.raise(6)) {
            self.decorate(value.id, Decoration::FPFastMathMode, flags);
        }
    }

    /// Translates what may also be a constant expression.
    pub fn expression(&self, inst: &'m Inst<'m>) -> Option<Val> {
        let keyword = |table: Table<Op>| inst.attributes.names().find_map(|name| table.get(name));
        let indices = |list: &[Operand<'_>]| {
            Vec::from_iter(list.iter().map(|it| it.bits().unwrap_or(0) as u32))
        };
        let part = |ty, path: &[u32]| {
            path.iter()
                .try_fold(ty, |ty, &index| self.types.part(ty, index.into()))
        };
        Some(match (inst.opcode, &inst.operands[..]) {
            ("getelementptr", [base, indices @ ..]) => self.address(inst, base, indices)?,
            ("icmp", [left, right]) => self.compare_ints(
                keyword(INT_PREDICATES)?,
                self.value(left),
                self.value(right),
            ),
            ("fcmp", [left, right]) => match keyword(FLOAT_PREDICATES) {
                Some(op) => self.compare(op, self.value(left), self.value(right)),
                None => self.int(
                    self.types.like(left.ty, BOOL),
                    inst.attributes.has("true").into(),
                ),
            },
            ("fneg", [value]) => self.op(Op::FNegate, value.ty, self.value(value)),
            (
                "freeze",
                [
                    Operand {
                        ty,
                        value: Value::Undefined,
                        ..
                    },
                ],
            ) => self.null(self.typed(inst, *ty)),
            ("freeze", [value]) => self.value(value),
            ("select", [condition, yes, no]) => {
                let ty = self.typed(inst, yes.ty);
                self.select(
                    self.value(condition),
                    self.value_as(yes, ty),
                    self.value_as(no, ty),
                )
            }
            ("extractelement", [vector, index]) => match index.bits() {
                Some(at) if at >= self.types.count(vector.ty).into() => {
                    self.undefined(self.types.scalar(vector.ty))
                }
                Some(at) => self.extract(self.value(vector), at as u32),
                None => self.op(
                    Op::VectorExtractDynamic,
                    self.types.scalar(vector.ty),
                    (self.value(vector), self.index(index, false)),
                ),
            },
            ("insertelement", [vector, value, index]) => {
                match (self.value(vector), self.value(value), index.bits()) {
                    (vector, _, Some(at)) if at >= self.types.count(vector.ty).into() => {
                        self.undefined(vector.ty)
                    }
                    (vector, value, Some(at)) => {
                        self.op(Op::CompositeInsert, vector.ty, (value, vector, at as u32))
                    }
                    (vector, value, None) => self.op(
                        Op::VectorInsertDynamic,
                        vector.ty,
                        (vector, value, self.index(index, false)),
                    ),
                }
            }
            ("shufflevector", [left, right, mask]) => {
                let count = self.types.count(mask.ty);
                let choice = |it: &Operand<'_>| it.bits().map_or(u32::MAX, |at| at as u32);
                let choices = match &mask.value {
                    Value::Parts(parts) => parts.iter().map(choice).collect(),
                    _ => vec![choice(mask); count.min(17) as usize],
                };
                let ty = self
                    .types
                    .intern(Type::Vector(self.types.scalar(left.ty), count));
                self.op(
                    Op::VectorShuffle,
                    ty,
                    (self.value(left), self.value(right), choices),
                )
            }
            ("extractvalue", [whole, path @ ..]) => self.fetch(
                Op::CompositeExtract,
                part(whole.ty, &indices(path))?,
                (self.value(whole), indices(path)),
            ),
            ("insertvalue", [whole, value, path @ ..]) => {
                let value = self.held(self.value_as(value, part(whole.ty, &indices(path))?));
                self.op(
                    Op::CompositeInsert,
                    whole.ty,
                    (value, self.value(whole), indices(path)),
                )
            }
            (opcode, [left, right]) => self.arithmetic(
                inst,
                BINARY.get(opcode)?,
                self.value(left),
                self.value(right),
            ),
            (opcode, [value]) if inst.attributes.has("to") => {
                self.convert(opcode, value, self.typed(inst, inst.ty))?
            }
            _ => return None,
        })
    }

    fn index(&self, index: &'m Operand<'m>, is_signed: bool) -> Val {
        let index = self.value(index);
        if index.ty == BOOL || self.is_odd(index.ty) {
            self.resize(index, self.size, is_signed)
        } else {
            index
        }
    }

    fn address(
        &self,
        inst: &'m Inst<'m>,
        base: &'m Operand<'m>,
        mut indices: &'m [Operand<'m>],
    ) -> Option<Val> {
        if let Some(vector) = inst.operands.iter().find(|it| self.types.count(it.ty) > 1) {
            return Some(self.refuse(format!(
                "`getelementptr` with `{}`",
                self.types.text(vector.ty)
            )));
        }
        let base = self.value(base);
        let mut source = inst.ty;
        let mut target = indexed(self.types, inst)?;
        // An array of no elements takes no room, so its first index moves nowhere.
        if let Type::Array(element, 0) = self.types.get(source)
            && let [_, rest @ ..] = indices
        {
            (source, indices) = (element, rest);
        }
        let space = |ty| self.types.target(ty).map(|target| target.0);
        if space(source).is_some() && space(source) == space(self.pointee(base)) {
            (source, target) = (self.pointee(base), self.pointee(base));
        }
        if indices.is_empty() {
            return Some(base);
        }
        let op = if inst.attributes.has("inbounds") {
            Op::InBoundsPtrAccessChain
        } else {
            Op::PtrAccessChain
        };
        let indices = Vec::from_iter(indices.iter().map(|index| self.index(index, true)));
        Some(self.op(
            op,
            self.types.pointer(self.space(base), target),
            (self.point_to(base, source), indices),
        ))
    }

    fn arithmetic(&self, inst: &Inst<'_>, op: Op, left: Val, right: Val) -> Val {
        let ty = left.ty;
        let is_signed = matches!(op, Op::SDiv | Op::SRem | Op::ShiftRightArithmetic);
        if self.types.is_bool(ty) {
            let wide = |value| self.resize(value, self.types.like(ty, I32), is_signed);
            return match LOGICAL.get(inst.opcode) {
                Some(op) => self.binary(op, left, right),
                None => self.resize(self.binary(op, wide(left), wide(right)), ty, false),
            };
        } else if self.is_odd(ty) {
            let (left, right) = if is_signed {
                (self.signed(left), self.signed(right))
            } else {
                (left, right)
            };
            return self.trimmed(self.binary(op, left, right));
        }
        let value = self.binary(op, left, right);
        for (flag, decoration) in [
            ("nsw", Decoration::NoSignedWrap),
            ("nuw", Decoration::NoUnsignedWrap),
        ] {
            if inst.attributes.has(flag) && !self.in_initialiser.get() && self.raise(4) {
                self.decorate(value.id, decoration, ());
            }
        }
        value
    }

    pub fn compare_ints(&self, op: Op, left: Val, right: Val) -> Val {
        let is_signed = op.name().starts_with("OpS");
        let number = |value: Val| match self.types.get(self.types.scalar(value.ty)) {
            Type::Int(1) => self.resize(value, self.types.like(value.ty, I32), is_signed),
            Type::Int(_) if is_signed => self.signed(value),
            Type::Int(_) => value,
            _ => self.op(Op::ConvertPtrToU, self.size, value),
        };
        match op {
            Op::IEqual if self.types.is_bool(left.ty) => {
                self.compare(Op::LogicalEqual, left, right)
            }
            Op::INotEqual if self.types.is_bool(left.ty) => {
                self.compare(Op::LogicalNotEqual, left, right)
            }
            _ => self.compare(op, number(left), number(right)),
        }
    }

    fn convert(&self, opcode: &str, operand: &'m Operand<'m>, ty: Ty) -> Option<Val> {
        let value = self.value(operand);
        Some(match opcode {
            "bitcast" if self.types.target(operand.ty).is_some() => value,
            "addrspacecast" => match (self.types.target(value.ty), self.types.target(ty)) {
                (Some((_, pointee)), Some((space, _))) => {
                    self.cast(value, self.types.pointer(space, pointee))
                }
                _ => self.cast(value, ty),
            },
            "bitcast" => self.reinterpret(value, ty),
            _ => self.convert_number(opcode, value, ty)?,
        })
    }

    /// Any cast that changes a number.
    pub fn convert_number(&self, opcode: &str, value: Val, ty: Ty) -> Option<Val> {
        let is_narrow = |ty| self.types.is_bool(ty) || self.is_odd(ty);
        let wide = |ty| {
            self.types
                .like(ty, if self.types.bits(ty) > 32 { I64 } else { I32 })
        };
        Some(match opcode {
            "trunc" | "zext" | "sext" => self.resize(value, ty, opcode == "sext"),
            "fptrunc" | "fpext" => self.op(Op::FConvert, ty, value),
            _ if is_narrow(value.ty) => self.op(
                CASTS.get(opcode)?,
                ty,
                self.resize(value, wide(value.ty), opcode == "sitofp"),
            ),
            _ if is_narrow(ty) => {
                self.resize(self.op(CASTS.get(opcode)?, wide(ty), value), ty, false)
            }
            _ => self.op(CASTS.get(opcode)?, ty, value),
        })
    }

    /// `bitcast` of numbers. Booleans have no bits in SPIR-V, so they are packed one by one.
    fn reinterpret(&self, value: Val, ty: Ty) -> Val {
        let from = self.types.components(value.ty);
        let to = self.types.components(ty);
        match (from, to) {
            _ if value.ty == ty => value,
            ((BOOL, _), (_, 1)) if !self.types.is_float(ty) => self.pack(value, ty),
            ((_, 1), (BOOL, _)) if !self.types.is_float(value.ty) => self.unpack(value, ty),
            _ if [from.0, to.0]
                .iter()
                .any(|&it| it == BOOL || self.is_odd(it)) =>
            {
                self.refuse(format!(
                    "`bitcast` from `{}` to `{}`",
                    self.types.text(value.ty),
                    self.types.text(ty)
                ))
            }
            _ => self.cast(value, ty),
        }
    }

    fn call(&self, inst: &'m Inst<'m>) -> Result<Option<Val>> {
        if let Some(name) = inst.callee.strip_prefix("llvm.") {
            return self.intrinsic(inst, name);
        }
        let index = self
            .source
            .function_named(inst.callee)
            .ok_or_else(|| refusal("`call` through a pointer"))?;
        let function = &self.source.functions[index];
        let callee = &self.callees[index];
        if callee.is_built_in() {
            return self.built_in_call(inst, function, callee);
        }
        let given = inst.operands.iter().map(|it| it.ty);
        let taken = function.parameters.iter().map(|it| it.0);
        if inst.ty != function.result || !given.eq(taken) {
            return Err(refusal(format!(
                "a `call` whose types are not those of `@{}`",
                function.name
            )));
        }
        let arguments = inst
            .operands
            .iter()
            .zip(self.parameter_types(index))
            .map(|(it, ty)| self.value_as(it, ty));
        Ok(Some(self.op(
            Op::FunctionCall,
            self.result_type(index),
            (self.function_ids[index], Vec::from_iter(arguments)),
        )))
    }
}
