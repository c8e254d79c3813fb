//! Translates arithmetic, comparisons, casts, operations on composites, and calls.
//!
//! LLVM computes with `i1` as with any integer, but SPIR-V's booleans have only logical operations.
//! So where there is no such operation, a boolean is widened to 32 bits and narrowed again.

use spirula_spec::FPFastMathMode;

use super::pointees::indexed;
use super::prelude::*;

impl<'m> Translator<'m> {
    /// Translates an instruction that is no phi or terminator, and gives its value if it has one.
    pub fn instruction(&self, inst: &'m Inst<'m>) -> Result<Option<Val>> {
        let first_id = self.bound();
        let value = match inst.opcode {
            "call" => self.call(inst)?,
            "alloca" | "load" | "store" | "fence" | "atomicrmw" | "cmpxchg" => self.access(inst)?,
            opcode => {
                let value = self.expression(inst);
                Some(value.ok_or_else(|| refusal(format!("`{opcode}`")))?)
            }
        };
        if let Some(value) = value
            && value.id >= first_id
        {
            self.fast_math(inst, value);
        }
        Ok(value)
    }

    /// Gives `value` the fast-math flags of `inst`, if the instruction that computed it takes any.
    fn fast_math(&self, inst: &Inst<'_>, value: Val) {
        let mut flags = 0;
        for flag in inst
            .attributes
            .names()
            .filter_map(|name| FAST_MATH.get(name))
        {
            flags |= match flag {
                // `Fast`, and the four flags that it implies.
                FPFastMathMode::Fast => 0x1f,
                // Flags past those four need an extension, and a permission may go unused.
                _ => flag.0 & 0xf,
            };
        }
        let last = self.last.get();
        if flags == 0 || last.id != value.id {
            return;
        }
        let takes_flags = match last.op {
            Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::FRem => true,
            Op::FNegate | Op::ExtInst => self.raise(6),
            op => FLOAT_PREDICATES.name(op).is_some() && self.raise(6),
        };
        if takes_flags {
            self.decorate(value.id, Decoration::FPFastMathMode, flags);
        }
    }

    /// Translates an instruction that may also appear as a constant expression.
    pub fn expression(&self, inst: &'m Inst<'m>) -> Option<Val> {
        let predicate = |table: Table<Op>| inst.attributes.names().find_map(|name| table.get(name));
        Some(match (inst.opcode, &inst.operands[..]) {
            ("getelementptr", [base, indices @ ..]) => self.address(inst, base, indices)?,
            ("icmp", [left, right]) => {
                let op = predicate(INT_PREDICATES)?;
                self.compare_ints(op, self.value(left), self.value(right))
            }
            ("fcmp", [left, right]) => match predicate(FLOAT_PREDICATES) {
                Some(op) => self.compare(op, self.value(left), self.value(right)),
                // The other two predicates are `true` and `false`.
                None => {
                    let ty = self.types.like(left.ty, BOOL);
                    self.int(ty, inst.attributes.has("true").into())
                }
            },
            ("fneg", [value]) => self.op(Op::FNegate, value.ty, self.value(value)),
            ("freeze", [operand]) => match operand.value {
                Value::Undefined => self.null(self.typed(inst, operand.ty)),
                _ => self.value(operand),
            },
            ("select", [condition, yes, no]) => {
                let ty = self.typed(inst, yes.ty);
                let condition = self.value(condition);
                self.select(condition, self.value_as(yes, ty), self.value_as(no, ty))
            }
            ("extractelement", [vector, index]) => self.extract_element(vector, index),
            ("insertelement", [vector, value, index]) => {
                self.insert_element(self.value(vector), self.value(value), index)
            }
            ("shufflevector", [left, right, mask]) => self.shuffle(left, right, mask),
            ("extractvalue", [whole, path @ ..]) => {
                let (indices, ty) = self.member(whole.ty, path)?;
                self.fetch(Op::CompositeExtract, ty, (self.value(whole), indices))
            }
            ("insertvalue", [whole, value, path @ ..]) => {
                let (indices, ty) = self.member(whole.ty, path)?;
                let value = self.held(self.value_as(value, ty));
                self.op(
                    Op::CompositeInsert,
                    whole.ty,
                    (value, self.value(whole), indices),
                )
            }
            (opcode, [left, right]) => {
                let op = BINARY.get(opcode)?;
                self.arithmetic(inst, op, self.value(left), self.value(right))
            }
            (opcode, [value]) if inst.attributes.has("to") => {
                self.convert(opcode, value, self.typed(inst, inst.ty))?
            }
            _ => return None,
        })
    }

