//! The instructions that LLVM has too, or that a few of its own make up.

use spirula_spec::{Class as OpClass, FPFastMathMode};

use super::prelude::*;
use crate::builtin::{C, Class};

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
        let is_derived =
            || matches!(op, Op::Bitcast | Op::CopyObject) || op.name().ends_with("AccessChain");
        Ok(match (self.types.target(ty), inst.arguments()) {
            (Some((_, pointee)), &[base, ..]) if is_derived() => {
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
        let value = match (op, words) {
            (Op::Undef, _) => Some(self.val(ty, "undef")),
            (Op::FunctionCall, &[callee, ref arguments @ ..]) => {
                Some(self.call_function(ty, callee, arguments)?)
            }
            _ if op.class() == Some(OpClass::Memory) || op.name().starts_with("OpLifetime") => {
                self.memory(inst, ty)?
            }
            _ if op.class() == Some(OpClass::Composite) => self.composite(op, ty, words)?,
            _ if self
                .module
                .kinds(id)
                .iter()
                .rev()
                .take(words.len())
                .all(|kind| kind.is_id_use()) =>
            {
                match words {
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
                }
            }
            _ => None,
        };
        value.map_or_else(|| self.built_in_call(id), Ok).map(Some)
    }

    fn call_function(&self, ty: Ty, callee: u32, arguments: &[u32]) -> Result<Val> {
        let function = Id::new(callee)
            .and_then(|id| Some((id, self.module.def(id)?)))
            .ok_or_else(|| refusal("this call"))?;
        let parameters = self
            .module
            .parameters(function.1)
            .filter_map(|inst| self.module.inst(inst).result());
        let argument = |(&word, parameter)| {
            self.value(word).map(|it| {
                format!(
                    "{}{} {}",
                    it.type_text,
                    self.attributes(parameter, it.ty),
                    it.text
                )
            })
        };
        let arguments = joined(
            arguments
                .iter()
                .zip(parameters)
                .map(argument)
                .collect::<Result<Vec<_>>>()?,
        );
        self.locate_call();
        Ok(self.emit(
            ty,
            format_args!(
                "call {} {}({arguments})",
                self.convention(function.0, ty),
                self.value(callee)?.text
            ),
        ))
    }

    /// The flags of an instruction on floats, each after a space.
    pub fn fast_math(&self, result: Option<Id>) -> String {
        let mode = FPFastMathMode(
            result
                .and_then(|id| self.module.decoration_value(id, Decoration::FPFastMathMode))
                .unwrap_or(0),
        );
        let count = if mode.contains(FPFastMathMode::Fast) {
            1
        } else {
            usize::MAX
        };
        FAST_MATH
            .iter()
            .filter(|row| mode.contains(row.1))
            .take(count)
            .map(|row| format!(" {}", row.0))
            .collect()
    }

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
            .filter(|it| has(it.1))
            .map(|it| it.0)
            .collect()
    }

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

    pub fn extract(&self, whole: &Val, index: u32) -> Val {
        let ty = self.types.part(whole.ty, index.into()).unwrap_or(I8);
        match self.types.count(whole.ty) {
            1 => self.emit(ty, format_args!("extractvalue {whole}, {index}")),
            _ => self.emit(ty, format_args!("extractelement {whole}, i32 {index}")),
        }
    }

    fn insert(&self, whole: &Val, part: &Val, index: u32) -> Val {
        match self.types.count(whole.ty) {
            1 => self.emit(
                whole.ty,
                format_args!("insertvalue {whole}, {part}, {index}"),
            ),
            _ => self.emit(
                whole.ty,
                format_args!("insertelement {whole}, {part}, i32 {index}"),
            ),
        }
    }

    /// A composite from its parts, or a scalar from its one.
    pub fn construct(&self, ty: Ty, parts: &[Val]) -> Val {
        match parts {
            [only] if self.types.bits(ty) != 0 && self.types.count(ty) == 1 => only.clone(),
            _ => parts
                .iter()
                .zip(0..)
                .fold(self.val(ty, "undef"), |whole, (part, at)| {
                    self.insert(&whole, part, at)
                }),
        }
    }

    /// The components of a vector, or a scalar alone.
    pub fn components(&self, value: &Val) -> Vec<Val> {
        let count = self.types.count(value.ty);
        if count == 1 {
            vec![value.clone()]
        } else {
            (0..count).map(|at| self.extract(value, at)).collect()
        }
    }

    fn shuffle(
        &self,
        left: &Val,
        right: &Val,
        choices: impl ExactSizeIterator<Item = Option<u32>>,
    ) -> Val {
        let count = choices.len() as u32;
        let mask =
            joined(choices.map(|it| it.map_or("i32 undef".into(), |at| format!("i32 {at}"))));
        let ty = self.types.vector(self.types.scalar(left.ty), count);
        self.emit(
            ty,
            format_args!("shufflevector {left}, {right}, <{count} x i32> <{mask}>"),
        )
    }

    fn composite(&self, op: Op, ty: Ty, words: &[u32]) -> Result<Option<Val>> {
        let values = || {
            words
                .iter()
                .map(|&word| self.value(word))
                .collect::<Result<Vec<_>>>()
        };
        Ok(Some(match (op, words) {
            (Op::CopyObject, &[value]) => self.value(value)?,
            (Op::CopyLogical, &[value]) => {
                self.copy_logical(&self.value(value)?, ty, &mut (1 << 16))?
            }
            (Op::CompositeConstruct, _) if self.types.count(ty) == 1 => {
                self.construct(ty, &values()?)
            }
            (Op::CompositeConstruct, _) => self.construct(
                ty,
                &Vec::from_iter(values()?.iter().flat_map(|it| self.components(it))),
            ),
            (Op::CompositeExtract, &[whole, ref path @ ..]) => path
                .iter()
                .fold(self.value(whole)?, |it, &at| self.extract(&it, at)),
            (Op::CompositeInsert, &[part, whole, ref path @ .., last]) => {
                let mut levels = vec![self.value(whole)?];
                path.iter()
                    .for_each(|&at| levels.push(self.extract(&levels[levels.len() - 1], at)));
                let steps = levels
                    .iter()
                    .zip(path.iter().chain([&last]).collect::<Vec<_>>())
                    .rev();
                steps.fold(self.value(part)?, |part, (level, &at)| {
                    self.insert(level, &part, at)
                })
            }
            (Op::VectorExtractDynamic, _) => {
                self.emit(ty, format_args!("extractelement {}", joined(values()?)))
            }
            (Op::VectorInsertDynamic, _) => {
                self.emit(ty, format_args!("insertelement {}", joined(values()?)))
            }
            (Op::VectorShuffle, &[left, right, ref choices @ ..]) => {
                // LLVM shuffles only vectors of one length.
                let left = self.value(left)?;
                let right = self.value(right)?;
                let first = self.types.count(left.ty);
                let most = self.types.count(left.ty).max(self.types.count(right.ty));
                let [left, right] = [left, right].map(|it| match self.types.count(it.ty) {
                    count if count == most => it,
                    count => self.shuffle(&it, &it, (0..most).map(|at| (at < count).then_some(at))),
                });
                let choice =
                    |&at: &u32| (at < 32).then(|| if at < first { at } else { at - first + most });
                self.shuffle(&left, &right, choices.iter().map(choice))
            }
            _ => return Ok(None),
        }))
    }

    /// Rebuilds a value in a type of the same shape, from at most `budget` parts.
    fn copy_logical(&self, value: &Val, ty: Ty, budget: &mut u64) -> Result<Val> {
        let count = match self.types.shape(ty) {
            _ if value.type_text == self.types.text(ty) => return Ok(value.clone()),
            Type::Array(_, count) => count,
            Type::Struct(members, _) => members.len() as u64,
            _ => 0,
        };
        *budget = budget
            .checked_sub(count.max(64))
            .ok_or_else(|| refusal("OpCopyLogical of so large a value"))?;
        let part = |at| {
            self.copy_logical(
                &self.extract(value, at as u32),
                self.types.part(ty, at).unwrap_or(I8),
                budget,
            )
        };
        Ok(self.construct(ty, &(0..count).map(part).collect::<Result<Vec<_>>>()?))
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
            let count = Some(self.types.count(value.ty))
                .filter(|&count| count > 1)
                .map_or(String::new(), |it| format!("v{it}"));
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
        let pointee = self
            .types
            .text(self.types.target(pointer.ty).map_or(I8, |target| target.1));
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
                let c = |it: &Val| {
                    (
                        it.clone(),
                        C::of(&self.types, it.ty, Class::signed_if(op == Op::SMulExtended)),
                    )
                };
                self.construct(
                    ty,
                    &[
                        plain("mul", right),
                        self.call("mul_hi", left.ty, &[c(left), c(right)], "")?,
                    ],
                )
            }
            Op::ExpectKHR => {
                let name = format!("expect.i{}", self.types.bits(ty));
                let pairs = self
                    .components(left)
                    .into_iter()
                    .zip(self.components(right));
                self.construct(
                    ty,
                    &Vec::from_iter(
                        pairs.map(|pair| self.intrinsic(&name, pair.0.ty, &<[Val; 2]>::from(pair))),
                    ),
                )
            }
            _ => return Ok(None),
        }))
    }
}
