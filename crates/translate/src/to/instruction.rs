//! The instructions that LLVM has too, or that a few of its own make up.

use spirula_spec::{Class as OpClass, FPFastMathMode};

use super::memory::derives_pointer;
use super::prelude::*;
use crate::builtin::Class;

/// The decorations that become flags or parts of a function's name.
const SPELLED: &[Decoration] = &[
    Decoration::NoSignedWrap,
    Decoration::NoUnsignedWrap,
    Decoration::FPFastMathMode,
    Decoration::FPRoundingMode,
    Decoration::SaturatedConversion,
];

impl Translator<'_> {
    pub fn instruction(&self, id: InstId) -> Result<()> {
        let inst = self.module.inst(id);
        let before = self.code_length();
        let Some(mut value) = self.translated(id, inst)? else {
            return Ok(());
        };
        let Some(result) = inst.result() else {
            return Ok(());
        };
        if let Some(list) = self
            .decorations(result, SPELLED)
            .filter(|_| inst.op() != Op::Variable)
        {
            // There must be an instruction to carry them.
            if self.code_length() == before {
                value = self.select(&self.number(BOOL, 1), &value, &value);
            }
            self.attach("spirv.Decorations", &list);
        }
        self.define(
            Some(result),
            Ok(self.val(self.result_type(inst)?, value.text)),
        );
        Ok(())
    }

    /// The copy of a built-in variable is private whatever its storage class, and so is a pointer that is made from it.
    fn result_type(&self, inst: Inst<'_>) -> Result<Ty> {
        let op = inst.op();
        let ty = self.ty(inst.result_type())?;
        Ok(match (self.types.target(ty), inst.arguments()) {
            (Some((_, pointee)), &[base, ..]) if derives_pointer(op) => {
                let declared = self.ty(Id::new(base).and_then(|id| self.module.type_of(id)))?;
                if self.value(base)?.type_text == self.types.text(declared) {
                    ty
                } else {
                    self.types.pointer(PRIVATE, pointee)
                }
            }
            _ => ty,
        })
    }

    /// The value, unless the instruction has none or is written where it is used.
    fn translated(&self, id: InstId, inst: Inst<'_>) -> Result<Option<Val>> {
        let op = inst.op();
        let words = inst.arguments();
        if let Some(ext) = self.module.ext_inst(inst) {
            return self.extended(id, ext);
        } else if matches!(
            op,
            Op::Nop | Op::LoopMerge | Op::SelectionMerge | Op::SampledImage
        ) || self.is_read_in_parts(inst)
        {
            return Ok(None);
        }
        let ty = self.result_type(inst)?;
        let result = inst.result();
        if let Some(value) = self.built_in_read(inst, ty)? {
            return Ok(Some(value));
        }
        let takes_only_ids = || {
            let mut operand_kinds = self.module.kinds(id).iter().rev().take(words.len());
            operand_kinds.all(|kind| kind.is_id_use())
        };
        let value = match (op, words) {
            (Op::Undef, _) => Some(self.val(ty, "undef")),
            (Op::FunctionCall, &[callee, ref arguments @ ..]) => {
                Some(self.call_function(ty, callee, arguments)?)
            }
            _ if op.class() == Some(OpClass::Memory) || op.name().starts_with("OpLifetime") => {
                self.memory(inst, ty)?
            }
            _ if op.class() == Some(OpClass::Composite) => self.composite(op, ty, words)?,
            _ if takes_only_ids() => match words {
                [value] => self.unary(op, ty, result, &self.value(*value)?)?,
                [left, right] => {
                    self.binary(op, ty, result, &self.value(*left)?, &self.value(*right)?)?
                }
                [condition, yes, no] if op == Op::Select => Some(self.select(
                    &self.value(*condition)?,
                    &self.value(*yes)?,
                    &self.value(*no)?,
                )),
                _ => None,
            },
            _ => None,
        };
        value.map_or_else(|| self.built_in_call(id), Ok).map(Some)
    }

    fn call_function(&self, ty: Ty, callee: u32, arguments: &[u32]) -> Result<Val> {
        let (id, function) = Id::new(callee)
            .and_then(|id| Some((id, self.module.def(id)?)))
            .ok_or_else(|| refusal("this call"))?;
        let parameters = self
            .module
            .parameters(function)
            .filter_map(|inst| self.module.inst(inst).result());
        let mut list = Vec::new();
        for (&argument, parameter) in arguments.iter().zip(parameters) {
            list.push(self.with_attributes(parameter, &self.value(argument)?));
        }
        self.locate_call();
        let start = self.convention(id, ty);
        let name = self.value(callee)?.text;
        Ok(self.emit(ty, format_args!("call {start} {name}({})", joined(list))))
    }

    /// The flags of an instruction on floats, each after a space.
    pub fn fast_math(&self, result: Option<Id>) -> String {
        let mode = FPFastMathMode(
            result
                .and_then(|id| self.module.decoration_value(id, Decoration::FPFastMathMode))
                .unwrap_or(0),
        );
        // `fast` is the first row, and stands for all the others.
        let count = if mode.contains(FPFastMathMode::Fast) {
            1
        } else {
            usize::MAX
        };
        FAST_MATH
            .iter()
            .filter(|&(_, bit)| mode.contains(bit))
            .take(count)
            .map(|(keyword, _)| format!(" {keyword}"))
            .collect()
    }

    /// The flags that follow an operation's keyword, each after a space.
    fn flags(&self, op: Op, result: Option<Id>) -> String {
        if !matches!(
            op,
            Op::IAdd | Op::ISub | Op::IMul | Op::ShiftLeftLogical | Op::SNegate
        ) {
            let is_float = op.name().starts_with("OpF")
                || FLOAT_PREDICATES.name(op).is_some()
                || op == Op::VectorTimesScalar;
            return if is_float {
                self.fast_math(result)
            } else {
                String::new()
            };
        }
        let has = |decoration| result.is_some_and(|id| self.module.has_decoration(id, decoration));
        let wraps = [
            (" nuw", Decoration::NoUnsignedWrap),
            (" nsw", Decoration::NoSignedWrap),
        ];
        wraps
            .into_iter()
            .filter(|&(_, decoration)| has(decoration))
            .map(|(keyword, _)| keyword)
            .collect()
    }

    /// A binary operation or a comparison, such as `add nsw` or `icmp ne`.
    pub fn apply(&self, keyword: &str, left: &Val, right: &Val) -> Val {
        let ty = if keyword.contains("cmp") {
            self.types.like(left.ty, BOOL)
        } else {
            left.ty
        };
        self.emit(ty, format_args!("{keyword} {left}, {}", right.text))
    }

    /// An operation with a constant on its right.
    pub fn with(&self, keyword: &str, left: &Val, bits: u64) -> Val {
        self.apply(keyword, left, &self.number(left.ty, bits))
    }

    fn select(&self, condition: &Val, yes: &Val, no: &Val) -> Val {
        self.emit(yes.ty, format_args!("select {condition}, {yes}, {no}"))
    }

    /// A cast, or the value itself if LLVM sees no difference between the types.
    pub fn cast(&self, keyword: &str, value: &Val, ty: Ty) -> Val {
        let text = self.types.text(ty);
        if text == value.type_text {
            self.val(ty, value.text.clone())
        } else {
            self.emit(ty, format_args!("{keyword} {value} to {text}"))
        }
    }

    /// An integer at another width, filled with zeros.
    pub fn resize(&self, value: &Val, ty: Ty) -> Val {
        self.cast(
            if self.types.bits(ty) < self.types.bits(value.ty) {
                "trunc"
            } else {
                "zext"
            },
            value,
            ty,
        )
    }

    /// The cast that an instruction is, between these types.
    pub fn cast_keyword(&self, op: Op, from: Ty, to: Ty) -> Option<&'static str> {
        let narrows = self.types.bits(to) < self.types.bits(from);
        let is_pointer = |ty| self.types.target(ty).is_some();
        Some(match op {
            Op::UConvert | Op::SConvert if narrows => "trunc",
            Op::UConvert => "zext",
            Op::SConvert => "sext",
            Op::FConvert => {
                if narrows {
                    "fptrunc"
                } else {
                    "fpext"
                }
            }
            Op::Bitcast if is_pointer(from) && !is_pointer(to) => "ptrtoint",
            Op::Bitcast if is_pointer(to) && !is_pointer(from) => "inttoptr",

            Op::Bitcast if is_pointer(to) && self.types.text(to) != self.types.text(from) => {
                "addrspacecast"
            }
            Op::Bitcast => "bitcast",
            _ => CASTS.name(op)?,
        })
    }

    fn unary(&self, op: Op, ty: Ty, result: Option<Id>, value: &Val) -> Result<Option<Val>> {
        let overloaded = |name: &str| {
            let count = match self.types.count(value.ty) {
                1 => String::new(),
                count => format!("v{count}"),
            };
            self.intrinsic(
                &format!("{name}.{count}i{}", self.types.bits(value.ty)),
                value.ty,
                std::slice::from_ref(value),
            )
        };
        if let Some(converted) = self.conversion(op, ty, result, value)? {
            return Ok(Some(converted));
        }
        Ok(Some(match (op, self.cast_keyword(op, value.ty, ty)) {
            (Op::Bitcast, Some("ptrtoint")) => {
                self.cast("bitcast", &self.cast("ptrtoint", value, self.size), ty)
            }
            (Op::Bitcast, Some("inttoptr")) => {
                self.cast("inttoptr", &self.cast("bitcast", value, self.size), ty)
            }
            (_, Some(keyword)) => self.cast(keyword, value, ty),
            (Op::SNegate, _) => self.apply(
                &format!("sub{}", self.flags(op, result)),
                &self.number(ty, 0),
                value,
            ),
            (Op::FNegate, _) => {
                self.emit(ty, format_args!("fneg{} {value}", self.flags(op, result)))
            }
            (Op::Not | Op::LogicalNot, _) => self.with("xor", value, u64::MAX),
            (Op::BitCount, _) => self.resize(&overloaded("ctpop"), ty),
            (Op::BitReverse, _) => overloaded("bitreverse"),
            (Op::AssumeTrueKHR, _) => self.intrinsic("assume", VOID, std::slice::from_ref(value)),
            (Op::SizeOf, _) => self.size_of(value, ty),
            _ => return Ok(None),
        }))
    }

    /// The size of what a pointer points to.
    pub fn size_of(&self, pointer: &Val, ty: Ty) -> Val {
        let pointee = self.types.text(self.pointee(pointer.ty));
        let end = self.emit(
            self.types.pointer(PRIVATE, I8),
            format_args!("getelementptr {pointee}, ptr null, i32 1"),
        );
        self.cast("ptrtoint", &end, ty)
    }

    pub fn binary(
        &self,
        op: Op,
        ty: Ty,
        result: Option<Id>,
        left: &Val,
        right: &Val,
    ) -> Result<Option<Val>> {
        let plain = |keyword: &str, right: &Val| {
            self.apply(&format!("{keyword}{}", self.flags(op, result)), left, right)
        };
        if let Some(keyword) = BINARY.name(op).or(LOGICAL.name(op)) {
            // Only a shift's operands can differ in width.
            return Ok(Some(plain(keyword, &self.resize(right, ty))));
        } else if let Some(predicate) = INT_PREDICATES.name(op) {
            return Ok(Some(self.apply(&format!("icmp {predicate}"), left, right)));
        } else if let Some(predicate) = FLOAT_PREDICATES.name(op) {
            return Ok(Some(self.apply(
                &format!("fcmp{} {predicate}", self.flags(op, result)),
                left,
                right,
            )));
        }
        Ok(Some(match op {
            Op::VectorTimesScalar => {
                let first = self.insert(&self.val(ty, "undef"), right, 0);
                plain(
                    "fmul",
                    &self.shuffle(&first, &first, (0..self.types.count(ty)).map(|_| Some(0))),
                )
            }
            // A remainder has the sign of the dividend, and these that of the divisor.
            Op::SMod | Op::FMod => {
                let [remainder, add, less, differs] = if op == Op::SMod {
                    ["srem", "add", "icmp slt", "icmp ne"]
                } else {
                    ["frem", "fadd", "fcmp olt", "fcmp one"]
                };
                let remainder = plain(remainder, right);
                let is_opposite = self.apply(
                    "xor",
                    &self.with(less, &remainder, 0),
                    &self.with(less, right, 0),
                );
                let is_wrong = self.apply("and", &is_opposite, &self.with(differs, &remainder, 0));
                self.select(&is_wrong, &self.apply(add, &remainder, right), &remainder)
            }
            Op::IAddCarry | Op::ISubBorrow => {
                let low = plain(if op == Op::IAddCarry { "add" } else { "sub" }, right);
                let carries = if op == Op::IAddCarry {
                    self.apply("icmp ult", &low, left)
                } else {
                    self.apply("icmp ult", left, right)
                };
                self.construct(ty, &[low, self.resize(&carries, left.ty)])
            }
            Op::UMulExtended | Op::SMulExtended => {
                let class = Class::signed_if(op == Op::SMulExtended);
                let low = plain("mul", right);
                let factors = [left, right].map(|factor| self.argument(factor.clone(), class));
                let high = self.call("mul_hi", left.ty, &factors, "")?;
                self.construct(ty, &[low, high])
            }
            Op::ExpectKHR => {
                let name = format!("expect.i{}", self.types.bits(ty));
                let pairs = std::iter::zip(self.components(left), self.components(right));
                let parts: Vec<Val> = pairs
                    .map(|(value, expected)| self.intrinsic(&name, value.ty, &[value, expected]))
                    .collect();
                self.construct(ty, &parts)
            }
            _ => return Ok(None),
        }))
    }
}