    /// The indices of `extractvalue` or `insertvalue`, and the type that they reach within `whole`.
    fn member(&self, whole: Ty, path: &[Operand<'_>]) -> Option<(Vec<u32>, Ty)> {
        let indices: Vec<_> = path
            .iter()
            .map(|index| index.bits().unwrap_or(0) as u32)
            .collect();
        let ty = indices
            .iter()
            .try_fold(whole, |ty, &index| self.types.part(ty, index.into()))?;
        Some((indices, ty))
    }

    fn extract_element(&self, vector: &'m Operand<'m>, index: &'m Operand<'m>) -> Val {
        let (component, count) = self.types.components(vector.ty);
        match index.bits() {
            Some(at) if at >= count.into() => self.undefined(component),
            Some(at) => self.extract(self.value(vector), at as u32),
            None => {
                let operands = (self.value(vector), self.index(index, Sign::Unsigned));
                self.op(Op::VectorExtractDynamic, component, operands)
            }
        }
    }

    fn insert_element(&self, vector: Val, value: Val, index: &'m Operand<'m>) -> Val {
        match index.bits() {
            Some(at) if at >= self.types.count(vector.ty).into() => self.undefined(vector.ty),
            Some(at) => self.op(Op::CompositeInsert, vector.ty, (value, vector, at as u32)),
            None => {
                let index = self.index(index, Sign::Unsigned);
                self.op(Op::VectorInsertDynamic, vector.ty, (vector, value, index))
            }
        }
    }

    fn shuffle(&self, left: &'m Operand<'m>, right: &'m Operand<'m>, mask: &Operand<'_>) -> Val {
        let count = self.types.count(mask.ty);
        // SPIR-V writes an undefined component as all ones.
        let selector = |index: &Operand<'_>| index.bits().map_or(u32::MAX, |at| at as u32);
        let selectors = match &mask.value {
            Value::Parts(parts) => parts.iter().map(selector).collect(),
            // A vector of more than 16 is refused anyway, so its length need not be allocated.
            _ => vec![selector(mask); count.min(17) as usize],
        };
        let ty = self
            .types
            .intern(Type::Vector(self.types.scalar(left.ty), count));
        let operands = (self.value(left), self.value(right), selectors);
        self.op(Op::VectorShuffle, ty, operands)
    }

    /// An index, widened to `size_t` if SPIR-V has no integer of its width.
    fn index(&self, index: &'m Operand<'m>, sign: Sign) -> Val {
        let index = self.value(index);
        if index.ty == BOOL || self.is_odd(index.ty) {
            self.resize_with(index, self.size, sign)
        } else {
            index
        }
    }

    /// `getelementptr`.
    fn address(
        &self,
        inst: &'m Inst<'m>,
        base: &'m Operand<'m>,
        mut indices: &'m [Operand<'m>],
    ) -> Option<Val> {
        if let Some(vector) = inst
            .operands
            .iter()
            .find(|operand| self.types.count(operand.ty) > 1)
        {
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
            source = element;
            indices = rest;
        }
        // Among pointers, keep the base's inferred pointee, which is more exact than LLVM's `ptr`.
        let space = |ty| self.types.target(ty).map(|(space, _)| space);
        if space(source).is_some() && space(source) == space(self.pointee(base)) {
            source = self.pointee(base);
            target = source;
        }
        if indices.is_empty() {
            return Some(base);
        }
        let op = if inst.attributes.has("inbounds") {
            Op::InBoundsPtrAccessChain
        } else {
            Op::PtrAccessChain
        };
        let indices: Vec<_> = indices
            .iter()
            .map(|index| self.index(index, Sign::Signed))
            .collect();
        let ty = self.types.pointer(self.space(base), target);
        Some(self.op(op, ty, (self.point_to(base, source), indices)))
    }

    fn arithmetic(&self, inst: &Inst<'_>, op: Op, left: Val, right: Val) -> Val {
        let ty = left.ty;
        let is_signed = matches!(op, Op::SDiv | Op::SRem | Op::ShiftRightArithmetic);
        if self.types.is_bool(ty) {
            let sign = Sign::signed_if(is_signed);
            let wide = |value| self.resize_with(value, self.types.like(ty, I32), sign);
            return match LOGICAL.get(inst.opcode) {
                Some(op) => self.binary(op, left, right),
                None => self.resize(self.binary(op, wide(left), wide(right)), ty),
            };
        }
        if self.is_odd(ty) {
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

    /// Compares integers, booleans or pointers.
    pub fn compare_ints(&self, op: Op, left: Val, right: Val) -> Val {
        let is_signed = op.name().starts_with("OpS");
        let sign = Sign::signed_if(is_signed);
        let number = |value: Val| match self.types.get(self.types.scalar(value.ty)) {
            Type::Int(1) => self.resize_with(value, self.types.like(value.ty, I32), sign),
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
            "trunc" | "zext" => self.resize(value, ty),
            "sext" => self.resize_with(value, ty, Sign::Signed),
            "fptrunc" | "fpext" => self.op(Op::FConvert, ty, value),
            _ if is_narrow(value.ty) => {
                let op = CASTS.get(opcode)?;
                let sign = Sign::signed_if(opcode == "sitofp");
                self.op(op, ty, self.resize_with(value, wide(value.ty), sign))
            }
            _ if is_narrow(ty) => self.resize(self.op(CASTS.get(opcode)?, wide(ty), value), ty),
            _ => self.op(CASTS.get(opcode)?, ty, value),
        })
    }

    /// `bitcast` of numbers. Booleans have no bits in SPIR-V, so they are packed one by one.
    fn reinterpret(&self, value: Val, ty: Ty) -> Val {
        let (from, from_count) = self.types.components(value.ty);
        let (to, to_count) = self.types.components(ty);
        let is_narrow = |scalar| scalar == BOOL || self.is_odd(scalar);
        if value.ty == ty {
            value
        } else if from == BOOL && to_count == 1 && !self.types.is_float(to) {
            self.pack(value, ty)
        } else if to == BOOL && from_count == 1 && !self.types.is_float(from) {
            self.unpack(value, ty)
        } else if is_narrow(from) || is_narrow(to) {
            let from = self.types.text(value.ty);
            let to = self.types.text(ty);
            self.refuse(format!("`bitcast` from `{from}` to `{to}`"))
        } else {
            self.cast(value, ty)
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
        let given = inst.operands.iter().map(|argument| argument.ty);
        let taken = function.parameters.iter().map(|parameter| parameter.ty);
        if inst.ty != function.result || !given.eq(taken) {
            return Err(refusal(format!(
                "a `call` whose types are not those of `@{}`",
                function.name
            )));
        }
        let arguments: Vec<_> = inst
            .operands
            .iter()
            .zip(self.parameter_types(index))
            .map(|(argument, ty)| self.value_as(argument, ty))
            .collect();
        let operands = (self.function_ids[index], arguments);
        Ok(Some(self.op(
            Op::FunctionCall,
            self.result_type(index),
            operands,
        )))
    }
}
